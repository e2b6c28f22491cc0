"""What parents and leaves have in common, and the offer of room that travels down the tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from capsched.config.inheritance import Inherited
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.application import App, Home
from capsched.model.calculators import Calculator
from capsched.model.cluster import Cluster
from capsched.model.node import Partition
from capsched.model.ranking import Ranked
from capsched.model.vector import ZERO, Vector
from capsched.queues.usage import LeafUsage, QueueUsage

if TYPE_CHECKING:
    from capsched.queues.parent import ParentQueue

# What comes of an offer
PASSED: Final = 0
PROPOSED: Final = 1
AT_LIMIT: Final = 2  # the next in line does not fit under a queue's limit; its room is kept
USER_WAITS: Final = 3  # a gang is saving up under its user's cap; the user's later work waits

RUNNING: Final = "running"
DRAINING: Final = "draining"
STOPPED: Final = "stopped"


class Offer:
    """Room in one partition. The queues choose whose turn it is; the offer finds the place."""

    def __init__(self, cluster: Cluster, gauge: Calculator) -> None:
        self.cluster = cluster
        self.gauge = gauge  # how queue limits are compared
        self.partition = cluster.default_partition
        self.borrowing_partition = False  # to requests for the default partition
        self.continue_looking = True
        self.only_for_gangs = False  # there is no room, but a gang may begin to hold some
        self.search = -1  # stays the same while room only shrinks; -1 if that is not known

    def try_application(self, app: App, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        """`excess` is how much the application must unreserve to stay within its user's limit."""
        raise NotImplementedError


class Queue(Home):
    def __init__(
        self,
        cluster: Cluster,
        parent: ParentQueue | None,
        config: QueueConfig,
        inherited: Inherited,
        scheduler: SchedulerConfig,
    ) -> None:
        super().__init__(config.name if parent is None else f"{parent.path}.{config.name}")
        self.cluster = cluster
        self.layout = -1  # the cluster's, when its limits were last worked out
        self.runnable_applications = 0
        self.pending_applications = 0
        self.applications = 0
        self.max_parallel_apps = -1

        self.parent = parent
        self.name = config.name
        self.config = config
        self.inherited = inherited
        self.scheduler = scheduler
        self.state = RUNNING
        self.usages: list[QueueUsage] = []  # by partition
        self.spared = ZERO  # what its parent could spare of the default partition, in `layout`

        self.dynamic = False
        self.expiry: Ranked | None = None
        self.managed = False  # created by a parent of version 1; `dynamic` is for version 2

    @property
    def is_leaf(self) -> bool:
        return False

    def reinitialize(
        self, config: QueueConfig, inherited: Inherited, scheduler: SchedulerConfig
    ) -> None:
        """Take new settings. Capacities follow when the tree is next refreshed."""
        self.config = config
        self.inherited = inherited
        self.scheduler = scheduler
        limit = config.max_parallel_apps
        self.max_parallel_apps = -1 if limit is None else limit
        for usage in self.usages:
            usage.accessible = inherited.can_use(usage.partition.name)

    def catch_up(self) -> None:
        """Work the cluster's last change into this queue, and first into those above it.

        This must precede any change of use here, so that the limits come out as they would have
        at the moment of the change.
        """
        if self.layout != self.cluster.layout:
            if self.parent is not None:
                self.parent.catch_up()
            self.update_cluster_resource()

    def update_cluster_resource(self) -> None:
        """Follow the capacities that the parent has just given this queue."""
        self.layout = self.cluster.layout

    def usage(self, partition: Partition) -> QueueUsage:
        self.catch_up()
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
        return [self]

    def stop(self) -> None:
        self.state = DRAINING if self.applications else STOPPED

    def assign_containers(self, usage: QueueUsage, limit: Vector, offer: Offer) -> int:
        """Find one container's worth of work, given the `limit` that the parent can spare."""
        raise NotImplementedError

    def limit_under(self, usage: QueueUsage, limit: Vector, offer: Offer) -> Vector:
        if offer.borrowing_partition:
            return usage.partition.total
        return offer.gauge.lesser(self.cluster.total, usage.maximum, limit)

    def could_unreserve_below(
        self, usage: QueueUsage, limit: Vector, reserved: Vector, offer: Offer
    ) -> bool:
        """A queue at its limit may still trade a reservation for a container elsewhere."""
        total, gauge = self.cluster.total, offer.gauge
        return (
            offer.continue_looking
            and gauge.compare(total, reserved, ZERO) > 0
            and not gauge.reaches(total, usage.used.minus(reserved), limit)
        )
