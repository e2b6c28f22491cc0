"""The AM limits: which of a leaf's pending applications may start.

AMs do no work themselves, so a queue full of them would be stuck for good.
"""

from __future__ import annotations

from typing import final

from capsched.model import reasons
from capsched.model.application import App, Ask, Shape
from capsched.model.calculators import Calculator
from capsched.model.node import Partition
from capsched.model.ranking import Lane, Ranking
from capsched.model.vector import Vector
from capsched.queues import formulas
from capsched.queues.quota import LeafQuota
from capsched.queues.users import User, Users, user_of


@final
class AmGate:
    """Pending applications, in lanes that the limits treat alike: same user, same AM."""

    def __init__(self, calculator: Calculator, users: Users) -> None:
        self._calculator = calculator
        self._users = users
        self.percents: list[float] = []  # by partition
        self.unlimited = False
        self.count = 0
        self._heads: Ranking[App] = Ranking()
        self._lanes: dict[str, dict[tuple[Shape, Partition], Lane[App]]] = {}
        self._kinds: dict[tuple[Shape, Partition], int] = {}
        self._parked: dict[Lane[App], None] = {}  # at the user AM limit
        self._parked_under: dict[Partition, Vector] = {}

    def applications(self) -> list[App]:
        lanes = [lane for by_kind in self._lanes.values() for lane in by_kind.values()]
        return [app for lane in lanes for app in lane.members.items]

    def add(self, app: App, am: Ask) -> None:
        kind = (am.charge, am.partition)
        lanes = self._lanes.setdefault(app.user, {})
        if kind not in lanes:
            lanes[kind] = Lane(self._heads)
        lanes[kind].add(app)
        self._kinds[kind] = self._kinds.get(kind, 0) + 1
        self.count += 1

    def remove(self, app: App, am: Ask) -> None:
        kind = (am.charge, am.partition)
        lanes = self._lanes[app.user]
        lanes[kind].remove(app)
        if not lanes[kind].members.items:
            self._parked.pop(lanes.pop(kind), None)
            if not lanes:
                del self._lanes[app.user]
        self._kinds[kind] -= 1
        if self._kinds[kind] == 0:
            del self._kinds[kind]
        self.count -= 1

    def charge(self, user: User, am: Ask, sign: int) -> None:
        account = user.accounts[am.partition.index]
        account.am_used.add_times(am.charge.size, sign)
        account.quota.am_used.add_times(am.charge.size, sign)
        if sign < 0 and user.name in self._lanes:
            for lane in self._lanes[user.name].values():
                self._parked.pop(lane, None)
                lane.unpark()

    def update_limits(self, available: Vector) -> None:
        """`available` is what the queue could last have had of the default partition."""
        for quota in self._users.quotas:
            index = quota.partition.index
            capacity = self._users.am_capacity(quota)
            usable = available if index == 0 else capacity
            if self._users.hadoop2:  # it takes the greater of the two, fit or not
                total = quota.partition.total
                usable = capacity = self._calculator.greater(total, usable, capacity)
            percent = self.percents[index]
            quota.am_limit = formulas.am_limit(self._calculator, capacity, usable, percent)

    def user_limit(self, partition: Partition, weight: float) -> Vector:
        index = partition.index
        return self._users.am_limit(self._users.quotas[index], self.percents[index], weight)

    def obstacle(self, app: App, am: Ask, user_limit: Vector) -> str | None:
        """The limit that keeps this AM from starting. The first one always starts."""
        account = user_of(app).accounts[am.partition.index]
        if self._is_exempt(account.quota):
            return None
        if not self._queue_admits(account.quota, am.charge.size):
            return reasons.QUEUE_AM_LIMIT
        if not self._calculator.fits(account.am_used.plus(am.charge.size), user_limit):
            return reasons.USER_AM_LIMIT
        return None

    def _is_exempt(self, quota: LeafQuota) -> bool:
        return self.unlimited or not self._calculator.has_any(quota.am_used)

    def _queue_admits(self, quota: LeafQuota, size: Vector) -> bool:
        return self._is_exempt(quota) or self._calculator.fits(
            quota.am_used.plus(size), quota.am_limit
        )

    def _queue_admits_any(self) -> bool:
        for shape, partition in self._kinds:
            if self._queue_admits(self._users.quotas[partition.index], shape.size):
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
            if not self._queue_admits(self._users.quotas[am.partition.index], am.charge.size):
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
                lane = self._lanes[app.user][am.charge, am.partition]
                lane.park()
                self._parked[lane] = None
                self._parked_under[am.partition] = limits[am.partition]
        return admitted

    def _unpark_if_limits_rose(self) -> None:
        for partition, limit in self._parked_under.items():
            if self._is_exempt(self._users.quotas[partition.index]) or not self._calculator.fits(
                self.user_limit(partition, 1.0), limit
            ):
                self.unpark_all()
                return

    def unpark_all(self) -> None:
        for lane in self._parked:
            lane.unpark()
        self._parked.clear()
        self._parked_under.clear()
