"""What became of each application, in the few figures that goals and noise bands are made of."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from capsched.simulation.loop import Simulation
from capsched.simulation.records import Record
from capsched.simulation.times import instant
from capsched.simulation.workload import KillApplication, Submission, Workload

Fault = Literal["rejected", "never started", "killed", "never finished"]


class Summary(NamedTuple):
    queue: str | None
    user: str
    at: float
    wait: float | None  # to its first task, or so far; None if it was rejected
    turnaround: float | None  # or so far; None if it has no end, or was dropped
    evictions: int = 0
    pending: int = 0  # tasks that it still wants
    fault: Fault | None = None
    dropped: bool = False  # its work will never be done, and the workload did not ask for that


Summaries = Mapping[str, Summary]  # by name, in the order of submission


def summaries(simulation: Simulation) -> dict[str, Summary]:
    """Of a run that has ended, by itself or at its workload's `until`."""
    timeline = simulation.workload.timeline
    cancelled = {each.application for each in timeline if isinstance(each, KillApplication)}
    return {
        record.submission.name: _summary(simulation, record, record.submission.name in cancelled)
        for record in simulation.records()
    }


def _summary(simulation: Simulation, record: Record, cancelled: bool) -> Summary:
    submission, now = record.submission, simulation.now
    live = simulation.application(submission.name)
    has_end = _least_turnaround(submission) is not None
    is_stuck = live is not None and simulation.workload.until is None
    is_cut_short = record.state == "killed" and not cancelled and submission.lifetime is None
    has_tasks = any(group.count for group in submission.tasks)
    start = record.first_task if has_tasks else record.started
    fault: Fault | None = None
    if record.state == "rejected":
        fault = "rejected"
    elif start is None:
        fault = "never started"
    elif is_cut_short:
        fault = "killed"
    elif is_stuck and has_end:
        fault = "never finished"
    dropped = fault == "rejected" or is_cut_short or (is_stuck and fault is not None)
    end = now if record.finished is None else record.finished
    return Summary(
        record.queue,
        submission.user,
        submission.at,
        record.task_wait(now) if has_tasks else record.wait(now),
        instant(end - submission.at) if has_end and not dropped else None,
        record.preempted,
        live.pending if live else 0,
        fault,
        dropped,
    )


def best_possible(workload: Workload, actual: Summaries) -> dict[str, Summary]:
    """The same applications, if none had ever waited. No queues or nodes do better."""
    best = {}
    for submission in workload.submissions:
        if summary := actual.get(submission.name):
            least = _least_turnaround(submission)
            if (
                least is not None and summary.turnaround is not None
            ):  # it may have been stopped early
                least = min(least, summary.turnaround)
            best[submission.name] = Summary(summary.queue, summary.user, summary.at, 0, least)
    return best


def _least_turnaround(submission: Submission) -> float | None:
    stages: dict[int, float] = {}
    for group in submission.tasks:
        if group.duration is None:
            return None
        longest = max(group.duration) if isinstance(group.duration, tuple) else group.duration
        if group.count:
            stages[group.stage] = max(longest, stages.get(group.stage, 0))
    return sum(stages.values()) if stages else None
