"""The limits on starting given containers now. Gangs, claims and explanations all ask here."""

from __future__ import annotations

from typing import final

from capsched.allocation.packing import Members
from capsched.model import reasons
from capsched.model.application import App
from capsched.model.node import Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of
from capsched.queues.quota import LeafQuota, Quota
from capsched.queues.users import user_of


@final
class Obstacle:
    """`needed` does not go under `limit` beside `used`. `kind` tells apart limits of one code."""

    def __init__(
        self, code: str, kind: str, quota: Quota, needed: Vector, used: Vector, limit: Vector
    ) -> None:
        self.code = code
        self.kind = kind
        self.quota = quota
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


def queue_obstacle(quota: LeafQuota, size: Vector) -> Obstacle | None:
    level = quota.over_ceiling(size)
    if level is not None:
        used = level.used.plus(level.held)
        return Obstacle(reasons.QUEUE_MAXIMUM, "maximum", level, size, used, level.ceiling)
    level = quota.into_guarantees(size)
    if level is not None:
        used = level.used.plus(level.unlent_below)
        return Obstacle(reasons.QUEUE_MAXIMUM, "guarantee", level, size, used, level.maximum)
    return None


def user_obstacle(app: App, quota: LeafQuota, size: Vector, is_gang: bool) -> Obstacle | None:
    """A user within the limit may take one more container, or one more gang up to the cap."""
    leaf = leaf_of(app)
    users, user = leaf.users, user_of(app)
    if users.unlimited:
        return None
    used = user.accounts[quota.partition.index].used.minus(app.stake(quota.partition).reserved)
    if is_gang:
        cap = hard_cap(app, quota)
        binds = not quota.calculator.covers(cap, quota.partition.total)
        if binds and users.exceeds(quota, used.plus(size), cap):
            return Obstacle(reasons.USER_LIMIT, "cap", quota, size, used, cap)
    limit = leaf.compute_user_limit(user, quota.partition)
    if users.exceeds(quota, used, limit):
        return Obstacle(reasons.USER_LIMIT, "share", quota, size, used, limit)
    return None


def hard_cap(app: App, quota: LeafQuota) -> Vector:
    users = leaf_of(app).users
    return users.weighted(quota.calculator.round_up(quota.user_cap), users.by_name[app.user])


def obstacle(app: App, members: Members, is_gang: bool) -> Obstacle | None:
    """The first limit in the way, whatever room the nodes have."""
    books, totals = leaf_of(app).books, by_partition(members)
    for partition, size in totals.items():
        found = queue_obstacle(books[partition.index], size)
        if found is not None:
            return found
    for partition, size in totals.items():
        found = user_obstacle(app, books[partition.index], size, is_gang)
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
        quota = leaf.books[partition.index]
        for level in quota.path():
            if not level.calculator.covers(level.ceiling, size):
                return Obstacle(reasons.QUEUE_MAXIMUM, "maximum", level, size, ZERO, level.ceiling)
        cap = hard_cap(app, quota)
        fits_partition = quota.calculator.covers(partition.total, size)
        if leaf.users.exceeds(quota, size, cap) and (
            fits_partition or not quota.calculator.covers(cap, partition.total)
        ):
            return Obstacle(reasons.USER_LIMIT, "cap", quota, size, ZERO, cap)
        if not fits_partition:
            return Obstacle(reasons.NO_ROOM, "partition", quota, size, ZERO, partition.total)
    return None
