"""The search for the cheapest set of victims that makes room for one claim."""

from __future__ import annotations

from typing import Final, final

from capsched.allocation import gates
from capsched.allocation.packing import Members, Placement, is_allowed, pack, total_size
from capsched.model.application import App, Ask
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.preemption.reclaim.rights import Rights
from capsched.preemption.reclaim.supposed import SupposedUse, user_usage_of
from capsched.preemption.reclaim.victims import Victim, cheapest_first, surplus
from capsched.queues.leaf import leaf_of
from capsched.queues.usage import QueueUsage

Cost = tuple[int, int, float, float]  # AMs, queues left below deserved, work lost, size

MOST_VICTIMS_FOR_A_MEMBER: Final = 400
MOST_MEMBERS_REPACKED: Final = 64


@final
class Plan:
    def __init__(self, victims: list[Victim], placement: Placement, cost: Cost) -> None:
        self.victims = victims
        self.placement = placement
        self.cost = cost


@final
class Search:
    """`victims` is what this claim has taken out of the supposed use so far."""

    def __init__(self, app: App, members: Members, rights: Rights, supposed: SupposedUse) -> None:
        self.app = app
        self.members = members
        self.rights = rights
        self.supposed = supposed
        self.victims: list[Victim] = []
        self.steps = 0  # left to the current exploration
        self._leaf = leaf_of(app)
        self._usage = self._leaf.usage(members[0][0].partition)
        self._calculator = self._usage.calculator
        self._user_usage = user_usage_of(app, self._usage.partition.index)
        self._is_gang = app.missing_members > 0 and not app.awaits_am
        self.granted = Vector()  # of this claim, already entered in the supposed use

    # Changing the set of victims

    def become(self, victims: list[Victim]) -> None:
        """Make the supposed use show exactly these."""
        common = 0
        while common < min(len(victims), len(self.victims)):
            if victims[common] is not self.victims[common]:
                break
            common += 1
        for victim in self.victims[common:]:
            self._enter(victim, -1)
        for victim in victims[common:]:
            self._enter(victim, 1)
        self.victims = victims

    def _enter(self, victim: Victim, sign: int) -> None:
        for container in victim.containers:
            self.supposed.evict(container, sign)

    def try_to_add(self, victim: Victim) -> bool:
        """Add it if the rules allow. A whole application replaces its single members."""
        before, gone = self.victims, self.supposed.gone
        if victim.usage not in self.rights.borrowers:
            return False
        if victim.whole:
            if any(v.app is victim.app and v.whole and v.ams >= victim.ams for v in before):
                return False
            self.become([other for other in before if other.app is not victim.app])
        elif surplus(victim.app, self.supposed) <= 0:
            return False
        if not any(container in gone for container in victim.containers):
            self.become([*self.victims, victim])
            if self.rights.keeps_guarantees(victim) and self._has_lawful_order():
                return True
        self.become(before)
        return False

    def _has_lawful_order(self) -> bool:
        """Whether they can go one after another, each while its queue still borrows."""
        newest = self.victims[-1]
        if self.rights.may_go_last(newest):
            return True
        peeled: list[Victim] = []
        left = self.victims[:-1]
        while not self.rights.may_go_last(newest):
            last = next((victim for victim in left if self.rights.may_go_last(victim)), None)
            if last is None:
                break
            left.remove(last)
            peeled.append(last)
            self._enter(last, -1)
        lawful = self.rights.may_go_last(newest)
        for victim in peeled:
            self._enter(victim, 1)
        return lawful

    def cost(self) -> Cost:
        ams, work, share = 0, 0.0, 0.0
        short: dict[QueueUsage, bool] = {}
        for victim in self.victims:
            ams += victim.ams
            work += victim.work
            share += victim.share
            if victim.usage not in short:
                short[victim.usage] = self.rights.leaves_short(victim)
        return ams, sum(short.values()), round(work, 9), round(share, 9)

    # What is still in the way

    def shortages(self, size: Vector) -> list[tuple[QueueUsage, Vector]]:
        """By how much `size` is over each maximum, and into others' guarantees."""
        found: list[tuple[QueueUsage, Vector]] = []
        new = size
        for level in self._usage.path():
            used = self.supposed.used(level)
            over = used.plus(size).minus(level.ceiling).only(size)
            if level.partition.has_guarantees:
                taken = used.plus(level.unlent_below)
                lent = new.only(level.unlent_below)
                over = over.greatest(taken.plus(lent).minus(level.maximum).only(lent))
                new = new.minus(level.guarantee.minus(taken).greatest(ZERO)).greatest(ZERO)
            if self._calculator.has_any(over):
                found.append((level, self._calculator.counted(over.greatest(ZERO))))
        return found

    def user_is_blocked(self, size: Vector) -> bool:
        users, usage = self._leaf.users, self._usage
        if users.unlimited:
            return False
        used = self.supposed.user_used(self._user_usage)
        if self._is_gang and users.exceeds(usage, used.plus(size), gates.hard_cap(self.app, usage)):
            return True
        limit = self._leaf.compute_user_limit(self._user_usage.user, usage.partition)
        return users.exceeds(usage, used.minus(self.granted), limit)

    def limits_allow(self, size: Vector) -> bool:
        return not self.shortages(size) and not self.user_is_blocked(size)

    def relieves_limits(self, victim: Victim, size: Vector) -> bool:
        own = victim.usage is self._usage and victim.app.user == self.app.user
        if own and self.user_is_blocked(size):
            return True
        for level, over in self.shortages(size):
            if not over.only(victim.size).is_zero() and level in victim.usage.path():
                return True
        return False

    def _relieves_node(self, victim: Victim, ask: Ask, node: Node) -> bool:
        lacking = ask.size.minus(self.supposed.room(node)).greatest(ZERO).only(ask.size)
        return not self._calculator.counted(lacking).only(victim.frees_on(node)).is_zero()

    # One member on one node

    def best_on(
        self, ask: Ask, node: Node, options: list[Victim], best: Plan | None
    ) -> Plan | None:
        """A plan cheaper than `best` that starts one container of `ask` here, or else `best`."""
        return self._explore(ask, node, options, 0, len(self.victims), best)

    def _explore(
        self, ask: Ask, node: Node, options: list[Victim], start: int, base: int, best: Plan | None
    ) -> Plan | None:
        if best is not None and self.cost() >= best.cost:
            return best
        fits_node = self._calculator.covers(self.supposed.room(node), ask.size)
        if fits_node and self.limits_allow(ask.size):
            return Plan(self.victims, [(ask, node)], self.cost())
        before, tried = self.victims, start
        if len(before) - base >= MOST_VICTIMS_FOR_A_MEMBER:
            return best
        for index in range(start, len(options)):
            victim = options[index]
            if self.steps <= 0:
                break
            if index > tried and _alike(victim, options[tried], node):
                continue  # it would do no better than its twin, which costs no more
            useful = self._relieves_node(victim, ask, node) or self.relieves_limits(
                victim, ask.size
            )
            if useful and self.try_to_add(victim):
                self.steps -= 1
                tried = index
                best = self._explore(ask, node, options, index + 1, base, best)
                self.become(before)
            else:
                tried = index + 1
        return best

    # The whole claim

    def placement(self, nodes: list[Node], known: Placement) -> Placement | None:
        """Where the whole claim fits in the supposed use, if the limits allow it too."""
        if not self.limits_allow(total_size(self.members)):
            return None
        rooms = {node: self.supposed.room(node).copy() for _, node in known}
        for ask, node in known:
            usable = node.schedulable and is_allowed(ask, node)
            if not (usable and self._calculator.covers(rooms[node], ask.size)):
                break
            rooms[node].subtract(ask.size)
        else:
            if known:
                return known
        if len(known) > MOST_MEMBERS_REPACKED:
            return None
        return pack(
            self.members, {node: self.supposed.room(node) for node in nodes if node.schedulable}
        )

    def could_fit_without(self, victims: list[Victim], nodes: list[Node]) -> bool:
        """Whether the claim would fit if all of these went, lawfully or not."""
        gone = self.supposed.gone
        containers = dict.fromkeys([c for v in victims for c in v.containers if c not in gone])
        for container in containers:
            self.supposed.evict(container, 1)
        fits = self.placement(nodes, []) is not None
        for container in containers:
            self.supposed.evict(container, -1)
        return fits

    def exhaustive(self, options: list[Victim], nodes: list[Node], start: int) -> Placement | None:
        """Any lawful set that makes room. On success it stays in the supposed use."""
        placement = self.placement(nodes, [])
        before = self.victims
        for index in range(start, len(options)):
            if placement is not None or self.steps <= 0:
                break
            if self.try_to_add(options[index]):
                self.steps -= 1
                placement = self.exhaustive(options, nodes, index + 1)
                if placement is None:
                    self.become(before)
        return placement

    def trim(self, nodes: list[Node], placement: Placement, singles: list[Victim]) -> Placement:
        """Reprieve each victim without which the claim still fits, dearest first.

        A whole application gives way to those of its `singles` that do as well.
        """
        for victim in sorted(self.victims, key=cheapest_first, reverse=True):
            before = self.victims
            self.become([other for other in before if other is not victim])
            smaller = self.placement(nodes, placement)
            parts = [v for v in singles if victim.whole and v.app is victim.app and v is not victim]
            if smaller is None and parts:
                self.steps = len(parts) + 50
                smaller = self.exhaustive(parts[:MOST_MEMBERS_REPACKED], nodes, 0)
                if smaller is not None:
                    return self.trim(nodes, smaller, [v for v in singles if v is not victim])
            if smaller is None:
                self.become(before)
            else:
                placement = smaller
        return placement


def _alike(victim: Victim, twin: Victim, node: Node) -> bool:
    if victim.whole or twin.whole or victim.app is not twin.app:
        return False
    here = victim.containers[0].node is node
    return victim.size.equals(twin.size) and here == (twin.containers[0].node is node)
