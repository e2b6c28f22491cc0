"""What is kept of each application, also after the scheduler has forgotten it."""

from __future__ import annotations

from array import array
from functools import cache
from typing import Literal

from attrs import define

from capsched import Application, Container, Reason, Resource
from capsched.simulation.times import instant
from capsched.simulation.workload import Submission

State = Literal["rejected", "waiting", "running", "finished", "killed"]


@define(eq=False, weakref_slot=False)
class Record:
    """`use` and `lost` are resource-seconds, in the order of `Ledger.resource_names`."""

    submission: Submission
    state: State
    queue: str | None
    started: float | None = None
    first_task: float | None = None
    finished: float | None = None
    preempted: int = 0
    refusal: Reason | None = None
    use: array[float] | None = None  # by containers that have ended
    lost: array[float] | None = None  # the part of `use` that had to be done again
    lost_to_preemption: array[float] | None = None  # the rest of `lost` went with its node
    preempted_for_nobody: int = 0  # the part of `preempted` that no other queue needed

    def copy_from(self, application: Application) -> None:
        self.state = application.state
        self.queue = application.queue
        self.started = application.started
        self.finished = application.finished and instant(application.finished)
        self.preempted = application.preempted

    def wait(self, now: float) -> float | None:
        """Seconds from submission to its first container, or so far. None if it was rejected."""
        return self._waited(self.started, now)

    def task_wait(self, now: float) -> float | None:
        """The same, to its first container other than the AM, if it wants any."""
        return self._waited(self.first_task if self.submission.tasks else self.started, now)

    def _waited(self, start: float | None, now: float) -> float | None:
        if self.state == "rejected":
            return None
        until = next(time for time in (start, self.finished, now) if time is not None)
        return instant(until - self.submission.at)

    @property
    def turnaround(self) -> float | None:
        """Seconds from submission to its last task's end. None unless it has finished."""
        if self.state != "finished" or self.finished is None:
            return None
        return instant(self.finished - self.submission.at)


class Ledger:
    """Adds up resource-seconds in one small array per application."""

    def __init__(self, resource_names: tuple[str, ...]) -> None:
        self.resource_names = resource_names
        self._amounts = cache(self._amounts_of)

    def _amounts_of(self, resource: Resource) -> list[float]:
        return [resource[name] for name in self.resource_names]

    def zero(self) -> array[float]:
        return array("d", [0.0] * len(self.resource_names))

    def add(self, total: array[float] | None, container: Container, now: float) -> array[float]:
        """Add what `container` has held until `now` to `total`, in place if there is one."""
        return self.add_seconds(total, container.resource, now - container.started)

    def add_seconds(self, total: array[float] | None, held: Resource, time: float) -> array[float]:
        total = total or self.zero()
        for index, amount in enumerate(self._amounts(held)):
            total[index] += amount * time
        return total
