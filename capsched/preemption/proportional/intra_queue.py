"""Preemption inside one leaf: from users over their limit, and from lower priorities."""

from __future__ import annotations

from functools import cmp_to_key
from typing import final

from capsched.config.schema import Preemption
from capsched.model.application import ACTIVE, NOT_RUNNABLE, Allocation, App
from capsched.model.java import float32
from capsched.model.vector import ZERO, Vector
from capsched.preemption.proportional.selection import Selection, Wanted, least_important_first
from capsched.preemption.proportional.shares import Share
from capsched.preemption.verdict import Verdict
from capsched.queues.formulas import remaining
from capsched.queues.leaf import LeafQueue
from capsched.queues.ordering import Fair
from capsched.queues.queue import QueueUsage
from capsched.queues.users import user_of


@final
class _User:
    """Use and limit are without AMs."""

    def __init__(self, used: Vector, am_used: Vector, limit: Vector) -> None:
        self.am_used = am_used
        self.used = used.minus(am_used)
        self.limit = limit.minus(am_used)
        self.ideal = Vector()
        self.chosen = Vector()
        self.gave_its_excess = False


@final
class _App:
    def __init__(self, app: App, user: _User, used: Vector, am: Vector, pending: Vector) -> None:
        self.app = app
        self.user = user
        self.used = used
        self.am = am
        self.pending = pending
        self.chosen = Vector()
        self.ideal = ZERO
        self.owed = ZERO  # by others
        self.spare = ZERO  # the most that it could give
        self.gives = ZERO
        self.gives_to = ""


