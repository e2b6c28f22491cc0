"""The AM limits: which of a leaf's pending applications may start.

AMs do no work themselves, so a queue full of them would be stuck for good.
"""

from __future__ import annotations

from typing import final

from capsched.model import reasons
from capsched.model.application import App, Ask, Shape
from capsched.model.calculators import Calculator
from capsched.model.node import Partition
from capsched.model.ranking import Group, Ranking
from capsched.model.vector import Vector
from capsched.queues import formulas
from capsched.queues.usage import LeafUsage
from capsched.queues.users import User, Users, user_of


@final
class AmLimits:
    """Pending applications, in groups that the limits treat alike: same user, same AM."""

    def __init__(self, calculator: Calculator, users: Users) -> None:
        self._calculator = calculator
        self._users = users
        self.percents: list[float] = []  # by partition
        self.unlimited = False
        self.count = 0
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
            for group in self._groups[user.name].values():
                self._parked.pop(group, None)
                group.unpark()

    def update_limits(self, available: Vector) -> None:
        """`available` is what the queue could last have had of the default partition."""
        for usage in self._users.usages:
            index = usage.partition.index
            capacity = self._users.am_capacity(usage)
            usable = available if index == 0 else capacity
            if self._users.hadoop2:  # it takes the greater of the two, fit or not
                total = usage.partition.total
                usable = capacity = self._calculator.greater(total, usable, capacity)
            percent = self.percents[index]
            usage.am_limit = formulas.am_limit(self._calculator, capacity, usable, percent)

    def user_limit(self, partition: Partition, weight: float) -> Vector:
        index = partition.index
        return self._users.am_limit(self._users.usages[index], self.percents[index], weight)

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

    def _is_exempt(self, usage: LeafUsage) -> bool:
        return self.unlimited or not self._calculator.has_any(usage.am_used)

    def _queue_admits(self, usage: LeafUsage, size: Vector) -> bool:
        return self._is_exempt(usage) or self._calculator.fits(
            usage.am_used.plus(size), usage.am_limit
        )

    def _queue_admits_any(self) -> bool:
        for shape, partition in self._kinds:
            if self._queue_admits(self._users.usages[partition.index], shape.size):
                return True
        return False

    def admit(self) -> list[App]:
        """Take out, in order, each application that may start, and count its AM."""
        admitted: list[App] = []
        if not self._queue_admits_any():
            return admitted
        self._unpark_if_limits_rose()
        heads, index = self._heads.items, 0
        limits: dict[Partition, Vector] = {}
        while index < len(heads):
            app = heads[index]
            am, user = app.am, user_of(app)
            assert am is not None
            if not self._queue_admits(self._users.usages[am.partition.index], am.charge.size):
                if not self._queue_admits_any():
                    break
                index += 1
                continue
            if am.partition not in limits:
                # Hadoop holds everyone in this pass to the first user's weighted limit.
                limits[am.partition] = self.user_limit(am.partition, user.weight)
            if self.obstacle(app, am, limits[am.partition]) is None:
                self.remove(app, am)
                self.charge(user, am, 1)
                admitted.append(app)
            elif self._users.weights:
                index += 1  # whoever is first sets the limit, so none may be hidden
            else:
                group = self._groups[app.user][am.charge, am.partition]
                group.park()
                self._parked[group] = None
                self._parked_under[am.partition] = limits[am.partition]
        return admitted

    def _unpark_if_limits_rose(self) -> None:
        for partition, limit in self._parked_under.items():
            if self._is_exempt(self._users.usages[partition.index]) or not self._calculator.fits(
                self.user_limit(partition, 1.0), limit
            ):
                self.unpark_all()
                return

    def unpark_all(self) -> None:
        for group in self._parked:
            group.unpark()
        self._parked.clear()
        self._parked_under.clear()
