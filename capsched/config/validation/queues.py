"""What each queue must agree on with its ancestors and the cluster, apart from capacities."""

from __future__ import annotations

from collections import Counter
from typing import Final

from attrs import evolve

from capsched.config import settings
from capsched.config.acls import EVERYONE
from capsched.config.inheritance import Inherited, above_root, inherit
from capsched.config.resource_types import stated_by
from capsched.config.schema import ANY_PARTITION, ROOT, Acl, QueueConfig, SchedulerConfig
from capsched.config.scope import Scope
from capsched.config.validation.unused import other_scheduler
from capsched.model.java import divide, float32
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import from_units

_NEAR_MISSES: Final = {
    **dict.fromkeys(["memory", "memory-mb", "mem", "ram"], MEMORY),
    **dict.fromkeys(["vcores", "vcore", "cores", "cpu", "cpus", "vcpu", "vcpus"], VCORES),
}


def check_queues(config: SchedulerConfig, scope: Scope) -> None:
    report = scope.report
    if config.root.is_leaf and (ROOT, "queues") not in report.unreadable:
        message = (
            f"root has no queues: list them in {settings.PREFIX}root.queues, "
            "or in YAML under queues"
        )
        if other := other_scheduler(scope):
            message += f". The file selects {other[0]}, and only the CapacityScheduler's are read"
        report.error("no-queues", message, report.where(ROOT, "queues") or scope.properties.origin)
    _Checker(config, scope).check(config.root, ROOT, above_root(config), stopped_by=None)
    _check_switches(config, scope)
    _check_resource_names(config, scope)
    _check_idle_settings(config, scope)


def _check_idle_settings(config: SchedulerConfig, scope: Scope) -> None:
    if config.backfill_order != "arrival" and not config.backfill:
        message = "backfill-order has no effect without backfill"
        scope.report.warn("no-effect", message, scope.report.where("", "backfill-order"))
    for path, queue in config.root.walk():
        if queue.minimum_run_time and config.preemption is None:
            message = f"the minimum-run-time of {path} has no effect without preemption"
            scope.report.warn("no-effect", message, scope.report.where(path, "minimum-run-time"))


def _check_resource_names(config: SchedulerConfig, scope: Scope) -> None:
    """Any name makes a resource, so a misspelt one would be a limit on nothing."""
    for path, queue in config.root.walk():
        for name in sorted(stated_by(evolve(queue, children=())) - config.resource_units.keys()):
            meant = _NEAR_MISSES.get(name.lower().replace("_", "-"))
            if meant not in (None, name):
                message = f"{path} states a resource named {name}; did you mean {meant}?"
                keys = ("capacity", "maximum-capacity", "guarantee", "maximum-allocation")
                scope.report.warn("odd-value", message, scope.report.where(path, *keys))


def _check_switches(config: SchedulerConfig, scope: Scope) -> None:
    """Settings that wait on a switch in yarn-site.xml."""
    if scope.get(settings.PARTITIONS_ENABLED) is False and len(config.root.shares) > 1:
        message = "queues have shares of partitions, but Hadoop lets no node be in one"
        scope.warn(settings.PARTITIONS_ENABLED, "no-effect", message)
    if config.acls_enabled:
        return
    for path, queue in config.root.walk():
        unset = EVERYONE if path == ROOT else Acl()
        if {queue.submit_acl, queue.administer_acl} - {unset, EVERYONE} or queue.priority_acls:
            keys = (setting.key for setting in (*settings.ACLS.values(), settings.PRIORITY_ACLS))
            message = f"ACLs, such as those of {path}, have no effect until yarn.acl.enable is true"
            scope.report.warn("acls-disabled", message, scope.report.where(path, *keys))
            return


