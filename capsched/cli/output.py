"""Problems and JSON, as the commands print them. A name from a user's file is never an escape."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TextIO

import click

from capsched import InputError, Problem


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
            # Here, or `capsched kubernetes` would load the simulator.
            from capsched.simulation.results import problems_result  # noqa: PLC0415

            print_json({"errors": problems_result(error.problems)})
        raise click.exceptions.Exit(1) from None
