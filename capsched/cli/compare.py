"""`capsched compare`: run one workload on two queue files."""

from __future__ import annotations

from pathlib import Path

import click

from capsched.cli.differences import print_differences
from capsched.cli.export import comparison_csv
from capsched.cli.options import FILE, json_option, set_option
from capsched.cli.output import print_json, reporting_bad_input
from capsched.cli.replay import Replay, workload_options
from capsched.cli.report import Report, Run
from capsched.cli.saving import check_outputs, csv_option, report_option, save
from capsched.simulation.comparison import Comparison
from capsched.simulation.observer import Observer


@click.command(short_help="Show who gains and who loses by a change of the queues.")
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.argument("workload", type=FILE)
@set_option
@workload_options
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
        before, after = (Observer(replay.simulation(config, work)) for config in configs)
        page = (
            Report(workload, Run(before, old, {}), Run(after, new, overrides)) if report else None
        )
        replay.run(before.simulation, after.simulation)
        comparison = Comparison(before, after)
        files = {csv: comparison_csv(comparison)} if csv else {}
        if report and page:
            files[report] = page.render(comparison)
        save(files)
    if as_json:
        print_json(comparison.result())
    else:
        print_differences(comparison)
