"""What is known to happen next: the workload's timeline, and the ends of running tasks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import final

from capsched.model.application import Allocation
from capsched.simulation.workload import Happening


@final
class Agenda:
    def __init__(self, timeline: Sequence[Happening]) -> None:
        self._timeline = list(timeline)
        self._position = 0
        self.next_happening = self._time_of_next()
        self._times: list[float] = []  # a heap
        self._ends: dict[float, list[Allocation]] = {}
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

    def expect_end(self, task: Allocation, at: float) -> None:
        ending = self._ends.get(at)
        if ending is None:
            self._ends[at] = [task]
            heappush(self._times, at)
        else:
            ending.append(task)

    def next_end(self) -> float:
        """A task that ended early is forgotten only when its time comes first."""
        while self._times:
            for task in self._ends[self._times[0]]:
                if task.running:
                    return self._times[0]
            self.take_ending()
        return math.inf

    def take_ending(self) -> list[Allocation]:
        return self._ends.pop(heappop(self._times))

    def has_task_running_since(self, time: float) -> bool:
        return any(t.running and t.started <= time for each in self._ends.values() for t in each)
