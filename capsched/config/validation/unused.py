"""Says why each scheduler setting that nothing read has no effect."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Final

from capsched.config import settings
from capsched.config.hadoop_names import SCHEDULER_CLASS, is_misprefixed
from capsched.config.properties import Entry
from capsched.config.schema import ROOT, QueueConfig, SchedulerConfig
from capsched.config.scope import Scope
from capsched.config.settings import NAME, PREEMPTION_PREFIX, PREFIX
from capsched.config.tree import MAX_DEPTH, divisions

_RM: Final = r"yarn\.resourcemanager\."
_OURS: Final = re.escape(PREFIX)
_OF_QUEUE: Final = rf"{_OURS}root\.(?:.+\.)?"

# Each feature with the settings that turn it on.
LEFT_OUT: Final = {
    "the reservation system": rf"{_RM}reservation-system\.enable|{_OF_QUEUE}reservable",
    "placement constraints": rf"{_RM}placement-constraints\.handler",
    "asynchronous scheduling": rf"{_OURS}schedule-asynchronously\.enable",
    "multi-node placement": rf"{_OURS}multi-node-placement-enabled",
    "opportunistic containers": (
        rf"{_RM}opportunistic-container-allocation\.enabled"
        r"|yarn\.nodemanager\.distributed-scheduling\.enabled"
    ),
    "lazy preemption": rf"{_OURS}lazy-preemption-enabled",
    "priority-utilization preemption": rf"{_OURS}ordering-policy\..+-preemption\.enabled",
    "preemption for reserved containers": (
        rf"{re.escape(PREEMPTION_PREFIX)}(?:select|additional_res_balance)"
        "_based_on_reserved_containers"
    ),
    "workflow priority mappings": rf"{_OURS}workflow-priority-mappings",
    "exclusive-enforced partitions": r"yarn\.node-labels\.exclusive-enforced-partitions",
    "skipping nodes with reservations": rf"{_OURS}skip-allocate-on-nodes-with-reserved-containers",
    "configuration stores": r"yarn\.scheduler\.configuration\.store\.class",
    "custom classes": r"yarn\.(?:authorization-provider|scheduler\.app-placement-allocator\.class)",
}
_LEFT_OUT: Final = {feature: re.compile(names) for feature, names in LEFT_OUT.items()}
_OTHER_PREFIXES: Final = (
    "yarn.scheduler.",
    "yarn.resource-types",
    "yarn.resourcemanager.node-labels.am.",
)
_TURNED_OFF: Final = re.compile(
    r"|false|disabled|file|.*\.(?:CapacityScheduler|ConfiguredYarnAuthorizer)", re.IGNORECASE
)
# The details of features left out, and settings that bear on no decision.
_BESIDE_THE_POINT: Final = re.compile(
    rf"{_OURS}(?:schedule-asynchronously\..+|(?:root\.(?:.+\.)?)?multi-node-sorting\..+"
    r"|ordering-policy\.priority-utilization\..+|workflow-priority-mappings-override\.enable"
    r"|user-metrics\.enable|application\.fail-fast|queue\.auto\.refresh\.monitoring-interval)"
    rf"|{_OF_QUEUE}(?:reservation-[a-z-]+|acl_\w+_reservations|show-reservations-as-queues"
    r"|average-capacity|instantaneous-max-capacity)"
)


def concerns_scheduling(name: str) -> bool:
    """False for the rest of yarn-site.xml, such as addresses and folders."""
    return (
        name.startswith((PREFIX, PREEMPTION_PREFIX, *_OTHER_PREFIXES))
        or name == SCHEDULER_CLASS
        or settings.SCHEDULER.by_hadoop_name(name) is not None
        or any(names.fullmatch(name) for names in _LEFT_OUT.values())
    )


def other_scheduler(scope: Scope) -> tuple[str, Entry] | None:
    """The scheduler that is selected in place of the CapacityScheduler, and where."""
    entry = scope.properties.peek(SCHEDULER_CLASS)
    name = "" if entry is None else str(entry.value).strip()
    return None if entry is None or _TURNED_OFF.fullmatch(name) else (name.split(".")[-1], entry)


def check_unused(config: SchedulerConfig, scope: Scope) -> None:
    queues = dict(config.root.walk())
    _check_left_out_errors(queues, scope)
    if other := other_scheduler(scope):
        message = f"{SCHEDULER_CLASS} selects {other[0]}, which capsched leaves out; "
        message += "the results are what the CapacityScheduler would do"
        scope.report.warn("not-supported", message, other[1].source)
    absent: dict[str, list[Entry]] = {}
    for name, entry in scope.properties.unread():
        feature = next((f for f, names in _LEFT_OUT.items() if names.fullmatch(name)), None)
        if feature is not None:
            if not _TURNED_OFF.fullmatch(str(entry.value).strip()):
                message = f"{entry.name} is ignored: capsched leaves out {feature}"
                scope.report.warn("not-supported", message, entry.source)
        elif _BESIDE_THE_POINT.fullmatch(name):
            continue
        elif not name.startswith(f"{PREFIX}{ROOT}."):
            _explain_scheduler_setting(name, entry, config, scope)
        elif path := _explain_queue_setting(name.removeprefix(PREFIX), entry, queues, scope):
            absent.setdefault(path, []).append(entry)
    for path, (first, *others) in absent.items():
        more = f" and {len(others)} more have" if others else " has"
        parent = path.rpartition(".")[0]
        siblings = queues[parent].children if parent in queues else ()
        hint = scope.report.suggestion(path.rpartition(".")[2], [queue.name for queue in siblings])
        message = f"{first.name}{more} no effect: {path} is not in its parent's queues{hint}"
        scope.report.warn("unknown-queue", message, first.source)


def _check_left_out_errors(queues: Mapping[str, QueueConfig], scope: Scope) -> None:
    """Hadoop does not start with these, so it matters little that capsched would not use them."""
    peek = scope.properties.peek
    for path in ("", *queues):
        prefix = f"{PREFIX}{path}." if path else PREFIX
        entry = peek(f"{prefix}reservable")
        is_parent = path and not queues[path].is_leaf
        if entry and is_parent and str(entry.value).strip().lower() == "true":
            message = f"{entry.name}: only a leaf queue can be reservable"
            scope.report.error("bad-value", message, entry.source)
        if (entry := peek(f"{prefix}multi-node-sorting.policy")) and entry.value:
            needed = f"{PREFIX}multi-node-sorting.policy.{str(entry.value).strip()}.class"
            if peek(needed) is None:
                scope.report.error("bad-value", f"{entry.name}: {needed} is not set", entry.source)


def _explain_scheduler_setting(
    name: str, entry: Entry, config: SchedulerConfig, scope: Scope
) -> None:
    report = scope.report
    if settings.SCHEDULER.by_hadoop_name(name) is not None:
        if name.startswith(PREEMPTION_PREFIX) and config.preemption is None:
            message = f"{entry.name} has no effect: the preemption monitor is not enabled"
            report.warn("no-effect", message, entry.source)
    elif name.startswith((PREFIX, PREEMPTION_PREFIX)):
        prefix = PREFIX if name.startswith(PREFIX) else PREEMPTION_PREFIX
        known = {s.hadoop.removeprefix(prefix) for s in settings.SCHEDULER.settings}
        hint = report.suggestion(name.removeprefix(prefix), sorted(known))
        if any(_readings(f"{ROOT}.{name.removeprefix(PREFIX)}")):
            hint = "; a queue's settings start with its path, from root"
        report.warn("unknown-key", f"{entry.name} is not a setting{hint}", entry.source)
    elif (at := f".{name}".find(f".{ROOT}.")) >= 0 and any(_readings(name[at:])):
        message = f"{entry.name} is not a setting; a queue's settings start with {PREFIX}"
        report.warn("unknown-key", message, entry.source)
    elif is_misprefixed(name):
        message = f"{entry.name} is not a setting; Hadoop knows none with this prefix"
        report.warn("unknown-key", message, entry.source)


def _readings(name: str) -> Iterator[str]:
    """The paths after which the rest of `name` is a queue's setting."""
    return (path for path, key in divisions(name) if settings.QUEUE.by_hadoop_name(key))


