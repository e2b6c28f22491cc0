"""The nodes of a file, each under a name of its own."""

from __future__ import annotations

from attrs import evolve

from capsched.simulation.readers.fields import Fields, numbered
from capsched.simulation.workload import MAX_NODES, Node


class NodeList:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._entries = 0

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(self._nodes.values())

    def add(self, entry: Fields, node: Node) -> None:
        """Nodes like `node`, by the entry's `name` and `count`."""
        self._entries += 1
        for name in numbered(entry, f"node{self._entries}", len(self._nodes), MAX_NODES):
            if name in self._nodes:
                entry.error("name", f"there is already a node named {name}", "duplicate-name")
                break
            self._nodes[name] = evolve(node, name=name)
