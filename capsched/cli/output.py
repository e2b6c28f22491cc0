"""All that the commands print. Names come from users' files, and are never markup or escapes."""

from __future__ import annotations

import json
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Final, TextIO

import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from capsched import InputError, Problem
from capsched.simulation.results import problems_result

Cell = str | list[str]  # of a table: one line, or several

_GAP: Final = 2  # between columns


def visible(text: str) -> str:
    """`text` with control characters as Python escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable(text: str, stream: TextIO) -> str:
    """`text` with control characters, and any that `stream` cannot encode, as Python escapes."""
    text = visible(text)
    if stream.encoding.lower() != "utf-8":
        text = text.replace("×", "x").replace("→", "->").replace("±", "+/-")  # our own symbols
    return text.encode(stream.encoding, "backslashreplace").decode(stream.encoding)


def print_problems(label: str, problems: Iterable[Problem]) -> None:
    """One unwrapped line each, as compilers print them, so that editors can jump to the place."""
    for problem in problems:
        place = f"{problem.source}: " if problem.source else ""
        click.echo(printable(f"{place}{label}: {problem.message}", sys.stderr), err=True)


def print_json(document: Mapping[str, object]) -> None:
    click.echo(json.dumps(document, allow_nan=False, indent=2 if sys.stdout.isatty() else None))


@contextmanager
def reporting_bad_input(as_json: bool) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print_problems("error", error.problems)
        if as_json:
            print_json({"errors": problems_result(error.problems)})
        raise click.exceptions.Exit(1) from None


class Page:
    """Paragraphs and tables on standard output, fitted to the terminal or to 80 columns.

    Lines break only between words, and never where a name holds a line break.
    """

    def __init__(self) -> None:
        self._console = Console(width=None if sys.stdout.isatty() else 80)

    def heading(self, text: str) -> None:
        click.echo()
        self.line(text, style="bold")

    def line(self, text: str, *, indent: int = 0, style: str = "") -> None:
        width = max(1, self._console.width - indent)
        text = printable(text, sys.stdout)
        for line in textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False):
            self._print(" " * indent + line, style)

    def table(self, headers: Sequence[Cell], rows: Iterable[Sequence[Cell]]) -> None:
        """Names in the first column, figures in the others. A long name gets a line of its own."""
        head, body = _lines_of(headers), [_lines_of(row) for row in rows]
        height = max(map(len, head))
        head = [[""] * (height - len(cell)) + cell for cell in head]
        names, *figures = (
            [cell_len(line) for cell in column for line in cell]
            for column in zip_longest(head, *body, fillvalue=[""])
        )
        widths = [max(column) + _GAP for column in figures]
        room = self._console.width - sum(widths)
        widths.insert(0, max((width for width in names if width <= room), default=0))
        click.echo()
        for row in (head, *body):
            for line in _side_by_side(row, widths):
                self._print(line, "bold" if row is head else "")

    def _print(self, line: str, style: str) -> None:
        with self._console.capture() as capture:
            self._console.print(Text(line.rstrip(), style), soft_wrap=True, end="")
        click.echo(capture.get())


def _lines_of(row: Sequence[Cell]) -> list[list[str]]:
    return [
        [printable(line, sys.stdout) for line in ([cell] if isinstance(cell, str) else cell)]
        for cell in row
    ]


def _side_by_side(row: list[list[str]], widths: Sequence[int]) -> Iterator[str]:
    for name, *figures in zip_longest(*row, fillvalue=""):
        line = name + " " * (widths[0] - cell_len(name))
        if cell_len(name) > widths[0] and any(figures):
            yield name
            line = " " * widths[0]
        for figure, width in zip(figures, widths[1:], strict=False):
            line += " " * (width - cell_len(figure)) + figure
        yield line
