"""The search for the cheapest set of victims that makes room for one claim."""

from __future__ import annotations

from typing import Final, final

from capsched.allocation.fitting import GivenRooms, is_allowed
from capsched.allocation.topology import fit
from capsched.model.application import App, Ask, Members, Placement, total_size
from capsched.model.assignment import Obstacle
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.preemption.reclaim.rights import Rights
from capsched.preemption.reclaim.supposed import ReclaimedUse
from capsched.preemption.reclaim.victims import Victim, cheapest_first, surplus
from capsched.queues import limits
from capsched.queues.queue import QueueUsage
from capsched.queues.users import user_usage_of

# AMs; queues left below deserved; the highest queue priority, then priority; work lost; size
Cost = tuple[int, int, tuple[int, int], float, float]
Change = tuple[Victim, int]  # taken out, or with -1 put back

MOST_VICTIMS_FOR_A_MEMBER: Final = 400
MOST_MEMBERS_REPACKED: Final = 64
_LOWEST_RANK: Final = (-(2**40), 0)


@final
class Option:
    """A way to start one member."""

    def __init__(self, changes: list[Change], node: Node, cost: Cost) -> None:
        self.changes = changes
        self.node = node
        self.cost = cost


@final
class Search:
    """`victims` is what this claim has taken out of the supposed use so far."""

    def __init__(self, app: App, members: Members, rights: Rights, supposed: ReclaimedUse) -> None:
        self.app = app
        self.members = members
        self.rights = rights
        self.supposed = supposed
        self.victims: dict[Victim, None] = {}
        self.changes: list[Change] = []  # that led to them
        self.steps = 0  # left to the current exploration
        self.user = user_usage_of(app, members[0][0].partition)
        self.domain: list[Node] | None = None  # to which the claim must keep
        self._size = total_size(members)
        self._calculator = self.user.leaf_usage.calculator
        self._is_gang = app.missing_members > 0 and members[-1][0] is not app.am
        self._by_app: dict[App, dict[Victim, None]] = {}

    # Changing the set of victims

    def change(self, victim: Victim, sign: int) -> None:
        self.changes.append((victim, sign))
        self._enter(victim, sign)

    def undo(self, kept: int) -> None:
        """All but so many of the changes."""
        while len(self.changes) > kept:
            victim, sign = self.changes.pop()
            self._enter(victim, -sign)

    def _enter(self, victim: Victim, sign: int) -> None:
        of_app = self._by_app.setdefault(victim.app, {})
        if sign > 0:
            self.victims[victim] = of_app[victim] = None
        else:
            del self.victims[victim], of_app[victim]
        self._suppose(victim, sign)

    def _suppose(self, victim: Victim, sign: int) -> None:
        for container in victim.containers:
            self.supposed.evict(container, sign)

    def try_to_add(self, victim: Victim) -> bool:
        """Add it if the rules allow. A whole application replaces its single members."""
        before, gone = len(self.changes), self.supposed.gone
        if not self.rights.may_take_from(victim.usage):
            return False
        if victim.whole:
            parts = list(self._by_app.get(victim.app, ()))
            if any(part.whole and part.ams >= victim.ams for part in parts):
                return False
            for part in parts:
                self.change(part, -1)
        elif surplus(victim.app, self.supposed) <= 0:
            return False
        if not any(container in gone for container in victim.containers):
            self.change(victim, 1)
            if self.rights.keeps_guarantees(victim) and self._has_lawful_order(victim):
                return True
        self.undo(before)
        return False

    def _has_lawful_order(self, newest: Victim) -> bool:
        """Whether they can go one after another, each while its queue still borrows."""
        if self.rights.may_go_last(newest):
            return True
        peeled: list[Victim] = []
        left = [victim for victim in self.victims if victim is not newest]
        while not self.rights.may_go_last(newest):
            last = next((victim for victim in left if self.rights.may_go_last(victim)), None)
            if last is None:
                break
            left.remove(last)
            peeled.append(last)
            self._suppose(last, -1)
        lawful = self.rights.may_go_last(newest)
        for victim in peeled:
            self._suppose(victim, 1)
        return lawful

    def cost_since(self, base: int) -> Cost:
        ams, rank, work, share = 0, _LOWEST_RANK, 0.0, 0.0
        short: dict[QueueUsage, bool] = {}
        for victim, sign in self.changes[base:]:
            ams += sign * victim.ams
            work += sign * victim.work
            share += sign * victim.share
            rank = max(rank, victim.rank)
            if victim.usage not in short:
                short[victim.usage] = self.rights.leaves_short(victim)
        return ams, sum(short.values()), rank, round(work, 9), round(share, 9)

    # What is still in the way

    def obstacles(self, size: Vector) -> list[Obstacle]:
        found = limits.queue_obstacles(self.user.leaf_usage, size, self.supposed)
        of_user = limits.user_obstacle(self.user, size, self._is_gang, self.supposed)
        return found if of_user is None else [*found, of_user]

    def relieves(self, victim: Victim, obstacles: list[Obstacle]) -> bool:
        for found in obstacles:
            if isinstance(found.pool, QueueUsage):
                over = found.used.plus(found.needed).minus(found.limit).greatest(ZERO)
                over = self._calculator.counted(over.only(found.needed).only(victim.size))
                if not over.is_zero() and found.pool in victim.usage.path():
                    return True
            elif victim.app.owner is self.app.owner:
                return True
        return False

    def _lacking(self, ask: Ask, node: Node) -> Vector:
        lacking = ask.size.minus(self.supposed.room(node)).greatest(ZERO)
        return self._calculator.counted(lacking.only(ask.size))

    # One member on one node

    def best_on(
        self, ask: Ask, node: Node, victims: list[Victim], best: Option | None
    ) -> Option | None:
        """A way cheaper than `best` to start one container of `ask` here, or else `best`."""
        return self._explore(ask, node, victims, 0, len(self.changes), best)

    def _explore(
        self,
        ask: Ask,
        node: Node,
        victims: list[Victim],
        start: int,
        base: int,
        best: Option | None,
    ) -> Option | None:
        cost = self.cost_since(base)
        if best is not None and cost >= best.cost:
            return best
        lacking, obstacles = self._lacking(ask, node), self.obstacles(ask.size)
        if lacking.is_zero() and not obstacles:
            return Option(self.changes[base:], node, cost)
        before, tried = len(self.changes), start
        if before - base >= MOST_VICTIMS_FOR_A_MEMBER:
            return best
        for index in range(start, len(victims)):
            victim = victims[index]
            if self.steps <= 0:
                break
            if index > tried and _alike(victim, victims[tried], node):
                continue  # it would do no better than its twin, which costs no more
            frees = not lacking.only(victim.frees_on(node)).is_zero()
            if (frees or self.relieves(victim, obstacles)) and self.try_to_add(victim):
                self.steps -= 1
                tried = index
                best = self._explore(ask, node, victims, index + 1, base, best)
                self.undo(before)
            else:
                tried = index + 1
        return best

    # The whole claim

    def fits(self, placement: Placement) -> bool:
        """Whether the claim may start there in the supposed use."""
        if not all(node.schedulable and is_allowed(ask, node) for ask, node in placement):
            return False
        needs = _needs(placement)
        return self._has_room(needs, list(needs))

    def _has_room(self, needs: dict[Node, Vector], nodes: list[Node]) -> bool:
        covers, room = self._calculator.covers, self.supposed.room
        has_room = all(covers(room(node), needs[node]) for node in nodes if node in needs)
        return has_room and not self.obstacles(self._size)

    def repack(self, nodes: list[Node]) -> Placement | None:
        """Where the whole claim fits in the supposed use, if the limits allow it too."""
        if not nodes or self.obstacles(self._size):
            return None
        rooms = {node: self.supposed.room(node) for node in nodes if node.schedulable}
        return fit(self.members, GivenRooms(rooms))

    def could_fit_without(self, victims: list[Victim], nodes: list[Node]) -> bool:
        """Whether the claim would fit if all of these went, lawfully or not."""
        gone = self.supposed.gone
        containers = dict.fromkeys([c for v in victims for c in v.containers if c not in gone])
        for container in containers:
            self.supposed.evict(container, 1)
        rooms = {node: self.supposed.room(node) for node in nodes if node.schedulable}
        fits = fit(self.members, GivenRooms(rooms)) is not None
        for container in containers:
            self.supposed.evict(container, -1)
        return fits

    def exhaustive(self, victims: list[Victim], nodes: list[Node], start: int) -> Placement | None:
        """Any lawful set that makes room. On success it stays in the supposed use."""
        placement, before = self.repack(nodes), len(self.changes)
        for index in range(start, len(victims)):
            if placement is not None or self.steps <= 0:
                break
            if self.try_to_add(victims[index]):
                self.steps -= 1
                placement = self.exhaustive(victims, nodes, index + 1)
                if placement is None:
                    self.undo(before)
        return placement

    def trim(
        self, nodes: list[Node], placement: Placement, parts: dict[App, list[Victim]]
    ) -> Placement:
        """Reprieve each victim without which the claim still fits, dearest first.

        A whole application gives way to those of its `parts` that do as well.
        """
        nodes = nodes if len(placement) <= MOST_MEMBERS_REPACKED else []
        doubtful, needs = sorted(self.victims, key=cheapest_first), _needs(placement)
        while doubtful:
            victim, before = doubtful.pop(), len(self.changes)
            self.change(victim, -1)
            if self._has_room(needs, [container.node for container in victim.containers]):
                continue
            smaller = self.repack(nodes)
            if smaller is None and victim.whole and nodes:
                lesser = [v for v in parts[victim.app] if not v.whole or v.ams < victim.ams]
                self.steps = len(lesser) + 50
                smaller = self.exhaustive(lesser[:MOST_MEMBERS_REPACKED], nodes, 0)
            if smaller is None:
                self.undo(before)
            else:
                doubtful += (
                    sorted(self._by_app[victim.app], key=cheapest_first) if victim.whole else []
                )
                placement, needs = smaller, _needs(smaller)
        return placement


def _needs(placement: Placement) -> dict[Node, Vector]:
    needs: dict[Node, Vector] = {}
    for ask, node in placement:
        needs[node] = needs.get(node, ZERO).plus(ask.size)
    return needs


def _alike(victim: Victim, twin: Victim, node: Node) -> bool:
    if victim.whole or twin.whole or victim.app is not twin.app:
        return False
    here = victim.containers[0].node is node
    return victim.size.equals(twin.size) and here == (twin.containers[0].node is node)
