"""The node selector: filter the nodes that have room and will do, score them, and pick.

The best is a node that the request prefers; then one whose kept room is the request's own or lent
to it, which spares open room for longer work; then the open one that its queue's `placement` ranks
first; then any.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, cast, final

from capsched.allocation.binpacking import LeastFragmenting
from capsched.allocation.candidate import Candidate
from capsched.allocation.fitting import Rooms, Scoring, is_allowed, with_room
from capsched.allocation.spreading import EmptiestFirst, spread
from capsched.allocation.topology import fit, fit_closely
from capsched.model.application import Ask, Placement, Places
from capsched.model.assignment import ANYWHERE, ON_NODE, ON_RACK, Start
from capsched.model.cluster import Cluster
from capsched.model.node import KEPT, OPEN, Node, NodeSet, Partition
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector
from capsched.queues.queue import Queue

_MOST_REFUSED: Final = 32  # of the best nodes, by a filter, before any that it accepts will do
_BEYOND_ALL: Final = 2**40


def best_open(nodes: NodeSet, size: Vector, policy: str, most: int) -> list[Node]:
    """Up to `most` open nodes with room, as that policy ranks them."""
    if nodes.partition.stale:
        nodes.partition.tell_indexes()
    index = nodes.indexes.get(policy)
    if index is None:
        index = nodes.indexes[policy] = (
            LeastFragmenting(nodes) if policy == "pack" else EmptiestFirst(nodes)
        )
    return cast(Scoring, index).best(size, most)


@final
class _FreeRooms(Rooms):
    def __init__(self, candidate: Candidate, policy: str | None) -> None:
        self._candidate = candidate
        self._policy = policy
        self._most = sum([count for _, count in candidate.members]) + _MOST_REFUSED

    def nodes(self, ask: Ask) -> Iterator[Node]:
        candidate = self._candidate
        first = dict.fromkeys(_named(ask))
        yield from first
        if candidate.may_borrow():
            for node in with_room(ask, KEPT):
                if candidate.borrows(node) and node not in first:
                    first[node] = None
                    yield node
        if self._policy is not None:
            for node in best_open(ask.nodes, ask.size, self._policy, self._most):
                if node not in first and ask.may_run_on(node):  # a filter may be slow
                    first[node] = None
                    yield node
        for kind in (OPEN, KEPT):
            for node in with_room(ask, kind):
                if node not in first:
                    yield node

    def on(self, node: Node) -> Vector:
        return self._candidate.room(node)

    def ran_out(self, placed: int) -> None:
        self._candidate.fitting = placed


def _named(ask: Ask) -> list[Node]:
    """The open nodes that the request prefers."""
    if ask.places is None:
        return []
    known = cast(Queue, ask.app.queue).cluster.nodes
    named = [known[name] for name in ask.places.nodes if name in known]
    return [node for node in named if node.is_open() and is_allowed(ask, node)]


def has_room(candidate: Candidate, placement: Placement) -> bool:
    taken: dict[Node, Vector] = {}
    for ask, node in placement:
        size = taken[node] = taken.get(node, ZERO).plus(ask.size)
        if not (node.is_open() and node.partition.calculator.covers(candidate.room(node), size)):
            return False
    return len(placement) > 0 and all(ask.may_run_on(node) for ask, node in placement)


def select_nodes(candidate: Candidate, policy: str | None) -> Placement | None:
    """For members that start together: the closest place, else the reserved one, else the best."""
    own, members, topology = candidate.own, candidate.members, candidate.app.topology
    rooms = _FreeRooms(candidate, policy)
    is_choosing = topology is not None and (members[-1][0].needs_a_domain() or not topology.insists)
    if topology is not None and is_choosing and (close := fit_closely(members, rooms, topology)):
        return close
    if own is not None and own.members == members and has_room(candidate, own.placement):
        return own.placement
    if is_choosing:
        return None
    return (spread(members, rooms) if policy == "spread" else None) or fit(members, rooms)


@final
class NodeSelector(State):
    """For single containers in one partition, for as long as room there only shrinks."""

    def __init__(self, cluster: Cluster, partition: Partition) -> None:
        self._cluster = cluster
        self._partition = partition
        self._skips: dict[object, dict[int, int]] = {}  # past the nodes that a filter has refused

    def select(self, candidate: Candidate, policy: str | None) -> Start | None:
        ask, places = candidate.ask, candidate.ask.places
        if places is not None:
            preferred = self._preferred(candidate, places)
            if preferred is not None or not places.relaxed:
                return preferred
        nodes = ask.nodes if ask.partition is self._partition else self._partition.all
        return self.select_among(candidate, nodes, policy)

    def select_among(
        self, candidate: Candidate, nodes: NodeSet, policy: str | None
    ) -> Start | None:
        ask = candidate.ask
        node = self._kept_node(candidate, nodes, True) if candidate.may_borrow() else None
        node = (
            node or self._open_node(ask, nodes, policy) or self._kept_node(candidate, nodes, False)
        )
        return None if node is None else Start([(ask, node)], ANYWHERE)

    def suits(self, candidate: Candidate, node: Node) -> bool:
        ask = candidate.ask
        if node.partition is not self._partition or not node.is_open():
            return False
        calculator = node.partition.calculator
        return (
            calculator.covers(node.free, ask.size)
            and ask.tolerates(node)
            and calculator.covers(candidate.room(node), ask.size)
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

    def _kept_node(self, candidate: Candidate, nodes: NodeSet, only_to_borrow: bool) -> Node | None:
        size = candidate.ask.size
        node = nodes.next_with_room(KEPT, size, 0)
        while node is not None:
            if (not only_to_borrow or candidate.borrows(node)) and self.suits(candidate, node):
                return node
            node = nodes.next_with_room(KEPT, size, nodes.after(node))
        return None

    def _open_node(self, ask: Ask, nodes: NodeSet, policy: str | None) -> Node | None:
        """Without a policy, nodes take turns, as they would by heartbeats."""
        is_choosy = (
            ask.node_filter is not None
            or bool(ask.app.blacklist)
            or (bool(ask.selector) and not nodes.selector)
        )
        if policy is not None:
            best = best_open(nodes, ask.size, policy, 1)
            if not best or not is_choosy or ask.tolerates(best[0]):
                return best[0] if best else None
            for each in best_open(nodes, ask.size, policy, _MOST_REFUSED):
                if ask.tolerates(each):
                    return each
        start = 0 if policy == "pack" else nodes.cursor
        node = self._first_open(ask, nodes, start, is_choosy)
        return (
            node if node is not None or start == 0 else self._first_open(ask, nodes, 0, is_choosy)
        )

    def _first_open(self, ask: Ask, nodes: NodeSet, start: int, is_choosy: bool) -> Node | None:
        if not is_choosy:
            return nodes.next_with_room(OPEN, ask.size, start)
        kind = (
            nodes,
            ask.shape,
            ask.selector,
            ask.node_filter,
            ask.app.blacklist,
            ask is ask.app.am,
        )
        skips, position = self._skips.setdefault(kind, {}), start
        passed: list[int] = []
        while True:
            while position in skips:
                passed.append(position)
                position = skips[position]
            node = nodes.next_with_room(OPEN, ask.size, position)
            position = _BEYOND_ALL if node is None else nodes.position(node)
            if node is None or (position not in skips and ask.tolerates(node)):
                break
            passed.append(position)
            position = skips.get(position, position + 1)
        for refused in passed:
            skips[refused] = position
        return node
