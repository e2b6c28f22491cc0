"""The order in which a leaf serves its applications."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final, final

from capsched.model.application import App
from capsched.model.cluster import Cluster

_RECOVERING_FIRST: Final = 2**40


class OrderingPolicy:
    """FIFO: higher priority, then earlier submission. `rank` sets an application's sort key."""

    def __init__(self, follows_use: bool = False, follows_demand: bool = False) -> None:
        self.follows_use = follows_use
        self.follows_demand = follows_demand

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


@final
class Fair(OrderingPolicy):
    """Least memory first, then earlier start. By size, memory is divided by log2(1 + demand)."""

    def __init__(self, size_based_weight: bool) -> None:
        super().__init__(follows_use=True, follows_demand=size_based_weight)

    def rank(self, app: App) -> None:
        app.tier = 0
        app.load = float(app.ranked_use)
        if self.follows_demand and app.ranked_use != 0:
            app.load /= math.log1p(app.ranked_demand) / math.log(2.0)
        app.custom = None
        app.serial = app.attempt


@final
class FairByShare(OrderingPolicy):
    """Fair for a cluster whose containers need not ask for memory: least dominant share first."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(follows_use=True)
        self._cluster = cluster

    def rank(self, app: App) -> None:
        app.tier = 0
        app.load = self._cluster.calculator.dominant_share(self._cluster.total, app.total_used())
        app.custom = None
        app.serial = app.attempt


@final
class ByKey(OrderingPolicy):
    """A caller's own order, with ties going to the earlier submission."""

    def __init__(self, key: Callable[[App], tuple[Any, ...]]) -> None:
        super().__init__(follows_use=True, follows_demand=True)
        self._key = key

    def rank(self, app: App) -> None:
        app.tier = 0
        app.load = 0.0
        app.custom = self._key(app)
        app.serial = app.number


FIFO: Final = OrderingPolicy()
BUILT_IN: Final = ("fifo", "fair", "fifo-for-pending-apps")
