"""Users, queues, and changes to the queues."""

from __future__ import annotations

import json
from pathlib import Path

import pytest
import yaml

from capsched import CapacityScheduler, InputError, load_config
from capsched.runtime.kubernetes.queues import QueueFile, VolcanoQueues, for_pods
from tests.runtime.kubernetes.manifests import (
    gang,
    in_gang,
    namespace,
    node,
    one_queue,
    pod,
    pods,
    two_queues,
    volcano_queue,
)
from tests.runtime.kubernetes.world import World, decoded

CONF = Path(__file__).parents[3] / "conf"
SHARED = one_queue(**{"minimum-user-limit-percent": 25})
ONLY_BOB_IN_B = two_queues() | {
    "acl.enable": True,
    "root": {"acl-submit-applications": [], "acl-administer-queue": []},
    "queues": {
        "a": {"capacity": 50, "acl-submit-applications": "*"},
        "b": {"capacity": 50, "acl-submit-applications": ["bob"]},
    },
}


def used(world, queue):
    return world.planner.scheduler.queue(queue).used.vcores


def test_namespaces_share_a_queue():
    world = World(node("n", cpu=30), queues=SHARED)
    for user in ("alice", "bob", "carol"):
        world.add(*pods(f"{user}/p", 30))
    assert all(9 <= count <= 11 for count in world.run().by_namespace.values())


@pytest.mark.parametrize(("user_label", "user"), [(None, "alice"), ("owner", "mallory")])
def test_a_label_names_the_user_only_where_that_is_turned_on(user_label, user):
    world = World(node("n"), pod("alice/p", labels={"owner": "mallory"}), user_label=user_label)
    assert list(world.run().planner.scheduler.queue("default").users) == [user]


def test_a_pod_names_its_queue_or_else_its_namespace_does():
    home = namespace("alice", annotations={"scheduling.volcano.sh/queue-name": "a"})
    world = World(node("n"), home, pod("alice/plain"), queues=two_queues())
    world.add(pod("alice/own", cpu=2, notes={"scheduling.volcano.sh/queue-name": "b"}))
    assert (used(world.run(), "a"), used(world, "b")) == (1, 2)


def test_mapping_rules_apply():
    queues = two_queues() | {"queue-mappings": "u:alice:b"}
    assert used(World(node("n"), pod("alice/p"), queues=queues).run(), "b") == 1


def test_an_acl_keeps_a_namespace_out():
    world = World(
        node("n"), pod("alice/p", queue="b"), pod("bob/p", queue="b"), queues=ONLY_BOB_IN_B
    )
    assert list(world.run().bound) == ["bob/p"]
    assert world.why("alice/p").message == "user alice may not submit applications to root.b"


def test_a_member_that_names_its_own_node_does_not_get_its_gang_past_an_acl():
    fields = {"queue": "b", "notes": in_gang("g", 1)}
    world = World(node("n"), pod("alice/first", nodeName="n", **fields), queues=ONLY_BOB_IN_B)
    world.add(pod("alice/second", **fields))
    assert world.run(10).why("alice/second").code == "acl"


@pytest.mark.parametrize("queue", ["b", "nowhere"])
def test_a_running_pod_cannot_be_moved_to_a_queue_that_would_refuse_it(queue):
    world = World(node("n"), pod("alice/p", queue="a"), queues=ONLY_BOB_IN_B).run()
    world.change("alice/p", metadata={"annotations": {"capsched/queue": queue}})
    assert used(world.run(), "a") == 1


def test_a_running_pod_of_an_unknown_queue_still_takes_its_room():
    world = World(node("n"), pod("alice/old", cpu=8, queue="gone", nodeName="n"), pod("bob/p"))
    assert "bob/p" not in world.run().bound


def test_a_refused_pod_starts_once_its_queue_exists():
    world = World(node("n"), pod("alice/p", queue="a")).run()
    assert world.why("alice/p").code == "unknown-queue"
    queues = two_queues()
    queues["queues"]["default"] = {"capacity": 0}
    world.planner.reconfigure(for_pods(load_config(queues)))
    assert world.run().bound


def test_pods_over_maximum_applications_wait_and_are_not_lost():
    world = World(node("n"), *pods("alice/p", 2), queues=one_queue(**{"maximum-applications": 1}))
    assert world.run().why("alice/p-1").code == "max-applications"
    world.end("alice/p-0")
    assert list(world.run(10).bound) == ["alice/p-1"]


def test_a_maximum_allocation_applies_only_if_it_is_written():
    assert World(node("n", cpu=64), pod("alice/p", cpu=64)).run().bound
    limited = one_queue() | {"maximum-allocation": {"memory": "8Gi", "vcores": 2}}
    world = World(node("n"), *gang("alice/g", 2, cpu=3), queues=limited)
    assert world.run().why("alice/g-0").code == "maximum-allocation"


