"""From the reasons for which a goal was missed to the moves that may help, with their promise."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from capsched.model import reasons
from capsched.simulation.experiments.census import HEARTBEATS
from capsched.simulation.experiments.trials import Run
from capsched.simulation.goals import EVICTIONS, Goal, figures_of
from capsched.simulation.tuning.levers import DOWN, UP, Levers
from capsched.simulation.tuning.moves import Move

_Hints = Iterator[tuple[float, list[Move]]]


class Cause(NamedTuple):
    queue: str
    reason: str
    partition: str = ""


def causes(goal: Goal, run: Run) -> dict[Cause, float]:
    """Parts of one, the largest first. Applications that are within the limit count for little."""
    covered = {name: fate for name, fate in run.fates.items() if goal.covers(fate)}
    faulty = {name for name, fate in covered.items() if goal.is_missed_by(fate)}
    found: defaultdict[Cause, float] = defaultdict(float)
    if goal.measure == EVICTIONS and not faulty:
        for fate in covered.values():
            found[Cause(fate.queue or "", EVICTIONS)] += fate.evictions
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
    def __init__(self, levers: Levers) -> None:
        self._levers = levers

    def promise(self, shortfalls: Mapping[Goal, float], run: Run) -> dict[Move, float]:
        """About 1 for a move that lifts the only limit in the way of every goal that is missed."""
        total = sum(shortfalls.values())
        weights: defaultdict[Cause, float] = defaultdict(float)
        for goal, shortfall in shortfalls.items():
            for cause, part in causes(goal, run).items() if shortfall else ():
                weights[cause] += part * shortfall / total
        use: defaultdict[str, float] = defaultdict(float)
        for queue, seconds in run.use.items():
            for path in self._levers.lineage(queue):
                use[path] += seconds
        promise: defaultdict[Move, float] = defaultdict(float)
        for cause, weight in Counter(weights).most_common(20):
            for part, moves in self._hints(cause, use):
                for move in moves:
                    promise[move] += weight * part
                for move in self._levers.defaults(moves):  # adds up over the leaves
                    promise[move] += weight * part * 0.6
        return promise

    def every_move(self, partitions: list[str]) -> list[Move]:
        levers = self._levers
        found = [*levers.preemption(True), *levers.preemption(False), *levers.backfill()]
        found += [*levers.preemption_in_queues(), *levers.assignments()]
        for leaf in levers.leaves():
            found += [*levers.ordering(leaf), *levers.applications(leaf)]
            found += levers.parallel_apps(leaf)
            for way in (UP, DOWN):
                found += [*levers.user_limit_factor(leaf, way), *levers.user_percent(leaf, way)]
                found += [m for each in partitions for m in levers.am_percent(leaf, each, way)]
        for path, queue in list(levers.config.root.walk())[1:]:
            found += [*levers.priority(path), *levers.guarantee(path)]
            found += [*levers.protection(path, True), *levers.protection(path, False)]
            for partition in filter(queue.shares.__contains__, partitions):
                found += [move for _, move in levers.transfers(path, partition)]
                for way in (UP, DOWN):
                    found += levers.maximum(path, partition, way)
                    found += levers.capacity(path, partition, way)
        return list(dict.fromkeys([*found, *levers.defaults(found)]))

    def _hints(self, cause: Cause, use: Mapping[str, float]) -> _Hints:
        levers, (leaf, reason, partition) = self._levers, cause
        lineage = levers.lineage(leaf)
        if reason == reasons.USER_LIMIT:
            yield 1.0, levers.user_limit_factor(leaf, UP)
            yield 0.7, levers.user_percent(leaf, UP)
            yield 0.1, levers.ordering(leaf)
            yield from self._more_capacity(cause, use, 0.5)
        elif reason in (reasons.QUEUE_AM_LIMIT, reasons.USER_AM_LIMIT):
            is_of_user = reason == reasons.USER_AM_LIMIT
            yield 1.0, levers.am_percent(leaf, partition, UP)
            yield 0.6 if is_of_user else 0.25, levers.user_limit_factor(leaf, UP)
            yield 0.5 if is_of_user else 0.1, levers.user_percent(leaf, UP)
            yield from ((0.25, levers.maximum(path, partition, UP)) for path in lineage)
            yield from self._more_capacity(cause, use, 0.4)
        elif reason == reasons.MAX_PARALLEL_APPS:
            yield 1.0, levers.parallel_apps(leaf)
        elif reason in (reasons.MAX_APPLICATIONS, reasons.USER_MAX_APPLICATIONS):
            yield 1.0, levers.applications(leaf)
        elif reason == reasons.QUEUE_MAXIMUM:
            yield from ((1.0, levers.maximum(path, partition, UP)) for path in lineage)
            yield from ((0.3, levers.guarantee(path)) for path in use if path not in lineage)
            yield from self._other_turns(cause, 0.3)
            yield from self._less_for_rivals(cause, use, 0.2)
        elif reason == reasons.NO_ROOM:
            yield from self._more_capacity(cause, use, 0.6)
            yield from self._other_turns(cause, 0.5)
            yield from self._less_for_rivals(cause, use, 0.7)
            yield 0.1, [*levers.backfill(), *levers.assignments()]
        elif reason == HEARTBEATS:
            yield 1.0, levers.assignments()
        elif reason == EVICTIONS:
            yield from ((1.0, levers.protection(path, True)) for path in lineage[:1])
            yield from ((0.4, levers.maximum(path, "", DOWN)) for path in lineage[:1])
            yield 0.5, [*levers.preemption(False), *levers.user_limit_factor(leaf, DOWN)]
            yield from self._more_capacity(cause, use, 0.6)

    def _more_capacity(self, cause: Cause, use: Mapping[str, float], weight: float) -> _Hints:
        """The sibling that uses least of what it has is asked first."""
        levers = self._levers
        for path in levers.lineage(cause.queue):
            yield weight, levers.capacity(path, cause.partition, UP)
            yield weight / 2, levers.priority(path)
            transfers = sorted(
                levers.transfers(path, cause.partition),
                key=lambda pair: use.get(pair[0], 0) / levers.share(pair[0], cause.partition, 1e-6),
            )
            for rank, (_, move) in enumerate(transfers[:4]):
                yield weight * 0.6**rank, [move]
            weight *= 0.7

    def _other_turns(self, cause: Cause, weight: float) -> _Hints:
        """For when it waits behind work of its own queue."""
        levers, (leaf, _, partition) = self._levers, cause
        yield weight, levers.ordering(leaf)
        yield weight * 0.8, levers.user_percent(leaf, DOWN)
        yield weight * 0.4, [*levers.user_limit_factor(leaf, DOWN), *levers.preemption_in_queues()]
        yield weight * 0.2, levers.am_percent(leaf, partition, DOWN)

    def _less_for_rivals(self, cause: Cause, use: Mapping[str, float], weight: float) -> _Hints:
        levers, own = self._levers, self._levers.lineage(cause.queue)
        yield weight, levers.preemption(True)
        rivals = sorted((path for path in use if path not in own), key=lambda path: -use[path])
        for path in rivals[:6]:
            part = weight * use[path] / (use[rivals[0]] or 1)
            yield part * 1.3, levers.protection(path, False)
            yield part * 0.9, levers.maximum(path, cause.partition, DOWN)
            yield part * 0.6, levers.user_limit_factor(path, DOWN)
            yield part * 0.5, levers.capacity(path, cause.partition, DOWN)
