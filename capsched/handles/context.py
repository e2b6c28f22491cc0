"""Where the handles meet the engine."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, SupportsFloat, cast, final

from capsched import arguments
from capsched.config.schema import SchedulerConfig
from capsched.core.engine import Engine
from capsched.handles.container import Container
from capsched.model.application import Allocation, App
from capsched.model.errors import InvalidCall
from capsched.model.node import Node
from capsched.model.state import State
from capsched.queues.ordering import SortKey
from capsched.queues.queue import Queue

logger = logging.getLogger("capsched")


def _nothing() -> None:
    pass


@final
class Context(State):
    """It finds what a caller names, and guards a decision against the caller's own functions."""

    def __init__(self, config: SchedulerConfig, policies: Mapping[str, object]) -> None:
        keys = {name: _SortKey(self, name, policy) for name, policy in policies.items()}
        self.engine = Engine(config, keys)
        self.deliver: Callable[[], None] = _nothing  # the scheduler puts in its subscribers' own
        self._consulting = False

    def changing(self) -> Engine:
        """The engine, for a call that will change it."""
        if self._consulting:
            raise InvalidCall("an ordering policy or a node_filter must not change the scheduler")
        return self.engine

    def node_update(self, name: object) -> list[Allocation]:
        """This and `release` are made for each container, so each is one compiled call."""
        return self.changing().node_update(self.node(name))

    def release(self, container: object, done: object) -> None:
        self.changing().lifecycle.release(self.running(container), bool(done))

    def consult(self, function: Callable[[Any], object], argument: object) -> object:
        """Ask a caller's function something in the middle of a decision."""
        before, self._consulting = self._consulting, True
        try:
            return function(argument)
        finally:
            self._consulting = before

    def node(self, name: object) -> Node:
        node = self.engine.cluster.nodes.get(name) if isinstance(name, str) else None
        if node is None:
            raise InvalidCall(f"there is no node {name}")
        return node

    def running(self, container: object) -> Allocation:
        if not isinstance(container, Container):
            raise InvalidCall(f"{container!r} is not a container")
        allocation = container._allocation
        cluster = cast(Queue, allocation.app.queue).cluster
        if not allocation.running or cluster is not self.engine.cluster:
            raise InvalidCall(f"{container!r} is not running under this scheduler")
        return allocation


@final
class _SortKey(SortKey):
    """Any two keys compare, and one that fails sorts last, so no decision is left half made."""

    def __init__(self, context: Context, name: str, policy: object) -> None:
        self._context = context
        self._name = name
        self._policy = arguments.function(f"ordering policy {name}", policy)

    def of(self, app: App) -> tuple[Any, ...]:
        try:
            parts = self._context.consult(self._policy, app.handle)
            return (0, *map(_comparable, parts if isinstance(parts, tuple) else (parts,)))
        except Exception:
            logger.exception("ordering policy %s failed on %s", self._name, app.name)
            return (1,)


def _comparable(part: object) -> tuple[int, object]:
    if isinstance(part, str):
        return 1, part
    if isinstance(part, Integral):
        return 0, int(part)  # a float would round a time in nanoseconds
    if not isinstance(part, float) and not isinstance(part, SupportsFloat):  # a protocol is slow
        raise TypeError(f"a key is a number, a string or a flat tuple of those, not {part!r}")
    return 0, math.inf if math.isnan(float(part)) else float(part)
