"""What is lost when a simulated day is exported as a ResourceManager's reply and replayed.

    python -P tests/benchmarks/run.py round_trip [--first SEED] [--days N]

Each day runs on 20 nodes with heartbeats of a second. Odd seeds have GPUs and the dominant
calculator. `work` is the error in the resource-seconds that were not evicted, and `all` in those
with the evicted ones, each for the resource that is furthest off. Times are in seconds, the
original's before the replay's. Exits with 1 if an error in `work` is over the target.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from capsched.simulation import Cluster, load_workload, result
from tests.simulation import exported
from tests.simulation.exported import Watched

TARGET = 0.01
TIMES = [(x, figure) for x in ("wait", "task_wait", "turnaround") for figure in ("mean", "p95")]


def round_trip(seed: int, *, preemption: bool) -> tuple[Watched, Watched]:
    queues = exported.queues("dominant" if seed % 2 else "default", preemption=preemption)
    day = exported.day(seed, gpus=bool(seed % 2))
    original = Watched(queues, day, heartbeat=1)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "apps.json")).write_text(original.reply())
        replay = load_workload(
            file,
            Cluster(day.nodes),
            maximum_allocation=queues.maximum_allocation,
            recorded_on=queues,
        )
    return original, Watched(queues, replay, heartbeat=1)


def error(original: Watched, replay: Watched, evicted: list[bool]) -> float:
    old, new = original.seconds(evicted=evicted), replay.seconds(evicted=evicted)
    return max(abs(new[name] / seconds - 1) for name, seconds in old.items())


def figures(run: Watched) -> list[float]:
    total = result(run.simulation)["statistics"]["total"]
    return [*(total[measure][figure] for measure, figure in TIMES), total["preempted"]]


def print_row(label: str, errors: list[float], old: list[float], new: list[float]) -> None:
    pairs = (f"{a:>9.0f} {b:<6.0f}" for a, b in zip(old, new, strict=True))
    print(f"{label:>10}", *(f"{each:6.2%}" for each in errors), *pairs, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--days", type=int, default=6)
    options = parser.parse_args()
    worst = 0.0
    for preemption in (False, True):
        headers = (f"{' '.join(each):>16}" for each in [*TIMES, ["evictions"]])
        print("preemption" if preemption else "   without", "  work    all", *headers)
        rows = []
        for seed in range(options.first, options.first + options.days):
            runs = round_trip(seed, preemption=preemption)
            rows.append(([error(*runs, [False]), error(*runs, [False, True])], *map(figures, runs)))
            print_row(str(seed), *rows[-1])
        errors, old, new = (list(zip(*side, strict=True)) for side in zip(*rows, strict=True))
        means = ([statistics.mean(each) for each in side] for side in (old, new))
        print_row("worst/mean", [max(each) for each in errors], *means)
        worst = max(worst, *errors[0])
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
