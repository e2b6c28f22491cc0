"""Why an application waits: the AM limits, or else a dry run of its turn in the walk."""

from __future__ import annotations

from typing import cast

from capsched.allocation.containers import next_members
from capsched.allocation.prospects import never_fits
from capsched.core.engine import Engine
from capsched.model import reasons
from capsched.model.application import ACTIVE, NOT_RUNNABLE, App, total_size
from capsched.model.assignment import Obstacle, Skip
from capsched.model.vector import ZERO
from capsched.queues import limits
from capsched.queues.leaf import leaf_of
from capsched.queues.queue import Queue, QueueUsage
from capsched.queues.users import user_of


def level_of(found: Obstacle) -> QueueUsage:
    """The queue and partition whose limit it is."""
    return cast(Queue, found.queue).usage(found.partition)


def obstacle(engine: Engine, app: App) -> Obstacle | None:
    """What stands before the application's next container; None if it wants none."""
    if app.stage > ACTIVE:
        return None
    is_aside = app in engine.lifecycle.inadmissible.apps
    if app.stage != ACTIVE and not is_aside:
        return _before_activation(engine, app)
    if not app.asks and not is_aside:
        return None
    partition = app.asks[0].partition if app.asks else engine.cluster.default_partition
    usage, members = leaf_of(app).usage(partition), next_members(app)
    if not members:
        return limits.no_room(usage, "members", ZERO)
    found = never_fits(app) or (None if is_aside else _in_its_turn(engine, app))
    return (
        found or _blocked_ahead(engine, app) or limits.no_room(usage, "turn", total_size(members))
    )


def _in_its_turn(engine: Engine, app: App) -> Obstacle | None:
    assignment = engine.allocator.dry_run(app)
    return assignment.obstacle if isinstance(assignment, Skip) else None


def _blocked_ahead(engine: Engine, app: App) -> Obstacle | None:
    """On heartbeats, one that is over a queue's maximum blocks those behind it."""
    if not engine.cluster.by_heartbeats or app.stage != ACTIVE:
        return None
    for ahead in leaf_of(app).usage(app.asks[0].partition).asking.items:
        if not ahead.precedes(app):
            break
        found = _in_its_turn(engine, ahead) if ahead.missing_members <= 0 else None
        if found is not None and found.kind == "maximum":
            found.kind, found.kept_for = "behind", ahead
            return found
    return None


def _before_activation(engine: Engine, app: App) -> Obstacle:
    leaf, am = leaf_of(app), app.am
    if am is not None:
        user, usage, partition = user_of(app), leaf.usage(am.partition), am.partition
        limit = leaf.am_limits.user_limit(partition, user.weight)
        code = leaf.am_limits.obstacle(app, am, limit)
        if code is not None or app.stage != NOT_RUNNABLE:
            kind, keeper = "am" if code else "am-review", leaf.am_limits.kept_for
            if code is None and not engine.cluster.nodes:
                code, kind = reasons.QUEUE_AM_LIMIT, "no-nodes"
            elif code is None and keeper is not None and leaf.am_limits.is_kept_from(app, am):
                code, kind = reasons.QUEUE_AM_LIMIT, "am-kept"
                if keeper.owner is user and keeper.am is not None:
                    code = leaf.am_limits.obstacle(keeper, keeper.am, limit)
            if code == reasons.QUEUE_AM_LIMIT:
                used, limit = usage.am_used, usage.am_limit
            else:  # only the user's moves between two looks
                code, used = reasons.USER_AM_LIMIT, user.usages[partition.index].am_used
            found = Obstacle(code, kind, leaf, partition, am.size, used, limit)
            found.kept_for = keeper if kind == "am-kept" else None
            return found
    full = engine.lifecycle.parallel.full_queue(app)
    kind = "user-parallel" if full is None else "queue-parallel"
    partition = engine.cluster.default_partition
    return Obstacle(reasons.MAX_PARALLEL_APPS, kind, full or leaf, partition, ZERO, ZERO, ZERO)
