"""`size`: grow the cluster until the goals are met, then take nodes away while they still are."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations_with_replacement, islice, pairwise, product
from typing import Final

from capsched import SchedulerConfig
from capsched.simulation.experiments.kinds import kinds
from capsched.simulation.experiments.repeats import shift_seeds
from capsched.simulation.experiments.trials import Run, Trial
from capsched.simulation.experiments.workers import Workers
from capsched.simulation.goals import Goal, Reading, figures_of, summed_up
from capsched.simulation.tuning import scores
from capsched.simulation.tuning.answers import Checked, Point, Sizing
from capsched.simulation.tuning.budget import SHIFTS, Budget, Effort
from capsched.simulation.workload import MAX_NODES

NEIGHBOURS: Final = 6  # smaller clusters that are tried where there are too many to try all
SWEPT: Final = 10_000  # applications, in all the runs of a sweep; a backlog makes them slow
FUTILE_DOUBLINGS: Final = 4
CURVE: Final = (0.6, 0.8, 0.9, 1.1, 1.25, 1.5)  # times the answer

Counts = tuple[int, ...]  # of each kind


def size(
    config: SchedulerConfig,
    goals: Sequence[Goal],
    workers: Workers,
    heartbeat: float | None,
    effort: Effort,
) -> Sizing:
    sizer = _Sizer(config, goals, workers, heartbeat, effort)
    with sizer.budget.until_stopped():
        sizer.work()
    return sizer.answer()


class _Sizer:
    def __init__(
        self,
        config: SchedulerConfig,
        goals: Sequence[Goal],
        workers: Workers,
        heartbeat: float | None,
        effort: Effort,
    ) -> None:
        self.budget = Budget(workers, effort)
        self._config, self._goals, self._heartbeat = config, goals, heartbeat
        self._workload = workers.workload
        self._kinds = kinds(self._workload)
        self._today = tuple(map(len, self._kinds.values()))
        self._shifts = shift_seeds(effort.seed, SHIFTS)
        self._runs: dict[Counts, Run] = {}
        self._readings: dict[Counts, tuple[Reading, ...]] = {}
        self._shortfalls: dict[Counts, float] = {}
        self._shifted: dict[Counts, list[tuple[Reading, ...]]] = {}
        self._is_exhaustive = False
        self._most_swept = effort.runs or SWEPT // max(len(self._workload.submissions), 1)

    def work(self) -> None:
        budget = self.budget
        self._try([self._today])
        is_done = False
        with budget.keeping(min(2 * SHIFTS, budget.left // 4)):
            self._grow()
            if self._is_met(self._best()):
                self._shrink()
            is_done = True
        if not is_done:
            budget.stopped = budget.stopped or "runs"
        if self._is_met(best := self._best()):
            with budget.keeping(0):
                self._steady(best)
                self._try([_times(best, factor) for factor in CURVE][: budget.left])

    def _grow(self) -> None:
        """Limits that are parts of the cluster grow with it, so a lull may yet end."""
        submissions = self._workload.submissions
        widest = max((sum(group.count for group in each.tasks) for each in submissions), default=0)
        is_hopeless = scores.out_of_reach(self._goals, self._workload, self._runs[self._today])
        counts, futile = self._today, 0
        while not self._is_met(counts) and 0 < 2 * sum(counts) <= MAX_NODES:
            is_large = is_hopeless or sum(counts) >= widest
            if futile >= (1 if is_hopeless else FUTILE_DOUBLINGS) and is_large:
                return
            least = min(self._shortfalls.values())
            self._try([counts := _times(counts, 2)])
            futile = 0 if self._shortfalls[counts] < 0.98 * least else futile + 1

    def _shrink(self) -> None:
        whole, steps = self._best(), max(self._best())
        self._bisect(steps, lambda step: _times(whole, step / steps))
        while True:
            for kind in range(len(self._kinds)):
                self._lower(kind)
            best = self._best()
            untried = (each for each in self._smaller(best) if each not in self._runs)
            most = min(self.budget.left, self._most_swept)
            smaller = list(islice(untried, most + 1))
            if len(smaller) <= most:
                self._sweep(smaller)
                return
            self._try(self._neighbours(best))
            if self._best() == best:
                return

    def _lower(self, kind: int) -> None:
        best = self._best()
        self._bisect(best[kind], lambda count: (*best[:kind], count, *best[kind + 1 :]))

    def _bisect(self, met: int, counts: Callable[[int], Counts]) -> None:
        known = [step for step in range(met) if counts(step) in self._runs]
        met = next((step for step in known if self._is_met(counts(step))), met)
        missed = max((step for step in known if step < met), default=-1)
        while met - missed > 1:
            middle = (missed + met) // 2
            self._try([counts(middle)])
            missed, met = (missed, middle) if self._is_met(counts(middle)) else (middle, met)

    def _sweep(self, smaller: Sequence[Counts]) -> None:
        """More nodes can make a wait longer, so only trying all of them settles it."""
        for total in sorted(set(map(sum, smaller))):
            if total <= sum(self._best()):
                self._try([counts for counts in smaller if sum(counts) == total])
        self._is_exhaustive = True

    def _smaller(self, best: Counts) -> Iterator[Counts]:
        for total in range(1, sum(best) + 1):
            for counts in _splits(total, len(best)):
                if self._bulk(counts) < self._bulk(best):
                    yield counts

    def _neighbours(self, best: Counts) -> list[Counts]:
        """A few nodes fewer of one kind, perhaps for half as many more of another."""
        found = []
        for fewer in range(1, NEIGHBOURS + 1):
            for giver, taker in product(range(len(best)), repeat=2):
                counts = list(best)
                counts[giver] -= fewer
                counts[taker] += fewer - 1 if taker != giver else 0
                if counts[giver] >= 0 and tuple(counts) not in self._runs:
                    found.append(tuple(counts))
        return list(dict.fromkeys(found))[: NEIGHBOURS * len(best)]

    def _steady(self, best: Counts) -> None:
        """Add nodes until the goals hold in the runs with shifts too."""
        for factor in (1, 1.02, 1.05, 1.1, 1.25, 1.5):
            counts = _times(best, factor)
            self._try([counts])
            if self._is_met(counts) and counts not in self._shifted:
                runs = self.budget.play([self._trial(counts, shift) for shift in self._shifts])
                self._shifted[counts] = [self._read(run) for run in runs]
                if self._is_steady(counts):
                    return

    def _is_steady(self, counts: Counts) -> bool:
        return all(each.met for readings in self._shifted[counts] for each in readings)

    def _try(self, clusters: Iterable[Counts]) -> None:
        new = [each for each in dict.fromkeys(clusters) if each not in self._runs]
        new = [each for each in new if each == self._today or 0 < sum(each) <= MAX_NODES]
        for counts, run in zip(new, self.budget.play([*map(self._trial, new)]), strict=True):
            today = self._runs.get(self._today, run)
            readings = self._read(run)
            dropped = sum(
                f.dropped and not today.summaries[n].dropped for n, f in run.summaries.items()
            )
            self._runs[counts], self._readings[counts] = run, readings
            shortfall = sum(map(scores.shortfall, readings))
            self._shortfalls[counts] = shortfall + scores.for_dropping(dropped)
            if self._is_met(best := self._best()):
                self.budget.note = f"{sum(best):,} nodes meet the goals"

    def _trial(self, counts: Counts, shift: int | None = None) -> Trial:
        nodes = self._named(counts)
        return Trial(self._config, self._heartbeat, shift, counts=nodes, asks_why=shift is None)

    def _read(self, run: Run) -> tuple[Reading, ...]:
        return tuple(goal.read(run.summaries) for goal in self._goals)

    def _named(self, counts: Counts) -> dict[str, int]:
        return dict(zip(self._kinds, counts, strict=True))

    def _is_met(self, counts: Counts) -> bool:
        return self._shortfalls.get(counts) == 0

    def _bulk(self, counts: Counts) -> tuple[float, ...]:
        """The fewest nodes are best, and then the least of devices, memory and cores."""
        sizes = [nodes[0].resource for nodes in self._kinds.values()]
        memory, cores, *devices = self._workload.resource_names
        amounts = (
            sum(count * size[name] for count, size in zip(counts, sizes, strict=True))
            for name in (*devices, memory, cores)
        )
        return sum(counts), *amounts

    def _best(self) -> Counts:
        """If none meets the goals, the smallest of those that come about as near as any."""
        least = min(self._shortfalls.values())
        near = (counts for counts, each in self._shortfalls.items() if each <= 1.02 * least)
        return min(near, key=self._bulk)

    def answer(self) -> Sizing:
        best = self._best()
        before, after = self._readings[self._today], self._readings[best]
        shifted = self._shifted.get(best, [])
        steady = next(filter(self._is_steady, self._shifted), None)
        by_total: dict[int, Counts] = {}
        for counts in sorted(self._shortfalls, key=lambda c: (self._shortfalls[c], self._bulk(c))):
            by_total.setdefault(sum(counts), counts)
        largest = max(self._shortfalls, key=sum) if not self._is_met(best) else best
        return Sizing(
            today=self._named(self._today),
            nodes=self._named(best),
            steady_nodes=self._named(steady) if steady else None,
            goals=tuple(
                Checked(old, new, tuple(each[index] for each in shifted))
                for index, (old, new) in enumerate(zip(before, after, strict=True))
            ),
            binds=tuple(scores.binds(self._goals, self._workload, self._runs[largest])),
            curve=tuple(self._point(by_total[total]) for total in sorted(by_total)),
            is_exhaustive=self._is_exhaustive,
            runs=self.budget.runs,
            stopped=self.budget.stopped,
        )

    def _point(self, counts: Counts) -> Point:
        waits = figures_of("mean-wait", self._runs[counts].summaries.values())
        mean, p95 = summed_up("mean-wait", waits), summed_up("p95-wait", waits)
        return Point(self._named(counts), self._readings[counts], mean, p95, self._is_met(counts))


def _times(counts: Counts, factor: float) -> Counts:
    return tuple(math.ceil(round(count * factor, 6)) for count in counts)


def _splits(total: int, parts: int) -> Iterator[Counts]:
    """Each way to write `total` as a sum of so many counts."""
    for bars in combinations_with_replacement(range(total + 1), parts - 1):
        yield tuple(after - before for before, after in pairwise((0, *bars, total)))
