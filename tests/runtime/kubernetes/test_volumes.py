"""Where a pod's volumes let it run, and which volumes its claims are promised."""

from __future__ import annotations

import pytest

from tests.runtime.kubernetes.manifests import (
    attach_limit,
    claim,
    gang,
    mounting,
    node,
    pod,
    pods,
    storage_class,
    volume,
)
from tests.runtime.kubernetes.world import World

ZONE, BETA_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"


def bound(name, mode="ReadWriteOnce", **fields):
    its_claim = claim(f"alice/{name}", "disks", mode=mode, volumeName=name)
    return volume(name, "disks", mode=mode, **fields), its_claim | {"status": {"phase": "Bound"}}


def available(*arguments, **fields):
    return volume(*arguments, **fields) | {"status": {"phase": "Available"}}


def user_of(*claims):
    return pod(f"alice/{claims[0]}", volumes=mounting(*claims))


@pytest.mark.parametrize(
    ("reach", "label"),
    [
        ({"on": "b"}, ZONE),
        ({"labels": {ZONE: "north__west"}}, ZONE),
        ({"labels": {BETA_ZONE: "west"}}, BETA_ZONE),
        ({"labels": {BETA_ZONE: "west"}}, ZONE),
    ],
)
def test_a_pod_goes_where_its_volume_is(reach, label):
    nodes = node("a", labels={label: "east"}), node("b", labels={label: "west"})
    assert World(*nodes, *bound("v", **reach), user_of("v")).run().bound == {"alice/v": "b"}


def test_a_claim_of_a_class_that_binds_at_once_is_waited_for():
    kind = storage_class("disks", "disks.test", volumeBindingMode="Immediate")
    world = World(node("n"), kind, claim("alice/v", "disks"), user_of("v")).run()
    assert world.why("alice/v").code == "unbound-volume"
    world.add(*bound("v"))
    assert world.run().bound


def test_only_one_pod_at_a_time_gets_a_read_write_once_pod_claim():
    users = pods("alice/p", 2, volumes=mounting("v"))
    world = World(node("a"), node("b"), *bound("v", "ReadWriteOncePod"), *users).run()
    assert "ReadWriteOncePod" in world.why("alice/p-1").message
    world.delete("alice/p-0")
    assert list(world.run().bound) == ["alice/p-1"]


def test_a_volume_counts_once_towards_the_limit_whoever_uses_it():
    world = World(node("n"), attach_limit("n", 2), *bound("x"), *bound("y"), *bound("z"))
    world.add(pod("alice/other", volumes=mounting("x"), nodeName="n", schedulerName="other"))
    world.add(user_of("x", "y"), user_of("y"), user_of("z"))
    assert world.run().pods.keys() - world.bound.keys() == {"alice/z"}


def test_each_claim_is_promised_the_smallest_volume_that_suits_it_and_no_other_has():
    world = World(node("n"), storage_class("local"), available("foreign", "other", "2Gi"))
    world.add(available("readonly", "local", "2Gi", "ReadOnlyMany"))
    world.add(*(available(f"v{size}", "local", f"{size}Gi", on="n") for size in (1, 9, 3, 2)))
    for name in "wxyz":
        world.add(claim(f"alice/{name}", "local", "2Gi"), user_of(name))
    assert [each.volume.key for each in world.run().promises] == ["v2", "v3", "v9"]
    assert "1 with no volume for alice/z" in world.why("alice/z").message


def test_a_volume_is_made_only_where_its_driver_reports_room():
    def room(zone, size):
        head = {"kind": "CSIStorageCapacity", "metadata": {"name": zone}, "capacity": size}
        return head | {"storageClassName": "disks", "nodeTopology": {"matchLabels": {ZONE: zone}}}

    world = World(*(node(zone, labels={ZONE: zone}) for zone in ("east", "north", "west")))
    world.add(storage_class("disks", "disks.test"), room("east", "1Gi"), room("west", "1Ti"))
    world.add(claim("alice/v", "disks", "2Gi"), user_of("v"))
    assert world.run().bound == {"alice/v": "west"}


@pytest.mark.parametrize(("mode", "count"), [("ReadWriteMany", 2), ("ReadWriteOnce", 0)])
def test_a_gang_on_several_nodes_can_share_only_a_new_volume_that_allows_it(mode, count):
    world = World(node("a"), node("b"), storage_class("disks", "disks.test"))
    world.add(claim("alice/v", "disks", mode=mode))
    world.add(*gang("alice/g", 2, cpu=8, volumes=mounting("v")))
    assert (len(world.run().bound), len(world.promises)) == (count, count // 2)
