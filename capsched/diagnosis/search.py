"""The smallest changes that start an application, found by trial.

Each limit in its way is first opened wide, until the application starts or nothing more can be
opened. Then each setting in turn is taken back as far as it will go.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Final

from attrs import evolve, frozen

from capsched.diagnosis.adjustments import adjustments, turn_changers
from capsched.diagnosis.arithmetic import headline
from capsched.diagnosis.edits import Adjustment, Edit, edited, would_load
from capsched.diagnosis.explanation import Effect, SettingChange, Suggestion
from capsched.diagnosis.limits import Identity, Limit, Wait
from capsched.diagnosis.trials import Outcome, Trials

_MOST_LIMITS: Final = 6
_UNTOUCHED: Final = -1


@frozen
class _Move:
    limit: Limit
    adjustment: Adjustment
    step: int


def ways_to_start(trials: Trials, limit: Limit) -> list[Suggestion]:
    """One for each setting that lifts `limit`. Those that only lift it come last, if at all."""
    found = dict.fromkeys(
        _suggestion(trials, _smallest(trials, _open_the_rest(trials, [move], outcome)))
        for move, outcome in _openings(trials, [], limit)
    )
    useful = [each for each in found if each.changes]
    fewest_first = sorted(useful, key=lambda each: (each.effect != "starts", len(each.changes)))
    return [each for each in fewest_first if each.then is None] or fewest_first[:1]


def ways_to_an_earlier_turn(trials: Trials, wait: Wait, endings: int | None) -> list[Suggestion]:
    """`endings` is how many tasks must end first as things are."""
    config, found = trials.config, []
    for edit in turn_changers(wait):
        needed = trials.endings_before_its_turn([edit])
        if needed is not None and (endings is None or needed < endings):
            found.append(Suggestion((edit.spelt_for(config),), "starts-sooner"))
    return found


def _edits(moves: Iterable[_Move]) -> list[Edit]:
    return [edit for move in moves if move.step >= 0 for edit in move.adjustment.edits(move.step)]


def _is_past(outcome: Outcome, limits: set[Identity]) -> bool:
    return outcome.limit is None or outcome.limit.identity not in limits


def _openings(trials: Trials, moves: list[_Move], limit: Limit) -> Iterator[tuple[_Move, Outcome]]:
    """Each adjustment that gets past `limit` when it is opened as wide as a valid file allows."""
    config = edited(trials.config, _edits(moves))
    is_checked = would_load(config)  # queues rebuilt from a ResourceManager's replies may not
    for adjustment in adjustments(limit):

        def is_invalid(step: int, adjustment: Adjustment = adjustment) -> bool:
            return is_checked and not would_load(edited(config, adjustment.edits(step)))

        move = _Move(
            limit, adjustment, bisect_left(range(adjustment.steps), True, key=is_invalid) - 1
        )
        if move.step != _UNTOUCHED:
            outcome = trials.run(_edits([*moves, move]))
            if _is_past(outcome, {limit.identity}):
                yield move, outcome


def _open_the_rest(trials: Trials, moves: list[_Move], outcome: Outcome) -> list[_Move]:
    while outcome.limit is not None and len(moves) < _MOST_LIMITS:
        opening = next(_openings(trials, moves, outcome.limit), None)
        if opening is None:
            break
        move, outcome = opening
        moves = [*moves, move]
    return moves


def _smallest(trials: Trials, moves: list[_Move]) -> list[_Move]:
    lifted = {move.limit.identity for move in moves}
    must_start = trials.run(_edits(moves)).limit is None
    moves = list(moves)
    for index, widest in enumerate(moves):

        def is_enough(step: int, index: int = index) -> bool:
            moves[index] = evolve(moves[index], step=step)
            outcome = trials.run(_edits(moves))
            return outcome.limit is None if must_start else _is_past(outcome, lifted)

        # Most answers are near the start, and the first adjustment cannot be left untouched.
        steps = range(_UNTOUCHED if index else 0, widest.step)
        spare = 0 if steps and is_enough(steps[0]) else bisect_left(steps, True, key=is_enough)
        moves[index] = evolve(widest, step=steps.start + spare)
    return moves


def _suggestion(trials: Trials, moves: list[_Move]) -> Suggestion:
    changes: dict[str, SettingChange] = {}
    for move in moves:
        second_limit = headline(move.limit) if changes else None
        for edit in _edits([move]):
            change = edit.spelt_for(trials.config)
            changes[change.setting] = evolve(change, second_limit=second_limit)
            second_limit = None
    outcome = trials.run(_edits(moves))
    if outcome.limit is not None:
        return Suggestion(tuple(changes.values()), "still-waits", outcome.limit.reason)
    effect: Effect = "starts" if outcome.seconds is None else "starts-by-preemption"
    return Suggestion(tuple(changes.values()), effect)
