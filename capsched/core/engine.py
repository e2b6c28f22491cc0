"""The parts of one scheduler, and the changes that concern all of them: nodes, time, reloads."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, cast, final

from capsched.allocation.allocator import Allocator
from capsched.allocation.gangs import Gangs
from capsched.allocation.ledger import Ledger
from capsched.config.resource_types import stated_by
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.core.lifecycle import Lifecycle
from capsched.model.application import Allocation, App
from capsched.model.catalog import Catalog
from capsched.model.cluster import Cluster, Timer
from capsched.model.errors import InputError, Problem
from capsched.model.node import Node
from capsched.model.resource import Resource
from capsched.preemption.monitor import Monitor
from capsched.queues import ordering, reload
from capsched.queues.dynamic import DynamicQueues
from capsched.queues.tree import QueueTree

SortKey = Callable[[App], tuple[Any, ...]]


@final
class Engine:
    def __init__(self, config: SchedulerConfig, sort_keys: Mapping[str, SortKey]) -> None:
        self._sort_keys = sort_keys
        self._check_policies(config)
        catalog = Catalog(config.minimum_allocation.get("vcores", 0), config.resource_units)
        catalog.learn(sorted(stated_by(config.root)))
        minimum = catalog.vector(config.minimum_allocation)
        self.cluster = Cluster(catalog, minimum, config.calculator == "dominant")
        self.tree = QueueTree(self.cluster, config, self._policy)
        self.dynamic = DynamicQueues(self.tree)
        self.ledger = Ledger(self.cluster)
        self.gangs = Gangs(self.ledger)
        self.lifecycle = Lifecycle(self.tree, self.dynamic, self.ledger, self.gangs)
        self.allocator = Allocator(config, self.tree.root, self.ledger, self.gangs)
        self.monitor = Monitor(self.tree, self.ledger, self.gangs)

    def _policy(self, name: str, queue: QueueConfig) -> ordering.OrderingPolicy:
        if name in self._sort_keys:
            return ordering.ByKey(self._sort_keys[name])
        if name != "fair":
            return ordering.FIFO if name == "fifo" else ordering.FifoForPending()
        if self.cluster.minimum.memory == 0:
            return ordering.FairByShare(self.cluster)
        return ordering.Fair(queue.size_based_weight)

    def _check_policies(self, config: SchedulerConfig) -> None:
        known = [*ordering.BUILT_IN, *self._sort_keys]
        problems = []
        for path, queue in config.root.walk():
            for setting, name in _policies_named(queue):
                if name not in known:
                    where = config.sources.get((path, setting))
                    message = f"{path}: there is no {setting} {name}; use {', '.join(known)}"
                    problems.append(Problem("unknown-policy", message, where and where[1]))
        if problems:
            raise InputError(problems)

    def reinitialize(self, config: SchedulerConfig) -> None:
        self._check_policies(config)
        self.tree.settle()
        config = reload.checked(self.tree, config)
        self.cluster.catalog.learn(sorted(stated_by(config.root)))
        self.gangs.release_all(None)
        reload.reinitialize(self.tree, self.dynamic, config)
        self.allocator = Allocator(config, self.tree.root, self.ledger, self.gangs)
        self.lifecycle.reconfigured()
        self.monitor.reconfigured()

    # Nodes

    def add_node(self, name: str, resource: Resource, rack: str, partition: str) -> None:
        total = self.cluster.catalog.supply(resource)
        self.cluster.add_node(Node(name, rack, self.tree.partition(partition), total))
        self.ledger.gangs_unseen = True
        self.tree.cluster_changed()

    def resize_node(self, node: Node, resource: Resource) -> None:
        self._release_holds_on(node)
        self.cluster.resize_node(node, self.cluster.catalog.supply(resource))
        self.tree.cluster_changed()

    def set_schedulable(self, node: Node, schedulable: bool) -> None:
        self._release_holds_on(node)
        node.schedulable = schedulable
        node.changed()
        self.cluster.node_changes += 1
        self.cluster.version += 1

    def remove_node(self, node: Node) -> list[Allocation]:
        self._release_holds_on(node)
        lost: list[Allocation] = []
        for container in list(node.containers):
            if container.running:
                lost += self.ledger.take_away(container, "lost")
        if node.reserved_container is not None:
            self.ledger.unreserve(node.reserved_container)
        self.cluster.remove_node(node)
        self.tree.cluster_changed()
        return lost

    def _release_holds_on(self, node: Node) -> None:
        for hold in list(self.gangs.holds.all):
            if node in hold.rooms:
                self.gangs.release(hold)
        if node.reserved_container is not None:
            self.ledger.reservations_to_review[node] = None
        self.ledger.gangs_unseen = True

    # Deciding

    def node_update(self, node: Node) -> list[Allocation]:
        self.allocator.node_update(node)
        return self.ledger.take_started()

    def schedule(self) -> list[Allocation]:
        self.allocator.schedule()
        return self.ledger.take_started()

    # Time

    def next_deadline(self) -> float | None:
        timers, due = self.cluster.timers.items, self.monitor.next_round()
        if timers and (due is None or timers[0].load < due):
            return timers[0].load
        return due

    def advance(self, now: float) -> list[Allocation]:
        """Run what falls due, all as of `now`, and return the containers that this ended."""
        cluster = self.cluster
        timers, due = cluster.timers.items, self.monitor.next_round()
        cluster.now = now
        while timers and timers[0].load <= now:
            self.tree.settle()
            cast(Timer, timers.pop(0)).action()
        ended, self.lifecycle.expired = self.lifecycle.expired, []
        if due is not None and due <= now:
            self.tree.settle()
            ended += self.monitor.run()
        return ended


def _policies_named(queue: QueueConfig) -> list[tuple[str, str]]:
    named = [
        ("ordering-policy", queue.ordering_policy),
        ("pending-ordering-policy", queue.pending_ordering_policy),
    ]
    creation = queue.auto_creation
    if creation is not None:
        others = [*creation.named_leaves.values(), *creation.named_parents.values()]
        for template in [creation.leaf, creation.parent, *others]:
            named += [] if template is None else _policies_named(template)
    return named
