"""Waits, use and lost work, summed over applications. One counts in the queue it was last in."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from attrs import frozen

from capsched.simulation.loop import Simulation
from capsched.simulation.records import Record

_Key = TypeVar("_Key", bound=Hashable)


@frozen
class Spread:
    """Of some spans of time, in seconds."""

    mean: float
    median: float
    p95: float
    longest: float


@frozen
class Statistics:
    states: Mapping[str, int]  # how many applications are in each
    waits: Spread | None  # until the first container, or so far; None if all were rejected
    task_waits: Spread | None  # the same, until the first container other than the AM
    turnarounds: Spread | None  # None if none has finished
    active: float  # seconds during which any of them was waiting or running
    use: Mapping[str, float]  # resource-seconds
    lost: Mapping[str, float]  # the part of `use` that was interrupted and had to be done again
    lost_to_preemption: Mapping[str, float]
    preempted: int
    preempted_for_nobody: int

    def mean_use(self, name: str) -> float:
        """While any of the applications was there to use it."""
        return self.use[name] / (self.active or 1)


def use_of(simulation: Simulation, record: Record) -> Sequence[float]:
    """Resource-seconds so far, with the containers that still run."""
    use = array("d", record.use or simulation.ledger.zero())
    if application := simulation.application(record.submission.name):
        for container in application.containers:
            simulation.ledger.add(use, container, simulation.now)
    return use


def summarize(simulation: Simulation, records: Sequence[Record]) -> Statistics:
    names = simulation.ledger.resource_names
    return Statistics(
        states=Counter(record.state for record in records),
        waits=spread(record.wait(simulation.now) for record in records),
        task_waits=spread(record.task_wait(simulation.now) for record in records),
        turnarounds=spread(record.turnaround for record in records),
        active=_active(records, simulation.now),
        use=_total(names, (use_of(simulation, record) for record in records)),
        lost=_total(names, (record.lost for record in records if record.lost)),
        lost_to_preemption=_total(
            names, (record.lost_to_preemption for record in records if record.lost_to_preemption)
        ),
        preempted=sum(record.preempted for record in records),
        preempted_for_nobody=sum(record.preempted_for_nobody for record in records),
    )


def by_queue(simulation: Simulation) -> dict[str | None, Statistics]:
    return _by(simulation, lambda record: record.queue)


def by_user(simulation: Simulation) -> dict[str, Statistics]:
    return _by(simulation, lambda record: record.submission.user)


def by_queue_and_user(simulation: Simulation) -> dict[tuple[str | None, str], Statistics]:
    return _by(simulation, lambda record: (record.queue, record.submission.user))


def _by(simulation: Simulation, key: Callable[[Record], _Key]) -> dict[_Key, Statistics]:
    groups: defaultdict[_Key, list[Record]] = defaultdict(list)
    for record in simulation.records():
        groups[key(record)].append(record)
    return {name: summarize(simulation, records) for name, records in groups.items()}


def spread(spans: Iterable[float | None]) -> Spread | None:
    ascending = sorted(span for span in spans if span is not None)
    if not ascending:
        return None

    def percentile(fraction: float) -> float:  # by nearest rank, so it is one that someone had
        return ascending[math.ceil(fraction * len(ascending)) - 1]

    mean = math.fsum(ascending) / len(ascending)
    return Spread(mean, percentile(0.5), percentile(0.95), ascending[-1])


def _active(records: Iterable[Record], now: float) -> float:
    """`records` are in the order of submission."""
    seconds = covered_until = 0.0
    for record in records:
        end = now if record.finished is None else record.finished
        if record.state != "rejected" and end > covered_until:
            seconds += end - max(record.submission.at, covered_until)
            covered_until = end
    return seconds


def _total(names: Sequence[str], vectors: Iterable[Sequence[float]]) -> dict[str, float]:
    total = [0.0] * len(names)
    for vector in vectors:
        for index, amount in enumerate(vector):
            total[index] += amount
    return dict(zip(names, total, strict=True))
