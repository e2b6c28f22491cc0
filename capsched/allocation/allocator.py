"""The top of the walk, in its two forms: one node's heartbeat, or all that can be placed."""

from __future__ import annotations

import math
from typing import Final, final

from capsched.allocation import prospects
from capsched.allocation.containers import ContainerAllocator, next_members
from capsched.allocation.heartbeat import HeartbeatAllocator
from capsched.allocation.ledger import Ledger
from capsched.allocation.reservation import TASKS, Reservation, Reserve, ReserveContainer, in_leaf
from capsched.allocation.review import Review
from capsched.allocation.selector import has_room
from capsched.model.application import App, Ask, reserved_on
from capsched.model.assignment import ANYWHERE, SKIPPED, Assignment, Skip, Start
from capsched.model.cluster import Cluster
from capsched.model.node import Node, Partition
from capsched.model.state import State
from capsched.model.timers import Timer
from capsched.queues import limits
from capsched.queues.leaf import leaf_of
from capsched.queues.queue import LeafUsage
from capsched.queues.tree import QueueTree

_MOST_SHAPES_PROBED: Final = 32  # beyond that, a walk is the cheaper way to know


@final
class Allocator(State):
    """Walks the queues, and has the ledger commit what comes back."""

    def __init__(self, tree: QueueTree, ledger: Ledger) -> None:
        self._tree = tree
        self._cluster = ledger.cluster
        self._ledger = ledger
        self._reservations = ledger.reservations
        self.review = Review(ledger)
        self.passes = 0  # over the queues or the claims, so far
        self._settled_at = -1  # the version
        self._settled_time = 0.0
        self._reserved: dict[Ask, None] = {}  # in this call, beside another that may now move
        self._changes_at = math.inf
        self._alarm: Timer | None = None
        self.heartbeat: HeartbeatAllocator | None = None  # the offer of the last one
        self._heard_at = -1  # the version, as the last heartbeat began

    def _walk(self, offer: ContainerAllocator) -> Assignment:
        root = self._tree.root
        asked = self._cluster.default_partition if offer.borrowing else offer.partition
        if not root.usages[asked.index].ready.items:
            return SKIPPED
        self.passes += 1
        return root.assign_containers(root.usages[offer.partition.index], asked.total, offer)

    def _offer(self, partition: Partition, borrowing: bool) -> ContainerAllocator:
        calculator = self._cluster.per_resource
        return ContainerAllocator(self._ledger, self._tree.config, partition, borrowing, calculator)

    def dry_run(self, app: App) -> Start | Skip:
        """What the walk would decide at this application's turn. Nothing changes."""
        members = next_members(app)
        offer = self._offer(members[0][0].partition, False)
        offer.is_dry = True
        return offer.try_to_start(offer.candidate(members))

    # All at once

    def schedule(self) -> None:
        """Start all that may start.

        This ends. A round is repeated only if it started a container, or if a request reserved for
        the first time in this call. Each start uses up a request, and the call makes none. Within a
        round, a walk is repeated only after a start, the one review that follows it, or a
        reservation. In between no order changes, and a leaf's reservation passes only to an earlier
        request, away from a user over the limit, or from waiting for AMs to waiting for tasks.
        """
        cluster, ledger = self._cluster, self._ledger
        has_aged = self._settled_time != cluster.now and len(self._reservations.all) > 0
        if self._settled_at == cluster.version and not has_aged:  # time moves only reservations
            return
        cluster.by_heartbeats, cluster.looked_at, self._changes_at = False, cluster.now, math.inf
        if ledger.reserved_containers:
            for container in list(ledger.reserved_containers):
                ledger.unreserve(container)
        if self._hand_out() and self._serve_the_passed_over():
            self._hand_out()
        self._set_alarm(self._changes_at)
        self._settled_at, self._settled_time = cluster.version, cluster.now

    def _set_alarm(self, due: float) -> None:
        if (math.inf if self._alarm is None else self._alarm.due) != due:
            cluster = self._cluster
            cluster.timers.stop(self._alarm)
            self._alarm = None if due == math.inf else cluster.timers.start(_Alarm(due, cluster))

    def _hand_out(self) -> bool:
        """Returns whether anything started."""
        started, cluster = self._ledger.started, self._cluster
        at_first, hopeful = len(started), cluster.hopeful
        while True:
            before, reserved_before = len(started), len(self._reserved)
            is_shared = len(cluster.partitions) > 1 or len(self._reservations.claims) > 0
            self._start_claims()
            for partition in sorted(hopeful, key=_index) if len(hopeful) > 1 else list(hopeful):
                self._fill(partition, False)
            for partition in cluster.lending:
                if before == len(started):
                    self._fill(partition, True)  # only what nobody else wants is lent
            if reserved_before == len(self._reserved) and (before == len(started) or not is_shared):
                break
        if self._reserved:
            self._reserved = {}
        return len(started) > at_first

    def _fill(self, partition: Partition, borrowing: bool) -> None:
        """Until a walk that knows nothing of earlier ones finds nothing."""
        asked = self._cluster.default_partition if borrowing else partition
        if not _could_place(partition, asked):
            if not borrowing:
                partition.give_up_hope()
            return
        offer, reservations = self._offer(partition, borrowing), self._reservations
        self._review(offer)
        starts, is_afresh = 0, True
        while not (isinstance(assignment := self._walk(offer), Skip) and is_afresh):
            changes = reservations.changes
            self._ledger.commit(assignment)
            if isinstance(assignment, Reserve) and len(reservations.all) > 1:
                self._reserved[assignment.reservation.ask] = None
            if not _could_place(partition, asked):
                break
            if isinstance(assignment, Reserve):
                offer.begin_epoch()
                continue
            starts += 1  # after the first, the next walk is most often the last
            is_afresh = (
                starts == 1 or changes != reservations.changes or isinstance(assignment, Skip)
            )
            if is_afresh:
                self._review(offer)
        self._changes_at = min(self._changes_at, offer.changes_at)

    def _review(self, offer: ContainerAllocator) -> None:
        if self._reservations.all:
            self.review.run()
        offer.begin_epoch()

    def _serve_the_passed_over(self) -> bool:
        """In each call, one waiting leaf may reserve out of turn if the walk never reaches it."""
        usage = self._ledger.next_waiting_leaf()
        if usage is None or usage.tasks > 0 or not usage.accessible:
            return False
        usage.passed_over += 1
        is_reserved = in_leaf(usage, TASKS) is not None
        if usage.passed_over < 2 or is_reserved or not self._is_promoted(usage):
            return False
        leaf, offer = leaf_of(usage.asking.items[0]), self._offer(usage.partition, False)
        offer.must_reserve = True
        assignment = leaf.assign_containers(usage, leaf.available, offer)
        if isinstance(assignment, Skip):
            return False
        self._ledger.commit(assignment)
        return True

    def _is_promoted(self, usage: LeafUsage) -> bool:
        """Under a fair-share parent, a queue is meant to wait to make up for its past use."""
        if not usage.asking.items:
            return False
        waited = self._cluster.now - min([app.waiting_since for app in usage.asking.items])
        above = usage.queue.lineage()[1:]
        return all(q.past_use is None or waited >= q.config.promote_after for q in above)

    def _start_claims(self) -> None:
        """Room that was freed for a claim is its own, whoever's turn it is."""
        if not self._reservations.claims:
            return
        self.passes += 1
        for claim in list(self._reservations.claims):
            if claim in self._reservations.claims:
                self._start_claim(claim)

    def _start_claim(self, claim: Reservation) -> None:
        ledger = self._ledger
        candidate = self._offer(claim.ask.partition, False).candidate(claim.members)
        candidate.own = claim
        if not has_room(candidate, claim.placement):
            return
        if prospects.strands_its_tasks(self._reservations, claim.placement):
            return  # another AM has come in their way, so the next round claims for them too
        obstacle = limits.first_obstacle(claim.app, claim.members, candidate)
        for reserved in list(ledger.reserved_containers):  # they give way to a claim
            if obstacle is not None and obstacle.queue in leaf_of(reserved.app).lineage():
                ledger.unreserve(reserved)
                obstacle = limits.first_obstacle(claim.app, claim.members, candidate)
        if obstacle is None:
            ledger.commit(Start(claim.placement))

    # Heartbeats

    def node_update(self, node: Node) -> None:
        """Hadoop's rules for one heartbeat: its reserved container, or a few assignments."""
        offer, cluster = self.heartbeat, self._cluster
        if offer is None or offer.config is not self._tree.config:
            offer = self.heartbeat = HeartbeatAllocator(self._ledger, self._tree.config, node)
        offer.turn_to(node)
        cluster.by_heartbeats = not offer.backfill
        has_changed, self._heard_at = self._heard_at != cluster.version, cluster.version
        cluster.looked_at = cluster.now if has_changed else cluster.looked_at
        if has_changed and self._reservations.all:
            self.review.run()
            self._start_claims()
        reserved = reserved_on(node)
        if reserved is None:
            self._assign_on(node, offer)
        elif reserved.ask.count == 0:
            self._ledger.unreserve(reserved)
        elif (locality := offer.fulfilment(reserved)) >= 0:
            self._ledger.fulfil(reserved, locality)
        if offer.changes_at != math.inf:
            alarm = self._alarm
            if alarm is None or not cluster.now < alarm.due <= offer.changes_at:
                self._set_alarm(offer.changes_at)

    def is_idle(self) -> bool:
        """Whether no heartbeat has anything to do, whichever node it comes from."""
        if self._ledger.reserved_containers or self._must_review():
            return False
        return not any(root.ready.items for root in self._tree.root.usages)

    def _must_review(self) -> bool:
        """Whether the next heartbeat has work that Hadoop's does not, whichever its node."""
        cluster, waiting = (
            self._cluster,
            len(self._reservations.all) + len(self._ledger.constrained),
        )
        return self._heard_at != cluster.version and (waiting > 0 or cluster.remembers_use)

    def pass_over(self, node: Node) -> bool:
        """Stand in for a heartbeat, at no walk and at any time, if it would start nothing.

        It would also reserve and release nothing, and count only what this counts.
        """
        offer, reserved = self.heartbeat, reserved_on(node)
        if offer is None or self._must_review():
            return False
        if reserved is not None:
            ask = reserved.ask
            if ask.count == 0 or ask.places or offer.calculator.covers(node.free, ask.size):
                return False
            offer.turn_to(node)
            return offer.fulfilment(reserved) < 0
        return not self._has_minimum(node, offer) or offer.is_refused(node)

    def _has_minimum(self, node: Node, offer: HeartbeatAllocator) -> bool:
        return node.schedulable and offer.calculator.fits(self._cluster.minimum, node.free)

    def _assign_on(self, node: Node, offer: HeartbeatAllocator) -> None:
        most = offer.most_assignments
        assigned = anywhere = failed = 0
        refusals, reservations, cluster = offer.refusals, self._reservations, self._cluster
        while self._has_minimum(node, offer):
            refusals.clear(node.partition)
            assignment = self._walk_for_heartbeat(offer)
            if isinstance(assignment, Skip):
                if not (self._must_review() or reservations.stalled_at == cluster.now):
                    refusals.version = cluster.version  # or else the next may fare better
                return
            # One that fails the last check still uses up its turn, as in Hadoop.
            accepted = offer.passes_last_check(assignment)
            if accepted:
                self._ledger.commit(assignment)
            if isinstance(assignment, ReserveContainer):
                return
            if isinstance(assignment, Start):
                assigned += 1
                anywhere += assignment.locality == ANYWHERE
                # Others wait out their locality delays meanwhile. After that Hadoop loops for ever.
                failed = 0 if accepted else failed + (assignment.locality != ANYWHERE)
                is_over = anywhere >= offer.most_off_switch
                if (
                    is_over
                    or (most != -1 and assigned >= most)
                    or failed > len(self._cluster.nodes)
                ):
                    return

    def _walk_for_heartbeat(self, offer: HeartbeatAllocator) -> Assignment:
        offer.borrowing = False
        assignment = self._walk(offer)
        if isinstance(assignment, Skip) and not offer.partition.exclusive:
            offer.borrowing = True
            return self._walk(offer)
        return assignment


def _index(partition: Partition) -> int:
    return partition.index


def _could_place(partition: Partition, asked: Partition) -> bool:
    """While no size that is asked for fits anywhere, nobody can start and nobody need reserve."""
    if not asked.shapes or not partition.has_free(asked.smallest):
        return False
    if len(asked.shapes) > _MOST_SHAPES_PROBED:
        return True
    return any(
        shape.size is asked.smallest or partition.has_free(shape.size) for shape in asked.shapes
    )


@final
class _Alarm(Timer):
    """A reservation is due. If it does not start, it may lend to those whom it turned away."""

    def __init__(self, due: float, cluster: Cluster) -> None:
        super().__init__(due)
        self._cluster = cluster

    def ring(self) -> None:
        self._cluster.version += 1
