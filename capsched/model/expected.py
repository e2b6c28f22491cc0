"""When containers are expected to end. Reservations, backfill and forecasts all ask here."""

from __future__ import annotations

import math
from bisect import insort
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from typing import Final, final

from capsched.model.application import Allocation, App, Ask
from capsched.model.history import History
from capsched.model.state import State

DEFAULT_RUN_TIME: Final = 3600.0

Ending = tuple[float, int, Allocation]


def expected_run_time(ask: Ask, history: History) -> float:
    """Its estimate; else what its user, or else its queue, recently ran; else an hour.

    Where history overrides estimates, the user's comes first, and the estimate only caps it.
    """
    app = ask.app
    if ask.has_estimate():
        is_known = history.overrides_estimates and app.user_runs.mean > 0.0
        return min(app.user_runs.mean, ask.estimate) if is_known else ask.estimate
    if history.is_empty:
        return DEFAULT_RUN_TIME
    if app.user_runs.mean > 0.0:
        return app.user_runs.mean
    return app.queue.runs.mean if app.queue.runs.mean > 0.0 else DEFAULT_RUN_TIME


def expected_end(container: Allocation, now: float) -> float:
    """As expected at its start; past that, at its estimate; past that, at twice its age."""
    if container.expected_end > now:
        return container.expected_end
    estimated = container.started + container.ask.estimate
    end = estimated if now < estimated < math.inf else now + max(now - container.started, 1.0)
    return within_lifetime(container.app, end, now)


def within_lifetime(app: App, end: float, now: float) -> float:
    deadline = app.deadline
    return deadline.due if deadline is not None and now < deadline.due < end else end


@final
class ExpectedEnds(State):
    """A partition's tasks by expected end, sorted only as far as someone has looked.

    Most end before any look reaches them, so a task that has ended is dropped only later.
    """

    def __init__(self, running: Iterable[Allocation]) -> None:
        self._new: dict[Allocation, None] = dict.fromkeys(running)  # since the last look
        self._soonest: list[Ending] = []  # sorted
        self._later: list[Ending] = []  # a heap
        self._ended = 0  # in those two

    def add(self, task: Allocation) -> None:
        self._new[task] = None

    def remove(self, task: Allocation) -> None:
        if task in self._new:
            del self._new[task]
            return
        self._ended += 1
        if 2 * self._ended > len(self._soonest) + len(self._later):
            everyone = self._soonest + self._later
            self._later = [each for each in everyone if each[2].running and each[2] is not task]
            heapify(self._later)
            self._soonest, self._ended = [], 0

    def soonest_first(self, now: float) -> Iterator[Ending]:
        while self._reaches(0) and self._soonest[0][0] <= now:
            self._new[self._soonest.pop(0)[2]] = None
        for task in self._new:
            if task.expected_end <= now:
                task.expected_end, task.is_late = expected_end(task, now), True
            if self._soonest and task.expected_end <= self._soonest[-1][0]:
                self._insert_among_the_soonest((task.expected_end, task.number, task))
            else:
                heappush(self._later, (task.expected_end, task.number, task))
        self._new = {}
        index = 0
        while self._reaches(index):
            yield self._soonest[index]
            index += 1

    def _insert_among_the_soonest(self, ending: Ending) -> None:
        """The last goes back, so that these stay no more than a look has needed."""
        insort(self._soonest, ending)
        heappush(self._later, self._soonest.pop())

    def _reaches(self, index: int) -> bool:
        """Sort up to that place. Returns whether so many still run."""
        soonest = self._soonest
        while index < len(soonest) or self._later:
            if index == len(soonest):
                soonest.append(heappop(self._later))
            if soonest[index][2].running:
                return True
            soonest.pop(index)
            self._ended -= 1
        return False
