"""The Standard Workload Format of the Parallel Workloads Archive: one job a line, 18 fields."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from typing import Final, NamedTuple

from capsched.config.files import refusal
from capsched.model.errors import InvalidCall, Source
from capsched.model.quantity import VCORES
from capsched.simulation.readers.cells import as_span
from capsched.simulation.readers.columns import MEMORY_PER_CPU, Column, check_fields
from capsched.simulation.readers.history import History
from capsched.simulation.readers.rows import Place, RowReader
from capsched.simulation.workload import Workload

_FIELD_COUNT: Final = 18
_JOB: Final = 0
_RUN_TIME: Final = 3
_ALLOCATED_CPUS: Final = 4
_REQUESTED_CPUS: Final = 7
_STATUS: Final = 10
_PARTIAL: Final = ("2", "3", "4")  # a run between checkpoints or swaps
_START: Final = re.compile(r";\s*UnixStartTime:\s*(\d{1,10})\b", re.ASCII)
_STANDARD: Final = {
    "name": Column("1"),
    "submit": Column("2", "s"),
    "wait": Column("3", "s"),
    "duration": Column("4", "s"),
    VCORES: Column("5"),
    MEMORY_PER_CPU: Column("7", "KB"),
    "estimate": Column("9", "s"),
    "user": Column("12"),
    "group": Column("13"),
    "queue": Column("15"),
}


class _Line(NamedTuple):
    cells: list[str]
    source: Source


def read_swf(text: str, chosen: Mapping[str, Column], history: History) -> Workload:
    """`chosen` names other fields by number, for logs that extend the format."""
    check_fields(chosen, history)
    columns = {**_STANDARD, **chosen}
    for field, column in chosen.items():
        if column.position is None:
            message = f"--column {field}: SWF has no headers; give the field's number, from 1"
            raise refusal("missing-column", message, Source(history.file))
    places = {field: [Place(column, column.position or 0)] for field, column in columns.items()}
    needed = max(_FIELD_COUNT, *(each[0].position + 1 for each in places.values()))
    rows = RowReader(places, chosen, history)
    if start := _START.search(text):
        history.origin = int(start[1])
    whole: set[str] = set()
    parts: dict[str, list[_Line]] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        cells = line.split()
        if not cells or cells[0].startswith(";"):
            continue
        source = Source(history.file, number)
        if len(cells) < needed:
            history.skip(f"fewer than {needed} fields", source)
            continue
        if cells[_ALLOCATED_CPUS] == "-1":
            cells[_ALLOCATED_CPUS] = cells[_REQUESTED_CPUS]
        if cells[_STATUS] in _PARTIAL and cells[_JOB] != "-1":
            parts.setdefault(cells[_JOB], []).append(_Line(cells, source))
        else:
            whole.add(cells[_JOB])
            rows.read(cells, source)
    for job, lines in parts.items():
        is_listed = job in whole
        if not is_listed:
            rows.read(*_joined(lines))
        for part in lines if is_listed else lines[1:]:
            history.skip("a partial run of another job", part.source)
    return rows.workload()


def _joined(parts: list[_Line]) -> _Line:
    """A job that is listed only by its parts: the first, with the run time of all."""
    cells = parts[0].cells.copy()
    seconds = 0.0
    for part in parts:
        try:
            seconds += as_span(part.cells[_RUN_TIME], "s")
        except InvalidCall:  # unknown or wrong, and then so is the sum
            cells[_RUN_TIME] = part.cells[_RUN_TIME]
            return _Line(cells, part.source)
    cells[_RUN_TIME] = str(seconds)
    return _Line(cells, parts[0].source)
