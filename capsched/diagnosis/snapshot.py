"""A cluster at one moment as plain values, taken from an engine or from a ResourceManager."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from attrs import field, frozen

from capsched.config.schema import SchedulerConfig
from capsched.core.engine import Engine, SortKey
from capsched.model.application import ACTIVE, App, Ask
from capsched.model.node import DEFAULT_RACK, Node, Partition
from capsched.model.resource import Resource
from capsched.queues.leaf import leaf_of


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
    protected: bool = False


@frozen
class RequestState:
    resource: Resource
    count: int
    priority: int = 1
    partition: str | None = None  # None: the queue's default
    nodes: Mapping[str, int] = field(factory=dict)
    racks: Mapping[str, int] = field(factory=dict)
    relax_locality: bool = True
    node_filter: Callable[[str], bool] | None = None
    may_preempt: bool = True
    reserved_on: tuple[str, ...] = ()


@frozen(kw_only=True)
class ApplicationState:
    name: str
    user: str
    queue: str | None
    groups: tuple[str, ...] = ()
    priority: int | None = None
    stage: int | None = ACTIVE  # None: it has yet to be submitted
    am: RequestState | None = None  # its count is 0 once it has started
    unmanaged_am: bool = False
    min_member: int = 0  # without the members that are done
    containers: tuple[ContainerState, ...] = ()
    requests: tuple[RequestState, ...] = ()
    blacklist: frozenset[str] = frozenset()
    # Whether it makes its user share the queue, which in Hadoop depends on the order of events
    is_asking: bool | None = None  # None: if it has requests
    handle: object = None  # what a program's own ordering policy is shown


@frozen
class Snapshot:
    config: SchedulerConfig
    nodes: tuple[NodeState, ...]
    applications: tuple[ApplicationState, ...] = ()  # oldest first
    created_leaves: tuple[str, ...] = ()  # idle ones too, since they take a share
    sort_keys: Mapping[str, SortKey] = field(factory=dict)
    # By leaf. Hadoop's user AM limit goes by a count of them that may be out of date.
    waiting_users: Mapping[str, int] = field(factory=dict)


def take_snapshot(engine: Engine) -> Snapshot:
    engine.tree.settle()
    config, catalog = engine.tree.config, engine.cluster.catalog
    written = dict(config.root.walk())
    return Snapshot(
        config,
        tuple(
            NodeState(n.name, catalog.resource(n.total), n.rack, n.partition.name, n.schedulable)
            for partition in engine.cluster.partitions.values()
            for n in _from_cursor(partition)
        ),
        tuple(map(_application, engine.lifecycle.apps)),
        tuple(leaf.path for leaf in engine.tree.leaves() if leaf.path not in written),
        engine._sort_keys,
        {leaf.path: leaf.users._only_waiting_counted for leaf in engine.tree.leaves()},
    )


def _from_cursor(partition: Partition) -> list[Node]:
    """Starting where the next search for room starts, so that a copy picks the same nodes."""
    return sorted(partition.nodes(), key=lambda node: node.slot < partition.cursor)


def _application(app: App) -> ApplicationState:
    return ApplicationState(
        name=app.name,
        user=app.user,
        queue=app.queue.path,
        groups=app.groups,
        priority=app.priority,
        stage=app.stage,
        am=None if app.am is None or app.unmanaged_am else _request(app.am),
        unmanaged_am=app.unmanaged_am,
        min_member=max(app.min_member - app.members_done, 0),
        containers=tuple(
            ContainerState(each.node.name, each.ask.shape.resource, each.is_am, each.protected)
            for each in app.containers
        ),
        requests=tuple(map(_request, app.task_asks())),
        blacklist=app.blacklist,
        is_asking=app.number in leaf_of(app).users.asking.get(app.user, ()),
        handle=app.handle,
    )


def _request(ask: Ask) -> RequestState:
    places = ask.places
    return RequestState(
        ask.shape.resource,
        ask.count,
        ask.priority,
        ask.partition.name,
        nodes=dict(places.nodes) if places else {},
        racks=dict(places.racks) if places else {},
        relax_locality=places is None or places.relaxed,
        node_filter=ask.node_filter,
        may_preempt=ask.may_preempt,
        reserved_on=tuple(reservation.node.name for reservation in ask.reserved_containers),
    )
