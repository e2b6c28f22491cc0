"""What a conversion lost, found by comparing the source with what its output reads as."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Final

from attrs import fields

from capsched.config import settings
from capsched.config.report import Report
from capsched.config.schema import DEFAULT_PARTITION, QueueConfig, SchedulerConfig
from capsched.config.values import listed
from capsched.model.errors import Source

_ACL_KEYS: Final = tuple(each.key for each in (*settings.ACLS.values(), settings.PRIORITY_ACLS))
# By feature: the fields of the schema that hold it, and how the keys that set it start.
_FEATURES: Final[dict[str, tuple[tuple[str, ...], tuple[str, ...]]]] = {
    "user limits": (
        ("user_limit_factor", "minimum_user_limit_percent", "user_weights", "user_limit_rule"),
        ("user-limit-", "minimum-user-limit-percent", "user-settings."),
    ),
    "AM limits": (("maximum_am_resource_percent",), ("maximum-am-resource-percent",)),
    "limits on applications": (
        (
            *("maximum_applications", "queue_maximum_applications", "max_parallel_apps"),
            *("user_max_parallel_apps", "named_user_max_parallel_apps"),
        ),
        ("maximum-applications", "global-queue-max-application", "max-parallel-apps", "user."),
    ),
    "minimum and maximum allocations": (
        ("minimum_allocation", "maximum_allocation"),
        ("minimum-allocation", "maximum-allocation"),
    ),
    "application lifetimes": (
        tuple(settings.LIFETIMES),
        tuple(each.key for each in settings.LIFETIMES.values()),
    ),
    "application priorities": (
        ("default_application_priority",),
        ("default-application-priority",),
    ),
    "ordering policies": (
        (
            "ordering_policy",
            "pending_ordering_policy",
            "size_based_weight",
            "usage_half_life",
            "promote_after",
        ),
        ("ordering-policy", "pending-ordering-policy", "usage-half-life", "promote-after"),
    ),
    "ACLs": (
        ("submit_acl", "administer_acl", "priority_acls", "acls_enabled", "admin_acl"),
        (*_ACL_KEYS, "acl.enable", "admin.acl"),
    ),
    "partitions": (
        ("partitions", "accessible_partitions", "default_partition"),
        ("accessible-node-labels", "default-node-label-expression", "node-labels."),
    ),
    "queues created on demand": (
        ("auto_creation", "auto_removal", "queue_expiry", "queue_management_interval"),
        ("auto-",),
    ),
    "mapping rules": (("mapping_rules", "mappings_override"), ("queue-mappings", "mapping-rule")),
    "heartbeat and locality settings": (
        ("heartbeat", "locality"),
        ("per-node-heartbeat.", "node-locality", "rack-locality"),
    ),
    "reserved nodes": (
        ("backfill", "reservations_continue_looking"),
        ("backfill", "reservations-"),
    ),
    "backfilling by run time": (
        ("backfill_order", "expected_run_time"),
        ("backfill-order", "expected-run-time"),
    ),
    "the choice of node": (("placement",), ("placement",)),
    "the minimum run time": (("minimum_run_time",), ("minimum-run-time",)),
    "whether and how to preempt": (
        ("preemption", "disable_intra_queue_preemption"),
        ("preemption.", "monitor.", "intra-queue-preemption."),
    ),
    "counting memory alone": (("calculator",), ("resource-calculator",)),
}
_FEATURE_OF: Final = {field: name for name, (held, _) in _FEATURES.items() for field in held}
# The Volcano writer restates these, and reports what it loses of them, or they change nothing.
_RESTATED: Final = frozenset(
    {
        *("root", "children", "name", "shares", "capacity_mode", "guarantee", "state"),
        *("priority", "child_ordering", "reclaimable", "disable_preemption", "resource_units"),
        *("allow_zero_capacity_sum", "max_application_priority", "retired_queues", "conventions"),
    }
)


def report_differences(
    source: SchedulerConfig, volcano: SchedulerConfig, paths: Mapping[str, str], losses: Report
) -> None:
    """One warning for each feature. `paths` says what became of each of the source's."""
    lost: dict[str, dict[str, None]] = {name: {"": None} for name in _changed(source, volcano)}
    written = dict(volcano.root.walk())
    for path, queue in source.root.walk():
        changed = _changed(queue, written[paths[path]])
        if queue.shares.keys() - {DEFAULT_PARTITION}:
            changed.append("partitions")
        for name in changed:
            lost.setdefault(name, {})[path] = None
    for name, places in lost.items():
        queues = [path for path in places if path]
        where = f" of {listed(queues)}" if queues else ""
        keys = _FEATURES[name][1] if name in _FEATURES else ()
        place = _first_source(source, places, keys)
        default = " (a default of the source)" if source.sources and not place else ""
        losses.warn("left-out", f"a Volcano Queue cannot express {name}{where}{default}", place)


def _changed(
    before: QueueConfig | SchedulerConfig, after: QueueConfig | SchedulerConfig
) -> list[str]:
    names = (each.name for each in fields(type(before)) if each.eq and each.name not in _RESTATED)
    changed = [name for name in names if getattr(before, name) != getattr(after, name)]
    if before.placement is None and "placement" in changed:  # it asked for no policy
        changed.remove("placement")
    return [_FEATURE_OF.get(name, name.replace("_", " ")) for name in changed]


def _first_source(
    config: SchedulerConfig, paths: Collection[str], keys: tuple[str, ...]
) -> Source | None:
    places = (
        source
        for (path, key), (_, source) in config.sources.items()
        if (not path or path in paths) and key.startswith(keys)
    )
    return next(places, None)
