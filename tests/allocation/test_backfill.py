"""Room that is kept for the first in line, and to whom it is lent."""

import pytest

from capsched import InvalidCall, Resource
from tests.builders import (
    GPU,
    HALVES,
    cluster,
    finish,
    gib,
    gpus,
    job,
    only,
    run_until,
    running,
    settle,
    volcano,
    with_nodes,
)


def gang(scheduler, members, estimate, size=None, **submission):
    return running(scheduler, members, size, min_member=members, estimate=estimate, **submission)


def wide_one_waits(queues=None, **settings):
    """Six of ten nodes are taken until 1,000 s, and a gang of nine waits."""
    scheduler = cluster(queues or only(), *[1] * 10, **{"backfill": True, **settings})
    first = gang(scheduler, 6, 1000)
    return scheduler, first, gang(scheduler, 9, 500, name="wide")


def test_a_reservation_says_for_whom_where_and_until_when():
    scheduler, _, wide = wide_one_waits()
    (reservation,) = scheduler.reservations()
    assert (reservation.application, reservation.expected_start) == (wide, 1000)
    assert (reservation.resource, list(reservation.nodes.values())) == (9 * gib(1), [gib(1)] * 9)
    kept = {node.name for node in scheduler.nodes() if node.reserved_for == "wide"}
    assert kept == set(reservation.nodes)


def test_a_reservation_is_charged_to_nobody():
    queue = wide_one_waits()[0].queue("a")
    assert (queue.used, queue.reserved) == (6 * gib(1), Resource())


def test_nothing_is_reserved_until_something_else_could_take_the_room():
    scheduler = cluster(only(), 4)
    running(scheduler, 1, gib(3))
    large = running(scheduler, 1, gib(2))
    assert scheduler.reservations() == []
    assert running(scheduler, 1).running == 0
    assert [each.application for each in scheduler.reservations()] == [large]


@pytest.mark.parametrize(("estimate", "started"), [(1000, 4), (1001, 1)])
def test_kept_room_is_lent_only_to_what_ends_in_time(estimate, started):
    scheduler, _, _ = wide_one_waits()
    assert running(scheduler, 5, estimate=estimate).running == started  # one node is not kept


def test_without_backfill_kept_room_is_lent_to_nobody():
    scheduler, _, _ = wide_one_waits(backfill=False)
    assert gang(scheduler, 2, 1).running == 0


def test_whoever_is_kept_out_is_told_for_whom():
    scheduler, first, wide = wide_one_waits()
    later = gang(scheduler, 2, 2000)
    assert "kept for wide" in later.reason.message
    finish(scheduler, first, at=1000)
    assert (wide.running, later.running) == (9, 0)


def test_what_was_kept_out_starts_as_soon_as_the_reservation_goes():
    scheduler, _, wide = wide_one_waits()
    later = gang(scheduler, 4, 2000)
    scheduler.kill_application(wide)
    assert settle(scheduler) == later.containers != []


@pytest.mark.parametrize(("order", "starts"), [("arrival", [4, 0]), ("shortest-first", [0, 4])])
def test_the_order_of_backfill(order, starts):
    scheduler, _, _ = wide_one_waits(backfill_order=order)
    later = [job(scheduler, 4, min_member=4, estimate=seconds) for seconds in (900, 100)]
    settle(scheduler)
    assert [app.running for app in later] == starts


@pytest.mark.parametrize(
    ("source", "estimate", "started"),
    [("estimate", 5000, 0), ("history", 5000, 4), ("estimate", None, 4)],
)
def test_what_a_user_ran_stands_in_for_an_estimate(source, estimate, started):
    scheduler, _, _ = wide_one_waits(expected_run_time=source)
    finish(scheduler, running(scheduler, 1, user="bob", estimate=5000), at=5)
    assert gang(scheduler, 4, estimate, user="bob").running == started


def test_a_task_that_is_given_up_teaches_nothing():
    scheduler, _, _ = wide_one_waits()
    (task,) = running(scheduler, 1, user="bob").containers
    scheduler.advance(5)
    scheduler.release(task, done=False)
    assert gang(scheduler, 4, None, user="bob").running == 0


def test_kept_room_is_lent_to_another_queue_too():
    scheduler, _, _ = wide_one_waits(HALVES)
    assert gang(scheduler, 4, 900, queue="b").running == 4


def test_estimates_that_are_always_too_short_do_not_starve_the_first_in_line():
    scheduler = cluster(only(), 2, backfill=True)
    oldest = running(scheduler, 1, estimate=1)
    large = running(scheduler, 1, gib(2))
    stream = running(scheduler, 1000, estimate=1)
    finish(scheduler, oldest, at=50)
    while not large.running and scheduler.now < 10_000:
        run_until(scheduler, scheduler.now + 50)
        scheduler.release(stream.containers[0])
        settle(scheduler)
    assert large.started < 1000


