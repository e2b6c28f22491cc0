"""All reservations, kept true as containers start and end.

With backfill, a reservation lends its room to what is expected to end before it starts. Estimates
can be wrong for ever, so trust in them runs out: the longer it is overdue, the less it lends and
the more another place must gain. In the end it waits only for containers that are running already.
"""

from __future__ import annotations

import math
from typing import final

from capsched.allocation.reservation import (
    BORROWING,
    DESERVED,
    OVERDUE,
    SHARE,
    TASKS,
    VICTIMS,
    Kept,
    Plan,
    Reservation,
    in_leaf,
)
from capsched.model.application import Allocation, App, Ask, Placement, by_partition
from capsched.model.cluster import Cluster
from capsched.model.node import Node, Partition
from capsched.model.state import State
from capsched.model.vector import ZERO
from capsched.queues.leaf import leaf_of
from capsched.queues.limits import deserves
from capsched.queues.queue import LINES, QueueUsage
from capsched.queues.users import user_usage_of


@final
class Reservations(State):
    """By pool, by application and in their leaves. Only the ledger and the review change them."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.all: dict[Reservation, None] = {}
        self.claims: dict[Reservation, None] = {}  # oldest first
        self.keeping_more: dict[Partition, dict[Reservation, None]] = {}
        self.by_pool: dict[object, list[Kept]] = {}
        self.changes = 0  # rises with whatever could move an expected start
        self.latest_start = -math.inf  # of those that lend; it may be too late
        self._moves = 0  # of what is kept, or until when
        self._era = 1
        self._era_changes = 0
        self._era_time = 0.0
        self._by_app: dict[App, dict[Reservation, None]] = {}
        self.stalled_at = -1.0  # when a task last ended at the instant of its start

    def of(self, app: App) -> list[Reservation]:
        return list(self._by_app.get(app, ()))

    def for_ask(self, ask: Ask) -> Reservation | None:
        if ask.app.has_reservation:
            for reservation in self._by_app[ask.app]:
                if reservation.ask is ask:
                    return reservation
        return None

    def era(self) -> int:
        """While it stays the same, what can be had beside the reservations only shrinks."""
        changes, now = self.changes + self._moves + self.cluster.changes, self.cluster.now
        if changes != self._era_changes or now != self._era_time:
            self._era, self._era_changes, self._era_time = self._era + 1, changes, now
        return self._era

    def doubt(self, reservation: Reservation) -> float:
        """A quarter of the time that it is overdue. If tasks end at no time, without end."""
        now = self.cluster.now
        return math.inf if now == self.stalled_at else max(now - reservation.due, 0.0) / 4.0

    def horizon(self, reservation: Reservation) -> float:
        """By when a container must be expected to end to borrow its room."""
        return reservation.start - self.doubt(reservation) if reservation.lends else -math.inf

    # Making and dropping

    def add(self, reservation: Reservation) -> None:
        """It takes the place of a later one in its leaf, and of a lesser one for its request."""
        app, waits_for = reservation.app, reservation.waits_for
        own = self.for_ask(reservation.ask)
        if own is not None and own.waits_for != VICTIMS:
            self.drop(own)
        if waits_for == VICTIMS:
            self.claims[reservation] = None
        else:
            holder = in_leaf(reservation.usage, reservation.line)
            if holder is not None and waits_for == TASKS and holder.app.precedes(app):
                self._stand_aside(holder)
            elif holder is not None:
                self.drop(holder)
            reservation.usage.holders[reservation.line] = reservation
        reservation.number = reservation.made = self.cluster.serial()
        if waits_for != VICTIMS:  # it keeps its place when what it waits for changes
            reservation.number = reservation.ask.seniority or reservation.made
            reservation.ask.seniority = reservation.number
        self.all[reservation], reservation.planned_after = None, self.changes
        self._by_app.setdefault(app, {})[reservation] = None
        if reservation.keeps_more:
            self.keeping_more.setdefault(reservation.ask.partition, {})[reservation] = None
        app.has_reservation = True
        leaf = leaf_of(app)
        leaf.active.regroup(app)
        leaf.users.index_sizes(reservation.usage)

    def _stand_aside(self, holder: Reservation) -> None:
        """Its user is over the limit. It keeps its room, or it might never find both at once."""
        usage, other = holder.usage, in_leaf(holder.usage, SHARE)
        if other is not None and other.outranks(holder):
            self.drop(holder)
            return
        if other is not None:
            self.drop(other)
        usage.holders[TASKS], usage.holders[SHARE], holder.line = None, holder, SHARE

    def drop(self, reservation: Reservation) -> None:
        if reservation not in self.all:
            return
        app = reservation.app
        self.place(reservation, None)
        del self.all[reservation], self._by_app[app][reservation]
        if reservation.keeps_more:
            del self.keeping_more[reservation.ask.partition][reservation]
        if reservation.waits_for == VICTIMS:
            del self.claims[reservation]
        else:
            reservation.usage.holders[reservation.line] = None
        if not self._by_app[app]:
            del self._by_app[app]
            app.has_reservation = False
            leaf_of(app).active.regroup(app)
        if not self.all:
            self.latest_start = -math.inf
        self.changes += 1
        self.cluster.version += 1

    def drop_all(self, app: App | None) -> None:
        """Those of one application, or all."""
        for reservation in list(self.all) if app is None else self.of(app):
            self.drop(reservation)

    def leave(self, node: Node) -> None:
        """The node has changed or gone, so those who counted on it must look again."""
        for kept in list(self.by_pool.get(node, ())):
            if kept.reservation.waits_for == VICTIMS:
                self.drop(kept.reservation)
            else:
                self.place(kept.reservation, None)

    def leave_other_domains(self, app: App, label: str, domain: str) -> None:
        for reservation in self.of(app):
            if any(node.labels.get(label) != domain for node in reservation.nodes):
                self.drop(reservation)

    def drop_unwanted(self, app: App) -> None:
        """Keep no more than the application now asks for."""
        for reservation in self.of(app):
            ask, members = reservation.ask, reservation.members
            if app.awaits_am or app.missing_members > 0:
                wanted = (app.with_am(app.next_tasks()), app.with_am([]))
                if reservation.keeps_more or members not in wanted:
                    self.drop(reservation)
            elif members != [(ask, 1)] or ask.count == 0:
                self.drop(reservation)

    def serve(self, placement: Placement) -> None:
        """These are about to start, so what was kept for them is no longer needed."""
        first, node = placement[0]
        for ask in [first] if len(placement) == 1 else list({ask: 0 for ask, _ in placement}):
            reservation = self.for_ask(ask)
            for kept in self.by_pool[node] if node.is_kept else []:
                if kept.reservation.ask is ask:
                    reservation = kept.reservation
            if reservation is None:
                continue
            if reservation.keeps_more and ask.count > 1 and node not in reservation.nodes:
                self._renew(reservation)
                continue
            for _, used in placement:  # these are not given up, so no event says that they are
                if used in reservation.nodes:
                    self._unlist(reservation.nodes.pop(used))
            self.drop(reservation)

    def _renew(self, reservation: Reservation) -> None:
        """Its plan serves for the next container, but its place among the others is used up."""
        usage, size = reservation.usage, reservation.ask.size
        reservation.number = reservation.made = self.cluster.serial()
        reservation.older_tasks = usage.tasks + 1
        reservation.right = DESERVED if deserves(usage, size, usage.used.plus(size)) else BORROWING
        self.changes += 1

    # Pools

    def place(self, reservation: Reservation, plan: Plan | None) -> None:
        """Keep what the plan needs, in place of what was kept before."""
        self._moves += 1
        before = reservation.nodes
        for kept in reservation.limits.values():
            self._unlist(kept)
        reservation.nodes, reservation.limits, reservation.awaited = {}, {}, {}
        reservation.placement, reservation.start = [], math.inf
        if plan is None or reservation.is_overtaken:
            reservation.due, reservation.is_overtaken = math.inf, False
        nodes, taken = reservation.nodes, []
        for ask, node in [] if plan is None else plan.placement:
            on_node = nodes.get(node)
            if on_node is None:
                on_node = nodes[node] = self._list(node, reservation, before.get(node))
                if node not in before:
                    taken.append(node)
            on_node.need.add(ask.size)
        for node, kept in before.items():
            if node not in nodes:
                self._unlist(kept)
                self._record("unreserved", reservation, node)
        for node in taken:
            self._record("reserved", reservation, node)
        if plan is not None:
            self._keep_under_limits(reservation)
            reservation.placement = plan.placement
            for container in plan.ending:
                self._await(reservation, container)
            self.expect(reservation, plan.start)

    def _keep_under_limits(self, reservation: Reservation) -> None:
        app, limits = reservation.app, reservation.limits
        for partition, size in by_partition(reservation.members).items():
            user = user_usage_of(app, partition)
            pools: list[object] = [user] if app.missing_members > 0 and user.is_capped() else []
            pools += [u for u in user.leaf_usage.path() if u.has_ceiling() or u.has_guarantee]
            for pool in pools:
                kept = limits[pool] = self._list(pool, reservation, None)
                kept.need.add(size)

    def expect(self, reservation: Reservation, start: float) -> None:
        """History only guesses, so it is not overdue while the tasks' own estimates hold."""
        self._moves += 1
        due = start
        if start < reservation.due and self.cluster.history.overrides_estimates:
            for task in reservation.awaited:
                if task.ask.has_estimate():
                    due = max(due, task.started + task.ask.estimate)
        reservation.start, reservation.due = start, min(reservation.due, due)
        if reservation.lends:
            self.latest_start = max(self.latest_start, start)

    def _list(self, pool: object, reservation: Reservation, kept: Kept | None) -> Kept:
        """Empty, and last in the pool. To reuse an entry spares the indexes of nodes a change."""
        entries = self.by_pool.get(pool)
        if entries is None:
            entries = self.by_pool[pool] = []
        if kept is None:
            kept = Kept(reservation, pool)
        else:
            kept.need.assign(ZERO)
            kept.ending.assign(ZERO)
            if len(entries) == 1:
                return kept
            entries.remove(kept)
        for other in entries:
            if reservation.outranks(other.reservation):
                other.reservation.is_overtaken = True
        entries.append(kept)
        if isinstance(pool, Node) and not pool.is_kept:
            pool.is_kept = True
            pool.changed()
        return kept

    def _unlist(self, kept: Kept) -> None:
        pool = kept.pool
        entries = self.by_pool[pool]
        entries.remove(kept)
        if not entries:
            del self.by_pool[pool]
            if isinstance(pool, Node):
                pool.is_kept = False
                pool.changed()

    def _record(self, kind: str, reservation: Reservation, node: Node) -> None:
        if reservation.waits_for == TASKS:
            self.cluster.record(kind, reservation.app, None, node)

    # Containers

    def _await(self, reservation: Reservation, container: Allocation) -> None:
        on_node = reservation.nodes.get(container.node)
        is_awaited = on_node is not None
        if on_node is not None:
            on_node.ending.add(container.size)
        if reservation.limits:
            for pool in _limits_over(container):
                under_limit = reservation.limits.get(pool)
                if under_limit is not None:
                    under_limit.ending.add(container.size)
                    is_awaited = True
        if is_awaited:
            reservation.awaited[container], container.was_awaited = None, True

    def _kept_around(self, container: Allocation) -> list[Kept]:
        around = self.by_pool[container.node].copy() if container.node.is_kept else []
        for pool in _limits_over(container):
            if pool in self.by_pool:
                around += self.by_pool[pool]
        return around

    def started(self, container: Allocation) -> None:
        """It has borrowed a reservation's room, or fits beside that, or had a better right."""
        for kept in self._kept_around(container):
            reservation = kept.reservation
            if reservation.waits_for != TASKS:
                continue
            if container.expected_end <= self.horizon(reservation):
                if container not in reservation.awaited:
                    self._await(reservation, container)
            elif _falls_short(kept):
                reservation.is_overtaken = True
        usage = user_usage_of(container.app, container.node.partition).leaf_usage
        for line in (TASKS, SHARE):
            first = in_leaf(usage, line)
            if first is None or not first.lends or first.app.owner is not container.app.owner:
                continue
            if container.expected_end > self.horizon(first) and first.is_over_its_share():
                first.reviewed_at = first.planned_in = -1  # its user's limit may put it off

    def forget(self, containers: list[Allocation]) -> None:
        """They move to another queue, and so to other pools."""
        for container in containers if self.all else []:
            for kept in self._kept_around(container):
                kept.reservation.is_overtaken = kept.reservation.waits_for == TASKS
            self._stop_awaiting(container)

    def _stop_awaiting(self, container: Allocation) -> None:
        if container.was_awaited:
            around = self._kept_around(container)
            for kept in around:
                if container in kept.reservation.awaited:
                    kept.ending.subtract(container.size)
            for kept in around:
                kept.reservation.awaited.pop(container, None)

    def ended(self, container: Allocation) -> None:
        self.changes += 1
        self._stop_awaiting(container)
        usage = user_usage_of(container.app, container.node.partition).leaf_usage
        for line in range(LINES):
            first = in_leaf(usage, line)
            if first is not None and not container.is_lasting and container.number < first.made:
                first.older_tasks -= 1
                if first.older_tasks <= 0:
                    first.right = min(first.right, OVERDUE)


def _limits_over(container: Allocation) -> list[object]:
    return user_usage_of(container.app, container.node.partition).limits


def _falls_short(kept: Kept) -> bool:
    pool = kept.pool
    if isinstance(pool, Node):
        return not pool.partition.calculator.covers(pool.free.plus(kept.ending), kept.need)
    if isinstance(pool, QueueUsage):
        left = pool.ceiling.minus(pool.used).plus(kept.ending)
        return not pool.calculator.covers(left, kept.need)
    return False
