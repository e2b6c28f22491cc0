"""Snapshots of queues, users and nodes. Taking one changes no decision."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import cast

from attrs import evolve, field, frozen

from capsched.allocation.ledger import Ledger
from capsched.handles import Application, Container
from capsched.model.application import App, containers_on, reserved_on, total_size
from capsched.model.errors import InvalidCall
from capsched.model.forking import fork
from capsched.model.node import Node, Partition
from capsched.model.resource import Resource, from_units
from capsched.model.vector import Vector
from capsched.queues.leaf import LeafQueue
from capsched.queues.queue import Queue
from capsched.queues.users import User


@frozen(kw_only=True)
class UserStatus:
    """One user in one leaf and partition. `active` users are those who share the queue now."""

    name: str
    used: Resource
    limit: Resource
    am_used: Resource
    am_limit: Resource | None
    weight: float
    active: bool
    applications: int


@frozen(kw_only=True)
class QueueStatus:
    """One queue in one partition. `used` includes `reserved`; a limit of None is no limit."""

    path: str
    name: str
    is_leaf: bool
    state: str
    partition: str
    children: tuple[str, ...]
    share: float
    maximum_share: float
    capacity: Resource
    maximum: Resource
    used: Resource
    reserved: Resource
    pending: Resource
    applications: int

    # Of leaves only
    am_used: Resource = field(factory=Resource)
    am_limit: Resource | None = None
    max_applications: int | None = None
    max_applications_per_user: int | None = None
    user_cap: Resource | None = None
    maximum_allocation: Resource | None = None  # a resource left out has none
    users: Mapping[str, UserStatus] = field(factory=dict)


@frozen(kw_only=True)
class NodeStatus:
    name: str
    rack: str
    partition: str
    schedulable: bool
    resource: Resource
    used: Resource
    free: Resource
    containers: tuple[Container, ...]
    reserved_for: str | None  # an application's name
    labels: Mapping[str, str] = field(factory=dict, hash=False)


@frozen(kw_only=True)
class Reservation:
    """Room that is kept for an application until it can use it."""

    application: Application
    resource: Resource
    nodes: Mapping[str, Resource]
    expected_start: float | None  # None where a heartbeat or reclaim made it


def reservations(ledger: Ledger) -> list[Reservation]:
    resource = ledger.cluster.catalog.resource

    def one(app: App, size: Vector, nodes: dict[Node, Vector], start: float) -> Reservation:
        return Reservation(
            application=cast(Application, app.handle),
            resource=resource(size),
            nodes={node.name: resource(need) for node, need in nodes.items()},
            expected_start=None if start == math.inf else start,
        )

    return [one(c.app, c.size, {c.node: c.size}, math.inf) for c in ledger.reserved_containers] + [
        one(
            r.app,
            total_size(r.members).plus(r.more()),
            {n: k.need for n, k in r.nodes.items()},
            r.start,
        )
        for r in sorted(ledger.reservations.all, key=lambda each: each.number)
        if r.nodes
    ]


def line(queue: Queue) -> list[Application]:
    if not isinstance(queue, LeafQueue):
        raise InvalidCall(f"{queue.path} is not a leaf")
    ranked = fork(queue) if queue.active.policy.follows_use else queue
    if ranked is not queue:  # its order catches up only when room is handed out
        ranked.rank_applications()
    handles = {app.number: app.handle for app in queue.active.in_order() if app.asks}
    in_order = [app.number for app in ranked.active.in_order()]
    return [cast(Application, handles[number]) for number in in_order if number in handles]


def node_status(ledger: Ledger, node: Node) -> NodeStatus:
    catalog, reserved = ledger.cluster.catalog, reserved_on(node)
    keepers = [kept.reservation.app for kept in ledger.reservations.by_pool.get(node, ())]
    keepers = keepers if reserved is None else [reserved.app]
    return NodeStatus(
        name=node.name,
        rack=node.rack,
        partition=node.partition.name,
        schedulable=node.schedulable,
        resource=catalog.resource(node.total),
        used=catalog.resource(node.total.minus(node.free)),
        free=catalog.resource(node.free),
        containers=tuple(Container(allocation) for allocation in containers_on(node)),
        reserved_for=keepers[0].name if keepers else None,
        labels=dict(node.own_labels),
    )


def queue_status(queue: Queue, partition: Partition) -> QueueStatus:
    usage, resource = queue.usage(partition), queue.cluster.catalog.resource
    pending = Vector()
    for below in queue.walk():
        if isinstance(below, LeafQueue):
            pending.add(below.usage(partition).pending)
    children = queue.children
    status = QueueStatus(
        path=queue.path,
        name=queue.name,
        is_leaf=queue.is_leaf,
        state=queue.state,
        partition=partition.name,
        children=tuple(child.path for child in as_written(queue, children)),
        share=_fraction(usage.share),
        maximum_share=_fraction(usage.maximum_share),
        capacity=resource(usage.capacity),
        maximum=resource(usage.maximum),
        used=resource(usage.used),
        reserved=resource(usage.reserved),
        pending=resource(pending),
        applications=queue.applications,
    )
    return _with_leaf_limits(status, queue, partition) if isinstance(queue, LeafQueue) else status


def as_written(parent: Queue, children: list[Queue]) -> list[Queue]:
    """In the order of the configuration, and then by name, whatever order breaks ties."""
    written = {child.name: position for position, child in enumerate(parent.config.children)}
    return sorted(children, key=lambda child: (written.get(child.name, len(written)), child.name))


def _fraction(share: float) -> float:
    """Without the noise that widening a 32-bit float shows."""
    return 0.0 if math.isnan(share) else float(f"{share:.7g}")


def _with_leaf_limits(status: QueueStatus, leaf: LeafQueue, partition: Partition) -> QueueStatus:
    usage, resource = leaf.usage(partition), leaf.cluster.catalog.resource
    return evolve(
        status,
        am_used=resource(usage.am_used),
        am_limit=None if leaf.am_limits.unlimited else resource(usage.am_limit),
        max_applications=None if leaf.max_applications < 0 else leaf.max_applications,
        max_applications_per_user=(
            None if leaf.max_applications < 0 else leaf.max_applications_per_user
        ),
        user_cap=resource(leaf.cluster.calculator.round_up(usage.user_cap).least(usage.maximum)),
        maximum_allocation=from_units(leaf.maximum_allocation) if leaf.maximum_allocation else None,
        users={
            name: _user_status(leaf, user, partition)
            for name, user in sorted(leaf.users.by_name.items())
        },
    )


def _user_status(leaf: LeafQueue, user: User, partition: Partition) -> UserStatus:
    user_usage, resource = user.usages[partition.index], leaf.cluster.catalog.resource
    gate = leaf.am_limits
    return UserStatus(
        name=user.name,
        used=resource(user_usage.used),
        limit=resource(leaf.compute_user_limit(user, partition)),
        am_used=resource(user_usage.am_used),
        am_limit=None if gate.unlimited else resource(gate.user_limit(partition, user.weight)),
        weight=_fraction(user.weight),
        active=user.active,
        applications=user.applications,
    )
