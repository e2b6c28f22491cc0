"""A case is a configuration and steps. They are values, so a case can be replayed and cut down.

Handles are given by names that mean the same in a scheduler and in its fork. Each prints as the
Python that finds it.
"""

from __future__ import annotations

from typing import Any

from attrs import frozen

from capsched import load_config

named = frozen(repr=False)


class Configuration:
    """`config` is `settings` as loaded. It prints as the settings, which a scheduler also takes."""

    def __init__(self, settings):
        self.settings, self.config = settings, load_config(settings)

    def find(self, _player):
        return self.config

    def __reduce__(self):
        return Configuration, (self.settings,)

    def __repr__(self):
        return repr(self.settings)


@named
class TheScheduler:
    def find(self, player):
        return player.scheduler

    def __repr__(self):
        return "scheduler"


@named
class App:
    name: str

    def find(self, player):
        return player.applications[self.name]

    def __repr__(self):
        return f"apps[{self.name!r}]"


@named
class Granted:
    """An application's nth container. Unlike an id, this outlasts the removal of others' steps."""

    name: str
    index: int

    def find(self, player):
        return player.containers[self]

    def __repr__(self):
        return f"granted[{self.name!r}][{self.index}]"


@named
class OpenRequest:
    app: App
    index: int

    def find(self, player):
        return self.app.find(player).requests[self.index]

    def __repr__(self):
        return f"{self.app}.requests[{self.index}]"


@named
class RequestOf:
    container: Granted

    def find(self, player):
        request = self.container.find(player).request
        if request is None:
            raise LookupError(f"{self.container} has no request")
        return request

    def __repr__(self):
        return f"{self.container}.request"


@named
class NodeFilter:
    nodes: tuple[str, ...]

    def find(self, _player):
        return self.nodes.__contains__

    def __repr__(self):
        return f"{self.nodes}.__contains__"


SCHEDULER = TheScheduler()


@frozen
class Call:
    """Made on the scheduler and on its fork."""

    target: Any
    method: str
    args: tuple[Any, ...]
    options: dict[str, Any]

    def __str__(self):
        options = [f"{key}={value!r}" for key, value in self.options.items()]
        return f"{self.target}.{self.method}({', '.join([*map(repr, self.args), *options])})"


@frozen
class Query:
    """Put to only one of the two, so that it shows if it changes anything."""

    target: Any
    name: str
    args: tuple[Any, ...] | None = None  # None for a property

    def __str__(self):
        args = "" if self.args is None else f"({', '.join(map(repr, self.args))})"
        return f"{self.target}.{self.name}{args}"


@frozen
class Fork:
    """Taken right after the next call, before any query could bring the scheduler up to date."""

    by_deepcopy: bool
    gets_the_queries: bool


@frozen
class Comparison:
    """Of the scheduler's state with its fork's. The slow parts are optional."""

    with_queues: bool
    with_expected_starts: bool


def call(method, *args, on=SCHEDULER, **options):
    return Call(on, method, args, options)
