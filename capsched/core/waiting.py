"""Why an application waits: the scheduler's own gates, asked again and put into words."""

from __future__ import annotations

from capsched.allocation import gates
from capsched.allocation.gangs import fits_beside
from capsched.allocation.gates import Obstacle
from capsched.allocation.packing import Members, is_allowed, total_size
from capsched.core.engine import Engine
from capsched.model import reasons
from capsched.model.application import ACTIVE, NOT_RUNNABLE, App, Ask
from capsched.model.node import Node
from capsched.model.reasons import Reason
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of
from capsched.queues.usage import LeafUsage
from capsched.queues.users import user_of


def obstacle(engine: Engine, app: App) -> Obstacle | None:
    """What stands before the application's next container; None if it wants none."""
    if app.stage > ACTIVE:
        return None
    if app.stage != ACTIVE:
        return _before_activation(engine, app)
    if not app.asks:
        return None
    ask = app.asks[0]
    usage = leaf_of(app).usage(ask.partition)
    holds = engine.gangs.holds.of(app)
    for hold in holds:  # what is held for it is not in its way
        hold.apply(False)
    found = _for_gang(engine, app, usage) if app.missing_members > 0 else None
    if found is None:
        found = _for_request(ask, usage)
    for hold in holds:
        hold.apply(True)
    return found


def _before_activation(engine: Engine, app: App) -> Obstacle:
    leaf, am = leaf_of(app), app.am
    if am is not None:
        user, usage = user_of(app), leaf.usage(am.partition)
        limit = leaf.am_limits.user_limit(am.partition, user.weight)
        code = leaf.am_limits.obstacle(app, am, limit)
        if code == reasons.USER_AM_LIMIT:
            used = user.usages[am.partition.index].am_used
            return Obstacle(code, "am", usage, am.size, used, limit)
        if code is not None or app.stage != NOT_RUNNABLE:
            kind = "am" if code else "am-review" if engine.cluster.nodes else "no-nodes"
            return Obstacle(
                reasons.QUEUE_AM_LIMIT, kind, usage, am.size, usage.am_used, usage.am_limit
            )
    full = engine.lifecycle.parallel.full_queue(app)
    kind = "user-parallel" if full is None else "queue-parallel"
    return Obstacle(reasons.MAX_PARALLEL_APPS, kind, (full or leaf).usages[0], ZERO, ZERO, ZERO)


def _for_gang(engine: Engine, app: App, usage: LeafUsage) -> Obstacle | None:
    members = gates.gang_members(app)
    if members is None:
        return None if app.awaits_am else _no_room("members", usage, ZERO)
    found = gates.lasting_obstacle(app, members)
    if found is not None:
        return found
    if engine.gangs.is_hopeless(app, members):
        kind = "idle-ams" if app.awaits_am and fits_beside(app, members, []) else "nodes"
        return _no_room(kind, usage, total_size(members))
    if app.awaits_am:
        return None
    return gates.obstacle(app, members, True) or _behind(app, usage, "gang", total_size(members))


def _for_request(ask: Ask, usage: LeafUsage) -> Obstacle:
    members: Members = [(ask, 0 if ask.reserved_containers else 1)]
    return gates.obstacle(ask.app, members, False) or _behind(ask.app, usage, "room", ask.size)


def _behind(app: App, usage: LeafUsage, kind: str, size: Vector) -> Obstacle:
    """The limit of the application that its leaf is saving up for, or else lack of room."""
    ahead = usage.blocker
    if ahead is not None and ahead.stage == ACTIVE and ahead.asks and ahead.precedes(app):
        members = gates.gang_members(ahead) or [(ahead.asks[0], 1)]
        found = gates.queue_obstacle(usage, total_size(members))
        if found is not None:
            found.kind = "behind"
            return found
    return _no_room(kind, usage, size)


def _no_room(kind: str, usage: LeafUsage, size: Vector) -> Obstacle:
    used = usage.path()[-1].used
    return Obstacle(reasons.NO_ROOM, kind, usage, size, used, usage.partition.total)


def reason(engine: Engine, app: App) -> Reason | None:
    found = obstacle(engine, app)
    return None if found is None else Reason(found.code, _words(engine, app, found))


