"""One judge for each rule on where tasks go, by brute force."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from capsched import CapacityScheduler
from tests.amounts import Amount, dominant, fits, how_many, plus, total
from tests.placement.cases import Case, Task, Turn
from tests.placement.whereabouts import ONE_DOMAIN, SELECTED
from tests.verdicts import Verdict

PROMISES = (
    (ENDS := "no-hang-or-error"),
    SELECTED,
    ONE_DOMAIN,
    (STARTS := "starts-what-fits"),
    (TIGHTEST := "tightest-domain"),
    (FEWEST := "fewest-domains"),
    (EMPTIEST := "spread-takes-the-emptiest"),
    (HOLDS_NOTHING := "unmatched-holds-nothing"),
    (SAYS_SO := "unmatched-says-so"),
)


def judge(seed: int, make: Callable = CapacityScheduler) -> Verdict:
    verdict = Verdict()
    with verdict.unless_it_ends(ENDS):
        _watch(Case(seed, make), verdict)
    return verdict


def story(seed: int) -> Iterator[str]:
    _watch(case := Case(seed, CapacityScheduler), Verdict())
    return iter(case.log)


def _watch(case: Case, verdict: Verdict) -> None:
    for turn in case.turns():
        for promise, how in turn.objections:
            verdict.breach(promise, how)
        hearing = Hearing(case, turn, verdict.reached)
        for promise, complaints in [
            (STARTS, hearing.left_waiting()),
            (TIGHTEST, hearing.looser_than_need_be()),
            (FEWEST, hearing.scattered()),
            (EMPTIEST, hearing.not_spread()),
            (HOLDS_NOTHING, held_in_vain(case)),
            (SAYS_SO, not_told(case, verdict.reached)),
        ]:
            for complaint in complaints:
                verdict.breach(promise, complaint)
    case.scheduler.validate()


class Hearing:
    """Of one turn, against the room that it found."""

    def __init__(self, case: Case, turn: Turn, reached: set[str]) -> None:
        self.case, self.turn, self.job, self.reached = case, turn, turn.job, reached
        self.nodes = [node for _, node in turn.started]
        self.task = turn.tasks[0]
        self.are_alike = all(task == self.task for task in turn.tasks)

    def _selected(self, task: Task, area: list[str]) -> list[str]:
        return [node for node in area if self.case.where.matches(node, task.selector)]

    def _slots(self, task: Task, area: list[str]) -> int:
        return sum(how_many(task.size, self.turn.free[n]) for n in self._selected(task, area))

    def _packs(self, tasks: list[Task], free: dict[str, Amount]) -> bool:
        return not tasks or any(
            self._packs(tasks[1:], free | {node: plus(free[node], tasks[0].size, -1)})
            for node in self._selected(tasks[0], list(free))
            if fits(tasks[0].size, free[node])
        )

    def _most_in(self, area: list[str]) -> int:
        """Tasks that differ are a whole gang."""
        tasks = self.turn.tasks
        if not self.are_alike:
            return len(tasks) * self._packs(tasks, {node: self.turn.free[node] for node in area})
        most = min(self._slots(self.task, area), len(tasks))
        return most if most >= self.turn.least else 0

    def _chosen(self) -> list[list[str]]:
        return [area for area in self.turn.areas if set(self.nodes[:1]) <= set(area)]

    def left_waiting(self) -> Iterator[str]:
        """In the domain that it chose, or in any if it chose none. A preference waits for none."""
        most = max(map(self._most_in, self._chosen()), default=0)
        if self.job.together and not most and self._most_in(list(self.turn.free)):
            self.reached.add("waits for a domain" if self.turn.is_first else "stays in its domain")
        if len(self.nodes) < most:
            yield f"{self.job} starts {len(self.nodes)} tasks, and {most} fit"

    def _measures(self, area: list[str]) -> tuple[int, ...]:
        free, tasks = self.turn.free, self.turn.tasks
        usable = {node for task in tasks for node in self._selected(task, area)}
        slots = [self._slots(task, area) for task in tasks]
        return *slots, *total(free[node] for node in area), *total(free[node] for node in usable)

    def looser_than_need_be(self) -> Iterator[str]:
        """A domain is surely tighter if it holds fewer of each task and has no more of anything."""
        tasks = len(self.turn.tasks)
        roomy = [area for area in self.turn.areas if self._most_in(area) == tasks]
        if not (self.job.together and self.nodes and roomy and self._chosen()):
            return
        (chosen,) = self._chosen()
        if chosen not in roomy:
            yield f"{self.job} goes to {chosen}, and {roomy[0]} has room for all its tasks"
            return
        for area in roomy:
            pairs = list(zip(self._measures(area), self._measures(chosen), strict=True))
            if area is not chosen:
                self.reached.add("choice of domains")
            if all(a < b for a, b in pairs[:tasks]) and all(a <= b for a, b in pairs):
                yield f"{self.job} goes to {chosen}, and {area} is tighter"

    def scattered(self) -> Iterator[str]:
        """A node in no domain counts as one, but need not be used to save a domain."""
        where, key = self.case.where, self.job.prefer_together
        if not (key and self.nodes and self.are_alike and self.turn.is_first):
            return
        used = {where.domain(node, key) or node for node in self.nodes}
        slots = {at: self._slots(self.task, area) for at, area in where.domains(key).items()}
        if len(used) > 1:
            self.reached.add("several domains")
        for fewer in itertools.combinations(slots, min(len(used) - 1, len(slots))):
            if sum(slots[at] for at in fewer) >= len(self.nodes):
                yield f"{self.job} uses {sorted(used)}, and {fewer} would do"

    def not_spread(self) -> Iterator[str]:
        job, sizes, free = self.job, self.case.sizes, dict(self.turn.free)
        if self.case.placement != "spread" or job.min_member or job.together or job.prefer_together:
            return
        for task, chosen in self.turn.started:
            shares = {
                node: dominant(plus(sizes[node], free[node], -1), sizes[node])
                for node in self._selected(task, list(free))
                if fits(task.size, free[node])
            }
            if shares.get(chosen, 0) > min(shares.values(), default=0) + 1e-6:
                yield f"{job} goes to {chosen}, and the shares in use are {shares}"
            free[chosen] = plus(free[chosen], task.size, -1)


def held_in_vain(case: Case) -> Iterator[str]:
    keepers = {each.application.name for each in case.scheduler.reservations()}
    for job, selector in case.unmatched:
        if job.app.containers or job.name in keepers:
            yield f"no node matches {selector}, and {job} holds containers or room"


def not_told(case: Case, reached: set[str]) -> Iterator[str]:
    """The message must name a label that is asked for."""
    for job, selector in case.unmatched[-1:]:
        reached.add("selector matches nothing")
        reason = job.app.reason
        if not (reason and reason.code == "no-room" and any(k in reason.message for k in selector)):
            yield f"no node matches {selector}, and {job} is told: {reason}"
