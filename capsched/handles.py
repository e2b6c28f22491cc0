"""What callers hold: live views of applications, requests and containers, and events about them."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Literal, cast

from attrs import frozen

from capsched import arguments
from capsched.core import waiting
from capsched.core.engine import Engine
from capsched.model.application import ACTIVE, FINISHED, KILLED, Allocation, App, Ask
from capsched.model.cluster import Happening
from capsched.model.errors import InvalidCall
from capsched.model.reasons import Reason
from capsched.model.resource import Resource
from capsched.model.vector import ZERO, Vector
from capsched.preemption.verdict import Verdict
from capsched.queues.leaf import leaf_of

logger = logging.getLogger("capsched")


class Container:
    """Resources granted on one node. Two handles of one container are equal."""

    __slots__ = ("_allocation",)

    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation

    @property
    def id(self) -> int:
        """Unique within its scheduler."""
        return self._allocation.number

    @property
    def application(self) -> Application:
        return cast(Application, self._allocation.app.handle)

    @property
    def request(self) -> Request | None:
        """The request that it answers; None for an AM, or one recovered without a request."""
        return cast("Request | None", self._allocation.ask.handle)

    @property
    def node(self) -> str:
        return self._allocation.node.name

    @property
    def resource(self) -> Resource:
        """What was asked for, rounded up to the minimum allocation."""
        return self._allocation.ask.shape.resource

    @property
    def is_am(self) -> bool:
        return self._allocation.is_am

    @property
    def started(self) -> float:
        return self._allocation.started

    @property
    def running(self) -> bool:
        return self._allocation.running

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Container) and self._allocation is other._allocation

    def __hash__(self) -> int:
        return self._allocation.number

    def __repr__(self) -> str:
        owner = f"{'AM of ' if self.is_am else ''}{self._allocation.app.name}"
        return f"<Container {self.id}: {owner}, {self.resource} on {self.node}>"


class Request:
    """Containers of one size that an application has asked for."""

    __slots__ = ("_ask",)

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    @property
    def application(self) -> Application:
        return cast(Application, self._ask.app.handle)

    @property
    def resource(self) -> Resource:
        return self._ask.shape.resource

    @property
    def partition(self) -> str:
        return self._ask.partition.name

    @property
    def priority(self) -> int:
        return self._ask.priority

    @property
    def pending(self) -> int:
        """How many are still to be granted."""
        return self._ask.count

    def update(self, count: int) -> None:
        """Set how many are still to be granted; 0 cancels."""
        ask = self._ask
        desk = self.application._live()
        if ask.attempt != ask.app.attempt:
            raise InvalidCall(f"this request ended when {ask.app.name} was retried")
        desk.engine.lifecycle.update(ask, arguments.whole("count", count, 0))

    def __repr__(self) -> str:
        return f"<Request of {self._ask.app.name}: {self.pending} × {self.resource}>"


class Application:
    """One submission. It follows the scheduler's state, and stays readable after its end."""

    __slots__ = ("__weakref__", "_app", "_desk")

    def __init__(self, desk: Desk, app: App) -> None:
        self._desk = desk
        self._app = app

    def _live(self) -> Desk:
        if self._app.stage > ACTIVE:
            raise InvalidCall(f"{self.name} has ended")
        return self._desk

    def _resource(self, amount: Vector) -> Resource:
        return self._desk.engine.cluster.catalog.resource(amount)

    def request(
        self,
        resource: Resource,
        count: int = 1,
        *,
        priority: int = 1,
        partition: str | None = None,
        nodes: Iterable[str] | Mapping[str, int] = (),
        racks: Iterable[str] | Mapping[str, int] = (),
        relax_locality: bool = True,
        node_filter: Callable[[str], bool] | None = None,
        may_preempt: bool = True,
    ) -> Request:
        """Ask for `count` containers. Lower `priority` numbers are served first.

        `nodes` and `racks` are preferred places, or the only ones without `relax_locality`.
        `node_filter` says by name which nodes will do. Without `may_preempt`, reclaim evicts
        nobody for it. A request made before the AM runs is held until it does.
        """
        lifecycle = self._live().engine.lifecycle
        count = arguments.whole("count", count, 0)
        on_nodes = arguments.places("nodes", nodes) if nodes != () else None
        on_racks = arguments.places("racks", racks) if racks != () else None
        if not (relax_locality or on_nodes or on_racks):
            raise InvalidCall("relax_locality=False needs nodes or racks")
        if node_filter is not None and not callable(node_filter):
            raise InvalidCall(f"node_filter must be a function, not {node_filter!r}")
        ask = lifecycle.request(
            self._app,
            arguments.resource("resource", resource),
            arguments.whole("priority", priority),
            arguments.optional_text("partition", partition),
        )
        if on_nodes or on_racks:
            lifecycle.locate(ask, on_nodes or {}, on_racks or {}, bool(relax_locality))
        if node_filter is not None:
            ask.node_filter = _Guarded(node_filter)
        ask.may_preempt = bool(may_preempt)
        request = ask.handle = Request(ask)
        lifecycle.update(ask, count)
        return request

    def blacklist(self, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        """Keep this application's tasks off some nodes or racks, or allow them again."""
        places = self._app.blacklist.union(arguments.texts("add", add))
        places = places.difference(arguments.texts("remove", remove))
        desk = self._live()
        desk.engine.lifecycle.blacklist(self._app, places)

    @property
    def name(self) -> str:
        return self._app.name

    @property
    def user(self) -> str:
        return self._app.user

    @property
    def groups(self) -> tuple[str, ...]:
        return self._app.groups

    @property
    def queue(self) -> str:
        """The full path of its leaf."""
        return self._app.queue.path

    @property
    def priority(self) -> int:
        return self._app.priority

    @property
    def min_member(self) -> int:
        return self._app.min_member

    @property
    def am(self) -> Resource | None:
        am = self._app.am
        return None if am is None or self._app.unmanaged_am else am.shape.resource

    @property
    def lifetime(self) -> float | None:
        """Seconds from submission after which it is killed."""
        return self._app.lifetime

    @property
    def state(self) -> Literal["waiting", "running", "finished", "killed"]:
        if self._app.stage == FINISHED:
            return "finished"
        if self._app.stage == KILLED:
            return "killed"
        return "running" if self._app.containers else "waiting"

    @property
    def activated(self) -> bool:
        """Whether it is past max-parallel-apps and the AM limits."""
        return self._app.stage == ACTIVE

    @property
    def submitted(self) -> float:
        return self._app.submitted

    @property
    def started(self) -> float | None:
        """When it got its first container."""
        return self._app.started

    @property
    def finished(self) -> float | None:
        return self._app.ended

    @property
    def running(self) -> int:
        """Its containers, without the AM."""
        return self._app.running

    @property
    def pending(self) -> int:
        """The containers still to be granted, without the AM."""
        return sum([ask.count for ask in self._app.task_asks()])

    @property
    def preempted(self) -> int:
        return self._app.preempted

    @property
    def used(self) -> Resource:
        return self._resource(self._app.total_used())

    @property
    def demand(self) -> Resource:
        """The size of all that is still to be granted, the AM included."""
        total = Vector()
        for ask in [*self._app.asks, *self._app.early_asks]:
            total.add_times(ask.size, ask.count)
        return self._resource(total)

    @property
    def headroom(self) -> Resource:
        """What its user and its queue may still take, as Hadoop reports it to an AM."""
        app = self._app
        return self._resource(ZERO if app.stage > ACTIVE else leaf_of(app).headroom(app))

    @property
    def reason(self) -> Reason | None:
        """Why it waits; None if it wants nothing."""
        return waiting.reason(self._desk.engine, self._app)

    @property
    def reason_code(self) -> str | None:
        """`reason.code`, without the cost of the message."""
        obstacle = waiting.obstacle(self._desk.engine, self._app)
        return None if obstacle is None else obstacle.code

    @property
    def containers(self) -> list[Container]:
        """Oldest first, the AM included."""
        return [Container(allocation) for allocation in self._app.containers]

    @property
    def requests(self) -> list[Request]:
        """Those with containers still to be granted."""
        return [cast(Request, ask.handle) for ask in self._app.task_asks()]

    def __repr__(self) -> str:
        return f"<Application {self.name} of {self.user} in {self.queue}: {self.state}>"


class _Guarded:
    """A filter that fails must not leave a decision half made, so it refuses the node.

    Equal filters stay equal, so that a search in vain is not repeated for each.
    """

    def __init__(self, node_filter: Callable[[str], bool]) -> None:
        self._filter = node_filter
        self._key = node_filter if isinstance(node_filter, Hashable) else id(node_filter)

    def __call__(self, node: str) -> bool:
        try:
            return bool(self._filter(node))
        except Exception:
            logger.exception("a node_filter failed on node %s", node)
            return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Guarded) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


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


