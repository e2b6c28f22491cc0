"""How much of one resource each queue has when all the others want as much as they may have.

Amounts are exact fractions of a partition: containers are taken to be as small as one likes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Final, Literal

from capsched.config.schema import Preemption, SchedulerConfig
from capsched.queues.leaf import LeafQueue
from capsched.queues.queue import RUNNING, QueueUsage

# Why a queue need not give back what it has borrowed.
Shelter = Literal["no-preemption", "not-preemptable", "not-deserved", "dead-zone"]

_HALVINGS: Final = 70


class Portion:
    """A queue and those below it. `share` and `floor` are known once root has been `divided`."""

    def __init__(self, usage: QueueUsage, resource: int, config: SchedulerConfig) -> None:
        queue, partition = usage.queue, usage.partition
        self.usage = usage
        self.children = [Portion(c.usage(partition), resource, config) for c in queue.children]
        self.total = partition.total.at(resource)
        self.capacity = usage.capacity.at(resource)
        self.is_stated = usage.stated is None or usage.stated.at(resource) > 0
        self.guarantee = max(usage.guarantee.at(resource), self._below(lambda c: c.guarantee))
        self.monitor = _taking(config.preemption)
        self.takes_work = queue.is_leaf or queue.config.auto_creation is not None
        rejects_all = isinstance(queue, LeafQueue) and queue.max_applications_per_user == 0
        self.is_open = queue.state == RUNNING and not rejects_all

        # The most that it may ask for, and the most that it can come to hold: more, where the
        # partition's idle nodes are lent to anyone.
        maximum = usage.maximum.at(resource) if usage.accessible else 0
        self.reach = min(maximum, self._wanted(lambda child: child.reach))
        lent = maximum if partition.exclusive or partition.index == 0 else self.total
        self.hold = min(lent, self._wanted(lambda child: child.hold))
        self.shelter, self.keep = self._kept()

        self.is_over_promised = False  # with its siblings, or those of an ancestor
        self.share = 0.0  # what it settles at, as tasks end
        self.floor = 0.0  # what it gets though no task ends

    def walk(self) -> Iterator[Portion]:
        yield self
        for child in self.children:
            yield from child.walk()

    def _below(self, amount: Callable[[Portion], float]) -> float:
        return sum(map(amount, self.children))

    def _wanted(self, amount: Callable[[Portion], float]) -> float:
        if not self.is_open:
            return self.guarantee
        return self.total if self.takes_work else self._below(amount)

    def _kept(self) -> tuple[Shelter | None, float]:
        """The most of what it holds that preemption for a queue outside it must leave."""
        queue, monitor = self.usage.queue, self.monitor
        if monitor is None:
            return "no-preemption" if self.takes_work else None, self.hold
        is_exempt = self.takes_work or monitor.policy == "reclaim"
        if (self.takes_work and queue.inherited.disable_preemption) or (
            is_exempt and not queue.config.reclaimable
        ):
            return "not-preemptable", self.hold
        if not self.is_stated:
            return "not-deserved", self.hold
        zone = monitor.max_ignored_over_capacity if monitor.policy == "proportional" else 0
        kept = max(self.capacity * (1 + zone), self.guarantee, self._below(lambda c: c.keep))
        return "dead-zone" if zone and self.takes_work else None, min(kept, self.hold)

    def divided(self) -> Portion:
        self.share = self.floor = self.reach
        self._hand_down(self.reach)
        return self

    def _hand_down(self, free: float) -> None:
        """`free` is the part of its floor that needs no preemption."""
        self._share_out()
        created = self.total if self.takes_work else 0  # children that do not exist yet
        held = created + self._below(lambda c: max(c.hold, c.guarantee))
        kept = self._below(lambda c: max(c.keep, c.guarantee))
        is_over = self.is_over_promised or self._below(lambda c: c.capacity) > self.capacity
        for child in self.children:
            child.is_over_promised = is_over
            left = free - held + max(child.hold, child.guarantee)
            left = min(child.share, max(left, child.guarantee))
            claimed = self.floor - kept + max(child.keep, child.guarantee) if self.monitor else 0
            child.floor = max(left, min(claimed, child.capacity, child.share))
            child._hand_down(left)

    def _share_out(self) -> None:
        """As the walk does: to the least served first, and by priority on each side of capacity."""
        for child in self.children:
            child.share = min(child.guarantee, child.reach)
        # What a deserved amount leaves out does not count against the queue.
        self._fill(
            [c for c in self.children if not c.is_stated], lambda _, level: level * self.total
        )
        stated = [child for child in self.children if child.is_stated]
        tiers: dict[int, list[Portion]] = {}
        for child in stated:
            by_priority = self.usage.queue.inherited.respects_priority
            tiers.setdefault(-child.usage.queue.config.priority * by_priority, []).append(child)
        for _, tier in sorted(tiers.items()):
            self._fill(tier, lambda child, level: child.capacity * min(level, 1))
        for _, tier in sorted(tiers.items()):
            self._fill(tier, Portion._at_level)
        self._fill(stated, lambda _, level: level * self.total)

    def _at_level(self, level: float) -> float:
        """What it holds when its rank is `level`. In Hadoop, a queue without capacity is last."""
        if self.capacity or self.usage.queue.scheduler.capacity_mode != "deserved":
            return self.capacity * level
        return (level - 1) * self.total

    def _fill(self, tier: Sequence[Portion], at_level: Callable[[Portion, float], float]) -> None:
        """Raise one level for the whole tier, until they have all that is left or all they want."""
        room = self.share - self._below(lambda c: c.share) + sum(child.share for child in tier)

        def shares(level: float) -> list[float]:
            return [max(c.share, min(at_level(c, level), c.reach)) for c in tier]

        low, high = 0.0, self.total + 2.0
        for _ in range(_HALVINGS if tier else 0):
            middle = (low + high) / 2
            low, high = (middle, high) if sum(shares(middle)) <= room else (low, middle)
        for child, share in zip(tier, shares(low), strict=True):
            child.share = share


def _taking(monitor: Preemption | None) -> Preemption | None:
    if monitor is None or monitor.observe_only:
        return None
    pace = monitor.total_preemption_per_round * monitor.natural_termination_factor
    return monitor if monitor.policy == "reclaim" or pace > 0 else None
