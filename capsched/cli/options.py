"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final, TypeVar

import click

from capsched import InvalidCall

_Written = TypeVar("_Written")
_T = TypeVar("_T")

INTERRUPTED: Final = 130  # the exit status: 128 + SIGINT, as shells report it

# Readers report a file that is missing or unreadable, as bad input rather than wrong usage.
FILE: Final = click.Path(readable=False)

queues_argument: Final = click.argument("queues", type=FILE)
nodes_option: Final = click.option(
    "--nodes",
    type=FILE,
    metavar="FILE",
    help="A CSV table, kubectl get nodes -o json or yaml, an SLS nodes file or a workload YAML.",
)
json_option: Final = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)


def parsed_with(
    parse: Callable[[_Written], _T],
) -> Callable[[click.Context, click.Parameter, _Written | None], _T | None]:
    """A callback that converts an option's value, and makes `InvalidCall` a usage error."""

    def convert(_ctx: click.Context, _option: click.Parameter, value: _Written | None) -> _T | None:
        try:
            return None if value is None else parse(value)
        except InvalidCall as error:
            raise click.BadParameter(str(error)) from None

    return convert


def _parse_overrides(options: Iterable[str]) -> dict[str, str]:
    overrides = {}
    for option in options:
        key, equals, value = option.partition("=")
        if not (key.strip() and equals):
            raise InvalidCall(f"{option!r} is not KEY=VALUE")
        overrides[key.strip()] = value.strip()
    return overrides


set_option: Final = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=parsed_with(_parse_overrides),
    help="Change a setting, as in root.dev.user-limit-factor=2; no file is edited. Repeatable.",
)
