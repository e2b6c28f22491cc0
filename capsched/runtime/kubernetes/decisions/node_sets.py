"""Keeping apart pods that want the same host port.

A node filter cannot see what else the engine places in the same pass. So pods that have clashed are
each given a node set: nodes that none of their rivals may use.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable

from capsched.runtime.kubernetes.decisions.jobs import Member, NodeSet
from capsched.runtime.kubernetes.decisions.nodes import Nodes


def divide_nodes(members: Iterable[Member], nodes: Nodes, until: float) -> dict[Member, NodeSet]:
    """Each in turn gets a node where it could start now. The other nodes are dealt round."""
    rivals = {m: m.constraints for m in members if m.constraints and m.constraints.ports}
    ports = {m: {(port.host_port, port.protocol) for port in rivals[m].ports} for m in rivals}
    node_sets: dict[Member, set[str]] = {member: set() for member in rivals}
    dealt: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)

    def offer(member: Member, node: str) -> bool:
        if not dealt[node].isdisjoint(ports[member]) or nodes.objection(rivals[member], node):
            return False
        dealt[node] |= ports[member]
        node_sets[member].add(node)
        return True

    names = list(nodes)
    for member in rivals:
        for node in names:
            if nodes.has_room(node, member.takes) and offer(member, node):
                break
    turns = deque(sorted(rivals, key=lambda member: len(node_sets[member])))
    for node in names:
        for member in [member for member in turns if offer(member, node)]:
            turns.remove(member)
            turns.append(member)
    all_dealt = frozenset(node for node in dealt if dealt[node])
    return {
        member: NodeSet(frozenset(node_set), all_dealt, until)
        for member, node_set in node_sets.items()
    }
