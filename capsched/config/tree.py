"""From properties to the tree of queues, as written."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import Final

from attrs import evolve

from capsched.config import queue_fields, settings
from capsched.config.acls import EVERYONE
from capsched.config.files import refusal
from capsched.config.schema import (
    ANY_PARTITION,
    DEFAULT_PARTITION,
    ROOT,
    PartitionShare,
    Percent,
    QueueConfig,
)
from capsched.config.scope import Scope
from capsched.config.settings import PREFIX, Setting
from capsched.config.templates import Templates

MAX_DEPTH: Final = 32
MAX_QUEUES: Final = 50_000


def divisions(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut `root.a.b.key` into a path and a key, the shortest path first."""
    parts = name.split(".", MAX_DEPTH + 4)  # a template adds two parts to a path
    for length in range(1, len(parts)):
        yield ".".join(parts[:length]), ".".join(parts[length:])


def build_tree(scope: Scope) -> QueueConfig:
    return _TreeBuilder(scope).root()


class _TreeBuilder:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._count = 0
        self._templates = Templates(scope, self._count_queue, MAX_DEPTH)

    def root(self) -> QueueConfig:
        scope = self._scope.at(ROOT)
        shares = {name: _root_share(scope, name) for name in _all_partitions(scope)}
        root = self._queue(ROOT, ROOT, shares)
        if root.accessible_partitions not in (None, {ANY_PARTITION}):
            scope.ignore(settings.PARTITIONS, "root can use every partition")
        acls: queue_fields.Fields = dict.fromkeys(settings.ACLS, EVERYONE)
        acls.update(scope.fields(settings.ACLS))
        return evolve(root, accessible_partitions=None, **acls)

    def _child(self, parent: str, name: str) -> QueueConfig:
        path = f"{parent}.{name}"
        scope = self._scope.at(path)
        partitions = queue_fields.configured_partitions(scope, path)
        return self._queue(path, name, queue_fields.shares(scope, partitions))

    def _queue(self, path: str, name: str, shares: dict[str, PartitionShare]) -> QueueConfig:
        self._count_queue(path)
        scope = self._scope.at(path)
        children = scope.get(settings.QUEUES) or []
        auto_creation = self._templates.of(path, children)
        if children or auto_creation:
            fields = queue_fields.of_parent(scope)
            _check_am_percent(scope, settings.AM_PERCENT)
        else:
            fields = queue_fields.of_leaf(scope)
        return QueueConfig(
            name,
            children=tuple(self._child(path, child) for child in children),
            auto_creation=auto_creation,
            shares=shares,
            user_weights=scope.each(settings.USER_WEIGHT),
            **scope.fields(settings.ACLS),
            **queue_fields.of_any_queue(scope),
            **fields,
        )

    def _count_queue(self, path: str) -> None:
        self._count += 1
        if self._count > MAX_QUEUES:
            message = f"there are more queues than the limit of {MAX_QUEUES:,}"
            raise refusal("too-large", message, self._scope.report.where(path))
        if path.count(".") > MAX_DEPTH:
            message = f"queues are nested deeper than the limit of {MAX_DEPTH}"
            raise refusal("too-deep", message, self._scope.report.where(path))


def _all_partitions(scope: Scope) -> list[str]:
    """Any name that mentions a partition counts, even one for a queue that does not exist."""
    partitions = {DEFAULT_PARTITION: None}
    for name in scope.properties.below(PREFIX):
        _, found, rest = name.partition(f"{settings.PARTITIONS.hadoop}.")
        partition, dot, _ = rest.partition(".")
        if dot:
            partitions[partition] = None
        elif found and (entry := scope.properties.read(PREFIX + name)):
            message = f"{entry.name}: a setting such as .capacity must follow the partition's name"
            scope.report.error("bad-key", message, entry.source)
    return list(partitions)


def _check_am_percent(parent: Scope, setting: Setting[float], partition: str = "") -> None:
    """Hadoop parses this on a parent too."""
    if parent.get(setting, partition) is not None:
        parent.ignore(setting, "only leaves use it, and it is not inherited", partition)


def _root_share(scope: Scope, partition: str) -> PartitionShare:
    is_default = partition == DEFAULT_PARTITION
    capacity_setting = settings.CAPACITY if is_default else settings.PARTITION_CAPACITY
    maximum_setting = settings.MAXIMUM if is_default else settings.PARTITION_MAXIMUM
    if not is_default:
        _check_am_percent(scope, settings.PARTITION_AM_PERCENT, partition)
    capacity = maximum = None
    if _root_reads(scope, capacity_setting, partition):
        capacity = scope.get(capacity_setting, partition)
    if is_default or _root_reads(scope, maximum_setting, partition):
        maximum = scope.get(maximum_setting, partition)
    return PartitionShare(Percent(100.0) if capacity is None else capacity, maximum)


def _root_reads(scope: Scope, setting: Setting[object], partition: str) -> bool:
    """Hadoop does not so much as parse a percentage here, but it checks weights and amounts."""
    entry = scope.entry(setting, partition)
    if entry is None:
        return False
    text = str(entry.value)
    if not isinstance(entry.value, str | Real) or text.startswith("[") or text.endswith("w"):
        return True
    is_all = text.strip() in ("100", "100.0")
    scope.ignore(setting, None if is_all else "root always has all of a partition", partition)
    return False
