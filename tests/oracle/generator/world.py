"""What a scenario is about: its features, its users, and the sizes of nodes and containers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from tests.oracle.generator.dice import Dice

Amount = dict[str, int]

# The chance that a scenario draws each feature.
FEATURES = {
    # Resources
    "dominant": 0.4,
    "custom-resource": 0.15,
    "allocation-bounds": 0.3,
    "mixed-sizes": 0.65,
    "partitions": 0.25,
    # Queues
    "maximums": 0.5,
    "zero-capacity": 0.12,
    "shared-names": 0.15,
    "queue-priority": 0.2,
    "orderings": 0.4,
    "auto-v1": 0.12,
    "auto-v2": 0.18,
    "mappings": 0.2,
    # Limits
    "user-percent": 0.5,
    "user-factor": 0.75,
    "user-weights": 0.25,
    "am-percent": 0.75,
    "max-applications": 0.2,
    "max-parallel-apps": 0.2,
    "queue-allocation": 0.15,
    "acls": 0.15,
    "priorities": 0.35,
    "lifetimes": 0.15,
    # Placement
    "locality": 0.3,
    "heartbeat-limits": 0.45,
    "stop-looking": 0.15,
    "blacklists": 0.12,
    # Events
    "node-changes": 0.35,
    "moves": 0.25,
    "retries": 0.2,
    "recovery": 0.15,
    "reloads": 0.3,
    "mistakes": 0.25,
}
# In each pair the second goes, since Hadoop would miscount, crash, or leave a queue behind.
CLASHES = [
    ("auto-v1", "acls"),
    ("auto-v2", "acls"),
    ("max-parallel-apps", "moves"),
    ("recovery", "max-applications"),
    ("recovery", "acls"),
    ("preemption", "shared-names"),
]
CAPACITY_MODES = {"percent": 5, "weight": 2, "absolute": 1.5, "vector": 1.5}
GROUPS = ("eng", "ops", "lab")
APPLICATION_NAMES = ("etl", "report", "adhoc")


@dataclass(frozen=True)
class CustomResource:
    name: str
    units: str
    step: int  # What a small container asks for.


@dataclass
class Node:
    name: str
    size: Amount
    rack: str
    partition: str


class World:
    """The choices that a scenario's configuration and its script must agree on."""

    def __init__(
        self, dice: Dice, nodes: int, *, preemption: bool, without: Collection[str] = ()
    ) -> None:
        """`nodes` counts those of the default partition. No feature in `without` is drawn."""
        self.dice = dice
        self.preemption = preemption
        self.features = {name for name, chance in FEATURES.items() if dice.chance(chance)}
        if nodes > 12 and dice.chance(0.4):  # Only so many nodes show a long delay.
            self.features.add("locality")
        self.features.difference_update(without)
        if self.has("custom-resource"):
            self.features.add("dominant")  # Hadoop refuses the one without the other.
        if preemption:
            self.features |= {"preemption", "user-factor", "am-percent"}  # Or nobody could borrow.
        self.features -= {second for first, second in CLASHES if self.has(first)}
        self.scale = max(1, nodes // 5)  # by which demand, racks and delays grow with the cluster

        self.mode = dice.weighted(CAPACITY_MODES)
        self.legacy = self.mode != "vector" and dice.chance(0.88)
        self.custom = self._draw_custom_resource()
        self.minimum, self.maximum = self._draw_allocation_bounds()
        self.users = {
            f"u{number}": dice.some(GROUPS, 1, 2) for number in range(dice.pick(1, 2, 3, 4, 6, 12))
        }
        labels = dice.some("xy", 1, 2) if self.has("partitions") else []
        self.partitions = {label: dice.chance(0.5) for label in sorted(labels)}
        self.nodes: list[Node] = []
        self._nodes_made = 0
        for partition in ["", *self.partitions]:
            for _ in range(dice.randint(1, 2 + self.scale) if partition else nodes):
                self.add_node(partition)

    def has(self, feature: str) -> bool:
        return feature in self.features

    def uses(self, feature: str, probability: float) -> bool:
        """Whether a feature is drawn, and shows in this one place."""
        return self.has(feature) and self.dice.chance(probability)

    def add_node(self, partition: str) -> Node:
        self._nodes_made += 1
        racks = 3 + self.scale // 2 if self.has("locality") else 1
        rack = f"/r{self.dice.randint(1, racks)}"
        node = Node(f"n{self._nodes_made}", self.node_size(), rack, partition)
        self.nodes.append(node)
        return node

    def total(self, partition: str) -> Amount:
        sizes = [node.size for node in self.nodes if node.partition == partition]
        return {name: sum(size.get(name, 0) for size in sizes) for name in self.maximum}

    def node_size(self) -> Amount:
        dice = self.dice
        slots = dice.pick(4, 6, 8, 8, 10, 12, 16)
        size = {
            "memory": slots * self.minimum["memory"] + dice.pick(0, 0, 0, 100, 512),
            "vcores": dice.pick(slots // 2, slots, slots, slots * 2) * self.minimum["vcores"],
        }
        if self.custom and dice.chance(0.8):
            size[self.custom.name] = dice.pick(2, 4, 8, 16) * self.custom.step
        return size

    def container_size(self) -> Amount:
        dice = self.dice
        mixed = self.has("mixed-sizes")
        slots = dice.pick(1, 1, 2, 2, 3, 4, 5, 6) if mixed else 1
        size = {
            "memory": slots * self.minimum["memory"] - dice.pick(0, 0, 0, 24, 200),
            "vcores": dice.pick(1, 1, 2, 3, 4) if mixed else 1,
        }
        if self.custom and dice.chance(0.5):
            size[self.custom.name] = dice.pick(1, 1, 2, 3) * self.custom.step
        size = {name: min(value, self.maximum[name]) for name, value in size.items()}
        if self.uses("mistakes", 0.04):
            name = dice.pick(*self.maximum)
            size[name] = self.maximum[name] + 1
        return size

    def am_size(self) -> Amount:
        if self.dice.chance(0.15):
            return self.container_size()
        return {"memory": self.minimum["memory"] * self.dice.pick(1, 1, 1, 2), "vcores": 1}

    def _draw_custom_resource(self) -> CustomResource | None:
        if not self.has("custom-resource"):
            return None
        return self.dice.pick(
            CustomResource("yarn.io/gpu", "", 1),
            CustomResource("disk", "G", 10),
            CustomResource("scratch", "Mi", 512),
        )

    def _draw_allocation_bounds(self) -> tuple[Amount, Amount]:
        dice = self.dice
        minimum, maximum = {"memory": 1024, "vcores": 1}, {"memory": 8192, "vcores": 4}
        if self.has("allocation-bounds"):
            memory = dice.pick(256, 512, 1000, 1536, 2048)
            minimum = {"memory": memory, "vcores": dice.pick(1, 1, 1, 2)}
            maximum = {
                "memory": memory * dice.pick(4, 6, 16) + dice.pick(0, 0, 100),
                "vcores": dice.pick(3, 4, 8),
            }
        if self.custom:
            maximum[self.custom.name] = dice.pick(2, 4, 8) * self.custom.step
        return minimum, maximum
