"""What can be evicted in one step, and which of those steps there are."""

from __future__ import annotations

from collections.abc import Collection
from itertools import combinations, islice
from typing import Final, cast, final

from mypy_extensions import mypyc_attr

from capsched.model.application import Allocation, App, Ask
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.preemption.protection import Protection
from capsched.preemption.reclaim.supposed import ReclaimedUse
from capsched.queues.leaf import LeafQueue
from capsched.queues.queue import LeafUsage

MOST_ORDERS: Final = 32  # of an elastic gang's members, tried for one that may go whole


@final
@mypyc_attr(acyclic=True)  # a round makes one for each container of the borrowers
class Victim:
    """One container, a whole gang, or an AM with all that it runs.

    `first` is the part that must be gone, with its queue still borrowing, before the rest may go.
    """

    def __init__(
        self, usage: LeafUsage, containers: list[Allocation], whole: bool, first: Vector, now: float
    ) -> None:
        self.usage = usage
        self.app = containers[0].app
        self.containers = containers
        self.whole = whole
        self.first = first
        self.spare = 0  # of a whole gang: how many go one by one, before the rest go together
        self.rank = (usage.queue.config.priority, self.app.priority)
        self.ams = 0
        self.size = Vector()
        self._by_node: dict[Node, list[Allocation]] | None = None  # few are ever asked
        self.share = 0.0
        self.work = 0.0  # lost by evicting it: dominant share × seconds run
        for container in containers:
            share = usage.calculator.ratio(container.size, container.node.partition.total)
            self.ams += container.is_am
            self.share += share
            self.work += share * (now - container.started)
            if container.node.partition is usage.partition:
                self.size.add(container.size)

    def orders(self) -> list[tuple[Vector, list[Vector]]]:
        """Ways for it to go: what goes last, and the members that go singly before that."""
        if self.spare == 0:
            return [(self.size.minus(self.first), [])]
        partition = self.usage.partition
        sizes = [c.size for c in self.containers if c.node.partition is partition]
        sizes.sort(key=lambda size: partition.calculator.dominant_share(partition.total, size))
        most = 1 if all(size.equals(sizes[0]) for size in sizes) else MOST_ORDERS
        orders = []
        for chosen in islice(combinations(sizes, min(self.spare, len(sizes))), most):
            last = self.size.copy()
            for size in chosen:
                last.subtract(size)
            orders.append((last, list(chosen)))
        return orders

    def on(self, node: Node) -> list[Allocation]:
        if self._by_node is None:
            self._by_node = {}
            for container in self.containers:
                self._by_node.setdefault(container.node, []).append(container)
        return self._by_node.get(node, [])

    def frees_on(self, node: Node) -> Vector:
        if self.whole:
            return _total(self.on(node))
        return self.size if self.containers[0].node is node else ZERO


def cheapest_first(victim: Victim) -> tuple[int, int, int, bool, float, int]:
    queue, own = victim.rank
    return victim.ams, queue, own, victim.whole, victim.work, -victim.containers[0].number


def surplus(app: App, supposed: ReclaimedUse) -> int:
    """How many of its tasks may go one by one."""
    left = app.running - supposed.members_gone.get(app, 0)
    return min(left, left + app.members_done - app.min_member)


def victims_of(
    app: App,
    usage: LeafUsage,
    supposed: ReclaimedUse,
    protection: Protection,
    among: Collection[Allocation],
) -> list[Victim]:
    """What the application could lose in this partition, of the containers `among`."""
    spare, now = surplus(app, supposed), protection.now
    free = [c for c in among if c.app is app and c.running and not protection.covers(c)]
    free = [c for c in free if c not in supposed.gone]
    tasks = [c for c in free if not c.is_am]
    here = [c for c in tasks if c.node.partition is usage.partition]
    victims = [Victim(usage, [c], False, ZERO, now) for c in here] if spare > 0 else []
    if len(tasks) < app.running - supposed.members_gone.get(app, 0):
        return victims  # it cannot go whole
    if spare < len(tasks) and here:
        victims.append(Victim(usage, tasks, True, ZERO, now))
        victims[-1].spare = max(spare, 0)
    if any(c.is_am and c.node.partition is usage.partition for c in free):
        victims.append(Victim(usage, free, True, _total(here), now))
    return victims


def _total(containers: list[Allocation]) -> Vector:
    total = Vector()
    for container in containers:
        total.add(container.size)
    return total


@final
class Stock:
    """The possible victims in some leaves, cheapest first, and the same by node."""

    def __init__(
        self, leaves: list[LeafUsage], supposed: ReclaimedUse, protection: Protection
    ) -> None:
        self.by_app = {
            app: victims_of(app, usage, supposed, protection, app.containers)
            for usage in leaves
            for app in cast(LeafQueue, usage.queue).members
            if app.containers
        }
        self.victims = [victim for victims in self.by_app.values() for victim in victims]
        self.victims.sort(key=cheapest_first)
        self.by_node: dict[Node, list[Victim]] = {}
        for victim in self.victims:
            for container in victim.containers:
                on_node = self.by_node.setdefault(container.node, [])
                if not on_node or on_node[-1] is not victim:
                    on_node.append(victim)
        self._order = {node: position for position, node in enumerate(self.by_node)}
        self._promising: dict[object, dict[Node, None]] = {}

    def promising(self, ask: Ask, domain: list[Node] | None) -> dict[Node, None]:
        """The nodes where the request may yet be made to fit. The caller strikes out the others."""
        key = (ask.shape, ask.nodes, None if domain is None else tuple(domain))
        if key not in self._promising:
            among = ask.nodes.positions if domain is None else domain
            nodes = [node for node in among if node in self.by_node]
            self._promising[key] = dict.fromkeys(sorted(nodes, key=self._order.__getitem__))
        return self._promising[key]

    def reconsider_nodes(self) -> None:
        self._promising.clear()
