"""A change of nodes reaches each queue late, and nobody can tell."""

import random
from contextlib import suppress

import pytest

from capsched import CapacityScheduler, CapschedError, InvalidCall, Resource
from tests.builders import cluster, gib, job, only, record, refusal, running

LEAVES = ["a", "b", "c", "d"]
NODES = ["n1", "n2", "n3", "n4", "n5"]


def two_levels(**leaf):
    return {
        "p": {"capacity": 50, "queues": {name: leaf | {"capacity": 50} for name in "ab"}},
        "q": {"capacity": 50, "queues": {name: leaf | {"capacity": 50} for name in "cd"}},
    }


def test_a_decision_after_a_new_node_refreshes_only_the_queues_on_its_way():
    scheduler = cluster(two_levels(), 8)
    app = running(scheduler, 10)
    scheduler.add_node("n2", gib(8))
    scheduler.node_update("n2")
    tree = scheduler._engine.tree
    fresh = [queue.path for queue in tree.root.walk() if queue.layout == tree.cluster.layout]
    assert (app.running, fresh) == (4, ["root", "root.p", "root.p.a"])


def test_an_am_limit_goes_by_what_was_free_when_the_node_came_not_when_it_is_read():
    scheduler = cluster(two_levels(**{"user-limit-factor": 4}), 100)
    scheduler.add_node("n2", gib(100))
    job(scheduler, 150, queue="c")
    scheduler.schedule()
    assert scheduler.queue("a").am_limit.memory == 20 * 1024


def test_a_new_node_activates_a_pending_application_at_once():
    scheduler = cluster(two_levels(), 10)
    events = record(scheduler)
    _, second = (job(scheduler, user=user, am=gib(1)) for user in ["ann", "bob"])
    scheduler.add_node("n2", gib(10))
    assert (events[-1].kind, events[-1].application) == ("activated", second)


def test_a_type_that_only_a_maximum_names_leaves_the_other_queues_their_shares():
    scheduler = cluster({"a": {"weight": 1, "capability": {"gpu": 4}}, "b": {"weight": 1}}, 8)
    assert scheduler.queue("b").capacity.memory == 4096


@pytest.mark.parametrize("refused_before", [False, True])
def test_a_type_that_no_node_has_is_a_lack_of_room_whenever_it_was_first_named(refused_before):
    scheduler = cluster(only(), **{"resource-calculator": "dominant"})
    if refused_before:
        refusal(job(scheduler).request, Resource(gpu=1, memory="1Ti"))
    scheduler.add_node("n1", gib(8))
    assert running(scheduler, 1, Resource(gpu=1)).reason.code == "no-room"


def configuration(dice):
    if dice.random() < 0.3:
        shares = [
            {"deserved": {"memory": 4096}},
            {"deserved": {"memory": 4096, "fpga": 1}},
            {"weight": 1, "capability": {"gpu": 2}},
            {"guarantee": {"memory": 2048}},
        ]
        parents, own = {"p": "ab", "q": "cd"}, {"weight": 1, "capability": {"memory": "1Ti"}}
        return {
            "queues": {
                parent: own | {"queues": {name: dice.choice(shares) for name in leaves}}
                for parent, leaves in parents.items()
            }
        }
    leaf = {
        "user-limit-factor": dice.choice([1, 4]),
        "minimum-user-limit-percent": dice.choice([25, 100]),
        "maximum-am-resource-percent": dice.choice([0.1, 0.5]),
        "maximum-capacity": dice.choice([70, 100]),
        "max-parallel-apps": dice.choice([2, 50]),
        "ordering-policy": dice.choice(["fifo", "fair"]),
    }
    policy = dice.choice([None, None, "reclaim", "proportional"])
    return {
        "resource-calculator": dice.choice(["default", "dominant"]),
        "queues": two_levels(**leaf),
        **({"preemption": {"policy": policy}} if policy else {}),
    }


def story(seed, looks):
    """What happens in 120 random calls, and how things stand after them."""
    dice = random.Random(seed)
    scheduler = CapacityScheduler(configuration(dice))
    events = record(scheduler)

    def size(*gigabytes):
        gpu = {"gpu": 1} if dice.random() < 0.03 else {}
        return Resource(gpu, memory=dice.choice(gigabytes) * 1024, vcores=dice.choice(gigabytes))

    def submit():
        owner = {"queue": dice.choice(LEAVES), "user": dice.choice(["ann", "bob", "cy"])}
        am, gang = dice.choice([None, gib(1)]), dice.choice([0, 0, 0, 3])
        job(scheduler, dice.randrange(12), size(1, 1, 2, 5), am=am, min_member=gang, **owner)

    def some(things):
        if not things:
            raise InvalidCall("there is nothing to choose")
        return dice.choice(things)

    def some_app():
        return some(scheduler.applications)

    calls = [
        lambda: scheduler.add_node(dice.choice(NODES), size(6, 8, 15)),
        lambda: scheduler.resize_node(dice.choice(NODES), size(6, 8, 15)),
        lambda: scheduler.remove_node(dice.choice(NODES)),
        submit,
        lambda: scheduler.node_update(dice.choice(NODES)),
        scheduler.schedule,
        lambda: scheduler.release(some(some_app().containers)),
        lambda: scheduler.finish_application(some_app()),
        lambda: scheduler.retry_application(some_app()),
        lambda: scheduler.move_application(some_app(), dice.choice(LEAVES)),
        lambda: scheduler.advance(scheduler.now + 8),
        lambda: scheduler.recover_container(some_app(), dice.choice(NODES), size(1)),
        lambda: scheduler.reinitialize(scheduler.config),
    ]
    for call in dice.choices(calls, [3, 3, 1, 4, 8, 2, 4, 2, 1, 1, 1, 1, 0.3], k=120):
        with suppress(CapschedError):
            call()
        if looks:
            scheduler.queues()
    waits = [(app.reason, app.headroom) for app in scheduler.applications]
    scheduler.validate()
    told = [(event.kind, event.queue, repr(event.container)) for event in events]
    return told, waits, scheduler.queues()


@pytest.mark.parametrize("seed", range(40))
def test_looking_at_every_queue_after_every_call_changes_nothing(seed):
    assert story(seed, looks=False) == story(seed, looks=True)
