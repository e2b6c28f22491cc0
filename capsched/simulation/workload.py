"""The one description of a cluster and its work that every reader produces.

Times are seconds from the start of the simulation.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Final

from attrs import evolve, field, frozen

from capsched.model.errors import Problem, Source
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import Resource

DEFAULT_RACK: Final = "/default-rack"
DEFAULT_USER: Final = "default"
OTHER_QUEUES: Final = "*"

MAX_NODES: Final = 100_000
MAX_APPLICATIONS: Final = 1_000_000
MAX_TASKS: Final = 10_000_000  # in one group of a YAML file, or in a whole SLS trace


@frozen
class Node:
    name: str
    resource: Resource
    rack: str = DEFAULT_RACK
    partition: str = ""
    labels: Mapping[str, str] = field(factory=dict, hash=False)


@frozen
class TaskGroup:
    """Tasks that are alike to the scheduler, and so make one request."""

    resource: Resource
    count: int = 1
    # One for all, or one for each in the order in which they start. None: until the end.
    duration: float | tuple[float, ...] | None = None
    stage: int = 0  # asked for once the tasks of all lower stages have finished
    priority: int = 1
    partition: str | None = None
    nodes: tuple[str, ...] | Mapping[str, int] = ()
    racks: tuple[str, ...] | Mapping[str, int] = ()
    relax_locality: bool = True
    estimate: float | None = None  # what the scheduler is told of `duration`
    selector: Mapping[str, str | tuple[str, ...]] = field(factory=dict, hash=False)
    # One for each task, ascending: it is asked for this long after the first AM starts.
    delays: tuple[float, ...] = ()


@frozen
class Recorded:
    """What a history says became of an application, by the measures of a `Record`."""

    wait: float | None = None
    task_wait: float | None = None
    turnaround: float | None = None
    preempted: int | None = None


@frozen
class Submission:
    name: str
    tasks: tuple[TaskGroup, ...]
    at: float = 0.0
    user: str = DEFAULT_USER
    groups: tuple[str, ...] = ()
    queue: str | None = None
    priority: int | None = None
    am: Resource | None = None
    am_partition: str | None = None
    min_member: int = 0
    lifetime: float | None = None
    source: Source | None = field(default=None, eq=False)
    together: str | None = None  # `rack`, or a label
    prefer_together: str | None = None
    recorded: Recorded | None = None
    linger: float | None = None  # how long its AM stays once it has no task left


@frozen
class AddNode:
    at: float
    node: Node


@frozen
class ResizeNode:
    at: float
    node: str
    resource: Resource


@frozen
class RelabelNode:
    at: float
    node: str
    labels: Mapping[str, str] = field(hash=False)  # in place of all that it had


@frozen
class RemoveNode:
    at: float
    node: str


@frozen
class KillApplication:
    at: float
    application: str


@frozen
class MoveApplication:
    at: float
    application: str
    queue: str
    source: Source | None = field(default=None, eq=False)


Happening = (
    Submission | AddNode | ResizeNode | RelabelNode | RemoveNode | KillApplication | MoveApplication
)


@frozen
class SkippedRows:
    reason: str
    count: int
    first: Source


@frozen
class Rows:
    """What became of the rows of a history: each was either used or skipped."""

    used: int
    skipped: tuple[SkippedRows, ...] = ()
    assumed: tuple[str, ...] = ()  # what the rows do not tell, and the replay needs

    @property
    def total(self) -> int:
        return self.used + sum(rows.count for rows in self.skipped)


def _in_time_order(happenings: Iterable[Happening]) -> tuple[Happening, ...]:
    return tuple(sorted(happenings, key=attrgetter("at")))  # stable: ties keep the file's order


@frozen
class Workload:
    nodes: tuple[Node, ...]
    timeline: tuple[Happening, ...] = field(converter=_in_time_order)
    rows: Rows | None = None
    warnings: tuple[Problem, ...] = field(default=(), eq=False)
    epoch: datetime | None = None  # the date of time 0, in UTC, if the history has dates
    from_yarn: bool = False  # a history of a YARN cluster, where containers came by heartbeat
    until: float | None = None  # where the commands stop a run of it

    @property
    def submissions(self) -> list[Submission]:
        return [happening for happening in self.timeline if isinstance(happening, Submission)]

    @property
    def node_sizes(self) -> set[Resource]:
        """Each size that a node has at some time."""
        sizes = {node.resource for node in self.nodes}
        for happening in self.timeline:
            if isinstance(happening, AddNode):
                sizes.add(happening.node.resource)
            elif isinstance(happening, ResizeNode):
                sizes.add(happening.resource)
        return sizes

    @property
    def node_labels(self) -> set[tuple[str, str]]:
        """Each label that a node has at some time, with its value."""
        labels = {label for node in self.nodes for label in node.labels.items()}
        for happening in self.timeline:
            if isinstance(happening, AddNode):
                labels.update(happening.node.labels.items())
            elif isinstance(happening, RelabelNode):
                labels.update(happening.labels.items())
        return labels

    @property
    def resource_names(self) -> tuple[str, ...]:
        return resource_names(self.node_sizes)

    def with_queues(self, renames: Mapping[str, str]) -> Workload:
        """Submit to other queues. The name `*` stands for all that are not listed."""

        def renamed(happening: Happening) -> Happening:
            if not isinstance(happening, Submission):
                return happening
            otherwise = renames.get(OTHER_QUEUES, happening.queue)
            return evolve(happening, queue=renames.get(happening.queue or "", otherwise))

        return evolve(self, timeline=map(renamed, self.timeline)) if renames else self


def resource_names(resources: Iterable[Resource]) -> tuple[str, ...]:
    """Memory, cores, then whatever else any of `resources` has."""
    names = {name for resource in resources for name in resource}
    return (MEMORY, VCORES, *sorted(names - {MEMORY, VCORES}))
