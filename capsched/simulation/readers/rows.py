"""How the cells of one row of a table or an SWF log become a job."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Final, NamedTuple, TypeVar

from capsched.model.errors import InvalidCall, Source
from capsched.model.quantity import MEMORY, VCORES, parse_amount
from capsched.model.resource import Resource, from_units
from capsched.simulation.readers.cells import (
    UNKNOWN,
    as_memory,
    as_moment,
    as_node_count,
    as_priority,
    as_span,
    is_dated,
    with_decimal_point,
)
from capsched.simulation.readers.columns import JOB_FIELDS, MEMORY_PER_CPU, NAMES, Column
from capsched.simulation.readers.fields import as_name
from capsched.simulation.readers.history import History, Job, Skip
from capsched.simulation.times import LONGEST_TIME
from capsched.simulation.workload import DEFAULT_USER, Workload

_HINTS: Final = {
    "estimate": "an estimate",
    "eligible": "a time of eligibility",
    "wait": "a recorded wait",
    "start": "a recorded wait",
}

_T = TypeVar("_T")


class Place(NamedTuple):
    column: Column
    position: int  # from 0
    respell: Callable[[str], str] = str  # from the format's own way to write a value


_Row = Mapping[str, tuple[str, Column]]  # the fields that have a value


class _BadCell(Exception):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class RowReader:
    """A field is read from the first of its places that has a value.

    `chosen` are the fields that an option named.
    """

    def __init__(
        self,
        places: Mapping[str, Sequence[Place]],
        chosen: Collection[str],
        history: History,
        *,
        points_may_group: bool = False,
    ) -> None:
        self._places = places
        self._chosen = chosen
        self._history = history
        self._points_may_group = points_may_group
        self._resources = [field for field in places if field not in (*JOB_FIELDS, MEMORY)]
        self._expected = [field for field in places if field not in ("eligible", "wait")]
        self._faulty: set[str] = set()
        self._blank: Counter[str] = Counter()

    def read(self, cells: Sequence[str], source: Source) -> None:
        row = {}
        for field, places in self._places.items():
            for column, position, respell in places:
                if not UNKNOWN.fullmatch(cell := respell(cells[position])):
                    row[field] = cell, column
                    break
        try:
            self._history.add(self._job(row, source), source)
            self._blank.update(field for field in self._expected if field not in row)
        except Skip as skip:
            self._history.skip(str(skip), source)
        except _BadCell as error:
            if self._is_first(error):
                self._history.findings.error("bad-value", str(error), source)

    def workload(self) -> Workload:
        for field, count in self._blank.items():
            message = f"{field} (column {self._places[field][0].column.header}) is not known"
            self._history.findings.warn(
                "blank-cells",
                f"{message} for {count:,} of the jobs, which run without it",
                Source(self._history.file),
            )
        return self._history.workload()

    def _is_first(self, error: _BadCell) -> bool:
        """One wrong unit or date format spoils a whole column, and is said once."""
        is_first = error.field not in self._faulty
        self._faulty.add(error.field)
        return is_first

    def _job(self, row: _Row, source: Source) -> Job:
        submit = self._need(row, "submit", as_moment, "no submit time")
        if self._history.origin is None and self._get(row, "submit", is_dated):
            self._history.origin = 0
        if "duration" in self._places:
            duration = self._need(row, "duration", as_span, "no run time")
        else:
            start = self._need(row, "start", as_moment, "never started")
            duration = self._need(row, "end", as_moment, "not finished") - start
        if "start" in self._places and "start" not in row:
            raise Skip("never started")
        wait = self._wait(row, submit, source)
        # Until then it was held, or waited for another job or for its begin time.
        eligible = self._hint(row, "eligible", as_moment, source) or submit
        held = max(0, min(eligible - submit, math.inf if wait is None else wait))
        nodes = self._get(row, "nodes", as_node_count) or 1
        name, user, group, queue = (self._get(row, field, _as_name) for field in NAMES)
        return Job(
            name=name or f"line-{source.line}",
            submit=submit + held,
            duration=duration,
            resource=self._resource(row, nodes),
            user=user or DEFAULT_USER,
            groups=(group,) if group else (),
            queue=queue,
            priority=self._get(row, "priority", as_priority),
            estimate=self._hint(row, "estimate", as_span, source) or None,  # 0 is no limit
            pieces=nodes,
            wait=None if wait is None else wait - held,
        )

    def _wait(self, row: _Row, submit: float, source: Source) -> float | None:
        if "wait" in row:
            return self._hint(row, "wait", as_span, source)
        start = self._hint(row, "start", as_moment, source)
        return start - submit if start is not None and 0 <= start - submit < LONGEST_TIME else None

    def _hint(
        self, row: _Row, field: str, parse: Callable[[str, str], float], source: Source
    ) -> float | None:
        """A column that nobody asked for and no job needs is no reason to refuse the file."""
        try:
            return self._get(row, field, parse)
        except _BadCell as error:
            if field in self._chosen:
                raise
            if self._is_first(error):
                message = f"such jobs run without {_HINTS[field]}: {error}"
                self._history.findings.warn("bad-value", message, source)
            return None

    def _resource(self, row: _Row, nodes: int) -> Resource:
        units = {name: self._get(row, name, _as_amount_of(name)) or 0 for name in self._resources}
        cores = units.get(VCORES, 1000) / 1000
        if memory := self._get(row, MEMORY, as_memory):
            megabytes, per = memory
            units[MEMORY] = math.ceil(megabytes * {"c": cores, "n": nodes}.get(per, 1))
        elif MEMORY not in self._places and (memory := self._get(row, MEMORY_PER_CPU, as_memory)):
            units[MEMORY] = math.ceil(memory[0] * cores)
        return from_units(units)

    def _get(self, row: _Row, field: str, parse: Callable[[str, str], _T]) -> _T | None:
        if field not in row:
            return None
        cell, column = row[field]
        try:
            if field not in NAMES:
                cell = with_decimal_point(cell, self._points_may_group)
            return parse(cell, column.unit)
        except InvalidCall as error:
            cause = str(error).removeprefix(f"{field}: ")
            cause = cause.replace("COLUMN", f"--column {field}={column.header}")
            raise _BadCell(field, f"column {column.header}: {cause}") from None

    def _need(self, row: _Row, field: str, parse: Callable[[str, str], _T], reason: str) -> _T:
        value = self._get(row, field, parse)
        if value is None:
            raise Skip(reason)
        return value


def _as_name(cell: str, _unit: str) -> str:
    return as_name(cell)


def _as_amount_of(name: str) -> Callable[[str, str], int]:
    return lambda cell, unit: parse_amount(name, cell + unit)
