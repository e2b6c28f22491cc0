"""An application from submission to its end. Each step checks all it must, then changes state."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import final

from attrs import evolve

from capsched.allocation.ledger import Ledger
from capsched.core.inadmissible import Inadmissible
from capsched.model import reasons
from capsched.model.application import (
    AM_PRIORITY,
    FINISHED,
    KILLED,
    NEVER,
    NO_PLACES,
    NOT_RUNNABLE,
    Allocation,
    App,
    Ask,
    Places,
    Topology,
)
from capsched.model.errors import SubmissionRejected
from capsched.model.node import Node
from capsched.model.resource import Resource
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.timers import Timer
from capsched.queues import admission
from capsched.queues.dynamic import DynamicQueues
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.parallel import ParallelLimits
from capsched.queues.placement import Placement, place
from capsched.queues.queue import DRAINING, STOPPED, Queue
from capsched.queues.tree import QueueTree
from capsched.queues.users import user_of


@final
class Submission:
    """The checked arguments of `submit_application`."""

    def __init__(
        self,
        user: str,
        groups: tuple[str, ...],
        name: str | None,
        queue: str | None,
        priority: int | None,
        am: Resource | None,
        am_partition: str | None,
        unmanaged_am: bool,
        lifetime: float | None,
        min_member: int,
        recovering: bool,
        topology: Topology | None,
    ) -> None:
        self.user = user
        self.groups = groups
        self.name = name
        self.queue = queue
        self.priority = priority
        self.am = am
        self.am_partition = am_partition
        self.unmanaged_am = unmanaged_am
        self.lifetime = lifetime
        self.min_member = min_member
        self.recovering = recovering
        self.topology = topology


@final
class Lifecycle(State):
    """Takes applications in, moves and ends them, and passes their requests to the ledger."""

    def __init__(self, tree: QueueTree, dynamic: DynamicQueues, ledger: Ledger) -> None:
        self._cluster = tree.cluster
        self._tree = tree
        self._dynamic = dynamic
        self._ledger = ledger
        self._submitted = 0
        self.parallel = ParallelLimits()
        self.parallel.configure(tree.config)
        self.inadmissible = Inadmissible(ledger, self.parallel)
        self.apps: dict[App, None] = {}
        self.expired: list[Allocation] = []  # ended by lifetimes, until the caller takes them

    def reconfigured(self) -> None:
        self.parallel.configure(self._tree.config)
        self.parallel.wake()
        self.inadmissible.reconsider_all()

    def _shape(self, resource: Resource) -> Shape:
        shape = self._cluster.known_shape(resource)
        if shape is None:
            self._tree.learn_types(resource)
            shape = self._cluster.shape(resource)
        return shape

    def submit(self, wish: Submission, make_handle: Callable[[App], object]) -> App:
        name = wish.name or f"application-{self._submitted + 1}"
        drafted, leaf = self._find_leaf(wish, name)
        try:
            priority = self._admit(wish, leaf, drafted is not None)
        except SubmissionRejected:
            if drafted is not None:
                self._dynamic.discard(drafted)
            raise
        if drafted is not None:
            self._dynamic.confirm(drafted)

        cluster = self._cluster
        self._submitted += 1
        runs = cluster.history.of_user(wish.user)
        app = App(cluster.serial(), name, wish.user, wish.groups, leaf, cluster.now, runs)
        app.handle = make_handle(app)
        app.priority, app.min_member, app.recovering = priority, wish.min_member, wish.recovering
        app.asked_priority, app.topology = wish.priority or 0, wish.topology
        if wish.am is not None:
            partition = self._tree.partition(_partition_name(leaf, wish.am_partition or None))
            app.am = Ask(app, 0, self._shape(wish.am), partition, AM_PRIORITY)
            if drafted is None and not app.am.size.fits_in(leaf.largest_container()):
                app.am.charge = cluster.shape_within(wish.am, leaf.maximum_allocation)
        elif wish.unmanaged_am:  # Hadoop counts it as one minimum allocation
            app.unmanaged_am = True
            app.am = Ask(app, 0, cluster.smallest, cluster.default_partition, AM_PRIORITY)
        app.lifetime = wish.lifetime
        if drafted is None:
            app.lifetime = admission.granted_lifetime(leaf, wish.lifetime)
        if app.lifetime is not None:
            app.deadline = cluster.timers.start(_Lifetime(cluster.now + app.lifetime, self, app))
        self.apps[app] = None
        app.is_choosy = app.topology is not None and app.topology.insists
        if app.min_member > 0 or app.is_choosy:
            self._ledger.constrained[app] = None
        self._enter(app, leaf)
        cluster.record("submitted", app)
        self._start_attempt(app)
        return app

    def _placement(self, wish: Submission, name: str) -> Placement | None:
        """On recovery, a rule only finds the parent of the leaf that is named."""
        config = self._tree.config
        if not config.mapping_rules:
            return None
        if wish.recovering:
            config = evolve(config, mappings_override=True)
        try:
            placement = place(
                config,
                self._tree,
                user=wish.user,
                groups=wish.groups,
                application=name,
                queue=wish.queue,
            )
        except SubmissionRejected:
            if wish.recovering:
                return None
            raise
        if wish.recovering and placement and placement.leaf != (wish.queue or "default"):
            return None
        return placement

    def _find_leaf(self, wish: Submission, name: str) -> tuple[Queue | None, LeafQueue]:
        """The leaf, and the topmost queue that was drafted to have it."""
        tree, placement = self._tree, self._placement(wish, name)
        path = (wish.queue or "default") if placement is None else placement.path
        queue, drafted = tree.find(path), None
        if queue is None and self._dynamic.could_create(path):
            drafted, queue = self._dynamic.draft(path)
        leaf = admission.as_leaf(tree, path, queue)
        if leaf.managed and placement is None and not wish.recovering:
            if drafted is not None:
                self._dynamic.discard(drafted)
            message = f"{leaf.path} takes only applications that a mapping rule places there"
            raise admission.rejection(reasons.UNKNOWN_QUEUE, message)
        return drafted, leaf

    def _admit(self, wish: Submission, leaf: LeafQueue, is_new: bool) -> int:
        """Returns the priority. What is being recovered was admitted before.

        Hadoop settles priority, AM and lifetime before it creates a queue, so the settings of a
        new one do not apply to them.
        """
        if wish.recovering:
            return wish.priority or 0
        config, user, groups = self._tree.config, wish.user, wish.groups
        admission.check_running(leaf)
        admission.check_access(config, leaf, user, groups)
        priority = min(wish.priority or 0, config.max_application_priority)
        if not is_new:
            asked = wish.queue or "default"  # by an ambiguous name, Hadoop finds no priorities
            if not (asked == leaf.config.name and self._tree.is_ambiguous(asked)):
                priority = admission.granted_priority(config, leaf, user, groups, wish.priority)
            if wish.am is not None:
                admission.check_partition(leaf, _partition_name(leaf, wish.am_partition or None))
        admission.check_cluster_has_place(self._tree)
        admission.check_queue_has_place(leaf, user)
        if wish.am is not None:
            shape = self._shape(wish.am)  # first, since it may bring a new type
            largest = self._cluster.largest_container() if is_new else leaf.largest_container()
            admission.check_size(leaf, shape, largest)
        return priority

    def _enter(self, app: App, leaf: LeafQueue) -> None:
        leaf.submit_application(app)
        if leaf.state == STOPPED:  # only by recovery
            for queue in leaf.lineage():
                queue.state = DRAINING if queue.state == STOPPED else queue.state
        self._dynamic.applications_changed(leaf)

    def _start_attempt(self, app: App) -> None:
        app.attempt = self._cluster.serial()
        app.awaits_am = app.am is not None and not app.unmanaged_am
        self.parallel.enter(app, self.parallel.allows(app))
        if app.am is not None and app.awaits_am:
            self._ledger.set_count(app.am, 1)

    def _end_attempt(self, app: App, keep_containers: bool) -> list[Allocation]:
        self._ledger.reservations.drop_all(app)
        ended = [c for c in app.containers if c.is_am or not keep_containers]
        for container in ended:
            self._ledger.end(container, "released")
        for reservation in list(app.reserved_containers):
            self._ledger.unreserve(reservation)
        self._ledger.withdraw(app)
        if app in self.inadmissible.apps:
            del self.inadmissible.apps[app]
        else:
            self.parallel.withdraw(app)
        return ended

    def finish(self, app: App, stage: int) -> list[Allocation]:
        leaf = leaf_of(app)
        ended = self._end_attempt(app, False)
        if stage == FINISHED and ended:
            self._learn_from(ended[-1])
        self.parallel.wake()
        leaf.finish_application(app, user_of(app))
        app.stage, app.ended = stage, self._cluster.now
        del self.apps[app]
        self._ledger.constrained.pop(app, None)
        self._cluster.timers.stop(app.deadline)
        self._cluster.record("killed" if stage == KILLED else "finished", app)
        self._dynamic.applications_changed(leaf)
        return ended

    def retry(self, app: App, keep_containers: bool) -> None:
        self._end_attempt(app, keep_containers)
        self.parallel.wake()
        app.recovering, app.ranked_use, app.ranked_demand = False, 0, 0
        for app_usage in app.usages:
            app_usage.requested = False
        if app.am is not None:
            app.am = Ask(app, 0, app.am.shape, app.am.partition, AM_PRIORITY)
        if not keep_containers:
            app.blacklist, app.members_done = NO_PLACES, 0
        app.is_left_short = app.running > 0 and app.missing_members > 0
        self._start_attempt(app)
        if keep_containers:
            self._tell_headroom(app)

    def move(self, app: App, path: str) -> None:
        source, target = leaf_of(app), admission.as_leaf(self._tree, path, self._tree.find(path))
        admission.check_running(target)
        for usage in source.requested_usages(app):
            admission.check_partition(target, usage.partition.name)
        for ask in app.early_asks:
            admission.check_partition(target, ask.partition.name)
        admission.check_queue_has_place(target, app.user)

        self.inadmissible.readmit(app)
        self._ledger.reservations.drop_all(app)
        self._ledger.reservations.forget(list(app.containers))
        self._ledger.ams_counted += 1
        in_source = user_of(app)
        if target is not source:
            target.submit_application(app)
            app.offered, app.active_since = False, NEVER  # the new leaf has yet to look at it
        in_target = user_of(app)
        for allocation in [*app.containers, *app.reserved_containers]:
            partition = allocation.node.partition
            source.completed_container(in_source, partition, allocation.size)
            target.allocate_resource(in_target, partition, allocation.size)
            in_source.classify(allocation, -1)
            in_target.classify(allocation, 1)
        app.queue, app.owner, runnable = source, in_source, app.stage != NOT_RUNNABLE
        self.parallel.withdraw(app)
        app.queue, app.owner = target, in_target
        self.parallel.enter(app, runnable)
        for ask in app.asks:
            source.count_demand(ask, -ask.count)
            target.count_demand(ask, ask.count)
            self._ledger.waits_in(target.usage(ask.partition))
        if target is source:
            source.users.stops_asking(in_source, app)
        else:
            source.finish_application(app, in_source)
        if len(self._cluster.partitions) > 1:
            app.usages[0].requested = False  # a side effect of Hadoop's check of partitions
        if app.asks:
            target.users.starts_asking(in_target, app)
        self.parallel.wake()
        self._dynamic.applications_changed(source)
        self._dynamic.applications_changed(target)
        self._ledger.demand_changed(app)
        self._cluster.version += 1
        self._cluster.record("moved", app)

    def set_priority(self, app: App, priority: int) -> None:
        leaf = leaf_of(app)
        config = self._tree.config
        granted = admission.granted_priority(config, leaf, app.user, app.groups, priority)
        app.asked_priority = priority
        if granted != app.priority:
            app.priority = granted
            leaf.reorder(app)
            self._cluster.version += 1

    # Requests and containers

    def request(self, app: App, resource: Resource, priority: int, partition: str | None) -> Ask:
        """A request for no containers yet; `update` gives it a count."""
        leaf, shape = leaf_of(app), self._shape(resource)
        name = _partition_name(leaf, partition)
        admission.check_partition(leaf, name)
        admission.check_size(leaf, shape, leaf.largest_container())
        return Ask(app, self._cluster.serial(), shape, self._tree.partition(name), priority)

    def locate(self, ask: Ask, nodes: dict[str, int], racks: dict[str, int], relaxed: bool) -> None:
        """A named node is reached through its rack, so that rack is asked for too."""
        implied: dict[str, int] = {}
        for name, count in nodes.items():
            node = self._cluster.nodes.get(name)
            if node is not None and node.rack not in racks:
                implied[node.rack] = implied.get(node.rack, 0) + count
        ask.places = Places(nodes, {**implied, **racks}, relaxed)
        ask.strict_racks = bool(nodes) and not relaxed
        if ask.strict_racks:
            ask.places.rackless = frozenset([n for n in nodes if n not in self._cluster.nodes])

    def update(self, ask: Ask, count: int) -> None:
        app, active = ask.app, leaf_of(ask.app).active
        if ask.selector:
            app.is_choosy, self._ledger.constrained[app] = True, None
        if not app.task_asks():
            app.waiting_since = self._cluster.now
        self._ledger.set_count(ask, count)
        if not app.awaits_am:
            app.usage(ask.partition).requested = True
            self._tell_headroom(app)
        if not app.awaits_am or active.policy.promote_after != math.inf:
            active.demand_changed(app)

    def hear_from_am(self, app: App) -> None:
        """An AM's first call, which cannot come before the heartbeat that started it is over."""
        self._ledger.am_started(app)
        if app.asks:
            self._tell_headroom(app)
            leaf_of(app).active.demand_changed(app)

    def blacklist(self, app: App, places: frozenset[str]) -> None:
        if places != app.blacklist:
            app.blacklist = places
            for ask in app.asks:
                ask.fitted_beside_ams = -1
            self._ledger.reservations.drop_all(app)
            self._ledger.demand_changed(app)
            leaf_of(app).active.regroup(app)
        self._cluster.version += 1
        self._tell_headroom(app)

    def _tell_headroom(self, app: App) -> None:
        """Hadoop answers each call from an AM with its headroom, which refreshes the user limit.

        It does so once the leaf has looked at the application.
        """
        leaf = leaf_of(app)
        if (app.offered or leaf.refreshes > app.active_since) and not leaf.users.unlimited:
            for usage in leaf.requested_usages(app):
                leaf.users.limit(usage, False)

    def release(self, container: Allocation, done: bool) -> None:
        app = container.app
        if done and not container.is_am:
            app.members_done += 1
            self._learn_from(container)
        self._ledger.end(container, "released")
        if app.min_member > 0:
            app.is_left_short = app.running > 0 and app.missing_members > 0

    def _learn_from(self, task: Allocation) -> None:
        app, seconds = task.app, self._cluster.now - task.started
        if not task.is_am:
            self._cluster.history.is_empty = False
            app.user_runs.add(app.number, seconds)
            app.queue.runs.add(app.number, seconds)

    def recover(
        self,
        app: App,
        node: Node,
        resource: Resource,
        is_am: bool,
        ask: Ask | None,
        age: float = 0.0,
    ) -> Allocation:
        """The container runs already, at the size given, whatever the limits now say."""
        self.inadmissible.readmit(app)
        self._tree.learn_types(resource)
        size = self._cluster.catalog.demand(resource)
        shape = Shape(size, size, self._cluster.catalog.resource(size))
        if is_am:
            ask = app.am
            for app_usage in app.usages:
                app_usage.requested = False  # Hadoop never asks for a recovered AM
        if ask is not None and ask.count:
            self._ledger.set_count(ask, ask.count - 1)
        if ask is None or not ask.size.equals(size):
            priority, estimate = (1, math.inf) if ask is None else (ask.priority, ask.estimate)
            ask = Ask(app, 0, shape, node.partition, priority)
            ask.estimate = estimate
        return self._ledger.recover(ask, node, age)


@final
class _Lifetime(Timer):
    """An application's time is up."""

    def __init__(self, due: float, lifecycle: Lifecycle, app: App) -> None:
        super().__init__(due)
        self._lifecycle = lifecycle
        self._app = app

    def ring(self) -> None:
        self._lifecycle.expired += self._lifecycle.finish(self._app, KILLED)


def _partition_name(leaf: LeafQueue, asked: str | None) -> str:
    return (leaf.inherited.default_partition or "") if asked is None else asked