def _words(engine: Engine, app: App, found: Obstacle) -> str:
    queue, partition = found.usage.queue, found.usage.partition
    where = queue.path + (f" (partition {partition.name})" if partition.name else "")
    if found.kind == "maximum":
        return _maximum_in_words(engine, app, found, where)
    needed, used, limit = _amounts(engine, found)
    user = f"user {app.user}"
    if found.kind == "am":
        whose = f"{user} is at the user AM limit in" if found.code == "user-am-limit" else ""
        head = f"{whose} {where}" if whose else f"{where} is at its AM limit"
        return f"{head}: AMs use {used} of {limit}, and this one needs {needed}"
    ahead = getattr(found.usage, "blocker", None) or leaf_of(app).usage(partition).blocker
    return {
        "no-nodes": "the cluster has no nodes, so the AM limit is nothing",
        "am-review": f"{where} was at its AM limit when it last looked; as in Hadoop, it looks "
        "again when one of its applications comes or goes, or the nodes change",
        "queue-parallel": f"{where} runs its max-parallel-apps of {queue.max_parallel_apps}",
        "user-parallel": f"{user} runs their max-parallel-apps of "
        f"{engine.lifecycle.parallel.user_limit(app.user)}",
        "behind": f"{where} is saving up under its maximum for {ahead.name if ahead else ''}, "
        f"which is first in line: it uses {used} of {limit}, and that needs {needed}",
        "guarantee": f"what is free in {where} is guaranteed to other queues and is never lent",
        "share": f"{user} is at the user limit in {where}: {used} in use, limit {limit}",
        "cap": f"the gang needs {needed}, and {user} may have at most {limit} in {where} "
        "(capacity × user-limit-factor)" + ("" if found.used is ZERO else f", with {used} in use"),
        "partition": f"the gang needs {needed}, and all the nodes together have {limit}",
        "nodes": "the gang's members would not fit on the nodes even if those were empty",
        "idle-ams": "the gang would not fit beside the AMs of the gangs that wait ahead of it",
        "members": f"the gang starts once {app.missing_members} members are asked for",
    }.get(found.kind) or _room_in_words(engine, app, found)


def _maximum_in_words(engine: Engine, app: App, found: Obstacle, where: str) -> str:
    level = found.usage
    needed, used, limit = _amounts(engine, found)
    who = "the gang" if app.missing_members > 0 else "it"
    if not level.calculator.covers(level.partition.total, found.needed):
        total = _amount(engine, found, level.partition.total)
        return f"{who} needs {needed}, and all the nodes together have {total}"
    if found.limit.is_zero():
        return f"{where} has no capacity configured"
    if not level.calculator.covers(found.limit, found.needed):
        return f"{who} needs {needed}, more than the maximum of {where}, {limit}"
    uses = "uses" if level.held.is_zero() else "uses or keeps for waiting work"
    return f"{where} is at its maximum: it {uses} {used} of {limit}, and this needs {needed}"


def _amounts(engine: Engine, found: Obstacle) -> list[str]:
    return [_amount(engine, found, amount) for amount in (found.needed, found.used, found.limit)]


def _amount(engine: Engine, found: Obstacle, amount: Vector) -> str:
    """Only the resources that are short, where that can be told."""
    calculator = engine.cluster.calculator
    short = calculator.counted(found.used.plus(found.needed).minus(found.limit).greatest(ZERO))
    mask = short.only(found.needed) if found.kind != "share" else short
    shown = calculator.counted(amount) if mask.is_zero() else amount.only(mask)
    return str(engine.cluster.catalog.resource(shown))


def _room_in_words(engine: Engine, app: App, found: Obstacle) -> str:
    partition = app.asks[0].partition
    nodes = [node for node in partition.nodes() if node.schedulable]
    if not nodes and partition.nodes():
        return "every node is closed to new containers"
    if not nodes:
        return (
            f"partition {partition.name} has no nodes" if partition.name else "there are no nodes"
        )
    if any(hold.is_claim for hold in engine.gangs.holds.of(app)):
        return "room is being reclaimed for it"
    if found.kind == "gang":
        if engine.gangs.place(gates.gang_members(app) or []) is not None:
            return "the nodes have room for the gang, and it has yet to be given its turn"
        return f"the nodes have no room for the gang's {app.missing_members} members at once"
    return _nodes_in_words(engine, app.asks[0], found, nodes)


def _nodes_in_words(engine: Engine, ask: Ask, found: Obstacle, everywhere: list[Node]) -> str:
    app, partition, calculator = ask.app, ask.partition, engine.cluster.calculator
    size = engine.cluster.catalog.resource(calculator.counted(ask.size))
    nodes = [node for node in everywhere if is_allowed(ask, node)]
    no_node = "no node" if len(nodes) == len(everywhere) else "no node that it may run on"
    if not nodes:
        return "none of the nodes is one that it may run on"
    if not any(calculator.covers(node.total, ask.size) for node in nodes):
        return f"{no_node} is large enough for {size}"
    if ask.reserved_containers:
        return f"{no_node} has {size} free; it has reserved {ask.reserved_containers[0].node.name}"
    roomy = [node for node in nodes if calculator.covers(node.free, ask.size)]
    if not roomy:
        return f"{no_node} has {size} free"
    usable = [node for node in roomy if node.is_open() and calculator.covers(node.room(), ask.size)]
    if not usable:
        keeper = _keeper(engine, roomy[0])
        return f"the nodes with {size} free are kept for {keeper} or others ahead of it"
    root = found.usage.path()[-1]
    if not calculator.covers(partition.total.minus(root.used), ask.size):
        return "what is free counts as used, because others have reserved as much"
    ahead = partition.blocker
    if ahead is not None and ahead is not app and ahead.stage == ACTIVE and ahead.asks:
        return f"the free room is kept for {ahead.name} in {ahead.queue.path}, which is ahead of it"
    return f"{usable[0].name} has room for {size}, and it has yet to be given its turn there"


def _keeper(engine: Engine, node: Node) -> str:
    if node.reserved_container is not None:
        return node.reserved_container.app.name
    return next(hold.app.name for hold in engine.gangs.holds.all if node in hold.rooms)
