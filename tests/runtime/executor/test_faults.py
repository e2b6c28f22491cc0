"""Nothing leaks or hangs when calls, callbacks and pools misbehave."""

from __future__ import annotations

import gc
import multiprocessing
import os
import sys
import threading
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from operator import attrgetter

import pytest

from capsched import QueueExecutor
from capsched.runtime.executor.lines import Lines
from tests.runtime.executor.support import GPU, PATIENCE, SLOT, assert_idle, python, submit_many


class ImmediatePool(Executor):
    def submit(self, fn, /, *args):
        future = Future()
        future.set_result(fn(*args))
        return future


def processes(workers=2):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


def errors(futures):
    return {type(future.exception(PATIENCE)) for future in futures}


def test_whatever_a_call_raises_reaches_its_future(share, threads):
    shared = share(threads, None, SLOT)
    alice = shared.tenant(user="alice")
    assert errors([alice.submit(int, "x"), alice.submit(sys.exit)]) == {ValueError, SystemExit}
    assert_idle(shared)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ImmediatePool])
def test_a_chain_of_callbacks_that_submit_does_not_recurse(share, pool):
    finished = threading.Event()
    with pool() as workers:
        shared = share(workers, None, SLOT)
        alice = shared.tenant(user="alice")

        def go_on(future):
            if future.result() == 2000:
                finished.set()
            else:
                alice.submit(int, future.result() + 1).add_done_callback(go_on)

        alice.submit(int).add_done_callback(go_on)
        assert finished.wait(PATIENCE)
    assert_idle(shared)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ImmediatePool])
def test_a_callback_may_wait_for_another_call(share, pool):
    gate, answer = threading.Event(), Future()
    with pool() as workers:
        alice = share(workers, None, SLOT).tenant(user="alice")
        first = alice.submit(gate.wait)
        first.add_done_callback(lambda _: answer.set_result(alice.submit(int, 7).result(PATIENCE)))
        gate.set()
        assert answer.result(PATIENCE) == 7


def test_the_collector_may_cancel_calls_while_the_executor_is_locked(share, stepped):
    shared = share(stepped, None, SLOT)
    results = shared.tenant(user="alice").map(abs, range(10))
    stepped.step()
    next(results)
    last_reference = [[results]]
    last_reference[0].append(last_reference[0])
    del results
    shared._dispatcher.ask(lambda _: (last_reference.clear(), gc.collect()))
    stepped.step()
    assert_idle(shared)


def test_calls_fail_when_the_pool_is_shut_down_under_them(share):
    pool, started, gate = ThreadPoolExecutor(1), threading.Event(), threading.Event()
    shared = share(pool)
    alice = shared.tenant(user="alice")
    first = alice.submit(lambda: (started.set(), gate.wait()))
    assert started.wait(PATIENCE)
    calls = submit_many(alice, 2000)
    calls[0].add_done_callback(lambda _: calls.append(alice.submit(int)))
    pool.shutdown(wait=False, cancel_futures=True)
    assert errors(calls) <= {CancelledError, RuntimeError}
    gate.set()
    first.result(PATIENCE)
    shared.shutdown()
    assert_idle(shared)


def test_calls_fail_when_a_thread_pool_breaks(share):
    with ThreadPoolExecutor(2, initializer=lambda: 1 / 0) as pool:
        shared = share(pool)
        (error,) = errors(submit_many(shared.tenant(user="alice"), 50))
    assert issubclass(error, BrokenExecutor)
    assert_idle(shared)


def test_processes_run_calls_and_survive_what_cannot_be_pickled(share):
    with processes() as pool:
        shared = share(pool, None, SLOT * 2 + GPU, gpus=[5])
        alice = shared.tenant(user="alice", resource=SLOT + GPU)
        assert alice.submit(lambda: 1).exception(PATIENCE) is not None
        assert list(alice.map(abs, range(-20, 0))) == list(range(20, 0, -1))
        assert alice.submit_with_grant(attrgetter("gpus")).result() == (5,)
    assert_idle(shared)


def test_a_dead_worker_fails_the_calls_and_a_new_pool_takes_over(share):
    with processes() as pool:
        shared = share(pool, None, SLOT)
        alice, retries = shared.tenant(user="alice"), []
        fatal = alice.submit(os._exit, 1)
        fatal.add_done_callback(lambda _: retries.append(alice.submit(int)))
        (error,) = errors([fatal, *(alice.submit(int) for _ in range(200))])
    assert issubclass(error, BrokenExecutor)
    assert errors(retries) == {error}
    assert_idle(shared)

    with processes() as pool:
        shared.replace_pool(pool)
        assert alice.submit(abs, -1).result(PATIENCE) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_forked_workers_exit_without_waiting_for_their_parents_calls():
    code = """if True:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        from capsched import QueueExecutor, Resource
        pool = ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
        with pool, QueueExecutor(pool, None, Resource(vcores=2)) as shared:
            print(sum(shared.tenant(user="alice").map(abs, range(100))))
    """
    assert python(code) == "4950\n"


def test_a_fault_of_the_executors_own_fails_the_waiting_calls(stepped, monkeypatch, caplog):
    shared = QueueExecutor(stepped, None, SLOT)
    submit_many(shared.tenant(user="alice"), 1)
    calls = submit_many(shared.tenant(user="bob"), 5)
    monkeypatch.setattr(Lines, "end_turn", None)
    stepped.step()
    assert not wait(calls, PATIENCE).not_done
    assert errors(calls) == {BrokenExecutor}
    assert "the executor has stopped" in caplog.text
