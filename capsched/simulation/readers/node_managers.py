"""A YARN cluster's nodes, as saved from `/ws/v1/cluster/nodes`."""

from __future__ import annotations

from collections import Counter

from capsched.config.files import refusal
from capsched.diagnosis.resource_manager.document import Document
from capsched.diagnosis.resource_manager.nodes import node_state
from capsched.model.errors import Problem, Source
from capsched.simulation.workload import MAX_NODES, Node


def is_reply(value: object) -> bool:
    """A workload's `nodes` are a list."""
    return (
        isinstance(value, dict)
        and isinstance(value.get("nodes", []), dict | None)
        and len(value) == 1
    )


def read_nodes(reply: Document) -> tuple[tuple[Node, ...], tuple[Problem, ...]]:
    """Those that take containers, named by their host unless it has several."""
    listed = reply.child("nodes").children("node")
    states = Counter(node.text("state", "RUNNING") for node in listed)
    if states.pop("RUNNING", 0) > MAX_NODES:
        raise refusal("too-large", f"has more than the limit of {MAX_NODES:,} nodes", reply.source)
    running = [node for node in listed if node.text("state", "RUNNING") == "RUNNING"]
    hosts = Counter(node.text("nodeHostName") for node in running)
    nodes: dict[str, Node] = {}
    for node in running:
        state, host = node_state(node), node.text("nodeHostName")
        name = host if host and hosts[host] == 1 else state.name
        if name in nodes:
            raise node.wrong("id", "a name that no other node has")
        if not state.resource:
            raise node.wrong("totalResource", "the node's memory and cores")
        nodes[name] = Node(name, state.resource, state.rack, state.partition)
    source = Source(reply.source.file)
    left_out = [f"{count:,} {state:.70}" for state, count in sorted(states.items())]
    if not nodes:
        raise refusal("no-nodes", "; ".join(["lists no running node", *left_out]), source)
    message = f"nodes that take no containers are left out: {', '.join(left_out)}"
    return tuple(nodes.values()), (Problem("node-left-out", message, source),) if left_out else ()
