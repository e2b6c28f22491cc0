"""Keeping an application's tasks close: in the tightest domain that fits, or in the fewest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import final

from capsched.allocation.fitting import Rooms, first_fit, with_room
from capsched.model.application import App, Ask, Members, Placement, Topology
from capsched.model.node import WHOLE, Node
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


def fit(members: Members, rooms: Rooms) -> Placement | None:
    """Anywhere that they may go together: in one domain, if they must and have none yet."""
    ask = members[-1][0]
    topology = ask.app.topology
    if topology is None or not ask.needs_a_domain():
        return first_fit(members, rooms)
    tasks = _tasks(members)
    viable = viable_domains(ask.app, topology.label)
    enough = tasks[0][1] if len(members) == 1 and viable is None else None
    return _in_one(members, rooms, _surveyed(tasks, rooms, topology.label, enough), viable)


def viable_domains(app: App, label: str) -> set[str | None] | None:
    """Those in which each of its requests could run some time. None: no domain is ruled out."""
    asks = app.task_asks()
    if len(asks) < 2:
        return None
    each = [{node.labels.get(label) for node in with_room(ask, WHOLE)} for ask in asks]
    return set.intersection(*each) or None


def _in_one(
    members: Members, rooms: Rooms, domains: list[_Domain], viable: set[str | None] | None
) -> Placement | None:
    tasks = _tasks(members)
    for domain in domains:
        if domain.may_hold(tasks) and (viable is None or domain.name in viable):
            placement = first_fit(members, _Within(rooms, [domain]))
            if placement is not None:
                return placement
    return None


def fit_closely(members: Members, rooms: Rooms, topology: Topology) -> Placement | None:
    """As close as they can be, with room nearby for all else that the application asks for."""
    app = members[-1][0].app
    wanted = [(ask, ask.count) for ask in app.task_asks()]
    domains = _surveyed(wanted, rooms, topology.label, None)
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
    return _in_one(members, rooms, roomiest, viable_domains(app, topology.label))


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


def _surveyed(tasks: Members, rooms: Rooms, label: str, enough: int | None) -> list[_Domain]:
    """All domains that have room, or only the first that has room for `enough` tasks."""
    domains: dict[str | None, _Domain] = {}
    for ask, _ in tasks:
        for node in rooms.nodes(ask):
            name = node.labels.get(label)
            if name not in domains:
                domains[name] = _Domain(name)
            domain, calculator = domains[name], node.partition.calculator
            domain.nodes.setdefault(ask, []).append(node)
            fitting = calculator.how_many(rooms.on(node), ask.size, 2**20)
            domain.fitting[ask] = domain.fitting.get(ask, 0) + fitting
            if enough is not None and domain.fitting[ask] >= enough:
                return [domain]
    return list(domains.values())
