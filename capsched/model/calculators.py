"""Hadoop's two ways to compare and round amounts: by memory alone, or by dominant share.

The rounding follows Hadoop to the bit, because its limits must match to the MB.
"""

from __future__ import annotations

import math
from typing import final

from capsched.model.java import divide, float32, ratio32
from capsched.model.vector import ZERO, Vector


def round_up(amount: int, step: int) -> int:
    return round_down(amount + step - 1, step) if step > 1 else amount


def round_down(amount: int, step: int) -> int:
    """Towards zero."""
    if step <= 1:
        return amount
    if amount >= 0 and step & (step - 1) == 0:  # the usual step, for which dividing is slow
        return amount & -step
    return amount - amount % step if amount >= 0 else amount + -amount % step


def _divide_up(amount: int, divisor: float) -> int:
    return math.ceil(float32(float32(float(amount)) / divisor)) if divisor != 0.0 else 0


def _times(room: int, size: int, most: int) -> int:
    return min(most, max(room, 0) // size) if size > 0 else most


def _sign(difference: float) -> int:
    return 1 if difference > 0.0 else -1 if difference < 0.0 else 0


class Calculator:
    """Counts memory only, as DefaultResourceCalculator does. Its results carry one core."""

    def __init__(self, step: Vector, core: int) -> None:
        self.step = step  # the minimum allocation
        self.core = core
        self.counts_all = isinstance(self, DominantCalculator)

    def counted(self, amount: Vector) -> Vector:
        """The part of `amount` that decides anything."""
        return Vector(amount.memory)

    def compare(self, total: Vector, left: Vector, right: Vector) -> int:
        return 1 if left.memory > right.memory else -1 if left.memory < right.memory else 0

    def lesser(self, total: Vector, left: Vector, right: Vector) -> Vector:
        return left if self.compare(total, left, right) <= 0 else right

    def greater(self, total: Vector, left: Vector, right: Vector) -> Vector:
        return left if self.compare(total, left, right) >= 0 else right

    def reaches(self, total: Vector, used: Vector, limit: Vector) -> bool:
        """Whether `used` leaves nothing under `limit`."""
        return self.compare(total, used, limit) >= 0

    def fits(self, amount: Vector, room: Vector) -> bool:
        return amount.memory <= room.memory

    def fits_beside(self, amount: Vector, used: Vector, limit: Vector) -> bool:
        return amount.memory + used.memory <= limit.memory

    def spared(self, limit: Vector, used: Vector, own: Vector) -> Vector:
        """down(limit − used + own): what a parent can spare for a child that has `own`."""
        return self._of(round_down(limit.memory - used.memory + own.memory, self.step.memory))

    def covers(self, room: Vector, amount: Vector) -> bool:
        """Whether `room` has enough of each resource that `amount` needs."""
        return amount.memory <= room.memory

    def is_left_beside(self, amount: Vector, used: Vector, limit: Vector) -> bool:
        """Whether limit − used covers it. Unlike `fits_beside`, only what it needs counts."""
        return amount.memory <= limit.memory - used.memory

    def how_many(self, room: Vector, size: Vector, most: int) -> int:
        """How often `room` covers `size`, up to `most`."""
        return _times(room.memory, size.memory, most)

    def has_any(self, amount: Vector) -> bool:
        return amount.memory > 0

    def dominant_share(self, total: Vector, amount: Vector) -> float:
        """A number that never falls as `compare` rises."""
        return float(amount.memory)

    def ratio(self, amount: Vector, whole: Vector) -> float:
        """The largest share that `amount` is of a resource that `whole` has."""
        return ratio32(amount.memory, whole.memory) if whole.memory != 0 else 0.0

    def divide(self, total: Vector, numerator: Vector, denominator: Vector) -> float:
        return ratio32(numerator.memory, denominator.memory)

    def normalize(self, amount: Vector, maximum: Vector) -> Vector:
        """The size of the container that a request for `amount` gets."""
        step = self.step.memory
        return self._of(min(round_up(max(amount.memory, step), step), maximum.memory))

    def round_up(self, amount: Vector) -> Vector:
        return self._of(round_up(amount.memory, self.step.memory))

    def round_down(self, amount: Vector) -> Vector:
        return self._of(round_down(amount.memory, self.step.memory))

    def scale_up(self, amount: Vector, factor: float) -> Vector:
        return self._of(round_up(int(amount.memory * factor + 0.5), self.step.memory))

    def scale_down(self, amount: Vector, factor: float) -> Vector:
        return self._of(round_down(int(amount.memory * factor), self.step.memory))

    def split(self, amount: Vector, parts: int) -> Vector:
        """amount / parts, rounded up; nothing if there are no parts."""
        return self._of(-(-amount.memory // parts) if parts else 0)

    def split_by_weight(self, amount: Vector, weight: float) -> Vector:
        return self._of(_divide_up(amount.memory, weight))

    def _of(self, memory: int) -> Vector:
        return Vector(memory, self.core if memory > 0 else 0)


class DominantCalculator(Calculator):
    """Orders amounts by their largest share of the total, then by their next largest."""

    def counted(self, amount: Vector) -> Vector:
        return amount

    def compare(self, total: Vector, left: Vector, right: Vector) -> int:
        if len(total.others) == 0 and total.memory > 0 and total.vcores > 0:
            left_memory, left_cores = left.memory / total.memory, left.vcores / total.vcores
            right_memory, right_cores = right.memory / total.memory, right.vcores / total.vcores
            return _sign(max(left_memory, left_cores) - max(right_memory, right_cores)) or _sign(
                min(left_memory, left_cores) - min(right_memory, right_cores)
            )
        if total.is_zero():
            return int(not left.fits_in(right)) - int(not right.fits_in(left))
        return _sign(
            _largest_share(total, left) - _largest_share(total, right)
        ) or _compare_all_shares(total, left, right)

    def fits(self, amount: Vector, room: Vector) -> bool:
        return amount.fits_in(room)

    def fits_beside(self, amount: Vector, used: Vector, limit: Vector) -> bool:
        if amount.memory + used.memory > limit.memory or amount.vcores + used.vcores > limit.vcores:
            return False
        for index in range(max(len(amount.others), len(used.others))):
            if amount.other(index) + used.other(index) > limit.other(index):
                return False
        return True

    def spared(self, limit: Vector, used: Vector, own: Vector) -> Vector:
        left = limit.minus(used)
        left.add(own)
        return self.round_down(left)

    def covers(self, room: Vector, amount: Vector) -> bool:
        return amount.is_covered_by(room)

    def is_left_beside(self, amount: Vector, used: Vector, limit: Vector) -> bool:
        return amount.is_covered_by(limit.minus(used))

    def how_many(self, room: Vector, size: Vector, most: int) -> int:
        most = _times(room.memory, size.memory, _times(room.vcores, size.vcores, most))
        for index in range(len(size.others)):
            most = _times(room.other(index), size.others[index], most)
        return most

    def has_any(self, amount: Vector) -> bool:
        return amount.has_any()

    def dominant_share(self, total: Vector, amount: Vector) -> float:
        return max(_largest_share(total, amount), 0.0)

    def ratio(self, amount: Vector, whole: Vector) -> float:
        largest = 0.0
        if whole.memory != 0:
            largest = max(largest, ratio32(amount.memory, whole.memory))
        if whole.vcores != 0:
            largest = max(largest, ratio32(amount.vcores, whole.vcores))
        for index in range(min(len(amount.others), len(whole.others))):
            if whole.others[index] != 0:
                largest = max(largest, ratio32(amount.others[index], whole.others[index]))
        return largest

    def divide(self, total: Vector, numerator: Vector, denominator: Vector) -> float:
        return float32(
            divide(self.dominant_share(total, numerator), self.dominant_share(total, denominator))
        )

    def normalize(self, amount: Vector, maximum: Vector) -> Vector:
        return self.round_up(amount.greatest(self.step)).least(maximum)

    def round_up(self, amount: Vector) -> Vector:
        step, others = self.step, amount.others
        if len(step.others):
            others = tuple(round_up(others[i], step.other(i)) for i in range(len(others)))
        return Vector(
            round_up(amount.memory, step.memory), round_up(amount.vcores, step.vcores), others
        )

    def round_down(self, amount: Vector) -> Vector:
        step, others = self.step, amount.others
        if len(step.others):
            others = tuple(round_down(others[i], step.other(i)) for i in range(len(others)))
        return Vector(
            round_down(amount.memory, step.memory), round_down(amount.vcores, step.vcores), others
        )

    def scale_up(self, amount: Vector, factor: float) -> Vector:
        others = amount.others
        if len(others):
            others = tuple(math.ceil(float32(other * factor)) for other in others)
        memory, vcores = float32(amount.memory * factor), float32(amount.vcores * factor)
        return self.round_up(Vector(math.ceil(memory), math.ceil(vcores), others))

    def scale_down(self, amount: Vector, factor: float) -> Vector:
        return self.round_down(amount.scaled(factor))

    def split(self, amount: Vector, parts: int) -> Vector:
        if parts == 0:
            return ZERO
        others = amount.others
        if len(others):
            others = tuple(-(-other // parts) for other in others)
        return Vector(-(-amount.memory // parts), -(-amount.vcores // parts), others)

    def split_by_weight(self, amount: Vector, weight: float) -> Vector:
        others = amount.others
        if len(others):
            others = tuple(_divide_up(other, weight) for other in others)
        return Vector(_divide_up(amount.memory, weight), _divide_up(amount.vcores, weight), others)


@final
class PerResourceCalculator(DominantCalculator):
    """Holds each resource to its own limit: one that has run out stops only those who need it."""

    def lesser(self, total: Vector, left: Vector, right: Vector) -> Vector:
        return left.least(right)

    def greater(self, total: Vector, left: Vector, right: Vector) -> Vector:
        return left.greatest(right)

    def reaches(self, total: Vector, used: Vector, limit: Vector) -> bool:
        return False

    def fits(self, amount: Vector, room: Vector) -> bool:
        return amount.is_covered_by(room)


def _largest_share(total: Vector, amount: Vector) -> float:
    """Among the resources that `total` has."""
    largest = -1e300
    if total.memory != 0:
        largest = amount.memory / total.memory
    if total.vcores != 0:
        largest = max(largest, amount.vcores / total.vcores)
    for index in range(len(total.others)):
        whole = total.others[index]
        if whole != 0:
            largest = max(largest, amount.other(index) / whole)
    return largest


def _compare_all_shares(total: Vector, left: Vector, right: Vector) -> int:
    if left.fits_in(right):
        if right.fits_in(left):
            return 0
        if total.memory != 0 and left.memory != right.memory:
            return -1
    wholes = total.values(2 + len(total.others))
    ours, theirs = _ranked_shares(wholes, left), _ranked_shares(wholes, right)
    return int(ours > theirs) - int(ours < theirs)


def _ranked_shares(wholes: list[int], amount: Vector) -> list[float]:
    values = amount.values(len(wholes))
    shares = [values[index] / wholes[index] for index in range(len(wholes)) if wholes[index] != 0]
    shares.sort(reverse=True)
    return shares
