import json
import random
from collections import Counter

import pytest

from capsched import InputError, Resource, load_config
from capsched.simulation import Cluster, Node, Workload, load_nodes, load_workload
from capsched.simulation.workload import Recorded
from tests.simulation import exported
from tests.simulation.exported import GPU, Watched
from tests.simulation.readers.support import CLUSTER, skipped
from tests.simulation.scenario import SLOT, job, nodes, tasks

NOW = 1_700_000_000_000
FINISHED = {
    "id": "a",
    "user": "ann",
    "queue": "root.etl",
    "startedTime": NOW,
    "launchTime": NOW + 20_000,
    "finishedTime": NOW + 120_000,
    "memorySeconds": 5 * 2048 * 100,
    "vcoreSeconds": 5 * 100,
}


def reply(*changes):
    return json.dumps({"apps": {"app": [{**FINISHED, **each} for each in changes]}})


@pytest.fixture
def application(read):
    return lambda **changes: read("apps.json", reply(changes)).submissions[0]


def containers(submission):
    return [(group.resource.memory, *group.duration) for group in submission.tasks]


def test_an_application_becomes_an_am_and_tasks(application):
    found = application()

    assert (found.am.memory, containers(found)) == (2048, [(2048, 100, 100, 100, 100)])
    assert (found.min_member, found.recorded) == (0, Recorded(wait=20, turnaround=120))


def test_a_mean_between_two_sizes_is_a_mix_of_both(application):
    found = application(memorySeconds=(2048 + 4 * 2304) * 100)
    assert containers(found) == [(3072, 100), (2048, 100, 100, 100)]


def test_an_am_alone_stays_an_am(application):
    found = application(memorySeconds=4096 * 101, vcoreSeconds=101)
    assert (found.am.memory, found.tasks, found.linger) == (4096, (), 100)


def test_an_unmanaged_application_has_no_am(application):
    found = application(unmanagedApplication=True, launchTime=0)
    assert (found.am, found.recorded.wait) == (None, None)


def test_preempted_containers_tell_the_size_and_their_work_is_not_done_again(application):
    found = application(
        preemptedResourceMB=3 * 4096,
        numNonAMContainerPreempted=3,
        preemptedMemorySeconds=4096 * 100,
        preemptedVcoreSeconds=200,
    )
    assert (containers(found), found.recorded.preempted) == ([(4096, 100)], 3)


def test_a_running_application_is_kept_and_tells_the_size_of_its_kinds_am(read):
    usage = {"resourceUsagesByPartition": [{"amUsed": {"memory": 1024, "vCores": 1}}]}
    running = {"id": "b", "finishedTime": 0, "elapsedTime": 120_000, "resourceInfo": usage}
    workload = read("apps.json", reply({}, running, {"id": "c", "applicationType": "TEZ"}))

    assert [each.am.memory for each in workload.submissions] == [1024, 1024, 2048]
    assert workload.submissions[1].recorded.turnaround is None
    assert "1 had not ended" in workload.rows.assumed[-1]


def test_every_row_is_accounted_for_and_overlapping_replies_count_once(read):
    early = {"finishedTime": 0, "elapsedTime": 50_000}
    others = {"id": "b", "memorySeconds": 0}, {"id": "c", "startedTime": 0}
    text = reply({"elapsedTime": 120_000}, *others) + reply(early) + '{"apps": null}'
    workload = read("apps.json", text)

    assert [each.recorded.turnaround for each in workload.submissions] == [120]
    assert skipped(workload) == {
        "listed again in another reply": 1,
        "never started": 1,
        "hidden from the user who saved the reply": 1,
    }


def test_partitions_are_kept_where_nodes_have_them(write):
    labels = {"appNodeLabelExpression": "big", "amNodeLabelExpression": "gone"}
    cluster = Cluster((Node("n", SLOT * 64, partition="big"),))
    workload = load_workload(write("apps.json", reply(labels)), cluster)

    (found,) = workload.submissions
    assert (found.tasks[0].partition, found.am_partition) == ("big", None)
    assert [each.code for each in workload.warnings] == ["unknown-partition"]


def test_a_service_from_long_ago_brings_advice_on_where_to_start(read):
    old = {"id": "b", "startedTime": NOW - 10**10, "finishedTime": 0, "elapsedTime": 2 * 10**10}
    (warning,) = read("apps.json", reply({}, old)).warnings
    assert warning.message.endswith("try --from 2023-11-14T22:15")


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_containers_were_their_resource_seconds_are_kept(write, seed):
    dice = random.Random(seed)
    step = dice.choice([512, 1024, 2048])
    queues = load_config(
        {"minimum-allocation": {"memory": step}, "queues": {"a": {"capacity": 100}}}
    )
    used = Counter(memory=step * dice.randint(1, 4) * 100, vcores=100)
    for _ in range(dice.randint(1, 30)):
        size = {"memory": step * dice.randint(1, 4), "vcores": dice.randint(1, 4)}
        seconds = dice.randint(20, 100)
        used.update({k: v * seconds for k, v in {**size, "gpu": dice.randint(0, seed % 3)}.items()})
    changes = {
        "memorySeconds": used["memory"],
        "vcoreSeconds": used["vcores"],
        "resourceSecondsMap": {"entry": [{"key": GPU, "value": str(used["gpu"])}]},
    }
    (found,) = load_workload(
        write("apps.json", reply(changes)),
        CLUSTER,
        maximum_allocation=queues.maximum_allocation,
        recorded_on=queues,
    ).submissions

    replayed = Counter({name: amount * 100 for name, amount in found.am.items()})
    for group in found.tasks:
        assert group.resource.memory in range(step, 8193, step)
        assert group.resource.vcores in range(1, 5)
        replayed.update(
            {k.rpartition("/")[2]: v * sum(group.duration) for k, v in group.resource.items()}
        )
    assert dict(replayed) == pytest.approx(dict(+used), rel=0.003)


