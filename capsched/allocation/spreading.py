"""`placement: spread`: the emptiest node first."""

from __future__ import annotations

import heapq
from itertools import islice
from typing import Final, final

from capsched.allocation.fitting import Rooms, Scoring, hardest_first
from capsched.model.application import Members, Placement
from capsched.model.node import OPEN, Node, NodeSet
from capsched.model.ranking import Ranked, Ranking
from capsched.model.vector import Vector

_PATIENCE: Final = 32  # nodes that are emptier and still too full, after which the index is asked


@final
class _Entry(Ranked):
    def __init__(self, node: Node, line: Ranking[_Entry]) -> None:
        super().__init__(node.slot)
        self.node = node
        self.line = line
        self.load = load_of(node, node.free)


def load_of(node: Node, free: Vector) -> float:
    """The largest share of a resource that is in use."""
    return node.partition.calculator.ratio(node.total.minus(free), node.total)


@final
class EmptiestFirst(Scoring):
    """The open nodes by load, apart by which resources they have at all."""

    def __init__(self, nodes: NodeSet) -> None:
        super().__init__(nodes.nodes())
        self._nodes = nodes
        self._entries: dict[Node, _Entry] = {}
        self._lines: dict[int, Ranking[_Entry]] = {}

    def best(self, size: Vector, most: int) -> list[Node]:
        self._catch_up()
        found: Ranking[_Entry] = Ranking()
        calculator = self._nodes.partition.calculator
        needs = _kinds(calculator.counted(size))
        for kinds, line in self._lines.items():
            taken = passed = 0
            for entry in line.items if needs & kinds == needs else []:
                if calculator.covers(entry.node.free, size):
                    found.add(entry)
                    taken += 1
                else:
                    passed += 1
                if passed == _PATIENCE:
                    return self._among_the_few(size, most)
                if taken == most:
                    break
        return [entry.node for entry in found.items[:most]]

    def _among_the_few(self, size: Vector, most: int) -> list[Node]:
        found: Ranking[_Entry] = Ranking()
        node = self._nodes.next_with_room(OPEN, size, 0)
        while node is not None:
            found.add(self._entries[node])
            node = self._nodes.next_with_room(OPEN, size, self._nodes.after(node))
        return [entry.node for entry in found.items[:most]]

    def _catch_up(self) -> None:
        for node in self.stale:
            self._take_out(node)
            if node.room(OPEN) is not None:
                kinds = _kinds(node.total)
                if kinds not in self._lines:
                    self._lines[kinds] = Ranking()
                entry = self._entries[node] = _Entry(node, self._lines[kinds])
                entry.line.add(entry)
        self.stale = {}

    def _take_out(self, node: Node) -> None:
        if node in self._entries:
            entry = self._entries.pop(node)
            entry.line.remove(entry)

    def forget(self, node: Node) -> None:
        super().forget(node)
        self._take_out(node)


def spread(members: Members, rooms: Rooms) -> Placement | None:
    """Each member on the node that is then the emptiest. None if that leaves one without room."""
    placement: Placement = []
    left: dict[Node, Vector] = {}
    for ask, count in hardest_first(members):
        nodes = list(islice(rooms.nodes(ask), len(left) + count))
        heap = [(load_of(n, left.get(n, n.free)), position) for position, n in enumerate(nodes)]
        heapq.heapify(heap)
        wanted = len(placement) + count
        while heap and len(placement) < wanted:
            position = heapq.heappop(heap)[1]
            node = nodes[position]
            room = left[node] if node in left else rooms.on(node)
            if node.partition.calculator.covers(room, ask.size):
                left[node] = room.minus(ask.size)
                placement.append((ask, node))
                heapq.heappush(heap, (load_of(node, left[node]), position))
        if len(placement) < wanted:
            return None
    return placement


def _kinds(amount: Vector) -> int:
    """A bit for each resource that it has."""
    bits = int(amount.memory > 0) + 2 * int(amount.vcores > 0)
    for index in range(len(amount.others)):
        bits += int(amount.others[index] > 0) << (index + 2)
    return bits
