"""The part of an ApplicationMaster that a scheduler sees: ask for tasks, and ask again."""

from __future__ import annotations

import math
from typing import Any, final

from capsched.handles import Application, Request
from capsched.model.application import Allocation, Ask
from capsched.simulation.records import Ledger, Record
from capsched.simulation.workload import TaskGroup


@final
class _Progress:
    """How far one group of tasks has come. A task without an end has an infinite duration."""

    def __init__(self, group: TaskGroup) -> None:
        self.group = group
        self.stage: int = group.stage
        self.unfinished: int = group.count
        self.withheld = len(group.delays)  # not asked for yet
        self.request: Request | None = None  # of the latest attempt
        self.seconds = 0.0  # that its finished tasks ran, and the record has yet to be told of
        self.interrupted: list[float] = []
        self._started = 0
        self._duration: Any = math.inf if group.duration is None else group.duration

    def start(self) -> float:
        """The duration of the next task."""
        if self.interrupted:
            return self.interrupted.pop(0)
        self._started += 1
        given = self._duration
        return float(given[self._started - 1] if isinstance(given, tuple) else given)


@final
class Master:
    """Runs one application's tasks, stage by stage. A task that is interrupted starts over."""

    def __init__(self, application: Application, record: Record) -> None:
        self.application = application
        self.record = record
        self._groups = [_Progress(group) for group in record.submission.tasks]
        self._stage = min([progress.stage for progress in self._groups] or [0])
        self._asks: dict[Ask, _Progress] = {}
        self._running: dict[Allocation, float] = {}  # with their durations
        self._has_begun = False
        self.has_had_am = False

    def ask(self) -> None:
        """Make the requests of a new attempt.

        Those of later stages are made now too, for no containers, so that a task that can never
        be granted raises `SubmissionRejected` before the application has held anything.
        """
        self._asks = {}
        for progress in self._groups:
            if progress.unfinished:
                request = progress.request = self._request(progress)
                self._asks[request._ask] = progress

    def _request(self, progress: _Progress) -> Request:
        group = progress.group
        return self.application.request(
            group.resource,
            progress.unfinished - progress.withheld if progress.stage == self._stage else 0,
            priority=group.priority,
            partition=group.partition,
            nodes=group.nodes,
            racks=group.racks,
            relax_locality=group.relax_locality,
            estimate=group.estimate,
            selector=group.selector or None,
        )

    def is_done(self) -> bool:
        return not [progress for progress in self._groups if progress.unfinished]

    def ask_for_another(self, group: int) -> None:
        """The next delay of the group at this index has passed."""
        progress = self._groups[group]
        progress.withheld -= 1
        if progress.stage == self._stage and progress.request is not None:
            progress.request.update(progress.request._ask.count + 1)

    def start(self, task: Allocation) -> float:
        """Put a task into a new container, and return how long it will run."""
        if not self._has_begun:
            self._has_begun, self.record.first_task = True, task.started
        duration = self._running[task] = self._asks[task.ask].start()
        return duration

    def finish(self, task: Allocation, now: float) -> bool:
        """Count a task as done. True if it was the application's last."""
        del self._running[task]
        progress = self._asks[task.ask]
        progress.seconds += now - task.started
        progress.unfinished -= 1
        if progress.unfinished:
            return False
        left = [each for each in self._groups if each.unfinished]
        if left and min([each.stage for each in left]) != self._stage:
            self._stage = min([each.stage for each in left])
            for each in left:
                if each.stage == self._stage and each.request is not None:
                    each.request.update(each.unfinished - each.withheld)
        return not left

    def runs(self, task: Allocation) -> bool:
        return task in self._running

    def interrupt(self, task: Allocation) -> None:
        """Ask again for a task that was taken away."""
        progress = self._asks[task.ask]
        progress.interrupted.append(self._running.pop(task))
        assert progress.request is not None
        progress.request.update(task.ask.count + 1)

    def abandon_attempt(self) -> list[Allocation]:
        """Give up the running tasks, and return them. Finished tasks stay finished."""
        abandoned, self._running = self._running, {}
        for task, duration in abandoned.items():
            self._asks[task.ask].interrupted.append(duration)
        return list(abandoned)

    def update_record(self, ledger: Ledger) -> None:
        record = self.record
        record.copy_from(self.application)
        for progress in self._groups:
            if progress.seconds > 0.0 and progress.request is not None:
                record.use = ledger.add_seconds(
                    record.use, progress.request.resource, progress.seconds
                )
                progress.seconds = 0.0
