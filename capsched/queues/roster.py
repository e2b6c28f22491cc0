"""A leaf's active applications, in the order of its policy."""

from __future__ import annotations

from typing import final

from capsched.model.application import ACTIVE, App
from capsched.model.ranking import Ranking
from capsched.queues.ordering import FIFO, OrderingPolicy
from capsched.queues.users import user_of


@final
class Roster:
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
        for index in range(len(app.stakes)):
            if app.stakes[index].wanted > 0:
                self.set_asking(app, index, asking)

    def set_asking(self, app: App, partition_index: int, asking: bool) -> None:
        account = user_of(app).accounts[partition_index]
        stake = app.stakes[partition_index]
        if asking:
            stake.kind = app.kind()
            account.enter(app, stake.kind)
        else:
            account.leave(app, stake.kind)

    def gang_changed(self, app: App) -> None:
        """Move it to the lane of the gangs that it now equals."""
        if app.stage == ACTIVE:
            for index in range(len(app.stakes)):
                if app.stakes[index].wanted > 0 and app.stakes[index].kind != app.kind():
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
            for stake in app.stakes:
                app.ranked_use += stake.used.memory
                app.ranked_demand += stake.used.memory + stake.pending.memory
            self.add(app)
