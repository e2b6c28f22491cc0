"""From the engine's containers to orders to bind."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from attrs import define, field

from capsched.handles import Container
from capsched.model import reasons
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.accounting import Accounting
from capsched.runtime.kubernetes.decisions.jobs import NO_ARRANGEMENT, Job, Member
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.decisions.orders import Bind, Order
from capsched.runtime.kubernetes.decisions.seating import Seating, Seats
from capsched.runtime.kubernetes.decisions.storage import Promise
from capsched.scheduler import CapacityScheduler

# Seconds
RETRY: Final = 5.0  # until a pod that was held back, or whose binding failed, is tried again
CONFINED: Final = 30.0  # for which a gang keeps the node sets that its members were dealt
_REVIEW: Final = 1.0  # between looks for free room outside those

_Granted = dict[Member, Container]


@define
class Placing:
    _scheduler: CapacityScheduler
    _accounting: Accounting
    _nodes: Nodes
    _settle: Callable[[Iterable[Job]], list[Order]]
    _confined: dict[Job, None] = field(factory=dict)
    _reviewed: tuple[float, int] = (0.0, 0)  # the time, and the nodes' version

    def run(self, now: float) -> list[Order]:
        orders = self._review(now)
        clashed: set[Job] = set()
        while True:
            self._nodes.resize()
            by_job: dict[Job, _Granted] = {}
            for member, container in self._accounting.answered(self._scheduler.schedule()):
                by_job.setdefault(member.job, {})[member] = container
            if not by_job:
                return orders
            binds, unseated = self._accept(by_job, now)
            orders += binds
            for job in unseated:
                if job in clashed and not binds:
                    self._pause(job, now)
            orders += self._settle(unseated)
            orders += self._confine([job for job in unseated if len(job.asking()) > 1], now)
            clashed.update(unseated)

    def _accept(self, by_job: dict[Job, _Granted], now: float) -> tuple[list[Bind], list[Job]]:
        """Also returns the jobs of which some member found no seat."""
        binds, choosy = [], {}
        for job, granted in by_job.items():
            if all(member.rules.is_plain for member in granted):
                for member, container in granted.items():
                    self._accounting.grant(member, container)
                binds.append(_order(job, granted))
            else:
                choosy[job] = granted
                self._hold(granted, 1)
        seating, unseated = Seating(self._scheduler, self._nodes), []
        for job, granted in choosy.items():
            self._hold(granted, -1)
            seats = seating.correct(job, {member: granted[member].node for member in granted})
            if bind := self._seat(job, granted, seats, seating, now):
                binds.append(bind)
            if len(seats) < len(granted):
                unseated.append(job)
        return binds, unseated

    def _hold(self, granted: _Granted, change: int) -> None:
        for member, container in granted.items():
            self._nodes.hold(container.node, member.takes, change)

    def _seat(
        self, job: Job, granted: _Granted, seats: Seats, seating: Seating, now: float
    ) -> Bind | None:
        """Those that move go first, all of them, as the gang may change its domain."""
        for member, container in granted.items():
            if seats.get(member) != container.node:
                self._accounting.withdraw(member)
                self._scheduler.release(container, done=False)
        volumes = []
        for member, node in seats.items():
            volumes += seating.take(member, node)
            if node == granted[member].node:
                self._accounting.grant(member, granted[member])
            else:
                self._accounting.place(member, node, now)
        return _order(job, seats, volumes) if seats else None

    def _pause(self, job: Job, now: float) -> None:
        for member in job.waiting():
            self._accounting.confine(member, None)
            member.obstacle, member.retry_at = Reason(reasons.NO_ROOM, NO_ARRANGEMENT), now + RETRY

    # Node sets

    def vet_claim(self, job: Job, now: float) -> list[Order] | None:
        """None if reclaim's plan for it is of use. If not, it gets node sets for a better one."""
        asking = job.asking()
        if len(asking) < 2 or all(m.rules.is_plain or m.node_set for m in asking):
            return None
        is_of_use = Seating(self._scheduler, self._nodes).suits_its_claim(job)
        return None if is_of_use else self._confine([job], now)

    def _confine(self, jobs: list[Job], now: float) -> list[Order]:
        seating = Seating(self._scheduler, self._nodes)
        for job in jobs:
            self._confined[job] = None
            for member, node_set in seating.deal(job, now + CONFINED).items():
                self._accounting.confine(member, node_set)
        return self._settle(jobs)

    def _review(self, now: float) -> list[Order]:
        reviewed_at, version = self._reviewed
        if now < reviewed_at + _REVIEW or version == self._nodes.version:
            return []
        self._reviewed = now, self._nodes.version
        self._confined = {j: None for j in self._confined if any(m.node_set for m in j.asking())}
        seating = Seating(self._scheduler, self._nodes)
        return self._confine(list(filter(seating.has_better, self._confined)), now)

    # The places of a gang's lost members

    def fill_vacancies(self, job: Job, now: float, timeout: float) -> list[Order]:
        """Give each to a replacement, or keep it for one. The engine must not hold them now."""
        seating, seats, volumes = Seating(self._scheduler, self._nodes), [], []
        for place in job.vacancies:
            place.vacant_until = min(place.vacant_until or now, now + timeout)
        kept = [p for p in job.vacancies if now < (p.vacant_until or 0) and p.node in self._nodes]
        if job.application is None or not job.placed():
            kept = []
        for member in job.asking():
            fitting = (p for p in kept if member.takes <= p.takes and seating.fits(member, p.node))
            if found := next(fitting, None):
                kept.remove(found)
                volumes += seating.take(member, found.node)
                self._accounting.place(member, found.node, now)
                seats.append(member)
        job.vacancies = kept[: max(job.missing() - len(job.asking()), 0)]
        for place in job.vacancies:
            self._accounting.charge(place, now)
        return [_order(job, seats, volumes)] if seats else []


def _order(job: Job, members: Iterable[Member], volumes: Iterable[Promise] = ()) -> Bind:
    assert job.application is not None
    placements = tuple((member.pod, member.node) for member in members)
    once_each = {promise.claim.key: promise for promise in volumes}
    return Bind(placements, job.application.queue, tuple(once_each.values()))
