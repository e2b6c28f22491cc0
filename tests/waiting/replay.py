"""Plays jobs to a scheduler, and keeps its own record of what runs where."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from tests.amounts import NOTHING, Amount, plus
from tests.waiting.jobs import Job, whereabouts
from tests.waiting.layout import Layout
from tests.waiting.sites import Site, as_resource

MOST_IDLE_DEADLINES = 200
MOST_WAITING = 16  # a longer line would only make a starved case slow


class Progress:
    """How far one job has got."""

    def __init__(self, job: Job, app) -> None:
        self.job, self.app = job, app
        self.request = app.request(**job.request())
        self.hopeless = job.hopeless  # with the labels as they are now
        self.am_runs = False
        self.running = self.done = 0
        self.started: float | None = None
        self.first_task: float | None = None

    @property
    def pending(self) -> int:
        return self.job.count - self.running - self.done

    @property
    def awaits_am(self) -> bool:
        return self.job.am is not None and not self.am_runs

    @property
    def missing(self) -> int:
        """The members that must start together."""
        return max(self.job.min_member - self.running - self.done, 0)

    @property
    def next_tasks(self) -> int:
        return max(self.missing, 1)

    def wants(self, tasks: int) -> Amount:
        """That many tasks, and its AM if that has yet to start."""
        return plus(self.job.am if self.awaits_am else NOTHING, self.job.size, tasks)


class Replay:
    def __init__(self, site: Site, jobs: Iterable[Job], make: Callable, layout: Layout) -> None:
        self.site, self.scheduler = site, make(site.config)
        self.now = 0.0
        self.free = {node: node.size for node in site.nodes}
        self.used: dict[object, Amount] = defaultdict(lambda: NOTHING)  # by queue, and (leaf, user)
        self.progress: dict[str, Progress] = {}
        self.live: dict[str, Progress] = {}
        self.log: list[tuple[float, str, Job, object]] = []
        self._nodes = {node.name: node for node in site.nodes}
        self._arrivals = iter(jobs)
        self.next_arrival = next(self._arrivals, None)
        self._running: dict[object, tuple] = {}
        self._ends: list[tuple] = []
        self.where = whereabouts(site, layout.places)
        self.objections: list[tuple[str, str]] = []  # to where tasks started
        self.relabelled = -math.inf  # when
        self._changes, self._changes_at = layout.changes, layout.changes_at
        for node in site.nodes:
            place = layout.places.get(node.name, {})
            self.scheduler.add_node(node.name, as_resource(node.size), **place)

    @property
    def next_end(self) -> float:
        while self._ends and self._ends[0][2].id not in self._running:
            heapq.heappop(self._ends)
        return self._ends[0][0] if self._ends else math.inf

    def waiting(self) -> list[Progress]:
        return [progress for progress in self.live.values() if progress.pending]

    def instants(self) -> Iterator[float]:
        """Yields once all that happens at an instant is applied and scheduled."""
        scheduler, idle = self.scheduler, 0
        while self.next_arrival or not all(each.job.hopeless for each in self.live.values()):
            own = min(self.next_end, self.next_arrival.submit if self.next_arrival else math.inf)
            own, deadline = min(own, self._changes_at), scheduler.next_deadline
            self.now = own if deadline is None else min(own, max(deadline, self.now))
            idle = 0 if self.now == own else idle + 1
            if self.now == math.inf or idle > MOST_IDLE_DEADLINES:
                self.now = scheduler.now
                return
            self._ask_again(scheduler.advance(self.now))
            while self.next_end <= self.now:
                self._end(heapq.heappop(self._ends)[2])
            if self._changes_at <= self.now:
                self._relabel()
            while self.next_arrival and self.next_arrival.submit <= self.now:
                if len(self.waiting()) < MOST_WAITING:
                    self._submit(self.next_arrival)
                self.next_arrival = next(self._arrivals, None)
            self.schedule()
            yield self.now

    def schedule(self) -> list:
        containers = self.scheduler.schedule()
        for container in containers:
            progress, is_am = self.live[container.application.name], container.is_am
            entry = self._running[container.id] = (progress, self._nodes[container.node], is_am)
            self._charge(*entry, 1, "starts")
            if progress.started is None:
                progress.started = self.now
            if not is_am:
                self._locate(progress.job, container)
                end = self.now + progress.job.duration
                heapq.heappush(self._ends, (end, len(self.log), container))
                if progress.first_task is None:
                    progress.first_task = self.now
        return containers

    def _locate(self, job: Job, container) -> None:
        where, node = self.where, container.node
        self.objections += where.objections(job.name, node, job.selector, job.together)
        where.started(job.name, container.id, node, job.together)

    def _relabel(self) -> None:
        self._changes_at, self.relabelled = math.inf, self.now
        self.where.labels |= self._changes
        for node, labels in self._changes.items():
            self.scheduler.set_node_labels(node, labels)
        for progress in self.live.values():
            progress.hopeless = progress.job.hopeless

    def _submit(self, job: Job) -> None:
        app = self.scheduler.submit_application(**job.submission())
        self.progress[job.name] = self.live[job.name] = Progress(job, app)
        if job.hopeless_at_first and self._changes_at < math.inf:
            self.live[job.name].hopeless = True

    def _take(self, key: object) -> tuple:
        entry = self._running.pop(key)
        self.where.ended(entry[0].job.name, key)
        return entry

    def _charge(self, progress: Progress, node, is_am: bool, sign: int, verb: str) -> None:
        job, used = progress.job, self.used
        size = job.am if is_am else job.size
        self.free[node] = plus(self.free[node], size, -sign)
        for account in (*job.leaf.lineage, (job.leaf, job.user)):
            used[account] = plus(used[account], size, sign)
        if is_am:
            progress.am_runs = sign > 0
        else:
            progress.running += sign
        self.log.append((self.now, f"AM {verb}" if is_am else f"task {verb}", job, node))

    def _end(self, container) -> None:
        progress, node, _ = self._take(container.id)
        self._charge(progress, node, False, -1, "ends")
        self.scheduler.release(container)
        progress.done += 1
        if progress.done == progress.job.count:
            self._forget(progress, "ends")
            self.scheduler.finish_application(progress.app)
            del self.live[progress.job.name]

    def _forget(self, progress: Progress, verb: str) -> None:
        for key in [key for key, entry in self._running.items() if entry[0] is progress]:
            self._charge(*self._take(key), -1, verb)

    def _ask_again(self, victims: list) -> None:
        """An evicted task starts over, and so does all of a job whose AM is evicted."""
        entries = [self._take(container.id) for container in victims]
        for entry in entries:
            self._charge(*entry, -1, "is evicted")
        for progress in dict.fromkeys(entry[0] for entry in entries):
            if progress.awaits_am:
                self._forget(progress, "is evicted")
                self.scheduler.retry_application(progress.app)
                progress.done, progress.request = 0, progress.app.request(**progress.job.request())
            else:
                progress.request.update(progress.pending)
