"""Seeded scenarios for the differential test. README.md has their format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tests.oracle.generator.configuration import Configuration
from tests.oracle.generator.dice import Dice
from tests.oracle.generator.script import Script
from tests.oracle.generator.world import World

NODES = {(2, 7): 6, (8, 24): 2.5, (25, 80): 1.5}
FEWEST_CALLS = 200  # These are by `Script.length`.
MOST_CALLS = 360
CLAIMS = 2
CALLS_AFTER_A_CLAIM = 70

Events = dict[Callable[[], None], float]


def generate(seed: int, preemption: bool = False) -> dict[str, Any]:
    """The scenario for a seed. Its `features` field names what was drawn; the oracle ignores it."""
    dice = Dice(2 * seed + preemption)
    world = World(dice, dice.between(NODES), preemption=preemption)
    configuration = Configuration(world)
    scenario = {
        "features": sorted({*world.features, f"{world.mode}-capacity"}),
        "properties": configuration.properties(),
        "partitions": world.partitions,
    }
    script = Script(world, configuration)
    _start_cluster(world, script)
    events = _events(world, script)
    if preemption:
        for _ in range(CLAIMS):
            _borrow_then_claim(world, script)
            _run_until(script.length + CALLS_AFTER_A_CLAIM, world, script, events)
    _run_until(world.dice.randint(FEWEST_CALLS, MOST_CALLS), world, script, events)
    script.calls.append({"call": "checkpoint"})
    return scenario | {"calls": script.calls}


def _run_until(length: float, world: World, script: Script, events: Events) -> None:
    while script.length < length:
        event = world.dice.weighted(events) if script.live else script.submit
        event()


def _start_cluster(world: World, script: Script) -> None:
    if world.dice.chance(0.1):  # An application can arrive before any node has.
        script.submit()
    for node in world.nodes:
        script.register(node)
    for _ in range(world.dice.randint(1, 2) if world.has("recovery") else 0):
        script.recover()


def _borrow_then_claim(world: World, script: Script) -> None:
    """Let some queues fill the cluster, before its owners and their own other users arrive."""
    dice = world.dice
    for _ in range(len(script.live) * 3 // 4):  # Make room for the borrowers.
        script.finish()
    for queue in script.busy:
        if queue.auto == "v1":  # Hadoop's monitor crashes on a v1 parent that has no child yet.
            script.submit(queue)
    borrowers = dice.some(script.busy, 1, max(1, len(script.busy) // 2))
    for queue in [*borrowers, dice.choice(borrowers)]:
        script.submit(queue, greedy=True)
    for _ in range(dice.randint(6, 10) if world.has("mixed-sizes") else 14):
        script.sweep()
    for queue in script.busy:
        if queue not in borrowers or dice.chance(0.6):
            script.submit(queue, greedy=dice.chance(0.7))
            script.monitor()
    for _ in range(2):
        script.sweep()
        script.monitor()


def _events(world: World, script: Script) -> Events:
    """How often each thing happens. Scenarios differ in how crowded and how changeable they are."""
    dice = world.dice
    events: Events = {
        script.heartbeats: 28,
        script.submit: dice.pick(6, 10, 16),
        script.request: 12,
        script.change_request: 3,
        script.release: dice.pick(5, 10, 18),
        script.finish: dice.pick(3, 6, 9),
    }
    by_feature = {
        "node-changes": script.change_nodes,
        "moves": script.move,
        "retries": script.retry,
        "reloads": script.reload,
        "priorities": script.set_priority,
        "blacklists": script.blacklist,
        "auto-v1": script.manage_queues,
        "auto-v2": script.expire_queues,
    }
    events |= {event: 4 for feature, event in by_feature.items() if world.has(feature)}
    if world.has("recovery") and not world.has("reloads"):  # which may have stopped the queue
        events[script.recover] = 1
    if world.preemption:
        events[script.monitor] = 22
    return events
