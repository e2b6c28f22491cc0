"""Room is given back only when it is certain that a binding did not happen."""

from __future__ import annotations

import asyncio

import pytest

from capsched.runtime.kubernetes.client.api import ApiError, Status, convert
from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.executor import Executor
from capsched.runtime.kubernetes.metrics import Metrics
from capsched.runtime.kubernetes.objects.admission import (
    AdmissionPolicy,
    MutatingWebhooks,
    ValidatingWebhooks,
)
from capsched.runtime.kubernetes.reporter import Reporter, Rush
from tests.runtime.kubernetes.manifests import gang, node, pod, two_queues
from tests.runtime.kubernetes.world import World

NO_ANSWER = 0


class ScriptedWriter:
    """Each write or read takes the next of its outcomes: a status to fail with, or a result."""

    def __init__(self, writes=(), reads=()):
        self._writes, self._reads = list(writes), list(reads)
        self.done, self.dry_runs = [], 0

    async def bind(self, pod, node, *, rehearsal):
        await self.evict(pod, rehearsal=rehearsal)

    async def evict(self, pod, *, rehearsal):
        if self._writes and (code := self._writes.pop(0)) != 201:
            raise ApiError(Status(code, f"status {code}"))
        self.dry_runs += rehearsal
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


def carry_out(world, writer, orders, admission=None):
    for order in orders:
        executor = Executor(world.planner, writer, Reporter(None), Metrics(), admission)
        asyncio.run(executor.carry_out(order))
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


def test_a_gang_is_not_bound_if_a_node_was_cordoned_after_its_rehearsal():
    class Cordoning(ScriptedWriter):
        async def bind(self, pod, node_name, *, rehearsal):
            await super().bind(pod, node_name, rehearsal=rehearsal)
            world.add(node("n", unschedulable=True))

    world = World(node("n"), *gang("alice/g", 3))
    assert not carry_out(world, Cordoning(), world.decide(), Directory())


@pytest.mark.parametrize(
    ("resource", "dry_runs"),
    [("pods", 1), ("*", 1), ("pods/eviction", 1), ("pods/binding", 3), ("pods/*", 3), ("*/*", 3)],
)
@pytest.mark.parametrize("kind", [ValidatingWebhooks, MutatingWebhooks, AdmissionPolicy])
def test_one_member_is_rehearsed_for_all_unless_admission_has_a_say(kind, resource, dry_runs):
    rules, admission = [{"resources": ["nodes", resource]}], Directory()
    fields = {
        "webhooks": [{"rules": rules}],
        "spec": {"matchConstraints": {"resourceRules": rules}},
    }
    admission.put(convert({"metadata": {"name": "a"}, **fields}, kind))
    world, writer = World(node("n"), *gang("alice/g", 3)), ScriptedWriter()
    assert len(carry_out(world, writer, world.decide(), admission)) == 3
    assert writer.dry_runs == dry_runs


def test_every_member_is_rehearsed_if_admission_may_not_be_read():
    world, writer, admission = World(node("n"), *gang("alice/g", 3)), ScriptedWriter(), Directory()
    admission.forbidden.add(AdmissionPolicy)
    carry_out(world, writer, world.decide(), admission)
    assert writer.dry_runs == 3


def test_reports_give_way_to_orders_for_at_most_half_of_the_time():
    now, is_on = 0.0, []
    rush = Rush(lambda: now)
    for step in range(1000):
        now = step / 10
        rush.prolong()
        is_on.append(rush.is_on())
    assert all(is_on[:100])
    assert not any(is_on[100:200])
    assert sum(is_on) == pytest.approx(500, abs=5)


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
