"""What travels through the walk: an offer of room on the way down, an assignment on the way up."""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import mypyc_attr

from capsched.model.application import Allocation, App, Home, Placement
from capsched.model.calculators import Calculator
from capsched.model.node import Partition
from capsched.model.state import State
from capsched.model.vector import Vector

# How close a container is to the places that its request prefers
ANYWHERE: Final = 0
ON_RACK: Final = 1
ON_NODE: Final = 2


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Obstacle:
    """`needed` does not go under `limit` beside `used`. `kind` tells apart limits of one code."""

    def __init__(
        self,
        code: str,
        kind: str,
        queue: Home,
        partition: Partition,
        needed: Vector,
        used: Vector,
        limit: Vector,
    ) -> None:
        self.code = code
        self.kind = kind
        self.queue = queue
        self.partition = partition
        self.needed = needed
        self.used = used
        self.limit = limit
        self.pool: object = None  # the usage in which a reservation could keep some of `limit`
        self.kept_for: App | None = None  # whose reservation has a part in it
        self.kept_until = math.inf


@mypyc_attr(acyclic=True)
class Assignment:
    """What a walk decided: to start, to reserve or to skip. The ledger commits the first two."""


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Start(Assignment):
    """One container, or all that must start together."""

    def __init__(
        self, placement: Placement, locality: int = ANYWHERE, instead_of: Allocation | None = None
    ) -> None:
        self.placement = placement
        self.locality = locality
        self.instead_of = instead_of  # a reserved container elsewhere, which is given up
        self.am_ends = math.inf  # as expected: on lent room, with the tasks that start beside it


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Skip(Assignment):
    """Nothing for this application or queue.

    `blocked` is Hadoop's blocked headroom: room under a limit that better served queues must
    leave. Work that is like the skipped one fares better only if it ends within `lent_for` seconds.
    """

    def __init__(
        self, obstacle: Obstacle | None, lent_for: float = math.inf, blocked: Vector | None = None
    ) -> None:
        self.obstacle = obstacle
        self.lent_for = lent_for
        self.blocked = blocked


SKIPPED: Final = Skip(None)  # where each application has a reason of its own


class Offer(State):
    """Room in one partition. The queues choose whose turn it is, and `assign` finds the place."""

    def __init__(self, partition: Partition, borrowing: bool, calculator: Calculator) -> None:
        self.partition = partition
        self.borrowing = borrowing  # it is offered to requests for the default partition
        self.calculator = calculator  # how the limits that parents hand down are compared
        self.continue_looking = False  # whether a reserved container may be traded for room
        self.epoch = 0  # if not 0, room only shrinks while it stays the same, so a skip stands
        self.era = 0  # the same for room alone, which outlasts an offer

    def assign(self, app: App, headroom: Vector, excess: Vector) -> Assignment:
        """`excess` is how much the application must unreserve to be within its user's limit."""
        raise NotImplementedError

    def is_kept_for(self, app: App) -> bool:
        """Whether it has its leaf's reservation, so that those behind it can only backfill."""
        return False

    def lending(self, first: App) -> tuple[Vector, float]:
        """The most that any node has beside what is kept for `first`, and for how long it lends."""
        raise NotImplementedError

    def lends_for(self, size: Vector) -> float:
        """At most how long a container may run behind the one that `lending` was asked about."""
        raise NotImplementedError
