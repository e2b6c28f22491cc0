"""Gangs start whole, and are completed or undone when they are not."""

from __future__ import annotations

import pytest

from tests.runtime.kubernetes.manifests import (
    gang,
    in_gang,
    job,
    node,
    pod,
    pod_group,
    pods,
    two_queues,
    volcano_job,
)
from tests.runtime.kubernetes.world import World

IN_GROUP = {"scheduling.k8s.io/group-name": "g"}


def test_a_gang_waits_for_its_last_pod_and_then_for_room():
    *first, last = gang("alice/g", 3, cpu=4)
    world = World(node("a"), *first).run()
    assert world.why("alice/g-0").message == "the gang alice/g has 2 of the 3 pods that it needs"
    world.add(last)
    assert not world.run().bound
    world.add(node("b"))
    assert len(world.run().bound) == 3


def test_members_above_the_minimum_start_as_room_allows():
    assert len(World(node("n", cpu=3), *gang("alice/g", 5, minimum=2)).run().bound) == 3


def test_gangs_of_one_name_in_two_namespaces_are_two_gangs():
    notes = in_gang("g", 2)
    assert not World(node("n"), pod("alice/p", notes=notes), pod("bob/p", notes=notes)).run().bound


def test_one_member_that_cannot_be_judged_holds_back_the_gang_and_is_named():
    odd = pod("alice/odd", notes=in_gang("g", 2), resourceClaims=[{"name": "x"}])
    world = World(node("n"), pod("alice/p", notes=in_gang("g", 2)), odd).run()
    assert not world.bound
    assert "odd is left out: capsched does not evaluate" in world.why("alice/p").message


@pytest.mark.parametrize(
    ("notes", "said"),
    [
        ({"capsched/gang": "g"}, "no pod of the gang alice/g has a capsched/min-member annotation"),
        (in_gang("g", "-1"), "capsched/min-member is '-1', not a number of pods"),
        (IN_GROUP, "there is no PodGroup alice/g"),
    ],
)
def test_a_gang_of_unknown_size_waits(notes, said):
    assert World(node("n"), pod("alice/p", notes=notes)).run().why("alice/p").message == said


def test_a_pod_group_gives_the_minimum_and_the_queue_and_may_change():
    world = World(node("n"), *pods("alice/p", 2, notes=IN_GROUP), queues=two_queues()).run()
    world.add(pod_group("alice/g", 3, queue="b"))
    assert not world.run().bound
    world.add(pod_group("alice/g", 2, queue="b"))
    assert len(world.run().bound) == 2
    world.delete("alice/g", kind="PodGroup")
    assert world.run().planner.scheduler.queue("b").used.vcores == 2


@pytest.mark.parametrize("part", ["notes", "labels"])
def test_the_minimum_includes_each_tasks_minimum(part):
    def task(name, count):
        fields = {"notes": IN_GROUP, "labels": {}}
        fields[part] = fields[part] | {"volcano.sh/task-spec": name}
        return pods(f"alice/{name}", count, **fields)

    group = pod_group("alice/g", 3, minTaskMember={"ps": 1, "worker": 2})
    world = World(node("n", cpu=3), group, *task("worker", 4)).run()
    assert world.why("alice/worker-0").message.endswith("too few pods of the task ps")
    world.add(*task("ps", 1))
    assert set(world.run().bound) == {"alice/ps-0", "alice/worker-0", "alice/worker-1"}


def test_a_pod_group_with_subgroups_waits():
    group = pod_group("alice/g", 1, subGroupPolicy=[{"name": "x"}])
    world = World(node("n"), group, pod("alice/p", notes=IN_GROUP))
    assert world.run().why("alice/p").code == "unsupported-constraint"


def test_a_gang_found_partly_bound_is_completed_before_older_pods():
    world = World(node("n", cpu=4), *pods("bob/older", 4), *gang("alice/g", 4))
    world.change("alice/g-0", spec={"nodeName": "n"})
    world.restart()
    assert world.run().by_namespace == {"alice": 4}


def test_a_failed_binding_is_tried_again():
    world = World(node("n"), *gang("alice/g", 3))
    world.refusing.add("alice/g-2")
    assert len(world.run().bound) == 2
    assert world.why("alice/g-2").message == "binding to n failed: refused"
    world.refusing.clear()
    assert len(world.run(120).bound) == 3
    assert not world.evictions


def test_a_gang_that_cannot_be_completed_is_undone():
    world = World(node("n"), *gang("alice/g", 3), gang_timeout=30)
    world.refusing.add("alice/g-2")
    assert not world.run(30).evictions
    assert world.run(10).evictions == ["alice/g-0", "alice/g-1"]


