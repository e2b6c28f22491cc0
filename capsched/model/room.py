"""Finding a slot with enough room without looking at the others."""

from __future__ import annotations

from typing import final

from capsched.model.calculators import Calculator
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector


@final
class RoomIndex(State):
    """A binary tree over slots in which each entry has the most of each resource below it."""

    def __init__(self, calculator: Calculator) -> None:
        self._calculator = calculator
        self._width = 1
        self._tree = [ZERO, Vector()]

    def room(self, slot: int) -> Vector:
        return self._tree[self._width + slot]

    def most(self) -> Vector:
        """It changes with the next update."""
        return self._tree[1]

    def update(self, slot: int, room: Vector) -> None:
        while slot >= self._width:
            self._double()
        tree = self._tree
        index = self._width + slot
        entry = tree[index]
        if room.equals(entry):
            return
        entry.assign(room)
        while index > 1:
            sibling, index = tree[index ^ 1], index >> 1
            above = tree[index]
            if not above.become_greatest(entry, sibling):
                break
            entry = above

    def first(self, size: Vector, slot: int) -> int:
        """The first slot from `slot` on that has room for `size`, or -1."""
        tree, width, calculator = self._tree, self._width, self._calculator
        if slot >= width or not calculator.covers(tree[1], size):
            return -1
        index = width + slot if slot > 0 else 1
        while True:
            if calculator.covers(tree[index], size):
                if index >= width:
                    return index - width
                index *= 2
            else:
                while index & 1:
                    index >>= 1
                if index == 0:
                    return -1
                index += 1

    def _double(self) -> None:
        """The old tree becomes the left half of the new one."""
        tree = [ZERO, self._tree[1].greatest(ZERO)]
        level = 1
        while level <= self._width:
            tree += self._tree[level : 2 * level] + [Vector() for _ in range(level)]
            level *= 2
        self._tree = tree
        self._width *= 2
