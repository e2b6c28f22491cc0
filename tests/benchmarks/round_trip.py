"""What is lost when a simulated day is exported as a ResourceManager's reply and replayed.

    python -P tests/benchmarks/run.py round_trip [--first SEED] [--days N]

Each day runs on 20 nodes with heartbeats of a second. Odd seeds have GPUs and the dominant
calculator. Errors in resource-seconds are for the resource that is furthest off:

    work   in those that were not evicted
    rest   the part of `work` that is not from an AM that stayed longer or shorter
    all    with the evicted ones
    no GPU the same, of memory and cores
    phase  as `all`, but for the true day again, half a heartbeat later

Times are in seconds, the original's before the replay's. Exits with 1 if an error in `work` is over
the target.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve

from capsched.simulation import Cluster, load_workload, result
from tests.simulation import exported
from tests.simulation.exported import GPU, Watched

TARGET = 0.01
TIMES = [(x, figure) for x in ("wait", "task_wait", "turnaround") for figure in ("mean", "p95")]
ERRORS = ["work", "rest", "all", "no GPU", "phase"]
FIGURES = [*map(" ".join, TIMES), "evictions"]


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


def out_of_phase(original: Watched) -> Watched:
    """A reply does not tell when the nodes reported."""
    day = original.simulation.workload
    later = evolve(day, timeline=[evolve(x, at=round(x.at + 0.5, 3)) for x in day.timeline])
    return Watched(original.simulation.scheduler.config, later, heartbeat=1)


def with_the_stays_of(original: Watched, replay: Watched) -> Counter[str]:
    """The replay's work, had each of its AMs stayed as long as the original's."""
    work = replay.seconds(evicted=[False], ams=False)
    for job in replay.simulation.workload.submissions:
        held = original.containers[job.name]
        stay = sum(end - each.started for each, end, evicted in held if each.is_am and not evicted)
        work.update({name: amount * stay for name, amount in job.am.items()})
    return work


def error(old: Counter[str], new: Counter[str], but: str = "") -> float:
    return max(abs(new[name] / seconds - 1) for name, seconds in old.items() if name != but)


def errors_of(original: Watched, replay: Watched) -> list[float]:
    work, everything = original.seconds(evicted=[False]), original.seconds()
    return [
        error(work, replay.seconds(evicted=[False])),
        error(work, with_the_stays_of(original, replay)),
        error(everything, replay.seconds()),
        error(everything, replay.seconds(), but=GPU),
        error(everything, out_of_phase(original).seconds()),
    ]


def figures(run: Watched) -> list[float]:
    total = result(run.simulation)["statistics"]["total"]
    return [*(total[measure][figure] for measure, figure in TIMES), total["preempted"]]


def print_row(label: str, errors: list[float], old: list[float], new: list[float]) -> None:
    pairs = (f"{a:>9.0f} {b:<6.0f}" for a, b in zip(old, new, strict=True))
    print(f"{label:>10}", *(f"{each:6.2%}" for each in errors), *pairs, flush=True)


def print_spread(name: str, old: list[float], new: list[float]) -> None:
    if changes := sorted(b / a - 1 for a, b in zip(old, new, strict=True) if a):
        usual = statistics.median(map(abs, changes))
        print(f"{name:>16}: median error {usual:.0%}, {changes[0]:+.0%} to {changes[-1]:+.0%}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=7340)
    parser.add_argument("--days", type=int, default=40)
    options = parser.parse_args()
    worst = 0.0
    for preemption in (False, True):
        headers = [*(f"{each:>6}" for each in ERRORS), *(f"{each:>16}" for each in FIGURES)]
        print("preemption" if preemption else "   without", *headers)
        rows = []
        for seed in range(options.first, options.first + options.days):
            runs = round_trip(seed, preemption=preemption)
            rows.append((errors_of(*runs), *map(figures, runs)))
            print_row(str(seed), *rows[-1])
        errors, old, new = (list(zip(*side, strict=True)) for side in zip(*rows, strict=True))
        means = ([statistics.mean(each) for each in side] for side in (old, new))
        print_row("worst/mean", [max(each) for each in errors], *means)
        print("    median", *(f"{statistics.median(each):6.2%}" for each in errors))
        print(" days over", *(f"{sum(x > TARGET for x in each):6}" for each in errors))
        for each in zip(FIGURES, old, new, strict=True):
            print_spread(*each)
        worst = max(worst, *errors[0])
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
