"""Two plain packers to hold capsched's against. They share no code with it."""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import Counter

from tests.benchmarks.openb import Node, Pod, fits


def after(pod: Pod, room: Node) -> Node:
    return Node(room.cpu - pod.cpu, room.memory - pod.memory, room.gpus - pod.gpus, room.model)


class FirstFit:
    def __init__(self, nodes: list[Node]) -> None:
        self._rooms = list(nodes)
        self._first: Counter[Pod] = Counter()  # room only shrinks, so a search resumes

    def place(self, pod: Pod) -> bool:
        for number in range(self._first[pod], len(self._rooms)):
            self._first[pod] = number
            if fits(pod, self._rooms[number]):
                self._rooms[number] = after(pod, self._rooms[number])
                return True
        return False


class FragmentationGradient:
    """Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), for whole GPUs.

    A node's fragmentation is its free GPUs times the share of the typical pods that could not use
    them. A pod goes where that grows least, and among equals to the first node. As in the paper,
    the typical pods are known beforehand.
    """

    def __init__(self, nodes: list[Node], typical: list[Pod]) -> None:
        self._typical = Counter(typical)
        self._cpus = sorted({pod.cpu for pod in typical})
        self._memories = sorted({pod.memory for pod in typical})
        self._shut_out: dict[tuple, int] = {}
        self._equals: dict[Node, list[int]] = {}  # heaps of the nodes that have the same room
        for number, node in enumerate(nodes):
            self._equals.setdefault(node, []).append(number)

    def _fragmentation(self, room: Node) -> int:
        steps = bisect_right(self._cpus, room.cpu), bisect_right(self._memories, room.memory)
        key = steps, room.gpus, room.model
        if key not in self._shut_out:
            self._shut_out[key] = sum(
                count for pod, count in self._typical.items() if not (pod.gpus and fits(pod, room))
            )
        return room.gpus * self._shut_out[key]

    def place(self, pod: Pod) -> bool:
        choices = [
            (self._fragmentation(after(pod, room)) - self._fragmentation(room), numbers[0], room)
            for room, numbers in self._equals.items()
            if fits(pod, room)
        ]
        if not choices:
            return False
        room = min(choices)[2]
        number = heapq.heappop(self._equals[room])
        if not self._equals[room]:
            del self._equals[room]
        heapq.heappush(self._equals.setdefault(after(pod, room), []), number)
        return True
