"""The inputs of Hadoop's Scheduler Load Simulator: SLS jobs, Rumen job histories and nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from attrs import define, evolve, field

from capsched.config.files import refusal
from capsched.model.errors import Problem, Source
from capsched.model.java import INT_MAX
from capsched.model.quantity import LARGEST_AMOUNT, MEMORY, VCORES, resource_name
from capsched.model.resource import Resource, from_units
from capsched.simulation.readers.fields import Fields, Findings, as_name, as_text, whole_number
from capsched.simulation.readers.history import date_of
from capsched.simulation.times import LONGEST_TIME, instant
from capsched.simulation.workload import (
    DEFAULT_RACK,
    DEFAULT_USER,
    MAX_APPLICATIONS,
    MAX_NODES,
    MAX_TASKS,
    Node,
    Submission,
    TaskGroup,
    Workload,
    resource_names,
)

NODE_SIZE: Final = Resource(memory=10240, vcores=10)
CONTAINER_SIZE: Final = Resource(memory=1024, vcores=1)

_MAPS: Final = TaskGroup(CONTAINER_SIZE, stage=0, priority=20)
_REDUCES: Final = TaskGroup(CONTAINER_SIZE, stage=1, priority=10)
_NODE_KEYS: Final = ("node", "labels")
# What follows `container.` or `am.` and is no resource.
_SETTINGS: Final = (
    *("host", "start.ms", "end.ms", "duration.ms"),
    *("priority", "type", "execution.type", "allocation.id"),
)
_STANDARD_RESOURCES: Final = ("memory-mb", "vcores")
_as_amount: Final = whole_number(0, INT_MAX)
_as_custom_amount: Final = whole_number(0, LARGEST_AMOUNT)
_as_milliseconds: Final = whole_number(-1, int(LONGEST_TIME * 1000))  # Rumen's unknown is -1


def read_nodes(
    values: Iterable[tuple[object, Source]],
) -> tuple[tuple[Node, ...], tuple[Problem, ...]]:
    findings = Findings()
    nodes: dict[str, Node] = {}
    for value, source in values:
        rack = Fields(value, "a rack", source, findings)
        rack.require("rack", "nodes")
        rack_name = rack.get("rack", as_name, DEFAULT_RACK).removeprefix("/")
        for number, entry in enumerate(rack.entries("nodes", "a node"), 1):
            name = entry.get("node", as_name, f"{rack_name}-{number}")
            if name in nodes:
                entry.error("node", f"there is already a node named {name}", "duplicate-name")
            custom = _custom_resources(entry)
            entry.warn_of_unknown([*_NODE_KEYS, *_STANDARD_RESOURCES, *custom])
            size = _size(entry, "", NODE_SIZE, custom)
            nodes[name] = Node(name, size, f"/{rack_name}", _partition(entry, name))
        if len(nodes) > MAX_NODES:
            raise refusal("too-large", f"more than the limit of {MAX_NODES:,} nodes", source)
    return tuple(nodes.values()), findings.conclude()


def _custom_resources(node: Fields) -> list[str]:
    """Hadoop declares them in another file. Here, any other key with a whole number is one."""
    return [
        key
        for key in node
        if key
        and key not in _NODE_KEYS
        and resource_name(key) not in (MEMORY, VCORES)
        and node.get(key, str, "").isdecimal()
    ]


def _size(entry: Fields, prefix: str, default: Resource, custom: Iterable[str]) -> Resource:
    units = {name: entry.get(prefix + name, _as_custom_amount, 0) for name in custom}
    units[MEMORY] = entry.get(f"{prefix}memory-mb", _as_amount, default.memory)
    units[VCORES] = entry.get(f"{prefix}vcores", _as_amount, int(default.vcores)) * 1000
    size = from_units(units)
    return default if size == default else size  # millions of tasks share the default


def _partition(node: Fields, name: str) -> str:
    first, _, others = node.get("labels", as_text, "").partition(",")
    partition = first.partition("(")[0].strip()  # as in gpu(exclusive=false)
    if others:
        message = f"{name} has several labels, but a node is in one partition: {partition}"
        node.findings.warn("several-labels", message, node.source)
    return partition


def read_trace(
    values: Iterable[tuple[object, Source]], file: str, nodes: tuple[Node, ...] | None
) -> Workload:
    """Without `nodes`, the cluster is the one in the trace's header, or the hosts it names."""
    trace = _Trace(nodes)
    for value, source in values:
        entry = Fields(value, "a job", source, trace.findings)
        if "jobID" in entry:
            trace.add_rumen_job(entry)
        elif "num.nodes" in entry:
            trace.add_header(entry)
        else:
            trace.add_sls_job(entry)
    if not trace.nodes:
        trace.findings.error("no-nodes", "names no hosts; give them with --nodes", Source(file))
    warnings = trace.findings.conclude()
    first = trace.first_rumen_submit
    return Workload(
        tuple(trace.nodes.values()),
        trace.submissions.values(),
        warnings=warnings,
        epoch=date_of(first / 1000) if first else None,
    )


