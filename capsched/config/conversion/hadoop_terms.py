"""Restates what only capsched or Volcano can say in the nearest terms that Hadoop acts on."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Final

from attrs import evolve

from capsched.config import settings
from capsched.config.amounts import MAX_WEIGHT
from capsched.config.conversion.statements import Statement, Statements
from capsched.config.inheritance import above_root, inherit
from capsched.config.report import Report
from capsched.config.resource_types import stated_by
from capsched.config.schema import DEFAULT_PARTITION, ROOT, Percent, Weight
from capsched.config.settings import Setting
from capsched.config.values import listed
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY, VCORES

_CAPACITIES: Final = (settings.CAPACITY, settings.PARTITION_CAPACITY)
_RECLAIMABLE: Final = settings.ANY_QUEUE["reclaimable"]
# capsched's own settings that stay in the file: the value that is Hadoop's way, and what it does.
_IGNORED: Final[dict[Setting[Any], tuple[object, str]]] = {
    settings.GENERAL["user_limit_rule"]: ("hadoop-3", "its version decides the rule"),
    settings.GENERAL["backfill"]: (False, "it reserves a node for a request that cannot start"),
    settings.GENERAL["backfill_order"]: ("arrival", "it does not backfill"),
    settings.GENERAL["expected_run_time"]: ("estimate", "it knows no run times"),
    settings.ANY_QUEUE["minimum_run_time"]: (0, "it evicts containers of any age"),
    settings.GENERAL["placement"]: (None, "it takes the node that reports"),
    settings.ANY_QUEUE["placement"]: (None, "it takes the node that reports"),
    settings.USAGE_HALF_LIFE: (None, "it does not count past use"),
    settings.PROMOTE_AFTER: (None, "waiting changes no order"),
    settings.EXCLUSIVE: (True, "set that with yarn rmadmin -addToClusterNodeLabels"),
    settings.PREEMPTION_POLICY: ("proportional", "it preempts by the proportional policy"),
    settings.PREEMPTION["between_users"]: (False, "intra-queue-preemption is the nearest"),
    settings.PREEMPTION["by_priority"]: (False, "intra-queue-preemption is the nearest"),
    settings.PENDING_ORDERING_POLICY: ("fifo-for-pending-apps", "it activates in that order"),
    settings.ANY_QUEUE["guarantee"]: ({}, "it lends all that is idle"),
    _RECLAIMABLE: (True, "disable_preemption is added in its place"),
}


def in_hadoop_terms(statements: Statements, losses: Report) -> None:
    restater = _Restater(statements, losses)
    restater.declare_resources()
    restater.choose_mode()
    restater.restate_allocation_range()
    restater.restate_switches()
    for statement in statements:
        if _says_nothing(statement):
            statements.pop(statement.path, statement.setting, statement.name)
        elif statement.setting in settings.SHARES and isinstance(statement.value, Mapping):
            restater.restate_share(statement)
        elif statement.setting is settings.QUEUE_ALLOCATION:
            restater.restate_queue_allocation(statement)
    restater.report_ignored()
    restater.report_own_policies()


def _says_nothing(statement: Statement) -> bool:
    """Hadoop would take the text for these as an error, or as a queue without a name."""
    if statement.setting is settings.QUEUES:
        return not statement.value
    return statement.value is None and statement.setting is not settings.MAXIMUM


class _Restater:
    def __init__(self, statements: Statements, losses: Report) -> None:
        self._statements = statements
        self._config = statements.config
        self._losses = losses
        self._inherited = {"": above_root(self._config)}
        for path, queue in self._config.root.walk():
            self._inherited[path] = inherit(queue, self._inherited[path.rpartition(".")[0]])

    @property
    def _resources(self) -> list[str]:
        return [MEMORY, VCORES, *self._statements.resource_units]

    def declare_resources(self) -> None:
        config = self._config
        used = {*stated_by(config.root), *config.minimum_allocation, *config.maximum_allocation}
        undeclared = sorted(used - set(self._resources))
        if undeclared and config.calculator == "default":
            message = f"{listed(undeclared)}: left out, as Hadoop needs the dominant calculator"
            self._losses.warn("left-out", message, None)
        elif undeclared:
            self._statements.resource_units |= dict.fromkeys(undeclared, "")
            self._put("", settings.RESOURCE_TYPES, list(self._statements.resource_units))

    def choose_mode(self) -> None:
        """Capacity vectors are the nearest that Hadoop has to deserved amounts."""
        stated = self._statements.pop("", settings.CAPACITY_MODE)
        if stated is None:
            return
        if stated.value == "deserved":
            message = (
                "deserved amounts become capacity vectors, for Hadoop 3.4 or later: they shrink "
                "when they add up to more than the parent, and a resource left out gets 1w"
            )
            self._losses.warn("approximated", message, stated.source)
            self._statements.mode = "vector"
            self._give_every_queue_a_capacity()
            if capability := self._statements.pop(ROOT, settings.MAXIMUM):
                message = f"{capability} is left out: in Hadoop, root has all of the cluster"
                self._losses.warn("left-out", message, capability.source)
        if self._statements.mode == "vector" or self._statements.get("", settings.LEGACY_MODE):
            self._put("", settings.LEGACY_MODE, self._statements.mode == "legacy")

    def _give_every_queue_a_capacity(self) -> None:
        """Without one, a queue in Hadoop could not even borrow."""
        for path, parent in self._config.root.walk():
            stated = {q.name: q.shares[DEFAULT_PARTITION].capacity for q in parent.children}
            weights = [each.value for each in stated.values() if isinstance(each, Weight)]
            scale = 10 ** math.ceil(math.log10(max([MAX_WEIGHT, *weights]) / MAX_WEIGHT))
            for name, capacity in stated.items():
                if isinstance(capacity, Weight):
                    self._put(f"{path}.{name}", settings.CAPACITY, Weight(capacity.value / scale))
                elif capacity is None:
                    self._put(f"{path}.{name}", settings.CAPACITY, Percent(0.0))

    def restate_allocation_range(self) -> None:
        for own, memory, vcores, typed, unlimited in (
            (
                *(settings.MINIMUM_ALLOCATION, settings.MINIMUM_MB, settings.MINIMUM_VCORES),
                *(settings.RESOURCE_MINIMUM, 1),
            ),
            (
                *(settings.MAXIMUM_ALLOCATION, settings.MAXIMUM_MB, settings.MAXIMUM_VCORES),
                *(settings.RESOURCE_MAXIMUM, INT_MAX),
            ),
        ):
            stated = self._statements.pop("", own)
            if stated is None:
                continue
            amounts = {name: each for name, each in self._whole(stated).items() if each}
            if own is settings.MINIMUM_ALLOCATION and VCORES not in amounts:
                message = "Hadoop has a minimum allocation: every container takes at least a vcore"
                self._losses.warn("approximated", message, stated.source)
            for name in ("memory-mb", *self._resources):
                self._statements.pop("", typed, name)
            self._put("", memory, min(amounts.pop(MEMORY, unlimited), INT_MAX))
            self._put("", vcores, min(amounts.pop(VCORES, unlimited * 1000) // 1000, INT_MAX))
            for name, amount in amounts.items():
                self._put("", typed, amount, name)

    def restate_switches(self) -> None:
        am_limits = self._statements.pop("", settings.AM_LIMITS)
        if am_limits and not am_limits.value:
            self._put("", settings.DEFAULT_AM_PERCENT, 1.0)
        application_limits = self._statements.pop("", settings.APPLICATION_LIMITS)
        if application_limits and not application_limits.value:
            self._statements.set_default("", settings.CLUSTER_APPLICATIONS, INT_MAX)
        if retired := self._statements.pop("", settings.RETIRED_QUEUES):
            for path in retired.value:
                if path not in self._inherited:
                    self._put(path, settings.ANY_QUEUE["state"], "stopped")

    def restate_share(self, statement: Statement) -> None:
        """In XML a resource that is left out is 0, so each must be written."""
        amounts = self._whole(statement)
        missing = [name for name in self._resources if name not in amounts]
        is_capacity = statement.setting in _CAPACITIES
        filler: int | Percent | Weight = 0
        if is_capacity and self._config.capacity_mode == "deserved":
            filler = Weight(1.0)
        elif not is_capacity and self._statements.mode == "vector":
            filler = Percent(100.0)
        elif missing and not is_capacity and self._config.calculator == "dominant":
            message = f"{statement} leaves out {listed(missing)}, which to Hadoop is 0; state it"
            self._losses.warn("approximated", message, statement.source)
        self._statements.put(evolve(statement, value=amounts | dict.fromkeys(missing, filler)))

    def restate_queue_allocation(self, statement: Statement) -> None:
        """Only the -mb and -vcores settings let the other resources be inherited."""
        path, amounts = statement.path, self._whole(statement)
        parts = {MEMORY: settings.QUEUE_ALLOCATION_MB, VCORES: settings.QUEUE_ALLOCATION_VCORES}
        if amounts.keys() >= set(self._resources):
            self._statements.put(evolve(statement, value=amounts))
        elif amounts.keys() <= parts.keys():
            for setting in (settings.QUEUE_ALLOCATION, *parts.values()):
                self._statements.pop(path, setting)
            for name, amount in amounts.items():
                self._put(path, parts[name], amount // 1000 if name == VCORES else amount)
        else:
            queue = path
            while queue not in self._inherited:
                queue = queue.rpartition(".")[0]
            above = self._inherited[queue].maximum_allocation
            unlimited = {
                name: INT_MAX * (1000 if name == VCORES else 1) for name in self._resources
            }
            self._statements.put(evolve(statement, value={**unlimited, **above, **amounts}))

    def report_ignored(self) -> None:
        ignored: defaultdict[Setting[Any], list[Statement]] = defaultdict(list)
        for statement in self._statements:
            if statement.setting in _IGNORED and statement.value != _IGNORED[statement.setting][0]:
                ignored[statement.setting].append(statement)
        for statement in ignored.get(_RECLAIMABLE, ()):
            self._put(statement.path, settings.ANY_QUEUE["disable_preemption"], True)
        for setting, found in ignored.items():
            message = f"Hadoop ignores {listed([str(each) for each in found])}; "
            self._losses.warn("ignored", message + _IGNORED[setting][1], found[0].source)

    def report_own_policies(self) -> None:
        """Hadoop does not ignore these: it takes a name that it does not know for a class."""
        for policy in ("fair-share", "smallest-first"):
            found = [
                each
                for each in self._statements
                if each.setting is settings.ORDERING_POLICY and each.value == policy
            ]
            if found:
                message = (
                    f"Hadoop has no ordering-policy {policy}, and will not start until that of "
                    f"{listed([each.path for each in found])} is changed or taken out"
                )
                self._losses.warn("refused", message, found[0].source)

    def _whole(self, statement: Statement) -> dict[str, Any]:
        """Its amounts of the resources that Hadoop knows, in whole cores."""
        amounts = {name: each for name, each in statement.value.items() if name in self._resources}
        if isinstance(millicores := amounts.get(VCORES), int) and millicores % 1000:
            amounts[VCORES] = math.ceil(millicores / 1000) * 1000
            message = f"{statement} is rounded up from {millicores}m: Hadoop has whole vcores"
            self._losses.warn("approximated", message, statement.source)
        return amounts

    def _put(self, path: str, setting: Setting[Any], value: object, name: str = "") -> None:
        self._statements.put(Statement(path, setting, name, value))
