"""A queue of applications. It composes the user limits, the AM limits and the ordering policy."""

from __future__ import annotations

import math
from typing import Final, cast, final

from capsched.config.inheritance import Inherited
from capsched.config.schema import QueueConfig, SchedulerConfig
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING, App, Ask
from capsched.model.assignment import SKIPPED, Assignment, Offer, Skip
from capsched.model.cluster import Cluster
from capsched.model.java import float32
from capsched.model.node import Partition
from capsched.model.vector import ZERO, Vector
from capsched.queues import capacities, formulas
from capsched.queues.activation import AmLimits
from capsched.queues.active import ActiveApplications
from capsched.queues.ordering import FIFO, OrderingPolicy
from capsched.queues.queue import RUNNING, STOPPED, LeafUsage, Queue, QueueUsage
from capsched.queues.turns import Turns
from capsched.queues.users import User, UsersManager, UserUsage, user_of

_AFTER_SIBLINGS: Final = 2**32


def leaf_of(app: App) -> LeafQueue:
    """The application's leaf, with limits that are up to date."""
    leaf = cast(LeafQueue, app.queue)
    leaf.refresh()
    return leaf


@final
class LeafQueue(Queue):
    """Hadoop's LeafQueue."""

    def __init__(
        self,
        cluster: Cluster,
        parent: Queue | None,
        config: QueueConfig,
        inherited: Inherited,
        scheduler: SchedulerConfig,
    ) -> None:
        super().__init__(cluster, parent, config, inherited, scheduler)
        self.leaf_usages: tuple[LeafUsage, ...] = ()  # `usages`, by their own type
        self.users = UsersManager(cluster)
        self.active = ActiveApplications(cluster)
        self.available = ZERO  # what it could have had when it was last offered room
        self.placement: str | None = None
        self.reranks = False  # as use changes
        self._is_asleep = False
        self._maximum = ZERO  # of the default partition, rounded down
        self._rotates_ties = False
        self._shortest_first = False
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
            not scheduler.conventions.limits_every_user and percent >= 100 and factor == -1
        )
        self._rotates_ties = scheduler.rotate_ties
        self.placement = inherited.placement
        self.cluster.packs = self.cluster.packs or self.placement == "pack"
        self.maximum_allocation = dict(inherited.maximum_allocation)
        self._largest = self.cluster.maximum(self.maximum_allocation)
        self.am_limits.unlimited = config.maximum_am_resource_percent is None
        self.am_limits.percents = [self._am_percent(usage.partition) for usage in self.leaf_usages]
        self.am_limits.unpark_all()
        self.wake()
        self._shortest_first = scheduler.backfill and scheduler.backfill_order == "shortest-first"
        self.remember_use("fair-share" in (config.ordering_policy, config.pending_ordering_policy))
        for user in self.users.by_name.values():
            self._remember_use(user)

    def _am_percent(self, partition: Partition) -> float:
        share = self.config.shares.get(partition.name)
        percent = None if share is None else share.maximum_am_resource_percent
        if percent is None:
            percent = self.config.maximum_am_resource_percent
        return float32(1.0 if percent is None else percent)

    def set_ordering_policies(self, active: OrderingPolicy, pending: OrderingPolicy) -> None:
        self.active.set_policy(active)
        self.reranks = active.follows_use or self.past_use is not None
        self.pending_policy = pending
        for app in self.am_limits.applications():
            self.reorder(app)

    def _new_usage(self, partition: Partition, above: QueueUsage | None) -> QueueUsage:
        usage = LeafUsage(self, partition, above)
        self.leaf_usages += (usage,)
        self.am_limits.percents.append(self._am_percent(partition))
        self.users.add_partition(usage)
        return usage

    def usage(self, partition: Partition) -> LeafUsage:
        self.refresh()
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
        self.update_caps()
        self.available = calculator.lesser(self.cluster.total, self._maximum, self.spared)
        self.users.refresh()
        self.activate_applications()
        self.users.version += 1
        if self.active.count():
            self.users.limit(self.leaf_usages[0], False)

    def update_caps(self) -> None:
        """After its capacities have changed."""
        self._maximum = self.cluster.calculator.round_down(self.leaf_usages[0].maximum)
        self.users.update_caps()

    def wake(self) -> None:
        if self._is_asleep:
            self._is_asleep = False
            self.sleepers.remove(self)
        super().wake()

    def refresh_awake(self) -> None:
        if self.is_awake and self.pending_applications > 0:
            self.refresh()
        if self.is_awake and self.pending_applications > 0:  # even now
            total, idle = self.am_limits.asleep_until(self._has_fixed_share())
            memory = self.cluster.total.memory
            if memory >= total or memory - self.usages[0].root().used.memory >= idle:
                return
            self._is_asleep = True
            self.sleepers.add(self, total, idle)
        self.is_awake = False

    def _has_fixed_share(self) -> bool:
        """Whether its capacity stays the same part of the cluster as that grows."""
        is_legacy = self.scheduler.capacity_mode == "legacy" and not self.managed
        return is_legacy and all(
            level.configured_capacity.is_zero() for level in self.usages[0].path()
        )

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
            or not scheduler.conventions.divides_applications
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
        self._weigh_as_busy()
        self._count(user, 1, 1, 0)
        if am is None:
            self._activate(app, user)
            return
        app.stage = PENDING
        self.pending_policy.rank(app)
        self.am_limits.add(app, am)
        self.wake()
        if self.cluster.calculator.has_any(self.cluster.total):
            self.activate_applications()

    def activate_applications(self) -> None:
        self.am_limits.update_limits(self.available)
        if self.am_limits.count:
            for app in self.am_limits.admit(self.active.in_order(), self.cluster.by_heartbeats):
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
        self.wake()
        self.activate_applications()
        if self.runnable_applications == 0:
            self._weigh_as_idle()

    def _weigh_as_busy(self) -> None:
        if not self.weighs_as_busy:
            self._reweigh([queue for queue in self.lineage() if not queue.weighs_as_busy], True)

    def _weigh_as_idle(self) -> None:
        if self.weighs_as_busy:
            self._reweigh([q for q in self.lineage() if q.runnable_applications == 0], False)

    def _reweigh(self, queues: list[Queue], busy: bool) -> None:
        for queue in queues:
            queue.weighs_as_busy = busy
        if any(queue.shares_by_weight for queue in queues):
            self.lineage()[-1].resize_all()
            self.refresh()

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
        if self._is_asleep:
            self.wake()
        self.leaf_usages[partition.index].charge(size, 1)
        if self._rotates_ties:
            self.leaf_usages[partition.index].go_last(_AFTER_SIBLINGS + self.cluster.serial())
        self.users.charge(user, partition, size, 1)
        if self.cluster.remembers_use:
            self._remember_use(user)

    def completed_container(self, user: User, partition: Partition, size: Vector) -> None:
        self.leaf_usages[partition.index].charge(size, -1)
        self.users.charge(user, partition, size, -1)
        if self.cluster.remembers_use:
            self._remember_use(user)

    def _remember_use(self, user: User) -> None:
        if self.past_use is not None:
            in_use = Vector()
            for usage in user.usages:
                in_use.add(usage.used)
            self.past_use.set_in_use(user.name, in_use)
        for queue in self.lineage():
            if queue.parent is not None and queue.parent.past_use is not None:
                queue.parent.past_use.set_in_use(queue.name, queue.total_used())

    # Limits

    def compute_user_limit(self, user: User, partition: Partition) -> Vector:
        return user.usages[partition.index].limit()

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
                    partition.total.minus(usage.root().used),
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

    def assign_containers(self, usage: QueueUsage, limit: Vector, offer: Offer) -> Assignment:
        """Offer the room to each application in order, if the queue and its user can have more."""
        own = cast(LeafUsage, usage)
        if self.runnable_applications == self.pending_applications:
            return SKIPPED  # none is active
        if offer.epoch != 0 and own.skipped_in == offer.epoch:
            return SKIPPED
        self.refresh()
        if self.reranks:
            self.rank_applications()
        own_limit, calculator = self.limit_under(own, limit, offer), offer.calculator
        stop_at = self._first_at_queue_limit(own, own_limit, offer)
        if stop_at is not None and stop_at is self.active.in_order()[0]:
            return SKIPPED
        self.available = calculator.lesser(self.cluster.total, self._maximum, limit)
        assignment = self._assign_in_turn(own, own_limit.minus(own.used), stop_at, offer)
        if assignment is SKIPPED:
            own.skipped_in = offer.epoch
        return assignment

    def _assign_in_turn(
        self, usage: LeafUsage, headroom: Vector, stop_at: App | None, offer: Offer
    ) -> Assignment:
        users, asked = self.users, self.leaf_usages[0] if offer.borrowing else usage
        limit = ZERO if users.unlimited else users.limit(usage, offer.borrowing)
        if users.is_at_a_standstill(usage) and not offer.borrowing:
            limit = usage.calculator.round_up(usage.user_cap)
        users.unpark(asked, limit, offer.borrowing)
        turns = Turns(asked, offer, self._shortest_first)
        while (app := turns.next()) is not None and (stop_at is None or app.precedes(stop_at)):
            user = user_of(app)
            user_usage, own = user.usages[usage.partition.index], app.usages[asked.partition.index]
            excess = self.can_assign_to_user(app, user_usage, users.weighted(limit, user), offer)
            if excess is None:
                if user.reserved_containers > 0:  # another of their applications may trade one
                    turns.skip(app, math.inf)
                elif user.weight == 1.0 and not offer.borrowing:
                    users.park(user_usage, offer.continue_looking)
                    turns.resume_after(app)
                continue
            if offer.epoch == 0 or own.skipped_in != offer.epoch:
                assignment = offer.assign(app, headroom, excess)
                if not isinstance(assignment, Skip) or assignment.blocked is not None:
                    return assignment
                own.skipped_in, own.lent_for = offer.epoch, assignment.lent_for
            turns.skip(app, own.lent_for)
        return SKIPPED

    def rank_applications(self) -> None:
        if self.past_use is not None:
            for name in self.past_use.relevel():
                if name in self.users.by_name:
                    self.active.user_changed(self.users.by_name[name])
        self.active.rank_outdated()

    def _first_at_queue_limit(self, usage: LeafUsage, limit: Vector, offer: Offer) -> App | None:
        """Hadoop stops at the first application for which the queue can have no more."""
        if not self.can_assign_to_queue(usage, limit, ZERO, offer):
            for app in self.active.in_order():
                if not self.can_assign_to_queue(usage, limit, app.usages[0].reserved, offer):
                    return app
        return None

    def can_assign_to_user(
        self, app: App, usage: UserUsage, limit: Vector, offer: Offer
    ) -> Vector | None:
        """None if the user limit stops the application, else how much it must unreserve first."""
        if not self.users.exceeds(usage.leaf_usage, usage.used, limit):
            return ZERO
        # Hadoop looks at the default partition here, whichever one is on offer.
        unreserved = usage.user.usages[0].used.minus(app.usages[0].reserved)
        if offer.continue_looking and not self.users.exceeds(usage.leaf_usage, unreserved, limit):
            return usage.used.minus(limit)
        return None
