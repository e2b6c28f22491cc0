"""A sign of life on standard error, once a run has taken long enough to need one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from time import monotonic
from typing import Final, Self

import click

from capsched.model.quantity import format_time
from capsched.simulation import Simulation

_TERMINAL_INTERVAL: Final = 1.0  # seconds
_LOG_INTERVAL: Final = 10.0


class Progress:
    """On a terminal, one line that is rewritten and then wiped; in a log, a line now and then."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._on_terminal = sys.stderr.isatty()
        self._interval = _TERMINAL_INTERVAL if self._on_terminal else _LOG_INTERVAL
        self._due = clock() + self._interval
        self._width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        if self._on_terminal and self._width:
            click.echo(f"\r{'':{self._width}}\r", nl=False, err=True)

    def is_due(self) -> bool:
        return self._clock() >= self._due

    def show(self, line: str) -> None:
        self._due = self._clock() + self._interval
        self._width = max(self._width, len(line))
        if self._on_terminal:
            click.echo(f"\r{line:{self._width}}", nl=False, err=True)
        else:
            click.echo(line, err=True)

    def of_runs(self, done: int, most: int, note: str = "") -> None:
        if self.is_due():
            self.show(f"run {done:,} of at most {most:,}{note and ': '}{note}")


def run_with_progress(
    simulation: Simulation, until: float | None, clock: Callable[[], float] = monotonic
) -> None:
    total = len(simulation.workload.submissions)
    with Progress(clock) as progress:
        while simulation.step(until):
            if progress.is_due():
                progress.show(
                    f"at {format_time(simulation.now)}: {simulation.submitted:,} of {total:,} "
                    f"applications submitted, {simulation.ended:,} ended"
                )
