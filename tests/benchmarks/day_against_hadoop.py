"""The busy 400-node day with one-second heartbeats, in Hadoop's scheduler and in capsched's.

Each side's figure is the processor time of its event loop. That leaves out start-up, reading the
workload, and Java's compiler and collector threads. Hadoop is sent every heartbeat.
"""

from __future__ import annotations

import argparse
import sys
import time

from attrs import evolve

from capsched.simulation import Simulation
from tests.oracle import runs
from tests.oracle.generator.tree import PREFIX
from tests.oracle.generator.workload import Case
from tests.oracle.hadoop import Hadoop
from tests.oracle.hosts import Hosts
from tests.simulation.days import BUSY_QUEUES, DAY, busy_day, busy_queues

JVM = ("-Xms2g", "-Xmx2g", "-XX:+UseParallelGC")
HEARTBEAT = 1
TARGET = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=DAY / 3600, help="only the day's first")
    until = parser.parse_args().hours * 3600
    day, hosts = busy_day(seconds=until), Hosts([])
    day = evolve(day, nodes=tuple(evolve(node, name=hosts[node.name]) for node in day.nodes))
    properties = {PREFIX + key: str(value) for key, value in BUSY_QUEUES.items()}

    simulation = Simulation(busy_queues(), day, heartbeat=HEARTBEAT)
    before = time.process_time()
    simulation.run(until)
    ours = time.process_time() - before
    with Hadoop(*JVM) as hadoop:
        scenario = runs.scenario(Case(properties, {}, day, HEARTBEAT, until))
        result = hadoop.run(scenario | {"time": True})

    tally = runs.Tally()
    tally.add(0, HEARTBEAT, runs.outcome_in(result), runs.outcome_of(simulation))
    ratio = result["seconds"] / ours
    print(f"{until / 3600:g} hours, {result['heartbeats']:,} heartbeats")
    print(f"Hadoop {result['seconds']:.1f} s, capsched {ours:.1f} s")
    print(f"{ratio:.1f} times as fast (target {TARGET})")
    print(tally)
    return 0 if tally.meets_target else 1


if __name__ == "__main__":
    sys.exit(main())
