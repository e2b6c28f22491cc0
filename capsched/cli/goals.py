"""`--goal`, and how goals are shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final

import click

from capsched.cli.figures import number
from capsched.cli.options import parsed_with
from capsched.cli.page import Page
from capsched.model.quantity import format_time
from capsched.simulation import Simulation
from capsched.simulation.goals import Goal, Reading, parse_goal
from capsched.simulation.results import Document
from capsched.simulation.summaries import summaries
from capsched.simulation.tuning.answers import Checked

NOT_MET: Final = 3  # the exit status

_Command = Callable[..., None]


def _parse_goals(texts: Iterable[str]) -> list[Goal]:
    return list(map(parse_goal, dict.fromkeys(texts)))


def _option(purpose: str, *, required: bool) -> Callable[[_Command], _Command]:
    return click.option(
        "--goal",
        "goals",
        multiple=True,
        required=required,
        metavar="SCOPE:MEASURE<=VALUE",
        callback=parsed_with(_parse_goals),
        help=f"{purpose}, as in 'root.prod:p95-wait<=5m'. SCOPE is a queue, user=NAME or all; "
        "MEASURE is mean-, p95- or longest- with wait or turnaround, or evictions. Repeatable.",
    )


goal_option: Final = _option("Exit with status 3 unless this holds", required=False)
required_goal_option: Final = _option("What must hold", required=True)


def read_goals(goals: Sequence[Goal], simulation: Simulation) -> list[Reading]:
    fared = summaries(simulation) if goals else {}
    return [goal.read(fared) for goal in goals]


def with_goals(document: Document, goals: Sequence[Reading | Checked]) -> Document:
    return {**document, "goals": [each.result() for each in goals]} if goals else document


def exit_unless(met: bool) -> None:
    if not met:
        raise click.exceptions.Exit(NOT_MET)


def figure(measure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if not measure.endswith(("wait", "turnaround")):
        return number(value)
    return format_time(float(f"{value:.3g}") if value < 60 else value)


def reading_text(reading: Reading) -> str:
    if not reading.applications:
        return "no applications"
    if reading.faults:
        return ", ".join(f"{count:,} {fault}" for fault, count in reading.faults.items())
    measure, limit = reading.goal.measure, reading.goal.limit
    text = figure(measure, reading.value)
    if not reading.met and text == figure(measure, limit):  # rounding would hide why
        return f"{text} + {figure(measure, (reading.value or 0) - limit)}"
    return text


def _verdict(reading: Reading) -> str:
    return "met" if reading.met else "NOT MET"


def print_readings(page: Page, readings: Sequence[Reading]) -> None:
    if readings:
        rows = ([each.goal.text, reading_text(each), _verdict(each)] for each in readings)
        page.table(["Goal", "Result", ""], rows)


def print_checked(page: Page, goals: Sequence[Checked], after: str = "After") -> None:
    if goals:
        page.table(*checked_table(goals, after))


def checked_table(
    goals: Sequence[Checked], after: str = "After"
) -> tuple[list[str], list[list[str]]]:
    has_bands = any(each.band for each in goals)

    def cells(each: Checked) -> Iterator[str]:
        goal = each.after.goal
        yield from (goal.text, reading_text(each.before), reading_text(each.after))
        if has_bands:
            yield " to ".join(dict.fromkeys(figure(goal.measure, end) for end in each.band or ()))
        yield _verdict(each.after)

    headers = ["Goal", "Before", after, *["With shifts"] * has_bands, ""]
    return headers, [list(cells(each)) for each in goals]
