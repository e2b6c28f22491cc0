"""The only code that starts and ends containers. It keeps every total that they touch."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import final

from capsched.allocation.locality import use_up_place
from capsched.allocation.reservation import (
    AMS,
    Plan,
    Reservation,
    Reserve,
    ReserveContainer,
)
from capsched.allocation.reservations import Reservations
from capsched.model.application import (
    Allocation,
    App,
    Ask,
    Topology,
    containers_on,
    reserved_on,
)
from capsched.model.assignment import Assignment, Start
from capsched.model.calendar import Ending
from capsched.model.cluster import Cluster
from capsched.model.expected import ExpectedEnds, expected_run_time, within_lifetime
from capsched.model.node import BESIDE_AMS, KEPT, Node, Partition
from capsched.model.state import State
from capsched.queues.leaf import leaf_of
from capsched.queues.queue import LeafUsage
from capsched.queues.users import user_of


@final
class Ledger(State):
    """Commits assignments, and follows requests and containers from then on."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.reservations = Reservations(cluster)
        self.started: list[Allocation] = []  # until the caller takes them
        self.reserved_containers: dict[Allocation, None] = {}
        self.leaving: dict[Allocation, None] = {}  # running, but known to be on their way out
        self.running = 0  # containers
        self.lasting_ams = 0
        self.ams_counted = 0  # rises when one starts, moves or has room kept beside the others
        self.constrained: dict[App, None] = {}  # gangs and the choosy, which Hadoop does not have
        self.doubtful: dict[App, None] = {}  # of those, the ones that may no longer ever fit
        self._waiting_leaves: dict[LeafUsage, None] = {}  # and some that have stopped waiting
        self._ends: dict[Partition, ExpectedEnds] = {}  # of those where anything has reserved

    def commit(self, assignment: Assignment) -> None:
        if isinstance(assignment, Start):
            self._start(assignment)
        elif isinstance(assignment, Reserve):
            self.reservations.add(assignment.reservation)
            self.keep(assignment.reservation, assignment.plan)
            self.cluster.version += 1
        elif isinstance(assignment, ReserveContainer):
            self.reserve(assignment.ask, assignment.node)

    def keep(self, reservation: Reservation, plan: Plan | None) -> None:
        """Reserved containers give way, since their nodes are closed to it."""
        self.reservations.place(reservation, plan)
        self.ams_counted += int(reservation.waits_for == AMS)
        if self.reserved_containers and reservation.waits_for != AMS:
            for node in reservation.nodes:
                self.unreserve_node(node)

    def relabelled(self, node: Node, labels: set[str]) -> None:
        """Those who chose the node by one of these labels must look again."""
        reserved = reserved_on(node)
        if reserved is not None and reserved.ask.goes_by(labels):
            self.unreserve(reserved)
        keeping = [kept.reservation for kept in self.reservations.by_pool.get(node, ())]
        if any(ask.goes_by(labels) for each in keeping for ask, _ in each.members):
            self.reservations.leave(node)

    # Demand

    def set_count(self, ask: Ask, count: int) -> None:
        """Ask for `count` more containers than have been granted."""
        if count == 0:
            ask.seniority = 0
        self._set_count(ask, count)
        self.demand_changed(ask.app)

    def demand_changed(self, app: App) -> None:
        """After a change of what it could start next, other than by starting it."""
        if app.am is not None:
            app.am.fitted_beside_ams = -1
        if app.has_reservation:
            self.reservations.drop_unwanted(app)
        if app.missing_members > 0 or (app.is_choosy and not app.containers):
            self.doubtful[app] = None
        if app.missing_members > 0:
            for reserved in list(app.reserved_containers):  # it would start alone
                self.unreserve(reserved)
        if app.awaits_am or app.min_member > 0:
            leaf_of(app).active.regroup(app)

    def _set_count(self, ask: Ask, count: int) -> None:
        app, change = ask.app, count - ask.count
        ask.count = count
        self.cluster.version += 1
        if (ask.selector or app.topology is not None) and (count == 0 or count == change):
            ask.refresh_node_sets()
        if change > 0 and self.cluster.packs:
            ask.partition.demand.add(ask.shape, change)
        if app.awaits_am and ask is not app.am:
            _keep_listed(app.early_asks, ask, count - change)
            return
        leaf, comes_or_goes = leaf_of(app), count == 0 or count == change
        if comes_or_goes:
            _keep_listed(app.asks, ask, count - change)
            if change != 0:
                ask.partition.count_shape(ask.shape, 1 if count > 0 else -1)
            if count > 0:
                app.usage(ask.partition).requested = True
                leaf.users.starts_asking(user_of(app), app)
                self.waits_in(leaf.usage(ask.partition))
            elif not app.asks:
                leaf.users.stops_asking(user_of(app), app)
        leaf.change_demand(ask, change)
        if comes_or_goes and len(app.asks) > int(count > 0):
            leaf.active.regroup(app)

    def withdraw(self, app: App) -> None:
        """Drop every request of an attempt that ends. Its user stays active, as in Hadoop."""
        leaf = leaf_of(app)
        for ask in app.asks:
            ask.partition.count_shape(ask.shape, -1)
            leaf.change_demand(ask, -ask.count)
        for ask in (*app.asks, *app.early_asks):
            ask.count = 0
            ask.refresh_node_sets()
        app.asks, app.early_asks = [], []
        self.doubtful.pop(app, None)
        self.cluster.version += 1  # others may have waited behind it

    def am_started(self, app: App) -> None:
        """The requests that waited for the AM are made now."""
        app.awaits_am = False
        early, app.early_asks = app.early_asks, []
        for ask in early:
            count, ask.count = ask.count, 0
            self._set_count(ask, count)

    def waits_in(self, usage: LeafUsage) -> None:
        self._waiting_leaves[usage] = None

    def next_waiting_leaf(self) -> LeafUsage | None:
        """Each in turn."""
        leaves = self._waiting_leaves
        while leaves:
            usage = next(iter(leaves))
            del leaves[usage]
            if usage.wanted > 0:
                leaves[usage] = None
                return usage
        return None

    # Containers

    def _start(self, start: Start) -> None:
        first = start.placement[0][0]
        app = first.app
        leaf = leaf_of(app)
        if app.awaits_am and len(start.placement) > 1:
            start.placement.sort(key=_is_task)
        if app.has_reservation:
            self.reservations.serve(start.placement)
        for ask, node in start.placement:
            nodes = ask.nodes if ask.selector or app.topology is not None else node.partition.all
            if nodes.partition is node.partition:
                nodes.cursor = nodes.after(node)
            ask.seniority = 0
            use_up_place(ask, node, start.locality)
            self._set_count(ask, ask.count - 1)
            if start.instead_of is not None:
                self.unreserve(start.instead_of)
            leaf.allocate_resource(user_of(app), node.partition, ask.size)
            self.started.append(self._run(ask, node, self.cluster.serial(), start.am_ends))
            if ask is app.am and not self._asks_after_the_heartbeat(app, start):
                self.am_started(app)
        if leaf.reranks:
            leaf.active.use_changed(app)
        if app.has_reservation and first.count == 0:
            self.reservations.drop_unwanted(app)
        if app.min_member > 0:
            app.is_left_short = app.is_left_short and app.missing_members > 0
            leaf.active.regroup(app)

    def _asks_after_the_heartbeat(self, app: App, start: Start) -> bool:
        """As in Hadoop, unless room was found or is kept for its tasks too."""
        return self.cluster.by_heartbeats and len(start.placement) == 1 and not app.has_reservation

    def fulfil(self, reserved: Allocation, locality: int) -> None:
        """Turn a reserved container into a running one. The queue and the user have paid."""
        ask, node = reserved.ask, reserved.node
        use_up_place(ask, node, locality)
        self._clear(reserved)
        self.set_count(ask, ask.count - 1)
        self.started.append(self._run(ask, node, reserved.number, math.inf))

    def recover(self, ask: Ask, node: Node, age: float) -> Allocation:
        app = ask.app
        leaf_of(app).allocate_resource(user_of(app), node.partition, ask.size)
        container = self._run(ask, node, self.cluster.serial(), math.inf, age)
        if container.is_am:
            self.am_started(app)
        node.most = node.most.greatest(node.total.minus(node.free))
        app.is_left_short = app.missing_members > 0
        self.demand_changed(app)
        return container

    def take_started(self) -> list[Allocation]:
        started, self.started = self.started, []
        return started

    def _run(
        self, ask: Ask, node: Node, number: int, am_ends: float, age: float = 0.0
    ) -> Allocation:
        cluster, app = self.cluster, ask.app
        container = Allocation(number, ask, node, cluster.now - age)
        container.running = True
        if container.is_am:
            container.expected_end, container.is_lasting = am_ends, am_ends == math.inf
        else:
            end = container.started + expected_run_time(ask, cluster.history)
            container.expected_end = within_lifetime(app, end, cluster.now)
        node.add(container)
        app.containers[container] = None
        self._count(container, 1)
        if app.started is None:
            app.started = cluster.now
        if self.reservations.all:
            self.reservations.started(container)
        cluster.record("allocated", app, container)
        if container.is_am:
            app.am_container = container
        else:
            app.running += 1
            app.waiting_since = cluster.now
            if app.topology is not None:
                self._enter_domain(container, app.topology)
        return container

    def _enter_domain(self, task: Allocation, topology: Topology) -> None:
        """One that insists stays where its oldest task started. Only recovery can scatter it."""
        domain = task.node.labels.get(topology.label)
        if domain is not None:
            topology.tasks.setdefault(domain, {})[task] = None
            if not topology.insists or topology.domain is None:
                self._follow_domain(task.app, topology, domain)

    def _leave_domain(self, task: Allocation, topology: Topology) -> None:
        for domain in [name for name, tasks in topology.tasks.items() if task in tasks]:
            del topology.tasks[domain][task]
            if not topology.tasks[domain]:
                del topology.tasks[domain]
        if topology.domain not in topology.tasks:
            self._follow_domain(task.app, topology, next(iter(topology.tasks), None))

    def _follow_domain(self, app: App, topology: Topology, domain: str | None) -> None:
        if domain != topology.domain:
            topology.domain = domain
            if topology.insists and domain is not None:
                self.reservations.leave_other_domains(app, topology.label, domain)
                for reserved in list(app.reserved_containers):
                    self.unreserve(reserved)
            for ask in app.task_asks():
                ask.refresh_node_sets()
            leaf_of(app).active.regroup(app)

    def _count(self, container: Allocation, sign: int) -> None:
        app, node, size = container.app, container.node, container.size
        self.running += sign
        node.free.add_times(size, -sign)
        node.changed(BESIDE_AMS if container.is_lasting else KEPT)
        app.usage(node.partition).used.add_times(size, sign)
        user_of(app).classify(container, sign)
        if container.is_lasting:
            node.ams = node.ams.plus(size.times(sign))
            self.lasting_ams += sign
            self.ams_counted += int(sign > 0)
        elif self._ends and (ends := self._ends.get(node.partition)) is not None:
            if sign > 0:
                ends.add(container)
            else:
                ends.remove(container)
        self.cluster.version += 1

    def endings(self, partition: Partition) -> Iterable[Ending]:
        """All that is expected to end there, soonest first."""
        if partition not in self._ends:
            running = [each for node in partition.nodes() for each in containers_on(node)]
            self._ends[partition] = ExpectedEnds([each for each in running if not each.is_lasting])
        return self._ends[partition].soonest_first(self.cluster.now)

    def end(self, container: Allocation, how: str, detail: object = None) -> None:
        app = container.app
        if container.started == self.cluster.now and not container.is_am:
            self.reservations.stalled_at = container.started
        if self.reservations.all:
            self.reservations.ended(container)
        self._count(container, -1)
        container.running = False
        if self.leaving:
            self.leaving.pop(container, None)
        container.node.remove(container)
        del app.containers[container]
        if container.is_am:
            app.am_container = None
        else:
            app.running -= 1
        self._refund(container)
        self.cluster.record(how, app, container, detail)
        if container.is_am:
            leaf_of(app).active.regroup(app)
        elif app.topology is not None:
            self._leave_domain(container, app.topology)
        if app.min_member > 0:
            self.demand_changed(app)

    def take_away(self, container: Allocation, how: str, detail: object = None) -> list[Allocation]:
        """End a container against its application's will, and its gang if that falls short."""
        app, ended = container.app, [container]
        was_whole = app.missing_members <= 0
        self.end(container, how, detail)
        if was_whole and app.missing_members > 0:
            ended += [member for member in app.containers if not member.is_am]
            for member in ended[1:]:
                self.end(member, how, detail)
        if how == "preempted":
            app.preempted += len(ended)
        return ended

    def _refund(self, allocation: Allocation) -> None:
        app, leaf = allocation.app, leaf_of(allocation.app)
        if leaf.reranks:
            leaf.active.use_changed(app)
        leaf.completed_container(user_of(app), allocation.node.partition, allocation.size)

    # Hadoop's reserved containers

    def reserve(self, ask: Ask, node: Node) -> None:
        """Close the node to others until it has room. The queue and the user pay from now on."""
        app, leaf = ask.app, leaf_of(ask.app)
        reserved = node.reserved_container = Allocation(
            self.cluster.serial(), ask, node, self.cluster.now
        )
        node.changed()
        ask.reserved_containers += (reserved,)
        ask.most_reserved = max(ask.most_reserved, len(ask.reserved_containers))
        ask.re_reservations = 0
        app.reserved_containers[reserved] = self.reserved_containers[reserved] = None
        app.usage(node.partition).reserved.add(ask.size)
        leaf.allocate_resource(user_of(app), node.partition, ask.size)
        user_of(app).classify(reserved, 1)
        leaf.active.use_changed(app)
        self.cluster.version += 1
        self.cluster.record("reserved", app, None, node)

    def unreserve(self, reserved: Allocation) -> None:
        self._clear(reserved)
        self._refund(reserved)
        self.cluster.version += 1
        self.cluster.record("unreserved", reserved.app, None, reserved.node)

    def unreserve_node(self, node: Node) -> None:
        reserved = reserved_on(node)
        if reserved is not None:
            self.unreserve(reserved)

    def _clear(self, reserved: Allocation) -> None:
        app, ask, node = reserved.app, reserved.ask, reserved.node
        node.reserved_container = None
        node.changed()
        others = [each for each in ask.reserved_containers if each is not reserved]
        ask.reserved_containers, ask.re_reservations = tuple(others), 0
        if not others:
            ask.most_reserved = 0
        del app.reserved_containers[reserved], self.reserved_containers[reserved]
        app.usages[node.partition.index].reserved.subtract(ask.size)
        user_of(app).classify(reserved, -1)


def _is_task(placed: tuple[Ask, Node]) -> bool:
    return placed[0] is not placed[0].app.am


def _keep_listed(asks: list[Ask], ask: Ask, count_before: int) -> None:
    """A list has the requests with containers outstanding, in order."""
    if count_before == 0 and ask.count > 0:
        index = len(asks)
        while index > 0 and ask.precedes(asks[index - 1]):
            index -= 1
        asks.insert(index, ask)
    elif count_before > 0 and ask.count == 0:
        asks.remove(ask)
