"""Fitting several containers onto nodes at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, final

from capsched.model.application import Ask, Members, Placement
from capsched.model.node import Node, NodeIndex
from capsched.model.vector import Vector

MOST_STEPS: Final = 5000  # of the exhaustive search, after first-fit has failed


class Scoring(NodeIndex):
    """A `placement` policy's order of the open nodes in one set."""

    def best(self, size: Vector, most: int) -> list[Node]:
        """Up to `most` that have room, the best first."""
        raise NotImplementedError


class Rooms:
    """The nodes that a packing may use, and how much of each."""

    def nodes(self, ask: Ask) -> Iterator[Node]:
        """Those that the request may run on and that may have room for it, the best first."""
        raise NotImplementedError

    def on(self, node: Node) -> Vector:
        raise NotImplementedError

    def ran_out(self, placed: int) -> None:
        """First fit has seen all the nodes, and found room for only so many."""


@final
class GivenRooms(Rooms):
    """Just these, in this order."""

    def __init__(self, rooms: dict[Node, Vector]) -> None:
        self._rooms = rooms

    def nodes(self, ask: Ask) -> Iterator[Node]:
        for node, room in self._rooms.items():
            if ask.partition.calculator.covers(room, ask.size) and is_allowed(ask, node):
                yield node

    def on(self, node: Node) -> Vector:
        return self._rooms[node]


def with_room(ask: Ask, kind: int) -> Iterator[Node]:
    """The nodes that the request may run on, and that have that kind of room for it."""
    nodes = ask.nodes
    node = nodes.next_with_room(kind, ask.size, 0)
    while node is not None:
        if ask.may_run_on(node):
            yield node
        node = nodes.next_with_room(kind, ask.size, nodes.after(node))


def is_allowed(ask: Ask, node: Node) -> bool:
    return node.partition is ask.partition and ask.may_run_on(node)


def hardest_first(members: Members) -> Members:
    """Those with the fewest nodes to choose from, and among them the largest."""

    return sorted(members, key=_ease) if len(members) > 1 else members


def _ease(member: tuple[Ask, int]) -> tuple[int, bool, float]:
    ask, partition = member[0], member[0].partition
    is_free = ask.node_filter is None and (ask.places is None or ask.places.relaxed)
    share = partition.calculator.dominant_share(partition.total, ask.size)
    return len(ask.nodes.positions), is_free, -share


def first_fit(members: Members, rooms: Rooms) -> Placement | None:
    """First fit, the hardest first; and if members of several sizes fail so, a search."""
    placement: Placement = []
    left: dict[Node, Vector] = {}
    for ask, wanted in hardest_first(members):
        count = wanted
        for node in rooms.nodes(ask):
            room = left[node] if left and node in left else rooms.on(node)
            fitting = ask.partition.calculator.how_many(room, ask.size, count)
            if len(members) > 1:
                left[node] = room.minus(ask.size.times(fitting))
            for _ in range(fitting):
                placement.append((ask, node))
            count -= fitting
            if count == 0:
                break
        if count > 0:
            rooms.ran_out(len(placement))
            return _search(members, rooms) if len(placement) > 0 and len(members) > 1 else None
    return placement


def _enough_nodes(members: Members, rooms: Rooms) -> dict[Ask, dict[Node, None]] | None:
    """No packing needs more nodes for a request than there are members. None if too few fit."""
    found: dict[Ask, dict[Node, None]] = {ask: {} for ask, _ in members}
    enough = sum([count for _, count in members])
    for ask, count in members:
        fitting = 0
        for node in rooms.nodes(ask):
            here = ask.partition.calculator.how_many(rooms.on(node), ask.size, count)
            if here > 0:
                found[ask][node] = None
                fitting += here
            if len(found[ask]) == enough:
                break
        if fitting < count:
            return None
    return found


def _search(members: Members, rooms: Rooms) -> Placement | None:
    """Backtracking, for members of different sizes. Equal members take nodes in order."""
    usable = _enough_nodes(members, rooms)
    if usable is None:
        return None
    asks = [ask for ask, count in hardest_first(members) for _ in range(count)]
    nodes = list({node: None for own in usable.values() for node in own})
    left = [rooms.on(node).copy() for node in nodes]
    chosen: list[int] = []
    start = 0
    for _ in range(MOST_STEPS + len(asks)):
        ask = asks[len(chosen)]
        calculator, index = ask.partition.calculator, start
        while index < len(nodes) and not (
            calculator.covers(left[index], ask.size) and nodes[index] in usable[ask]
        ):
            index += 1
        if index < len(nodes):
            left[index].subtract(ask.size)
            chosen.append(index)
            if len(chosen) == len(asks):
                return [(asks[position], nodes[chosen[position]]) for position in range(len(asks))]
            start = index if asks[len(chosen)] is ask else 0
        elif chosen:
            index = chosen.pop()
            left[index].add(asks[len(chosen)].size)
            start = index + 1
        else:
            break
    return None
