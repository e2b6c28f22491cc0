"""A leaf's active applications, in the order of its policy."""

from __future__ import annotations

import math
from typing import final

from capsched.model.application import ACTIVE, App
from capsched.model.cluster import Cluster
from capsched.model.ranking import Ranking
from capsched.model.state import State
from capsched.model.timers import Timer
from capsched.queues.ordering import FIFO, OrderingPolicy
from capsched.queues.users import User, user_of


@final
class ActiveApplications(State):
    """Those past the AM limits. As in Hadoop, ranks follow use when the order is next needed."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.policy = FIFO
        self._outdated: dict[App, None] = {}
        self._listed: Ranking[App] = Ranking()
        self._unlisted: dict[App, None] = {}

    def count(self) -> int:
        return len(self._listed.items) + len(self._unlisted)

    def in_order(self) -> list[App]:
        """Few decisions need all of them, so one that was ranked anew is put back only now."""
        while self._unlisted:
            self._list(self._unlisted.popitem()[0])
        return self._listed.items

    def _list(self, app: App) -> None:
        app.is_listed = True
        self._listed.add(app)

    def set_policy(self, policy: OrderingPolicy) -> None:
        apps = self.in_order().copy()
        for app in apps:
            self.remove(app)
        self.policy = policy
        for app in apps:
            self.add(app)

    def add(self, app: App) -> None:
        self.policy.rank(app)
        self._list(app)
        self._set_asking_everywhere(app, True)

    def remove(self, app: App) -> None:
        if app.is_listed:
            self._listed.remove(app)
        else:
            del self._unlisted[app]
        self._set_asking_everywhere(app, False)
        if app.needs_ranking:
            app.needs_ranking = False
            del self._outdated[app]

    def rerank(self, app: App) -> None:
        self.remove(app)
        self.add(app)

    def _set_asking_everywhere(self, app: App, asking: bool) -> None:
        for index in range(len(app.usages)):
            if app.usages[index].wanted > 0:
                self.set_asking(app, index, asking)

    def set_asking(self, app: App, partition_index: int, asking: bool) -> None:
        user_usage = user_of(app).usages[partition_index]
        app_usage = app.usages[partition_index]
        if asking:
            app_usage.kind = app.kind()
            app_usage.group = user_usage.enter(app, app_usage.kind)
        else:
            user_usage.leave(app, app_usage.kind)
            app_usage.group = app_usage.kind = None
        if self.policy.promote_after != math.inf:
            self._await_promotion(app, asking)

    def _await_promotion(self, app: App, asking: bool) -> None:
        cluster, due = self._cluster, app.waiting_since + self.policy.promote_after
        cluster.timers.stop(app.promotion)
        app.promotion = None
        if asking and app.load != -math.inf:
            app.promotion = cluster.timers.start(_Promotion(max(due, cluster.now), self, app))

    def promote(self, app: App) -> None:
        self._outdate(app)
        self._cluster.version += 1

    def regroup(self, app: App) -> None:
        """Put it among the applications that it now equals."""
        if app.stage == ACTIVE:
            for index in range(len(app.usages)):
                if app.usages[index].wanted > 0 and app.usages[index].kind != app.kind():
                    self.set_asking(app, index, False)
                    self.set_asking(app, index, True)

    def user_changed(self, user: User) -> None:
        for usage in user.usages:
            for group in usage.groups.values():
                for app in group.members.items:
                    self._outdate(app)

    def use_changed(self, app: App) -> None:
        if self.policy.follows_use:
            self._outdate(app)

    def demand_changed(self, app: App) -> None:
        if self.policy.follows_demand:
            self._outdate(app)

    def _outdate(self, app: App) -> None:
        if app.stage == ACTIVE and not app.needs_ranking:
            app.needs_ranking = True
            self._outdated[app] = None

    def rank_outdated(self) -> None:
        while self.policy.follows_use and self._outdated:
            app = self._outdated.popitem()[0]
            app.needs_ranking = False
            if app.is_listed:
                app.is_listed = False
                self._listed.remove(app)
                self._unlisted[app] = None
            app.ranked_use = app.ranked_demand = 0
            for usage in app.usages:
                app.ranked_use += usage.used.memory
                app.ranked_demand += usage.used.memory + usage.pending.memory
                if usage.group is not None:
                    usage.group.remove(app)
            self.policy.rank(app)
            is_asking = False
            for usage in app.usages:
                if usage.group is not None:
                    usage.group.add(app)
                    is_asking = True
            if is_asking and self.policy.promote_after != math.inf:
                self._await_promotion(app, True)


@final
class _Promotion(Timer):
    """An application has waited `promote-after`."""

    def __init__(self, due: float, active: ActiveApplications, app: App) -> None:
        super().__init__(due)
        self._active = active
        self._app = app

    def ring(self) -> None:
        self._active.promote(self._app)
