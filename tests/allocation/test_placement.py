import gc

import pytest

from capsched import InvalidCall, Resource
from capsched.model.node import Node
from tests.builders import (
    GPU,
    HALVES,
    cluster,
    gib,
    job,
    kinds,
    only,
    record,
    run_until,
    running,
    settle,
    volcano,
)

WORKER = Resource({GPU: 1}, memory="4Gi", vcores=1)


def hosts(app):
    return sorted(container.node for container in app.containers if not container.is_am)


def racks(scheduler, **sizes):
    """Nodes of 1 GiB, so many in each rack, named a1, a2 and so on."""
    for rack, count in sizes.items():
        for number in range(1, count + 1):
            scheduler.add_node(f"{rack}{number}", gib(1), rack=rack)
    return scheduler


def models(scheduler, *names, size=2):
    for name in names:
        scheduler.add_node(name, gib(size), labels={"model": name})
    return scheduler


def selecting(scheduler, count, model, size=1, **submission):
    app = job(scheduler, **submission)
    app.request(gib(size), count, selector={"model": model})
    return app


@pytest.mark.parametrize("min_member", [0, 4])
def test_spread_evens_out_the_nodes_and_pack_fills_one(min_member):
    spread, pack = (cluster(only(), 8, 8, placement=name) for name in ("spread", "pack"))
    assert hosts(running(spread, 4, min_member=min_member)) == ["n1", "n1", "n2", "n2"]
    assert hosts(running(pack, 4, min_member=min_member)) == ["n1"] * 4


def test_a_queue_may_place_in_its_own_way():
    queues = {"a": HALVES["a"], "b": HALVES["b"] | {"placement": "spread"}}
    scheduler = cluster(queues, 8, 8, placement="pack")
    assert hosts(running(scheduler, 2)) == ["n1", "n1"]
    assert hosts(running(scheduler, 2, queue="b")) == ["n2", "n2"]


def test_pack_keeps_work_off_a_node_whose_other_resource_it_would_strand():
    plain = Resource(memory="64Gi", vcores=16)
    scheduler = volcano({"a": {}})
    scheduler.add_node("with", plain + Resource({"example.com/fpga": 2}))
    scheduler.add_node("without", plain)
    assert hosts(running(scheduler, 4, gib(8))) == ["without"] * 4


def test_pack_spares_the_largest_node_for_a_size_that_has_yet_to_come():
    scheduler = volcano({"a": {}})
    scheduler.add_node("large", Resource({GPU: 8}, memory="768Gi", vcores=128))
    scheduler.add_node("usual", Resource({GPU: 8}, memory="384Gi", vcores=96))
    assert hosts(running(scheduler, 2, WORKER)) == ["usual"] * 2


def test_a_selector_follows_the_labels_as_they_change():
    scheduler = models(cluster(only()), "t4", "a100")
    app = selecting(scheduler, 3, ["a100", "h100"])
    settle(scheduler)
    assert app.reason.message == "no node with model=a100|h100 has 1 GiB free"
    scheduler.set_node_labels("t4", {"model": "h100"})
    settle(scheduler)
    assert hosts(app) == ["a100", "a100", "t4"]


def test_a_selector_that_no_node_matches_holds_no_am_and_no_share():
    scheduler = models(cluster(only(minimum_user_limit_percent=10)), "t4", size=10)
    typo = selecting(scheduler, 1, "t5", am=gib(1), user="bob")
    assert running(scheduler, 10).running == 10
    assert (typo.containers, typo.reason.message) == ([], "no node has model=t5")
    models(scheduler, "t5")
    settle(scheduler)
    assert hosts(typo) == ["t5"]


def test_on_a_heartbeat_a_selector_leaves_the_node_to_the_next_request():
    scheduler = models(cluster(only()), "a100", "h100")
    app = selecting(scheduler, 1, "h100")
    app.request(gib(1), selector={"model": "a100"})
    assert [container.node for container in scheduler.node_update("a100")] == ["a100"]


def test_the_member_with_the_fewest_nodes_is_placed_first():
    scheduler = models(cluster(only()), "chief", *map(str, range(40)), size=1)
    gang = job(scheduler, 30, min_member=31)
    gang.request(gib(1), selector={"model": "chief"})
    assert len(settle(scheduler)) == 31


@pytest.mark.parametrize("policy", ["proportional", "reclaim"])
def test_nothing_is_evicted_where_the_claim_may_not_run(policy):
    scheduler = models(cluster(HALVES, preemption={"policy": policy}), "t4", "h100", size=4)
    borrower = running(scheduler, 8, queue="b")
    claim = selecting(scheduler, 2, "h100")
    run_until(scheduler, 1000)
    assert (hosts(claim), borrower.preempted) == (["h100"] * 2, 2)


