"""A large container reserves a node, so that small ones cannot starve it."""

from tests.builders import HALVES, cluster, gib, job, kinds, record, running, settle


def crowded(*nodes, **settings):
    """Queue b has 1 GiB containers on all but 1 GiB of each node, and a large one waits in a."""
    scheduler = cluster(HALVES, *nodes, **settings)
    small = scheduler.recover_application(user="bob", queue="b")
    for node, size in zip(scheduler.nodes(), nodes, strict=True):
        for _ in range(size - 1):
            scheduler.recover_container(small, node.name, gib(1))
    return scheduler, small, job(scheduler, 1, gib(2), name="large")


def test_a_reservation_closes_the_node_and_counts_as_use():
    scheduler, small, large = crowded(4, 4)
    assert scheduler.node_update("n1") == []
    small.request(gib(1))
    assert scheduler.node_update("n1") == []
    queue = scheduler.queue("a")
    assert (queue.reserved.memory, queue.used.memory, large.running) == (2048, 2048, 0)
    assert scheduler.node("n1").reserved_for == "large"
    assert "reserved n1" in large.reason.message


def test_a_reservation_becomes_a_container_once_the_node_has_room():
    scheduler, small, large = crowded(4, 4)
    scheduler.node_update("n1")
    scheduler.release(small.containers[0])
    assert scheduler.node_update("n1") == large.containers != []
    assert (scheduler.queue("a").reserved.memory, scheduler.node("n1").reserved_for) == (0, None)


def test_room_elsewhere_is_taken_in_place_of_the_reservation():
    scheduler, small, _ = crowded(4, 4)
    scheduler.node_update("n1")
    scheduler.release(small.containers[-1])
    assert [container.node for container in scheduler.node_update("n2")] == ["n2"]
    assert scheduler.node("n1").reserved_for is None


def test_without_continue_looking_it_waits_for_its_own_node():
    scheduler, small, _ = crowded(4, 4, reservations_continue_look_all_nodes=False)
    scheduler.node_update("n1")
    scheduler.release(small.containers[-1])
    assert scheduler.node_update("n2") == []
    assert scheduler.node("n1").reserved_for == "large"


def test_cancelling_the_request_opens_the_node_again():
    scheduler, _, large = crowded(4, 4)
    job(scheduler, 1, user="carol")
    events = record(scheduler)
    settle(scheduler)
    large.requests[0].update(0)
    settle(scheduler)
    assert [kind for kind in kinds(events) if kind != "allocated"] == ["reserved", "unreserved"]


def test_a_stream_of_small_containers_does_not_starve_a_large_one():
    scheduler, small, large = crowded(4, 4)
    small.request(gib(1), 100)
    for container in small.containers:
        settle(scheduler)
        scheduler.release(container)
    assert large.running == 1


def test_with_backfill_small_containers_pass_and_nothing_is_reserved():
    scheduler, small, large = crowded(4, 4, backfill=True)
    small.request(gib(1), 2)
    assert len(settle(scheduler)) == 2
    assert (large.running, scheduler.queue("a").reserved.memory) == (0, 0)


def test_a_container_that_no_node_could_hold_reserves_nothing():
    scheduler = cluster(HALVES, 4, 4)
    app = running(scheduler, 1, gib(6))
    assert app.reason.message == "no node is large enough for 6 GiB"
    assert running(scheduler, 8, queue="b").running == 8


def test_a_container_larger_than_the_cluster_stops_nobody():
    scheduler = cluster(HALVES, 4)
    running(scheduler, 1, gib(6))
    assert running(scheduler, 1, queue="b").running == 1
