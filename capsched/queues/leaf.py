"""A queue of applications. It composes the user limits, the AM limits and the ordering policy."""

from __future__ import annotations

from typing import Final, cast, final

from capsched.config.inheritance import Inherited
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING, App, Ask
from capsched.model.cluster import Cluster
from capsched.model.java import float32
from capsched.model.node import Partition
from capsched.model.ranking import Turns
from capsched.model.vector import ZERO, Vector
from capsched.queues import capacities, formulas
from capsched.queues.activation import AmLimits
from capsched.queues.active import ActiveApplications
from capsched.queues.ordering import FIFO, OrderingPolicy
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import AT_LIMIT, PASSED, RUNNING, STOPPED, USER_WAITS, Offer, Queue
from capsched.queues.usage import LeafUsage, QueueUsage
from capsched.queues.users import User, Users, UserUsage, user_of

_AFTER_SIBLINGS: Final = 2**32


def leaf_of(app: App) -> LeafQueue:
    """The application's leaf, with limits that are up to date."""
    leaf = cast(LeafQueue, app.queue)
    leaf.catch_up()
    return leaf


@final
class LeafQueue(Queue):
    def __init__(
        self,
        cluster: Cluster,
        parent: ParentQueue | None,
        config: QueueConfig,
        inherited: Inherited,
        scheduler: SchedulerConfig,
    ) -> None:
        super().__init__(cluster, parent, config, inherited, scheduler)
        self.leaf_usages: tuple[LeafUsage, ...] = ()  # `usages`, by their own type
        self.users = Users(cluster)
        self.active = ActiveApplications()
        self.available = ZERO  # what it could have had when it was last offered room
        self._rotates_ties = False
        self.am_limits = AmLimits(cluster.calculator, self.users)
        self.pending_policy = FIFO
        self.members: dict[App, None] = {}
        self.max_applications = -1  # -1: no limit
        self.max_applications_per_user = -1
        self.maximum_allocation: dict[str, int] = {}
        self._largest = ZERO
        self.refreshes = 0

    @property
    def is_leaf(self) -> bool:
        return True

    def reinitialize(
        self, config: QueueConfig, inherited: Inherited, scheduler: SchedulerConfig
    ) -> None:
        super().reinitialize(config, inherited, scheduler)
        percent, factor = config.minimum_user_limit_percent, config.user_limit_factor
        hadoop2 = scheduler.user_limit_rule == "hadoop-2"
        self.users.configure(percent, factor, dict(inherited.user_weights), hadoop2)
        self.users.unlimited = (
            scheduler.capacity_mode == "deserved" and percent >= 100 and factor == -1
        )
        self._rotates_ties = scheduler.rotate_ties
        self.maximum_allocation = dict(inherited.maximum_allocation)
        self._largest = self.cluster.maximum(self.maximum_allocation)
        self.am_limits.unlimited = config.maximum_am_resource_percent is None
        self.am_limits.percents = [self._am_percent(usage.partition) for usage in self.leaf_usages]
        self.am_limits.unpark_all()

    def _am_percent(self, partition: Partition) -> float:
        share = self.config.shares.get(partition.name)
        percent = None if share is None else share.maximum_am_resource_percent
        if percent is None:
            percent = self.config.maximum_am_resource_percent
        return float32(1.0 if percent is None else percent)

    def set_ordering_policies(self, active: OrderingPolicy, pending: OrderingPolicy) -> None:
        self.active.set_policy(active)
        self.pending_policy = pending
        for app in self.am_limits.applications():
            self.reorder(app)

    def _new_usage(self, partition: Partition, above: QueueUsage | None) -> QueueUsage:
        usage = LeafUsage(self, partition, above)
        self.leaf_usages = self.users.usages = (*self.leaf_usages, usage)
        self.am_limits.percents.append(self._am_percent(partition))
        for user in self.users.by_name.values():
            self.users.add_usages(user)
        return usage

    def usage(self, partition: Partition) -> LeafUsage:
        self.catch_up()
        return self.leaf_usages[partition.index]

    def largest_container(self) -> Vector:
        if len(self._largest.others) < self.cluster.catalog.width - 2:
            self._largest = self.cluster.maximum(self.maximum_allocation)
        return self._largest

    def update_cluster_resource(self) -> None:
        super().update_cluster_resource()
        self.refreshes += 1
        self.limit_applications()
        calculator = self.cluster.calculator
        maximum = calculator.round_down(self.leaf_usages[0].maximum)
        self.available = calculator.lesser(self.cluster.total, maximum, self.spared)
        self.users.refresh()
        self.activate_applications()
        self.users.version += 1
        if self.active.everyone.items:
            self.users.limit(self.leaf_usages[0], False)

    def limit_applications(self) -> None:
        most, users = self.config.maximum_applications, self.users
        if most is None:
            most = self._share_of_applications()
        self.max_applications = most
        self.max_applications_per_user = (
            most if most < 0 else formulas.applications_per_user(most, users.percent, users.factor)
        )

    def _share_of_applications(self) -> int:
        scheduler, own = self.scheduler, self.config.shares
        limits = [scheduler.maximum_applications, scheduler.queue_maximum_applications]
        base = min([limit for limit in limits if limit is not None], default=-1)
        if (
            base < 0
            or scheduler.capacity_mode == "deserved"
            or (scheduler.capacity_mode == "vector" and self.cluster.total.is_zero())
            or (limits[1] is not None and not capacities.is_absolute(own[""].capacity))
        ):
            return base
        named = [usage for usage in self.usages if usage.partition.name in own]
        return max([formulas.applications_by_share(base, usage.share) for usage in named])

    # Applications

    def submit_application(self, app: App) -> None:
        """Take in an application that has passed admission."""
        app.queue, app.owner = self, self.users.join(app.user)
        self.members[app] = None
        queue: Queue | None = self
        while queue is not None:
            queue.applications += 1
            queue = queue.parent

    def submit_application_attempt(self, app: App) -> None:
        """Line up a runnable application behind the AM limits."""
        user, am = user_of(app), app.am
        self._count(user, 1, 1, 0)
        if am is None:
            self._activate(app, user)
            return
        app.stage = PENDING
        self.pending_policy.rank(app)
        self.am_limits.add(app, am)
        if self.cluster.calculator.has_any(self.cluster.total):
            self.activate_applications()

    def activate_applications(self) -> None:
        self.am_limits.update_limits(self.available)
        if self.am_limits.count:
            for app in self.am_limits.admit():
                self._activate(app, user_of(app))

    def _activate(self, app: App, user: User) -> None:
        self._count(user, 0, -1, 1)
        app.stage, app.active_since = ACTIVE, self.refreshes
        self.active.add(app)
        if app.am is None and app.asks:  # it has no AM to ask again now that it counts
            self.users.starts_asking(user, app)
        self.cluster.version += 1
        self.cluster.record("activated", app)

    def finish_application_attempt(self, app: App) -> None:
        user, am = user_of(app), app.am
        if app.stage == ACTIVE:
            self.active.remove(app)
            self._count(user, -1, 0, -1)
            if am is not None:
                self.am_limits.charge(user, am, -1)
        elif app.stage == PENDING and am is not None:
            self.am_limits.remove(app, am)
            self._count(user, -1, -1, 0)
        app.stage = NOT_RUNNABLE
        self.activate_applications()

    def finish_application(self, app: App, user: User) -> None:
        self.users.stops_asking(user, app)
        self.users.leave(user)
        del self.members[app]
        queue: Queue | None = self
        while queue is not None:
            queue.applications -= 1
            if queue.applications == 0 and queue.state != RUNNING:
                queue.state = STOPPED
            queue = queue.parent

    def _count(self, user: User, runnable: int, pending: int, active: int) -> None:
        self.users.count_applications(user, pending, active)
        queue: Queue | None = self
        while queue is not None:
            queue.runnable_applications += runnable
            queue.pending_applications += pending
            queue = queue.parent

    def reorder(self, app: App) -> None:
        """Put an application where its priority now belongs."""
        if app.stage == ACTIVE:
            self.active.rerank(app)
        elif app.stage == PENDING and app.am is not None:
            self.am_limits.remove(app, app.am)
            self.pending_policy.rank(app)
            self.am_limits.add(app, app.am)

    # Demand and use

    def change_demand(self, ask: Ask, containers: int) -> None:
        app, index = ask.app, ask.partition.index
        app_usage = app.usage(ask.partition)
        asked_before = app_usage.wanted > 0
        app_usage.wanted += containers
        app_usage.pending.add_times(ask.size, containers)
        if app.stage == ACTIVE and asked_before != (app_usage.wanted > 0):
            self.active.set_asking(app, index, not asked_before)
        self.count_demand(ask, containers)

    def count_demand(self, ask: Ask, containers: int) -> None:
        usage = self.leaf_usages[ask.partition.index]
        usage.wanted += containers
        usage.pending.add_times(ask.size, containers)
        if usage.wanted > 0:
            usage.enlist()
        elif usage.listed:
            usage.delist()

    def allocate_resource(self, user: User, partition: Partition, size: Vector) -> None:
        self.leaf_usages[partition.index].charge(size, 1)
        if self._rotates_ties:
            self.leaf_usages[partition.index].go_last(_AFTER_SIBLINGS + self.cluster.serial())
        self.users.charge(user, partition, size, 1)

    def completed_container(self, user: User, partition: Partition, size: Vector) -> None:
        self.leaf_usages[partition.index].charge(size, -1)
        self.users.charge(user, partition, size, -1)

    def count_reservation(self, user: User, partition: Partition, size: Vector, sign: int) -> None:
        user.reserved_containers += sign
        usage: QueueUsage | None = self.leaf_usages[partition.index]
        while usage is not None:
            usage.reserved.add_times(size, sign)
            usage = usage.parent

    # Limits

    def compute_user_limit(self, user: User, partition: Partition) -> Vector:
        return self.users.weighted(self.users.peek_limit(self.leaf_usages[partition.index]), user)

    def headroom(self, app: App) -> Vector:
        """What the application may still take, over the partitions that it has asked for."""
        user, total = user_of(app), Vector()
        for usage in self.requested_usages(app):
            partition = usage.partition
            limit = self.available if partition.index == 0 else usage.maximum
            used = user.usages[partition.index].used
            total.add(
                formulas.headroom(
                    self.cluster.calculator,
                    partition.total,
                    formulas.remaining(self.compute_user_limit(user, partition), used),
                    formulas.remaining(limit, usage.used),
                    partition.total.minus(usage.path()[-1].used),
                )
            )
        return total

    def requested_usages(self, app: App) -> list[LeafUsage]:
        usages = app.usages
        requested = [
            self.leaf_usages[index] for index in range(len(usages)) if usages[index].requested
        ]
        return requested or [self.leaf_usages[0]]

    # Choosing whose turn it is

    def assign_containers(self, usage: QueueUsage, limit: Vector, offer: Offer) -> int:
        usage = cast(LeafUsage, usage)
        if self.runnable_applications == self.pending_applications:
            return PASSED  # none is active
        self.catch_up()
        self.active.rank_outdated()
        total, gauge = self.cluster.total, offer.gauge
        own_limit = self.limit_under(usage, limit, offer)
        stop_at: App | None = None
        if gauge.reaches(total, usage.used, own_limit):
            stop_at = self._first_without_reservations(usage, own_limit, offer)
            if stop_at is self.active.everyone.items[0]:
                return PASSED
        self.available = gauge.lesser(total, gauge.round_down(self.leaf_usages[0].maximum), limit)
        user_limit = ZERO
        if not self.users.unlimited:
            user_limit = self.users.limit(usage, offer.borrowing_partition)
        if offer.search >= 0 and usage.passed_over == offer.search:
            return PASSED
        headroom, usage.blocker = own_limit.minus(usage.used), None
        outcome = self._offer_to_applications(usage, headroom, user_limit, stop_at, offer)
        if outcome == AT_LIMIT:
            usage.kept = headroom
        elif outcome == PASSED:
            usage.passed_over = offer.search
        return outcome

    def _first_without_reservations(
        self, usage: LeafUsage, limit: Vector, offer: Offer
    ) -> App | None:
        for app in self.active.everyone.items:
            if not self.could_unreserve_below(usage, limit, app.usages[0].reserved, offer):
                return app
        return None

    def _offer_to_applications(
        self,
        usage: LeafUsage,
        headroom: Vector,
        user_limit: Vector,
        stop_at: App | None,
        offer: Offer,
    ) -> int:
        """Go through the users' groups in the order of their applications."""
        asked = self.leaf_usages[0] if offer.borrowing_partition else usage
        if asked.parked_users:
            self._unpark_users(asked, user_limit, offer)
        turns = Turns(asked.asking)
        waiting: list[User] | None = None  # for a gang of theirs
        while (app := turns.next()) is not None and (stop_at is None or app.precedes(stop_at)):
            user = user_of(app)
            user_usage = user.usages[usage.partition.index]
            if waiting is not None and user in waiting:
                continue
            excess = self.user_excess(app, user_usage, self.users.weighted(user_limit, user), offer)
            if excess is not None:
                outcome = offer.try_application(app, usage, headroom, excess)
                if outcome == USER_WAITS:
                    waiting = [*(waiting or []), user]
                    continue
                if outcome != PASSED:
                    return outcome
            elif user.reserved_containers == 0:  # the user's other applications are no better off
                if user.weight == 1.0 and not offer.borrowing_partition:
                    self._park(user_usage, offer)
                    turns.resume_after(app)
                continue
            kind: object = app.usages[asked.partition.index].kind
            if kind is None and not offer.only_for_gangs:  # else the rest would fare the same
                turns.follow(user.usages[asked.partition.index].groups[kind].members.after(app))
        return PASSED

    def user_excess(
        self, app: App, user_usage: UserUsage, limit: Vector, offer: Offer
    ) -> Vector | None:
        """None if the user limit stops the application, else how much it must unreserve first."""
        if not self.users.exceeds(user_usage.leaf_usage, user_usage.used, limit):
            return ZERO
        # Hadoop looks at the default partition here, whichever one is on offer.
        unreserved = user_usage.user.usages[0].used.minus(app.usages[0].reserved)
        if offer.continue_looking and not self.users.exceeds(
            user_usage.leaf_usage, unreserved, limit
        ):
            return user_usage.used.minus(limit)
        return None

    def _parking_share(self, user_usage: UserUsage, used: Vector) -> float:
        stated = user_usage.leaf_usage.stated
        counted = used if stated is None else used.only(stated)
        return self.cluster.calculator.dominant_share(self.cluster.total, counted)

    def _park(self, user_usage: UserUsage, offer: Offer) -> None:
        share = self._parking_share(user_usage, user_usage.used)
        if offer.continue_looking:
            share = min(share, self._parking_share(user_usage, user_usage.user.usages[0].used))
        user_usage.park(share)

    def _unpark_users(self, usage: LeafUsage, limit: Vector, offer: Offer) -> None:
        """Bring back the users whom the limit has caught up with."""
        parked = usage.parked.items
        reach = self.cluster.calculator.dominant_share(self.cluster.total, limit)
        while parked and (offer.borrowing_partition or parked[0].load <= reach):
            parked[0].unpark()
