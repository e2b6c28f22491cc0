"""From properties, whichever format gave them, to a validated `SchedulerConfig`."""

from __future__ import annotations

from typing import Any, Final

from attrs import evolve

from capsched.config import resource_types, settings
from capsched.config.effective import as_in_effect
from capsched.config.files import read_bytes
from capsched.config.mapping_rules import Rules, json_rules
from capsched.config.monitors import monitor_fields
from capsched.config.properties import Properties
from capsched.config.report import Report
from capsched.config.schema import Conventions, Heartbeat, Locality, QueueConfig, SchedulerConfig
from capsched.config.scope import Scope
from capsched.config.settings import Setting
from capsched.config.tree import build_tree
from capsched.config.validation import validate
from capsched.config.values import BadValue, CapacityMode
from capsched.model.errors import InputError
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY

_BUILT_IN_PLACEMENT: Final = {"user-group", "app-name"}
_VOLCANOS_CONVENTIONS: Final = Conventions(
    limits_every_user=False,
    divides_applications=False,
    stays_stopped=False,
    stops_before_removal=False,
    reload_orders_by_hash=False,
    ranks_by_resource=True,
    preemption_policy="reclaim",
)


def build_config(properties: Properties, report: Report) -> SchedulerConfig:
    """Raises `InputError` with the errors found here and those that `report` already has."""
    scope = Scope(properties, report)
    scope = evolve(scope, mode=_mode(scope), resource_units=resource_types.resource_units(scope))
    minimum_allocation, maximum_allocation = resource_types.allocation_range(scope)
    root = build_tree(scope)
    is_volcano_style = _is_volcano_style(scope)
    counts_all = is_volcano_style and resource_types.stated_by(root) - {MEMORY}
    general: dict[str, Any] = {"backfill": is_volcano_style, **scope.fields(settings.GENERAL)}
    config = SchedulerConfig(
        root=root,
        calculator=resource_types.calculator(scope, "dominant" if counts_all else "default"),
        capacity_mode=scope.mode,
        conventions=_VOLCANOS_CONVENTIONS if scope.mode == "deserved" else Conventions(),
        resource_units=scope.resource_units,
        minimum_allocation=minimum_allocation,
        maximum_allocation=maximum_allocation,
        partitions=scope.each(settings.EXCLUSIVE),
        retired_queues=_retired_queues(scope, root),
        mapping_rules=_mapping_rules(scope),
        heartbeat=_heartbeat(scope),
        locality=Locality(**scope.fields(settings.LOCALITY)),
        **general,
        **_application_limits(scope),
        **monitor_fields(scope),
    )
    validate(config, scope)
    report.raise_errors()
    config = evolve(config, root=as_in_effect(config, report))
    return evolve(config, warnings=report.warnings, sources=report.sources)


def _mode(scope: Scope) -> CapacityMode:
    hadoops: CapacityMode = "legacy" if scope.get_or(settings.LEGACY_MODE, True) else "vector"
    return scope.get_or(settings.CAPACITY_MODE, hadoops)


def _is_volcano_style(scope: Scope) -> bool:
    """YAML in the deserved mode takes some of Volcano's defaults. XML always has Hadoop's."""
    entry = scope.entry(settings.CAPACITY_MODE)
    return scope.mode == "deserved" and entry is not None and entry.syntax == "yaml"


def _retired_queues(scope: Scope, root: QueueConfig) -> frozenset[str]:
    """Hadoop lets one reload both drop a queue and say that it is STOPPED."""
    retired = set(scope.get_or(settings.RETIRED_QUEUES, []))
    present = dict(root.walk())
    for name in scope.properties.below(settings.PREFIX):
        path, _, key = name.rpartition(".")
        if key == "state" and path not in present:
            entry = scope.properties.peek(settings.PREFIX + name)
            if entry is not None and entry.value == "STOPPED":
                scope.properties.read(settings.PREFIX + name)
                retired.add(path)
    return frozenset(retired)


def _heartbeat(scope: Scope) -> Heartbeat:
    heartbeat = Heartbeat(**scope.fields(settings.HEARTBEAT))
    if heartbeat.maximum_offswitch_assignments >= 1:
        return heartbeat
    setting = settings.HEARTBEAT["maximum_offswitch_assignments"]
    scope.warn(setting, "misread-value", "anything below 1 counts as 1")
    return evolve(heartbeat, maximum_offswitch_assignments=1)


def _application_limits(scope: Scope) -> dict[str, Any]:
    per_queue = scope.get_or(settings.APPLICATIONS_PER_QUEUE, -1)
    with scope.report.deferring("an application is submitted"):
        per_user = scope.get_or(settings.USER_PARALLEL_APPS, INT_MAX)
        by_user = scope.each(settings.NAMED_USER_PARALLEL_APPS)
    fields: dict[str, Any] = {
        "queue_maximum_applications": per_queue if per_queue > 0 else None,
        "user_max_parallel_apps": None if per_user == INT_MAX else per_user,
        "named_user_max_parallel_apps": by_user,
    }
    in_cluster = scope.get(settings.CLUSTER_APPLICATIONS)
    if in_cluster is not None or not scope.get_or(settings.APPLICATION_LIMITS, True):
        fields["maximum_applications"] = in_cluster
    return fields


def _mapping_rules(scope: Scope) -> Rules:
    if not _uses_built_in_placement(scope):
        return ()
    legacy = (settings.QUEUE_MAPPINGS, settings.APPLICATION_MAPPINGS)
    match scope.get_or(settings.RULE_FORMAT, "legacy"):
        case "legacy":
            for setting in (settings.JSON_RULES, settings.JSON_RULES_FILE):
                scope.ignore(setting, "mapping-rule-format is not json")
            return tuple(rule for setting in legacy for rule in _located(scope, setting))
        case "json":
            for setting in legacy:
                scope.ignore(setting, "mapping-rule-format is json")
            return _located(scope, settings.JSON_RULES) or _rules_from_file(scope)
        case other:
            scope.error(settings.RULE_FORMAT, "bad-value", f"{other!r:.80} is not legacy or json")
            return ()


def _uses_built_in_placement(scope: Scope) -> bool:
    listed = [name for name in scope.get_or(settings.PLACEMENT_RULES, "").split(",") if name]
    if len(set(listed)) < len(listed):
        scope.error(settings.PLACEMENT_RULES, "bad-value", "a rule is listed twice")
    for name in sorted(set(listed) - _BUILT_IN_PLACEMENT):
        scope.leave_out_class(settings.PLACEMENT_RULES, name, "user-group or app-name")
    return not listed or not _BUILT_IN_PLACEMENT.isdisjoint(listed)


def _located(scope: Scope, setting: Setting[Rules]) -> Rules:
    entry = scope.entry(setting)
    source = entry.source if entry else None
    return tuple(evolve(rule, source=rule.source or source) for rule in scope.get_or(setting, ()))


def _rules_from_file(scope: Scope) -> Rules:
    name, entry = scope.get(settings.JSON_RULES_FILE), scope.entry(settings.JSON_RULES_FILE)
    if not name or entry is None:
        return ()
    path = entry.beside(name)
    try:
        rules = json_rules(read_bytes(path), scope.context(entry)) or ()
    except InputError as error:
        scope.error(settings.JSON_RULES_FILE, error.problems[0].code, str(error))
    except BadValue as error:
        scope.error(settings.JSON_RULES_FILE, "bad-value", f"{path}: {error}")
    else:
        return tuple(evolve(rule, source=entry.source) for rule in rules)
    return ()
