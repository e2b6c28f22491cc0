"""Why each application waited, from a few questions to each: at the age of 4 s, 8 s, 16 s...

An answer stands for the time since the one before. So the cost is small beside that of the run,
and no long wait is missed. `Observer` is exact, and costs as much as the run itself.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import Final, NamedTuple

from capsched.simulation.loop import Simulation

HEARTBEATS: Final = "heartbeats"  # as a reason: no limit binds, and no node has offered yet

_FIRST_AGE: Final = 4.0


class Delay(NamedTuple):
    application: str
    reason: str
    partition: str
    has_started: bool  # it held a task, and wanted more


class Census:
    def __init__(self, simulation: Simulation) -> None:
        self._seconds: defaultdict[Delay, float] = defaultdict(float)
        self._simulation = simulation
        self._due = [
            (each.at + _FIRST_AGE, _FIRST_AGE, each.name)
            for each in simulation.workload.submissions
        ]
        heapq.heapify(self._due)
        simulation.watch(self._ask_until)

    def delays(self) -> dict[Delay, float]:
        """In seconds, once the run has ended. What was rejected or is stuck counts throughout."""
        seconds, whole = dict(self._seconds), max(self._simulation.now, 1)
        for record in self._simulation.records():
            name = record.submission.name
            if record.refusal:
                seconds[Delay(name, record.refusal.code, "", False)] = whole
            elif delay := self._delay(name):
                seconds.setdefault(delay, whole)
        return seconds

    def _ask_until(self, later: float) -> None:
        while self._due and self._due[0][0] < later:
            time, age, name = heapq.heappop(self._due)
            if self._simulation.application(name):
                heapq.heappush(self._due, (time + age, 2 * age, name))
                if delay := self._delay(name):
                    self._seconds[delay] += age / 2

    def _delay(self, name: str) -> Delay | None:
        application = self._simulation.application(name)
        if application is None or not (application.pending or application.state == "waiting"):
            return None
        requests = application.requests
        partition = requests[0].partition if requests else ""
        reason = application.reason_code or HEARTBEATS
        return Delay(name, reason, partition, application.running > 0)
