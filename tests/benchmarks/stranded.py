"""What part of a simulation goes into reading stranded resources, and how far its samples err.

    python -P tests/benchmarks/run.py stranded [--case NAME]

Each case keeps a GPU cluster about full. The error is that of the mean of the stranded GPUs, beside
a second run that reads every instant.
"""

from __future__ import annotations

import argparse
import math
import random
import time
from typing import NamedTuple
from unittest.mock import patch

from capsched import Resource, load_config
from capsched.simulation import Node, Simulation, Submission, TaskGroup, Workload, fragmentation

NODE = Resource(memory="512Gi", vcores=64, gpu=8)
GPUS = (1, 1, 1, 2, 4, 8)
LONGEST = 7200  # seconds


class Case(NamedTuple):
    nodes: int
    jobs: int
    tasks: int  # of each job
    load: float  # of the GPUs, as offered


CASES = {
    "small": Case(20, 5000, 1, 0.9),
    "medium": Case(400, 5000, 4, 0.95),
    "large": Case(2000, 600, 25, 1.5),
    "backlog": Case(50, 5000, 1, 1000.0),
}
QUEUES = {
    "resource-calculator": "dominant",
    "maximum-allocation": {"memory": "512Gi", "vcores": 64},
    "placement": "spread",
    "queues": {"default": {"capacity": 100}},
}


def workload(case: Case) -> Workload:
    dice = random.Random(0)
    work = case.tasks * sum(GPUS) / len(GPUS) * LONGEST / 2
    gap, now, jobs = work / (case.load * case.nodes * NODE["gpu"]), 0.0, []
    for number in range(case.jobs):
        now, gpus = now + gap * dice.expovariate(1), dice.choice(GPUS)
        cores = gpus * dice.choice([2, 4, 8])
        size = Resource(memory=cores * dice.choice([4096, 8192]), vcores=cores, gpu=gpus)
        tasks = TaskGroup(size, case.tasks, dice.randint(1, LONGEST))
        jobs.append(Submission(f"job{number}", (tasks,), round(now, 3)))
    return Workload(tuple(Node(f"n{number}", NODE) for number in range(case.nodes)), jobs)


def run(work: Workload) -> tuple[float, float, float]:
    """CPU seconds in all and for the readings, and the mean of the stranded GPUs."""
    started = time.process_time()
    simulation = Simulation(load_config(QUEUES), work)
    meter, reading = simulation.fragmentation, 0.0
    note = meter.note

    def timed(*arguments: object) -> float:
        nonlocal reading
        before = time.process_time()
        due = note(*arguments)
        reading += time.process_time() - before
        return due

    meter.note = timed
    simulation.run()
    return time.process_time() - started, reading, meter.mean("gpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", action="append", choices=CASES)
    print(f"{'':<8} {'nodes':>6} {'s':>6} {'part':>6} {'error':>6} {'part if exact':>14}")
    for name in parser.parse_args().case or CASES:
        work = workload(CASES[name])
        seconds, reading, mean = run(work)
        with patch.object(fragmentation, "ALLOWANCE_AT_FIRST", math.inf):
            longer, every, exact = run(work)
        figures = f"{seconds:>6.1f} {reading / seconds:>6.1%} {mean / exact - 1:>+6.1%}"
        print(f"{name:<8} {CASES[name].nodes:>6} {figures} {every / longer:>14.0%}", flush=True)


if __name__ == "__main__":
    main()
