"""A ticket is the future of one call, or of one lease's grant.

Whoever takes a ticket out of its line calls `set_running_or_notify_cancel`, so that happens once.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from capsched.runtime.executor.grants import Grant, OnYield

Work = tuple[Callable[..., Any], tuple[Any, ...]]


class Client:
    """What one tenant's tickets share. `end` gives back a ticket's place or slot."""

    def __init__(self, end: Callable[[Ticket], None]) -> None:
        self.end = end
        self.is_open = True
        self.unresolved: dict[Ticket, None] = {}  # each change is one atomic step, without a lock


class Ticket(Future[Any]):
    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client

    def cancel(self) -> bool:
        try:
            return super().cancel()
        finally:  # also when a callback is interrupted
            if self.cancelled():
                self.client.end(self)
                self.forget()

    def resolve(self, result: object) -> None:
        try:
            self.set_result(result)
        finally:
            self.forget()

    def fail(self, error: BaseException) -> None:
        try:
            self.set_exception(error)
        finally:
            self.forget()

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
