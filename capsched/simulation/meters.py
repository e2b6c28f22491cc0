"""Sums over time that cost nothing while nothing changes."""

from __future__ import annotations


class Level:
    """A value that changes in steps, and the area under it."""

    __slots__ = ("_area", "_since", "value")

    def __init__(self) -> None:
        self.value = 0.0
        self._since = 0.0
        self._area = 0.0

    def set(self, value: float, now: float) -> None:
        self._area, self._since, self.value = self.area(now), now, value

    def add(self, change: float, now: float) -> None:
        self.set(self.value + change, now)

    def area(self, time: float) -> float:
        """From 0 to `time`, which is not before the last change."""
        return self._area + self.value * (time - self._since)


class Stopwatch:
    """Runs while it has been started more often than stopped."""

    __slots__ = ("_holders", "_running")

    def __init__(self) -> None:
        self._holders = 0
        self._running = Level()

    def hold(self, change: int, now: float) -> None:
        self._holders += change
        self._running.set(self._holders > 0, now)

    def read(self, now: float) -> float:
        return self._running.area(now)