@define
class _Batch:
    """The tasks of one job that differ only in their duration and preferred node."""

    durations: list[float] = field(factory=list)
    nodes: Counter[str] = field(factory=Counter)
    racks: Counter[str] = field(factory=Counter)


class _Trace:
    def __init__(self, nodes: tuple[Node, ...] | None) -> None:
        self.findings = Findings()
        self.nodes = {node.name: node for node in nodes or ()}
        self.submissions: dict[str, Submission] = {}
        self._hosts_become_nodes = nodes is None
        names = resource_names({node.resource for node in self.nodes.values()})
        self._custom = [name for name in names if name not in (MEMORY, VCORES)]
        self._known = {*_SETTINGS, *_STANDARD_RESOURCES, *self._custom}
        self._task_count = 0
        self.first_rumen_submit: int | None = None

    def add_header(self, header: Fields) -> None:
        count = header.get("num.nodes", whole_number(1, MAX_NODES), 0)
        racks = header.get("num.racks", whole_number(1, MAX_NODES), 1)
        if self._hosts_become_nodes:
            self._hosts_become_nodes = False
            self.nodes = {
                f"node{n}": Node(f"node{n}", NODE_SIZE, f"/rack{n % racks}") for n in range(count)
            }

    def add_sls_job(self, job: Fields) -> None:
        job.require("job.start.ms", "job.tasks")
        partition = job.get("job.label.expression", as_text, None)
        batches: dict[TaskGroup, _Batch] = {}
        for task in job.entries("job.tasks", "a task"):
            role = task.get("container.type", as_text, "map")
            if role not in ("map", "reduce"):
                message = f"container.type {role!r:.70} is not map or reduce, and runs as a map"
                job.findings.warn("bad-value", message, task.source_of("container.type"))
            kind = TaskGroup(
                resource=self._container(task, "container."),
                stage=(_REDUCES if role == "reduce" else _MAPS).stage,
                priority=task.get("container.priority", _as_amount, _MAPS.priority),
                partition=partition,
            )
            count = task.get("count", whole_number(1, MAX_TASKS), 1)
            self._task_count += count
            if self._task_count > MAX_TASKS:  # each has its duration kept
                message = f"more than the limit of {MAX_TASKS:,} tasks"
                raise refusal("too-large", message, job.source)
            host = task.get("container.host", as_text, "")
            self._add_tasks(batches.setdefault(kind, _Batch()), _sls_duration(task), host, count)
        submission = Submission(
            name=job.get("job.id", as_name, f"job_{len(self.submissions) + 1}"),
            tasks=_task_groups(batches),
            at=_seconds(max(0, job.get("job.start.ms", _as_milliseconds, 0))),
            user=job.get("job.user", as_name, DEFAULT_USER),
            queue=job.get("job.queue.name", as_name, None),
            am=self._container(job, "am."),
            am_partition=partition,
            source=job.source,
        )
        copies = job.get("job.count", whole_number(1, MAX_APPLICATIONS), 1)
        for copy in range(1, copies + 1):
            suffix = f"-{copy}" if copies > 1 else ""
            self._submit(job, evolve(submission, name=submission.name + suffix))

    def add_rumen_job(self, job: Fields) -> None:
        job.require("submitTime")
        batches = {_MAPS: _Batch(), _REDUCES: _Batch()}
        for kind, key in ((_MAPS, "mapTasks"), (_REDUCES, "reduceTasks")):
            for duration, host in _last_attempts(job.entries(key, "a task")):
                self._add_tasks(batches[kind], duration, host)
        submit = job.get("submitTime", _as_milliseconds, 0)
        if self.first_rumen_submit is None:
            self.first_rumen_submit = submit
        submission = Submission(
            name=job.get("jobID", as_name, ""),
            tasks=_task_groups(batches),
            at=_seconds(max(0, submit - self.first_rumen_submit)),
            user=job.get("user", as_name, DEFAULT_USER),
            queue=job.get("queue", as_name, None),
            am=CONTAINER_SIZE,
            source=job.source,
        )
        self._submit(job, submission)

    def _container(self, entry: Fields, prefix: str) -> Resource:
        """As in Hadoop, only the cluster's resources count. Whatever else is set is named once."""
        for key in entry:
            name = key.removeprefix(prefix)
            if name != key and name not in self._known and entry.get(key, str, "0") != "0":
                self._known.add(name)
                message = f"{key:.70} is left out: it is not supported, or no node has any"
                self.findings.warn("unknown-key", message, entry.source)
        return _size(entry, prefix, CONTAINER_SIZE, self._custom)

    def _add_tasks(self, batch: _Batch, duration: float, host: str, count: int = 1) -> None:
        batch.durations += [duration] * count
        rack, _, name = host.rpartition("/")
        if name and self._hosts_become_nodes and name not in self.nodes:
            self.nodes[name] = Node(name, NODE_SIZE, rack or DEFAULT_RACK)
        if node := self.nodes.get(name):  # a host of another cluster is no preference in this one
            batch.nodes[name] += count
            batch.racks[node.rack] += count

    def _submit(self, job: Fields, submission: Submission) -> None:
        name = submission.name
        if len(self.submissions) >= MAX_APPLICATIONS:
            message = f"more than the limit of {MAX_APPLICATIONS:,} jobs"
            raise refusal("too-large", message, job.source)
        if name in self.submissions:
            message = f"the job id {name} is taken, at {self.submissions[name].source}"
            job.error("job.id", message, "duplicate-name")
        elif not submission.tasks:
            self.findings.warn("empty-job", f"{name} ran no task and is left out", job.source)
        else:
            self.submissions[name] = submission


