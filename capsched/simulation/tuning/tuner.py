"""`tune`: search, check the answer on runs that the search did not see, and go on if it fails."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from capsched.simulation.experiments import noise
from capsched.simulation.experiments.repeats import shift_seeds
from capsched.simulation.experiments.workers import Workers
from capsched.simulation.goals import Goal
from capsched.simulation.tuning import scores
from capsched.simulation.tuning.answers import Checked, Tuning, Unseen
from capsched.simulation.tuning.bench import PLAIN, Bench, Condition, Score
from capsched.simulation.tuning.budget import SHIFTS, Budget, Effort
from capsched.simulation.tuning.moves import Change
from capsched.simulation.tuning.search import FINALISTS, WIDTH, Search
from capsched.simulation.tuning.space import Space
from capsched.simulation.workload import Workload

# A history is long from here on, and then the search sees only this part of its applications.
LONG_SECONDS: Final = 2 * 86400
LONG_APPLICATIONS: Final = 200
SEEN: Final = 0.7


def tune(
    space: Space, goals: Sequence[Goal], workers: Workers, heartbeat: float | None, effort: Effort
) -> Tuning:
    tuner = _Tuner(space, goals, workers, heartbeat, effort)
    with tuner.budget.until_stopped():
        tuner.work()
    return tuner.answer()


class _Tuner:
    def __init__(
        self,
        space: Space,
        goals: Sequence[Goal],
        workers: Workers,
        heartbeat: float | None,
        effort: Effort,
    ) -> None:
        self.budget = Budget(workers, effort)
        self._bench = Bench(space, goals, self.budget, heartbeat)
        self._workload = workers.workload
        self._heartbeat = heartbeat
        self._shifts = [Condition(seed) for seed in shift_seeds(effort.seed, SHIFTS)]
        self._seen = PLAIN
        self._blind: Change | None = None  # the first that was found without the last part

    def work(self) -> None:
        bench, budget = self._bench, self.budget
        (before,) = bench.score([((), PLAIN)])
        if not before.met:
            spare, is_done = min(2 * SHIFTS + 1, budget.left // 3), False
            if scores.out_of_reach(bench.goals, self._workload, before.run):
                spare, is_done = max(spare, budget.left - 4 * WIDTH), True  # just come near
            with budget.keeping(spare):
                self._search()
                is_done = True
            if not (is_done or self._score(self._chosen()).met):
                budget.stopped = budget.stopped or "runs"
        budget.note = "checking the result"
        bench.score([(self._chosen(), PLAIN)])
        with budget.keeping(0):
            for change in (self._chosen(), ()):
                bench.score((change, shift) for shift in self._shifts)

    def _search(self) -> None:
        bench, budget = self._bench, self.budget
        if later := _last_part(self._workload):
            (part,) = bench.score([((), Condition(without=later))])
            self._seen = PLAIN if part.met else Condition(without=later)
        conditions: list[Condition] = [self._seen]
        boldest: list[Change] = []
        while True:
            search = Search(bench, conditions)
            search.judge([(), *boldest])
            budget.note = "looking for a change that meets the goals"
            search.climb()
            budget.note = "the goals can be met; looking for a smaller change"
            if search.best() is None:
                return
            with budget.keeping(min(SHIFTS + 2, budget.left // 3)):
                search.trim()
            best, *others = self._standing(search.finalists())
            if (failed := self._check(best)) is None:
                return
            self._seen = PLAIN
            conditions = [*dict.fromkeys([failed, *(c for c in conditions if c.shift), PLAIN])]
            boldest = [best, self._roomiest(search, best), *others[: FINALISTS - 1]]

    def _standing(self, finalists: list[Change]) -> list[Change]:
        """From the first that holds on all of the history on; if none does, all of them."""
        with self.budget.borrowing(SHIFTS + 1):
            for index, change in enumerate(finalists):
                if self._bench.score([(change, PLAIN)])[0].met:
                    return finalists[index:]
        return finalists

    def _check(self, change: Change) -> Condition | None:
        """The condition under which it fares worst, if it misses a goal."""
        with self.budget.borrowing(SHIFTS + 1):
            (plain,) = self._bench.score([(change, PLAIN)])
            if self._seen != PLAIN:
                self._blind = change
            if not plain.met:
                return PLAIN
            shifted = self._bench.score((change, shift) for shift in self._shifts)
        worst = max(range(SHIFTS), key=lambda index: shifted[index].shortfall)
        return None if shifted[worst].met else self._shifts[worst]

    @staticmethod
    def _roomiest(search: Search, best: Change) -> Change:
        met = {change: score for change, score in search.tried.items() if score.met}
        return min(
            met, key=lambda c: (c == best, search.size(c), -scores.headroom(met[c].readings))
        )

    def _score(self, change: Change) -> Score:
        """On all of the history, or else on the part that the search saw."""
        score = self._bench.known(change, PLAIN) or self._bench.known(change, self._seen)
        assert score is not None
        return score

    def _chosen(self) -> Change:
        """The best so far. A change that does not come clearly nearer than a smaller one is not."""
        bench = self._bench
        known = [
            c for c in bench.changes.values() if bench.known(c, PLAIN) or bench.known(c, self._seen)
        ]
        met = [change for change in known if self._score(change).met]
        if not met:

            def shortfall(change: Change) -> float:
                score = bench.known(change, self._seen) or self._score(change)
                return score.shortfall * 1.05 ** len(bench.space.settings(change))

            return min(known, key=shortfall)
        return min(met, key=self._rank)

    def _rank(self, change: Change) -> tuple[float, ...]:
        shifted = [self._bench.known(change, shift) for shift in self._shifts]
        passed = sum(score is not None and score.met for score in shifted)
        failed = any(score is not None and not score.met for score in shifted)
        size = len(self._bench.space.settings(change))
        is_whole = self._bench.known(change, PLAIN) is not None
        room = scores.headroom(self._score(change).readings)
        return bool(change), passed < SHIFTS, not is_whole, size, failed, -passed, -room

    def answer(self) -> Tuning:
        bench, change = self._bench, self._chosen()
        is_whole = bench.known(change, PLAIN) is not None
        before, after = bench.known((), PLAIN if is_whole else self._seen), self._score(change)
        assert before is not None
        pairs = [(bench.known((), shift), bench.known(change, shift)) for shift in self._shifts]
        pairs = pairs if is_whole else []
        shifted = [new for _, new in pairs if new]
        shifted = shifted if len(shifted) == SHIFTS else []
        runs = [(old.run, new.run) for old, new in [(before, after), *pairs] if old and new]
        effects = None
        if len(runs) > SHIFTS:
            olds, news = ([run.summaries for run in side] for side in zip(*runs, strict=True))
            effects = tuple(noise.effects(olds, news, self._heartbeat or 0))
        return Tuning(
            changes=bench.space.described(change),
            goals=tuple(
                Checked(old, new, tuple(each.readings[index] for each in shifted))
                for index, (old, new) in enumerate(
                    zip(before.readings, after.readings, strict=True)
                )
            ),
            binds=tuple(scores.binds(bench.goals, self._workload, after.run)),
            effects=effects,
            unseen=self._unseen(change),
            judged_until=None if is_whole else self._start_of_last_part(),
            runs=self.budget.runs,
            stopped=self.budget.stopped,
        )

    def _start_of_last_part(self) -> float:
        later = _last_part(self._workload)
        return next(each.at for each in self._workload.submissions if each.name in later)

    def _unseen(self, answer: Change) -> Unseen | None:
        blind = answer if self._seen != PLAIN else self._blind
        runs = [self._bench.known(change, PLAIN) for change in ((), blind or answer)]
        later = _last_part(self._workload)
        if not (later and answer) or runs[0] is None or runs[1] is None:
            return None
        parts = [
            {n: f for n, f in each.run.summaries.items() if n in later} for each in runs if each
        ]
        goals = tuple(map(Checked, *map(self._bench.read, parts))) if blind else ()
        return Unseen(self._start_of_last_part(), len(parts[0]), goals, blind == answer)


def _last_part(workload: Workload) -> frozenset[str]:
    until = workload.until
    submissions = [each for each in workload.submissions if until is None or each.at <= until]
    if (
        len(submissions) < LONG_APPLICATIONS
        or submissions[-1].at - submissions[0].at < LONG_SECONDS
    ):
        return frozenset()
    last_seen = submissions[round(SEEN * len(submissions)) - 1].at
    return frozenset(each.name for each in submissions if each.at > last_seen)
