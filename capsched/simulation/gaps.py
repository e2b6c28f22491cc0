"""Why a simulation's waits may differ from a history's own. Each cause comes with its evidence."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Final, NamedTuple

from capsched import Problem, Resource
from capsched.model.quantity import MEMORY, format_time
from capsched.simulation.loop import Simulation
from capsched.simulation.recorded import NEAR_SECONDS, Fidelity, horizon_of
from capsched.simulation.statistics import use_of
from capsched.simulation.workload import Submission

_MUCH: Final = 0.15  # of the time that was waited, or of the applications
_SAMPLES: Final = 8  # of each wait
_ROOMY: Final = 0.85  # of the nodes: under this, fragments do not explain a wait


class _Stay(NamedTuple):
    queue: str | None
    submitted: float
    start: float
    end: float
    shares: Mapping[str, float]  # of the cluster, on average


class _Course(NamedTuple):
    """What can be told of a schedule from its applications' times and mean use alone."""

    peak: float  # the most of any resource that was in use
    needless: float  # the part of all waiting in which the nodes had room for who waited
    overtaking: float  # the part that started before an older application of their queue


def causes(simulation: Simulation, fidelity: Fidelity) -> list[Problem]:
    """The likeliest first; none where every queue agrees."""
    gaps = {each.gap for each in (fidelity.total, *fidelity.queues.values())} - {0}
    if not gaps:
        return []
    cluster = sum((node.resource for node in simulation.workload.nodes), Resource())
    old, new = (_course(list(side(simulation, cluster))) for side in (_recorded, _simulated))
    found = [
        *(_of_longer_waits(simulation, old, new) if 1 in gaps else ()),
        *(_of_shorter_waits(simulation, old, new) if -1 in gaps else ()),
        *_of_either(simulation, old, new),
    ]
    return [Problem(code, message) for code, message in found]


def _of_longer_waits(
    simulation: Simulation, old: _Course, new: _Course
) -> Iterator[tuple[str, str]]:
    if old.peak > (1.5 if simulation.workload.from_yarn else 1.02):  # means overstate a peak
        yield "too-few-nodes", f"at its peak the history held {old.peak:.0%} of these nodes"
    if new.needless > old.needless + _MUCH:
        message = (
            f"the nodes had room during {new.needless:.0%} of the waiting here, against "
            f"{old.needless:.0%} in the history: a user, AM or queue limit may be stricter than "
            "it was; capsched explain names it"
        )
        yield "stricter-limits", message


def _of_shorter_waits(
    simulation: Simulation, old: _Course, new: _Course
) -> Iterator[tuple[str, str]]:
    workload, records = simulation.workload, simulation.records()
    if rejected := sum(record.state == "rejected" for record in records):
        yield "rejected", f"{rejected:,} of the applications are rejected here, and take no room"
    if old.peak < _ROOMY:
        yield "too-many-nodes", f"the history never held more than {old.peak:.0%} of these nodes"
    if old.needless > new.needless + _MUCH:
        others = "start-up time" if workload.from_yarn else "holds, dependencies, reservations"
        message = (
            f"the nodes had room during {old.needless:.0%} of the recorded waiting, against "
            f"{new.needless:.0%} here: limits that these queues lack, {others}, nodes that were "
            "down, or work that is not in the history"
        )
        yield "unseen-holds", message
    firsts = (each.submission.recorded for each in records if not each.submission.at)
    waited = min((each.wait or 0 for each in firsts if each), default=0)
    if waited > NEAR_SECONDS:
        message = (
            f"the first application had waited {format_time(waited)}, but here the "
            "cluster starts empty; begin the history earlier, and skip its start with --from"
        )
        yield "empty-start", message


def _of_either(simulation: Simulation, old: _Course, new: _Course) -> Iterator[tuple[str, str]]:
    if abs(old.overtaking - new.overtaking) > _MUCH * max(old.overtaking, new.overtaking, 1 / 3):
        message = (
            f"{old.overtaking:.0%} of the applications started before an older one of their queue, "
            f"against {new.overtaking:.0%} here; see backfill, ordering-policy and priorities"
        )
        yield "another-order", message
    if simulation.workload.from_yarn:
        yield "assumed", "the history does not tell all that was asked for; see what is assumed"
    else:
        yield "unseen-rules", "the history does not tell priorities, limits or choices of nodes"


