"""The part of an ApplicationMaster that a scheduler sees: ask for tasks, and ask again."""

from __future__ import annotations

from collections import deque

from capsched import Application, Container, Request
from capsched.simulation.workload import TaskGroup


class _Progress:
    """How far one group of tasks has come."""

    __slots__ = ("_interrupted", "_started", "group", "unfinished")

    def __init__(self, group: TaskGroup) -> None:
        self.group = group
        self.unfinished = group.count
        self._started = 0
        self._interrupted: deque[float | None] = deque()

    def start(self) -> float | None:
        """The duration of the next task."""
        if self._interrupted:
            return self._interrupted.popleft()
        self._started += 1
        duration = self.group.duration
        return duration[self._started - 1] if isinstance(duration, tuple) else duration

    def interrupt(self, duration: float | None) -> None:
        self._interrupted.append(duration)


class Master:
    """Runs one application's tasks, stage by stage. A task that is interrupted starts over."""

    __slots__ = ("_groups", "_requests", "_running", "_stage", "application")

    def __init__(self, application: Application, tasks: tuple[TaskGroup, ...]) -> None:
        self.application = application
        self._groups = [_Progress(group) for group in tasks]
        self._stage = min((group.stage for group in tasks), default=0)
        self._requests: dict[Request, _Progress] = {}
        self._running: dict[Container, tuple[Request, float | None]] = {}

    def ask(self) -> None:
        """Make the requests of a new attempt.

        Those of later stages are made now too, for no containers, so that a task that can never
        be granted raises `SubmissionRejected` before the application has held anything.
        """
        self._requests = {
            self._request(progress): progress for progress in self._groups if progress.unfinished
        }

    def _request(self, progress: _Progress) -> Request:
        group = progress.group
        return self.application.request(
            group.resource,
            progress.unfinished if group.stage == self._stage else 0,
            priority=group.priority,
            partition=group.partition,
            nodes=group.nodes,
            racks=group.racks,
            relax_locality=group.relax_locality,
            estimate=group.estimate,
            selector=group.selector,
        )

    def start(self, container: Container) -> float | None:
        """Put a task into a new container, and return how long it will run."""
        request = container.request
        assert request is not None
        duration = self._requests[request].start()
        self._running[container] = request, duration
        return duration

    def finish(self, container: Container) -> bool:
        """Count a container's task as done. True if it was the application's last."""
        request, _ = self._running.pop(container)
        self._requests[request].unfinished -= 1
        if self._requests[request].unfinished:
            return False
        stage = min((each.group.stage for each in self._groups if each.unfinished), default=None)
        if stage is not None and stage != self._stage:
            self._stage = stage
            for request, progress in self._requests.items():
                if progress.group.stage == stage:
                    request.update(progress.unfinished)
        return stage is None

    def interrupt(self, container: Container) -> bool:
        """Ask again for a container that was taken away. False if it held no unfinished task."""
        if container not in self._running:
            return False
        request, duration = self._running.pop(container)
        self._requests[request].interrupt(duration)
        request.update(request.pending + 1)
        return True

    def abandon_attempt(self) -> list[Container]:
        """Give up the running tasks, and return their containers. Finished tasks stay finished."""
        abandoned, self._running = self._running, {}
        for request, duration in abandoned.values():
            self._requests[request].interrupt(duration)
        return list(abandoned)
