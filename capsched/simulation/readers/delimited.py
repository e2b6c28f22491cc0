"""Text as rows of cells. A quoted cell may span lines, but a stray quote swallows no row."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Final, NamedTuple

TOTAL: Final = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)  # as the first cell of a row


class Record(NamedTuple):
    line: int  # its first
    cells: list[str]
    is_comment: bool = False
    has_stray_quote: bool = False


def records(text: str, separator: str, is_job: Callable[[list[str]], bool]) -> Iterator[Record]:
    """All that are not empty. Lines that each pass for a job are never joined."""
    lines = io.StringIO(text, newline=None)
    number = 1
    for line in lines:
        found = [_alone(line, number, separator, is_job)]
        taken = [line]
        if found[0].has_stray_quote:
            _first_row(_taking(taken, lines), separator)
            found = [_alone(each, at, separator, is_job) for at, each in enumerate(taken, number)]
            cells = _first_row(taken, separator, strict=True)
            if (
                taken[1:]
                and cells is not None
                and sum(is_job(record.cells) for record in found) < 2
            ):
                found = [Record(number, cells)]
        number += len(taken)
        yield from (record for record in found if any(record.cells))


def _alone(line: str, number: int, separator: str, is_job: Callable[[list[str]], bool]) -> Record:
    cells = [cell.strip() for cell in line.split(separator)]
    if cells[0].startswith("# "):
        return Record(number, cells, is_comment=True)
    if '"' not in line:
        return Record(number, cells)
    rest = iter([line, ""])
    quoted = _first_row(rest, separator)
    bare = [cell.strip('"').strip() for cell in cells]
    is_closed = bool(list(rest))  # the reader did not ask for another line
    # Two stray quotes can make one cell of a whole job.
    if quoted is not None and is_closed and (len(quoted) > 1 or not is_job(bare)):
        return Record(number, quoted)
    return Record(number, bare, has_stray_quote=True)


def _taking(taken: list[str], lines: Iterable[str]) -> Iterator[str]:
    """The line that is taken, then as many more as are asked for, which join it."""
    yield taken[0]
    for line in lines:
        taken.append(line)
        yield line


def _first_row(lines: Iterable[str], separator: str, *, strict: bool = False) -> list[str] | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        return [cell.strip() for cell in next(reader)]
    except csv.Error:
        return None
