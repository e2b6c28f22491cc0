"""Moving reservations to where the fit is now expected first, at a cost that follows change."""

from __future__ import annotations

import math
from typing import Final, final

from capsched.allocation import prospects
from capsched.allocation.candidate import Candidate, right_of
from capsched.allocation.containers import next_members
from capsched.allocation.ledger import Ledger
from capsched.allocation.planner import Planner
from capsched.allocation.reservation import AMS, DESERVED, VICTIMS, Plan, Reservation
from capsched.model.assignment import Obstacle
from capsched.model.expected import expected_end
from capsched.model.state import State

# In containers that a plan may look at
_CREDIT_PER_REVIEW: Final = 256
_CREDIT_PER_CHANGE: Final = 8
_MOST_CREDIT: Final = 4096
_ALL_CREDIT: Final = 2**60
_FEW: Final = 128  # running containers, among which each change may matter
_TURNOVER: Final = 16  # among more, one in this many must end between two looks
_MOST_BEHIND: Final = 256  # groups of applications, whose rights a reservation may inherit


@final
class Review(State):
    """Reservations take turns at being planned again. An old plan is safe, if not the best."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._reservations = ledger.reservations
        self._credit = _MOST_CREDIT
        self._round = 0
        self._seen = (0, 0, 0.0)

    def reconsider_all(self) -> None:
        """The cluster has lost room, so some may wait for what will never come."""
        self._credit = _ALL_CREDIT

    def run(self) -> None:
        """Again while one plan has upset another, for as long as the credit lasts."""
        while self._take_turns() and len(self._reservations.all) > 1:
            pass

    def _take_turns(self) -> bool:
        """Returns whether any was reviewed."""
        reservations, cluster = self._reservations, self._ledger.cluster
        seen = (reservations.changes, cluster.changes, cluster.now)
        if seen != self._seen:
            self._credit += _CREDIT_PER_REVIEW + _CREDIT_PER_CHANGE * (seen[0] - self._seen[0])
            self._round, self._seen = self._round + 1, seen
        credit = self._credit
        for reservation in list(reservations.all) if credit > 0 else []:
            is_current = reservation.reviewed_at == self._round and not reservation.is_overtaken
            if reservation.waits_for != VICTIMS and not is_current and self._is_due(reservation):
                reservation.reviewed_at = self._round
                reservations.all[reservation] = reservations.all.pop(reservation)
                cost = self._review(reservation)
                reservation.planned_after, reservation.cost = reservations.changes, cost
                reservation.planned_in = cluster.changes
                self._credit -= cost
                if self._credit <= 0:
                    break
        is_spent, self._credit = self._credit < credit, min(self._credit, _MOST_CREDIT)
        return is_spent

    def _is_due(self, reservation: Reservation) -> bool:
        running, now = self._ledger.running, self._ledger.cluster.now
        ended = self._reservations.changes - reservation.planned_after
        if self._credit > _ALL_CREDIT // 2:
            return True
        if not reservation.lends and running > _FEW:  # it need not know its start to the second
            return ended >= max(running // _TURNOVER, min(2 * reservation.cost, running))
        is_as_planned = (
            ended == 0
            and not reservation.is_overtaken
            and reservation.planned_in == self._ledger.cluster.changes
            and now < reservation.start < math.inf
        )
        return not is_as_planned or any(task.expected_end <= now for task in reservation.awaited)

    def _review(self, reservation: Reservation) -> int:
        """Returns what it cost."""
        app, members, reservations = reservation.app, reservation.members, self._reservations
        right = reservation.right
        reservation.right = min(right, right_of(members))
        if reservation.is_overtaken:
            self._inherit_a_right(reservation)
        cost = sum([count for _, count in members])
        if reservation.waits_for == AMS:
            if reservation.right < right:  # an AM that has a plan may now have to leave it room
                reservations.changes += 1
            self._review_behind_ams(reservation)
            return cost
        candidate = Candidate(reservations, members, math.inf)
        planner = Planner(self._ledger, candidate, members, reservation.lends)
        plan = planner.plan()
        doubtful = plan is None or app.awaits_am
        if doubtful and isinstance(prospects.beside_ams(candidate, members), Obstacle):
            reservations.drop(reservation)
        elif reservation.is_overtaken or not reservation.nodes:
            self._ledger.keep(reservation, plan)
        elif plan is not None:
            self._move_for_a_clear_gain(reservation, plan)
        return cost + len(planner.ending)

    def _inherit_a_right(self, reservation: Reservation) -> None:
        """Those behind it cannot reserve, so it must not starve while one of them is deserved."""
        now = self._ledger.cluster.now
        reservation.first_overtaken = min(reservation.first_overtaken, now)
        if reservation.right > DESERVED and reservation.first_overtaken < now:
            for app in reservation.usage.asking.items[:_MOST_BEHIND]:
                members = next_members(app)
                if members and right_of(members) == DESERVED:
                    reservation.right = DESERVED

    def _review_behind_ams(self, reservation: Reservation) -> None:
        placement = prospects.on_empty_nodes(reservation.app, reservation.members)
        reservation.is_overtaken = False
        if isinstance(placement, Obstacle):
            self._reservations.drop(reservation)
        elif not reservation.nodes:
            self._ledger.keep(reservation, Plan(placement, [], math.inf))

    def _move_for_a_clear_gain(self, reservation: Reservation, plan: Plan) -> None:
        now = self._ledger.cluster.now
        if _is_put_off_by_a_limit(reservation, plan):
            reservation.due = math.inf
        stay = max(
            [expected_end(task, now) for task in reservation.awaited if task.running] or [now]
        )
        if plan.start + self._reservations.doubt(reservation) <= stay:
            self._ledger.keep(reservation, plan)
        else:
            self._reservations.expect(reservation, max(stay, plan.start))


def _is_put_off_by_a_limit(reservation: Reservation, plan: Plan) -> bool:
    """It was on time and no task is late, so the later start is no cause to doubt estimates."""
    if reservation.due < reservation.start or plan.start <= reservation.start:
        return False
    return not any(task.is_late for task in (*reservation.awaited, *plan.ending))
