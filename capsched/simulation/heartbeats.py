"""The nodes' heartbeats, evenly staggered. Those that can change nothing are passed over.

The allocator knows of most single ones that they are in vain. Beyond that, once a whole round has
changed nothing, the next does the same, but for two counts that Hadoop keeps: missed opportunities,
which matter only up to the number of nodes, and re-reservations, which rise by as much each round.
"""

from __future__ import annotations

import math
from typing import Final, final

from capsched.core.engine import Engine
from capsched.model.application import Ask
from capsched.model.node import Node
from capsched.simulation.times import instant

_LAST: Final = 2**56  # a heartbeat's number that no run reaches


@final
class Heartbeats:
    """Heartbeat number n comes from node n mod N, at n · period / N."""

    def __init__(self, engine: Engine, names: list[str], period: float) -> None:
        self._engine = engine
        self._names = names
        self._period = period
        self._next = 0
        self._nodes: list[Node | None] = []
        self._nodes_as_of = -1
        self._version = -1  # the cluster's, which has stood since heartbeat `_changed`
        self._changed = 0
        self._round = 0  # the first heartbeat of the round that is being watched
        self._counts: dict[Ask, tuple[int, int]] = {}  # as that began, where it is known

    def next_time(self, before: float) -> float:
        """Of the first that may change something. Those before it are done with."""
        end = self._first_from(before)
        return self._time(self._next) if self._pass_over(end) is not None else math.inf

    def beat(self) -> bool:
        """Play the next that is due now and may change something, if there is one."""
        engine, count = self._engine, len(self._names)
        node = self._pass_over(self._first_from(math.nextafter(engine.cluster.now, math.inf)))
        if node is None:
            return False
        self._next += 1
        engine.node_update(node)
        offer = engine.allocator.heartbeat
        # A container that keeps failing Hadoop's last check resets its delay for ever.
        is_in_circles = self._next - self._changed > count * (count + 3)
        if offer is not None and offer.least_delay <= count + 1 and not is_in_circles:
            self._watch_a_round()
        return True

    def _time(self, number: int) -> float:
        count = len(self._names)
        return instant(number // count * self._period + number % count * self._period / count)

    def _first_from(self, time: float) -> int:
        if time == math.inf or not self._names:
            return _LAST if self._names else 0
        gap = self._period / len(self._names)
        number = int(time / gap) + 1
        if min(number * gap - time, time - (number - 1) * gap) > 1e-5:
            return number  # too far from a heartbeat for rounding to matter
        while number > 0 and self._time(number - 1) >= time:
            number -= 1
        while self._time(number) < time:
            number += 1
        return number

    def _pass_over(self, end: int) -> Node | None:
        """Move on to the node whose heartbeat must be played, or to `end`."""
        cluster, allocator, count = self._engine.cluster, self._engine.allocator, len(self._names)
        if self._next >= end:
            return None
        if allocator.is_idle():
            self._next = end
            return None
        if self._nodes_as_of != cluster.changes:
            self._nodes_as_of = cluster.changes
            self._nodes = [cluster.nodes.get(name) for name in self._names]
        if self._version != cluster.version:
            self._version, self._changed = cluster.version, self._next
            self._watch_a_round()
        while self._next < end:
            if self._next - self._round == count:
                self._leap(end)
            else:
                node = self._nodes[self._next % count]
                if node is not None and not allocator.pass_over(node):
                    return node
                self._next += 1
        return None

    def _watch_a_round(self) -> None:
        self._round = self._next
        if self._counts:
            self._counts = {}

    def _leap(self, end: int) -> None:
        """A round has changed nothing. Skip as many as would do the same."""
        count, reserved = len(self._names), self._engine.ledger.reserved_containers
        # With several partitions it matters which node was the last, so only whole rounds go.
        if not reserved and (end == _LAST or len(self._engine.cluster.partitions) == 1):
            self._next, self._round = end, end - count
            return
        if self._counts or not reserved:
            rounds = (end - self._next) // count
            while rounds > 0 and not all(self._stays_as_it_is(a, rounds) for a in self._counts):
                rounds //= 2
            self._next += rounds * count
            for ask, (re_reservations, opportunities) in self._counts.items():
                ask.re_reservations += rounds * (ask.re_reservations - re_reservations)
                ask.opportunities += rounds * (ask.opportunities - opportunities)
        self._round = self._next
        self._counts = {c.ask: (c.ask.re_reservations, c.ask.opportunities) for c in reserved}

    def _stays_as_it_is(self, ask: Ask, rounds: int) -> bool:
        offer, growth = self._engine.allocator.heartbeat, ask.re_reservations - self._counts[ask][0]
        assert offer is not None
        return offer.wants_another(ask, -growth) == offer.wants_another(ask, rounds * growth)
