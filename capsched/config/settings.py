"""Every setting: its YAML key, its Hadoop name and the kind of its value.

Defaults are in the schema. A group of settings is keyed by the schema's fields that it fills.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any, Final, Generic

from attrs import frozen

from capsched.config import acls, amounts, mapping_rules
from capsched.config.values import (
    BOOLEAN,
    COMMA_NAMES,
    EXACT_BOOLEAN,
    EXACT_INTEGER,
    EXACT_TEXT,
    INTEGER,
    LONG,
    NAMES,
    NAMES_WITH_GAPS,
    NUMBER,
    TEXT,
    CapacityMode,
    Kind,
    T_co,
    duration,
    one_of,
    time_from,
)
from capsched.model.quantity import MEMORY, VCORES

PREFIX: Final = "yarn.scheduler.capacity."
PREEMPTION_PREFIX: Final = "yarn.resourcemanager.monitor.capacity.preemption."
NAME: Final = "NAME"  # in a key, stands for a user, a partition or a resource

V1_TEMPLATE: Final = "leaf-queue-template"
V2_TEMPLATE: Final = "auto-queue-creation-v2.template"
V2_LEAF_TEMPLATE: Final = "auto-queue-creation-v2.leaf-template"
V2_PARENT_TEMPLATE: Final = "auto-queue-creation-v2.parent-template"
TEMPLATES: Final = (V1_TEMPLATE, V2_TEMPLATE, V2_LEAF_TEMPLATE, V2_PARENT_TEMPLATE)


@frozen(eq=False)
class Setting(Generic[T_co]):
    key: str
    hadoop: str  # in full for the scheduler's settings; what follows the path for a queue's
    kind: Kind[T_co]
    extension: bool = False  # capsched's own: Hadoop ignores the name


Group = dict[str, Setting[Any]]


class Table:
    def __init__(self, prefix: str) -> None:
        self.settings: list[Setting[Any]] = []
        self._prefix = prefix
        self._by_key: dict[str, Setting[Any]] = {}
        self._by_hadoop_name: dict[str, Setting[Any]] = {}
        self._named: list[Setting[Any]] = []

    def add(
        self, key: str, kind: Kind[T_co], hadoop: str = "", *, own: bool = False
    ) -> Setting[T_co]:
        setting = Setting(key.replace("_", "-"), hadoop or self._prefix + key, kind, own)
        self.settings.append(setting)
        if NAME in key:
            self._named.append(setting)
        else:
            self._by_key[setting.key] = self._by_hadoop_name[setting.hadoop] = setting
        return setting

    def by_key(self, key: str) -> tuple[Setting[Any], str] | None:
        """The setting that a YAML key names, and what stands for NAME in it."""
        if plain := self._by_key.get(key.replace("_", "-")):
            return plain, ""
        matches = ((each, _pattern(each.key, "[-_]").fullmatch(key)) for each in self._named)
        return next(((each, match[1]) for each, match in matches if match), None)

    def by_hadoop_name(self, name: str) -> tuple[Setting[Any], str] | None:
        if plain := self._by_hadoop_name.get(name):
            return plain, ""
        matches = ((each, _pattern(each.hadoop, "-").fullmatch(name)) for each in self._named)
        return next(((each, match[1]) for each, match in matches if match), None)


def without_template(path: str) -> str:
    """The path of the queue that holds the template at `path`; any other path as it is."""
    return next((path[: -len(name) - 1] for name in TEMPLATES if path.endswith(f".{name}")), path)


@cache
def _pattern(key: str, dash: str) -> re.Pattern[str]:
    return re.compile(key.replace(".", r"\.").replace("-", dash).replace(NAME, "(.+)"))


SCHEDULER: Final = Table(PREFIX)
QUEUE: Final = Table("")


def _site(key: str, kind: Kind[T_co], prefix: str = "yarn.") -> Setting[T_co]:
    return SCHEDULER.add(key, kind, prefix + key)


def _preemption(key: str, kind: Kind[T_co], *, own: bool = False) -> Setting[T_co]:
    return SCHEDULER.add(f"preemption.{key}", kind, PREEMPTION_PREFIX + key, own=own)


# Resources
CALCULATOR = SCHEDULER.add("resource-calculator", TEXT)
RESOURCE_TYPES = _site("resource-types", NAMES_WITH_GAPS)
RESOURCE_UNITS = _site("resource-types.NAME.units", EXACT_TEXT)
RESOURCE_KIND = _site("resource-types.NAME.type", EXACT_TEXT)
RESOURCE_MINIMUM = _site("resource-types.NAME.minimum-allocation", LONG)
RESOURCE_MAXIMUM = _site("resource-types.NAME.maximum-allocation", LONG)
MINIMUM_MB = _site("minimum-allocation-mb", INTEGER, "yarn.scheduler.")
MAXIMUM_MB = _site("maximum-allocation-mb", INTEGER, "yarn.scheduler.")
MINIMUM_VCORES = _site("minimum-allocation-vcores", INTEGER, "yarn.scheduler.")
MAXIMUM_VCORES = _site("maximum-allocation-vcores", INTEGER, "yarn.scheduler.")
MINIMUM_ALLOCATION = SCHEDULER.add(
    "minimum-allocation", amounts.AMOUNTS, f"{PREFIX}cluster-minimum-allocation", own=True
)
MAXIMUM_ALLOCATION = SCHEDULER.add(
    "maximum-allocation", amounts.AMOUNTS, f"{PREFIX}cluster-maximum-allocation", own=True
)
LEGACY_MODE = SCHEDULER.add("legacy-queue-mode.enabled", BOOLEAN)
CAPACITY_MODE: Setting[CapacityMode] = SCHEDULER.add(
    "capacity-mode", one_of("legacy", "vector", "deserved"), own=True
)
PARTITIONS_ENABLED = _site("node-labels.enabled", BOOLEAN)
EXCLUSIVE = SCHEDULER.add("node-labels.NAME.exclusive", BOOLEAN, own=True)

# Limits, and what a queue gets where it says nothing itself
AM_LIMITS = SCHEDULER.add("am-limits", BOOLEAN, own=True)
APPLICATION_LIMITS = SCHEDULER.add("application-limits", BOOLEAN, own=True)
CLUSTER_APPLICATIONS = SCHEDULER.add("maximum-applications", INTEGER)
APPLICATIONS_PER_QUEUE = SCHEDULER.add("global-queue-max-application", INTEGER)
USER_PARALLEL_APPS = SCHEDULER.add("user.max-parallel-apps", INTEGER)
NAMED_USER_PARALLEL_APPS = SCHEDULER.add("user.NAME.max-parallel-apps", EXACT_INTEGER)
DEFAULT_PARALLEL_APPS = SCHEDULER.add("max-parallel-apps", INTEGER)
DEFAULT_AM_PERCENT = SCHEDULER.add("maximum-am-resource-percent", NUMBER)
DEFAULT_USER_LIMITS: Final[Group] = {
    "minimum_user_limit_percent": SCHEDULER.add("minimum-user-limit-percent", NUMBER),
    "user_limit_factor": SCHEDULER.add("user-limit-factor", NUMBER),
}
DEFAULT_CREATION_DEPTH = SCHEDULER.add("auto-queue-creation-v2.maximum-queue-depth", INTEGER)
MAX_PRIORITY = _site("max-application-priority", INTEGER, "yarn.cluster.")

GENERAL: Final[Group] = {
    "user_limit_rule": SCHEDULER.add("user-limit-rule", one_of("hadoop-3", "hadoop-2"), own=True),
    "max_application_priority": MAX_PRIORITY,
    "acls_enabled": _site("acl.enable", BOOLEAN),
    "admin_acl": _site("admin.acl", acls.ACL),
    "mappings_override": SCHEDULER.add("queue-mappings-override.enable", BOOLEAN),
    "reservations_continue_looking": SCHEDULER.add("reservations-continue-look-all-nodes", BOOLEAN),
    "backfill": SCHEDULER.add("backfill", BOOLEAN, own=True),
    "placement": SCHEDULER.add("placement", one_of("pack", "spread"), own=True),
    "backfill_order": SCHEDULER.add(
        "backfill-order", one_of("arrival", "shortest-first"), own=True
    ),
    "expected_run_time": SCHEDULER.add(
        "expected-run-time", one_of("estimate", "history"), own=True
    ),
}
HEARTBEAT: Final[Group] = {
    field: SCHEDULER.add(f"per-node-heartbeat.{key}", kind)
    for field, key, kind in [
        ("multiple_assignments", "multiple-assignments-enabled", BOOLEAN),
        ("maximum_assignments", "maximum-container-assignments", INTEGER),
        ("maximum_offswitch_assignments", "maximum-offswitch-assignments", INTEGER),
    ]
}
LOCALITY: Final[Group] = {
    "node_delay": SCHEDULER.add("node-locality-delay", INTEGER),
    "rack_additional_delay": SCHEDULER.add("rack-locality-additional-delay", INTEGER),
    "rack_full_reset": SCHEDULER.add("rack-locality-full-reset", BOOLEAN),
}

RETIRED_QUEUES = SCHEDULER.add("retired-queues", NAMES, own=True)

# Placement
PLACEMENT_RULES = _site("queue-placement-rules", EXACT_TEXT, "yarn.scheduler.")
RULE_FORMAT = SCHEDULER.add("mapping-rule-format", EXACT_TEXT)
QUEUE_MAPPINGS = SCHEDULER.add("queue-mappings", mapping_rules.USER_AND_GROUP_RULES)
APPLICATION_MAPPINGS = _site(
    "queue-placement-rules.app-name", mapping_rules.APPLICATION_RULES, "yarn.scheduler."
)
JSON_RULES = SCHEDULER.add("mapping-rules", mapping_rules.JSON_RULES, f"{PREFIX}mapping-rule-json")
JSON_RULES_FILE = SCHEDULER.add("mapping-rule-json-file", TEXT)

# Monitors
MONITORS_ENABLED = _site("monitor.enable", BOOLEAN, "yarn.resourcemanager.scheduler.")
MONITOR_POLICIES = _site("monitor.policies", NAMES, "yarn.resourcemanager.scheduler.")
QUEUE_EXPIRY = SCHEDULER.add("auto-queue-creation-v2.queue-expiration-time", duration("s"))
MANAGEMENT_INTERVAL = _site(
    "queue-management.monitoring-interval", duration("ms"), "yarn.resourcemanager.monitor.capacity."
)
PREEMPTION_POLICY = _preemption("policy", one_of("proportional", "reclaim"), own=True)
_BALANCE: Final = "preemption-to-balance-queue-after-satisfied"
_INTRA: Final = "intra-queue-preemption"
PREEMPTION: Final[Group] = {
    "policy": PREEMPTION_POLICY,
    "interval": _preemption("monitoring_interval", duration("ms")),
    "grace_period": _preemption("max_wait_before_kill", duration("ms")),
    "observe_only": _preemption("observe_only", BOOLEAN),
    "total_preemption_per_round": _preemption("total_preemption_per_round", NUMBER),
    "max_ignored_over_capacity": _preemption("max_ignored_over_capacity", NUMBER),
    "natural_termination_factor": _preemption("natural_termination_factor", NUMBER),
    "conservative_drf": _preemption("conservative-drf", BOOLEAN),
    "balance_after_satisfied": _preemption(f"{_BALANCE}.enabled", BOOLEAN),
    "balance_grace_period": _preemption(f"{_BALANCE}.max-wait-before-kill", duration("ms")),
    "intra_queue": _preemption(f"{_INTRA}.enabled", BOOLEAN),
    "intra_queue_minimum_threshold": _preemption(f"{_INTRA}.minimum-threshold", NUMBER),
    "intra_queue_max_allowable_limit": _preemption(f"{_INTRA}.max-allowable-limit", NUMBER),
    "intra_queue_order": _preemption(
        f"{_INTRA}.preemption-order-policy",
        one_of("userlimit_first", "priority_first", trimmed=False),
    ),
    "intra_queue_conservative_drf": _preemption(f"{_INTRA}.conservative-drf", BOOLEAN),
    "between_users": _preemption("between-users", BOOLEAN, own=True),
    "by_priority": _preemption("by-priority", BOOLEAN, own=True),
}

# Any queue
QUEUES = QUEUE.add("queues", COMMA_NAMES)
CAPACITY = QUEUE.add("capacity", amounts.CAPACITY)
MAXIMUM = QUEUE.add("maximum-capacity", amounts.MAXIMUM)
AM_PERCENT = QUEUE.add("maximum-am-resource-percent", NUMBER)
PARTITIONS = QUEUE.add("accessible-node-labels", COMMA_NAMES)
PARTITION_CAPACITY = QUEUE.add("accessible-node-labels.NAME.capacity", amounts.CAPACITY)
PARTITION_MAXIMUM = QUEUE.add(
    "accessible-node-labels.NAME.maximum-capacity", amounts.PARTITION_MAXIMUM
)
PARTITION_AM_PERCENT = QUEUE.add("accessible-node-labels.NAME.maximum-am-resource-percent", NUMBER)
SHARES: Final = (CAPACITY, PARTITION_CAPACITY, MAXIMUM, PARTITION_MAXIMUM)
QUEUE_ALLOCATION = QUEUE.add("maximum-allocation", amounts.ALLOCATION)
QUEUE_ALLOCATION_MB = QUEUE.add("maximum-allocation-mb", INTEGER)
QUEUE_ALLOCATION_VCORES = QUEUE.add("maximum-allocation-vcores", INTEGER)
# Each of these is one resource of a setting that hides it.
ALLOCATION_PARTS: Final[dict[Setting[Any], tuple[Setting[Any], str]]] = {
    MINIMUM_MB: (MINIMUM_ALLOCATION, MEMORY),
    MINIMUM_VCORES: (MINIMUM_ALLOCATION, VCORES),
    MAXIMUM_MB: (MAXIMUM_ALLOCATION, MEMORY),
    MAXIMUM_VCORES: (MAXIMUM_ALLOCATION, VCORES),
    QUEUE_ALLOCATION_MB: (QUEUE_ALLOCATION, MEMORY),
    QUEUE_ALLOCATION_VCORES: (QUEUE_ALLOCATION, VCORES),
}
USER_WEIGHT = QUEUE.add("user-settings.NAME.weight", NUMBER)
PARALLEL_APPS = QUEUE.add("max-parallel-apps", EXACT_INTEGER)
ORDERING_POLICY = QUEUE.add("ordering-policy", TEXT)
USAGE_HALF_LIFE = QUEUE.add("usage-half-life", time_from(1), own=True)
PROMOTE_AFTER = QUEUE.add("promote-after", time_from(0), own=True)
LIFETIMES: Final[Group] = {
    "maximum_application_lifetime": QUEUE.add("maximum-application-lifetime", duration("s")),
    "default_application_lifetime": QUEUE.add("default-application-lifetime", duration("s")),
}
ACLS: Final[Group] = {
    "submit_acl": QUEUE.add("acl_submit_applications", acls.ACL),
    "administer_acl": QUEUE.add("acl_administer_queue", acls.ACL),
}
ANY_QUEUE: Final[Group] = {
    "state": QUEUE.add("state", one_of("running", "stopped", trimmed=False)),
    "default_partition": QUEUE.add("default-node-label-expression", TEXT),
    "priority": QUEUE.add("priority", INTEGER),
    "disable_preemption": QUEUE.add("disable_preemption", BOOLEAN),
    "disable_intra_queue_preemption": QUEUE.add(f"{_INTRA}.disable_preemption", BOOLEAN),
    "guarantee": QUEUE.add("guarantee", amounts.AMOUNTS, own=True),
    "reclaimable": QUEUE.add("reclaimable", BOOLEAN, own=True),
    "placement": QUEUE.add("placement", one_of("pack", "spread"), own=True),
    "minimum_run_time": QUEUE.add("minimum-run-time", time_from(0), own=True),
    "auto_removal": QUEUE.add("auto-queue-creation-v2.queue-auto-removal.enable", BOOLEAN),
}

# Leaves
USER_LIMIT_FACTOR = QUEUE.add("user-limit-factor", NUMBER)
QUEUE_APPLICATIONS = QUEUE.add("maximum-applications", INTEGER)
PRIORITY_ACLS = QUEUE.add("acl_application_max_priority", acls.PRIORITY_ACLS)
SIZE_BASED_WEIGHT = QUEUE.add("ordering-policy.fair.enable-size-based-weight", EXACT_BOOLEAN)
PENDING_ORDERING_POLICY = QUEUE.add("pending-ordering-policy", TEXT, own=True)
LEAF: Final[Group] = {
    "minimum_user_limit_percent": QUEUE.add("minimum-user-limit-percent", NUMBER),
    "user_limit_factor": USER_LIMIT_FACTOR,
    "default_application_priority": QUEUE.add("default-application-priority", INTEGER),
}

# Parents
ALLOW_ZERO_SUM = QUEUE.add("allow-zero-capacity-sum", BOOLEAN)
V1_ENABLED = QUEUE.add("auto-create-child-queue.enabled", BOOLEAN)
V1_CREATION: Final[Group] = {
    "max_queues": QUEUE.add("auto-create-child-queue.max-queues", INTEGER),
    "fail_on_exceeding_parent_capacity": QUEUE.add(
        "auto-create-child-queue.fail-on-exceeding-parent-capacity", BOOLEAN
    ),
}
V1_POLICY = QUEUE.add("auto-create-child-queue.management-policy", EXACT_TEXT)
V2_ENABLED = QUEUE.add("auto-queue-creation-v2.enabled", BOOLEAN)
V2_MAX_QUEUES = QUEUE.add("auto-queue-creation-v2.max-queues", INTEGER)
V2_DEPTH = QUEUE.add("auto-queue-creation-v2.maximum-queue-depth", INTEGER)
