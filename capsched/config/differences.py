"""The settings in which two configurations differ: those in effect, whatever format wrote them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Final, NamedTuple

from attrs import fields, has

from capsched.config import settings
from capsched.config.conversion.notation import digits, quantity
from capsched.config.schema import (
    Acl,
    MappingRule,
    Percent,
    Preemption,
    QueueConfig,
    SchedulerConfig,
    Weight,
)
from capsched.config.validation.capacities import share_key
from capsched.model.quantity import format_time

_GROUPS: Final = (
    *(settings.GENERAL, settings.HEARTBEAT, settings.LOCALITY, settings.PREEMPTION),
    *(settings.LIFETIMES, settings.ACLS, settings.ANY_QUEUE, settings.LEAF),
)
# By the schema's field; any other is its key but for the dashes.
_SETTINGS: Final = {
    **{field: setting for group in _GROUPS for field, setting in group.items()},
    "calculator": settings.CALCULATOR,
    "accessible_partitions": settings.PARTITIONS,
    "child_ordering": settings.ORDERING_POLICY,
    "priority_acls": settings.PRIORITY_ACLS,
    "size_based_weight": settings.SIZE_BASED_WEIGHT,
    "usage_half_life": settings.USAGE_HALF_LIFE,
    "promote_after": settings.PROMOTE_AFTER,
    "queue_maximum_applications": settings.APPLICATIONS_PER_QUEUE,
    "user_max_parallel_apps": settings.USER_PARALLEL_APPS,
    "named_user_max_parallel_apps": settings.NAMED_USER_PARALLEL_APPS,
    "user_weights": settings.USER_WEIGHT,
    "partitions": settings.EXCLUSIVE,
    "resource_units": settings.RESOURCE_UNITS,
}
_APART: Final = {"root", "children", "name", "shares", "auto_creation", "preemption", "conventions"}


class Difference(NamedTuple):
    """A side is None where it has no such queue, or leaves the setting to a parent or a default."""

    key: str
    old: str | None
    new: str | None


def differences(old: SchedulerConfig, new: SchedulerConfig) -> list[Difference]:
    """A queue that only one side has is one difference, and so is preemption that is turned on."""
    before, after = dict(_parts(old)), dict(_parts(new))
    found = []
    for part in before | after:
        if part not in before or part not in after:
            sides = (_summary(side[part]) if part in side else None for side in (before, after))
            found.append(Difference(part, *sides))
            continue
        olds, news = before[part], after[part]
        prefix = f"{part}." if part.startswith("root") else ""
        changed = (key for key in olds | news if olds.get(key) != news.get(key))
        found += [Difference(prefix + key, olds.get(key), news.get(key)) for key in changed]
    return found


def _summary(values: Mapping[str, str]) -> str:
    if policy := values.get(settings.PREEMPTION_POLICY.key):
        return policy
    return f"capacity {values['capacity']}" if "capacity" in values else "present"


def _parts(config: SchedulerConfig) -> Iterator[tuple[str, dict[str, str]]]:
    yield "", dict(_values(config))
    if isinstance(config.preemption, Preemption):
        yield "preemption", dict(_values(config.preemption))
    for path, queue in config.root.walk():
        yield path, _of_queue(queue)
        if creation := queue.auto_creation:
            leaf = settings.V1_TEMPLATE if creation.version == 1 else settings.V2_LEAF_TEMPLATE
            limits = {"max-queues": str(creation.max_queues), "max-depth": str(creation.max_depth)}
            yield f"{path}.{leaf}", _of_queue(creation.leaf) | limits
            if creation.parent is not None:
                yield f"{path}.{settings.V2_PARENT_TEMPLATE}", _of_queue(creation.parent)
            for name, named in {**creation.named_parents, **creation.named_leaves}.items():
                yield f"{path}.{name}", _of_queue(named)


def _of_queue(queue: QueueConfig) -> dict[str, str]:
    values = {}
    for partition, share in queue.shares.items():
        for setting, value in (
            (settings.CAPACITY, share.capacity),
            (settings.MAXIMUM, None if share.maximum == Percent(100) else share.maximum),
            (settings.AM_PERCENT, share.maximum_am_resource_percent),
        ):
            if value is not None:
                values[share_key(partition, setting.key)] = as_text(value)
    if queue.children:
        values[settings.QUEUES.key] = ",".join(child.name for child in queue.children)
    return values | dict(_values(queue))


def _values(part: Any) -> Iterator[tuple[str, str]]:
    for field in fields(type(part)):
        value, setting = getattr(part, field.name), _SETTINGS.get(field.name)
        key = setting.key if setting else field.name.replace("_", "-")
        if not field.eq or field.name in _APART or value is None or value in ({}, ()):
            continue
        if settings.NAME in key:
            yield from ((key.replace(settings.NAME, name), as_text(value[name])) for name in value)
        elif has(type(value)) and not isinstance(value, Acl):
            yield from _values(value)
        else:
            yield key, format_time(value) if setting and setting.kind.time_unit else as_text(value)


def as_text(value: object) -> str:
    """Numbers, words and capacities as `--set` takes them."""
    match value:
        case bool():
            return str(value).lower()
        case Weight(weight):
            return f"{digits(weight)}w"
        case Percent(number) | (float() as number):
            return digits(float(f"{number:.7g}"))  # without the noise of Hadoop's 32-bit floats
        case Mapping():
            return f"{{{', '.join(f'{name}: {quantity(name, value[name])}' for name in value)}}}"
        case Acl(everyone, users, groups):
            return "*" if everyone else f"{as_text(users)} {as_text(groups)}".rstrip() or "nobody"
        case MappingRule(subject, matches, action, target, create, fallback):
            return f"{subject} {matches}: {action} {target}{' (create)' * create} or {fallback}"
        case frozenset() | tuple():
            return ",".join(map(as_text, sorted(value) if isinstance(value, frozenset) else value))
    return str(value)
