"""A run's course in a bounded number of intervals, however long the run is.

The areas of the levels are noted at the end of each interval, so a difference gives the exact
mean. When there are too many intervals, neighbours are merged by dropping readings.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain, pairwise, repeat
from typing import Final, NamedTuple

from capsched import Resource
from capsched.simulation.meters import Level
from capsched.simulation.observer import Observer

MAX_INTERVALS: Final = 600
_TICKS: Final = 10  # in a second; the narrowest interval is one
# The widths are 0.5s, 1s, 5s, 15s, 30s, 1m, 5m, 15m, 30m, 1h, 3h, 6h, 12h, 1d and 7d, then double.
_WIDENINGS: Final = (5, 2, 5, 3, 2, 2, 5, 3, 2, 2, 3, 2, 2, 2, 7)

Place = tuple[str, str]  # a queue's path, and a partition


class Limits(NamedTuple):
    capacity: Resource
    maximum: Resource


LimitsByQueue = Mapping[Place, Limits]  # parents first


class Trends:
    """Where the workload has dates, intervals begin on the calendar's hours, days and Mondays."""

    def __init__(self, observer: Observer) -> None:
        self.used: defaultdict[Place, defaultdict[str, Level]] = defaultdict(
            lambda: defaultdict(Level)  # of parents too, in the units of `to_units`
        )
        self._observer = observer
        self._width = 1
        self._widenings = chain(_WIDENINGS, repeat(2))
        self._bounds = [round(into_the_week(observer.simulation.workload.epoch) * _TICKS)]
        self._areas: dict[Level, array[float]] = {}  # at each of the bounds
        self._peaks: dict[Level, list[float]] = {}  # from each bound to the next, or to now
        self._counted: dict[Level, float] = {}  # of each leaf's level, into `used`
        self._limits: list[LimitsByQueue] = [{}]  # just before each of the bounds
        self._known_limits: tuple[int, LimitsByQueue] = -1, {}
        observer.simulation.watch(self._read_until)

    @property
    def width(self) -> float:
        return self._width / _TICKS

    @property
    def offset(self) -> float:
        """Seconds from the Monday on which intervals are aligned, to the start of the run."""
        return self._bounds[0] / _TICKS

    def widen(self, end: float, most: int = MAX_INTERVALS) -> None:
        """Merge intervals until `most` whole ones reach to `end`."""
        while end > most * self.width:
            self._width *= next(self._widenings)
            kept = [i for i, bound in enumerate(self._bounds) if not (i and bound % self._width)]
            spans = list(pairwise([*kept, len(self._bounds)]))
            self._bounds = [self._bounds[index] for index in kept]
            self._limits = [self._limits[index] for index in kept]
            for level, areas in self._areas.items():
                self._areas[level] = array("d", (areas[index] for index in kept))
            for level, peaks in self._peaks.items():
                self._peaks[level] = [max(peaks[start:stop]) for start, stop in spans]

    @property
    def times(self) -> list[float]:
        """The intervals' bounds. The first and the last interval may be cut short."""
        whole = list(map(self._time, self._bounds))
        return whole + [self._observer.simulation.now] * self._is_cut_short()

    def means(self, levels: Iterable[Level]) -> list[float]:
        """Of the sum of `levels`, in each interval."""
        times, now = self.times, self._observer.simulation.now
        areas = [0.0] * len(times)
        for level in levels:
            noted = self._areas.get(level) or [0.0] * len(self._bounds)
            areas = [
                total + area for total, area in zip(areas, [*noted, level.area(now)], strict=False)
            ]
        return [
            (after - before) / (end - start)
            for (start, before), (end, after) in pairwise(zip(times, areas, strict=True))
        ]

    def peaks(self, level: Level) -> list[float]:
        """The most that one of `used` held for any time at all, in each interval."""
        return self._peaks.get(level, [0.0] * len(self._bounds))[: len(self.times) - 1]

    def limits(self) -> list[LimitsByQueue]:
        """At the end of each interval."""
        return self._limits[1:] + [self.present_limits()] * self._is_cut_short()

    def present_limits(self) -> LimitsByQueue:
        scheduler = self._observer.simulation.scheduler
        return {
            (queue.path, partition): Limits(queue.capacity, queue.maximum)
            for partition in scheduler.partitions
            for queue in scheduler.queues(partition)
        }

    def _time(self, bound: int) -> float:
        return (bound - self._bounds[0]) / _TICKS

    def _is_cut_short(self) -> bool:
        return self._observer.simulation.now > self._time(self._bounds[-1])

    def _read_until(self, later: float) -> None:
        changed = list(self._add_up())
        for level in changed if self._is_cut_short() else {*self._peaks, *changed}:
            if level not in self._peaks:
                self._peaks[level] = [0.0] * len(self._bounds)
            self._peaks[level][-1] = max(self._peaks[level][-1], level.value)
        self.widen(later)
        while (time := self._time(bound := self._next_bound())) <= later:
            for level in self._levels():
                if level not in self._areas:
                    self._areas[level] = array("d", [0.0] * len(self._bounds))
                self._areas[level].append(level.area(time))
            for level, peaks in self._peaks.items():
                peaks.append(level.value if time < later else 0.0)
            if self._known_limits[0] != self._observer.limits_version:
                self._known_limits = self._observer.limits_version, self.present_limits()
            self._limits.append(self._known_limits[1])
            self._bounds.append(bound)

    def _next_bound(self) -> int:
        return (self._bounds[-1] // self._width + 1) * self._width

    def _levels(self) -> Iterator[Level]:
        yield from self._peaks
        for account in self._observer.accounts.values():
            yield account.below_capacity
            yield from account.waiting.values()

    def _add_up(self) -> Iterator[Level]:
        """Carry this instant's changes of the leaves up the tree."""
        now = self._observer.simulation.now
        for account in self._observer.last_changed:
            for name, own in account.used.items():
                change = own.value - self._counted.get(own, 0.0)
                self._counted[own], path = own.value, account.queue
                while path and change:
                    level = self.used[path, account.partition][name]
                    level.add(change, now)
                    yield level
                    path = path.rpartition(".")[0]


def into_the_week(epoch: datetime | None) -> float:
    """Seconds since Monday began."""
    if epoch is None:
        return 0.0
    midnight = epoch.replace(hour=0, minute=0, second=0, microsecond=0)
    return (epoch - midnight + timedelta(days=epoch.weekday())).total_seconds()
