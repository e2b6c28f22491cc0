"""Seeded clusters with one queue and no limits, so that only the choice of nodes is at stake.

Jobs ask one at a time and withdraw what does not start, so no room is rightly kept for another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from random import Random

from capsched import load_config
from tests.amounts import Amount, plus
from tests.placement.choices import Choices
from tests.placement.whereabouts import Selector, Whereabouts
from tests.waiting.sites import as_amount, as_resource

MOVES = 10
NODES = [(4, 8, 2), (8, 8, 4), (8, 16, 4), (6, 12, 0)]
TASKS = [(1, 1, 0), (2, 2, 1), (1, 4, 1), (4, 4, 2), (3, 2, 0), (2, 6, 0)]
AM = (1, 1, 0)


@cache
def config(placement: str | None, for_the_queue: bool, backfill: bool):
    queue = {"capacity": 100, "user-limit-factor": -1, "maximum-am-resource-percent": 1}
    file = {
        "resource-calculator": "dominant",
        "maximum-allocation": {"memory": "64Gi", "vcores": 64},
        "backfill": backfill,
        "queues": {"q": queue},
    }
    if placement:
        file["placement"] = placement
    if placement and for_the_queue:
        queue["placement"] = placement
        file["placement"] = "pack" if placement == "spread" else "spread"
    return load_config(file)


@dataclass(frozen=True)
class Task:
    size: Amount
    selector: Selector | None


@dataclass(eq=False)
class Job:
    name: str
    min_member: int
    together: str | None = None
    prefer_together: str | None = None
    app: object = field(default=None, repr=False)


@dataclass
class Turn:
    """What one job asked for, what it found, and which of its tasks started where."""

    job: Job
    tasks: list[Task]
    least: int
    is_first: bool
    free: dict[str, Amount]
    areas: list[list[str]]
    started: list[tuple[Task, str]] = field(default_factory=list)
    objections: list[tuple[str, str]] = field(default_factory=list)


class Case:
    def __init__(self, seed: int, make: Callable) -> None:
        dice = self._dice = Random(f"nodes {seed}")
        self._choices = Choices(dice)
        self.placement = dice.choice(["pack", "spread", None])
        settings = self.placement, dice.random() < 0.3, dice.random() < 0.5
        self.scheduler, self.where = make(config(*settings)), Whereabouts()
        self.log = ["placement {}, of the queue alone {}, backfill {}".format(*settings)]
        self.sizes: dict[str, Amount] = {}
        self._kinds = dice.sample(NODES, dice.randint(1, 3))
        for number in range(dice.randint(3, 9)):
            self._add_node(f"n{number}")
        self.free = dict(self.sizes)
        self.jobs: list[Job] = []
        self.unmatched: list[tuple[Job, Selector]] = []  # these are left waiting
        self._running: list = []

    def turns(self) -> Iterator[Turn]:
        dice = self._dice
        for _ in range(MOVES):
            for _ in range(min(dice.choice([0, 0, 1, 4]), len(self._running))):
                self._release(self._running.pop(dice.randrange(len(self._running))))
            if dice.random() < 0.2:
                self._relabel(dice.choice(list(self.sizes)))
            loose = [job for job in self.jobs if job.app.running and not job.min_member]
            if loose and dice.random() < 0.25:
                yield from self._ask(dice.choice(loose), [self._task()] * dice.randint(1, 3), False)
            else:
                yield from self._submit()

    def _add_node(self, name: str) -> None:
        place = {"rack": f"/r{self._dice.randrange(4)}", "labels": self._choices.labels()}
        size = self.sizes[name] = self._dice.choice(self._kinds)
        self.scheduler.add_node(name, as_resource(size), **place)
        self.where.add_node(name, **place)
        self.log.append(f"{name} has {size}, {place}")

    def _relabel(self, node: str) -> None:
        for job, _ in self.unmatched:
            for request in job.app.requests:
                request.update(0)
            if job.app.am and not job.app.containers:
                self.scheduler.finish_application(job.app)
        self.unmatched.clear()
        labels = self.where.labels[node] = self._choices.labels()
        self.scheduler.set_node_labels(node, labels)
        self.log.append(f"those left waiting withdraw, and {node} gets {labels}")

    def _release(self, container) -> None:
        self.scheduler.release(container)
        self.free[container.node] = plus(self.free[container.node], as_amount(container.resource))
        self.where.ended(container.application.name, container.id)
        self.log.append(f"a task of {container.application.name} ends on {container.node}")

    def _task(self) -> Task:
        return Task(self._dice.choice(TASKS), self._choices.selector())

    def _submit(self) -> Iterator[Turn]:
        dice, topology = self._dice, self._choices.topology()
        tasks = [self._task()] * dice.randint(1, 6)
        least = dice.choice([0, dice.randint(1, len(tasks)), len(tasks)])
        if dice.random() < 0.15:
            tasks = tasks[:2] + [self._task()] * dice.randint(1, 2)
            least = len(tasks)
        job = Job(f"job{len(self.jobs)}", least, **topology)
        self.jobs.append(job)
        am = as_resource(AM) if least and self._unmatched(tasks) and dice.random() < 0.5 else None
        job.app = self.scheduler.submit_application(
            name=job.name, user="u", queue="q", min_member=least, am=am, **topology
        )
        yield from self._ask(job, tasks, True)

    def _unmatched(self, tasks: list[Task]) -> Selector | None:
        for task in tasks:
            if not any(self.where.matches(node, task.selector) for node in self.sizes):
                return task.selector
        return None

    def _ask(self, job: Job, tasks: list[Task], is_first: bool) -> Iterator[Turn]:
        where, asked = self.where, {}
        areas = where.areas(job.name, job.together)
        turn = Turn(job, tasks, max(job.min_member, 1), is_first, dict(self.free), areas)
        self.log.append(f"free: {self.free}")
        for task in [task for at, task in enumerate(tasks) if task not in tasks[:at]]:
            size, count = as_resource(task.size), tasks.count(task)
            asked[job.app.request(size, count, selector=task.selector)] = task
            self.log.append(f"{job} asks for {count} × {task}")
        for container in self.scheduler.schedule():
            node, size = container.node, as_amount(container.resource)
            self.free[node] = plus(self.free[node], size, -1)
            self._running.append(container)
            self.log.append(f"    {container.application.name} gets {size} on {node}")
            if task := asked.get(container.request):
                turn.started.append((task, node))
                turn.objections += where.objections(job.name, node, task.selector, job.together)
                where.started(job.name, container.id, node, job.together)
        if is_first and (selector := self._unmatched(tasks)):
            self.unmatched.append((job, selector))
            yield turn
            return
        yield turn
        for request in asked:
            request.update(0)
