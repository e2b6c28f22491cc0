"""A whole partition offers its room, and each request in its turn picks a node from the index.

The outcome is what heartbeats give when the best node for each request always reports first.
"""

from __future__ import annotations

from typing import final

from capsched.allocation.offers import ANYWHERE, NEXT_REQUEST, ON_NODE, ON_RACK, RoomOffer
from capsched.model.application import Ask, Places
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.queue import PASSED, PROPOSED
from capsched.queues.usage import LeafUsage


@final
class PartitionOffer(RoomOffer):
    def is_worth_saving_for(self, ask: Ask) -> bool:
        """Hadoop refuses what is larger than every node. Here it waits, in nobody's way."""
        for node in self.partition.slots:
            if node is not None and self.calculator.covers(node.total, ask.size):
                return True
        return False

    def find_place(self, ask: Ask, usage: LeafUsage, headroom: Vector, excess: Vector) -> int:
        node = self._best_node(ask, ask.size)
        if node is None and not self.backfill and self.wants_another(ask):
            node = self._best_node(ask, self.cluster.minimum)  # to reserve
        found = node is not None and self.propose(ask, node, headroom, excess)
        if found and self.fits_limits(ask, usage):
            return PROPOSED
        return PASSED if ask.places is None or ask.places.relaxed else NEXT_REQUEST

    def _best_node(self, ask: Ask, room: Vector) -> Node | None:
        places = ask.places
        if places is not None:
            node = self._preferred_node(ask, places, room)
            if node is not None or not places.relaxed:
                return node
        self.locality = ANYWHERE
        # Hadoop's heartbeats spread containers. Backfilling packs them, to leave whole nodes.
        start = 0 if self.backfill else self.partition.cursor
        node = self._first_suitable(ask, room, start, len(self.partition.slots))
        return node if node is not None or start == 0 else self._first_suitable(ask, room, 0, start)

    def _first_suitable(self, ask: Ask, room: Vector, start: int, stop: int) -> Node | None:
        node = self.partition.next_with_room(room, start)
        while node is not None and node.slot < stop:
            if self._suits(ask, node, room):
                return node
            node = self.partition.next_with_room(room, node.slot + 1)
        return None

    def _preferred_node(self, ask: Ask, places: Places, room: Vector) -> Node | None:
        self.locality = ON_NODE
        for name in places.nodes:
            node = self.cluster.nodes.get(name)
            if node is not None and self._is_candidate(ask, node, room):
                return node
        if not ask.strict_racks:
            self.locality = ON_RACK
            for rack in places.racks:
                for member in self.partition.racks.get(rack, {}):
                    if self._is_candidate(ask, member, room):
                        return member
        return None

    def _is_candidate(self, ask: Ask, node: Node, room: Vector) -> bool:
        return (
            node.partition is self.partition
            and node.is_open()
            and self.calculator.covers(node.room(), room)
            and self._suits(ask, node, room)
        )

    def _suits(self, ask: Ask, node: Node, room: Vector) -> bool:
        if room is not ask.size and not (
            node.held is ZERO and self.calculator.fits(ask.size, node.total)
        ):
            return False
        return ask.tolerates(node)
