"""Goals such as `root.prod:p95-wait<=5m`, and whether a run meets them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from attrs import evolve, frozen

from capsched import InputError, InvalidCall, Problem, SchedulerConfig
from capsched.model.errors import Source
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.results import Document, rounded
from capsched.simulation.statistics import spread
from capsched.simulation.summaries import Fault, Summaries, Summary
from capsched.simulation.times import parse_time
from capsched.simulation.workload import Workload

EVICTIONS: Final = "evictions"
MEASURES: Final = (
    *(f"{how}-{what}" for what in ("wait", "turnaround") for how in ("mean", "p95", "longest")),
    EVICTIONS,
)

_GOAL: Final = re.compile(r"(.+):([^:]+?)<=(.+)", re.DOTALL)
_SOURCE: Final = Source("--goal")


def figures_of(measure: str, some: Iterable[Summary]) -> list[float]:
    """Each application's own, if it has one."""
    if measure == EVICTIONS:
        return [summary.evictions for summary in some]
    is_wait = measure.endswith("wait")
    spans = (summary.wait if is_wait else summary.turnaround for summary in some)
    return [span for span in spans if span is not None]


def summed_up(measure: str, figures: Sequence[float]) -> float | None:
    if measure == EVICTIONS:
        return sum(figures)
    times = spread(figures)
    return getattr(times, measure.partition("-")[0]) if times else None


@frozen
class Goal:
    text: str
    queue: str | None  # with the queues below it; None: any
    user: str | None
    measure: str
    limit: float  # seconds, or evictions

    def covers(self, summary: Summary) -> bool:
        if self.queue is None:
            return self.user in (None, summary.user)
        if self.queue == "root" or f"{summary.queue}.".startswith(f"{self.queue}."):
            return True
        # If its queue is gone, it has only the name that it was submitted to.
        return summary.fault == "rejected" and self.queue.endswith(f".{summary.queue}")

    def is_missed_by(self, summary: Summary) -> bool:
        """Whatever the figures are. What has started misses only a goal for its turnaround."""
        if self.measure.endswith("turnaround"):
            return summary.fault is not None
        return summary.fault in ("rejected", "never started")

    def read(self, summaries: Summaries) -> Reading:
        covered = [each for each in summaries.values() if self.covers(each)]
        if not covered and self.queue is not None:  # those that found no queue may be its own
            covered = [
                each for each in summaries.values() if not f"{each.queue}".startswith("root.")
            ]
        figures = figures_of(self.measure, covered)
        faults = Counter(f.fault for f in covered if f.fault and self.is_missed_by(f))
        over = sum(figure > self.limit for figure in figures)
        return Reading(self, rounded(summed_up(self.measure, figures)), len(covered), over, faults)


@frozen
class Reading:
    """One goal in one run."""

    goal: Goal
    value: float | None  # None if no application has a figure
    applications: int
    over: int  # applications whose own figure is above the limit
    faults: Mapping[Fault, int]  # applications that miss it whatever the value is

    @property
    def met(self) -> bool:
        return not self.faults and (self.value or 0) <= self.goal.limit

    def result(self) -> Document:
        return {
            "goal": self.goal.text,
            "value": self.value,
            "met": self.met,
            "limit": rounded(self.goal.limit),
            "applications": self.applications,
            "faults": dict(self.faults),
        }


def parse_goal(text: str) -> Goal:
    match = _GOAL.fullmatch(text.strip())
    if match is None:
        raise InvalidCall(
            f"{text!r:.80} is not SCOPE:MEASURE<=VALUE, as in 'root.prod:p95-wait<=5m'; "
            "a shell needs the quotes"
        )
    scope, measure, value = (part.strip() for part in match.groups())
    if measure not in MEASURES:
        hint = suggestion(measure, MEASURES) or f"; there are {', '.join(MEASURES)}"
        raise InvalidCall(f"{measure!r:.80} is not a measure{hint}")
    if measure == EVICTIONS and not re.fullmatch("[0-9]{1,15}", value):
        raise InvalidCall(f"{value!r:.80} is not a number of evictions")
    limit = int(value) if measure == EVICTIONS else parse_time(value)
    if scope.startswith("user="):
        return Goal(text, None, scope.removeprefix("user="), measure, limit)
    return Goal(text, None if scope == "all" else scope, None, measure, limit)


def located(
    goals: Iterable[Goal], configs: Sequence[SchedulerConfig], workload: Workload
) -> list[Goal]:
    """With full paths. A scope that names nothing is an error: it would pass every gate."""
    queues = {path: queue for config in configs for path, queue in config.root.walk()}
    creators = tuple(f"{path}." for path, queue in queues.items() if queue.auto_creation)
    users = {submission.user for submission in workload.submissions}
    found, problems = [], []
    for goal in goals:
        name, fault = goal.queue, None
        if goal.user is not None and goal.user not in users:
            fault = f"the workload has no user {goal.user}{suggestion(goal.user, sorted(users))}"
        elif name is not None and name not in queues and not name.startswith(creators):
            paths = [path for path in queues if path.endswith(f".{name}")]
            if len(paths) == 1:
                name = paths[0]
            elif paths:
                fault = f"{name} may be {' or '.join(paths)}"
            else:
                # As long as the name, or their common "root." would make any two look alike.
                ends = (".".join(path.split(".")[-1 - name.count(".") :]) for path in queues)
                hint = f"; did you mean user={name}?" if name in users else suggestion(name, ends)
                fault = f"there is no queue {name}{hint}"
        if fault:
            problems.append(Problem("unknown-scope", f"{goal.text}: {fault}", _SOURCE))
        found.append(evolve(goal, queue=name))
    if problems:
        raise InputError(problems)
    return found
