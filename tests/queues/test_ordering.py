"""Whose turn it is within a leaf, and among queues."""

import pytest

from capsched import CapacityScheduler, InputError
from tests.builders import cluster, job, only, running, settle, with_nodes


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
