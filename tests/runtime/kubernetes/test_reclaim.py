"""Reclaim evicts only what is of use, and counts room as free only once a pod is gone."""

from __future__ import annotations

import pytest

from capsched.runtime.kubernetes.decisions.budgets import objections
from tests.runtime.kubernetes.manifests import budget, gang, node, pod, pods, two_queues
from tests.runtime.kubernetes.world import World, decoded


def full_of(*borrowers, queues=None):
    nodes = [node(name, cpu=2) for name in ("n1", "n2")]
    return World(*nodes, *borrowers, queues=queues or two_queues()).run()


def test_the_claimant_waits_for_the_victim_to_be_gone_and_nobody_else_gets_its_room():
    world = full_of(*pods("alice/p", 4, queue="a"))
    world.add(pod("bob/claimant", queue="b"))
    (victim,) = world.run(600).evictions
    assert "bob/claimant" not in world.bound
    world.add(pod("alice/replacement", queue="a"))
    world.delete(victim)
    assert world.run(60).by_namespace == {"alice": 3, "bob": 1}
    assert world.evictions == [victim]


def test_a_restart_evicts_nobody_in_the_place_of_a_terminating_pod():
    world = full_of(*pods("alice/p", 4, queue="a"))
    world.add(pod("bob/claimant", queue="b"))
    world.run(5).restart()
    assert len(world.run(60).evictions) == 1


@pytest.mark.parametrize("wanted", ["n1", "n2"])
def test_victims_are_taken_only_where_the_claimant_may_run(wanted):
    world = full_of(*pods("alice/p", 4, queue="a"))
    world.add(pod("bob/claimant", queue="b", nodeSelector={"kubernetes.io/hostname": wanted}))
    assert [world.bound[victim] for victim in world.run(5).evictions] == [wanted]


def test_nobody_is_evicted_for_a_pod_that_may_run_nowhere():
    world = full_of(*pods("alice/p", 4, queue="a"))
    world.add(pod("bob/claimant", queue="b", nodeSelector={"zone": "moon"}))
    assert not world.run(60).evictions


def test_nobody_is_evicted_for_a_pod_that_never_preempts():
    world = full_of(*pods("alice/p", 4, queue="a"))
    world.add(pod("bob/patient", queue="b", preemptionPolicy="Never"))
    assert not world.run(60).evictions


def test_a_gang_with_one_host_port_reclaims_room_on_a_node_for_each_member():
    world = full_of(*pods("alice/p", 2, queue="a", nodeName="n2"), pod("alice/q", queue="a"))
    world.add(*gang("bob/g", 2, queue="b", cpu="500m", port=80))
    (victim,) = world.run(5).evictions
    world.delete(victim)
    assert {world.run().bound[f"bob/g-{index}"] for index in range(2)} == {"n1", "n2"}


def test_a_gang_goes_whole():
    world = full_of(*gang("alice/g", 4, queue="a"))
    world.add(pod("bob/claimant", queue="b"))
    assert len(world.run(5).evictions) == 4


def test_a_refusal_is_planned_around_and_tried_again_later():
    world = full_of(*pods("alice/p", 4, queue="a"))
    world.refusing = {"alice/p-0", "alice/p-2", "alice/p-3"}
    world.add(pod("bob/first", queue="b"))
    assert world.run(5).evictions == ["alice/p-1"]
    world.add(pod("bob/second", queue="b"))
    assert len(world.run(5).evictions) == 1
    world.refusing.clear()
    assert len(world.run(40).evictions) == 2


@pytest.mark.parametrize(
    "shield",
    [
        {"notes": {"volcano.sh/preemptable": "false"}},
        {"labels": {"volcano.sh/preemptable": "nonsense"}},
        {"priorityClassName": "system-node-critical"},
    ],
)
def test_some_pods_are_never_victims(shield):
    world = full_of(*pods("alice/p", 4, queue="a", **shield))
    world.add(pod("bob/claimant", queue="b"))
    assert not world.run(60).evictions


def test_a_pod_that_is_not_bound_yet_is_no_victim():
    world = World(node("n", cpu=2), *pods("alice/p", 2, queue="a"), queues=two_queues())
    assert len(world.decide()) == 2
    world.add(pod("bob/claimant", queue="b"))
    assert not world.run(60).evictions


def test_observe_only_logs_and_evicts_nobody(caplog):
    caplog.set_level("INFO")
    queues = two_queues() | {"preemption": {"policy": "reclaim", "observe-only": True}}
    world = full_of(*pods("alice/p", 4, queue="a"), queues=queues)
    world.add(pod("bob/claimant", queue="b"))
    assert not world.run(60).evictions
    assert "would evict alice/p-3 for bob/claimant" in caplog.text


def test_a_budget_is_weighed_against_all_of_a_plans_victims():
    def member(key, ready="True", app="db"):
        manifest = pod(key, labels={"app": app})
        manifest["metadata"]["uid"] = key
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
        return decoded(manifest | {"status": status})

    status = {"disruptionsAllowed": 1, "currentHealthy": 3, "desiredHealthy": 2}
    allows_one = decoded(budget("alice/db", {"app": "db"}) | {"status": status})
    first, second, bystander = member("alice/0"), member("alice/1"), member("alice/2")
    free = [member("bob/0"), member("alice/web", app="web"), member("alice/sick", ready="False")]
    assert not list(objections([first, *free], [allows_one]))
    (overdraft,) = objections([first, second], [allows_one])
    assert [*filter(overdraft.spares, [first, second, bystander, *free])] == [second, bystander]


def test_a_restart_does_not_make_pods_young_again():
    queues = two_queues()
    queues["queues"]["a"]["minimum-run-time"] = "10m"
    world = full_of(*pods("alice/p", 4, queue="a"), queues=queues)
    world.decide(500)
    world.restart()
    world.add(pod("bob/claimant", queue="b"))
    assert not world.run(90).evictions
    assert world.run(20).evictions
