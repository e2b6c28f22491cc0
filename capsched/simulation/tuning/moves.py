"""A setting that may move one way, with the values that people would write on that way."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, cast

from attrs import frozen

from capsched.config.schema import Amounts, Capacity, Percent, Weight
from capsched.model.quantity import MEMORY, VCORES

FACTORS: Final = (0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 7, 10, 15, 20, 50, 100)
FRACTIONS: Final = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
USER_PERCENTS: Final = (1, 5, 10, 15, 20, 25, 33, 50, 75, 100)
PERCENTS: Final = (1, 2, 3, *range(5, 101, 5))
COUNTS: Final = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 10_000, 100_000)
POINTS: Final = (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80)  # of a transfer
SCALES: Final = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10)

_GRAIN: Final = {MEMORY: 1024, VCORES: 1000}

Value = bool | float | str | Capacity


@frozen
class Move:
    """With a `donor`, the values are what a capacity takes from that of a sibling."""

    key: str
    values: tuple[Value, ...]  # the nearest to the file's first
    first: int  # the one to try first
    donor: str | None = None

    def __hash__(self) -> int:
        return hash((self.key, self.donor, len(self.values)))  # amounts cannot be hashed


Change = tuple[tuple[Move, int], ...]  # each with the index of its value


def without(change: Change, move: Move) -> Change:
    """Also without a move of the same setting the other way."""
    ends = {move.key, move.donor}
    return tuple(step for step in change if {step[0].key, step[0].donor} != ends)


def with_step(change: Change, move: Move, index: int) -> Change:
    steps = (*without(change, move), (move, index))
    return tuple(sorted(steps, key=lambda step: (step[0].key, step[0].donor or "")))


def between(rungs: Iterable[float], start: float, end: float) -> list[float]:
    """From after `start` up or down to `end`, which is included."""
    inside = {each for each in rungs if min(start, end) < each < max(start, end)}
    return sorted(inside | {end}, reverse=end < start) if start != end else []


def number_of(value: Value | None) -> float | None:
    """For what lies on a scale."""
    if isinstance(value, Percent | Weight):
        return value.value
    return None if isinstance(value, bool) or not isinstance(value, int | float) else value


def amounts_of(value: Value | None) -> Amounts:
    is_absolute = isinstance(value, Mapping) and all(isinstance(v, int) for v in value.values())
    return cast(Amounts, value) if is_absolute else {}


def scaled(amounts: Amounts, scales: Sequence[float]) -> list[Amounts]:
    """In whole GiB, cores and devices; those that come to the same are given once."""
    found: list[Amounts] = []
    for scale in scales:
        each = {
            name: math.ceil(round(amount * scale / _GRAIN.get(name, 1), 6)) * _GRAIN.get(name, 1)
            for name, amount in amounts.items()
        }
        if each != amounts and each not in found:
            found.append(each)
    return found


def plus(capacity: Value | None, part: Value, sign: int) -> Value:
    if isinstance(part, Percent):
        return Percent(round((number_of(capacity) or 0) + sign * part.value, 6))
    own, moved = amounts_of(capacity), amounts_of(part)
    return {name: own.get(name, 0) + sign * moved.get(name, 0) for name in {**own, **moved}}
