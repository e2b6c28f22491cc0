"""The users of one leaf, and how it is divided among them."""

from __future__ import annotations

from typing import cast, final

from capsched.model.application import Allocation, App
from capsched.model.cluster import Cluster
from capsched.model.java import float32, in_hash_order
from capsched.model.node import Partition
from capsched.model.ranking import Group, Ranked, Ranking
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector
from capsched.queues import formulas
from capsched.queues.by_size import GroupsBySize
from capsched.queues.queue import LeafUsage


@final
class SharedUse(State):
    """What the users of one leaf hold together in one partition, and the limits that follow."""

    def __init__(self, leaf_usage: LeafUsage) -> None:
        self.leaf_usage = leaf_usage
        self.active_use = Vector()  # of the users that ask for more
        self.usage_ratio = 0.0  # Hadoop's running 32-bit sum of the users' shares
        self.parked: Ranking[UserUsage] = Ranking()  # users over their limit, least over first

        # Before weights, each with the version at which it was worked out
        self.user_limit = ZERO
        self.user_limit_version = -1
        self.borrower_limit = ZERO  # for containers that asked for the default partition
        self.borrower_limit_version = -1
        self.common_limit = ZERO
        self.common_limit_version = -1


@final
class UserUsage(Ranked):
    """One user in one leaf and partition. It is ranked only while it is parked."""

    def __init__(self, serial: int, user: User, shared: SharedUse) -> None:
        super().__init__(serial)
        self.shared = shared
        self.leaf_usage = shared.leaf_usage
        self.used = Vector()  # with reserved containers
        self.ratio = 0.0
        self.parked = False
        self.user = user
        self.reserved = Vector()
        self.am_used = Vector()  # as the AM limits count it
        self.ams = Vector()  # the lasting ones that run
        self.limits: list[object] = [self, *self.leaf_usage.path()]  # over what it runs
        self.groups: dict[object, Group[App]] = {}  # its asking applications, by `App.kind`

    def limit(self) -> Vector:
        manager = self.user.manager
        return manager.weighted(manager.peek_limit(self.leaf_usage), self.user)

    def limit_after(self, changes: dict[UserUsage, Vector]) -> Vector:
        manager = self.user.manager
        return manager.weighted(manager.limit_after(self.leaf_usage, changes), self.user)

    def cap(self) -> Vector:
        """capacity × user-limit-factor, which the limit never passes."""
        leaf = self.leaf_usage
        return self.user.manager.weighted(leaf.calculator.round_up(leaf.user_cap), self.user)

    def is_capped(self) -> bool:
        """Whether the cap leaves the user less than the whole partition."""
        leaf = self.leaf_usage
        return not (
            self.user.manager.unlimited or leaf.calculator.covers(self.cap(), leaf.partition.total)
        )

    def enter(self, app: App, kind: object) -> Group[App]:
        group, by_size = self.groups.get(kind), self.leaf_usage.by_size
        if group is None:
            group = self.groups[kind] = Group(self.leaf_usage.asking, self.parked)
            group.label = None if kind is None or app.awaits_am else app.asks[0].shape
        group.add(app)
        if by_size is not None:
            by_size.joined(group)
        return group

    def leave(self, app: App, kind: object) -> None:
        group, by_size = self.groups[kind], self.leaf_usage.by_size
        group.remove(app)
        if not group.members.items:
            del self.groups[kind]
        if by_size is not None:
            by_size.left(group)

    def park(self, share: float) -> None:
        if self.parked:
            return
        self.load, self.parked = share, True
        self.user.parked_in += 1
        self.user.manager.parked += 1
        self.shared.parked.add(self)
        for group in self.groups.values():
            group.park()

    def unpark(self) -> None:
        if self.parked:
            self.parked = False
            self.user.parked_in -= 1
            self.user.manager.parked -= 1
            self.shared.parked.remove(self)
            for group in self.groups.values():
                group.unpark()


@final
class User(State):
    """One user in one leaf, for as long as they have an application there."""

    def __init__(self, manager: UsersManager, name: str, weight: float) -> None:
        self.manager = manager
        self.weight = weight
        self.usages: tuple[UserUsage, ...] = ()  # by partition
        self.active = False  # whether its use and weight count towards the share
        self.parked_in = 0  # partitions
        self.name = name
        self.applications = 0
        self.pending_applications = 0
        self.active_applications = 0
        self.reserved_containers = 0

    def classify(self, container: Allocation, sign: int) -> None:
        """Keep the totals that tell apart reserved containers, lasting AMs and tasks."""
        own, size = self.usages[container.node.partition.index], container.size
        if not container.running:
            self.reserved_containers += sign
            own.reserved.add_times(size, sign)
            for level in own.leaf_usage.path():
                level.reserved.add_times(size, sign)
        elif container.is_lasting:
            own.ams.add_times(size, sign)
            for level in own.leaf_usage.path():
                level.ams.add_times(size, sign)
        else:
            own.leaf_usage.tasks += sign
            own.leaf_usage.passed_over = 0

    def only_waits(self) -> bool:
        return self.pending_applications > 0 and self.active_applications == 0


