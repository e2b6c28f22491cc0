"""What happens when it is an application's turn: a container, a reservation, or nothing.

An offer only proposes. The allocator commits the proposal once the search has returned.
"""

from __future__ import annotations

from typing import Final

from capsched.allocation import gates
from capsched.allocation.gangs import Gangs
from capsched.allocation.packing import Placement
from capsched.model import reasons
from capsched.model.application import Allocation, App, Ask
from capsched.model.calculators import Calculator
from capsched.model.cluster import Cluster
from capsched.model.java import bucket, float32
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of
from capsched.queues.queue import AT_LIMIT, PASSED, PROPOSED, USER_WAITS, Offer
from capsched.queues.usage import LeafUsage
from capsched.queues.users import user_of

NEXT_REQUEST: Final = 4  # one more outcome, which never leaves this layer

ANYWHERE: Final = 0
ON_RACK: Final = 1
ON_NODE: Final = 2


class RoomOffer(Offer):
    """The rules that hold however the node is chosen."""

    def __init__(self, cluster: Cluster, gauge: Calculator, gangs: Gangs) -> None:
        super().__init__(cluster, gauge)
        self.calculator = cluster.calculator
        self.gangs = gangs
        self.backfill = False

        # The proposal
        self.ask: Ask | None = None
        self.node: Node | None = None
        self.locality = ANYWHERE
        self.reserves = False
        self.instead_of: Allocation | None = None
        self.gang: Placement | None = None

    def try_application(self, app: App, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        self.gang, app.offered = None, True
        hold = self.gangs.outranked_hold(app) if self.gangs.holds.of_gangs else None
        if hold is None:
            return self._try_requests(app, usage, headroom, excess)
        hold.apply(False)
        outcome = self._try_requests(app, usage, headroom, excess)
        hold.apply(hold in self.gangs.holds.all)
        return outcome

    def _try_requests(self, app: App, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        if app.missing_members > 0:
            if not app.awaits_am:
                return self._try_gang(app, usage)
            members = gates.gang_members(app)
            if members is not None and self.gangs.is_hopeless(app, members):
                return PASSED  # its AM would hold room for nothing
        partition = self.cluster.default_partition if self.borrowing_partition else self.partition
        for ask in app.asks:
            if self.borrowing_partition and app.awaits_am:
                return PASSED  # an AM must not run where it would soon be preempted
            if ask.partition is not partition:
                continue
            outcome = self._try_request(ask, usage, headroom, excess)
            if outcome == PROPOSED or (outcome != NEXT_REQUEST and not self.backfill):
                return outcome
        return PASSED

    def _try_request(self, ask: Ask, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        if not self.continue_looking and not self.wants_another(ask):
            return NEXT_REQUEST
        if not (self.gauge.fits(ask.size, headroom) or self._could_trade_up(ask, headroom)):
            if not self.is_worth_saving_for(ask):
                return NEXT_REQUEST
            self.partition.blocker = usage.blocker = ask.app
            return AT_LIMIT
        if self.partition.has_guarantees or self.gangs.holds.all:
            growth = ZERO if ask.reserved_containers else ask.size
            if not self.borrowing_partition and gates.queue_obstacle(usage, growth) is not None:
                return PASSED
        return self.find_place(ask, usage, headroom, excess)

    def _could_trade_up(self, ask: Ask, headroom: Vector) -> bool:
        """Whether the container fits once the application gives up its reservations."""
        if not (self.continue_looking and ask.app.reserved_containers):
            return False
        return self.gauge.fits(ask.size, headroom.plus(ask.app.usage(self.partition).reserved))

    def is_worth_saving_for(self, ask: Ask) -> bool:
        return True

    def find_place(self, ask: Ask, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        raise NotImplementedError

    def propose(self, ask: Ask, node: Node, headroom: Vector, excess: Vector) -> bool:
        """A container if the node has room; else a reservation, if the node is large enough."""
        calculator, size = self.calculator, ask.size
        reserves = not calculator.covers(node.room(), size)
        if reserves and not calculator.fits(size, node.total):
            return False
        to_free = ZERO
        if excess is not ZERO or not self.gauge.fits(size, headroom):
            to_free = self.gauge.greater(self.cluster.total, size.minus(headroom), excess)
        must_free = self.continue_looking and calculator.has_any(to_free)
        wants_another = self.wants_another(ask)
        self.instead_of = None
        if reserves:
            if self.backfill or must_free or not wants_another or node.held is not ZERO:
                return False
        elif must_free or (self.continue_looking and not wants_another):
            if not ask.reserved_containers or (must_free and not calculator.fits(to_free, size)):
                return False
            self.instead_of = _first_in_hash_order(ask)
        self.ask, self.node, self.reserves = ask, node, reserves
        return True

    def wants_another(self, ask: Ask) -> bool:
        """A request that has long waited on its reservations may take more than it needs."""
        reserved = len(ask.reserved_containers)
        if ask.count > reserved or ask.re_reservations == 0:
            return ask.count > reserved
        calculator, largest = self.calculator, leaf_of(ask.app).largest_container()
        bulk = min(
            calculator.ratio(ask.size, largest),
            calculator.ratio(largest.minus(calculator.step), largest),
        )
        waits = float32(float32(float(ask.re_reservations)) / reserved)
        return int(float32(waits * float32(1.0 - bulk))) + ask.count > reserved

    def fits_limits(self, ask: Ask, usage: LeafUsage) -> bool:
        """The last check of a proposal, with the reservation that it gives up taken off."""
        leaf, growth = leaf_of(ask.app), ask.size
        if self.instead_of is not None:
            growth = ZERO
        if not leaf.users.unlimited:
            user = user_of(ask.app)
            used = user.usages[usage.partition.index].used
            limit = leaf.users.weighted(leaf.users.limit(usage, self.borrowing_partition), user)
            if leaf.users.exceeds(
                usage, used if growth is ask.size else used.minus(ask.size), limit
            ):
                return False
        return usage.fits_maximums(growth, self.gauge, self.borrowing_partition)

    def _try_gang(self, app: App, usage: LeafUsage) -> int:
        gangs, members = self.gangs, gates.gang_members(app)
        if self.borrowing_partition or members is None or gangs.is_hopeless(app, members):
            return PASSED
        if gangs.holds.all and gangs.holds.of(app):
            return PASSED  # it has had its turn
        obstacle = gates.obstacle(app, members, True)
        if obstacle is None:
            self.gang = gangs.place(members)
            if self.gang is not None:
                return PROPOSED
            gangs.wait(app, members)
        elif obstacle.code == reasons.USER_LIMIT:
            return USER_WAITS
        elif obstacle.kind == "maximum":
            self.partition.blocker = usage.blocker = app
            return AT_LIMIT
        return PASSED


def _first_in_hash_order(ask: Ask) -> Allocation:
    """Hadoop keeps a request's reservations in a hash table, and gives up the first."""
    first, lowest = ask.reserved_containers[0], -1
    for reservation in ask.reserved_containers:
        position = bucket(reservation.node.java_hash, ask.most_reservations)
        if lowest < 0 or position < lowest:
            first, lowest = reservation, position
    return first
