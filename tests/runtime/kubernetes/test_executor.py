"""Room is given back only when it is certain that a binding did not happen."""

from __future__ import annotations

import asyncio

import pytest

from capsched.runtime.kubernetes.client.api import ApiError, Status
from capsched.runtime.kubernetes.executor import Executor
from capsched.runtime.kubernetes.metrics import Metrics
from capsched.runtime.kubernetes.reporter import Reporter
from tests.runtime.kubernetes.manifests import gang, node, pod, two_queues
from tests.runtime.kubernetes.world import World

NO_ANSWER = 0


class ScriptedWriter:
    """Each write or read takes the next of its outcomes: a status to fail with, or a result."""

    def __init__(self, writes=(), reads=()):
        self._writes, self._reads = list(writes), list(reads)
        self.done = []

    async def bind(self, pod, node, *, rehearsal):
        await self.evict(pod, rehearsal=rehearsal)

    async def evict(self, pod, *, rehearsal):
        if self._writes and (code := self._writes.pop(0)) != 201:
            raise ApiError(Status(code, f"status {code}"))
        self.done += [] if rehearsal else [pod.key]

    async def is_bindable(self, pod):
        outcome = self._reads.pop(0) if self._reads else True
        if not isinstance(outcome, bool):
            raise ApiError(Status(outcome))
        return outcome

    async def budgets(self, namespace):
        return []


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(ApiError, "pause", lambda *_: 0)


def carry_out(world, writer, orders):
    for order in orders:
        asyncio.run(Executor(world.planner, writer, Reporter(None), Metrics()).carry_out(order))
    return writer.done


@pytest.mark.parametrize(
    ("writes", "reads", "is_room_freed"),
    [
        pytest.param([429, 500, 409, NO_ANSWER], [], False, id="bound at the fifth attempt"),
        pytest.param([NO_ANSWER], [503] * 20 + [False], False, id="bound, but the answer was lost"),
        pytest.param([403], [], True, id="refused"),
        pytest.param([500] * 6, [], True, id="failing for good"),
    ],
)
def test_a_binding(writes, reads, is_room_freed):
    world = World(node("n"), pod("alice/p", cpu=8), pod("bob/next", cpu=8))
    carry_out(world, ScriptedWriter(writes, reads), world.decide())
    assert bool(world.decide()) == is_room_freed


def test_a_pod_is_not_bound_to_a_node_that_was_cordoned_while_it_stood_in_line():
    world = World(node("n"), pod("alice/p"))
    orders = world.decide()
    world.add(node("n", unschedulable=True))
    assert not carry_out(world, ScriptedWriter(), orders)


def test_no_member_is_bound_if_one_fails_its_rehearsal():
    world = World(node("n"), *gang("alice/g", 3))
    assert not carry_out(world, ScriptedWriter([201, 201, 403]), world.decide())
    assert not world.run(3).bound
    assert len(world.run(5).bound) == 3


def reclaiming_a_gang():
    world = World(node("n", cpu=3), *gang("alice/g", 3, queue="a"), queues=two_queues()).run()
    world.add(pod("bob/claimant", queue="b"))
    return world, [*world.decide(1), *world.decide(1)]


def test_no_victim_is_evicted_if_one_fails_its_rehearsal():
    world, orders = reclaiming_a_gang()
    assert orders
    assert not carry_out(world, ScriptedWriter([201, 201, 403]), orders)
    assert not world.run(20).evictions


def test_a_gang_whose_eviction_is_refused_midway_is_not_left_partial():
    world, orders = reclaiming_a_gang()
    world.delete(*carry_out(world, ScriptedWriter([201, 201, 201, 201, 403]), orders))
    assert len(world.run(70).evictions) == len(world.pods.keys() - {"bob/claimant"}) == 1


def test_the_first_gang_is_bound_before_the_last_is_rehearsed():
    class Slow(ScriptedWriter):
        async def bind(self, pod, node, *, rehearsal):
            self.done.append(rehearsal)
            await asyncio.sleep(0)

    async def carry_out_at_once(orders):
        executor = Executor(world.planner, writer, Reporter(None), Metrics())
        await asyncio.gather(*map(executor.carry_out, orders))

    world, writer = World(node("n", cpu=400, pods=400)), Slow()
    for index in range(10):
        world.add(*gang(f"alice/g{index}", 40))
    asyncio.run(carry_out_at_once(world.decide()))
    assert writer.done.index(False) < 3 * 40
    assert writer.done.count(False) == 400
