"""Hadoop's rules for dividing a parent among its children."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, Literal

from capsched.config.amounts import is_weight
from capsched.config.report import Report
from capsched.config.schema import (
    ROOT,
    Amounts,
    Capacity,
    PartitionShare,
    Percent,
    QueueConfig,
    SchedulerConfig,
)
from capsched.config.settings import V1_TEMPLATE
from capsched.config.templates import CREATION
from capsched.model.java import float32, in_hash_order
from capsched.model.quantity import MEMORY, UNITS
from capsched.model.resource import from_units

_Kind = Literal["percentages", "weights", "absolute amounts"]
_TOLERANCE: Final = float32(0.0005)
_NO_SHARE: Final = PartitionShare()
_OTHER_MODE: Final = "or set legacy-queue-mode.enabled to false"


def share_key(partition: str, key: str) -> str:
    return f"accessible-node-labels.{partition}.{key}" if partition else key


def in_partition(partition: str) -> str:
    return f" in partition {partition}" if partition else ""


def absolute_amounts(capacity: Capacity | None) -> Amounts:
    """What Hadoop takes for an absolute amount: one with memory, and with no percentage."""
    if not isinstance(capacity, Mapping) or any(isinstance(v, Percent) for v in capacity.values()):
        return {}
    amounts = {name: value if isinstance(value, int) else 0 for name, value in capacity.items()}
    return amounts if amounts.get(MEMORY) else {}


def total(amounts: Iterable[Amounts]) -> Amounts:
    summed: Counter[str] = Counter()
    for each in amounts:
        summed.update(each)
    return summed


def check_capacities(config: SchedulerConfig, report: Report) -> None:
    checker = _Checker(config, report)
    checker.check_maximums(config.root, ROOT, {})
    if config.capacity_mode == "legacy":
        for path, queue in config.root.walk():
            checker.check_division(queue, path)
    for path, queue in config.root.walk():
        checker.check_template(queue, path)


def _capacity(queue: QueueConfig, partition: str) -> Capacity | None:
    return queue.shares.get(partition, _NO_SHARE).capacity


def _fraction(queue: QueueConfig, partition: str) -> float:
    capacity = _capacity(queue, partition)
    return float32(float32(capacity.value) / 100) if isinstance(capacity, Percent) else 0.0


def _kinds(queues: Sequence[QueueConfig], partitions: list[str]) -> dict[_Kind, str]:
    """The kinds of capacity in use, each with a queue that uses it."""
    kinds: dict[_Kind, str] = {}
    for queue in queues:
        for partition in partitions:
            capacity = _capacity(queue, partition)
            if _fraction(queue, partition) > 0:
                kinds["percentages"] = queue.name
            elif is_weight(capacity):
                kinds["weights"] = queue.name
            elif absolute_amounts(capacity):
                kinds["absolute amounts"] = queue.name
                kinds.pop("percentages", None)  # Hadoop forgets those that came before
    return kinds


def _main_kind(kinds: Mapping[_Kind, str]) -> _Kind:
    if "weights" in kinds:
        return "weights"
    return "absolute amounts" if "absolute amounts" in kinds else "percentages"


class _Checker:
    def __init__(self, config: SchedulerConfig, report: Report) -> None:
        self._config = config
        self._report = report

    def check_maximums(self, queue: QueueConfig, path: str, above: Mapping[str, Amounts]) -> None:
        maximums = {}
        for partition, share in queue.shares.items():
            capacity, maximum = absolute_amounts(share.capacity), absolute_amounts(share.maximum)
            ceiling = above.get(partition, {})
            where = (path, share_key(partition, "maximum-capacity"))
            of_queue = f"of {path}{in_partition(partition)}"
            self._at_most(maximum, ceiling, f"the maximum {of_queue}", "its parent's", where)
            maximums[partition] = maximum or (ceiling if capacity else {})
            where = (path, share_key(partition, "capacity"))
            what = f"the capacity {of_queue}"
            self._at_most(capacity, maximums[partition], what, "its maximum", where)
            if (
                isinstance(share.capacity, Percent)
                and isinstance(share.maximum, Percent)
                and share.capacity.value > share.maximum.value
            ):
                message = (
                    f"{what}, {share.capacity.value:g}%, is above its maximum, "
                    f"{share.maximum.value:g}%"
                )
                self._report.warn("above-maximum", message, self._report.where(*where))
        for child in queue.children:
            self.check_maximums(child, f"{path}.{child.name}", maximums)
        if (creation := queue.auto_creation) and creation.version == 1:
            with self._report.deferring(CREATION):
                self.check_maximums(creation.leaf, f"{path}.{V1_TEMPLATE}", maximums)

    def check_division(self, queue: QueueConfig, path: str) -> None:
        if self._has_unreadable_capacity(queue, path):
            return
        is_absolute = {isinstance(share.capacity, Mapping) for share in queue.shares.values()}
        if path != ROOT and len(is_absolute) > 1:
            message = f"{path} must have an absolute capacity in all of its partitions or in none"
            self._error("mixed-capacities", f"{message}, {_OTHER_MODE}", path, "capacity")
        if not queue.children:
            return
        partitions = in_hash_order(list(queue.shares))
        own, childrens = _kinds([queue], partitions), _kinds(queue.children, partitions)
        if len(own) > 1 and path != ROOT:
            message = f"{path} mixes {' and '.join(own)} in its partitions; use one kind"
            self._error("mixed-capacities", f"{message}, {_OTHER_MODE}", path, "capacity")
        if len(childrens) > 1:
            uses = " and ".join(f"{kind} ({name})" for kind, name in childrens.items())
            message = f"the children of {path} mix {uses}; use one kind, {_OTHER_MODE}"
            self._error("mixed-capacities", message, path, "queues")
        elif "absolute amounts" in (_main_kind(own), _main_kind(childrens)):
            self._check_absolute(queue, path, _main_kind(own), _main_kind(childrens))
        if len(childrens) <= 1 and _main_kind(childrens) == "percentages":
            for partition in partitions:
                self._check_sum(queue, path, partition, _main_kind(own) == "percentages")
        creation = queue.auto_creation
        if creation is not None and creation.version == 2 and "weights" not in childrens:
            message = f"{path} can create no queue until its children have weights, such as 1w"
            source = self._report.where(path, "auto-queue-creation-v2.enabled")
            self._report.warn("auto-creation", message, source)

    def check_template(self, queue: QueueConfig, path: str) -> None:
        creation = queue.auto_creation
        if creation is None or creation.version != 1:
            return
        own = _capacity(queue, "")
        is_absolute = isinstance(own, Mapping) and (
            self._config.capacity_mode == "legacy" or all(isinstance(v, int) for v in own.values())
        )
        for partition, share in creation.leaf.shares.items():
            if absolute_amounts(share.capacity) and not is_absolute:
                message = f"the template of {path} can be absolute only if its own capacity is"
                template = f"{path}.{V1_TEMPLATE}"
                self._error("mixed-capacities", message, template, share_key(partition, "capacity"))

    def _check_absolute(self, queue: QueueConfig, path: str, own: _Kind, childrens: _Kind) -> None:
        if own != childrens and path != ROOT:
            message = f"{path} uses {own} and its children {childrens}; make both absolute"
            self._error("mixed-capacities", f"{message}, {_OTHER_MODE}", path, "capacity")
            return
        for partition in queue.shares:
            promised = total(absolute_amounts(_capacity(c, partition)) for c in queue.children)
            what = f"the capacity of the children of {path}{in_partition(partition)}"
            units = self._config.resource_units
            if any(units.get(name) for name in promised):
                what += ", which Hadoop counts in the resource's unit and the parent's without one,"
                promised = {n: int(v * UNITS[units.get(n, "")]) for n, v in promised.items()}
            where = (path, share_key(partition, "capacity"))
            self._at_most(
                promised, absolute_amounts(_capacity(queue, partition)), what, "its own", where
            )
            if promised and any(_fraction(child, partition) for child in queue.children):
                message = (
                    f"the children of {path} mix percentages and absolute amounts, "
                    "which Hadoop accepts only while the last of them is absolute"
                )
                self._report.warn("mixed-capacities", message, self._report.where(path, "queues"))

    def _check_sum(self, queue: QueueConfig, path: str, partition: str, is_percent: bool) -> None:
        summed = 0.0
        for child in queue.children:
            summed = float32(summed + _fraction(child, partition))
        own = 1.0 if path == ROOT else _fraction(queue, partition)
        checks_zero = is_percent and not queue.allow_zero_capacity_sum
        children = f"the children of {path}{in_partition(partition)}"
        key = share_key(partition, "capacity")
        if abs(float32(1 - summed)) <= _TOLERANCE:
            if checks_zero and own <= 0:
                message = f"{children} have capacities, but it has none itself"
                self._error("capacity-sum", message, path, key, "queues")
        elif summed > _TOLERANCE or (checks_zero and own > _TOLERANCE):
            parts = [f"{c.name} {_fraction(c, partition) * 100:g}" for c in queue.children]
            listed = ", ".join(parts[:12]) + (", ..." if len(parts) > 12 else "")
            message = f"the capacities of {children} add up to {summed * 100:g}, not 100: {listed}"
            if partition and path == ROOT and summed <= _TOLERANCE:
                message += "; root has all of each partition that any setting mentions"
            stated = [c for c in queue.children if _capacity(c, partition) is not None]
            blamed = f"{path}.{stated[-1].name}" if stated else path
            self._error("capacity-sum", message, blamed, key, "queues")

    def _at_most(
        self, amounts: Amounts, limit: Amounts, what: str, whose: str, where: tuple[str, str]
    ) -> None:
        names = [name for name in amounts if name in limit]
        if self._config.calculator == "default":
            names = [name for name in names if name == MEMORY]
        if not any(amounts[name] > limit[name] for name in names):
            return
        message = f"{what} ({from_units(amounts)}) is above {whose} ({from_units(limit)})"
        # With no nodes yet, more of one resource and less of another is a tie.
        if any(amounts[name] < limit[name] for name in names):
            message += "; Hadoop starts with this, but may refuse it in a refresh"
            self._report.warn("above-maximum", message, self._report.where(*where))
        else:
            self._error("above-maximum", message, *where)

    def _has_unreadable_capacity(self, queue: QueueConfig, path: str) -> bool:
        paths = [path, *(f"{path}.{child.name}" for child in queue.children)]
        keys = [share_key(partition, "capacity") for partition in queue.shares]
        return any((each, key) in self._report.unreadable for each in paths for key in keys)

    def _error(self, code: str, message: str, path: str, *keys: str) -> None:
        self._report.error(code, message, self._report.where(path, *keys))
