"""A history's own times beside the simulated ones, which shows how far to trust the model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from capsched.cli.measures import NOTHING
from capsched.cli.page import Cell, Page
from capsched.model.quantity import format_time
from capsched.simulation import Simulation
from capsched.simulation.gaps import causes
from capsched.simulation.recorded import NEAR_SECONDS, NEAR_SHARE, Agreement, fidelity
from capsched.simulation.statistics import Spread

_P95: Final = ["95th", "pct."]
HEADERS: Final[dict[str, list[Cell]]] = {
    "wait": [["Median", "wait"], _P95],
    "task_wait": [["Median", "task", "wait"], _P95],
    "turnaround": [["Median", "turn-", "around"], _P95],
}
_GAPS: Final = {1: "longer", -1: "shorter", 0: ""}


def median_and_p95(times: Spread | None) -> list[str]:
    return [format_time(times.median), format_time(times.p95)] if times else [NOTHING, NOTHING]


def print_recorded(page: Page, simulation: Simulation, most_queues: int) -> None:
    if (found := fidelity(simulation)) is None:
        return
    pairs = found.total.pairs
    measures = [x for x in pairs if x != "task_wait" or pairs[x] != pairs.get("wait")]
    ranked = sorted(found.queues, key=lambda queue: not found.queues[queue].gap)
    shown = sorted(ranked[:most_queues])
    rows: list[list[Cell]] = []
    for queue in shown:
        rows += [[queue], *_rows(found.queues[queue], measures)]
    if len(ranked) > most_queues:
        rows.append([f"({len(ranked) - most_queues:,} more)"])
    headers = [header for measure in measures for header in HEADERS[measure]]
    page.table([["Recorded", "and simulated"], *headers, ""], rows)
    for queue in shown:
        if means := _unshown_gap(found.queues[queue]):
            page.line(f"In {queue}, {means}.")
    if found.total.evictions and any(found.total.evictions):
        page.line("Evictions: {:,} recorded, {:,} simulated.".format(*found.total.evictions))
    if likely := causes(simulation, found):
        page.heading("Likely causes of the gap")
        for cause in likely:
            page.line(f"{cause.code}: {cause.message}", indent=2)
    else:
        page.line(f"The two agree within {NEAR_SHARE:.0%} or {format_time(NEAR_SECONDS)}.")


def _unshown_gap(agreement: Agreement) -> str | None:
    """The table has no means, but its verdict may rest on one."""
    for measure, pair in agreement.pairs.items():
        if pair.gap in (0, pair.gap_in("median"), pair.gap_in("p95")):
            continue
        old, new = format_time(pair.recorded.mean), format_time(pair.simulated.mean)
        return f"the mean {measure.replace('_', ' ')} is {old} recorded and {new} simulated"
    return None


def _rows(agreement: Agreement, measures: Iterable[str]) -> list[list[Cell]]:
    recorded: list[Cell] = ["  recorded"]
    simulated: list[Cell] = ["  simulated"]
    for pair in map(agreement.pairs.get, measures):
        recorded += median_and_p95(pair.recorded if pair else None)
        simulated += median_and_p95(pair.simulated if pair else None)
    return [recorded, [*simulated, _GAPS[agreement.gap]]]
