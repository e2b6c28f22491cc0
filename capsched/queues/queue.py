"""What parents and leaves have in common: a place in the tree, and a usage in each partition."""

from __future__ import annotations

import math
from typing import Final, cast, final

from capsched.config.inheritance import Inherited
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.application import App, Home
from capsched.model.assignment import Assignment, Offer
from capsched.model.cluster import Cluster
from capsched.model.node import Partition
from capsched.model.ranking import Ranked, Ranking
from capsched.model.timers import Timer
from capsched.model.vector import UNLIMITED, ZERO, Vector
from capsched.queues.by_size import GroupsBySize
from capsched.queues.entitlement import Entitlement
from capsched.queues.past_use import PastUse
from capsched.queues.sleepers import Sleepers

RUNNING: Final = "running"
DRAINING: Final = "draining"
STOPPED: Final = "stopped"

LINES: Final = 5  # of a leaf, each with one reservation: see allocation/reservation.py

_BEYOND_CAPACITY: Final = 2**33  # above any priority
_WITHOUT_CAPACITY: Final = 2**35
_WITHOUT_ACCESS: Final = 2**37


class Queue(Home):
    """Hadoop's AbstractCSQueue.

    A change of the cluster reaches a queue only when the queue is next needed. Every way to get
    one, or its usage, sees to that: `leaf_of`, `usage`, and the tree's `find` and `queues`.
    """

    def __init__(
        self,
        cluster: Cluster,
        parent: Queue | None,
        config: QueueConfig,
        inherited: Inherited,
        scheduler: SchedulerConfig,
    ) -> None:
        super().__init__(config.name if parent is None else f"{parent.path}.{config.name}")
        self.cluster = cluster
        self.layout = -1  # the cluster's, when its limits were last worked out
        self.is_awake = False  # whether a change of nodes could activate something below
        self.sleepers: Sleepers = Sleepers() if parent is None else parent.sleepers
        self.runnable_applications = 0
        self.pending_applications = 0
        self.applications = 0
        self.max_parallel_apps = -1

        self.parent = parent
        self.children: list[Queue] = []
        self.name = config.name
        self.config = config
        self.inherited = inherited
        self.scheduler = scheduler
        self.state = RUNNING
        self.usages: list[QueueUsage] = []  # by partition
        self.spared = ZERO  # what its parent could spare of the default partition, in `layout`
        self.past_use: PastUse | None = None  # of its users or children, under fair-share
        self.weighs_as_busy = False  # where the part of an idle weighted queue goes to the others
        self.shares_by_weight = False

        self.dynamic = False
        self.expiry: Timer | None = None
        self.managed = False  # created by a parent of version 1; `dynamic` is for version 2

    @property
    def is_leaf(self) -> bool:
        return False

    @property
    def is_managed(self) -> bool:
        """Whether it creates leaves by version 1 of auto-creation."""
        creation = self.config.auto_creation
        return creation is not None and creation.version == 1

    def reinitialize(
        self, config: QueueConfig, inherited: Inherited, scheduler: SchedulerConfig
    ) -> None:
        """Take new settings. Capacities follow when the tree is next refreshed."""
        self.config = config
        self.inherited = inherited
        self.scheduler = scheduler
        limit = config.max_parallel_apps
        self.shares_by_weight = False
        self.max_parallel_apps = -1 if limit is None else limit
        for usage in self.usages:
            usage.accessible = inherited.can_use(usage.partition.name)

    def remember_use(self, remembers: bool) -> None:
        """Start or stop counting past use. What has been counted outlives a reload."""
        if not remembers:
            self.past_use = None
        elif self.past_use is None:
            self.past_use = PastUse(self.cluster, self.config.usage_half_life)
            self.cluster.remembers_use = True
        else:
            self.past_use.set_half_life(self.config.usage_half_life)

    def total_used(self) -> Vector:
        total = Vector()
        for usage in self.usages:
            total.add(usage.used)
        return total

    def refresh(self) -> None:
        """Work the cluster's last change into this queue, and first into those above it.

        This must precede any change of use here, so that the limits come out as they would have
        at the moment of the change.
        """
        if self.layout != self.cluster.layout:
            if self.parent is not None:
                self.parent.refresh()
            self.update_cluster_resource()

    def resize_all(self) -> None:
        """Of root: something has changed on which the size of any queue may depend."""
        self.cluster.layout += 1
        self.cluster.version += 1
        total = self.cluster.total.memory
        while (
            leaf := self.sleepers.next_due(total, total - self.usages[0].used.memory)
        ) is not None:
            cast(Queue, leaf).wake()
        self.refresh_awake()

    def wake(self) -> None:
        queue: Queue | None = self
        while queue is not None and not queue.is_awake:
            queue.is_awake, queue = True, queue.parent

    def refresh_awake(self) -> None:
        """Leaves with pending applications cannot put it off: Hadoop would activate some now."""
        if self.is_awake:
            if self.pending_applications > 0:
                self.refresh()
            for child in self.children:
                child.refresh_awake()
            self.is_awake = any(child.is_awake for child in self.children)

    def update_cluster_resource(self) -> None:
        """Follow the capacities that the parent has just given this queue."""
        self.layout = self.cluster.layout

    def usage(self, partition: Partition) -> QueueUsage:
        self.refresh()
        return self.usages[partition.index]

    def add_partition(self, partition: Partition) -> None:
        above = None if self.parent is None else self.parent.usages[partition.index]
        usage = self._new_usage(partition, above)
        usage.accessible = self.inherited.can_use(partition.name)
        self.usages.append(usage)

    def _new_usage(self, partition: Partition, above: QueueUsage | None) -> QueueUsage:
        return QueueUsage(self, partition, above)

    def lineage(self) -> list[Queue]:
        """From here to root."""
        queues = [self]
        while (parent := queues[-1].parent) is not None:
            queues.append(parent)
        return queues

    def walk(self) -> list[Queue]:
        """This queue and all below it, parents first."""
        queues = [self]
        for child in self.children:
            queues += child.walk()
        return queues

    def stop(self) -> None:
        self.state = DRAINING if self.applications else STOPPED
        for child in self.children:
            child.stop()

    def assign_containers(self, usage: QueueUsage, limit: Vector, offer: Offer) -> Assignment:
        """Find one assignment, given the `limit` that the parent can spare."""
        raise NotImplementedError

    def limit_under(self, usage: QueueUsage, limit: Vector, offer: Offer) -> Vector:
        if offer.borrowing:
            return usage.partition.total
        return offer.calculator.lesser(self.cluster.total, usage.maximum, limit)

    def can_assign_to_queue(
        self, usage: QueueUsage, limit: Vector, reserved: Vector, offer: Offer
    ) -> bool:
        """Whether it is below `limit`, or would be by trading `reserved` for room elsewhere."""
        total, calculator = self.cluster.total, offer.calculator
        return not calculator.reaches(total, usage.used, limit) or (
            offer.continue_looking
            and calculator.compare(total, reserved, ZERO) > 0
            and not calculator.reaches(total, usage.used.minus(reserved), limit)
        )


