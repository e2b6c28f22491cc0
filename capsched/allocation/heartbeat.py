"""One node offers its room, as in Hadoop. A request that prefers others may let it pass."""

from __future__ import annotations

from typing import final

from capsched.allocation.gangs import Gangs
from capsched.allocation.offers import ANYWHERE, NEXT_REQUEST, ON_NODE, ON_RACK, RoomOffer
from capsched.config.schema import Locality
from capsched.model.application import Allocation, Ask, Places
from capsched.model.calculators import Calculator
from capsched.model.cluster import Cluster
from capsched.model.java import float32, ratio32
from capsched.model.node import Node
from capsched.model.vector import Vector
from capsched.queues.queue import PASSED, PROPOSED
from capsched.queues.usage import LeafUsage


@final
class NodeOffer(RoomOffer):
    def __init__(
        self, cluster: Cluster, gauge: Calculator, gangs: Gangs, locality: Locality
    ) -> None:
        super().__init__(cluster, gauge, gangs)
        self._node_delay = locality.node_delay
        self._rack_delay = locality.rack_additional_delay
        self._rack_resets = locality.rack_full_reset

    def find_place(self, ask: Ask, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        node = self.node
        assert node is not None
        if ask.partition.index == 0:
            ask.missed_default_partition += 1
        if self.borrowing_partition and ask.missed_default_partition < len(self.cluster.nodes):
            return PASSED  # the default partition has the first chance
        if not ask.tolerates(node):
            return PASSED
        ask.opportunities += 1
        self.locality = self.closeness(ask, node, False)
        if self.locality == NEXT_REQUEST:
            ask.opportunities -= 1
            return NEXT_REQUEST
        if self.locality < 0 or not self.propose(ask, node, headroom, excess):
            return self._forgo(ask)
        if self.locality == ON_NODE or (self.locality == ON_RACK and self._rack_resets):
            ask.opportunities = 0
        if node.partition.index == 0:
            ask.missed_default_partition = 0
        return PROPOSED

    def _forgo(self, ask: Ask) -> int:
        """A request that cannot be relaxed leaves the node to the application's next one."""
        if ask.places is not None and not ask.places.relaxed:
            ask.opportunities -= 1
            return NEXT_REQUEST
        return PASSED

    def closeness(self, ask: Ask, node: Node, reserved: bool) -> int:
        """How close the node is, if the request accepts that by now; else -1 or NEXT_REQUEST."""
        places = ask.places
        if places is None:
            return ANYWHERE
        nodes = len(self.cluster.nodes)
        if node.name in places.rackless and node.name in places.nodes:
            return ON_NODE
        if node.rack in places.racks:
            if node.name in places.nodes:
                return ON_NODE
            if ask.strict_racks:
                return NEXT_REQUEST
            if ask.opportunities > min(nodes, self._node_delay):
                return ON_RACK
        if not places.relaxed:
            return NEXT_REQUEST
        return ANYWHERE if reserved or self._has_waited_out_racks(ask, places, nodes) else -1

    def _has_waited_out_racks(self, ask: Ask, places: Places, nodes: int) -> bool:
        named = len(places.nodes) + len(places.racks)
        if named == 0:
            return True
        if self._rack_delay > -1:
            return ask.opportunities > min(nodes, self._node_delay + self._rack_delay)
        patience = float32(float32(float(ask.count)) * min(ratio32(named, nodes), 1.0))
        return ask.opportunities > min(float(nodes), patience)

    def may_fulfil(self, reservation: Allocation) -> bool:
        """Whether the reserved node has made room. If not, the request has waited once more."""
        ask, node = reservation.ask, reservation.node
        if not ask.tolerates(node):
            return False
        ask.opportunities += 1
        self.locality = self.closeness(ask, node, True)
        if self.locality == NEXT_REQUEST or not self.calculator.fits(ask.size, node.total):
            return False
        if not self.calculator.covers(node.room(), ask.size):
            ask.re_reservations += 1
            return False
        return self.gauge.fits(ask.size, node.free)
