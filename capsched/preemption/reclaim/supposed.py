"""The cluster as it will be once the planned victims are gone and the claims have started."""

from __future__ import annotations

from typing import final

from capsched.allocation.fitting import is_allowed
from capsched.allocation.ledger import Ledger
from capsched.model.application import Allocation, App, Ask
from capsched.model.node import Node, NodeSet
from capsched.model.shape import Shape
from capsched.model.vector import ZERO, Vector
from capsched.queues.limits import over_deserved
from capsched.queues.queue import QueueUsage
from capsched.queues.supposed import SupposedUse
from capsched.queues.users import UserUsage


@final
class ReclaimedUse(SupposedUse):
    """Reservations count as nothing here: they give way to a claim."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.gone: dict[Allocation, None] = {}
        self.members_gone: dict[App, int] = {}
        self.granted: dict[Ask, int] = {}
        self.claimants: set[App] = set()
        self.under_way = Vector()  # granted so far to the claim that is being planned
        self._freed: list[Node] = []  # each time that one gained room
        self._roomy: dict[tuple[NodeSet, Shape], tuple[dict[Node, None], int]] = {}
        for container in ledger.leaving:
            self.evict(container, 1)

    def against_user_limit(self, usage: UserUsage) -> Vector:
        """The limit is held against what a user had before the claim that is being planned."""
        return self.of_user(usage).minus(self.under_way)

    def user_limit(self, usage: UserUsage) -> Vector:
        """Evictions in a leaf lower its users' limit, which must not then keep the claim out."""
        changes = self.users.get(usage.leaf_usage, {})
        changes = {**changes, usage: changes.get(usage, ZERO).minus(self.under_way)}
        changes = {user: change for user, change in changes.items() if not change.is_zero()}
        return usage.limit_after(changes) if changes else usage.limit()

    def excess(self, usage: QueueUsage) -> Vector:
        return over_deserved(usage, self.of_queue(usage))

    def evict(self, container: Allocation, sign: int) -> None:
        """Take a container out, or with a `sign` of -1 put it back."""
        app = container.app
        if sign > 0:
            self.gone[container] = None
            self._freed.append(container.node)
        else:
            del self.gone[container]
        if not container.is_am:
            self.members_gone[app] = self.members_gone.get(app, 0) + sign
        self.charge(app, container.node, container.size, -sign)

    def grant(self, ask: Ask, node: Node, sign: int) -> None:
        self.granted[ask] = self.granted.get(ask, 0) + sign
        self.charge(ask.app, node, ask.size, sign)
        if sign < 0:
            self._freed.append(node)

    def nodes_with_room(self, ask: Ask, most: int) -> list[Node]:
        """Those that were freed come first."""
        key, covers = (ask.nodes, ask.shape), ask.partition.calculator.covers
        if key in self._roomy:
            nodes, seen = self._roomy[key]
        else:
            nodes = {n: None for n in reversed(ask.nodes.nodes()) if covers(n.free, ask.size)}
            seen = 0
        for node in self._freed[seen:]:
            nodes.pop(node, None)
            if node in ask.nodes.positions:
                nodes[node] = None
        self._roomy[key] = (nodes, len(self._freed))
        found: list[Node] = []
        full: list[Node] = []
        for node in reversed(nodes):
            if len(found) == most:
                break
            if not covers(self.room(node), ask.size):
                full.append(node)
            elif node.schedulable and is_allowed(ask, node):
                found.append(node)
        for node in full:
            del nodes[node]
        return found
