"""The part of `validate()` that works out what reservations keep, and compares."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from capsched.allocation.ledger import Ledger
from capsched.allocation.reservation import VICTIMS, Reservation, in_leaf
from capsched.model.application import ACTIVE, App, total_size
from capsched.model.vector import Vector
from capsched.queues.users import user_usage_of


def reservation_faults(ledger: Ledger, apps: Collection[App]) -> Iterator[str]:
    reservations, nodes = ledger.reservations, ledger.cluster.nodes
    for app in apps:
        if app.has_reservation != any(each in reservations.all for each in reservations.of(app)):
            yield f"{app.name}: whether it has a reservation"
    for node in nodes.values():
        if node.is_kept != (node in reservations.by_pool):
            yield f"{node.name}: whether it is kept"
    listed = {(pool, kept) for pool, entries in reservations.by_pool.items() for kept in entries}
    if listed != {pair for r in reservations.all for pair in (*r.nodes.items(), *r.limits.items())}:
        yield "the pools of the reservations"
    for reservation in reservations.all:
        name = f"the reservation of {reservation.app.name}"
        is_holder = in_leaf(reservation.usage, reservation.line) is reservation
        if is_holder == (reservation.waits_for == VICTIMS):
            yield f"{name}: whether it holds a line of its leaf"
        if reservation.app.stage != ACTIVE or any(n > ask.count for ask, n in reservation.members):
            yield f"{name} is for more than it wants"
        if not all(nodes.get(node.name) is node and node.schedulable for node in reservation.nodes):
            yield f"{name} is on a closed node"
        yield from (f"{name}: {fault}" for fault in _sums(reservation))


def _sums(reservation: Reservation) -> Iterator[str]:
    need = Vector()
    for kept in reservation.nodes.values():
        need.add(kept.need)
    if reservation.nodes and not need.equals(total_size(reservation.members)):
        yield f"its nodes keep {need}"
    ending: dict[object, Vector] = {}
    for container in reservation.awaited:
        if container.running:
            user = user_usage_of(container.app, container.node.partition)
            for pool in (container.node, user, *user.leaf_usage.path()):
                ending.setdefault(pool, Vector()).add(container.size)
    for where, kept in (*reservation.nodes.items(), *reservation.limits.items()):
        if not kept.ending.equals(ending.get(where, Vector())):
            yield f"{kept.ending} is expected to end, not {ending.get(where)}"
