"""Dividing a parent's capacity among its children: Hadoop's two ways, and Volcano's.

Nothing here can fail, so no change to the cluster makes a configuration invalid.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from capsched.config.schema import Capacity, PartitionShare, Percent, Weight
from capsched.config.validation.capacities import absolute_amounts
from capsched.model.java import divide, float32, ratio32, round_half_up, to_long
from capsched.model.quantity import UNITS
from capsched.model.vector import UNLIMITED, ZERO, Vector, from_values
from capsched.queues.queue import Queue, QueueUsage

Entry = int | Percent | Weight
Children = list[tuple[QueueUsage, PartitionShare]]


def size_root(root: Queue, mode: str) -> None:
    for usage in root.usages:
        total = usage.partition.total
        share = _share(usage, mode)
        _reset(usage)
        if share is not None:
            usage.share = usage.maximum_share = 1.0
            usage.capacity = usage.maximum = total
            if mode == "legacy":
                usage.maximum_share = fraction(share.maximum, 1.0)
                usage.configured_maximum = absolute(usage, share.maximum)
            elif mode == "deserved":
                usage.capacity = usage.maximum = _resolve(usage, share.maximum, total, total)
                usage.capacity = usage.maximum = usage.maximum.least(total)
        usage.ceiling = _ceiling(usage, total, None)


def size_children(parent: Queue, mode: str) -> None:
    for usage in parent.usages:
        everyone = [child.usages[usage.partition.index] for child in parent.children]
        children: Children = []
        for child in everyone:
            capacity, maximum, share = child.capacity, child.maximum, _share(child, mode)
            _reset(child)
            if mode == "vector" and (share is None or share.capacity is None):
                child.capacity, child.maximum = capacity, maximum  # Hadoop passes over it
            if share is None:
                child.ceiling = _ceiling(child, usage.maximum, None)
                continue
            children.append((child, share))
            entries = _entries(share.capacity)
            if entries is not None:
                child.configured_capacity = absolute(child, entries)
                child.stated = _stated(child, entries)
        if mode == "legacy":
            _size_by_fractions(usage, children, _unmentioned(usage, everyone))
        elif mode == "vector":
            _size_by_vectors(usage, children, parent.is_managed)
        else:
            _size_by_deserved(usage, children)
        for child, share in children:
            child.ceiling = _ceiling(child, usage.maximum, share.maximum)


def _reset(usage: QueueUsage) -> None:
    usage.share = usage.maximum_share = 0.0
    usage.capacity = usage.maximum = ZERO
    usage.configured_capacity = usage.configured_maximum = ZERO
    usage.stated, usage.is_absolute = None, False


def _share(usage: QueueUsage, mode: str) -> PartitionShare | None:
    """In Hadoop a queue has nothing at all of a partition that its settings do not mention."""
    queue = usage.queue
    share = queue.config.shares.get(usage.partition.name)
    if share is None:
        return PartitionShare() if mode == "deserved" else None
    if mode == "vector" and queue.managed and share.maximum is None:
        share = PartitionShare(share.capacity, Percent(100.0))  # which may round down
    if queue.managed and not (usage.entitlement.follows_template and share.capacity is not None):
        most = (
            share.maximum
            if usage.entitlement.idle_maximum is None
            else Percent(usage.entitlement.idle_maximum)
        )
        return PartitionShare(Percent(0.0), most)
    return share


def fraction(capacity: Capacity | None, otherwise: float) -> float:
    if isinstance(capacity, Percent):
        return float32(float32(capacity.value) / 100.0)
    return otherwise


def _entries(capacity: Capacity | None) -> Mapping[str, Entry] | None:
    """Those by resource. Ruling out the other kinds is faster than asking for a mapping."""
    return None if capacity is None or isinstance(capacity, (Percent, Weight)) else capacity


def _entry_for(capacity: Capacity | None, name: str) -> Entry | None:
    if capacity is None or isinstance(capacity, (Percent, Weight)):
        return capacity
    return capacity.get(name)


def is_absolute(capacity: Capacity | None) -> bool:
    entries = _entries(capacity)
    return entries is not None and all(isinstance(entry, int) for entry in entries.values())


def _amounts(capacity: Capacity | None) -> dict[str, int]:
    entries = _entries(capacity)
    if entries is None:
        return {}
    return {name: entry for name, entry in entries.items() if isinstance(entry, int)}


def absolute(usage: QueueUsage, capacity: Capacity | None, rest: Vector = ZERO) -> Vector:
    amounts = _amounts(capacity)
    return usage.queue.cluster.catalog.vector(amounts, rest) if amounts else ZERO


def _stated(usage: QueueUsage, capacity: Mapping[str, Entry]) -> Vector | None:
    names = usage.queue.cluster.catalog.names
    mask = [int(name in capacity) for name in names]
    return None if all(mask) or not any(mask) else from_values(mask)


def _ceiling(usage: QueueUsage, above: Vector, maximum: Capacity | None) -> Vector:
    """The maximum where it is this queue's own doing, and no limit where it is inherited."""
    own, written, values = usage.maximum, absolute(usage, maximum), []
    for index in range(usage.queue.cluster.catalog.width):
        amount = own.at(index)
        values.append(amount if amount < above.at(index) else written.at(index) or UNLIMITED)
    return from_values(values)


