"""The monitor under both policies. Rounds fall every 3 s, and the grace period is 15 s."""

import sys

import pytest

from capsched import CapacityScheduler
from tests.builders import (
    GPU,
    HALVES,
    cluster,
    gib,
    gpus,
    job,
    kinds,
    only,
    record,
    run_until,
    running,
    settle,
    volcano,
    with_nodes,
)

RECLAIM = {"policy": "reclaim"}
AT_ONCE = {
    "policy": "proportional",
    "total-preemption-per-round": 1,
    "natural-termination-factor": 1,
}
both_policies = pytest.mark.parametrize("policy", [RECLAIM, AT_ONCE], ids=lambda p: p["policy"])


def borrowed(policy, wanted=2, queues=HALVES, **claim):
    """Queue b has all of 8 GiB when a, which is owed half, asks."""
    scheduler = cluster(queues, 8, preemption=policy)
    borrower = running(scheduler, 8, queue="b", user="bob")
    return scheduler, borrower, running(scheduler, wanted, name="claimant", **claim)


def victims(scheduler):
    return [eviction.container for eviction in scheduler.plan_preemption()]


@both_policies
def test_it_warns_waits_out_the_grace_period_and_then_takes(policy):
    scheduler, borrower, claimant = borrowed(policy)
    events = record(scheduler)
    assert run_until(scheduler, 14) == []
    assert [(event.kind, event.eviction.deadline) for event in events] == [("warned", 15)] * 2
    assert set(run_until(scheduler, 15)) == {event.container for event in events[:2]}
    assert kinds(events[2:]) == ["preempted"] * 2 + ["allocated"] * 2
    assert (claimant.running, borrower.running, borrower.preempted) == (2, 6, 2)


@pytest.mark.parametrize(
    ("policy", "claimant", "why"),
    [(RECLAIM, "claimant", "root.b borrows 4 GiB"), (AT_ONCE, "root.a", "ideal share of 7 GiB")],
)
def test_an_eviction_says_for_whom_and_why(policy, claimant, why):
    scheduler, _, _ = borrowed(policy, 1)
    (eviction,) = scheduler.plan_preemption()
    assert eviction.claimant == claimant
    assert why in eviction.why


@both_policies
def test_only_the_capacity_is_taken_back_and_then_it_settles(policy):
    scheduler, borrower, claimant = borrowed(policy, 8)
    borrower.request(gib(1), 8)
    run_until(scheduler, 300)
    assert (claimant.running, borrower.preempted, scheduler.next_deadline) == (4, 4, None)


@both_policies
def test_what_is_given_back_in_time_is_not_taken(policy):
    scheduler, borrower, claimant = borrowed(policy)
    events = record(scheduler)
    run_until(scheduler, 5)
    for warning in list(events):
        scheduler.release(warning.container)
    assert (run_until(scheduler, 60), claimant.running, borrower.preempted) == ([], 2, 0)


@both_policies
@pytest.mark.parametrize("relief", ["cancelled", "new node"])
def test_a_warning_that_is_no_longer_needed_is_withdrawn(policy, relief):
    scheduler, _, claimant = borrowed(policy, 1)
    events = record(scheduler)
    run_until(scheduler, 5)
    if relief == "cancelled":
        claimant.requests[0].update(0)
    else:
        scheduler.add_node("n2", gib(1))
    assert run_until(scheduler, 60) == []
    assert kinds(event for event in events if event.eviction) == ["warned", "reprieved"]


@both_policies
def test_turning_the_monitor_off_withdraws_its_warnings(policy):
    scheduler, _, _ = borrowed(policy, 1)
    events = record(scheduler)
    run_until(scheduler, 5)
    scheduler.reinitialize({"queues": HALVES})
    assert (run_until(scheduler, 60), kinds(events)) == ([], ["warned", "reprieved"])


@both_policies
def test_observe_only_tells_once_and_takes_nothing(policy):
    scheduler, _, _ = borrowed({**policy, "observe-only": True})
    events = record(scheduler)
    assert (run_until(scheduler, 60), kinds(events)) == ([], ["observed"] * 2)


