"""Text for people to read. Names come from users' files, and are never markup."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Final

import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from capsched.cli.output import printable

Cell = str | list[str]  # of a table: one line, or several

_GAP: Final = 2  # between columns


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
