"""What was idle but of no use to what waited, in one run or in an old and a new one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from capsched.cli.figures import amount
from capsched.cli.page import Page
from capsched.model.quantity import format_time
from capsched.simulation import Simulation
from capsched.simulation.fragmentation import even_times

_BARS: Final = "▁▂▃▄▅▆▇█"
_INTERVALS: Final = 24


class Stranded(NamedTuple):
    """One resource, with a figure for each run."""

    name: str
    means: list[float]
    peaks: list[float]


def stranded(simulations: Sequence[Simulation]) -> list[Stranded]:
    """The resources of which any ever was."""
    meters = [simulation.fragmentation for simulation in simulations]
    found = (
        Stranded(name, [each.mean(name) for each in meters], [each.peak(name) for each in meters])
        for name in simulations[0].ledger.resource_names
    )
    return [each for each in found if any(each.peaks)]


def print_stranded(page: Page, simulations: Sequence[Simulation]) -> None:
    rows = []
    for name, means, peaks in stranded(simulations):
        meters = [(each.fragmentation, even_times(each.now, _INTERVALS)) for each in simulations]
        courses = [meter.means(name, times) for meter, times in meters]
        top = max(max(course, default=0) for course in courses)
        for side, mean, peak, course in zip(
            _sides(simulations), means, peaks, courses, strict=True
        ):
            rows.append([name + side, amount(name, mean), amount(name, peak), _bars(course, top)])
    if rows:
        end = format_time(max(each.now for each in simulations))
        page.table([["Idle, but of no use", "to what waited"], "Mean", "Peak", f"0 to {end}"], rows)
        if any(each.fragmentation.is_sampled for each in simulations):
            page.line("These figures are from samples, as the run is large.")


def _sides(simulations: Sequence[Simulation]) -> list[str]:
    return [", old", ", new"] if len(simulations) > 1 else [""]


def _bars(values: Iterable[float], top: float) -> str:
    return "".join(
        _BARS[round(value / top * (len(_BARS) - 1))] if value else "·" for value in values
    )
