"""The event loop. Time jumps from one instant at which something happens to the next.

At each instant: tasks that end, then the scheduler's own deadlines, then the workload's happenings
in file order, and only then scheduling.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Final, assert_never

from capsched import (
    Application,
    CapacityScheduler,
    Container,
    Event,
    InputError,
    InvalidCall,
    Problem,
    Reason,
    SchedulerConfig,
    SubmissionRejected,
    arguments,
)
from capsched.model.quantity import format_time
from capsched.simulation.advice import advise
from capsched.simulation.agenda import Agenda
from capsched.simulation.fragmentation import Fragmentation
from capsched.simulation.heartbeats import Heartbeats
from capsched.simulation.master import Master
from capsched.simulation.records import Ledger, Record
from capsched.simulation.times import instant
from capsched.simulation.workload import (
    AddNode,
    Happening,
    KillApplication,
    MoveApplication,
    Node,
    RelabelNode,
    RemoveNode,
    ResizeNode,
    Submission,
    Workload,
)

# Hadoop's preemption policy can evict and restart the same tasks for ever.
MAX_FRUITLESS_STEPS: Final = 1000
SHORTEST_HEARTBEAT: Final = 0.001


class Simulation:
    """A workload on a scheduler. Between calls of `step` or `run`, look at `scheduler` freely.

    With `heartbeat`, each node reports once in that many seconds and gets what Hadoop would give
    it. Without, all that can be placed is placed at once.
    """

    def __init__(
        self, config: SchedulerConfig, workload: Workload, *, heartbeat: float | None = None
    ) -> None:
        if heartbeat is not None:
            heartbeat = arguments.seconds("heartbeat", heartbeat, SHORTEST_HEARTBEAT)
        self.workload = workload
        self.heartbeat = heartbeat
        self.scheduler = CapacityScheduler(config)
        self.ledger = Ledger(workload.resource_names)
        self.fragmentation = Fragmentation(self.scheduler, workload)
        self.warnings = advise(config, workload, heartbeat)
        self.goes_in_circles = False
        self._records: dict[str, Record] = {}
        self._masters: dict[str, Master] = {}
        self._agenda = Agenda(workload.timeline)
        self._events: deque[Event] = deque()
        self._watchers: list[Callable[[float], None]] = []
        self._path_of = cache(self._find_path)
        self._last_progress = 0.0
        self._fruitless_steps = 0
        self._heartbeats = None
        if heartbeat is not None:
            added = [each.node for each in workload.timeline if isinstance(each, AddNode)]
            names = list(dict.fromkeys(node.name for node in (*workload.nodes, *added)))
            self._heartbeats = Heartbeats(self.scheduler._engine, names, heartbeat)
        self.scheduler.subscribe(self._events.append)
        for node in workload.nodes:
            self._add_node(node)

    @property
    def now(self) -> float:
        return self.scheduler.now

    @property
    def submitted(self) -> int:
        return len(self._records)

    @property
    def ended(self) -> int:
        """How many applications have finished, or were rejected or killed."""
        return len(self._records) - len(self._masters)

    def application(self, name: str) -> Application | None:
        """The scheduler's handle, while the application is waiting or running."""
        master = self._masters.get(name)
        return master.application if master else None

    def records(self) -> list[Record]:
        """Every application submitted so far, in that order."""
        for name, master in self._masters.items():
            self._records[name].copy_from(master.application)
        return list(self._records.values())

    def watch(self, callback: Callable[[float], None]) -> None:
        """Call `callback(later)` before the clock moves: the present state lasts until `later`."""
        self._watchers.append(callback)

    def run(self, until: float | None = None) -> None:
        """Run up to and including the time `until`, or until nothing more can happen."""
        while self.step(until):
            pass

    def step(self, until: float | None = None) -> bool:
        """Play the next instant. If none is left by `until`, move the clock there and say False."""
        deadline = self.scheduler.next_deadline
        times = (self._agenda.next_time, deadline)
        now = min((time for time in times if time is not None), default=None)
        is_heartbeat = False
        if self._heartbeats is not None:
            last = math.inf if until is None else math.nextafter(until, math.inf)
            beat = self._heartbeats.next_time(last if now is None else min(now, last))
            now, is_heartbeat = (now, False) if beat == math.inf else (beat, True)
        if until is not None and (now is None or now > until):
            self._announce(until, until)
            self.scheduler.advance(max(until, self.now))
            return False
        if now is None or (until is None and not is_heartbeat and self._gives_up()):
            return False
        self._fruitless_steps += not is_heartbeat
        self._announce(now, until)
        if now == deadline:
            self._finish_tasks_before_deadline(now)
        self.scheduler.advance(max(now, self.now))
        self._react()
        for container in self._agenda.ending_tasks(self.now):
            self._finish_task(container)
        if self._heartbeats is not None:  # Hadoop's monitor runs at its time, with work or without
            self.scheduler.advance(self.now)
            self.scheduler._engine.monitor.close_round()
            self._react()
        for happening in self._agenda.happenings(self.now):
            self._apply(happening)
            self._react()
            self._note_progress()
        if self._heartbeats is None:
            self.scheduler.schedule()
        while self._heartbeats is not None and self._heartbeats.beat():
            self.scheduler._subscribers.deliver()
            self._react()
        self._react()
        return True

    def _announce(self, later: float, until: float | None) -> None:
        if later > self.now:
            self.fragmentation.note(later, until, len(self._masters))
            for watcher in self._watchers:
                watcher(later)

    def _finish_tasks_before_deadline(self, deadline: float) -> None:
        """Work that is complete is neither preempted nor killed for its lifetime.

        Reaching a deadline acts on it, so the clock stops at the last float before.
        """
        for container in self._agenda.ending_tasks(deadline):
            if (just_before := math.nextafter(deadline, 0)) > self.now:
                self.scheduler.advance(just_before)
            self._finish_task(container)

    def _note_progress(self) -> None:
        self._last_progress = self.now
        self._fruitless_steps = 0

    def _gives_up(self) -> bool:
        if self._fruitless_steps < MAX_FRUITLESS_STEPS:
            return False
        since = self._last_progress
        self._note_progress()
        if self._agenda.has_happenings or self._agenda.has_task_running_since(since):
            return False
        message = (
            f"stopped at {format_time(self.now)}: preemption has gone on since "
            f"{format_time(since)} and no task has finished; --until runs for longer"
        )
        self.warnings.append(Problem("never-settles", message))
        self.goes_in_circles = True
        return True

    def _apply(self, happening: Happening) -> None:
        match happening:
            case Submission():
                self._submit(happening)
            case AddNode(node=node):
                self._add_node(node)
            case ResizeNode(node=name, resource=resource):
                self.scheduler.resize_node(name, resource)
            case RelabelNode(node=name, labels=labels):
                self.scheduler.set_node_labels(name, labels)
            case RemoveNode(node=name):
                self.scheduler.remove_node(name)
            case KillApplication(application=name):
                if application := self.application(name):
                    self.scheduler.kill_application(application)
            case MoveApplication():
                self._move(happening)
            case _:
                assert_never(happening)

    def _add_node(self, node: Node) -> None:
        self.scheduler.add_node(
            node.name, node.resource, rack=node.rack, partition=node.partition, labels=node.labels
        )

    def _submit(self, submission: Submission) -> None:
        self._records[submission.name] = Record(submission, "waiting", submission.queue)
        try:
            application = self.scheduler.submit_application(
                name=submission.name,
                user=submission.user,
                groups=submission.groups,
                queue=submission.queue,
                priority=submission.priority,
                am=submission.am,
                am_partition=submission.am_partition,
                lifetime=submission.lifetime,
                min_member=submission.min_member,
                together=submission.together,
                prefer_together=submission.prefer_together,
            )
            master = self._masters[submission.name] = Master(application, submission.tasks)
            master.ask()
        except SubmissionRejected as rejection:
            self._reject(submission.name, rejection.reason)
        except InvalidCall as error:
            problem = Problem("bad-value", f"{submission.name}: {error}", submission.source)
            raise InputError([problem]) from None

    def _reject(self, name: str, reason: Reason) -> None:
        if application := self.application(name):
            self.scheduler.kill_application(application)
            self._retire(application)
        record = self._records[name]
        record.state, record.refusal, record.finished = "rejected", reason, None
        record.queue = self._path_of(record.queue)

    def _find_path(self, queue: str | None) -> str | None:
        """The full path, so that a queue's statistics count the applications that it refused."""
        try:
            return self.scheduler.queue(queue).path if queue else None
        except InvalidCall:
            return queue

    def _move(self, move: MoveApplication) -> None:
        if application := self.application(move.application):
            try:
                self.scheduler.move_application(application, move.queue)
            except (SubmissionRejected, InvalidCall) as refusal:
                message = f"{move.application} stays in {application.queue}: {refusal}"
                self.warnings.append(Problem("move-refused", message, move.source))

    def _finish_task(self, container: Container) -> None:
        master = self._masters[container.application.name]
        self.scheduler.release(container)
        if master.finish(container):
            self.scheduler.finish_application(master.application)
        self._react()
        self._note_progress()

    def _react(self) -> None:
        """Answer what the scheduler has reported, and what those answers cause in turn."""
        while self._events:
            event = self._events.popleft()
            if event.container is not None:
                if event.kind == "allocated":
                    self._container_started(event.container)
                elif event.kind in ("released", "lost", "preempted"):
                    self._container_ended(event.container, evicted=event.kind == "preempted")
            elif event.application is not None and event.kind in ("finished", "killed"):
                self._retire(event.application)

    def _container_started(self, container: Container) -> None:
        if not container.is_am:
            name = container.application.name
            if self._records[name].first_task is None:
                self._records[name].first_task = self.now
            duration = self._masters[name].start(container)
            if duration is not None:
                self._agenda.expect_end(container, instant(self.now + duration))

    def _container_ended(self, container: Container, *, evicted: bool) -> None:
        application = container.application
        record = self._records[application.name]
        record.use = self.ledger.add(record.use, container, self.now)
        if application.state in ("finished", "killed"):
            return
        master = self._masters[application.name]
        if container.is_am:
            for task in master.abandon_attempt():
                self._lose(record, task, evicted)
            self._retry(master)
        elif master.interrupt(container):
            self._lose(record, container, evicted)

    def _lose(self, record: Record, task: Container, evicted: bool) -> None:
        record.lost = self.ledger.add(record.lost, task, self.now)
        if evicted:
            record.lost_to_preemption = self.ledger.add(record.lost_to_preemption, task, self.now)

    def _retry(self, master: Master) -> None:
        for task in master.application.containers:
            if task.running:
                self.scheduler.release(task, done=False)
        # There is none to keep, but so a gang's finished members still count as done.
        self.scheduler.retry_application(master.application, keep_containers=True)
        try:
            master.ask()
        except SubmissionRejected as rejection:  # it may have moved to a stricter queue
            self._reject(master.application.name, rejection.reason)

    def _retire(self, application: Application) -> None:
        if self._masters.pop(application.name, None):
            self._records[application.name].copy_from(application)