def test_a_gang_takes_the_tightest_rack_and_later_members_stay_there():
    scheduler = racks(cluster(only()), a=4, b=1, c=3)
    gang = running(scheduler, 2, min_member=2, together="rack")
    gang.request(gib(1), 2)
    settle(scheduler)
    assert (hosts(gang), gang.pending) == (["c1", "c2", "c3"], 1)


def test_a_preference_takes_the_fewest_racks_and_does_not_wait():
    scheduler = racks(cluster(only()), a=4, b=1, c=2, d=3)
    app = running(scheduler, 6, prefer_together="rack")
    assert {name[0] for name in hosts(app)} in ({"a", "c"}, {"a", "d"})


def test_a_gang_that_has_waited_still_takes_the_tightest_rack():
    scheduler = racks(cluster(only()), a=6, b=2)
    first = running(scheduler, 7)
    gang = running(scheduler, 2, min_member=2, together="rack")
    scheduler.finish_application(first)
    settle(scheduler)
    assert hosts(gang) == ["b1", "b2"]


def test_tasks_do_not_follow_their_am_out_of_their_domain():
    scheduler = cluster(only(maximum_am_resource_percent=1), backfill=True)
    scheduler.add_node("a1", Resource(memory="4Gi", vcores=4), rack="a")
    scheduler.add_node("b1", Resource(memory="3Gi", vcores=3), rack="b")
    job(scheduler).request(gib(1), estimate=300, nodes=["a1"])
    running(scheduler, 7, min_member=7)
    gang = job(scheduler, min_member=3, together="rack", am=gib(1))
    gang.request(gib(1), 3, estimate=20)
    settle(scheduler)
    assert len(set(hosts(gang))) == 1


def test_no_task_binds_its_application_to_a_rack_where_another_could_never_run():
    scheduler = racks(cluster(only()), a=2)
    scheduler.add_node("b1", gib(2), rack="b", labels={"model": "h100"})
    busy = selecting(scheduler, 2, "h100")
    settle(scheduler)
    app = job(scheduler, 1, together="rack")
    app.request(gib(1), selector={"model": "h100"})
    settle(scheduler)
    scheduler.finish_application(busy)
    settle(scheduler)
    assert hosts(app) == ["b1", "b1"]


def test_reclaim_clears_a_rack_that_can_hold_the_whole_application():
    scheduler = racks(cluster(HALVES, preemption={"policy": "reclaim"}), a=9, b=1)
    running(scheduler, 10, queue="b")
    app = running(scheduler, 4, together="rack")
    run_until(scheduler, 100)
    assert [name[0] for name in hosts(app)] == ["a"] * 4


def test_a_label_that_no_node_has_is_named():
    app = running(cluster(only(), 4), 1, together="zoen")
    assert app.reason.message == "no node has the label zoen"


def test_a_label_that_nobody_goes_by_leaves_a_reservation_alone():
    scheduler = cluster(only(), 4)
    running(scheduler, 2)
    gang = running(scheduler, 4, min_member=4)
    events = record(scheduler)
    scheduler.set_node_labels("n1", {"note": "noisy"})
    assert kinds(events) == []
    gang.requests[0].update(0)
    assert kinds(events) == ["unreserved"]


def test_what_is_idle_where_no_waiting_container_fits_is_stranded():
    scheduler = cluster(only(), 4, 4, placement="spread")
    running(scheduler, 2)
    assert not scheduler.stranded()
    running(scheduler, 1, gib(4))
    assert scheduler.stranded().memory == 6 * 1024


def test_a_node_that_has_gone_is_forgotten():
    scheduler = cluster(only(), 4, placement="pack")
    running(scheduler, 2, min_member=2)
    for _ in range(50):
        scheduler.add_node("passing-by", gib(1))
        scheduler.remove_node("passing-by")
    gc.collect()
    assert not [x for x in gc.get_objects() if type(x) is Node and x.name == "passing-by"]


@pytest.mark.parametrize("selector", ["h100", {"model": []}, {"model": 8}, {"": "x"}])
def test_a_bad_selector_is_refused(selector):
    with pytest.raises(InvalidCall):
        job(cluster(only(), 4)).request(gib(1), selector=selector)


def test_an_application_cannot_both_insist_and_prefer():
    with pytest.raises(InvalidCall, match="not both"):
        job(cluster(only(), 4), together="rack", prefer_together="rack")
