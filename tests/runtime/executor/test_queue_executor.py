"""Refusals, explanations and live changes."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from capsched import InputError, InvalidCall, QueueExecutor, Resource, SubmissionRejected
from tests.runtime.executor.support import (
    GPU,
    HALVES,
    PATIENCE,
    PLAIN,
    SLOT,
    assert_idle,
    running,
    submit_many,
)

CAPPED = {"queues": {"a": {"capacity": 50, "maximum-capacity": 50}, "b": {"capacity": 50}}}
GUARANTEED = {
    "queues": {"a": {"deserved": SLOT}, "b": {"deserved": SLOT * 3, "guarantee": {"vcores": 3}}}
}


def test_five_lines_share_a_pool(write):
    write("queues.yaml", "queues: {batch: {capacity: 100}}")
    with (
        ThreadPoolExecutor(8) as pool,
        QueueExecutor(pool, "queues.yaml", Resource(memory="8Gi", vcores=8)) as shared,
    ):
        alice = shared.tenant(user="alice", queue="batch", resource=SLOT)
        future = alice.submit(str, 42)
    assert future.result(0) == "42"


@pytest.mark.parametrize(
    ("queues", "queue", "resource", "code", "words"),
    [
        (None, None, SLOT * 5, "no-room", "can never be granted: the pool has 4 GiB, 4 vcores"),
        (PLAIN, "batch", GPU, "no-room", "which minimum-allocation makes 1 GiB, 1 vcore, 1 nvidia"),
        (CAPPED, "a", SLOT * 3, "queue-maximum", "more than the maximum of root.a"),
        (GUARANTEED, "a", SLOT * 2, "queue-maximum", "guaranteed to other queues"),
        (PLAIN, "batch", SLOT * 9, "maximum-allocation", "over the maximum allocation"),
        (PLAIN, "bach", SLOT, "unknown-queue", "did you mean batch"),
    ],
)
def test_what_can_never_run_is_refused_at_once(share, queues, queue, resource, code, words):
    shared = share(None, queues)
    with pytest.raises(SubmissionRejected, match=words) as refusal:
        shared.tenant(user="alice", queue=queue, resource=resource)
    assert refusal.value.reason.code == code
    assert_idle(shared)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda _: QueueExecutor(8, None, SLOT), "pool must be"),
        (lambda _: QueueExecutor(None, SLOT), "pass that as capacity"),
        (lambda _: QueueExecutor(None), "capacity must be"),
        (lambda _: QueueExecutor(None, None, SLOT, max_backlog=0), "max_backlog must be"),
        (lambda _: QueueExecutor(None, None, GPU * 2, gpus=[1, 1]), "2 different numbers"),
        (lambda _: QueueExecutor(None, None, GPU + Resource(gpu=1)), "one kind of GPU"),
        (lambda shared: shared.tenant(user=""), "user must be"),
        (lambda shared: shared.tenant(user="a", groups="ops"), "groups must be"),
        (lambda shared: shared.tenant(user="a", resource=Resource()), "resource is nothing"),
        (lambda shared: shared.tenant(user="a").submit(int), "only leases"),
        (lambda shared: shared.tenant(user="a").lease(timeout=-1), "timeout must be"),
        (lambda shared: shared.tenant(user="a").lease(on_yield=1), "on_yield must be"),
        (lambda shared: shared.explain(Future()), "not a future or a lease from this"),
    ],
)
def test_a_mistake_is_named(share, mistake, words):
    with pytest.raises(InvalidCall, match=words):
        mistake(share(None))


def test_settings_that_cannot_hold_draw_warnings(share, write, caplog):
    text = """
        resource-calculator: default
        queues:
          batch: {capacity: 100, maximum-application-lifetime: 1}
    """
    warnings = [str(warning) for warning in share(None, write("queues.yaml", text)).warnings]
    assert warnings == caplog.messages
    assert warnings == [
        "queues.yaml:1: resource-calculator has no effect: an executor counts every resource",
        (
            "queues.yaml:3: maximum-application-lifetime of root.batch has no effect: "
            "an executor kills no work"
        ),
    ]


def test_the_backlog_is_bounded_for_each_user_over_all_their_tenants(share, stepped):
    shared = share(stepped, None, SLOT, max_backlog=2)
    alice, also_alice = shared.tenant(user="alice"), shared.tenant(user="alice", resource=SLOT)
    calls = submit_many(alice, 3)
    with pytest.raises(SubmissionRejected, match="alice has the max_backlog of 2") as refusal:
        also_alice.submit(int)
    assert refusal.value.reason.code == "backlog"
    submit_many(shared.tenant(user="bob"), 2)
    calls[-1].cancel()
    also_alice.submit(int)


def test_idle_tenants_count_towards_no_limit(share, stepped):
    shared = share(stepped, {**PLAIN, "maximum-applications": 1})
    tenants = [shared.tenant(user=f"user-{n}", queue="batch") for n in range(20)]
    for tenant in tenants:
        submit_many(tenant, 10)
        stepped.step(10)
    assert_idle(shared)


def test_max_parallel_apps_lets_the_next_user_in_when_the_first_is_done(share, stepped):
    shared = share(stepped, {**PLAIN, "max-parallel-apps": 1})
    submit_many(shared.tenant(user="alice", queue="batch"), 1, "alice")
    (bobs,) = submit_many(shared.tenant(user="bob", queue="batch"), 1, "bob")
    assert shared.explain(bobs).code == "max-parallel-apps"
    assert stepped.step(2) == ["alice", "bob"]


def test_explain_names_the_limit_and_the_place_in_line(share, stepped):
    shared = share(stepped, {**CAPPED, "user-limit-factor": 2})
    calls = submit_many(shared.tenant(user="alice", queue="a"), 6)
    reason = shared.explain(calls[5])
    assert reason.code == "queue-maximum"
    assert reason.message.startswith("root.a is at its maximum")
    assert reason.message.endswith("it is behind 3 more from alice")
    calls[4].cancel()
    assert shared.explain(calls[0]) is shared.explain(calls[4]) is None


def test_a_reload_applies_to_calls_that_already_wait(share, stepped):
    shared = share(stepped, CAPPED)
    calls = submit_many(shared.tenant(user="alice", queue="a"), 100)
    assert running(shared, calls) == 2
    shared.reload(HALVES)
    assert running(shared, calls) == 4
    shared.reload(CAPPED)
    assert running(shared, calls) == 4
    stepped.step(2)
    assert running(shared, calls) == 2


def test_an_executor_that_started_without_a_file_can_be_given_one(share, stepped):
    shared = share(stepped)
    submit_many(shared.tenant(user="alice"), 100)
    shared.reload({"queues": {"default": {"capacity": 25}, "urgent": {"capacity": 75}}})
    urgent = submit_many(shared.tenant(user="bob", queue="urgent"), 100)
    stepped.step(4)
    assert running(shared, urgent) == 3
    assert [warning.code for warning in shared.warnings] == ["needs-restart"] * 2


def test_a_reload_keeps_a_tenants_calls_in_order(share, stepped):
    shared = share(stepped, HALVES, SLOT)
    alice = shared.tenant(user="alice", queue="a")
    for number in range(10):
        alice.submit(int, number)
        shared.reload(HALVES)
    assert stepped.step(10) == list(range(10))


def test_a_queue_can_be_dropped_only_once_it_has_no_work(share, stepped):
    shared = share(stepped, HALVES)
    alice = shared.tenant(user="alice", queue="a")
    submit_many(alice, 1)
    with pytest.raises(InputError, match=r"cannot lose root\.a"):
        shared.reload(PLAIN)
    submit_many(alice, 1)
    stepped.step(2)

    shared.reload(PLAIN)
    with pytest.raises(SubmissionRejected, match="there is no queue a"):
        alice.submit(int)
    assert running(shared, submit_many(shared.tenant(user="bob", queue="batch"), 9)) == 4


def test_a_stopped_queue_drains_and_takes_no_more(share, stepped):
    def batch(state):
        return {"queues": {"batch": {"capacity": 100, "state": state}}}

    shared = share(stepped, PLAIN)
    alice = shared.tenant(user="alice", queue="batch")
    submit_many(alice, 10)
    shared.reload(batch("stopped"))
    with pytest.raises(SubmissionRejected, match="takes no applications"):
        alice.submit(int)
    stepped.step(10)
    shared.reload(batch("running"))
    assert running(shared, submit_many(alice, 1)) == 1


def test_a_reload_takes_away_access_even_from_a_busy_tenant(share, stepped):
    def open_to(group):
        return {
            "acl.enable": True,
            "root": {"acl-submit-applications": [], "acl-administer-queue": []},
            "queues": {"batch": {"capacity": 100, "acl-submit-applications": {"groups": [group]}}},
        }

    shared = share(stepped, open_to("eng"))
    alice = shared.tenant(user="alice", queue="batch", groups=["eng"])
    submit_many(alice, 10)
    shared.reload(open_to("ops"))
    with pytest.raises(SubmissionRejected, match="alice may not submit"):
        alice.submit(int)


def test_the_pool_grows_at_once_and_shrinks_as_calls_return(share, stepped):
    shared = share(stepped, None, SLOT * 2)
    calls = submit_many(shared.tenant(user="alice"), 100)
    shared.resize(SLOT * 6)
    assert running(shared, calls) == 6
    shared.resize(SLOT)
    for left in (5, 4, 3, 2, 1, 1):
        stepped.step()
        assert running(shared, calls) == left


def test_shrinking_rejects_the_waiting_calls_that_no_longer_fit(share, stepped):
    shared = share(stepped)
    alice = shared.tenant(user="alice", resource=SLOT * 4)
    first, second = submit_many(alice, 2, "done")
    shared.resize(SLOT * 2)
    assert second.exception(PATIENCE).reason.code == "no-room"
    with pytest.raises(SubmissionRejected):
        alice.submit(int)
    stepped.step()
    assert first.result() == "done"
    shared.resize(SLOT * 4)
    assert running(shared, submit_many(alice, 1)) == 1
