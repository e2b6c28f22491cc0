import json

import pytest

from capsched import InputError, Resource
from capsched.simulation import Node, load_nodes, load_workload


def concatenated(*objects):
    return "\n".join(map(json.dumps, objects))


def sls_job(*tasks, **settings):
    return {"job.id": "job", "job.start.ms": 1500, "job.tasks": tasks, **settings}


def rumen_task(*durations):
    attempt = {"hostName": "/r1/a", "startTime": 1000}
    return {"attempts": [{**attempt, "finishTime": 1000 + ms} for ms in durations]}


def test_nodes_have_hadoops_default_size_and_one_partition(write):
    nodes = [{"node": "a", "memory-mb": 2048}, {"node": "b", "labels": "x(exclusive=false), y"}, {}]
    cluster = load_nodes(write("nodes.json", concatenated({"rack": "r1", "nodes": nodes})))

    default = Resource(memory=10240, vcores=10)
    assert cluster.nodes == (
        Node("a", Resource(memory=2048, vcores=10), "/r1"),
        Node("b", default, "/r1", "x"),
        Node("r1-3", default, "/r1"),
    )
    assert [warning.code for warning in cluster.warnings] == ["several-labels"]


def test_like_tasks_share_a_request_and_reduces_follow_maps(write):
    job = sls_job(
        {"container.host": "/r1/a", "container.start.ms": 2000, "container.end.ms": 5000},
        {"container.duration.ms": 500, "count": 2},
        {"container.duration.ms": 9000, "container.type": "reduce", "container.memory-mb": 4096},
    )
    workload = load_workload(write("trace.json", concatenated(job)))

    (submission,) = workload.submissions
    maps, reduces = submission.tasks
    assert submission.at == 1.5
    assert (maps.duration, maps.nodes, maps.racks) == ((3, 0.5, 0.5), {"a": 1}, {"/r1": 1})
    assert (reduces.resource.memory, reduces.stage) == (4096, maps.stage + 1)
    assert [node.name for node in workload.nodes] == ["a"]


def test_custom_resources_are_those_of_the_nodes(write):
    node = {"node": "a", "yarn.io/gpu": 4, "owner": "ops"}
    cluster = load_nodes(write("nodes.json", concatenated({"rack": "r1", "nodes": [node]})))
    task = {"duration.ms": 1, "container.yarn.io/gpu": 3, "container.yarn.io/fpga": 1}
    job = sls_job(task, task, **{"am.yarn.io/gpu": "1", "am.type": "mapreduce"})
    workload = load_workload(write("t.json", concatenated(job)), cluster)

    (submission,) = workload.submissions
    sizes = cluster.nodes[0].resource, submission.tasks[0].resource, submission.am
    assert [size["yarn.io/gpu"] for size in sizes] == [4, 3, 1]
    assert [warning.message for warning in workload.warnings] == [
        "a node has no key 'owner'",
        "container.yarn.io/fpga is left out: it is not supported, or no node has any",
    ]


def test_a_duration_by_either_name_wins_over_start_and_end(write):
    span = {"container.start.ms": 0, "container.end.ms": 1000}
    old = {**span, "duration.ms": 2000}
    job = sls_job(span, old, {**old, "container.duration.ms": 3000})
    workload = load_workload(write("t.json", concatenated({"num.nodes": 1}, job)))
    assert workload.submissions[0].tasks[0].duration == (1, 2, 3)


def test_a_header_makes_the_cluster_and_a_count_copies_a_job(write):
    job = sls_job({"container.duration.ms": 1}, **{"job.count": 2})
    workload = load_workload(write("t.json", concatenated({"num.nodes": 3, "num.racks": 2}, job)))

    assert [node.rack for node in workload.nodes] == ["/rack0", "/rack1", "/rack0"]
    assert [each.name for each in workload.submissions] == ["job-1", "job-2"]


def test_rumen_counts_from_the_first_job_and_takes_each_last_attempt(write):
    trace = concatenated(
        {"jobID": "first", "submitTime": 1_400_000_000_000, "mapTasks": [rumen_task(1, 2000)]},
        {"jobID": "second", "submitTime": 1_400_000_060_000, "reduceTasks": [rumen_task(3000)]},
        {"jobID": "idle", "submitTime": 1_400_000_070_000, "mapTasks": [rumen_task()]},
    )
    workload = load_workload(write("rumen.json", trace))

    jobs = [(job.name, job.at, job.tasks[0].duration) for job in workload.submissions]
    assert jobs == [("first", 0, (2,)), ("second", 60, (3,))]
    assert workload.epoch.isoformat() == "2014-05-13T16:53:20+00:00"
    assert str(workload.warnings[0]) == "rumen.json:3: idle ran no task and is left out"


def test_a_container_of_an_unknown_type_is_a_warning(write):
    job = {"job.start.ms": 0, "job.tasks": [{"container.type": "Reduce", "duration.ms": 5}]}
    (warning,) = load_workload(write("t.json", concatenated({"num.nodes": 1}, job))).warnings
    assert "'Reduce' is not map or reduce, and runs as a map" in warning.message


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"num.nodes": 1}\n{"job.id": }', "t.json:2: not valid JSON"),
        ('{"num.nodes": 1}\n{"job.tasks": []}', "t.json:2: a job needs job.start.ms"),
        ('{"rack": "r1", "nodes": []}', "pass it to --nodes"),
        ("[" * 100_000, "nested too deeply"),
        ("", "t.json: is empty"),
    ],
    ids=["syntax", "missing key", "nodes", "depth", "empty"],
)
def test_a_bad_trace_is_refused_with_its_cause(write, text, error):
    with pytest.raises(InputError, match=error):
        load_workload(write("t.json", text))
