"""Reference schedulers for interchangeable processors.

EASY is Lifka's (1995), and EASY++ that of Tsafrir, Etsion and Feitelson (2007). All that ends or
arrives at one instant is applied before anything starts, and no job is killed at its estimate.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple


class Job(NamedTuple):
    submit: float
    run: float
    width: int
    estimate: float
    user: str


class Easy:
    """The first job that does not fit gets a reservation, and the rest may not delay it."""

    def __init__(self, jobs: Sequence[Job], processors: int) -> None:
        self.jobs = jobs
        self.free = processors
        self.now = 0.0
        self.waiting: list[int] = []
        self.ends: list[tuple[float, int]] = []
        self.predicted: dict[int, float] = {}
        self.started: dict[int, float] = {}
        self.history: dict[str, list[float]] = defaultdict(list)

    def starts(self) -> list[float]:
        """The start of each job. They must be in order of submission."""
        arrivals = deque(enumerate(self.jobs))
        while arrivals or self.ends:
            self.now = min(
                arrivals[0][1].submit if arrivals else math.inf,
                self.ends[0][0] if self.ends else math.inf,
            )
            while self.ends and self.ends[0][0] <= self.now:
                job = self.jobs[heapq.heappop(self.ends)[1]]
                self.free += job.width
                self.history[job.user].append(job.run)
            while arrivals and arrivals[0][1].submit <= self.now:
                number, job = arrivals.popleft()
                self.predicted[number] = self.predict(job)
                self.waiting.append(number)
            while self.waiting and self.jobs[self.waiting[0]].width <= self.free:
                self._start(self.waiting[0])
            if self.waiting and self.free:
                self._backfill()
        return [self.started[number] for number in range(len(self.jobs))]

    def predict(self, job: Job) -> float:
        return job.estimate

    def candidates(self) -> list[int]:
        return self.waiting[1:]

    def _start(self, number: int) -> None:
        self.waiting.remove(number)
        self.started[number] = self.now
        self.free -= self.jobs[number].width
        heapq.heappush(self.ends, (self.now + self.jobs[number].run, number))

    def _expected_end(self, number: int) -> float:
        """By the prediction; once that is reached, by the estimate; after that, at any moment."""
        start = self.started[number]
        if start + self.predicted[number] > self.now:
            return start + self.predicted[number]
        return max(start + self.jobs[number].estimate, self.now)

    def _reservation(self) -> tuple[float, int]:
        """When the first in line will fit, and how many processors it will leave then."""
        shadow, extra = self.now, self.free - self.jobs[self.waiting[0]].width
        for end, width in sorted((self._expected_end(n), self.jobs[n].width) for _, n in self.ends):
            if extra >= 0 and end > shadow:
                break
            shadow, extra = end, extra + width
        return shadow, extra

    def _backfill(self) -> None:
        shadow, extra = self._reservation()
        for number in self.candidates():
            width = self.jobs[number].width
            if width <= self.free and self.now + self.predicted[number] <= shadow:
                self._start(number)
            elif width <= min(self.free, extra):
                extra -= width
                self._start(number)


class EasyPlusPlus(Easy):
    """Run times from the user's last two jobs to end, and the shortest is backfilled first."""

    def predict(self, job: Job) -> float:
        recent = self.history[job.user][-2:]
        return min(job.estimate, sum(recent) // 2) if len(recent) == 2 else job.estimate

    def candidates(self) -> list[int]:
        return sorted(self.waiting[1:], key=self.predicted.get)
