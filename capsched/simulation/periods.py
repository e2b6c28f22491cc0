"""A part of a workload, or the same work arriving faster or slower."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby, repeat
from operator import attrgetter

from attrs import evolve

from capsched.model.errors import InvalidCall
from capsched.model.quantity import format_time
from capsched.simulation.times import LONGEST_TIME, Moment, instant
from capsched.simulation.workload import (
    Happening,
    KillApplication,
    MoveApplication,
    Recorded,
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


def format_moment(workload: Workload, seconds: float) -> str:
    """A time on the workload's clock, as a date if it has dates."""
    if workload.epoch is None:
        return format_time(seconds)
    return f"{workload.epoch + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S} UTC"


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
    last = max((each.at for each in workload.timeline), default=0)
    span = f"{format_moment(workload, 0)} to {format_moment(workload, last)}"
    too_late = InvalidCall(f"--from is after all that it holds; its work comes from {span}")
    if start > LONGEST_TIME:
        raise too_late
    if workload.until is not None and workload.until < start:
        early, begin = format_time(start - workload.until), format_moment(workload, start)
        raise InvalidCall(f"--until is {early} before the start, at {begin}")
    killed = {
        each.application
        for each in workload.timeline
        if isinstance(each, KillApplication) and each.at < start
    }

    timeline = [each for each in workload.timeline if end is None or each.at < end]
    earlier = [
        each
        for each in timeline
        if isinstance(each, Submission) and each.at < start and each.name not in killed
    ]
    earlier.sort(key=lambda job: min(start, job.at + _waited(job)))  # what ran gets its room back
    later = [
        evolve(each, at=instant(max(0, each.at - start)))
        for each in timeline
        if each.at >= start or not isinstance(each, Submission)
    ]
    rests = list(filter(None, (_rest_of(job, start) for job in earlier)))
    if not rests and start > last:
        raise too_late
    return evolve(
        workload,
        timeline=[*rests, *later],
        epoch=workload.epoch and workload.epoch + timedelta(seconds=start),
        until=None if workload.until is None else instant(workload.until - start),
    )


def _rest_of(job: Submission, start: float) -> Submission | None:
    """What is left at `start`, had it run at an even pace since its recorded start, or at once."""
    age, told = start - job.at, job.recorded or Recorded()
    length = sum(max(map(_length, stage)) for stage in _stages(job)) + _linger(job)
    ran = max(0, age - _waited(job))
    if told.turnaround is not None and ran and length < math.inf:
        ran = length if told.turnaround <= age else ran * length / (told.turnaround - _waited(job))
    if (ran and ran >= length) or (job.lifetime is not None and job.lifetime <= age):
        return None
    tasks = tuple(_tasks_left(job, ran)) if ran else job.tasks
    times = (told.wait, told.task_wait, told.turnaround)
    wait, task_wait, turnaround = (each and instant(max(0, each - age)) for each in times)
    return evolve(
        job,
        at=0.0,
        tasks=tasks,
        min_member=min(job.min_member, sum(group.count for group in tasks)),
        lifetime=job.lifetime and instant(job.lifetime - age),
        linger=job.linger and instant(min(job.linger, length - ran)),
        recorded=job.recorded and Recorded(wait, task_wait, turnaround),
    )


def _waited(job: Submission) -> float:
    return (job.recorded.task_wait or job.recorded.wait or 0) if job.recorded else 0


def _linger(job: Submission) -> float:
    return math.inf if job.linger is None and not job.tasks else job.linger or 0


def _stages(job: Submission) -> Iterator[list[TaskGroup]]:
    stage = attrgetter("stage")
    return (list(groups) for _, groups in groupby(sorted(job.tasks, key=stage), stage))


def _tasks_left(job: Submission, ran: float) -> Iterator[TaskGroup]:
    for stage in _stages(job):
        yield from (_shortened(group, ran) for group in stage if not ran or _length(group) > ran)
        ran = max(0, ran - max(map(_length, stage)))


def _stays(group: TaskGroup) -> Iterator[tuple[float, float]]:
    """When each task is asked for and when it ends, or just once if all are alike."""
    duration = math.inf if group.duration is None else group.duration
    durations = duration if isinstance(duration, tuple) else [duration] * (len(group.delays) or 1)
    return (
        (at, at + each) for at, each in zip(group.delays or repeat(0.0), durations, strict=False)
    )


def _length(group: TaskGroup) -> float:
    return max((end for _, end in _stays(group)), default=0)


def _shortened(group: TaskGroup, ran: float) -> TaskGroup:
    left = [(max(0, at - ran), end - ran) for at, end in _stays(group) if end > ran or not ran]
    durations = tuple(end if end == math.inf else instant(end - at) for at, end in left)
    estimate = instant(group.estimate - ran) if group.estimate and group.estimate > ran else None
    if not (group.delays or isinstance(group.duration, tuple)):
        return evolve(group, duration=group.duration and durations[0], estimate=estimate)
    delays = tuple(instant(at) for at, _ in left) if group.delays else ()
    return evolve(group, count=len(left), duration=durations, delays=delays, estimate=estimate)
