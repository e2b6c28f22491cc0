"""From an application that waits or was refused to its `Explanation`."""

from __future__ import annotations

import math

from attrs import evolve

from capsched.core.engine import Engine
from capsched.core.forecast import next_start
from capsched.diagnosis import arithmetic, search
from capsched.diagnosis.explanation import Explanation
from capsched.diagnosis.limits import Refusal, Wait, first_in_line, wait_of
from capsched.diagnosis.snapshot import ApplicationState
from capsched.diagnosis.trials import Trials
from capsched.model import reasons
from capsched.model.application import ACTIVE, App
from capsched.model.quantity import format_time
from capsched.model.reasons import Reason


def explain(engine: Engine, app: App, *, whole: bool, knows_run_times: bool = True) -> Explanation:
    if app.stage > ACTIVE:
        return Explanation(f"{app.name} has ended.")
    wait = wait_of(engine, app)
    if wait is None:
        return _content(app)
    explanation = _explain_wait(wait, Trials(engine, app, whole))
    if not knows_run_times:
        return explanation
    start = next_start(engine, app)
    details = (*explanation.details, arithmetic.expectation(wait, start))
    return evolve(explanation, details=details, expected_start=start)


def explain_refusal(
    engine: Engine, newcomer: ApplicationState, reason: Reason, *, whole: bool
) -> Explanation:
    """The suggestions are for submitting it again now."""
    trials = Trials(engine, newcomer, whole)
    explanation = Explanation(f"{newcomer.name} was rejected: {_sentence(reason.message)}", reason)
    limit = trials.run([]).limit
    if not isinstance(limit, Refusal):
        return evolve(explanation, outlook="It would be accepted now.")
    return evolve(explanation, suggestions=tuple(search.ways_to_start(trials, limit)))


def _content(app: App) -> Explanation:
    return Explanation(f"{app.name} is not waiting: it has all that it asked for.")


def _sentence(text: str) -> str:
    return text if text.endswith("?") else f"{text}."


def _explain_wait(wait: Wait, trials: Trials) -> Explanation:
    summary = f"{wait.app.name} is waiting: {arithmetic.headline(wait)}."
    explanation = Explanation(summary, wait.reason, tuple(arithmetic.details(wait)))
    unchanged = trials.run([])
    limit = unchanged.limit
    if limit is None:
        return evolve(explanation, outlook=_by_itself(wait, unchanged.seconds))

    outlook = None
    suggestions = search.ways_to_start(trials, limit)
    if limit.identity != wait.identity:
        outlook = f"Once the queues are refreshed, unchanged, {arithmetic.headline(limit)}."
    elif wait.app.stage == ACTIVE and first_in_line(wait):
        endings = trials.endings_before_its_turn([])
        suggestions += search.ways_to_an_earlier_turn(trials, wait, endings)
        if endings is not None:
            outlook = f"Its turn comes after the end of {endings} of its queue's tasks."
    if not suggestions and outlook is None:
        outlook = "No setting that was tried would start it now."
    return evolve(explanation, suggestions=tuple(suggestions), outlook=outlook)


def _by_itself(wait: Wait, seconds: float | None) -> str:
    if seconds is not None:
        within = format_time(max(math.ceil(seconds), 1))
        return f"No change is needed: preemption makes room for it within about {within}."
    if wait.reason.code == reasons.NO_ROOM:
        return "No change is needed: it fits, and starts when room is next handed out."
    return "No change is needed: it starts once the queues are refreshed, or room is handed out."
