"""Nodes, the partitions that they form, and the sets of them that requests select."""

from __future__ import annotations

from typing import Final, final

from capsched.model.calculators import Calculator
from capsched.model.demand import Demand
from capsched.model.java import node_hash
from capsched.model.labels import ANY_NODE, RACK, Selector, matches
from capsched.model.room import RoomIndex
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector

DEFAULT_RACK: Final = "/default-rack"
_NO_ROOM: Final = Vector(-1, -1)
_MOST_UNUSED_SETS: Final = 32
_NO_LABELS: Final[dict[str, str]] = {}

# The kinds of room by which a partition finds its nodes
OPEN: Final = 0  # free now, on a node where nothing is reserved
KEPT: Final = 1  # free now, on a node where a reservation keeps some
BESIDE_AMS: Final = 2  # once every task has ended
WHOLE: Final = 3  # once everything has ended
ROOMS: Final = (OPEN, KEPT, BESIDE_AMS, WHOLE)


class Occupant(State):
    """A container, as far as a node knows it."""

    __slots__ = ("position",)

    def __init__(self) -> None:
        self.position = -1  # among its node's containers, while it runs


@final
class Node(State):
    """One machine, and what is on it."""

    def __init__(self, name: str, rack: str, partition: Partition, total: Vector) -> None:
        # What every decision reads comes first, so that it shares a cache line.
        self.partition = partition
        self.free = total.copy()  # below zero where the node shrank under its containers
        self.containers: list[Occupant] = []  # in no order
        self.reserved_container: Occupant | None = None  # which closes it, as in Hadoop
        self.schedulable = True
        self.is_kept = False  # in part, by a reservation
        self.stale_rooms = 0  # so many of ROOMS have changed, and the indexes have yet to be told
        self.slot = -1

        self.name = name
        self.rack = rack
        self.total = total
        self.most = total  # that it has ever been known to hold
        self.ams = ZERO
        self.java_hash = node_hash(name)
        self.own_labels = _NO_LABELS
        self.labels = {RACK: rack}  # with those
        self.selected_in: tuple[NodeSet, ...] = ()

    def add(self, container: Occupant) -> None:
        container.position = len(self.containers)
        self.containers.append(container)

    def remove(self, container: Occupant) -> None:
        last = self.containers.pop()
        if last is not container:
            self.containers[container.position], last.position = last, container.position

    def leave(self, nodes: NodeSet) -> None:
        self.selected_in = tuple([each for each in self.selected_in if each is not nodes])

    def room(self, kind: int) -> Vector | None:
        """None if it offers none of that kind."""
        if not self.schedulable:
            return None
        if kind >= BESIDE_AMS:
            return self.total if kind == WHOLE else self.total.minus(self.ams)
        is_listed = self.reserved_container is None and self.is_kept == (kind == KEPT)
        return self.free if is_listed else None

    def set_labels(self, labels: dict[str, str]) -> None:
        before, self.labels = self.labels, {RACK: self.rack, **labels}
        self.own_labels = labels or _NO_LABELS
        if self.slot >= 0:
            self.partition.relabel(self, before, self.labels)

    def is_open(self) -> bool:
        return self.schedulable and self.reserved_container is None

    def changed(self, last_room: int = KEPT) -> None:
        """Its kinds of room up to that one have changed. Mostly that is just what is free."""
        if self.stale_rooms <= last_room and self.slot >= 0:
            if self.stale_rooms == 0:
                self.partition.note_stale(self)
            self.stale_rooms = last_room + 1


class NodeIndex(State):
    """Some order of a set's nodes. It catches up with their changes only when it is searched."""

    def __init__(self, nodes: list[Node]) -> None:
        self.stale: dict[Node, None] = dict.fromkeys(nodes)

    def forget(self, node: Node) -> None:
        """It has left the set."""
        self.stale.pop(node, None)


