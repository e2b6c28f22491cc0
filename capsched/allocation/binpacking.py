"""`placement: pack`: the node where a container adds least to fragmentation.

Nodes with nearly the same free room share a bin, and bins are scored once for each size. So the
cost of a choice follows the variety of the nodes, and not their number.
"""

from __future__ import annotations

from typing import Final, final

from capsched.allocation.fitting import Scoring
from capsched.allocation.fragmentation import Fragmentation
from capsched.model.node import OPEN, Node, NodeSet, slot_of
from capsched.model.ranking import Ranked, Ranking
from capsched.model.room import RoomIndex
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.vector import Vector, from_values

_NODE_BITS: Final = 4  # a bin spans a 16th to a 32nd of a node in each resource
_SIZE_BITS: Final = 4  # sizes that agree in so many leading bits share their scores
_MOST_SIZES: Final = 512
_NO_ROOM: Final = Vector(-1, -1)


@final
class _Bin(State):
    """`free` is what its first node had."""

    def __init__(self, node: Node, most: Vector) -> None:
        self.free = node.free.copy()
        self.most = most
        self.count = 0
        self.fragmentation = -1.0  # not yet worked out for the present mix
        self._slots: list[Node] = []
        self._vacant: list[int] = []
        self._rooms = RoomIndex(node.partition.calculator)

    def add(self, node: Node) -> int:
        slot = self._vacant.pop() if self._vacant else len(self._slots)
        if slot == len(self._slots):
            self._slots.append(node)
        self._slots[slot] = node
        self._rooms.update(slot, node.free)
        self.count += 1
        return slot

    def remove(self, slot: int) -> None:
        self._rooms.update(slot, _NO_ROOM)
        self._vacant.append(slot)
        self.count -= 1

    def collect(self, size: Vector, found: list[Node], most: int) -> None:
        slot = self._rooms.first(size, 0)
        while 0 <= slot < len(self._slots) and len(found) < most:
            if self._rooms.room(slot).memory >= 0:
                found.append(self._slots[slot])
            slot = -1 if len(found) == most else self._rooms.first(size, slot + 1)


@final
class _Choice(Ranked):
    """A bin, as one size sees it."""

    def __init__(self, number: int, bin_: _Bin, cost: tuple[int, float]) -> None:
        super().__init__(number)
        self.bin = bin_
        self.tier, self.load = cost


@final
class _Choices(State):
    def __init__(self, size: Vector) -> None:
        self.size = size
        self.least = from_values(
            [_floor(n, n, _SIZE_BITS) for n in size.values(2 + len(size.others))]
        )
        self.ranking: Ranking[_Choice] = Ranking()
        self.scored = 0  # bins


@final
class LeastFragmenting(Scoring):
    """The open nodes in bins. Only the walk may search it, since its order follows its history."""

    def __init__(self, nodes: NodeSet) -> None:
        super().__init__(nodes.nodes())
        self._nodes = nodes
        self._bins: list[_Bin] = []
        self._by_key: dict[int, _Bin] = {}
        self._places: dict[Node, tuple[_Bin, int]] = {}
        self._choices: dict[int, _Choices] = {}
        self._mix: dict[Shape, float] = nodes.partition.demand.mix
        self._total = nodes.partition.total
        self._fragmentation = Fragmentation(nodes.partition)

    def best(self, size: Vector, most: int) -> list[Node]:
        self._catch_up()
        found: list[Node] = []
        for choice in self._choices_for(size).ranking.items:
            if choice.bin.count > 0:
                choice.bin.collect(size, found, most)
                if len(found) == most:
                    break
        return found

    def _choices_for(self, size: Vector) -> _Choices:
        partition, key = self._nodes.partition, 1
        if self._mix is not partition.demand.mix or self._has_grown(partition.total):
            self._mix, self._total = partition.demand.mix, partition.total
            self._fragmentation, self._choices = Fragmentation(partition), {}
            for each in self._bins:
                each.fragmentation = -1.0
        for index in range(2 + len(size.others)):
            key = _with(key, size.at(index), size.at(index), _SIZE_BITS)
        choices = self._choices.get(key)
        if choices is None:
            if len(self._choices) == _MOST_SIZES:
                del self._choices[next(iter(self._choices))]
            choices = self._choices[key] = _Choices(size)
        while choices.scored < len(self._bins):
            bin_ = self._bins[choices.scored]
            choices.scored += 1
            if partition.calculator.covers(bin_.most, choices.least):
                choices.ranking.add(_Choice(choices.scored, bin_, self._cost(bin_, choices.size)))
        return choices

    def _cost(self, bin_: _Bin, size: Vector) -> tuple[int, float]:
        """Where only some of its nodes may have room, as if they had just enough."""
        measure = self._fragmentation
        if not size.is_covered_by(bin_.free):
            free = bin_.free.greatest(size)
            return measure.cost(free, measure.of(free), size)
        if bin_.fragmentation < 0.0:
            bin_.fragmentation = measure.of(bin_.free)
        return measure.cost(bin_.free, bin_.fragmentation, size)

    def _has_grown(self, total: Vector) -> bool:
        """Or shrunk, by a tenth in some resource."""
        before = self._total
        return total is not before and not (
            total.scaled(0.9).fits_in(before) and before.scaled(0.9).fits_in(total)
        )

    def _catch_up(self) -> None:
        if len(self._bins) > 4 * len(self._nodes.positions) + 4096:  # most of them are empty
            self._bins, self._by_key, self._places, self._choices = [], {}, {}, {}
            self.stale = dict.fromkeys(self._nodes.positions)
        for node in sorted(self.stale, key=slot_of) if len(self.stale) > 1 else list(self.stale):
            self._take_out(node)
            if node.room(OPEN) is not None:
                bin_ = self._bin_for(node)
                self._places[node] = bin_, bin_.add(node)
        self.stale = {}

    def _take_out(self, node: Node) -> None:
        if node in self._places:
            bin_, slot = self._places.pop(node)
            bin_.remove(slot)

    def forget(self, node: Node) -> None:
        super().forget(node)
        self._take_out(node)

    def _bin_for(self, node: Node) -> _Bin:
        free, total = node.free, node.total
        key, width = 2 + int(not node.containers), 2 + len(total.others)
        for index in range(width):
            key = _with(key, max(free.at(index), 0), total.at(index), _NODE_BITS)
        bin_ = self._by_key.get(key)
        if bin_ is None:
            most = [
                _floor(max(free.at(i), 0), total.at(i), _NODE_BITS)
                + (1 << _shift(total.at(i), _NODE_BITS))
                - 1
                for i in range(width)
            ]
            bin_ = self._by_key[key] = _Bin(node, from_values(most))
            self._bins.append(bin_)
        return bin_


def _shift(whole: int, bits: int) -> int:
    return max(whole.bit_length() - 1 - bits, 0)


def _floor(amount: int, whole: int, bits: int) -> int:
    return amount >> _shift(whole, bits) << _shift(whole, bits)


def _with(key: int, amount: int, whole: int, bits: int) -> int:
    """`key`, followed by the step and the number of steps in `amount`."""
    shift = _shift(whole, bits)
    return (key * 64 + shift) * 128 + (amount >> shift)
