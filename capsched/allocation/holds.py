"""Room kept, on nodes and under queue maximums, for containers that must start together.

Unlike a reservation, a hold closes no node and counts as nobody's use.
"""

from __future__ import annotations

from typing import final

from capsched.allocation.packing import Members, Placement
from capsched.model.application import App
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import leaf_of
from capsched.queues.usage import QueueUsage


def rooms_of(placement: Placement) -> dict[Node, Vector]:
    rooms: dict[Node, Vector] = {}
    for ask, node in placement:
        rooms[node] = rooms.get(node, ZERO).plus(ask.size)
    return rooms


@final
class Hold:
    def __init__(self, app: App, members: Members, placement: Placement, is_claim: bool) -> None:
        self.app = app
        self.members = members
        self.placement = placement
        self.is_claim = is_claim  # the monitor is making the room; a gang only waits for it
        self.rooms = rooms_of(placement)
        self._applied = False
        self.started = False
        self.review_at = 0.0
        self.reviews = 0
        usage = leaf_of(app).leaf_usages
        self._charges: list[tuple[QueueUsage, Vector]] = [
            (level, ask.size.times(count))
            for ask, count in members
            for level in usage[ask.partition.index].path()
        ]

    def apply(self, applied: bool) -> None:
        """A hold is lifted while the room that it keeps is weighed for those it does not bind."""
        if applied == self._applied:
            return
        self._applied, sign = applied, 1 if applied else -1
        for node, room in self.rooms.items():
            node.held = _changed(node.held, room, sign)
            node.changed()
        for usage, size in self._charges:
            usage.held = _changed(usage.held, size, sign)

    def is_wanted(self, gang: Members | None) -> bool:
        """`gang` is what the application must now start together, if anything."""
        if gang is not None or (self.app.missing_members > 0 and not self.app.awaits_am):
            return self.members == gang
        return all(ask.count >= count for ask, count in self.members)


def _changed(held: Vector, amount: Vector, sign: int) -> Vector:
    held = held.plus(amount.times(sign))
    return ZERO if held.is_zero() else held


@final
class Holds:
    def __init__(self) -> None:
        self.all: dict[Hold, None] = {}  # oldest first
        self.of_gangs: dict[str, Hold] = {}  # by leaf: only the first gang in line holds room

    def add(self, hold: Hold) -> None:
        self.all[hold] = None
        if not hold.is_claim:
            self.of_gangs[hold.app.queue.path] = hold
        hold.apply(True)

    def remove(self, hold: Hold) -> None:
        if hold in self.all:
            del self.all[hold]
            if not hold.is_claim:
                del self.of_gangs[hold.app.queue.path]
            hold.apply(False)

    def of(self, app: App) -> list[Hold]:
        return [hold for hold in self.all if hold.app is app]
