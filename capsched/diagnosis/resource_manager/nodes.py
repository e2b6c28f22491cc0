"""The nodes, and a place on them for each container.

The replies tell how much each node and each application holds, but not whose containers are where.
They are laid out so that both sets of totals come out right.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator

from capsched.diagnosis.resource_manager import queues
from capsched.diagnosis.resource_manager.document import Document
from capsched.diagnosis.resource_manager.replies import Replies
from capsched.diagnosis.snapshot import ContainerState, NodeState
from capsched.model.node import DEFAULT_RACK
from capsched.model.quantity import MEMORY
from capsched.model.resource import Resource, from_units, to_units


class Layout:
    def __init__(self, replies: Replies) -> None:
        shown = dict(_as_one(replies.scheduler) if replies.nodes is None else _each(replies.nodes))
        self.nodes = {node.name: node for node in shown}
        # What each node holds that no container has been given yet
        self._unclaimed = {node.name: dict(to_units(used)) for node, used in shown.items()}
        self._turns: dict[tuple[str, str], deque[str]] = {}
        self._unreserved = sorted(shown, key=lambda n: n.resource.memory - shown[n].memory)

    def place_am(self, size: Resource, partition: str, node: str) -> list[ContainerState]:
        """Call it for every AM before any task is placed."""
        if node not in self.nodes:
            node = max(self._in(partition), key=self._unclaimed_memory, default="")
        if not node:
            return []
        for name, amount in to_units(size).items():
            self._unclaimed[node][name] = self._unclaimed[node].get(name, 0) - amount
        return [ContainerState(node, size, is_am=True)]

    def place_tasks(self, total: Resource, count: int, partition: str) -> Iterator[ContainerState]:
        """`count` equal containers; one that overflows a node continues on the next."""
        for index in range(count):
            parts: defaultdict[str, dict[str, int]] = defaultdict(dict)
            for name, amount in to_units(total).items():
                unit = 1 if name == MEMORY or amount % 1000 else 1000  # whole cores stay whole
                whole = amount // unit
                size = (whole * (index + 1) // count - whole * index // count) * unit
                for node, part in self._take(partition, name, size):
                    parts[node][name] = part
            yield from (ContainerState(node, from_units(part)) for node, part in parts.items())

    def reserve(self, count: int, partition: str) -> tuple[str, ...]:
        """The fullest nodes that nobody has reserved."""
        chosen = [node for node in self._unreserved if node.partition == partition][:count]
        for node in chosen:
            self._unreserved.remove(node)
        return tuple(node.name for node in chosen)

    def _in(self, partition: str) -> list[str]:
        return [node.name for node in self.nodes.values() if node.partition == partition]

    def _unclaimed_memory(self, node: str) -> int:
        return self._unclaimed[node].get(MEMORY, 0)

    def _take(self, partition: str, name: str, amount: int) -> Iterator[tuple[str, int]]:
        if (partition, name) not in self._turns:
            self._turns[partition, name] = deque(self._in(partition))
        turns = self._turns[partition, name]
        while amount and turns:
            unclaimed = self._unclaimed[turns[0]]
            # The replies are of slightly different moments, so the last node takes any excess.
            part = amount if len(turns) == 1 else min(amount, unclaimed.get(name, 0))
            if part <= 0:
                turns.popleft()
                continue
            unclaimed[name] = unclaimed.get(name, 0) - part
            amount -= part
            yield turns[0], part


def _each(nodes: list[Document]) -> Iterator[tuple[NodeState, Resource]]:
    for node in nodes:
        if node.text("state", "RUNNING") in ("RUNNING", "DECOMMISSIONING"):
            yield node_state(node), _used(node)


def node_state(node: Document) -> NodeState:
    free = node.resource("availableResource") or node.amounts(
        "availMemoryMB", "availableVirtualCores"
    )
    total = node.resource("totalResource") or _used(node) + free
    rack, partition = node.text("rack", DEFAULT_RACK), "".join(node.texts("nodeLabels")[:1])
    is_running = node.text("state", "RUNNING") == "RUNNING"
    return NodeState(node.name("id"), total, rack, partition, is_running)


def _used(node: Document) -> Resource:
    return node.resource("usedResource") or node.amounts("usedMemoryMB", "usedVirtualCores")


def _as_one(root: Document) -> Iterator[tuple[NodeState, Resource]]:
    for name, shown in queues.by_partition(root).items():
        if total := shown.resource("effectiveMaxResource"):
            label = f"partition {name}" if name else "the cluster"
            yield NodeState(label, total, partition=name), Resource()
