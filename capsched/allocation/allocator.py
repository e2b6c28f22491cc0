"""The two ways to hand out room: one node's heartbeat, or everything that can be placed."""

from __future__ import annotations

from typing import Final, final

from capsched.allocation.gangs import Gangs
from capsched.allocation.heartbeat import NodeOffer
from capsched.allocation.ledger import Ledger
from capsched.allocation.offers import ANYWHERE, ON_NODE, RoomOffer
from capsched.allocation.search import PartitionOffer
from capsched.config.schema import SchedulerConfig
from capsched.model.application import Allocation, Ask
from capsched.model.node import Node, Partition
from capsched.queues.leaf import leaf_of
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import PROPOSED

_MOST_SHAPES_PROBED: Final = 32  # beyond that, searching the queues is the cheaper way to know


@final
class Allocator:
    """Made anew for each configuration."""

    def __init__(
        self, config: SchedulerConfig, root: ParentQueue, ledger: Ledger, gangs: Gangs
    ) -> None:
        cluster = self._cluster = ledger.cluster
        self._root = root
        self._ledger = ledger
        self._gangs = gangs
        self._backfill = config.backfill
        gauge = cluster.per_resource if config.backfill else cluster.calculator
        self._heartbeat = NodeOffer(cluster, gauge, gangs, config.locality)
        self._search = PartitionOffer(cluster, cluster.per_resource, gangs)
        for offer in (self._heartbeat, self._search):
            offer.backfill = config.backfill
            offer.continue_looking = config.reservations_continue_looking
        heartbeat = config.heartbeat
        self._most = heartbeat.maximum_assignments if heartbeat.multiple_assignments else 1
        self._most_anywhere = heartbeat.maximum_offswitch_assignments
        self._settled_at = -1

    def node_update(self, node: Node) -> None:
        if self._gangs.holds.all:
            self._gangs.retry_holds()
        offer = self._heartbeat
        if node.reserved_container is not None:
            self._review_on_heartbeat(node.reserved_container)
            return
        offer.partition = node.partition
        assigned = anywhere = failed = 0
        while node.schedulable and offer.gauge.fits(self._cluster.minimum, node.free):
            offer.node = node
            if not self._ask_queues(offer, False) and (
                node.partition.exclusive or not self._ask_queues(offer, True)
            ):
                return
            # A proposal that fails the last check still uses up its turn, as in Hadoop.
            accepted = offer.gang is not None or self._passes_last_check(offer)
            if accepted:
                self._commit(offer)
            assigned += 1
            anywhere += offer.locality == ANYWHERE
            if offer.reserves or anywhere >= self._most_anywhere:
                return
            if self._most != -1 and assigned >= self._most:
                return
            # Others wait out their locality delays meanwhile. After that Hadoop loops for ever.
            failed = 0 if accepted else failed + (offer.locality != ANYWHERE)
            if failed > len(self._cluster.nodes):
                return

    def _passes_last_check(self, offer: RoomOffer) -> bool:
        ask = offer.ask
        assert ask is not None
        return offer.fits_limits(ask, leaf_of(ask.app).usage(offer.partition))

    def _review_on_heartbeat(self, reservation: Allocation) -> None:
        if reservation.ask.count == 0:
            self._ledger.unreserve(reservation)
        elif self._heartbeat.may_fulfil(reservation):
            _use_up_place(reservation.ask, reservation.node, self._heartbeat.locality)
            self._ledger.fulfil(reservation)

    def schedule(self) -> None:
        cluster, offer = self._cluster, self._search
        while self._settled_at != cluster.version:
            self._settled_at = cluster.version
            self._review_reservations()
            if self._gangs.holds.all:
                self._gangs.retry_holds()
            must_search, self._ledger.gangs_unseen = self._ledger.gangs_unseen, False
            for partition in cluster.partitions.values():
                self._fill(offer, partition, False, must_search)
            if self._settled_at == cluster.version:  # only what nobody else wants is lent
                for partition in cluster.partitions.values():
                    if not partition.exclusive:
                        self._fill(offer, partition, True, False)

    def _fill(
        self, offer: PartitionOffer, partition: Partition, borrowing: bool, must_search: bool
    ) -> None:
        offer.partition = partition
        offer.search = self._cluster.serial()
        asked = self._cluster.default_partition if borrowing else partition
        while True:
            offer.only_for_gangs = not self._could_place(partition, asked)
            if (offer.only_for_gangs and not must_search) or not self._ask_queues(offer, borrowing):
                return
            releases = self._ledger.releases
            self._commit(offer)
            if offer.node is not None:
                partition.cursor = offer.node.slot + 1
            self._review_reservations()
            if releases != self._ledger.releases:
                offer.search = self._cluster.serial()

    def _could_place(self, partition: Partition, asked: Partition) -> bool:
        if not asked.shapes:
            return False
        if self._gangs.holds.of_gangs and self._gangs.any_outranked(partition):
            return True
        if not self._backfill:
            return partition.next_with_room(self._cluster.minimum, 0) is not None
        if len(asked.shapes) > _MOST_SHAPES_PROBED:
            return True
        return any(partition.next_with_room(shape.size, 0) is not None for shape in asked.shapes)

    def _review_reservations(self) -> None:
        waiting = self._ledger.reservations_to_review
        while waiting:
            node = next(iter(waiting))
            del waiting[node]
            reservation = node.reserved_container
            if reservation is None:
                continue
            ask, calculator = reservation.ask, self._cluster.calculator
            usable = node.schedulable and calculator.fits(ask.size, node.total)
            if ask.count == 0 or not usable or not ask.may_run_on(node):
                self._ledger.unreserve(reservation)
            elif calculator.covers(node.room(), ask.size):
                _use_up_place(ask, node, ON_NODE)
                self._ledger.fulfil(reservation)

    def _ask_queues(self, offer: RoomOffer, borrowing: bool) -> bool:
        root, partition = self._root, offer.partition
        asked = self._cluster.default_partition if borrowing else partition
        if not root.usages[asked.index].ready.items:
            return False
        offer.borrowing_partition = borrowing
        offer.reserves, offer.locality = False, ANYWHERE
        return root.assign_containers(root.usage(partition), asked.total, offer) == PROPOSED

    def _commit(self, offer: RoomOffer) -> None:
        ask, node = offer.ask, offer.node
        if offer.gang is not None:
            self._gangs.start(offer.gang)
        elif ask is not None and node is not None:
            if offer.reserves:
                self._ledger.reserve(ask, node)
            else:
                _use_up_place(ask, node, offer.locality)
                self._ledger.allocate(ask, node, offer.instead_of)


def _use_up_place(ask: Ask, node: Node, locality: int) -> None:
    places = ask.places
    if places is not None and locality != ANYWHERE:
        _count_down(places.racks, node.rack)
        if locality == ON_NODE:
            _count_down(places.nodes, node.name)


def _count_down(counts: dict[str, int], name: str) -> None:
    count = counts.get(name, 0)
    if count > 1:
        counts[name] = count - 1
    elif count == 1:
        del counts[name]
