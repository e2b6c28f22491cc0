"""Seeded workloads for whole runs: a few minutes of a crowded cluster, and its configuration."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from capsched import Resource
from capsched.simulation import workload as described
from tests.oracle.generator.cluster_settings import PREEMPTION
from tests.oracle.generator.configuration import Configuration
from tests.oracle.generator.dice import Dice
from tests.oracle.generator.tree import PREFIX, Queue
from tests.oracle.generator.world import Node, World
from tests.oracle.hosts import Hosts

NODES = {(2, 7): 4, (8, 24): 3.5, (25, 80): 2, (81, 200): 0.5}  # in the default partition
ARRIVALS_END = 90
END = 900
# The first three run on timers that the oracle lacks. The others would refuse a running AM's tasks.
WITHOUT = ("auto-v1", "auto-v2", "lifetimes", "mappings", "mistakes", "queue-allocation")


@dataclass(frozen=True)
class Case:
    """All that both schedulers are given."""

    properties: dict[str, str]
    partitions: dict[str, bool]
    workload: described.Workload
    heartbeat: float
    until: float


def generate(seed: int) -> Case:
    """Odd seeds have preemption."""
    dice = Dice(seed)
    world = World(dice, dice.between(NODES), preemption=seed % 2 == 1, without=WITHOUT)
    if world.preemption:  # Hadoop's monitor can crash on a container in a borrowed partition.
        world.partitions = dict.fromkeys(world.partitions, True)
    configuration = Configuration(world)
    properties = configuration.properties()
    if properties.get(most := PREFIX + "per-node-heartbeat.maximum-container-assignments") == "-1":
        del properties[most]  # Without that limit, a heartbeat of Hadoop's can go on for ever.
    if world.uses("preemption", 0.5):
        properties[PREEMPTION + "monitoring_interval"] = str(dice.pick(1000, 2500, 5000))
    workload = _Author(world, configuration.root).workload()
    return Case(properties, world.partitions, workload, dice.pick(1, 1, 1, 0.5, 3), END)


class _Author:
    def __init__(self, world: World, root: Queue) -> None:
        self._world = world
        self._dice = world.dice
        self._hosts = Hosts([])
        by_size = sorted(root.leaves(), key=lambda q: -q.guarantees.get("", {}).get("memory", 0))
        self._busy = by_size[: self._dice.randint(2, 5)]
        # Whole seconds make tasks end at the very instants at which other things happen.
        self._digits = self._dice.pick(0, 0, 3)

    def workload(self) -> described.Workload:
        nodes = tuple(map(self._node, self._world.nodes))
        return described.Workload(nodes, [*self._submissions(), *self._node_changes()])

    def _seconds(self, least: float, most: float) -> float:
        return round(self._dice.uniform(least, most), self._digits)

    def _node(self, node: Node) -> described.Node:
        return described.Node(
            self._hosts[node.name], Resource(node.size), node.rack, node.partition
        )

    def _submissions(self) -> Iterator[described.Submission]:
        """A wide job comes first and borrows what it may. The others come alone or in bursts."""
        dice = self._dice
        if self._world.preemption:
            yield self._submission("wide", 0, self._busy[-1], dice.pick(1.5, 2), longest=150)
        else:
            yield self._submission("wide", 0, self._busy[0], dice.pick(0.5, 1), longest=60)
        for burst in range(dice.randint(3, 8)):
            at = self._seconds(0, ARRIVALS_END)
            for number in range(size := dice.pick(1, 1, 1, 2, 4, 8)):
                queue, width = dice.choice(self._busy), dice.pick(0.02, 0.1, 0.3, 0.6) / size
                yield self._submission(f"a{burst}-{number}", at, queue, width, dice.pick(3, 10, 40))

    def _submission(
        self, name: str, at: float, queue: Queue, width: float, longest: int
    ) -> described.Submission:
        world, dice = self._world, self._dice
        user, groups = dice.pick(*world.users), dice.pick(1, 1, 2, 3)
        return described.Submission(
            name,
            tuple(self._tasks(queue, width / groups, longest) for _ in range(groups)),
            at,
            user,
            tuple(world.users[user]),
            queue.path,
            dice.randint(0, 6) if world.uses("priorities", 0.7) else None,
            Resource(world.am_size()),
        )

    def _tasks(self, queue: Queue, width: float, longest: int) -> described.TaskGroup:
        """`width` is the part of their partition that they would fill together."""
        world, dice = self._world, self._dice
        partition = dice.pick("", *queue.labels)
        nodes = [node for node in world.nodes if node.partition == partition]
        room = dice.choice(nodes).size
        size = {name: min(n, room.get(name, 0)) for name, n in world.container_size().items()}
        count = max(1, round(width * world.total(partition)["memory"] / size["memory"]))
        duration = self._seconds(max(1, longest / 3), longest)
        # Which of two interrupted tasks starts again first is up to the AM, so those are alike.
        if not (world.preemption or world.has("node-changes")) and dice.chance(0.5):
            duration = tuple(self._seconds(1, longest) for _ in range(count))
        near = dice.choices(nodes, k=min(count, 6)) if world.uses("locality", 0.6) else []
        return described.TaskGroup(
            Resource(size),
            count,
            duration,
            stage=dice.pick(0, 0, 1),
            priority=dice.pick(1, 1, 2),
            partition=partition,
            nodes=Counter(self._hosts[node.name] for node in near),
            racks=Counter(node.rack for node in near),
        )

    def _node_changes(self) -> Iterator[described.Happening]:
        world, dice = self._world, self._dice
        nodes = dice.some(world.nodes[1:], 1, 4) if world.has("node-changes") else []
        times = sorted(self._seconds(1, ARRIVALS_END) for _ in nodes)  # as the oracle names hosts
        for at, node in zip(times, nodes, strict=True):
            name, change = self._hosts[node.name], dice.pick("add", "resize", "remove")
            if change == "add":
                yield described.AddNode(at, self._node(world.add_node(node.partition)))
            elif change == "resize":
                yield described.ResizeNode(at, name, Resource(world.node_size()))
            else:
                yield described.RemoveNode(at, name)
