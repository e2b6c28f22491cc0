"""Version 1 of auto-creation: the first leaves get their template's capacity, and the rest none.

Between refreshes of the tree, Hadoop sizes a leaf that it switches on or off by a rule of its own,
and in some modes a refresh then disagrees. Both are kept, since a real cluster does both.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Final

from capsched.config.schema import PartitionShare, Weight
from capsched.model.application import NOT_RUNNABLE
from capsched.model.java import float32
from capsched.model.vector import ZERO
from capsched.queues.capacities import absolute, fraction
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import Queue, QueueUsage

_SLACK: Final = float32(0.001)  # of the cluster, by which a parent may be overdrawn


class ManagedParent:
    """Hands a parent's capacity to its leaves. It keeps nothing: see `Entitlement`."""

    def __init__(self, parent: ParentQueue, mode: str) -> None:
        creation = parent.config.auto_creation
        assert creation is not None
        self._parent = parent
        self._mode = mode
        self._template = creation.leaf.shares
        self._leaves = [child for child in parent.children if isinstance(child, LeafQueue)]

    def _usage(self, queue: Queue, label: str) -> QueueUsage:
        return queue.usages[queue.cluster.partitions[label].index]

    def _measure_template(self, label: str) -> None:
        """Hadoop does so for each new leaf, and on a reload, against the parent as it was."""
        parent, template = self._usage(self._parent, label), self._template[label]
        capacity, maximum = fraction(template.capacity, 0.0), fraction(template.maximum, 1.0)
        if not parent.configured_capacity.is_zero() and _names_resources(template):
            calculator, total = parent.calculator, self._parent.cluster.total
            bound, own = parent.configured_maximum, absolute(parent, template.maximum)
            most = bound if own.is_zero() else calculator.lesser(total, own, bound)
            amount = absolute(parent, template.capacity)
            capacity = calculator.divide(total, amount, parent.configured_capacity)
            maximum = calculator.divide(total, most, bound)
        parent.entitlement.template_parts = (capacity, maximum)

    def _each(self, label: str, whole: float) -> float:
        """A leaf's share of the partition, where the parent's is `whole`."""
        parent = self._usage(self._parent, label)
        parent.entitlement.template_share = float32(parent.entitlement.template_parts[0] * whole)
        return parent.entitlement.template_share

    def _has_spare(self, label: str, whole: float) -> bool:
        left = float32(whole - self._usage(self._parent, label).entitlement.given_out)
        return float32(left + _SLACK) >= self._each(label, whole)

    def _set_entitled(self, usage: QueueUsage, entitled: bool, whole: float) -> None:
        label = usage.partition.name
        parent, each = self._usage(self._parent, label), self._each(label, whole)
        parent.entitlement.given_out = float32(
            parent.entitlement.given_out + (each if entitled else -each)
        )
        usage.entitlement.entitled, usage.entitlement.idle_maximum = entitled, None
        if self._mode == "vector":  # a change in one partition restores the template in all
            for name in self._template:
                self._usage(usage.queue, name).entitlement.follows_template = True

    def would_overdraw(self) -> bool:
        parent, given = self._parent.usages[0], 0.0
        for leaf in self._leaves:
            given = float32(given + leaf.usages[0].share)
        return float32(parent.entitlement.template_share + given) > parent.share

    def welcome(self, leaf: Queue) -> None:
        for label in self._template:
            self._measure_template(label)
            usage, whole = self._usage(leaf, label), self._usage(self._parent, label).share
            usage.entitlement.entitled = False
            if self._has_spare(label, whole):
                self._set_entitled(usage, True, whole)
            usage.entitlement.follows_template = (
                usage.entitlement.entitled or self._mode == "vector"
            )

    def start_over(self) -> None:
        """In a reload, before the tree is sized anew."""
        last = self._template.get(max(self._parent.config.shares))
        for label, template in self._template.items():
            self._measure_template(label)
            self._usage(self._parent, label).entitlement.given_out = 0.0
            for leaf in self._leaves:
                usage = self._usage(leaf, label)
                usage.entitlement.entitled = False
                usage.entitlement.follows_template = self._mode == "legacy" and _names_resources(
                    template
                )
                if not label:  # Hadoop files each label's maximum here
                    usage.entitlement.idle_maximum = (
                        100 * fraction(last.maximum, 1.0) if last else 0.0
                    )
        for label in self._template:
            self._entitle_waiting(label, self._share_so_far(label))

    def _share_so_far(self, label: str) -> float:
        """What Hadoop knows of the parent's share then: new percentages, but the old weights."""
        whole = 1.0
        for queue in self._parent.lineage()[-2::-1]:
            capacity = queue.config.shares.get(label, PartitionShare()).capacity
            weighs = self._mode == "legacy" and isinstance(capacity, Weight)
            part = (
                self._usage(queue, label).entitlement.weight_part
                if weighs
                else fraction(capacity, 0.0)
            )
            whole = float32(part * whole)
        return whole

    def rebalance(self) -> None:
        """Move capacity from leaves without applications to those that have waited longest."""
        for label in self._template:
            whole = self._usage(self._parent, label).share
            for leaf in self._leaves:
                usage = self._usage(leaf, label)
                if usage.entitlement.entitled and not leaf.members:
                    self._set_entitled(usage, False, whole)
                    usage.entitlement.follows_template = self._mode == "vector"
                    usage.capacity = usage.maximum = usage.configured_capacity = ZERO
                    usage.share = usage.maximum_share = 0.0
            self._entitle_waiting(label, whole)
        self._resized()

    def _resized(self) -> None:
        self._parent.rank_children(False)
        for leaf in self._leaves:
            leaf.update_caps()
            for usage in leaf.usages:
                usage.ceiling = usage.ceiling.least(usage.maximum)

    def _entitle_waiting(self, label: str, whole: float) -> None:
        parent, template = self._usage(self._parent, label), self._template[label]
        share = self._each(label, whole)
        maximum_share = float32(parent.entitlement.template_parts[1] * parent.maximum_share)
        runnable = [a for leaf in self._leaves for a in leaf.members if a.stage != NOT_RUNNABLE]
        for leaf in dict.fromkeys(leaf_of(a) for a in sorted(runnable, key=lambda a: a.number)):
            usage = self._usage(leaf, label)
            if usage.entitlement.entitled or not (share > 0.0 and self._has_spare(label, whole)):
                continue
            self._set_entitled(usage, True, whole)
            usage.share = share
            usage.maximum_share = 0.0 if math.isnan(maximum_share) else maximum_share
            total = usage.partition.total
            usage.maximum = usage.ceiling = total.scaled(usage.maximum_share)
            usage.capacity = total.scaled(share)
            if _names_resources(template):
                usage.capacity = absolute(usage, template.capacity)
            if not _names_resources(template):
                usage.entitlement.follows_template = True


def _names_resources(template: PartitionShare) -> bool:
    return isinstance(template.capacity, Mapping)
