"""The options that say how to read and run a workload, for each command that does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Final

import click
from attrs import fields_dict, frozen

from capsched import InputError, InvalidCall, Problem, SchedulerConfig, load_config
from capsched.cli.options import nodes_option, parsed_with
from capsched.cli.output import print_problems
from capsched.cli.progress import run_with_progress
from capsched.simulation import Column, Simulation, Workload, load_nodes, load_workload
from capsched.simulation.readers.columns import parse_columns
from capsched.simulation.readers.formats import FORMATS
from capsched.simulation.results import all_warnings
from capsched.simulation.times import parse_time


@frozen
class Replay:
    nodes: str | None
    until: float | None
    file_format: str | None
    columns: Mapping[str, Column]
    renames: Mapping[str, str]
    encoding: str | None

    def load(
        self, workload: str, *queues: tuple[str, Mapping[str, str]]
    ) -> tuple[list[SchedulerConfig], Workload]:
        """Queue files with their overrides, and one workload whose jobs are split to suit all.

        A fault in one file does not hide those of the others.
        """
        configs: list[SchedulerConfig] = []
        problems: list[Problem] = []
        for file, overrides in queues:
            try:
                configs.append(load_config(file, overrides=overrides))
            except InputError as error:
                problems += [each for each in error.problems if each not in problems]
        try:
            work = load_workload(
                workload,
                None if self.nodes is None else load_nodes(self.nodes),
                file_format=self.file_format,
                columns=self.columns,
                maximum_allocation=_strictest_allocation(configs),
                encoding=self.encoding,
            )
        except InputError as error:
            raise InputError([*problems, *error.problems]) from None
        if problems:
            raise InputError(problems)
        return configs, work.with_queues(self.renames)

    def run(self, *simulations: Simulation) -> None:
        """One after the other. Each warning is printed as soon as it can be, and once."""
        known = dict.fromkeys(all_warnings(*simulations))
        print_problems("warning", known)
        for simulation in simulations:
            run_with_progress(simulation, self.until)
        print_problems(
            "warning", [each for each in all_warnings(*simulations) if each not in known]
        )


def _strictest_allocation(configs: Sequence[SchedulerConfig]) -> dict[str, int]:
    strictest: dict[str, int] = {}
    for config in configs:
        for name, most in config.maximum_allocation.items():
            strictest[name] = min(most, strictest.get(name, most))
    return strictest


def _parse_renames(options: Iterable[str]) -> dict[str, str]:
    renames = {}
    for option in options:
        old, _, new = option.partition("=")
        if not (old and new):
            raise InvalidCall(f"{option!r} is not FROM=TO")
        renames[old] = new
    return renames


_OPTIONS: Final = (
    nodes_option,
    click.option(
        "--until",
        metavar="TIME",
        callback=parsed_with(parse_time),
        help="Stop at this time, such as 90 (seconds), 5m or 1h30m.",
    ),
    click.option(
        "--format",
        "file_format",
        type=click.Choice(FORMATS),
        help="WORKLOAD's format, if neither its name nor its content tells.",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="WORKLOAD's encoding, such as utf-16 or cp1252, if it is not UTF-8.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=HEADER[:UNIT]",
        callback=parsed_with(parse_columns),
        help="Where a CSV or SWF history has a field, as in submit=queued_at:ms. Repeatable.",
    ),
    click.option(
        "--queue",
        "renames",
        multiple=True,
        metavar="FROM=TO",
        callback=parsed_with(_parse_renames),
        help="Submit one queue's applications to another; '*' is every other queue. Repeatable.",
    ),
)


def workload_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to `command` as one argument, `replay`."""

    @wraps(command)
    def gather(**arguments: Any) -> None:
        replay = Replay(**{name: arguments.pop(name) for name in fields_dict(Replay)})
        command(replay=replay, **arguments)

    for option in reversed(_OPTIONS):
        option(gather)
    return gather
