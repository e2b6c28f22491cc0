"""One user's way into a shared pool."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from attrs import evolve

from capsched import arguments
from capsched.model.errors import InvalidCall
from capsched.model.resource import Resource
from capsched.runtime.executor.admission import Profile
from capsched.runtime.executor.dispatcher import Dispatcher
from capsched.runtime.executor.grants import Grant, OnYield
from capsched.runtime.executor.lease import Lease
from capsched.runtime.executor.tickets import Call, Claim

P = ParamSpec("P")
T = TypeVar("T")


class Tenant(Executor):
    """An executor whose calls reach the pool once granted. `QueueExecutor.tenant` makes one."""

    def __init__(self, owner: object, dispatcher: Dispatcher, profile: Profile) -> None:
        self._owner = owner  # which shuts down once nothing refers to it
        self._dispatcher = dispatcher
        self._profile = profile
        self._client = dispatcher.new_client(profile)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Raises `SubmissionRejected` if the backlog is full or the queue no longer takes it."""
        return self._submit(fn, args, kwargs, False)

    def submit_with_grant(
        self, fn: Callable[Concatenate[Grant, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Call `fn(grant, *args, **kwargs)`, so that it knows which GPUs are its own."""
        return self._submit(fn, args, kwargs, True)

    def _submit(
        self, fn: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any], takes_grant: bool
    ) -> Future[T]:
        if self._dispatcher.launcher.pool is None:
            raise InvalidCall("this executor has no pool, so it gives only leases")
        call = Call(self._client, fn, args, kwargs, takes_grant)
        self._dispatcher.enter(call, self._profile)
        return call

    def lease(
        self,
        resource: Resource | None = None,
        *,
        timeout: float | None = None,
        on_yield: OnYield | None = None,
    ) -> Lease:
        """Hold `resource`, by default the tenant's, for the length of a `with` or `async with`.

        Entering raises `TimeoutError` after `timeout` seconds without a grant. `on_yield(grant)`
        is called when the monitor wants it back: on the event loop under `async with`, and
        otherwise on another thread.
        """
        if on_yield is not None:
            arguments.function("on_yield", on_yield)
        size = self._profile.resource if resource is None else resource
        profile = evolve(
            self._profile, resource=arguments.resource("resource", size), is_lease=True
        )
        timeout = None if timeout is None else arguments.seconds("timeout", timeout, 0)
        return Lease(self._client, partial(self._line_up, profile), timeout, on_yield)

    def _line_up(self, profile: Profile, claim: Claim) -> None:
        self._dispatcher.enter(claim, profile)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Shut down this tenant alone."""
        self._dispatcher.shut_down(self._client, waits=wait, cancels=cancel_futures)

    def __repr__(self) -> str:
        profile = self._profile
        return f"<Tenant {profile.user} in {profile.queue or 'default'}: {profile.resource} a call>"
