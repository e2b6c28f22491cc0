"""The node selector: filter the nodes that have room and will do, and pick among them.

The best is a node that the request prefers; then one whose kept room is the request's own or lent
to it, which spares open room for longer work; then any.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import final

from capsched.allocation.candidate import Candidate
from capsched.allocation.packing import Rooms, pack, with_room
from capsched.model.application import Ask, Placement, Places
from capsched.model.assignment import ANYWHERE, ON_NODE, ON_RACK, Start
from capsched.model.cluster import Cluster
from capsched.model.node import KEPT, OPEN, Node, Partition
from capsched.model.vector import ZERO, Vector


@final
class _FreeRooms(Rooms):
    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate

    def nodes(self, ask: Ask) -> Iterator[Node]:
        candidate = self._candidate
        may_borrow = candidate.may_borrow()
        if may_borrow:
            yield from filter(candidate.borrows, with_room(ask, KEPT))
        yield from with_room(ask, OPEN)
        for node in with_room(ask, KEPT):
            if not (may_borrow and candidate.borrows(node)):
                yield node

    def on(self, node: Node) -> Vector:
        return self._candidate.room(node)


def has_room(candidate: Candidate, placement: Placement) -> bool:
    taken: dict[Node, Vector] = {}
    for ask, node in placement:
        size = taken[node] = taken.get(node, ZERO).plus(ask.size)
        if not (node.is_open() and node.partition.calculator.covers(candidate.room(node), size)):
            return False
    return len(placement) > 0 and all(ask.may_run_on(node) for ask, node in placement)


def select_nodes(candidate: Candidate) -> Placement | None:
    """For members that start together: where they have reserved, or else wherever they pack."""
    own = candidate.own
    if own is not None and own.members == candidate.members and has_room(candidate, own.placement):
        return own.placement
    return pack(candidate.members, _FreeRooms(candidate))


@final
class NodeSelector:
    """For single containers in one partition, for as long as room there only shrinks."""

    def __init__(self, cluster: Cluster, partition: Partition, spreads: bool) -> None:
        self._cluster = cluster
        self._partition = partition
        self._spreads = spreads
        self._skips: dict[object, dict[int, int]] = {}  # past the slots that a filter has refused

    def select(self, candidate: Candidate) -> Start | None:
        ask, places = candidate.ask, candidate.ask.places
        if places is not None:
            preferred = self._preferred(candidate, places)
            if preferred is not None or not places.relaxed:
                return preferred
        node = self._kept_node(candidate, True) if candidate.may_borrow() else None
        node = node or self._open_node(ask) or self._kept_node(candidate, False)
        return None if node is None else Start([(ask, node)], ANYWHERE)

    def suits(self, candidate: Candidate, node: Node) -> bool:
        ask = candidate.ask
        if node.partition is not self._partition or not node.is_open():
            return False
        covers = node.partition.calculator.covers
        return (
            covers(node.free, ask.size)
            and ask.tolerates(node)
            and covers(candidate.room(node), ask.size)
        )

    def _preferred(self, candidate: Candidate, places: Places) -> Start | None:
        ask = candidate.ask
        for name in places.nodes:
            node = self._cluster.nodes.get(name)
            if node is not None and self.suits(candidate, node):
                return Start([(ask, node)], ON_NODE)
        if not ask.strict_racks:
            for rack in places.racks:
                for member in self._partition.racks.get(rack, {}):
                    if self.suits(candidate, member):
                        return Start([(ask, member)], ON_RACK)
        return None

    def _kept_node(self, candidate: Candidate, only_to_borrow: bool) -> Node | None:
        partition, size = self._partition, candidate.ask.size
        node = partition.next_with_room(KEPT, size, 0)
        while node is not None:
            if (not only_to_borrow or candidate.borrows(node)) and self.suits(candidate, node):
                return node
            node = partition.next_with_room(KEPT, size, node.slot + 1)
        return None

    def _open_node(self, ask: Ask) -> Node | None:
        """Spreading goes on from the last node used, as heartbeats would."""
        start = self._partition.cursor if self._spreads else 0
        node = self._first_open(ask, start)
        return node if node is not None or start == 0 else self._first_open(ask, 0)

    def _first_open(self, ask: Ask, slot: int) -> Node | None:
        partition = self._partition
        if ask.node_filter is None and not ask.app.blacklist:
            return partition.next_with_room(OPEN, ask.size, slot)
        skips = self._skips.setdefault(
            (ask.shape, ask.node_filter, ask.app.blacklist, ask is ask.app.am), {}
        )
        passed: list[int] = []
        while True:
            while slot in skips:
                passed.append(slot)
                slot = skips[slot]
            node = partition.next_with_room(OPEN, ask.size, slot)
            if node is None or (node.slot not in skips and ask.tolerates(node)):
                break
            passed.append(node.slot)
            slot = skips.get(node.slot, node.slot + 1)
        for refused in passed:
            skips[refused] = len(partition.slots) if node is None else node.slot
        return node
