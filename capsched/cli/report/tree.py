"""The queue tree, with each queue's mean use of one resource beside its limits at the end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from attrs import frozen

from capsched.cli.report.runs import Place, Run, levels_of, per_unit

MAX_BRANCHES: Final = 200


@frozen
class Load:
    capacity: float
    maximum: float
    mean: float


@frozen
class Branch:
    place: Place
    loads: Sequence[Load | None]  # in each run; None where there is no such queue
    is_active: bool  # whether anything ran or waited in it

    @property
    def name(self) -> str:
        return self.place[0].rpartition(".")[2]

    @property
    def depth(self) -> int:
        return self.place[0].count(".")

    @property
    def weight(self) -> tuple[bool, float, int]:
        """A parent's is above its children's, so the heaviest branches always form a tree."""
        return self.is_active, max(load.mean for load in self.loads if load), -self.depth


def branches(runs: Sequence[Run], resource: str) -> list[Branch]:
    """Of every run, by partition and with each queue after its parent."""
    loads = [_loads(run, resource) for run in runs]
    active = {place for run in runs for place in run.accounts_below()}
    order = {place: index for index, place in enumerate(dict.fromkeys(p for x in loads for p in x))}

    def position(place: Place) -> tuple[str, list[int]]:
        names, partition = place[0].split("."), place[1]
        lineage = [".".join(names[: depth + 1]) for depth in range(len(names))]
        return partition, [order[path, partition] for path in lineage]

    return [
        Branch(place, [each.get(place) for each in loads], place in active)
        for place in sorted(order, key=position)
    ]


def heaviest(among: Sequence[Branch], count: int) -> list[Branch]:
    """They stay in their order."""
    kept = {each.place for each in sorted(among, key=lambda x: x.weight, reverse=True)[:count]}
    return [each for each in among if each.place in kept]


def _loads(run: Run, resource: str) -> dict[Place, Load]:
    now, accounts = run.simulation.now, run.accounts_below()
    limits = run.trends.present_limits()
    ever = {place: each for by_queue in run.trends.limits() for place, each in by_queue.items()}
    loads = {}
    for place in dict.fromkeys([*limits, *ever, *accounts]):  # automatic queues come and go
        last = limits.get(place) or ever.get(place)
        capacity, maximum = (each[resource] for each in last) if last else (0, 0)
        area = sum(level.area(now) for level in levels_of(accounts.get(place, []), resource))
        if maximum or place in accounts or not place[1]:  # not where it has no part of a partition
            loads[place] = Load(capacity, maximum, area * per_unit(resource) / (now or 1))
    return loads
