"""A queue of queues. It offers room to its least served child first."""

from __future__ import annotations

from functools import cmp_to_key
from typing import final

from capsched.config.inheritance import Inherited
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.cluster import Cluster
from capsched.model.ranking import Ranking
from capsched.model.vector import ZERO, Vector
from capsched.queues import capacities
from capsched.queues.queue import AT_LIMIT, PASSED, PROPOSED, Offer, Queue
from capsched.queues.usage import QueueUsage


@final
class ParentQueue(Queue):
    def __init__(
        self,
        cluster: Cluster,
        parent: ParentQueue | None,
        config: QueueConfig,
        inherited: Inherited,
        scheduler: SchedulerConfig,
    ) -> None:
        super().__init__(cluster, parent, config, inherited, scheduler)
        self.children: list[Queue] = []

    @property
    def is_managed(self) -> bool:
        creation = self.config.auto_creation
        return creation is not None and creation.version == 1

    def walk(self) -> list[Queue]:
        queues: list[Queue] = [self]
        for child in self.children:
            queues += child.walk()
        return queues

    def stop(self) -> None:
        super().stop()
        for child in self.children:
            child.stop()

    def update_cluster_resource(self) -> None:
        """Size the children. Each does the rest when it is next needed."""
        super().update_cluster_resource()
        self.size_children()
        total, calculator, own = self.cluster.total, self.cluster.calculator, self.usages[0]
        limit = total if self.parent is None else self.spared
        spare = calculator.lesser(total, limit, own.maximum).minus(own.used)
        for child in self.children:
            child.spared = calculator.round_down(spare.plus(child.usages[0].used))

    def size_children(self) -> None:
        mode = self.scheduler.capacity_mode
        if self.parent is None:
            capacities.size_root(self, mode)
        capacities.size_children(self, mode)
        self.rank_children(mode == "deserved")

    def assign_containers(self, usage: QueueUsage, limit: Vector, offer: Offer) -> int:
        self.catch_up()
        total, gauge = self.cluster.total, offer.gauge
        own_limit = self.limit_under(usage, limit, offer)
        if gauge.reaches(total, usage.used, own_limit) and not self.could_unreserve_below(
            usage, own_limit, self._reserved_by_default(), offer
        ):
            return PASSED
        spare = gauge.lesser(total, limit, usage.maximum).minus(usage.used)
        outcome, usage.kept = PASSED, ZERO
        children = self._borrowers(usage) if offer.borrowing_partition else usage.ready.items
        for child in children:
            if not (child.accessible or offer.borrowing_partition):
                continue
            child_limit = gauge.round_down(spare.plus(child.used))
            answer = child.queue.assign_containers(child, child_limit, offer)
            if answer == PROPOSED:
                return PROPOSED
            if answer == AT_LIMIT:
                # Better served siblings must not take what this child is saving up.
                outcome = AT_LIMIT
                kept = gauge.greater(total, child.kept, ZERO)
                usage.kept = usage.kept.plus(kept)
                spare.subtract(kept)
        return outcome

    def _reserved_by_default(self) -> Vector:
        """Hadoop takes this from its metrics, which know only memory and cores."""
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
            children = [child.usages[usage.partition.index] for child in self.children]
            if not by_resource:
                children.sort(key=cmp_to_key(_larger_first))
            usage.ready = Ranking()
            for serial, child in enumerate(children):
                priority = child.queue.config.priority if by_priority else None
                child.prepare_rank(serial, priority, by_resource)
                if child.listed:
                    usage.ready.add(child)


def _larger_first(left: QueueUsage, right: QueueUsage) -> int:
    if left.configured_capacity.is_zero() or right.configured_capacity.is_zero():
        return int(left.share < right.share) - int(left.share > right.share)
    width = left.queue.cluster.catalog.width
    ours, theirs = left.configured_capacity.values(width), right.configured_capacity.values(width)
    return int(ours < theirs) - int(ours > theirs)
