"""`--usage`: each user's use of each queue by day or month, as CSV for chargeback."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, get_args

import click

from capsched import InvalidCall
from capsched.cli.export import csv_table
from capsched.cli.measures import unit_of
from capsched.cli.saving import OUTPUT
from capsched.config.files import refusal
from capsched.model.quantity import MEMORY
from capsched.simulation import Simulation, Usage
from capsched.simulation.usage import Period

usage_option: Final = click.option(
    "--usage",
    type=OUTPUT,
    metavar="FILE.csv",
    help="Write the resource-hours of each user in each queue, for chargeback.",
)
by_option: Final = click.option(
    "--by",
    type=click.Choice(get_args(Period)),
    default="day",
    show_default=True,
    help="The period of a row of --usage.",
)


def metered(simulation: Simulation, file: Path | None, by: Period) -> Callable[[], dict[Path, str]]:
    """Call it before the run, and its result after, for the file to save."""
    if file is None:
        return dict
    with _refusing():
        usage = Usage(simulation, by)
    names = simulation.ledger.resource_names
    units = [f"{name}_gib_hours" if name == MEMORY else f"{name}_hours" for name in names]

    def table() -> dict[Path, str]:
        with _refusing():
            found = usage.rows()
        rows: Iterator[list[str | float]] = (
            [
                *(str(row.period)[: 7 if by == "month" else None], row.queue, row.user),
                row.partition,
                *(
                    x[name] / unit_of(name)[1] / 3600
                    for x in (row.use, row.evicted)
                    for name in names
                ),
            ]
            for row in found
        )
        headers = [by, "queue", "user", "partition", *units, *(f"evicted_{x}" for x in units)]
        return {file: csv_table(headers, rows)}

    return table


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InvalidCall as error:
        raise refusal("bad-period", str(error), None) from None
