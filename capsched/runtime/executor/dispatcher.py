"""The lock around the broker, and the thread that carries out its decisions. Three rules hold.

1. Ending a ticket takes no lock, so it is safe in any callback and in a finalizer.
2. Only this thread calls the pool, which may hold its own lock while it runs a callback.
3. No caller's code runs on this thread or under the lock, so a slow callback delays no grant.
"""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    wait,
)
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import TypeVar
from weakref import WeakSet

from capsched.model.errors import CapschedError
from capsched.runtime.executor.admission import Profile
from capsched.runtime.executor.broker import Broker, Outbox
from capsched.runtime.executor.grants import Grant
from capsched.runtime.executor.launcher import Launcher
from capsched.runtime.executor.recovery import recovered
from capsched.runtime.executor.tickets import Call, Client, Ticket, this_thread

logger = logging.getLogger("capsched")

T = TypeVar("T")


class Dispatcher:
    def __init__(self, broker: Broker, pool: Executor | None) -> None:
        self.launcher = Launcher(pool, self._next_call)
        self.is_inherited = False  # by a forked child, which has neither the thread nor the pool
        self._broker = broker
        self._is_half_changed = False
        self._lock = Lock()
        self._origin = time.monotonic()
        self._next_tick: float | None = None
        self._clients: WeakSet[Client] = WeakSet()
        self._ended: deque[Ticket] = deque()
        self._bell: SimpleQueue[None] = SimpleQueue()  # its `put` is reentrant
        self._is_open = True
        self._thread = Thread(target=self._run, name="capsched-dispatcher", daemon=True)
        self._thread.start()

    # On any thread

    def new_client(self, profile: Profile) -> Client:
        client = Client(self.end, self._before_wait)

        def admit(broker: Broker) -> bool:
            if self._is_open:
                broker.admission.terms(profile)
                self._clients.add(client)
            return self._is_open

        if not self.ask(admit):
            raise RuntimeError("cannot add a tenant after shutdown")
        return client

    def enter(self, ticket: Ticket, profile: Profile) -> None:
        self._check_process()
        with self._lock:
            if not (self._is_open and ticket.client.is_open):
                raise RuntimeError("cannot schedule new futures after shutdown")
            try:
                ticket.client.unresolved[ticket] = None
                self._change(self._enter, ticket, profile)
            except BaseException:
                ticket.cancel()  # its caller will never have it
                raise

    def _enter(self, broker: Broker, ticket: Ticket, profile: Profile) -> None:
        if self._ended:  # what has ended must not count against this ticket
            self._catch_up(broker)
        if broker.enter(ticket, profile, self._now()):
            self._catch_up(broker)

    def end(self, ticket: Ticket) -> None:
        self._ended.append(ticket)
        self._bell.put(None)

    def _before_wait(self, awaited: Ticket) -> None:
        call = this_thread.ticket
        if self.is_inherited and not awaited.done():
            self._check_process()
        if call is None or call.done() or call.client.end != self.end:
            return
        if not self.ask(lambda broker: broker.waits.add(call, awaited)):
            raise RuntimeError("deadlock: a call cannot wait for itself, even through other calls")

    def ask(self, action: Callable[[Broker], T]) -> T:
        """Call `action` with the broker, once that has heard of all that has ended."""
        self._check_process()
        with self._lock:
            self._change(self._catch_up)
            result = self._change(action)
            self._change(self._catch_up)
            return result

    def _now(self) -> float:
        return time.monotonic() - self._origin

    def _check_process(self) -> None:
        if self.is_inherited:
            raise BrokenExecutor(
                "this executor stayed with the parent process; make a new one after the fork"
            )

    # Under the lock

    def _change(self, action: Callable[..., T], *args: object) -> T:
        """The only way to the broker. An interrupt can stop the main thread anywhere inside."""
        if self._is_half_changed:
            self._broker = recovered(self._broker)
        self._is_half_changed = True
        try:
            result = action(self._broker, *args)
        except CapschedError:  # a refusal changes nothing
            self._is_half_changed = False
            raise
        self._is_half_changed = False
        return result

    def _catch_up(self, broker: Broker) -> None:
        self._bell.put(None)  # the thread wakes into the lock, and finds the outbox filled
        self._settle(broker)

    def _settle(self, broker: Broker) -> None:
        ended, now = self._ended, self._now()
        while ended:
            broker.end(ended[0], now)
            ended.popleft()  # only now, so that an interrupt loses none
        broker.settle(now)

    # Shutting down

    def close(self) -> None:
        """Take no more work. The thread ends with the last ticket. Safe in a finalizer."""
        self._is_open = False
        self._bell.put(None)

    def shut_down(self, client: Client | None, *, waits: bool, cancels: bool) -> None:
        """Close one client, or with None the whole. Only calls are waited for, not leases."""
        if self.is_inherited:  # none of its work is this process's
            return
        with self._lock:
            if client is None:
                self.close()
            else:
                client.is_open = False
            clients = list(self._clients) if client is None else [client]
        tickets = [ticket for each in clients for ticket in each.unresolved.copy()]
        if cancels:
            for ticket in reversed(tickets):  # so that none moves up into a place just left
                ticket.cancel()
        if waits:
            _join([ticket for ticket in tickets if isinstance(ticket, Call)])
        if waits and client is None and self.ask(lambda broker: not broker.lines.by_application):
            self._thread.join()

    def drain(self) -> None:
        """Close, and wait while calls run. One behind a lease that is never ended is left."""
        self.close()
        while calls := self.ask(lambda broker: [t for t in broker.holders if isinstance(t, Call)]):
            wait(calls)

    # Carrying out decisions

    def _run(self) -> None:
        while self._dispatch():
            self._sleep()
        self.launcher.close()

    def _sleep(self) -> None:
        due = self._next_tick
        timeout = None if due is None else max(due - self._now(), 0.0)
        with suppress(Empty):
            self._bell.get(timeout=timeout)
            for _ in range(self._bell.qsize()):
                self._bell.get_nowait()

    def _dispatch(self) -> bool:
        """Returns whether there may be more to do."""
        launcher = self.launcher
        with self._lock:
            try:
                self._change(self._settle)
                self._next_tick = self._broker.next_tick
                goes_on = self._is_open or bool(self._broker.lines.by_application)
            except Exception as fault:
                logger.exception("the executor has stopped")
                self._broker.refuse_all(BrokenExecutor(f"the executor has stopped: {fault!r}"))
                goes_on = self._is_open = False
            outbox, self._broker.outbox = self._broker.outbox, Outbox()
        for claim, grant in outbox.leases:
            claim.resolve(grant)
        for call, grant in outbox.calls:
            launcher.start(call, grant)
        for ticket, error in outbox.refused:
            launcher.aside(ticket.fail, error)
        for on_yield, grant in outbox.asked_to_yield:
            launcher.aside(on_yield, grant)
        return goes_on

    def _next_call(self) -> tuple[Call, Grant] | None:
        """For a worker that has just ended a call. If the lock is taken, the thread sees to it."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            self._change(self._catch_up)
            calls = self._broker.outbox.calls
            return calls.popleft() if calls else None
        finally:
            self._lock.release()


def _join(calls: list[Call]) -> None:
    if this_thread.ticket not in calls:
        for call in calls:
            call.join()
    elif not all(call.done() for call in calls):
        raise RuntimeError("a call or its callback cannot wait for its own tenant to shut down")