def _seconds(milliseconds: int) -> float:
    return instant(milliseconds / 1000)


def _sls_duration(task: Fields) -> float:
    for key in ("container.duration.ms", "duration.ms"):  # the second is its older name
        if key in task:
            return _seconds(task.get(key, _as_amount, 0))
    task.require("container.start.ms", "container.end.ms")
    start = task.get("container.start.ms", _as_milliseconds, 0)
    end = task.get("container.end.ms", _as_milliseconds, start)
    if end < start:
        task.error("container.end.ms", f"a task ends at {end} ms, before its start at {start} ms")
    return _seconds(end - start)


def _last_attempts(tasks: Iterable[Fields]) -> Iterator[tuple[float, str]]:
    """The duration and host of each task that ran."""
    for task in tasks:
        for attempt in list(task.entries("attempts", "an attempt"))[-1:]:
            start = attempt.get("startTime", _as_milliseconds, -1)
            finish = attempt.get("finishTime", _as_milliseconds, -1)
            if 0 <= start <= finish:
                yield _seconds(finish - start), attempt.get("hostName", as_text, "")


def _task_groups(batches: dict[TaskGroup, _Batch]) -> tuple[TaskGroup, ...]:
    return tuple(
        evolve(
            kind,
            count=len(batch.durations),
            duration=tuple(batch.durations),
            nodes=batch.nodes or (),
            racks=batch.racks or (),
        )
        for kind, batch in batches.items()
        if batch.durations
    )
