"""The event loop. Time jumps from one instant at which something happens to the next.

At each instant: tasks that end, then the scheduler's own deadlines, then the workload's happenings
in file order, and only then scheduling.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final, final

from capsched.core.engine import Engine
from capsched.simulation.agenda import Agenda
from capsched.simulation.fragmentation import Fragmentation
from capsched.simulation.heartbeats import Heartbeats
from capsched.simulation.masters import Masters

# Hadoop's preemption policy can evict and restart the same tasks for ever.
MAX_FRUITLESS_STEPS: Final = 1000


@final
class Instants:
    def __init__(
        self,
        engine: Engine,
        agenda: Agenda,
        masters: Masters,
        fragmentation: Fragmentation,
        apply: Callable[[Any], None],
    ) -> None:
        self.heartbeats: Heartbeats | None = None
        self.watchers: list[Callable[[float], None]] = []
        self.patience = MAX_FRUITLESS_STEPS
        self.in_circles_since: float | None = None  # if that is why the last step was refused
        self._engine = engine
        self._agenda = agenda
        self._masters = masters
        self._fragmentation = fragmentation
        self._apply = apply
        self._instants = 0
        self._next_reading = -1.0
        self._last_progress = 0.0
        self._fruitless_steps = 0

    def step(self, until: float) -> bool:
        """Play the next instant. If none is left by a finite `until`, move the clock there."""
        agenda, heartbeats, due = self._agenda, self.heartbeats, self._engine.next_deadline()
        deadline, ending = math.inf if due is None else due, agenda.ends.first_time()
        now, beat = min(ending, agenda.next_happening), math.inf
        now = min(now, deadline)
        now = min(now, agenda.next_ask)
        if heartbeats is not None:
            beat = heartbeats.next_time(now if now <= until else math.nextafter(until, math.inf))
            now = min(now, beat)
        if now > until:
            self._announce(until, until)
            self._advance(until)
            return False
        if now == math.inf or (now != beat and until == math.inf and self._gives_up()):
            return False
        self._announce(now, until)
        if now != beat:
            self._fruitless_steps += 1
        if now == deadline == ending:
            # Work that is complete is neither preempted nor killed for its lifetime.
            self._advance(math.nextafter(now, 0.0))
            self._finish_tasks(now)
        self._advance(now)
        if now == ending != deadline:
            self._finish_tasks(now)
        if heartbeats is not None:  # Hadoop's monitor runs at its time, with work or without
            self._advance(now)
            self._engine.monitor.close_round()
        while agenda.next_ask <= now:
            name, group = agenda.take_ask()
            self._masters.live[name].ask_for_another(group)
        while agenda.next_happening <= now:
            self._apply(agenda.take_happening())
            self._masters.react()
            self._note_progress()
        self._schedule()
        return True

    def _schedule(self) -> None:
        heartbeats = self.heartbeats
        if heartbeats is None:
            self._engine.schedule()
            self._masters.react()
        while heartbeats is not None and heartbeats.beat():
            self._masters.react()

    def _advance(self, now: float) -> None:
        self._engine.advance(max(now, self._engine.cluster.now))
        self._masters.react()

    def _finish_tasks(self, now: float) -> None:
        while (task := self._agenda.ends.take_due(now)) is not None:
            self._masters.finish(task)
        self._note_progress()

    def _announce(self, later: float, until: float) -> None:
        if later > self._engine.cluster.now:
            self._instants += 1
            if later > self._next_reading:
                applications = len(self._masters.live)
                self._next_reading = self._fragmentation.note(
                    later, until, applications, self._instants
                )
            for watcher in self.watchers:
                watcher(later)

    def _note_progress(self) -> None:
        self._last_progress = self._engine.cluster.now
        self._fruitless_steps = 0

    def _gives_up(self) -> bool:
        if self._fruitless_steps < self.patience:
            return False
        since = self._last_progress
        self._note_progress()
        if self._agenda.next_happening != math.inf:
            return False
        if any(task.started <= since for _, _, task in self._agenda.ends.in_order()):
            return False
        self.in_circles_since = since
        return True
