"""The options of the commands that run a workload many times."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, Final

import click
from attrs import frozen

from capsched.cli.options import parsed_with
from capsched.simulation import Workload
from capsched.simulation.experiments import workers
from capsched.simulation.times import parse_time
from capsched.simulation.tuning.budget import FEWEST_RUNS, MOST_RUNS

MOST_JOBS: Final = 256

runs_option: Final = click.option(
    "--runs",
    type=click.IntRange(min=10),
    help=f"The most runs of the workload: by default {FEWEST_RUNS}, or up to {MOST_RUNS} of a "
    "small one.",
)
time_option: Final = click.option(
    "--time",
    "seconds",
    metavar="TIME",
    callback=parsed_with(parse_time),
    help="Give the best so far after this long, such as 10m.",
)


@frozen
class Parallel:
    jobs: int | None
    address: str | None
    seed: int

    def workers(self, workload: Workload) -> AbstractContextManager[workers.Workers]:
        if self.address:
            return workers.dask(workload, self.address)
        return workers.processes(workload, self.jobs)


def parallel_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to `command` as one argument, `parallel`."""

    @click.option("--seed", type=int, default=0, help="Chooses the shifts that show the noise.")
    @click.option(
        "--jobs",
        type=click.IntRange(1, MOST_JOBS),
        metavar="N",
        help=f"Processes to run on: by default one for each core, up to {workers.MOST_PROCESSES}.",
    )
    @click.option("--dask", metavar="ADDRESS", help="Run on this Dask cluster instead.")
    @wraps(command)
    def gather(*, jobs: int | None, dask: str | None, seed: int, **arguments: Any) -> None:
        command(parallel=Parallel(jobs, dask, seed), **arguments)

    return gather
