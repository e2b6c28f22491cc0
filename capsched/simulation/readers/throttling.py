"""For how long the applications of a history had less than they wanted.

Only their mean use is known. An application is taken to have been held back while those means added
up to its user's cap or its queue's maximum, or filled the cluster with its queue above capacity.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Final, NamedTuple

from capsched import CapacityScheduler, InvalidCall, QueueStatus, Resource, SchedulerConfig
from capsched.model.quantity import MEMORY
from capsched.model.resource import to_units
from capsched.simulation.workload import Node

FULL: Final = 0.9  # of a limit: containers leave gaps, and means hide peaks

_Spells = list[float]  # the times at which something begins and ends, by turns


class Stay(NamedTuple):
    user: str
    queue: str | None
    partition: str
    start: float
    end: float
    mean: Mapping[str, float]  # in the configuration's units


def held_back(stays: Sequence[Stay], config: SchedulerConfig, nodes: Sequence[Node]) -> list[float]:
    """Seconds, for each stay."""
    scheduler = CapacityScheduler(config)
    for node in nodes:
        scheduler.add_node(node.name, node.resource, partition=node.partition)

    @cache
    def line_of(queue: str | None, partition: str) -> list[QueueStatus]:
        return list(_up_to_the_root(scheduler, queue, partition))

    under: defaultdict[tuple[str, str, str | None], list[Stay]] = defaultdict(list)
    for stay in stays:
        line = line_of(stay.queue, stay.partition)
        under[stay.partition, line[0].path, stay.user].append(stay)
        for queue in line:
            under[stay.partition, queue.path, None].append(stay)

    @cache
    def at(limit: Resource | None, partition: str, path: str, user: str | None = None) -> _Spells:
        counted = to_units(limit or Resource())
        if config.calculator == "default":
            counted = {name: most for name, most in counted.items() if name == MEMORY}
        return _when_full(counted, under[partition, path, user])

    @cache
    def clock(user: str, queue: str | None, partition: str) -> Callable[[float], float]:
        leaf, *parents = line_of(queue, partition)
        crowded = _when(any, *(at(each.maximum, partition, each.path) for each in parents))
        if leaf.capacity:
            crowded = _when(all, crowded, at(leaf.capacity, partition, leaf.path))
        capped = at(leaf.user_cap, partition, leaf.path, user)
        return _stopwatch(_when(any, capped, at(leaf.maximum, partition, leaf.path), crowded))

    clocks = (clock(stay.user, stay.queue, stay.partition) for stay in stays)
    return [read(stay.end) - read(stay.start) for stay, read in zip(stays, clocks, strict=True)]


def _up_to_the_root(
    scheduler: CapacityScheduler, queue: str | None, partition: str
) -> Iterator[QueueStatus]:
    try:
        path = scheduler.queue(queue or "root").path
    except InvalidCall:  # it was created on demand, or has another name here
        path = "root"
    while path:
        yield scheduler.queue(path, partition)
        path = path.rpartition(".")[0]


def _when_full(limit: Mapping[str, int], stays: Sequence[Stay]) -> _Spells:
    changes = [(stay.start, 1, stay) for stay in stays] + [(stay.end, -1, stay) for stay in stays]
    used: Counter[str] = Counter()  # in thousandths, so that the sums are exact
    spells: _Spells = []
    for time, together in groupby(sorted(changes, key=itemgetter(0)), itemgetter(0)):
        for _, sign, stay in together:
            used.update({name: sign * round(stay.mean.get(name, 0) * 1000) for name in limit})
        if any(used[name] >= FULL * 1000 * most for name, most in limit.items()) != len(spells) % 2:
            spells.append(time)
    return spells


def _when(rule: Callable[[Iterable[int]], bool], *parts: _Spells) -> _Spells:
    spells: _Spells = []
    for time in sorted({time for part in parts for time in part}):
        if rule(bisect_right(part, time) % 2 for part in parts) != len(spells) % 2:
            spells.append(time)
    return spells


def _stopwatch(spells: _Spells) -> Callable[[float], float]:
    """How much of the spells has passed at a time."""
    lengths = (end - begin for begin, end in zip(spells[::2], spells[1::2], strict=True))
    passed = list(accumulate(lengths, initial=0.0))

    def read(time: float) -> float:
        whole, is_within = divmod(bisect_right(spells, time), 2)
        return passed[whole] + (time - spells[2 * whole] if is_within else 0)

    return read
