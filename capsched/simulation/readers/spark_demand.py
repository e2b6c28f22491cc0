"""The executors that a Spark application would have held, had it got all that it asked for.

Its life is a row of spells in which nothing changes. Where it had 2 executors and tasks for 8, the
spell becomes one of 8 executors and a quarter of the length; where it had none, the wait drops out.
Executor-seconds stay as they were.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple


class Change(NamedTuple):
    at: float
    profile: int
    executors: int = 0
    tasks: int = 0  # pending or running


class Demand:
    def __init__(
        self,
        changes: Iterable[Change],
        start: float,
        end: float,
        wanted: Callable[[int, int], int],
        *,
        waits_at_first: bool,
    ) -> None:
        """`wanted(profile, tasks)` is a number of executors."""
        self.length = 0.0
        self.was_throttled = False
        # By profile: when each executor is asked for, and when it is given back
        self.executors: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
        self._since: defaultdict[int, list[float]] = defaultdict(list)  # of those that are held
        alive: Counter[int] = Counter()
        tasks: Counter[int] = Counter()
        now = start
        for change in [*sorted(changes, key=attrgetter("at")), Change(end, 0)]:
            if (seconds := min(change.at, end) - now) > 0:
                now += seconds
                if not waits_at_first:
                    wants = {each: wanted(each, count) for each, count in (+tasks).items()}
                    self._spell(seconds, +alive, +Counter(wants))
            alive[change.profile] += change.executors
            tasks[change.profile] += change.tasks
            waits_at_first &= not change.executors
        self._hold({})

    def _spell(self, seconds: float, alive: Counter[int], wants: Counter[int]) -> None:
        if wants and not alive:
            return
        held = alive | wants if len(alive | wants) == 1 else alive  # profiles do not trade work
        if held != alive:
            seconds *= alive.total() / held.total()
            self.was_throttled = True
        self._hold(held)
        self.length += seconds

    def _hold(self, counts: Mapping[int, int]) -> None:
        for profile in self._since.keys() | counts.keys():
            since, count = self._since[profile], counts.get(profile, 0)
            self.executors[profile] += ((at, self.length) for at in since[count:])
            since[count:] = [self.length] * (count - len(since))
