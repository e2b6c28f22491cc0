"""Keeping an application's tasks close: in the tightest domain that fits, or in the fewest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import final

from capsched.allocation.packing import Rooms, first_fit
from capsched.model.application import Ask, Members, Placement, Topology
from capsched.model.node import Node
from capsched.model.vector import Vector


@final
class _Domain:
    """The nodes with one value of the label that have room for some task."""

    def __init__(self, name: str | None) -> None:
        self.name = name
        self.nodes: dict[Ask, list[Node]] = {}
        self.fitting: dict[Ask, int] = {}  # how many of each, if it had them to itself

    def may_hold(self, tasks: Members) -> bool:
        return all(self.fitting.get(ask, 0) >= count for ask, count in tasks)

    def room(self) -> int:
        return sum(self.fitting.values())


@final
class _Within(Rooms):
    """These domains, in this order. An AM may go anywhere."""

    def __init__(self, rooms: Rooms, domains: list[_Domain]) -> None:
        self._rooms = rooms
        self._domains = domains

    def nodes(self, ask: Ask) -> Iterator[Node]:
        if ask is ask.app.am:
            return self._rooms.nodes(ask)
        return iter([node for domain in self._domains for node in domain.nodes.get(ask, ())])

    def on(self, node: Node) -> Vector:
        return self._rooms.on(node)


def pack(members: Members, rooms: Rooms) -> Placement | None:
    """Anywhere that they may go together: in one domain, if they must and have none yet."""
    ask = members[-1][0]
    topology = ask.app.topology
    if topology is None or not ask.needs_a_domain():
        return first_fit(members, rooms)
    tasks = _tasks(members)
    for domain in _surveyed(tasks, rooms, topology.label, True):
        placement = first_fit(members, _Within(rooms, [domain]))
        if placement is not None:
            return placement
    return None


def pack_closely(members: Members, rooms: Rooms, topology: Topology) -> Placement | None:
    """As close as they can be, with room nearby for all else that the application asks for."""
    app = members[-1][0].app
    wanted = [(ask, ask.count) for ask in app.task_asks()]
    domains = _surveyed(wanted, rooms, topology.label, False)
    tightest = sorted([each for each in domains if each.name is not None], key=_Domain.room)
    if app.running > 0:  # it only prefers, and its latest domain is full
        used = {each.node.labels.get(topology.label) for each in app.containers if not each.is_am}
        near = [each for each in tightest if each.name in used]
        placement = first_fit(members, _Within(rooms, near))
        if placement is not None:
            return placement
    whole = [d for d in tightest if d.may_hold(wanted)]
    for domain in whole:
        if len(wanted) == 1 or first_fit(wanted, _Within(rooms, [domain])) is not None:
            placement = first_fit(members, _Within(rooms, [domain]))
            if placement is not None:
                return placement
    roomiest = sorted(tightest, key=_Domain.room, reverse=True)
    if not topology.insists:
        unlabelled = [each for each in domains if each.name is None]
        return first_fit(members, _Within(rooms, _fewest(wanted, roomiest) + unlabelled))
    for domain in roomiest:
        if domain.may_hold(_tasks(members)):
            placement = first_fit(members, _Within(rooms, [domain]))
            if placement is not None:
                return placement
    return None


def _fewest(wanted: Members, roomiest: list[_Domain]) -> list[_Domain]:
    """The roomiest until one more is enough, then the tightest that is, then the others."""
    left = dict(wanted)
    for position, domain in enumerate(roomiest):
        rest = list(left.items())
        if domain.may_hold(rest):
            last = [each for each in roomiest[position:] if each.may_hold(rest)][-1]
            others = [each for each in roomiest[position:] if each is not last]
            return [*roomiest[:position], last, *others]
        left = {ask: count - domain.fitting.get(ask, 0) for ask, count in rest}
    return roomiest


def _tasks(members: Members) -> Members:
    return [(ask, count) for ask, count in members if ask is not ask.app.am]


def _surveyed(tasks: Members, rooms: Rooms, label: str, any_will_do: bool) -> list[_Domain]:
    """With `any_will_do`, only domains that may hold the tasks, and perhaps only the first."""
    domains: dict[str | None, _Domain] = {}
    is_plain = any_will_do and len(tasks) == 1 and not tasks[0][0].app.awaits_am
    for ask, count in tasks:
        for node in rooms.nodes(ask):
            name = node.labels.get(label)
            if name not in domains:
                domains[name] = _Domain(name)
            domain, calculator = domains[name], node.partition.calculator
            domain.nodes.setdefault(ask, []).append(node)
            fitting = calculator.how_many(rooms.on(node), ask.size, 2**20)
            domain.fitting[ask] = domain.fitting.get(ask, 0) + fitting
            if is_plain and domain.fitting[ask] >= count:
                return [domain]
    return [each for each in domains.values() if not any_will_do or each.may_hold(tasks)]
