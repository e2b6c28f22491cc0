"""`--vary`: which settings may change, and to what."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Final

from attrs import frozen

from capsched import InvalidCall
from capsched.config.overrides import from_root
from capsched.config.schema import Weight
from capsched.config.settings import MONITORS_ENABLED
from capsched.simulation.tuning.moves import Move, Value, between, number_of

_NUMBER: Final = r"(-?[0-9]{1,12}(?:\.[0-9]{1,6})?)"
_RANGE: Final = re.compile(rf"{_NUMBER}[%w]? *\.\. *{_NUMBER}[%w]?")
_OUTSIDE_BRACKETS: Final = re.compile(r",(?![^\[{]*[\]}])")
_STEPS: Final = 10  # of a range


@frozen
class Vary:
    text: str
    pattern: str
    bounds: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    def matches(self, key: str) -> bool:
        """A key, a pattern of keys, a setting of any queue, or a queue with all below it."""
        shapes = (self.pattern, f"*.{self.pattern}", f"{self.pattern}.*", f"*.{self.pattern}.*")
        if self.pattern == "preemption":
            return "preemption" in key or key.endswith((".reclaimable", MONITORS_ENABLED.hadoop))
        return any(fnmatchcase(_plain(key), _plain(shape)) for shape in shapes)

    def allows(self, value: Value) -> bool:
        number = number_of(value)
        return not self.bounds or (
            number is not None and self.bounds[0] <= number <= self.bounds[1]
        )

    def moves(self, key: str, now: Value | None, usual: Sequence[Value] = ()) -> Iterator[Move]:
        """To each choice, or each way through the range, which adds its steps to the `usual`."""
        yield from (Move(key, (choice,), 0) for choice in self.choices)
        if self.bounds is None:
            return
        low, high = self.bounds
        rungs = {number for number in map(number_of, usual) if number is not None}
        rungs = {number for number in rungs if low <= number <= high}
        if len(rungs) < _STEPS / 2:
            is_whole = low.is_integer() and high.is_integer() and not (rungs and high <= 2)
            steps = (low + (high - low) * step / _STEPS for step in range(_STEPS))
            rungs |= {round(step, 0 if is_whole else 3) for step in steps}
        start = number_of(now)
        start = low - 1 if start is None else start
        for end in (low, high):
            numbers = between({low, high, *rungs}, start, end)
            if numbers and (end < start if end == low else end > start) | (low == high):
                values = tuple(Weight(n) if isinstance(now, Weight) else n for n in numbers)
                yield Move(key, values, len(values) - 1)


def parse_vary(text: str) -> Vary:
    pattern, equals, values = (part.strip() for part in text.partition("="))
    if not pattern or (equals and not values):
        raise InvalidCall(f"{text!r:.80} is not KEY, KEY=LOW..HIGH or KEY=ONE,OTHER")
    pattern = from_root(pattern)
    if ".." not in values:
        choices = filter(None, map(str.strip, _OUTSIDE_BRACKETS.split(values)))
        return Vary(text, pattern, choices=tuple(choices))
    match = _RANGE.fullmatch(values)
    if match is None or float(match[1]) > float(match[2]):
        raise InvalidCall(f"{values!r:.80} is not a range from a number up to another, as in 1..4")
    return Vary(text, pattern, (float(match[1]), float(match[2])))


def _plain(key: str) -> str:
    return key.replace("_", "-")
