"""Where a pod may run, as Kubernetes defines it."""

from __future__ import annotations

import pytest

from capsched.model.kubernetes_amounts import amounts
from capsched.runtime.kubernetes.decisions.amounts import effective_requests
from tests.runtime.kubernetes.manifests import container, gang, namespace, node, pod, pods
from tests.runtime.kubernetes.world import World, decoded

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
FOREIGN = {"schedulerName": "default-scheduler"}


@pytest.mark.parametrize(
    ("name", "quantity", "amount"),
    [
        ("cpu", "250m", 250),
        ("cpu", "1.5", 1500),
        ("cpu", "1n", 1),
        ("memory", "1Gi", 2**30),
        ("memory", "129e6", 129_000_000),
        ("memory", "1500m", 2),
        ("example.com/seat", "1k", 1000),
        ("memory", "1E", 2**53),
        ("cpu", "1e999999999", 2**53),
    ],
)
def test_quantities(name, quantity, amount):
    assert amounts({name: quantity})[name] == amount


def sidecar(cpu):
    return container("sidecar", cpu=cpu, restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "cores"),
    [
        ({"containers": [container("a", cpu=1), container("b", cpu=2)]}, 3),
        ({"initContainers": [container("a", cpu=3), container("b", cpu=2)]}, 3),
        ({"initContainers": [sidecar(2)]}, 3),
        ({"initContainers": [sidecar(2), container("after", cpu=3)]}, 5),
        ({"initContainers": [container("before", cpu=4), sidecar(2)]}, 4),
        ({"initContainers": [container("a", cpu=3)], "overhead": {"cpu": "1"}}, 4),
        ({"resources": {"requests": {"cpu": "6"}}, "overhead": {"cpu": "1"}}, 7),
    ],
)
def test_effective_requests(spec, cores):
    assert effective_requests(decoded(pod("alice/p", **spec))) == {"cpu": cores * 1000, "pods": 1}


def test_a_pod_keeps_its_old_size_until_it_has_shrunk():
    world = World(node("n", cpu=4), pod("alice/big", cpu=4), pod("bob/next", cpu=2)).run()

    def shrink(granted):
        status = {"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": granted}}]}
        world.change("alice/big", spec={"containers": [container(cpu=2)]}, status=status)
        return "bob/next" in world.run().bound

    assert not shrink("4")
    assert shrink("2")


def test_requests_are_not_rounded_and_every_resource_counts_whatever_the_file_says():
    hadoops_defaults = {"queues": {"default": {"capacity": 100}}}
    world = World(node("n", cpu=1), *pods("alice/p", 12, cpu="100m"), queues=hadoops_defaults)
    assert len(world.run().bound) == 10


def test_rounding_memory_never_overcommits():
    world = World(node("n", memory="3000000000"), *pods("alice/p", 3, memory="1000000001"))
    assert len(world.run().bound) == 2


def test_the_pod_count_includes_other_schedulers_pods():
    world = World(node("n", pods=3), pod("bob/other", nodeName="n", **FOREIGN))
    world.add(*pods("alice/p", 3, cpu=None))
    assert world.run().by_namespace["alice"] == 2


def test_another_schedulers_pod_takes_room_until_it_ends():
    world = World(
        pod("bob/other", cpu=6, nodeName="n", **FOREIGN), pod("alice/p", cpu=4), node("n")
    )
    world.terminate("bob/other")
    assert "alice/p" not in world.run().bound
    world.end("bob/other", "Failed")
    assert "alice/p" in world.run().bound


def test_other_schedulers_pending_pods_are_left_alone():
    assert not World(node("n"), pod("bob/other", **FOREIGN)).run().bound


def affinity(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def where(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"nodeSelector": {"zone": "east"}}, "a"),
        (affinity(where("zone", "In", "east", "west")), "ab"),
        (affinity(where("zone", "NotIn", "east")), "bc"),
        (affinity(where("zone", "Exists")), "ab"),
        (affinity(where("zone", "DoesNotExist")), "c"),
        (affinity(where("age", "Gt", "9")), "b"),
        (affinity(where("age", "Lt", "10")), "a"),
        (affinity(where("zone", "Gt", "1")), ""),
        (affinity(where("metadata.name", "In", "c", part="matchFields")), "c"),
        (affinity(where("zone", "In", "east"), where("zone", "DoesNotExist")), "ac"),
        (affinity({}), ""),
        ({"nodeSelector": {"zone": "east"}, **affinity(where("age", "Gt", "9"))}, ""),
    ],
)
def test_selectors_and_node_affinity(spec, allowed):
    world = World(
        node("a", cpu=1, labels={"zone": "east", "age": "9"}),
        node("b", cpu=1, labels={"zone": "west", "age": "10"}),
        node("c", cpu=1),
        *pods("alice/p", 3, **spec),
    )
    assert "".join(sorted(world.run().bound.values())) == allowed


@pytest.mark.parametrize(
    ("effect", "toleration", "runs"),
    [
        ("NoSchedule", {"key": "other", "operator": "Exists"}, False),
        ("NoExecute", {"key": "gpu", "value": "h100", "effect": "NoSchedule"}, False),
        ("NoSchedule", {"key": "gpu", "value": "a100"}, False),
        ("NoSchedule", {"key": "gpu", "value": "h100"}, True),
        ("NoExecute", {"key": "gpu", "operator": "Exists"}, True),
        ("NoSchedule", {"operator": "Exists"}, True),
        ("PreferNoSchedule", {"key": "other", "operator": "Exists"}, True),
    ],
)
def test_taints(effect, toleration, runs):
    tainted = node("n", taints=[{"key": "gpu", "value": "h100", "effect": effect}])
    assert bool(World(tainted, pod("alice/p", tolerations=[toleration])).run().bound) == runs


