"""A job, where it may go, and whether it could ever start."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tests.amounts import NOTHING, UNLIMITED, Amount, dominant, fits, how_many, plus
from tests.placement.whereabouts import Selector, Whereabouts
from tests.waiting.sites import Node, Queue, Site, as_resource

Room = Mapping[Node, Amount]


@dataclass(eq=False)
class Job:
    """Tasks that are all alike, so that counting decides whether they fit."""

    leaf: Queue
    user: str
    size: Amount
    count: int
    duration: int
    min_member: int = 0
    am: Amount | None = None
    priority: int = 0
    submit: int = 0
    estimate: int | None = None
    number: int = 0
    hopeless: bool = False
    hopeless_at_first: bool = False  # until the labels change
    selector: Selector | None = None
    together: str | None = None
    prefer_together: str | None = None

    @property
    def name(self) -> str:
        return f"job{self.number}"

    @property
    def first(self) -> int:
        """How many tasks start together."""
        return max(self.min_member, 1)

    @property
    def to_begin(self) -> Amount:
        return plus(self.am or NOTHING, self.size, self.first)

    @property
    def in_all(self) -> Amount:
        return plus(self.am or NOTHING, self.size, self.count)

    def submission(self) -> dict:
        return {
            "name": self.name,
            "user": self.user,
            "queue": self.leaf.name,
            "priority": self.priority,
            "min_member": self.min_member,
            "am": self.am and as_resource(self.am),
            "together": self.together,
            "prefer_together": self.prefer_together,
        }

    def request(self) -> dict:
        asked = {"resource": as_resource(self.size), "count": self.count, "selector": self.selector}
        return asked if self.estimate is None else asked | {"estimate": self.estimate}

    def tasks_fit(self, count: int, room: Room, where: Whereabouts) -> bool:
        slots = {
            node.name: how_many(self.size, free) * where.matches(node.name, self.selector)
            for node, free in room.items()
        }
        areas = where.areas(self.name, self.together)
        return any(sum(slots[node] for node in area) >= count for area in areas)

    def am_fits(self, room: Room) -> bool:
        return any(fits(self.am, free) for free in room.values())

    def begins_in(self, room: Room, where: Whereabouts) -> bool:
        """Whether its first tasks fit wherever its AM goes."""
        if self.am is None:
            return self.tasks_fit(self.first, room, where)
        return self.am_fits(room) and all(
            self.tasks_fit(self.first, {**room, node: plus(free, self.am, -1)}, where)
            for node, free in room.items()
            if fits(self.am, free)
        )


def whereabouts(site: Site, places: Mapping[str, dict]) -> Whereabouts:
    """`places` has the rack and the labels of the nodes that have any."""
    where = Whereabouts()
    for node in site.nodes:
        where.add_node(node.name, **places.get(node.name, {}))
    return where


def can_ever_start(job: Job, site: Site, where: Whereabouts) -> bool | None:
    """On the empty cluster. None where that turns on rounding, or on where the AM goes."""
    empty, leaf, need = {node: node.size for node in site.nodes}, job.leaf, job.to_begin
    if not job.tasks_fit(job.first, empty, where) or not fits(need, site.total):
        return False
    if not all(fits(need, queue.maximum) for queue in leaf.lineage):
        return False
    # Only a gang is held to the user's cap beforehand; any other container may overshoot it.
    if not fits(need if job.min_member else job.am or NOTHING, leaf.user_cap):
        most = [math.ceil(max(n * leaf.share, 1) * leaf.user_factor) for n in site.total]
        over = dominant(need, site.total) > dominant(most, site.total)
        return False if over and job.min_member else None
    return True if job.begins_in(empty, where) else None


def has_no_better_right(later: Job, job: Job, *, may_claim: bool) -> bool:
    """Only where that is beyond doubt. Within a leaf, priority alone gives a better right.

    Reclaim honours a claim even on what deserved leaves out, and nobody can claim that back.
    """
    if later.leaf is job.leaf:
        return later.priority <= job.priority
    ours = [queue for queue in job.leaf.lineage if queue not in later.leaf.lineage]
    theirs = [queue for queue in later.leaf.lineage if queue not in job.leaf.lineage]
    is_unbounded = may_claim and any(_leaves_out(queue, later.size) for queue in theirs)
    is_owed = not is_unbounded and all(_is_owed(job, queue) for queue in ours)
    return is_owed or all(_always_borrows(later, queue) for queue in theirs)


def _leaves_out(queue: Queue, size: Amount) -> bool:
    return any(n and owed == UNLIMITED for n, owed in zip(size, queue.deserved, strict=True))


def _is_owed(job: Job, queue: Queue) -> bool:
    first = job.am or job.size
    stated = any(n and owed != UNLIMITED for n, owed in zip(first, queue.deserved, strict=True))
    return stated and fits(job.in_all, queue.deserved)


def _always_borrows(job: Job, queue: Queue) -> bool:
    return queue.deserved_is_fixed and not fits(job.am or job.size, queue.deserved)
