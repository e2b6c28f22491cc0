"""CSV, with commas, semicolons, tabs or bars: spreadsheet exports and `sacct --parsable2`."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Final

from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY, VCORES
from capsched.simulation.readers.columns import (
    JOB_FIELDS,
    MEMORY_PER_CPU,
    Column,
    RowReader,
    check_fields,
)
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.readers.history import History
from capsched.simulation.workload import Workload, resource_names

_SEPARATORS: Final = ",;\t|"
_HEADER_WITHIN: Final = 100  # rows
# Besides its own name, the headers under which a field is found without an option: sacct's.
_USUAL: Final = {
    "name": [Column("JobID"), Column("JobIDRaw")],
    "queue": [Column("Partition")],
    "duration": [Column("ElapsedRaw", "s"), Column("Elapsed")],
    "estimate": [Column("TimelimitRaw", "min"), Column("Timelimit")],
    "nodes": [Column("NNodes"), Column("AllocNodes")],
    VCORES: [Column(name) for name in ("AllocCPUS", "NCPUS", "ReqCPUS", "cpu", "cpus")],
    MEMORY: [Column("ReqMem")],
}
_SLURM_RESOURCES: Final = Column("AllocTRES")
_STEP: Final = re.compile(r"[\d_+]+\.(batch|extern|interactive|\d+)")
_TOTAL: Final = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_GROUPED_OR_DECIMAL: Final = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_table(text: str, chosen: Mapping[str, Column], history: History) -> Workload:
    check_fields(chosen, history)
    candidates = _candidates(chosen, history)
    separator, header_line, header = _find_header(text, candidates, history.file)
    found = _match(header, candidates)
    _check_complete(found, chosen, header, Source(history.file, header_line), history)
    positions = {field: position for field, (_, position) in found.items()}
    rows = RowReader({field: column for field, (column, _) in found.items()}, positions, history)
    for line, cells in _rows(text, separator, history.file):
        source = Source(history.file, line)
        if line <= header_line:
            continue
        if any(cells[len(header) :]):
            message = f"has {len(cells)} cells but the header has {len(header)}"
            history.findings.error("bad-row", f"{message}; quote cells with {separator!r}", source)
        elif cells == header:
            history.skip("a repeated header", source)
        elif _TOTAL.fullmatch(cells[0]):
            history.skip("a row of totals", source)
        elif len(cells) <= max(positions.values()):
            history.skip("too few cells", source)
        elif _is_slurm_step(cells, positions):
            history.skip("a step of another job", source)
        else:
            if separator == ";":
                _refuse_ambiguous_points([cells[at] for at in positions.values()], source)
            rows.read(cells, source)
    return rows.workload()


def _is_slurm_step(cells: list[str], positions: Mapping[str, int]) -> bool:
    has_user = "user" in positions and cells[positions["user"]]
    return "name" in positions and not has_user and bool(_STEP.fullmatch(cells[positions["name"]]))


def _rows(text: str, separator: str, file: str) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers, without comments and empty rows."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("# "):
                yield reader.line_num, cells
    except csv.Error as error:
        raise refusal("syntax", f"not valid CSV: {error}", Source(file, reader.line_num)) from None


def _candidates(chosen: Mapping[str, Column], history: History) -> dict[str, list[Column]]:
    resources = resource_names({node.resource for node in history.nodes})
    candidates = {
        field: [Column(field), *_USUAL.get(field, [])] for field in JOB_FIELDS + resources
    }
    for name in resources:
        candidates[name].append(_SLURM_RESOURCES)
    del candidates["priority"]  # other schedulers' priorities mean something else
    if MEMORY_PER_CPU in chosen:
        del candidates[MEMORY]
    if "end" in chosen:
        del candidates["duration"]
    return candidates | {field: [column] for field, column in chosen.items()}


def _find_header(
    text: str, candidates: Mapping[str, list[Column]], file: str
) -> tuple[str, int, list[str]]:
    """The separator and the row that name the most fields: exports often start with a title."""
    rows = [
        (separator, line, cells)
        for separator in _SEPARATORS
        for line, cells in islice(_rows(text, separator, file), _HEADER_WITHIN)
    ]
    if not rows:
        raise refusal("empty-file", "is empty", Source(file))
    return max(rows, key=lambda row: (len(_match(row[2], candidates)), -row[1], len(row[2])))


def _match(
    header: list[str], candidates: Mapping[str, list[Column]]
) -> dict[str, tuple[Column, int]]:
    """For each field that `header` has, its column and position."""
    names = [_plain(cell) for cell in header]
    found = {}
    for field, columns in candidates.items():
        for column in columns:
            name = _plain(column.header)
            position = names.index(name) if name in names else column.position
            if position is not None and position < len(names):
                found[field] = column, position
                break
    return found


def _plain(header: str) -> str:
    """`JobID`, `job_id` and `Job Id` are one name."""
    return re.sub(r"[\s_-]", "", header.casefold())


def _check_complete(
    found: Mapping[str, tuple[Column, int]],
    chosen: Mapping[str, Column],
    header: list[str],
    source: Source,
    history: History,
) -> None:
    missing = [
        f"there is no column {column.header!r}{suggestion(column.header, header)}"
        for field, column in chosen.items()
        if field not in found
    ]
    fields = found.keys() | chosen.keys()
    if "submit" not in fields:
        missing.append("name the column of submit times: --column submit=HEADER[:UNIT]")
    if "duration" not in fields and not {"start", "end"} <= fields:
        missing.append("name the column of run times: --column duration=HEADER[:UNIT]")
    if fields <= set(JOB_FIELDS) - {MEMORY_PER_CPU}:
        missing.append("name a column of resources, as in --column vcores=HEADER")
    if missing:
        missing.append(f"the columns are {', '.join(header):.500}")
    for message in missing:
        history.findings.error("missing-column", message, source)
    history.findings.conclude()
    for field in ("user", "queue"):
        if field not in found:
            message = f"every job has the default {field}; name its column with --column {field}="
            history.findings.warn("missing-column", f"{message}HEADER", source)


def _refuse_ambiguous_points(cells: list[str], source: Source) -> None:
    """Spreadsheets use semicolons where the decimal mark is a comma, and 1.234 may be 1234."""
    for cell in filter(_GROUPED_OR_DECIMAL.fullmatch, cells):
        message = f"the point in {cell} may mark decimals or thousands; export plain numbers"
        raise refusal("bad-value", message, source)
