"""Starting a gang whole, and keeping room for one that waits, so small jobs cannot starve it."""

from __future__ import annotations

from typing import Final, final

from capsched.allocation import gates
from capsched.allocation.holds import Hold, Holds, rooms_of
from capsched.allocation.ledger import Ledger
from capsched.allocation.packing import Members, Placement, pack, pack_now
from capsched.model.application import ACTIVE, Allocation, App
from capsched.model.node import Node, Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of

# Seconds after which a gang also waits on other nodes, in case its own never drain. It doubles.
PATIENCE: Final = 600.0


@final
class Gangs:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._cluster = ledger.cluster
        self.holds = Holds()
        self.seen = False  # whether any gang was ever submitted
        self._retried_at = -1

    def is_hopeless(self, app: App, members: Members) -> bool:
        """Whether the gang could not start even if all that can end by itself did so."""
        if gates.lasting_obstacle(app, members) is not None:
            return True
        if app.awaits_am:
            return not fits_beside(app, members, self.idle_ams())
        return app.hopeless_at == self._cluster.node_changes

    def idle_ams(self) -> list[Allocation]:
        """The AMs of gangs that wait. If each new gang fits beside them, none waits in a circle."""
        return [am for am in self._ledger.ams_of_gangs if am.app.missing_members > 0]

    def place(self, members: Members) -> Placement | None:
        return pack_now(members) if _partitions_have_room(members) else None

    def start(self, placement: Placement) -> None:
        app = placement[0][0].app
        for hold in self.holds.of(app):
            if not hold.is_claim:
                self.release(hold)
        for ask, node in placement:
            self._ledger.allocate(ask, node, None)

    def wait(self, app: App, members: Members) -> None:
        """Hold room for a gang that only lacks it, unless one ahead in its leaf does."""
        ahead = self.holds.of_gangs.get(app.queue.path)
        if ahead is not None:
            if ahead.app.priority >= app.priority:
                return
            self.release(ahead)
        placement = self._awaited_placement(app, members, 0)
        if placement is not None:
            hold = Hold(app, members, placement, False)
            hold.review_at = self._cluster.now + PATIENCE
            self.holds.add(hold)
            self._cluster.version += 1

    def _awaited_placement(self, app: App, members: Members, turn: int) -> Placement | None:
        """Where the gang will fit once others end. Emptier nodes come first, or each in `turn`."""
        whole = _emptied(list(gates.by_partition(members)), list(app.containers))
        nodes = list(whole)
        if pack(members, whole) is None:
            app.hopeless_at = self._cluster.node_changes
            return None
        skipped = turn * sum([count for _, count in members]) % len(nodes)
        nodes = nodes[skipped:] + nodes[:skipped]

        def busyness(node: Node) -> float:
            calculator = node.partition.calculator
            if turn == 0:
                return calculator.ratio(node.total.minus(node.room()), node.total)
            return float(not any(calculator.covers(node.room(), ask.size) for ask, _ in members))

        nodes.sort(key=busyness)
        return pack(members, {node: whole[node].minus(node.held) for node in nodes})

    def release(self, hold: Hold) -> None:
        self.holds.remove(hold)
        self._ledger.gangs_unseen = True
        self._cluster.version += 1

    def release_all(self, app: App | None) -> None:
        """The holds of one application, or all of them."""
        for hold in list(self.holds.all) if app is None else self.holds.of(app):
            self.release(hold)

    def outranked_hold(self, app: App) -> Hold | None:
        """A waiting gang keeps no room from a higher priority in its own leaf."""
        hold = self.holds.of_gangs.get(app.queue.path)
        return hold if hold is not None and hold.app.priority < app.priority else None

    def any_outranked(self, partition: Partition) -> bool:
        for hold in self.holds.of_gangs.values():
            heads = leaf_of(hold.app).usage(partition).asking.items
            if heads and heads[0].priority > hold.app.priority:
                return True
        return False

    def retry_holds(self) -> None:
        """Holders have the first turn: claims before gangs, each bound only by those before it."""
        if self._retried_at == self._cluster.version:
            return
        if all(self._must_go_on_waiting(hold) for hold in self.holds.all):
            return
        holds = sorted(self.holds.all, key=lambda hold: not hold.is_claim)
        for hold in holds:
            hold.apply(False)
        for hold in holds:
            if hold in self.holds.all and not self._retry(hold):
                hold.apply(True)
        self._retried_at = self._cluster.version

    def _must_go_on_waiting(self, hold: Hold) -> bool:
        """What can be told of a gang's hold without lifting it."""
        return (
            not hold.is_claim
            and self._cluster.now < hold.review_at
            and hold.is_wanted(gates.gang_members(hold.app))
            and hold.app.missing_members > 0
            and not _partitions_have_room(hold.members)
        )

    def _retry(self, hold: Hold) -> bool:
        """Returns whether the hold has ended."""
        app = hold.app
        is_gang = app.missing_members > 0 and not app.awaits_am
        if app.stage != ACTIVE or not hold.is_wanted(gates.gang_members(app) if is_gang else None):
            self.release(hold)
            return True
        has_room = all(
            node.schedulable and node.partition.calculator.covers(node.room(), room)
            for node, room in rooms_of(hold.placement).items()
        )
        if has_room and hold.is_claim:
            self._clear_reservations(hold, is_gang)
        if gates.obstacle(app, hold.members, is_gang) is not None:
            if not hold.is_claim:
                self.release(hold)
            return not hold.is_claim
        placement = hold.placement if has_room else self.place(hold.members)
        if placement is None:
            if not hold.is_claim and self._cluster.now >= hold.review_at:
                self._widen(hold)
            return False
        hold.started = True
        self.release(hold)
        self.start(placement)
        return True

    def _clear_reservations(self, claim: Hold, is_gang: bool) -> None:
        """Those on the claim's nodes give way, and those that count towards a limit in its way."""
        for node in claim.rooms:
            if node.reserved_container is not None:
                self._ledger.unreserve(node.reserved_container)
        for reservation in list(self._ledger.reserved_containers):
            obstacle = gates.obstacle(claim.app, claim.members, is_gang)
            if obstacle is None:
                return
            usage = leaf_of(reservation.app).usage(reservation.node.partition)
            if obstacle.usage in usage.path():
                self._ledger.unreserve(reservation)

    def _widen(self, hold: Hold) -> None:
        hold.reviews += 1
        hold.review_at = self._cluster.now + PATIENCE * 2.0**hold.reviews
        rooms: dict[Node, Vector] = rooms_of(hold.placement)
        others = self._awaited_placement(hold.app, hold.members, hold.reviews) or []
        for node, room in rooms_of(others).items():
            rooms[node] = room.greatest(rooms.get(node, ZERO))
        hold.rooms = rooms


def fits_beside(app: App, members: Members, staying: list[Allocation]) -> bool:
    """Whether a gang and its AM would have room if only `staying` ran."""
    if app.am is not None and app.awaits_am:
        members = [*members, (app.am, 1)]
    totals = gates.by_partition(members)
    for partition, size in totals.items():
        for level in leaf_of(app).usage(partition).path():
            needed = size.copy()
            for other in staying:
                if level in leaf_of(other.app).usage(other.node.partition).path():
                    needed.add(other.size)
            if not level.calculator.covers(level.ceiling, needed):
                return False
    return pack(members, _emptied(list(totals), staying)) is not None


def _emptied(partitions: list[Partition], staying: list[Allocation]) -> dict[Node, Vector]:
    rooms = {node: node.total for p in partitions for node in p.nodes() if node.schedulable}
    for container in staying:
        if container.node in rooms:
            rooms[container.node] = rooms[container.node].minus(container.size)
    return rooms


def _partitions_have_room(members: Members) -> bool:
    usage = leaf_of(members[0][0].app).leaf_usages
    for partition, size in gates.by_partition(members).items():
        root = usage[partition.index].path()[-1]
        if not root.calculator.covers(partition.total.minus(root.used).plus(root.reserved), size):
            return False
    return True