class QueueUsage(Ranked):
    """One queue in one partition. Its rank among its siblings puts the least served first."""

    def __init__(self, queue: Queue, partition: Partition, parent: QueueUsage | None) -> None:
        super().__init__(0)
        # What every decision reads comes first, so that it shares a few cache lines.
        self.queue = queue
        self.partition = partition
        self.parent = parent
        self.calculator = partition.calculator
        self.used = Vector()  # with reserved containers
        self.maximum = ZERO
        self.stated: Vector | None = None  # which resources the capacity speaks of; None: all
        self.accessible = True
        self.listed = False  # in the parent's `ready`
        self._by_priority = False
        self._by_resource = False
        self._base_tier = 0
        self._yardstick = ZERO
        self.ready: Ranking[QueueUsage] = Ranking()  # the children that want something
        self.past_level = 0  # under a fair-share parent: past use against its capacity
        self.capacity = ZERO

        self.share = 0.0  # of the partition, as a 32-bit float
        self.maximum_share = 0.0
        self.ceiling = ZERO  # the part of the maximum that this queue itself imposes
        self.configured_capacity = ZERO  # where it is absolute
        self.configured_maximum = ZERO
        self.is_absolute = False  # in legacy queue mode
        self.guarantee = ZERO
        self._entitlement: Entitlement | None = None

        self.reserved = Vector()
        self.ams = Vector()  # the lasting ones that run
        self.unlent = ZERO  # idle guarantees, here and below
        self.unlent_below = ZERO
        self.has_guarantee = False  # here or below

    @property
    def entitlement(self) -> Entitlement:
        if self._entitlement is None:
            self._entitlement = Entitlement()
        return self._entitlement

    def prepare_rank(self, serial: int, priority: int | None, by_resource: bool) -> None:
        """Fix the parts of the rank that change only with the nodes or the configuration."""
        total, has_capacity = self.partition.total, self.share != 0.0
        self.serial = serial
        self._by_priority = priority is not None
        self._by_resource = by_resource
        self._base_tier = -(priority or 0) + (0 if self.accessible else _WITHOUT_ACCESS)
        if has_capacity:
            self._yardstick = self.calculator.greater(total, self.capacity, self.calculator.step)
        else:
            self._yardstick = total
            self._base_tier += 0 if by_resource else _WITHOUT_CAPACITY
        self.rank()

    def rank(self) -> None:
        calculator, total = self.calculator, self.partition.total
        if not calculator.has_any(total):
            load = 0.0
        elif not self._by_resource:
            load = calculator.divide(total, self.used, self._yardstick)
        elif self.share != 0.0:
            load = calculator.ratio(self.used, self.capacity)
        else:
            load = 1.0 + calculator.ratio(self.used, total)  # it borrows from the first container
        self.load = math.inf if math.isnan(load) else load
        self.tier = self._base_tier + self.past_level
        if self._by_priority and self.load >= 1.0:
            self.tier += _BEYOND_CAPACITY

    def charge(self, size: Vector, sign: int) -> None:
        """Add or take off a container at every level, and keep each level's order fresh."""
        usage: QueueUsage | None = self
        while usage is not None:
            usage.used.add_times(size, sign)
            parent = usage.parent
            if parent is not None and usage.listed:
                parent.ready.remove(usage)
                usage.rank()
                parent.ready.add(usage)
            usage = parent
        if self.partition.has_guarantees:
            for level in self.path():
                level.recount_unlent()

    def set_past_level(self, level: int) -> None:
        self.past_level = level
        if self.parent is not None and self.listed:
            self.parent.ready.remove(self)
            self.rank()
            self.parent.ready.add(self)

    def go_last(self, serial: int) -> None:
        """Among equally served siblings, at every level."""
        for level in self.path():
            if level.parent is not None and level.listed:
                level.parent.ready.remove(level)
                level.serial = serial
                level.parent.ready.add(level)
            level.serial = serial

    def recount_unlent(self) -> None:
        unlent = self.guarantee.minus(self.used).greatest(self.unlent_below)
        if self.parent is not None:
            self.parent.unlent_below = self.parent.unlent_below.plus(unlent).minus(self.unlent)
        self.unlent = unlent

    def enlist(self) -> None:
        usage = self
        while usage.parent is not None and not usage.listed:
            usage.rank()
            usage.parent.ready.add(usage)
            usage.listed = True
            usage = usage.parent

    def delist(self) -> None:
        usage = self
        while usage.parent is not None and not usage.ready.items:
            usage.parent.ready.remove(usage)
            usage.listed = False
            usage = usage.parent

    def path(self) -> list[QueueUsage]:
        """From here to root."""
        levels = [self]
        while (parent := levels[-1].parent) is not None:
            levels.append(parent)
        return levels

    def root(self) -> QueueUsage:
        level = self
        while level.parent is not None:
            level = level.parent
        return level

    def children(self) -> list[QueueUsage]:
        return [child.usages[self.partition.index] for child in self.queue.children]

    def has_ceiling(self) -> bool:
        ceiling = self.ceiling
        if ceiling.memory < UNLIMITED or ceiling.vcores < UNLIMITED:
            return True
        return len(ceiling.others) > 0 and any(most < UNLIMITED for most in ceiling.others)

    def is_served_before(self, other: QueueUsage) -> bool:
        """Whether the walk comes here first."""
        if self.parent is other.parent:
            return self.precedes(other)
        ours, theirs = self.path(), other.path()
        while ours and theirs:
            left, right = ours.pop(), theirs.pop()
            if left is not right:
                return left.precedes(right)
        return False


@final
class LeafUsage(QueueUsage):
    """A leaf in one partition: what is asked of it too, and by whom."""

    def __init__(self, queue: Queue, partition: Partition, parent: QueueUsage | None) -> None:
        super().__init__(queue, partition, parent)
        self.pending = Vector()
        self.wanted = 0  # containers
        self.asking: Ranking[App] = Ranking()  # the first in each group of the users not parked
        self.holders: list[object] = [None] * LINES  # of each line's reservation
        self.by_size: GroupsBySize | None = None  # from its first reservation on
        self.skipped_in = 0  # the epoch of the last offer that had nothing for it
        self.tasks = 0  # running
        self.passed_over = 0  # how often it was found waiting since it last started a task
        self.user_cap = ZERO
        self.am_used = Vector()  # of active applications, whether or not their AMs run yet
        self.am_limit = ZERO
