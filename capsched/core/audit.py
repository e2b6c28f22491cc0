"""Every running total, worked out again from the containers and requests, and compared."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable

from capsched.core.engine import Engine
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING, App
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.parent import ParentQueue
from capsched.queues.quota import LeafQuota, Quota


class Audit:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._totals: defaultdict[Hashable, Vector] = defaultdict(Vector)
        self._counts: Counter[Hashable] = Counter()
        self.faults: list[str] = []

    def run(self) -> list[str]:
        engine = self._engine
        engine.tree.settle()
        for app in engine.lifecycle.apps:
            self._tally(app)
            self._check_application(app)
        for hold in engine.gangs.holds.all:
            self._expect(hold.app in engine.lifecycle.apps, f"{hold.app.name} ended with a hold")
            for node, room in hold.rooms.items():
                self._totals["held", node].add(room)
            for ask, count in hold.members:
                for level in leaf_of(hold.app).books[ask.partition.index].path():
                    self._totals["held", level].add_times(ask.size, count)
        for node in engine.cluster.nodes.values():
            self._check_node(node)
        self._check_cluster()
        queues = engine.tree.root.walk()
        self._expect({q.path: q for q in queues} == engine.tree.by_path, "the queue directory")
        for queue in queues:
            counts = (queue.applications, queue.runnable_applications, queue.pending_applications)
            expected = tuple(self._counts[kind, queue] for kind in ("all", "runnable", "pending"))
            self._expect(counts == expected, f"{queue.path}: counts {counts}, not {expected}")
            for quota in queue.quotas:
                self._check_quota(quota)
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
        accounts = leaf.users.by_name[app.user].accounts
        self._expect(app.owner is leaf.users.by_name[app.user], f"{app.name}: its user")
        for allocation in [*app.containers, *app.reservations]:
            index, size = allocation.node.partition.index, allocation.size
            kind = "used" if allocation.running else "reserved"
            totals[kind, app.stakes[index]].add(size)
            totals[kind, allocation.node].add(size)
            self._counts[kind, allocation.node] += 1
            totals["used", accounts[index]].add(size)
            for level in leaf.books[index].path():
                totals["used", level].add(size)
                totals["reserved", level].add(ZERO if allocation.running else size)
        for ask in app.asks:
            self._counts["shape", ask.partition, ask.shape] += 1
            for owner in (app.stakes[ask.partition.index], leaf.books[ask.partition.index]):
                totals["pending", owner].add_times(ask.size, ask.count)
                self._counts["wanted", owner] += ask.count
        if app.stage == ACTIVE and app.am is not None:
            totals["am", accounts[app.am.partition.index]].add(app.am.charge.size)
            totals["am", leaf.books[app.am.partition.index]].add(app.am.charge.size)
        self._counts["runnable", app.user] += app.stage != NOT_RUNNABLE
        for queue in leaf.lineage():
            self._counts["all", queue] += 1
            self._counts["runnable", queue] += app.stage != NOT_RUNNABLE
            self._counts["pending", queue] += app.stage == PENDING

    def _check_application(self, app: App) -> None:
        for stake in app.stakes:
            self._same(app.name, stake.used, "used", stake)
            self._same(app.name, stake.reserved, "reserved", stake)
            self._same(app.name, stake.pending, "pending", stake)
            self._expect(stake.wanted == self._counts["wanted", stake], f"{app.name}: wanted")
        tasks = sum(not container.is_am for container in app.containers)
        self._expect(app.running == tasks, f"{app.name}: running is {app.running}, not {tasks}")
        self._expect(all(ask.count > 0 for ask in app.asks), f"{app.name}: an empty request")
        nodes = self._engine.cluster.nodes
        for container in app.containers:
            there = nodes.get(container.node.name) is container.node
            self._expect(there and container in container.node.containers, f"{app.name}: an orphan")
        for reservation in app.reservations:
            self._expect(reservation.node.reservation is reservation, f"{app.name}: a reservation")

    def _check_node(self, node: Node) -> None:
        used = node.total.minus(node.free)
        self._same(node.name, used, "used", node)
        self._same(node.name, node.held, "held", node)
        counts = (len(node.containers), int(node.reservation is not None))
        expected = (self._counts["used", node], self._counts["reserved", node])
        self._expect(counts == expected, f"{node.name}: holds {counts}, not {expected}")
        self._expect(
            node.partition.calculator.fits(used, node.most), f"{node.name} is overcommitted"
        )
        if node.is_open():
            indexed = node.partition.indexed_room(node)
            self._expect(indexed.equals(node.room()), f"{node.name}: the index of room is stale")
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

    def _check_quota(self, quota: Quota) -> None:
        queue = quota.queue
        name = f"{queue.path} in partition {quota.partition.name!r}"
        self._same(name, quota.used, "used", quota)
        self._same(name, quota.reserved, "reserved", quota)
        self._same(name, quota.held, "held", quota)
        unlent = Vector()
        if isinstance(quota, LeafQuota):
            self._same(name, quota.pending, "pending", quota)
            self._same(name, quota.am_used, "am", quota)
            self._expect(quota.wanted == self._counts["wanted", quota], f"{name}: wanted")
            self._expect(quota.listed == (quota.wanted > 0), f"{name}: listed")
        elif isinstance(queue, ParentQueue):
            children = [child.quotas[quota.partition.index] for child in queue.children]
            listed = {child for child in children if child.listed}
            self._expect(set(quota.ready.items) == listed, f"{name}: which children are listed")
            self._expect(quota.listed == bool(listed and queue.parent), f"{name}: listed")
            for child in children:
                unlent.add(child.unlent)
                before = child.load
                child.rank()
                self._expect(not child.listed or child.load == before, f"{name}: a stale order")
            self._expect(quota.ready.is_sorted(), f"{name}: the order of children")
        unlent = unlent.greatest(quota.guarantee.minus(quota.used))
        self._expect(quota.unlent.equals(unlent), f"{name}: idle guarantees")

    def _check_leaf(self, leaf: LeafQueue) -> None:
        active = [app for app in leaf.members if app.stage == ACTIVE]
        pending = {app for app in leaf.members if app.stage == PENDING}
        roster, users = leaf.roster.everyone, leaf.users.by_name.values()
        self._expect(set(roster.items) == set(active), f"{leaf.path}: the active applications")
        self._expect(roster.is_sorted(), f"{leaf.path}: the order of applications")
        self._expect(set(leaf.am_gate.applications()) == pending, f"{leaf.path}: the pending ones")
        by_user = Counter(app.user for app in leaf.members)
        self._expect({u.name: u.applications for u in users} == by_user, f"{leaf.path}: its users")
        waiting = sum(user.only_waits() for user in users)
        self._expect(leaf.users.only_waiting == waiting, f"{leaf.path}: users who only wait")
        weight = sum(user.weight for user in users if user.active)
        self._expect(abs(leaf.users.active_weight - weight) < 1e-6, f"{leaf.path}: active weight")
        for index, quota in enumerate(leaf.books):
            accounts = [user.accounts[index] for user in users]
            for account in accounts:
                name = f"user {account.user.name} in {leaf.path}"
                self._same(name, account.used, "used", account)
                self._same(name, account.am_used, "am", account)
                self._totals["active", quota].add(account.used if account.user.active else ZERO)
            self._same(leaf.path, quota.active_use, "active", quota)
            lanes = [lane for account in accounts for lane in account.lanes.values()]
            asking = {app for app in active if app.stake(quota.partition).wanted}
            heads = {
                lane.members.items[0] for lane in lanes if lane.members.items and not lane.parked
            }
            self._expect(
                {app for lane in lanes for app in lane.members.items} == asking
                and set(quota.asking.items) == heads
                and quota.asking.is_sorted()
                and quota.parked_users == len(quota.parked.items) == sum(a.parked for a in accounts)
                and all(app.stakes[index].kind == app.kind() for app in asking),
                f"{leaf.path}: the lanes of asking applications",
            )
