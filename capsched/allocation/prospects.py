"""Whether waiting can help a request at all: does it fit once others have ended?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import final

from capsched.allocation.candidate import Candidate
from capsched.allocation.fitting import Rooms, with_room
from capsched.allocation.reservations import Reservations
from capsched.allocation.topology import fit
from capsched.model.application import App, Ask, Members, Placement, total_size
from capsched.model.assignment import Obstacle
from capsched.model.node import BESIDE_AMS, WHOLE, Node
from capsched.model.vector import ZERO, Vector
from capsched.queues import limits
from capsched.queues.leaf import leaf_of
from capsched.queues.supposed import LastingUse
from capsched.queues.users import user_usage_of


@final
class _BesideAms(LastingUse):
    """An AM that has yet to start must also leave room for those who wait for AMs to end."""

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate.app, True)
        self._candidate = candidate

    def kept(self, pool: object) -> Vector:
        candidate = self._candidate
        return candidate.needed(pool, True) if candidate.app.awaits_am else ZERO


@final
class _LastingRooms(Rooms):
    def __init__(self, use: LastingUse, kind: int, am: Placement) -> None:
        self._use = use
        self._kind = kind
        self._am = am

    def nodes(self, ask: Ask) -> Iterator[Node]:
        return with_room(ask, self._kind)

    def on(self, node: Node) -> Vector:
        room = self._use.room(node).minus(self._use.kept(node))
        return room.minus(self._am[0][0].size) if self._am and self._am[0][1] is node else room


def on_empty_nodes(app: App, members: Members) -> Placement | Obstacle:
    """Where they would go if nothing but the application's own AM ran, or why never."""
    use = LastingUse(app, False)
    found = limits.first_obstacle(app, members, use)
    if found is not None:
        found.kind = "partition" if found.kind == "room" else found.kind
        found.used = ZERO
        return found
    return fit(members, _LastingRooms(use, WHOLE, [])) or _no_nodes(app, members, "nodes")


def beside_ams(candidate: Candidate, members: Members) -> Placement | Obstacle:
    """Where they would go if only AMs ran, or why they would not.

    While each AM starts only if its first tasks fit so, the newest application can always go on,
    and AMs never wait for one another in a circle.
    """
    app, use = candidate.app, _BesideAms(candidate)
    found = limits.first_obstacle(app, members, use)
    if found is not None:
        found.kind, candidate.keeper = "ams", None
        use.kept(found.pool)  # which notes a keeper of this limit, and not of the last one checked
        return found
    return fit(members, _LastingRooms(use, BESIDE_AMS, [])) or _no_nodes(app, members, "ams")


def leaves_room(candidate: Candidate, node: Node, tasks: Members) -> bool:
    """Whether the tasks would fit beside all AMs, with the candidate's on that node."""
    am, app, use = candidate.ask, candidate.app, _BesideAms(candidate)
    if limits.first_obstacle(app, app.with_am(tasks), use) is not None:
        return False
    if not node.partition.calculator.covers(use.room(node).minus(use.kept(node)), am.size):
        return False
    return not tasks or fit(tasks, _LastingRooms(use, BESIDE_AMS, [(am, node)])) is not None


def first_tasks(app: App) -> Members:
    """Those that must be able to follow its AM. One that can never run holds no AM back."""
    tasks = app.next_tasks()
    if not tasks or app.missing_members > 0:
        return tasks
    return [] if isinstance(on_empty_nodes(app, app.with_am(tasks)), Obstacle) else tasks


def strands_its_tasks(reservations: Reservations, placement: Placement) -> bool:
    """Whether it is of an AM alone, whose first tasks would then not fit beside all AMs."""
    am, node = placement[0]
    tasks = first_tasks(am.app) if len(placement) == 1 and am is am.app.am else []
    if not tasks:
        return False
    return not leaves_room(Candidate(reservations, [(am, 1)], math.inf), node, tasks)


def never_fits(app: App) -> Obstacle | None:
    """Why it could not start even if nothing else ran: as a gang, or for what it selects."""
    asks = app.task_asks()
    if app.is_choosy and asks and all(_selects_nothing(ask) for ask in asks):
        return _no_nodes(app, [(asks[0], 1)], "nodes")
    members = app.next_tasks() if app.missing_members > 0 else []
    found = on_empty_nodes(app, app.with_am(members)) if members else None
    return found if isinstance(found, Obstacle) else None


def _selects_nothing(ask: Ask) -> bool:
    """Where other partitions lend their nodes, one of those may do."""
    is_lent_to = ask.partition.index == 0 and len(leaf_of(ask.app).cluster.lending) > 0
    return len(ask.selector) > 0 and not ask.nodes.positions and not is_lent_to


def _no_nodes(app: App, members: Members, kind: str) -> Obstacle:
    usage = user_usage_of(app, members[-1][0].partition).leaf_usage
    return limits.no_room(usage, kind, total_size(members))
