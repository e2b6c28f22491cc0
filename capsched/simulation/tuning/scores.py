"""How far a run is from the goals, what it costs others, and what keeps it there."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final

from capsched.model import reasons
from capsched.model.quantity import format_time
from capsched.simulation.experiments.census import HEARTBEATS
from capsched.simulation.experiments.trials import Run
from capsched.simulation.goals import EVICTIONS, Goal, Reading
from capsched.simulation.summaries import best_possible
from capsched.simulation.tuning.answers import Bind
from capsched.simulation.tuning.steering import causes
from capsched.simulation.workload import Workload

_SLACK: Final = 10.0  # seconds, or evictions; so that a limit of 0 has a ratio too
_IN_WORDS: Final = {
    reasons.USER_LIMIT: "at the user limit of {} (user-limit-factor, minimum-user-limit-percent)",
    reasons.QUEUE_MAXIMUM: "at the maximum-capacity of {} or of a queue above it",
    reasons.QUEUE_AM_LIMIT: "at the AM limit of {} (maximum-am-resource-percent)",
    reasons.USER_AM_LIMIT: "at the user AM limit of {} (maximum-am-resource-percent)",
    reasons.MAX_PARALLEL_APPS: "at the max-parallel-apps of {}, of a queue above it or of the user",
    reasons.NO_ROOM: "in {}, for room on the nodes",
    HEARTBEATS: "in {}, for heartbeats (per-node-heartbeat.maximum-offswitch-assignments)",
}


def shortfall(reading: Reading) -> float:
    """0 if it is met. It falls with the value, and with fewer applications over the limit."""
    if reading.met:
        return 0.0
    ratio = ((reading.value or 0) + _SLACK) / (reading.goal.limit + _SLACK)
    over = reading.over / reading.applications
    return 0.02 + max(0, math.log(ratio)) + 0.3 * over + for_dropping(sum(reading.faults.values()))


def for_dropping(applications: int) -> float:
    return 10 + math.log(applications) if applications > 0 else 0.0


def headroom(readings: Sequence[Reading]) -> float:
    """Of the goal that is nearest to its limit."""
    return min(1 - ((r.value or 0) + _SLACK) / (r.goal.limit + _SLACK) for r in readings)


def cost(before: Run, after: Run) -> float:
    """Seconds lost, by the users of each queue who lose on the whole."""
    lost: defaultdict[tuple[str | None, str], float] = defaultdict(float)
    for name, new in after.summaries.items():
        old = before.summaries[name]
        if old.turnaround is not None and new.turnaround is not None:
            lost[new.queue, new.user] += new.turnaround - old.turnaround
        elif not (old.dropped or new.dropped):  # a service; a task that it lacks is lost for good
            lost[new.queue, new.user] += (new.wait or 0) - (old.wait or 0)
            lost[new.queue, new.user] += (new.pending - old.pending) * before.end
    return sum(max(0, seconds) for seconds in lost.values())


def out_of_reach(goals: Sequence[Goal], workload: Workload, run: Run) -> dict[Goal, Reading]:
    """The goals that would be missed even if nothing waited."""
    best = best_possible(workload, run.summaries)
    return {goal: reading for goal in goals if not (reading := goal.read(best)).met}


def binds(goals: Sequence[Goal], workload: Workload, run: Run) -> Iterator[Bind]:
    hopeless = out_of_reach(goals, workload, run)
    for goal in goals:
        if goal in hopeless:
            least = format_time(hopeless[goal].value or 0)
            message = f"The tasks' own run times make it {least}, even if nothing ever waits."
            yield Bind(goal.text, "run-time", None, message)
        elif not goal.read(run.summaries).met:
            yield from islice(_waits(goal, run), 3)


def _waits(goal: Goal, run: Run) -> Iterator[Bind]:
    for rank, ((queue, reason, _), part) in enumerate(causes(goal, run).items()):
        if reason == EVICTIONS:
            message = f"{part:.0%} of the evictions are in {queue}."
        elif reason in _IN_WORDS:
            message = f"{part:.0%} of the waiting is {_IN_WORDS[reason].format(queue)}."
        else:
            message = f"Applications for {queue or 'the default queue'} are rejected: {reason}."
        if rank == 0 or part >= 0.1:
            yield Bind(goal.text, reason, queue or None, message)