def user_of(app: App) -> User:
    return cast(User, app.owner)


def user_usage_of(app: App, partition: Partition) -> UserUsage:
    """With limits that are up to date."""
    usage = user_of(app).usages[partition.index]
    usage.leaf_usage.queue.refresh()
    return usage


@final
class UsersManager(State):
    """The users of one leaf, and their limits.

    A limit is computed once per `version`. Hadoop also counts the users who only have pending
    applications at those moments and no others, which shows in the user AM limit.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._calculator = cluster.calculator
        self.shared: tuple[SharedUse, ...] = ()  # by partition
        self.parked = 0  # users, once for each partition
        self.version = 0
        self.active_weight = 0.0
        self.only_waiting = 0
        self._only_waiting_counted = 0
        self.percent = 100.0
        self.hadoop2 = False
        self.unlimited = False
        self.factor = 1.0
        self.weights: dict[str, float] = {}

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
            user = self.by_name[name] = User(self, name, self.weights.get(name, 1.0))
            self._in_hash_order = None
            self._add_usages(user)
        user.applications += 1
        return user

    def add_partition(self, usage: LeafUsage) -> None:
        self.shared += (SharedUse(usage),)
        for user in self.by_name.values():
            self._add_usages(user)

    def _add_usages(self, user: User) -> None:
        for shared in self.shared[len(user.usages) :]:
            user.usages += (UserUsage(self._cluster.serial(), user, shared),)

    def index_sizes(self, usage: LeafUsage) -> None:
        """Only behind a reservation are applications looked up by size."""
        if usage.by_size is None:
            by_size = usage.by_size = GroupsBySize(self._calculator)
            for user in self.by_name.values():
                for group in user.usages[usage.partition.index].groups.values():
                    by_size.joined(group)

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

    def count_those_who_only_wait(self) -> None:
        self._only_waiting_counted = self.only_waiting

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
                user_usage.shared.active_use.add_times(user_usage.used, sign)

    def charge(self, user: User, partition: Partition, size: Vector, sign: int) -> None:
        user_usage = user.usages[partition.index]
        shared = user_usage.shared
        user_usage.used.add_times(size, sign)
        if user.active:
            shared.active_use.add_times(size, sign)
        ratio = self._calculator.ratio(user_usage.used, partition.total)
        shared.usage_ratio = float32(shared.usage_ratio + float32(ratio - user_usage.ratio))
        user_usage.ratio = ratio
        self.version += 1
        if user.parked_in > 0:
            for other in user.usages:
                other.unpark()

    def refresh(self) -> None:
        """Start over from the partitions' sizes and the queue's capacities."""
        calculator = self._calculator
        if self._in_hash_order is None:  # the order of a sum decides how it rounds
            self._in_hash_order = [self.by_name[name] for name in in_hash_order(list(self.by_name))]
        for shared in self.shared:
            partition = shared.leaf_usage.partition
            shared.usage_ratio = 0.0
            for user in self._in_hash_order:
                user_usage = user.usages[partition.index]
                user_usage.ratio = calculator.ratio(user_usage.used, partition.total)
                shared.usage_ratio = float32(shared.usage_ratio + user_usage.ratio)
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
        for shared in self.shared:
            usage = shared.leaf_usage
            total, capacity = usage.partition.total, self._capacity(usage)
            usage.user_cap = formulas.user_cap(
                self._calculator, total, capacity, usage.maximum, self.factor
            )

    def current_capacity(self, usage: LeafUsage) -> Vector:
        return self._current_capacity(usage, usage.used, self._shared(usage).usage_ratio)

    def _current_capacity(self, usage: LeafUsage, used: Vector, usage_ratio: float) -> Vector:
        calculator, total = self._calculator, usage.partition.total
        consumed = used if self.hadoop2 else calculator.scale_up(total, usage_ratio)
        return formulas.current_capacity(calculator, total, self._capacity(usage), consumed)

    def share(self, usage: LeafUsage, current: Vector) -> Vector:
        return self._share(current, self._shared(usage).active_use, self._weight())

    def _share(self, current: Vector, active_use: Vector, weight: float) -> Vector:
        calculator = self._calculator
        if self.hadoop2:
            return calculator.split(current, int(weight))
        return calculator.split_by_weight(active_use.plus(calculator.step), float32(weight))

    def _shared(self, usage: LeafUsage) -> SharedUse:
        return self.shared[usage.partition.index]

    def _compute_limit(self, usage: LeafUsage, cap: Vector) -> Vector:
        shared, total = self._shared(usage), usage.partition.total
        current = self._current_capacity(usage, usage.used, shared.usage_ratio)
        share = self._share(current, shared.active_use, self._weight())
        return formulas.user_limit(self._calculator, total, share, current, self.percent, cap)

    def _weight(self) -> float:
        """Of the users among whom the leaf is shared."""
        return float(len(self.asking)) if self.hadoop2 else self.active_weight

    def limit_after(self, usage: LeafUsage, changes: dict[UserUsage, Vector]) -> Vector:
        """The limit once these users' use has changed, and each of them asks for more."""
        calculator, shared, total = self._calculator, self._shared(usage), usage.partition.total
        used, active_use, ratio = usage.used.copy(), shared.active_use.copy(), shared.usage_ratio
        weight = self._weight()
        for own, change in changes.items():
            after = own.used.plus(change)
            used.add(change)
            ratio += calculator.ratio(after, total) - own.ratio
            active_use.add(change if own.user.active else after)
            weight += 0.0 if own.user.active else own.user.weight
        current = self._current_capacity(usage, used, ratio)
        share = self._share(current, active_use, weight)
        return formulas.user_limit(calculator, total, share, current, self.percent, usage.user_cap)

    def limit(self, usage: LeafUsage, borrowing: bool) -> Vector:
        """The limit of a user of weight 1, as the scheduler reads it."""
        shared = self._shared(usage)
        if borrowing:
            if shared.borrower_limit_version != self.version:
                shared.borrower_limit = self._compute_limit(usage, usage.partition.total)
                shared.borrower_limit_version = self.version
                self.count_those_who_only_wait()
            return shared.borrower_limit
        if shared.user_limit_version != self.version:
            shared.user_limit = self._compute_limit(usage, usage.user_cap)
            shared.user_limit_version = self.version
            self.count_those_who_only_wait()
        return shared.user_limit

    def is_at_a_standstill(self, usage: LeafUsage) -> bool:
        """Whether only AMs run. Then only the cap binds, or shares could keep them all waiting."""
        return usage.tasks == 0 and not self._cluster.by_heartbeats

    def peek_limit(self, usage: LeafUsage) -> Vector:
        """The same limit for an onlooker, whose look must change nothing."""
        if self.unlimited:
            return usage.maximum
        shared = self._shared(usage)
        if shared.user_limit_version == self.version:
            return shared.user_limit
        return self._compute_limit(usage, usage.user_cap)

    def limit_among_all(self, usage: LeafUsage) -> Vector:
        """The limit if every user, asking or not, took a share. Preemption aims for this one."""
        shared = self._shared(usage)
        if shared.common_limit_version == self.version:
            return shared.common_limit
        calculator, current = self._calculator, self.current_capacity(usage)
        weight = float32(sum([user.weight for user in self.by_name.values()], 0.0))
        share = calculator.split_by_weight(current, weight)
        total = usage.partition.total
        limit = formulas.user_limit(calculator, total, share, current, self.percent, usage.user_cap)
        shared.common_limit, shared.common_limit_version = limit, self.version
        self.count_those_who_only_wait()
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

    def park(self, usage: UserUsage, continue_looking: bool) -> None:
        """Take a user who is over the limit out of line, with all of their applications."""
        share = self._parking_share(usage, usage.used)
        if continue_looking:
            share = min(share, self._parking_share(usage, usage.user.usages[0].used))
        usage.park(share)

    def _parking_share(self, usage: UserUsage, used: Vector) -> float:
        stated = usage.leaf_usage.stated
        counted = used if stated is None else used.only(stated)
        return self._calculator.dominant_share(self._cluster.total, counted)

    def unpark(self, usage: LeafUsage, limit: Vector, everyone: bool) -> None:
        """Bring back the users whom the limit has caught up with."""
        if self.parked > 0:
            parked = self._shared(usage).parked.items
            reach = self._calculator.dominant_share(self._cluster.total, limit)
            while parked and (everyone or parked[0].load <= reach):
                parked[0].unpark()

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
