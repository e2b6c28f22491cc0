"""The broker on its own, with the time given."""

from __future__ import annotations

import pytest

from capsched import CapacityScheduler, Resource
from capsched.runtime.executor.admission import Profile
from capsched.runtime.executor.broker import Broker
from capsched.runtime.executor.configuration import configuration
from capsched.runtime.executor.lines import Lines
from capsched.runtime.executor.tickets import Call, Client
from tests.runtime.executor.support import SLOT


def new_broker(slots):
    return Broker(configuration(None), Resource(memory="1Ti", vcores=slots), (), None)


def submit(broker, now, memory=1):
    call = Call(Client(print, print), int, (), {}, False)
    broker.enter(call, Profile("alice", None, (), None, Resource(memory=memory, vcores=1)), now)
    broker.settle(now)
    return call


@pytest.fixture
def releases(monkeypatch):
    releases, release = [], CapacityScheduler.release

    def noting(scheduler, container, *, done):
        releases.append((container.started, scheduler.now, done))
        release(scheduler, container, done=done)

    monkeypatch.setattr(CapacityScheduler, "release", noting)
    return releases


def test_the_scheduler_is_told_when_work_starts_and_ends(releases):
    broker = new_broker(1)
    first, second = submit(broker, 0.125), submit(broker, 0.25, memory=2)
    broker.end(first, 0.5)
    broker.end(second, 90.0)
    assert releases == [(0.125, 0.5, True), (0.5, 90.0, True)]


def test_long_calls_in_a_row_are_each_a_run_of_their_own(releases):
    broker = new_broker(1)
    calls = [submit(broker, 0.0) for _ in range(3)]
    for call, end in zip(calls, (60.0, 120.0, 180.0), strict=True):
        broker.end(call, end)
    assert releases == [(0.0, 60.0, True), (60.0, 120.0, True), (120.0, 180.0, True)]


@pytest.mark.parametrize(("ran_for", "passes"), [(1.0, True), (500.0, False)])
def test_with_backfill_a_user_whose_calls_were_brief_passes_a_large_call(ran_for, passes):
    queues = configuration({"backfill": True, "queues": {"default": {"capacity": 100}}})
    broker = Broker(queues, SLOT * 2, (), None)

    def call(user, now, slots=1):
        ticket = Call(Client(print, print), int, (), {}, False)
        broker.enter(ticket, Profile(user, None, (), None, SLOT * slots), now)
        broker.settle(now)
        return ticket

    broker.end(call("slow", 0.0), 100.0)
    broker.end(call("later", 100.0), 100.0 + ran_for)
    call("slow", 1000.0), call("large", 1001.0, slots=2)
    assert (call("later", 1002.0) in broker.holders) == passes


def test_a_grant_ranks_as_many_lines_however_many_sizes_wait(monkeypatch):
    ranked, even_order = [], Lines.even_order
    monkeypatch.setattr(Lines, "even_order", lambda *args: ranked.append(1) or even_order(*args))

    def rankings(sizes):
        ranked.clear()
        broker = new_broker(4)
        for size in range(sizes):
            submit(broker, 0.0, memory=size + 1)
        for _ in range(sizes):
            broker.end(broker.outbox.calls.popleft()[0], 0.0)
        assert not broker.holders
        return len(ranked)

    assert rankings(400) <= 15 * rankings(40)