def test_a_gang_that_loses_a_member_while_being_bound_is_undone():
    world = World(node("n"), *gang("alice/g", 2), gang_timeout=5)
    world.decide()
    world.change("alice/g-0", spec={"nodeName": "n"})
    world.delete("alice/g-1")
    assert world.run(10).evictions == ["alice/g-0"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_gang_that_is_finishing_is_left_alone(restart):
    world = World(node("n"), *gang("alice/g", 3)).run()
    world.end("alice/g-0")
    world.delete("alice/g-0", "alice/g-1")
    if restart:
        world.restart()
    assert not world.run(200).evictions


@pytest.mark.parametrize("restart", [False, True])
def test_members_that_succeeded_still_count_and_those_that_failed_are_replaced(restart):
    world = World(node("n"), *gang("alice/g", 3)).run()
    world.end("alice/g-0")
    world.end("alice/g-1", "Failed")
    world.end("alice/g-2", "Failed")
    if restart:
        world.restart()
    world.add(pod("alice/again-1", notes=in_gang("g", 3)))
    assert not world.run().bound
    world.add(pod("alice/again-2", notes=in_gang("g", 3)))
    assert len(world.run().bound) == 2


def test_terminating_members_do_not_make_up_the_minimum_for_their_replacements():
    world = World(node("n", cpu=4), *gang("alice/g", 3)).run()
    for index in range(3):
        world.terminate(f"alice/g-{index}")
    world.add(*pods("alice/again", 3, notes=in_gang("g", 3)))
    assert len(world.run().bound) == 3
    world.delete("alice/g-0", "alice/g-1")
    assert len(world.run().bound) == 4


def test_losing_a_node_does_not_free_the_room_of_the_gangs_other_pods():
    world = World(node("a"), node("b"), *volcano_job("alice/g", 2, "default", cpu=8)).run()
    world.delete("a", kind="Node")
    world.add(pod("bob/p"))
    assert "bob/p" not in world.run().bound


def made_by(owner, manifests):
    """The world must have the owner."""
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    for manifest in manifests:
        manifest["metadata"]["ownerReferences"] = [reference]
    return manifests


def test_a_pod_waits_until_its_controller_has_been_seen_and_may_be_in_a_gang_by_it():
    owner = job("alice/j", 3, notes={"scheduling.volcano.sh/group-min-member": "3"})
    world = World(node("n", cpu=2), owner)
    world.delete("alice/j", kind="Job")
    uid = owner["metadata"]["uid"]
    world.add(*made_by(owner, pods("alice/j", 3)))
    assert world.run().why("alice/j-0").message == "there is no Job alice/j"
    world.objects["Job", "alice/j"] = owner
    world.add(owner)
    assert not world.run().bound
    assert world.planner.scheduler.applications[0].name == f"alice/podgroup-{uid}"


def test_the_pod_group_that_volcano_makes_for_any_pod_does_not_break_up_a_gang():
    world = World(node("n", cpu=2), *gang("alice/g", 3))
    for key, each in world.pods.items():
        name = f"podgroup-{each.metadata.uid}"
        notes = each.metadata.annotations | {"scheduling.k8s.io/group-name": name}
        world.add(pod_group(f"alice/{name}", 1))
        world.change(key, metadata={"annotations": notes})
    assert not world.run().bound


@pytest.mark.parametrize("has_controllers", [False, True])
def test_an_earlier_run_under_the_same_name_does_not_count(has_controllers):
    world = World(node("n", cpu=3))

    def run(name):
        members = pods(f"alice/{name}", 3, notes=in_gang("g", 3))
        if has_controllers:
            world.add(owner := job(f"alice/{name}", 3))
            made_by(owner, members)
        world.add(*members)
        return world.run()

    for key in run("first").bound:
        world.end(key)
    world.add(pod("bob/p"))
    assert world.run().by_namespace == run("second").by_namespace == {"bob": 1}


def with_a_rival():
    world = World(node("n", cpu=3), *gang("alice/g", 3, queue="a"), queues=no_reclaim()).run()
    world.add(pod("bob/rival", queue="b"))
    return world.run()


def no_reclaim():
    return {key: value for key, value in two_queues().items() if key != "preemption"}


@pytest.mark.parametrize("how", ["fails", "is deleted", "terminates"])
def test_a_lost_members_place_is_kept_for_its_replacement(how):
    world, again = with_a_rival(), pod("alice/again", queue="a", notes=in_gang("g", 3))
    if how == "terminates":
        world.terminate("alice/g-0")
        world.add(again)
        world.run()
    if how == "fails":
        world.end("alice/g-0", "Failed")
        world.run()
    world.delete("alice/g-0")
    assert "bob/rival" not in world.run(50).bound
    if how != "terminates":
        world.add(again)
    assert world.run().by_namespace == {"alice": 3}


def test_a_place_is_kept_only_until_the_gang_timeout_or_the_gangs_end():
    world = with_a_rival()
    world.delete("alice/g-0")
    assert "bob/rival" in world.run(63).bound
    world = with_a_rival()
    world.delete("alice/g-0", "alice/g-1")
    world.run().end("alice/g-2")
    assert "bob/rival" in world.run().bound
