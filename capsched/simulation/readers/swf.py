"""The Standard Workload Format of the Parallel Workloads Archive: one job a line, 18 fields."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Final

from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.model.quantity import VCORES
from capsched.simulation.readers.columns import MEMORY_PER_CPU, Column, RowReader, check_fields
from capsched.simulation.readers.history import History
from capsched.simulation.workload import Workload

_FIELD_COUNT: Final = 18
_ALLOCATED_CPUS: Final = 4
_REQUESTED_CPUS: Final = 7
_STANDARD: Final = {
    "name": Column("1"),
    "submit": Column("2", "s"),
    "duration": Column("4", "s"),
    VCORES: Column("5"),
    MEMORY_PER_CPU: Column("7", "KB"),
    "estimate": Column("9", "s"),
    "user": Column("12"),
    "group": Column("13"),
    "queue": Column("15"),
}


def read_swf(text: str, chosen: Mapping[str, Column], history: History) -> Workload:
    """`chosen` names other fields by number, for logs that extend the format."""
    check_fields(chosen, history)
    columns = {**_STANDARD, **chosen}
    for field, column in chosen.items():
        if column.position is None:
            message = f"--column {field}: SWF has no headers; give the field's number, from 1"
            raise refusal("missing-column", message, Source(history.file))
    positions = {field: column.position or 0 for field, column in columns.items()}
    needed = max(_FIELD_COUNT, max(positions.values()) + 1)
    rows = RowReader(columns, positions, history)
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
        rows.read(cells, source)
    return rows.workload()
