"""The last word on nodes, for pods whose rules concern other pods or who have preferences.

The engine's node filter cannot see what else is placed in the same pass. So its choice of node is a
proposal, which is checked pod by pod and moved to other free room where need be. A gang that finds
no such room is dealt node sets, within which the engine waits and reclaims for it.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Final, TypeVar

from capsched.model.kubernetes_amounts import as_demand
from capsched.model.resource import Resource
from capsched.runtime.kubernetes.decisions.jobs import Job, Member, NodeSet
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.decisions.storage import Promise
from capsched.scheduler import CapacityScheduler
from capsched.status import Reservation

_HOSTNAME: Final = "kubernetes.io/hostname"

_T = TypeVar("_T")

Seats = dict[Member, str]
_Choices = Callable[[Member], Iterable[str]]


class Seating:
    """For one pass. Only `take` changes anything."""

    def __init__(self, scheduler: CapacityScheduler, nodes: Nodes) -> None:
        self._scheduler = scheduler
        self._nodes = nodes

    @cached_property
    def _reservations(self) -> list[Reservation]:
        return self._scheduler.reservations()

    @cached_property
    def _ranked(self) -> list[str]:
        """The fullest first if the scheduler packs, and otherwise the emptiest."""
        packs = self._scheduler.config.placement == "pack"
        return sorted(self._nodes, key=self._nodes.fullness, reverse=packs)

    def take(self, member: Member, node: str) -> list[Promise]:
        promises = self._nodes.promise_volumes(member.rules, node)
        self._nodes.occupy(member.pod, node, member.takes, is_foreign=False)
        return promises

    def correct(self, job: Job, proposed: Seats) -> Seats:
        """Seats for as many as may start, in an order in which they can be taken."""
        members = _in_order(proposed)
        kept = self._kept_for_others(job)
        for domain in self._domains(job, members, proposed[members[0]]):

            def choices(member: Member, domain: Collection[str] = domain) -> Iterable[str]:
                own = [proposed[member]] if proposed[member] in domain else []
                others = (node for node in domain if node not in kept)
                return self._best_first(member, (n for each in (own, others) for n in each))

            seats = self._arrange(members, choices)
            if seats.keys() >= set(_minimum(job, members)):
                return seats
        return {}

    def fits(self, member: Member, node: str) -> bool:
        return self._nodes.has_room(node, member.takes) and not self._nodes.objection(
            member.rules, node
        )

    def suits_its_claim(self, job: Job) -> bool:
        """Whether the gang could use the room that reclaim means to make for it."""
        own = [each for each in self._reservations if each.application is job.application]
        if not own:
            return True
        rooms, members = own[0].nodes, _minimum(job, _in_order(job.asking()))
        seats: Seats = {}

        def choices(member: Member) -> Iterator[str]:
            for node, room in rooms.items():
                there = [other for other in seats if seats[other] == node]
                if sum((as_demand(m.takes) for m in (member, *there)), Resource()).fits_in(room):
                    yield node

        members.sort(key=lambda member: sorted(member.takes.items()), reverse=True)
        return len(self._arrange(members, choices, seats)) == len(members)

    def has_better(self, job: Job) -> bool:
        """Whether a gang that cannot start within its node sets could start outside them."""
        members = _in_order(job.asking())
        needed, kept = set(_minimum(job, members)), self._kept_for_others(job)

        def starts(domain: Iterable[str], *, is_confined: bool = False) -> bool:
            def choices(member: Member) -> Iterable[str]:
                own = member.node_set if is_confined else None
                nodes = (n for n in domain if n not in kept and (not own or n in own.nodes))
                return self._best_first(member, nodes)

            return self._arrange(members, choices).keys() >= needed

        if starts(self._ranked, is_confined=True):
            return False
        return any(map(starts, self._domains(job, members, None)))

    def deal(self, job: Job, until: float) -> dict[Member, NodeSet]:
        """Node sets such that any choice within them keeps the members' rules.

        Where no domain has room, each deal is for the next, as only some may have victims.
        """
        members, kept = _in_order(job.asking()), self._kept_for_others(job)
        options = []
        for domain in self._domains(job, members, None):
            order = sorted(_rotated(list(domain), job.deals), key=kept.__contains__)
            short: set[Member] = set()

            def choices(
                member: Member, order: list[str] = order, short: set[Member] = short
            ) -> Iterator[str]:
                short.discard(member)
                yield from self._best_first(member, order)
                yield from (n for n in order if self._nodes.will_have_room(n, member.takes))
                short.add(member)
                yield from (n for n in order if self._nodes.is_large_enough(n, member.takes))

            seats = self._arrange(members, choices)
            options.append((len(seats), not short, seats, order))
        best = max((option[:2] for option in options), default=None)
        equals = [option for option in options if option[:2] == best]
        seats, order = _rotated(equals, job.deals)[0][2:] if equals else ({}, [])
        job.deals += 1
        sets = self._widen(members, seats, order)
        return {member: NodeSet(frozenset(sets.get(member, ())), until) for member in members}

    def _widen(
        self, members: list[Member], seats: Seats, nodes: list[str]
    ) -> dict[Member, set[str]]:
        """Each gets the nodes that the rules cannot tell from its seat, or a share of them."""
        rules = [member.rules for member in members]
        drawing = {peers.key for each in rules for peers in each.affinity}
        keys = drawing | {peers.key for each in rules for peers in each.anti_affinity}
        keys |= {spread.peers.key for each in rules for spread in each.spread}
        is_by_node = _HOSTNAME in keys or any(each.ports or each.claims for each in rules)
        keys -= {_HOSTNAME} - drawing

        def cell(node: str) -> tuple[str | None, ...]:
            return tuple(map(self._nodes.labels(node).get, sorted(keys)))

        sets = {member: {node} for member, node in seats.items()}
        turns: defaultdict[object, deque[Member]] = defaultdict(deque)
        for member, node in seats.items():
            turns[cell(node)].append(member)
        taken = set(seats.values())
        for node in nodes:
            takers = turns[cell(node)]
            if not is_by_node:
                for member in takers:
                    sets[member].add(node)
            elif takers and node not in taken:
                sets[takers[0]].add(node)
                takers.rotate(-1)
        return sets

    def _arrange(
        self, members: list[Member], choices: _Choices, seats: Seats | None = None
    ) -> Seats:
        """Each takes its first choice that is allowed. One that has none may after the others."""
        seats = {} if seats is None else seats
        with self._nodes.supposing():
            seated = -1
            while seated < len(seats) < len(members):
                seated = len(seats)
                for member in members:
                    if member not in seats:
                        allowed = (
                            node
                            for node in choices(member)
                            if self._nodes.objection(member.rules, node) is None
                        )
                        if (node := next(allowed, None)) is not None:
                            self.take(member, node)
                            seats[member] = node
            for member in seats:
                self._nodes.vacate(member.uid)
        return seats

    def _best_first(self, member: Member, nodes: Iterable[str]) -> Iterable[str]:
        """Those that have room."""
        with_room = (node for node in nodes if self._nodes.has_room(node, member.takes))
        if not member.rules.preferences:
            return with_room
        return sorted(with_room, key=lambda node: -self._nodes.score(member.rules, node))

    def _domains(
        self, job: Job, members: list[Member], proposed: str | None
    ) -> Iterator[Mapping[str, None]]:
        """The sets of nodes within which to try, the proposed node's first."""
        terms, everywhere = job.terms, dict.fromkeys(self._ranked)
        insisted = terms.together if terms else None
        drawn = (peers.key for member in members for peers in member.rules.affinity)
        label = insisted or (terms and terms.prefer_together) or None
        label = label or (next(drawn, None) if len(members) > 1 else None)
        if label is not None:
            domains: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
            for node in everywhere:
                domains[self._nodes.labels(node).get(label)][node] = None
            domains.pop(None, None)
            running = [member.node for member in job.placed() if member.node in everywhere]
            first = next(filter(None, (proposed, *running)), None)
            if first is not None:
                yield domains.pop(self._nodes.labels(first).get(label), {})
            if not (insisted and running):
                yield from (domains[value] for value in sorted(domains, key=str))
        if insisted is None:
            yield everywhere

    def _kept_for_others(self, job: Job) -> set[str]:
        others = (each for each in self._reservations if each.application is not job.application)
        return {node for each in others for node in each.nodes}


def _in_order(members: Iterable[Member]) -> list[Member]:
    """As the engine makes up a gang's minimum."""
    return sorted(members, key=lambda member: member.request.priority if member.request else 0)


def _minimum(job: Job, members: list[Member]) -> list[Member]:
    """Those without whom none may start."""
    return members[: max(job.missing(), 1)]


def _rotated(items: list[_T], steps: int) -> list[_T]:
    steps %= len(items) or 1
    return items[steps:] + items[:steps]
