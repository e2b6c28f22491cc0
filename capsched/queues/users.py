"""The users of one leaf, and how it is divided among them."""

from __future__ import annotations

from typing import cast, final

from capsched.model.application import App
from capsched.model.cluster import Cluster
from capsched.model.java import float32, in_hash_order
from capsched.model.node import Partition
from capsched.model.ranking import Lane, Ranked
from capsched.model.vector import Vector
from capsched.queues import formulas
from capsched.queues.quota import LeafQuota


@final
class Account(Ranked):
    """One user's books in one partition. It is ranked only while it is parked."""

    def __init__(self, serial: int, user: User, quota: LeafQuota) -> None:
        super().__init__(serial)
        self.quota = quota
        self.used = Vector()  # with reservations
        self.ratio = 0.0
        self.parked = False
        self.user = user
        self.am_used = Vector()
        self.lanes: dict[object, Lane[App]] = {}  # its asking applications, by `App.kind`

    def enter(self, app: App, kind: object) -> None:
        lane = self.lanes.get(kind)
        if lane is None:
            lane = self.lanes[kind] = Lane(self.quota.asking, self.parked)
        lane.add(app)

    def leave(self, app: App, kind: object) -> None:
        lane = self.lanes[kind]
        lane.remove(app)
        if kind is not None and not lane.members.items:
            del self.lanes[kind]

    def park(self, share: float) -> None:
        if self.parked:
            return
        self.load, self.parked = share, True
        self.quota.parked.add(self)
        self.quota.parked_users += 1
        for lane in self.lanes.values():
            lane.park()

    def unpark(self) -> None:
        if self.parked:
            self.parked = False
            self.quota.parked.remove(self)
            self.quota.parked_users -= 1
            for lane in self.lanes.values():
                lane.unpark()


@final
class User:
    def __init__(self, name: str, weight: float) -> None:
        self.weight = weight
        self.accounts: tuple[Account, ...] = ()  # by partition
        self.active = False  # whether its use and weight count towards the share
        self.name = name
        self.applications = 0
        self.pending_applications = 0
        self.active_applications = 0
        self.reservations = 0

    def only_waits(self) -> bool:
        return self.pending_applications > 0 and self.active_applications == 0


def user_of(app: App) -> User:
    return cast(User, app.owner)


