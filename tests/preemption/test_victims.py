"""Whom reclaim picks, what a weight deserves, and that evictions stop."""

import pytest

from tests.builders import GPU, HALVES, cluster, gib, gpus, only, run_until, running, volcano

OWNER, BORROWER = {"deserved": {GPU: 8}}, {"deserved": {GPU: 0}}
AT_ONCE = {
    "policy": "proportional",
    "total-preemption-per-round": 1,
    "natural-termination-factor": 1,
}


def run_on(scheduler, end, *apps):
    """As `run_until`, while these ask again for all that they lose."""
    requests = {app: app.containers[-1].request for app in apps}

    def ask_again(event):
        if event.kind == "preempted" and event.application in requests:
            request = requests[event.application]
            request.update(request.pending + 1)

    scheduler.subscribe(ask_again)
    run_until(scheduler, end)


@pytest.mark.parametrize(
    ("queue_priority", "priority", "losses"),
    [(0, 0, (0, 2)), (0, 5, (2, 0)), (5, 0, (2, 0)), (-5, 5, (0, 2))],
)
def test_queue_priority_then_priority_then_the_least_work_lost(queue_priority, priority, losses):
    specs = {"b": BORROWER | {"priority": 10}, "c": BORROWER | {"priority": 10 + queue_priority}}
    scheduler = volcano({"a": OWNER, **specs}, 8)
    old = running(scheduler, 4, gpus(1), queue="b", priority=0)
    scheduler.advance(50)
    young = running(scheduler, 4, gpus(1), queue="c", priority=priority)
    running(scheduler, 2, gpus(1))
    run_until(scheduler, 100)
    assert (old.preempted, young.preempted) == losses


@pytest.mark.parametrize("policy", [{"policy": "reclaim"}, AT_ONCE], ids=lambda p: p["policy"])
def test_a_container_is_not_evicted_within_its_inherited_minimum_run_time(policy):
    scheduler = cluster(HALVES, 8, preemption=policy, root={"minimum-run-time": "10m"})
    running(scheduler, 8, queue="b")
    claimant = running(scheduler, 2)
    assert run_until(scheduler, 600) == []
    run_until(scheduler, 700)
    assert (claimant.running, claimant.started) == (2, 615)


def test_an_older_container_goes_in_place_of_one_that_is_too_young():
    scheduler = cluster(HALVES, 8, preemption={"policy": "reclaim"}, root={"minimum-run-time": 60})
    old = running(scheduler, 4, queue="b")
    scheduler.advance(100)
    young = running(scheduler, 4, queue="b")
    running(scheduler, 2)
    run_until(scheduler, 130)
    assert (old.preempted, young.preempted) == (2, 0)


def test_an_idle_queues_weight_goes_to_the_busy_ones_until_it_is_busy_too():
    scheduler = volcano({"a": {"weight": 1}, "b": {"weight": 1}, "c": {"weight": 6}}, 8)
    in_a, in_b = (running(scheduler, 8, gpus(1), queue=name) for name in "ab")
    run_until(scheduler, 100)
    assert (in_a.running, in_b.running) == (4, 4)
    in_c = running(scheduler, 8, gpus(1), queue="c")
    run_until(scheduler, 200)
    assert (in_a.running, in_b.running, in_c.running) == (1, 1, 6)


def test_weights_share_what_a_siblings_deserved_amount_leaves():
    scheduler = volcano({"a": {"weight": 1}, "b": {"weight": 2}, "c": {"deserved": {GPU: 2}}}, 8)
    apps = [running(scheduler, 8, gpus(1), queue=name) for name in "abc"]
    run_until(scheduler, 100)
    assert [app.running for app in apps] == [2, 4, 2]


def test_by_priority_evicts_nobody_for_a_claim_that_a_limit_keeps_out():
    policy = {"policy": "reclaim", "by-priority": True}
    scheduler = cluster(
        only(user_limit_factor=0.25), 8, preemption=policy, max_application_priority=1
    )
    low = [running(scheduler, 2, user=user) for user in "wxyz"]
    urgent = running(scheduler, 4, min_member=4, priority=1)
    run_on(scheduler, 300, *low)
    assert (urgent.reason.code, sum(app.preempted for app in low)) == ("user-limit", 0)


def test_proportional_evicts_nobody_for_a_gang_that_can_never_fit():
    scheduler = cluster(HALVES, 2, 2, 2, 2, preemption=AT_ONCE)
    borrower = running(scheduler, 8, queue="b")
    running(scheduler, 1, gib(3), min_member=1)
    run_on(scheduler, 300, borrower)
    assert borrower.preempted == 0


def test_under_proportional_a_gang_at_its_minimum_is_evicted_once_and_for_a_claim():
    scheduler = cluster(HALVES, 8, preemption=AT_ONCE)
    borrower = running(scheduler, 8, queue="b", min_member=8)
    claimant = running(scheduler, 2)
    run_on(scheduler, 300, borrower)
    assert (claimant.running, borrower.preempted, scheduler.next_deadline) == (2, 8, None)
