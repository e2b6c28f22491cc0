"""Affinity, anti-affinity and spread. The judge reads only manifests, and counts from scratch."""

from __future__ import annotations

import random
from collections import Counter

import pytest

from capsched.runtime.kubernetes.decisions.orders import Bind
from capsched.runtime.kubernetes.decisions.peers import Census
from tests.runtime.kubernetes.manifests import (
    HOST,
    away,
    gang,
    in_gang,
    near,
    node,
    pod,
    pods,
    rather,
    spread,
    two_queues,
)
from tests.runtime.kubernetes.world import World

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PACKING = {"placement": "pack", "backfill": True, "queues": {"default": {"capacity": 100}}}
X = {"labels": {"app": "x"}}


def zones(cpu=4, **counts):
    names = [(zone, f"{zone}-{index}") for zone, n in counts.items() for index in range(n)]
    return [node(name, cpu=cpu, labels={"zone": zone}) for zone, name in names]


def by_zone(world, prefix="alice/"):
    return Counter(n.split("-")[0] for key, n in world.bound.items() if key.startswith(prefix))


def test_a_gang_with_a_pod_on_each_node_of_one_zone_takes_the_zone_that_has_enough_nodes():
    members = gang("alice/g", 3, affinity=near("zone", "x") | away(HOST, "x"), **X)
    world = World(*zones(east=2, north=1, west=3), *members, queues=PACKING).run()
    assert sorted(world.bound.values()) == ["west-0", "west-1", "west-2"]


def test_workers_that_want_their_launcher_start_with_it():
    workers = pods("alice/worker", 2, cpu=4, notes=in_gang("g", 3), affinity=near("zone", "x"))
    launcher = pod("alice/launcher", notes=in_gang("g", 3), **X)
    assert by_zone(World(*zones(east=2, west=3), *workers, launcher).run()) == {"west": 3}


def test_a_gang_that_cannot_be_spread_waits_whole_and_says_so():
    members = gang("alice/g", 4, cpu=4, topologySpreadConstraints=spread("zone", "x"), **X)
    world = World(*zones(east=3, west=1), *members).run(40)
    assert "no free nodes suit all of the gang's pods" in world.why("alice/g-0").message
    world.add(*zones(west=2))
    assert by_zone(world.run(2)) == {"east": 2, "west": 2}


def test_members_above_the_minimum_wait_alone():
    members = gang("alice/g", 4, minimum=2, affinity=away(HOST, "x"), **X)
    assert len(World(*zones(east=3), *members, queues=PACKING).run().bound) == 3


@pytest.mark.parametrize(
    ("fields", "started"),
    [
        ({}, 2),
        ({"nodeTaintsPolicy": "Honor"}, 4),
        ({"nodeTaintsPolicy": "Honor", "minDomains": 3}, 2),
    ],
)
def test_which_domains_a_spread_counts(fields, started):
    closed = node("closed", labels={"zone": "north"}, unschedulable=True)
    rule = spread("zone", "x", **fields)
    world = World(closed, *zones(east=1, west=1))
    world.add(*pods("alice/p", 4, topologySpreadConstraints=rule, **X))
    assert len(world.run().bound) == started


def test_a_preference_gives_way_when_room_is_short():
    shy = pods("alice/p", 3, cpu=2, affinity=rather("podAntiAffinity", HOST, "x"), **X)
    world = World(*zones(east=2), *shy, queues=PACKING).run()
    assert sorted(Counter(world.bound.values()).values()) == [1, 2]


def test_reclaim_for_a_gang_that_needs_two_nodes_evicts_nobody_in_vain():
    world = World(*zones(east=2), *pods("bob/p", 8, queue="b"), queues=two_queues()).run()
    held = world.bound
    world.add(*gang("alice/g", 2, cpu=2, queue="a", affinity=away(HOST, "x"), **X))
    world.run(5).delete(*world.evictions)
    assert by_zone(world.run(60)) == {"east": 2}
    assert Counter(map(held.get, world.evictions)) == {"east-0": 2, "east-1": 2}


