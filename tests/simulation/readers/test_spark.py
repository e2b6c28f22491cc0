import gzip
import random
import re
from pathlib import Path

import pytest
import zstandard

from capsched import InputError, Resource
from capsched.simulation import load_workload
from capsched.simulation.workload import Recorded
from tests.simulation.readers.spark_logs import (
    added,
    log,
    millis,
    profile,
    removed,
    stage,
    stage_end,
    task_end,
)
from tests.simulation.readers.support import CLUSTER, skipped

DYNAMIC = {"dynamicAllocation.enabled": "true"}


@pytest.fixture
def application(read):
    return lambda *events, **more: read("log", log(*events, **more)).submissions[0]


def executors(job):
    return [list(zip(group.delays, group.duration, strict=True)) for group in job.tasks]


def test_times_in_seconds_draw_a_warning(read):
    in_millis = log(added(10, "1"), end=100)
    (warning,) = read("log", re.sub(r'(?<="Timestamp":)(\d+)000', r"\1", in_millis)).warnings
    assert "look like seconds" in warning.message
    assert not read("log", in_millis).warnings


def test_executors_come_and_go_while_the_driver_stays(application):
    job = application(
        *(added(10, "1"), added(20, "2"), removed(50, "2"), removed(60, "1")),
        *(added(80, "3"), removed(90, "3")),
        end=100,
        settings={**DYNAMIC, "yarn.queue": "etl", "yarn.priority": "3"},
    )
    assert executors(job) == [[(10, 50), (20, 30), (80, 10)]]
    assert (job.user, job.queue, job.priority, job.linger) == ("ann", "etl", 3, 10)


def test_the_wait_for_executors_is_recorded_and_not_replayed(application):
    settings = {"submit.deployMode": "cluster", "app.submitTime": str(millis(-30))}
    job = application(added(600, "1"), added(600, "2"), end=700, settings=settings)

    assert executors(job) == [[(0, 100), (0, 100)]]
    assert job.recorded == Recorded(wait=30, task_wait=630, turnaround=730)


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        ({"executor.instances": "4"}, 4),
        ({"executor.instances": "1"}, 1),
        (DYNAMIC, 8),
        ({**DYNAMIC, "dynamicAllocation.maxExecutors": "5"}, 5),
        ({**DYNAMIC, "dynamicAllocation.executorAllocationRatio": "0.25"}, 2),
        ({**DYNAMIC, "task.cpus": "2"}, 16),
    ],
)
def test_an_application_that_got_one_executor_asks_for_all_that_it_wanted(
    application, settings, asked
):
    job = application(
        stage(0, tasks=16), added(0, "1", 2), stage_end(800), end=800, settings=settings
    )
    assert executors(job) == [[(0, 800 / asked)] * asked]


def test_a_straggler_wants_one_executor(application):
    ends = [task_end(10), task_end(10, "TaskKilled")]
    events = stage(0, tasks=2), added(0, "1"), added(0, "2"), *ends, removed(70, "2")
    assert executors(application(*events, end=500, settings=DYNAMIC)) == [[(0, 500), (0, 70)]]


@pytest.mark.parametrize("seed", range(30))
def test_executor_seconds_are_kept(application, seed):
    dice, events, held = random.Random(seed), [], 0
    for name in range(dice.randint(1, 9)):
        since, until = sorted(dice.sample(range(1000), 2))
        kind = dice.choice([0, 0, 0, 1])
        events += [added(since, str(name), 1 + kind, kind), removed(until, str(name))]
        held += (until - since) * (1 + kind)
    events += [stage(dice.randrange(500), dice.randint(1, 30)), task_end(600), stage_end(700)]
    job = application(*events, end=1000, settings=dice.choice([DYNAMIC, {}]))

    assert sum(sum(x.duration) * x.resource.vcores for x in job.tasks) == pytest.approx(held)


