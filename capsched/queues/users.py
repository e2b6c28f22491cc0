"""The users of one leaf, and how it is divided among them."""

from __future__ import annotations

from typing import cast, final

from capsched.model.application import App
from capsched.model.cluster import Cluster
from capsched.model.java import float32, in_hash_order
from capsched.model.node import Partition
from capsched.model.ranking import Group, Ranked
from capsched.model.vector import Vector
from capsched.queues import formulas
from capsched.queues.usage import LeafUsage


@final
class UserUsage(Ranked):
    """One user's usage in one partition. It is ranked only while it is parked."""

    def __init__(self, serial: int, user: User, usage: LeafUsage) -> None:
        super().__init__(serial)
        self.leaf_usage = usage
        self.used = Vector()  # with reservations
        self.ratio = 0.0
        self.parked = False
        self.user = user
        self.am_used = Vector()
        self.groups: dict[object, Group[App]] = {}  # its asking applications, by `App.kind`

    def enter(self, app: App, kind: object) -> None:
        group = self.groups.get(kind)
        if group is None:
            group = self.groups[kind] = Group(self.leaf_usage.asking, self.parked)
        group.add(app)

    def leave(self, app: App, kind: object) -> None:
        group = self.groups[kind]
        group.remove(app)
        if kind is not None and not group.members.items:
            del self.groups[kind]

    def park(self, share: float) -> None:
        if self.parked:
            return
        self.load, self.parked = share, True
        self.leaf_usage.parked.add(self)
        self.leaf_usage.parked_users += 1
        for group in self.groups.values():
            group.park()

    def unpark(self) -> None:
        if self.parked:
            self.parked = False
            self.leaf_usage.parked.remove(self)
            self.leaf_usage.parked_users -= 1
            for group in self.groups.values():
                group.unpark()


