"""An application's turn, the last step of the walk: start, reserve or skip.

One container and a gang's minimum take the same path. They are checked against the limits, then
given nodes; and if either fails, the first in its leaf's line reserves. Nothing here changes state.
"""

from __future__ import annotations

import math
from typing import Final, cast

from capsched.allocation import prospects
from capsched.allocation.candidate import Candidate, kept_from, right_of
from capsched.allocation.ledger import Ledger
from capsched.allocation.planner import Planner
from capsched.allocation.reservation import (
    AMS,
    BEGUN,
    BORROWING,
    DESERVED,
    OVERDUE,
    TASKS,
    UNRESERVED,
    Plan,
    Reservation,
    Reserve,
    Standing,
    in_leaf,
    line_of,
)
from capsched.allocation.selector import NodeSelector, select_nodes
from capsched.allocation.shortage import Shortage, shortage_shown_by
from capsched.config.schema import SchedulerConfig
from capsched.model.application import App, Ask, Members, total_size
from capsched.model.assignment import Assignment, Obstacle, Offer, Skip, Start
from capsched.model.calculators import Calculator
from capsched.model.expected import expected_run_time
from capsched.model.node import KEPT, OPEN, Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues import limits
from capsched.queues.leaf import LeafQueue
from capsched.queues.users import user_usage_of

_NO_ROOM: Final = Skip(None, -math.inf)
_NOBODY_BEHIND: Final = Skip(None, blocked=ZERO)
_MOST_NODES_SUMMED: Final = 32  # of a reservation; beyond that each size asks for itself


