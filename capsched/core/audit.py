"""Every running total, worked out again from the containers and requests, and compared."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import pairwise

from capsched.core.engine import Engine
from capsched.core.reservation_audit import reservation_faults
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING, App
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import LeafUsage, QueueUsage


class Audit:
    """One run of `validate()`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._totals: defaultdict[Hashable, Vector] = defaultdict(Vector)
        self._counts: Counter[Hashable] = Counter()
        self.faults: list[str] = []

    def run(self) -> list[str]:
        engine = self._engine
        queues = engine.tree.queues()
        for app in engine.lifecycle.apps:
            self._tally(app)
            self._check_application(app)
        self.faults += reservation_faults(engine.ledger, engine.lifecycle.apps)
        for node in engine.cluster.nodes.values():
            self._check_node(node)
        self._check_cluster()
        self._expect({q.path: q for q in queues} == engine.tree.by_path, "the queue directory")
        for queue in queues:
            counts = (queue.applications, queue.runnable_applications, queue.pending_applications)
            expected = tuple(self._counts[kind, queue] for kind in ("all", "runnable", "pending"))
            self._expect(counts == expected, f"{queue.path}: counts {counts}, not {expected}")
            for usage in queue.usages:
                self._check_usage(usage)
            if isinstance(queue, LeafQueue):
                self._check_leaf(queue)
        return self.faults

    def _expect(self, holds: bool, fault: str) -> None:
        if not holds:
            self.faults.append(fault)

    def _same(self, name: str, actual: Vector, *key: Hashable) -> None:
        expected = self._totals.get(key, ZERO)
        self._expect(actual.equals(expected), f"{name}: {key[0]} is {actual}, not {expected}")

    def _tally(self, app: App) -> None:
        leaf, totals = leaf_of(app), self._totals
        usages = leaf.users.by_name[app.user].usages
        self._expect(app.owner is leaf.users.by_name[app.user], f"{app.name}: its user")
        for allocation in [*app.containers, *app.reserved_containers]:
            index, size = allocation.node.partition.index, allocation.size
            kind = "used" if allocation.running else "reserved"
            totals[kind, app.usages[index]].add(size)
            totals[kind, allocation.node].add(size)
            self._counts[kind, allocation.node] += 1
            totals["used", usages[index]].add(size)
            levels = leaf.leaf_usages[index].path()
            for level in levels:
                totals["used", level].add(size)
            if allocation.running and not allocation.is_lasting:
                self._counts["tasks", levels[0]] += 1
            else:
                for owner in (usages[index], *levels):
                    totals["ams" if allocation.running else "reserved", owner].add(size)
                totals["ams", allocation.node].add(size if allocation.running else ZERO)
        for ask in app.asks:
            self._counts["shape", ask.partition, ask.shape] += 1
            for asker in (app.usages[ask.partition.index], leaf.usage(ask.partition)):
                totals["pending", asker].add_times(ask.size, ask.count)
                self._counts["wanted", asker] += ask.count
        if app.stage == ACTIVE and app.am is not None:
            totals["am", usages[app.am.partition.index]].add(app.am.charge.size)
            totals["am", leaf.usage(app.am.partition)].add(app.am.charge.size)
        self._counts["runnable", app.user] += app.stage != NOT_RUNNABLE
        for queue in leaf.lineage():
            self._counts["all", queue] += 1
            self._counts["runnable", queue] += app.stage != NOT_RUNNABLE
            self._counts["pending", queue] += app.stage == PENDING

    def _check_application(self, app: App) -> None:
        for app_usage in app.usages:
            self._same(app.name, app_usage.used, "used", app_usage)
            self._same(app.name, app_usage.reserved, "reserved", app_usage)
            self._same(app.name, app_usage.pending, "pending", app_usage)
            self._expect(
                app_usage.wanted == self._counts["wanted", app_usage], f"{app.name}: wanted"
            )
        tasks = sum(not container.is_am for container in app.containers)
        self._expect(app.running == tasks, f"{app.name}: running is {app.running}, not {tasks}")
        self._expect(all(ask.count > 0 for ask in app.asks), f"{app.name}: an empty request")
        is_whole = tasks == 0 or app.missing_members <= 0 or app.is_left_short
        self._expect(is_whole, f"{app.name}: a gang runs below its minimum")
        for ask in app.task_asks():
            selected = ask.partition.matching(ask.nodes.selector) if ask.nodes.selector else None
            is_current = set(ask.selector) <= set(ask.nodes.selector) and selected in (
                None,
                ask.nodes.nodes(),
            )
            self._expect(is_current, f"{app.name}: the nodes that a request selects")
        nodes = self._engine.cluster.nodes
        for container in app.containers:
            node, position = container.node, container.position
            there = nodes.get(node.name) is node and position < len(node.containers)
            self._expect(there and node.containers[position] is container, f"{app.name}: an orphan")
        for reservation in app.reserved_containers:
            self._expect(
                reservation.node.reserved_container is reservation, f"{app.name}: a reservation"
            )

    def _check_node(self, node: Node) -> None:
        used = node.total.minus(node.free)
        self._same(node.name, used, "used", node)
        self._same(node.name, node.ams, "ams", node)
        counts = (len(node.containers), int(node.reserved_container is not None))
        expected = (self._counts["used", node], self._counts["reserved", node])
        self._expect(counts == expected, f"{node.name}: holds {counts}, not {expected}")
        self._expect(
            node.partition.calculator.fits(used, node.most), f"{node.name} is overcommitted"
        )
        self._expect(
            all(nodes.is_indexed(node) for nodes in (node.partition.all, *node.selected_in)),
            f"{node.name}: an index of room is stale",
        )
        self._totals["total", node.partition].add(node.total)
        self._totals["total", None].add(node.total)

    def _check_cluster(self) -> None:
        cluster = self._engine.cluster
        self._same("the cluster", cluster.total, "total", None)
        for partition in cluster.partitions.values():
            self._same(f"partition {partition.name!r}", partition.total, "total", partition)
            for shape, count in partition.shapes.items():
                self._expect(count == self._counts["shape", partition, shape], "a count of shapes")
        for user, count in self._engine.lifecycle.parallel.runnable.items():
            self._expect(count == self._counts["runnable", user], f"user {user}: runnable")

    def _check_usage(self, usage: QueueUsage) -> None:
        queue = usage.queue
        name = f"{queue.path} in partition {usage.partition.name!r}"
        self._same(name, usage.used, "used", usage)
        self._same(name, usage.reserved, "reserved", usage)
        self._same(name, usage.ams, "ams", usage)
        unlent = Vector()
        if isinstance(usage, LeafUsage):
            self._same(name, usage.pending, "pending", usage)
            self._same(name, usage.am_used, "am", usage)
            self._expect(usage.wanted == self._counts["wanted", usage], f"{name}: wanted")
            self._expect(usage.tasks == self._counts["tasks", usage], f"{name}: tasks")
            self._expect(usage.listed == (usage.wanted > 0), f"{name}: listed")
            kept = self._engine.ledger.reservations.all
            is_current = all(each is None or each in kept for each in usage.holders)
            self._expect(is_current, f"{name}: a line is held by a reservation that is gone")
        elif isinstance(queue, ParentQueue):
            children = [child.usage(usage.partition) for child in queue.children]
            listed = {child for child in children if child.listed}
            self._expect(set(usage.ready.items) == listed, f"{name}: which children are listed")
            self._expect(usage.listed == bool(listed and queue.parent), f"{name}: listed")
            for child in children:
                unlent.add(child.unlent)
                before = child.load
                child.rank()
                self._expect(not child.listed or child.load == before, f"{name}: a stale order")
            self._expect(usage.ready.is_sorted(), f"{name}: the order of children")
        unlent = unlent.greatest(usage.guarantee.minus(usage.used))
        self._expect(usage.unlent.equals(unlent), f"{name}: idle guarantees")

    def _check_leaf(self, leaf: LeafQueue) -> None:
        active = [app for app in leaf.members if app.stage == ACTIVE]
        pending = {app for app in leaf.members if app.stage == PENDING}
        ranked, users = leaf.active.in_order(), leaf.users.by_name.values()
        self._expect(Counter(ranked) == Counter(active), f"{leaf.path}: the active applications")
        is_sorted = all(app.precedes(after) for app, after in pairwise(ranked))
        self._expect(is_sorted, f"{leaf.path}: the order of applications")
        self._expect(
            set(leaf.am_limits.applications()) == pending, f"{leaf.path}: the pending ones"
        )
        by_user = Counter(app.user for app in leaf.members)
        self._expect({u.name: u.applications for u in users} == by_user, f"{leaf.path}: its users")
        waiting = sum(user.only_waits() for user in users)
        self._expect(leaf.users.only_waiting == waiting, f"{leaf.path}: users who only wait")
        weight = sum(user.weight for user in users if user.active)
        self._expect(abs(leaf.users.active_weight - weight) < 1e-6, f"{leaf.path}: active weight")
        for index, usage in enumerate(leaf.leaf_usages):
            usages = [user.usages[index] for user in users]
            for user_usage in usages:
                name = f"user {user_usage.user.name} in {leaf.path}"
                self._same(name, user_usage.used, "used", user_usage)
                self._same(name, user_usage.am_used, "am", user_usage)
                self._same(name, user_usage.ams, "ams", user_usage)
                self._same(name, user_usage.reserved, "reserved", user_usage)
                self._totals["active", usage].add(
                    user_usage.used if user_usage.user.active else ZERO
                )
            shared = leaf.users.shared[index]
            self._same(leaf.path, shared.active_use, "active", usage)
            groups = [group for user_usage in usages for group in user_usage.groups.values()]
            asking = {app for app in active if index < len(app.usages) and app.usages[index].wanted}
            heads = {
                group.members.items[0]
                for group in groups
                if group.members.items and not group.parked
            }
            self._expect(
                {app for group in groups for app in group.members.items} == asking
                and set(usage.asking.items) == heads
                and usage.asking.is_sorted()
                and len(shared.parked.items) == sum(a.parked for a in usages)
                and all(app.usages[index].kind == app.kind() for app in asking),
                f"{leaf.path}: the groups of asking applications",
            )
