"""The simulator beside commit 2c72cc9, both compiled: `replay_speed --release FOLDER [--log SWF]`.

Each run has a process of its own, and the two sides take turns. What is timed is the CPU time of
`Simulation(...).run()`; making or reading the workload is not. Fails if a target is missed.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from attrs import evolve

import capsched
from capsched import Resource, load_config
from capsched.simulation import Cluster, Node, Simulation, Workload, load_workload
from tests.simulation.days import busy_day, busy_queues, size

CHECKOUT = Path(__file__).parents[2]
LEAST_GAIN = 4.0
MOST_FOR_HEARTBEATS = 3.0
ONE_SIZE = "day in one size"
ONE_QUEUE = {
    "maximum-applications": 1_000_000,
    "queues": {"default": {"capacity": 100, "user-limit-factor": -1}},
}


def in_one_size(day: Workload) -> Workload:
    """Then nothing is reserved, so it shows what starting and ending tasks cost by themselves."""
    timeline = [
        evolve(each, am=size(4), tasks=tuple(evolve(x, resource=size(4)) for x in each.tasks))
        for each in day.submissions
    ]
    return evolve(day, timeline=timeline)


def play(case: str, log: str) -> float:
    if case.startswith("day"):
        config, workload = busy_queues(), busy_day()
        workload = in_one_size(workload) if case == ONE_SIZE else workload
    else:
        nodes = tuple(Node(f"n{i}", Resource(memory=1024, vcores=1)) for i in range(100))
        config = load_config(ONE_QUEUE | {"backfill": case == "log with backfill"})
        workload = load_workload(log, cluster=Cluster(nodes))
    options = {"heartbeat": 1.0} if case == "day with heartbeats" else {}
    start = time.process_time()
    simulation = Simulation(config, workload, **options)
    simulation.run()
    seconds = time.process_time() - start
    assert {record.state for record in simulation.records()} == {"finished"}
    return seconds


def seconds_of(case: str, log: str, package_parent: Path) -> float:
    path = os.pathsep.join([str(package_parent), str(CHECKOUT)])
    command = [sys.executable, "-P", "-m", __spec__.name, "--play", case, "--log", log]
    return float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="as for against_release")
    parser.add_argument("--log", default="", help="of at most 100 processors, such as KTH's")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--play", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.play:
        print(play(args.play, args.log))
        return 0
    if args.release is None:
        parser.error("--release is needed")
    from tests.benchmarks.against_release import RELEASE, release_in  # noqa: PLC0415 - not in a run

    release, installed = release_in(args.release.resolve(), RELEASE), Path(capsched.__file__)
    cases = ["day", ONE_SIZE, *(["log", "log with backfill"] if args.log else [])]
    runs = [(case, side) for case in cases for side in (release, installed.parents[1])]
    runs.append(("day with heartbeats", installed.parents[1]))
    rounds = [[seconds_of(case, args.log, at) for case, at in runs] for _ in range(args.repeats)]
    *pairs, beating = map(statistics.median, zip(*rounds, strict=True))
    print("| Replay | Release | Installed | Gain |\n|---|---|---|---|")
    gains = [before / now for before, now in zip(pairs[::2], pairs[1::2], strict=True)]
    for case, before, now, gain in zip(cases, pairs[::2], pairs[1::2], gains, strict=True):
        print(f"| {case} | {before:.1f} s | {now:.1f} s | {gain:.1f}× |")
    print(f"\nWith heartbeats the day takes {beating:.1f} s, {beating / pairs[1]:.2f}× as long.")
    return int(min(gains) < LEAST_GAIN or beating / pairs[1] > MOST_FOR_HEARTBEATS)


if __name__ == "__main__":
    sys.exit(main())