class Judge:
    """kube-scheduler's filters, as Kubernetes' documentation gives them."""

    def __init__(self, world):
        self.world = world

    def pod(self, key):
        return self.world.objects["Pod", key]

    def domain(self, name, rule):
        return self.world.objects["Node", name]["metadata"]["labels"].get(rule["topologyKey"])

    def matches(self, key, rule):
        return self.pod(key)["metadata"]["labels"] == rule["labelSelector"]["matchLabels"]

    def rules(self, key, side):
        return self.pod(key)["spec"].get("affinity", {}).get(side, {}).get(REQUIRED, [])

    def beside(self, name, rule, where):
        own = self.domain(name, rule)
        return sum(self.matches(k, rule) and self.domain(n, rule) == own for k, n in where.items())

    def allows(self, key, name, where):
        if sum(n == name for n in where.values()) >= 3:
            return False
        for rule in self.rules(key, "podAffinity"):
            is_first = self.matches(key, rule) and not any(self.matches(k, rule) for k in where)
            if not (is_first or self.beside(name, rule, where)):
                return False
        for rule in self.pod(key)["spec"].get("topologySpreadConstraints", []):
            names = [each for kind, each in self.world.objects if kind == "Node"]
            least = min(self.beside(each, rule, where) for each in names)
            if self.beside(name, rule, where) + self.matches(key, rule) - least > 1:
                return False
        return not any(
            self.beside(name, rule, where) for rule in self.rules(key, "podAntiAffinity")
        ) and not any(
            self.beside(there, rule, {key: name})
            for other, there in where.items()
            for rule in self.rules(other, "podAntiAffinity")
        )


def play(seed):
    choice = random.Random(seed).choice
    queues = PACKING | {"placement": choice(["pack", "spread"])}
    world = World(*zones(3, east=1, north=2, west=3), queues=queues, gang_timeout=1)
    judge = Judge(world)
    for serial in range(14):
        key, app = choice([HOST, "zone"]), choice("xyz")
        rules = [{"affinity": side(key, app)} for side in (near, away)]
        rules += [{"topologySpreadConstraints": spread(key, app)}, {}]
        rules += [{"affinity": rather(choice(["podAffinity", "podAntiAffinity"]), key, app)}]
        make, labels = choice([pods, pods, gang]), {"app": choice([app, app, "x"])}
        world.add(*make(f"alice/j{serial}", choice([1, 2, 4]), labels=labels, **choice(rules)))
        if world.bound and choice([True, False]):
            job = choice(sorted(world.bound)).rpartition("-")[0]
            world.delete(*(key for key in world.pods if key.startswith(f"{job}-")))
        for order in world.decide(2):
            assert isinstance(order, Bind)
            where = world.bound
            minimum = order.placements[0][0].metadata.annotations.get("capsched/min-member", 1)
            assert len(order.placements) == int(minimum)
            for placed, name in order.placements:
                assert judge.allows(placed.key, name, where), (placed.key, name)
                where[placed.key] = name
            world.carry_out(order)
        kept = {name for each in world.planner.scheduler.reservations() for name in each.nodes}
        free, where = {n.name for n in world.planner.scheduler.nodes()} - kept, world.bound
        for key, each in world.pods.items():
            if key not in where and not each.metadata.annotations:
                assert not any(judge.allows(key, name, where) for name in free), key


@pytest.mark.parametrize("seed", range(25))
def test_every_binding_keeps_the_rules_and_no_pod_waits_that_a_node_would_take(seed):
    play(seed)


def test_the_judge_sees_a_count_that_is_not_kept_up(monkeypatch):
    monkeypatch.setattr(Census, "note", lambda *_: False)
    with pytest.raises(AssertionError):
        any(map(play, range(25)))


def test_members_share_a_request_until_an_anti_affinity_tells_them_apart():
    members = gang("alice/g", 3, cpu=2)
    for index, member in enumerate(members):
        member["metadata"]["labels"] = {"index": str(index)}
    world = World(node("a", cpu=4), *members).run()
    (application,) = world.planner.scheduler.applications
    assert [request.pending for request in application.requests] == [3]

    shunning = away(HOST, "_")
    shunning["podAntiAffinity"][REQUIRED][0]["labelSelector"] = {"matchLabels": {"index": "0"}}
    theirs = {"schedulerName": "other", "nodeName": "a", "affinity": shunning}
    world.add(pod("alice/shy", cpu=None, **theirs), node("b", cpu=2))
    assert world.run().bound == {
        "alice/shy": "a",
        "alice/g-0": "b",
        "alice/g-1": "a",
        "alice/g-2": "a",
    }
