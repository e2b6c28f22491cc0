"""A cluster at one moment as plain values, as a ResourceManager or a file describes it."""

from __future__ import annotations

from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.model.application import ACTIVE
from capsched.model.labels import ANY_NODE, Selector
from capsched.model.node import DEFAULT_RACK
from capsched.model.resource import Resource


@frozen
class NodeState:
    name: str
    resource: Resource
    rack: str = DEFAULT_RACK
    partition: str = ""
    schedulable: bool = True


@frozen
class ContainerState:
    node: str
    resource: Resource
    is_am: bool = False


@frozen
class RequestState:
    resource: Resource
    count: int
    priority: int = 1
    partition: str | None = None  # None: the queue's default
    selector: Selector = ANY_NODE
    reserved_on: tuple[str, ...] = ()


@frozen(kw_only=True)
class ApplicationState:
    name: str
    user: str
    queue: str | None
    groups: tuple[str, ...] = ()
    priority: int | None = None
    stage: int = ACTIVE
    am: RequestState | None = None  # its count is 0 once it has started
    unmanaged_am: bool = False
    min_member: int = 0
    together: str | None = None
    containers: tuple[ContainerState, ...] = ()
    requests: tuple[RequestState, ...] = ()


@frozen
class Snapshot:
    config: SchedulerConfig
    nodes: tuple[NodeState, ...]
    applications: tuple[ApplicationState, ...] = ()  # oldest first
    created_leaves: tuple[str, ...] = ()  # idle ones too, since they take a share
