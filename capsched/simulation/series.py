"""A run's course as plain lists, with one value for each interval."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Final

from capsched import InvalidCall
from capsched.model import reasons
from capsched.model.quantity import MEMORY, resource_name
from capsched.model.resource import from_units
from capsched.simulation.loop import Simulation
from capsched.simulation.meters import Level
from capsched.simulation.observer import Account, Observer
from capsched.simulation.trends import Place, Trends

_REASONS: Final = (
    *(reasons.NO_ROOM, reasons.USER_LIMIT, reasons.QUEUE_MAXIMUM),
    *(reasons.QUEUE_AM_LIMIT, reasons.USER_AM_LIMIT, reasons.MAX_PARALLEL_APPS),
)


class TimeSeries:
    """Make it before the simulation starts, and read it at any time.

    There are up to about 600 intervals, which widen as the run goes on. A queue stands for all
    below it, and amounts are in the units of a `Resource`.
    """

    def __init__(self, simulation: Simulation) -> None:
        if simulation.submitted or simulation.now:
            raise InvalidCall("make a TimeSeries before its simulation starts")
        self._simulation = simulation
        self._observer = Observer(simulation)
        self._trends = Trends(self._observer)

    @property
    def times(self) -> list[float]:
        """The bounds of the intervals in seconds, so one more than there are values."""
        return self._trends.times

    @property
    def dates(self) -> list[datetime] | None:
        """The same as dates, if the workload has any."""
        epoch = self._simulation.workload.epoch
        return None if epoch is None else [epoch + timedelta(seconds=x) for x in self.times]

    def use(self, queue: str = "root", resource: str = MEMORY, partition: str = "") -> list[float]:
        """The mean of what its running containers held."""
        level, unit = self._level(queue, resource, partition)
        return [mean * unit for mean in self._trends.means([level])]

    def peak(self, queue: str = "root", resource: str = MEMORY, partition: str = "") -> list[float]:
        level, unit = self._level(queue, resource, partition)
        return [peak * unit for peak in self._trends.peaks(level)]

    def capacity(
        self, queue: str = "root", resource: str = MEMORY, partition: str = ""
    ) -> list[float]:
        """At the end of each interval; 0 while there is no such queue."""
        place = self._place(queue, partition)
        found = (each.get(place) for each in self._trends.limits())
        return [limits.capacity[resource] if limits else 0 for limits in found]

    def waiting(self, queue: str = "root", reason: str | None = None) -> list[float]:
        """The mean number of applications that lacked a container, for one reason or for any."""
        if reason not in (None, *_REASONS):
            raise InvalidCall(f"{reason!r} is not one of {', '.join(_REASONS)}")
        return self._trends.means(
            level
            for account in self._accounts(self._place(queue, "")[0])
            for code, level in account.waiting.items()
            if reason in (None, code)
        )

    def _accounts(self, path: str) -> Iterator[Account]:
        accounts = self._observer.accounts.values()
        return (each for each in accounts if f"{each.queue}.".startswith(f"{path}."))

    def _place(self, queue: str, partition: str) -> Place:
        """A queue that was created on demand may be gone by now."""
        is_known = any(self._accounts(queue))
        return queue if is_known else self._simulation.scheduler.queue(queue).path, partition

    def _level(self, queue: str, resource: str, partition: str) -> tuple[Level, float]:
        name = resource_name(resource)
        return self._trends.used[self._place(queue, partition)][name], from_units({name: 1})[name]