def test_a_lifetime_bounds_how_long_kept_room_is_lent():
    scheduler = cluster(only(), 2, backfill=True)
    running(scheduler, 1, lifetime=50)
    wide = gang(scheduler, 2, 100)
    running(scheduler, 1, estimate=600)
    run_until(scheduler, 60)
    assert wide.started == 50


def test_a_reservation_goes_where_the_room_will_come_and_not_to_old_services():
    scheduler = volcano({"a": {}}, 8, 8)
    running(scheduler, 1, gpus(1))
    scheduler.advance(100_000)
    batch = running(scheduler, 1, gpus(8), estimate=300)
    gang(scheduler, 1, 60, gpus(8))
    assert running(scheduler, 7, gpus(1), estimate=3600).running == 7
    assert list(scheduler.reservations()[0].nodes) == [batch.containers[0].node]


def test_a_gang_that_waits_for_old_services_idles_nothing():
    scheduler = volcano({"a": {}, "b": {}}, 8)
    running(scheduler, 1, gpus(1))
    scheduler.advance(100_000)
    gang(scheduler, 1, 60, gpus(8))
    assert running(scheduler, 100, gpus(1), queue="b", estimate=600).running == 7


@pytest.mark.parametrize("min_member", [0, 1], ids=["alone", "as a gang"])
@pytest.mark.parametrize(("spec", "nodes"), [({}, 1), ({"capability": {GPU: 8}}, 4)])
def test_a_large_pod_is_not_starved_on_its_node_or_at_its_capability(min_member, spec, nodes):
    scheduler = volcano({"a": spec}, *[8] * nodes)
    old = running(scheduler, 8, gpus(1), estimate=100)
    large = running(scheduler, 1, gpus(8), min_member=min_member)
    running(scheduler, 1000, gpus(1), estimate=200)
    for container in old.containers:
        scheduler.release(container)
        settle(scheduler)
    assert large.running == 1


def test_a_gang_at_its_gpu_capability_does_not_hold_up_work_without_gpus():
    node = Resource({GPU: 16}, cpu=16)
    scheduler = with_nodes(volcano({"a": {"capability": {GPU: 8}}}), node)
    running(scheduler, 4, gpus(1), estimate=100)
    waiting = gang(scheduler, 8, 100, gpus(1))
    assert waiting.reason.code == "queue-maximum"
    assert running(scheduler, 16, Resource(cpu=1), estimate=5000).running == 16


def test_a_gang_with_an_am_is_not_starved_under_fair_ordering():
    scheduler = cluster(only(ordering_policy="fair"), 5)
    old = running(scheduler, 4)
    waiting = gang(scheduler, 4, 100, am=gib(1))
    for container in old.containers:
        job(scheduler, 1)
        scheduler.release(container)
        settle(scheduler)
    assert waiting.running == 4


def test_gangs_that_can_never_fit_do_not_use_up_the_am_limit():
    scheduler = cluster(only(), 10)
    hopeless = [gang(scheduler, 11, 100, am=gib(1)) for _ in range(3)]
    assert running(scheduler, 1, am=gib(1)).running == 1
    assert [app.containers for app in hopeless] == [[]] * 3


def test_a_later_am_leaves_the_room_that_an_earlier_applications_task_needs():
    scheduler = cluster(only(maximum_am_resource_percent=1), 6)
    batch = running(scheduler, 1, gib(2))
    earlier, later = (running(scheduler, 1, gib(4), am=gib(2)) for _ in range(2))
    finish(scheduler, batch, at=10)
    assert (earlier.running, later.containers) == (1, [])


def test_a_heartbeat_fulfils_no_reservation_on_a_closed_node():
    scheduler = cluster(HALVES, 4, 4)
    holder = scheduler.recover_application(user="bob", queue="b")
    task = scheduler.recover_container(holder, "n1", gib(3))
    job(scheduler, 1, gib(2))
    scheduler.node_update("n1")
    assert [each.expected_start for each in scheduler.reservations()] == [None]
    scheduler.set_node_schedulable("n1", False)
    scheduler.release(task)
    assert scheduler.node_update("n1") == []


@pytest.mark.parametrize("estimate", [-1, "1h", float("nan"), float("inf"), True])
def test_an_estimate_is_a_number_of_seconds(estimate):
    app = job(cluster(only()))
    with pytest.raises(InvalidCall, match="estimate must be"):
        app.request(gib(1), estimate=estimate)
    assert app.pending == 0
