"""Volcano's HyperNodes as labels of nodes, one for each tier, by which a gang is kept together."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from capsched.runtime.kubernetes.decisions import matching
from capsched.runtime.kubernetes.decisions.directory import MustWait
from capsched.runtime.kubernetes.objects import Node
from capsched.runtime.kubernetes.objects.groups import HyperNode, MemberSelector, NetworkTopology


def _label(tier: int) -> str:
    return f"capsched/hypernode-tier-{tier}"


def tier_labels(node: Node, hypernodes: Collection[HyperNode]) -> dict[str, str]:
    """For each tier, the largest HyperNode of that tier or less that holds the node."""
    labels, inner = {}, dict[str, None]()
    for hypernode in sorted(hypernodes, key=lambda each: (each.spec.tier, each.key)):
        if any(_holds(hypernode, node, inner)):
            inner[hypernode.key] = None
        if inner:
            labels[_label(hypernode.spec.tier)] = next(reversed(inner))
    return labels


def _holds(hypernode: HyperNode, node: Node, inner: Collection[str]) -> Iterator[bool]:
    for member in hypernode.spec.members:
        if member.type == "Node":
            yield _names(member.selector, node.key) or matching.selects(
                member.selector.label_match, node.metadata.labels
            )
        else:
            yield any(_names(member.selector, name) for name in inner)


def _names(selector: MemberSelector, name: str) -> bool:
    if selector.exact_match is not None:
        return selector.exact_match.name == name
    try:
        return bool(selector.regex_match and re.search(selector.regex_match.pattern, name))
    except re.error:
        return False


def as_topology(
    wish: NetworkTopology, hypernodes: Collection[HyperNode]
) -> tuple[str | None, str | None]:
    """`together` and `prefer_together`. Raises `MustWait`."""
    tiers, highest = {each.spec.tier for each in hypernodes}, wish.highest_tier_allowed
    if wish.mode != "soft" and highest is None and wish.highest_tier_name:
        named = [h.spec.tier for h in hypernodes if h.spec.tier_name == wish.highest_tier_name]
        if not named:
            message = f"there is no HyperNode with the tierName {wish.highest_tier_name}"
            raise MustWait("missing-object", message)
        highest = max(named)
    # As in Volcano, the whole cluster is one tier above the highest.
    if wish.mode == "soft" or highest is None or highest > max(tiers, default=highest):
        return None, _label(min(tiers)) if tiers else None
    allowed = [tier for tier in tiers if tier <= highest]
    if not allowed:
        raise MustWait("missing-object", f"there is no HyperNode of tier {highest} or less")
    return _label(max(allowed)), None
