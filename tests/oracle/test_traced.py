"""Differences that generated scenarios found, cut down. `-m oracle` puts them to Hadoop itself."""

import pytest

from tests.config.support import DOMINANT, HALVES, full_names
from tests.oracle.hadoop import Hadoop
from tests.oracle.player import play

PREEMPTION = "yarn.resourcemanager.monitor.capacity.preemption."
GIB = {"memory": 1024, "vcores": 1}
BEATS = [{"call": "heartbeat", "node": "n"}] * 10


@pytest.fixture(scope="module")
def capsched():
    return play


@pytest.fixture(scope="module")
def hadoop():
    with Hadoop() as oracle:
        yield oracle.run


def last_answer(run, properties, gib, calls):
    node = {"call": "add_node", "node": "n", "resources": {"memory": gib * 1024, "vcores": gib}}
    return run({"properties": full_names(properties), "calls": [node, *calls]})["results"][-1]


def submit(app, user, queue="a"):
    return [{"call": "submit", "app": app, "user": user, "queue": queue, "am": GIB}, *BEATS]


def ask(app, count, number=0):
    request = {"request": number, "priority": 1 + number, "resources": GIB, "count": count}
    return [{"call": "request", "app": app, **request}]


@pytest.mark.parametrize("side", ["capsched", pytest.param("hadoop", marks=pytest.mark.oracle)])
@pytest.mark.parametrize(
    ("retried", "warned"), [(False, ["alice/11", "bob/3", "bob/4"]), (True, ["bob/3", "bob/4"])]
)
def test_victims_kept_from_an_earlier_attempt_earn_nothing_within_the_queue(
    request, side, retried, warned
):
    """Bob loses two containers to queue b, which leaves him short beside Alice."""
    properties = HALVES | {
        "root.a.user-limit-factor": "2",
        "root.a.minimum-user-limit-percent": "50",
        "maximum-am-resource-percent": "1",
        "yarn.resourcemanager.scheduler.monitor.enable": "true",
        f"{PREEMPTION}total_preemption_per_round": "1",
        f"{PREEMPTION}natural_termination_factor": "1",
        f"{PREEMPTION}intra-queue-preemption.enabled": "true",
        f"{PREEMPTION}intra-queue-preemption.max-allowable-limit": "1",
    }
    calls = submit("alice", "alice") + ask("alice", 10) + BEATS
    calls += submit("bob", "bob") + ask("bob", 3) + BEATS
    calls += submit("idle", "bob")  # or Hadoop would forget Bob's use in the retry
    if retried:
        calls += [{"call": "retry", "app": "bob", "keep_containers": True}, *BEATS]
    calls += [*ask("bob", 4, 1), {"call": "submit", "app": "owner", "user": "carol", "queue": "b"}]
    calls += [*ask("owner", 2), {"call": "monitor", "now": 0}]
    assert last_answer(request.getfixturevalue(side), properties, 16, calls) == {"warned": warned}


@pytest.mark.parametrize(
    ("side", "first"), [("capsched", 4096), pytest.param("hadoop", 0, marks=pytest.mark.oracle)]
)
def test_a_created_leaf_that_does_not_fit_takes_nothing_from_the_others(request, side, first):
    """In Hadoop the leaves share one object for their capacity, so the second zeroes the first."""
    properties = {
        "legacy-queue-mode.enabled": "false",
        "queue-mappings": "u:%user:a.%user",
        "root.queues": "a",
        "root.a.capacity": "[memory=8192,vcores=8]",
        "root.a.auto-create-child-queue.enabled": "true",
        "root.a.leaf-queue-template.capacity": "[memory=4096,vcores=4]",
    }
    users = ("alice", "bob")
    calls = [{"call": "submit", "app": user, "user": user} for user in users]
    calls += [{"call": "checkpoint"}]
    queues = last_answer(request.getfixturevalue(side), properties, 7, calls)["queues"]
    capacities = [queues[f"root.a.{user}"]["partitions"][""]["capacity"] for user in users]
    assert [capacity.get("memory", 0) for capacity in capacities] == [first, 0]


@pytest.mark.parametrize("side", ["capsched", pytest.param("hadoop", marks=pytest.mark.oracle)])
def test_a_capacity_with_a_percentage_in_it_breaks_a_tie_by_its_share(request, side):
    properties = HALVES | {
        "legacy-queue-mode.enabled": "false",
        "resource-calculator": DOMINANT,
        "root.a.capacity": "[memory=1024,vcores=100%]",
        "root.b.capacity": "[memory=2048,vcores=1]",
    }
    calls = [{"call": "submit", "app": q, "user": "alice", "queue": q, "am": GIB} for q in "ab"]
    answer = last_answer(request.getfixturevalue(side), properties, 8, [*calls, BEATS[0]])
    assert answer["allocated"][0] == ["a/1", "n", "am"]