@final
class Users:
    """Hadoop's UsersManager.

    A limit is computed once per `version`. Hadoop also counts the users who only have pending
    applications at those moments and no others, which shows in the user AM limit.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._calculator = cluster.calculator
        self.version = 0
        self.active_weight = 0.0
        self.only_waiting = 0
        self._only_waiting_counted = 0
        self.percent = 100.0
        self.hadoop2 = False
        self.unlimited = False
        self.factor = 1.0
        self.weights: dict[str, float] = {}

        self.quotas: tuple[LeafQuota, ...] = ()
        self.by_name: dict[str, User] = {}
        self._in_hash_order: list[User] | None = None
        self.asking: dict[str, set[int]] = {}  # the applications that make each user active

    def configure(
        self, percent: float, factor: float, weights: dict[str, float], hadoop2: bool
    ) -> None:
        self.percent = float32(percent)
        self.factor = float32(factor)
        self.hadoop2 = hadoop2
        self.weights = {} if hadoop2 else {name: float32(weights[name]) for name in weights}
        self.active_weight = 0.0
        for user in self.by_name.values():
            user.weight = self.weights.get(user.name, 1.0)
            self.active_weight += user.weight if user.active else 0.0
        self.version += 1

    def join(self, name: str) -> User:
        user = self.by_name.get(name)
        if user is None:
            user = self.by_name[name] = User(name, self.weights.get(name, 1.0))
            self._in_hash_order = None
            self.open_accounts(user)
        user.applications += 1
        return user

    def open_accounts(self, user: User) -> None:
        for quota in self.quotas[len(user.accounts) :]:
            user.accounts += (Account(self._cluster.serial(), user, quota),)

    def leave(self, user: User) -> None:
        user.applications -= 1
        if user.applications == 0:
            self._count_as_active(user, False)
            for account in user.accounts:
                account.unpark()
            del self.by_name[user.name]
            self._in_hash_order = None

    def count_applications(self, user: User, pending: int, active: int) -> None:
        self.only_waiting -= user.only_waits()
        user.pending_applications += pending
        user.active_applications += active
        self.only_waiting += user.only_waits()
        if user.pending_applications + user.active_applications == 0 and not self.hadoop2:
            self._count_as_active(user, False)

    def starts_asking(self, user: User, app: App) -> None:
        """Since Hadoop 3, users whose applications all wait take no share from the others."""
        if user.active_applications == 0 and not self.hadoop2:
            return
        apps = self.asking.get(user.name)
        if apps is None:
            apps = self.asking[user.name] = set()
            self.version += 1
            self._count_as_active(user, True)
        apps.add(app.number)

    def stops_asking(self, user: User, app: App) -> None:
        apps = self.asking.get(user.name)
        if apps is not None:
            apps.discard(app.number)
            if not apps:
                del self.asking[user.name]
                self.version += 1
                self._count_as_active(user, False)

    def _count_as_active(self, user: User, active: bool) -> None:
        if user.active != active:
            user.active = active
            sign = 1 if active else -1
            self.active_weight += sign * user.weight
            for account in user.accounts:
                account.quota.active_use.add_times(account.used, sign)

    def charge(self, user: User, partition: Partition, size: Vector, sign: int) -> None:
        account = user.accounts[partition.index]
        quota = account.quota
        account.used.add_times(size, sign)
        if user.active:
            quota.active_use.add_times(size, sign)
        ratio = self._calculator.ratio(account.used, partition.total)
        quota.usage_ratio = float32(quota.usage_ratio + float32(ratio - account.ratio))
        account.ratio = ratio
        self.version += 1
        for other in user.accounts:
            other.unpark()

    def refresh(self) -> None:
        """Start over from the partitions' sizes and the queue's capacities."""
        calculator = self._calculator
        if self._in_hash_order is None:  # the order of a sum decides how it rounds
            self._in_hash_order = [self.by_name[name] for name in in_hash_order(list(self.by_name))]
        self.update_caps()
        for quota in self.quotas:
            total = quota.partition.total
            quota.usage_ratio = 0.0
            for user in self._in_hash_order:
                account = user.accounts[quota.partition.index]
                account.ratio = calculator.ratio(account.used, total)
                quota.usage_ratio = float32(quota.usage_ratio + account.ratio)
                account.unpark()

    def _capacity(self, quota: LeafQuota) -> Vector:
        if self.hadoop2:  # it rounds up to whole containers, and never to nothing
            calculator, total = self._calculator, quota.partition.total
            if quota.configured_capacity.is_zero():
                capacity = calculator.scale_up(total, quota.share)
            else:
                capacity = calculator.round_up(quota.capacity)
            return calculator.greater(total, capacity, calculator.step)
        return quota.capacity

    def update_caps(self) -> None:
        for quota in self.quotas:
            total, capacity = quota.partition.total, self._capacity(quota)
            quota.user_cap = formulas.user_cap(
                self._calculator, total, capacity, quota.maximum, self.factor
            )

    def current_capacity(self, quota: LeafQuota) -> Vector:
        calculator, total = self._calculator, quota.partition.total
        consumed = quota.used if self.hadoop2 else calculator.scale_up(total, quota.usage_ratio)
        return formulas.current_capacity(calculator, total, self._capacity(quota), consumed)

    def share(self, quota: LeafQuota, current: Vector) -> Vector:
        calculator = self._calculator
        if self.hadoop2:
            return calculator.split(current, len(self.asking))
        contested = quota.active_use.plus(calculator.step)
        return calculator.split_by_weight(contested, float32(self.active_weight))

    def _compute_limit(self, quota: LeafQuota, cap: Vector) -> Vector:
        current = self.current_capacity(quota)
        share = self.share(quota, current)
        total = quota.partition.total
        return formulas.user_limit(self._calculator, total, share, current, self.percent, cap)

    def limit(self, quota: LeafQuota, borrowing_partition: bool) -> Vector:
        """The limit of a user of weight 1, as the scheduler reads it."""
        if borrowing_partition:
            if quota.borrower_limit_version != self.version:
                quota.borrower_limit = self._compute_limit(quota, quota.partition.total)
                quota.borrower_limit_version = self.version
                self._only_waiting_counted = self.only_waiting
            return quota.borrower_limit
        if quota.user_limit_version != self.version:
            quota.user_limit = self._compute_limit(quota, quota.user_cap)
            quota.user_limit_version = self.version
            self._only_waiting_counted = self.only_waiting
        return quota.user_limit

    def peek_limit(self, quota: LeafQuota) -> Vector:
        """The same limit for an onlooker, whose look must change nothing."""
        if self.unlimited:
            return quota.maximum
        if quota.user_limit_version == self.version:
            return quota.user_limit
        return self._compute_limit(quota, quota.user_cap)

    def limit_among_all(self, quota: LeafQuota, live: bool) -> Vector:
        """The limit if every user, asking or not, took a share. Preemption aims for this one."""
        if quota.common_limit_version == self.version:
            return quota.common_limit
        calculator, current = self._calculator, self.current_capacity(quota)
        weight = float32(sum([user.weight for user in self.by_name.values()], 0.0))
        share = calculator.split_by_weight(current, weight)
        total = quota.partition.total
        limit = formulas.user_limit(calculator, total, share, current, self.percent, quota.user_cap)
        if live:
            quota.common_limit, quota.common_limit_version = limit, self.version
            self._only_waiting_counted = self.only_waiting
        return limit

    def weighted(self, limit: Vector, user: User) -> Vector:
        if user.weight == 1.0 or self.unlimited:
            return limit
        return self._calculator.scale_down(limit, user.weight)

    def exceeds(self, quota: LeafQuota, used: Vector, limit: Vector) -> bool:
        """Only more than the limit stops a user, so each may overshoot by one container."""
        if self.unlimited:
            return False
        if quota.stated is not None:
            used = used.only(quota.stated)
        return self._calculator.compare(self._cluster.total, used, limit) > 0

    def am_capacity(self, quota: LeafQuota) -> Vector:
        """G for the AM limits, where a queue without capacity is not raised to m."""
        return self._capacity(quota) if quota.share != 0.0 else quota.capacity

    def am_limit(self, quota: LeafQuota, am_percent: float, weight: float) -> Vector:
        """min(up(G · the user's fraction), the queue's AM limit)."""
        calculator = self._calculator
        users = len(self.asking) + (0 if self.hadoop2 else self._only_waiting_counted)
        fraction = formulas.user_am_fraction(am_percent, self.percent, self.factor, users, weight)
        limit = calculator.scale_up(self.am_capacity(quota), fraction)
        return calculator.lesser(self._cluster.total, limit, quota.am_limit)