class Desk:
    """Where the handles meet the engine. It tells subscribers what a finished call did."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._subscribers: dict[object, Callable[[Event], object]] = {}
        self._undelivered: deque[Happening] = deque()
        self._delivering = False

    def handle(self, app: App) -> Application:
        return Application(self, app)

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        token, cluster = object(), self.engine.cluster
        self._subscribers[token] = callback
        if cluster.journal is None:
            cluster.journal = []

        def unsubscribe() -> None:
            self._subscribers.pop(token, None)
            if not self._subscribers:
                cluster.journal = None

        return unsubscribe

    def deliver(self) -> None:
        """Events stay in order even when a subscriber calls the scheduler."""
        journal = self.engine.cluster.journal
        if not journal:
            return
        self._undelivered.extend(journal)
        journal.clear()
        if self._delivering:
            return
        self._delivering = True
        try:
            while self._undelivered:
                event = _event(self._undelivered.popleft())
                for callback in list(self._subscribers.values()):
                    try:
                        callback(event)
                    except Exception:
                        logger.exception("a subscriber failed on %r", event)
        finally:
            self._delivering = False


def _event(entry: Happening) -> Event:
    application = None if entry.app is None else cast(Application, entry.app.handle)
    allocation = entry.allocation
    if allocation is None:
        return Event(entry.time, entry.kind, entry.queue, application)
    container = None if entry.kind in ("reserved", "unreserved") else Container(allocation)
    eviction = eviction_of(allocation, entry.detail) if isinstance(entry.detail, Verdict) else None
    return Event(
        entry.time, entry.kind, entry.queue, application, container, allocation.node.name, eviction
    )
