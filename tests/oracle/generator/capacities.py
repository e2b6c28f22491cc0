"""Capacities and maximums, as percentages, weights, absolute amounts and mixed vectors."""

from __future__ import annotations

from collections.abc import Mapping

from tests.oracle.generator.tree import Queue
from tests.oracle.generator.world import Amount, World


def label_key(label: str, key: str) -> str:
    return f"accessible-node-labels.{label}.{key}" if label else key


def vector(amount: Mapping[str, object]) -> str:
    return "[" + ",".join(f"{name}={value}" for name, value in amount.items()) + "]"


def scaled(amount: Amount, fraction: float) -> Amount:
    return {name: int(value * fraction) for name, value in amount.items()}


def share_cluster(world: World, root: Queue) -> None:
    """Deal out every partition, from the root to the leaves."""
    root.shares = {label_key(label, "capacity"): 100 for label in world.partitions}
    # Absolute amounts are often written for a larger or a smaller cluster than there is.
    fit = world.dice.pick(1, 1, 0.7, 1.5)
    root.guarantees = {label: scaled(world.total(label), fit) for label in ["", *root.labels]}
    share_below(world, root)


def share_below(world: World, parent: Queue) -> None:
    """Deal a queue's guarantees to its children, and theirs in turn."""
    mode = _mode_below(world, parent)
    may_be_zero = mode != "absolute" and not (world.mode == "weight" and world.has("reloads"))
    for child in parent.children:
        # Hadoop would keep the old capacity in a partition that a reload no longer mentions.
        child.shares = {key: 0 for key in child.shares if key.endswith(".capacity")}
        child.guarantees = {}
    for label, guarantee in parent.guarantees.items():
        heirs = [child for child in parent.children if not label or label in child.labels]
        if len(heirs) > 1 and may_be_zero and world.uses("zero-capacity", 0.4):
            pauper = heirs.pop(world.dice.randrange(len(heirs)))
            pauper.shares[label_key(label, "capacity")] = "0w" if mode == "weight" else 0
        for child, percent in zip(heirs, _percentages(world, len(heirs)), strict=True):
            child.guarantees[label] = scaled(guarantee, percent / 100)
            # A v1 parent must be in the same mode as its template, which cannot be mixed.
            own_mode = "percent" if mode == "vector" and child.auto == "v1" else mode
            capacity = _capacity(world, own_mode, percent, child.guarantees[label])
            child.shares[label_key(label, "capacity")] = capacity
            if world.uses("maximums", 0.5):
                maximum = _maximum(world, own_mode, percent, guarantee)
                if not label and world.dice.chance(0.1):
                    maximum = "-1"
                child.shares[label_key(label, "maximum-capacity")] = maximum
    for child in parent.children:
        share_below(world, child)


def _mode_below(world: World, parent: Queue) -> str:
    if parent.auto == "v2" and world.legacy:
        return "weight"
    # Hadoop would go on with a weight that a reload takes away.
    if world.mode == "weight" and any(_weighs(child) for child in parent.children):
        return "weight"
    if world.mode == "weight":
        return world.dice.pick("weight", "weight", "percent")
    return world.mode


def _weighs(queue: Queue) -> bool:
    return str(queue.shares.get("capacity")).endswith("w")


def _percentages(world: World, count: int) -> list[float]:
    if not count:
        return []
    steps = world.dice.pick(10, 10, 20, 100, 1000)
    return [part * 100 / steps for part in world.dice.split(max(steps, count), count)]


def _capacity(world: World, mode: str, percent: float, amount: Amount) -> str:
    dice = world.dice
    if mode == "percent":
        return f"{percent:g}"
    if mode == "weight":
        return f"{dice.pick(1, 1, 2, 3, 5, 0.5, 2.5)}w"
    if mode == "absolute":
        return _absolute(amount)
    if dice.chance(0.3):  # Without legacy mode, siblings need not agree.
        return _capacity(world, dice.pick("percent", "weight", "absolute"), percent, amount)
    return vector(
        {
            name: dice.pick(f"{max(value, 1)}", f"{percent:g}%", f"{dice.randint(1, 4)}w")
            for name, value in amount.items()
        }
    )


def _maximum(world: World, mode: str, percent: float, parents_guarantee: Amount) -> str:
    """At least the queue's capacity and, as an amount, within its parent's maximum."""
    dice = world.dice
    ceiling = min(100, percent + dice.pick(0, 5, 10, 25, 40, 60))
    if mode == "absolute":
        return _absolute(scaled(parents_guarantee, ceiling / 100))
    if mode == "vector" and dice.chance(0.4):
        return vector({name: f"{dice.pick(ceiling, 100):g}%" for name in parents_guarantee})
    return f"{ceiling:g}"


def _absolute(amount: Amount) -> str:
    whole_gibibytes, rest = divmod(amount["memory"], 1024)
    # Hadoop reads a vector without memory as no vector at all.
    memory = f"{whole_gibibytes}Gi" if whole_gibibytes and not rest else max(amount["memory"], 1)
    return vector({**amount, "memory": memory})
