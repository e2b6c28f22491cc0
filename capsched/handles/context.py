"""Where the handles meet the engine."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from typing import Any, cast, final

from capsched.core.engine import Engine
from capsched.handles.application import Application
from capsched.handles.container import Container
from capsched.handles.events import Event, event_of
from capsched.model.application import Allocation, App
from capsched.model.cluster import Happening
from capsched.model.errors import InvalidCall
from capsched.model.node import Node
from capsched.queues.queue import Queue

logger = logging.getLogger("capsched")


@final
class Context:
    """It finds what a caller names, and tells subscribers what a finished call did."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._subscribers: dict[object, Callable[[Event], object]] = {}
        self._undelivered: deque[Happening] = deque()
        self._delivering = False
        self._consulting = False

    def changing(self) -> Engine:
        """The engine, for a call that will change it."""
        if self._consulting:
            raise InvalidCall("an ordering policy or a node_filter must not change the scheduler")
        return self.engine

    def consult(self, function: Callable[[Any], object], argument: object) -> object:
        """Ask a caller's function something in the middle of a decision."""
        before, self._consulting = self._consulting, True
        try:
            return function(argument)
        finally:
            self._consulting = before

    def handle(self, app: App) -> Application:
        return Application(self, app)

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

    def hand_over(self, allocations: list[Allocation]) -> list[Container]:
        self.deliver()
        return [Container(allocation) for allocation in allocations]

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        token, cluster = object(), self.engine.cluster
        self._subscribers[token] = callback
        if cluster.journal is None:
            cluster.journal = []

        def unsubscribe() -> None:
            self._subscribers.pop(token, None)
            if not self._subscribers:
                cluster.journal = None

        return unsubscribe

    def deliver(self) -> None:
        """Events stay in order even when a subscriber calls the scheduler."""
        journal = self.engine.cluster.journal
        if not journal:
            return
        self._undelivered.extend(journal)
        journal.clear()
        if self._delivering:
            return
        self._delivering = True
        try:
            while self._undelivered:
                event = event_of(self._undelivered.popleft())
                for callback in list(self._subscribers.values()):
                    try:
                        callback(event)
                    except Exception:
                        logger.exception("a subscriber failed on %r", event)
        finally:
            self._delivering = False
