"""Use as it would be, for asking the limits about a later moment. Nothing here changes state."""

from __future__ import annotations

from typing import Any

from capsched.model.application import App
from capsched.model.node import Node, Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues.limits import Use
from capsched.queues.queue import QueueUsage
from capsched.queues.users import UserUsage, user_usage_of


class SupposedUse(Use):
    """Live use, with some containers gone or added. Reserved containers count as nothing."""

    def __init__(self) -> None:
        self._nodes: dict[Node, Vector] = {}  # by how much the use of each has changed
        self.users: dict[QueueUsage, dict[UserUsage, Vector]] = {}  # by leaf
        self._queues: dict[QueueUsage, Vector] = {}
        self._unlent_below: dict[QueueUsage, Vector] = {}

    def room(self, node: Node) -> Vector:
        change = self._nodes.get(node)
        return node.free if change is None else node.free.minus(change)

    def of_queue(self, usage: QueueUsage) -> Vector:
        return usage.used.minus(usage.reserved).plus(self._queues.get(usage, ZERO))

    def unlent_below(self, usage: QueueUsage) -> Vector:
        return self._unlent_below.get(usage, usage.unlent_below)

    def of_user(self, usage: UserUsage) -> Vector:
        changes = self.users.get(usage.leaf_usage)
        used = usage.used.minus(usage.reserved)
        return used if changes is None else used.plus(changes.get(usage, ZERO))

    def charge(self, app: App, node: Node, size: Vector, sign: int) -> None:
        """Add a container, or with a `sign` of -1 take it out."""
        user = user_usage_of(app, node.partition)
        if node.partition.has_guarantees:
            self._recount_unlent(user.leaf_usage, size.times(sign))
        changes = self.users.get(user.leaf_usage)
        if changes is None:
            changes = self.users[user.leaf_usage] = {}
        _total_in(changes, user).add_times(size, sign)
        _total_in(self._nodes, node).add_times(size, sign)
        level: QueueUsage | None = user.leaf_usage
        while level is not None:
            _total_in(self._queues, level).add_times(size, sign)
            level = level.parent

    def _recount_unlent(self, leaf: QueueUsage, size: Vector) -> None:
        change = ZERO
        for level in leaf.path():
            idle = level.guarantee.minus(level.used).minus(self._queues.get(level, ZERO))
            before = self.unlent_below(level)
            after = self._unlent_below[level] = before.plus(change)
            change = idle.minus(size).greatest(after).minus(idle.greatest(before))


def _total_in(totals: dict[Any, Vector], key: object) -> Vector:
    total = totals.get(key)
    if total is None:
        total = totals[key] = Vector()
    return total


class LastingUse(Use):
    """What stays when every task has ended: an application's own AM, and perhaps all others."""

    def __init__(self, app: App, beside_others: bool) -> None:
        self._app = app
        self._beside_others = beside_others
        own = app.am_container
        self._own = own if own is not None and own.is_lasting else None

    def room(self, node: Node) -> Vector:
        if self._beside_others:
            return node.total.minus(node.ams)
        own = self._own
        return node.total.minus(own.size) if own is not None and own.node is node else node.total

    def of_queue(self, usage: QueueUsage) -> Vector:
        if self._beside_others:
            return usage.ams
        is_above = usage in user_usage_of(self._app, usage.partition).leaf_usage.path()
        return self._own_in(usage.partition) if is_above else ZERO

    def unlent_below(self, usage: QueueUsage) -> Vector:
        total = Vector()
        for child in usage.children():
            if child.has_guarantee:
                idle = child.guarantee.minus(self.of_queue(child))
                total.add(idle.greatest(self.unlent_below(child)))
        return total

    def of_user(self, usage: UserUsage) -> Vector:
        return usage.ams if self._beside_others else self._own_in(usage.leaf_usage.partition)

    def against_user_limit(self, usage: UserUsage) -> Vector:
        """One AM always starts, so the cap is held only against a user's AMs together."""
        app, partition = self._app, usage.leaf_usage.partition
        if not self._beside_others or usage.ams.equals(self._own_in(partition)):
            return ZERO
        if app.am is not None and app.awaits_am and app.am.partition is partition:
            return usage.ams.plus(app.am.size)
        return usage.ams

    def user_limit(self, usage: UserUsage) -> Vector:
        return usage.cap()

    def _own_in(self, partition: Partition) -> Vector:
        own = self._own
        return own.size if own is not None and own.node.partition is partition else ZERO
