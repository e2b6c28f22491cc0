"""A leaf's groups of applications by the size that they need first, to find those that may fit."""

from __future__ import annotations

import math
from typing import Final, final

from capsched.model.application import App
from capsched.model.calculators import Calculator
from capsched.model.ranking import Group
from capsched.model.room import RoomIndex
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.vector import UNLIMITED, ZERO, Vector

_OTHERS_INDEXED: Final = 4
_ALL: Final = Vector(UNLIMITED, UNLIMITED, (UNLIMITED,) * _OTHERS_INDEXED)


@final
class GroupsBySize(State):
    """A size is indexed by the room that it would leave of everything."""

    def __init__(self, calculator: Calculator) -> None:
        self.groups: dict[object, dict[Group[App], None]] = {}  # None: AMs, and the unlike
        self.hopeful: list[Shape] = []  # all that could still backfill
        self.hopeful_in = 0  # the era of the offer
        self._index = RoomIndex(calculator)
        self._shapes: list[Shape] = []
        self._slots: dict[object, int] = {}
        self._vacant: list[int] = []
        self._unindexed: dict[Shape, None] = {}
        self._shortest: dict[object, float] = {}

    def joined(self, group: Group[App]) -> None:
        """It has one more member, perhaps its first."""
        shape, self.hopeful_in = group.label, 0
        self._shortest.pop(shape, None)
        if shape not in self.groups:
            self.groups[shape] = {}
            if isinstance(shape, Shape):
                self._unindexed[shape] = None
        self.groups[shape][group] = None

    def left(self, group: Group[App]) -> None:
        """It has one fewer, perhaps none."""
        shape = group.label
        self._shortest.pop(shape, None)
        if not group.members.items:
            del self.groups[shape][group]
        if not self.groups[shape]:
            del self.groups[shape]
            if shape in self._slots:
                self._vacant.append(self._slots.pop(shape))
                self._index.update(self._vacant[-1], ZERO)
            elif isinstance(shape, Shape):
                del self._unindexed[shape]

    def shortest_estimate(self, shape: Shape) -> float:
        """Among those who need that size; 0 if one of them gave none."""
        if shape not in self._shortest:
            shortest = math.inf
            for group in self.groups[shape]:
                for app in group.members.items:
                    ask = app.asks[0]
                    shortest = min(shortest, ask.estimate if ask.has_estimate() else 0.0)
            self._shortest[shape] = shortest
        return self._shortest[shape]

    def within(self, room: Vector) -> list[Shape]:
        """All that fit in `room`, and perhaps a few more."""
        for shape in self._unindexed:
            slot = self._slots[shape] = self._vacant.pop() if self._vacant else len(self._shapes)
            self._shapes[slot : slot + 1] = [shape]
            self._index.update(slot, _beside(shape.size))
        self._unindexed = {}
        found, least = [], _beside(room.greatest(ZERO))
        least.others = least.others[: len(room.others)]
        slot = self._index.first(least, 0)
        while slot >= 0:
            found.append(self._shapes[slot])
            slot = self._index.first(least, slot + 1)
        return found


def _beside(amount: Vector) -> Vector:
    return _ALL.minus(Vector(amount.memory, amount.vcores, amount.others[:_OTHERS_INDEXED]))
