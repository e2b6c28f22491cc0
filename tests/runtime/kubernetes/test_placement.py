"""Nodes' labels, pods' selectors and gangs' topology, as the engine is told of them."""

from __future__ import annotations

import pytest

from tests.runtime.kubernetes.manifests import (
    hypernode,
    in_gang,
    node,
    pod,
    pods,
    two_queues,
    volcano_job,
)
from tests.runtime.kubernetes.test_fit import affinity, where
from tests.runtime.kubernetes.world import World

TOGETHER = {"capsched/together": "zone"}
EAST = {"nodeSelector": {"zone": "east"}}


def zones(label="zone", **counts):
    """Nodes east-0, east-1 and so on, with one core each."""
    return [
        node(f"{zone}-{index}", cpu=1, labels={label: zone})
        for zone, count in counts.items()
        for index in range(count)
    ]


def zones_of(world, prefix="alice/g"):
    return sorted(name.split("-")[0] for key, name in world.bound.items() if key.startswith(prefix))


def members(count, notes, minimum=None, **fields):
    return pods("alice/g", count, notes=in_gang("g", minimum or count) | notes, **fields)


@pytest.mark.parametrize(
    ("spec", "selector"),
    [
        (EAST, {"zone": {"east"}}),
        (affinity(where("zone", "In", "east", "west")), {"zone": {"east", "west"}}),
        (affinity(where("zone", "In", "a"), where("zone", "In", "b")), {"zone": {"a", "b"}}),
        (EAST | affinity(where("zone", "In", "east", "west")), {"zone": {"east"}}),
        (EAST | affinity(where("model", "In", "t4")), {"zone": {"east"}, "model": {"t4"}}),
        (EAST | affinity(where("model", "NotIn", "t4")), {"zone": {"east"}}),
        (affinity(where("zone", "In", "east"), where("model", "In", "t4")), {}),
    ],
)
def test_what_only_names_values_becomes_a_selector(spec, selector):
    world = World(node("n", cpu=1), pod("alice/p", cpu=2, **spec)).run()
    (application,) = world.planner.scheduler.applications
    (request,) = application.requests
    assert {label: set(values) for label, values in request.selector.items()} == selector


def test_a_selector_and_an_affinity_that_contradict_match_nothing():
    world = World(
        *zones(east=1, west=1), pod("alice/p", **EAST, **affinity(where("zone", "In", "west")))
    )
    assert not world.run().bound


def test_a_pod_follows_a_change_of_labels():
    world = World(node("n", labels={"zone": "west", "worker": ""}), pod("alice/p", **EAST)).run()
    assert "zone=east" in world.why("alice/p").message

    world.add(node("n", labels={"zone": "east", "worker": ""}))
    assert world.run().bound == {"alice/p": "n"}

    world.add(node("n", labels={"worker": ""}), pod("alice/late", **EAST))
    world.add(pod("alice/any", nodeSelector={"worker": ""}))
    assert world.run().bound == {"alice/p": "n", "alice/any": "n"}


@pytest.mark.parametrize("label", ["zone", "rack", "topology.kubernetes.io/zone"])
def test_a_gang_takes_the_tightest_domain_that_holds_it(label):
    world = World(*zones(label, east=1, north=4, west=2), *members(2, {"capsched/together": label}))
    assert zones_of(world.run()) == ["west", "west"]


def test_together_insists_and_prefer_together_does_not():
    assert not World(*zones(east=2, west=2), *members(3, TOGETHER)).run().bound
    world = World(
        *zones(east=1, north=1, west=2), *members(3, {"capsched/prefer-together": "zone"})
    )
    assert zones_of(world.run())[1:] == ["west", "west"]


def test_a_pod_groups_annotation_overrules_its_pods():
    group, *its_pods = volcano_job("alice/g", 3, "default")
    its_pods[1]["metadata"]["annotations"] |= TOGETHER
    world = World(*zones(east=2, west=2), group, *its_pods)
    assert not world.run().bound

    group["metadata"]["annotations"] = {"capsched/prefer-together": "zone"}
    world.add(group)
    assert len(world.run().bound) == 3


def test_pods_that_contradict_one_another_are_told_so():
    first, second = members(2, TOGETHER)
    second["metadata"]["annotations"]["capsched/together"] = "rack"
    world = World(*zones(east=2), first, second).run()
    assert world.why("alice/g-0").message == (
        "the gang alice/g has both capsched/together: rack and capsched/together: zone"
    )


def test_a_late_member_stays_in_the_zone_also_after_a_restart():
    *early, late = members(3, TOGETHER, minimum=2)
    world = World(*zones(east=2), *early).run()
    world.add(*zones(west=3), late)
    world.restart()
    assert zones_of(world.run()) == ["east", "east"]

    world.add(*zones(east=3))
    assert zones_of(world.run()) == ["east"] * 3


def test_a_gang_that_is_scattered_already_keeps_running():
    world = World(*zones(east=1, west=1), *members(2, {})).run()
    world.change("alice/g-0", metadata={"annotations": in_gang("g", 2) | TOGETHER})
    assert zones_of(world.run(90)) == ["east", "west"]
    assert world.planner.scheduler.queue("default").used.vcores == 2
    assert not world.evictions


def test_reclaim_clears_one_zone():
    world = World(*zones(east=2, west=2), *pods("bob/p", 4, queue="b"), queues=two_queues()).run()
    held = world.bound
    world.add(*members(2, TOGETHER, queue="a"))
    world.run(3).delete(*world.evictions)

    cleared = sorted(held[key].split("-")[0] for key in world.evictions)
    assert cleared in (["east"] * 2, ["west"] * 2)
    assert zones_of(world.run()) == cleared


def switches():
    """spine
    +-- left    east-0, east-1
    +-- right   west-0, west-1
    far         north-0 to north-2, below no spine
    """
    return [
        *zones(east=2, west=2, north=3),
        hypernode("left", 1, "Node", {"regexMatch": {"pattern": "^east"}}),
        hypernode("right", 1, "Node", {"labelMatch": {"matchLabels": {"zone": "west"}}}),
        hypernode("far", 1, "Node", *({"exactMatch": {"name": f"north-{n}"}} for n in range(3))),
        hypernode("spine", 2, "HyperNode", {"regexMatch": {"pattern": "left|right"}}),
    ]


@pytest.mark.parametrize(
    ("count", "wish", "used"),
    [
        (3, {"highestTierAllowed": 1}, {"north"}),
        (4, {"highestTierAllowed": 1}, set()),
        (4, {"highestTierAllowed": 2}, {"east", "west"}),
        (4, {"highestTierName": "level-2"}, {"east", "west"}),
        (3, {"highestTierAllowed": 2}, {"north"}),
        (5, {"highestTierAllowed": 2}, set()),
        (7, {"highestTierAllowed": 3}, {"east", "west", "north"}),
        (3, {"mode": "soft"}, {"north"}),
        (7, {"mode": "soft", "highestTierAllowed": 1}, {"east", "west", "north"}),
        (1, {"highestTierName": "unheard-of"}, set()),
    ],
)
def test_a_network_topology(count, wish, used):
    group, *its_pods = volcano_job("alice/g", count, "default")
    group["spec"]["networkTopology"] = wish
    assert set(zones_of(World(group, *its_pods, *switches()).run())) == used
