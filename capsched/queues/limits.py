"""The limits on starting containers. Each is checked here alone, against live or supposed use.

The walk, reservations, reclaim and reasons differ only in the `Use` that they pass.
"""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from capsched.model.application import App, Members, by_partition
from capsched.model.assignment import Obstacle
from capsched.model.reasons import NO_ROOM, QUEUE_MAXIMUM, USER_LIMIT
from capsched.model.vector import ZERO, Vector
from capsched.queues.queue import QueueUsage
from capsched.queues.users import UserUsage, user_usage_of


@mypyc_attr(acyclic=True)
class Use:
    """What is in use now."""

    def of_queue(self, usage: QueueUsage) -> Vector:
        return usage.used

    def unlent_below(self, usage: QueueUsage) -> Vector:
        """The idle guarantees of the queues below."""
        return usage.unlent_below

    def of_user(self, usage: UserUsage) -> Vector:
        return usage.used

    def against_user_limit(self, usage: UserUsage) -> Vector:
        return self.of_user(usage)

    def user_limit(self, usage: UserUsage) -> Vector:
        return (
            usage.cap()
            if usage.user.manager.is_at_a_standstill(usage.leaf_usage)
            else usage.limit()
        )

    def kept(self, pool: object) -> Vector:
        """What reservations keep of a node, or under a queue's or a user's limit."""
        return ZERO

    def leaves_free(self, leaf: QueueUsage, size: Vector) -> bool:
        """Whether `size` is free beside what they keep on no node in particular."""
        return True


def first_obstacle(app: App, members: Members, use: Use) -> Obstacle | None:
    """The first limit that keeps these from starting together, wherever they would go."""
    last, count = members[-1]
    is_gang = app.missing_members > 0 and last is not app.am
    if len(members) == 1:
        size = last.size if count == 1 else last.size.times(count)
        return _first_obstacle(user_usage_of(app, last.partition), size, is_gang, use)
    for partition, size in by_partition(members).items():
        found = _first_obstacle(user_usage_of(app, partition), size, is_gang, use)
        if found is not None:
            return found
    return None


def _first_obstacle(usage: UserUsage, size: Vector, is_gang: bool, use: Use) -> Obstacle | None:
    found = queue_obstacles(usage.leaf_usage, size, use)
    if found:
        return found[0]
    return user_obstacle(usage, size, is_gang, use) or _lack_of_room(usage.leaf_usage, size, use)


def queue_obstacles(leaf: QueueUsage, size: Vector, use: Use) -> list[Obstacle]:
    """Each maximum that `size` would pass, from the leaf up, and then others' guarantees."""
    found: list[Obstacle] = []
    level: QueueUsage | None = leaf
    while level is not None:
        if level.has_ceiling():
            used, kept = use.of_queue(level), use.kept(level)
            used = used if kept is ZERO else used.plus(kept)
            if not level.calculator.is_left_beside(size, used, level.ceiling):
                found.append(_at(level, QUEUE_MAXIMUM, "maximum", size, used, level.ceiling))
        level = level.parent
    if leaf.partition.has_guarantees:
        found += _others_guarantees(leaf, size, use)
    return found


def _others_guarantees(leaf: QueueUsage, size: Vector, use: Use) -> list[Obstacle]:
    found: list[Obstacle] = []
    for level in leaf.path():
        unlent = use.unlent_below(level)
        taken = use.of_queue(level).plus(unlent)
        lent, used = size.only(unlent), taken.plus(use.kept(level))
        if not level.calculator.is_left_beside(lent, used, level.maximum):
            found.append(_at(level, QUEUE_MAXIMUM, "guarantee", lent, used, level.maximum))
        # What fills this queue's own guarantee is not new to those above.
        size = size.minus(level.guarantee.minus(taken).greatest(ZERO)).greatest(ZERO)
    return found


def user_obstacle(usage: UserUsage, size: Vector, is_gang: bool, use: Use) -> Obstacle | None:
    """A user within the limit may take one more container, or one more gang up to the cap."""
    users, leaf = usage.user.manager, usage.leaf_usage
    if users.unlimited:
        return None
    kept = use.kept(usage)
    if is_gang or kept is not ZERO:
        used, cap = use.of_user(usage).plus(kept), usage.cap()
        if usage.is_capped() and users.exceeds(leaf, used.plus(size), cap):
            stated = size if leaf.stated is None else size.only(leaf.stated)
            if not leaf.calculator.is_left_beside(stated, used, cap):  # in what this one needs
                found = _at(leaf, USER_LIMIT, "cap", size, used, cap)
                found.pool = usage
                return found
    used, limit = use.against_user_limit(usage), use.user_limit(usage)
    return (
        _at(leaf, USER_LIMIT, "share", size, used, limit)
        if users.exceeds(leaf, used, limit)
        else None
    )


def _lack_of_room(leaf: QueueUsage, size: Vector, use: Use) -> Obstacle | None:
    """Besides saving a search, this makes up for nodes that shrank under their containers."""
    root, total = leaf.root(), leaf.partition.total
    used = use.of_queue(root)
    if not leaf.calculator.is_left_beside(size, used, total):
        return _at(leaf, NO_ROOM, "room", size, used, total)
    if use.leaves_free(leaf, size):
        return None
    found = _at(leaf, NO_ROOM, "room", size, used, total)
    found.pool = leaf.partition
    return found


def may_commit(usage: UserUsage, size: Vector, trades: bool, borrowing: bool) -> bool:
    """Hadoop's last check on a heartbeat. With `trades`, a reserved container goes in return."""
    users, leaf = usage.user.manager, usage.leaf_usage
    if not users.unlimited:
        limit = users.weighted(users.limit(leaf, borrowing), usage.user)
        if users.exceeds(leaf, usage.used.minus(size) if trades else usage.used, limit):
            return False
    level: QueueUsage | None = leaf
    while level is not None:
        maximum = level.partition.total if borrowing else level.maximum
        if not level.calculator.fits_beside(ZERO if trades else size, level.used, maximum):
            return False
        level = level.parent
    return True


def no_room(leaf: QueueUsage, kind: str, size: Vector) -> Obstacle:
    """Where no limit is in the way, but the nodes are."""
    return _at(leaf, NO_ROOM, kind, size, leaf.root().used, leaf.partition.total)


def _at(
    level: QueueUsage, code: str, kind: str, needed: Vector, used: Vector, limit: Vector
) -> Obstacle:
    found = Obstacle(code, kind, level.queue, level.partition, needed, used, limit)
    found.pool = level if code == QUEUE_MAXIMUM else None
    return found


def over_deserved(usage: QueueUsage, used: Vector) -> Vector:
    """What a queue borrows, of the resources that its deserved amount speaks of."""
    excess = usage.calculator.counted(used.minus(usage.capacity).greatest(ZERO))
    return excess if usage.stated is None else excess.only(usage.stated)


def stays_within_deserved(usage: QueueUsage, size: Vector, used: Vector) -> bool:
    """Whether used + size has nothing `over_deserved`. This is the cheaper way to ask."""
    stated = usage.stated
    if stated is not None:
        size, used = size.only(stated), used.only(stated)
    return usage.calculator.fits_beside(size, used, usage.capacity)


def deserves(usage: QueueUsage, size: Vector, used: Vector) -> bool:
    """Whether the queue is owed some of `size`, and stays within its deserved amount with it."""
    return (
        stays_within_deserved(usage, size, used)
        and not usage.calculator.counted(size).only(usage.capacity).is_zero()
    )
