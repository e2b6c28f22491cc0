"""The parts of one scheduler, and the changes that concern all of them: nodes, time, reloads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import final

from capsched.allocation.allocator import Allocator
from capsched.allocation.ledger import Ledger
from capsched.config.resource_types import stated_by
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.core.lifecycle import Lifecycle
from capsched.model.application import Allocation, containers_on
from capsched.model.catalog import Catalog
from capsched.model.cluster import Cluster
from capsched.model.errors import InputError, Problem
from capsched.model.node import WHOLE, Node
from capsched.model.resource import Resource
from capsched.model.state import State
from capsched.preemption.monitor import Monitor
from capsched.queues import ordering, reload
from capsched.queues.dynamic import DynamicQueues
from capsched.queues.tree import QueueTree


@final
class Engine(State):
    """All the state of one scheduler. To ask what would happen, fork it and try."""

    def __init__(self, config: SchedulerConfig, sort_keys: Mapping[str, ordering.SortKey]) -> None:
        self._own_policies = list(sort_keys)
        self._check_policies(config)
        catalog = Catalog(config.minimum_allocation.get("vcores", 0), config.resource_units)
        catalog.learn(sorted(stated_by(config.root)))
        minimum = catalog.vector(config.minimum_allocation)
        self.cluster = Cluster(catalog, minimum, config.calculator == "dominant")
        self.cluster.by_heartbeats = not config.backfill
        self.tree = QueueTree(self.cluster, config, sort_keys)
        self.dynamic = DynamicQueues(self.tree)
        self.ledger = Ledger(self.cluster)
        self.lifecycle = Lifecycle(self.tree, self.dynamic, self.ledger)
        self.allocator = Allocator(self.tree, self.ledger)
        self.monitor = Monitor(self.tree, self.ledger)
        self.forecast: dict[int, float] = {}  # the last one made, by application
        self.forecast_for = (-1, 0.0)  # the cluster's version, and the time

    def _check_policies(self, config: SchedulerConfig) -> None:
        known = [*ordering.BUILT_IN, *self._own_policies]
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
        config = reload.checked(self.tree, config)
        self.cluster.catalog.learn(sorted(stated_by(config.root)))
        self.ledger.reservations.drop_all(None)
        reload.reinitialize(self.tree, self.dynamic, config)
        self.lifecycle.reconfigured()
        self.monitor.reconfigured()

    # Nodes

    def partition_names(self) -> list[str]:
        """One that only a request has named, perhaps by mistake, goes with that request."""
        config, partitions = self.tree.config, self.cluster.partitions
        names = {"", *config.partitions, *(n for _, q in config.root.walk() for n in q.shares)}
        names.update([name for name, each in partitions.items() if each.slots or each.shapes])
        if not names.issuperset(partitions):
            names.update([a.partition.name for app in self.lifecycle.apps for a in app.early_asks])
        return sorted(names.intersection(partitions))

    def add_node(
        self, name: str, resource: Resource, rack: str, partition: str, labels: dict[str, str]
    ) -> None:
        total = self.cluster.catalog.supply(resource)
        node = Node(name, rack, self.tree.partition(partition), total)
        node.set_labels(labels)
        self.cluster.add_node(node)
        self.tree.cluster_changed()

    def set_labels(self, node: Node, labels: dict[str, str]) -> None:
        before = node.labels
        node.set_labels(labels)
        changed = {label for label, _ in before.items() ^ node.labels.items()}
        if changed:
            self.ledger.relabelled(node, changed)
            self._reconsider_all()
            self.cluster.changes += 1
            self.cluster.version += 1

    def resize_node(self, node: Node, resource: Resource) -> None:
        self._reconsider(node)
        self.cluster.resize_node(node, self.cluster.catalog.supply(resource))
        self.tree.cluster_changed()

    def set_schedulable(self, node: Node, schedulable: bool) -> None:
        if node.schedulable and not schedulable:
            self._reconsider(node)
            self.ledger.unreserve_node(node)
        node.schedulable = schedulable
        node.changed(WHOLE)
        self.cluster.changes += 1
        self.cluster.version += 1

    def remove_node(self, node: Node) -> list[Allocation]:
        self._reconsider(node)
        lost: list[Allocation] = []
        for container in containers_on(node):
            if container.running:
                lost += self.ledger.take_away(container, "lost")
        self.ledger.unreserve_node(node)
        self.cluster.remove_node(node)
        self.tree.cluster_changed()
        return lost

    def _reconsider(self, node: Node) -> None:
        """It may have less to give from now on."""
        self.ledger.reservations.leave(node)
        self._reconsider_all()

    def _reconsider_all(self) -> None:
        self.allocator.review.reconsider_all()
        self.lifecycle.inadmissible.reconsider_all()

    # Deciding

    def node_update(self, node: Node) -> list[Allocation]:
        self.lifecycle.inadmissible.review()
        self.allocator.node_update(node)
        started = self.ledger.take_started()
        for container in started:
            if container.app.awaits_am:
                self.lifecycle.hear_from_am(container.app)
        return started

    def schedule(self) -> list[Allocation]:
        self.lifecycle.inadmissible.review()
        self.allocator.schedule()
        return self.ledger.take_started()

    # Time

    def next_deadline(self) -> float | None:
        timer, due = self.cluster.timers.next_due, self.monitor.next_round()
        if due is not None:
            return min(timer, due)
        return None if timer == math.inf else timer

    def advance(self, now: float) -> list[Allocation]:
        """Run what falls due, all as of `now`, and return the containers that this ended."""
        timers, due = self.cluster.timers, self.monitor.next_round()
        self.cluster.now = now
        while timers.next_due <= now:
            timers.ring_next()
        ended, self.lifecycle.expired = self.lifecycle.expired, []
        if due is not None and due <= now:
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
