"""Where and when a request is first expected to fit: the shadow time of EASY backfilling."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Final, final

from capsched.allocation.candidate import Candidate
from capsched.allocation.fitting import GivenRooms, is_allowed, with_room
from capsched.allocation.ledger import Ledger
from capsched.allocation.reservation import Plan
from capsched.allocation.topology import fit
from capsched.model.application import Allocation, Members, by_partition
from capsched.model.calendar import Ending
from capsched.model.node import KEPT, OPEN, Node
from capsched.model.reasons import USER_LIMIT
from capsched.model.vector import ZERO, Vector
from capsched.queues import limits
from capsched.queues.supposed import SupposedUse

_PATIENCE: Final = 16  # after a packing fails, one part in this many more must end for the next


@final
class _Future(SupposedUse):
    """Use at a later moment, when the reservations ahead have taken what they need.

    Those that wait for AMs count only against an application that would bring one more.
    """

    def __init__(self, candidate: Candidate) -> None:
        super().__init__()
        self._candidate = candidate

    def kept(self, pool: object) -> Vector:
        candidate = self._candidate
        needed = candidate.needed(pool, False)
        by_ams = candidate.needed(pool, True) if candidate.app.awaits_am else ZERO
        return needed if by_ams is ZERO else needed.plus(by_ams)

    def room(self, node: Node) -> Vector:
        room = super().room(node)
        return room.minus(self.kept(node)) if node.is_kept else room


@final
class Planner:
    """Supposes that tasks end, soonest first, until the members fit the nodes and the limits."""

    def __init__(self, ledger: Ledger, candidate: Candidate, members: Members, lends: bool) -> None:
        self._ledger = ledger
        self._app = candidate.app
        self._members = members
        self._lends = lends
        self._future = _Future(candidate)
        self._wanted = sum([count for _, count in members])
        self._fitting = [0] * len(members)  # how many of each the nodes have room for
        self._on_node: list[dict[Node, int]] = [{} for _ in members]
        self._rooms: dict[Node, Vector] = {}  # of those nodes
        self._freed_on_time: dict[Node, None] = {}  # by a task with an estimate, the latest last
        self._next_try = 0
        self._over_limit: object = None  # its user, until one of their tasks has ended
        self.ending: list[Allocation] = []

    def plan(self) -> Plan | None:
        self._count_free_nodes()
        time = self._ledger.cluster.now
        for end, _, task in self._soonest_first():
            if end > time:
                may_fit = len(self.ending) >= self._next_try and self._over_limit is None
                plan = self._try(time) if may_fit else None
                if plan is not None:
                    return plan
                time = end
            self.ending.append(task)
            if task.app.owner is self._over_limit:
                self._over_limit = None
            self._future.charge(task.app, task.node, task.size, -1)
            if self._count(task.node) and self._lends and task.ask.has_estimate():
                self._freed_on_time.pop(task.node, None)
                self._freed_on_time[task.node] = None
        return self._try(time)

    def _soonest_first(self) -> Iterable[Ending]:
        if len(self._members) == 1:
            return self._ledger.endings(self._members[0][0].partition)
        return heapq.merge(*[self._ledger.endings(each) for each in by_partition(self._members)])

    def _count_free_nodes(self) -> None:
        for index, (ask, _) in enumerate(self._members):
            for kind in (KEPT, OPEN):
                for node in with_room(ask, kind):
                    if self._fitting[index] >= self._wanted and not ask.needs_a_domain():
                        break
                    self._count(node)

    def _count(self, node: Node) -> bool:
        """Returns whether it has room for some member."""
        room, has_room = self._future.room(node), False
        for index, (ask, _) in enumerate(self._members):
            count = node.partition.calculator.how_many(room, ask.size, self._wanted)
            before = self._on_node[index].get(node, 0) if count > 0 else 0
            if count > 0 and (before > 0 or (node.schedulable and is_allowed(ask, node))):
                self._fitting[index] += count - before
                self._on_node[index][node] = count
                self._rooms[node], has_room = room, True
        return has_room

    def _try(self, time: float) -> Plan | None:
        members, future = self._members, self._future
        for index in range(len(members)):
            if self._fitting[index] < members[index][1]:
                return None
        obstacle = limits.first_obstacle(self._app, members, future)
        if obstacle is not None:
            self._over_limit = self._app.owner if obstacle.code == USER_LIMIT else None
            return None
        # Room that comes just in time leaves most to others. On a mere guess, take what is free.
        rooms = self._rooms
        if self._freed_on_time or len(members) > 1:
            lines: list[Iterable[Node]] = [reversed(self._freed_on_time), *self._on_node]
            rooms = {node: self._rooms[node] for line in lines for node in line}
        placement = fit(members, GivenRooms(rooms))
        if placement is None:
            self._next_try = len(self.ending) + len(self.ending) // _PATIENCE
            return None
        return Plan(placement, self.ending, time)