@final
class IntraQueue:
    def __init__(
        self, leaf: LeafQueue, share: Share, settings: Preemption, selection: Selection
    ) -> None:
        self._leaf = leaf
        self._share = share
        self._settings = settings
        self._selection = selection
        self._partition = share.usage.partition
        self._calculator = leaf.cluster.calculator
        self._limit_first = settings.intra_queue_order == "userlimit_first"
        self._apps: list[_App] = []  # the least deserving first
        self._limits: dict[str, Vector] = {}  # of each user, with AMs

    def _compare(self, left: Vector, right: Vector) -> int:
        return self._calculator.compare(self._leaf.cluster.total, left, right)

    def _lesser(self, left: Vector, right: Vector) -> Vector:
        return left if self._compare(left, right) <= 0 else right

    def plan(self) -> None:
        """Work out what each application gives, and to whom."""
        calculator, share, total = self._calculator, self._share, self._partition.total
        capacity = calculator.greater(total, share.guaranteed, calculator.step)
        load = calculator.divide(total, share.used, capacity) if calculator.has_any(total) else 0.0
        apps = [app for app in self._leaf.members if app.stage != NOT_RUNNABLE]
        if load < float32(self._settings.intra_queue_minimum_threshold) or len(apps) < 2:
            return
        ranked = sorted(self._survey(apps), key=cmp_to_key(self._more_deserving_first))
        self._assign_ideals(ranked)
        self._apps = ranked[::-1]
        self._find_spare()
        givers, is_flat = dict.fromkeys(self._apps), len({app.priority for app in apps}) == 1
        for taker in ranked:
            spent: list[_App] = []
            for giver in givers if self._compare(taker.owed, ZERO) > 0 else {}:
                if taker.owed.is_zero():
                    break
                self._match(taker, giver)
                if self._is_spent(giver, is_flat):
                    spent.append(giver)
            for giver in spent:
                del givers[giver]

    def _is_spent(self, giver: _App, is_flat: bool) -> bool:
        """Whether it will give to nobody more. `is_flat`: all have the same priority."""
        if self._compare(giver.spare, ZERO) <= 0 or self._compare(giver.spare, giver.gives) <= 0:
            return True
        over_limit = self._compare(giver.user.used, giver.user.limit) > 0
        return is_flat and (giver.user.gave_its_excess if over_limit else self._limit_first)

    def _survey(self, apps: list[App]) -> list[_App]:
        leaf, partition = self._leaf, self._partition
        limit = leaf.users.limit_among_all(leaf.usage(partition))
        users: dict[str, _User] = {}
        surveyed: dict[App, _App] = {}
        for app in apps:
            if app.user not in users:
                user = user_of(app)
                user_usage = user.usages[partition.index]
                own = self._limits[app.user] = leaf.users.weighted(limit, user)
                users[app.user] = _User(user_usage.used, user_usage.am_used, own)
            app_usage, am = app.usage(partition), ZERO
            if app.am is not None and app.am.partition is partition and not app.awaits_am:
                am = app.am.charge.size
            pending = app_usage.pending if self._selection.serves(app) else ZERO
            surveyed[app] = _App(app, users[app.user], app_usage.used, am, pending)
        for container in self._selection.chosen:
            app = container.app
            # Hadoop looks victims up by attempt, and so overlooks those kept from an earlier one.
            is_kept = container.number < app.attempt
            if app in surveyed and container.ask.partition is partition and not is_kept:
                surveyed[app].chosen.add(container.size)
        return list(surveyed.values())

    def _more_deserving_first(self, left: _App, right: _App) -> int:
        by_number = left.app.number - right.app.number
        policy = self._leaf.active.policy
        if not (self._limit_first and isinstance(policy, Fair) and policy.by_memory):
            return right.app.priority - left.app.priority or by_number
        if left.user is right.user:
            return -1 if _fair_rank(left.app) < _fair_rank(right.app) else 1
        if left.user.used.equals(right.user.used):
            return by_number
        return -1 if self._compare(left.user.used, right.user.used) < 0 else 1

    def _assign_ideals(self, ranked: list[_App]) -> None:
        """Hand out what the queue keeps, in order, up to each user's limit."""
        usage = self._leaf.usage(self._partition)
        left = self._share.used.minus(self._share.to_obtain).minus(usage.am_used)
        conservative = self._settings.intra_queue_conservative_drf
        for entry in ranked:
            user = entry.user
            if self._compare(left, ZERO) <= 0 or (
                conservative and not self._selection.has_all(left)
            ):
                entry.chosen = Vector()
                continue
            user.chosen.add(entry.chosen)
            if self._compare(user.ideal, user.limit) < 0:
                keeps = entry.used.minus(entry.am).minus(entry.chosen)
                wants = self._lesser(keeps.plus(entry.pending), user.limit.minus(user.ideal))
                entry.ideal = self._lesser(left, wants)
                user.ideal.add(entry.ideal)
                if self._compare(entry.ideal, keeps) > 0:
                    entry.owed = entry.ideal.minus(keeps)
                left = remaining(left, entry.ideal)

    def _find_spare(self) -> None:
        share = self._share
        most = share.guaranteed.scaled(float32(self._settings.intra_queue_max_allowable_limit))
        most = most.minus(share.to_obtain) if self._compare(most, share.to_obtain) > 0 else ZERO
        budget = self._lesser(most, self._selection.budget)
        for entry in self._apps:
            if self._compare(budget, ZERO) > 0 and self._compare(entry.used, ZERO) > 0:
                spare = remaining(remaining(entry.used.minus(entry.ideal), entry.chosen), entry.am)
                if self._limit_first:
                    spare = remaining(spare, self._calculator.step)
                entry.spare = self._lesser(
                    spare if self._compare(spare, ZERO) >= 0 else ZERO, budget
                )
                budget = remaining(budget, entry.spare)

    def _match(self, taker: _App, giver: _App) -> None:
        user, same_user = giver.user, giver.user is taker.user
        if self._is_spent(giver, False) or (same_user and giver.app.priority >= taker.app.priority):
            return
        over_limit = self._compare(user.used, user.limit) > 0
        if not same_user and not over_limit and self._limit_first:
            return
        available = giver.spare.minus(giver.gives)
        if not same_user and over_limit and giver.app.priority == taker.app.priority:
            excess = (
                ZERO if user.gave_its_excess else user.used.minus(user.chosen).minus(user.limit)
            )
            if self._compare(excess, available) < 0:
                user.gave_its_excess = True
                available = excess
        if self._compare(available, ZERO) > 0:
            given = self._lesser(taker.owed, available)
            taker.owed = taker.owed.minus(given)
            giver.gives = giver.gives.plus(given)
            giver.gives_to = giver.gives_to or taker.app.name

    def count_as_obtained(self, container: Allocation) -> None:
        for entry in self._apps:
            if self._calculator.compare(self._partition.total, entry.gives, container.size) > 0:
                entry.gives = entry.gives.minus(container.size)

    def take(self, plans: dict[QueueUsage, IntraQueue]) -> None:
        total = Vector()
        for entry in self._apps:
            total.add(entry.gives)
        wanted: Wanted = {self._partition: total}
        kept = {entry.user: entry.user.used.copy() for entry in self._apps}
        for entry in self._apps:
            if not entry.gives.is_zero():
                self._take_from(entry, wanted, kept[entry.user], plans)

    def _take_from(
        self, entry: _App, wanted: Wanted, kept: Vector, plans: dict[QueueUsage, IntraQueue]
    ) -> None:
        selection, user, settings = self._selection, entry.user, self._settings
        why = f"{entry.app.name} is over its share of {self._leaf.path}, by user limit and priority"
        verdict = Verdict(entry.gives_to, why, self._leaf.cluster.now, settings.grace_period)
        for container in least_important_first(entry.app):
            if container.is_am or container in selection.chosen:
                continue
            # Hadoop holds the use in this partition to the limit in the container's, if it has one.
            plan = plans.get(self._leaf.usage(container.node.partition))
            limit = None if plan is None else plan._limits.get(entry.app.user)
            after = kept.plus(user.am_used).minus(container.size)
            if self._limit_first and limit is not None and self._compare(after, limit) <= 0:
                return
            if selection.is_surplus(container) and selection.take(
                container, wanted, verdict, settings.intra_queue_conservative_drf
            ):
                kept.subtract(container.size)


def _fair_rank(app: App) -> tuple[float, int]:
    return app.load if app.stage == ACTIVE else 0.0, app.attempt
