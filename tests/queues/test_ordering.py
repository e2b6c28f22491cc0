"""Whose turn it is within a leaf, and among queues."""

import pytest

from capsched import CapacityScheduler, InputError
from tests.builders import HALVES, cluster, finish, gib, job, only, running, settle, with_nodes


def served(scheduler, *apps):
    settle(scheduler)
    return [app.running for app in apps]


def plugged_in(policy, size):
    queues = {"queues": only(ordering_policy="mine")}
    return with_nodes(CapacityScheduler(queues, ordering_policies={"mine": policy}), size)


@pytest.mark.parametrize(("policy", "shares"), [("fifo", [6, 2]), ("fair", [4, 4])])
def test_two_applications_of_one_user(policy, shares):
    scheduler = cluster(only(ordering_policy=policy), 8)
    assert served(scheduler, job(scheduler, 6), job(scheduler, 6)) == shares


def test_priority_comes_before_age_and_can_be_changed():
    scheduler = cluster(only(), 8, max_application_priority=5)
    old, urgent, raised = job(scheduler, 5), job(scheduler, 5, priority=3), job(scheduler, 5)
    scheduler.set_priority(raised, 99)
    assert raised.priority == 5
    assert served(scheduler, old, urgent, raised) == [0, 3, 5]


def test_fair_lets_a_newcomer_catch_up():
    scheduler = cluster(only(ordering_policy="fair"), 10)
    old = running(scheduler, 4)
    old.request(old.containers[0].resource, 10)
    assert served(scheduler, old, job(scheduler, 10)) == [5, 5]


def test_size_based_weight_favours_the_larger_demand():
    # log2(1 + 32 GiB in MB) = 15 and log2(1 + 32 TiB in MB) = 25, so they share 15 : 25.
    settings = {"ordering-policy": "fair", "ordering-policy.fair.enable-size-based-weight": True}
    scheduler = cluster(only(**settings), 40)
    assert served(scheduler, job(scheduler, 32), job(scheduler, 32 * 1024)) == [15, 25]


def test_a_plugged_in_policy_can_put_the_shortest_job_first():
    scheduler = plugged_in(lambda app: app.pending, 6)
    assert served(scheduler, *[job(scheduler, count) for count in (9, 3, 2)]) == [1, 3, 2]


def test_a_plugged_in_key_is_read_again_after_each_container():
    scheduler = plugged_in(lambda app: (app.running, app.name), 5)
    apps = [job(scheduler, 5, name=name) for name in "ba"]
    assert served(scheduler, *apps) == [2, 3]


def test_whole_numbers_in_a_key_keep_every_digit():
    scheduler = plugged_in(lambda app: 2**60 + app.pending, 2)
    assert served(scheduler, job(scheduler, 3), job(scheduler, 2)) == [0, 2]


def test_a_key_of_the_wrong_kind_is_named(caplog):
    job(plugged_in(lambda _: [1], 1))
    assert "a flat tuple of those, not [1]" in caplog.text


def test_an_application_whose_key_fails_goes_last(caplog):
    scheduler = plugged_in(lambda app: {"known": 1}[app.name], 3)
    apps = [job(scheduler, 2, name=name) for name in ("stranger", "known")]
    assert served(scheduler, *apps) == [1, 2]
    assert "ordering policy mine failed on stranger" in caplog.text


def test_a_key_cannot_change_the_scheduler_in_the_middle_of_a_decision(caplog):
    scheduler = plugged_in(lambda _: scheduler.remove_node("n1"), 3)
    assert served(scheduler, job(scheduler, 2)) == [2]
    assert "must not change the scheduler" in caplog.text


def test_a_policy_that_nobody_plugged_in_is_refused():
    with pytest.raises(InputError, match="there is no ordering-policy mine"):
        cluster(only(ordering_policy="mine"))


@pytest.mark.parametrize(
    ("policy", "shares"), [("utilization", [2, 2]), ("priority-utilization", [0, 4])]
)
def test_queue_priority_counts_only_where_the_parent_asks_for_it(policy, shares):
    queues = {"a": {"capacity": 50}, "b": {"capacity": 50, "priority": 1}}
    scheduler = cluster(queues, 4, 4, root={"ordering-policy": policy})
    scheduler.set_node_schedulable("n2", False)
    assert served(scheduler, job(scheduler, 4), job(scheduler, 4, queue="b")) == shares


