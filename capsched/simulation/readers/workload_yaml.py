"""The workload YAML: nodes, applications and events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Final

from attrs import evolve

from capsched.config.files import refusal
from capsched.config.yaml_source import Consumer, parse_documents
from capsched.model.errors import Problem, Source
from capsched.model.java import INT_MAX
from capsched.model.quantity import format_time
from capsched.model.resource import Resource
from capsched.simulation.readers.fields import (
    Fields,
    Findings,
    as_flag,
    as_name,
    as_names,
    as_rack,
    as_text,
    numbered,
    suggestion,
    whole_number,
)
from capsched.simulation.readers.node_list import NodeList
from capsched.simulation.times import parse_time
from capsched.simulation.workload import (
    DEFAULT_RACK,
    DEFAULT_USER,
    MAX_APPLICATIONS,
    MAX_TASKS,
    AddNode,
    Happening,
    KillApplication,
    MoveApplication,
    Node,
    RelabelNode,
    RemoveNode,
    ResizeNode,
    Submission,
    TaskGroup,
    Workload,
)

_WORKLOAD_KEYS: Final = ("nodes", "applications", "events")
_NODE_KEYS: Final = ("name", "count", "resources", "rack", "partition", "labels")
_APPLICATION_KEYS: Final = (
    *("name", "count", "user", "groups", "queue", "submit", "priority", "lifetime"),
    *("am", "am-partition", "min-member", "together", "prefer-together", "tasks"),
)
_TASK_KEYS: Final = (
    *("count", "resources", "duration", "estimate", "partition", "priority"),
    *("nodes", "racks", "relax-locality", "selector"),
)
_NODE_EVENT_KEYS: Final = (
    "at",
    "node",
    "resources",
    "labels",
    "remove",
    "add",
    "rack",
    "partition",
)
_APPLICATION_EVENT_KEYS: Final = ("at", "application", "kill", "queue")
_as_priority: Final = whole_number(-INT_MAX, INT_MAX)


def read_workload(content: bytes, file: str, nodes: tuple[Node, ...] | None) -> Workload:
    """`nodes`, if given, replace the file's."""
    findings = Findings()
    submissions: dict[str, Submission] = {}
    numbers = count(1)

    def consume(item: object, source: Source) -> None:
        _add(Fields(item, "an application", source, findings), next(numbers), submissions)

    top = _open(content, file, findings, consume)
    top.require("applications")
    for entry in top.entries("applications", "an application"):  # of a list with an anchor
        _add(entry, next(numbers), submissions)
    if nodes is None:
        if "nodes" not in top:
            top.error("nodes", "a workload needs nodes, here or from --nodes", "missing-key")
        nodes = _nodes(top)
    events = _Script(nodes, submissions).read(top)
    sections: dict[str, Iterable[Happening]] = {
        "applications": submissions.values(),
        "events": events,
    }
    in_file_order = [happening for key in top for happening in sections.get(key, ())]
    return Workload(nodes, in_file_order, warnings=top.findings.conclude())


def read_nodes(content: bytes, file: str) -> tuple[tuple[Node, ...], tuple[Problem, ...]]:
    top = _open(content, file, Findings(), lambda _item, _source: None)
    top.require("nodes")
    return _nodes(top), top.findings.conclude()


def _open(content: bytes, file: str, findings: Findings, take_application: Consumer) -> Fields:
    documents = parse_documents(content, file, {"applications": take_application})
    if not documents:
        raise refusal("empty-file", "is empty", Source(file))
    if len(documents) > 1:
        message = "a second YAML document starts here; the file must hold only one"
        raise refusal("syntax", message, documents.source_of(1))
    top = Fields(documents[0], "a workload", documents.source_of(0), findings)
    top.warn_of_unknown(_WORKLOAD_KEYS)
    return top


def _as_racks(value: object) -> tuple[str, ...]:
    return tuple(map(as_rack, as_names(value)))


def _nodes(top: Fields) -> tuple[Node, ...]:
    listed = NodeList()
    for entry in top.entries("nodes", "a node"):
        entry.warn_of_unknown(_NODE_KEYS)
        listed.add(entry, _node(entry, ""))
    return listed.nodes


def _node(entry: Fields, name: str) -> Node:
    entry.require("resources")
    return Node(
        name,
        entry.resource("resources") or Resource(),
        entry.get("rack", as_rack, DEFAULT_RACK),
        entry.get("partition", as_text, ""),
        entry.labels("labels"),
    )


def _add(entry: Fields, number: int, submissions: dict[str, Submission]) -> None:
    names = numbered(entry, f"application{number}", len(submissions), MAX_APPLICATIONS)
    submission = _submission(entry, names[0] if names else "")
    for name in names:
        if name in submissions:
            first = submissions[name].source
            entry.error("name", f"the name {name} is taken, at {first}", "duplicate-name")
            break
        submissions[name] = submission if name == submission.name else evolve(submission, name=name)


