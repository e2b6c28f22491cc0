"""The ResourceManager's list of applications, as saved from `/ws/v1/cluster/apps`.

The list tells how much an application used in all, not when or in what containers. Each becomes an
AM and tasks that use as much. Tasks run as long as the application did, less the time for which a
limit held it back: so one that was throttled asks for more at once than it had.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from statistics import mode
from typing import Final

from attrs import evolve, frozen

from capsched.diagnosis.resource_manager.document import Document
from capsched.model.errors import Source
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY, VCORES, format_memory, format_time, resource_name
from capsched.model.resource import Resource, from_units, to_units
from capsched.simulation.readers.containers import Sizes
from capsched.simulation.readers.history import History, Skip
from capsched.simulation.readers.throttling import Stay, held_back
from capsched.simulation.times import LONGEST_TIME, instant
from capsched.simulation.workload import (
    DEFAULT_USER,
    MAX_TASKS,
    Recorded,
    Submission,
    TaskGroup,
    Workload,
)

USUAL_AM: Final = Resource(memory=2048, vcores=1)  # MapReduce's, and Spark's in cluster mode
MOST_WAVES: Final = 4  # a throttled application wanted at most this many times what it had
SHORTEST_TASK: Final = 60.0  # seconds, unless the whole application was shorter

_DAY: Final = 86_400
_DEVIATIONS: Final = (1, -1, 0.25, -0.25, 0.75, -0.75, 0.5, -0.5)


@frozen
class _Run:
    submission: Submission  # without containers
    kind: str
    stay: Stay
    work: Mapping[str, float]  # resource-seconds that were not lost to preemption
    is_running: bool
    is_content: bool  # it is known to want no more than it has
    has_am: bool
    am: Resource  # if the reply tells
    task_memory: float | None  # likewise


def read_applications(replies: Iterable[tuple[object, Source]], history: History) -> Workload:
    runs = _runs(replies, history)
    seen: defaultdict[str, list[Resource]] = defaultdict(list)
    for run in runs:
        if run.am:
            seen[run.kind].append(run.am)
    usual_ams = {kind: mode(ams) for kind, ams in seen.items()}
    held = [0.0] * len(runs)
    if history.recorded_on is not None:
        held = held_back([run.stay for run in runs], history.recorded_on, history.nodes)
    held = [0 if run.is_content else each for run, each in zip(runs, held, strict=True)]
    sizes = cache(history.sizes)
    for run, seconds in zip(runs, held, strict=True):
        am = run.am or usual_ams.get(run.kind, USUAL_AM)
        try:
            history.submit(
                _filled(run, am, seconds, sizes(run.stay.partition, frozenset(run.work)))
            )
        except Skip as skip:
            history.skip(str(skip), run.submission.source or Source(history.file))
    history.assume(_assumptions(runs, held, usual_ams))
    _warn_of_a_thin_start(runs, history)
    history.origin = 0
    return history.workload(from_yarn=True)


def _runs(replies: Iterable[tuple[object, Source]], history: History) -> list[_Run]:
    """Replies that were saved one after another overlap, and the latest word counts."""
    latest: dict[str, Document] = {}
    for reply, source in replies:
        for app in Document.of(reply, source).child("apps").children("app"):
            if (name := app.name("id")) in latest:
                history.skip("listed again in another reply", source)
            latest[name] = max(app, latest.get(name, app), key=lambda x: x.number("elapsedTime"))
    runs = []
    for app in latest.values():
        try:
            runs.append(_run(app, history))
        except Skip as skip:
            history.skip(str(skip), app.source)
    return runs


def unix_time(app: Document, key: str) -> float:
    """From Java's milliseconds; 0 if it is not known."""
    seconds = max(0, app.number(key) / 1000)
    if seconds > LONGEST_TIME:
        raise app.wrong(key, "a time in milliseconds")
    return seconds


def priority(app: Document, key: str) -> int | None:
    if abs(app.whole(key)) > INT_MAX:
        raise app.wrong(key, "a smaller number")
    return app.whole(key) if app.has(key) else None


def _run(app: Document, history: History) -> _Run:
    if not (submitted := unix_time(app, "startedTime")):
        raise Skip("hidden from the user who saved the reply")
    used = _resource_seconds(app, "resourceSecondsMap", "memorySeconds", "vcoreSeconds")
    if MEMORY not in used:
        raise Skip("never started")
    launched, finished = unix_time(app, "launchTime"), unix_time(app, "finishedTime")
    start, end = max(launched, submitted), finished or submitted + unix_time(app, "elapsedTime")
    if end <= start:
        raise Skip("no run time")
    lost = _resource_seconds(
        app, "preemptedResourceSecondsMap", "preemptedMemorySeconds", "preemptedVcoreSeconds"
    )
    work = {name: each - lost.get(name, 0) for name, each in used.items()}
    work = history.offered({name: each for name, each in work.items() if each > 0}, app.source)
    if MEMORY not in work:
        raise Skip("lost all its work to preemption")
    evictions = app.whole("numNonAMContainerPreempted") + app.whole("numAMContainerPreempted")
    submission = Submission(
        name=app.name("id"),
        tasks=(),
        at=submitted,
        user=app.text("user") or DEFAULT_USER,
        queue=app.text("queue") or None,
        priority=priority(app, "priority"),
        am_partition=history.partition(app.text("amNodeLabelExpression"), app.source),
        source=app.source,
        recorded=Recorded(
            wait=instant(start - submitted) if launched else None,
            turnaround=instant(end - submitted) if finished else None,
            preempted=max(0, evictions) if app.has("numNonAMContainerPreempted") else None,
        ),
    )
    partition = history.partition(app.text("appNodeLabelExpression"), app.source) or ""
    mean = {name: each / (end - start) for name, each in history.offered(used, app.source).items()}
    usages = app.child("resourceInfo").children("resourceUsagesByPartition")
    am = sum((usage.resource("amUsed") for usage in usages), Resource())
    return _Run(
        submission,
        app.text("applicationType"),
        Stay(submission.user, submission.queue, partition, start, end, mean),
        work,
        is_running=not finished,
        is_content=not finished
        and not any(each.whole("numContainers") for each in app.children("resourceRequests")),
        has_am=not app.flag("unmanagedApplication"),
        am=am,
        task_memory=None if _cores_count_containers(history) else _task_memory(app, am, evictions),
    )


