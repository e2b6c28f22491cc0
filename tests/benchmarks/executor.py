"""The executor's cost per empty call, as a ratio to the bare thread pool's in the same run.

    python tests/benchmarks/executor.py [--rounds N]

Every worker is held until all calls are submitted, so that each of them does wait, except in the
last rows. The time runs from the first submission to the last result.
Exits with 1 if a ratio is over the target.
"""

from __future__ import annotations

import argparse
import gc
import statistics
import sys
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import cycle, islice

from capsched import QueueExecutor, Resource
from capsched.core import engine

WORKERS = 8
TARGET = 3.0
GROWTH_TARGET = 15.0
BACKLOGS = (1_000, 10_000, 100_000)
USERS = (1, 3, 30)
QUEUES = {"queues": {"batch": {"capacity": 100}}}
BACKFILL = {
    "backfill": True,
    "minimum-allocation": {"memory": 0, "vcores": 0},
    "queues": {"default": {"capacity": 100}},
}


def nothing():
    pass


def backlog(executors: list[Executor], calls: int) -> float:
    held, gate = threading.Barrier(WORKERS + 1), threading.Event()
    for _ in range(WORKERS):
        executors[0].submit(lambda: (held.wait(), gate.wait()))
    held.wait()
    start = time.perf_counter()
    futures = [executor.submit(nothing) for executor in islice(cycle(executors), calls)]
    gate.set()
    for future in futures:
        future.result()
    return (time.perf_counter() - start) / calls


def stream(executors: list[Executor], calls: int) -> float:
    start = time.perf_counter()
    futures = [executor.submit(nothing) for executor in islice(cycle(executors), calls)]
    for future in futures:
        future.result()
    return (time.perf_counter() - start) / calls


def one_at_a_time(executors: list[Executor], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        executors[0].submit(nothing).result()
    return (time.perf_counter() - start) / calls


def bare(workload, calls: int) -> float:
    with ThreadPoolExecutor(WORKERS) as pool:
        return workload([pool], calls)


def queued(workload, calls: int, users: int) -> float:
    size = Resource(memory="1Gi", vcores=1)
    with ThreadPoolExecutor(WORKERS) as pool, QueueExecutor(pool, QUEUES, size * WORKERS) as shared:
        tenants = [shared.tenant(user=f"u{n}", queue="batch", resource=size) for n in range(users)]
        return workload(tenants, calls)


def compare(label: str, workload, calls: int, users: int, rounds: int) -> float:
    """The two sides alternate, so that a busy moment of the machine slows both."""
    pairs = []
    for _ in range(rounds * max(1, 10_000 // calls)):
        gc.collect()
        without = bare(workload, calls)
        gc.collect()
        pairs.append((without, queued(workload, calls, users)))
    ratio = statistics.median(ours / theirs for theirs, ours in pairs)
    theirs, ours = (statistics.median(side) * 1e6 for side in zip(*pairs, strict=True))
    print(f"{label:>13} {users:>6} {theirs:>8.1f} {ours:>10.1f} {ratio:>6.2f}", flush=True)
    return ratio


def distinct_sizes(count: int, users: int, queues) -> float:
    """A call of each size waits. Memory runs out before the cores do, and leaves a gap."""
    capacity, gate = Resource(memory="20Gi", vcores=WORKERS), threading.Event()
    with ThreadPoolExecutor(WORKERS) as pool, QueueExecutor(pool, queues, capacity) as shared:
        start = time.process_time()
        for size in range(count):
            resource = Resource(memory=4096 + size, vcores=1)
            shared.tenant(user=f"u{size % users}", resource=resource).submit(gate.wait)
        gate.set()
    return time.process_time() - start


def growth(label: str, count: int, users: int, queues, rounds: int) -> float:
    ratio = statistics.median(
        distinct_sizes(10 * count, users, queues) / distinct_sizes(count, users, queues)
        for _ in range(rounds)
    )
    print(f"{label}: {10 * count:,} sizes take {ratio:.1f} times the processor time of {count}")
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print("engine:", "interpreted" if engine.__file__.endswith(".py") else "compiled")
    print("      waiting  users  bare µs  queued µs  ratio")
    ratios = [compare(f"{n:,}", backlog, n, users, rounds) for users in USERS for n in BACKLOGS]
    ratios += [compare("as they come", stream, 10_000, users, rounds) for users in USERS]
    compare("one at a time", one_at_a_time, 2_000, 1, rounds)  # latency, which has no target
    growths = [
        growth("1 user", 200, 1, None, rounds),
        growth("30 users", 300, 30, None, rounds),
        growth("with backfill", 100, 1, BACKFILL, rounds),
    ]
    return int(max(ratios) > TARGET or max(growths) > GROWTH_TARGET)


if __name__ == "__main__":
    sys.exit(main())
