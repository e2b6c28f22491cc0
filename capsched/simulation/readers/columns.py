"""How the cells of one row of a table become a job.

A cell that is empty, negative or "unknown" has no value. One that cannot be read is an error: a
guess at `1,234` or `01/02/2024` would give a plausible simulation of the wrong history.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Final, TypeVar

from attrs import frozen

from capsched.model.errors import InvalidCall, Source
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY, VCORES, parse_amount, resource_name
from capsched.model.resource import Resource, from_units
from capsched.simulation.readers.fields import as_name, suggestion, whole_number
from capsched.simulation.readers.history import History, Job, Skip
from capsched.simulation.times import LONGEST_TIME, TIME_UNITS, parse_time
from capsched.simulation.workload import DEFAULT_USER, MAX_NODES, Workload, resource_names

MEMORY_PER_CPU: Final = "memory-per-cpu"
JOB_FIELDS: Final = (
    *("name", "user", "group", "queue", "priority", "nodes"),
    *("submit", "duration", "estimate", "start", "end", MEMORY_PER_CPU),
)

_UNKNOWN: Final = re.compile(
    r"|-[\d.]+|unknown|none|n/a|nan|null|unlimited|partition_limit|invalid", re.IGNORECASE
)
_NUMBER: Final = re.compile(r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,2})?", re.ASCII)
# Slurm and SWF count in powers of two. Slurm may add c for "per CPU" or n for "per node".
_MEMORY: Final = re.compile(rf"({_NUMBER.pattern}) ?([KMGTP]i?B?|B)?([cn]?)", re.ASCII)
_WITH_COMMAS: Final = re.compile(r"[\d.]+(?:,[\d.]+)+", re.ASCII)
_DECIMAL_COMMA: Final = re.compile(r"0,\d+|\d+,(?:\d\d?|\d{4,})", re.ASCII)  # it cannot be grouping
_MEGABYTES: Final = {unit: 1024.0**power for power, unit in enumerate("BKMGTP", -2)}
_SLURM_RESOURCES: Final = {MEMORY: "mem", VCORES: "cpu"}

_T = TypeVar("_T")


@frozen
class Column:
    """Where a field stands (a header, or a number from 1) and the unit of its bare numbers."""

    header: str
    unit: str = ""

    @property
    def position(self) -> int | None:
        """Its index from 0, if it was given by number."""
        return int(self.header) - 1 if re.fullmatch("[1-9][0-9]{0,3}", self.header) else None


def parse_columns(options: Iterable[str]) -> dict[str, Column]:
    """Read options of the form FIELD=HEADER or FIELD=HEADER:UNIT."""
    columns = {}
    for option in options:
        field, _, place = option.partition("=")
        header, _, unit = place.partition(":")
        if not (field and header):
            raise InvalidCall(f"{option!r} is not FIELD=HEADER or FIELD=HEADER:UNIT")
        field = resource_name(field)
        if unit and not _is_unit_of(field, unit):
            raise InvalidCall(f"{unit!r} is not a unit of {field}")
        columns[field] = Column(header, unit)
    return columns


def _is_unit_of(field: str, unit: str) -> bool:
    if field in ("submit", "start", "end"):
        return unit in TIME_UNITS or "%" in unit
    if field in ("duration", "estimate"):
        return unit in TIME_UNITS
    if field in (MEMORY, MEMORY_PER_CPU):
        return re.fullmatch("[KMGTP]i?B?|B", unit) is not None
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


class RowReader:
    """`positions` says in which cell, from 0, each field of `columns` stands."""

    def __init__(
        self, columns: Mapping[str, Column], positions: Mapping[str, int], history: History
    ) -> None:
        self._columns = columns
        self._positions = positions
        self._history = history
        self._resources = [field for field in columns if field not in JOB_FIELDS]
        self._faulty: set[str] = set()
        self._blank: Counter[str] = Counter()

    def read(self, cells: Sequence[str], source: Source) -> None:
        row = {
            field: cells[position]
            for field, position in self._positions.items()
            if not _UNKNOWN.fullmatch(cells[position])
        }
        try:
            self._history.add(self._job(row, source), source)
            self._blank.update(field for field in self._columns if field not in row)
        except Skip as skip:
            self._history.skip(str(skip), source)
        except _BadCell as error:
            # One wrong unit or date format spoils a whole column, and is said once.
            if error.field not in self._faulty:
                self._faulty.add(error.field)
                self._history.findings.error("bad-value", str(error), source)

    def workload(self) -> Workload:
        for field, count in self._blank.items():
            message = f"{field} (column {self._columns[field].header}) is not known for {count:,}"
            self._history.findings.warn(
                "blank-cells", f"{message} jobs, which run without it", Source(self._history.file)
            )
        return self._history.workload()

    def _job(self, row: Mapping[str, str], source: Source) -> Job:
        submit = self._need(row, "submit", _moment, "no submit time")
        if "duration" in self._columns:
            duration = self._need(row, "duration", _span, "no run time")
        else:
            start = self._need(row, "start", _moment, "never started")
            duration = self._need(row, "end", _moment, "not finished") - start
        if "start" in self._columns and "start" not in row:
            raise Skip("never started")
        nodes = self._get(row, "nodes", _node_count) or 1
        group = self._get(row, "group", _name)
        return Job(
            name=self._get(row, "name", _name) or f"line-{source.line}",
            submit=submit,
            duration=duration,
            resource=self._resource(row, nodes),
            user=self._get(row, "user", _name) or DEFAULT_USER,
            groups=(group,) if group else (),
            queue=self._get(row, "queue", _name),
            priority=self._get(row, "priority", _priority),
            estimate=self._get(row, "estimate", _span) or None,  # a limit of 0 is no limit
            pieces=nodes,
        )

    def _resource(self, row: Mapping[str, str], nodes: int) -> Resource:
        units = {
            name: self._get(row, name, _amount_of(name)) or 0
            for name in self._resources
            if name != MEMORY
        }
        cores = units.get(VCORES, 1000) / 1000
        if memory := self._get(row, MEMORY, _memory):
            megabytes, per = memory
            units[MEMORY] = math.ceil(megabytes * {"c": cores, "n": nodes}.get(per, 1))
        elif MEMORY not in self._columns and (memory := self._get(row, MEMORY_PER_CPU, _memory)):
            units[MEMORY] = math.ceil(memory[0] * cores)
        return from_units(units)

    def _get(
        self, row: Mapping[str, str], field: str, parse: Callable[[str, str], _T]
    ) -> _T | None:
        if field not in row:
            return None
        column = self._columns[field]
        try:
            cell = row[field] if parse is _name else _without_comma(row[field])
            return parse(cell, column.unit)
        except InvalidCall as error:
            hint = str(error).replace("COLUMN", f"--column {field}={column.header}")
            raise _BadCell(field, f"column {column.header}: {hint}") from None

    def _need(
        self, row: Mapping[str, str], field: str, parse: Callable[[str, str], _T], reason: str
    ) -> _T:
        value = self._get(row, field, parse)
        if value is None:
            raise Skip(reason)
        return value


class _BadCell(Exception):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def _without_comma(cell: str) -> str:
    if "," not in cell or not _WITH_COMMAS.fullmatch(cell):
        return cell
    if not _DECIMAL_COMMA.fullmatch(cell):
        raise InvalidCall(
            f"a comma in {cell:.70} may mark decimals or thousands; export plain numbers"
        )
    return cell.replace(",", ".")


def _name(cell: str, _unit: str) -> str:
    return as_name(cell)


def _node_count(cell: str, _unit: str) -> int:
    return whole_number(0, MAX_NODES)(cell)


def _priority(cell: str, _unit: str) -> int:
    return whole_number(0, INT_MAX)(cell)


def _span(cell: str, unit: str) -> float:
    if not _NUMBER.fullmatch(cell):
        return parse_time(cell)
    if unit not in TIME_UNITS:
        units = ", ".join(TIME_UNITS)
        raise InvalidCall(f"{cell:.70} has no unit; name it as in COLUMN:s, from {units}")
    seconds = float(cell) * TIME_UNITS[unit]
    if seconds > LONGEST_TIME:
        raise InvalidCall(f"{cell:.70} {unit} is over 300 years; is that the column's unit?")
    return seconds


def _moment(cell: str, unit: str) -> float:
    """A date, taken as UTC unless it has an offset, or a number of `unit`s since any origin."""
    is_pattern = "%" in unit
    if _NUMBER.fullmatch(cell) and not is_pattern:
        if not unit:
            raise InvalidCall(
                f"{cell:.70} has no unit; name it as in COLUMN:s or :ms, "
                "or :d for a spreadsheet's serial dates"
            )
        return _span(cell, unit)
    try:
        moment = datetime.strptime(cell, unit) if is_pattern else datetime.fromisoformat(cell)  # noqa: DTZ007
    except (ValueError, re.error):
        if is_pattern:
            raise InvalidCall(f"{cell!r:.70} does not match {unit}") from None
        raise InvalidCall(
            f"{cell!r:.70} is not a plain number or a date like 2024-01-31T09:00:00; "
            "give another date format as in 'COLUMN:%d/%m/%Y %H:%M'"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _memory(cell: str, unit: str) -> tuple[float, str]:
    """Megabytes, and what they are counted per."""
    match = _MEMORY.fullmatch(_pick(MEMORY, cell))
    if match is None:
        raise InvalidCall(f"{cell!r:.70} is not an amount of memory like 512M or 16G")
    number, unit = float(match[1][:64]), match[2] or unit
    if number and not unit:
        raise InvalidCall(f"{cell:.70} has no unit; name it as in COLUMN:MB, from B, KB, MB, GB")
    return number * _MEGABYTES[unit[:1] or "M"], match[3]


def _amount_of(name: str) -> Callable[[str, str], int]:
    return lambda cell, unit: parse_amount(name, _pick(name, cell) + unit)


def _pick(name: str, cell: str) -> str:
    """One amount of a Slurm list such as `cpu=4,mem=16G,gres/gpu=1`; other cells as they are."""
    if "=" not in cell:
        return cell
    amounts = dict(item.partition("=")[::2] for item in cell.split(","))
    return amounts.get(_SLURM_RESOURCES.get(name) or f"gres/{name.rpartition('/')[2]}", "0")
