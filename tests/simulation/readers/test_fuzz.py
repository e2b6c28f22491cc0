"""A damaged workload is read or refused, never a traceback."""

import io
import json
import math
import random
import sys

import pytest
import yaml
from attrs import astuple

from capsched import InputError, load_config
from capsched.simulation import load_nodes, load_workload
from capsched.simulation.readers.columns import parse_columns
from tests.damage import SEEDS, damaged, with_other_values
from tests.runtime.kubernetes.manifests import node
from tests.simulation.readers import spark_logs
from tests.simulation.readers.support import CLUSTER
from tests.simulation.scenario import TWO_QUEUES

YAML = """
nodes: [{name: n, count: 2, rack: r, partition: p, labels: {m: x},
  resources: {memory: 8Gi, cpu: 4}}]
applications:
  - &a {name: a, user: u, groups: [g], submit: 1m, am: {memory: 1}, min-member: 1, tasks: [
     {count: 2, resources: {cpu: 500m}, duration: 1h, estimate: 2:00:00, racks: [r],
      selector: {m: [x, y]}}]}
  - {<<: *a, name: b, priority: 1, lifetime: 9, together: m}
events:
  - {at: 2m, node: n-1, remove: true}
  - {at: 2m, node: n-2, labels: {m: y}}
  - {at: 3m, application: a, queue: q}
"""
TABLE = """Jobs
name;user;submit;duration;vcores;memory;estimate;note
a;ann;2025-01-06T09:00+01:00;1h;2;24g;2h;"two
lines"
# b;bo;2025-01-06;1:00:00;0,5;1G;;
c;bo;2025-01-07;90s;40;512Mc;1d;x
"""
SACCT = """JobID|JobName|User|Submit|End|Elapsed|Timelimit|State|NNodes|ReqMem|AllocTRES
1|a|b|ann|2025-01-06T09:00:00|2025-01-06T10:00:00|02:30|1-00:00:00|FAILED|2|2Gn|cpu=4,gres/gpu:a=2
1.0+1|sh||2025-01-06T09:00:00|Unknown|00:00:01||RUNNING|1K||cpu=1,node=1
2_1|c|bo|2025-01-06T09:01:00|2025-01-06T10:00:00|00:10:00|UNLIMITED|TIMEOUT|1|16?|cpu=8,mem=1G
"""
ELIGIBLE = """Submit|Eligible|Start|Elapsed|AllocCPUS|Wait
2025-01-06|2025-01-07|2025-01-08|01:00|1|
2025-01-06|Unknown|2025-01-07|01:00|1|2h
"""
SWF = """; Version: 2.2
1 0 0 60 4 -1 1024 4 600 -1 2 7 2 -1 1 1 -1 -1
1 -1 0 40 4 -1 1024 4 600 -1 3 7 2 -1 1 1 -1 -1
2 90 0 90 -1 -1 -1 40 -1 -1 1 8 2 -1 3 1 -1 -1
"""
TASK = {"count": 2, "container.host": "/r/n1", "container.nvidia.com/gpu": 1, "duration.ms": 9}
REDUCE = {"container.type": "reduce", "container.start.ms": 1, "container.end.ms": 5}
SLS = {"job.id": "a", "job.start.ms": 0, "am.vcores": 1, "job.tasks": [TASK, REDUCE]}
ATTEMPT = {"hostName": "/r/a", "startTime": 1000, "finishTime": 2000}
RUMEN = {"jobID": "a", "user": "u", "submitTime": 5, "mapTasks": [{"attempts": [ATTEMPT]}]}
APP = {"id": "a", "startedTime": 1, "finishedTime": 9000, "memorySeconds": 9e4, "vcoreSeconds": 18}
RUNNING = {
    "id": "b",
    "queue": "a",
    "priority": 1,
    "appNodeLabelExpression": "p",
    "startedTime": 1,
    "launchTime": 2,
    "elapsedTime": 7000,
    "memorySeconds": 2e6,
    "vcoreSeconds": 99,
    "allocatedMB": 9216,
    "runningContainers": 3,
    "preemptedMemorySeconds": 9,
    "resourceSecondsMap": {"entry": {"key": "gpu", "value": "9"}},
    "resourceInfo": {"resourceUsagesByPartition": [{"amUsed": {"memory": 1024, "vCores": 1}}]},
    "resourceRequests": [{"numContainers": 1}],
}
GPUS = {"resourceInformation": [{"name": "yarn.io/gpu", "value": 2}]}
TOTAL = {"memory": 8, "vCores": 1, "resourceInformations": GPUS}
NODE_MANAGERS = [
    {"id": "a:1", "nodeHostName": "a", "nodeLabels": ["p"], "availMemoryMB": 8, "rack": "/r"},
    {"id": "b:1", "state": "RUNNING", "totalResource": TOTAL},
    {"id": "c:1", "state": "LOST"},
]
SPARK = spark_logs.log(
    spark_logs.profile(1, memory=9, gpu=1),
    spark_logs.stage(1, tasks=5),
    spark_logs.added(2, "1"),
    spark_logs.task_end(3),
    spark_logs.added(4, "2", profile=1),
    spark_logs.stage_end(5),
    spark_logs.removed(6, "1"),
    end=9,
    settings={"executor.memory": "2g", "dynamicAllocation.enabled": "true", "app.submitTime": "5"},
)
RACK = {"rack": "r", "nodes": [{"node": "a", "memory-mb": 2048, "gpu": 2, "labels": "x,y"}, {}]}
NODE_TABLE = """Nodes
name;count;cpu_milli;Memory (GB);gpu;model;pool;rack;label:age
a;2;8000;0,5;4;A100;"two
lines";r;3
# b;1;1;1;1;;;;
c;;500;1T;;;x;;
"""
TAINTED = node("a", gpus=1, labels={"rack": "r"}, taints=[{"key": "k", "effect": "NoSchedule"}])
KUBECTL = {"kind": "List", "items": [TAINTED, node("b", unschedulable=True)]}


