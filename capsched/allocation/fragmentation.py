"""How much of a node's free room the usual requests could not use.

It follows Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), and adds what is stranded for
want of the resources that usually go with the scarce one. Of the resources in demand, that is the
one that the fewest requests need, since all the others can strand it.
"""

from __future__ import annotations

from collections import Counter
from typing import Final, final

from capsched.model.node import Node, Partition
from capsched.model.vector import Vector, from_values

_MOST_SIZES: Final = 24  # that ask for the most
_MOST_NODE_SIZES: Final = 16
_IN_DEMAND: Final = 0.5  # of the demand for the resource that is most in demand

# The weights of a score's parts, against 1 for room that is too small for the usual requests
_STRANDED: Final = 0.1
_UNSEEN: Final = 0.1
_SNUG: Final = 0.013


@final
class Fragmentation:
    """For one mix of sizes. Amounts are in mean nodes' worth of each resource."""

    def __init__(self, partition: Partition) -> None:
        calculator, nodes = partition.calculator, partition.nodes()
        self._calculator = calculator
        self._width = width = 2 + len(partition.total.others)
        self._mean = [
            n / max(len(nodes), 1) for n in calculator.counted(partition.total).values(width)
        ]
        mix = [(shape.size, part) for shape, part in partition.demand.mix.items()]
        wanted = [sum([part * self._share(size, i) for size, part in mix]) for i in range(width)]
        needing = [
            round(sum([part for size, part in mix if size.at(i) > 0]), 2) for i in range(width)
        ]
        in_demand = [i for i in range(width) if wanted[i] >= _IN_DEMAND * max(wanted)]
        self._scarce = min(in_demand, key=lambda i: (needing[i], -wanted[i]))
        self._usual = [each / wanted[self._scarce] if each > 0.0 else 0.0 for each in wanted]
        self._sizes = self._weighed(mix, nodes)

    def _weighed(
        self, mix: list[tuple[Vector, float]], nodes: list[Node]
    ) -> list[tuple[float, Vector]]:
        """By how much of the scarce resource each size asks for.

        A part goes to whole nodes, for the large sizes that have yet to be asked for.
        """
        counts = Counter([tuple(node.total.values(self._width)) for node in nodes])
        kinds = [from_values(list(total)) for total, _ in counts.most_common(_MOST_NODE_SIZES)]
        weighed = [(part * self._share(size, self._scarce), size) for size, part in mix]
        weighed = sorted(weighed, key=lambda each: -each[0])[:_MOST_SIZES]
        whole = sum([weight for weight, _ in weighed])
        if whole == 0.0:
            return []
        unseen = [(_UNSEEN / len(kinds), total) for total in kinds if total.at(self._scarce) > 0]
        return [(weight / whole, size) for weight, size in weighed] + unseen

    def _share(self, amount: Vector, index: int) -> float:
        return amount.at(index) / self._mean[index] if self._mean[index] > 0.0 else 0.0

    def of(self, free: Vector) -> float:
        scarce = usable = self._share(free, self._scarce)
        if not self._sizes or scarce <= 0.0:
            return 0.0
        for index in range(self._width):
            if self._usual[index] > 0.0:
                usable = min(usable, self._share(free, index) / self._usual[index])
        shut_out = 0.0
        for weight, size in self._sizes:
            if not self._calculator.covers(free, size):
                shut_out += weight
        return _STRANDED * (scarce - usable) + scarce * shut_out

    def cost(self, free: Vector, before: float, size: Vector) -> tuple[int, float]:
        """Of starting `size` where `free` has the fragmentation `before`.

        First, how many free resources it has no use for. Then how much fragmentation grows, with a
        little for the room that it leaves.
        """
        unused, largest, left = 0, 0.0, 0.0
        for index in range(self._width):
            share = self._share(size, index)
            unused += int(share == 0.0 and self._share(free, index) > 0.0)
            if share > largest:
                largest, left = share, self._share(free, index)
        return unused, self.of(free.minus(size)) - before + _SNUG * left
