"""From whom one claim may take: the rules that make sure only borrowers lose."""

from __future__ import annotations

from typing import final

from capsched.config.schema import Preemption
from capsched.model.application import App
from capsched.model.vector import ZERO, Vector
from capsched.preemption.reclaim.supposed import ReclaimedUse
from capsched.preemption.reclaim.victims import Victim
from capsched.queues.limits import deserves, over_deserved
from capsched.queues.queue import LeafUsage, QueueUsage
from capsched.queues.users import user_usage_of


@final
class Rights:
    """Made before any of the claim's victims or members are entered in the supposed use."""

    def __init__(
        self, app: App, usage: LeafUsage, size: Vector, supposed: ReclaimedUse, settings: Preemption
    ) -> None:
        self._app = app
        self._usage = usage
        self._supposed = supposed
        self._between_users = settings.between_users
        self._by_priority = settings.by_priority
        used = supposed.of_user(user_usage_of(app, usage.partition))
        self._used_before = used
        self._share_after = self._user_share(app, used.plus(size))
        self._excess_before: dict[QueueUsage, Vector] = {}
        self._levels: dict[QueueUsage, list[QueueUsage] | None] = {}

        self._reaches: dict[QueueUsage, bool] = {}  # whether it may take below each ancestor
        self.is_deserved = is_owed = deserves(usage, size, supposed.of_queue(usage))
        for ancestor in usage.path()[1:]:
            self._reaches[ancestor] = is_owed
            is_owed = is_owed and deserves(ancestor, size, supposed.of_queue(ancestor))
        inherited = usage.queue.inherited
        self.within_leaf = (
            (self._between_users or self._by_priority)
            and not (inherited.disable_preemption or inherited.disable_intra_queue_preemption)
            and usage.queue.config.reclaimable
        )
        self._levels[usage] = [] if self.within_leaf else None

    def may_take_from(self, leaf: QueueUsage) -> bool:
        """Asked before any of its containers goes, so the answer is from before the claim."""
        if leaf not in self._levels:
            self._levels[leaf] = self._borrowing_levels(leaf)
        return self._levels[leaf] is not None

    def _borrowing_levels(self, leaf: QueueUsage) -> list[QueueUsage] | None:
        """Those below the ancestor that it shares with the claimant, if each of them borrows."""
        levels: list[QueueUsage] = []
        for level in leaf.path():
            if level in self._reaches:
                is_open = self._reaches[level] and not leaf.queue.inherited.disable_preemption
                return levels if is_open else None
            if level not in self._excess_before:
                self._excess_before[level] = self._supposed.excess(level)
            if not level.queue.config.reclaimable or self._excess_before[level].is_zero():
                break
            levels.append(level)
        return None

    def _user_share(self, app: App, used: Vector) -> float:
        usage = self._usage
        weight = user_usage_of(app, usage.partition).user.weight
        return usage.calculator.dominant_share(usage.partition.total, used) / max(weight, 1e-9)

    def may_go_last(self, victim: Victim) -> bool:
        """Given that it is gone in the supposed use: was it still borrowed just before it went?"""
        levels = self._levels[victim.usage]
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
            used = self._supposed.of_queue(level).plus(back).plus(size)
            if over_deserved(level, used).only(size).is_zero():
                return False
        return True

    def _may_displace(self, victim: Victim, last: Vector) -> bool:
        """Inside the claimant's leaf. A swap between users must leave them closer to even."""
        app, other = self._app, victim.app
        if self._by_priority and other.priority != app.priority:
            return other.priority < app.priority
        if not self._between_users or other.user == app.user or other in self._supposed.claimants:
            return False
        theirs = user_usage_of(other, self._usage.partition)
        used = self._supposed.of_user(theirs)
        before = self._user_share(other, used.plus(last))
        if before <= self._share_after:
            return False
        if self._user_share(other, used) > self._user_share(app, self._used_before):
            return True
        # A loss that leaves them worse off must be one that they cannot claim back.
        is_only_loss = used.plus(victim.size).equals(theirs.used.minus(theirs.reserved))
        if victim.spare > 0:  # a gang comes back member by member
            before = min([self._user_share(other, used.plus(c.size)) for c in victim.containers])
        return is_only_loss and self._user_share(app, self._all_wanted()) < before

    def _all_wanted(self) -> Vector:
        """By the claimant's user, who will also get what the victim frees beyond the claim."""
        user = user_usage_of(self._app, self._usage.partition)
        total = user.used.copy()
        for group in user.groups.values():
            for app in group.members.items:
                total.add(app.usage(self._usage.partition).pending)
        return total

    def keeps_guarantees(self, victim: Victim) -> bool:
        for level in self._levels[victim.usage] or ():
            if not level.guarantee.is_zero():
                guaranteed = level.guarantee.only(victim.size)
                if not level.calculator.covers(self._supposed.of_queue(level), guaranteed):
                    return False
        return True

    def leaves_short(self, victim: Victim) -> bool:
        """Whether one of its queues is now below deserved in all that it was borrowing."""
        for level in self._levels[victim.usage] or ():
            width = level.queue.cluster.catalog.width
            over = self._supposed.of_queue(level).minus(level.capacity).values(width)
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