@both_policies
def test_a_plan_changes_nothing_and_names_those_who_are_then_warned(policy):
    scheduler, _, _ = borrowed(policy)
    before, events = (scheduler.queues(), scheduler.nodes()), record(scheduler)
    plan = scheduler.plan_preemption()
    assert len(plan) == 2
    assert (scheduler.plan_preemption(), events) == (plan, [])
    assert (scheduler.queues(), scheduler.nodes()) == before
    run_until(scheduler, 1)
    assert [event.eviction for event in events] == plan


@both_policies
def test_a_container_that_is_protected_after_its_warning_is_spared(policy):
    scheduler, _, claimant = borrowed(policy, 1)
    (first_choice,) = victims(scheduler)
    run_until(scheduler, 5)
    scheduler.protect(first_choice)
    assert len(run_until(scheduler, 60)) == claimant.running == 1
    assert first_choice.running


def test_protection_can_be_lifted():
    scheduler, borrower, _ = borrowed(RECLAIM, 1)
    for container in borrower.containers:
        scheduler.protect(container)
    assert run_until(scheduler, 60) == []
    scheduler.protect(chosen := borrower.containers[3], False)
    assert run_until(scheduler, 120) == [chosen]


def test_room_that_is_on_its_way_is_waited_for_and_kept_for_the_claimant():
    scheduler, borrower, claimant = borrowed(RECLAIM, 1)
    leaving = borrower.containers[0]
    scheduler.expect_release(leaving)
    assert (run_until(scheduler, 60), claimant.running) == ([], 0)
    borrower.request(gib(1))
    scheduler.release(leaving)
    assert settle(scheduler) == claimant.containers != []


def test_a_request_that_may_not_preempt_only_waits():
    scheduler, _, claimant = borrowed(RECLAIM, 0)
    claimant.request(gib(1), may_preempt=False)
    assert run_until(scheduler, 60) == []


@both_policies
def test_a_queue_with_preemption_disabled_keeps_what_it_borrowed(policy):
    queues = {**HALVES, "b": {**HALVES["b"], "disable-preemption": True}}
    assert run_until(borrowed(policy, queues=queues)[0], 60) == []


@both_policies
def test_an_am_goes_last(policy):
    scheduler = cluster(HALVES, 8, preemption=policy, maximum_am_resource_percent=1)
    running(scheduler, 6, queue="b", am=gib(1))
    running(scheduler, 0, queue="b", am=gib(1))
    running(scheduler, 4)
    assert [container.is_am for container in run_until(scheduler, 60)] == [False] * 4


def test_an_am_whose_task_needs_another_am_gone_claims_and_starts_together_with_it():
    scheduler = volcano({"a": {"deserved": {GPU: 6}}, "b": {"deserved": {GPU: 1}}}, 6)
    borrower = running(scheduler, 0, queue="b", am=gpus(3))
    borrower.request(gpus(3))
    settle(scheduler)
    owner = job(scheduler, 1, gpus(4), am=gpus(2))
    events = record(scheduler)
    run_until(scheduler, 600)
    starts = [e for e in events if e.kind == "allocated" and e.application is owner]
    assert [e.container.is_am for e in starts] == [True, False]
    assert starts[0].time == starts[1].time
    assert not borrower.containers


def lines_run_by(call):
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += event == "line"
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        call()
    finally:
        sys.settrace(tracer)
    return lines


@both_policies
@pytest.mark.parametrize("waiting", [0, 5], ids=["nobody waits", "a borrower waits"])
def test_an_idle_round_visits_no_container(policy, waiting):
    """It runs the same number of lines however many there are. Compiled code shows no lines."""

    def cost(containers):
        scheduler = cluster(HALVES, 2 * containers, preemption=policy)
        running(scheduler, containers)
        running(scheduler, containers + waiting, queue="b")
        return lines_run_by(lambda: scheduler.advance(3))

    assert cost(8) == cost(128)


# Hadoop's proportional policy


@pytest.mark.parametrize(("wanted", "taken"), [(4, 0), (6, 6)])
def test_proportional_ignores_a_queue_within_a_tenth_over_its_capacity(wanted, taken):
    scheduler = cluster(HALVES, 100, preemption=AT_ONCE)
    running(scheduler, 50 + wanted, queue="b")
    running(scheduler, 50)
    assert len(victims(scheduler)) == taken


