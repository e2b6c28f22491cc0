"""The AM limits: which of a leaf's pending applications may start.

AMs do no work themselves, so a queue full of them would be stuck for good.
"""

from __future__ import annotations

import math
from typing import final

from capsched.model import reasons
from capsched.model.application import App, Ask
from capsched.model.calculators import Calculator
from capsched.model.node import Partition
from capsched.model.ranking import Group, Ranking
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector
from capsched.queues import formulas
from capsched.queues.queue import LeafUsage
from capsched.queues.sleepers import base_for
from capsched.queues.users import User, UsersManager, user_of


@final
class AmLimits(State):
    """Pending applications, in groups that the limits treat alike: same user, same AM."""

    def __init__(self, calculator: Calculator, users: UsersManager) -> None:
        self._calculator = calculator
        self._users = users
        self.percents: list[float] = []  # by partition
        self.unlimited = False
        self.count = 0
        self.kept_for: App | None = None  # for whom it kept room when it last looked
        self._keeps_all = False  # or else its size, and what is left to its user
        self._heads: Ranking[App] = Ranking()
        self._groups: dict[str, dict[tuple[Shape, Partition], Group[App]]] = {}
        self._kinds: dict[tuple[Shape, Partition], int] = {}
        self._parked: dict[Group[App], None] = {}  # at the user AM limit
        self._parked_under: dict[Partition, Vector] = {}

    def applications(self) -> list[App]:
        groups = [group for by_kind in self._groups.values() for group in by_kind.values()]
        return [app for group in groups for app in group.members.items]

    def add(self, app: App, am: Ask) -> None:
        kind = (am.charge, am.partition)
        groups = self._groups.setdefault(app.user, {})
        if kind not in groups:
            self._unpark(groups)  # the newcomer must not pass them unseen
            groups[kind] = Group(self._heads)
        groups[kind].add(app)
        self._kinds[kind] = self._kinds.get(kind, 0) + 1
        self.count += 1

    def remove(self, app: App, am: Ask) -> None:
        kind = (am.charge, am.partition)
        groups = self._groups[app.user]
        groups[kind].remove(app)
        if not groups[kind].members.items:
            self._parked.pop(groups.pop(kind), None)
            if not groups:
                del self._groups[app.user]
        self._kinds[kind] -= 1
        if self._kinds[kind] == 0:
            del self._kinds[kind]
        self.count -= 1

    def charge(self, user: User, am: Ask, sign: int) -> None:
        user_usage = user.usages[am.partition.index]
        user_usage.am_used.add_times(am.charge.size, sign)
        user_usage.leaf_usage.am_used.add_times(am.charge.size, sign)
        if sign < 0 and user.name in self._groups:
            self._unpark(self._groups[user.name])

    def _unpark(self, groups: dict[tuple[Shape, Partition], Group[App]]) -> None:
        for group in groups.values():
            self._parked.pop(group, None)
            group.unpark()

    def update_limits(self, available: Vector) -> None:
        """`available` is what the queue could last have had of the default partition."""
        for shared in self._users.shared:
            usage = shared.leaf_usage
            index = usage.partition.index
            capacity = self._users.am_capacity(usage)
            usable = available if index == 0 else capacity
            if self._users.hadoop2:  # it takes the greater of the two, fit or not
                total = usage.partition.total
                usable = capacity = self._calculator.greater(total, usable, capacity)
            percent = self.percents[index]
            usage.am_limit = formulas.am_limit(self._calculator, capacity, usable, percent)

    def asleep_until(self, has_fixed_share: bool) -> tuple[float, float]:
        """The cluster's memory, and its idle memory, below both of which none can be admitted."""
        users, usage = self._users, self._users.shared[0].leaf_usage
        is_default = all(partition is usage.partition for _, partition in self._kinds)
        if self._is_exempt(usage) or not is_default or users.hadoop2:
            return 0.0, 0.0
        step, percent = self._calculator.step.memory, self.percents[0]
        share = max(usage.share, 1e-9) if has_fixed_share else 1.0
        am = min([shape.size.memory for shape, _ in self._kinds])
        least_used = min([users.by_name[name].usages[0].am_used.memory for name in self._groups])
        fraction = percent if users.factor == formulas.NO_FACTOR else percent * users.factor
        for_a_user = base_for(least_used + am, fraction, step) / share
        base = base_for(usage.am_used.memory + am, percent, step)
        if usage.queue.cluster.total.memory < for_a_user:
            return for_a_user, math.inf
        if self._calculator.counts_all:  # idle memory bounds nothing there
            return base, math.inf
        return base / share, base - usage.used.memory

    def user_limit(self, partition: Partition, weight: float) -> Vector:
        index = partition.index
        return self._users.am_limit(self._usage(partition), self.percents[index], weight)

    def obstacle(self, app: App, am: Ask, user_limit: Vector) -> str | None:
        """The limit that keeps this AM from starting. The first one always starts."""
        user_usage = user_of(app).usages[am.partition.index]
        if self._is_exempt(user_usage.leaf_usage):
            return None
        if not self._queue_admits(user_usage.leaf_usage, am.charge.size):
            return reasons.QUEUE_AM_LIMIT
        if not self._calculator.fits(user_usage.am_used.plus(am.charge.size), user_limit):
            return reasons.USER_AM_LIMIT
        return None

    def _usage(self, partition: Partition) -> LeafUsage:
        return self._users.shared[partition.index].leaf_usage

    def _is_exempt(self, usage: LeafUsage) -> bool:
        return self.unlimited or not self._calculator.has_any(usage.am_used)

    def _queue_admits(self, usage: LeafUsage, size: Vector) -> bool:
        return self._is_exempt(usage) or self._calculator.fits(
            usage.am_used.plus(size), usage.am_limit
        )

    def _queue_admits_any(self) -> bool:
        for shape, partition in self._kinds:
            if self._queue_admits(self._usage(partition), shape.size):
                return True
        return False

    def admit(self, active: list[App], by_heartbeats: bool) -> list[App]:
        """Take out, in order, each application that may start, and count its AM."""
        admitted: list[App] = []
        self.kept_for = None
        if not self._queue_admits_any():
            return admitted
        self._unpark_if_limits_rose()
        heads, index = self._heads.items, 0
        limits: dict[Partition, Vector] = {}
        while index < len(heads):
            app = heads[index]
            am, user = app.am, user_of(app)
            assert am is not None
            fits_queue = self._queue_admits(self._usage(am.partition), am.charge.size)
            if not fits_queue and not self._queue_admits_any():
                break
            if fits_queue and am.partition not in limits:
                # Hadoop holds everyone in this pass to the first user's weighted limit.
                limits[am.partition] = self.user_limit(am.partition, user.weight)
            fits = fits_queue and self.obstacle(app, am, limits[am.partition]) is None
            if fits and not self.is_kept_from(app, am):
                self.remove(app, am)
                self.charge(user, am, 1)
                admitted.append(app)
                continue
            may_starve = (app.min_member > 0 or not by_heartbeats) and self._may_starve(app, am)
            is_first = may_starve and self.kept_for is None
            if is_first and self._waits_only_for_later(app, am, active + admitted):
                self.kept_for, self._keeps_all = app, not (fits_queue and self._fits_alone(app, am))
                if self._keeps_all:
                    break
            if fits or not fits_queue or may_starve or self._users.weights:
                index += 1  # with weights, whoever is first sets the limit, so none may be hidden
            else:
                group = self._groups[app.user][am.charge, am.partition]
                group.park()
                self._parked[group] = None
                self._parked_under[am.partition] = limits[am.partition]
        return admitted

    def is_kept_from(self, app: App, am: Ask) -> bool:
        """Whether this AM would take what is kept for one ahead of it."""
        first = self.kept_for
        if first is None or first.am is None or not first.precedes(app):
            return False
        if self._keeps_all or app.owner is first.owner:
            return True
        both = am.charge.size.plus(first.am.charge.size)
        usage = self._usage(am.partition)
        return am.partition is first.am.partition and not self._queue_admits(usage, both)

    def _may_starve(self, app: App, am: Ask) -> bool:
        """Whether later AMs could go on taking what this one waits for, as they do in Hadoop."""
        return (
            len(self._groups[app.user]) > 1
            or not self._queue_admits(self._usage(am.partition), am.charge.size)
            or not self._fits_alone(app, am)
        )

    def _fits_alone(self, app: App, am: Ask) -> bool:
        """Under its user's limit. If not, it starts only when the leaf has no other AM."""
        limit = self.user_limit(am.partition, user_of(app).weight)
        return self._calculator.fits(am.charge.size, limit)

    def _waits_only_for_later(self, app: App, am: Ask, active: list[App]) -> bool:
        """Whether it could start if none had passed it. From then on, room is kept for it."""
        in_queue, of_user, fits = Vector(), Vector(), self._calculator.fits
        for other in active:
            is_ahead = (-other.priority, other.number) < (-app.priority, app.number)
            if is_ahead and other.am is not None and other.am.partition is am.partition:
                in_queue.add(other.am.charge.size)
                of_user.add(other.am.charge.size if other.user == app.user else ZERO)
        return not self._calculator.has_any(in_queue) or (
            fits(in_queue.plus(am.charge.size), self._usage(am.partition).am_limit)
            and fits(
                of_user.plus(am.charge.size), self.user_limit(am.partition, user_of(app).weight)
            )
        )

    def _unpark_if_limits_rose(self) -> None:
        for partition, limit in self._parked_under.items():
            if self._is_exempt(self._usage(partition)) or not self._calculator.fits(
                self.user_limit(partition, 1.0), limit
            ):
                self.unpark_all()
                return

    def unpark_all(self) -> None:
        for group in self._parked:
            group.unpark()
        self._parked.clear()
        self._parked_under.clear()