class ContainerAllocator(Offer):
    """An offer of all the nodes of a partition."""

    def __init__(
        self,
        ledger: Ledger,
        config: SchedulerConfig,
        partition: Partition,
        borrowing: bool,
        calculator: Calculator,
    ) -> None:
        super().__init__(partition, borrowing, calculator)
        self.ledger = ledger
        self.cluster = ledger.cluster
        self.config = config
        self.is_dry = False  # only the outcome matters, so no policy is asked for the best node
        self.must_reserve = False  # even if nothing smaller is asked for
        self.changes_at = math.inf  # when work that a reservation turned away may fare better
        self._selector: NodeSelector | None = None
        self._shortage: Shortage | None = None  # the last that was found in this epoch
        self._holder_with_room_behind: Reservation | None = None  # likewise
        self._lender: Reservation | None = None

    def begin_epoch(self) -> None:
        """Room may have grown, so what was learnt of it no longer holds."""
        self.epoch = self.cluster.serial()
        self._selector = self._shortage = self._holder_with_room_behind = None
        self.era = self.ledger.reservations.era() if self.ledger.reservations.all else 0

    def selector(self) -> NodeSelector:
        if self._selector is None:
            self._selector = NodeSelector(self.cluster, self.partition)
        return self._selector

    def assign(self, app: App, headroom: Vector, excess: Vector) -> Assignment:
        app.offered = True
        usage = user_usage_of(app, self.partition).leaf_usage
        holder = in_leaf(usage, TASKS) if self.epoch != 0 else None
        if holder is not None and self._comes_too_late(app, holder):
            return _NOBODY_BEHIND
        if app.awaits_am or app.missing_members > 0:
            # Neither may run as a guest, where it would soon be preempted.
            members = [] if self.borrowing else next_members(app)
            return self._assign(members) if members else _NO_ROOM
        if self.borrowing and app.topology is not None and app.topology.insists:
            return Skip(None)  # a domain lies within one partition
        asked = self.cluster.default_partition if self.borrowing else self.partition
        assignment: Assignment | None = None
        for ask in app.asks:
            if ask.partition is asked and (assignment is None or isinstance(assignment, Skip)):
                is_hopeless = holder is not None and self._is_hopeless(ask, holder)
                assignment = _NO_ROOM if is_hopeless else self._assign([(ask, 1)])
        return assignment or Skip(None)

    # Two common refusals that are soon told. The dry run gives the reason for each.

    def _comes_too_late(self, app: App, holder: Reservation) -> bool:
        """Whether all that is free is kept from it, and from those behind it in its leaf."""
        reservations, partition, leaf = self.ledger.reservations, self.partition, holder.usage
        if holder is self._holder_with_room_behind or self.borrowing or app.has_reservation:
            return False
        if not app.asks or reservations.claims:
            return False
        keeping, least = reservations.keeping_more.get(partition), partition.smallest
        if not keeping or app.asks[0].partition is not partition or not _is_behind(app, holder):
            return False
        if in_leaf(leaf, AMS) is not None or in_leaf(leaf, BEGUN) is not None:
            return False
        may_deserve = leaf.tasks == 0 or limits.stays_within_deserved(leaf, least, leaf.used)
        standing = Standing(app.asks[0], leaf, DESERVED if may_deserve else BORROWING, UNRESERVED)
        spare = partition.total.minus(leaf.root().used).minus(least)
        kept, _ = kept_from(standing, keeping, spare)
        if not partition.calculator.covers(spare, kept.only(least)):
            return True
        self._holder_with_room_behind = holder
        return False

    def _is_hopeless(self, ask: Ask, holder: Reservation) -> bool:
        """Whether no node has room, and it has nothing to reserve."""
        if self.partition.has_free(ask.size):
            return False
        return holder.ask is ask or (self._fitted_beside_ams(ask) and _is_behind(ask.app, holder))

    def _fitted_beside_ams(self, ask: Ask) -> bool:
        """Whether it is known to, since no AM has come and no node or setting has changed."""
        return self.ledger.lasting_ams == 0 or ask.fitted_beside_ams == self._ams_mark()

    def _ams_mark(self) -> int:
        return self.ledger.ams_counted + self.cluster.changes + self.cluster.layout

    def _assign(self, members: Members) -> Assignment:
        candidate = self.candidate(members)
        assignment = self.try_to_start(candidate)
        if not isinstance(assignment, Skip) or assignment.obstacle is None or self.borrowing:
            return assignment
        if self.cluster.now < candidate.changes_at and candidate.ends != math.inf:
            self.changes_at = min(self.changes_at, candidate.changes_at)
        return self._reserve(candidate) or assignment

    def _reservation_of(self, app: App) -> Reservation | None:
        usage = user_usage_of(app, self.partition).leaf_usage
        reservation = in_leaf(usage, TASKS)
        return reservation if reservation is not None and reservation.app is app else None

    def is_kept_for(self, app: App) -> bool:
        return app.has_reservation and not self.borrowing and self._reservation_of(app) is not None

    def lending(self, first: App) -> tuple[Vector, float]:
        reservations = self.ledger.reservations
        reservation = self._lender = self._reservation_of(first)
        if reservation is None:
            return self.partition.most_free(), math.inf
        if reservation.lends and reservation.start > self.cluster.now:
            self.changes_at = min(self.changes_at, reservation.start)
        lent_for = reservations.horizon(reservation) - self.cluster.now
        if len(reservations.all) > 1 or len(reservation.nodes) > _MOST_NODES_SUMMED:
            return self.partition.most_free(), lent_for
        beside = self.partition.all.most(OPEN)
        for node, kept in reservation.nodes.items():
            beside = beside.greatest(node.free.minus(kept.short()))
        return beside, lent_for

    def lends_for(self, size: Vector) -> float:
        partition, reservation = self.partition, self._lender
        if reservation is None or partition.all.next_with_room(OPEN, size, 0) is not None:
            return math.inf
        node, longest = partition.all.next_with_room(KEPT, size, 0), -math.inf
        while node is not None:
            kept = reservation.nodes.get(node)
            if kept is None or partition.calculator.covers(node.free.minus(kept.short()), size):
                return math.inf
            longest = self.ledger.reservations.horizon(reservation) - self.cluster.now
            node = partition.all.next_with_room(KEPT, size, node.slot + 1)
        return longest

    # Starting

    def candidate(self, members: Members) -> Candidate:
        """Only tasks are expected to end, so an AM is only together with them."""
        cluster, run_time = self.cluster, -math.inf
        for ask, _ in members:
            if ask is not ask.app.am:
                run_time = max(run_time, expected_run_time(ask, cluster.history))
        ends = math.inf if run_time < 0.0 else cluster.now + run_time
        candidate = Candidate(self.ledger.reservations, members, ends)
        candidate.is_guest = self.borrowing
        return candidate

    def try_to_start(self, candidate: Candidate) -> Start | Skip:
        outcome = self._place(candidate)
        if candidate.ask is candidate.app.am:
            outcome = self._mind_the_tasks(candidate, outcome)
        if isinstance(outcome, Obstacle):
            if candidate.keeper is not None:
                outcome.kept_for, outcome.kept_until = candidate.keeper.app, candidate.keeper.start
            return Skip(outcome, candidate.lent_until - self.cluster.now)
        return outcome

    def _place(self, candidate: Candidate) -> Start | Skip | Obstacle:
        app, members = candidate.app, candidate.members
        obstacle = None if self.borrowing else limits.first_obstacle(app, members, candidate)
        candidate.keeper = None if obstacle is None else candidate.keeper_of(obstacle.pool)
        if obstacle is not None:
            return obstacle
        found: Start | Skip | None = None
        if self._shortage is None or not self._shortage.stops(candidate):
            found = self._select(candidate)
            if found is None and self.epoch != 0:
                self._shortage = shortage_shown_by(candidate) or self._shortage
        return found or limits.no_room(candidate.usage, "room", total_size(members))

    def _select(self, candidate: Candidate) -> Start | Skip | None:
        app, ask = candidate.app, candidate.ask
        if len(candidate.members) > 1 or (ask is not app.am and app.missing_members > 0):
            return self._select_nodes(candidate)
        if (
            app.topology is None
            or self.borrowing
            or ask is app.am
            or (app.topology.insists and not ask.needs_a_domain())
        ):
            return self.select_node(candidate)
        return self._select_nearby(candidate)

    def select_node(self, candidate: Candidate) -> Start | Skip | None:
        """None if no node has room for the container."""
        return self.selector().select(candidate, self._policy(candidate.app))

    def _policy(self, app: App) -> str | None:
        return None if self.is_dry else cast(LeafQueue, app.queue).placement

    def _select_nodes(self, candidate: Candidate) -> Start | Skip | None:
        placement = select_nodes(candidate, self._policy(candidate.app))
        return None if placement is None else Start(placement)

    def _select_nearby(self, candidate: Candidate) -> Start | Skip | None:
        """A task that chooses its application's domain, or prefers the last one chosen."""
        ask, found = candidate.ask, None
        if ask.beside is not None and ask.places is None:
            found = self.selector().select_among(candidate, ask.beside, self._policy(ask.app))
        return found or self._select_nodes(candidate)

    def _mind_the_tasks(
        self, am: Candidate, outcome: Start | Skip | Obstacle
    ) -> Start | Skip | Obstacle:
        """An AM starts only where its first tasks can follow, or on lent room together with all."""
        app = am.app
        if isinstance(outcome, Start):
            tasks = app.next_tasks()
            if prospects.leaves_room(am, outcome.placement[0][1], tasks):
                return outcome
            outcome = self._am_elsewhere(am, outcome, prospects.first_tasks(app))
        if isinstance(outcome, Obstacle) and am.lent_until > self.cluster.now and app.next_tasks():
            whole = self.candidate(app.with_am([(ask, ask.count) for ask in app.task_asks()]))
            together = self._place(whole) if whole.ends <= am.lent_until else None
            if isinstance(together, Start):
                together.am_ends = whole.ends
                return together
            self.changes_at = min(self.changes_at, am.changes_at)
        return outcome

    def _am_elsewhere(self, am: Candidate, chosen: Start, tasks: Members) -> Start | Obstacle:
        members = am.app.with_am(tasks)
        later = prospects.beside_ams(am, members)
        if isinstance(later, Obstacle):
            return later
        now = select_nodes(Candidate(self.ledger.reservations, members, math.inf), None) or []
        for ask, node in (*chosen.placement, *now, *later):
            is_free = ask is am.ask and self.selector().suits(am, node)
            if is_free and prospects.leaves_room(am, node, tasks):
                return Start([(ask, node)])
        return limits.no_room(am.usage, "ams", total_size(members))

    # Reserving

    def _reserve(self, candidate: Candidate) -> Reserve | None:
        """For the first in line that only running work keeps from starting."""
        app, members, own = candidate.app, candidate.members, candidate.own
        if (own is not None and own.waits_for != AMS) or not self._could_be_passed(candidate):
            return None
        is_first = self._is_first(candidate, TASKS)
        if not is_first and (own is not None or not self._may_wait_for_ams(candidate)):
            return None
        if not is_first and self._fitted_beside_ams(candidate.ask):
            return None
        if app.awaits_am:
            members = app.with_am(prospects.first_tasks(app))
        if self._fits_beside_ams(candidate, members):
            return self._planned(candidate, members) if is_first else None
        if own is not None or not self._may_wait_for_ams(candidate):
            return None
        placement = prospects.on_empty_nodes(app, members)
        if isinstance(placement, Obstacle):
            return None
        return Reserve(self._reservation(members, AMS), Plan(placement, [], math.inf))

    def _fits_beside_ams(self, candidate: Candidate, members: Members) -> bool:
        """An AM is asked anew, since it also leaves room for those who wait for AMs to end."""
        ask, app = candidate.ask, candidate.app
        if ask.fitted_beside_ams == self._ams_mark() and not app.awaits_am:
            return True
        fits = not isinstance(prospects.beside_ams(candidate, members), Obstacle)
        if fits and app.min_member == 0 and not members[-1][0].is_particular():
            ask.fitted_beside_ams = self._ams_mark()
        return fits

    def _could_be_passed(self, candidate: Candidate) -> bool:
        """Where all ask for one container of one size, the order of the walk is enough."""
        app = candidate.app
        if self.must_reserve or app.missing_members > 0 or app.awaits_am:
            return True
        return len(candidate.ask.partition.shapes) > 1

    def _is_first(self, candidate: Candidate, waits_for: int) -> bool:
        holder = in_leaf(candidate.usage, line_of(candidate.app, waits_for))
        if holder is None:
            return True
        standing = candidate.standing()
        if waits_for == TASKS and holder.app.owner is not candidate.app.owner:
            gives_way = holder.is_over_its_share()
            if gives_way != standing.is_over_its_share():
                return gives_way
        return standing.outranks(holder)

    def _may_wait_for_ams(self, candidate: Candidate) -> bool:
        return self.ledger.lasting_ams > 0 and self._is_first(candidate, AMS)

    def _planned(self, candidate: Candidate, members: Members) -> Reserve:
        reservation = self._reservation(members, TASKS)
        planning = Candidate(self.ledger.reservations, members, math.inf)
        planning.own = reservation
        return Reserve(
            reservation, Planner(self.ledger, planning, members, reservation.lends).plan()
        )

    def _reservation(self, members: Members, waits_for: int) -> Reservation:
        lends = self.config.backfill and waits_for == TASKS
        reservation = Reservation(members, waits_for, right_of(members), lends)
        if reservation.older_tasks == 0:
            reservation.right = min(reservation.right, OVERDUE)
        return reservation


def _is_behind(app: App, holder: Reservation) -> bool:
    is_same_user = holder.app.owner is app.owner
    return holder.app.precedes(app) and (is_same_user or not holder.is_over_its_share())


def next_members(app: App) -> Members:
    """What the application would start next: its AM, its gang or one task."""
    return app.with_am([]) or app.next_tasks()
