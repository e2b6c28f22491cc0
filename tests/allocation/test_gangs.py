"""A gang starts whole or not at all."""

import pytest

from tests.builders import (
    GPU,
    HALVES,
    cluster,
    gib,
    gpus,
    job,
    only,
    run_until,
    running,
    settle,
    volcano,
)


def test_a_gang_waits_until_all_of_it_fits():
    scheduler = cluster(only(), 4)
    other = running(scheduler, 2, user="bob")
    gang = running(scheduler, 3, min_member=3)
    assert (gang.running, gang.reason.code) == (0, "no-room")
    scheduler.release(other.containers[0])
    assert len(settle(scheduler)) == gang.running == 3


def test_a_gang_waits_until_all_of_it_is_asked_for():
    scheduler = cluster(only(), 4)
    gang = running(scheduler, 2, min_member=3)
    assert "once 3 members are asked for" in gang.reason.message
    gang.request(gib(2))
    assert len(settle(scheduler)) == 3


def test_one_heartbeat_starts_members_on_every_node():
    scheduler = cluster(only(), 2, 2)
    job(scheduler, 2, gib(2), min_member=2)
    assert {container.node for container in scheduler.node_update("n1")} == {"n1", "n2"}


def test_members_of_mixed_sizes_are_packed_where_first_fit_would_fail():
    scheduler = cluster(only(), 7, 7)  # only 3 + 2 + 2 on each node will do
    gang = job(scheduler, 2, gib(3), min_member=6)
    gang.request(gib(2), 4)
    assert len(settle(scheduler)) == 6


def test_members_above_the_minimum_start_one_by_one():
    scheduler = cluster(only(), 3)
    gang = running(scheduler, 5, min_member=2)
    assert (gang.running, gang.pending) == (3, 2)
    scheduler.add_node("n2", gib(1))
    assert len(settle(scheduler)) == 1


def test_the_am_starts_first_and_is_no_member():
    scheduler = cluster(only(), 4)
    other = running(scheduler, 1)
    gang = running(scheduler, 3, am=gib(1), min_member=3)
    assert [container.is_am for container in gang.containers] == [True]
    scheduler.finish_application(other)
    assert len(settle(scheduler)) == 3


def test_a_gang_that_loses_a_node_waits_again_as_a_whole():
    scheduler = cluster(only(), 2, 2)
    gang = job(scheduler, min_member=4)
    request = gang.request(gib(1), 4)
    members = settle(scheduler)
    assert set(scheduler.remove_node("n2")) == set(members)
    request.update(4)
    assert settle(scheduler) == []
    scheduler.add_node("n3", gib(2))
    assert len(settle(scheduler)) == 4


def test_a_gang_that_stays_at_its_minimum_loses_only_what_was_on_the_node():
    scheduler = cluster(only(), 2, 2)
    gang = running(scheduler, 4, min_member=2)
    assert (len(scheduler.remove_node("n2")), gang.running) == (2, 2)


@pytest.mark.parametrize(("done", "restarted"), [(True, 1), (False, 0)])
def test_only_a_member_that_is_done_lowers_the_minimum(done, restarted):
    scheduler = cluster(only(), 2)
    gang = running(scheduler, 2, min_member=2)
    first, second = gang.containers
    scheduler.release(first, done=done)
    scheduler.release(second, done=False)
    gang.request(gib(1))
    assert len(settle(scheduler)) == restarted


@pytest.mark.parametrize("queue", ["a", "b"], ids=["in its own queue", "in another"])
def test_a_stream_of_small_jobs_does_not_starve_a_gang(queue):
    scheduler = volcano({"a": {"deserved": {GPU: 8}}, "b": {}}, 4, 4)
    stream = running(scheduler, 8, gpus(1), queue=queue, user="bob")
    gang = running(scheduler, 2, gpus(4), min_member=2)
    for container in stream.containers:
        job(scheduler, 1, gpus(1), queue=queue, user="bob")
        scheduler.release(container)
        settle(scheduler)
    assert gang.running == 2


def test_what_was_kept_for_a_gang_is_free_again_when_it_is_killed():
    scheduler = cluster(only(), 4)
    running(scheduler, 2, user="bob")
    gang, small = running(scheduler, 4, min_member=4), running(scheduler, 2)
    assert small.running == 0
    scheduler.kill_application(gang)
    assert len(settle(scheduler)) == 2


def test_a_gang_may_pass_the_users_moving_share_up_to_the_hard_cap():
    scheduler = cluster(only(minimum_user_limit_percent=25), 8)
    gang, _ = job(scheduler, 6, min_member=6), job(scheduler, 8, user="bob")
    settle(scheduler)
    assert gang.running == 6


@pytest.mark.parametrize(
    ("settings", "members", "size", "code", "words"),
    [
        ({"maximum-capacity": 50}, 5, 1, "queue-maximum", "more than the maximum of root.a"),
        ({"user-limit-factor": 1}, 5, 1, "user-limit", "at most 4 GiB"),
        ({}, 9, 1, "no-room", "all the nodes together have 8 GiB"),
        ({}, 1, 5, "no-room", "even if those were empty"),
    ],
)
def test_a_gang_that_can_never_fit_holds_nothing_and_says_why(settings, members, size, code, words):
    scheduler = cluster({**HALVES, "a": {**HALVES["a"], **settings}}, 4, 4)
    gang = running(scheduler, members, gib(size), min_member=members)
    assert (gang.containers, gang.reason.code) == ([], code)
    assert words in gang.reason.message
    assert running(scheduler, 1).running == 1
    assert running(scheduler, 7, queue="b").running == 7


def test_a_gang_that_is_larger_than_the_cluster_does_not_start_its_am():
    assert running(cluster(only(), 4), 4, min_member=4, am=gib(1)).containers == []


def test_a_users_other_work_starts_when_the_gang_ahead_of_it_is_killed():
    scheduler = cluster(only(), 4)
    running(scheduler, 2)
    gang, small = running(scheduler, 4, min_member=4), running(scheduler, 2)
    scheduler.kill_application(gang)
    assert len(settle(scheduler)) == small.running == 2


def test_a_gang_that_no_nodes_can_hold_does_not_start_its_am():
    assert running(cluster(only(), 4, 4), 1, gib(5), min_member=1, am=gib(1)).containers == []


def test_the_ams_of_two_gangs_do_not_keep_both_from_starting():
    scheduler = cluster(HALVES, 4, preemption={"policy": "reclaim"})
    gangs = [job(scheduler, 3, min_member=3, queue=queue, am=gib(1)) for queue in "ab"]
    run_until(scheduler, 60)
    assert sorted(gang.running for gang in gangs) == [0, 3]


def test_a_gang_on_a_full_cluster_lacks_room_and_is_not_at_its_user_limit():
    scheduler = cluster(only(), 4)
    running(scheduler, 2)
    assert running(scheduler, 3, min_member=3).reason.code == "no-room"


def test_a_new_attempt_needs_the_whole_gang_again():
    scheduler = cluster(only(), 4)
    gang = running(scheduler, 2, min_member=2)
    scheduler.release(gang.containers[0])
    scheduler.retry_application(gang)
    gang.request(gib(1))
    assert settle(scheduler) == []
