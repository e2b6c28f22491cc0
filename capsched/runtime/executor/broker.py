"""Turns tickets into the scheduler's requests, and its containers into slots.

Like the scheduler it has no threads and no clock, and it runs none of its callers' code: what is to
be done about a decision is left in the outbox. A ticket leaves its line as the last step of a
decision, which is what `recovery` relies on.
"""

from __future__ import annotations

import math
from collections import deque
from contextlib import suppress
from typing import Final

from attrs import define, evolve, field

from capsched.config.schema import SchedulerConfig
from capsched.handles import Container, Event
from capsched.model.errors import SubmissionRejected
from capsched.model.reasons import Reason
from capsched.model.resource import Resource
from capsched.runtime.executor.admission import POOL, Admission, Profile
from capsched.runtime.executor.configuration import EVEN, succeeding
from capsched.runtime.executor.deadlocks import Waits
from capsched.runtime.executor.grants import Gpus, Grant, OnYield
from capsched.runtime.executor.lines import Line, Lines, Slot
from capsched.runtime.executor.tickets import Call, Claim, Ticket
from capsched.scheduler import CapacityScheduler
from capsched.status import QueueStatus

BACKLOG: Final = "backlog"

# A decision costs more than an empty call, so a slot that others want may serve this many in a row.
TURN_CALLS: Final = 32
TURN_SECONDS: Final = 0.01
# The scheduler learns a whole turn as one run time, so a turn ends even when nobody else waits.
LONE_TURN_SECONDS: Final = 0.1

_EXPIRY_INTERVAL: Final = 1.0  # seconds between looks for expired queues, if there is no monitor
_DEADLOCK: Final = (
    "deadlock: a call waits for this work, which cannot be granted until waiting calls give back "
    "what they hold; wait outside the call, or give the inner work a queue of its own"
)


@define
class Outbox:
    calls: deque[tuple[Call, Grant]] = field(factory=deque)
    leases: list[tuple[Ticket, Grant]] = field(factory=list)
    refused: list[tuple[Ticket, Exception]] = field(factory=list)
    asked_to_yield: list[tuple[OnYield, Grant]] = field(factory=list)


