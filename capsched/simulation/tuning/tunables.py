"""The settings of a file that `tune` may move, and how far."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Final

from attrs import evolve

from capsched import CapacityScheduler, SchedulerConfig
from capsched.config import settings
from capsched.config.schema import ROOT, PartitionShare, Percent, QueueConfig, Weight
from capsched.config.settings import NAME, Setting
from capsched.diagnosis.edits import syntax_of
from capsched.model.resource import to_units
from capsched.queues.formulas import NO_FACTOR
from capsched.simulation.tuning import moves
from capsched.simulation.tuning.moves import Move, Value, amounts_of, between
from capsched.simulation.workload import Node

UP: Final = 1
DOWN: Final = -1
NO_LIMIT: Final = moves.COUNTS[-1]

_Moves = list[Move]


class Tunables:
    """Each method gives the moves of one setting, one way: none if it cannot go there.

    Only settings that the file's format has are offered. A queue that is created on demand stands
    for its template.
    """

    def __init__(self, config: SchedulerConfig, nodes: Sequence[Node]) -> None:
        self.config = config
        self.now: dict[str, Value | None] = {}  # the file's, of each setting that was asked for
        self._queues = dict(config.root.walk())
        self._is_volcano = syntax_of(config) == "volcano"
        self.is_hadoop = syntax_of(config) == "xml"
        self._scheduler = CapacityScheduler(config)
        for node in nodes:
            self._scheduler.add_node(node.name, node.resource, partition=node.partition)
        self._status = cache(self._scheduler.queue)

    def lineage(self, path: str) -> list[str]:
        """The queue and those above it that the file has, but for root."""
        above = [path.rsplit(".", up)[0] for up in range(path.count("."))]
        return [each for each in above if each in self._queues]

    def leaves(self) -> list[str]:
        """With one name that no queue has for each template."""
        created = [f"{path}.*" for path, queue in self._queues.items() if queue.auto_creation]
        return [path for path, queue in self._queues.items() if queue.is_leaf] + created

    def _leaf(self, path: str) -> tuple[str, QueueConfig] | None:
        """Where its settings are written, and what they are."""
        if self._is_volcano:
            return None
        if path in self._queues:
            return (path, self._queues[path]) if self._queues[path].is_leaf else None
        parent = next(iter(self.lineage(path)), ROOT)
        if (creation := self._queues[parent].auto_creation) is None:
            return None
        template = settings.V1_TEMPLATE if creation.version == 1 else settings.V2_LEAF_TEMPLATE
        between_them = ".*" * (path.count(".") - parent.count(".") - 1)
        return f"{parent}{between_them}.{template}", creation.leaf

    def _move(
        self, key: str, now: Value | None, values: Sequence[Value], part: float = 1.0
    ) -> _Moves:
        """The value that is tried first lies this `part` of the way."""
        self.now[key] = now
        return [Move(key, tuple(values), math.ceil(part * len(values)) - 1)] if values else []

    def _towards(
        self, key: str, now: float, rungs: Sequence[float], way: int, end: float, part: float = 1.0
    ) -> _Moves:
        return self._move(key, now, between(rungs, now, end) if way * (end - now) > 0 else [], part)

    def share(self, path: str, partition: str, otherwise: float) -> float:
        """Of the cluster; `otherwise` if it has none."""
        known = path in self._queues and partition in self._scheduler.partitions
        return (self._status(path, partition).share if known else 0) or otherwise

    # Of a leaf

    def user_limit_factor(self, path: str, way: int) -> _Moves:
        if (leaf := self._leaf(path)) is None:
            return []
        key, now = _key(leaf[0], settings.USER_LIMIT_FACTOR), leaf[1].user_limit_factor
        whole = 1 / self.share(path, "", 0.01)  # gives one user the cluster
        top = next((each for each in moves.FACTORS if each >= round(whole, 3)), math.ceil(whole))
        if way == UP:
            return [] if now == NO_FACTOR else self._towards(key, now, moves.FACTORS, UP, top)
        start = top if now == NO_FACTOR else min(now, top)
        values = [each for each in reversed(moves.FACTORS) if each < start]
        first = values.index(1) + 1 if 1 in values else min(2, len(values))
        return self._move(key, now, values, first / (len(values) or 1) - 1e-9)

    def user_percent(self, path: str, way: int) -> _Moves:
        if (leaf := self._leaf(path)) is None:
            return []
        key = _key(leaf[0], settings.LEAF["minimum_user_limit_percent"])
        now, end = leaf[1].minimum_user_limit_percent, 100 if way == UP else 5
        return self._towards(key, now, moves.USER_PERCENTS, way, end, 1 if way == UP else 0.7)

    def am_percent(self, path: str, partition: str, way: int) -> _Moves:
        leaf = self._leaf(path)
        if leaf is None or (now := leaf[1].maximum_am_resource_percent) is None:
            return []
        own = leaf[1].shares.get(partition, PartitionShare()).maximum_am_resource_percent
        key = _key(leaf[0], settings.AM_PERCENT)
        if own is not None:
            key, now = _key(leaf[0], settings.PARTITION_AM_PERCENT, partition), own
        end = 1 if way == UP else 0.05
        return self._towards(key, round(now, 6), moves.FRACTIONS, way, end, 0.7)

    def defaults(self, moves: _Moves) -> _Moves:
        """The same moves of the scheduler's own settings, where a leaf's value is from there."""
        found = []
        for move in moves:
            path, _, key = move.key.rpartition(".")
            if ("", key) in self.config.sources and (path, key) not in self.config.sources:
                self.now[key] = self.now[move.key]
                found.append(evolve(move, key=key))
        return found

    def ordering(self, path: str) -> _Moves:
        if (leaf := self._leaf(path)) is None:
            return []
        key, now = _key(leaf[0], settings.ORDERING_POLICY), leaf[1].ordering_policy
        policies = ["fifo", "fair", *([] if self.is_hadoop else ["smallest-first", "fair-share"])]
        return [move for each in policies if each != now for move in self._move(key, now, [each])]

    def applications(self, path: str) -> _Moves:
        if (leaf := self._leaf(path)) is None:
            return []
        key = _key(leaf[0], settings.QUEUE_APPLICATIONS)
        now = self._status(path).max_applications if path in self._queues else None
        return self._count(key, leaf[1].maximum_applications or now)

    def _count(self, key: str, now: int | None) -> _Moves:
        return [] if now is None else self._towards(key, now, moves.COUNTS, UP, NO_LIMIT, 0.8)

    def parallel_apps(self, path: str) -> _Moves:
        """Each limit that the applications of a leaf run under."""
        config, leaf = self.config, self._leaf(path)
        queues = {each: self._queues[each] for each in (*self.lineage(path), ROOT)}
        limits = {
            _key(each, settings.PARALLEL_APPS): queue.max_parallel_apps
            for each, queue in (queues | dict([leaf] if leaf else [])).items()
        }
        limits[settings.USER_PARALLEL_APPS.key] = config.user_max_parallel_apps
        for user, most in config.named_user_max_parallel_apps.items():
            limits[_key("", settings.NAMED_USER_PARALLEL_APPS, user)] = most
        return [move for key, now in limits.items() for move in self._count(key, now)]

    # Of any queue in the file

    def maximum(self, path: str, partition: str, way: int) -> _Moves:
        share = self._queues[path].shares.get(partition, PartitionShare())
        key = _key(path, settings.PARTITION_MAXIMUM if partition else settings.MAXIMUM, partition)
        now, part = share.maximum, 1.0 if way == UP else 0.7
        if amounts := amounts_of(now):
            return self._move(key, now, moves.scaled(amounts, _scales(way)), min(part, 0.8))
        if self._is_volcano or amounts_of(share.capacity):
            if way == UP or now is not None or partition not in self._scheduler.partitions:
                return []
            whole = to_units(self._status(path, partition).maximum)
            return self._move(key, now, moves.scaled(whole, _scales(DOWN)), 0.5)
        if now is not None and not isinstance(now, Percent):
            return []
        of_parent = self.share(path, partition, 0) / self.share(_parent(path), partition, 1)
        end = 100 if way == UP else max(1, math.ceil(round(100 * of_parent, 3)))
        return self._towards(key, now.value if now else 100, moves.PERCENTS, way, end, part)

    def capacity(self, path: str, partition: str, way: int) -> _Moves:
        """For a weight or an amount, which may change alone."""
        key, now = self._capacity(path, partition)
        if not isinstance(now, Weight):
            return self._move(key, now, moves.scaled(amounts_of(now), _scales(way)), 0.5)
        digits = 0 if self._is_volcano else 2
        weights = dict.fromkeys(round(now.value * scale, digits) for scale in _scales(way))
        return self._move(key, now, [Weight(w) for w in weights if w not in (0, now.value)], 0.7)

    def transfers(self, path: str, partition: str) -> Iterator[tuple[str, Move]]:
        """From each sibling that has something to give."""
        key, now = self._capacity(path, partition)
        parent = _parent(path)
        for sibling in (f"{parent}.{child.name}" for child in self._queues[parent].children):
            donor, theirs = self._capacity(sibling, partition)
            parts: Sequence[Value] = []
            if isinstance(theirs, Percent) and isinstance(now, Percent | None):
                parts = [Percent(each) for each in moves.POINTS if each < theirs.value]
            elif amounts_of(theirs) and amounts_of(now):
                parts = moves.scaled(amounts_of(theirs), [each / 100 for each in moves.POINTS])
            if parts and sibling != path:
                self.now |= {key: now, donor: theirs}
                yield sibling, Move(key, tuple(parts), math.ceil(0.75 * len(parts)) - 1, donor)

    def _capacity(self, path: str, partition: str) -> tuple[str, Value | None]:
        setting = settings.PARTITION_CAPACITY if partition else settings.CAPACITY
        share = self._queues[path].shares.get(partition, PartitionShare())
        return _key(path, setting, partition), share.capacity

    def priority(self, path: str) -> _Moves:
        """Above its siblings, where their parent looks at that."""
        parent = self._queues[_parent(path)]
        if parent.child_ordering != "priority-utilization":
            return []
        now, top = self._queues[path].priority, max(each.priority for each in parent.children)
        return self._move(_key(path, settings.ANY_QUEUE["priority"]), now, [top + 1])

    def guarantee(self, path: str) -> _Moves:
        now = self._queues[path].guarantee
        values = moves.scaled(now, [*_scales(DOWN), 0])
        return self._move(_key(path, settings.ANY_QUEUE["guarantee"]), now, values)

    def protection(self, path: str, protect: bool) -> _Moves:
        """From preemption."""
        queue = self._queues[path]
        if self.config.preemption is None and protect:
            return []
        if self._is_volcano or not queue.reclaimable:
            key, now = _key(path, settings.ANY_QUEUE["reclaimable"]), queue.reclaimable
            return self._move(key, now, [not protect] if now == protect else [])
        key = _key(path, settings.ANY_QUEUE["disable_preemption"])
        now = bool(queue.disable_preemption)
        return self._move(key, now, [protect] if now != protect else [])

    # Of the scheduler

    def preemption(self, on: bool) -> _Moves:
        config, now = self.config, self.config.preemption
        if self._is_volcano:
            return []
        if now is not None and now.observe_only:
            return self._move(settings.PREEMPTION["observe_only"].key, True, [False] * on)
        if now is None and not self.is_hadoop:
            policies = dict.fromkeys([config.conventions.preemption_policy, "reclaim"] * on)
            key = settings.PREEMPTION_POLICY.key
            return [move for policy in policies for move in self._move(key, None, [policy])]
        is_on = now is not None
        return self._move(settings.MONITORS_ENABLED.hadoop, is_on, [on] * (on != is_on))

    def preemption_in_queues(self) -> _Moves:
        if (now := self.config.preemption) is None or self._is_volcano:
            return []
        field = "between_users" if now.policy == "reclaim" else "intra_queue"
        is_on = getattr(now, field)
        return self._move(settings.PREEMPTION[field].key, is_on, [] if is_on else [True])

    def backfill(self) -> _Moves:
        offered = not (self.is_hadoop or self._is_volcano or self.config.backfill)
        return self._move(settings.GENERAL["backfill"].key, self.config.backfill, [True] * offered)

    def assignments(self) -> _Moves:
        """In one heartbeat."""
        if self._is_volcano:
            return []
        key = settings.HEARTBEAT["maximum_offswitch_assignments"].key
        now = self.config.heartbeat.maximum_offswitch_assignments
        return self._towards(key, now, moves.COUNTS, UP, 100, 0.8)


def _key(path: str, setting: Setting[Any], name: str = "") -> str:
    own = (setting.hadoop if path else setting.key).replace(NAME, name)
    return f"{path}.{own}" if path else own


def _parent(path: str) -> str:
    return path.rpartition(".")[0]


def _scales(way: int) -> list[float]:
    return sorted((each for each in moves.SCALES if way * (each - 1) > 0), reverse=way == DOWN)
