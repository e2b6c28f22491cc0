"""When each waiting application is expected to get its next container, by playing on a fork."""

from __future__ import annotations

import math
from typing import Final

from capsched.core.engine import Engine
from capsched.model.application import ACTIVE, FINISHED, KILLED, Allocation, App
from capsched.model.calendar import Calendar
from capsched.model.expected import expected_end
from capsched.model.forking import fork

MOST_STEPS: Final = 50_000  # starts and deadlines played, after which no time is given
MOST_FRUITLESS: Final = 300  # instants in a row at which no task ends, as when evictions circle


def next_start(engine: Engine, app: App) -> float | None:
    """If every task ends when expected and nothing new is asked for. One run answers for all."""
    if app.stage > ACTIVE or not app.asks:
        return None
    state = (engine.cluster.version, engine.cluster.now)
    if engine.forecast_for != state:
        engine.forecast, engine.forecast_for = _Forecast(fork(engine)).run(), state
    return engine.forecast.get(app.number)


class _Forecast:
    def __init__(self, engine: Engine) -> None:
        engine.cluster.journal = None
        self._engine = engine
        self._waiting = {app.number for app in engine.lifecycle.apps if app.asks}
        self._starts: dict[int, float] = {}
        self._fruitless = 0
        self._endings = Calendar()
        for app in engine.lifecycle.apps:
            self._expect(list(app.containers))

    def run(self) -> dict[int, float]:
        engine, steps = self._engine, 0
        while steps < MOST_STEPS and self._fruitless < MOST_FRUITLESS:
            started = engine.schedule()
            self._expect(started)
            for container in started:
                self._starts.setdefault(container.app.number, engine.cluster.now)
                self._waiting.discard(container.app.number)
            if not self._waiting or not self._play_next_instant():
                break
            steps += 1 + len(started)
        return self._starts

    def _expect(self, containers: list[Allocation]) -> None:
        now = self._engine.cluster.now
        for task in containers:
            if not task.is_am:
                self._endings.add(task, expected_end(task, now))

    def _play_next_instant(self) -> bool:
        engine, endings, deadline = self._engine, self._endings, self._engine.next_deadline()
        now = min(endings.first_time(), math.inf if deadline is None else deadline)
        if now == math.inf:
            return False
        self._fruitless += 1
        for victim in engine.advance(max(now, engine.cluster.now)):
            self._ask_again(victim)
        while (task := endings.take_due(now)) is not None:
            self._end(task)
        return True

    def _ask_again(self, victim: Allocation) -> None:
        """What an application would ask for after losing its AM cannot be known."""
        lifecycle, app = self._engine.lifecycle, victim.app
        if app.stage <= ACTIVE and victim.is_am:
            lifecycle.finish(app, KILLED)
        elif app.stage <= ACTIVE:
            lifecycle.update(victim.ask, victim.ask.count + 1)

    def _end(self, task: Allocation) -> None:
        lifecycle, app = self._engine.lifecycle, task.app
        self._fruitless = 0
        lifecycle.release(task, True)
        if app.running == 0 and not app.asks:
            lifecycle.finish(app, FINISHED)
