"""The handles through which a caller follows an application and asks for containers."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Literal, cast

from capsched import arguments
from capsched.core import forecast, waiting, wording
from capsched.handles.container import Container as _Container
from capsched.handles.context import Context
from capsched.handles.handle import Handle
from capsched.model.application import ACTIVE, FINISHED, KILLED, App, Ask
from capsched.model.errors import InvalidCall
from capsched.model.labels import ANY_NODE
from capsched.model.reasons import Reason
from capsched.model.resource import Resource
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of

logger = logging.getLogger("capsched")


if TYPE_CHECKING:  # the compiled class cannot name these two without importing this module

    class Container(_Container):
        @property
        def application(self) -> Application: ...

        @property
        def request(self) -> Request | None: ...

else:
    Container = _Container


class Request(Handle):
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
    def estimate(self) -> float | None:
        """Seconds for which each container is expected to run, if the caller said."""
        return self._ask.estimate if self._ask.has_estimate() else None

    @property
    def selector(self) -> dict[str, tuple[str, ...]]:
        return dict(self._ask.selector)

    @property
    def pending(self) -> int:
        """How many are still to be granted."""
        return self._ask.count

    def update(self, count: int) -> None:
        """Set how many are still to be granted; 0 cancels."""
        ask = self._ask
        context = self.application._live()
        if ask.attempt != ask.app.attempt:
            raise InvalidCall(f"this request ended when {ask.app.name} was retried")
        context.changing().lifecycle.update(ask, arguments.whole("count", count, 0))
        context.deliver()

    def __repr__(self) -> str:
        return f"<Request of {self._ask.app.name}: {self.pending} × {self.resource}>"


class Application(Handle):
    """One submission. It follows the scheduler's state, and stays readable after its end."""

    __slots__ = ("__weakref__", "_app", "_context")

    def __init__(self, context: Context, app: App) -> None:
        self._context = context
        self._app = app

    def _live(self) -> Context:
        if self._app.stage > ACTIVE:
            raise InvalidCall(f"{self.name} has ended")
        return self._context

    def _resource(self, amount: Vector) -> Resource:
        return self._context.engine.cluster.catalog.resource(amount)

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
        estimate: float | None = None,
        selector: Mapping[str, str | Iterable[str]] | None = None,
    ) -> Request:
        """Ask for `count` containers. Lower `priority` numbers are served first.

        `nodes` and `racks` are preferred places, or the only ones without `relax_locality`.
        `selector` gives the value, or values, that each of some labels must have.
        `node_filter` says by name which nodes will do. Without `may_preempt`, reclaim evicts
        nobody for it. `estimate` is the seconds for which each is expected to run; outrunning it
        ends nothing. A request made before the AM runs is held until it does.
        """
        lifecycle = self._live().changing().lifecycle
        count = arguments.whole("count", count, 0)
        seconds = math.inf if estimate is None else arguments.seconds("estimate", estimate, 0.0)
        on_nodes = arguments.places("nodes", nodes) if nodes != () else None
        on_racks = arguments.places("racks", racks) if racks != () else None
        selected = ANY_NODE if selector is None else arguments.selector(selector)
        if not (relax_locality or on_nodes or on_racks):
            raise InvalidCall("relax_locality=False needs nodes or racks")
        if node_filter is not None:
            arguments.function("node_filter", node_filter)
        ask = lifecycle.request(
            self._app,
            arguments.resource("resource", resource),
            arguments.whole("priority", priority),
            arguments.optional_text("partition", partition),
        )
        if on_nodes or on_racks:
            lifecycle.locate(ask, on_nodes or {}, on_racks or {}, bool(relax_locality))
        if node_filter is not None:
            ask.node_filter = _Guarded(self._context, node_filter)
        ask.may_preempt, ask.estimate, ask.selector = bool(may_preempt), seconds, selected
        request = ask.handle = Request(ask)
        lifecycle.update(ask, count)
        self._context.deliver()
        return request

    def blacklist(self, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        """Keep this application's tasks off some nodes or racks, or allow them again."""
        places = self._app.blacklist.union(arguments.texts("add", add))
        places = places.difference(arguments.texts("remove", remove))
        context = self._live()
        context.changing().lifecycle.blacklist(self._app, places)
        context.deliver()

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
    def expected_start(self) -> float | None:
        """When it is expected to get its first container; None if it has, or no time can be given.

        The first look after a change plays the future on a fork, so this is not for a hot path.
        """
        if self._app.started is not None:
            return None
        return forecast.next_start(self._context.changing(), self._app)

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
        return wording.reason(self._context.engine, self._app)

    @property
    def reason_code(self) -> str | None:
        """`reason.code`, without the cost of the message."""
        obstacle = waiting.obstacle(self._context.engine, self._app)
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


class _Guarded(State):
    """A filter that fails must not leave a decision half made, so it refuses the node.

    Equal filters stay equal, so that a search in vain is not repeated for each.
    """

    def __init__(self, context: Context, node_filter: Callable[[str], bool]) -> None:
        self._context = context
        self._filter = node_filter
        self._key = node_filter if isinstance(node_filter, Hashable) else id(node_filter)

    def __call__(self, node: str) -> bool:
        try:
            return bool(self._context.consult(self._filter, node))
        except Exception:
            logger.exception("a node_filter failed on node %s", node)
            return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Guarded) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)
