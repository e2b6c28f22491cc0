"""32 threads make 100,000 calls while everything that can go wrong does."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import (
    CancelledError,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager, suppress

from capsched import QueueExecutor, SubmissionRejected
from tests.runtime.executor.support import GPU, PATIENCE, SLOT, assert_idle, eventually

THREADS = 32
CALLS = 100_000
CAPACITY = SLOT * 8 + GPU * 2
SIZES = [SLOT, SLOT, SLOT * 2, SLOT + GPU]


def queues(share_of_a):
    return {
        "user-limit-factor": -1,
        "preemption": {"policy": "reclaim", "monitoring-interval": "50ms"},
        "queues": {"a": {"capacity": share_of_a}, "b": {"capacity": 100 - share_of_a}},
    }


class Meter:
    """Counts what is in use from inside the work, without asking the executor."""

    def __init__(self):
        self._lock = threading.Lock()
        self._memory = self._vcores = 0
        self._gpus = [0] * CAPACITY["nvidia.com/gpu"]
        self.most_memory = self.most_vcores = self.most_on_a_gpu = 0

    def _count(self, grant, sign):
        with self._lock:
            self._memory += sign * grant.resource.memory
            self._vcores += sign * grant.resource.vcores
            for gpu in grant.gpus:
                self._gpus[gpu] += sign
            self.most_memory = max(self.most_memory, self._memory)
            self.most_vcores = max(self.most_vcores, self._vcores)
            self.most_on_a_gpu = max(self.most_on_a_gpu, *self._gpus)

    @contextmanager
    def using(self, grant):
        self._count(grant, 1)
        try:
            yield
        finally:
            self._count(grant, -1)


class DyingPool(ProcessPoolExecutor):
    """Its worker dies in the middle of the first call."""

    def __init__(self):
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.broke = threading.Event()

    def submit(self, fn, /, *args):
        job = super().submit(os._exit, 1)
        job.add_done_callback(lambda _: self.broke.set())
        return job


class Run:
    def __init__(self, shared):
        self.shared = shared
        self.meter = Meter()
        self.futures = []  # (key, future)
        self.runs = []  # keys, like the next
        self.resolutions = []

    def work(self, grant, key, draw):
        self.runs.append(key)
        with self.meter.using(grant):
            if draw < 0.05:
                raise (ValueError if draw < 0.04 else SystemExit)(key)
            if draw > 0.98:
                time.sleep(0.001)
        return key

    def submit(self, tenant, key, draw):
        while True:
            try:
                future = tenant.submit_with_grant(self.work, key, draw)
                break
            except SubmissionRejected as refusal:
                if refusal.reason.code != "backlog" or key[-1] == "again":
                    raise
                time.sleep(0.02)
        self.futures.append((key, future))
        future.add_done_callback(lambda _: self.resolutions.append(key))
        return future

    def submit_again(self, tenant, key):
        with suppress(SubmissionRejected, RuntimeError):  # a full backlog, or the shutdown
            self.submit(tenant, (*key, "again"), 0.5)

    def client(self, number):
        dice = random.Random(number)
        tenant = self.shared.tenant(
            user=f"user-{number % 12}", queue=dice.choice("ab"), resource=dice.choice(SIZES)
        )
        own = []
        for index in range(CALLS // THREADS):
            key, fault = (number, index), dice.random()
            own.append(self.submit(tenant, key, dice.random()))
            if fault < 0.08:
                dice.choice(own[-200:]).cancel()
            elif fault < 0.10:
                own[-1].add_done_callback(lambda _, key=key: self.submit_again(tenant, key))
            elif fault < 0.102:
                self.shared.explain(own[-1])
            elif fault < 0.104:
                with suppress(TimeoutError, SubmissionRejected):
                    self.lease(tenant, dice.random() / 20)
            elif fault < 0.106:
                asyncio.run(self.cancel_a_task(tenant, dice.random() / 20))

    def lease(self, tenant, timeout):
        with tenant.lease(timeout=timeout) as grant, self.meter.using(grant):
            time.sleep(0.001)

    async def cancel_a_task(self, tenant, delay):
        with suppress(TimeoutError, SubmissionRejected):
            async with asyncio.timeout(delay), tenant.lease() as grant:
                with self.meter.using(grant):
                    await asyncio.sleep(1)


def disturb(shared, pools, done):
    """Lose a worker; then reload, resize, audit, and now and then shut the pool down."""
    dice = random.Random(0)
    with DyingPool() as doomed:
        shared.replace_pool(doomed)
        assert doomed.broke.wait(PATIENCE)
        shared.replace_pool(pools[-1])
    while not done.wait(0.1):
        shared.reload(queues(dice.choice([25, 50, 75])))
        shared.resize(dice.choice([CAPACITY, CAPACITY, SLOT * 4 + GPU]))
        shared.validate()
        if dice.random() < 0.2:
            pools.append(ThreadPoolExecutor(16))
            pools[-2].shutdown(wait=False, cancel_futures=True)
            shared.replace_pool(pools[-1])


def test_every_future_is_resolved_once_within_capacity():
    pools, done = [ThreadPoolExecutor(16)], threading.Event()
    shared = QueueExecutor(pools[0], queues(50), CAPACITY, max_backlog=2000)
    run = Run(shared)
    with ThreadPoolExecutor(THREADS + 1) as threads:
        clients = [threads.submit(run.client, number) for number in range(THREADS)]
        disturber = threads.submit(disturb, shared, pools, done)
        try:
            assert not wait(clients, 10 * PATIENCE).not_done
            assert not wait([future for _, future in run.futures], 10 * PATIENCE).not_done
        finally:
            done.set()
            shared.shutdown(cancel_futures=True)
    for thread in [*clients, disturber]:
        thread.result()
    for pool in pools:
        pool.shutdown()

    assert len(run.futures) > CALLS
    eventually(lambda: len(run.resolutions) >= len(run.futures))
    assert Counter(run.resolutions) == Counter(key for key, _ in run.futures)
    assert_outcomes_match_runs(run)
    assert run.meter.most_memory <= CAPACITY.memory
    assert 4 < run.meter.most_vcores <= CAPACITY.vcores
    assert run.meter.most_on_a_gpu == 1
    assert_idle(shared)


def assert_outcomes_match_runs(run):
    runs, outcomes = Counter(run.runs), Counter()
    for key, future in run.futures:
        error = None if future.cancelled() else future.exception(0)
        outcomes["cancelled" if future.cancelled() else type(error).__name__] += 1
        if future.cancelled() or isinstance(error, RuntimeError | CancelledError):  # by the pool
            assert runs[key] == 0
        else:
            assert (runs[key], future.result() if error is None else error.args[0]) == (1, key)
    assert outcomes.keys() >= {
        "NoneType",
        "cancelled",
        "ValueError",
        "SystemExit",
        "BrokenProcessPool",
    }
    assert outcomes["NoneType"] > CALLS / 2
