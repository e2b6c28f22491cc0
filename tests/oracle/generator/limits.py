"""Every setting of a queue other than its share of the cluster."""

from __future__ import annotations

from collections.abc import Iterator

from tests.oracle.generator.capacities import label_key, scaled, vector
from tests.oracle.generator.tree import Queue
from tests.oracle.generator.world import GROUPS, World

Settings = Iterator[tuple[str, object]]
V2 = "auto-queue-creation-v2."


def configure(world: World, queue: Queue) -> None:
    """Draw a queue's settings. Drawn again, the new ones overlay the old."""
    queue.settings.update(_any_queue(world, queue))
    if queue.is_leaf:
        queue.settings.update(_leaf_limits(world))
        queue.settings.update(_leaf_defaults(world, queue))
    elif world.uses("queue-priority", 0.7):
        queue.settings["ordering-policy"] = "priority-utilization"
    if queue.auto == "v1":
        queue.settings.update(_managed_parent(world, queue))
    elif queue.auto == "v2":
        queue.settings.update(_flexible_parent(world, queue))


def _any_queue(world: World, queue: Queue) -> Settings:
    dice = world.dice
    if queue.parent and world.uses("queue-priority", 0.6):
        yield "priority", dice.randint(0, 3)
    if world.uses("max-parallel-apps", 0.35):
        yield "max-parallel-apps", dice.randint(1, 3) if queue.is_leaf else dice.randint(2, 8)
    if world.uses("user-weights", 0.5):
        for user in dice.some(world.users, 1, 3):
            yield f"user-settings.{user}.weight", dice.pick(0.25, 0.5, 0.5, 0.8, 1, 0)
    if queue.parent and world.uses("queue-allocation", 0.4):
        yield from _maximum_allocation(world)
    if world.uses("lifetimes", 0.4):
        yield "maximum-application-lifetime", dice.pick(-1, 600, 3600)
        if dice.chance(0.5):
            yield "default-application-lifetime", dice.pick(60, 600)
    if world.has("acls"):
        yield from _acls(world, queue)
    if world.preemption and queue.parent:
        for key in ("disable_preemption", "intra-queue-preemption.disable_preemption"):
            if dice.chance(0.1):
                yield key, dice.chance(0.75)


def _maximum_allocation(world: World) -> Settings:
    dice = world.dice
    memory = world.minimum["memory"] * dice.randint(2, 4) + dice.pick(0, 0, -100)
    vcores = dice.randint(2, 3)
    if dice.chance(0.5):
        yield "maximum-allocation-mb", memory
        yield "maximum-allocation-vcores", vcores
        return
    parts = [f"memory-mb={memory}", f"vcores={vcores}"]
    if world.custom:
        units = world.custom.units.removesuffix("i")  # This setting spells Mi as M.
        parts.append(f"{world.custom.name}={2 * world.custom.step}{units}")
    yield "maximum-allocation", ",".join(parts)


def _acls(world: World, queue: Queue) -> Settings:
    dice = world.dice
    if queue.parent is None:  # The root admits everyone unless told otherwise.
        yield "acl_submit_applications", dice.pick(" ", " ", "u0")
        yield "acl_administer_queue", " "
        return
    users = ",".join(dice.some(world.users, 1, 4))
    groups = ",".join(dice.some(GROUPS, 1, 2))
    yield "acl_submit_applications", dice.pick("*", users, f" {groups}", f"{users} {groups}")
    if dice.chance(0.2):
        yield "acl_administer_queue", dice.pick(*world.users)


def _leaf_limits(world: World) -> Settings:
    """What a template can give an auto-created leaf as well."""
    dice = world.dice
    if world.uses("user-percent", 0.7):
        yield "minimum-user-limit-percent", dice.pick(1, 10, 20, 25, 33, 33.3, 50)
    if world.preemption:
        yield "user-limit-factor", dice.pick(-1, -1, 100, 100, 10, 2)
    elif world.uses("user-factor", 0.85):
        yield "user-limit-factor", dice.pick(-1, -1, 0.5, 1.5, 2, 3, 10, 100)
    if world.uses("am-percent", 0.8):
        yield "maximum-am-resource-percent", dice.pick(0.05, 0.2, 0.3, 0.5, 0.5, 0.8, 1)
    if world.uses("max-applications", 0.5):
        yield "maximum-applications", dice.randint(1, 8)
    if world.uses("orderings", 0.7):
        policy = dice.pick("fifo", "fair", "fair")
        yield "ordering-policy", policy
        if policy == "fair" and dice.chance(0.4):
            yield "ordering-policy.fair.enable-size-based-weight", True


