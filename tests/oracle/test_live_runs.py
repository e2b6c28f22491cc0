"""Whole runs beside the real Hadoop. `python -m tests.oracle.runs` takes other seeds."""

import math
from random import Random

import pytest

from capsched import Resource
from capsched.allocation.containers import ContainerAllocator
from capsched.config import from_properties
from capsched.model import vector
from capsched.preemption.monitor import Monitor
from capsched.simulation import Node, Simulation, Submission, TaskGroup, Workload
from tests.oracle import runs
from tests.oracle.generator.tree import PREFIX
from tests.oracle.generator.workload import Case
from tests.oracle.hadoop import Hadoop

SEEDS = range(5000, 5200)
LONGEST_SMALL_TASK = 30
patches = pytest.mark.skipif(
    not vector.__file__.endswith(".py"), reason="compiled code cannot be patched"
)


@pytest.fixture(scope="module")
def hadoop():
    with Hadoop() as oracle:
        yield oracle


@pytest.fixture(scope="module")
def hadoops(hadoop):
    return runs.hadoops_outcomes(hadoop, SEEDS)


def test_applications_start_and_finish_when_they_do_in_hadoop(hadoops):
    tally = runs.compare(hadoops)
    print(tally)
    assert tally.meets_target
    assert tally.in_hadoop["finished"] > 0.7 * tally.applications
    assert tally.in_hadoop["evictions"] > 2 * len(SEEDS)


@patches
def test_a_monitor_that_runs_only_every_ten_seconds_is_caught(hadoops, monkeypatch):
    next_round = Monitor.next_round

    def late(monitor):
        due = next_round(monitor)
        return due and 10 * math.ceil(due / 10)

    monkeypatch.setattr(Monitor, "next_round", late)
    assert not runs.compare({seed: hadoops[seed] for seed in SEEDS[:40]}).meets_target


# Hadoop has no schedule(), but it sets a bound on how long that may pass a large container over.


def large_behind_small(seed):
    """Small tasks keep every node full for ten minutes. A task for most of a node comes later."""
    rng = Random(seed)
    count, slot = rng.randint(3, 12), Resource(memory=1024, vcores=1)
    durations = tuple(rng.uniform(10, LONGEST_SMALL_TASK) for _ in range(count * 240))
    small = Submission("small", (TaskGroup(slot, len(durations), durations),), queue="a", am=slot)
    tasks = (TaskGroup(Resource(memory=1024 * rng.randint(5, 7), vcores=1), 1, 10),)
    large = Submission("large", tasks, rng.randint(30, 60), "bob", queue="b", am=slot)
    shares = {"queues": "a,b", "a.capacity": "50", "b.capacity": "50", "a.user-limit-factor": "2"}
    workload = Workload(tuple(Node(f"n{n}", slot * 8) for n in range(count)), [small, large])
    return Case({f"{PREFIX}root.{k}": v for k, v in shares.items()}, {}, workload, 1, 200)


@pytest.fixture(scope="module")
def large_starts(hadoop):
    cases = [large_behind_small(seed) for seed in range(10)]
    return [(case, runs.in_hadoop(hadoop, case)["large"].first_task) for case in cases]


def keeps_up_without_heartbeats(case, hadoops_start):
    simulation = Simulation(from_properties(case.properties), case.workload)
    # Hadoop drains many nodes at once. schedule() drains one, and may then move to another.
    simulation.run(hadoops_start + 2 * LONGEST_SMALL_TASK)
    return runs.outcome_of(simulation)["large"].first_task is not None


def test_schedule_starts_a_large_container_about_as_soon_as_hadoop(large_starts):
    assert all(keeps_up_without_heartbeats(*each) for each in large_starts)


@patches
def test_a_schedule_that_never_reserves_is_caught(large_starts, monkeypatch):
    monkeypatch.setattr(ContainerAllocator, "_reserve", lambda self, candidate: None)
    assert not any(keeps_up_without_heartbeats(*each) for each in large_starts)
