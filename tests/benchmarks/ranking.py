"""What `Ranking` saves over sortedcontainers: `python -P tests/benchmarks/run.py ranking`.

An allocation in a tree of three levels moves one child in each. `Ranking` is called from Python
here, so it is a little cheaper still inside the compiled engine.
"""

from __future__ import annotations

import statistics

from sortedcontainers import SortedList

from capsched.model.ranking import Ranked, Ranking
from tests.benchmarks.growth import ROUNDS, Cluster, Size, timed

LEVELS, SIBLINGS = 3, 5


def with_ranking() -> float:
    ranking = Ranking()
    for serial in range(SIBLINGS):
        ranking.add(Ranked(serial))

    def serve() -> None:
        first = ranking.items[0]
        ranking.remove(first)
        first.load += 1
        ranking.add(first)

    return timed(serve, 20_000)


def with_sorted_list() -> float:
    ranking = SortedList((0, 0.0, serial) for serial in range(SIBLINGS))

    def serve() -> None:
        tier, load, serial = ranking.pop(0)
        ranking.add((tier, load + 1, serial))

    return timed(serve, 20_000)


def main() -> None:
    cluster = Cluster(Size())
    saved = [
        LEVELS * (with_sorted_list() - with_ranking()) / cluster.allocation() for _ in range(ROUNDS)
    ]
    print(f"SortedList would add {statistics.median(saved):.0%} to the cost of an allocation")


if __name__ == "__main__":
    main()
