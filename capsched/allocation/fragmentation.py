"""How much of a node's free room the usual requests could not use.

It follows Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), for whichever resource is
scarcest, and adds what is stranded for want of the other resources that usually go with it.
"""

from __future__ import annotations

from typing import final

from capsched.model.node import Partition
from capsched.model.vector import Vector

MOST_SIZES = 24  # that ask for the most of the cluster
STRANDED = 1.0
SHUT_OUT = 3.0
SNUG = 0.04


@final
class Fragmentation:
    """For one mix of sizes. Amounts are in mean nodes' worth of each resource."""

    def __init__(self, partition: Partition) -> None:
        calculator, total = partition.calculator, partition.total
        self._calculator = calculator
        self._width = 2 + len(total.others)
        self._mean = [
            amount / max(len(partition.all.positions), 1)
            for amount in calculator.counted(total).values(self._width)
        ]
        mix = [(shape.size, part) for shape, part in partition.demand.mix.items()]
        wanted = [
            sum([part * self._share(size, index) for size, part in mix])
            for index in range(self._width)
        ]
        self._scarcest = wanted.index(max(wanted))
        self._usual = [each / max(wanted) if each > 0.0 else 0.0 for each in wanted]
        weighed = [(part * self._share(size, self._scarcest), size) for size, part in mix]
        self._sizes = sorted(weighed, key=lambda each: -each[0])[:MOST_SIZES]
        self._whole = sum([weight for weight, _ in self._sizes])

    def _share(self, amount: Vector, index: int) -> float:
        return amount.at(index) / self._mean[index] if self._mean[index] > 0.0 else 0.0

    def of(self, free: Vector) -> float:
        scarce = usable = self._share(free, self._scarcest)
        if self._whole == 0.0 or scarce <= 0.0:
            return 0.0
        for index in range(self._width):
            if self._usual[index] > 0.0:
                usable = min(usable, self._share(free, index) / self._usual[index])
        shut_out = 0.0
        for weight, size in self._sizes:
            if not self._calculator.covers(free, size):
                shut_out += weight
        return STRANDED * (scarce - usable) + SHUT_OUT * scarce * shut_out / self._whole

    def cost(self, free: Vector, size: Vector) -> tuple[int, float]:
        """Of starting `size` there: the free resources that it has no use for, and then by how
        much fragmentation grows. Among equals, the snugger fit costs less."""
        unused, largest, left = 0, 0.0, 0.0
        for index in range(self._width):
            share = self._share(size, index)
            unused += int(share == 0.0 and self._share(free, index) > 0.0)
            if share > largest:
                largest, left = share, self._share(free, index)
        return unused, self.of(free.minus(size)) - self.of(free) + SNUG * left