def _submission(entry: Fields, name: str) -> Submission:
    entry.warn_of_unknown(_APPLICATION_KEYS)
    tasks = [_task_group(task) for task in entry.entries("tasks", "a task")]
    task_count = sum(group.count for group in tasks)
    if not task_count and "am" not in entry:
        entry.error("tasks", "an application needs tasks or an am", "missing-key")
    min_member = entry.get("min-member", whole_number(0, INT_MAX), 0)
    if min_member > task_count:
        message = f"min-member: {min_member} is more than the application's {task_count} tasks"
        entry.error("min-member", message)
    if "together" in entry and "prefer-together" in entry:
        entry.error("prefer-together", "give either together or prefer-together")
    return Submission(
        name=name,
        tasks=tuple(group for group in tasks if group.count),
        at=entry.get("submit", parse_time, 0.0),
        user=entry.get("user", as_name, DEFAULT_USER),
        groups=entry.get("groups", as_names, ()),
        queue=entry.get("queue", as_name, None),
        priority=entry.get("priority", _as_priority, None),
        am=entry.resource("am"),
        am_partition=entry.get("am-partition", as_text, None),
        min_member=min_member,
        lifetime=entry.get("lifetime", parse_time, None) or None,  # 0 is none, as in YARN
        source=entry.source,
        together=entry.get("together", as_name, None),
        prefer_together=entry.get("prefer-together", as_name, None),
    )


def _task_group(entry: Fields) -> TaskGroup:
    entry.warn_of_unknown(_TASK_KEYS)
    entry.require("resources")
    relax_locality = entry.get("relax-locality", as_flag, True)
    if not (relax_locality or "nodes" in entry or "racks" in entry):
        entry.error("relax-locality", "relax-locality: false needs nodes or racks")
    return TaskGroup(
        resource=entry.resource("resources") or Resource(),
        count=entry.get("count", whole_number(0, MAX_TASKS), 1),
        duration=entry.get("duration", parse_time, None),
        priority=entry.get("priority", _as_priority, 1),
        partition=entry.get("partition", as_text, None),
        nodes=entry.get("nodes", as_names, ()),
        racks=entry.get("racks", _as_racks, ()),
        relax_locality=relax_locality,
        estimate=entry.get("estimate", parse_time, None),
        selector=entry.selector("selector"),
    )


class _Script:
    """Reads events in the order in which they will happen, so that each is known to be possible."""

    def __init__(self, nodes: tuple[Node, ...], submissions: dict[str, Submission]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._removed: set[str] = set()
        self._submissions = submissions

    def read(self, top: Fields) -> list[Happening]:
        entries = top.entries("events", "an event")
        timed = [(entry.get("at", parse_time, 0.0), entry) for entry in entries]
        timed.sort(key=lambda pair: pair[0])
        return [happening for at, entry in timed for happening in self._event(entry, at)]

    def _event(self, entry: Fields, at: float) -> Iterator[Happening]:
        entry.require("at")
        if "node" in entry:
            entry.warn_of_unknown(_NODE_EVENT_KEYS)
            yield from self._node_event(entry, at, entry.get("node", as_name, ""))
        elif "application" in entry:
            entry.warn_of_unknown(_APPLICATION_EVENT_KEYS)
            yield from self._application_event(entry, at, entry.get("application", as_name, ""))
        else:
            entry.warn_of_unknown(_NODE_EVENT_KEYS + _APPLICATION_EVENT_KEYS)
            entry.error("node", "an event needs a node or an application", "missing-key")

    def _node_event(self, entry: Fields, at: float, name: str) -> Iterator[Happening]:
        remove = entry.get("remove", as_flag, False)
        if remove == ("resources" in entry or "labels" in entry):
            message = "an event on a node needs either resources or labels, or remove: true"
            entry.error("node", message)
        elif entry.get("add", as_flag, False):
            if name in self._nodes and name not in self._removed:
                entry.error("node", f"there is already a node named {name}", "duplicate-name")
            yield self._add(at, _node(entry, name))
        elif (node := self._find_node(name)) is None:
            hint = suggestion(name, self._nodes) or "; to make one, write add: true"
            entry.error("node", f"there is no node {name} at {format_time(at)}{hint}")
        elif remove:
            if node.name in self._removed:
                entry.error("node", f"{name} has already been removed at {format_time(at)}")
            self._removed.add(node.name)
            yield RemoveNode(at, node.name)
        else:
            yield from self._change(entry, at, node)

    def _change(self, entry: Fields, at: float, node: Node) -> Iterator[Happening]:
        resource = entry.resource("resources")
        if "labels" in entry:
            node = self._nodes[node.name] = evolve(node, labels=entry.labels("labels"))
        if node.name not in self._removed:
            if "labels" in entry:
                yield RelabelNode(at, node.name, node.labels)
            if resource is not None:
                yield ResizeNode(at, node.name, resource)
        elif resource is not None:
            yield self._add(at, evolve(node, resource=resource))
        else:
            message = f"{node.name} has been removed; give resources to bring it back"
            entry.error("node", message)

    def _add(self, at: float, node: Node) -> AddNode:
        self._nodes[node.name] = node
        self._removed.discard(node.name)
        return AddNode(at, node)

    def _find_node(self, name: str) -> Node | None:
        """A lone node answers to both `gpu` and `gpu-1`, whether or not its count was written."""
        if name in self._nodes:
            return self._nodes[name]
        if f"{name}-2" in self._nodes:
            return None
        return self._nodes.get(f"{name}-1") or self._nodes.get(name.removesuffix("-1"))

    def _application_event(self, entry: Fields, at: float, name: str) -> Iterator[Happening]:
        kill = entry.get("kill", as_flag, False)
        if name not in self._submissions:
            hint = suggestion(name, self._submissions)
            entry.error("application", f"there is no application {name}{hint}")
        elif at < (submitted := self._submissions[name].at):
            entry.error("at", f"{name} is not submitted until {format_time(submitted)}")
        elif kill == ("queue" in entry):
            entry.error(
                "application", "an event on an application needs either queue or kill: true"
            )
        elif kill:
            yield KillApplication(at, name)
        else:
            yield MoveApplication(at, name, entry.get("queue", as_name, ""), entry.source)
