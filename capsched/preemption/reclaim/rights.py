"""From whom one claim may take: the rules that make sure only borrowers lose."""

from __future__ import annotations

from typing import cast, final

from capsched.config.schema import Preemption
from capsched.model.application import App
from capsched.model.vector import ZERO, Vector
from capsched.preemption.reclaim.supposed import SupposedUse, over_deserved, user_usage_of
from capsched.preemption.reclaim.victims import Victim
from capsched.queues.parent import ParentQueue
from capsched.queues.usage import LeafUsage, QueueUsage


def deserves(usage: QueueUsage, size: Vector, supposed: SupposedUse) -> bool:
    """Whether the queue is owed some of `size`, and stays within its deserved amount with it."""
    owed = usage.calculator.counted(size).only(usage.capacity)
    return not owed.is_zero() and over_deserved(usage, supposed.used(usage).plus(size)).is_zero()


@final
class Rights:
    """Made before any of the claim's victims or members are entered in the supposed use."""

    def __init__(
        self, app: App, usage: LeafUsage, size: Vector, supposed: SupposedUse, settings: Preemption
    ) -> None:
        self._app = app
        self._usage = usage
        self._supposed = supposed
        self._between_users = settings.between_users
        self._by_priority = settings.by_priority
        user_usage = user_usage_of(app, usage.partition.index)
        self._share_after = self._user_share(app, supposed.user_used(user_usage).plus(size))
        # For each leaf that may lose: its levels below the ancestor shared with the claimant
        self.borrowers: dict[LeafUsage, list[QueueUsage]] = {}
        self.is_deserved = deserves(usage, size, supposed)
        own: QueueUsage = usage
        while own.parent is not None and deserves(own, size, supposed):
            for sibling in _children(own.parent):
                if sibling is not own:
                    self._find_borrowers(sibling, [])
            own = own.parent
        inherited = usage.queue.inherited
        is_open = not (inherited.disable_preemption or inherited.disable_intra_queue_preemption)
        if (
            (self._between_users or self._by_priority)
            and is_open
            and usage.queue.config.reclaimable
        ):
            self.borrowers[usage] = []
        self._excess_before = {
            level: supposed.excess(level) for levels in self.borrowers.values() for level in levels
        }

    def _find_borrowers(self, usage: QueueUsage, above: list[QueueUsage]) -> None:
        if not usage.queue.config.reclaimable or self._supposed.excess(usage).is_zero():
            return
        levels = [usage, *above]
        if not isinstance(usage, LeafUsage):
            for child in _children(usage):
                self._find_borrowers(child, levels)
        elif not usage.queue.inherited.disable_preemption:
            self.borrowers[usage] = levels

    def _user_share(self, app: App, used: Vector) -> float:
        usage = self._usage
        weight = user_usage_of(app, usage.partition.index).user.weight
        return usage.calculator.dominant_share(usage.partition.total, used) / max(weight, 1e-9)

    def may_go_last(self, victim: Victim) -> bool:
        """Given that it is gone in the supposed use: was it still borrowed just before it went?"""
        levels = self.borrowers.get(victim.usage)
        if levels is None:
            return False
        if not levels:
            return self._may_displace(victim, victim.orders()[0][0])
        return any(self._is_lawful(levels, last, singly) for last, singly in victim.orders())

    def _is_lawful(self, levels: list[QueueUsage], last: Vector, singly: list[Vector]) -> bool:
        """Works backwards: each step that is put back must be borrowed once it is."""
        if not self._is_borrowed(levels, ZERO, last):
            return False
        back = last
        while singly:
            unborrowed = []
            for size in singly:
                if self._is_borrowed(levels, back, size):
                    back = back.plus(size)
                else:
                    unborrowed.append(size)
            if len(unborrowed) == len(singly):
                return False
            singly = unborrowed
        return True

    def _is_borrowed(self, levels: list[QueueUsage], back: Vector, size: Vector) -> bool:
        for level in levels:
            used = self._supposed.used(level).plus(back).plus(size)
            if over_deserved(level, used).only(size).is_zero():
                return False
        return True

    def _may_displace(self, victim: Victim, last: Vector) -> bool:
        """Inside the claimant's leaf. A swap between users must leave them closer to even."""
        app, other = self._app, victim.app
        if self._by_priority and other.priority != app.priority:
            return other.priority < app.priority
        if not self._between_users or other.user == app.user:
            return False
        used = self._supposed.user_used(user_usage_of(other, self._usage.partition.index))
        return self._user_share(other, used.plus(last)) > self._share_after

    def keeps_guarantees(self, victim: Victim) -> bool:
        for level in self.borrowers[victim.usage]:
            if not level.guarantee.is_zero():
                guaranteed = level.guarantee.only(victim.size)
                if not level.calculator.covers(self._supposed.used(level), guaranteed):
                    return False
        return True

    def leaves_short(self, victim: Victim) -> bool:
        """Whether one of its queues is now below deserved in all that it was borrowing."""
        for level in self.borrowers[victim.usage]:
            width = level.queue.cluster.catalog.width
            over = self._supposed.used(level).minus(level.capacity).values(width)
            borrowed = self._excess_before[level].values(width)
            if all(over[index] < 0 for index in range(width) if borrowed[index]):
                return True
        return False

    def why(self, victim: Victim) -> str:
        app, other = self._app, victim.app
        if victim.usage is not self._usage:
            level = victim.usage
            excess = level.queue.cluster.catalog.resource(self._excess_before.get(level, ZERO))
            return (
                f"{level.queue.path} borrows {excess}, and {app.queue.path} is within its "
                "deserved amount"
            )
        if self._by_priority and other.priority < app.priority:
            return (
                f"priority {app.priority} displaces priority {other.priority} in {app.queue.path}"
            )
        return f"user {other.user} has more than a fair share of {app.queue.path}"


def _children(usage: QueueUsage) -> list[QueueUsage]:
    index = usage.partition.index
    return [child.usages[index] for child in cast(ParentQueue, usage.queue).children]
