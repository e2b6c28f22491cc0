"""One run, from values that can be sent to another process to values that can be sent back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError

from attrs import evolve, field, frozen

from capsched import SchedulerConfig
from capsched.simulation.experiments.census import Census, Delay
from capsched.simulation.experiments.kinds import with_counts
from capsched.simulation.experiments.shifts import shifted
from capsched.simulation.loop import Simulation
from capsched.simulation.statistics import use_of
from capsched.simulation.summaries import Summaries, summaries
from capsched.simulation.workload import Submission, Workload


@frozen
class Trial:
    config: SchedulerConfig
    heartbeat: float | None = None
    shift: int | None = None  # a seed
    without: frozenset[str] = frozenset()  # applications
    counts: Mapping[str, int] | None = None  # of each kind of node
    asks_why: bool = False


@frozen
class Run:
    summaries: Summaries
    end: float
    # Only if the trial asks why
    delays: Mapping[Delay, float] = field(factory=dict)
    use: Mapping[str, float] = field(factory=dict)  # by queue, in seconds of the whole cluster


def play(workload: Workload, trial: Trial, is_unwanted: Callable[[], bool] = lambda: False) -> Run:
    if trial.counts is not None:
        workload = with_counts(workload, trial.counts)
    if trial.shift is not None:
        workload = shifted(workload, trial.shift)
    if trial.without:
        kept = (
            each
            for each in workload.timeline
            if not (isinstance(each, Submission) and each.name in trial.without)
        )
        workload = evolve(workload, timeline=kept)
    simulation = Simulation(trial.config, workload, heartbeat=trial.heartbeat)
    simulation.fragmentation.is_wanted = False
    census = Census(simulation) if trial.asks_why else None
    while simulation.step(workload.until):
        if is_unwanted():
            raise CancelledError
    if census is None:
        return Run(summaries(simulation), simulation.now)
    return Run(summaries(simulation), simulation.now, census.delays(), _use_by_queue(simulation))


def _use_by_queue(simulation: Simulation) -> dict[str, float]:
    nodes = simulation.workload.nodes
    totals = [sum(n.resource[name] for n in nodes) for name in simulation.ledger.resource_names]
    use: dict[str, float] = {}
    for record in simulation.records():
        if record.queue and not record.refusal:
            pairs = zip(use_of(simulation, record), totals, strict=True)
            dominant = max((amount / total for amount, total in pairs if total), default=0)
            use[record.queue] = use.get(record.queue, 0) + dominant
    return use