@final
class NodeSet(State):
    """The nodes of a partition that match a selector, in the order of their slots."""

    def __init__(self, partition: Partition, selector: Selector) -> None:
        self.partition = partition
        self.selector = selector
        self.positions: dict[Node, int] = {}
        self.indexes: dict[str, NodeIndex] = {}  # by `placement`
        self.cursor = 0  # where the next search begins, if nodes take turns
        self.requests = 0  # that use it
        self._slots: list[Node | None] = []
        self._last_slot = -1
        self._stale: dict[Node, None] = {}
        self._by_room: list[RoomIndex | None] = [None for _ in ROOMS]

    def nodes(self) -> list[Node]:
        return [node for node in self._slots if node is not None]

    def add(self, node: Node) -> None:
        if self.selector:
            node.selected_in += (self,)
        node.changed(WHOLE)
        position = len(self._slots) if self.selector else node.slot
        if position == len(self._slots):
            self._slots.append(node)
        self._slots[position], self.positions[node] = node, position
        if self.selector and node.slot <= self._last_slot:
            self._renumber()
        self._last_slot = max(self._last_slot, node.slot)

    def remove(self, node: Node) -> None:
        position = self.positions.pop(node)
        self._slots[position] = None
        self._stale.pop(node, None)
        node.leave(self)
        for index in self.indexes.values():
            index.forget(node)
        for by_room in self._by_room:
            if by_room is not None:
                by_room.update(position, _NO_ROOM)

    def note_change(self, node: Node) -> None:
        """A selector's set may not be searched again for long, so it only takes note."""
        if self.selector:
            self._stale[node] = None
        else:
            self._update(node, node.stale_rooms)
        if self.indexes:
            for index in self.indexes.values():
                index.stale[node] = None

    def _update(self, node: Node, kinds: int) -> None:
        for kind in range(kinds):
            by_room = self._by_room[kind]
            if by_room is not None:
                by_room.update(self.position(node), _room(node, kind))

    def _renumber(self) -> None:
        nodes = sorted(self.positions, key=slot_of)
        self._slots = list(nodes)
        self.positions = {nodes[position]: position for position in range(len(nodes))}
        self._by_room = [None for _ in ROOMS]

    def next_with_room(self, kind: int, size: Vector, position: int) -> Node | None:
        """The first node at or after `position` that has that kind of room for `size`."""
        tree, at = self._rooms(kind), position
        while True:
            at = tree.first(size, at)
            if at < 0 or at >= len(self._slots):
                return None
            node = self._slots[at]
            if node is not None and node.room(kind) is not None:  # an empty size fits any slot
                return node
            at += 1

    def has_room(self, kind: int, size: Vector) -> bool:
        calculator = self.partition.calculator
        if not calculator.covers(self.most(kind), size):
            return False
        is_on_one_node = not calculator.counts_all and size.memory > 0
        return is_on_one_node or self.next_with_room(kind, size, 0) is not None

    def most(self, kind: int) -> Vector:
        return self._rooms(kind).most()

    def position(self, node: Node) -> int:
        return self.positions[node] if len(self.selector) else node.slot

    def after(self, node: Node) -> int:
        return self.position(node) + 1

    def is_indexed(self, node: Node) -> bool:
        made = [kind for kind in ROOMS if self._by_room[kind] is not None]
        position = self.positions[node]
        return all(self._rooms(kind).room(position).equals(_room(node, kind)) for kind in made)

    def _rooms(self, kind: int) -> RoomIndex:
        if self.partition.stale:
            self.partition.tell_indexes()
        if self.selector and self._stale:
            for node in self._stale:
                self._update(node, len(ROOMS))
            self._stale = {}
        index = self._by_room[kind]
        if index is None:
            index = self._by_room[kind] = RoomIndex(self.partition.calculator)
            for node, position in self.positions.items():
                index.update(position, _room(node, kind))
        return index