def _resource_seconds(app: Document, all_key: str, memory: str, vcores: str) -> dict[str, float]:
    entries = app.child(all_key).children("entry")
    seconds = {resource_name(each.name("key")): each.number("value") for each in entries}
    seconds |= {MEMORY: app.number(memory), VCORES: app.number(vcores) * 1000}
    return {name: each for name, each in seconds.items() if each >= 1}


def _cores_count_containers(history: History) -> bool:
    """The default calculator gives each one core, so the totals tell the mean size of them all."""
    return history.recorded_on is not None and history.recorded_on.calculator == "default"


def _task_memory(app: Document, am: Resource, evictions: int) -> float | None:
    """The mean of the containers that it holds, or else of those that it lost."""
    if am and (count := app.whole("runningContainers") - 1) > 0:
        return max(0, app.number("allocatedMB") - am.memory) / count
    return max(0, app.number("preemptedResourceMB")) / evictions if evictions > 0 else None


def _filled(run: _Run, usual_am: Resource, held: float, sizes: Sizes) -> Submission:
    seconds = run.stay.end - run.stay.start
    am = _am_beside_tasks(run, usual_am, sizes) if run.has_am else {}
    if run.has_am and not am:
        alone = sizes.nearest({name: each / seconds for name, each in run.work.items()})
        return evolve(run.submission, am=from_units(alone), linger=instant(seconds))
    work = {name: each - am.get(name, 0) * seconds for name, each in run.work.items()}
    typical = max(seconds - held, seconds / MOST_WAVES, min(seconds, SHORTEST_TASK))
    tasks, longest = [], 0.0
    for size, total in sizes.divide(work, run.task_memory):
        durations = _durations(total, typical, spread=min(typical / 2, seconds - typical))
        tasks.append(
            TaskGroup(size, len(durations), durations, partition=run.stay.partition or None)
        )
        longest = max(longest, durations[0])
    if not run.has_am:
        return evolve(run.submission, tasks=tuple(tasks), am_partition=None)
    linger = instant(max(0, typical - longest)) or None  # its AM was there, also without tasks
    return evolve(run.submission, tasks=tuple(tasks), am=from_units(am), linger=linger)


def _am_beside_tasks(run: _Run, usual: Resource, sizes: Sizes) -> dict[str, int]:
    """The usual AM, or as much as leaves the tasks their memory. Nothing if there were no tasks."""
    seconds = run.stay.end - run.stay.start
    least = sizes.nearest({MEMORY: 0, VCORES: 0})
    rest = {name: each - least.get(name, 0) * seconds for name, each in run.work.items()}
    task_seconds = sizes.most_seconds({name: rest[name] for name in least if name in rest})
    if task_seconds < 1 + seconds / 100:  # Hadoop counts an AM from a moment before its launch
        return {}
    am = sizes.nearest({name: to_units(usual).get(name, 0) for name in least})
    for name, step in least.items():
        spare = rest.get(name, 0) - step * task_seconds
        am[name] = min(am[name], step + max(0, math.floor(spare / seconds / step + 0.01)) * step)
    return am


def _durations(total: float, typical: float, spread: float) -> tuple[float, ...]:
    """Tasks that all ended at once would free no room in between, and so invite preemption."""
    count = int(total / typical + 1e-3)
    if count >= MAX_TASKS:
        raise Skip(f"would be more than {MAX_TASKS:,} tasks")
    cycle = tuple(instant(typical + spread * each) for each in _DEVIATIONS)
    paired = (cycle * (count // len(cycle) + 1))[: count - count % 2]
    rest = total - count * typical
    last = (instant(rest),) if rest > typical * 1e-3 or not count else ()
    return (*paired, *[instant(typical)] * (count % 2), *last)


def _warn_of_a_thin_start(runs: list[_Run], history: History) -> None:
    """A ResourceManager forgets what has finished, but lists what has run for months."""
    ends = [run.stay.end for run in runs if not run.is_running]
    if not ends:
        return
    first, begin = min(run.submission.at for run in runs), min(ends)
    if begin - first > max(_DAY, max(ends) - begin):
        date = datetime.fromtimestamp(begin, UTC).strftime("%Y-%m-%dT%H:%M")
        message = f"nothing that it lists ends in the first {format_time(begin - first)}"
        history.findings.warn("thin-history", f"{message}; try --from {date}", Source(history.file))


def _assumptions(runs: list[_Run], held: list[float], ams: Mapping[str, Resource]) -> Iterator[str]:
    usual = Counter(ams.get(run.kind, USUAL_AM).memory for run in runs).most_common(1)
    for memory, _ in usual:
        yield (
            "the reply has each application's use in all, so its containers are estimates: "
            f"an AM of mostly {format_memory(memory)}, and tasks that are all asked for at once"
        )
    if throttled := sum(map(bool, held)):
        yield (
            f"{throttled:,} ran at a limit of these nodes and queues for a time, "
            f"and so ask for up to {MOST_WAVES} times their mean use"
        )
    if running := sum(run.is_running for run in runs):
        yield f"{running:,} had not ended, and do only the work that they had done"
