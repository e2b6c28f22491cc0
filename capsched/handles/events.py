"""What subscribers are told."""

from __future__ import annotations

from typing import cast

from attrs import frozen

from capsched.handles.application import Application, Container
from capsched.model.application import Allocation
from capsched.model.cluster import Happening
from capsched.model.node import Node
from capsched.preemption.verdict import Verdict


@frozen
class Eviction:
    """For whom and why a container is wanted back, and when it will be taken."""

    container: Container
    claimant: str
    why: str
    deadline: float


@frozen
class Event:
    """Something that happened. The fields that do not apply to its `kind` are None."""

    time: float
    kind: str
    queue: str
    application: Application | None = None
    container: Container | None = None
    node: str | None = None
    eviction: Eviction | None = None


def eviction_of(allocation: Allocation, verdict: Verdict) -> Eviction:
    return Eviction(Container(allocation), verdict.claimant, verdict.why, verdict.deadline)


def event_of(entry: Happening) -> Event:
    application = None if entry.app is None else cast(Application, entry.app.handle)
    allocation = entry.allocation
    if allocation is None:
        node = entry.detail.name if isinstance(entry.detail, Node) else None
        return Event(entry.time, entry.kind, entry.queue, application, None, node)
    container = Container(allocation)
    eviction = eviction_of(allocation, entry.detail) if isinstance(entry.detail, Verdict) else None
    return Event(
        entry.time, entry.kind, entry.queue, application, container, allocation.node.name, eviction
    )
