"""From one queue's settings to the fields of its `QueueConfig`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, Final

from attrs import evolve

from capsched.config import settings
from capsched.config.schema import (
    ANY_PARTITION,
    DEFAULT_PARTITION,
    Amounts,
    PartitionShare,
    PriorityAcl,
)
from capsched.config.scope import Scope
from capsched.config.settings import PREFIX, Setting
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY, VCORES

Fields = dict[str, Any]

_POLICY_PACKAGE: Final = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy."
_APPLICATION_ORDERS: Final = {
    f"{_POLICY_PACKAGE}FifoOrderingPolicy": "fifo",
    f"{_POLICY_PACKAGE}FairOrderingPolicy": "fair",
    f"{_POLICY_PACKAGE}FifoOrderingPolicyForPendingApps": "fifo-for-pending-apps",
}
_WITH_PARTITIONS: Final = (
    "fifo-with-partitions",
    f"{_POLICY_PACKAGE}FifoOrderingPolicyWithExclusivePartitions",
)
_QUEUE_ORDERS: Final = ("utilization", "priority-utilization")
_OWN_ORDERS: Final = ("fair-share", "smallest-first")


def configured_partitions(scope: Scope, path: str) -> list[str]:
    """The partitions for which anything at all is set on a queue."""
    below = scope.properties.below(f"{PREFIX}{path}.{settings.PARTITIONS.hadoop}.")
    return list(dict.fromkeys(rest.partition(".")[0] for rest in below))


def shares(scope: Scope, partitions: Iterable[str]) -> dict[str, PartitionShare]:
    default = PartitionShare(scope.get(settings.CAPACITY), scope.get(settings.MAXIMUM))
    return {DEFAULT_PARTITION: default} | {
        partition: PartitionShare(
            scope.get(settings.PARTITION_CAPACITY, partition),
            scope.get(settings.PARTITION_MAXIMUM, partition),
            scope.get(settings.PARTITION_AM_PERCENT, partition),
        )
        for partition in partitions
    }


def of_any_queue(scope: Scope) -> Fields:
    parallel_apps = scope.get(settings.PARALLEL_APPS)
    if parallel_apps is None:
        parallel_apps = scope.scheduler.get(settings.DEFAULT_PARALLEL_APPS)
    lifetimes = scope.fields(settings.LIFETIMES)
    return {
        **scope.fields(settings.ANY_QUEUE),
        **{name: math.ceil(seconds) for name, seconds in lifetimes.items() if seconds >= 0},
        "accessible_partitions": _accessible_partitions(scope),
        "maximum_allocation": _maximum_allocation(scope),
        "max_parallel_apps": None if parallel_apps == INT_MAX else parallel_apps,
    }


def of_leaf(scope: Scope) -> Fields:
    applications = scope.get_or(settings.QUEUE_APPLICATIONS, -1)
    fields = {
        **scope.scheduler.fields(settings.DEFAULT_USER_LIMITS),
        **scope.fields(settings.LEAF),
        "maximum_am_resource_percent": am_percent(scope),
        "maximum_applications": applications if applications >= 0 else None,
        "priority_acls": _priority_acls(scope),
    }
    if order := _application_order(scope, settings.ORDERING_POLICY):
        fields["ordering_policy"] = order
    if pending_order := _application_order(scope, settings.PENDING_ORDERING_POLICY):
        fields["pending_ordering_policy"] = pending_order
    if "fair" in (order, pending_order):
        fields["size_based_weight"] = scope.get_or(settings.SIZE_BASED_WEIGHT, False)
    return fields | _aging(scope, [order, pending_order])


def of_parent(scope: Scope) -> Fields:
    order = _queue_order(scope)
    return {
        "child_ordering": order,
        **_aging(scope, [order]),
        "allow_zero_capacity_sum": scope.get_or(settings.ALLOW_ZERO_SUM, False),
    }


def _aging(scope: Scope, orders: list[str | None]) -> Fields:
    """The settings of capsched's own ordering policies."""
    group: settings.Group = {}
    for field, setting, policies in (
        ("usage_half_life", settings.USAGE_HALF_LIFE, _OWN_ORDERS[:1]),
        ("promote_after", settings.PROMOTE_AFTER, _OWN_ORDERS),
    ):
        if any(order in policies for order in orders):
            group[field] = setting
        else:
            scope.ignore(setting, f"the queue's ordering-policy is not {' or '.join(policies)}")
    return scope.fields(group)


