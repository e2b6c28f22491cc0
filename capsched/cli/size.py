"""`capsched size`: find the fewest nodes that meet some goals."""

from __future__ import annotations

from pathlib import Path

import click

from capsched.cli.answers import exit_with, print_answer
from capsched.cli.goals import required_goal_option
from capsched.cli.options import FILE, json_option, queues_argument, set_option
from capsched.cli.output import print_problems, reporting_bad_input
from capsched.cli.parallel import Parallel, parallel_options, runs_option, time_option
from capsched.cli.progress import Progress
from capsched.cli.replay import Replay, workload_options
from capsched.cli.report import SearchReport
from capsched.cli.saving import check_outputs, report_option
from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.simulation import Simulation
from capsched.simulation.goals import Goal, located
from capsched.simulation.results import all_warnings
from capsched.simulation.tuning import sizing
from capsched.simulation.tuning.budget import Effort


@click.command(short_help="Find the fewest nodes that meet your goals.")
@queues_argument
@click.argument("workload", type=FILE)
@required_goal_option
@set_option
@workload_options
@runs_option
@time_option
@parallel_options
@report_option
@json_option
def size(
    *,
    queues: str,
    workload: str,
    goals: list[Goal],
    overrides: dict[str, str],
    replay: Replay,
    runs: int | None,
    seconds: float | None,
    parallel: Parallel,
    report: Path | None,
    as_json: bool,
) -> None:
    """Find the fewest nodes, of the kinds that WORKLOAD has, on which it meets every goal.

    --load 1.3 asks the same of 30% more work. The exit status is 3 if more nodes cannot help.

    \b
      capsched size queues.xml jobs.csv --nodes nodes.csv --goal 'all:p95-wait<=10m'
    """
    with reporting_bad_input(as_json):
        check_outputs([report], inputs=[queues, workload, replay.nodes])
        (config,), work = replay.load(workload, (queues, overrides))
        if not work.nodes:
            message = "there is no node at the start, so no kind of node to count"
            raise refusal("no-nodes", message, Source(replay.nodes or workload))
        goals = located(goals, [config], work)
        heartbeat = replay.heartbeat_for(config, work, by_default=True)
        warnings = all_warnings(Simulation(config, work, heartbeat=heartbeat))
        print_problems("warning", warnings)
        page = SearchReport(report, queues, overrides, config, workload, work, heartbeat)
        with parallel.workers(work) as workers, Progress() as progress:
            effort = Effort(runs, seconds, parallel.seed, progress.of_runs)
            answer = sizing.size(config, goals, workers, heartbeat, effort)
    try:
        print_answer(answer, heartbeat, warnings, as_json)
    finally:  # a closed pipe must not cost the report
        with reporting_bad_input(as_json=False):  # the answer is already on standard output
            page.of_sizing(answer)
    exit_with(answer)
