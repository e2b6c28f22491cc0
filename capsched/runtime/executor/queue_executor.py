"""`QueueExecutor`: one pool and its queues."""

from __future__ import annotations

import logging
import os
import threading
import weakref
from collections.abc import Iterable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, Final, Self

from capsched import arguments
from capsched.model.errors import InvalidCall, Problem
from capsched.model.reasons import Reason
from capsched.model.resource import Resource
from capsched.runtime.executor import audit
from capsched.runtime.executor.admission import Profile
from capsched.runtime.executor.broker import Broker
from capsched.runtime.executor.configuration import Queues, configuration
from capsched.runtime.executor.dispatcher import Dispatcher
from capsched.runtime.executor.grants import gpu_numbers
from capsched.runtime.executor.lease import Lease
from capsched.runtime.executor.tenant import Tenant
from capsched.runtime.executor.tickets import Ticket
from capsched.status import QueueStatus

logger = logging.getLogger("capsched")

_ONE_CORE: Final = Resource(vcores=1)
_dispatchers: weakref.WeakSet[Dispatcher] = weakref.WeakSet()


class QueueExecutor:
    """Shares `capacity` among tenants, and runs their calls on `pool`. It is thread-safe.

    `queues` is anything that `load_config` reads; without it, users share one queue evenly. `pool`
    stays the caller's to shut down, and may be None if only leases are wanted. `max_backlog`
    bounds how many calls and leases each user may have waiting. `gpus` numbers the GPUs in
    `capacity`, by default from 0.
    """

    def __init__(
        self,
        pool: Executor | None,
        queues: Queues = None,
        capacity: Resource | None = None,
        *,
        max_backlog: int | None = None,
        gpus: Iterable[int] | None = None,
    ) -> None:
        pool = None if pool is None else _pool(pool)
        config = configuration(queues)
        capacity = arguments.resource("capacity", capacity)
        if max_backlog is not None:
            max_backlog = arguments.whole("max_backlog", max_backlog, 1)
        broker = Broker(config, capacity, gpu_numbers(capacity, gpus), max_backlog)
        self._dispatcher = Dispatcher(broker, pool)
        _dispatchers.add(self._dispatcher)
        weakref.finalize(self, self._dispatcher.close)
        self._log_warnings()

    def tenant(
        self,
        *,
        user: str,
        queue: str | None = None,
        resource: Resource = _ONE_CORE,
        groups: Iterable[str] = (),
        priority: int | None = None,
    ) -> Tenant:
        """An executor for one user, each of whose calls takes `resource`.

        Raises `SubmissionRejected` if the queue refuses the user, or could never grant that much.
        """
        profile = Profile(
            arguments.text("user", user),
            arguments.optional_text("queue", queue),
            arguments.texts("groups", groups),
            None if priority is None else arguments.whole("priority", priority),
            arguments.resource("resource", resource),
        )
        return Tenant(self, self._dispatcher, profile)

    # Changing

    def reload(self, queues: Queues) -> None:
        """Take on new queues, or raise `InputError` and keep the old ones."""
        config = configuration(queues)
        self._dispatcher.ask(lambda broker: broker.reload(config))
        self._log_warnings()

    def resize(self, capacity: Resource, *, gpus: Iterable[int] | None = None) -> None:
        """What runs keeps its grant. What waits and can no longer fit is rejected."""
        capacity = arguments.resource("capacity", capacity)
        numbers = gpu_numbers(capacity, gpus)

        def resize(broker: Broker) -> None:
            are_kept = gpus is None and len(numbers) == len(broker.gpus.numbers)
            if gpus is None and not (are_kept or broker.gpus.are_numbered_from_zero):
                raise InvalidCall("the GPUs were named, so say with gpus which ones there are now")
            broker.resize(capacity, broker.gpus.numbers if are_kept else numbers)

        self._dispatcher.ask(resize)

    def replace_pool(self, pool: Executor) -> None:
        """Send calls to `pool` from now on, as when the old one is broken or too small."""
        self._dispatcher.launcher.pool = _pool(pool)

    # Looking

    def explain(self, waiter: Future[Any] | Lease) -> Reason | None:
        """Why a call or a lease waits; None if it does not."""
        ticket = waiter._claim if isinstance(waiter, Lease) else waiter
        if ticket is None:
            return None
        if not (isinstance(ticket, Ticket) and ticket.client.end == self._dispatcher.end):
            raise InvalidCall(f"{waiter!r} is not a future or a lease from this executor's tenants")
        return self._dispatcher.ask(lambda broker: broker.explain(ticket))

    def queues(self) -> list[QueueStatus]:
        """Every queue with its users, parents first."""
        return self._dispatcher.ask(Broker.queues)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        """About the queues now in force. They are also logged."""
        return self._dispatcher.ask(lambda broker: broker.scheduler.config.warnings)

    def _log_warnings(self) -> None:
        for warning in self.warnings:
            logger.warning("%s", warning)

    def validate(self) -> None:
        """Work out every total again from scratch, and raise `AssertionError` if one differs."""
        self._dispatcher.ask(audit.validate)

    # Ending

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Shut down every tenant. `wait` is for calls; a lease lasts until its block ends."""
        self._dispatcher.shut_down(None, waits=wait, cancels=cancel_futures)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()


def _pool(pool: Executor) -> Executor:
    if not isinstance(pool, Executor):
        raise InvalidCall(f"pool must be a concurrent.futures.Executor, not {pool!r}")
    return pool


def _finish_calls() -> None:
    """Only the standard pools are known to be still at work by now."""
    for dispatcher in list(_dispatchers):
        if isinstance(dispatcher.launcher.pool, ThreadPoolExecutor | ProcessPoolExecutor):
            dispatcher.drain()


def _leave_to_parent() -> None:
    for dispatcher in _dispatchers:
        dispatcher.is_inherited = True
    _dispatchers.clear()  # a forked worker must not wait for its parent's calls when it exits


# Python promises to finish pending futures before it exits. `atexit` would be too late: the
# standard pools close in this earlier hook, which runs its handlers from last to first.
threading._register_atexit(_finish_calls)  # type: ignore[attr-defined]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
