"""The limits on starting given containers now. Gangs, claims and explanations all ask here."""

from __future__ import annotations

from typing import final

from capsched.allocation.packing import Members
from capsched.model import reasons
from capsched.model.application import App
from capsched.model.node import Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of
from capsched.queues.usage import LeafUsage, QueueUsage
from capsched.queues.users import user_of


@final
class Obstacle:
    """`needed` does not go under `limit` beside `used`. `kind` tells apart limits of one code."""

    def __init__(
        self, code: str, kind: str, usage: QueueUsage, needed: Vector, used: Vector, limit: Vector
    ) -> None:
        self.code = code
        self.kind = kind
        self.usage = usage
        self.needed = needed
        self.used = used
        self.limit = limit


def by_partition(members: Members) -> dict[Partition, Vector]:
    totals: dict[Partition, Vector] = {}
    for ask, count in members:
        totals[ask.partition] = totals.get(ask.partition, ZERO).plus(ask.size.times(count))
    return totals


def gang_members(app: App) -> Members | None:
    """The containers that complete the gang's minimum; None while too few are asked for."""
    members: Members = []
    missing = app.missing_members
    for ask in app.task_asks():
        if missing > 0:
            members.append((ask, min(ask.count, missing)))
            missing -= ask.count
    return members if missing <= 0 else None


def queue_obstacle(usage: LeafUsage, size: Vector) -> Obstacle | None:
    level = usage.over_ceiling(size)
    if level is not None:
        used = level.used.plus(level.held)
        return Obstacle(reasons.QUEUE_MAXIMUM, "maximum", level, size, used, level.ceiling)
    level = usage.into_guarantees(size)
    if level is not None:
        used = level.used.plus(level.unlent_below)
        return Obstacle(reasons.QUEUE_MAXIMUM, "guarantee", level, size, used, level.maximum)
    return None


def user_obstacle(app: App, usage: LeafUsage, size: Vector, is_gang: bool) -> Obstacle | None:
    """A user within the limit may take one more container, or one more gang up to the cap."""
    leaf = leaf_of(app)
    users, user = leaf.users, user_of(app)
    if users.unlimited:
        return None
    used = user.usages[usage.partition.index].used.minus(app.usage(usage.partition).reserved)
    if is_gang:
        cap = hard_cap(app, usage)
        binds = not usage.calculator.covers(cap, usage.partition.total)
        if binds and users.exceeds(usage, used.plus(size), cap):
            return Obstacle(reasons.USER_LIMIT, "cap", usage, size, used, cap)
    limit = leaf.compute_user_limit(user, usage.partition)
    if users.exceeds(usage, used, limit):
        return Obstacle(reasons.USER_LIMIT, "share", usage, size, used, limit)
    return None


def hard_cap(app: App, usage: LeafUsage) -> Vector:
    users = leaf_of(app).users
    return users.weighted(usage.calculator.round_up(usage.user_cap), users.by_name[app.user])


def obstacle(app: App, members: Members, is_gang: bool) -> Obstacle | None:
    """The first limit in the way, whatever room the nodes have."""
    usage, totals = leaf_of(app).leaf_usages, by_partition(members)
    for partition, size in totals.items():
        found = queue_obstacle(usage[partition.index], size)
        if found is not None:
            return found
    for partition, size in totals.items():
        found = user_obstacle(app, usage[partition.index], size, is_gang)
        if found is not None:
            return found
    return None


def lasting_obstacle(app: App, members: Members) -> Obstacle | None:
    """A limit that the gang and its AM would be over even if nothing else ran."""
    leaf = leaf_of(app)
    totals = by_partition(
        members if app.am is None or app.unmanaged_am else [*members, (app.am, 1)]
    )
    for partition, size in totals.items():
        usage = leaf.usage(partition)
        for level in usage.path():
            if not level.calculator.covers(level.ceiling, size):
                return Obstacle(reasons.QUEUE_MAXIMUM, "maximum", level, size, ZERO, level.ceiling)
        cap = hard_cap(app, usage)
        fits_partition = usage.calculator.covers(partition.total, size)
        if leaf.users.exceeds(usage, size, cap) and (
            fits_partition or not usage.calculator.covers(cap, partition.total)
        ):
            return Obstacle(reasons.USER_LIMIT, "cap", usage, size, ZERO, cap)
        if not fits_partition:
            return Obstacle(reasons.NO_ROOM, "partition", usage, size, ZERO, partition.total)
    return None
