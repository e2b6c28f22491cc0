"""How long recent tasks ran, by user and by queue."""

from __future__ import annotations

from typing import Final, final

from capsched.model.state import State

_MOST_USERS_REMEMBERED: Final = 100_000
_SHORTEST: Final = 0.001  # so that a run of no time still counts as known


@final
class RecentRuns(State):
    """The run times of the last two applications, whose mean is the predictor of EASY++."""

    __slots__ = ("_application", "_before", "_last", "mean")

    def __init__(self) -> None:
        self.mean = 0.0  # 0: nothing has run
        self._application = -1
        self._last = 0.0
        self._before = 0.0

    def add(self, application: int, seconds: float) -> None:
        """An application counts once, with its latest task."""
        if application != self._application:
            self._application, self._before = application, self._last
        self._last = max(seconds, _SHORTEST)
        self.mean = (self._last + self._before) / 2.0 if self._before > 0.0 else self._last


@final
class History(State):
    """The recent runs of each user. Those who have not submitted for longest are forgotten."""

    def __init__(self) -> None:
        self.overrides_estimates = False  # expected-run-time: history
        self.is_empty = True
        self._by_user: dict[str, RecentRuns] = {}

    def of_user(self, name: str) -> RecentRuns:
        runs = self._by_user.pop(name) if name in self._by_user else RecentRuns()
        self._by_user[name] = runs
        if len(self._by_user) > _MOST_USERS_REMEMBERED:
            self._by_user = dict(list(self._by_user.items())[_MOST_USERS_REMEMBERED // 2 :])
        return runs