@pytest.mark.parametrize(
    ("setting", "taken"),
    [({"total-preemption-per-round": 0.125}, 8), ({"natural-termination-factor": 0.5}, 16)],
)
def test_proportional_takes_only_a_part_in_each_round(setting, taken):
    scheduler = cluster(HALVES, 64, preemption={**AT_ONCE, **setting})
    running(scheduler, 64, queue="b")
    running(scheduler, 32)
    assert len(victims(scheduler)) == taken


@both_policies
def test_room_is_made_for_a_whole_gang_or_for_none_of_it(policy):
    scheduler, _, gang = borrowed(policy, 4, min_member=4)
    assert (len(run_until(scheduler, 120)), gang.running) == (4, 4)
    scheduler, _, gang = borrowed(policy, 5, min_member=5)  # more than its queue is owed
    assert (run_until(scheduler, 120), gang.running) == ([], 0)


@both_policies
@pytest.mark.parametrize(("wanted", "left"), [(2, 6), (3, 0)])
def test_a_gang_loses_its_surplus_or_else_everything(policy, wanted, left):
    scheduler = cluster(HALVES, 8, preemption=policy)
    gang = running(scheduler, 8, queue="b", min_member=6)
    claimant = running(scheduler, wanted)
    run_until(scheduler, 120)
    assert (gang.running, claimant.running) == (left, wanted)


# Reclaim within a queue, and under user limits


@pytest.mark.parametrize(("enabled", "shares"), [(False, (8, 0)), (True, (4, 4))])
def test_a_user_gets_back_to_a_fair_share(enabled, shares):
    policy = {**RECLAIM, "between-users": enabled}
    scheduler = cluster(only(minimum_user_limit_percent=50), 8, preemption=policy)
    alice, bob = running(scheduler, 16), running(scheduler, 16, user="bob")
    assert len(run_until(scheduler, 300)) == shares[1]
    assert (alice.running, bob.running) == shares


@pytest.mark.parametrize(
    ("enabled", "priority", "taken"), [(True, 2, 3), (True, 1, 0), (False, 2, 0)]
)
def test_only_a_higher_priority_displaces(enabled, priority, taken):
    policy = {**RECLAIM, "by-priority": enabled}
    scheduler = cluster(only(), 8, preemption=policy, max_application_priority=9)
    running(scheduler, 16, priority=1)
    urgent = running(scheduler, 3, priority=priority)
    assert len(run_until(scheduler, 300)) == urgent.running == taken


def test_on_a_yarn_file_reclaim_takes_no_more_than_the_user_may_use(write):
    properties = {
        "yarn.scheduler.capacity.root.queues": "a,b",
        "yarn.scheduler.capacity.root.a.capacity": 50,
        "yarn.scheduler.capacity.root.a.user-limit-factor": 0.25,
        "yarn.scheduler.capacity.root.b.capacity": 50,
        "yarn.scheduler.capacity.root.b.user-limit-factor": 2,
        "yarn.resourcemanager.scheduler.monitor.enable": "true",
        "yarn.resourcemanager.monitor.capacity.preemption.policy": "reclaim",
    }
    xml = "".join(f'<property name="{name}" value="{text}"/>' for name, text in properties.items())
    path = write("capacity-scheduler.xml", f"<configuration>{xml}</configuration>")
    scheduler = with_nodes(CapacityScheduler.from_file(path), 16)
    running(scheduler, 16, queue="b")
    claimant = running(scheduler, 8)
    assert len(run_until(scheduler, 300)) == claimant.running == 3  # 2 GiB, and one over
    assert claimant.reason.code == "user-limit"


def test_within_a_queue_the_user_limit_of_another_partition_can_spare_an_application():
    fast = {"accessible-node-labels": {"fast": {"capacity": 100}}}
    within = {"enabled": True, "max-allowable-limit": 1}
    policy = {**AT_ONCE, "intra-queue-preemption": within}
    queues = only(minimum_user_limit_percent=50, **fast)
    scheduler = cluster(queues, 8, root=fast, preemption=policy)
    scheduler.add_node("f1", gib(16), partition="fast")
    for user in ("alice", "bob"):
        app = running(scheduler, 8, user=user)
        app.request(gib(1), 16, priority=2, partition="fast")
        settle(scheduler)
    # Alice's containers in `fast` come up first, and her 8 GiB on n1 are within her limit there.
    assert {victim.node for victim in victims(scheduler)} == {"f1"}
