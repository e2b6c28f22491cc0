"""Seeded YARN clusters of gangs under the proportional policy. Amounts are cores, GPUs and GiB.

Hadoop's policy may take one single container for another for ever. So at most one queue has single
containers, and every eviction is either for a gang or of one.
"""

from __future__ import annotations

import random
from functools import cache

from capsched import CapacityScheduler, Resource, load_config
from tests.amounts import Amount, how_many
from tests.placement import choices
from tests.preemption.cases import Queue, Record

FILES = 200
AM: Amount = (1, 0, 1)


@cache
def as_resource(amount: Amount) -> Resource:
    return Resource(cpu=amount[0], gpu=amount[1], memory=1024 * amount[2])


@cache
def queue_file(number: int) -> tuple[dict, object]:
    dice = random.Random(f"proportional {number}")
    shares = dice.choice([(50, 50), (75, 25), (50, 25, 25), (40, 40, 20)])
    file = {
        "resource-calculator": "dominant",
        "maximum-allocation": {"memory": "64Gi", "vcores": 64},
        "backfill": dice.random() < 0.5,
        "preemption": {
            "policy": "proportional",
            "total-preemption-per-round": dice.choice([0.1, 1]),
            "natural-termination-factor": dice.choice([0.2, 1]),
        },
        "queues": {
            name: {
                "capacity": share,
                "maximum-capacity": max(share, dice.choice([75, 100, 100, 100])),
                "user-limit-factor": dice.choice([2, 4, 4, -1]),
                "maximum-am-resource-percent": 1,
            }
            for name, share in zip("abc", shares, strict=False)
        },
    }
    if places := choices.stream(f"proportional {number}"):
        file |= places.placements([])
    return file, load_config(file)


class GangCase(Record):
    """Jobs of one queue borrow the cluster, and then others come. Some can never fit."""

    def __init__(self, seed: int, make=CapacityScheduler) -> None:
        dice = self.dice = random.Random(f"gangs {seed}")
        self.file, config = queue_file(dice.randrange(FILES))
        self.node = (dice.choice([4, 6, 8]), dice.choice([0, 0, 4]), dice.choice([6, 8]))
        self.nodes = {f"n{n}": self.node for n in range(dice.randint(1, 3))}
        super().__init__(make(config), self.nodes, as_resource, choices.stream(f"gangs {seed}"))
        borrower, *others = (Queue(name, None) for name in self.file["queues"])
        if dice.random() < 0.5:
            borrower, others[0] = others[0], borrower
        self._of_singles = dice.choice([None, borrower, others[0]])
        size = dice.choice([(1, 0, 1), (2, 0, 2), (2, 0, 1), (2, self.node[1] // 4, 2)])
        slots = how_many(size, self.node) * len(self.nodes)
        while slots > 0:
            members = min(slots, dice.randint(2, 8))
            self._arrive(borrower, [size] * members)
            slots -= members
        self.all_are_hopeless = self.is_occupied = True
        for _ in range(dice.randint(1, 3)):
            leaf = dice.choice(others)
            hopeless = dice.random() < 0.4 and leaf is not self._of_singles
            self.all_are_hopeless &= hopeless
            members = self._hopeless() if hopeless else self._that_may_fit()
            self._arrive(leaf, members, AM if dice.random() < 0.4 else None)

    def _arrive(self, leaf: Queue, tasks: list[Amount], am: Amount | None = None) -> None:
        gang = {} if leaf is self._of_singles else {"min_member": len(tasks), "am": am}
        self.submit(leaf, tasks, user=self.dice.choice("uv"), **gang)
        self.schedule()
        self.advance(self.scheduler.now + self.dice.randint(0, 2))

    def _that_may_fit(self) -> list[Amount]:
        dice = self.dice
        size = (dice.randint(1, 3), min(self.node[1], dice.randint(0, 2)), dice.randint(1, 3))
        return [size] * dice.randint(1, len(self.nodes) + 1)

    def _hopeless(self) -> list[Amount]:
        """A member larger than a node, or one more than there are nodes of over half a node."""
        cores = self.node[0]
        too_many = [(cores // 2 + 1, 0, 1)] * (len(self.nodes) + 1)
        return self.dice.choice([[(cores + 1, 0, 1)], too_many])
