"""The page's series, with one value for each interval of the run, in the units that it shows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from capsched.cli.measures import unit_of
from capsched.cli.report.runs import Run
from capsched.model.resource import from_units
from capsched.simulation.results import Document, rounded
from capsched.simulation.trends import MAX_INTERVALS, Place

MAX_VALUES: Final = 100_000  # in all the series of use; with more series, intervals are wider
MIN_INTERVALS: Final = 100


def align(runs: Sequence[Run], series: int) -> Run:
    """Give all runs the same intervals. Returns the longest."""
    longest = max(runs, key=lambda run: run.simulation.now)
    intervals = min(MAX_INTERVALS, max(MIN_INTERVALS, MAX_VALUES // max(1, len(runs) * series)))
    for run in runs:
        run.trends.widen(longest.simulation.now, intervals)
    return longest


def series_of(run: Run, places: Mapping[Place, Sequence[str]], stranded: Sequence[str]) -> Document:
    """`places` has the resources to give for each queue."""
    trends, history = run.trends, run.trends.limits()

    def use(place: Place, resource: str) -> Document:
        level, size = trends.used[place][resource], unit_of(resource)[1]
        limits = [by_queue.get(place) for by_queue in history]
        scale = from_units({resource: 1})[resource] / size  # levels count millicores
        return {
            "mean": [short(mean * scale) for mean in trends.means([level])],
            "peak": [rounded(peak * scale) for peak in trends.peaks(level)],
            "capacity": _steps(each and each.capacity[resource] / size for each in limits),
            "maximum": _steps(each and each.maximum[resource] / size for each in limits),
        }

    def idle(resource: str) -> Document:
        meter, size = run.simulation.fragmentation, unit_of(resource)[1]
        means = meter.means(resource, trends.times)
        return {"mean": [short(x / size) for x in means], "peak": meter.peak(resource) / size}

    below = trends.means(account.below_capacity for account in run.observer.accounts.values())
    return {
        "use": [[use(place, resource) for resource in names] for place, names in places.items()],
        "stranded": list(map(idle, stranded)),
        "belowCapacity": list(map(short, below)),
    }


def _steps(values: Iterable[float | None]) -> Mapping[int, float | None]:
    """Limits seldom change, so only the intervals in which they do are listed."""
    steps: dict[int, float | None] = {}
    last = None
    for index, value in enumerate(values):
        if value != last:
            steps[index], last = value and short(value), value
    return steps


def short(value: float) -> float | None:
    return rounded(float(f"{value:.4g}"))