def _leaf_defaults(world: World, leaf: Queue) -> Settings:
    dice = world.dice
    if world.uses("user-weights", 0.6):
        # A weight may not exceed 100 over the minimum user limit percent.
        yield "minimum-user-limit-percent", dice.pick(10, 20, 25, 33)
        yield f"user-settings.{dice.pick(*world.users)}.weight", dice.pick(1.5, 2, 2)
    if world.uses("priorities", 0.3):
        yield "default-application-priority", dice.randint(1, 4)
    if world.has("acls") and world.uses("priorities", 0.6):
        user, group = dice.pick(*world.users), dice.pick(*GROUPS)
        others = dice.pick(f"user={user} group={group}", "user=*")
        # Hadoop crashes on a rule with no default, when a submission needs one.
        rules = [
            f"[user={user} max_priority={dice.randint(3, 9)} default_priority=2]",
            f"[{others} max_priority={dice.randint(1, 3)} default_priority={dice.randint(0, 1)}]",
        ]
        yield "acl_application_max_priority", "".join(rules)
    for label in leaf.labels:
        if dice.chance(0.2):
            yield "default-node-label-expression", label
        if world.uses("am-percent", 0.3):
            yield label_key(label, "maximum-am-resource-percent"), dice.pick(0.1, 0.4, 1)


def _managed_parent(world: World, parent: Queue) -> Settings:
    dice = world.dice
    yield "auto-create-child-queue.enabled", True
    if dice.chance(0.2):
        yield "auto-create-child-queue.max-queues", dice.randint(1, 3)
    if dice.chance(0.2) and not world.has("reloads"):  # Hadoop could not undo a refused one.
        yield "auto-create-child-queue.fail-on-exceeding-parent-capacity", True
    template = dict(_leaf_limits(world))
    for label, guarantee in parent.guarantees.items():
        percent = dice.pick(20, 25, 40, 50, 100)
        absolute = str(parent.shares[label_key(label, "capacity")]).startswith("[")
        capacity = vector(scaled(guarantee, percent / 100)) if absolute else percent
        template[label_key(label, "capacity")] = capacity
        if not absolute and world.uses("maximums", 0.5):
            template[label_key(label, "maximum-capacity")] = max(percent, dice.pick(50, 80))
    yield from ((f"leaf-queue-template.{key}", value) for key, value in template.items())


def _flexible_parent(world: World, parent: Queue) -> Settings:
    dice = world.dice
    yield V2 + "enabled", True
    if dice.chance(0.2):
        yield V2 + "max-queues", len(parent.children) + dice.randint(1, 3)
    if dice.chance(0.2):
        yield V2 + "maximum-queue-depth", dice.pick(1, 3)
    if dice.chance(0.4):
        yield V2 + "template.capacity", f"{dice.randint(1, 4)}w"
    if dice.chance(0.3):
        yield V2 + dice.pick("leaf", "parent") + "-template.capacity", f"{dice.randint(1, 4)}w"
    if world.uses("maximums", 0.5):
        yield V2 + "template.maximum-capacity", dice.pick(30, 50, 80)
    if dice.chance(0.15):
        yield V2 + "template." + V2 + "queue-auto-removal.enable", False
    for label in parent.labels:
        if dice.chance(0.6):
            yield V2 + "template." + label_key(label, "capacity"), f"{dice.randint(1, 3)}w"
    # A wildcard reaches the leaves of auto-created parents.
    for scope in ("", "*."):
        if dice.chance(0.5):
            for key, value in _leaf_limits(world):
                yield f"{scope}{V2}leaf-template.{key}", value
