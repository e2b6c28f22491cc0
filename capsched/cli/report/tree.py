"""Which queues the page lists and charts, in the order of the tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from attrs import frozen

from capsched.cli.report.runs import Run
from capsched.simulation.trends import Place

MAX_BRANCHES: Final = 200


@frozen
class Branch:
    place: Place
    used: float  # over the run in which that is most
    is_active: bool  # whether anything ran or waited in it

    @property
    def weight(self) -> tuple[bool, float, int]:
        """A parent's is above its children's, so the heaviest branches always form a tree."""
        return self.is_active, self.used, -self.place[0].count(".")


def branches(runs: Sequence[Run], resource: str) -> list[Branch]:
    """Of every run, by partition and with each queue after its parent."""
    active = {
        (path, partition)
        for run in runs
        for leaf, partition in run.observer.accounts
        for path in _lineage(leaf)
    }
    order: dict[Place, int] = {}
    for run in runs:
        # Queues that are created on demand come and go.
        for by_queue in {
            id(x): x for x in [run.trends.present_limits(), *run.trends.limits()]
        }.values():
            for place, limits in by_queue.items():
                if limits.maximum or not place[1]:  # not where it has no part of a partition
                    order.setdefault(place, len(order))
    for place in sorted(active):
        order.setdefault(place, len(order))

    def position(place: Place) -> tuple[str, list[int]]:
        return place[1], [order.get((path, place[1]), 0) for path in _lineage(place[0])]

    def used(place: Place) -> float:
        return max(run.trends.used[place][resource].area(run.simulation.now) for run in runs)

    return [Branch(place, used(place), place in active) for place in sorted(order, key=position)]


def heaviest(among: Sequence[Branch], count: int) -> list[Branch]:
    """They stay in their order."""
    kept = {each.place for each in sorted(among, key=lambda x: x.weight, reverse=True)[:count]}
    return [each for each in among if each.place in kept]


def _lineage(path: str) -> list[str]:
    names = path.split(".")
    return [".".join(names[: depth + 1]) for depth in range(len(names))]
