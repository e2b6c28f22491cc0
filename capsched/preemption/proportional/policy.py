"""One round of the proportional policy: from ideal shares to a set of containers."""

from __future__ import annotations

from typing import cast, final

from capsched.config.schema import Preemption
from capsched.model.application import Allocation, App
from capsched.model.calculators import Calculator, DominantCalculator
from capsched.model.java import float32, in_hash_order
from capsched.model.node import Partition
from capsched.model.vector import ZERO, Vector
from capsched.preemption.proportional.intra_queue import IntraQueue
from capsched.preemption.proportional.selection import (
    Selection,
    Wanted,
    least_important_first,
    reservations_in_hash_order,
)
from capsched.preemption.proportional.shares import Division, Share
from capsched.preemption.verdict import Verdict
from capsched.queues.leaf import LeafQueue
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import Queue, QueueUsage
from capsched.queues.tree import QueueTree


@final
class ProportionalRound:
    """It fills the selection, and refreshes the cached limits and orders that Hadoop's does."""

    def __init__(self, tree: QueueTree, settings: Preemption, selection: Selection) -> None:
        cluster = self._cluster = tree.cluster
        self._calculator = cluster.calculator
        self._settings = settings
        self.selection = selection
        roots = tree.roots()
        self._leaves = _leaves_in_hash_order(tree.root)
        self._divisions = [
            Division(
                Share(roots[cluster.partitions[name].index], 0, selection),
                cluster.calculator,
                cluster.catalog.width,
            )
            for name in in_hash_order(sorted(cluster.partitions))
        ]
        self._shares: dict[QueueUsage, Share] = {
            share.usage: share for division in self._divisions for share in division.root.walk()
        }
        self._neediest: dict[Partition, str] = {}
        dominant = isinstance(cluster.calculator, DominantCalculator)
        self._unrounded = (DominantCalculator if dominant else Calculator)(Vector(1, 1), 1)

    def select(self) -> None:
        settings = self._settings
        self._between_queues(False, settings.grace_period)
        if settings.balance_after_satisfied:
            self._between_queues(True, settings.balance_grace_period or settings.grace_period)
        if settings.intra_queue:
            self._within_queues()

    def _between_queues(self, balancing: bool, grace: float) -> None:
        calculator, total = self._calculator, self._cluster.total
        self._neediest.clear()
        for division in self._divisions:
            division.run(self.selection.budget, balancing)
        leaves = [leaf for leaf in self._leaves if not self._shares[leaf.usages[0]].disabled]
        for leaf in leaves:
            for usage in leaf.usages:
                self._set_target(self._shares[usage])
        for container in self.selection.chosen:
            self._count_as_obtained(container)
        for leaf in leaves:
            leaf.active.rank_outdated()
            wanted: Wanted = {}
            for usage in leaf.usages:
                amount = self._shares[usage].to_obtain
                if calculator.compare(total, amount, ZERO) > 0:
                    wanted[usage.partition] = amount
            if wanted:
                self._take_from(leaf, wanted, self._verdict(leaf, wanted, grace))

    def _set_target(self, share: Share) -> None:
        """Nothing inside the dead zone; beyond it a part, as containers also end by themselves."""
        calculator, total, settings = self._calculator, self._cluster.total, self._settings
        share.to_obtain = ZERO
        tolerated = share.guaranteed.scaled(1.0 + settings.max_ignored_over_capacity)
        if calculator.compare(total, share.used, tolerated) > 0:
            share.to_obtain = share.excess
            if calculator.compare(total, share.excess, ZERO) > 0:
                factor = settings.natural_termination_factor
                share.to_obtain = self._unrounded.scale_up(share.excess, factor)

    def _share_of(self, container: Allocation) -> Share:
        return self._shares[cast(Queue, container.app.queue).usage(container.node.partition)]

    def _count_as_obtained(self, container: Allocation) -> None:
        share, total = self._share_of(container), container.node.partition.total
        if self._calculator.compare(total, share.to_obtain, container.size) > 0:
            share.to_obtain = share.to_obtain.minus(container.size)
        share.to_obtain = self._calculator.greater(total, share.to_obtain, ZERO)

    def _verdict(self, leaf: LeafQueue, wanted: Wanted, grace: float) -> Verdict:
        partition = next(iter(wanted))
        share, calculator = self._shares[leaf.usage(partition)], self._calculator
        if partition not in self._neediest:
            self._neediest[partition] = self._furthest_below_its_share(partition)
        resource = self._cluster.catalog.resource
        used, ideal = (resource(calculator.counted(v)) for v in (share.used, share.ideal))
        why = f"{leaf.path} uses {used}, over its ideal share of {ideal}"
        neediest, root = self._neediest[partition], leaf.lineage()[-1].path
        return Verdict(neediest or root, why, self._cluster.now, grace, not neediest)

    def _furthest_below_its_share(self, partition: Partition) -> str:
        """One that is over its share in another resource only loses by this round."""
        path, most = "", 0.0
        for leaf in self._leaves:
            share = self._shares[leaf.usage(partition)]
            is_over = self._calculator.compare(partition.total, share.used, share.ideal) > 0
            if not is_over and not share.pending.is_zero():
                lack = share.ideal.minus(share.used)
                short = self._calculator.dominant_share(partition.total, lack)
                if short > most:
                    path, most = leaf.path, short
        return path

    def _take_from(self, leaf: LeafQueue, wanted: Wanted, verdict: Verdict) -> None:
        """Guests of other partitions, then tasks, and AMs last."""
        selection, conservative = self.selection, self._settings.conservative_drf
        apps = leaf.active.in_order()[::-1]
        for guest in self._guests(leaf, wanted):
            if selection.is_surplus(guest):
                selection.take(guest, wanted, verdict, conservative)
        ams: list[Allocation] = []
        for app in apps:
            if wanted:
                self._take_from_application(app, wanted, verdict, ams)
        am_total = Vector()
        for am in ams:
            am_total.add(am.size)
        percent = leaf.config.maximum_am_resource_percent
        spared = leaf.usages[0].capacity.scaled(float32(1.0 if percent is None else percent))
        for am in ams:
            if self._calculator.compare(self._cluster.total, am_total, spared) <= 0:
                break
            if selection.is_surplus(am) and selection.take(am, wanted, verdict, conservative):
                am_total.subtract(am.size)

    def _guests(self, leaf: LeafQueue, wanted: Wanted) -> list[Allocation]:
        """Containers that asked for the default partition and were lent another; newest first."""
        guests: list[Allocation] = []
        for name in in_hash_order(
            [partition.name for partition in wanted if not partition.exclusive]
        ):
            for app in sorted(leaf.members, key=lambda app: -app.number):
                held = sorted([*app.containers, *app.reserved_containers], key=lambda c: -c.number)
                guests += [
                    c for c in held if c.node.partition.name == name and c.ask.partition.index == 0
                ]
        return guests

    def _take_from_application(
        self, app: App, wanted: Wanted, verdict: Verdict, ams: list[Allocation]
    ) -> None:
        selection, conservative = self.selection, self._settings.conservative_drf
        if app.reserved_containers:
            for reservation in reservations_in_hash_order(app):
                if wanted and reservation not in selection.chosen:
                    selection.take(reservation, wanted, verdict, conservative)
                    selection.reservations.append(reservation)
        for container in least_important_first(app):
            if not wanted:
                return
            if container.is_am:
                if container not in selection.chosen:
                    ams.append(container)
            elif selection.is_surplus(container):
                selection.take(container, wanted, verdict, conservative)

    def _within_queues(self) -> None:
        plans: dict[QueueUsage, IntraQueue] = {}
        for division in self._divisions:
            for share in division.underserved:
                leaf = share.usage.queue
                if isinstance(leaf, LeafQueue):
                    plans[share.usage] = IntraQueue(leaf, share, self._settings, self.selection)
                    plans[share.usage].plan()
        for container in self.selection.chosen:
            if (usage := self._share_of(container).usage) in plans:
                plans[usage].count_as_obtained(container)
        for usage, plan in plans.items():
            disabled = usage.queue.inherited.disable_intra_queue_preemption
            if not (disabled or self._shares[usage].disabled):
                plan.take(plans)


def _leaves_in_hash_order(queue: Queue) -> list[LeafQueue]:
    """The order decides who uses up the round's budget, so it is Hadoop's."""
    if not isinstance(queue, ParentQueue):
        return [cast(LeafQueue, queue)]
    leaves = {leaf.path: leaf for child in queue.children for leaf in _leaves_in_hash_order(child)}
    return [leaves[path] for path in in_hash_order(list(leaves))]