@final
class User:
    def __init__(self, name: str, weight: float) -> None:
        self.weight = weight
        self.usages: tuple[UserUsage, ...] = ()  # by partition
        self.active = False  # whether its use and weight count towards the share
        self.name = name
        self.applications = 0
        self.pending_applications = 0
        self.active_applications = 0
        self.reserved_containers = 0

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

        self.usages: tuple[LeafUsage, ...] = ()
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
            self.add_usages(user)
        user.applications += 1
        return user

    def add_usages(self, user: User) -> None:
        for usage in self.usages[len(user.usages) :]:
            user.usages += (UserUsage(self._cluster.serial(), user, usage),)

    def leave(self, user: User) -> None:
        user.applications -= 1
        if user.applications == 0:
            self._count_as_active(user, False)
            for user_usage in user.usages:
                user_usage.unpark()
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
            for user_usage in user.usages:
                user_usage.leaf_usage.active_use.add_times(user_usage.used, sign)

    def charge(self, user: User, partition: Partition, size: Vector, sign: int) -> None:
        user_usage = user.usages[partition.index]
        usage = user_usage.leaf_usage
        user_usage.used.add_times(size, sign)
        if user.active:
            usage.active_use.add_times(size, sign)
        ratio = self._calculator.ratio(user_usage.used, partition.total)
        usage.usage_ratio = float32(usage.usage_ratio + float32(ratio - user_usage.ratio))
        user_usage.ratio = ratio
        self.version += 1
        for other in user.usages:
            other.unpark()

    def refresh(self) -> None:
        """Start over from the partitions' sizes and the queue's capacities."""
        calculator = self._calculator
        if self._in_hash_order is None:  # the order of a sum decides how it rounds
            self._in_hash_order = [self.by_name[name] for name in in_hash_order(list(self.by_name))]
        self.update_caps()
        for usage in self.usages:
            total = usage.partition.total
            usage.usage_ratio = 0.0
            for user in self._in_hash_order:
                user_usage = user.usages[usage.partition.index]
                user_usage.ratio = calculator.ratio(user_usage.used, total)
                usage.usage_ratio = float32(usage.usage_ratio + user_usage.ratio)
                user_usage.unpark()

    def _capacity(self, usage: LeafUsage) -> Vector:
        if self.hadoop2:  # it rounds up to whole containers, and never to nothing
            calculator, total = self._calculator, usage.partition.total
            if usage.configured_capacity.is_zero():
                capacity = calculator.scale_up(total, usage.share)
            else:
                capacity = calculator.round_up(usage.capacity)
            return calculator.greater(total, capacity, calculator.step)
        return usage.capacity

    def update_caps(self) -> None:
        for usage in self.usages:
            total, capacity = usage.partition.total, self._capacity(usage)
            usage.user_cap = formulas.user_cap(
                self._calculator, total, capacity, usage.maximum, self.factor
            )

    def current_capacity(self, usage: LeafUsage) -> Vector:
        calculator, total = self._calculator, usage.partition.total
        consumed = usage.used if self.hadoop2 else calculator.scale_up(total, usage.usage_ratio)
        return formulas.current_capacity(calculator, total, self._capacity(usage), consumed)

    def share(self, usage: LeafUsage, current: Vector) -> Vector:
        calculator = self._calculator
        if self.hadoop2:
            return calculator.split(current, len(self.asking))
        contested = usage.active_use.plus(calculator.step)
        return calculator.split_by_weight(contested, float32(self.active_weight))

    def _compute_limit(self, usage: LeafUsage, cap: Vector) -> Vector:
        current = self.current_capacity(usage)
        share = self.share(usage, current)
        total = usage.partition.total
        return formulas.user_limit(self._calculator, total, share, current, self.percent, cap)

    def limit(self, usage: LeafUsage, borrowing_partition: bool) -> Vector:
        """The limit of a user of weight 1, as the scheduler reads it."""
        if borrowing_partition:
            if usage.borrower_limit_version != self.version:
                usage.borrower_limit = self._compute_limit(usage, usage.partition.total)
                usage.borrower_limit_version = self.version
                self._only_waiting_counted = self.only_waiting
            return usage.borrower_limit
        if usage.user_limit_version != self.version:
            usage.user_limit = self._compute_limit(usage, usage.user_cap)
            usage.user_limit_version = self.version
            self._only_waiting_counted = self.only_waiting
        return usage.user_limit

    def peek_limit(self, usage: LeafUsage) -> Vector:
        """The same limit for an onlooker, whose look must change nothing."""
        if self.unlimited:
            return usage.maximum
        if usage.user_limit_version == self.version:
            return usage.user_limit
        return self._compute_limit(usage, usage.user_cap)

    def limit_among_all(self, usage: LeafUsage, live: bool) -> Vector:
        """The limit if every user, asking or not, took a share. Preemption aims for this one."""
        if usage.common_limit_version == self.version:
            return usage.common_limit
        calculator, current = self._calculator, self.current_capacity(usage)
        weight = float32(sum([user.weight for user in self.by_name.values()], 0.0))
        share = calculator.split_by_weight(current, weight)
        total = usage.partition.total
        limit = formulas.user_limit(calculator, total, share, current, self.percent, usage.user_cap)
        if live:
            usage.common_limit, usage.common_limit_version = limit, self.version
            self._only_waiting_counted = self.only_waiting
        return limit

    def weighted(self, limit: Vector, user: User) -> Vector:
        if user.weight == 1.0 or self.unlimited:
            return limit
        return self._calculator.scale_down(limit, user.weight)

    def exceeds(self, usage: LeafUsage, used: Vector, limit: Vector) -> bool:
        """Only more than the limit stops a user, so each may overshoot by one container."""
        if self.unlimited:
            return False
        if usage.stated is not None:
            used = used.only(usage.stated)
        return self._calculator.compare(self._cluster.total, used, limit) > 0

    def am_capacity(self, usage: LeafUsage) -> Vector:
        """G for the AM limits, where a queue without capacity is not raised to m."""
        return self._capacity(usage) if usage.share != 0.0 else usage.capacity

    def am_limit(self, usage: LeafUsage, am_percent: float, weight: float) -> Vector:
        """min(up(G · the user's fraction), the queue's AM limit)."""
        calculator = self._calculator
        users = len(self.asking) + (0 if self.hadoop2 else self._only_waiting_counted)
        fraction = formulas.user_am_fraction(am_percent, self.percent, self.factor, users, weight)
        limit = calculator.scale_up(self.am_capacity(usage), fraction)
        return calculator.lesser(self._cluster.total, limit, usage.am_limit)