@final
class Partition(State):
    """A set of nodes, the subsets that requests select, and the sizes that are asked for."""

    def __init__(
        self, name: str, index: int, calculator: Calculator, hopeful: dict[Partition, None]
    ) -> None:
        self._hopeful = hopeful  # the cluster's
        self.name = name
        self.index = index
        self.calculator = calculator
        self.exclusive = True
        self.total = Vector()
        self.shapes: dict[Shape, int] = {}  # the sizes now asked for, and by how many requests
        self.smallest = Vector()  # no more, in any resource, than any of those
        self.demand = Demand()
        self.has_guarantees = False
        self.stale: list[Node] = []
        self.racks: dict[str, dict[Node, None]] = {}
        self.slots = 0  # ever used
        self._vacant: list[int] = []
        self._labelled: dict[tuple[str, str], dict[Node, None]] = {}
        self._selected: dict[Selector, NodeSet] = {}
        self._unused: dict[Selector, None] = {}  # of those, the longest unused first
        self.all = NodeSet(self, ANY_NODE)

    def nodes(self) -> list[Node]:
        return self.all.nodes()

    def add(self, node: Node) -> None:
        node.slot = self._vacant.pop() if self._vacant else self.slots
        self.slots = max(self.slots, node.slot + 1)
        self.racks.setdefault(node.rack, {})[node] = None
        self.total = self.total.plus(node.total)
        self.all.add(node)
        self.relabel(node, {}, node.labels)

    def remove(self, node: Node) -> None:
        node.schedulable = False
        self.tell_indexes()
        self.relabel(node, node.labels, {})
        self.all.remove(node)
        self._vacant.append(node.slot)
        node.slot = -1
        del self.racks[node.rack][node]
        if not self.racks[node.rack]:
            del self.racks[node.rack]
        self.total = self.total.minus(node.total)

    def relabel(self, node: Node, before: dict[str, str], after: dict[str, str]) -> None:
        for pair in before.items():
            del self._labelled[pair][node]
            if not self._labelled[pair]:
                del self._labelled[pair]
        for pair in after.items():
            self._labelled.setdefault(pair, {})[node] = None
        for selector, nodes in self._selected.items():
            if matches(selector, after) and node not in nodes.positions:
                nodes.add(node)
            elif node in nodes.positions and not matches(selector, after):
                nodes.remove(node)

    def matching(self, selector: Selector) -> list[Node]:
        """By slot. It looks only at the nodes that have the rarest of the labels."""
        if not selector:
            return self.nodes()
        groups = [
            [self._labelled.get((label, v), {}) for v in values] for label, values in selector
        ]
        fewest = min(groups, key=lambda each: sum([len(nodes) for nodes in each]))
        found = [node for nodes in fewest for node in nodes if matches(selector, node.labels)]
        return sorted(found, key=slot_of)

    def select(self, selector: Selector) -> NodeSet:
        """The set follows the nodes until it is given back."""
        if not selector:
            return self.all
        nodes = self._selected.get(selector)
        if nodes is None:
            nodes = self._selected[selector] = NodeSet(self, selector)
            for node in self.matching(selector):
                nodes.add(node)
        self._unused.pop(selector, None)
        nodes.requests += 1
        return nodes

    def give_back(self, nodes: NodeSet) -> None:
        if nodes is self.all:
            return
        nodes.requests -= 1
        if nodes.requests == 0:
            self._unused[nodes.selector] = None
        if len(self._unused) > _MOST_UNUSED_SETS:
            oldest = self._selected.pop(next(iter(self._unused)))
            del self._unused[oldest.selector]
            for node in oldest.positions:
                node.leave(oldest)

    def note_stale(self, node: Node) -> None:
        if not self.stale:
            self._hopeful[self] = None
        self.stale.append(node)

    def give_up_hope(self) -> None:
        """Nothing that is asked for fits, until a node or a request changes."""
        self.tell_indexes()
        self._hopeful.pop(self, None)

    def tell_indexes(self) -> None:
        for node in self.stale:
            self.all.note_change(node)
            for nodes in node.selected_in:
                nodes.note_change(node)
            node.stale_rooms = 0
        self.stale.clear()

    def count_shape(self, shape: Shape, change: int) -> None:
        count = self.shapes.get(shape, 0) + change
        if count == 0:
            del self.shapes[shape]
            return
        if count == change:
            self._hopeful[self] = None
            self.smallest = self.smallest.least(shape.size) if self.shapes else shape.size
        self.shapes[shape] = count

    def most_free(self) -> Vector:
        """Of each resource, on any one node."""
        return self.all.most(OPEN).greatest(self.all.most(KEPT))

    def has_free(self, size: Vector) -> bool:
        """Whether some node has that much free, kept or not."""
        return self.all.has_room(OPEN, size) or self.all.has_room(KEPT, size)


def slot_of(node: Node) -> int:
    return node.slot


def _room(node: Node, kind: int) -> Vector:
    room = node.room(kind)
    return _NO_ROOM if room is None else room
