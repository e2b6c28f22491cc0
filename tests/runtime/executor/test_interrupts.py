"""Ctrl-C can arrive at the start of any function, and a fork at any time."""

from __future__ import annotations

import sys
from concurrent.futures import wait
from contextlib import suppress
from itertools import count

import pytest

from capsched import QueueExecutor
from tests.runtime.executor.support import (
    GPU,
    PATIENCE,
    SLOT,
    assert_idle,
    python,
    submit_many,
)

TRIALS = 40  # of each action


def interrupt(action, at):
    """Raise KeyboardInterrupt in place of function number `at` of ours that `action` calls.

    Returns how many it called.
    """
    calls, before = count(), sys.gettrace()

    def trace(frame, event, argument):
        is_ours = frame.f_globals.get("__name__", "").startswith("capsched.")
        is_plain = not frame.f_code.co_name.startswith("<")  # a dropped generator cannot raise
        if is_ours and is_plain and next(calls) == at:
            raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            action()
    finally:
        sys.settrace(before)
    return next(calls)


def enter_lease(shared, bob):
    lease = bob.lease(SLOT + GPU)
    lease.__enter__()
    return lease


ACTIONS = {
    "submit": lambda shared, bob: bob.submit(int),
    "lease": enter_lease,
    "resize": lambda shared, bob: shared.resize(SLOT * 4 + GPU * 2),
    "tenant": lambda shared, bob: shared.tenant(user="carol", resource=SLOT * 2),
}


@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_an_interrupt_loses_no_call_and_leaks_no_grant(threads, action):
    def trial(at):
        with QueueExecutor(threads, None, SLOT * 3 + GPU * 2) as shared:
            alice = shared.tenant(user="alice", resource=SLOT + GPU * 2)
            bob, results = shared.tenant(user="bob", resource=SLOT), []
            with alice.lease(SLOT + GPU) as grant:
                results.append(bob.submit(int).result(PATIENCE))
                behind = submit_many(alice, 3, "done") if action is not enter_lease else []
                calls = interrupt(lambda: results.append(action(shared, bob)), at)
                shared.validate()
                if action is enter_lease and len(results) > 1:
                    results[1].__exit__()
                assert grant.gpus == (0,)
            assert not wait(behind, PATIENCE).not_done
            assert all(future.result() == "done" for future in behind)
            assert alice.submit_with_grant(lambda own: own.gpus).result(PATIENCE) == (0, 1)
        assert_idle(shared)
        return calls

    whole = trial(None)
    for at in range(0, whole, max(whole // TRIALS, 1)):
        trial(at)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_a_forked_child_is_told_to_make_its_own_executor():
    code = """if True:
        import os, threading
        from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
        from capsched import QueueExecutor, Resource
        gate = threading.Event()
        with QueueExecutor(ThreadPoolExecutor(1), None, Resource(vcores=1)) as shared:
            alice = shared.tenant(user="alice")
            unfinished = alice.submit(gate.wait)
            if os.fork():
                os.wait()
                gate.set()
                print(unfinished.result())
                raise SystemExit
            for use in (unfinished.result, lambda: alice.submit(int), alice.lease().__enter__):
                try:
                    use()
                except BrokenExecutor as error:
                    print("after the fork" in str(error))
        with QueueExecutor(ThreadPoolExecutor(1), None, Resource(vcores=1)) as own:
            print(own.tenant(user="alice").submit(abs, -7).result(), flush=True)
        os._exit(0)
    """
    assert python(code).split() == ["True", "True", "True", "7", "True"]
