"""An application's turn when one node reports: Hadoop's RegularContainerAllocator.

A request that prefers other nodes may let this one pass. One that does not fit under its queue's
limit blocks those behind it, and one that does not fit on the node reserves it. Gangs,
applications that keep together, and all under `backfill` take only the first of these rules.
"""

from __future__ import annotations

import math
from typing import Final, final

from capsched.allocation.candidate import Candidate
from capsched.allocation.containers import ContainerAllocator
from capsched.allocation.ledger import Ledger
from capsched.allocation.locality import DECLINED, NEXT_REQUEST, closeness
from capsched.allocation.refusals import Refusals
from capsched.allocation.reservation import ReserveContainer
from capsched.config.schema import SchedulerConfig
from capsched.model.application import NEVER, Allocation, App, Ask
from capsched.model.assignment import ON_NODE, ON_RACK, SKIPPED, Assignment, Skip, Start
from capsched.model.java import bucket, float32
from capsched.model.labels import matches
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues import limits
from capsched.queues.leaf import leaf_of
from capsched.queues.users import user_usage_of

_TRY_THE_NEXT: Final = Skip(None)  # of the application's requests


@final
class HeartbeatAllocator(ContainerAllocator):
    """An offer of one node. It is kept from one heartbeat to the next, with its settings."""

    def __init__(self, ledger: Ledger, config: SchedulerConfig, node: Node) -> None:
        cluster, heartbeat = ledger.cluster, config.heartbeat
        calculator = cluster.per_resource if config.backfill else cluster.calculator
        super().__init__(ledger, config, node.partition, False, calculator)
        self.continue_looking = config.reservations_continue_looking
        self.backfill = config.backfill
        self.most_assignments = (
            heartbeat.maximum_assignments if heartbeat.multiple_assignments else 1
        )
        self.most_off_switch = heartbeat.maximum_offswitch_assignments
        self._locality = config.locality
        self._node = node
        self.refusals = Refusals()
        self.least_delay = NEVER  # the lowest count of missed opportunities that it has raised

    def turn_to(self, node: Node) -> None:
        self._node, self.partition, self._selector = node, node.partition, None
        self.changes_at, self.least_delay = math.inf, NEVER

    def is_refused(self, node: Node) -> bool:
        """Whether the last walk shows that one for this node would find nothing."""
        last = self.refusals
        if last.version != self.cluster.version or last.minds_the_node:
            return False
        if last.partition is not node.partition:
            return False  # a leaf's AM limit goes by what the last walk had to offer it
        for ask in last.too_large:
            if self.calculator.covers(node.free, ask.size):
                return False
        return not any(self.wants_another(ask, 0) for ask in last.reserving)

    def _is_hadoops(self, app: App) -> bool:
        return not self.backfill and app.missing_members <= 0 and app.topology is None

    def is_kept_for(self, app: App) -> bool:
        return self.backfill and super().is_kept_for(app)

    def assign(self, app: App, headroom: Vector, excess: Vector) -> Assignment:
        if not self._is_hadoops(app):
            return super().assign(app, headroom, excess)
        app.offered = True
        asked = self.cluster.default_partition if self.borrowing else self.partition
        for ask in app.asks:
            if self.borrowing and app.awaits_am:
                break  # an AM must not run where it would soon be preempted
            if ask.partition is asked and self._selects(ask):
                assignment = self._assign_container(ask, headroom, excess)
                if assignment is not _TRY_THE_NEXT:
                    return assignment
        return SKIPPED

    def _selects(self, ask: Ask) -> bool:
        if not ask.selector:
            return True
        self.refusals.minds_the_node = True
        return matches(ask.selector, self._node.labels)

    def _assign_container(self, ask: Ask, headroom: Vector, excess: Vector) -> Assignment:
        if not self.continue_looking and not self.wants_another(ask, 0):
            self.refusals.reserving.append(ask)
            return _TRY_THE_NEXT
        if not (self.calculator.fits(ask.size, headroom) or self._could_trade_up(ask, headroom)):
            return Skip(None, blocked=headroom)
        is_kept = self.partition.has_guarantees or bool(self.ledger.reservations.all)
        if is_kept and not self.borrowing and self._is_kept_from(ask):
            return SKIPPED
        locality = self._accept_node(ask)
        if locality < 0:
            return _TRY_THE_NEXT if locality == NEXT_REQUEST else SKIPPED
        assignment = self._propose(ask, locality, headroom, excess)
        if assignment is None:
            return _TRY_THE_NEXT if self._forgo(ask) == NEXT_REQUEST else SKIPPED
        self._reset_delays(ask, locality)
        return assignment

    def _is_kept_from(self, ask: Ask) -> bool:
        """By guarantees and reservations, which Hadoop does not have."""
        user, candidate = user_usage_of(ask.app, ask.partition), self.candidate([(ask, 1)])
        if limits.queue_obstacles(user.leaf_usage, ask.size, candidate):
            return True
        found = limits.user_obstacle(user, ask.size, False, candidate)
        return found is not None and found.kind == "cap"

    def select_node(self, candidate: Candidate) -> Start | Skip | None:
        ask, selector = candidate.ask, self.selector()
        locality = self._accept_node(ask)
        if locality >= 0 and selector.suits(candidate, self._node):
            self._reset_delays(ask, locality)
            return Start([(ask, self._node)], locality)
        if locality >= 0:
            self._forgo(ask)
        if selector.select(candidate, None) is None:
            return None
        self.refusals.minds_the_node = True
        return SKIPPED  # another node will report

    # Locality

    def _accept_node(self, ask: Ask) -> int:
        """How close the node is, if the request accepts that by now. It is one opportunity."""
        nodes = len(self.cluster.nodes)
        if ask.partition.index == 0:
            ask.missed_default_partition += 1
        if self.cluster.lending or ask.is_particular():
            self._note_delays(ask)
        if self.borrowing and ask.missed_default_partition < nodes:
            return DECLINED  # the default partition has the first chance
        if not ask.tolerates(self._node):
            return DECLINED
        ask.opportunities += 1
        locality = closeness(ask, self._node, nodes, self._locality, False)
        if locality == NEXT_REQUEST:
            ask.opportunities -= 1
        return self._forgo(ask) if locality == DECLINED else locality

    def _note_delays(self, ask: Ask) -> None:
        self.refusals.minds_the_node = True
        if self.cluster.lending and ask.partition.index == 0:
            self.least_delay = min(self.least_delay, ask.missed_default_partition)
        if ask.places is not None and ask.places.relaxed and ask.tolerates(self._node):
            self.least_delay = min(self.least_delay, ask.opportunities)

    def _forgo(self, ask: Ask) -> int:
        """A request that cannot be relaxed leaves the node to the application's next one."""
        if ask.places is not None and not ask.places.relaxed:
            ask.opportunities -= 1
            return NEXT_REQUEST
        return DECLINED

    def _reset_delays(self, ask: Ask, locality: int) -> None:
        if locality == ON_NODE or (locality == ON_RACK and self._locality.rack_full_reset):
            ask.opportunities = 0
        if self.partition.index == 0:
            ask.missed_default_partition = 0

    # Reserved containers

    def _room(self, ask: Ask) -> Vector:
        node = self._node
        return self.candidate([(ask, 1)]).room(node) if node.is_kept else node.free

    def _propose(
        self, ask: Ask, locality: int, headroom: Vector, excess: Vector
    ) -> Assignment | None:
        """A container if the node has room; else a reserved one, if the node is large enough."""
        calculator, node, size = self.calculator, self._node, ask.size
        reserves = not calculator.covers(self._room(ask), size)
        to_free = ZERO
        if excess is not ZERO or not calculator.fits(size, headroom):
            to_free = calculator.greater(self.cluster.total, size.minus(headroom), excess)
        must_free = self.continue_looking and calculator.has_any(to_free)
        wants_another = self.wants_another(ask, 0)
        if reserves:
            is_suitable = not node.is_kept and calculator.fits(size, node.total)
            if wants_another and not must_free and is_suitable:
                return ReserveContainer(ask, node, locality)
            self.refusals.too_large.append(ask)
            if not must_free:
                self.refusals.reserving.append(ask)
            return None
        if not must_free and (wants_another or not self.continue_looking):
            return Start([(ask, node)], locality)
        if not ask.reserved_containers or (must_free and not calculator.fits(to_free, size)):
            return None
        return Start([(ask, node)], locality, _first_in_hash_order(ask))

    def _could_trade_up(self, ask: Ask, headroom: Vector) -> bool:
        """Whether the container fits once the application gives up its reserved ones."""
        if not (self.continue_looking and ask.app.reserved_containers):
            return False
        return self.calculator.fits(ask.size, headroom.plus(ask.app.usage(self.partition).reserved))

    def wants_another(self, ask: Ask, more_waits: int) -> bool:
        """A request that has long waited on its reserved containers may take more than it needs."""
        reserved, re_reservations = len(ask.reserved_containers), ask.re_reservations + more_waits
        if ask.count > reserved or re_reservations == 0:
            return ask.count > reserved
        calculator, largest = self.calculator, leaf_of(ask.app).largest_container()
        bulk = min(
            calculator.ratio(ask.size, largest),
            calculator.ratio(largest.minus(calculator.step), largest),
        )
        waits = float32(float32(float(re_reservations)) / reserved)
        return int(float32(waits * float32(1.0 - bulk))) + ask.count > reserved

    def fulfilment(self, reserved: Allocation) -> int:
        """How close the node is, if it has made room. If not, the request has waited once more."""
        ask, node, calculator = reserved.ask, self._node, self.cluster.calculator
        if not ask.tolerates(node):
            return DECLINED
        ask.opportunities += 1
        if ask.places is not None:
            self.least_delay = ask.opportunities
        locality = closeness(ask, node, len(self.cluster.nodes), self._locality, True)
        if locality == NEXT_REQUEST or not calculator.fits(ask.size, node.total):
            return DECLINED
        if not calculator.covers(node.free, ask.size):
            ask.re_reservations += 1
            return DECLINED
        return locality if self.calculator.fits(ask.size, node.free) else DECLINED

    def passes_last_check(self, assignment: Assignment) -> bool:
        """Hadoop's, as it commits: the user again, and every resource at every level."""
        if isinstance(assignment, ReserveContainer):
            ask, trades = assignment.ask, False
        elif isinstance(assignment, Start) and self._is_hadoops(assignment.placement[0][0].app):
            ask, trades = assignment.placement[0][0], assignment.instead_of is not None
        else:
            return True
        user = user_usage_of(ask.app, self.partition)
        return limits.may_commit(user, ask.size, trades, self.borrowing)


def _first_in_hash_order(ask: Ask) -> Allocation:
    """Hadoop keeps a request's reserved containers in a hash table, and gives up the first."""
    first, lowest = ask.reserved_containers[0], -1
    for reserved in ask.reserved_containers:
        position = bucket(reserved.node.java_hash, ask.most_reserved)
        if lowest < 0 or position < lowest:
            first, lowest = reserved, position
    return first
