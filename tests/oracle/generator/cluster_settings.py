"""The settings that belong to no one queue."""

from __future__ import annotations

from collections.abc import Iterator

from tests.oracle.generator.tree import PREFIX
from tests.oracle.generator.world import World

Settings = Iterator[tuple[str, object]]
DOMINANT = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
PREEMPTION = "yarn.resourcemanager.monitor.capacity.preemption."


def cluster_settings(world: World) -> dict[str, object]:
    settings = dict(_site(world))
    for part in (_queue_defaults, _placement):
        settings |= {PREFIX + key: value for key, value in part(world)}
    if world.preemption:
        settings["yarn.resourcemanager.scheduler.monitor.enable"] = True
        settings |= {PREEMPTION + key: value for key, value in _preemption(world)}
    return settings


def _site(world: World) -> Settings:
    if world.has("dominant"):
        yield PREFIX + "resource-calculator", DOMINANT
    if not world.legacy:
        yield PREFIX + "legacy-queue-mode.enabled", False
    if world.has("allocation-bounds"):
        for bound, amount in (("minimum", world.minimum), ("maximum", world.maximum)):
            yield f"yarn.scheduler.{bound}-allocation-mb", amount["memory"]
            yield f"yarn.scheduler.{bound}-allocation-vcores", amount["vcores"]
    if custom := world.custom:
        yield "yarn.resource-types", custom.name
        yield f"yarn.resource-types.{custom.name}.maximum-allocation", world.maximum[custom.name]
        if custom.units:
            yield f"yarn.resource-types.{custom.name}.units", custom.units
        if world.uses("allocation-bounds", 0.3):
            yield f"yarn.resource-types.{custom.name}.minimum-allocation", custom.step
    if world.partitions:
        yield "yarn.node-labels.enabled", True
    if world.has("acls"):
        yield "yarn.acl.enable", True
    if world.has("priorities"):
        yield "yarn.cluster.max-application-priority", world.dice.pick(3, 5, 10)


def _queue_defaults(world: World) -> Settings:
    dice = world.dice
    if world.uses("am-percent", 0.5):
        yield "maximum-am-resource-percent", dice.pick(0.2, 0.5, 1)
    if world.uses("user-percent", 0.2):
        yield "minimum-user-limit-percent", dice.pick(20, 50)
    if world.uses("user-factor", 0.2):
        yield "user-limit-factor", dice.pick(-1, 2, 5)
    # An auto-created leaf's part of so few could be none, and Hadoop would leave the leaf behind.
    if world.uses("max-applications", 0.5) and not world.has("auto-v2"):
        yield "maximum-applications", dice.pick(8, 15, 40, 100)
    if world.uses("max-applications", 0.25):
        yield "global-queue-max-application", dice.randint(2, 8)
    if world.uses("max-parallel-apps", 0.15):
        yield "max-parallel-apps", dice.randint(3, 8)
    if world.uses("max-parallel-apps", 0.4):
        yield "user.max-parallel-apps", dice.randint(1, 4)
    if world.uses("max-parallel-apps", 0.4):
        yield f"user.{dice.pick(*world.users)}.max-parallel-apps", dice.randint(1, 3)


def _placement(world: World) -> Settings:
    dice = world.dice
    if world.uses("locality", 0.8):
        yield "node-locality-delay", dice.pick(-1, *(n * world.scale for n in (0, 1, 2, 3, 5)))
    if world.uses("locality", 0.5):
        yield "rack-locality-additional-delay", dice.pick(0, 1, 2, 4) * world.scale
    if world.uses("locality", 0.3):
        yield "rack-locality-full-reset", False
    if world.uses("heartbeat-limits", 0.85):
        yield "per-node-heartbeat.maximum-offswitch-assignments", dice.pick(2, 3, 10, 100)
    if world.uses("heartbeat-limits", 0.35):
        yield "per-node-heartbeat.maximum-container-assignments", dice.pick(-1, 1, 2, 4)
    if world.uses("heartbeat-limits", 0.1):
        yield "per-node-heartbeat.multiple-assignments-enabled", False
    if world.has("stop-looking"):
        yield "reservations-continue-look-all-nodes", False


def _preemption(world: World) -> Settings:
    dice = world.dice
    options: dict[str, tuple[object, ...]] = {
        "max_wait_before_kill": (0, 1000, 3000, 6000),
        "total_preemption_per_round": (0.05, 0.2, 0.5, 1, 1),
        "max_ignored_over_capacity": (0, 0, 0.05, 0.3),
        "natural_termination_factor": (0.1, 0.5, 1, 1),
    }
    if dice.chance(0.25):
        balance = "preemption-to-balance-queue-after-satisfied."
        yield balance + "enabled", True
        yield balance + "max-wait-before-kill", dice.pick(0, 3000, 9000)
    if dice.chance(0.45):
        intra = "intra-queue-preemption."
        yield intra + "enabled", True
        options[intra + "preemption-order-policy"] = ("userlimit_first", "priority_first")
        options[intra + "minimum-threshold"] = (0, 0.2, 0.8)
        options[intra + "max-allowable-limit"] = (0.1, 0.5, 1)
        if world.uses("dominant", 0.3):
            yield intra + "conservative-drf", False
    if world.uses("dominant", 0.3):
        yield "conservative-drf", True
    if dice.chance(0.02):
        yield "observe_only", True
    for key, values in options.items():
        if dice.chance(0.8):
            yield key, dice.choice(values)
