"""How much was stranded over a run: idle, on nodes where nothing that waited for it would fit.

A reading tries each waiting size on each node, so readings have an allowance that grows with the
run. While it lasts every instant is read. Beyond it they are spaced by time, which favours no kind
of instant and misses no state that lasts longer than the spacing.
"""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Final

from capsched import CapacityScheduler, Resource
from capsched.simulation.workload import AddNode, Workload

# In applications looked at
NODE_COST: Final = 10
ALLOWANCE_AT_FIRST: Final = 100_000
ALLOWANCE_PER_STEP: Final = 20  # for each instant, and each happening of the workload

FEWEST_SAMPLES: Final = 50  # whatever they cost


class Fragmentation:
    """Of all partitions together. Amounts are in the units of a `Resource`."""

    def __init__(self, scheduler: CapacityScheduler, workload: Workload) -> None:
        self.is_wanted = True  # readings are half the cost of a small run
        self.is_sampled = False
        self._scheduler = scheduler
        added = [each.node for each in workload.timeline if isinstance(each, AddNode)]
        self._nodes = len({node.name for node in (*workload.nodes, *added)})
        self._last_happening = workload.timeline[-1].at if workload.timeline else 0.0
        self._allowance = ALLOWANCE_AT_FIRST + ALLOWANCE_PER_STEP * len(workload.timeline)
        self._spent = 0
        self._due = 0.0
        self._last = Resource()
        self._times = array("d", [0.0])  # of each change
        self._amounts = {name: array("d", [0.0]) for name in workload.resource_names}

    def note(self, later: float, until: float, applications: int, instants: int) -> float:
        """The present state lasts until `later`. Returns until when no reading is needed."""
        if not self.is_wanted:
            return math.inf
        since, cost = self._scheduler.now, 1 + applications + NODE_COST * self._nodes
        earned = self._allowance + ALLOWANCE_PER_STEP * instants
        self._spent += cost
        if self.is_sampled or self._spent > earned:
            self.is_sampled = True
            since = max(since, self._due)
            # A run that has outlasted its timeline is taken to be a third done.
            length = self._last_happening if later <= self._last_happening else 3 * later
            spacing = min(length, until) / max(FEWEST_SAMPLES, earned / cost)
            self._due = since + math.ceil((later - since) / spacing) * spacing
        if (stranded := self.at_present()) != self._last:
            self._last = stranded
            self._times.append(since)
            for name, amounts in self._amounts.items():
                amounts.append(stranded[name])
        return self._due

    def at_present(self) -> Resource:
        return sum(map(self._scheduler.stranded, self._scheduler.partitions), Resource())

    def peak(self, name: str) -> float:
        return max(self._amounts[name])

    def mean(self, name: str) -> float:
        return self.means(name, [0.0, self._scheduler.now])[0] if self._scheduler.now else 0.0

    def means(self, name: str, times: Sequence[float]) -> list[float]:
        """Between each of the rising `times` and the next."""
        amounts, means = self._amounts[name], []
        for start, end in pairwise(times):
            first, last = bisect_right(self._times, start), bisect_right(self._times, end)
            spans = pairwise([start, *self._times[first:last], end])
            steps = zip(amounts[first - 1 : last], spans, strict=True)
            means.append(sum(amount * (b - a) for amount, (a, b) in steps) / (end - start))
        return means


def even_times(end: float, intervals: int) -> list[float]:
    """The bounds of equal intervals from 0 to `end`, of which there are none if `end` is 0."""
    return list(dict.fromkeys(end * (index / intervals) for index in range(intervals + 1)))