def replayed(write, queues, workload, until=None):
    original = Watched(queues, workload, until)
    file = write("apps.json", original.reply())
    limit = queues.maximum_allocation
    return original, load_workload(
        file, Cluster(workload.nodes), maximum_allocation=limit, recorded_on=queues
    )


def test_under_the_default_calculator_cores_count_the_containers(write):
    queues = exported.queues("default")
    lost = {"preemptedResourceMB": 4096, "numNonAMContainerPreempted": 1}
    file = write("apps.json", reply(lost))
    replay = load_workload(file, Cluster(nodes(100)), recorded_on=queues)

    assert dict(Watched(queues, replay).seconds()) == {"memory": 5 * 2048 * 100, "vcores": 500}


def test_a_throttled_application_gains_from_a_higher_limit_and_a_content_one_does_not(write):
    def queues(factor):
        leaf = {"user-limit-factor": factor, "maximum-am-resource-percent": 1}
        return load_config(
            {"queues": {"a": {"capacity": 25, **leaf}, "b": {"capacity": 75, **leaf}}}
        )

    def ends(factor, workload):
        return [each.finished for each in Watched(queues(factor), workload).simulation.records()]

    wide = job("wide", tasks(192, 600), am=SLOT * 2)  # four waves at the limit
    narrow = job("narrow", tasks(4, 3000), am=SLOT * 2, queue="b")
    workload = Workload(nodes(100, 100), [wide, narrow])
    _, replay = replayed(write, queues(1), workload)

    assert ends(1, replay) == pytest.approx(ends(1, workload), rel=0.2)
    assert ends(4, workload) == [600, 3000]
    assert ends(4, replay) == [900, 3000]  # its tasks' lengths are spread about their mean


@pytest.mark.parametrize(("calculator", "until"), [("default", None), ("dominant", 9000)])
def test_a_simulated_day_that_is_exported_and_replayed_uses_as_much(write, calculator, until):
    queues = exported.queues(calculator, preemption=False)
    day = exported.day(seed=1, nodes=20, seconds=10_000, gpus=calculator == "dominant")
    original, replay = replayed(write, queues, day, until)

    assert replay.rows.used > 40
    assert (GPU in original.seconds()) == (calculator == "dominant")
    assert dict(Watched(queues, replay).seconds()) == pytest.approx(
        dict(original.seconds()), rel=0.01
    )


def test_a_day_with_evictions_keeps_the_work_that_was_not_evicted(write):
    queues = exported.queues()
    original, replay = replayed(write, queues, exported.day(seed=2, nodes=10, seconds=10_000))
    old, new = (x.seconds(evicted=[False]) for x in (original, Watched(queues, replay)))

    assert original.seconds(evicted=[True])
    assert dict(new) == pytest.approx(dict(old), rel=0.01)


def node_manager(host, port=8041, **fields):
    return {"id": f"{host}:{port}", "nodeHostName": host, "state": "RUNNING", **fields}


def test_the_resource_managers_nodes_are_a_cluster(write):
    gpus = {
        "resourceInformation": [{"name": "memory-mb", "value": 8192}, {"name": GPU, "value": 2}]
    }
    total = {"memory": 8192, "vCores": 4, "resourceInformations": gpus}
    old = {"usedMemoryMB": 1024, "availMemoryMB": 1024, "availableVirtualCores": 2}
    listed = [
        node_manager("a", rack="/r1", nodeLabels=["gpu"], totalResource=total),
        node_manager("b", 1, **old),
        node_manager("b", 2, **old),
        node_manager("a", 7, state="LOST"),
        node_manager("c", state="DECOMMISSIONING", **old),
    ]
    cluster = load_nodes(write("nodes", json.dumps({"nodes": {"node": listed}})))

    assert cluster.nodes == (
        Node("a", Resource({GPU: 2}, memory=8192, vcores=4), "/r1", "gpu"),
        Node("b:1", SLOT * 2),
        Node("b:2", SLOT * 2),
    )
    assert cluster.warnings[0].message.endswith("left out: 1 DECOMMISSIONING, 1 LOST")


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (None, "lists no running node"),
        ({"node": [node_manager("a")]}, r"node\[0\].totalResource: expected the node's memory"),
        ({"node": [node_manager("a", availMemoryMB=1)] * 2}, "a name that no other node has"),
    ],
)
def test_a_list_without_usable_nodes_is_refused(write, listed, message):
    with pytest.raises(InputError, match=message):
        load_nodes(write("nodes.json", json.dumps({"nodes": listed})))
