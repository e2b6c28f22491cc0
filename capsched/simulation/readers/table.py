"""A table of jobs, from a spreadsheet or `sacct`. Each row is used, skipped or refused."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY, VCORES
from capsched.simulation.readers.columns import JOB_FIELDS, MEMORY_PER_CPU, Column, check_fields
from capsched.simulation.readers.delimited import TOTAL, Record, records
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.readers.history import History, Skip, short_name
from capsched.simulation.readers.layout import Layout, find_layout
from capsched.simulation.readers.rows import Place, RowReader
from capsched.simulation.readers.sacct import COLUMNS, GRES_COLUMNS, Sacct
from capsched.simulation.workload import Workload, resource_names

_OTHER_HEADERS: Final = {VCORES: [Column("cpu"), Column("cpus")]}
_ALIGNED: Final = re.compile(r"^-{3,}( +-{3,})+\s*$", re.MULTILINE)


def read_table(text: str, chosen: Mapping[str, Column], history: History) -> Workload:
    check_fields(chosen, history)
    resources = resource_names({node.resource for node in history.nodes})
    layout = find_layout(text, _candidates(chosen, resources), chosen)
    if not layout.width:
        raise refusal("empty-file", "is empty", Source(history.file))
    if missing := _missing(layout, chosen):
        if _ALIGNED.search(text):
            missing = ["its columns are aligned with spaces; export with sacct --parsable2"]
        for message in missing:
            history.findings.error("missing-column", message, _top(layout, history))
        history.findings.conclude()
    for field in ("user", "queue"):
        if field not in layout.places:
            message = f"every job has the default {field}; name its column with --column {field}="
            history.findings.warn("missing-column", f"{message}HEADER", _top(layout, history))
    table = _Table(layout, chosen, resources, history)
    for record in records(text, layout.separator, layout.is_job):
        table.read(record)
    return table.rows.workload()


def _top(layout: Layout, history: History) -> Source:
    return Source(history.file, layout.header_line or 1)


def _candidates(
    chosen: Mapping[str, Column], resources: tuple[str, ...]
) -> dict[str, list[Column]]:
    """The headers under which each field is looked for, the best first."""
    candidates = {
        field: [
            Column(field),
            *COLUMNS.get(field, GRES_COLUMNS if field in resources else []),
            *_OTHER_HEADERS.get(field, []),
        ]
        for field in JOB_FIELDS + resources
    }
    del candidates["priority"]  # other schedulers' priorities mean something else
    if MEMORY_PER_CPU in chosen:
        del candidates[MEMORY]
    if "submit" in chosen:
        del candidates["eligible"]
    if "end" in chosen:
        del candidates["duration"]
    for field, column in chosen.items():  # what looks like a unit may be the end of the header
        candidates[field] = [column, Column(f"{column.header}:{column.unit}")]
    return candidates


def _missing(layout: Layout, chosen: Mapping[str, Column]) -> list[str]:
    missing = [
        _no_column(field, column.header, layout)
        for field, column in chosen.items()
        if field not in layout.places
    ]
    fields = layout.places.keys() | chosen.keys()
    if "submit" not in fields:
        missing.append(
            "name the column of submit times: --column submit=HEADER[:UNIT]; "
            "without a header, give each column's number"
        )
    if "duration" not in fields and not {"start", "end"} <= fields:
        missing.append("name the column of run times: --column duration=HEADER[:UNIT]")
    if fields <= set(JOB_FIELDS) - {MEMORY_PER_CPU}:
        missing.append("name a column of resources, as in --column vcores=HEADER")
    if missing and layout.header:
        missing.append(f"the columns are {', '.join(layout.header):.500}")
    return missing


def _no_column(field: str, name: str, layout: Layout) -> str:
    before, _, after = name.rpartition(":")
    if before and before in layout.header:
        return f"there is no column {name!r}, and {after!r} is not a unit of {field}"
    return f"there is no column {name!r}{suggestion(name, layout.header)}"


class _Table:
    def __init__(
        self,
        layout: Layout,
        chosen: Mapping[str, Column],
        resources: tuple[str, ...],
        history: History,
    ) -> None:
        self._layout = layout
        self._history = history
        self._sacct = sacct = Sacct(layout)
        self._gres = set(map(short_name, resources))
        # Then an empty cell too many may be the last one, pushed along by a separator in another.
        self._may_end_empty = sacct.may_end_empty or any(
            len(cells) == layout.width and not cells[-1] for cells in layout.jobs
        )
        places = {
            field: [
                Place(column, position, sacct.respelling(field, column))
                for column, position, _ in (found if field in resources else found[:1])
            ]
            for field, found in layout.places.items()
        }
        # Spreadsheets use semicolons where the decimal mark is a comma, and 1.234 may be 1234.
        self.rows = RowReader(places, chosen, history, points_may_group=layout.separator == ";")

    def read(self, record: Record) -> None:
        source = Source(self._history.file, record.line)
        try:
            if record.line > self._layout.header_line:
                self._read_row(record, source)
            elif record.line < self._layout.header_line and self._layout.is_job(record.cells):
                raise Skip("above the header")
        except Skip as skip:
            self._history.skip(str(skip), source)

    def _read_row(self, record: Record, source: Source) -> None:
        layout, findings, cells = self._layout, self._history.findings, record.cells
        if record.is_comment:
            raise Skip("a comment")
        if record.has_stray_quote:
            message = "a quote is not closed on this line, which is read as one row without it"
            findings.warn("stray-quote", message, source)
        if len(cells) > layout.width and (self._may_end_empty or any(cells[layout.width :])):
            if not self._sacct.is_export:
                others = "the header has" if layout.header else "most rows have"
                message = f"has {len(cells)} cells but {others} {layout.width}; quote cells with"
                findings.error("bad-row", f"{message} {layout.separator!r}", source)
                return
            cells = self._sacct.realigned(cells)
        if cells == layout.header:
            raise Skip("a repeated header")
        if TOTAL.fullmatch(cells[0]):
            raise Skip("a row of totals")
        if len(cells) < layout.needed:
            raise Skip("too few cells")
        cells = cells + [""] * (layout.width - len(cells))
        self._sacct.check(cells)
        for name in self._sacct.gres(cells):
            if name not in self._gres:
                self._gres.add(name)
                message = f"no node has a resource for gres/{name}, so jobs run without it"
                findings.warn("unknown-resource", message, source)
        self.rows.read(cells, source)
