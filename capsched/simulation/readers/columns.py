"""The fields of a job, and the options that say in which column each stands."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Final

from attrs import frozen

from capsched.model.errors import InvalidCall, Source
from capsched.model.quantity import MEMORY, VCORES, resource_name
from capsched.simulation.readers.cells import MEMORY_UNIT
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.readers.history import History
from capsched.simulation.times import TIME_UNITS
from capsched.simulation.workload import resource_names

MEMORY_PER_CPU: Final = "memory-per-cpu"
NAMES: Final = ("name", "user", "group", "queue")
MOMENTS: Final = ("submit", "eligible", "start", "end")
SPANS: Final = ("duration", "estimate", "wait")
HINTS: Final = ("eligible", "estimate", "wait")  # a job is whole without them
JOB_FIELDS: Final = (*NAMES, "priority", "nodes", *MOMENTS, *SPANS, MEMORY_PER_CPU)

# A header may have colons, and so may a date's format, though not before its first %.
_WITH_UNIT: Final = re.compile(r"(.*?):([^:%]*%.*|[^:]*)", re.DOTALL)


@frozen
class Column:
    """Where a field stands (a header, or a number from 1) and the unit of its bare numbers."""

    header: str
    unit: str = ""

    @cached_property
    def position(self) -> int | None:
        """Its index from 0, if it was given by number."""
        return int(self.header) - 1 if re.fullmatch("[1-9][0-9]{0,3}", self.header) else None


@lru_cache(1024)  # each row that may be the header is tried with every known name
def plain(header: str) -> str:
    """`JobID`, `job_id` and `Job Id` are one name."""
    return re.sub(r"[\s_-]", "", header.casefold())


def parse_columns(options: Iterable[str]) -> dict[str, Column]:
    """Read options of the form FIELD=HEADER or FIELD=HEADER:UNIT."""
    columns = {}
    for option in options:
        field, _, place = option.partition("=")
        field = resource_name(field)
        columns[field] = _column(field, place)
        if not (field and columns[field].header):
            raise InvalidCall(f"{option!r} is not FIELD=HEADER or FIELD=HEADER:UNIT")
    return columns


def _column(field: str, place: str) -> Column:
    if not (match := _WITH_UNIT.fullmatch(place)):
        return Column(place)
    header, unit = match.groups()
    if not unit or _is_unit_of(field, unit):
        return Column(header, unit)
    if unit in TIME_UNITS or MEMORY_UNIT.fullmatch(unit) or Column(header).position is not None:
        raise InvalidCall(f"{unit!r} is not a unit of {field}")
    return Column(place)


def _is_unit_of(field: str, unit: str) -> bool:
    if field in MOMENTS + SPANS:
        return unit in TIME_UNITS or (field in MOMENTS and "%" in unit)
    if field in (MEMORY, MEMORY_PER_CPU):
        return MEMORY_UNIT.fullmatch(unit) is not None
    return field == VCORES and unit == "m"


def check_fields(columns: Mapping[str, Column], history: History) -> None:
    """Any other field must be a resource of the cluster, or it is most likely a slip."""
    known = JOB_FIELDS + resource_names({node.resource for node in history.nodes})
    for field in columns:
        if field not in known:
            message = f"--column {field}: no such field, and no node has such a resource"
            history.findings.error(
                "unknown-field", message + suggestion(field, known), Source(history.file)
            )
    history.findings.conclude()
