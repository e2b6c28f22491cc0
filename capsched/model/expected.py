"""When containers are expected to end. Reservations, backfill and forecasts all ask here."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Final, final

from capsched.model.application import Allocation, App, Ask
from capsched.model.calendar import Calendar, Ending
from capsched.model.history import History
from capsched.model.state import State

DEFAULT_RUN_TIME: Final = 3600.0


def expected_run_time(ask: Ask, history: History) -> float:
    """Its estimate; else what its user, or else its queue, recently ran; else an hour.

    Where history overrides estimates, the user's comes first, and the estimate only caps it.
    """
    app = ask.app
    if ask.has_estimate():
        is_known = history.overrides_estimates and app.user_runs.mean > 0.0
        return min(app.user_runs.mean, ask.estimate) if is_known else ask.estimate
    if history.is_empty:
        return DEFAULT_RUN_TIME
    if app.user_runs.mean > 0.0:
        return app.user_runs.mean
    return app.queue.runs.mean if app.queue.runs.mean > 0.0 else DEFAULT_RUN_TIME


def expected_end(container: Allocation, now: float) -> float:
    """As expected at its start; past that, at its estimate; past that, at twice its age."""
    if container.expected_end > now:
        return container.expected_end
    estimated = container.started + container.ask.estimate
    end = estimated if now < estimated < math.inf else now + max(now - container.started, 1.0)
    return within_lifetime(container.app, end, now)


def within_lifetime(app: App, end: float, now: float) -> float:
    deadline = app.deadline
    return deadline.due if deadline is not None and now < deadline.due < end else end


@final
class ExpectedEnds(State):
    """A partition's tasks by expected end. Most end before any look reaches them."""

    def __init__(self, running: Iterable[Allocation]) -> None:
        self._calendar = Calendar()
        for task in running:
            self.add(task)

    def add(self, task: Allocation) -> None:
        self._calendar.add(task, task.expected_end)

    def remove(self, task: Allocation) -> None:
        self._calendar.discard(task, task.expected_end)

    def soonest_first(self, now: float) -> Iterator[Ending]:
        overdue: list[Allocation] = []
        while (task := self._calendar.take_due(now)) is not None:
            overdue.append(task)
        for task in overdue:
            task.expected_end, task.is_late = expected_end(task, now), True
            self.add(task)
        return self._calendar.in_order()
