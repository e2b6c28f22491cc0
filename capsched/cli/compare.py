"""`capsched compare`: run one workload on two queue files."""

from __future__ import annotations

from pathlib import Path
from typing import Final

import click

from capsched.cli.differences import print_differences
from capsched.cli.export import comparison_csv
from capsched.cli.goals import exit_unless, goal_option, print_checked, read_goals, with_goals
from capsched.cli.options import FILE, json_option, set_option
from capsched.cli.output import print_json, reporting_bad_input
from capsched.cli.page import Page
from capsched.cli.parallel import Parallel, parallel_options
from capsched.cli.progress import Progress
from capsched.cli.replay import Replay, workload_options
from capsched.cli.report import Report, Run, leads
from capsched.cli.saving import check_outputs, csv_option, report_option, save
from capsched.simulation.comparison import Comparison
from capsched.simulation.experiments.repeats import REPEATS, Repeats
from capsched.simulation.experiments.trials import Trial
from capsched.simulation.goals import Goal, located
from capsched.simulation.observer import Observer
from capsched.simulation.tuning.answers import Checked

MOST_REPEATS: Final = 1000


def _checked_repeats(_ctx: click.Context, _option: click.Parameter, repeats: int) -> int:
    if repeats == 1:
        raise click.BadParameter("one run shows no noise; give 2 or more, or 0")
    return repeats


@click.command(short_help="Show who gains and who loses by a change of the queues.")
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.argument("workload", type=FILE)
@set_option
@workload_options
@goal_option
@click.option(
    "--repeats",
    type=click.IntRange(0, MOST_REPEATS),
    default=REPEATS,
    show_default=True,
    callback=_checked_repeats,
    help="Runs of each file with small shifts, to tell changes from noise; 0 for none.",
)
@parallel_options
@report_option
@csv_option
@json_option
def compare(
    *,
    old: str,
    new: str,
    workload: str,
    overrides: dict[str, str],
    replay: Replay,
    goals: list[Goal],
    repeats: int,
    parallel: Parallel,
    report: Path | None,
    csv: Path | None,
    as_json: bool,
) -> None:
    """Run WORKLOAD on the queue files OLD and NEW, and show who gains and who loses.

    --set changes NEW only, so naming one file twice tries a change to it:

    \b
      capsched compare queues.xml queues.xml jobs.csv --set root.dev.user-limit-factor=2
    """
    with reporting_bad_input(as_json):
        check_outputs([report, csv], inputs=[old, new, workload, replay.nodes])
        configs, work = replay.load(workload, (old, {}), (new, overrides))
        goals = located(goals, configs, work)
        before, after = (Observer(replay.simulation(config, work)) for config in configs)
        page = (
            Report(workload, Run(before, old, {}), Run(after, new, overrides)) if report else None
        )
        sides = before.simulation, after.simulation
        with parallel.workers(work) as workers:
            trials = [Trial(each.scheduler.config, each.heartbeat) for each in sides]
            shifted = Repeats(workers, trials[0], trials[1], repeats, parallel.seed)
            replay.run(*sides)
            with Progress() as progress:
                effects = shifted.effects(progress.of_runs) if repeats else None
        checked = list(map(Checked, *(read_goals(goals, each) for each in sides)))
        comparison = Comparison(before, after, effects, repeats)
        files = {csv: comparison_csv(comparison)} if csv else {}
        if report and page:
            files[report] = page.render(leads.of_comparison(comparison, checked), comparison)
        save(files)
    if as_json:
        print_json(with_goals(comparison.result(), checked))
    else:
        print_differences(comparison)
        print_checked(Page(), checked)
    exit_unless(all(each.after.met for each in checked))
