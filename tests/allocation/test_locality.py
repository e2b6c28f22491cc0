"""Heartbeats, preferred places and how long a request holds out for them."""

import pytest

from capsched import Resource
from tests.builders import cluster, gib, job, only, settle


def racked(**settings):
    """n1 to n3 in rack /r1, and n4 to n6 in /r2."""
    scheduler = cluster(only(), **settings)
    for number in range(6):
        scheduler.add_node(f"n{number + 1}", gib(4), rack=f"/r{number // 3 + 1}")
    return scheduler


def heartbeats_until_placed(scheduler, node):
    return next((beat for beat in range(1, 50) if scheduler.node_update(node)), None)


@pytest.mark.parametrize(("most", "placed"), [(1, 1), (3, 3)])
def test_a_heartbeat_places_few_containers_that_could_run_anywhere(most, placed):
    scheduler = racked(per_node_heartbeat={"maximum-offswitch-assignments": most})
    job(scheduler, 10)
    assert len(scheduler.node_update("n1")) == placed


def test_the_heartbeat_that_starts_an_am_starts_none_of_its_tasks():
    scheduler = racked(per_node_heartbeat={"maximum-offswitch-assignments": 3})
    job(scheduler, 10, am=gib(1))
    assert [container.is_am for container in scheduler.node_update("n1")] == [True]
    scheduler.validate()
    assert len(scheduler.node_update("n1")) == 3


@pytest.mark.parametrize(("multiple", "placed"), [(True, 4), (False, 1)])
def test_a_heartbeat_fills_a_node_that_was_asked_for(multiple, placed):
    scheduler = racked(per_node_heartbeat={"multiple-assignments-enabled": multiple})
    job(scheduler).request(gib(1), 10, nodes=["n1"])
    assert len(scheduler.node_update("n1")) == placed


@pytest.mark.parametrize(("node", "heartbeats"), [("n1", 1), ("n2", 3), ("n4", 6)])
def test_a_request_settles_for_its_rack_and_then_for_any_node(node, heartbeats):
    scheduler = racked(node_locality_delay=2, rack_locality_additional_delay=3)
    job(scheduler).request(gib(1), nodes=["n1"])
    assert heartbeats_until_placed(scheduler, node) == heartbeats


def test_the_delay_is_at_most_one_heartbeat_for_each_node():
    scheduler = racked(node_locality_delay=40, rack_locality_additional_delay=0)
    job(scheduler).request(gib(1), nodes=["n1"])
    assert heartbeats_until_placed(scheduler, "n2") == 7


def test_by_default_the_wait_for_other_racks_grows_with_the_request():
    scheduler = racked()
    job(scheduler).request(gib(1), 10, nodes=["n1"])  # 10 × 2 places / 6 nodes = 3.3
    assert heartbeats_until_placed(scheduler, "n4") == 4


def test_a_strict_request_never_settles_for_less():
    scheduler = racked(node_locality_delay=0)
    app = job(scheduler)
    app.request(gib(1), 5, nodes=["n1"], relax_locality=False)
    assert heartbeats_until_placed(scheduler, "n2") is None
    assert [container.node for container in settle(scheduler)] == ["n1"] * 4
    assert app.reason.code == "no-room"


def test_a_strict_request_gets_a_node_that_joins_after_it():
    scheduler = racked()
    job(scheduler).request(gib(1), nodes=["late"], relax_locality=False)
    scheduler.add_node("late", gib(1), rack="/new")
    assert [container.node for container in scheduler.node_update("late")] == ["late"]


def test_schedule_takes_the_node_then_its_rack_then_the_rest_without_delay():
    scheduler = racked()
    job(scheduler).request(gib(4), 4, nodes=["n5"])
    first, *in_rack, last = (container.node for container in settle(scheduler))
    assert (first, sorted(in_rack), scheduler.node(last).rack) == ("n5", ["n4", "n6"], "/r1")


def test_a_count_limits_how_many_go_to_a_place():
    scheduler = racked()
    job(scheduler).request(gib(1), 3, nodes={"n2": 1, "n6": 2}, relax_locality=False)
    assert sorted(container.node for container in settle(scheduler)) == ["n2", "n6", "n6"]


def test_a_blacklist_keeps_tasks_off_nodes_and_racks_until_it_is_lifted():
    scheduler = racked()
    app = job(scheduler, 6, gib(4))
    app.blacklist(add=["/r1", "n4"])
    assert scheduler.node_update("n1") == []
    assert {container.node for container in settle(scheduler)} == {"n5", "n6"}
    app.blacklist(remove=["n4"])
    assert [container.node for container in settle(scheduler)] == ["n4"]


def test_a_blacklist_binds_only_its_own_application():
    scheduler = cluster(only(), 4)
    picky, other = job(scheduler, 1), job(scheduler, 1)
    picky.blacklist(add=["n1"])
    assert [container.application for container in settle(scheduler)] == [other]
    assert picky.reason.code == "no-room"


def test_a_node_filter_that_fails_refuses_that_node(caplog):
    scheduler = cluster(only(), 1, 1, 1)
    job(scheduler).request(gib(1), 3, node_filter={"n1": False, "n3": True}.__getitem__)
    assert [container.node for container in settle(scheduler)] == ["n3"]
    assert "node_filter failed on node n2" in caplog.text


def test_a_node_filter_cannot_change_the_scheduler(caplog):
    scheduler = cluster(only(), 1)
    job(scheduler).request(gib(1), node_filter=scheduler.remove_node)
    assert (settle(scheduler), len(scheduler.nodes())) == ([], 1)
    assert "must not change the scheduler" in caplog.text


def test_an_unlimited_heartbeat_outlasts_a_proposal_that_fails_but_still_ends():
    leaves = {"x": {"capacity": 50, "maximum-capacity": 50}, "y": {"capacity": 50}}
    queues = {
        "a": {"capacity": 50},
        "b": {"capacity": 50, "maximum-capacity": 50, "queues": leaves},
    }
    unlimited = {"maximum-container-assignments": -1}
    scheduler = cluster(queues, resource_calculator="dominant", per_node_heartbeat=unlimited)
    for number in "12":
        scheduler.add_node(f"n{number}", Resource(memory="8Gi", vcores=8), rack=f"/r{number}")
    job(scheduler, 1, gib(7), queue="y")
    scheduler.node_update("n2")
    job(scheduler, queue="x").request(gib(2), nodes=["n1"])  # within x's maximum, but not b's
    patient = job(scheduler)
    patient.request(gib(1), 2, nodes=["n2"])
    assert scheduler.node_update("n1") == list(patient.containers) != []
    scheduler.finish_application(patient)
    assert scheduler.node_update("n1") == []  # Hadoop never returns from this one
