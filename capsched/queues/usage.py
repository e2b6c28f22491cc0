"""One queue's usage in one partition."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final, final

from capsched.model.application import App
from capsched.model.calculators import Calculator
from capsched.model.node import Partition
from capsched.model.ranking import Ranked, Ranking
from capsched.model.vector import ZERO, Vector

if TYPE_CHECKING:
    from capsched.queues.queue import Queue
    from capsched.queues.users import UserUsage

_BEYOND_CAPACITY: Final = 2**33  # above any priority
_WITHOUT_CAPACITY: Final = 2**35
_WITHOUT_ACCESS: Final = 2**37


class QueueUsage(Ranked):
    """Its rank is its place among its siblings: the least served first."""

    def __init__(self, queue: Queue, partition: Partition, parent: QueueUsage | None) -> None:
        super().__init__(0)
        # What every decision reads comes first, so that it shares a few cache lines.
        self.queue = queue
        self.partition = partition
        self.parent = parent
        self.calculator = partition.calculator
        self.used = Vector()  # with reservations
        self.maximum = ZERO
        self.stated: Vector | None = None  # which resources the capacity speaks of; None: all
        self.accessible = True
        self.listed = False  # in the parent's `ready`
        self._by_priority = False
        self._by_resource = False
        self._base_tier = 0
        self._yardstick = ZERO
        self.ready: Ranking[QueueUsage] = Ranking()  # the children that want something
        self.kept = ZERO  # room under the limit that the last search kept for a blocked request
        self.capacity = ZERO

        self.share = 0.0  # of the partition, as a 32-bit float
        self.maximum_share = 0.0
        self.ceiling = ZERO  # the part of the maximum that this queue itself imposes
        self.configured_capacity = ZERO  # where it is absolute
        self.configured_maximum = ZERO
        self.is_absolute = False  # in legacy queue mode
        self.guarantee = ZERO
        self.entitled = False  # of a managed leaf: whether it has been given capacity
        self.follows_template = False  # and whether a refresh sizes it as if it had
        self.idle_maximum: float | None = None  # in percent, if not the template's
        self.template_parts = (0.0, 0.0)  # of a managed parent: a leaf's capacity and maximum
        self.template_share = 0.0  # of a managed parent: a leaf's share, when last worked out
        self.given_out = 0.0  # of a managed parent: the shares that its leaves were entitled at
        self.weight_part = 0.0  # of its parent, when it last had a weight

        self.reserved = Vector()
        self.held = ZERO  # for gangs and claims that have yet to start
        self.unlent = ZERO  # idle guarantees, here and below
        self.unlent_below = ZERO

    def prepare_rank(self, serial: int, priority: int | None, by_resource: bool) -> None:
        """Fix the parts of the rank that change only with the nodes or the configuration."""
        total, has_capacity = self.partition.total, self.share != 0.0
        self.serial = serial
        self._by_priority = priority is not None
        self._by_resource = by_resource
        self._base_tier = -(priority or 0) + (0 if self.accessible else _WITHOUT_ACCESS)
        if has_capacity:
            self._yardstick = self.calculator.greater(total, self.capacity, self.calculator.step)
        else:
            self._yardstick = total
            self._base_tier += 0 if by_resource else _WITHOUT_CAPACITY
        self.rank()

    def rank(self) -> None:
        calculator, total = self.calculator, self.partition.total
        if not calculator.has_any(total):
            load = 0.0
        elif not self._by_resource:
            load = calculator.divide(total, self.used, self._yardstick)
        elif self.share != 0.0:
            load = calculator.ratio(self.used, self.capacity)
        else:
            load = 1.0 + calculator.ratio(self.used, total)  # it borrows from the first container
        self.load = math.inf if math.isnan(load) else load
        self.tier = self._base_tier
        if self._by_priority and self.load >= 1.0:
            self.tier += _BEYOND_CAPACITY

    def charge(self, size: Vector, sign: int) -> None:
        """Add or take off a container at every level, and keep each level's order fresh."""
        usage: QueueUsage | None = self
        while usage is not None:
            usage.used.add_times(size, sign)
            parent = usage.parent
            if parent is not None and usage.listed:
                parent.ready.remove(usage)
                usage.rank()
                parent.ready.add(usage)
            usage = parent
        if self.partition.has_guarantees:
            for level in self.path():
                level.recount_unlent()

    def go_last(self, serial: int) -> None:
        """Among equally served siblings, at every level."""
        for level in self.path():
            if level.parent is not None and level.listed:
                level.parent.ready.remove(level)
                level.serial = serial
                level.parent.ready.add(level)
            level.serial = serial

    def recount_unlent(self) -> None:
        unlent = self.guarantee.minus(self.used).greatest(self.unlent_below)
        if self.parent is not None:
            self.parent.unlent_below = self.parent.unlent_below.plus(unlent).minus(self.unlent)
        self.unlent = unlent

    def enlist(self) -> None:
        usage = self
        while usage.parent is not None and not usage.listed:
            usage.rank()
            usage.parent.ready.add(usage)
            usage.listed = True
            usage = usage.parent

    def delist(self) -> None:
        usage = self
        while usage.parent is not None and not usage.ready.items:
            usage.parent.ready.remove(usage)
            usage.listed = False
            usage = usage.parent

    def path(self) -> list[QueueUsage]:
        """From here to root."""
        levels = [self]
        while (parent := levels[-1].parent) is not None:
            levels.append(parent)
        return levels

    def fits_maximums(self, growth: Vector, gauge: Calculator, borrowing_partition: bool) -> bool:
        """The check that Hadoop makes as it commits: every resource, at every level."""
        usage: QueueUsage | None = self
        while usage is not None:
            maximum = self.partition.total if borrowing_partition else usage.maximum
            if not gauge.fits(growth, maximum.minus(usage.used)):
                return False
            usage = usage.parent
        return True

    def over_ceiling(self, growth: Vector) -> QueueUsage | None:
        """The lowest queue whose own maximum has no place for `growth` beside what is held."""
        for level in self.path():
            left = level.ceiling.minus(level.used).minus(level.held)
            if not self.calculator.covers(left, growth):
                return level
        return None

    def into_guarantees(self, growth: Vector) -> QueueUsage | None:
        """The lowest queue in which `growth` would take what is guaranteed to another."""
        if not self.partition.has_guarantees:
            return None
        for level in self.path():
            taken = level.used.plus(level.unlent_below)
            if not self.calculator.covers(
                level.maximum.minus(taken), growth.only(level.unlent_below)
            ):
                return level
            # What fills this queue's own guarantee is not new to those above.
            growth = growth.minus(level.guarantee.minus(taken).greatest(ZERO)).greatest(ZERO)
        return None


@final
class LeafUsage(QueueUsage):
    def __init__(self, queue: Queue, partition: Partition, parent: QueueUsage | None) -> None:
        super().__init__(queue, partition, parent)
        self.pending = Vector()
        self.wanted = 0  # containers
        self.asking: Ranking[App] = Ranking()  # the first in each group of the users not parked
        self.parked_users = 0  # the length of `parked`, two cache misses sooner
        self.blocker: App | None = None  # the one at a limit, behind whom the rest wait
        self.passed_over = -1  # the search that found nothing to place here

        self.active_use = Vector()  # of the users that ask for more
        self.usage_ratio = 0.0  # Hadoop's running 32-bit sum of the users' shares
        self.user_cap = ZERO
        self.user_limit = ZERO  # before weights
        self.user_limit_version = -1
        self.parked: Ranking[UserUsage] = Ranking()  # users over their limit, least over first
        self.borrower_limit = ZERO  # for containers that asked for the default partition
        self.borrower_limit_version = -1
        self.common_limit = ZERO
        self.common_limit_version = -1

        self.am_used = Vector()
        self.am_limit = ZERO
