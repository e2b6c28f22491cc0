"""The applications of a simulation, which answer what the scheduler does to them."""

from __future__ import annotations

import math
from typing import Any, final

from capsched.core.engine import Engine
from capsched.diagnosis.needless import needless_evictions
from capsched.handles.subscribers import Subscribers
from capsched.model.application import ACTIVE, FINISHED, KILLED, Allocation, App
from capsched.model.errors import Problem, SubmissionRejected
from capsched.model.reasons import Reason
from capsched.preemption.verdict import Verdict
from capsched.queues.tree import QueueTree
from capsched.simulation.agenda import Agenda
from capsched.simulation.master import Master
from capsched.simulation.records import Ledger, Record
from capsched.simulation.times import instant


@final
class Masters:
    """It reads the engine's journal, since an `Event` would cost more than an allocation."""

    def __init__(
        self,
        engine: Engine,
        subscribers: Subscribers,
        agenda: Agenda,
        ledger: Ledger,
        warnings: list[Problem],
    ) -> None:
        self.live: dict[str, Master] = {}
        self._engine = engine
        self._subscribers = subscribers
        self._journal = subscribers.keep_journal()
        self._agenda = agenda
        self._ledger = ledger
        self._warnings = warnings
        self._needless: dict[str, Problem] = {}  # by the victims' queue

    def admit(self, master: Master) -> None:
        self.live[master.application._app.name] = master
        self._ask(master)

    def _ask(self, master: Master) -> None:
        try:
            master.ask()
        except SubmissionRejected as rejection:  # after a retry, it may be in a stricter queue
            app = master.application._app
            self._engine.lifecycle.finish(app, KILLED)
            self._retire(app)
            reject(master.record, rejection.reason, self._engine.tree)

    def finish(self, task: Allocation) -> None:
        """A task has run its time, or an AM that outlived them has."""
        engine, master = self._engine, self.live[task.app.name]
        if not task.is_am:
            engine.lifecycle.release(task, True)
            self._subscribers.deliver()
        if task.is_am or (master.finish(task, engine.cluster.now) and not self._lingers(master)):
            engine.lifecycle.finish(task.app, FINISHED)
        self.react()

    def _lingers(self, master: Master) -> bool:
        """Let the AM of an application that has no task left end in its own time, if it has one."""
        submission = master.record.submission
        if submission.linger is None or submission.am is None:
            return False
        for container in master.application._app.containers:
            if container.is_am:
                end = instant(self._engine.cluster.now + submission.linger)
                self._agenda.ends.add(container, end)
        return True

    def react(self) -> None:
        """Answer what the scheduler has done, and what those answers cause in turn."""
        journal, index = self._journal, 0
        self._subscribers.deliver()
        while index < len(journal):
            entry = journal[index]
            index += 1
            container, kind = entry.allocation, entry.kind
            if container is None:
                if entry.app is not None and kind in ("finished", "killed"):
                    self._retire(entry.app)
            elif kind == "allocated":
                self._started(container)
            elif kind in ("released", "lost", "preempted"):
                self._ended(container, kind == "preempted")
            if container is not None and isinstance(entry.detail, Verdict):
                self._judged(container, entry.detail, kind)
            self._subscribers.deliver()
        if index:
            journal.clear()

    def _started(self, container: Allocation) -> None:
        if container.is_am:
            self._am_started(self.live[container.app.name], container)
        else:
            duration = self.live[container.app.name].start(container)
            if duration != math.inf:
                self._agenda.ends.add(container, instant(container.started + duration))

    def _am_started(self, master: Master, am: Allocation) -> None:
        if not master.has_had_am:
            master.has_had_am = True
            for index, group in enumerate(master.record.submission.tasks):
                for delay in group.delays:
                    self._agenda.expect_ask(am.app.name, index, instant(am.started + delay))
        if master.is_done():
            self._lingers(master)

    def _ended(self, container: Allocation, evicted: bool) -> None:
        master = self.live.get(container.app.name)
        if master is None or not (container.is_am or master.runs(container)):
            return  # it is accounted for
        master.record.use = self._with(master.record.use, container)
        if container.app.stage > ACTIVE:
            return
        if not container.is_am:
            master.interrupt(container)
            self._lose(master.record, container, evicted)
            return
        for task in master.abandon_attempt():
            master.record.use = self._with(master.record.use, task)
            self._lose(master.record, task, evicted)
            if task.running:
                self._engine.lifecycle.release(task, False)
        # There is none to keep, but so a gang's finished members still count as done.
        self._engine.lifecycle.retry(container.app, True)
        self._ask(master)

    def _judged(self, victim: Allocation, verdict: Verdict, kind: str) -> None:
        """What ends needless evictions is found at the warning, and told if one follows."""
        if not verdict.helps_nobody or kind not in ("warned", "preempted"):
            return
        queue, master = victim.app.queue.path, self.live.get(victim.app.name)
        if queue not in self._needless:
            self._needless[queue] = needless_evictions(self._engine, victim, verdict.why)
        if kind == "preempted" and master is not None:
            master.record.preempted_for_nobody += 1
            if self._needless[queue] not in self._warnings:
                self._warnings.append(self._needless[queue])

    def _lose(self, record: Record, task: Allocation, evicted: bool) -> None:
        record.lost = self._with(record.lost, task)
        if evicted:
            record.lost_to_preemption = self._with(record.lost_to_preemption, task)

    def _with(self, total: Any, container: Allocation) -> Any:
        seconds = self._engine.cluster.now - container.started
        return self._ledger.add_seconds(total, container.ask.shape.resource, seconds)

    def _retire(self, app: App) -> None:
        if app.name in self.live:
            master = self.live.pop(app.name)
            master.update_record(self._ledger)
            if not master.is_done():
                self._agenda.forget_asks(app.name)


def reject(record: Record, reason: Reason, tree: QueueTree) -> None:
    """With the full path, so that a queue's statistics count the applications that it refused."""
    record.state, record.refusal, record.finished = "rejected", reason, None
    queue = tree.find(record.queue) if record.queue else None
    record.queue = (record.queue or None) if queue is None else queue.path
