"""What each user held in each queue, by day or by month, for chargeback."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Final, Literal, NamedTuple, get_args

from attrs import frozen

from capsched import Container, Event, InvalidCall
from capsched.simulation.loop import Simulation
from capsched.simulation.trends import into_the_week

Period = Literal["day", "month"]

MAX_DAYS: Final = 100 * 366
_DAY: Final = 86400


@frozen
class UsageRow:
    """`use` is in resource-seconds, and `evicted` is its part in containers that were preempted."""

    period: date | int  # its first day; without dates, the number of the day from 1
    queue: str
    user: str
    partition: str
    use: Mapping[str, float]
    evicted: Mapping[str, float]


class _Holding(NamedTuple):
    since: float
    payer: tuple[str, str, str]  # the queue, the user and the partition


_Totals = defaultdict[tuple[date | int, str, str, str], dict[str, float]]


class Usage:
    """Make it before the simulation starts. A container is charged to each day that it ran in."""

    def __init__(self, simulation: Simulation, by: Period = "day") -> None:
        if simulation.submitted:
            raise InvalidCall("make a Usage before its simulation starts")
        if by not in get_args(Period):
            raise InvalidCall(f"use is by day or by month, not by {by!r}")
        if by == "month" and simulation.workload.epoch is None:
            raise InvalidCall("use by month needs a history with dates, at its own load")
        self._simulation, self._by = simulation, by
        self._running: dict[Container, _Holding] = {}
        self._use: _Totals = defaultdict(dict)
        self._evicted: _Totals = defaultdict(dict)
        simulation.scheduler.subscribe(self._note)

    def rows(self) -> list[UsageRow]:
        """So far, by period, queue, user and partition."""
        if self._simulation.now > MAX_DAYS * _DAY:
            raise InvalidCall(f"use is counted for runs of up to {MAX_DAYS:,} days")
        use: _Totals = defaultdict(dict, {key: each.copy() for key, each in self._use.items()})
        for container, holding in self._running.items():
            self._charge(use, container, holding, self._simulation.now)
        names = self._simulation.ledger.resource_names
        return [
            UsageRow(
                *key,
                {name: use[key].get(name, 0.0) for name in names},
                {name: self._evicted.get(key, {}).get(name, 0.0) for name in names},
            )
            for key in sorted(use)
        ]

    def _note(self, event: Event) -> None:
        if event.kind == "moved" and event.application is not None:
            for container in event.application.containers:
                if holding := self._end(container, event):
                    payer = (event.application.queue, *holding.payer[1:])
                    self._running[container] = _Holding(event.time, payer)
        elif event.kind == "allocated" and event.container is not None:
            container = event.container
            partition = self._simulation.scheduler.node(container.node).partition
            payer = container.application.queue, container.application.user, partition
            self._running[container] = _Holding(event.time, payer)
        elif event.kind in ("released", "lost", "preempted") and event.container is not None:
            self._end(event.container, event)

    def _end(self, container: Container, event: Event) -> _Holding | None:
        if holding := self._running.pop(container, None):
            self._charge(self._use, container, holding, event.time)
            if event.kind == "preempted":
                self._charge(self._evicted, container, holding, event.time)
        return holding

    def _charge(self, totals: _Totals, container: Container, holding: _Holding, end: float) -> None:
        for period, seconds in self._parts(holding.since, end):
            total = totals[period, *holding.payer]
            for name, amount in container.resource.items():
                total[name] = total.get(name, 0.0) + amount * seconds

    def _parts(self, start: float, end: float) -> Iterator[tuple[date | int, float]]:
        end = min(end, MAX_DAYS * _DAY)  # `rows` refuses such a run
        epoch = self._simulation.workload.epoch
        offset = into_the_week(epoch) % _DAY
        for day in range(int((start + offset) // _DAY), int((end + offset) // _DAY) + 1):
            seconds = min(end + offset, (day + 1) * _DAY) - max(start + offset, day * _DAY)
            if seconds > 0 and epoch is None:
                yield day + 1, seconds
            elif seconds > 0 and epoch is not None:
                when = epoch.date() + timedelta(days=day)
                yield when.replace(day=1) if self._by == "month" else when, seconds
