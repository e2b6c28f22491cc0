"""Spans of time as people write them (`90s`, `1h30m`, `2-04:00:00`), in seconds, and dates."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime
from typing import Final

from capsched.model.errors import InvalidCall

Moment = float | datetime  # seconds into a workload, or a date

LONGEST_TIME: Final = 1e10  # over 300 years, and still exact to well under a millisecond
TIME_UNITS: Final = {
    "ns": 1e-9,
    "us": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "m": 60.0,
    "min": 60.0,
    "h": 3600.0,
    "d": 86400.0,
    "w": 604800.0,
}

_NUMBER: Final = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_BARE: Final = re.compile(rf"\+?{_NUMBER}", re.ASCII)
_PART: Final = re.compile(rf"({_NUMBER}) ?(ns|us|ms|min|[smhdw]) ?", re.ASCII)
_PARTS: Final = re.compile(rf"(?:{_PART.pattern})+", re.ASCII)
_CLOCK: Final = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", re.ASCII)


def parse_time(value: object) -> float:
    """Read a bare number of seconds, numbers with units, or [DAYS-]HH:MM:SS."""
    text = str(value).strip()
    if _BARE.fullmatch(text):
        seconds = float(text)
    elif _PARTS.fullmatch(text):
        seconds = sum(float(number) * TIME_UNITS[unit] for number, unit in _PART.findall(text))
    elif clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        seconds += ((days * 24 + hours) * 60 + minutes) * 60
    else:
        raise InvalidCall(f"{value!r:.70} is not a time; write it as in 90 (seconds), 5m or 1h30m")
    if seconds > LONGEST_TIME:
        raise InvalidCall(f"{value!r:.70} is over the limit of {LONGEST_TIME:,.0f} seconds")
    return instant(seconds)


def parse_moment(text: str) -> Moment:
    """Read a time, or an ISO 8601 date, which is taken as UTC unless it has an offset."""
    if not re.match(r"\s*\d{4}-\d\d-", text):
        try:
            return parse_time(text)
        except InvalidCall as error:
            raise InvalidCall(f"{error}; a date is like 2025-01-31T09:00") from None
    try:
        date = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InvalidCall(
            f"{text!r:.70} is not a date like 2025-01-31 or 2025-01-31T09:00"
        ) from None
    return date.replace(tzinfo=date.tzinfo or UTC)


def instant(seconds: float) -> float:
    """Round to a microsecond, so that 0.1 + 0.2 and 0.3 are the same instant."""
    return math.floor(seconds * 1e6 + 0.5) / 1e6 if abs(seconds) < 1e9 else round(seconds, 6)
