"""Leaves in which no change of nodes can activate an application yet.

Hadoop looks at the AM limits of every leaf whenever a node comes or goes. A leaf is spared that
while an upper bound on its limits, in memory alone, shows that it would find nothing.
"""

from __future__ import annotations

import math
from typing import Final, final

from sortedcontainers import SortedList

from capsched.model.application import Home
from capsched.model.state import State

_MARGIN: Final = 1.001  # for Hadoop's 32-bit floats

Entry = tuple[float, int, Home]


def base_for(need: int, fraction: float, step: int) -> float:
    """Below this, up(base · fraction) is less than `need`."""
    if fraction <= 0.0:
        return math.inf if need > 0 else -math.inf
    return (need - step - 1) / (fraction * _MARGIN)


@final
class Sleepers(State):
    """By the memory that the cluster must have, or have idle, for each to look again."""

    def __init__(self) -> None:
        self._added = 0
        self._entries: dict[Home, tuple[Entry, Entry]] = {}
        self._by_total: SortedList[Entry] = SortedList()
        self._by_idle: SortedList[Entry] = SortedList()

    def add(self, leaf: Home, total: float, idle: float) -> None:
        self._added += 1
        entries = self._entries[leaf] = (total, self._added, leaf), (idle, self._added, leaf)
        self._by_total.add(entries[0])
        self._by_idle.add(entries[1])

    def remove(self, leaf: Home) -> None:
        by_total, by_idle = self._entries.pop(leaf)
        self._by_total.remove(by_total)
        self._by_idle.remove(by_idle)

    def next_due(self, total: int, idle: int) -> Home | None:
        if self._entries and self._by_total[0][0] <= total:
            return self._by_total[0][2]
        return self._by_idle[0][2] if self._entries and self._by_idle[0][0] <= idle else None
