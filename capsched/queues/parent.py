"""A queue of queues. It offers room to its least served child first."""

from __future__ import annotations

import math
from functools import cmp_to_key
from typing import Final, final

from capsched.config.inheritance import Inherited
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.assignment import SKIPPED, Assignment, Offer, Skip
from capsched.model.ranking import Ranking
from capsched.model.vector import ZERO, Vector
from capsched.queues import capacities
from capsched.queues.past_use import LEVELS_PER_DOUBLING, UNUSED
from capsched.queues.queue import Queue, QueueUsage

_LEAST_SHARE: Final = 1e-6  # against which the past use of a queue without capacity counts


@final
class ParentQueue(Queue):
    """Hadoop's ParentQueue."""

    def reinitialize(
        self, config: QueueConfig, inherited: Inherited, scheduler: SchedulerConfig
    ) -> None:
        super().reinitialize(config, inherited, scheduler)
        self.remember_use(config.child_ordering == "fair-share")
        if self.past_use is not None:
            for child in self.children:
                self.past_use.set_in_use(child.name, child.total_used())

    def update_cluster_resource(self) -> None:
        """Size the children. Each does the rest when it is next needed."""
        super().update_cluster_resource()
        self.size_children()
        total, calculator, own = self.cluster.total, self.cluster.calculator, self.usages[0]
        limit = total if self.parent is None else self.spared
        bound = calculator.lesser(total, limit, own.maximum)
        for child in self.children:
            child.spared = calculator.spared(bound, own.used, child.usages[0].used)

    def size_children(self) -> None:
        mode = self.scheduler.capacity_mode
        if self.parent is None:
            capacities.size_root(self, mode)
        capacities.size_children(self, mode)
        self.rank_children(self.scheduler.conventions.ranks_by_resource)

    def assign_containers(self, usage: QueueUsage, limit: Vector, offer: Offer) -> Assignment:
        """Offer the room to each child that wants some, in order, each under what is left."""
        self.refresh()
        own_limit = self.limit_under(usage, limit, offer)
        total, calculator = self.cluster.total, offer.calculator
        is_full = calculator.reaches(total, usage.used, own_limit)
        if is_full and not self.can_assign_to_queue(usage, own_limit, self._reserved(), offer):
            return SKIPPED
        if self.past_use is not None and self.past_use.relevel():
            self._rank_by_past_use()
        bound = calculator.lesser(total, limit, usage.maximum)
        blocked: Vector | None = None
        for child in self._borrowers(usage) if offer.borrowing else usage.ready.items:
            if not (child.accessible or offer.borrowing):
                continue
            child_limit = calculator.spared(bound, usage.used, child.used)
            assignment = child.queue.assign_containers(child, child_limit, offer)
            if not isinstance(assignment, Skip):
                return assignment
            if assignment.blocked is not None:
                # Better served siblings must not take what this child is saving up.
                saved = calculator.greater(total, assignment.blocked, ZERO)
                blocked = saved if blocked is None else blocked.plus(saved)
                bound = bound.minus(saved)
        return SKIPPED if blocked is None else Skip(None, blocked=blocked)

    def _rank_by_past_use(self) -> None:
        for usage in self.usages:
            for child in usage.children():
                level = self._past_level(child)
                if level != child.past_level:
                    child.set_past_level(level)

    def _past_level(self, child: QueueUsage) -> int:
        if self.past_use is None:
            return 0
        level = self.past_use.level(child.queue.name)
        if level == UNUSED:
            return level
        share = max(child.share, _LEAST_SHARE)
        return level - round(LEVELS_PER_DOUBLING * math.log2(share))

    def _reserved(self) -> Vector:
        """Hadoop takes this from its metrics: memory and cores of the default partition."""
        reserved = self.usages[0].reserved
        return Vector(reserved.memory, reserved.vcores)

    def _borrowers(self, usage: QueueUsage) -> list[QueueUsage]:
        """The children that want the default partition, by their standing in another."""
        ranking: Ranking[QueueUsage] = Ranking()
        for wanting in self.usages[0].ready.items:
            child = wanting.queue.usages[usage.partition.index]
            child.rank()
            ranking.add(child)
        return ranking.items

    def rank_children(self, by_resource: bool) -> None:
        """Order the children afresh. Among equals the larger goes first, then the earlier."""
        by_priority = self.inherited.respects_priority
        for usage in self.usages:
            children = usage.children()
            if not by_resource:
                children.sort(key=cmp_to_key(_larger_first))
            usage.ready = Ranking()
            for serial, child in enumerate(children):
                priority = child.queue.config.priority if by_priority else None
                child.past_level = self._past_level(child)
                child.prepare_rank(serial, priority, by_resource)
                if child.listed:
                    usage.ready.add(child)


def _larger_first(left: QueueUsage, right: QueueUsage) -> int:
    if left.configured_capacity.is_zero() or right.configured_capacity.is_zero():
        return int(left.share < right.share) - int(left.share > right.share)
    width = left.queue.cluster.catalog.width
    ours, theirs = left.configured_capacity.values(width), right.configured_capacity.values(width)
    return int(ours < theirs) - int(ours > theirs)
