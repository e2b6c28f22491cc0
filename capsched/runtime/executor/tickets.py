"""A ticket is the future of one call, or of one lease's grant."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import Any, Final

from capsched.runtime.executor.grants import Grant, OnYield

Work = tuple[Callable[..., Any], tuple[Any, ...]]


class _ThisThread(threading.local):
    ticket: Ticket | None = None  # whose function or callbacks it is running


this_thread: Final = _ThisThread()


class Client:
    """What one tenant's tickets share.

    `end` gives back a ticket's place or slot. `before_wait` hears of each wait without a timeout.
    """

    def __init__(
        self, end: Callable[[Ticket], None], before_wait: Callable[[Ticket], None]
    ) -> None:
        self.end = end
        self.before_wait = before_wait
        self.is_open = True
        self.unresolved: dict[Ticket, None] = {}  # each change is one atomic step, without a lock


class Ticket(Future[Any]):
    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client
        self._delivering = threading.Lock()

    def result(self, timeout: float | None = None) -> Any:
        try:
            self._announce_wait(timeout)
            return super().result(timeout)
        finally:
            del self  # or its exception would keep it alive, through this frame

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._announce_wait(timeout)
        return super().exception(timeout)

    def _announce_wait(self, timeout: float | None) -> None:
        if timeout is None and self in self.client.unresolved:
            self.client.before_wait(self)

    def join(self) -> None:
        """Wait for the outcome, and for the callbacks that it sets off."""
        with suppress(CancelledError):
            self.exception()
        with self._delivering:
            pass

    def start(self) -> bool:
        """Returns whether it is still wanted. From now on it cannot be cancelled."""
        try:
            return self.running() or self.set_running_or_notify_cancel()
        except BaseException:
            with suppress(RuntimeError):  # an interrupt can leave a `Condition` locked
                self._condition.release()
            raise

    def cancel(self) -> bool:
        try:
            return super().cancel()
        finally:  # also when a callback is interrupted
            if self.cancelled():
                self.client.end(self)
                self.forget()

    def resolve(self, result: object) -> None:
        self._deliver(self.set_result, result)

    def fail(self, error: BaseException) -> None:
        self._deliver(self.set_exception, error)

    def _deliver(self, set_outcome: Callable[[Any], None], outcome: object) -> None:
        with self._delivering:
            try:
                self.on_this_thread(set_outcome, outcome)
            finally:
                self.forget()

    def on_this_thread(self, fn: Callable[..., Any], /, *args: object) -> Any:
        """Call `fn`, and let any wait inside it be known as this ticket's."""
        outer, this_thread.ticket = this_thread.ticket, self
        try:
            return fn(*args)
        finally:
            this_thread.ticket = outer

    def forget(self) -> None:
        self.client.unresolved.pop(self, None)


class Call(Ticket):
    def __init__(
        self,
        client: Client,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        takes_grant: bool,
    ) -> None:
        super().__init__(client)
        # Bound here, because a pool may keep some keywords for itself, as Dask does.
        self._work: Work | None = (partial(fn, **kwargs) if kwargs else fn, args)
        self._takes_grant = takes_grant

    def unpack(self, grant: Grant) -> Work:
        assert self._work is not None
        fn, args = self._work
        return (fn, (grant, *args)) if self._takes_grant else self._work

    def forget(self) -> None:
        self._work = None  # a future that is kept must not keep its arguments
        super().forget()


class Claim(Ticket):
    """A lease's ticket. Its result is the grant, and its slot is held until it is ended."""

    def __init__(self, client: Client, on_yield: OnYield | None) -> None:
        super().__init__(client)
        self.on_yield = on_yield
        self.taken_by = this_thread.ticket