def _explain_queue_setting(
    name: str, entry: Entry, queues: Mapping[str, QueueConfig], scope: Scope
) -> str | None:
    """Warn, or give the path of the missing queue that it is for."""
    place = next(_readings(name), None)
    if place is None:
        path = ROOT
        for part in name.split(".", MAX_DEPTH + 1)[1:-1]:
            if f"{path}.{part}" not in queues:
                break
            path = f"{path}.{part}"
        key = name.removeprefix(f"{path}.")
        known = [setting.hadoop for setting in settings.QUEUE.settings]
        if key.startswith(("accessible-node-labels.", "user-settings.")):
            known = [each.replace(NAME, key.split(".")[1]) for each in known]
        message = f"{entry.name} is not a setting{scope.report.suggestion(key, known)}"
        scope.report.warn("unknown-key", message, entry.source)
        return None
    path = settings.without_template(place)
    if path not in queues and "*" not in path:
        parent = queues.get(path.rpartition(".")[0])
        if parent is None or parent.auto_creation is None:
            return path
    why = _why_unused(name.removeprefix(f"{place}."), queues.get(path), is_template=path != place)
    scope.report.warn("no-effect", f"{entry.name} has no effect: {why}", entry.source)
    return None


def _why_unused(key: str, queue: QueueConfig | None, *, is_template: bool) -> str:
    if is_template and queue is not None and queue.auto_creation is None:
        return "this queue does not create queues"
    if is_template or queue is None:
        return "no queue that is created on demand takes it from here"
    if key.startswith("auto-"):
        return "this way of creating queues is not enabled here"
    if not queue.is_leaf:
        return "only leaves use it, and it is not inherited"
    if key == settings.SIZE_BASED_WEIGHT.hadoop:
        return "the queue's ordering-policy is not fair"
    return "only parent queues use it"
