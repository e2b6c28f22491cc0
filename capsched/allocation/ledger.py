"""The only code that starts and ends containers. It keeps every total that they touch."""

from __future__ import annotations

from typing import final

from capsched.model.application import Allocation, App, Ask
from capsched.model.cluster import Cluster
from capsched.model.node import Node
from capsched.queues.leaf import leaf_of
from capsched.queues.users import user_of


@final
class Ledger:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.started: list[Allocation] = []
        self.reserved_containers: dict[Allocation, None] = {}
        self.leaving: dict[Allocation, None] = {}  # running, but known to be on their way out
        self.reservations_to_review: dict[Node, None] = {}
        self.ams_of_gangs: dict[Allocation, None] = {}
        self.releases = 0
        self.gangs_unseen = False  # a waiting gang has had no turn since it changed

    # Demand

    def set_count(self, ask: Ask, count: int) -> None:
        """Ask for `count` more containers than have been granted."""
        app, change = ask.app, count - ask.count
        ask.count = count
        if app.awaits_am and ask is not app.am:
            _keep_listed(app.early_asks, ask, count - change)
            self.cluster.version += 1  # a gang's AM starts only if its members can follow
            return
        leaf = leaf_of(app)
        if count == 0 or count == change:
            _keep_listed(app.asks, ask, count - change)
            self._count_shape(ask, int(count > 0) - int(count > change))
            user = user_of(app)
            if count > 0:
                app.usage(ask.partition).requested = True
                leaf.users.starts_asking(user, app)
            elif not app.asks:
                leaf.users.stops_asking(user, app)
            for reservation in ask.reserved_containers:
                self.reservations_to_review[reservation.node] = None
        leaf.change_demand(ask, change)
        if app.missing_members > 0:
            self.gangs_unseen = True
            app.hopeless_at = -1
        if app.min_member:
            leaf.active.gang_changed(app)
        self.cluster.version += 1

    def withdraw(self, app: App) -> None:
        """Drop every request of an attempt that ends. Its user stays active, as in Hadoop."""
        leaf = leaf_of(app)
        for ask in app.asks:
            self._count_shape(ask, -1)
            leaf.change_demand(ask, -ask.count)
            ask.count = 0
        for ask in app.early_asks:
            ask.count = 0
        app.asks, app.early_asks = [], []
        self.cluster.version += 1  # others may have waited behind it

    def _count_shape(self, ask: Ask, change: int) -> None:
        shapes = ask.partition.shapes
        count = shapes.get(ask.shape, 0) + change
        if count:
            shapes[ask.shape] = count
        elif change:
            del shapes[ask.shape]

    def am_started(self, app: App) -> None:
        """The requests that waited for the AM are made now."""
        app.awaits_am = False
        early, app.early_asks = app.early_asks, []
        for ask in early:
            count, ask.count = ask.count, 0
            self.set_count(ask, count)

    # Containers

    def allocate(self, ask: Ask, node: Node, instead_of: Allocation | None) -> None:
        """Grant one container of `ask`, giving up a reservation elsewhere if one is named."""
        self.set_count(ask, ask.count - 1)
        if instead_of is not None:
            self.unreserve(instead_of)
        leaf = leaf_of(ask.app)
        leaf.allocate_resource(user_of(ask.app), node.partition, ask.size)
        leaf.active.use_changed(ask.app)
        self.started.append(self._run(ask, node, self.cluster.serial()))

    def fulfil(self, reservation: Allocation) -> None:
        """Turn a reservation into a container. The queue and the user have paid already."""
        self._clear(reservation)
        self.set_count(reservation.ask, reservation.ask.count - 1)
        self.started.append(self._run(reservation.ask, reservation.node, reservation.number))

    def recover(self, ask: Ask, node: Node) -> Allocation:
        leaf_of(ask.app).allocate_resource(user_of(ask.app), node.partition, ask.size)
        container = self._run(ask, node, self.cluster.serial())
        node.most = node.most.greatest(node.total.minus(node.free))
        return container

    def take_started(self) -> list[Allocation]:
        started, self.started = self.started, []
        return started

    def _run(self, ask: Ask, node: Node, number: int) -> Allocation:
        cluster, app = self.cluster, ask.app
        container = Allocation(number, ask, node, cluster.now)
        container.running = True
        node.containers[container] = None
        node.free.subtract(ask.size)
        node.changed()
        app.containers[container] = None
        app.usage(node.partition).used.add(ask.size)
        if app.started is None:
            app.started = cluster.now
        cluster.version += 1
        cluster.record("allocated", app, container)
        if container.is_am:
            if app.min_member:
                self.ams_of_gangs[container] = None
            self.am_started(app)
        else:
            app.running += 1
            if app.min_member:
                leaf_of(app).active.gang_changed(app)
        return container

    def end(self, container: Allocation, how: str, detail: object = None) -> None:
        app, node = container.app, container.node
        container.running = False
        if self.leaving:
            self.leaving.pop(container, None)
        del node.containers[container]
        node.free.add(container.size)
        node.changed()
        if node.reserved_container is not None:
            self.reservations_to_review[node] = None
        del app.containers[container]
        app.usages[node.partition.index].used.subtract(container.size)
        if container.is_am:
            self.ams_of_gangs.pop(container, None)
        else:
            app.running -= 1
            if app.min_member:
                leaf_of(app).active.gang_changed(app)
        self._refund(container)
        self.cluster.record(how, app, container, detail)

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
        leaf = leaf_of(allocation.app)
        leaf.active.use_changed(allocation.app)
        leaf.completed_container(
            user_of(allocation.app), allocation.node.partition, allocation.size
        )
        self.releases += 1
        self.cluster.version += 1

    # Reservations

    def reserve(self, ask: Ask, node: Node) -> None:
        """Close the node to others until it has room. The queue and the user pay from now on."""
        app, leaf = ask.app, leaf_of(ask.app)
        reservation = Allocation(self.cluster.serial(), ask, node, self.cluster.now)
        node.reserved_container = reservation
        node.changed()
        ask.reserved_containers += (reservation,)
        ask.most_reservations = max(ask.most_reservations, len(ask.reserved_containers))
        ask.re_reservations = 0
        app.reserved_containers[reservation] = self.reserved_containers[reservation] = None
        app.usage(node.partition).reserved.add(ask.size)
        leaf.allocate_resource(user_of(app), node.partition, ask.size)
        leaf.count_reservation(user_of(app), node.partition, ask.size, 1)
        leaf.active.use_changed(app)
        self.cluster.version += 1
        self.cluster.record("reserved", app, reservation)

    def unreserve(self, reservation: Allocation) -> None:
        self._clear(reservation)
        self._refund(reservation)
        self.cluster.record("unreserved", reservation.app, reservation)

    def _clear(self, reservation: Allocation) -> None:
        app, ask, node = reservation.app, reservation.ask, reservation.node
        node.reserved_container = None
        node.changed()
        self.reservations_to_review.pop(node, None)
        ask.reserved_containers = tuple(
            [each for each in ask.reserved_containers if each is not reservation]
        )
        ask.re_reservations = 0
        if not ask.reserved_containers:
            ask.most_reservations = 0
        del app.reserved_containers[reservation], self.reserved_containers[reservation]
        app.usages[node.partition.index].reserved.subtract(ask.size)
        leaf_of(app).count_reservation(user_of(app), node.partition, ask.size, -1)


def _keep_listed(asks: list[Ask], ask: Ask, count_before: int) -> None:
    """A list has the requests with containers outstanding, in order."""
    if count_before == 0 and ask.count > 0:
        index = len(asks)
        while index > 0 and ask.precedes(asks[index - 1]):
            index -= 1
        asks.insert(index, ask)
    elif count_before > 0 and ask.count == 0:
        asks.remove(ask)
