"""The engine's own amounts: whole units by position, with totals changed in place."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import mypyc_attr

UNLIMITED: Final = 2**60


@final
@mypyc_attr(acyclic=True, free_list_len=1)  # the garbage collector need not follow millions of them
class Vector:
    """Memory, cores, then the other resources in the catalog's order. Missing ones are zero.

    Only a running total's owner changes it. Every other vector is treated as a value.
    """

    __slots__ = ("memory", "others", "vcores")

    def __init__(self, memory: int = 0, vcores: int = 0, others: tuple[int, ...] = ()) -> None:
        self.memory = memory
        self.vcores = vcores
        self.others = others

    def __repr__(self) -> str:
        return f"Vector({self.memory}, {self.vcores}, {self.others})"

    def other(self, index: int) -> int:
        return self.others[index] if index < len(self.others) else 0

    def at(self, index: int) -> int:
        return self.memory if index == 0 else self.vcores if index == 1 else self.other(index - 2)

    def values(self, width: int) -> list[int]:
        return [self.memory, self.vcores] + [self.other(index) for index in range(width - 2)]

    def copy(self) -> Vector:
        return Vector(self.memory, self.vcores, self.others)

    def assign(self, source: Vector) -> None:
        self.memory = source.memory
        self.vcores = source.vcores
        self.others = source.others

    def add(self, amount: Vector) -> None:
        self.memory += amount.memory
        self.vcores += amount.vcores
        if len(amount.others):
            self.others = _combine(self.others, amount.others, True)

    def subtract(self, amount: Vector) -> None:
        self.memory -= amount.memory
        self.vcores -= amount.vcores
        if len(amount.others):
            self.others = _combine(self.others, amount.others, False)

    def add_times(self, amount: Vector, count: int) -> None:
        if count == 1:
            self.add(amount)
        elif count == -1:
            self.subtract(amount)
        else:
            self.add(amount.times(count))

    def plus(self, amount: Vector) -> Vector:
        others = _combine(self.others, amount.others, True) if len(amount.others) else self.others
        return Vector(self.memory + amount.memory, self.vcores + amount.vcores, others)

    def minus(self, amount: Vector) -> Vector:
        others = _combine(self.others, amount.others, False) if len(amount.others) else self.others
        return Vector(self.memory - amount.memory, self.vcores - amount.vcores, others)

    def times(self, count: int) -> Vector:
        others = self.others
        if len(others):
            others = tuple(amount * count for amount in others)
        return Vector(self.memory * count, self.vcores * count, others)

    def scaled(self, factor: float) -> Vector:
        """Each amount times `factor`, truncated."""
        if factor == 1.0:
            return self  # most maximums are the whole, and then share one object
        others = self.others
        if len(others):
            others = tuple([int(amount * factor) for amount in others])
        return Vector(int(self.memory * factor), int(self.vcores * factor), others)

    def least(self, bound: Vector) -> Vector:
        """The smaller amount of each resource."""
        result = Vector(min(self.memory, bound.memory), min(self.vcores, bound.vcores))
        width = max(len(self.others), len(bound.others))
        if width:
            result.others = tuple([min(self.other(i), bound.other(i)) for i in range(width)])
        return result

    def greatest(self, bound: Vector) -> Vector:
        """The larger amount of each resource."""
        result = Vector(max(self.memory, bound.memory), max(self.vcores, bound.vcores))
        width = max(len(self.others), len(bound.others))
        if width:
            result.others = tuple([max(self.other(i), bound.other(i)) for i in range(width)])
        return result

    def become_greatest(self, left: Vector, right: Vector) -> bool:
        """Returns whether that is a change."""
        memory, vcores = max(left.memory, right.memory), max(left.vcores, right.vcores)
        is_new = memory != self.memory or vcores != self.vcores
        self.memory, self.vcores = memory, vcores
        if len(left.others) or len(right.others) or len(self.others):
            others = left.greatest(right).others
            is_new, self.others = is_new or others != self.others, others
        return is_new

    def only(self, mask: Vector) -> Vector:
        """The amounts of the resources that `mask` has."""
        result = Vector(self.memory if mask.memory else 0, self.vcores if mask.vcores else 0)
        width = len(mask.others)
        if width:
            result.others = tuple([self.other(i) if mask.others[i] else 0 for i in range(width)])
        return result

    def fits_in(self, bound: Vector) -> bool:
        if self.memory > bound.memory or self.vcores > bound.vcores:
            return False
        for index in range(max(len(self.others), len(bound.others))):
            if self.other(index) > bound.other(index):
                return False
        return True

    def is_covered_by(self, room: Vector) -> bool:
        """Like `fits_in`, but a deficit of something that this does not need is no obstacle."""
        if self.memory > room.memory and self.memory > 0:
            return False
        if self.vcores > room.vcores and self.vcores > 0:
            return False
        for index in range(len(self.others)):
            amount = self.others[index]
            if amount > 0 and amount > room.other(index):
                return False
        return True

    def equals(self, amount: Vector) -> bool:
        if self.memory != amount.memory or self.vcores != amount.vcores:
            return False
        for index in range(max(len(self.others), len(amount.others))):
            if self.other(index) != amount.other(index):
                return False
        return True

    def is_zero(self) -> bool:
        if self.memory != 0 or self.vcores != 0:
            return False
        return len(self.others) == 0 or not any(amount != 0 for amount in self.others)

    def has_any(self) -> bool:
        """Whether some amount is above zero."""
        if self.memory > 0 or self.vcores > 0:
            return True
        return len(self.others) > 0 and any(amount > 0 for amount in self.others)


ZERO: Final = Vector()


def from_values(values: list[int]) -> Vector:
    return Vector(values[0], values[1], tuple(values[2:]) if len(values) > 2 else ())


def _combine(left: tuple[int, ...], right: tuple[int, ...], adding: bool) -> tuple[int, ...]:
    if len(left) != len(right):
        left += (0,) * (len(right) - len(left))
        right += (0,) * (len(left) - len(right))
    if len(left) == 1:  # a GPU, most often
        return (left[0] + right[0] if adding else left[0] - right[0],)
    return tuple(left[i] + right[i] if adding else left[i] - right[i] for i in range(len(left)))
