"""The readable results of `tune` and `size`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

import click

from capsched import Problem
from capsched.cli.effects import print_effects, print_settings
from capsched.cli.figures import counted
from capsched.cli.goals import exit_unless, figure, print_checked, reading_text
from capsched.cli.options import INTERRUPTED
from capsched.cli.output import print_json
from capsched.cli.page import Cell, Page
from capsched.model.quantity import format_time
from capsched.simulation.results import problems_result
from capsched.simulation.tuning.answers import Answer, Point, Sizing, Tuning

MAX_POINTS: Final = 12

_BAR: Final = 16
_DOUBTFUL: Final = 0.25  # of its band, from which a loss is worth showing
_STOPS: Final = {
    "runs": "The search was cut short after {}; --runs allows more.",
    "time": "The search ran out of time after {}; this is its best so far.",
    "interrupted": "The search was interrupted after {}; this is its best so far.",
}


def print_answer(
    answer: Tuning | Sizing, heartbeat: float | None, warnings: Sequence[Problem], as_json: bool
) -> None:
    if as_json:
        more = {"heartbeat": heartbeat, "warnings": problems_result(warnings)}
        print_json(answer.result() | more)
        return
    page = Page()
    if isinstance(answer, Tuning):
        _print_tuning(page, answer, heartbeat)
    else:
        _print_sizing(page, answer)
    goal = None
    for bind in answer.binds:
        if bind.goal != goal:
            page.heading(f"What binds {(goal := bind.goal)}")
        page.line(bind.message, indent=2)
    beats = f"a heartbeat every {format_time(heartbeat)}" if heartbeat else "instant scheduling"
    click.echo()
    page.line(f"From {counted(answer.runs, 'run')}, with {beats}.")


def exit_with(answer: Answer) -> None:
    if answer.stopped == "interrupted":
        raise click.exceptions.Exit(INTERRUPTED)
    exit_unless(answer.met)


def _the_goals(answer: Answer) -> str:
    return "the goal" if len(answer.goals) == 1 else "the goals"


def _caveats(answer: Answer) -> Iterator[str]:
    if answer.stopped:
        yield _STOPS[answer.stopped].format(counted(answer.runs, "run"))
    if answer.met and not answer.goals[0].shifted:
        yield "It was not checked against the noise."
    elif answer.met and not answer.steady:
        yield "The margin is within the noise: with small shifts, some runs miss."


def tuning_sentences(tuning: Tuning) -> list[str]:
    goals = _the_goals(tuning)
    if not tuning.met and any(each.code == "run-time" for each in tuning.binds):
        first = f"No setting can meet {goals}."
    elif not tuning.met:
        first = f"No change was found that meets {goals}."
    elif tuning.changes:
        first = f"Changing {counted(len(tuning.changes), 'setting')} meets {goals}."
    else:
        first = f"The file meets {goals} as it is."
    sentences = [first, *_caveats(tuning)]
    if tuning.judged_until is not None:
        part = format_time(tuning.judged_until)
        sentences.append(f"These figures are only of what was submitted before {part}.")
    if tuning.unseen and not tuning.unseen.is_of_answer:
        cause = (
            "What was found without the end of the history failed its checks"
            if tuning.unseen.goals
            else "Without the end of the history no change is needed"
        )
        sentences.append(f"{cause}, so the search saw all of it: no unseen work vouches for this.")
    elif tuning.unseen:
        holds = all(each.after.met for each in tuning.unseen.goals)
        sentences.append(
            f"It {'also holds' if holds else 'does not hold'} for the last "
            f"{counted(tuning.unseen.applications, 'application')}, which the search did not see."
        )
    return sentences


def _print_tuning(page: Page, tuning: Tuning, heartbeat: float | None) -> None:
    for sentence in tuning_sentences(tuning):
        page.line(sentence)
    if tuning.changes:
        page.heading("The change" if tuning.met else "The nearest result")
        print_settings(page, tuning.changes)
    print_checked(page, tuning.goals)
    if tuning.unseen and tuning.unseen.is_of_answer:
        page.heading(f"Unseen by the search: submitted from {format_time(tuning.unseen.start)} on")
        print_checked(page, tuning.unseen.goals)
    if not tuning.changes:
        return
    if tuning.effects is None:
        page.heading("Who loses was not measured.")
    elif any(each.verdict == "loses" for each in tuning.effects):
        page.heading("Who loses")
        print_effects(page, tuning.effects, ["loses"])
    else:
        doubtful = [each for each in tuning.effects if each.change > _DOUBTFUL * each.band]
        page.heading(f"Nobody loses beyond the noise.{' Within it:' if doubtful else ''}")
        print_effects(page, doubtful, ["same"])
    page.heading("To try it, give simulate or compare")
    if heartbeat:
        page.line(f"--heartbeat {format_time(heartbeat)}", indent=2)
    for key, value in tuning.overrides.items():
        page.line(f"--set {shlex.quote(f'{key}={value}')}", indent=2)


def _nodes(counts: Mapping[str, int]) -> str:
    total = counted(sum(counts.values()), "node")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    return total if len(counts) == 1 else f"{total} ({kinds})"


def sizing_sentences(sizing: Sizing) -> list[str]:
    goals, today = _the_goals(sizing), f"The workload has {_nodes(sizing.today)}."
    if sizing.met:
        found = "" if sizing.is_exhaustive else " found"
        first = f"The smallest cluster{found} that meets {goals} has {_nodes(sizing.nodes)}."
    elif sizing.stopped:
        first = f"No cluster was found that meets {goals}."
    else:
        most = sizing.curve[-1].total
        first = f"More nodes cannot help: even {most:,} do not meet {goals}."
    sentences = [first, today, *_caveats(sizing)]
    if sizing.steady_nodes and not sizing.steady:
        sentences.append(f"With {_nodes(sizing.steady_nodes)}, all of them meet it.")
    return sentences


def _print_sizing(page: Page, sizing: Sizing) -> None:
    for sentence in sizing_sentences(sizing):
        page.line(sentence)
    total = sum(sizing.nodes.values())
    print_checked(page, sizing.goals, f"On {total:,}")
    points = around(sizing)
    values = {p.total: p.goals[0].value or 0 for p in points if not p.goals[0].faults}
    longest = max(values.values(), default=0) or 1

    def cells(point: Point) -> Iterator[Cell]:
        yield " + ".join(f"{count:,}" for count in point.nodes.values())
        yield from (figure("wait", point.mean_wait), figure("wait", point.p95_wait))
        yield reading_text(point.goals[0])
        yield f"{'#' * round(_BAR * values.get(point.total, 0) / longest):{_BAR}}"
        yield "met" if point.met else "drops work" if all(each.met for each in point.goals) else ""

    goal = "Goal" if len(sizing.goals) == 1 else "First goal"
    nodes = " + ".join(sizing.nodes) if len(sizing.nodes) > 1 else "Nodes"
    headers: list[Cell] = [nodes, ["Mean", "wait"], ["95th pct.", "wait"], goal, "", ""]
    page.table(headers, (list(cells(point)) for point in points))


def around(sizing: Sizing) -> list[Point]:
    """Today, the answer with its neighbours, and others at even steps from a third of it on."""
    total, today = sum(sizing.nodes.values()), sum(sizing.today.values())
    curve = [point for point in sizing.curve if point.total >= total / 3 or point.total == today]
    at = next((index for index, point in enumerate(curve) if point.total == total), 0)
    steps = MAX_POINTS - 5
    even = (round(step * (len(curve) - 1) / steps) for step in range(steps + 1))
    chosen = {at - 1, at, at + 1, *even} if len(curve) > MAX_POINTS else range(len(curve))
    return [point for index, point in enumerate(curve) if index in chosen or point.total == today]
