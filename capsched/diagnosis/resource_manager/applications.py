"""The applications that run or wait, from the reply of `/ws/v1/cluster/apps`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from attrs import evolve

from capsched.diagnosis.resource_manager.document import Document
from capsched.diagnosis.resource_manager.nodes import Layout
from capsched.diagnosis.snapshot import ApplicationState, RequestState
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import Resource, from_units, to_units

_MOST_CONTAINERS: Final = 100_000  # of one application; beyond that they are merged
_PARTITION: Final = re.compile(r"yarn_node_partition/=\[([^\]]*)\]")  # in a placement constraint


def live(applications: list[Document]) -> list[Document]:
    """Those that the scheduler has, oldest first."""
    known = [app for app in applications if app.text("state") in ("ACCEPTED", "RUNNING")]
    return sorted(known, key=lambda app: (app.number("startedTime"), app.name("id")))


def is_told(app: Document) -> bool:
    """Hadoop leaves out the amounts for a caller who may not view the application."""
    return bool(_am_size(app)) or app.flag("unmanagedApplication")


def states(
    applications: list[Document], stages: Mapping[str, int], layout: Layout
) -> tuple[ApplicationState, ...]:
    with_ams = [_with_am(app, stages[app.name("id")], layout) for app in applications]
    return tuple(_with_tasks(*pair, layout) for pair in zip(with_ams, applications, strict=True))


def _usages(app: Document) -> dict[str, Document]:
    listed = app.child("resourceInfo").children("resourceUsagesByPartition")
    return {usage.text("partitionName"): usage for usage in listed}


def _used(app: Document) -> dict[str, Resource]:
    used = {name: usage.resource("used") for name, usage in _usages(app).items()}
    return used or {"": app.amounts("allocatedMB", "allocatedVCores")}


def constraints(app: Document) -> list[str]:
    """The placement constraints of what it waits for."""
    written = (request.text("placementConstraint") for request in _pending(app))
    return list(dict.fromkeys(filter(None, written)))


def _pending(app: Document) -> list[Document]:
    """A request for a node or a rack only repeats one for `*`. A SchedulingRequest has no name."""
    return [
        request
        for request in app.children("resourceRequests")
        if request.text("resourceName", "*") == "*" and request.whole("numContainers") > 0
    ]


def _requests(app: Document) -> list[RequestState]:
    return [
        RequestState(
            request.resource("capability"),
            request.whole("numContainers"),
            _priority(request),
            _partition(request),
        )
        for request in _pending(app)
    ]


def _partition(request: Document) -> str:
    constrained = _PARTITION.search(request.text("placementConstraint"))
    return constrained[1] if constrained else request.text("nodeLabelExpression")


def _priority(request: Document) -> int:
    is_nested = isinstance(request.fields.get("priority"), dict)  # before Hadoop 2.9
    return (request.child("priority") if is_nested else request).whole("priority")


def awaits_am(app: Document) -> bool:
    return app.text("state") == "ACCEPTED" and not any(_used(app).values())


def _am_size(app: Document) -> Resource:
    if awaits_am(app) and (requests := _requests(app)):
        return requests[0].resource
    if told := sum((usage.resource("amUsed") for usage in _usages(app).values()), Resource()):
        return told
    used, count = sum(_used(app).values(), Resource()), max(app.whole("runningContainers"), 1)
    return from_units({MEMORY: used.memory // count, VCORES: int(used.vcores) // count * 1000})


def _with_am(app: Document, stage: int, layout: Layout) -> ApplicationState:
    state = ApplicationState(
        name=app.name("id"),
        user=app.name("user"),
        queue=app.name("queue"),
        priority=app.whole("priority"),
        stage=stage,
    )
    if app.flag("unmanagedApplication"):
        return evolve(state, unmanaged_am=True)
    size, partition = _am_size(app), app.text("amNodeLabelExpression")
    if awaits_am(app):
        return evolve(state, am=_reserving(RequestState(size, 1, partition=partition), app, layout))
    containers = layout.place_am(size, partition, app.text("masterNodeId"))
    return evolve(state, am=RequestState(size, 0, partition=partition), containers=(*containers,))


def _with_tasks(state: ApplicationState, app: Document, layout: Layout) -> ApplicationState:
    if state.am is not None and state.am.count:
        return state
    used, containers = _used(app), list(state.containers)
    for am in state.containers:
        partition = layout.nodes[am.node].partition
        held = to_units(used.get(partition, Resource()))
        own = to_units(am.resource)
        used[partition] = from_units({n: max(held[n] - own.get(n, 0), 0) for n in held})
    tasks = min(app.whole("runningContainers") - len(containers), _MOST_CONTAINERS)
    memory = max(sum(amount.memory for amount in used.values()), 1)
    for partition, amount in used.items():
        count = max(round(tasks * amount.memory / memory), 1)
        containers += layout.place_tasks(amount, count, partition)
    requests = sorted(_requests(app), key=lambda request: request.priority)
    requests[:1] = [_reserving(first, app, layout) for first in requests[:1]]
    return evolve(state, containers=tuple(containers), requests=tuple(requests))


def _reserving(request: RequestState, app: Document, layout: Layout) -> RequestState:
    count = min(app.whole("reservedMB") // max(request.resource.memory, 1), request.count)
    if count <= 0:
        return request
    return evolve(request, reserved_on=layout.reserve(count, request.partition or ""))