class _Checker:
    def __init__(self, config: SchedulerConfig, scope: Scope) -> None:
        self._config = config
        self._report = scope.report
        self._parents: dict[str, str] = {}

    def check(
        self, queue: QueueConfig, path: str, above: Inherited, stopped_by: str | None
    ) -> None:
        own = inherit(queue, above)
        if queue.state == "running" and stopped_by:
            message = f"{path} cannot be RUNNING while {stopped_by} is STOPPED"
            self._error("state", message, path, "state")
        self._check_names(queue, path)
        self._check_partitions(queue, path, own, above)
        self._check_allocation(queue, path)
        lifetime = queue.default_application_lifetime or 0
        if path != ROOT and 0 < own.maximum_lifetime < lifetime:
            message = (
                f"the default application lifetime of {path}, {lifetime} s, "
                f"is above its maximum, {own.maximum_lifetime} s"
            )
            self._error("lifetime", message, path, "default-application-lifetime")
        if queue.is_leaf:
            self._check_user_weights(queue, path, own)
            self._check_ranges(queue, path)
        stopped_by = stopped_by or (path if queue.state == "stopped" else None)
        for child in queue.children:
            self.check(child, f"{path}.{child.name}", own, stopped_by)

    def _check_names(self, queue: QueueConfig, path: str) -> None:
        source = self._report.where(path, "queues")
        for name, count in Counter(child.name for child in queue.children).items():
            if self._parents.setdefault(f"{path}.{name}", path) != path:
                self._report.error("queue-name", f"two queues have the path {path}.{name}", source)
            if count > 1:
                message = f"{path} lists {name} {count} times; capsched makes one queue of it"
                self._report.warn("queue-name", message, source)
            if not name or "." in name or len(name.split()) > 1:
                message = f"{path} has a child named {name!r}; is a comma missing or astray?"
                self._report.warn("queue-name", message, source)

    def _check_partitions(
        self, queue: QueueConfig, path: str, own: Inherited, above: Inherited
    ) -> None:
        if beyond := sorted(name for name in own.accessible_partitions if not above.can_use(name)):
            message = f"{path} may not use partitions that its parent cannot: {', '.join(beyond)}"
            self._error("partition-access", message, path, "accessible-node-labels")
        if queue.is_leaf:
            for name in map(str.strip, (own.default_partition or "").split("&&")):
                if not own.can_use(name):
                    message = f"the default partition of {path}, {name}, is not one that it can use"
                    keys = ("default-node-label-expression", "accessible-node-labels")
                    self._error("partition-access", message, path, *keys)
        creation = queue.auto_creation
        if creation is not None and creation.version == 1:
            usable = own.accessible_partitions
            for name in creation.leaf.shares:
                if name and name not in (queue.shares if ANY_PARTITION in usable else usable):
                    message = f"the template of {path} has partition {name}, but the queue has not"
                    key = f"accessible-node-labels.{name}.capacity"
                    self._error("partition-access", message, f"{path}.{settings.V1_TEMPLATE}", key)

    def _check_allocation(self, queue: QueueConfig, path: str) -> None:
        cluster = self._config.maximum_allocation
        for name, amount in queue.maximum_allocation.items():
            if amount > cluster.get(name, amount):
                message = (
                    f"the maximum allocation of {path}, {from_units({name: amount})}, "
                    f"is above the cluster's, {from_units({name: cluster[name]})}"
                )
                suffix = "-mb" if name == "memory" else f"-{name}"
                keys = ("maximum-allocation", f"maximum-allocation{suffix}")
                self._error("allocation-range", message, path, *keys)

    def _check_user_weights(self, queue: QueueConfig, path: str, own: Inherited) -> None:
        percent = min(100.0, queue.minimum_user_limit_percent)
        most = float32(divide(100.0, float32(percent)))
        for user, weight in own.user_weights.items():
            if not 0 <= float32(weight) <= most:
                message = (
                    f"the weight of {user} in {path}, {weight:g}, is not from 0 to {most:g}, "
                    f"which is 100 / minimum-user-limit-percent {percent:g}"
                )
                keys = (f"user-settings.{user}.weight", "minimum-user-limit-percent")
                self._error("user-weight", message, path, *keys)

    def _check_ranges(self, queue: QueueConfig, path: str) -> None:
        """Hadoop takes any number for these."""
        factor, am_percent = queue.user_limit_factor, queue.maximum_am_resource_percent
        for key, is_sensible, expected in [
            ("user-limit-factor", factor > 0 or factor == -1, "above 0, or -1 for no limit"),
            (
                "minimum-user-limit-percent",
                0 <= queue.minimum_user_limit_percent <= 100,
                "0 to 100",
            ),
            ("maximum-am-resource-percent", 0 <= (am_percent or 0) <= 1, "a fraction: 0.1 is 10%"),
        ]:
            if not is_sensible:
                is_own = (path, key) in self._report.sources or (
                    "",
                    key,
                ) not in self._report.sources
                message = f"the {key} of {path if is_own else 'the scheduler'} should be {expected}"
                self._report.warn(
                    "odd-value", message, self._report.where(path if is_own else "", key)
                )

    def _error(self, code: str, message: str, path: str, *keys: str) -> None:
        self._report.error(code, message, self._report.where(path, *keys))
