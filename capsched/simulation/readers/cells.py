"""The value of one cell of a history, given the unit of its column.

A cell that is empty, negative or "unknown" has no value. One that cannot be read is an error: a
guess at `1,234` or `01/02/2024` would give a plausible simulation of the wrong history.
"""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Final

from capsched.model.errors import InvalidCall
from capsched.model.java import INT_MAX
from capsched.simulation.readers.fields import whole_number
from capsched.simulation.times import LONGEST_TIME, TIME_UNITS, parse_time
from capsched.simulation.workload import MAX_NODES

UNKNOWN: Final = re.compile(r"|-[\d.]+|unknown|none|n/a|nan|null", re.IGNORECASE)
MEMORY_UNIT: Final = re.compile(r"[KMGTP]i?B?|B", re.ASCII | re.IGNORECASE)

_NUMBER: Final = re.compile(r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,2})?", re.ASCII)
# Slurm and SWF count in powers of two. Slurm may add c for "per CPU" or n for "per node".
_MEMORY: Final = re.compile(rf"({_NUMBER.pattern}) ?((?i:{MEMORY_UNIT.pattern}))?([cn]?)", re.ASCII)
_MEGABYTES: Final = {unit: 1024.0**power for power, unit in enumerate("BKMGTP", -2)}
_YEAR_2001: Final = 1e9
_WITH_COMMAS: Final = re.compile(r"[\d.]+(?:,[\d.]+)+", re.ASCII)
_DECIMAL_COMMA: Final = re.compile(r"0,\d+|\d+,(?:\d\d?|\d{4,})", re.ASCII)  # it cannot be grouping
_GROUPED_OR_DECIMAL: Final = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def with_decimal_point(cell: str, points_may_group: bool) -> str:
    if "," in cell and _WITH_COMMAS.fullmatch(cell):
        if _DECIMAL_COMMA.fullmatch(cell):
            return cell.replace(",", ".")
        mark = "a comma"
    elif points_may_group and _GROUPED_OR_DECIMAL.fullmatch(cell):
        mark = "the point"
    else:
        return cell
    raise InvalidCall(f"{mark} in {cell:.70} may mark decimals or thousands; export plain numbers")


def as_node_count(cell: str, _unit: str) -> int:
    return whole_number(0, MAX_NODES)(cell)


def as_priority(cell: str, _unit: str) -> int:
    return whole_number(0, INT_MAX)(cell)


def as_span(cell: str, unit: str) -> float:
    if not _NUMBER.fullmatch(cell):
        return parse_time(cell)
    if unit not in TIME_UNITS:
        units = ", ".join(TIME_UNITS)
        raise InvalidCall(f"{cell:.70} has no unit; name it as in COLUMN:s, from {units}")
    seconds = float(cell) * TIME_UNITS[unit]
    if seconds > LONGEST_TIME:
        raise InvalidCall(f"{cell:.70} {unit} is over 300 years; is that the column's unit?")
    return seconds


def as_moment(cell: str, unit: str) -> float:
    """A date, taken as UTC unless it has an offset, or a number of `unit`s since any origin."""
    is_pattern = "%" in unit
    if _NUMBER.fullmatch(cell) and not is_pattern:
        if not unit:
            raise InvalidCall(
                f"{cell:.70} has no unit; name it as in COLUMN:s or :ms, "
                "or :d for a spreadsheet's serial dates"
            )
        return as_span(cell, unit)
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


def is_dated(cell: str, unit: str) -> bool:
    """Whether `as_moment` gives a Unix time: for a date, or for a count that only suits one."""
    if "%" in unit or not _NUMBER.fullmatch(cell):
        return True
    return TIME_UNITS[unit] <= 1 and as_span(cell, unit) >= _YEAR_2001


def as_memory(cell: str, unit: str) -> tuple[float, str]:
    """Megabytes, and what they are counted per."""
    match = _MEMORY.fullmatch(cell)
    if match is None:
        raise InvalidCall(f"{cell!r:.70} is not an amount of memory like 512M or 16G")
    number, unit = float(match[1][:64]), match[2] or unit
    if number and not unit:
        raise InvalidCall(f"{cell:.70} has no unit; name it as in COLUMN:MB, from B, KB, MB, GB")
    return number * _MEGABYTES[unit[:1].upper() or "M"], match[3]
