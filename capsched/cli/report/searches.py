"""The reports of `tune` and `size`, for which the workload is played before and after once more."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from capsched import SchedulerConfig, load_config
from capsched.cli.progress import run_with_progress
from capsched.cli.report import leads
from capsched.cli.report.answer import Lead
from capsched.cli.report.page import Report, libraries
from capsched.cli.report.runs import Run
from capsched.cli.saving import save
from capsched.simulation import Simulation, Workload
from capsched.simulation.comparison import Comparison
from capsched.simulation.experiments.kinds import with_counts
from capsched.simulation.observer import Observer
from capsched.simulation.tuning.answers import Sizing, Tuning


@frozen
class SearchReport:
    """Make it before the search. Without a `file`, it does nothing."""

    file: Path | None
    queues: str
    overrides: dict[str, str]
    config: SchedulerConfig
    name: str  # of the workload
    workload: Workload
    heartbeat: float | None

    def __attrs_post_init__(self) -> None:
        if self.file:
            libraries()

    def of_tuning(self, tuning: Tuning) -> None:
        if self.file:
            runs = [self._run(self.config, self.overrides, self.workload)]
            if tuning.changes:
                changed = self.overrides | tuning.overrides
                config = load_config(self.queues, overrides=changed)
                runs.append(self._run(config, changed, self.workload))
            self._write(self.file, leads.of_tuning(tuning), runs)

    def of_sizing(self, sizing: Sizing) -> None:
        def on(nodes: Mapping[str, int], workload: Workload) -> Run:
            kinds = ", ".join(f"{count:,} × {kind}" for kind, count in nodes.items())
            return self._run(self.config, self.overrides, workload, f"on {kinds}")

        if self.file:
            runs = [on(sizing.today, self.workload)]
            if sizing.nodes != sizing.today:
                runs.append(on(sizing.nodes, with_counts(self.workload, sizing.nodes)))
            self._write(self.file, leads.of_sizing(sizing), runs)

    def _run(
        self, config: SchedulerConfig, overrides: dict[str, str], work: Workload, remark: str = ""
    ) -> Run:
        simulation = Simulation(config, work, heartbeat=self.heartbeat)
        run = Run(Observer(simulation), self.queues, overrides, remark)
        run_with_progress(simulation, work.until)
        return run

    def _write(self, file: Path, lead: Lead, runs: list[Run]) -> None:
        comparison = Comparison(runs[0].observer, runs[1].observer) if runs[1:] else None
        save({file: Report(self.name, *runs).render(lead, comparison)})