def _derive_shares(child: QueueUsage, parent: QueueUsage, total: Vector) -> None:
    calculator = child.calculator
    of_capacity = calculator.divide(total, child.capacity, parent.capacity)
    of_maximum = calculator.divide(total, child.maximum, parent.maximum)
    child.share = 0.0 if math.isinf(of_capacity) else float32(of_capacity * parent.share)
    child.maximum_share = (
        0.0 if math.isinf(of_maximum) else float32(of_maximum * parent.maximum_share)
    )


# Legacy queue mode: siblings are all percentages, all weights or all absolute.


def _unmentioned(parent: QueueUsage, children: list[QueueUsage]) -> list[QueueUsage]:
    """Auto-created queues that weigh 1 in a partition, though they get nothing there."""
    label = parent.partition.name
    if label not in parent.queue.config.shares:
        return []
    return [c for c in children if c.queue.dynamic and label not in c.queue.config.shares]


def _size_by_fractions(
    parent: QueueUsage, children: Children, unmentioned: list[QueueUsage]
) -> None:
    total = parent.partition.total
    weights, promised = float(len(unmentioned)), Vector()
    for child, share in children:
        promised.add(child.configured_capacity)
        if isinstance(share.capacity, Weight):
            weights = float32(weights + float32(share.capacity.value))
    for child, share in children:
        if not child.configured_capacity.is_zero():
            _size_absolutely(parent, child, share, promised)
            continue
        part = fraction(share.capacity, 0.0)
        if isinstance(share.capacity, Weight) and weights > 1e-6:
            part = child.entitlement.weight_part = float32(float32(share.capacity.value) / weights)
        child.share = float32(part * parent.share) if part > 0.0 else 0.0
        child.maximum_share = float32(fraction(share.maximum, 1.0) * parent.maximum_share)
        child.capacity = total.scaled(_number(child.share))
        child.maximum = total.scaled(_number(child.maximum_share))
        if child.queue.managed and not parent.configured_capacity.is_zero():
            _size_absolutely(parent, child, share, promised)
    for child in unmentioned:
        child.share = float32(float32(1.0 / weights) * parent.share)


def _number(share: float) -> float:
    return 0.0 if math.isnan(share) else share


