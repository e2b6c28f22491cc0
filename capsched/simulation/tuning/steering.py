"""From the reasons for which a goal was missed to the moves that may help, with their promise."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from capsched.model import reasons
from capsched.simulation.experiments.census import HEARTBEATS
from capsched.simulation.experiments.trials import Run
from capsched.simulation.goals import EVICTIONS, Goal, figures_of
from capsched.simulation.tuning.moves import Move
from capsched.simulation.tuning.tunables import DOWN, UP, Tunables

_Hints = Iterator[tuple[float, list[Move]]]


class Cause(NamedTuple):
    queue: str
    reason: str
    partition: str = ""


def causes(goal: Goal, run: Run) -> dict[Cause, float]:
    """Parts of one, the largest first. Applications that are within the limit count for little."""
    covered = {name: summary for name, summary in run.summaries.items() if goal.covers(summary)}
    faulty = {name for name, summary in covered.items() if goal.is_missed_by(summary)}
    found: defaultdict[Cause, float] = defaultdict(float)
    if goal.measure == EVICTIONS and not faulty:
        for summary in covered.values():
            found[Cause(summary.queue or "", EVICTIONS)] += summary.evictions
    else:
        for (name, reason, partition, has_started), seconds in run.delays.items():
            if name in covered and not (has_started and goal.measure.endswith("wait")):
                figure = max(figures_of(goal.measure, [covered[name]]), default=0)
                weight = 10 if name in faulty else 1 if figure > goal.limit else 0.2
                found[Cause(covered[name].queue or "", reason, partition)] += weight * seconds
    total = sum(found.values())
    return {
        cause: found[cause] / total for cause in sorted(found, key=lambda c: -found[c]) if total
    }


class Steering:
    def __init__(self, tunables: Tunables) -> None:
        self._tunables = tunables

    def promise(self, shortfalls: Mapping[Goal, float], run: Run) -> dict[Move, float]:
        """About 1 for a move that lifts the only limit in the way of every goal that is missed."""
        total = sum(shortfalls.values())
        weights: defaultdict[Cause, float] = defaultdict(float)
        for goal, shortfall in shortfalls.items():
            for cause, part in causes(goal, run).items() if shortfall else ():
                weights[cause] += part * shortfall / total
        use: defaultdict[str, float] = defaultdict(float)
        for queue, seconds in run.use.items():
            for path in self._tunables.lineage(queue):
                use[path] += seconds
        promise: defaultdict[Move, float] = defaultdict(float)
        for cause, weight in Counter(weights).most_common(20):
            for part, moves in self._hints(cause, use):
                for move in moves:
                    promise[move] += weight * part
                for move in self._tunables.defaults(moves):  # adds up over the leaves
                    promise[move] += weight * part * 0.6
        return promise

    def every_move(self, partitions: list[str]) -> list[Move]:
        tunables = self._tunables
        found = [*tunables.preemption(True), *tunables.preemption(False), *tunables.backfill()]
        found += [*tunables.preemption_in_queues(), *tunables.assignments()]
        for leaf in tunables.leaves():
            found += [*tunables.ordering(leaf), *tunables.applications(leaf)]
            found += tunables.parallel_apps(leaf)
            for way in (UP, DOWN):
                found += [*tunables.user_limit_factor(leaf, way), *tunables.user_percent(leaf, way)]
                found += [m for each in partitions for m in tunables.am_percent(leaf, each, way)]
        for path, queue in list(tunables.config.root.walk())[1:]:
            found += [*tunables.priority(path), *tunables.guarantee(path)]
            found += [*tunables.protection(path, True), *tunables.protection(path, False)]
            for partition in filter(queue.shares.__contains__, partitions):
                found += [move for _, move in tunables.transfers(path, partition)]
                for way in (UP, DOWN):
                    found += tunables.maximum(path, partition, way)
                    found += tunables.capacity(path, partition, way)
        return list(dict.fromkeys([*found, *tunables.defaults(found)]))

    def _hints(self, cause: Cause, use: Mapping[str, float]) -> _Hints:
        tunables, (leaf, reason, partition) = self._tunables, cause
        lineage = tunables.lineage(leaf)
        if reason == reasons.USER_LIMIT:
            yield 1.0, tunables.user_limit_factor(leaf, UP)
            yield 0.7, tunables.user_percent(leaf, UP)
            yield 0.1, tunables.ordering(leaf)
            yield from self._more_capacity(cause, use, 0.5)
        elif reason in (reasons.QUEUE_AM_LIMIT, reasons.USER_AM_LIMIT):
            is_of_user = reason == reasons.USER_AM_LIMIT
            yield 1.0, tunables.am_percent(leaf, partition, UP)
            yield 0.6 if is_of_user else 0.25, tunables.user_limit_factor(leaf, UP)
            yield 0.5 if is_of_user else 0.1, tunables.user_percent(leaf, UP)
            yield from ((0.25, tunables.maximum(path, partition, UP)) for path in lineage)
            yield from self._more_capacity(cause, use, 0.4)
        elif reason == reasons.MAX_PARALLEL_APPS:
            yield 1.0, tunables.parallel_apps(leaf)
        elif reason in (reasons.MAX_APPLICATIONS, reasons.USER_MAX_APPLICATIONS):
            yield 1.0, tunables.applications(leaf)
        elif reason == reasons.QUEUE_MAXIMUM:
            yield from ((1.0, tunables.maximum(path, partition, UP)) for path in lineage)
            yield from ((0.3, tunables.guarantee(path)) for path in use if path not in lineage)
            yield from self._other_turns(cause, 0.3)
            yield from self._less_for_rivals(cause, use, 0.2)
        elif reason == reasons.NO_ROOM:
            yield from self._more_capacity(cause, use, 0.6)
            yield from self._other_turns(cause, 0.5)
            yield from self._less_for_rivals(cause, use, 0.7)
            yield 0.1, [*tunables.backfill(), *tunables.assignments()]
        elif reason == HEARTBEATS:
            yield 1.0, tunables.assignments()
        elif reason == EVICTIONS:
            yield from ((1.0, tunables.protection(path, True)) for path in lineage[:1])
            yield from ((0.4, tunables.maximum(path, "", DOWN)) for path in lineage[:1])
            yield 0.5, [*tunables.preemption(False), *tunables.user_limit_factor(leaf, DOWN)]
            yield from self._more_capacity(cause, use, 0.6)

    def _more_capacity(self, cause: Cause, use: Mapping[str, float], weight: float) -> _Hints:
        """The sibling that uses least of what it has is asked first."""
        tunables = self._tunables
        for path in tunables.lineage(cause.queue):
            yield weight, tunables.capacity(path, cause.partition, UP)
            yield weight / 2, tunables.priority(path)
            transfers = sorted(
                tunables.transfers(path, cause.partition),
                key=lambda pair: (
                    use.get(pair[0], 0) / tunables.share(pair[0], cause.partition, 1e-6)
                ),
            )
            for rank, (_, move) in enumerate(transfers[:4]):
                yield weight * 0.6**rank, [move]
            weight *= 0.7

    def _other_turns(self, cause: Cause, weight: float) -> _Hints:
        """For when it waits behind work of its own queue."""
        tunables, (leaf, _, partition) = self._tunables, cause
        yield weight, tunables.ordering(leaf)
        yield weight * 0.8, tunables.user_percent(leaf, DOWN)
        yield (
            weight * 0.4,
            [*tunables.user_limit_factor(leaf, DOWN), *tunables.preemption_in_queues()],
        )
        yield weight * 0.2, tunables.am_percent(leaf, partition, DOWN)

    def _less_for_rivals(self, cause: Cause, use: Mapping[str, float], weight: float) -> _Hints:
        tunables, own = self._tunables, self._tunables.lineage(cause.queue)
        yield weight, tunables.preemption(True)
        rivals = sorted((path for path in use if path not in own), key=lambda path: -use[path])
        for path in rivals[:6]:
            part = weight * use[path] / (use[rivals[0]] or 1)
            yield part * 1.3, tunables.protection(path, False)
            yield part * 0.9, tunables.maximum(path, cause.partition, DOWN)
            yield part * 0.6, tunables.user_limit_factor(path, DOWN)
            yield part * 0.5, tunables.capacity(path, cause.partition, DOWN)
