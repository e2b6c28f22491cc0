"""Calls that wait for their own executor: a wait that can end does, and any other raises."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from tests.runtime.executor.support import PATIENCE, SLOT, assert_idle, eventually


class OwnPool(ThreadPoolExecutor):
    """Gets a job for each call."""


def nested(tenant, depth):
    return 0 if depth == 0 else tenant.submit(nested, tenant, depth - 1).result() + 1


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, OwnPool])
def test_calls_nest_as_deep_as_there_are_slots(share, pool):
    with pool(4) as workers:
        shared = share(workers, None, SLOT * 3)
        alice = shared.tenant(user="alice")
        assert alice.submit(nested, alice, 2).result(PATIENCE) == 2
        with pytest.raises(RuntimeError, match="deadlock"):
            alice.submit(nested, alice, 3).result(PATIENCE)
    assert_idle(shared)


def test_of_calls_that_all_wait_only_one_fails(share, threads):
    shared, together = share(threads, None, SLOT * 3), threading.Barrier(3)
    alice = shared.tenant(user="alice")
    calls = [alice.submit(lambda: (together.wait(), nested(alice, 1))) for _ in range(3)]
    errors = [type(call.exception(PATIENCE)).__name__ for call in calls]
    assert sorted(errors) == ["NoneType", "NoneType", "RuntimeError"]


def test_a_call_may_wait_for_a_slot_that_another_will_free(share, threads):
    shared, gate = share(threads, None, SLOT * 2), threading.Event()
    alice = shared.tenant(user="alice")
    alice.submit(gate.wait)
    outer = alice.submit(nested, alice, 1)
    eventually(lambda: shared._dispatcher.ask(lambda broker: bool(broker.waits.of)))
    gate.set()
    assert outer.result(PATIENCE) == 1


def test_a_wait_behind_a_limit_raises_while_others_still_run(share, threads):
    half = {"capacity": 50, "maximum-capacity": 50}
    shared, gate = share(threads, {"queues": {"a": half, "b": half}}, SLOT * 2), threading.Event()
    shared.tenant(user="bob", queue="b").submit(gate.wait)
    alice = shared.tenant(user="alice", queue="a")
    error = alice.submit(nested, alice, 1).exception(PATIENCE)
    gate.set()
    assert "deadlock" in str(error)


def test_a_call_cannot_wait_for_a_lease_on_its_own_slot(share, threads):
    alice = share(threads, None, SLOT).tenant(user="alice")
    assert "deadlock" in str(alice.submit(alice.lease().__enter__).exception(PATIENCE))


def test_a_wait_with_a_timeout_is_left_to_time_out(share, threads):
    alice = share(threads, None, SLOT).tenant(user="alice")
    outer = alice.submit(lambda: alice.submit(int).result(0.01))
    assert isinstance(outer.exception(PATIENCE), TimeoutError)


def test_a_call_cannot_wait_for_itself_or_its_tenant(share, threads):
    alice, own = share(threads).tenant(user="alice"), Future()
    own.set_result(alice.submit(lambda: own.result().result()))
    assert "cannot wait for itself" in str(own.result().exception(PATIENCE))
    assert "its own tenant" in str(alice.submit(alice.shutdown).exception(PATIENCE))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, OwnPool])
def test_shutdown_waits_for_callbacks(share, pool):
    gate, called, finish, order = threading.Event(), threading.Event(), threading.Event(), []
    with pool(2) as workers:
        alice = share(workers).tenant(user="alice")
        call = alice.submit(gate.wait)
        call.add_done_callback(lambda _: (called.set(), finish.wait(), order.append("callback")))
        gate.set()
        assert called.wait(PATIENCE)
        threading.Timer(0.05, finish.set).start()
        alice.shutdown()
        order.append("shutdown")
    assert order == ["callback", "shutdown"]
