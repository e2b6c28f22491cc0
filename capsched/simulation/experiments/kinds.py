"""The kinds of node in a workload, and the same workload on more or fewer of each."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count, cycle, islice
from typing import Final

from attrs import evolve

from capsched.simulation.workload import (
    AddNode,
    Node,
    RelabelNode,
    RemoveNode,
    ResizeNode,
    Workload,
)

_NUMBERED: Final = re.compile(r"(.+)-[1-9][0-9]*", re.DOTALL)
_OF_A_NODE: Final = ResizeNode | RelabelNode | RemoveNode


def kinds(workload: Workload) -> dict[str, list[Node]]:
    """`gpu` for `gpu-1` to `gpu-N`. Other nodes that are alike go by the name of the first."""
    labels = sorted(_labels_that_matter(workload))

    def shape(node: Node) -> Hashable:
        return node.resource, node.partition, *map(node.labels.get, labels)

    stems: defaultdict[str, list[Node]] = defaultdict(list)
    for node in workload.nodes:
        if match := _NUMBERED.fullmatch(node.name):
            stems[match[1]].append(node)
    names = {node.name for node in workload.nodes}
    kind_of = {
        node.name: stem
        for stem, nodes in stems.items()
        if {node.name for node in nodes} == {f"{stem}-{n + 1}" for n in range(len(nodes))}
        if stem not in names and len(set(map(shape, nodes))) == 1
        for node in nodes
    }
    firsts: dict[Hashable, str] = {}
    found: defaultdict[str, list[Node]] = defaultdict(list)
    for node in workload.nodes:
        found[kind_of.get(node.name) or firsts.setdefault(shape(node), node.name)].append(node)
    return dict(found)


def with_counts(workload: Workload, counts: Mapping[str, int]) -> Workload:
    """The last of a kind go first, with their events. New ones copy the old, racks and all."""
    added = {each.node.name for each in workload.timeline if isinstance(each, AddNode)}
    taken = added | {node.name for node in workload.nodes}
    gone: set[str] = set()
    after: dict[str, list[Node]] = {}
    for kind, nodes in kinds(workload).items():
        gone.update(node.name for node in nodes[counts[kind] :])
        more = max(0, counts[kind] - len(nodes))
        after[nodes[-1].name] = list(islice(_copies(kind, nodes, taken), more))
    kept = (node for node in workload.nodes if node.name not in gone)

    def is_of_gone(happening: object) -> bool:
        if isinstance(happening, AddNode):  # one that comes back
            return happening.node.name in gone
        return isinstance(happening, _OF_A_NODE) and happening.node in gone

    return evolve(
        workload,
        nodes=tuple(each for node in kept for each in (node, *after.get(node.name, ()))),
        timeline=[each for each in workload.timeline if not is_of_gone(each)],
    )


def _copies(kind: str, nodes: Sequence[Node], taken: set[str]) -> Iterator[Node]:
    names = (name for n in count(len(nodes) + 1) if (name := f"{kind}-{n}") not in taken)
    for name, node in zip(names, cycle(nodes)):
        taken.add(name)
        yield evolve(node, name=name)


def _labels_that_matter(workload: Workload) -> set[str]:
    """Others, such as a host's name, would make each node a kind of its own."""
    submissions = workload.submissions
    return {label for each in submissions for group in each.tasks for label in group.selector}
