"""What a history recorded, beside what the simulation made of the same applications."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Final

from attrs import frozen

from capsched.simulation.loop import Simulation
from capsched.simulation.records import Record
from capsched.simulation.statistics import Spread, spread

MEASURES: Final = ("wait", "task_wait", "turnaround")
# Two figures agree if they are within either.
NEAR_SHARE: Final = 0.25
NEAR_SECONDS: Final = 30.0


@frozen
class Pair:
    """One measure, of the applications for which the history has it."""

    applications: int
    recorded: Spread
    simulated: Spread

    @property
    def gap(self) -> int:
        """1 if the simulated times are longer, -1 if shorter, and 0 if the two agree."""
        return self.gap_in("mean") or self.gap_in("p95") or self.gap_in("median")

    def gap_in(self, figure: str) -> int:
        old, new = getattr(self.recorded, figure), getattr(self.simulated, figure)
        if abs(new - old) <= max(NEAR_SECONDS, NEAR_SHARE * max(old, new)):
            return 0
        return 1 if new > old else -1


@frozen
class Agreement:
    pairs: Mapping[str, Pair]  # by measure
    evictions: tuple[int, int] | None  # recorded and simulated, of applications that have ended

    @property
    def gap(self) -> int:
        return next((pair.gap for pair in self.pairs.values() if pair.gap), 0)


@frozen
class Fidelity:
    total: Agreement
    queues: Mapping[str, Agreement]


def fidelity(simulation: Simulation) -> Fidelity | None:
    """None unless the history recorded a time of some application that was not rejected."""
    records = [x for x in simulation.records() if x.submission.recorded and x.state != "rejected"]
    horizon = horizon_of(simulation)
    queues: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        queues[record.queue or ""].append(record)
    if not (total := _agreement(records, horizon)).pairs:
        return None
    return Fidelity(total, {queue: _agreement(each, horizon) for queue, each in queues.items()})


def horizon_of(simulation: Simulation) -> float:
    """The time after which nothing is compared, if the run was cut short."""
    return simulation.now if simulation.ended < len(simulation.workload.submissions) else math.inf


def _agreement(records: Sequence[Record], horizon: float) -> Agreement:
    """On both sides, a time that has not ended at `horizon` counts until then."""
    recorded: defaultdict[str, list[float]] = defaultdict(list)
    simulated: defaultdict[str, list[float | None]] = defaultdict(list)
    evictions = []
    for record in records:
        told, at = record.submission.recorded, record.submission.at
        assert told is not None
        end = horizon if record.finished is None else record.finished
        times = record.wait(horizon), record.task_wait(horizon), end - at
        for measure, time in zip(MEASURES, times, strict=True):
            if (seconds := getattr(told, measure)) is not None:
                recorded[measure].append(min(seconds, horizon - at))
                simulated[measure].append(time)
        if told.preempted is not None and record.finished is not None:
            evictions.append((told.preempted, record.preempted))
    pairs = {
        measure: Pair(len(recorded[measure]), old, new)
        for measure in MEASURES
        if (old := spread(recorded[measure])) and (new := spread(simulated[measure]))
    }
    counts = sum(old for old, _ in evictions), sum(new for _, new in evictions)
    return Agreement(pairs, counts if evictions else None)
