"""`capsched tune`: find the smallest change of a queue file that meets some goals."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from capsched.cli.answers import exit_with, print_answer
from capsched.cli.editing import Outputs, output_options
from capsched.cli.goals import required_goal_option
from capsched.cli.options import FILE, json_option, parsed_with, queues_argument, set_option
from capsched.cli.output import print_problems, reporting_bad_input
from capsched.cli.parallel import Parallel, parallel_options, runs_option, time_option
from capsched.cli.progress import Progress
from capsched.cli.replay import Replay, workload_options
from capsched.cli.report import SearchReport
from capsched.cli.saving import report_option
from capsched.simulation import Simulation
from capsched.simulation.goals import Goal, located
from capsched.simulation.results import all_warnings
from capsched.simulation.tuning import tuner
from capsched.simulation.tuning.budget import Effort
from capsched.simulation.tuning.space import Space
from capsched.simulation.tuning.varying import Vary, parse_vary


def _parse_varies(texts: Iterable[str]) -> list[Vary]:
    return list(map(parse_vary, texts))


@click.command(short_help="Find the smallest change of a queue file that meets your goals.")
@queues_argument
@click.argument("workload", type=FILE)
@required_goal_option
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY[=LOW..HIGH]",
    callback=parsed_with(_parse_varies),
    help="Change only this: a key, a setting of every queue, or a queue. Repeatable.",
)
@output_options
@set_option
@workload_options
@runs_option
@time_option
@parallel_options
@report_option
@json_option
def tune(
    *,
    queues: str,
    workload: str,
    goals: list[Goal],
    vary: list[Vary],
    outputs: Outputs,
    overrides: dict[str, str],
    replay: Replay,
    runs: int | None,
    seconds: float | None,
    parallel: Parallel,
    report: Path | None,
    as_json: bool,
) -> None:
    """Find the smallest change of QUEUES under which WORKLOAD meets every goal, and who pays.

    It tries capacities, maximums, user limits, AM limits, ordering and preemption. Ctrl-C gives
    the best so far. The exit status is 3, and nothing is written, if the goals are not met.

    \b
      capsched tune queues.xml jobs.csv --nodes nodes.csv --goal 'root.prod:p95-wait<=5m' -o new.xml
    """
    with reporting_bad_input(as_json):
        (config,), work = replay.load(workload, (queues, overrides))
        outputs.check(queues, inputs=[workload, replay.nodes], others=[report])
        goals = located(goals, [config], work)
        space = Space(queues, overrides, work.nodes, vary)
        heartbeat = replay.heartbeat_for(config, work, by_default=True)
        warnings = all_warnings(Simulation(config, work, heartbeat=heartbeat))
        print_problems("warning", warnings)
        page = SearchReport(report, queues, overrides, config, workload, work, heartbeat)
        with parallel.workers(work) as workers, Progress() as progress:
            effort = Effort(runs, seconds, parallel.seed, progress.of_runs)
            tuning = tuner.tune(space, goals, workers, heartbeat, effort)
    try:
        print_answer(tuning, heartbeat, warnings, as_json)
    finally:  # a closed pipe must not cost the files
        with reporting_bad_input(as_json=False):  # the answer is already on standard output
            if tuning.met and outputs:
                outputs.write(queues, overrides | tuning.overrides)
            elif outputs:
                click.echo("note: no queue file was written, since a goal is not met", err=True)
            page.of_tuning(tuning)
    exit_with(tuning)