QUEUES = load_config(TWO_QUEUES)


def workload(file_format, *columns):
    chosen = parse_columns(columns)
    return lambda: load_workload(
        "-", CLUSTER, file_format=file_format, columns=chosen, recorded_on=QUEUES
    )


PARSERS = {
    "yaml": (YAML, lambda: load_workload("-")),
    "table": (TABLE, workload("csv")),
    "numbered": (
        "a,06/01/25,5,65,2,8\nb,07/01/25,6,7.5,1,0.5\n",
        workload("csv", "submit=2:%d/%m/%y", "start=3:h", "end=4:h", "cpu=5", "memory=6:GB"),
    ),
    "sacct": (SACCT, workload(None)),
    "swf": (SWF, workload("swf")),
    "sls": ('{"num.nodes": 2}\n' + json.dumps(SLS), workload("json")),
    "rumen": (json.dumps(RUMEN), lambda: load_workload("-")),
    "applications": (json.dumps({"apps": {"app": [APP, RUNNING]}}), workload("json")),
    "node-managers": (json.dumps({"nodes": {"node": NODE_MANAGERS}}), lambda: load_nodes("-")),
    "spark": (SPARK, workload("spark")),
    "eligible": (ELIGIBLE, workload("csv")),
    "nodes": (json.dumps(RACK), lambda: load_nodes("-")),
    "node-table": (NODE_TABLE, lambda: load_nodes("-")),
    "kubectl-json": (json.dumps(KUBECTL, indent=1), lambda: load_nodes("-")),
    "kubectl-yaml": (yaml.safe_dump(KUBECTL), lambda: load_nodes("-")),
}
VALUES = ["0001-01-01T00:00+23:59", "9999-12-31", "99:99", "1K", "cpu=", "gres/gpu:a=x", "Total"]


def case(text, seed):
    dice = random.Random(seed)
    keeps_syntax = text.startswith("{") and seed % 2
    return with_other_values(text, dice) if keeps_syntax else damaged(text, dice, VALUES)


def check(result):
    assert len({each.name for each in result.nodes}) == len(result.nodes)
    for each in result.nodes:
        assert all(amount >= 0 for amount in each.resource.values())
        assert all(name and isinstance(value, str) for name, value in each.labels.items())
    for job in getattr(result, "submissions", []):
        assert 0 <= job.at < math.inf
        for tasks in job.tasks:
            times = tasks.duration if isinstance(tasks.duration, tuple) else [tasks.duration]
            assert all(0 <= (time or 0) < math.inf for time in {*times, tasks.estimate})
            assert tasks.count > 0
            assert list(tasks.delays) == sorted(tasks.delays)
            assert all(amount >= 0 for amount in tasks.resource.values())
        times = [job.linger, *(astuple(job.recorded) if job.recorded else ())]
        assert all(0 <= (time or 0) < math.inf for time in times)


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_file_is_read_or_refused(name, monkeypatch):
    text, load = PARSERS[name]
    monkeypatch.setattr(sys, "stdin", None)
    read = 0
    for seed in SEEDS:
        content = case(text, seed)
        sys.stdin = io.TextIOWrapper(io.BytesIO(content))
        try:
            check(load())
            read += 1
        except InputError as error:
            assert all(problem.source.file == "<stdin>" for problem in error.problems)  # noqa: PT017
        except Exception as error:
            error.add_note(f"seed {seed}: {content!r:.2000}")
            raise
    assert 0 < read < len(SEEDS)  # or the damage is too little or too much to tell anything
