"""A run's course in a bounded number of equal intervals, however long the run is.

The areas of the observer's levels are noted at the end of each interval, so a difference gives the
exact mean. When there are too many intervals, neighbours are merged by dropping readings.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping
from itertools import chain, pairwise, repeat
from typing import Final, NamedTuple

from capsched import Resource
from capsched.simulation.meters import Level
from capsched.simulation.observer import Observer

MAX_INTERVALS: Final = 600
_FIRST_WIDTH: Final = 0.1
# The widths are 0.5s, 1s, 5s, 15s, 30s, 1m, 5m, 15m, 30m, 1h, 3h, 6h, 12h and 1d, and then double.
_WIDENINGS: Final = (5, 2, 5, 3, 2, 2, 5, 3, 2, 2, 3, 2, 2, 2)


class Limits(NamedTuple):
    capacity: Resource
    maximum: Resource


LimitsByQueue = Mapping[tuple[str, str], Limits]  # by path and partition, parents first


class Trends:
    def __init__(self, observer: Observer) -> None:
        self.width = _FIRST_WIDTH
        self._observer = observer
        self._widenings = chain(_WIDENINGS, repeat(2))
        self._areas: dict[Level, array[float]] = {}  # at 0, at `width`, at 2 × `width`...
        self._limits: list[LimitsByQueue] = [{}]  # just before each of those times
        self._known_limits: tuple[int, LimitsByQueue] = -1, {}
        observer.simulation.watch(self._read_until)

    def widen(self, end: float, most: int = MAX_INTERVALS) -> None:
        """Merge intervals until `most` of them reach to `end`."""
        while end > most * self.width:
            factor = next(self._widenings)
            self.width = round(self.width * factor, 1)
            self._areas = {level: areas[::factor] for level, areas in self._areas.items()}
            self._limits = self._limits[::factor]

    @property
    def times(self) -> list[float]:
        """The intervals' bounds. The last interval may be cut short by the end of the run."""
        whole = [self._time(index) for index in range(len(self._limits))]
        return whole + [self._observer.simulation.now] * self._is_cut_short()

    def means(self, levels: Iterable[Level]) -> list[float]:
        """Of the sum of `levels`, in each interval."""
        times, now = self.times, self._observer.simulation.now
        areas = [0.0] * len(times)
        for level in levels:
            noted = self._areas.get(level) or [0.0] * len(self._limits)
            areas = [
                total + area for total, area in zip(areas, [*noted, level.area(now)], strict=False)
            ]
        return [
            (after - before) / (end - start)
            for (start, before), (end, after) in pairwise(zip(times, areas, strict=True))
        ]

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

    def _time(self, index: int) -> float:
        return round(index * self.width, 1)

    def _is_cut_short(self) -> bool:
        return self._observer.simulation.now > self._time(len(self._limits) - 1)

    def _read_until(self, later: float) -> None:
        self.widen(later)
        while (time := self._time(len(self._limits))) <= later:
            for account in self._observer.accounts.values():
                for level in (*account.used.values(), *account.waiting.values()):
                    if level not in self._areas:
                        self._areas[level] = array("d", [0.0] * len(self._limits))
                    self._areas[level].append(level.area(time))
            if self._known_limits[0] != self._observer.limits_version:
                self._known_limits = self._observer.limits_version, self.present_limits()
            self._limits.append(self._known_limits[1])
