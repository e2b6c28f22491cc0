"""What happens to one application if the queues are refreshed with some edits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.core.engine import Engine
from capsched.diagnosis.edits import Edit, edited
from capsched.diagnosis.limits import Limit, Refusal, wait_of
from capsched.diagnosis.replica import submit
from capsched.diagnosis.snapshot import ApplicationState
from capsched.model import reasons
from capsched.model.application import App
from capsched.model.errors import SubmissionRejected
from capsched.model.forking import fork
from capsched.queues.leaf import leaf_of

_MOST_MONITOR_ROUNDS: Final = 300
_MOST_ENDINGS: Final = 1000
_LIFTED_BY_PREEMPTION: Final = (reasons.NO_ROOM, reasons.QUEUE_MAXIMUM)


@frozen
class Outcome:
    limit: Limit | None  # None: it started
    seconds: float | None = None  # that preemption took, if it had a part


@frozen
class Trials:
    """An application has started with its next task or, if `whole`, with all that it asks for."""

    engine: Engine  # which is only forked
    subject: App | ApplicationState  # the latter has yet to be submitted
    whole: bool

    @property
    def config(self) -> SchedulerConfig:
        return self.engine.tree.config

    def run(self, edits: Sequence[Edit]) -> Outcome:
        engine, app = self._refreshed(edits)
        if isinstance(app, ApplicationState):
            state = app
            try:
                app = submit(engine, state)
            except SubmissionRejected as rejection:
                return Outcome(Refusal(engine, state, rejection.reason))
        seconds = None
        for _ in range(_MOST_MONITOR_ROUNDS):
            wait = None if self._starts(engine, app) else wait_of(engine, app)
            if wait is None or wait.reason.code not in _LIFTED_BY_PREEMPTION:
                break
            if not _run_monitor(engine):
                break
            seconds = engine.cluster.now - self.engine.cluster.now
        return Outcome(wait, seconds)

    def endings_before_its_turn(self, edits: Sequence[Edit]) -> int | None:
        """How many tasks of its leaf must end, oldest first; None if their ending is not enough."""
        engine, app = self._refreshed(edits)
        assert isinstance(app, App)
        others = (other for other in leaf_of(app).members if other is not app)
        tasks = [task for other in others for task in other.containers if not task.is_am]
        for count, task in enumerate(tasks[:_MOST_ENDINGS], 1):
            engine.lifecycle.release(task, True)
            if any(container.app is app for container in engine.schedule()):
                return count
        return None

    def _refreshed(self, edits: Sequence[Edit]) -> tuple[Engine, App | ApplicationState]:
        """No lifetime ends on the fork, and priorities that were cut are asked for again."""
        copies: dict[int, Any] = {}
        engine = fork(self.engine, copies)
        engine.cluster.journal = None
        engine.reinitialize(edited(self.config, edits))
        is_raised = (
            engine.tree.config.max_application_priority > self.config.max_application_priority
        )
        for app in engine.lifecycle.apps:
            engine.cluster.timers.stop(app.deadline)
            if is_raised and app.asked_priority > app.priority:
                with suppress(SubmissionRejected):
                    engine.lifecycle.set_priority(app, app.asked_priority)
        return engine, copies.get(id(self.subject), self.subject)

    def _starts(self, engine: Engine, app: App) -> bool:
        started = engine.schedule()
        return not self.whole and any(each.app is app and not each.is_am for each in started)


def _run_monitor(engine: Engine) -> bool:
    """Play its next round, if there is one that could take anything."""
    settings, due = engine.tree.config.preemption, engine.monitor.next_round()
    if settings is None or due is None or math.isinf(settings.grace_period):
        return False
    for victim in engine.advance(due):
        if not victim.is_am:  # its application wants it back
            engine.lifecycle.update(victim.ask, victim.ask.count + 1)
    return True