def test_a_pod_is_told_what_rules_the_nodes_out_and_starts_when_one_opens():
    world = World(node("a", unschedulable=True), node("b", ready=False), pod("alice/p")).run()
    assert world.why("alice/p").message == (
        "none of the nodes is one that it may run on (of 2 nodes: 1 cordoned, 1 not ready)"
    )
    world.add(node("b"))
    assert world.run().bound == {"alice/p": "b"}


def test_a_toleration_added_later_counts():
    world = World(node("n", unschedulable=True), pod("alice/p")).run()
    world.change("alice/p", spec={"tolerations": [{"operator": "Exists"}]})
    assert world.run().bound


def test_a_gated_pod_waits_for_its_gates_to_go():
    world = World(node("n"), pod("alice/p", schedulingGates=[{"name": "quota"}])).run()
    assert not world.bound
    world.change("alice/p", spec={"schedulingGates": []})
    assert world.run().bound


def test_the_higher_priority_goes_first():
    world = World(node("n", cpu=1), pod("alice/low", priority=-5), pod("alice/plain"))
    world.add(pod("alice/high", priority=1000))
    assert list(world.run().bound) == ["alice/high"]
    world.delete("alice/high")
    assert list(world.run().bound) == ["alice/plain"]


def test_pods_placed_together_do_not_share_a_host_port():
    world = World(node("a"), node("b"), node("c"), *pods("alice/p", 3, port=80))
    world.add(pod("bob/other", port=80, nodeName="a", **FOREIGN))
    assert world.run().bound == {"bob/other": "a", "alice/p-0": "b", "alice/p-1": "c"}
    assert "3 with host port 80 in use" in world.why("alice/p-2").message
    world.delete("bob/other")
    assert world.run().bound["alice/p-2"] == "a"


def test_a_gang_with_one_host_port_needs_a_node_for_each_member():
    world = World(node("a"), node("b"), *gang("alice/g", 3, port=80)).run(40)
    assert not world.bound
    world.add(node("c"))
    assert sorted(world.run().bound.values()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("one", "other", "share"),
    [
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, True),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "0.0.0.0"}, False),
        ({"protocol": "UDP"}, {"protocol": "TCP"}, True),
    ],
)
def test_a_host_port_belongs_to_an_address_and_a_protocol(one, other, share):
    world = World(node("n"))
    for name, port in {"one": one, "other": other}.items():
        world.add(pod(f"alice/{name}", containers=[container(ports=[{"hostPort": 53, **port}])]))
    assert len(world.run().bound) == 1 + share


@pytest.mark.parametrize(
    ("scope", "repelled"),
    [
        ({}, {"bob"}),
        ({"namespaces": ["alice"]}, {"alice"}),
        ({"namespaceSelector": {}}, {"alice", "bob", "carol"}),
        ({"namespaceSelector": {"matchLabels": {"noisy": "yes"}}}, {"carol"}),
    ],
)
def test_a_running_pods_anti_affinity_keeps_ours_out_of_its_zone(scope, repelled):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "batch"}}, **scope}
    hermit = pod(
        "bob/db", nodeName="a", affinity={"podAntiAffinity": {REQUIRED: [term]}}, **FOREIGN
    )
    world = World(hermit, namespace("carol", labels={"noisy": "yes"}))
    world.add(*(node(name, labels={"zone": "east"}) for name in "ab"))
    world.add(*(pod(f"{user}/p", labels={"app": "batch"}) for user in ("alice", "bob", "carol")))
    world.run()
    assert {key.split("/")[0] for key in world.pods.keys() - world.bound.keys()} == repelled
    world.delete("bob/db")
    assert len(world.run().bound) == 3


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claims"),
        ({"volumes": [{"name": "disk", "iscsi": {"lun": 0}}]}, "volume disk"),
    ],
)
def test_a_constraint_that_is_not_evaluated_keeps_the_pod_waiting(spec, named):
    world = World(node("n"), pod("alice/p", **spec)).run()
    assert not world.bound
    assert world.why("alice/p").code == "unsupported-constraint"
    assert named in world.why("alice/p").message


def test_preferences_and_plain_volumes_are_no_obstacle():
    spread = [{"whenUnsatisfiable": "ScheduleAnyway", "topologyKey": "zone"}]
    volumes = [{"name": "tmp", "emptyDir": {}}, {"name": "token", "projected": {}}]
    world = World(node("n"), pod("alice/p", topologySpreadConstraints=spread, volumes=volumes))
    assert world.run().bound


def test_a_resource_that_no_node_offers_is_named():
    world = World(node("cpu"), pod("alice/p", gpus=1)).run()
    assert world.why("alice/p").message == "no node offers nvidia.com/gpu"
    world.add(node("gpu", gpus=1))
    assert world.run().bound == {"alice/p": "gpu"}


def test_a_placement_is_doubted_once_its_node_has_changed():
    world = World(node("n"), pod("alice/p", cpu=4, port=80))
    ((placed, name),) = world.decide()[0].placements
    assert world.planner.doubt(placed, name) is None
    world.add(pod("bob/other", cpu=5, nodeName="n", **FOREIGN))
    assert world.planner.doubt(placed, name) == "the node is now full"
    world.add(node("n", unschedulable=True))
    assert world.planner.doubt(placed, name) == "the node is now cordoned"
    world.delete("n", kind="Node")
    assert world.planner.doubt(placed, name) == "the node is now deleted"