def am_percent(scope: Scope, default: float | None = None) -> float | None:
    """A queue's own, or else `default`, or else the scheduler's."""
    if not scope.scheduler.get_or(settings.AM_LIMITS, True):
        return scope.get(settings.AM_PERCENT)
    if default is None:
        default = scope.scheduler.get_or(settings.DEFAULT_AM_PERCENT, 0.1)
    return scope.get_or(settings.AM_PERCENT, default)


def _accessible_partitions(scope: Scope) -> frozenset[str] | None:
    listed = scope.get(settings.PARTITIONS)
    if listed is None:
        return None
    return frozenset([ANY_PARTITION] if ANY_PARTITION in listed else filter(None, listed))


def _maximum_allocation(scope: Scope) -> Amounts:
    amounts = scope.get(settings.QUEUE_ALLOCATION)
    if amounts is not None:
        for setting in (settings.QUEUE_ALLOCATION_MB, settings.QUEUE_ALLOCATION_VCORES):
            scope.ignore(setting, "the queue's maximum-allocation takes its place")
        return amounts
    memory = scope.get_or(settings.QUEUE_ALLOCATION_MB, -1)
    vcores = scope.get_or(settings.QUEUE_ALLOCATION_VCORES, -1)
    stated = [(MEMORY, memory, 1), (VCORES, vcores, 1000)]
    return {name: amount * scale for name, amount, scale in stated if amount != -1}


def _priority_acls(scope: Scope) -> tuple[PriorityAcl, ...]:
    acls = scope.get_or(settings.PRIORITY_ACLS, ())
    ceiling = scope.scheduler.get_or(settings.MAX_PRIORITY, 0)
    if any(acl.maximum > ceiling for acl in acls):
        message = f"max_priority is lowered to the cluster's max-application-priority, {ceiling}"
        scope.warn(settings.PRIORITY_ACLS, "misread-value", message)
    return tuple(evolve(acl, maximum=min(acl.maximum, ceiling)) for acl in acls)


def _application_order(scope: Scope, setting: Setting[str]) -> str | None:
    name = scope.get(setting)
    if name is None or name in (*_APPLICATION_ORDERS.values(), *_OWN_ORDERS):
        return name
    if name in _APPLICATION_ORDERS:
        return _APPLICATION_ORDERS[name]
    if name in _WITH_PARTITIONS:
        scope.warn(setting, "not-supported", "fifo-with-partitions is left out; fifo is used")
        return "fifo"
    if name in _QUEUE_ORDERS or not name:
        scope.error(
            setting,
            "bad-value",
            f"a leaf queue takes fifo, fair, fair-share or smallest-first, not {name!r}",
        )
        return None
    message = (
        f"{name} is not a built-in policy such as fifo or fair, so a program must plug it in, "
        "and Hadoop starts only if it has a class of that name"
    )
    scope.warn(setting, "custom-ordering-policy", message)
    return name


def _queue_order(scope: Scope) -> str | None:
    name = scope.get(settings.ORDERING_POLICY)
    if name is None or name in (*_QUEUE_ORDERS, "fair-share"):
        return name
    scope.leave_out_class(
        settings.ORDERING_POLICY,
        name,
        f"{', '.join(_QUEUE_ORDERS)} or fair-share, as a parent queue needs",
    )
    return "utilization"
