"""A search for nodes that fails spares later ones, but only those that would fail as well."""

from tests.builders import cluster, gib, job, only, running, settle


def behind_a_reservation(**settings):
    """Six of eight one-GiB nodes are busy for 100 s, and seven are kept. So one is to be had."""
    scheduler = cluster(only(), *[1] * 8, **settings)
    running(scheduler, 6, estimate=100)
    running(scheduler, 7, min_member=7, estimate=100)
    return scheduler


def test_a_smaller_gang_gets_the_room_that_was_too_little_for_a_larger():
    scheduler = behind_a_reservation(backfill=True)
    larger, smaller = [job(scheduler, n, min_member=n, estimate=500) for n in (2, 1)]
    settle(scheduler)
    assert (larger.running, smaller.running) == (0, 1)


def test_a_short_gang_borrows_the_room_that_was_kept_from_a_long_one():
    scheduler = behind_a_reservation(backfill=True)
    long = job(scheduler, 2, min_member=2, estimate=500)
    short = job(scheduler, 2, min_member=2, estimate=50, user="bob")
    settle(scheduler)
    assert (long.running, short.running) == (0, 2)


def test_room_that_two_kept_from_one_request_is_lent_to_the_next_by_either():
    thirds = {name: {"capacity": "1w", "user-limit-factor": 3} for name in "abc"}
    scheduler = cluster(thirds, 2, 2, 8, backfill=True)
    scheduler.set_node_schedulable("n3", False)
    for estimate in (1000, 100):
        running(scheduler, 1, queue="c", estimate=estimate, user="carol")
    for queue in "ab":
        job(scheduler, 1, gib(2), queue=queue, estimate=100)
    long, medium = [job(scheduler, 1, queue="c", estimate=each) for each in (5000, 500)]
    settle(scheduler)
    assert (long.running, [each.node for each in medium.containers]) == (0, ["n1"])


def test_what_one_request_may_not_use_is_not_lacking_for_the_next():
    scheduler = cluster(only(), 1, 2)
    choosy, other = job(scheduler), job(scheduler, 1, gib(2))
    choosy.request(gib(2), node_filter=lambda node: node == "n1")
    settle(scheduler)
    assert (choosy.running, other.running) == (0, 1)


def test_a_size_that_has_no_room_says_nothing_of_a_smaller():
    scheduler = cluster(only(), 1, 1)
    large, small = job(scheduler, 1, gib(2)), job(scheduler, 1)
    settle(scheduler)
    assert (large.running, small.running) == (0, 1)
