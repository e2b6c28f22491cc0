"""The tree of queues, kept in step with the nodes.

A change of nodes reaches each queue only when that queue is next needed, so a decision pays only
for the siblings along its way.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast, final

from capsched.config.inheritance import above_root, inherit
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.cluster import Cluster
from capsched.model.node import Partition
from capsched.model.resource import Resource
from capsched.model.state import State
from capsched.model.vector import UNLIMITED, ZERO, from_values
from capsched.queues.leaf import LeafQueue
from capsched.queues.ordering import SortKey, policy_named
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import RUNNING, STOPPED, Queue, QueueUsage


@final
class QueueTree(State):
    """Builds the queues, finds them, and gives each a usage in every partition."""

    def __init__(
        self, cluster: Cluster, config: SchedulerConfig, sort_keys: Mapping[str, SortKey]
    ) -> None:
        self.cluster = cluster
        self.config = config
        self.sort_keys = dict(sort_keys)
        self.by_path: dict[str, Queue] = {}
        self._by_name: dict[str, list[Queue]] = {}
        self._refreshed_at = -1
        self.root = cast(ParentQueue, self.build(None, config.root, True))
        self.reconfigured()

    def find(self, name: str) -> Queue | None:
        """By full path, or by a name that only one queue has."""
        queue = self.by_path.get(name)
        if queue is None and len(self._by_name.get(name, ())) == 1:
            queue = self._by_name[name][0]
        if queue is not None:
            queue.refresh()
        return queue

    def is_ambiguous(self, name: str) -> bool:
        return len(self._by_name.get(name, ())) > 1

    def namesakes(self, name: str) -> list[str]:
        return [queue.path for queue in self._by_name.get(name, ())]

    def queues(self) -> list[Queue]:
        """All of them, parents first."""
        self.refresh()
        return self.root.walk()

    def roots(self) -> list[QueueUsage]:
        """Root in each partition, for work that concerns every queue below it."""
        self.refresh()
        return self.root.usages

    def leaves(self) -> list[LeafQueue]:
        return [queue for queue in self.queues() if isinstance(queue, LeafQueue)]

    def build(self, parent: ParentQueue | None, config: QueueConfig, is_parent: bool) -> Queue:
        """Make a queue and those below it. The caller gives it its place among its siblings."""
        inherited = inherit(config, above_root(self.config) if parent is None else parent.inherited)
        kind = ParentQueue if is_parent else LeafQueue
        queue = kind(self.cluster, parent, config, inherited, self.config)
        for partition in self.cluster.partitions.values():
            queue.add_partition(partition)
        self.configure(queue, config)
        stopped_above = parent is not None and parent.state != RUNNING
        if config.state == "stopped" or (config.state is None and stopped_above):
            queue.state = STOPPED
        self.by_path[queue.path] = queue
        self._by_name.setdefault(queue.name, []).append(queue)
        if isinstance(queue, ParentQueue):
            queue.children = [
                self.build(queue, child, not child.is_leaf) for child in config.children
            ]
        return queue

    def configure(self, queue: Queue, config: QueueConfig) -> None:
        above = above_root(self.config) if queue.parent is None else queue.parent.inherited
        queue.reinitialize(config, inherit(config, above), self.config)
        queue.usages[0].guarantee = self.cluster.catalog.vector(config.guarantee)
        if config.guarantee:
            self.cluster.default_partition.has_guarantees = True
        if isinstance(queue, LeafQueue):
            queue.set_ordering_policies(
                policy_named(config.ordering_policy, queue, self.sort_keys),
                policy_named(config.pending_ordering_policy, queue, self.sort_keys),
            )

    def forget(self, queue: Queue) -> None:
        """Drop an empty queue and those below it from the directory."""
        for gone in queue.walk():
            self.cluster.timers.stop(gone.expiry)
            del self.by_path[gone.path]
            self._by_name[gone.name].remove(gone)
            if not self._by_name[gone.name]:
                del self._by_name[gone.name]

    def partition(self, name: str) -> Partition:
        """The partition of that name, which exists from its first mention."""
        partitions = self.cluster.partitions
        partition = partitions.get(name)
        if partition is None:
            partition = Partition(
                name, len(partitions), self.cluster.calculator, self.cluster.hopeful
            )
            partition.exclusive = self.config.partitions.get(name, True)
            self.refresh()
            partitions[name] = partition
            for queue in self.root.walk():
                queue.add_partition(partition)
            self.resize(self.root)
            for leaf in self.root.walk():
                if isinstance(leaf, LeafQueue) and name in leaf.config.shares:
                    leaf.limit_applications()
        return partition

    def learn_types(self, resource: Resource) -> None:
        """A type that is new to the cluster is on no node, and no queue's maximum speaks of it."""
        catalog = self.cluster.catalog
        if not catalog.knows(resource):
            self.refresh()
            known = catalog.width
            catalog.learn(resource)
            for queue in self.root.walk():
                for usage in queue.usages:
                    unlimited = [UNLIMITED] * (catalog.width - known)
                    usage.ceiling = from_values(usage.ceiling.values(known) + unlimited)

    def reconfigured(self) -> None:
        self.cluster.history.overrides_estimates = self.config.expected_run_time == "history"
        self.cluster.limit_containers(dict(self.config.maximum_allocation))
        self.cluster_changed()
        for name in sorted({*self.config.root.shares, *self.config.partitions}):
            self.partition(name)
        for partition in self.cluster.partitions.values():
            partition.exclusive = self.config.partitions.get(partition.name, True)
        self.cluster.lending = [
            each for each in self.cluster.partitions.values() if not each.exclusive
        ]
        self._recount_guarantees()

    def cluster_changed(self) -> None:
        self.cluster.changes += 1
        self.root.resize_all()

    def refresh(self) -> None:
        """Bring every queue up to date, for work that concerns them all."""
        if self._refreshed_at != self.cluster.layout:
            self._refreshed_at = self.cluster.layout
            for queue in self.root.walk():
                queue.refresh()

    def refresh_below(self, parent: ParentQueue) -> None:
        """After a child came or went. Hadoop starts a level higher for capacity vectors."""
        if self.config.capacity_mode != "legacy" and parent.parent is not None:
            parent = cast(ParentQueue, parent.parent)
        self.cluster.version += 1
        self.cluster.changes += 1
        parent.spared = self.cluster.total
        for queue in parent.walk():
            queue.wake()  # its share may have changed
            queue.update_cluster_resource()
        self._recount_guarantees()

    def resize(self, parent: ParentQueue) -> None:
        """Work out capacities and the order of queues again, without touching any application."""
        for queue in parent.walk():
            if isinstance(queue, ParentQueue):
                queue.size_children()
            elif isinstance(queue, LeafQueue):
                queue.update_caps()

    def _recount_guarantees(self) -> None:
        if self.cluster.default_partition.has_guarantees:
            usages = [queue.usages[0] for queue in self.root.walk()]
            for usage in usages:
                usage.unlent = usage.unlent_below = ZERO
            for usage in reversed(usages):
                usage.recount_unlent()
                below = any(child.has_guarantee for child in usage.children())
                usage.has_guarantee = below or not usage.guarantee.is_zero()
