"""max-parallel-apps: how many applications a user, a leaf or any ancestor may have runnable."""

from __future__ import annotations

from typing import final

from capsched.config.schema import SchedulerConfig
from capsched.model.application import NOT_RUNNABLE, App
from capsched.model.ranking import Group, Ranking
from capsched.model.state import State
from capsched.queues.leaf import leaf_of
from capsched.queues.queue import Queue


@final
class ParallelLimits(State):
    """Applications over a limit wait in the order in which they started."""

    def __init__(self) -> None:
        self.runnable: dict[str, int] = {}  # by user
        self._default = -1
        self._named: dict[str, int] = {}
        self._heads: Ranking[App] = Ranking()
        self._groups: dict[tuple[str, str], Group[App]] = {}

    def configure(self, config: SchedulerConfig) -> None:
        limit = config.user_max_parallel_apps
        self._default = -1 if limit is None else limit
        self._named = dict(config.named_user_max_parallel_apps)

    def user_limit(self, user: str) -> int:
        return self._named.get(user, self._default)

    def user_is_full(self, user: str) -> bool:
        return 0 <= self.user_limit(user) <= self.runnable.get(user, 0)

    def full_queue(self, app: App) -> Queue | None:
        queue: Queue | None = leaf_of(app)
        while queue is not None and not 0 <= queue.max_parallel_apps <= queue.runnable_applications:
            queue = queue.parent
        return queue

    def allows(self, app: App) -> bool:
        return not self.user_is_full(app.user) and self.full_queue(app) is None

    def enter(self, app: App, runnable: bool) -> None:
        if runnable:
            self.runnable[app.user] = self.runnable.get(app.user, 0) + 1
            leaf_of(app).submit_application_attempt(app)
            return
        app.tier, app.load, app.custom, app.serial = 0, 0.0, None, app.attempt
        key = (app.queue.path, app.user)
        if key not in self._groups:
            self._groups[key] = Group(self._heads)
        self._groups[key].add(app)

    def withdraw(self, app: App) -> None:
        """Take an application out of whichever line it stands in."""
        self._leave(app, app.stage != NOT_RUNNABLE)
        leaf_of(app).finish_application_attempt(app)

    def _leave(self, app: App, runnable: bool) -> None:
        if runnable:
            self.runnable[app.user] -= 1
            if self.runnable[app.user] == 0:
                del self.runnable[app.user]
            return
        key = (app.queue.path, app.user)
        self._groups[key].remove(app)
        if not self._groups[key].members.items:
            del self._groups[key]

    def wake(self) -> None:
        """Make runnable all that now may be."""
        heads, index = self._heads.items, 0
        while index < len(heads):
            app = heads[index]
            if self.allows(app):
                self._leave(app, False)
                self.enter(app, True)
            else:
                index += 1
