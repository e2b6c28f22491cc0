"""A workload on a scheduler: what it is told, and what can be asked of the run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, assert_never

from capsched import (
    Application,
    CapacityScheduler,
    InputError,
    InvalidCall,
    Problem,
    SchedulerConfig,
    SubmissionRejected,
    arguments,
)
from capsched.model.quantity import format_time
from capsched.simulation.advice import advise
from capsched.simulation.agenda import Agenda
from capsched.simulation.fragmentation import Fragmentation
from capsched.simulation.heartbeats import Heartbeats
from capsched.simulation.instants import Instants
from capsched.simulation.master import Master
from capsched.simulation.masters import Masters, reject
from capsched.simulation.records import Ledger, Record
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
        engine, agenda = self.scheduler._engine, Agenda(workload.timeline)
        self._masters = Masters(
            engine, self.scheduler._subscribers, agenda, self.ledger, self.warnings
        )
        self._instants = Instants(engine, agenda, self._masters, self.fragmentation, self._apply)
        if heartbeat is not None:
            added = [each.node for each in workload.timeline if isinstance(each, AddNode)]
            names = list(dict.fromkeys(node.name for node in (*workload.nodes, *added)))
            self._instants.heartbeats = Heartbeats(engine, names, heartbeat)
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
        return len(self._records) - len(self._masters.live)

    def application(self, name: str) -> Application | None:
        """The scheduler's handle, while the application is waiting or running."""
        master = self._masters.live.get(name)
        return master.application if master else None

    def records(self) -> list[Record]:
        """Every application submitted so far, in that order."""
        for master in self._masters.live.values():
            master.update_record(self.ledger)
        return list(self._records.values())

    def watch(self, callback: Callable[[float], None]) -> None:
        """Call `callback(later)` before the clock moves: the present state lasts until `later`."""
        self._instants.watchers.append(callback)

    def run(self, until: float | None = None) -> None:
        """Run up to and including the time `until`, or until nothing more can happen."""
        while self.step(until):
            pass

    def step(self, until: float | None = None) -> bool:
        """Play the next instant. If none is left by `until`, move the clock there and say False."""
        if self._instants.step(math.inf if until is None else until):
            return True
        if (since := self._instants.in_circles_since) is not None:
            self._instants.in_circles_since, self.goes_in_circles = None, True
            message = (
                f"stopped at {format_time(self.now)}: preemption has gone on since "
                f"{format_time(since)} and no task has finished; --until runs for longer"
            )
            self.warnings.append(Problem("never-settles", message))
        return False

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
        record = self._records[submission.name] = Record(submission, "waiting", submission.queue)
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
            self._masters.admit(Master(application, record))
        except SubmissionRejected as rejection:
            reject(record, rejection.reason, self.scheduler._engine.tree)
        except InvalidCall as error:
            problem = Problem("bad-value", f"{submission.name}: {error}", submission.source)
            raise InputError([problem]) from None

    def _move(self, move: MoveApplication) -> None:
        if application := self.application(move.application):
            try:
                self.scheduler.move_application(application, move.queue)
            except (SubmissionRejected, InvalidCall) as refusal:
                message = f"{move.application} stays in {application.queue}: {refusal}"
                self.warnings.append(Problem("move-refused", message, move.source))
