"""The order in which a leaf serves its applications."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Final, final

from capsched.model.application import App
from capsched.model.cluster import Cluster
from capsched.model.expected import expected_run_time
from capsched.model.state import State
from capsched.queues.past_use import PastUse
from capsched.queues.queue import Queue

BUILT_IN: Final = ("fifo", "fair", "fair-share", "smallest-first", "fifo-for-pending-apps")
_RECOVERING_FIRST: Final = 2**40


class SortKey(State):
    """A caller's own order."""

    def of(self, app: App) -> tuple[Any, ...]:
        raise NotImplementedError


class OrderingPolicy(State):
    """FIFO: higher priority, then earlier submission. `rank` sets an application's sort key."""

    def __init__(self, follows_use: bool = False, follows_demand: bool = False) -> None:
        self.follows_use = follows_use
        self.follows_demand = follows_demand
        self.promote_after = math.inf

    def rank(self, app: App) -> None:
        app.tier = -app.priority
        app.load = 0.0
        app.custom = None
        app.serial = app.number


@final
class FifoForPending(OrderingPolicy):
    """FIFO, after those that are being recovered."""

    def rank(self, app: App) -> None:
        super().rank(app)
        if app.recovering:
            app.tier -= _RECOVERING_FIRST


FIFO: Final = OrderingPolicy()
_FIFO_FOR_PENDING: Final = FifoForPending()


@final
class Fair(OrderingPolicy):
    """Least memory first, then earlier start. By size, memory is divided by log2(1 + demand).

    Where containers need not ask for memory, the dominant share takes its place.
    """

    def __init__(self, cluster: Cluster, size_based_weight: bool) -> None:
        self._cluster = cluster
        self.by_memory = cluster.minimum.memory > 0
        super().__init__(follows_use=True, follows_demand=size_based_weight and self.by_memory)

    def rank(self, app: App) -> None:
        app.tier = 0
        app.load = self._use(app)
        app.custom = None
        app.serial = app.attempt

    def _use(self, app: App) -> float:
        cluster = self._cluster
        if app.running == 0 and (app.min_member > 0 or not cluster.by_heartbeats):
            return 0.0  # or its AM would keep it behind every newcomer for good
        if not self.by_memory:
            return cluster.calculator.dominant_share(cluster.total, app.total_used())
        if self.follows_demand and app.ranked_use != 0:
            return app.ranked_use / (math.log1p(app.ranked_demand) / math.log(2.0))
        return float(app.ranked_use)


class Promoting(OrderingPolicy):
    """Higher priority; then what has waited `promote_after`, by arrival; then the least `cost`."""

    def __init__(self, cluster: Cluster, promote_after: float) -> None:
        super().__init__(follows_use=True, follows_demand=True)
        self.cluster = cluster
        self.promote_after = promote_after

    def rank(self, app: App) -> None:
        super().rank(app)
        is_promoted = self.cluster.now >= app.waiting_since + self.promote_after
        app.load = -math.inf if is_promoted else self.cost(app)

    def cost(self, app: App) -> float:
        raise NotImplementedError


@final
class SmallestFirst(Promoting):
    """By the work that it asks for: expected run time × dominant share."""

    def cost(self, app: App) -> float:
        cluster, work = self.cluster, 0.0
        for ask in app.task_asks():
            share = cluster.calculator.dominant_share(cluster.total, ask.size)
            work += ask.count * share * expected_run_time(ask, cluster.history)
        return work


@final
class FairShare(Promoting):
    """By its user's past use of the leaf."""

    def __init__(self, cluster: Cluster, promote_after: float, past_use: PastUse) -> None:
        super().__init__(cluster, promote_after)
        self._past_use = past_use

    def cost(self, app: App) -> float:
        return float(self._past_use.level(app.user))


@final
class ByKey(OrderingPolicy):
    """A caller's own order, with ties going to the earlier submission."""

    def __init__(self, key: SortKey) -> None:
        super().__init__(follows_use=True, follows_demand=True)
        self._key = key

    def rank(self, app: App) -> None:
        app.tier = 0
        app.load = 0.0
        app.custom = self._key.of(app)
        app.serial = app.number


def policy_named(name: str, leaf: Queue, own: Mapping[str, SortKey]) -> OrderingPolicy:
    """A caller's `own` policy hides a built-in one of its name."""
    cluster, config = leaf.cluster, leaf.config
    if name in own:
        return ByKey(own[name])
    if name == "fair":
        return Fair(cluster, config.size_based_weight)
    if name == "smallest-first":
        return SmallestFirst(cluster, config.promote_after)
    if name == "fair-share" and leaf.past_use is not None:
        return FairShare(cluster, config.promote_after, leaf.past_use)
    return FIFO if name == "fifo" else _FIFO_FOR_PENDING
