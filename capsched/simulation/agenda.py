"""What is known to happen next: the workload's timeline, and the ends of running tasks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import final

from capsched.model.calendar import Calendar
from capsched.simulation.workload import Happening


@final
class Agenda:
    def __init__(self, timeline: Sequence[Happening]) -> None:
        self._timeline = list(timeline)
        self._position = 0
        self.next_happening = self._time_of_next()
        self.ends = Calendar()
        self._asks: list[tuple[float, str, int]] = []  # a heap, with application and group
        self.next_ask = math.inf

    def _time_of_next(self) -> float:
        is_over = self._position == len(self._timeline)
        return math.inf if is_over else float(self._timeline[self._position].at)

    def take_happening(self) -> Happening:
        self._position += 1
        self.next_happening = self._time_of_next()
        return self._timeline[self._position - 1]

    def expect_ask(self, application: str, group: int, at: float) -> None:
        heappush(self._asks, (at, application, group))
        self._note_next_ask()

    def take_ask(self) -> tuple[str, int]:
        _, application, group = heappop(self._asks)
        self._note_next_ask()
        return application, group

    def forget_asks(self, application: str) -> None:
        self._asks = sorted([ask for ask in self._asks if ask[1] != application])
        self._note_next_ask()

    def _note_next_ask(self) -> None:
        self.next_ask = self._asks[0][0] if self._asks else math.inf
