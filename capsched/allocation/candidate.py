"""One attempt to start, and the room that reservations leave it."""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import mypyc_attr

from capsched.allocation.reservation import (
    AMS,
    BORROWING,
    DESERVED,
    GUEST,
    UNRESERVED,
    Reservation,
    Standing,
)
from capsched.allocation.reservations import Reservations
from capsched.model.application import Members, by_partition
from capsched.model.node import Node, Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues.limits import Use, deserves
from capsched.queues.queue import QueueUsage
from capsched.queues.users import UserUsage, user_usage_of

_MOST_KEEPERS: Final = 32  # to count fewer only keeps less


def right_of(members: Members) -> int:
    ask, count = members[0]
    usage = user_usage_of(ask.app, ask.partition).leaf_usage
    size = ask.size.times(count) if len(members) == 1 else by_partition(members)[ask.partition]
    used, am = usage.used, ask.app.am_container
    if usage.tasks == 0:  # or AMs that wait for their tasks would make borrowers of one another
        used = am.size if am is not None and am.node.partition is ask.partition else ZERO
    return DESERVED if deserves(usage, size, used) else BORROWING


def kept_from(
    standing: Standing, keeping: dict[Reservation, None], spare: Vector
) -> tuple[Vector, Reservation | None]:
    """What those ahead keep for further containers, until that is more than is `spare`."""
    total, keeper, left = ZERO, None, _MOST_KEEPERS
    for reservation in keeping:
        is_ahead = reservation is not standing and not standing.outranks(reservation)
        more = reservation.more() if is_ahead else ZERO
        if more is not ZERO:
            total, keeper = more if total is ZERO else total.plus(more), reservation
            if not standing.usage.calculator.covers(spare, total):
                break
        left -= 1
        if left == 0:
            break
    return total, keeper


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Candidate(Use):
    """Containers that would start now and end at `ends`, and live use as it bears on them.

    It notes the reservations in its way, which give the reason and the time to try again.
    """

    def __init__(self, reservations: Reservations, members: Members, ends: float) -> None:
        self._reservations = reservations
        self.members = members
        self.ask = members[0][0]
        self.app = self.ask.app
        self.usage = user_usage_of(self.app, self.ask.partition).leaf_usage
        self.ends = ends
        self.own = reservations.for_ask(self.ask)
        self.is_guest = False
        self._standing: Standing | None = None

        self.keeper: Reservation | None = None  # the last that kept something from it
        self.has_other_keepers = False
        self.fitting = 0  # how many of its containers had room, if too few did
        self.lent_until = -math.inf  # by when it would have had to end, at the latest
        self.changes_at = math.inf  # when a reservation that it outlasts is expected to start

    def standing(self) -> Standing:
        if self.own is not None:
            return self.own
        if self._standing is None:
            right = GUEST if self.is_guest else right_of(self.members)
            self._standing = Standing(self.ask, self.usage, right, UNRESERVED)
        return self._standing

    def respects(self, reservation: Reservation) -> bool:
        if reservation.ask is self.ask:
            return False
        am = self.app.am_container
        if am is not None and am in reservation.awaited:
            return False  # it waits for this application to finish
        return not self.standing().outranks(reservation)

    def of_queue(self, usage: QueueUsage) -> Vector:
        """Its application's reserved containers can be traded for it."""
        if not self.app.reserved_containers:
            return usage.used
        return usage.used.minus(self.app.usage(usage.partition).reserved)

    def of_user(self, usage: UserUsage) -> Vector:
        if not self.app.reserved_containers:
            return usage.used
        return usage.used.minus(self.app.usage(usage.leaf_usage.partition).reserved)

    def room(self, node: Node) -> Vector:
        return node.free.minus(self.kept(node)) if node.is_kept else node.free

    def kept(self, pool: object) -> Vector:
        """What those whom it would outlast need beyond what is expected to end in time."""
        entries, total = self._reservations.by_pool.get(pool), ZERO
        if entries is None:
            return total
        for kept in entries:
            reservation = kept.reservation
            if self._outlasts(reservation) and kept.binds() and self.respects(reservation):
                total = kept.short() if total is ZERO else total.plus(kept.short())
                self._note(reservation)
        return total

    def gives_way_to(self, reservation: Reservation) -> bool:
        """Whether it must leave all that this one keeps, which it then notes as its keeper."""
        if not (self._outlasts(reservation) and self.respects(reservation)):
            return False
        self._note(reservation)
        return True

    def _outlasts(self, reservation: Reservation) -> bool:
        return reservation.waits_for != AMS and self.ends > self._reservations.horizon(reservation)

    def _note(self, keeper: Reservation) -> None:
        if keeper is not self.keeper:
            self.has_other_keepers = self.has_other_keepers or self.keeper is not None
            self.keeper = keeper
        if keeper.lends:
            self.lent_until = max(self.lent_until, self._reservations.horizon(keeper))
            self.changes_at = min(self.changes_at, keeper.start)

    def leaves_free(self, leaf: QueueUsage, size: Vector) -> bool:
        """It notes the last who keeps some."""
        keeping, own = self._reservations.keeping_more.get(leaf.partition), self.own
        if not keeping or (own is not None and own.has_its_room()):
            return True
        free = leaf.partition.total.minus(self.of_queue(leaf.root()))
        kept, self.keeper = kept_from(self.standing(), keeping, free.minus(size))
        return leaf.calculator.is_left_beside(size, kept, free)

    def keeper_of(self, pool: object) -> Reservation | None:
        """A reservation that keeps some of the pool from it."""
        if isinstance(pool, Partition):
            return self.keeper
        return None if self.kept(pool) is ZERO else self.keeper

    def needed(self, pool: object, of_ams: bool) -> Vector:
        """All that those ahead of it need, among those who wait for AMs or among the others."""
        entries, total = self._reservations.by_pool.get(pool), ZERO
        if entries is None:
            return total
        for kept in entries:
            reservation = kept.reservation
            if (reservation.waits_for == AMS) == of_ams and self.respects(reservation):
                total = total.plus(kept.need)
                self.keeper = reservation
        return total

    def may_borrow(self) -> bool:
        """Whether some kept room may be its own, or lent to it."""
        return self.own is not None or self.ends <= self._reservations.latest_start

    def borrows(self, node: Node) -> bool:
        reservations = self._reservations
        for kept in reservations.by_pool[node]:
            reservation = kept.reservation
            if reservation.ask is self.ask or self.ends <= reservations.horizon(reservation):
                return True
        return False
