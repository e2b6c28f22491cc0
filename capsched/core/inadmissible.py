"""Applications that could never start: gangs that cannot fit, and those that select no node.

They stand aside, and count against no limit.
"""

from __future__ import annotations

from typing import final

from capsched.allocation.ledger import Ledger
from capsched.allocation.prospects import never_fits
from capsched.model.application import App
from capsched.model.state import State
from capsched.queues.leaf import leaf_of
from capsched.queues.parallel import ParallelLimits
from capsched.queues.users import user_of


@final
class Inadmissible(State):
    """Kueue's word. One comes back, in its old place, once the cluster or its request allows."""

    def __init__(self, ledger: Ledger, parallel: ParallelLimits) -> None:
        self._ledger = ledger
        self._parallel = parallel
        self.apps: dict[App, None] = {}
        self._reviewed_at = (-1, -1)
        self._doubts_all = False

    def reconsider_all(self) -> None:
        self._doubts_all = True

    def review(self) -> None:
        """Before room is handed out: those that changed, and all aside if the cluster has."""
        if not self._ledger.constrained:
            return
        cluster, changed = self._ledger.cluster, self._ledger.doubtful
        if self._doubts_all:
            self._doubts_all = False
            changed.update(self._ledger.constrained)
        if self.apps and self._reviewed_at != (cluster.changes, cluster.layout):
            changed.update(self.apps)
        if changed:
            self._reviewed_at = (cluster.changes, cluster.layout)
            self._ledger.doubtful = {}
            for app in changed:
                if app.containers or never_fits(app) is None:
                    self.readmit(app)
                elif app not in self.apps:
                    self._set_aside(app)

    def _set_aside(self, app: App) -> None:
        self.apps[app] = None
        self._ledger.reservations.drop_all(app)
        for reserved in list(app.reserved_containers):
            self._ledger.unreserve(reserved)
        self._parallel.withdraw(app)
        leaf_of(app).users.stops_asking(user_of(app), app)
        self._parallel.wake()
        self._ledger.cluster.version += 1

    def readmit(self, app: App) -> None:
        if app in self.apps:
            del self.apps[app]
            self._parallel.enter(app, self._parallel.allows(app))
            leaf_of(app).users.starts_asking(user_of(app), app)