@pytest.mark.parametrize(
    ("settings", "am", "executor"),
    [
        ({}, 896, 1408),
        ({"executor.memory": "10G", "driver.memory": "50g"}, 896, 11264),
        ({"master": "yarn-cluster", "yarn.executor.memoryOverhead": "1000"}, 1408, 2024),
        ({"submit.deployMode": "cluster", "driver.memory": "8g"}, 9011, 1408),
        ({"executor.memory": "4096m", "executor.memoryOverheadFactor": "0.25"}, 896, 5120),
        ({"memory.offHeap.enabled": "true", "memory.offHeap.size": str(2**30)}, 896, 2432),
        ({"executor.pyspark.memory": "1g", "yarn.am.memory": "640m"}, 1024, 1408),
        ({"executor.pyspark.memory": "1g", "yarn.isPython": "true"}, 896, 2432),
    ],
)
def test_containers_have_sparks_overhead(application, settings, am, executor):
    job = application(added(1, "1"), end=9, settings=settings)
    assert (job.am.memory, job.tasks[0].resource.memory) == (am, executor)


def test_a_profile_has_its_own_size(application):
    events = profile(1, memory=6144, memoryOverhead=2048, gpu=2), added(1, "1"), added(1, "2", 4, 1)
    job = application(*events, end=9, settings={"executor.resource.gpu.amount": "1"})

    assert [group.resource for group in job.tasks] == [
        Resource({"nvidia.com/gpu": 1}, memory=1408, vcores=1),
        Resource({"nvidia.com/gpu": 2}, memory=8192, vcores=4),
    ]


def test_a_folder_is_read_as_spark_leaves_it(write):
    def text(name, **more):
        return log(added(1, "1"), name=name, **{"end": 9, **more}).encode()

    rolled = text("rolled").splitlines(keepends=True)
    files = {
        "plain": text("plain"),
        ".plain.crc": b"\0",
        "retried_2.zstd": zstandard.compress(text("retried", App_Attempt_ID="2")),
        "packed.gz": gzip.compress(text("packed")),
        "running.inprogress": text("running", end=None) + added(5, "2").encode()[:-9],
        "eventlog_v2_rolled/appstatus_rolled": b"",
        "eventlog_v2_rolled/events_9_rolled": b"".join(rolled[:3]),
        "eventlog_v2_rolled/events_10_rolled.zstd": b"".join(map(zstandard.compress, rolled[3:])),
        "old.lz4": b"LZ4Block",
        "local-1": text("local-1", settings={"master": "local[*]"}),
        "notes.txt": b"\xff",
    }
    for name, content in files.items():
        Path("logs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("logs", name).write_bytes(content)
    workload = load_workload("logs", CLUSTER)

    ends = {job.name: job.recorded.turnaround for job in workload.submissions}
    assert ends == {"plain": 9, "retried_2": 9, "packed": 9, "rolled": 9, "running": None}
    assert skipped(workload) == {
        "ran in local mode": 1,
        "not a Spark log with its start and its properties": 1,
        "compressed with lz4; only zstd and gzip are read": 1,
    }
    assert any(
        "running.inprogress:5: this event is left out" in str(each) for each in workload.warnings
    )
    assert (workload.from_yarn, workload.epoch.isoformat()) == (True, "2025-01-06T09:00:00+00:00")
    assert load_workload("logs/eventlog_v2_rolled", CLUSTER).submissions[0].name == "rolled"
    assert load_workload("logs/retried_2.zstd", CLUSTER).submissions[0].name == "retried_2"


def test_logs_may_be_joined_under_any_name(read):
    workload = read("all.json", log(end=9, name="a") + log(start=60, end=99, name="b"))
    assert [(job.name, job.at, job.linger) for job in workload.submissions] == [
        ("a", 0, 9),
        ("b", 60, 39),
    ]


def test_a_wrong_size_is_refused_with_its_line(application):
    with pytest.raises(InputError, match=r"log:2: .*spark.executor.memory: expected a size"):
        application(added(1, "1"), end=9, settings={"executor.memory": "1.5g"})
