"""The cluster as it will be once the planned victims are gone and the planned claims have started.

Planning works on this overlay, so it changes no state.
"""

from __future__ import annotations

from typing import final

from capsched.allocation.ledger import Ledger
from capsched.model.application import Allocation, App, Ask
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.usage import QueueUsage
from capsched.queues.users import UserUsage, user_of


def user_usage_of(app: App, node_partition_index: int) -> UserUsage:
    return user_of(app).usages[node_partition_index]


@final
class SupposedUse:
    """Reservations count as nothing here: they give way to a claim."""

    def __init__(self, ledger: Ledger) -> None:
        self.touched: dict[Node, Vector] = {}  # change in use
        self._change: dict[QueueUsage | UserUsage, Vector] = {}
        self.gone: dict[Allocation, None] = {}
        self.members_gone: dict[App, int] = {}
        self.granted: dict[Ask, int] = {}
        for reservation in ledger.reserved_containers:
            user_usage = user_usage_of(reservation.app, reservation.node.partition.index)
            self._change[user_usage] = self._change.get(user_usage, ZERO).minus(reservation.size)
        for container in ledger.leaving:
            self.evict(container, 1)

    def room(self, node: Node) -> Vector:
        change = self.touched.get(node)
        return node.free if change is None else node.free.minus(change)

    def used(self, usage: QueueUsage) -> Vector:
        return usage.used.minus(usage.reserved).plus(self._change.get(usage, ZERO))

    def user_used(self, user_usage: UserUsage) -> Vector:
        return user_usage.used.plus(self._change.get(user_usage, ZERO))

    def excess(self, usage: QueueUsage) -> Vector:
        """What the queue borrows, of the resources that its deserved amount speaks of."""
        return over_deserved(usage, self.used(usage))

    def evict(self, container: Allocation, sign: int) -> None:
        """Take a container out, or with a `sign` of -1 put it back."""
        app = container.app
        if sign > 0:
            self.gone[container] = None
        else:
            del self.gone[container]
        if not container.is_am:
            self.members_gone[app] = self.members_gone.get(app, 0) + sign
        self._charge(app, container.node, container.size.times(-sign))

    def grant(self, ask: Ask, node: Node, sign: int) -> None:
        self.granted[ask] = self.granted.get(ask, 0) + sign
        self._charge(ask.app, node, ask.size.times(sign))

    def _charge(self, app: App, node: Node, size: Vector) -> None:
        user_usage = user_usage_of(app, node.partition.index)
        self.touched[node] = self.touched.get(node, ZERO).plus(size)
        self._change[user_usage] = self._change.get(user_usage, ZERO).plus(size)
        usage: QueueUsage | None = user_usage.leaf_usage
        while usage is not None:
            self._change[usage] = self._change.get(usage, ZERO).plus(size)
            usage = usage.parent


def over_deserved(usage: QueueUsage, used: Vector) -> Vector:
    excess = usage.calculator.counted(used.minus(usage.capacity).greatest(ZERO))
    return excess if usage.stated is None else excess.only(usage.stated)