@pytest.mark.parametrize("side", ["capsched", pytest.param("hadoop", marks=pytest.mark.oracle)])
def test_a_reload_leaves_an_idle_leaf_its_maximum_beside_a_partition_of_others(request, side):
    properties = HALVES | {
        "queue-mappings": "u:%user:a.%user",
        "root.a.auto-create-child-queue.enabled": "true",
        "root.b.accessible-node-labels.x.capacity": "100",
    }
    calls = [
        {"call": "submit", "app": "first", "user": "alice"},
        {"call": "reload", "properties": full_names(properties)},
        {"call": "checkpoint"},
    ]
    queues = last_answer(request.getfixturevalue(side), properties, 8, calls)["queues"]
    assert queues["root.a.alice"]["partitions"][""]["maximum"] == {"memory": 8192, "vcores": 8}


@pytest.mark.parametrize(
    ("side", "keep", "limit"),
    [
        ("capsched", False, 2048),
        ("capsched", True, 2048),
        pytest.param("hadoop", False, 2048, marks=pytest.mark.oracle),
        pytest.param("hadoop", True, 1024, marks=pytest.mark.oracle),
    ],
)
def test_a_retry_leaves_no_stale_user_limit_in_the_old_attempts_partition(
    request, side, keep, limit
):
    """Hadoop reads the old attempt's headroom, and so caches a limit while the leaf has nothing."""
    properties = full_names(
        {
            "legacy-queue-mode.enabled": "false",
            "queue-mappings": "u:%user:a.%user",
            "root.queues": "a",
            "root.a.accessible-node-labels.x.capacity": "[memory=1w,vcores=1w]",
            "root.a.auto-create-child-queue.enabled": "true",
            "root.a.leaf-queue-template.accessible-node-labels.x.capacity": "25",
        }
    )
    size = {"memory": 8192, "vcores": 8}
    calls = [
        {"call": "add_node", "node": "n", "resources": size, "partition": "x"},
        {"call": "submit", "app": "retried", "user": "alice"},
        ask("retried", 1)[0] | {"partition": "x"},
        {"call": "reload", "properties": properties},  # takes the leaf's capacity
        {"call": "submit", "app": "idle", "user": "alice", "am": GIB},
        {"call": "retry", "app": "retried", "keep_containers": keep},
        *ask("retried", 1, 1),
        {"call": "manage_queues"},  # gives it back
        {"call": "checkpoint"},
    ]
    scenario = {"properties": properties, "partitions": {"x": False}, "calls": calls}
    leaf = request.getfixturevalue(side)(scenario)["results"][-1]["queues"]["root.a.alice"]
    assert leaf["users"]["alice"]["x"]["limit"]["memory"] == limit


@pytest.mark.parametrize(
    ("side", "pending"), [("capsched", GIB), pytest.param("hadoop", {}, marks=pytest.mark.oracle)]
)
def test_a_refused_removal_leaves_a_leaf_its_applications(request, side, pending):
    """Hadoop removes the leaf before it checks the mappings, and puts back an empty one."""
    properties = HALVES | {"queue-mappings": "u:%user:root.a"}
    without = {"root.queues": "b", "root.b.capacity": "100", "root.a.state": "STOPPED"}
    calls = [
        {"call": "submit", "app": "first", "user": "alice", "am": GIB},
        {"call": "reload", "properties": full_names(properties | without)},
        {"call": "checkpoint"},
    ]
    queues = last_answer(request.getfixturevalue(side), properties, 8, calls)["queues"]
    assert queues["root.a"]["partitions"][""]["pending"] == pending


@pytest.mark.parametrize(
    ("side", "limit"), [("capsched", 4096), pytest.param("hadoop", 2048, marks=pytest.mark.oracle)]
)
def test_a_refused_reload_leaves_the_am_limits_as_they_were(request, side, limit):
    """Hadoop rolls back by loading the old file, which takes b's use off what a could have."""
    properties = HALVES | {
        "maximum-am-resource-percent": "0.5",
        "root.a.capacity": "25",
        "root.b.capacity": "75",
    }
    calls = submit("busy", "bob", "b") + ask("busy", 3) + BEATS
    calls += [{"call": "reload", "properties": full_names(properties | {"root.a.capacity": "1"})}]
    calls += [{"call": "checkpoint"}]
    queues = last_answer(request.getfixturevalue(side), properties, 8, calls)["queues"]
    assert queues["root.a"]["partitions"][""]["am_limit"]["memory"] == limit
