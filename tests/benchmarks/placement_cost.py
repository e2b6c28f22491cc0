"""What `pack` and selectors cost against `spread`, and on ten times the nodes.

`python -P tests/benchmarks/run.py placement_cost` fails if an allocation costs over 3 times one
under `spread`, or over twice as much on the larger cluster. An allocation is a request, its
`schedule()` and a release, since an index may be paid for in any of them.
"""

from __future__ import annotations

import argparse
import random
import statistics
import sys

from capsched import CapacityScheduler, Resource
from tests.benchmarks.growth import timed

MOST_AGAINST_SPREAD, MOST_GROWTH = 3, 2
ROWS = {
    "spread": ("spread", False),
    "pack": ("pack", False),
    "spread, selector": ("spread", True),
    "pack, selector": ("pack", True),
}
MODELS = {
    "h100": Resource(vcores=128, memory="1024Gi", gpu=8),
    "a100": Resource(vcores=96, memory="384Gi", gpu=8),
    "t4": Resource(vcores=104, memory="512Gi", gpu=2),
    "none": Resource(vcores=64, memory="256Gi"),
}
IN_TURN = ["h100", *["a100"] * 5, *["t4"] * 3, "none"]
ZONES = ["east", "west", "south"]
SIZES = 100
LOAD = 0.85


def drawn_size(dice: random.Random) -> Resource:
    """Odd amounts, so that few nodes are left with equal room."""
    gpus = dice.choices([0, 1, 2, 4, 8], [15, 70, 6, 5, 4])[0]
    cores, memory = (max(gpus, 1) * dice.randint(*span) for span in [(20, 120), (4000, 48_000)])
    return Resource(vcores=f"{cores}00m", memory=memory, gpu=gpus)


def drawn_selector(dice: random.Random, size: Resource) -> dict:
    """From a third of the nodes down to one in thirty."""
    models = [model for model, node in MODELS.items() if node["gpu"] >= size["gpu"]]
    zone, model = dice.choice(ZONES), dice.choice([each for each in IN_TURN if each in models])
    return dice.choice([{"zone": zone}, {"model": model, "zone": zone}, {"model": models[:2]}])


class Churn:
    """Containers end at random, and new ones keep most of the GPUs in use."""

    def __init__(self, nodes: int, placement: str, selects: bool) -> None:
        self.scheduler = CapacityScheduler(
            {
                "resource-calculator": "dominant",
                "minimum-allocation": {"memory": 0, "vcores": 0},
                "maximum-allocation": {"memory": "1Ti", "vcores": 128},
                "placement": placement,
                "queues": {"default": {"capacity": 100, "user-limit-factor": -1}},
            }
        )
        self._spare = 0.0
        for number in range(nodes):
            model = IN_TURN[number % len(IN_TURN)]
            labels = {"model": model, "zone": ZONES[number % len(ZONES)]}
            self.scheduler.add_node(f"n{number}", MODELS[model], labels=labels)
            self._spare += LOAD * MODELS[model]["gpu"]
        dice = self._dice = random.Random(0)
        sizes = [drawn_size(dice) for _ in range(SIZES)]
        selectors = [drawn_selector(dice, size) for size in sizes]
        self._kinds = [
            (size, size["gpu"], {"selector": selector} if selects else {})
            for size, selector in zip(sizes, selectors, strict=True)
        ]
        self._app = self.scheduler.submit_application(user="u", queue="default")
        self._running: list = []
        self.asked = self.placed = 0
        for _ in range(10 * nodes):  # enough to fill it, and then to replace most of what runs
            self.allocate()
        self.asked = self.placed = 0

    def allocate(self) -> None:
        dice, running = self._dice, self._running
        size, gpus, options = dice.choice(self._kinds)
        while gpus > self._spare:
            at = dice.randrange(len(running))
            running[at], running[-1] = running[-1], running[at]
            container, freed = running.pop()
            self.scheduler.release(container)
            self._spare += freed
        request = self._app.request(size, **options)
        self.asked += 1
        if started := self.scheduler.schedule():
            running.append((started[0], gpus))
            self._spare -= gpus
            self.placed += 1
        else:
            request.update(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000, help="of the smaller cluster")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--allocations", type=int, default=1000, help="in each round")
    options = parser.parse_args()
    small, large = sizes = options.nodes, 10 * options.nodes
    clusters = {(row, nodes): Churn(nodes, *ROWS[row]) for row in ROWS for nodes in sizes}
    # They take turns, and each round gives its own ratios, so that a busy machine slows all.
    rounds = [
        {key: timed(cluster.allocate, options.allocations) for key, cluster in clusters.items()}
        for _ in range(options.rounds)
    ]

    def ratio(one: tuple, other: tuple) -> float:
        return statistics.median(each[one] / each[other] for each in rounds)

    print(f"| Against spread | {small:,} nodes | {large:,} nodes | Growth |\n" + "|---" * 4 + "|")
    within = True
    for row in ROWS:
        cells = []
        for nodes in sizes:
            cost, cluster = ratio((row, nodes), ("spread", nodes)), clusters[row, nodes]
            micros = 1e6 * statistics.median(each[row, nodes] for each in rounds)
            placed = cluster.placed / cluster.asked
            cells.append(f"{cost:.2f}× ({micros:.0f} µs, {placed:.0%} placed)")
            within &= cost <= MOST_AGAINST_SPREAD
        growth = ratio((row, large), (row, small))
        within &= growth <= MOST_GROWTH
        print(f"| {row} |", " | ".join(cells), f"| {growth:.2f}× |")
    sys.exit(not within)


if __name__ == "__main__":
    main()