def _size_absolutely(
    parent: QueueUsage, child: QueueUsage, share: PartitionShare, promised: Vector
) -> None:
    """Where the parent has less than its children were promised, all shrink in proportion."""
    calculator, cluster = child.calculator, child.queue.cluster
    child.capacity, child.is_absolute = child.configured_capacity, True
    no_nodes = parent.parent is None and parent.capacity.is_zero()
    if not no_nodes and calculator.compare(cluster.total, parent.capacity, promised) < 0:
        width = cluster.catalog.width
        own, have, owed = (v.values(width) for v in (child.capacity, parent.capacity, promised))
        if parent.parent is not None:
            owed = [cluster.catalog.without_unit(i, owed[i]) for i in range(width)]
        child.capacity = from_values(
            [
                int(float32(float32(own[i]) * ratio32(have[i], owed[i]))) if owed[i] else own[i]
                for i in range(width)
            ]
        )
    bound = parent.maximum if parent.configured_maximum.is_zero() else parent.configured_maximum
    own_maximum = absolute(child, share.maximum, bound)
    child.configured_maximum = parent.configured_maximum if own_maximum.is_zero() else own_maximum
    child.maximum = bound
    if not own_maximum.is_zero():
        child.maximum = calculator.lesser(parent.partition.total, own_maximum, bound)
    _derive_shares(child, parent, cluster.total)


# Capacity vectors: for each resource, absolute amounts, then percentages of the rest, then weights.


