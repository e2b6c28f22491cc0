"""A sign of life on standard error, once a run has taken long enough to need one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from time import monotonic
from typing import Final

import click

from capsched.model.quantity import format_time
from capsched.simulation import Simulation

_TERMINAL_INTERVAL: Final = 1.0  # seconds
_LOG_INTERVAL: Final = 10.0


def run_with_progress(
    simulation: Simulation, until: float | None, clock: Callable[[], float] = monotonic
) -> None:
    """On a terminal, one line that is rewritten and then wiped; in a log, a line now and then."""
    on_terminal = sys.stderr.isatty()
    interval = _TERMINAL_INTERVAL if on_terminal else _LOG_INTERVAL
    total = len(simulation.workload.submissions)
    due = clock() + interval
    width = 0
    while simulation.step(until):
        if clock() >= due:
            due = clock() + interval
            line = (
                f"at {format_time(simulation.now)}: {simulation.submitted:,} of {total:,} "
                f"applications submitted, {simulation.ended:,} ended"
            )
            width = max(width, len(line))
            click.echo(f"\r{line:{width}}" if on_terminal else line, nl=not on_terminal, err=True)
    if on_terminal and width:
        click.echo(f"\r{'':{width}}\r", nl=False, err=True)
