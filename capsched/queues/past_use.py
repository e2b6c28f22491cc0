"""Past use for the fair-share policy, as Slurm counts it: resource-seconds that halve with time."""

from __future__ import annotations

import math
from typing import Final, final

from capsched.model.cluster import Cluster
from capsched.model.state import State
from capsched.model.vector import ZERO, Vector

LEVELS_PER_DOUBLING: Final = 16  # within about 4%, two have used the same
UNUSED: Final = -(2**32)
_FORGOTTEN_AFTER: Final = 40.0  # half-lives


@final
class _Record(State):
    """One user's or one child's."""

    def __init__(self, now: float) -> None:
        self.seconds: list[float] = []  # by resource, as of `time`
        self.time = now
        self.in_use = ZERO
        self.level = UNUSED


@final
class PastUse(State):
    """Of the users of a leaf, or the children of a parent, by name."""

    def __init__(self, cluster: Cluster, half_life: float) -> None:
        self._cluster = cluster
        self._half_life = half_life
        self._records: dict[str, _Record] = {}
        self._moving: dict[str, _Record] = {}  # whose level may be out of date
        self._kept_at_last_count = 0
        self._leveled_at = (-1, 0.0)  # the cluster's changes, and the time

    def names(self) -> list[str]:
        return list(self._records)

    def seconds(self, name: str) -> list[float]:
        """u(t) = u(t₀) · d + in use · (1 − d) · h / ln 2, where d = 2^((t₀ − t) / h)."""
        record, width = self._records[name], self._cluster.catalog.width
        left = 0.5 ** ((self._cluster.now - record.time) / self._half_life)
        gained = (1.0 - left) * self._half_life / math.log(2.0)
        before = record.seconds + [0.0] * (width - len(record.seconds))
        return [before[index] * left + record.in_use.at(index) * gained for index in range(width)]

    def set_seconds(self, name: str, seconds: list[float]) -> None:
        self._bring_forward(name).seconds = seconds
        self._leveled_at = (-1, 0.0)

    def set_in_use(self, name: str, in_use: Vector) -> None:
        self._bring_forward(name).in_use = in_use

    def set_half_life(self, half_life: float) -> None:
        for name in self._records:
            self._bring_forward(name)
        self._half_life = half_life

    def level(self, name: str) -> int:
        """Higher for more past use, as of the last `relevel`."""
        record = self._records.get(name)
        return UNUSED if record is None else record.level

    def relevel(self) -> list[str]:
        """Returns those whose level changed. Decay is left out, so an idle one's never does."""
        cluster, changed = self._cluster, []
        changes, time = self._leveled_at
        if changes == cluster.changes and time == cluster.looked_at:
            return []
        self._leveled_at = (cluster.changes, cluster.looked_at)
        for name, record in (self._moving if changes == cluster.changes else self._records).items():
            level = self._level_of(self.seconds(name))
            if level != record.level:
                record.level = level
                changed.append(name)
        self._moving = {name: r for name, r in self._moving.items() if not r.in_use.is_zero()}
        return changed

    def _level_of(self, seconds: list[float]) -> int:
        whole = self._cluster.calculator.counted(self._cluster.total)
        share = max([seconds[i] / whole.at(i) for i in range(len(seconds)) if whole.at(i)] or [0.0])
        if share <= 0.0:
            return UNUSED
        doublings = math.log2(share) + self._cluster.now / self._half_life
        return math.floor(doublings * LEVELS_PER_DOUBLING)

    def _bring_forward(self, name: str) -> _Record:
        now, record = self._cluster.now, self._records.get(name)
        if record is None:
            self._forget_the_oldest()
            record = self._records[name] = _Record(now)
        elif record.time != now:
            record.seconds, record.time = self.seconds(name), now
        self._moving[name] = record
        return record

    def _forget_the_oldest(self) -> None:
        if len(self._records) > 2 * self._kept_at_last_count:
            since = self._cluster.now - _FORGOTTEN_AFTER * self._half_life
            self._records = {
                name: record
                for name, record in self._records.items()
                if record.time >= since or name in self._moving
            }
            self._kept_at_last_count = len(self._records)