def _recorded(simulation: Simulation, cluster: Resource) -> Iterator[_Stay]:
    """Of the period that was simulated."""
    until = horizon_of(simulation)
    for record in simulation.records():
        if stay := _as_recorded(simulation, record.submission, cluster):
            yield stay._replace(start=min(stay.start, until), end=min(stay.end, until))


def _as_recorded(simulation: Simulation, job: Submission, cluster: Resource) -> _Stay | None:
    if not job.recorded or job.recorded.turnaround is None:
        return None
    start = job.at + (job.recorded.task_wait or job.recorded.wait or 0)
    end = job.at + job.recorded.turnaround
    return _stay(simulation, job, start, end, _work(job, end - start), cluster)


def _simulated(simulation: Simulation, cluster: Resource) -> Iterator[_Stay]:
    for record in simulation.records():
        if (waited := record.task_wait(simulation.now)) is not None:
            job, end = record.submission, record.finished or simulation.now
            use = dict(
                zip(simulation.ledger.resource_names, use_of(simulation, record), strict=True)
            )
            stay = _stay(simulation, job, job.at + waited, end, use, cluster)
            if record.first_task is None and (told := _as_recorded(simulation, job, cluster)):
                stay = stay._replace(shares=told.shares)  # it has yet to show what room it needs
            yield stay


def _work(job: Submission, seconds: float) -> Mapping[str, float]:
    work = defaultdict(float, {name: each * seconds for name, each in (job.am or {}).items()})
    for group in job.tasks:
        duration = group.duration or 0
        total = sum(duration) if isinstance(duration, tuple) else duration * group.count
        for name, amount in group.resource.items():
            work[name] += amount * total
    return work


def _stay(
    simulation: Simulation,
    job: Submission,
    start: float,
    end: float,
    work: Mapping[str, float],
    cluster: Resource,
) -> _Stay:
    is_memory_only = simulation.scheduler.config.calculator == "default"
    names = [MEMORY] if is_memory_only and simulation.workload.from_yarn else cluster
    shares = {
        name: work.get(name, 0) / (end - start) / cluster[name]
        for name in names
        if end > start and cluster[name]
    }
    return _Stay(job.queue, job.at, start, max(start, end), shares)


def _course(stays: Sequence[_Stay]) -> _Course:
    """`stays` are in the order of submission."""
    times, loads = _loads(stays)
    waited = needless = 0.0
    for stay in stays:
        if (wait := stay.start - stay.submitted) > 0:
            moments = (stay.submitted + wait * (i + 0.5) / _SAMPLES for i in range(_SAMPLES))
            seen = (loads[bisect_right(times, moment) - 1] for moment in moments)
            waited += wait
            needless += wait * sum(_has_room(load, stay) for load in seen) / _SAMPLES
    latest: dict[str | None, float] = {}
    overtaking = 0
    for stay in stays:
        latest[stay.queue] = max(stay.start, latest.get(stay.queue, 0))
        overtaking += stay.start < latest[stay.queue] - NEAR_SECONDS
    peak = max((share for load in loads for share in load.values()), default=0)
    return _Course(peak, needless / (waited or 1), overtaking / (len(stays) or 1))


def _loads(stays: Sequence[_Stay]) -> tuple[list[float], list[dict[str, float]]]:
    """Each time at which the use changes, and the use from then on."""
    changes = [(stay.start, 1, stay) for stay in stays] + [(stay.end, -1, stay) for stay in stays]
    times: list[float] = [-math.inf]
    loads: list[dict[str, float]] = [{}]
    for time, together in groupby(sorted(changes, key=itemgetter(0)), itemgetter(0)):
        times.append(time)
        loads.append(load := dict(loads[-1]))
        for _, sign, stay in together:
            for name, share in stay.shares.items():
                load[name] = load.get(name, 0) + sign * share
    return times, loads


def _has_room(load: Mapping[str, float], stay: _Stay) -> bool:
    return all(
        load.get(name, 0) < _ROOMY and load.get(name, 0) + share <= 1
        for name, share in stay.shares.items()
    )
