"""The search: climb until the goals are met, then take back all that was not needed.

Climbing is best-first. Each file that was tried proposes the moves that its reasons for waiting
call for, and a move that has helped one file is proposed more strongly by the others.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final, NamedTuple

from capsched.simulation.tuning import scores
from capsched.simulation.tuning.bench import Bench, Condition, Score
from capsched.simulation.tuning.moves import Change, Move, with_step, without

WIDTH: Final = 3  # runs side by side; fixed, so that the answer does not depend on the machine
FINALISTS: Final = 3

_STARTS: Final = 6  # of the best files, which go on proposing
_CLEAR: Final = 0.05  # a part of the shortfall that is taken for more than chance
_LEAST_PROMISE: Final = 1e-3


class _Proposal(NamedTuple):
    promise: float
    start: Change
    move: Move
    rung: int

    @property
    def change(self) -> Change:
        return with_step(self.start, self.move, self.rung)


class Search:
    """For a change that meets the goals under each of `conditions`. The first is the hardest."""

    def __init__(self, bench: Bench, conditions: Sequence[Condition]) -> None:
        self.tried: dict[Change, Score] = {}  # under the first condition that it missed
        self._bench = bench
        self._space = bench.space
        self._conditions = conditions
        self._credit: defaultdict[Move, float] = defaultdict(lambda: 1.0)
        self._promises: dict[Change, dict[Move, float]] = {}

    def best(self) -> Change | None:
        """Of those that meet the goals: the fewest settings, then the least cost to others."""
        return next(iter(self.finalists()), None)

    def size(self, change: Change) -> int:
        return len(self._space.settings(change))

    def judge(self, changes: Sequence[Change]) -> list[Score | None]:
        """None for one that may not be tried."""
        going = [change for change in changes if self._space.load(change) is not None]
        found: dict[Change, Score] = {}
        for condition in self._conditions:
            results = self._bench.score((change, condition) for change in going)
            found |= zip(going, results, strict=True)
            going = [change for change in going if found[change].met]
        self.tried |= found
        return [found.get(change) for change in changes]

    def climb(self, most: float = math.inf) -> None:
        """Until a change of at most so many settings meets the goals, or no move is left."""
        while not any(s.met and self.size(change) <= most for change, s in self.tried.items()):
            if not self._advance(most):
                return

    def trim(self) -> None:
        """Fewer settings, then other settings, then smaller steps, with a part of the runs each."""
        budget = self._bench.budget
        self._prune()
        with budget.keeping(budget.left * 2 // 3):
            while (size := self._fewest()) > 1:
                self.climb(size - 1)
                if self._fewest() == size:
                    break
                self._prune()
        with budget.keeping(max(budget.left - 4 * WIDTH, budget.left * 2 // 3)):
            while self._advance(self._fewest()):
                pass
        for change in self.finalists()[:FINALISTS]:
            for move, _ in change:
                change = self._shrunk(change, move)  # noqa: PLW2901

    def _fewest(self) -> int:
        return min(self.size(change) for change, score in self.tried.items() if score.met)

    def finalists(self) -> list[Change]:
        """For each set of moves that is as small as any, its smallest steps."""
        met = [change for change, score in self.tried.items() if score.met]
        fewest = min(map(self.size, met), default=0)
        smallest: dict[tuple[Move, ...], Change] = {}
        for change in sorted(met, key=lambda change: sum(rung for _, rung in change)):
            if self.size(change) == fewest:
                smallest.setdefault(_moves_of(change), change)
        return sorted(smallest.values(), key=self._cost)

    def _cost(self, change: Change) -> tuple[float, int]:
        """At equal cost, a queue's setting is a smaller change than the whole scheduler's."""
        before = self._bench.known((), self._conditions[-1])
        assert before is not None
        wide = sum(not move.key.startswith("root.") for move, _ in change)
        return scores.cost(before.run, self.tried[change].run), wide

    def _prune(self) -> None:
        """Transfers share settings, so one move fewer may meet the goals and be no better."""
        pruned = None
        while (best := self.best()) and len(best) > 1 and best != pruned:
            self.judge([without(best, move) for move, _ in best])
            pruned = best

    def _shrunk(self, change: Change, move: Move) -> Change:
        missed, met = -1, dict(change)[move]
        while met - missed > 1:
            rung = (missed + met) // 2
            (score,) = self.judge([with_step(change, move, rung)])
            missed, met = (missed, rung) if score and score.met else (rung, met)
        return with_step(change, move, met)

    def _advance(self, most: float) -> bool:
        batch = list(islice(self._proposals(most), max(1, min(WIDTH, self._bench.budget.left))))
        self.judge([proposal.change for proposal in batch])
        for proposal in batch:
            gain, harm = self._effect(proposal)
            self._credit[proposal.move] *= (
                2 if gain > _CLEAR + harm else 1 if gain > _CLEAR else 0.4
            )
        mixed = [each for each in batch if min(self._effect(each)) > _CLEAR]
        if mixed and not any(self.tried[each.change].met for each in batch):
            self._balance(max(mixed, key=lambda each: self._effect(each)[0]))
        return bool(batch)

    def _effect(self, proposal: _Proposal) -> tuple[float, float]:
        """What it gained for some goals and lost for others, as parts of the shortfall before."""
        before, after = self.tried[proposal.start], self.tried[proposal.change]
        steps = [new - old for old, new in zip(before.shortfalls, after.shortfalls, strict=True)]
        steps.append(scores.for_dropping(after.dropped) - scores.for_dropping(before.dropped))
        gain, harm = -sum(min(0, step) for step in steps), sum(max(0, step) for step in steps)
        return gain / before.shortfall, harm / before.shortfall

    def _balance(self, bold: _Proposal) -> None:
        """A move helped one goal and hurt another: look for a value between."""
        low, high = dict(bold.start).get(bold.move, -1), bold.rung
        for _ in range(WIDTH):
            if abs(high - low) < 2:
                return
            middle = bold._replace(rung=(low + high) // 2)
            (score,) = self.judge([middle.change])
            if score is None or score.met:
                return
            gain, harm = self._effect(middle)
            is_too_far = harm > max(0, self._effect(bold)[0] - gain)
            if not is_too_far and gain >= self._effect(bold)[0]:
                return
            low, high = (low, middle.rung) if is_too_far else (middle.rung, high)

    def _proposals(self, most: float) -> Iterator[_Proposal]:
        """The most promising first, and one for each move."""
        missing = [c for c, s in self.tried.items() if not s.met and self.size(c) <= most]
        least = min((self.tried[change].shortfall for change in missing), default=0)

        def standing(change: Change) -> float:
            return math.pow(least / self.tried[change].shortfall, 3) * 0.6 ** len(change)

        starts = sorted(missing, key=lambda change: -standing(change))[:_STARTS]
        proposals = [
            _Proposal(standing(start) * promise * self._credit[move] * part, start, move, rung)
            for start in dict.fromkeys([*starts, *(each for each in missing if not each)])
            for move, promise in self._promise(start).items()
            for rung, part in _rungs(move, dict(start).get(move))
        ]
        seen = set(map(self._space.settings, self.tried))
        settled = {_moves_of(change) for change in self.tried if self._is_settled(change, most)}
        moved: set[Move] = set()
        for proposal in sorted(proposals, key=lambda each: -each.promise):
            if proposal.move not in moved and _moves_of(proposal.change) not in settled:
                settings = self._space.settings(proposal.change)
                is_new = settings not in seen and len(settings) <= most
                if is_new and self._space.load(proposal.change) is not None:
                    seen.add(settings)
                    moved.add(proposal.move)
                    yield proposal

    def _is_settled(self, change: Change, most: float) -> bool:
        """Other values add nothing: it is met, or it helps only some goals and may not grow."""
        before, after = self.tried[()], self.tried[change]
        pairs = zip(before.shortfalls, after.shortfalls, strict=True)
        ignores_one = any(old and abs(new - old) < _CLEAR * old for old, new in pairs)
        is_partial = ignores_one and after.shortfall < (1 - _CLEAR) * before.shortfall
        return after.met or (is_partial and self.size(change) >= most)

    def _promise(self, start: Change) -> dict[Move, float]:
        if start not in self._promises:
            score = self.tried[start]
            shortfalls = dict(zip(self._bench.goals, score.shortfalls, strict=True))
            found = self._space.steering.promise(shortfalls, score.run)
            if (varied := self._space.varied) is not None:
                by_way = {self._space.way(move): promise for move, promise in found.items()}
                found = {m: by_way.get(self._space.way(m), _LEAST_PROMISE) for m in varied}
            self._promises[start] = found
        return self._promises[start]


def _moves_of(change: Change) -> tuple[Move, ...]:
    return tuple(move for move, _ in change)


def _rungs(move: Move, now: int | None) -> Iterator[tuple[int, float]]:
    """Each value with a part of the move's promise: most for the first, then the far apart."""
    last = len(move.values) - 1
    if now is None:
        parts = {last: 0.15, move.first // 2: 0.2, move.first: 1.0}
    else:
        parts = {(now + last + 1) // 2: 0.4, last: 0.6}
    for rung in range(last, -1, -1):
        if rung != now:
            yield rung, parts.get(rung, 0.03)
