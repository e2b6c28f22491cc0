"""Queues created on demand: each template is resolved into the `QueueConfig` that it would give."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Final

from attrs import evolve

from capsched.config import queue_fields, settings
from capsched.config.schema import AutoCreation, PartitionShare, Percent, QueueConfig, Weight
from capsched.config.scope import Scope
from capsched.config.settings import PREFIX

ANY_QUEUE: Final = "*"
CREATION: Final = "it creates a queue from this"
_MANAGEMENT_POLICY: Final = (
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.queuemanagement."
    "GuaranteedOrZeroCapacityOverTimePolicy"
)
_SETTING_HEADS: Final = frozenset(
    name.partition(".")[0]
    for name in (*settings.TEMPLATES, *(setting.hadoop for setting in settings.QUEUE.settings))
)


class Templates:
    def __init__(self, scope: Scope, count_queue: Callable[[str], None], max_depth: int) -> None:
        self._scope = scope
        self._count_queue = count_queue
        self._max_depth = max_depth

    def of(self, path: str, children: Collection[str]) -> AutoCreation | None:
        """How the queue at `path` creates children, if it does."""
        queue = self._scope.at(path)
        is_managed = queue.get(settings.V1_ENABLED)
        if children or is_managed:
            self._depth(path)  # Hadoop parses it on every parent
        if is_managed:
            _check_management_policy(queue)
            if queue.get(settings.V2_ENABLED):
                queue.ignore(settings.V2_ENABLED, "auto-create-child-queue is enabled too")
            return self._version_1(path, children)
        if not queue.get(settings.V2_ENABLED):
            return None
        depth = self._depth(path)
        with self._scope.report.deferring(CREATION):
            levels = min(depth, self._max_depth - path.count("."))
            return self._version_2(queue, children, depth, levels)

    def _version_1(self, path: str, children: Collection[str]) -> AutoCreation:
        template = self._scope.at(f"{path}.{settings.V1_TEMPLATE}")
        partitions = queue_fields.configured_partitions(template, template.paths[0])
        # Hadoop reads the shares when it starts, and the rest when it makes a queue.
        shares = queue_fields.shares(template, partitions)
        template.get(settings.AM_PERCENT)

        def leaf(name: str) -> QueueConfig:
            own = self._scope.at(f"{path}.{name}")
            scope = template.at(*template.paths, *own.paths)  # here the template wins
            return QueueConfig(
                name,
                shares=shares,
                user_weights=own.each(settings.USER_WEIGHT),
                **template.fields(settings.ACLS),
                **queue_fields.of_any_queue(scope),
                **queue_fields.of_leaf(scope),
            )

        with self._scope.report.deferring(CREATION):
            return AutoCreation(
                1,
                leaf(ANY_QUEUE),
                named_leaves={name: leaf(name) for name in self._names(path, children)},
                **self._scope.at(path).fields(settings.V1_CREATION),
            )

    def _version_2(
        self, parent: Scope, children: Collection[str], depth: int, levels: int
    ) -> AutoCreation:
        """`levels` is how many more may be created below `parent`."""
        path = parent.paths[0]
        names = self._names(path, children)
        parent_names = [ANY_QUEUE, *names] if levels > 1 else []
        parents = {name: self._parent(path, name, depth, levels - 1) for name in parent_names}
        return AutoCreation(
            2,
            self._leaf(path, ANY_QUEUE),
            parent=parents.pop(ANY_QUEUE, None),
            named_leaves={name: self._leaf(path, name) for name in names},
            named_parents=parents,
            max_queues=parent.get_or(settings.V2_MAX_QUEUES, 1000),
            max_depth=depth,
        )

    def _leaf(self, parent: str, name: str) -> QueueConfig:
        scope = self._child_scope(parent, name, settings.V2_LEAF_TEMPLATE)
        own, templates = scope.at(scope.paths[0]), scope.at(*scope.paths[1:])
        factor = templates.get_or(settings.USER_LIMIT_FACTOR, -1.0)
        am_percent = queue_fields.am_percent(templates, default=1.0)
        # Hadoop overwrites a created leaf's own value of these, yet lets it hide the template's.
        why = "a queue that is created on demand takes it from a template"
        if own.entry(settings.USER_LIMIT_FACTOR):
            own.ignore(settings.USER_LIMIT_FACTOR, why)
            factor = -1.0
        if own.entry(settings.AM_PERCENT):
            own.ignore(settings.AM_PERCENT, why)
            am_percent = 1.0
        fields: queue_fields.Fields = queue_fields.of_leaf(scope) | {
            "user_limit_factor": factor,
            "maximum_am_resource_percent": am_percent,
        }
        return evolve(self._child(scope, parent, name), **fields)

    def _parent(self, parent: str, name: str, depth: int, levels: int) -> QueueConfig:
        scope = self._child_scope(parent, name, settings.V2_PARENT_TEMPLATE)
        return evolve(
            self._child(scope, parent, name),
            auto_creation=self._version_2(scope, (), depth, levels),
            **queue_fields.of_parent(scope),
        )

    def _child(self, scope: Scope, parent: str, name: str) -> QueueConfig:
        path, *templates = scope.paths
        self._count_queue(path)
        # Of the templates, only the parent's own general one can bring in a partition.
        partitions = queue_fields.configured_partitions(
            scope, f"{parent}.{settings.V2_TEMPLATE}"
        ) or queue_fields.configured_partitions(scope, path)
        shares = queue_fields.shares(scope, partitions)
        return QueueConfig(
            name,
            shares={partition: _weighted(share, scope) for partition, share in shares.items()},
            user_weights=scope.at(path).each(settings.USER_WEIGHT),
            **scope.at(*templates).fields(settings.ACLS),
            **queue_fields.of_any_queue(scope),
        )

    def _child_scope(self, parent: str, name: str, special_template: str) -> Scope:
        """The child's own settings, then the templates for its kind, then the general ones."""
        patterns = list(self._patterns(parent))
        templates = (
            f"{pattern}.{template}"
            for template in (special_template, settings.V2_TEMPLATE)
            for pattern in patterns
        )
        return self._scope.at(f"{parent}.{name}", *templates)

    def _patterns(self, path: str) -> Iterator[str]:
        """root.a.b, then root.a.*, then root.*.*"""
        parts = path.split(".")
        for count in range(min(len(parts) - 1, self._depth(path)) + 1):
            yield ".".join(parts[: len(parts) - count] + [ANY_QUEUE] * count)

    def _depth(self, path: str) -> int:
        default = self._scope.scheduler.get_or(settings.DEFAULT_CREATION_DEPTH, 2)
        return self._scope.at(path).get_or(settings.V2_DEPTH, default)

    def _names(self, path: str, children: Collection[str]) -> list[str]:
        """The children that have settings although they are not listed."""
        if ANY_QUEUE in path:
            return []
        parts = (rest.partition(".") for rest in self._scope.properties.below(f"{PREFIX}{path}."))
        taken = {*children, *_SETTING_HEADS, ANY_QUEUE}
        return list(dict.fromkeys(name for name, dot, _ in parts if dot and name not in taken))


def _check_management_policy(parent: Scope) -> None:
    name = parent.get_or(settings.V1_POLICY, _MANAGEMENT_POLICY)
    if name != _MANAGEMENT_POLICY:
        parent.leave_out_class(settings.V1_POLICY, name, expected=_MANAGEMENT_POLICY)


def _weighted(share: PartitionShare, scope: Scope) -> PartitionShare:
    if share.capacity is not None:
        return share
    if scope.mode == "vector" and share.maximum is not None:
        message = "is ignored while legacy-queue-mode.enabled is false, unless capacity is set too"
        scope.warn(settings.MAXIMUM, "no-effect", message)
    if scope.mode == "vector":
        share = evolve(share, maximum=Percent(100.0))
    return evolve(share, capacity=Weight(1.0))
