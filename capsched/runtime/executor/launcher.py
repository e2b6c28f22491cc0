"""Gets granted calls onto the pool, and their outcomes back into their futures.

A call is ended before its future is resolved, so whoever sees the outcome sees the slot free.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from functools import partial, update_wrapper
from threading import get_ident
from time import monotonic
from typing import Any, Final

from capsched.runtime.executor.grants import Grant
from capsched.runtime.executor.tickets import Call

logger = logging.getLogger("capsched")

_JOB_SECONDS: Final = 0.01  # for which a thread pool's worker goes on to further calls
_CALLBACK_THREADS: Final = 32  # at most; each is started when it is first needed


class Launcher:
    """`start` is for the dispatcher's thread. `next_call` takes a granted call off its hands."""

    def __init__(
        self, pool: Executor | None, next_call: Callable[[], tuple[Call, Grant] | None]
    ) -> None:
        self.pool = pool
        self._next_call = next_call
        self._callbacks = ThreadPoolExecutor(_CALLBACK_THREADS, "capsched-callback")
        self._dispatcher_thread: int | None = None

    def start(self, call: Call, grant: Grant) -> None:
        pool, self._dispatcher_thread = self.pool, get_ident()
        assert pool is not None
        try:
            if type(pool) is ThreadPoolExecutor:  # a subclass may want to see every call
                job = pool.submit(self._work, call, grant)
                job.add_done_callback(partial(self._check_job, call))
            else:
                fn, args = call.unpack(grant)
                if isinstance(pool, ThreadPoolExecutor):
                    fn = update_wrapper(partial(call.on_this_thread, fn), fn, updated=())
                pool.submit(fn, *args).add_done_callback(partial(self._finish, call))
        except BaseException as error:  # noqa: BLE001 - `result` raises it again
            call.client.end(call)
            self.aside(call.fail, error)

    def _finish(self, call: Call, job: Future[Any]) -> None:
        call.client.end(call)
        error = _error_of(job)
        deliver, outcome = (call.resolve, job.result()) if error is None else (call.fail, error)
        if get_ident() == self._dispatcher_thread:  # it was done before we asked to be told
            self.aside(deliver, outcome)
        else:
            deliver(outcome)

    def _work(self, call: Call, grant: Grant) -> None:
        """A job of the pool's for each short call would double its cost, so one job runs many."""
        until = monotonic() + _JOB_SECONDS
        _run(call, grant)
        while monotonic() < until and (granted := self._next_call()) is not None:
            _run(*granted)

    def _check_job(self, call: Call, job: Future[None]) -> None:
        error = _error_of(job)
        if error is not None and call.done():
            logger.error("a worker was interrupted between calls", exc_info=error)
        elif error is not None:  # the pool never ran it
            self._finish(call, job)

    def aside(self, action: Callable[[Any], object], argument: object) -> None:
        """Run what may lead into a caller's code on a thread that nothing else depends on."""
        try:
            self._callbacks.submit(_logging_errors, action, argument)
        except RuntimeError:  # the interpreter is exiting, and starts no more threads
            _logging_errors(action, argument)

    def close(self) -> None:
        self._dispatcher_thread = None
        self._callbacks.shutdown(wait=False)


def _run(call: Call, grant: Grant) -> None:
    fn, args = call.unpack(grant)
    try:
        result = call.on_this_thread(fn, *args)
    except BaseException as error:  # noqa: BLE001 - `result` raises it again
        call.client.end(call)
        call.fail(error)
    else:
        call.client.end(call)
        call.resolve(result)


def _error_of(job: Future[Any]) -> BaseException | None:
    """A call whose job is cancelled fails, because its own future is already running."""
    return CancelledError("the pool cancelled this call") if job.cancelled() else job.exception()


def _logging_errors(action: Callable[[Any], object], argument: object) -> None:
    try:
        action(argument)
    except Exception:
        logger.exception("the callback %r failed", action)
