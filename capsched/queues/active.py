"""A leaf's active applications, in the order of its policy."""

from __future__ import annotations

from typing import final

from capsched.model.application import ACTIVE, App
from capsched.model.ranking import Ranking
from capsched.queues.ordering import FIFO, OrderingPolicy
from capsched.queues.users import user_of


@final
class ActiveApplications:
    """Ranks follow use only when the order is next needed, as Hadoop's do."""

    def __init__(self) -> None:
        self.policy = FIFO
        self.everyone: Ranking[App] = Ranking()
        self._outdated: list[App] = []

    def set_policy(self, policy: OrderingPolicy) -> None:
        apps = self.everyone.items.copy()
        for app in apps:
            self.remove(app)
        self.policy = policy
        for app in apps:
            self.add(app)

    def add(self, app: App) -> None:
        self.policy.rank(app)
        self.everyone.add(app)
        self._set_asking_everywhere(app, True)

    def remove(self, app: App) -> None:
        self._unrank(app)
        if app.needs_ranking:
            app.needs_ranking = False
            self._outdated.remove(app)

    def _unrank(self, app: App) -> None:
        self.everyone.remove(app)
        self._set_asking_everywhere(app, False)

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
            user_usage.enter(app, app_usage.kind)
        else:
            user_usage.leave(app, app_usage.kind)

    def gang_changed(self, app: App) -> None:
        """Move it to the group of the gangs that it now equals."""
        if app.stage == ACTIVE:
            for index in range(len(app.usages)):
                if app.usages[index].wanted > 0 and app.usages[index].kind != app.kind():
                    self.set_asking(app, index, False)
                    self.set_asking(app, index, True)

    def use_changed(self, app: App) -> None:
        if self.policy.follows_use:
            self._outdate(app)

    def demand_changed(self, app: App) -> None:
        if self.policy.follows_demand:
            self._outdate(app)

    def _outdate(self, app: App) -> None:
        if app.stage == ACTIVE and not app.needs_ranking:
            app.needs_ranking = True
            self._outdated.append(app)

    def rank_outdated(self) -> None:
        while self.policy.follows_use and self._outdated:
            app = self._outdated.pop()
            app.needs_ranking = False
            self._unrank(app)
            app.ranked_use = app.ranked_demand = 0
            for app_usage in app.usages:
                app.ranked_use += app_usage.used.memory
                app.ranked_demand += app_usage.used.memory + app_usage.pending.memory
            self.add(app)