@pytest.mark.parametrize(
    "queues",
    [
        {"queues": {"default": {"capacity": "1w"}}},
        {"queues": {"default": {"capacity": {"memory": "32Gi", "vcores": 4}}}},
        volcano_queue("default"),
        volcano_queue("default", deserved={"cpu": 2}, capability={"cpu": 4}),
        CONF / "capacity-scheduler.xml",
    ],
)
def test_any_kind_of_queue_file_works(queues):
    world = World(node("n", gpus=4), *pods("alice/p", 2, gpus=1, memory="1Gi"), queues=queues)
    assert len(world.run().bound) == 2


def test_what_does_not_apply_to_pods_is_said_and_a_lifetime_frees_no_room(write):
    text = """
        minimum-allocation: {memory: 1Gi}
        preemption: {policy: proportional, max-wait-before-kill: 100}
        queues:
          default: {capacity: 100, maximum-application-lifetime: 5}
    """
    world = World(node("n"), *pods("alice/p", 2, cpu=8), queues=write("q.yaml", text))
    assert len(world.run(20).bound) == 1
    said = "\n".join(map(str, world.config.warnings))
    assert "pods are preempted by the reclaim policy" in said
    for line, setting in [(1, "minimum-allocation"), (2, "before-kill"), (4, "lifetime")]:
        assert any(f"q.yaml:{line}:" in each and setting in each for each in said.splitlines())


def test_the_deployments_queues_draw_no_warning():
    config_map = next(yaml.safe_load_all((CONF / "kubernetes/deployment.yaml").read_text()))
    assert not for_pods(load_config(yaml.safe_load(config_map["data"]["queues.yaml"]))).warnings


def test_a_bad_file_is_reported_once_and_the_last_good_queues_stay(write):
    source = QueueFile(Path(write("q.yaml", json.dumps(one_queue()))))
    assert source.refresh(CapacityScheduler) is None
    good = source.good
    write("q.yaml", "queues: {default: {capacity: lots}}")
    assert "q.yaml:1:" in str(source.refresh(CapacityScheduler))
    assert source.refresh(CapacityScheduler) is None
    assert source.error
    assert source.good is good
    Path("q.yaml").unlink()
    assert "cannot be read" in str(source.refresh(CapacityScheduler))
    write("q.yaml", json.dumps(one_queue()))
    assert (source.refresh(CapacityScheduler), source.error) == (None, None)


def test_a_deleted_volcano_queue_goes_once_it_is_empty():
    manifests = [volcano_queue("default"), volcano_queue("team.ml")]
    source = VolcanoQueues()
    for manifest in manifests:
        source.put(decoded(manifest))
    world = World(node("n"), queues=manifests[0])
    assert source.refresh(world.planner.reconfigure) is None
    world.add(pod("alice/p", notes={"scheduling.volcano.sh/queue-name": "team.ml"}))
    assert world.run().bound
    source.remove(decoded(manifests[1]))
    assert "until that is stopped and empty" in str(source.refresh(world.planner.reconfigure))
    world.delete("alice/p")
    source.refresh(world.run().planner.reconfigure)
    assert source.error is None
    assert [queue.name for queue in world.planner.scheduler.queues()] == ["root", "default"]


def following(*manifests, **overrides):
    source = VolcanoQueues(overrides)
    for manifest in manifests:
        source.put(decoded(manifest))
    return source, source.refresh(CapacityScheduler)


def paths(source):
    return {path for path, _ in source.good.root.walk()} - {"root"}


@pytest.mark.parametrize(
    "bad", [{"parent": "nobody"}, {"parent": "bad"}, {"weight": 10**6}, {"deserved": {"cpu": "x"}}]
)
def test_a_bad_queue_stops_only_itself_and_its_children(bad):
    good = [volcano_queue("child", parent="top"), volcano_queue("root"), volcano_queue("top")]
    source, error = following(*good, volcano_queue("bad", **bad), volcano_queue("a", parent="bad"))
    assert paths(source) == {"root.top", "root.top.child"}
    assert (error is not None, sorted(source.refused)) == (True, ["a", "bad"])

    source.put(decoded(volcano_queue("new")))
    source.put(decoded(volcano_queue("top", **bad | {"parent": "nobody"})))
    source.refresh(CapacityScheduler)
    assert paths(source) == {"root.top", "root.top.child", "root.new"}


def test_settings_are_laid_over_queue_objects_and_wait_for_their_queue():
    overrides = {"preemption.by-priority": "true", "root.late.ordering-policy": "fair"}
    source, error = following(volcano_queue("default"), **overrides)
    assert (error, source.good.preemption.by_priority) == (None, True)
    assert "there is no queue root.late" in str(source.good.warnings)
    source.put(decoded(volcano_queue("late")))
    source.refresh(CapacityScheduler)
    assert dict(source.good.root.walk())["root.late"].ordering_policy == "fair"
    with pytest.raises(InputError, match=r"did you mean preemption\.by-priority"):
        VolcanoQueues({"preemption.by-prio": "true"})


@pytest.mark.parametrize(("written", "seconds"), [({}, 0.1), ({"monitoring-interval": "3s"}, 3)])
def test_reclaim_does_not_wait_for_hadoops_interval_unless_it_is_written(write, written, seconds):
    queues = write(
        "q.json", json.dumps(one_queue() | {"preemption": {"policy": "reclaim"} | written})
    )
    assert for_pods(load_config(queues)).preemption.interval == seconds
