"""The sizes that have lately been asked for in a partition, which packing keeps room for."""

from __future__ import annotations

from typing import Final, final

from capsched.model.shape import Shape
from capsched.model.state import State

_REMEMBERED: Final = 8192  # containers, after which older requests count half
_MOST_COUNTED: Final = 64  # of one request, so that a vast one does not hide all others
_MOST_SHAPES: Final = 1024
_DRIFT: Final = 0.15  # of the whole, by which the counts must move for a new mix


@final
class Demand(State):
    """`mix` stays the same object until the counts have moved, so that scores can be kept."""

    def __init__(self) -> None:
        self.mix: dict[Shape, float] = {}  # parts that add up to 1
        self._counts: dict[Shape, float] = {}
        self._total = 0.0
        self._since_look = 0.0
        self._mixed_from = 0.0  # so many

    def add(self, shape: Shape, containers: int) -> None:
        count = float(min(containers, _MOST_COUNTED))
        self._counts[shape] = self._counts.get(shape, 0.0) + count
        self._total += count
        self._since_look += count
        if self._since_look * 8.0 >= self._total or len(self._counts) > 2 * _MOST_SHAPES:
            self._look()

    def _look(self) -> None:
        self._since_look = 0.0
        if self._total > _REMEMBERED or len(self._counts) > _MOST_SHAPES:
            commonest = sorted(self._counts.items(), key=lambda item: -item[1])[:_MOST_SHAPES]
            self._counts = {shape: count / 2.0 for shape, count in commonest if count >= 0.25}
            self._total = sum(self._counts.values())
        parts = {shape: count / self._total for shape, count in self._counts.items()}
        moved = sum([max(part - self.mix.get(shape, 0.0), 0.0) for shape, part in parts.items()])
        if moved >= _DRIFT or self._total >= 2.0 * self._mixed_from:
            self.mix, self._mixed_from = parts, self._total
