"""The options that say how to read and run a workload, for each command that does."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Final

import click
from attrs import evolve, fields_dict, frozen

from capsched import InputError, InvalidCall, Problem, SchedulerConfig, load_config
from capsched.cli.options import nodes_option, parsed_with
from capsched.cli.output import print_problems
from capsched.cli.progress import run_with_progress
from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.simulation import Column, Simulation, Workload, load_nodes, load_workload
from capsched.simulation.advice import is_yarns
from capsched.simulation.loop import SHORTEST_HEARTBEAT
from capsched.simulation.periods import between, seconds_into, with_load
from capsched.simulation.readers.columns import parse_columns
from capsched.simulation.readers.files import name_of
from capsched.simulation.readers.formats import FORMATS
from capsched.simulation.results import all_warnings
from capsched.simulation.times import Moment, parse_moment, parse_time

_HADOOPS_HEARTBEAT: Final = 1.0  # seconds


@frozen
class Replay:
    nodes: str | None
    start: Moment | None
    end: Moment | None
    load_factor: float | None
    file_format: str | None
    columns: Mapping[str, Column]
    renames: Mapping[str, str]
    encoding: str | None
    heartbeat: float | None  # 0: none, whatever the default

    def heartbeat_for(
        self, config: SchedulerConfig, workload: Workload, *, by_default: bool = False
    ) -> float | None:
        """Unless told otherwise, YARN's own histories run on a YARN file as they did on YARN."""
        if self.heartbeat is not None:
            return self.heartbeat or None
        is_usual = (by_default or workload.from_yarn) and is_yarns(config)
        return _HADOOPS_HEARTBEAT if is_usual else None

    def simulation(self, config: SchedulerConfig, workload: Workload) -> Simulation:
        return Simulation(config, workload, heartbeat=self.heartbeat_for(config, workload))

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
                recorded_on=None
                if problems or not configs
                else _as_written(*queues[0], configs[0]),
            )
        except InputError as error:
            raise InputError([*problems, *error.problems]) from None
        if problems:
            raise InputError(problems)
        try:
            return configs, self._period_of(work.with_queues(self.renames))
        except InvalidCall as error:
            raise refusal("bad-period", str(error), Source(name_of(workload))) from None

    def _period_of(self, work: Workload) -> Workload:
        if self.end is not None:
            work = evolve(work, until=seconds_into(work, self.end))
        if self.start is not None or (work.until or 0) < 0:
            work = between(work, max(0, seconds_into(work, self.start or 0)))
        return with_load(work, self.load_factor or 1)

    def run(self, *simulations: Simulation) -> None:
        """One after the other. Each warning is printed as soon as it can be, and once."""
        known = dict.fromkeys(all_warnings(*simulations))
        print_problems("warning", known)
        for simulation in simulations:
            run_with_progress(simulation, simulation.workload.until)
        print_problems(
            "warning", [each for each in all_warnings(*simulations) if each not in known]
        )


def _as_written(
    file: str, overrides: Mapping[str, str], config: SchedulerConfig
) -> SchedulerConfig:
    """A history ran without the change that is being tried, if the file is whole without it."""
    try:
        return load_config(file) if overrides else config
    except InputError:
        return config


def _strictest_allocation(configs: Sequence[SchedulerConfig]) -> dict[str, int]:
    strictest: dict[str, int] = {}
    for config in configs:
        for name, most in config.maximum_allocation.items():
            strictest[name] = min(most, strictest.get(name, most))
    return strictest


def _parse_heartbeat(text: str) -> float:
    seconds = parse_time(text)
    if 0 < seconds < SHORTEST_HEARTBEAT:
        raise InvalidCall(f"{text!r} is under the limit of 1ms")
    return seconds


def _parse_renames(options: Iterable[str]) -> dict[str, str]:
    renames = {}
    for option in options:
        old, _, new = option.partition("=")
        if not (old and new):
            raise InvalidCall(f"{option!r} is not FROM=TO")
        renames[old] = new
    return renames


def _checked_load(load: float) -> float:
    if not 0 < load < math.inf:
        raise InvalidCall("must be a number above 0, such as 1.3")
    return load


_OPTIONS: Final = (
    nodes_option,
    click.option(
        "--from",
        "start",
        metavar="TIME",
        callback=parsed_with(parse_moment),
        help="Start at this time or date of WORKLOAD, with what was then left of earlier work.",
    ),
    click.option(
        "--until",
        "end",
        metavar="TIME",
        callback=parsed_with(parse_moment),
        help="Stop at this time, such as 90 (seconds) or 1h30m, or date, such as 2025-01-31T09:00.",
    ),
    click.option(
        "--load",
        "load_factor",
        metavar="FACTOR",
        type=float,
        callback=parsed_with(_checked_load),
        help="Let the same work arrive this many times as fast, as in 1.3.",
    ),
    click.option(
        "--heartbeat",
        metavar="TIME",
        callback=parsed_with(_parse_heartbeat),
        help="Schedule as Hadoop does, with each node reporting once in this time; 0 for at once.",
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
