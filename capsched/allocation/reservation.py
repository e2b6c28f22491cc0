"""Room kept for a request that cannot start yet, and who must respect it.

A large container, a gang and a claim of reclaim all wait this way. A reservation keeps its need in
each pool that it depends on: its nodes, and the maximums and the user's cap above it. It closes no
node and counts as nobody's use.
"""

from __future__ import annotations

import math
from typing import Final, cast, final

from mypy_extensions import mypyc_attr

from capsched.model.application import Allocation, App, Ask, Members, Placement
from capsched.model.assignment import Assignment
from capsched.model.node import Node
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector
from capsched.queues.limits import Use
from capsched.queues.queue import LINES, LeafUsage, QueueUsage
from capsched.queues.users import UserUsage, user_usage_of

# What a reservation waits for
TASKS: Final = 0  # to end. A leaf has one of these at a time, for the first in line
AMS: Final = 1  # to end. It keeps out only new AMs, for the old ones need their tasks to run
VICTIMS: Final = 2  # to be evicted: a claim
SHARE: Final = 3  # the line of one that waits for tasks, and has been over its user's limit
# The line of one that waits for AMs while its own runs. Others may be waiting for that one to end.
BEGUN: Final = LINES - 1

# The rights of a request against those of other leaves, the best first
CLAIM: Final = 0
DESERVED: Final = 1  # its leaf stays within its deserved amount
OVERDUE: Final = 2  # it borrows, and all that its leaf ran when it reserved has ended
BORROWING: Final = 3
GUEST: Final = 4  # of another partition

UNRESERVED: Final = 2**60  # later than any reservation's number
_LIVE: Final = Use()


def line_of(app: App, waits_for: int) -> int:
    return BEGUN if waits_for == AMS and app.am_container is not None else waits_for


def in_leaf(usage: LeafUsage, line: int) -> Reservation | None:
    return cast("Reservation | None", usage.holders[line])


class Standing(State):
    """Where a request stands among those that want the same room."""

    def __init__(self, ask: Ask, usage: LeafUsage, right: int, number: int) -> None:
        self.ask = ask
        self.app = ask.app
        self.usage = usage
        self.right = right
        self.number = number

    def is_over_its_share(self) -> bool:
        user = user_usage_of(self.app, self.ask.partition)
        return user.user.manager.exceeds(self.usage, user.used, _LIVE.user_limit(user))

    def outranks(self, other: Standing) -> bool:
        """A claim; else its leaf's order; else the better right; else the earlier reservation."""
        if self.usage is other.usage and CLAIM not in (self.right, other.right):
            if self.app is other.app:
                return self.ask.precedes(other.ask)
            return self.app.precedes(other.app)
        if self.right != other.right:
            return self.right < other.right
        if self.right == BORROWING:  # or reserving would win a queue more than its share
            return self.usage.is_served_before(other.usage)
        return self.number < other.number


@final
class Kept(State):
    """What one reservation needs of one pool, and how much there is expected to end in time."""

    def __init__(self, reservation: Reservation, pool: object) -> None:
        self.reservation = reservation
        self.pool = pool
        self.need = Vector()
        self.ending = Vector()
        self._may_be_overfull = isinstance(pool, UserUsage)  # a container may pass a user's cap

    def short(self) -> Vector:
        """What must stay free now. One that lends counts on what ends in time."""
        if not self.reservation.lends:
            return self.need
        growth = self.need.minus(self.ending)
        return growth if self._may_be_overfull else growth.greatest(ZERO)

    def binds(self) -> bool:
        counted_on = self.ending if self.reservation.lends else ZERO
        return self._may_be_overfull or not self.need.fits_in(counted_on)


@final
class Reservation(Standing):
    """Each of its pools has enough once the `awaited` containers have ended.

    It has no pools while earlier reservations leave it no room, but it keeps its place.
    """

    def __init__(self, members: Members, waits_for: int, right: int, lends: bool) -> None:
        ask = members[0][0]
        super().__init__(ask, user_usage_of(ask.app, ask.partition).leaf_usage, right, UNRESERVED)
        self.members = members
        self.waits_for = waits_for
        self.line = line_of(self.app, waits_for)  # in its leaf, which has one reservation for each
        self.lends = lends
        self.placement: Placement = []
        self.nodes: dict[Node, Kept] = {}
        self.limits: dict[object, Kept] = {}  # by the usage of a queue or a user
        self.awaited: dict[Allocation, None] = {}
        self.start = math.inf  # expected
        self.due = math.inf  # the earliest by which it was to have started
        self.is_overtaken = False  # by a better right, so that its pools may not have enough
        self.first_overtaken = math.inf  # when
        self.reviewed_at = -1
        self.planned_after = 0  # so many changes of reservations
        self.planned_in = -1  # and of the cluster, once it has been reviewed
        self.cost = 0  # of the last review
        self.made = 0  # as containers are numbered
        self.older_tasks = self.usage.tasks
        is_plain = not (self.app.awaits_am or self.app.missing_members > 0)
        self.keeps_more = waits_for == TASKS and not lends and is_plain
        self._more, self._more_at = ZERO, -1

    def has_its_room(self) -> bool:
        """Whether what it needs is free where it was planned."""
        for node, kept in self.nodes.items():
            if not node.partition.calculator.covers(node.free, kept.need):
                return False
        return len(self.nodes) > 0

    def more(self) -> Vector:
        """Without backfill it keeps room for its further containers too, as far as its limits go.

        Hadoop would reserve a node for each, and count them as used. Here any free room counts,
        since it cannot be known where it will gather first.
        """
        version = self.usage.queue.cluster.version
        if self._more_at != version:
            self._more, self._more_at = self._count_more(), version
        return self._more if self.nodes else ZERO

    def _count_more(self) -> Vector:
        ask = self.ask
        if not self.keeps_more or ask.count < 2 or ask.is_particular():
            return ZERO
        user = user_usage_of(ask.app, ask.partition)
        calculator = ask.partition.calculator
        count = calculator.how_many(user.limit().minus(user.used), ask.size, ask.count)
        level: QueueUsage | None = self.usage
        while level is not None and count > 1:
            count = calculator.how_many(level.maximum.minus(level.used), ask.size, count)
            level = None if level.parent is None or level.parent.parent is None else level.parent
        return ask.size.times(count - 1) if count > 1 else ZERO


@final
class Plan:
    """Where a request fits at `start`, once `ending` have ended."""

    def __init__(self, placement: Placement, ending: list[Allocation], start: float) -> None:
        self.placement = placement
        self.ending = ending
        self.start = start


@final
@mypyc_attr(acyclic=True)
class Reserve(Assignment):
    """Keep room for a request."""

    def __init__(self, reservation: Reservation, plan: Plan | None) -> None:
        self.reservation = reservation
        self.plan = plan


@final
@mypyc_attr(acyclic=True)
class ReserveContainer(Assignment):
    """Hadoop's way, on a heartbeat: close the node, and charge the queue and the user at once."""

    def __init__(self, ask: Ask, node: Node, locality: int) -> None:
        self.ask = ask
        self.node = node
        self.locality = locality