def _entry(capacity: Capacity | None, name: str, unit: int) -> tuple[type, float]:
    entry = _entry_for(capacity, name) or 0
    if isinstance(entry, int):
        return int, float32(float(entry // unit))
    return type(entry), float32(entry.value)


def _size_by_vectors(parent: QueueUsage, children: Children, managed: bool) -> None:
    catalog = parent.queue.cluster.catalog
    children = [(child, share) for child, share in children if share.capacity is not None]
    columns = [_Column(parent, children, index) for index in range(catalog.width)]
    # Hadoop scales by resource once it scales any, and takes each promise as having no unit.
    scaled = not managed and any(column.promised_in_units for column in columns)
    for column in columns:
        column.divide(column.shrink() if scaled else 1.0, columns[0], managed)
    for position, (child, share) in enumerate(children):
        child.capacity = from_values([column.capacities[position] for column in columns])
        child.maximum = from_values([column.maximums[position] for column in columns])
        if not absolute_amounts(share.capacity):
            child.configured_capacity = ZERO
        child.configured_maximum = absolute(child, share.maximum)
        if child.configured_maximum.is_zero() and not child.configured_capacity.is_zero():
            child.configured_maximum = parent.configured_maximum
        _derive_shares(child, parent, parent.partition.total)


class _Column:
    """One resource of one parent, to be divided."""

    def __init__(self, parent: QueueUsage, children: Children, index: int) -> None:
        catalog = parent.queue.cluster.catalog
        name, unit = catalog.names[index], catalog.millicores_per_unit if index == 1 else 1
        self._total = float(parent.partition.total.at(index))
        self._whole = float(parent.capacity.at(index))
        self._entries = [_entry(share.capacity, name, unit) for _, share in children]
        most = float(parent.maximum.at(index))
        self._most = [
            _vector_maximum(_entry(share.maximum, name, unit), self._total, most)
            for _, share in children
        ]
        self._weights = sum([value for kind, value in self._entries if kind is Weight], 0.0)
        self._promised = int(sum([value for kind, value in self._entries if kind is int], 0.0))
        self.promised_in_units = int(self._promised / UNITS[catalog.units.get(name, "")])
        self.capacities = [0] * len(children)
        self.maximums = [to_long(most) for most in self._most]

    def shrink(self) -> float:
        """What is left of each absolute amount when the parent has less than all were promised."""
        if self.promised_in_units == 0:
            return 0.0
        return ratio32(min(int(self._whole), self._promised), self.promised_in_units)

    def divide(self, shrink: float, memory: _Column, all_or_nothing: bool) -> None:
        remaining = self._whole
        for turn in (int, Percent, Weight):
            to_share = remaining
            for position, (kind, value) in enumerate(self._entries):
                if kind is turn:
                    amount = self._amount(kind, value, to_share, shrink)
                    if self is not memory and memory.capacities[position] == 0:
                        amount = 0.0
                    if self._most[position] < amount:
                        amount = self._most[position]
                    if amount > remaining:
                        amount = 0.0 if all_or_nothing else remaining
                    remaining -= amount
                    self.capacities[position] = to_long(amount)

    def _amount(self, kind: type, value: float, to_share: float, shrink: float) -> float:
        """In Hadoop's order of operations, which decides where a floor falls."""
        total, left = self._total, divide(to_share, self._whole)
        if kind is int:
            return _floor(shrink * left * value)
        of_total = divide(self._whole, total) * left
        if kind is Percent:
            return _floor(total * (of_total * value / 100.0))
        part = divide(value, self._weights)
        return float(round_half_up(to_share if part == 1.0 else total * (of_total * part)))


def _floor(value: float) -> float:
    return float(math.floor(value)) if math.isfinite(value) else value


def _vector_maximum(entry: tuple[type, float], total: float, above: float) -> float:
    kind, value = entry
    if kind is Percent:
        value = total * (divide(above, total) * value / 100.0)
    most = _floor(value)
    return above if most == 0.0 or most > above else most


# Deserved amounts: stated ones stand as written, and weights split what the parent has left.


def _resolve(usage: QueueUsage, capacity: Capacity | None, whole: Vector, rest: Vector) -> Vector:
    """The amounts and percentages in `capacity`; what it leaves out comes from `rest`."""
    catalog = usage.queue.cluster.catalog
    wholes = whole.values(catalog.width)
    values = catalog.vector(_amounts(capacity), rest).values(catalog.width)
    for index, name in enumerate(catalog.names):
        entry = _entry_for(capacity, name)
        if isinstance(entry, Percent):
            values[index] = int(wholes[index] * entry.value / 100.0)
    return from_values(values)


def _weights(capacity: Capacity | None, names: list[str]) -> list[float]:
    entries = [_entry_for(capacity, name) for name in names]
    return [entry.value if isinstance(entry, Weight) else 0.0 for entry in entries]


def _sums(weights: list[list[float]], width: int) -> list[float]:
    return [sum([own[index] for own in weights]) or 1.0 for index in range(width)]


def _size_by_deserved(parent: QueueUsage, children: Children) -> None:
    catalog, total = parent.queue.cluster.catalog, parent.partition.total
    left = parent.capacity.copy()
    for child, share in children:
        child.capacity = _resolve(child, share.capacity, parent.capacity, ZERO)
        left.subtract(child.capacity)
    weights = [_weights(share.capacity, catalog.names) for _, share in children]
    weighted = sum(any(own) for own in weights)
    busy = [weights[i] for i in range(len(children)) if children[i][0].queue.weighs_as_busy]
    of_all, of_busy = _sums(weights, catalog.width), _sums(busy, catalog.width)
    spare = left.greatest(ZERO).values(catalog.width)
    for (child, share), own in zip(children, weights, strict=True):
        # The part of an idle queue goes to the busy ones. It gets its own back once it is busy.
        sums = of_busy if child.queue.weighs_as_busy else of_all
        child.queue.shares_by_weight |= any(own) and weighted > 1
        by_weight = from_values([int(spare[i] * own[i] / sums[i]) for i in range(catalog.width)])
        own_maximum = _resolve(child, share.maximum, parent.maximum, parent.maximum)
        child.maximum = own_maximum.least(parent.maximum)
        child.capacity = child.capacity.plus(by_weight).least(child.maximum)
        child.capacity = child.capacity.greatest(child.guarantee)
        if _entries(share.capacity) is None:
            child.stated = parent.stated if share.capacity is not None else None
        if not child.guarantee.is_zero() and (child.stated is not None or share.capacity is None):
            child.stated = (child.stated or ZERO).plus(child.guarantee)
        child.share = child.calculator.ratio(child.capacity, total)
        child.maximum_share = child.calculator.ratio(child.maximum, total)
        if total.is_zero() and isinstance(share.capacity, Percent | Weight):
            child.share = fraction(share.capacity, own[0] / sums[0]) * parent.share
