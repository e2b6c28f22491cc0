"""The shape of a table: its separator, its header if it has one, and where each field stands."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import Final

from attrs import evolve, frozen

from capsched.simulation.readers.columns import HINTS, NAMES, Column, plain
from capsched.simulation.readers.delimited import records
from capsched.simulation.readers.rows import Place

_SEPARATORS: Final = "\t|;,"  # in a tie, the one that is least likely to stand inside a cell
_SAMPLE: Final = 100  # rows
_FIGURE: Final = re.compile(r"[-+.]?\d|[\w/:]+=\d")


@frozen
class Layout:
    separator: str
    places: Mapping[str, list[Place]]
    header: Sequence[str] = ()
    header_line: int = 0
    jobs: Sequence[list[str]] = ()  # the first few

    @cached_property
    def width(self) -> int:
        """The header's, or else that of most rows."""
        widths = Counter(sorted(map(len, self.jobs)))
        return len(self.header) or max(widths, key=widths.__getitem__, default=0)

    @cached_property
    def needed(self) -> int:
        """How many cells a job cannot do without."""
        firsts = [places[0] for field, places in self.places.items() if field not in HINTS]
        return max((place.position + 1 for place in firsts), default=0)

    def is_job(self, cells: list[str]) -> bool:
        """Whether figures stand in at least half of the places where a job has them."""
        if len(cells) < self.needed:
            return False
        positions = {each[0].position for field, each in self.places.items() if field not in NAMES}
        figures = [bool(_FIGURE.match(cells[at])) for at in positions if at < len(cells)]
        return 2 * sum(figures) >= len(figures) > 0


def find_layout(
    text: str, candidates: Mapping[str, Sequence[Column]], chosen: Mapping[str, Column]
) -> Layout:
    """The one that has the most fields, then the most jobs: exports often start with a title."""
    numbered = {
        field: [Place(column, column.position)]
        for field, column in chosen.items()
        if column.position is not None
    }
    if "submit" not in numbered or numbered.keys() != chosen.keys():
        numbered = {}  # some column goes by name, so there must be a header
    return max(
        (_best(text, Layout(separator, numbered), candidates) for separator in _SEPARATORS),
        key=lambda each: (
            len(each.places) if each.width else -1,
            len(each.jobs),
            -each.header_line,
            len(each.header),
        ),
    )


def _best(text: str, headless: Layout, candidates: Mapping[str, Sequence[Column]]) -> Layout:
    rows = (row for row in records(text, headless.separator, headless.is_job) if not row.is_comment)
    sample = headers = list(islice(rows, _SAMPLE))
    above = list(takewhile(lambda row: not headless.is_job(row.cells), sample))
    if len(above) < len(sample):
        headers = [row for row in reversed(above) if len(row.cells) >= headless.needed]
    layout = max(
        (
            Layout(headless.separator, _match(row.cells, candidates), row.cells, row.line)
            for row in headers
        ),
        key=lambda each: len(each.places),
        default=headless,
    )
    return evolve(layout, jobs=[row.cells for row in sample if layout.is_job(row.cells)])


def _match(header: list[str], candidates: Mapping[str, Sequence[Column]]) -> dict[str, list[Place]]:
    positions = {plain(cell): position for position, cell in reversed(list(enumerate(header)))}
    found: dict[str, list[Place]] = {}
    for field, columns in candidates.items():
        for column in columns:
            position = positions.get(plain(column.header), column.position)
            if position is not None and position < len(header):
                found.setdefault(field, []).append(Place(column, position))
    return found
