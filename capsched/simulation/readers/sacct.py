"""What is particular to the output of Slurm's `sacct --parsable2`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from capsched.model.quantity import MEMORY, VCORES
from capsched.simulation.readers.columns import (
    MEMORY_PER_CPU,
    MOMENTS,
    NAMES,
    SPANS,
    Column,
    plain,
)
from capsched.simulation.readers.history import Skip, short_name
from capsched.simulation.readers.layout import Layout

# Each field's columns, the best first: what a job got comes before what it asked for.
COLUMNS: Final = {
    "name": [Column("JobID"), Column("JobIDRaw")],
    "queue": [Column("Partition")],
    "submit": [Column("Eligible")],
    "duration": [Column("ElapsedRaw", "s"), Column("Elapsed")],
    "estimate": [Column("TimelimitRaw", "min"), Column("Timelimit")],
    "nodes": [Column(name) for name in ("NNodes", "AllocNodes", "AllocTRES")],
    VCORES: [Column(name) for name in ("AllocCPUS", "NCPUS", "AllocTRES", "ReqCPUS", "ReqTRES")],
    MEMORY: [Column(name) for name in ("AllocTRES", "ReqMem", "ReqTRES")],
}
GRES_COLUMNS: Final = [Column("AllocTRES"), Column("ReqTRES")]

_TELLTALES: Final = {
    *("jobidraw", "elapsedraw", "nnodes", "allocnodes", "alloccpus"),
    *("reqcpus", "reqmem", "alloctres", "reqtres"),
}
_FREE_TEXT: Final = {
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra"),
    *("submitline", "workdir", "container", "licenses", "wckey", "stdin", "stdout", "stderr"),
}
_TRES: Final = {MEMORY: "mem", VCORES: "cpu", "nodes": "node"}
_GRES: Final = re.compile(r"\bgres/([^:=,]+)")
_STEP: Final = re.compile(r"[\d_+]+\.(batch|extern|interactive|TBD|\d+(\+\d+)?)")
_NO_SPAN: Final = {"unlimited", "partition_limit", "invalid"}
_WITHOUT_HOURS: Final = re.compile(r"(\d+-)?(\d\d:\d\d(?:\.\d+)?)")
_NO_MEMORY: Final = re.compile(r"[\d.]+\?[cn]?|0[cn]")  # a unit that was lost; a whole node's
_COUNT: Final = re.compile(r"(\d{1,15}(?:\.\d+)?)([KM]?)")
_MULTIPLES: Final = {"": 1, "K": 2**10, "M": 2**20}
_ZERO: Final = re.compile(r"[0:]+")


class Sacct:
    """Slurm's conventions in one table. Most hold only if it `is_export`."""

    def __init__(self, layout: Layout) -> None:
        names = [plain(cell) for cell in layout.header]
        self.is_export = not _TELLTALES.isdisjoint(names) or (
            layout.separator == "|" and (not names or "jobid" in names)
        )
        self._layout = layout
        self._at = {name: at for at, name in enumerate(names)} if self.is_export else {}
        self._free_text = sorted(at for name, at in self._at.items() if name in _FREE_TEXT)
        # It may not if every row ends with a separator that only the header lacks.
        self.may_end_empty = (
            layout.separator == "|"
            and self.is_export
            and (
                any(len(cells) <= layout.width for cells in layout.jobs)
                or names[-1] in {"", *_FREE_TEXT}
            )
        )
        fields = {field: places[0].position for field, places in layout.places.items()}
        self._id = self._at.get("jobid", self._at.get("jobidraw", fields.get("name")))
        # A step has its job's account, but no user.
        self._user = self._at.get("user") if self.is_export else fields.get("user")

    def realigned(self, cells: list[str]) -> list[str]:
        """A row with too many cells, since sacct does not quote the separator in free text."""
        layout, texts = self._layout, self._free_text
        used = [place.position for places in layout.places.values() for place in places]
        used += [at for name, at in self._at.items() if name in ("state", "jobid", "user")]
        if not texts or (len(texts) > 1 and any(texts[0] <= at <= texts[-1] for at in used)):
            raise Skip(f"a cell holds the separator {layout.separator!r}")
        first, end = texts[0], texts[0] + len(cells) - layout.width + 1
        return [*cells[:first], layout.separator.join(cells[first:end]), *cells[end:]]

    def check(self, cells: Sequence[str]) -> None:
        """Raises `Skip` unless the row is a whole job that has ended."""
        if self._is_step(cells):
            raise Skip("a step of another job")
        cell = partial(self._cell, cells)
        state = (cell("state") or "").upper()
        took_no_time = _ZERO.fullmatch(cell("elapsed") or cell("elapsedraw") or "")
        got_nothing = state.startswith("CANCELLED") or cell("alloctres") == ""
        if state == "PENDING" or cell("start") == "Unknown" or (took_no_time and got_nothing):
            raise Skip("never started")
        if state in ("RUNNING", "SUSPENDED") or cell("end") == "Unknown":
            raise Skip("not finished")

    def gres(self, cells: Sequence[str]) -> list[str]:
        """The names of the generic resources that a job held."""
        return _GRES.findall(self._cell(cells, "alloctres") or "")

    def respelling(self, field: str, column: Column) -> Callable[[str], str]:
        """What turns a cell as Slurm writes it into one as other tables do."""
        if field in (*NAMES, *MOMENTS, "priority", MEMORY_PER_CPU):
            return str
        if field in SPANS:  # elsewhere, 02:30 may be hours and minutes
            is_slurms = self.is_export and plain(column.header) in ("elapsed", "timelimit")
            return partial(_span, is_slurms)
        return partial(self._amount, field)

    def _cell(self, cells: Sequence[str], name: str) -> str | None:
        return cells[self._at[name]] if name in self._at else None

    def _is_step(self, cells: Sequence[str]) -> bool:
        if self._user is not None and cells[self._user]:
            return False
        if self._id is None:
            return "user" in self._at
        return _STEP.fullmatch(cells[self._id]) is not None

    def _amount(self, field: str, cell: str) -> str:
        if "=" in cell:
            return _from_tres(field, cell)
        if not self.is_export:
            return cell
        if field == MEMORY:
            return "" if _NO_MEMORY.fullmatch(cell) else cell
        return _count(cell)


def _span(is_slurms: bool, cell: str) -> str:
    if is_slurms and (match := _WITHOUT_HOURS.fullmatch(cell)):
        return f"{match[1] or ''}00:{match[2]}"
    return "" if cell.lower() in _NO_SPAN else cell


def _count(cell: str) -> str:
    match = _COUNT.fullmatch(cell)
    return str(round(float(match[1]) * _MULTIPLES[match[2]])) if match and match[2] else cell


def _from_tres(field: str, cell: str) -> str:
    """One amount of a list such as `cpu=4,mem=16G,gres/gpu:a100=1`."""
    amounts = dict(item.strip().partition("=")[::2] for item in cell.split(","))
    if field in (MEMORY, VCORES):
        amount = amounts.get(_TRES[field], "")
        return amount if field == MEMORY else _count(amount)
    key = _TRES.get(field) or f"gres/{short_name(field)}"
    if key in amounts:  # the total, of which each type is a part
        return _count(amounts[key])
    typed = [_count(amount) for name, amount in amounts.items() if name.startswith(f"{key}:")]
    if all(amount.isdecimal() and _COUNT.fullmatch(amount) for amount in typed):
        return str(sum(map(int, typed)))
    return cell  # refused as it stands