def one_at_a_time(policy, **settings):
    """Ann's task has the only slot, from time 0."""
    scheduler = cluster(only(ordering_policy=policy, **settings), 1, max_application_priority=1)
    return scheduler, running(scheduler, 1, user="ann", estimate=100)


def test_smallest_first_goes_by_run_time_times_size():
    scheduler = cluster(only(ordering_policy="smallest-first"), 4)
    asked = [(1, 1, 900), (4, 1, 200), (1, 2, 350), (1, 1, 600)]  # 900, 800, 700 and 600 GiB·s
    apps = [job(scheduler, count, gib(size), estimate=time) for count, size, time in asked]
    assert served(scheduler, *apps) == [0, 1, 1, 1]


def test_smallest_first_takes_a_missing_estimate_from_what_the_user_ran():
    scheduler, first = one_at_a_time("smallest-first")
    told, untold = job(scheduler, 1, user="bob", estimate=60), job(scheduler, 1, user="ann")
    finish(scheduler, first, at=5)
    assert (told.running, untold.running) == (0, 1)


@pytest.mark.parametrize("policy", ["smallest-first", "fair-share"])
@pytest.mark.parametrize(("freed_at", "starts"), [(3599, [0, 1]), (3600, [1, 0])])
def test_what_has_waited_long_enough_is_promoted(policy, freed_at, starts):
    scheduler, first = one_at_a_time(policy, promote_after="1h")
    large = job(scheduler, 1, user="ann", estimate=500)
    scheduler.advance(10)
    small = job(scheduler, 1, user="bob", estimate=1)
    finish(scheduler, first, at=freed_at)
    assert served(scheduler, large, small) == starts


@pytest.mark.parametrize("policy", ["smallest-first", "fair-share"])
def test_priority_comes_before_size_past_use_and_promotion(policy):
    scheduler, first = one_at_a_time(policy, promote_after=50)
    promoted = job(scheduler, 1, user="bob", estimate=1)
    scheduler.advance(90)
    urgent = job(scheduler, 1, user="ann", estimate=500, priority=1)
    finish(scheduler, first, at=100)
    assert served(scheduler, promoted, urgent) == [0, 1]


@pytest.mark.parametrize(("policy", "starts"), [("fair", [1, 0]), ("fair-share", [0, 1])])
def test_only_fair_share_remembers_who_had_the_queue(policy, starts):
    scheduler, first = one_at_a_time(policy)
    again, newcomer = job(scheduler, 1, user="ann"), job(scheduler, 1, user="bob")
    finish(scheduler, first, at=100)
    assert served(scheduler, again, newcomer) == starts


@pytest.mark.parametrize(("half_life", "starts"), [("7d", [0, 1]), ("10s", [1, 0])])
def test_long_ago_counts_for_less_than_lately(half_life, starts):
    scheduler, first = one_at_a_time("fair-share", usage_half_life=half_life)
    finish(scheduler, first, at=1000)
    second = running(scheduler, 1, user="bob")
    ann, bob = job(scheduler, 1, user="ann"), job(scheduler, 1, user="bob")
    finish(scheduler, second, at=1100)
    assert served(scheduler, ann, bob) == starts


@pytest.mark.parametrize(("b_ran_for", "next_queue"), [(200, "root.b"), (400, "root.a")])
def test_a_fair_share_parent_counts_past_use_against_capacity(b_ran_for, next_queue):
    queues = {"a": {"capacity": 25}, "b": {"capacity": 75}}
    scheduler = cluster(queues, 4, user_limit_factor=4, root={"ordering-policy": "fair-share"})
    finish(scheduler, running(scheduler, 1, gib(4)), at=100)
    in_b = running(scheduler, 1, gib(4), queue="b")
    job(scheduler, 1, gib(4)), job(scheduler, 1, gib(4), queue="b")
    (started,) = finish(scheduler, in_b, at=100 + b_ran_for)
    assert started.application.queue == next_queue


def test_a_queue_that_makes_up_for_its_past_use_does_not_wait_for_ever():
    root = {"ordering-policy": "fair-share", "promote-after": "1h"}
    scheduler = cluster(HALVES, 1, root=root)
    scheduler.set_past_use("root", {"a": {"memory": 1e12}})
    current, held = running(scheduler, 1, queue="b"), running(scheduler, 1)
    while not held.running and scheduler.now < 7200:
        following = job(scheduler, 1, queue="b")
        finish(scheduler, current, at=scheduler.now + 100)
        current = following
    assert 3600 <= held.started <= 3800
