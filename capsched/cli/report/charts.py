"""The series that `draw.js` draws. Each has one value for each interval of the run."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from capsched.cli.measures import unit_of
from capsched.cli.report.runs import Place, Run, levels_of, per_unit
from capsched.simulation.results import Document, rounded
from capsched.simulation.trends import MAX_INTERVALS

MAX_VALUES: Final = 40_000  # in all the charts of use; more charts have wider intervals
MIN_INTERVALS: Final = 100


def chart_data(
    runs: Sequence[Run],
    places: Sequence[Place],
    resources: Sequence[str],
    reasons: Iterable[str],
    stranded: Sequence[str],
) -> Document:
    longest = max(runs, key=lambda run: run.simulation.now)
    series = max(1, len(runs) * len(places) * len(resources))
    intervals = min(MAX_INTERVALS, max(MIN_INTERVALS, MAX_VALUES // series))
    for run in runs:
        run.trends.widen(longest.simulation.now, intervals)
    return {
        "times": list(map(rounded, longest.trends.times)),
        "units": [unit_of(resource)[0] for resource in resources],
        "runs": [
            {
                "use": _use(run, places, resources),
                "waiting": {reason: _waiting(run, reason) for reason in reasons},
                "stranded": [_stranded(run, name) for name in stranded],
                "evictions": _evictions(run),
            }
            for run in runs
        ],
    }


def _use(run: Run, places: Sequence[Place], resources: Sequence[str]) -> list[list[Document]]:
    accounts, history = run.accounts_below(), run.trends.limits()

    def chart(place: Place, resource: str) -> Document:
        size = unit_of(resource)[1]
        used = run.trends.means(levels_of(accounts.get(place, []), resource))
        limits = [by_queue.get(place) for by_queue in history]
        scale = per_unit(resource) / size
        return {
            "used": [_short(mean * scale) for mean in used],
            "capacity": _steps(each and each.capacity[resource] / size for each in limits),
            "maximum": _steps(each and each.maximum[resource] / size for each in limits),
        }

    return [[chart(place, resource) for resource in resources] for place in places]


def _waiting(run: Run, reason: str) -> list[float | None]:
    accounts = run.observer.accounts.values()
    levels = [account.waiting[reason] for account in accounts if reason in account.waiting]
    return list(map(_short, run.trends.means(levels)))


def _stranded(run: Run, resource: str) -> list[float | None]:
    means = run.simulation.fragmentation.means(resource, run.trends.times)
    return [_short(mean / unit_of(resource)[1]) for mean in means]


def _evictions(run: Run) -> list[int]:
    starts = run.trends.times[:-1]
    firsts = [bisect_left(run.evictions.times, start) for start in starts]
    ends = [*firsts[1:], len(run.evictions.times)]
    return [end - first for first, end in zip(firsts, ends, strict=False)]


def _steps(values: Iterable[float | None]) -> Mapping[int, float | None]:
    """Limits seldom change, so only the intervals in which they do are listed."""
    steps: dict[int, float | None] = {}
    last = None
    for index, value in enumerate(values):
        if value != last:
            steps[index], last = value and _short(value), value
    return steps


def _short(value: float) -> float | None:
    return rounded(float(f"{value:.4g}"))
