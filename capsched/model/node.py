"""Nodes, and the partitions that they form."""

from __future__ import annotations

from typing import Final, final

from capsched.model.application import Allocation, App, Shape
from capsched.model.calculators import Calculator
from capsched.model.java import node_hash
from capsched.model.room import RoomIndex
from capsched.model.vector import ZERO, Vector

DEFAULT_RACK: Final = "/default-rack"
_NO_ROOM: Final = Vector(-1, -1)


@final
class Node:
    def __init__(self, name: str, rack: str, partition: Partition, total: Vector) -> None:
        self.name = name
        self.rack = rack
        self.partition = partition
        self.total = total
        self.free = total.copy()  # below zero where the node shrank under its containers
        self.most = total  # that it has ever been known to hold
        self.held = ZERO  # kept for gangs and claims
        self.schedulable = True
        self.containers: dict[Allocation, None] = {}
        self.reserved_container: Allocation | None = None
        self.java_hash = node_hash(name)
        self.slot = -1
        self.stale = False  # in the partition's index

    def room(self) -> Vector:
        """What anyone may take."""
        return self.free if self.held is ZERO else self.free.minus(self.held)

    def is_open(self) -> bool:
        return self.schedulable and self.reserved_container is None

    def changed(self) -> None:
        if not self.stale:
            self.stale = True
            self.partition.stale.append(self)


@final
class Partition:
    """A set of nodes, indexed by free room. The index catches up only when it is searched."""

    def __init__(self, name: str, index: int, calculator: Calculator) -> None:
        self.name = name
        self.index = index
        self.calculator = calculator
        self.exclusive = True
        self.total = Vector()
        self.racks: dict[str, dict[Node, None]] = {}
        self.shapes: dict[Shape, int] = {}  # the sizes now asked for, and by how many requests
        self.has_guarantees = False
        self.blocker: App | None = None  # the last one for whom room under a limit was kept
        self.cursor = 0  # where the next search for a node begins
        self.slots: list[Node | None] = []
        self.stale: list[Node] = []
        self._vacant: list[int] = []
        self._index = RoomIndex(calculator)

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

    def next_with_room(self, size: Vector, slot: int) -> Node | None:
        """The first open node at or after `slot` that has room for `size`."""
        if self.stale:
            self._catch_up()
        while True:
            slot = self._index.first(size, slot)
            if slot < 0 or slot >= len(self.slots):
                return None
            node = self.slots[slot]
            if node is not None and node.is_open():
                return node
            slot += 1

    def indexed_room(self, node: Node) -> Vector:
        self._catch_up()
        return self._index.room(node.slot)

    def _catch_up(self) -> None:
        for node in self.stale:
            node.stale = False
            self._index.update(node.slot, node.room() if node.is_open() else _NO_ROOM)
        self.stale.clear()
