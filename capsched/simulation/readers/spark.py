"""Spark's event logs. Each becomes an AM that asks for executors as it goes."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from capsched.diagnosis.resource_manager.document import Document
from capsched.model.errors import Source
from capsched.model.java import INT_MAX
from capsched.model.resource import Resource, from_units
from capsched.simulation.readers.history import History, Skip
from capsched.simulation.readers.resource_manager import priority, unix_time
from capsched.simulation.readers.spark_demand import Change, Demand
from capsched.simulation.readers.spark_files import Lines
from capsched.simulation.readers.spark_settings import Settings
from capsched.simulation.times import instant
from capsched.simulation.workload import DEFAULT_USER, Recorded, Submission, TaskGroup, Workload

# Most of a log is SQL plans and the like, which are never parsed.
_OF_USE: Final = re.compile(
    rb'"Event" ?: ?"SparkListener(LogStart|EnvironmentUpdate|Application(?:Start|End)|'
    rb'ResourceProfileAdded|Executor(?:Added|Removed)|Stage(?:Submitted|Completed)|TaskEnd)"'
)
_ASSUMED: Final = {
    "throttled": "had fewer executors at times than they had tasks for and were set to take; "
    "they ask for the full number then, for a shorter time",
    "unfinished": "had not ended, and run until their last event",
}


def read_logs(logs: Iterable[tuple[Source, Lines]], history: History) -> Workload:
    counts: Counter[str] = Counter()
    for source, lines in logs:
        try:
            for log in _split(source, lines, history):
                try:
                    history.submit(log.submission())
                    counts.update(log.remarks)
                except Skip as skip:
                    history.skip(str(skip), log.source)
        except Skip as skip:
            history.skip(str(skip), source)
    history.assume(f"{counts[key]:,} {what}" for key, what in _ASSUMED.items() if counts[key])
    history.origin = 0
    return history.workload(from_yarn=True)


def _split(source: Source, lines: Lines, history: History) -> Iterator[_Log]:
    """Logs may have been joined into one file."""
    log = _Log(source, history)
    for line, place in lines:
        if not (kind := _OF_USE.search(line)):
            continue
        if kind[1] == b"LogStart" and log.start is not None:
            yield log
            log = _Log(place, history)
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):  # the last line of a log that is still being written
            history.findings.warn("skipped-row", "this event is left out: it is not JSON", place)
        else:
            log.take(kind[1].decode(), Document.of(event, place))
    yield log


class _Log:
    def __init__(self, source: Source, history: History) -> None:
        self.source = source
        self.start: Document | None = None
        self.remarks: list[str] = []
        self._history = history
        self._settings: Settings | None = None
        self._end: float | None = None
        self._profiles: dict[int, dict[str, int]] = {}
        self._cores: dict[int, int] = {}  # of each profile that had an executor
        self._executors: dict[str, int] = {}  # those alive, with their profiles
        self._stages: dict[tuple[int, int], Change] = {}  # with the tasks they have left
        self._changes: list[Change] = []

    def take(self, kind: str, event: Document) -> None:
        match kind:
            case "EnvironmentUpdate":
                self._settings = self._settings or Settings(event.child("Spark Properties"))
            case "ApplicationStart":
                self.start = event
            case "ApplicationEnd":
                self._end = _when(event)
            case "ResourceProfileAdded":
                requests = event.child("Executor Resource Requests")
                self._profiles[event.whole("Resource Profile Id")] = {
                    name: max(0, requests.child(name).whole("Amount")) for name in requests.fields
                }
            case "ExecutorAdded":
                self._add_executor(event.name("Executor ID"), event)
            case "ExecutorRemoved":
                if (profile := self._executors.pop(event.name("Executor ID"), None)) is not None:
                    self._changes.append(Change(_when(event), profile, executors=-1))
            case "StageSubmitted":
                self._submit_stage(event.child("Stage Info"))
            case "StageCompleted":
                stage = event.child("Stage Info")
                self._end_tasks(stage, unix_time(stage, "Completion Time"), INT_MAX)
            case "TaskEnd" if event.child("Task End Reason").text("Reason") == "Success":
                self._end_tasks(event, unix_time(event.child("Task Info"), "Finish Time"), 1)

    def _add_executor(self, name: str, event: Document) -> None:
        if name != "driver" and name not in self._executors:
            executor = event.child("Executor Info")
            profile = self._executors[name] = executor.whole("Resource Profile Id")
            self._cores.setdefault(profile, max(1, executor.whole("Total Cores")))
            self._changes.append(Change(_when(event), profile, executors=1))

    def _submit_stage(self, stage: Document) -> None:
        at, tasks = unix_time(stage, "Submission Time"), stage.whole("Number of Tasks")
        if at and tasks > 0 and _key(stage) not in self._stages:
            change = Change(at, stage.whole("Resource Profile Id"), tasks=min(tasks, INT_MAX))
            self._stages[_key(stage)] = change
            self._changes.append(change)

    def _end_tasks(self, of_stage: Document, at: float, count: int) -> None:
        if stage := self._stages.get(_key(of_stage)):
            count = min(count, stage.tasks)
            self._stages[_key(of_stage)] = stage._replace(tasks=stage.tasks - count)
            self._changes.append(Change(max(at, stage.at), stage.profile, tasks=-count))

    def submission(self) -> Submission:
        if self.start is None or self._settings is None:
            raise Skip("not a Spark log with its start and its properties")
        settings, properties = self._settings, self._settings.properties
        if settings.is_local:
            raise Skip("ran in local mode")
        start, attempt = _when(self.start), self.start.text("App Attempt ID", "1")
        end = self._end or max((each.at for each in self._changes), default=start)
        if end <= start:
            raise Skip("no run time")
        # Only in cluster mode does the log begin once the AM runs.
        submitted = unix_time(properties, "spark.app.submitTime")
        is_wait_known = settings.is_cluster_mode and attempt == "1" and 0 < submitted <= start
        at = submitted if is_wait_known else start
        first = min((x.at for x in self._changes if x.executors and x.at <= end), default=None)
        tasks, linger = self._tasks(settings, start, end)
        return Submission(
            name=self.start.name("App ID") + ("" if attempt == "1" else f"_{attempt}"),
            tasks=tasks,
            at=at,
            user=self.start.text("User") or DEFAULT_USER,
            queue=properties.text("spark.yarn.queue") or None,
            priority=priority(properties, "spark.yarn.priority"),
            am=self._resource(settings.am()),
            am_partition=self._partition(settings, "am"),
            source=self.source,
            recorded=Recorded(
                wait=instant(start - at) if is_wait_known else None,
                task_wait=None if first is None else instant(max(0, first - at)),
                turnaround=self._end and instant(end - at),
            ),
            linger=linger,
        )

    def _tasks(
        self, settings: Settings, start: float, end: float
    ) -> tuple[tuple[TaskGroup, ...], float]:
        """The executors, and for how long the driver outlives them."""
        sizes = {
            profile: self._resource(settings.executor(self._profiles.get(profile, {}), cores))
            for profile, cores in self._cores.items()
        }
        room = {profile: self._history.room_for(size) for profile, size in sizes.items()}

        def wanted(profile: int, tasks: int) -> int:
            return min(
                settings.executors_for(tasks, self._cores.get(profile, 1)), room.get(profile, 0)
            )

        waits = settings.starts_with_executors and bool(sizes)
        demand = Demand(self._changes, start, end, wanted, waits_at_first=waits)
        self.remarks = ["throttled"] * demand.was_throttled + ["unfinished"] * (not self._end)
        groups, last = [], 0.0
        for profile, stays in sorted(demand.executors.items()):
            stays.sort(key=lambda stay: (stay[0], -stay[1]))  # in a tie, the longest first
            last = max(last, *(until for _, until in stays))
            groups.append(
                TaskGroup(
                    sizes[profile],
                    len(stays),
                    tuple(instant(until - since) for since, until in stays),
                    partition=self._partition(settings, "executor"),
                    delays=tuple(instant(since) for since, _ in stays),
                )
            )
        return tuple(groups), instant(demand.length - last)

    def _resource(self, amounts: dict[str, int]) -> Resource:
        asked = {name: amount for name, amount in amounts.items() if amount > 0}
        return from_units(self._history.offered(asked, self.source))

    def _partition(self, settings: Settings, role: str) -> str | None:
        label = settings.properties.text(f"spark.yarn.{role}.nodeLabelExpression")
        return self._history.partition(label, self.source)


def _when(event: Document) -> float:
    if not (seconds := unix_time(event, "Timestamp")):
        raise event.wrong("Timestamp", "a time in milliseconds")
    return seconds


def _key(stage: Document) -> tuple[int, int]:
    return stage.whole("Stage ID"), stage.whole("Stage Attempt ID")
