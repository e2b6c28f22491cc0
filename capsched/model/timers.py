"""What falls due as the caller moves the clock."""

from __future__ import annotations

import math
from typing import final

from mypy_extensions import mypyc_attr
from sortedcontainers import SortedList

from capsched.model.state import State


@mypyc_attr(allow_interpreted_subclasses=True)
class Timer(State):
    """Something to do at a time. It is data and no callback, so that a fork can copy it."""

    def __init__(self, due: float) -> None:
        self.due = due
        self.number = 0

    def ring(self) -> None:
        raise NotImplementedError


@final
class Timers(State):
    """The timers that have yet to ring, soonest first."""

    def __init__(self) -> None:
        self.next_due = math.inf
        self._started = 0
        self._waiting: SortedList[tuple[float, int, Timer]] = SortedList()

    def start(self, timer: Timer) -> Timer:
        self._started += 1
        timer.number = self._started
        self._waiting.add((timer.due, timer.number, timer))
        self.next_due = min(self.next_due, timer.due)
        return timer

    def stop(self, timer: Timer | None) -> None:
        """Harmless for one that has rung."""
        if timer is not None:
            self._waiting.discard((timer.due, timer.number, timer))
            self.next_due = self._waiting[0][0] if self._waiting else math.inf

    def ring_next(self) -> None:
        timer = self._waiting[0][2]
        self.stop(timer)
        timer.ring()
