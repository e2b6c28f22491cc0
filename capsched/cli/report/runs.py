"""A simulation with all that a report notes while it runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from capsched import Application, Event, Resource
from capsched.simulation.observer import Observer
from capsched.simulation.trends import Trends


class Spell(NamedTuple):
    """A time in which an application lacked a container, for one reason."""

    application: str
    reason: str
    start: float
    end: float


class Taking(NamedTuple):
    """Evictions that happened together."""

    time: float
    victim: str
    claimant: str  # an application; a queue, under the proportional policy
    why: str


class Run:
    """Make it before the simulation starts. Its queues are from `file` and `overrides`."""

    def __init__(
        self, observer: Observer, file: str, overrides: dict[str, str], remark: str = ""
    ) -> None:
        self.observer = observer
        self.simulation = observer.simulation
        self.trends = Trends(observer)
        changes = (f"--set {key}={value}" for key, value in overrides.items())
        self.origin = " ".join([file, *changes, remark]).rstrip()
        # Of each taking: the size and the age of each container, and how many were alike.
        self.takings: defaultdict[Taking, Counter[tuple[Resource, float]]] = defaultdict(Counter)
        self._ended: list[Spell] = []
        self._waiting: dict[str, tuple[str, float]] = {}
        observer.on_wait.append(self._note_wait)
        self.simulation.scheduler.subscribe(self._note_eviction)

    def spells(self) -> Iterator[Spell]:
        yield from self._ended
        now = self.simulation.now
        for name, (reason, since) in self._waiting.items():
            if since < now:
                yield Spell(name, reason, since, now)

    def _note_wait(self, application: Application, reason: str | None) -> None:
        name, now = application.name, self.simulation.now
        before, since = self._waiting.pop(name, (None, now))
        if before is not None:
            self._ended.append(Spell(name, before, since, now))
        if reason is not None:
            self._waiting[name] = reason, now

    def _note_eviction(self, event: Event) -> None:
        if event.kind == "preempted" and (eviction := event.eviction) is not None:
            container = eviction.container
            taking = Taking(event.time, container.application.name, eviction.claimant, eviction.why)
            self.takings[taking][container.resource, event.time - container.started] += 1