class Broker:
    def __init__(
        self,
        config: SchedulerConfig,
        capacity: Resource,
        gpus: tuple[int, ...],
        max_backlog: int | None,
    ) -> None:
        self.lines = Lines()
        self.slots: dict[Container, Slot] = {}
        self.holders: dict[Ticket, Slot] = {}
        self.waits = Waits()
        self.capacity = capacity
        self.gpus = Gpus(gpus)
        self.scheduler = CapacityScheduler(config, ordering_policies={EVEN: self.lines.even_order})
        self.scheduler.add_node(POOL, capacity)
        self.admission = Admission(config, capacity)
        self.outbox = Outbox()
        self.max_backlog = max_backlog
        self._epoch = 0  # rises whenever a slot might be owed to another line than before
        self._outdated: dict[Line, None] = {}  # whose request or rank the scheduler has yet to hear
        self._has_news = False  # something may start now, or a line may end
        self._gpu_lines_aside = False
        self._ticked_at = 0.0

    # Tickets

    def enter(self, ticket: Ticket, profile: Profile, now: float) -> bool:
        """Put a ticket in its line, or raise `SubmissionRejected`. Returns whether it is first."""
        user = self.lines.users.get(profile.user)
        if user is not None and self.max_backlog is not None and user.backlog >= self.max_backlog:
            message = f"user {profile.user} has the max_backlog of {self.max_backlog} waiting"
            raise SubmissionRejected(Reason(BACKLOG, message))
        line = self.lines.open.get(profile) or self._open_line(profile, now)
        is_first = not line.waiting
        self.lines.join(line, ticket)
        self._outdated[line] = None
        if is_first:
            self._start_epoch()
        return is_first

    def _open_line(self, profile: Profile, now: float) -> Line:
        self._advance(now)
        terms = self.admission.terms(profile)
        request = profile.submit_to(self.scheduler).request(profile.resource, 0)
        return self.lines.add(profile, terms, request)

    def end(self, ticket: Ticket, now: float) -> None:
        """Take back a ticket's slot or its place in line. Harmless if it has neither."""
        if (slot := self.holders.pop(ticket, None)) is not None:
            slot.holder = None
            if not (self._may_keep(slot, now) and self._serve(slot)):
                self._advance(now)  # the scheduler learns how long work runs
                self._release(slot, done=not slot.grant.should_yield)
                # At once, since a user's other lines rank anew only between decisions.
                self._decide(now)
        elif (line := self.lines.by_ticket.get(ticket)) is not None:
            ticket.start()  # which tells those who wait for it that it is cancelled
            self._leave(line, ticket)

    def _may_keep(self, slot: Slot, now: float) -> bool:
        """Whether the line's next call may have the slot without a new decision."""
        if slot.epoch != self._epoch or slot.line.profile.is_lease:
            return False
        if len(self.lines.asking) == 1:
            return now - slot.granted_at < LONE_TURN_SECONDS
        return slot.served < TURN_CALLS and now - slot.granted_at < TURN_SECONDS

    def _serve(self, slot: Slot) -> bool:
        ticket = self.lines.start_first(slot.line)
        if ticket is None:
            return False
        self.hold(ticket, slot)
        if isinstance(ticket, Call):
            self.outbox.calls.append((ticket, slot.grant))
        else:
            self.outbox.leases.append((ticket, slot.grant))
        self._leave(slot.line, ticket)
        return True

    def hold(self, ticket: Ticket, slot: Slot) -> None:
        self.holders[ticket] = slot
        slot.holder = ticket
        slot.served += 1

    def _refuse(self, line: Line, ticket: Ticket, error: Exception) -> None:
        if ticket.start():
            self.outbox.refused.append((ticket, error))
        self._leave(line, ticket)

    def _leave(self, line: Line, ticket: Ticket) -> None:
        self.lines.leave(line, ticket)
        self._outdated[line] = None
        if not line.waiting:
            self._has_news = True

    def _start_epoch(self) -> None:
        self._epoch += 1
        self._has_news = True

    # Slots

    def _take(self, container: Container, now: float) -> None:
        line = self.lines.by_application[container.application]
        terms = line.terms
        grant = Grant(terms.queue, terms.resource, self.gpus.take(terms.gpus) if terms.gpus else ())
        slot = self.add_slot(line, container, grant, now)
        if not self._serve(slot):
            self._release(slot, done=False)

    def add_slot(self, line: Line, container: Container, grant: Grant, now: float) -> Slot:
        slot = self.slots[container] = Slot(line, container, grant, self._epoch, now)
        if not line.profile.is_lease:
            self.scheduler.protect(container)  # the monitor should ask those who can yield
        self.lines.begin_turn(line)
        self._outdated[line] = None
        return slot

    def _release(self, slot: Slot, *, done: bool) -> None:
        del self.slots[slot.container]
        self.gpus.give_back(slot.grant.gpus)
        self.scheduler.release(slot.container, done=done)
        self.lines.end_turn(slot.line)
        self._outdated[slot.line] = None
        self._has_news = True

    # Deciding

    def settle(self, now: float) -> None:
        """Grant all that can be granted."""
        if self._has_news or now >= self._tick_due:
            self._advance(now)
        self._decide(now)
        waiting = self.lines.by_ticket
        while self.waits.of and (
            ticket := self.waits.hopeless(waiting, self.holders, self.admission)
        ):
            self._refuse(waiting[ticket], ticket, RuntimeError(_DEADLOCK))
            self._advance(now)
            self._decide(now)

    def _decide(self, now: float) -> None:
        while self._has_news:
            self._has_news = False
            self._tell_demand(self._should_set_gpu_lines_aside())
            for container in self.scheduler.schedule():
                self._take(container, now)
            if self._should_set_gpu_lines_aside() != self._gpu_lines_aside:
                self._has_news = True

    def _should_set_gpu_lines_aside(self) -> bool:
        """The scheduler saves up for whoever is first, which would idle the cores for nothing."""
        lines = self.lines
        return 0 < len(lines.with_gpus) < len(lines.by_application) and self.gpus.are_all_taken

    def _tell_demand(self, gpu_lines_aside: bool) -> None:
        if gpu_lines_aside != self._gpu_lines_aside:
            self._gpu_lines_aside = gpu_lines_aside
            self._outdated.update(self.lines.with_gpus)
        for user in dict.fromkeys(line.user for line in self._outdated):
            self._outdated.update(self.lines.move_up(user))
        for line in self._outdated:
            if line.waiting or line.application.running:
                line.request.update(0 if gpu_lines_aside and line.terms.gpus else len(line.waiting))
            else:
                self.scheduler.finish_application(line.application)
                self.lines.remove(line)
        self._outdated.clear()

    def show_all_demand(self) -> None:
        """Bring the scheduler up to date for an onlooker. The next `settle` looks again."""
        self._tell_demand(False)
        self._has_news = True

    # Time

    @property
    def _tick_due(self) -> float:
        """On a multiple of the interval, as the monitor's rounds are."""
        preemption = self.scheduler.config.preemption
        interval = _EXPIRY_INTERVAL if preemption is None else preemption.interval
        return (math.floor(self._ticked_at / interval) + 1) * interval

    @property
    def next_tick(self) -> float | None:
        """When to `settle` even if nothing happens."""
        if self.scheduler.config.preemption is None or not self.slots:
            return None
        return self._tick_due

    def _advance(self, now: float) -> None:
        due = self.scheduler.next_deadline
        if now >= self._tick_due or (due is not None and due <= now):
            self._tick(now)
        else:
            self.scheduler.advance(now)

    def _tick(self, now: float) -> None:
        self._ticked_at = now
        if self.scheduler.config.preemption is not None:
            self.show_all_demand()
        self.admission.advance(now)
        unsubscribe = self.scheduler.subscribe(self._hear)  # only here, since events are dear
        due = self.scheduler.next_deadline
        if due is not None and due <= now:  # the monitor's rounds fall on exact times
            self.scheduler.advance(due)
        self.scheduler.advance(now)
        unsubscribe()

    def _hear(self, event: Event) -> None:
        slot = self.slots.get(event.container) if event.container else None
        if slot is None or not isinstance(slot.holder, Claim):
            return
        if event.kind == "warned":
            slot.grant.should_yield = True
            if (on_yield := slot.holder.on_yield) is not None:
                self.outbox.asked_to_yield.append((on_yield, slot.grant))
        elif event.kind == "reprieved":
            slot.grant.should_yield = False

    # Changes

    def reload(self, config: SchedulerConfig) -> None:
        config = succeeding(self.scheduler.config, config)
        unsubscribe = self.scheduler.subscribe(self._hear)
        try:
            self.scheduler.reinitialize(config)
        finally:
            unsubscribe()
        self.admission.reload(config)
        self.review_lines()

    def resize(self, capacity: Resource, gpus: tuple[int, ...]) -> None:
        self.scheduler.resize_node(POOL, capacity)
        self.admission.resize(capacity)
        self.capacity, self.gpus.numbers = capacity, gpus
        self.review_lines()

    def review_lines(self) -> None:
        self._start_epoch()
        for line in self.lines.by_application.values():
            self._outdated[line] = None
            try:
                terms = self.admission.terms_of_admitted(line.admitted)
            except SubmissionRejected as refusal:
                self._refuse_waiting(line, refusal)
            else:
                self.lines.set_terms(line, evolve(line.terms, share=terms.share))
            if not self._is_still_admitted(line):
                self.lines.close(line)

    def _is_still_admitted(self, line: Line) -> bool:
        with suppress(SubmissionRejected):
            return self.admission.terms(line.profile) == line.terms
        return False

    def refuse_all(self, error: Exception) -> None:
        """After a fault of our own, so that nothing is left hanging."""
        for line in list(self.lines.asking):
            self._refuse_waiting(line, error)

    def _refuse_waiting(self, line: Line, error: Exception) -> None:
        for ticket in list(line.waiting):
            self._refuse(line, ticket, error)

    # Looking

    def explain(self, ticket: Ticket) -> Reason | None:
        line = self.lines.by_ticket.get(ticket)
        if line is None:
            return None
        self.show_all_demand()
        reason = line.application.reason
        assert reason is not None
        ahead = list(line.waiting).index(ticket)
        place = f"; it is behind {ahead} more from {line.profile.user}" if ahead else ""
        return Reason(reason.code, reason.message + place)

    def queues(self) -> list[QueueStatus]:
        self.show_all_demand()
        return self.scheduler.queues()
