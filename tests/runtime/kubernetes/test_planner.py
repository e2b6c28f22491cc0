"""The planner as a whole: what it tells pods, and what holds whatever happens."""

from __future__ import annotations

import random
from collections import Counter

import pytest

from capsched.runtime.kubernetes.decisions.orders import Bind
from tests.runtime.kubernetes.manifests import gang, node, pod, pods, two_queues
from tests.runtime.kubernetes.world import World


def test_an_unchanged_explanation_merits_an_event_only_every_ten_minutes():
    world = World(node("n", cpu=1), pod("alice/p", cpu=2)).run()
    looks = {second: world.planner.explainer.next(second) for second in range(2, 1300)}
    assert [second for second, look in looks.items() if look and look.merits_event] == [
        2,
        602,
        1202,
    ]


def test_nothing_is_placed_until_every_running_pod_of_a_large_cluster_is_counted():
    world = World(node("n", cpu=1, pods=3000), pod("bob/p", cpu="1m"))
    world.add(*pods("alice/idle", 2100, cpu=None, nodeName="n"), pod("alice/last", nodeName="n"))
    assert not world.decide()
    assert world.planner.is_behind
    assert not world.decide()


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({}, "01:00"),
        ({"activeDeadlineSeconds": 1200}, "00:20"),
        ({"activeDeadlineSeconds": 1200, "notes": {"capsched/estimate": "15m"}}, "00:15"),
    ],
)
def test_a_waiting_pod_is_told_its_place_and_its_start_also_after_a_restart(fields, start):
    world = World(node("n", cpu=1), pod("alice/running", **fields)).run()
    world.decide(600)
    world.restart()
    world.add(pod("bob/second"), pod("bob/first", priority=1))
    explainer = world.run().planner.explainer
    assert not any(each.forecast for each in iter(lambda: explainer.next(2), None))
    explainer.survey(2)
    told = {each.pod.key: each.forecast for each in iter(lambda: explainer.next(8), None)}
    assert told["bob/first"] == (
        "It is number 1 of 2 in line in root.default, "
        f"and is expected to start at 2030-01-01 {start} UTC"
    )
    assert told["bob/second"].startswith("It is number 2 of 2")


def test_an_estimate_that_is_no_time_is_refused():
    world = World(node("n"), pod("alice/p", notes={"capsched/estimate": "soon"})).run()
    assert world.why("alice/p").message.startswith("capsched/estimate: 'soon' is not a time")


class Chaos:
    """Everything that can happen to a cluster, with orders carried out late and out of turn."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        queues = two_queues() | {"backfill": seed % 2 == 0}
        queues["queues"]["a"] |= {"minimum-user-limit-percent": 50, "max-parallel-apps": 4}
        self.world = World(*(node(f"n{i}") for i in range(3)), queues=queues, gang_timeout=5)
        self.orders = []

    def step(self, serial):
        choice, world = self.random.choice, self.world
        actions = [self.submit, self.submit, self.disturb_pod, self.disturb_pod, self.disturb_node]
        choice([*actions, self.restart] if serial % 5 == 0 else actions)(serial)
        for order in world.decide(choice([0, 0.3, 3])):
            self.orders.append(order)
            if isinstance(order, Bind):
                self.check(order)
        self.random.shuffle(self.orders)
        while self.orders and self.random.random() < 0.7:
            self.carry_out(self.orders.pop())

    def submit(self, serial):
        choice = self.random.choice
        key = f"{choice(['alice', 'bob'])}/j{serial}"
        fields = {"cpu": choice([1, 2, 3]), "queue": choice("aabbx"), "port": choice([0, 0, 0, 80])}
        members = gang(key, choice([2, 3, 4]), minimum=choice([2, None]), **fields)
        self.world.add(*choice([members, [pod(key, priority=choice([0, 5]), **fields)]]))

    def disturb_pod(self, _serial):
        world, choice = self.world, self.random.choice
        if world.pods:
            key = choice(list(world.pods))
            ends = [world.terminate, world.end, lambda key: world.end(key, "Failed")]
            choice([world.delete, *ends] if key in world.bound else [world.delete])(key)

    def disturb_node(self, _serial):
        name, choice = f"n{self.random.randrange(3)}", self.random.choice
        if ("Node", name) in self.world.objects and choice([True, False, False]):
            self.world.delete(name, kind="Node")
        else:
            self.world.add(node(name, unschedulable=choice([True, False, False])))

    def restart(self, _serial):
        self.orders.clear()
        self.world.restart()

    def carry_out(self, order):
        world = self.world
        if isinstance(order, Bind):
            for placed, name in order.placements:
                if placed.key in world.pods:
                    world.refusing = {placed.key} if self.random.random() < 0.1 else set()
                    world.carry_out(Bind(((placed, name),), order.queue))
        elif all(victim.key in world.pods for victim, _ in order.victims):
            world.carry_out(order)
        else:
            world.planner.eviction_over(victim for victim, _ in order.victims)

    def check(self, new):
        """Counting the orders that are under way, nodes are within bounds and the gang is whole."""
        every, where = self.world.pods, self.world.bound
        for order in self.orders:
            if isinstance(order, Bind):
                where |= {each.key: name for each, name in order.placements if each.key in every}
        cores, ports = Counter(), Counter()
        for key, name in where.items():
            (main,) = every[key].spec.containers
            cores[name] += int(main.resources.requests["cpu"])
            ports[name] += len(main.ports)
        assert max(cores.values()) <= 8
        assert max(ports.values()) <= 1
        notes = new.placements[0][0].metadata.annotations
        members = [
            key
            for key, each in every.items()
            if each.metadata.annotations == notes
            and (key in where or each.status.phase == "Succeeded")
            and not each.is_terminating
        ]
        assert len(members) >= int(notes.get("capsched/min-member", 1))


@pytest.mark.parametrize("seed", range(20))
def test_no_node_is_overcommitted_no_gang_starts_short_and_nothing_is_left_behind(seed):
    chaos = Chaos(seed)
    for serial in range(120):
        chaos.step(serial)
    world = chaos.world
    world.delete(*world.pods)
    scheduler = world.run().planner.scheduler
    assert not scheduler.applications
    assert all(each.free.vcores == 8 for each in scheduler.nodes())
