"""Runs changes of a file against the goals, none of them twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attrs import evolve, frozen

from capsched.simulation.experiments.trials import Run, Trial
from capsched.simulation.goals import EVICTIONS, Goal, Reading
from capsched.simulation.summaries import Summaries
from capsched.simulation.tuning import scores
from capsched.simulation.tuning.budget import Budget
from capsched.simulation.tuning.moves import Change
from capsched.simulation.tuning.space import Settings, Space


class Condition(NamedTuple):
    shift: int | None = None
    without: frozenset[str] = frozenset()  # the applications of a history's last part


PLAIN = Condition()


@frozen(eq=False)
class Score:
    run: Run
    readings: tuple[Reading, ...]
    shortfalls: tuple[float, ...]  # of each goal
    dropped: int  # applications more than the file drops as it is

    @property
    def shortfall(self) -> float:
        return sum(self.shortfalls) + scores.for_dropping(self.dropped)

    @property
    def met(self) -> bool:
        return not self.shortfall


class Bench:
    """The file as it is must be scored first, plainly and on any part of the history."""

    def __init__(
        self, space: Space, goals: Sequence[Goal], budget: Budget, heartbeat: float | None
    ) -> None:
        self.space = space
        self.goals = goals
        self.budget = budget
        self.changes: dict[Settings, Change] = {}  # all that were run
        self._heartbeat = heartbeat
        self._scores: dict[tuple[Settings, Condition], Score] = {}

    def known(self, change: Change, condition: Condition) -> Score | None:
        return self._scores.get((self.space.settings(change), condition))

    def score(self, pairs: Iterable[tuple[Change, Condition]]) -> list[Score]:
        """In parallel. Each change must be one that loads."""
        keyed = [((self.space.settings(change), each), change) for change, each in pairs]
        new = {key: change for key, change in keyed if key not in self._scores}
        trials = [self._trial(change, condition) for (_, condition), change in new.items()]
        for (key, change), run in zip(new.items(), self.budget.play(trials), strict=True):
            self._scores[key] = self._scored(run, key[1])
            self.changes.setdefault(key[0], change)
        return [self._scores[key] for key, _ in keyed]

    def read(self, part: Summaries) -> tuple[Reading, ...]:
        """A part of the applications may have its part of the evictions."""
        whole = self.known((), PLAIN)

        def for_part(goal: Goal) -> Goal:
            if goal.measure != EVICTIONS or whole is None:
                return goal
            some, every = (
                sum(map(goal.covers, each.values())) for each in (part, whole.run.summaries)
            )
            return goal if some == every else evolve(goal, limit=goal.limit * some / max(every, 1))

        return tuple(for_part(goal).read(part) for goal in self.goals)

    def _trial(self, change: Change, condition: Condition) -> Trial:
        config = self.space.load(change)
        assert config is not None
        return Trial(config, self._heartbeat, condition.shift, condition.without, asks_why=True)

    def _scored(self, run: Run, condition: Condition) -> Score:
        readings, before = self.read(run.summaries), self.known((), condition)
        dropped = 0 if before is None or condition.shift else _dropped(run) - _dropped(before.run)
        return Score(run, readings, tuple(map(scores.shortfall, readings)), dropped)


def _dropped(run: Run) -> int:
    return sum(summary.dropped for summary in run.summaries.values())
