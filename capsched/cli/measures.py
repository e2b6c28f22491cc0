"""What is measured of each queue and user, and how it is written, in a terminal or in a report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final, Literal

from attrs import frozen

from capsched.cli.figures import amount, counted, number
from capsched.model.quantity import MEMORY, VCORES, format_time
from capsched.simulation import Simulation
from capsched.simulation.outcomes import Outcome
from capsched.simulation.standings import Standing
from capsched.simulation.statistics import Spread

NOTHING: Final = "-"


@frozen
class Measure:
    title: str  # with a line break where a narrow column wants one
    read: Callable[[Standing], float | None]
    write: Callable[[float], str]
    less_is_better: bool = True  # otherwise neither is

    def value(self, standing: Standing | None) -> float | None:
        return None if standing is None else self.read(standing)

    def text(self, standing: Standing | None) -> str:
        value = self.value(standing)
        return NOTHING if value is None else self.write(value)

    def change(self, old: Standing | None, new: Standing | None) -> str:
        """`5m → 2m`, or one figure if both read the same."""
        return " → ".join(dict.fromkeys([self.text(old), self.text(new)]))

    def trend(self, old: Standing | None, new: Standing | None) -> Literal["better", "worse", ""]:
        before, after = self.value(old), self.value(new)
        if before is None or after is None or before == after or not self.less_is_better:
            return ""
        return "better" if after < before else "worse"


def _median(spread: Spread | None) -> float | None:
    return spread.median if spread else None


def _p95(spread: Spread | None) -> float | None:
    return spread.p95 if spread else None


APPLICATIONS: Final = Measure(
    "Apps", lambda x: sum(x.statistics.states.values()), "{:,}".format, less_is_better=False
)
MEDIAN_WAIT: Final = Measure("Median\nwait", lambda x: _median(x.statistics.waits), format_time)
P95_WAIT: Final = Measure("95th pct.\nwait", lambda x: _p95(x.statistics.waits), format_time)
MEDIAN_TASK_WAIT: Final = Measure(
    "Median\ntask wait", lambda x: _median(x.statistics.task_waits), format_time
)
P95_TASK_WAIT: Final = Measure(
    "95th pct.\ntask wait", lambda x: _p95(x.statistics.task_waits), format_time
)
TURNAROUND: Final = Measure(
    "Median time\nto finish", lambda x: _median(x.statistics.turnarounds), format_time
)
BELOW_CAPACITY: Final = Measure("Waiting below\ncapacity", lambda x: x.below_capacity, format_time)


def mean_use(resource: str) -> Measure:
    return Measure(
        "Mean use\nwhile active",
        lambda standing: standing.statistics.mean_use(resource),
        partial(amount, resource),
        less_is_better=False,
    )


def waiting_for(reason: str) -> Measure:
    return Measure(reason, lambda standing: standing.waiting.get(reason, 0), format_time)


def lost_to_preemption(resource: str) -> Measure:
    return Measure(
        "Work lost to\npreemption",
        lambda standing: standing.statistics.lost_to_preemption[resource],
        partial(work, resource),
    )


def unit_of(resource: str) -> tuple[str, float]:
    """The unit in which to show a resource, and how many of a `Resource`'s own make one."""
    if resource == MEMORY:
        return "GiB", 1024
    return "vcores" if resource == VCORES else resource.rpartition("/")[2], 1


def work(resource: str, resource_seconds: float) -> str:
    unit, size = unit_of(resource)
    hours = resource_seconds / size / 3600
    if not hours:
        return "0"
    unit = "vcore" if resource == VCORES else unit
    return f"{number(hours)} {unit}-h" if hours >= 0.1 else f"{number(hours * 3600)} {unit}-s"


def resources_used(simulations: Sequence[Simulation], use: Mapping[str, float]) -> list[str]:
    """Those that a scheduler counts and the workload uses."""
    if all(each.scheduler.config.calculator == "default" for each in simulations):
        return [MEMORY]
    return [name for name in use if use[name]] or [MEMORY]


def resources_by_load(simulations: Sequence[Simulation], use: Mapping[str, float]) -> list[str]:
    """`resources_used`, the busiest first."""
    nodes = [node.resource for node in simulations[-1].scheduler.nodes()]
    return sorted(
        resources_used(simulations, use),
        key=lambda name: -use[name] / (sum(node[name] for node in nodes) or 1),
    )


def outcome_in_words(outcome: Outcome) -> str:
    record = outcome.record
    if record.turnaround is not None:
        return f"finished in {format_time(record.turnaround)}"
    if record.state != "running":
        return f"{record.state} ({outcome.reason})" if outcome.reason else record.state
    if outcome.pending:
        return f"running, {counted(outcome.pending, 'task')} waiting ({outcome.reason})"
    return (
        f"running in full, after {format_time(outcome.wait)}" if outcome.wait else "running in full"
    )
