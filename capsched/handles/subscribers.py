"""Telling subscribers what a call did, once it is complete."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from typing import Any, final

from capsched.handles.container import Container
from capsched.handles.events import Event, event_of
from capsched.model.application import Allocation
from capsched.model.cluster import Cluster, Happening

logger = logging.getLogger("capsched")


@final
class Subscribers:
    """The callbacks of one scheduler. A fork has none."""

    def __init__(self, cluster: Cluster) -> None:
        cluster.journal = None
        self._cluster = cluster
        self._callbacks: dict[object, Callable[[Event], object]] = {}
        self._undelivered: deque[Happening] = deque()
        self._delivering = False
        self._kept: list[Happening] | None = None

    def keep_journal(self) -> list[Happening]:
        """A list that gets every entry from now on, for a reader who needs no `Event`s."""
        kept: list[Happening] = []
        self._kept, self._cluster.journal = kept, self._cluster.journal or []
        return kept

    def hand_over(self, allocations: list[Allocation]) -> list[Any]:
        """Their `Container`s."""
        self.deliver()
        return [Container(allocation) for allocation in allocations]

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        token, cluster = object(), self._cluster
        self._callbacks[token] = callback
        if cluster.journal is None:
            cluster.journal = []

        def unsubscribe() -> None:
            self._callbacks.pop(token, None)
            if not self._callbacks and self._kept is None:
                cluster.journal = None

        return unsubscribe

    def deliver(self) -> None:
        """Events stay in order even when a subscriber calls the scheduler."""
        journal = self._cluster.journal
        if not journal:
            return
        if self._kept is not None:
            for entry in journal:
                self._kept.append(entry)
        if self._callbacks:
            self._undelivered.extend(journal)
        journal.clear()
        if self._delivering or not self._callbacks:
            return
        self._delivering = True
        try:
            while self._undelivered:
                event = event_of(self._undelivered.popleft())
                for callback in list(self._callbacks.values()):
                    try:
                        callback(event)
                    except Exception:
                        logger.exception("a subscriber failed on %r", event)
        finally:
            self._delivering = False
