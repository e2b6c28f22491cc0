"""A part of a workload, or the same work arriving faster or slower."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

from attrs import evolve

from capsched.model.errors import InvalidCall
from capsched.model.quantity import format_time
from capsched.simulation.times import LONGEST_TIME, Moment, instant
from capsched.simulation.workload import (
    Happening,
    KillApplication,
    MoveApplication,
    Submission,
    TaskGroup,
    Workload,
)


def seconds_into(workload: Workload, moment: Moment) -> float:
    """A time as it is, or a date on the workload's clock: negative if it is before time 0."""
    if not isinstance(moment, datetime):
        return moment
    if workload.epoch is None:
        raise InvalidCall("has no dates; give --from and --until as times, such as 36h")
    return instant((moment - workload.epoch).total_seconds())


def with_load(workload: Workload, load: float) -> Workload:
    """The same work, arriving `load` times as fast. What was recorded of it no longer holds."""
    if load == 1:
        return workload
    if max(workload.until or 0, *(each.at for each in workload.timeline), 0) > LONGEST_TIME * load:
        raise InvalidCall(f"would last over 300 years at a load of {load:g}")
    submitted = {each.name: each.at for each in workload.submissions}

    def scaled(happening: Happening) -> Happening:
        if isinstance(happening, Submission):
            return evolve(happening, at=instant(happening.at / load), recorded=None)
        origin = happening.at
        if isinstance(happening, KillApplication | MoveApplication):  # at the same age as before
            origin = min(origin, submitted.get(happening.application, origin))
        return evolve(happening, at=instant(origin / load + happening.at - origin))

    until = workload.until and instant(workload.until / load)
    return evolve(workload, timeline=map(scaled, workload.timeline), epoch=None, until=until)


def between(workload: Workload, start: float, end: float | None = None) -> Workload:
    """What happens from `start`, which becomes time 0, to before `end`.

    The cluster was not empty at `start`: what was left of earlier work is submitted at time 0.
    """
    if workload.until is not None and workload.until < start:
        raise InvalidCall(f"--until is {format_time(start - workload.until)} before the start")
    killed = {
        each.application
        for each in workload.timeline
        if isinstance(each, KillApplication) and each.at < start
    }

    def shifted() -> Iterator[Happening]:
        for happening in workload.timeline:
            if end is not None and happening.at >= end:
                return
            if happening.at >= start or not isinstance(happening, Submission):
                yield evolve(happening, at=instant(max(0, happening.at - start)))
            elif happening.name not in killed and (rest := _rest_of(happening, start)):
                yield rest

    return evolve(
        workload,
        timeline=shifted(),
        epoch=workload.epoch and workload.epoch + timedelta(seconds=start),
        until=None if workload.until is None else instant(workload.until - start),
    )


def _rest_of(job: Submission, start: float) -> Submission | None:
    """What is left at `start`, if all its tasks ran from when its first did, or else at once."""
    age = start - job.at
    waited = (job.recorded.task_wait or job.recorded.wait or 0) if job.recorded else 0
    tasks = tuple(_tasks_left(job.tasks, age - waited)) if age > waited else job.tasks
    if (job.tasks and not tasks) or (job.lifetime is not None and job.lifetime <= age):
        return None
    return evolve(
        job,
        at=0.0,
        tasks=tasks,
        min_member=min(job.min_member, sum(group.count for group in tasks)),
        lifetime=job.lifetime and instant(job.lifetime - age),
        recorded=None,
    )


def _tasks_left(tasks: Sequence[TaskGroup], ran: float) -> Iterator[TaskGroup]:
    stage = attrgetter("stage")
    for _, groups in groupby(sorted(tasks, key=stage), stage):
        longest = 0.0
        for group in groups:
            longest = max(longest, _longest(group))
            if _longest(group) > ran:
                yield _shortened(group, ran)
        ran = max(0, ran - longest)


def _longest(group: TaskGroup) -> float:
    if group.duration is None:
        return float("inf")
    return max(group.duration) if isinstance(group.duration, tuple) else group.duration


def _shortened(group: TaskGroup, ran: float) -> TaskGroup:
    if group.estimate is not None:
        group = evolve(
            group, estimate=instant(group.estimate - ran) if group.estimate > ran else None
        )
    if isinstance(group.duration, tuple):
        left = tuple(instant(each - ran) for each in group.duration if each > ran)
        return evolve(group, count=len(left), duration=left)
    return evolve(group, duration=group.duration and instant(group.duration - ran))
