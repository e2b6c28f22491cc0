"""`CapacityScheduler`, the only way to change state. A call happens whole or changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from os import PathLike
from typing import Any, NoReturn, Self, cast

from capsched import arguments, past_use, status
from capsched.config import load_config
from capsched.config.schema import SchedulerConfig
from capsched.core.audit import Audit
from capsched.core.lifecycle import Submission
from capsched.core.stranded import stranded
from capsched.diagnosis.explain import explain
from capsched.diagnosis.explanation import Explanation
from capsched.handles import Application, Container, Event, Eviction, Request
from capsched.handles.context import Context
from capsched.handles.events import eviction_of
from capsched.handles.subscribers import Subscribers
from capsched.model.application import FINISHED, KILLED, App, Topology
from capsched.model.errors import InvalidCall
from capsched.model.forking import fork
from capsched.model.node import DEFAULT_RACK, Partition
from capsched.model.resource import Resource
from capsched.queues.queue import Queue
from capsched.status import NodeStatus, QueueStatus, Reservation

OrderingPolicies = Mapping[str, Callable[[Application], Any]]


class CapacityScheduler:
    """Decides whose work runs next. It has no threads and no clock, and is not thread-safe.

    `ordering_policies` names functions that give an application's sort key, lowest first, for
    queues to use as their `ordering-policy`.
    """

    def __init__(
        self,
        config: SchedulerConfig | Mapping[str, Any],
        *,
        ordering_policies: OrderingPolicies | None = None,
    ) -> None:
        self._attach(Context(_config(config), ordering_policies or {}))

    def _attach(self, context: Context) -> None:
        self._context, self._engine = context, context.engine
        self._subscribers = Subscribers(context.engine.cluster)
        context.deliver = self._subscribers.deliver
        self._handle = partial(Application, context)

    @classmethod
    def from_file(
        cls, path: str | PathLike[str], *, ordering_policies: OrderingPolicies | None = None
    ) -> CapacityScheduler:
        """From Hadoop XML or a folder of it, the queue YAML, or Volcano manifests."""
        return cls(load_config(path), ordering_policies=ordering_policies)

    def fork(self) -> Self:
        """An independent scheduler in the same state, which decides as this one would.

        It has no subscribers, and handles of its own: find them through `applications`.
        """
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        self._context.changing()  # in the middle of a decision there is no whole state to copy
        twin = memo[id(self)] = object.__new__(type(self))
        twin._attach(fork(self._context, memo))
        of_a_subclass = {name: each for name, each in vars(self).items() if name not in vars(twin)}
        vars(twin).update(deepcopy(of_a_subclass, memo))
        return twin

    def __reduce__(self) -> NoReturn:
        raise TypeError("a scheduler cannot be pickled or copied in part; use fork()")

    @property
    def config(self) -> SchedulerConfig:
        return self._engine.tree.config

    def reinitialize(
        self, config: SchedulerConfig | Mapping[str, Any] | str | PathLike[str]
    ) -> None:
        """Take on a new configuration, or raise `InputError` and keep the old one."""
        self._context.changing().reinitialize(_config(config))
        self._subscribers.deliver()

    # Nodes

    def add_node(
        self,
        name: str,
        resource: Resource,
        *,
        rack: str = DEFAULT_RACK,
        partition: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if arguments.text("name", name) in self._engine.cluster.nodes:
            raise InvalidCall(f"there is a node {name} already")
        self._context.changing().add_node(
            name,
            arguments.resource("resource", resource),
            arguments.text("rack", rack),
            arguments.text("partition", partition, may_be_empty=True),
            {} if labels is None else arguments.labels(labels),
        )
        self._subscribers.deliver()

    def set_node_labels(self, name: str, labels: Mapping[str, str]) -> None:
        """Replace them all. Its containers keep running."""
        self._context.changing().set_labels(self._context.node(name), arguments.labels(labels))
        self._subscribers.deliver()

    def resize_node(self, name: str, resource: Resource) -> None:
        """Its containers keep running, even if they no longer fit."""
        self._context.changing().resize_node(
            self._context.node(name), arguments.resource("resource", resource)
        )
        self._subscribers.deliver()

    def set_node_schedulable(self, name: str, schedulable: bool) -> None:
        """Close a node to new containers, or open it. It still counts towards capacities."""
        self._context.changing().set_schedulable(self._context.node(name), bool(schedulable))
        self._subscribers.deliver()

    def remove_node(self, name: str) -> list[Container]:
        """Returns the containers lost, with those of any gang that fell below its minimum."""
        return self._subscribers.hand_over(
            self._context.changing().remove_node(self._context.node(name))
        )

    # Applications

    def submit_application(
        self,
        *,
        user: str,
        queue: str | None = None,
        am: Resource | None = None,
        name: str | None = None,
        groups: Iterable[str] = (),
        priority: int | None = None,
        am_partition: str | None = None,
        unmanaged_am: bool = False,
        lifetime: float | None = None,
        min_member: int = 0,
        together: str | None = None,
        prefer_together: str | None = None,
    ) -> Application:
        """Admit an application, or raise `SubmissionRejected`.

        `queue` is a path or a unique leaf name, and mapping rules apply. With `min_member`, that
        many containers start together or not at all. An `unmanaged_am` runs outside the cluster;
        unlike no AM at all, it counts towards the AM limits. `together` is `"rack"` or a label
        whose value all its tasks must share; `prefer_together` asks the same without insisting.
        """
        return self._submit(
            user,
            groups,
            name,
            queue,
            priority,
            am,
            am_partition,
            unmanaged_am,
            lifetime,
            min_member,
            _topology(together, prefer_together),
            False,
        )

    submitApplication = submit_application  # noqa: N815 - Hadoop's name for it

    def recover_application(
        self,
        *,
        user: str,
        queue: str | None = None,
        am: Resource | None = None,
        name: str | None = None,
        groups: Iterable[str] = (),
        priority: int | None = None,
        am_partition: str | None = None,
        unmanaged_am: bool = False,
        lifetime: float | None = None,
        min_member: int = 0,
        together: str | None = None,
        prefer_together: str | None = None,
    ) -> Application:
        """Take over an application that an earlier scheduler admitted. Its queue must exist."""
        return self._submit(
            user,
            groups,
            name,
            queue,
            priority,
            am,
            am_partition,
            unmanaged_am,
            lifetime,
            min_member,
            _topology(together, prefer_together),
            True,
        )

    def _submit(
        self,
        user: str,
        groups: Iterable[str],
        name: str | None,
        queue: str | None,
        priority: int | None,
        am: Resource | None,
        am_partition: str | None,
        unmanaged_am: bool,
        lifetime: float | None,
        min_member: int,
        topology: Topology | None,
        recovering: bool,
    ) -> Application:
        if unmanaged_am and am is not None:
            raise InvalidCall("an unmanaged AM gets no container, so it takes no am")
        wish = Submission(
            arguments.text("user", user),
            arguments.texts("groups", groups) if groups != () else (),
            arguments.optional_text("name", name),
            arguments.optional_text("queue", queue),
            None if priority is None else arguments.whole("priority", priority),
            None if am is None else arguments.resource("am", am),
            arguments.optional_text("am_partition", am_partition),
            bool(unmanaged_am),
            None if lifetime is None else arguments.seconds("lifetime", lifetime, 0.001),
            arguments.whole("min_member", min_member, 0),
            recovering,
            topology,
        )
        app = self._context.changing().lifecycle.submit(wish, self._handle)
        self._subscribers.deliver()
        return cast(Application, app.handle)

    def recover_container(
        self,
        application: Application,
        node: str,
        resource: Resource,
        *,
        is_am: bool = False,
        request: Request | None = None,
        age: float = 0.0,
    ) -> Container:
        """Take over a running container, whatever the limits say.

        It counts towards `request`, has that one's estimate, and has run for `age` seconds.
        """
        app = self._app(application)
        if is_am and not app.awaits_am:
            raise InvalidCall(f"{app.name} is not waiting for an AM")
        own = (
            isinstance(request, Request)
            and request._ask.app is app
            and request._ask.attempt == app.attempt
        )
        if request is not None and (is_am or not own):
            raise InvalidCall(f"{request!r} is not a request for a task of {app.name}")
        allocation = self._context.changing().lifecycle.recover(
            app,
            self._context.node(node),
            arguments.resource("resource", resource),
            bool(is_am),
            None if request is None else request._ask,
            arguments.seconds("age", age, 0.0),
        )
        return cast(Container, self._subscribers.hand_over([allocation])[0])

    def release(self, container: Container, *, done: bool = True) -> None:
        """Give back a container. A gang's member that is not `done` has to be replaced."""
        self._context.release(container, done)
        self._subscribers.deliver()

    def finish_application(self, application: Application) -> None:
        """End an application and release all that it holds."""
        self._context.changing().lifecycle.finish(self._app(application), FINISHED)
        self._subscribers.deliver()

    def kill_application(self, application: Application) -> None:
        """Like `finish_application`, but its state becomes `killed`."""
        self._context.changing().lifecycle.finish(self._app(application), KILLED)
        self._subscribers.deliver()

    def retry_application(self, application: Application, *, keep_containers: bool = False) -> None:
        """Start a new attempt: its requests are dropped and its AM is asked for again."""
        self._context.changing().lifecycle.retry(self._app(application), bool(keep_containers))
        self._subscribers.deliver()

    def move_application(self, application: Application, queue: str) -> None:
        """Move it with its containers and requests, or raise `SubmissionRejected`."""
        self._context.changing().lifecycle.move(
            self._app(application), arguments.text("queue", queue)
        )
        self._subscribers.deliver()

    def set_priority(self, application: Application, priority: int) -> None:
        """Higher goes first. It is cut to the cluster's max-application-priority."""
        app = self._app(application)
        self._context.changing().lifecycle.set_priority(app, arguments.whole("priority", priority))
        self._subscribers.deliver()

    # Deciding

    def node_update(self, name: str) -> list[Container]:
        """One YARN heartbeat. Returns the new containers."""
        return self._subscribers.hand_over(self._context.node_update(name))

    def schedule(self) -> list[Container]:
        """Place all that can be placed now. Returns the new containers, AMs included."""
        return self._subscribers.hand_over(self._context.changing().schedule())

    # Time

    @property
    def now(self) -> float:
        """Seconds, as last given to `advance`."""
        return self._engine.cluster.now

    @property
    def next_deadline(self) -> float | None:
        """When `advance` next has something to do if nothing else happens; None if never."""
        return self._engine.next_deadline()

    def advance(self, now: float) -> list[Container]:
        """Move the clock, and run the lifetimes, queue expiry and preemption that fall due.

        Returns the containers that this ended.
        """
        return self._subscribers.hand_over(
            self._context.changing().advance(arguments.seconds("now", now, self.now))
        )

    def plan_preemption(self) -> list[Eviction]:
        """Whom the monitor would warn if it ran now. Nothing changes."""
        return [eviction_of(*victim) for victim in self._engine.monitor.preview()]

    def protect(self, container: Container, protected: bool = True) -> None:
        """Keep a container from preemption, or allow it again."""
        self._context.changing().monitor.protect(self._context.running(container), bool(protected))

    def expect_release(self, container: Container) -> None:
        """Say that a container is shutting down, so that reclaim evicts no other in its place."""
        self._context.changing().monitor.expect_release(self._context.running(container))

    # Looking

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        """Call `callback` with each event once its call is complete. Returns the way to stop."""
        return self._subscribers.subscribe(arguments.function("callback", callback))

    def queue(self, name: str, partition: str = "") -> QueueStatus:
        """By path or by unique name."""
        return status.queue_status(self._queue(name), self._partition(partition))

    def queues(self, partition: str = "") -> list[QueueStatus]:
        """Every queue, parents first."""
        nodes = self._partition(partition)
        return [status.queue_status(queue, nodes) for queue in _in_order(self._engine.tree.root)]

    @property
    def partitions(self) -> list[str]:
        """Those that are configured, have had nodes or are asked for. The default is `""`."""
        return self._engine.partition_names()

    def node(self, name: str) -> NodeStatus:
        return status.node_status(self._engine.ledger, self._context.node(name))

    def nodes(self) -> list[NodeStatus]:
        return [self.node(name) for name in self._engine.cluster.nodes]

    def reservations(self) -> list[Reservation]:
        """The room that is kept for waiting requests, and for whom."""
        return status.reservations(self._engine.ledger)

    def line(self, queue: str) -> list[Application]:
        """A leaf's activated applications that want more, the first in line first."""
        return status.line(self._queue(queue))

    def stranded(self, partition: str = "") -> Resource:
        """Of each resource that is waited for, what is idle where none who need it would fit."""
        return stranded(self._engine, self._partition(partition))

    def past_use(self, queue: str) -> dict[str, dict[str, float]]:
        """Of a `fair-share` queue's users or children: resource-seconds by resource, as decayed."""
        return past_use.read(self._queue(queue))

    def set_past_use(self, queue: str, use: Mapping[str, Mapping[str, float]]) -> None:
        """Give those named the past use that `past_use` reported, as after a restart."""
        self._context.changing()
        past_use.write(self._engine.tree, self._queue(queue), use)

    @property
    def applications(self) -> list[Application]:
        """Those that have not ended, oldest first."""
        return [cast(Application, app.handle) for app in self._engine.lifecycle.apps]

    def application(self, name: str) -> Application:
        """The newest of that name that has not ended."""
        for application in reversed(self.applications):
            if application.name == name:
                return application
        raise InvalidCall(f"there is no application {name}")

    def explain(self, application: Application, *, whole: bool = False) -> Explanation:
        """Why it waits, and the smallest changes that start its next task or, if `whole`, all.

        Each change is tried on a fork, so this is no call for a hot path.
        """
        if isinstance(application, Application) and application._context is self._context:
            return explain(self._engine, application._app, whole=bool(whole))
        raise InvalidCall(f"{application!r} is not an application of this scheduler")

    def validate(self) -> None:
        """Work out every total again from scratch, and raise `AssertionError` if one differs."""
        faults = Audit(self._engine).run()
        if faults:
            raise AssertionError("\n".join(faults))

    def _queue(self, name: str) -> Queue:
        queue = self._engine.tree.find(arguments.text("name", name))
        if queue is None:
            raise InvalidCall(f"{name} is not the path or the unique name of a queue")
        return queue

    def _partition(self, name: str) -> Partition:
        if not isinstance(name, str) or name not in self._engine.cluster.partitions:
            raise InvalidCall(f"there is no partition {name}")
        return self._engine.cluster.partitions[name]

    def _app(self, application: Application) -> App:
        if isinstance(application, Application) and application._live() is self._context:
            return application._app
        raise InvalidCall(f"{application!r} is not an application of this scheduler")


def _topology(together: str | None, prefer_together: str | None) -> Topology | None:
    if together is not None and prefer_together is not None:
        raise InvalidCall("give together or prefer_together, not both")
    if together is not None:
        return Topology(arguments.text("together", together), True)
    return (
        None
        if prefer_together is None
        else Topology(arguments.text("prefer_together", prefer_together), False)
    )


def _config(source: SchedulerConfig | Mapping[str, Any] | str | PathLike[str]) -> SchedulerConfig:
    if not isinstance(source, SchedulerConfig | Mapping | str | PathLike):
        raise InvalidCall(f"{source!r} is not a configuration, a mapping or a path")
    return source if isinstance(source, SchedulerConfig) else load_config(source)


def _in_order(queue: Queue) -> list[Queue]:
    children = status.as_written(queue, queue.children)
    return [queue, *(below for child in children for below in _in_order(child))]
