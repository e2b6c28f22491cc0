"""Nodes, and the partitions that they form."""

from __future__ import annotations

from typing import Final, final

from capsched.model.calculators import Calculator
from capsched.model.java import node_hash
from capsched.model.room import RoomIndex
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.vector import Vector

DEFAULT_RACK: Final = "/default-rack"
_NO_ROOM: Final = Vector(-1, -1)

# The kinds of room by which a partition finds its nodes
OPEN: Final = 0  # free now, on a node where nothing is reserved
KEPT: Final = 1  # free now, on a node where a reservation keeps some
BESIDE_AMS: Final = 2  # once every task has ended
WHOLE: Final = 3  # once everything has ended
ROOMS: Final = (OPEN, KEPT, BESIDE_AMS, WHOLE)


class Occupant(State):
    """A container, as far as a node knows it."""

    __slots__ = ()


@final
class Node(State):
    """One machine, and what is on it."""

    def __init__(self, name: str, rack: str, partition: Partition, total: Vector) -> None:
        self.name = name
        self.rack = rack
        self.partition = partition
        self.total = total
        self.free = total.copy()  # below zero where the node shrank under its containers
        self.most = total  # that it has ever been known to hold
        self.ams = Vector()
        self.schedulable = True
        self.is_kept = False  # in part, by a reservation
        self.containers: dict[Occupant, None] = {}
        self.reserved_container: Occupant | None = None  # which closes it, as in Hadoop
        self.java_hash = node_hash(name)
        self.slot = -1
        self.stale = False  # in the partition's indexes

    def room(self, kind: int) -> Vector | None:
        """None if it offers none of that kind."""
        if not self.schedulable:
            return None
        if kind >= BESIDE_AMS:
            return self.total if kind == WHOLE else self.total.minus(self.ams)
        is_listed = self.reserved_container is None and self.is_kept == (kind == KEPT)
        return self.free if is_listed else None

    def is_open(self) -> bool:
        return self.schedulable and self.reserved_container is None

    def changed(self) -> None:
        if not self.stale:
            self.stale = True
            self.partition.note_stale(self)


@final
class Partition(State):
    """A set of nodes, indexed by room. The indexes catch up only when they are searched."""

    def __init__(
        self, name: str, index: int, calculator: Calculator, hopeful: dict[Partition, None]
    ) -> None:
        self._hopeful = hopeful  # the cluster's
        self.name = name
        self.index = index
        self.calculator = calculator
        self.exclusive = True
        self.total = Vector()
        self.racks: dict[str, dict[Node, None]] = {}
        self.shapes: dict[Shape, int] = {}  # the sizes now asked for, and by how many requests
        self.smallest = Vector()  # no more, in any resource, than any of those
        self.has_guarantees = False
        self.cursor = 0  # where the next search for a node begins, if containers are spread
        self.slots: list[Node | None] = []
        self.stale: list[Node] = []
        self._vacant: list[int] = []
        self._indexes = [RoomIndex(calculator) for _ in ROOMS]

    def nodes(self) -> list[Node]:
        return [node for node in self.slots if node is not None]

    def add(self, node: Node) -> None:
        if self._vacant:
            node.slot = self._vacant.pop()
            self.slots[node.slot] = node
        else:
            node.slot = len(self.slots)
            self.slots.append(node)
        self.racks.setdefault(node.rack, {})[node] = None
        self.total = self.total.plus(node.total)
        node.changed()

    def remove(self, node: Node) -> None:
        node.schedulable = False
        node.changed()
        self._catch_up()
        self.slots[node.slot] = None
        self._vacant.append(node.slot)
        del self.racks[node.rack][node]
        if not self.racks[node.rack]:
            del self.racks[node.rack]
        self.total = self.total.minus(node.total)

    def note_stale(self, node: Node) -> None:
        if not self.stale:
            self._hopeful[self] = None
        self.stale.append(node)

    def count_shape(self, shape: Shape, change: int) -> None:
        count = self.shapes.get(shape, 0) + change
        if count == 0:
            del self.shapes[shape]
            return
        if count == change:
            self._hopeful[self] = None
            self.smallest = self.smallest.least(shape.size) if self.shapes else shape.size
        self.shapes[shape] = count

    def next_with_room(self, kind: int, size: Vector, slot: int) -> Node | None:
        """The first node at or after `slot` that has that kind of room for `size`."""
        if self.stale:
            self._catch_up()
        index = self._indexes[kind]
        while True:
            slot = index.first(size, slot)
            if slot < 0 or slot >= len(self.slots):
                return None
            node = self.slots[slot]
            if node is not None and node.room(kind) is not None:  # an empty size fits any slot
                return node
            slot += 1

    def has_free(self, size: Vector) -> bool:
        """Whether some node has that much free, kept or not."""
        return (
            self.next_with_room(OPEN, size, 0) is not None
            or self.next_with_room(KEPT, size, 0) is not None
        )

    def is_indexed(self, node: Node) -> bool:
        self._catch_up()
        return all(self._indexes[kind].room(node.slot).equals(_room(node, kind)) for kind in ROOMS)

    def _catch_up(self) -> None:
        for node in self.stale:
            node.stale = False
            for kind in range(len(self._indexes)):
                self._indexes[kind].update(node.slot, _room(node, kind))
        self.stale.clear()


def _room(node: Node, kind: int) -> Vector:
    room = node.room(kind)
    return _NO_ROOM if room is None else room
