"""`capsched simulate`: run a workload on a queue file."""

from __future__ import annotations

from pathlib import Path

import click

from capsched.cli.export import simulation_csv
from capsched.cli.goals import exit_unless, goal_option, print_readings, read_goals, with_goals
from capsched.cli.options import FILE, json_option, queues_argument, set_option
from capsched.cli.output import print_json, reporting_bad_input
from capsched.cli.page import Page
from capsched.cli.replay import Replay, workload_options
from capsched.cli.report import Report, Run, leads
from capsched.cli.saving import check_outputs, csv_option, report_option, save
from capsched.cli.summary import print_summary
from capsched.cli.usage import by_option, metered, usage_option
from capsched.simulation import result
from capsched.simulation.goals import Goal, located
from capsched.simulation.observer import Observer
from capsched.simulation.usage import Period


@click.command(short_help="Run a workload on a queue file.")
@queues_argument
@click.argument("workload", type=FILE)
@set_option
@workload_options
@goal_option
@report_option
@csv_option
@usage_option
@by_option
@json_option
def simulate(
    *,
    queues: str,
    workload: str,
    overrides: dict[str, str],
    replay: Replay,
    goals: list[Goal],
    report: Path | None,
    csv: Path | None,
    usage: Path | None,
    by: Period,
    as_json: bool,
) -> None:
    """Run WORKLOAD on QUEUES, and show who waited, who used what, and what is stuck.

    QUEUES is a capacity-scheduler.xml, a Hadoop configuration folder, a queue YAML file or Volcano
    Queue manifests. WORKLOAD is a workload YAML, an SLS or Rumen trace, or a history: SWF, CSV,
    a ResourceManager's list of applications or Spark's event logs; - is standard input.
    """
    with reporting_bad_input(as_json):
        check_outputs([report, csv, usage], inputs=[queues, workload, replay.nodes])
        (config,), work = replay.load(workload, (queues, overrides))
        goals = located(goals, [config], work)
        simulation = replay.simulation(config, work)
        page = Report(workload, Run(Observer(simulation), queues, overrides)) if report else None
        usage_file = metered(simulation, usage, by)
        replay.run(simulation)
        readings = read_goals(goals, simulation)
        files = {csv: simulation_csv(simulation)} if csv else {}
        if report and page:
            files[report] = page.render(leads.of_simulation(readings))
        save(files | usage_file())
    if as_json:
        print_json(with_goals(result(simulation), readings))
    else:
        print_summary(simulation)
        print_readings(Page(), readings)
    exit_unless(all(each.met for each in readings))
