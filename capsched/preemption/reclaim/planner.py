"""One round of reclaim: check the standing claims again, then make new ones. It changes nothing."""

from __future__ import annotations

from typing import Final, cast, final

from capsched.allocation import prospects
from capsched.allocation.ledger import Ledger
from capsched.allocation.reservation import AMS, BEGUN, SHARE, TASKS, Reservation, in_leaf
from capsched.config.schema import Preemption
from capsched.model.application import (
    ACTIVE,
    Allocation,
    App,
    Ask,
    Members,
    Placement,
    by_partition,
    total_size,
)
from capsched.model.labels import ANY_NODE, within
from capsched.model.node import Node
from capsched.model.state import State
from capsched.preemption.protection import Protection
from capsched.preemption.reclaim.finder import Finder
from capsched.preemption.reclaim.rights import Rights
from capsched.preemption.reclaim.search import Search
from capsched.preemption.reclaim.supposed import ReclaimedUse
from capsched.preemption.reclaim.victims import cheapest_first, victims_of
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.limits import deserves
from capsched.queues.queue import LeafUsage, QueueUsage

MOST_CLAIMS: Final = 1000  # at one time


@final
class Claim(State):
    """Containers that are owed to an application, and who makes way for them."""

    def __init__(
        self, app: App, members: Members, placement: Placement, victims: dict[Allocation, str]
    ) -> None:
        self.app = app
        self.members = members
        self.placement = placement
        self.victims = victims  # with why
        self.needs_others = False  # whether it counts on room that is not free yet
        self.reservation: Reservation | None = None


@final
class ReclaimRound:
    """Under the proportional policy it serves gangs, the choosy, and those who need a gang gone."""

    def __init__(self, ledger: Ledger, settings: Preemption, protection: Protection) -> None:
        self._ledger = ledger
        self._settings = settings
        self._protection = protection
        self._within_leaves = settings.between_users or settings.by_priority
        self._supposed = ReclaimedUse(ledger)
        self._finder = Finder(self._supposed, protection, self._within_leaves)
        self._in_vain: set[object] = set()
        self._claims: list[Claim] = []
        self._domains: dict[App, list[Node] | None] = {}

    def plan(self, roots: list[QueueUsage], standing: list[Claim]) -> list[Claim]:
        for claim in standing:
            self._renew(claim)
        turns = [self._claimants(usage) for root in roots for usage in _wanting(root)]
        while turns and len(self._claims) < MOST_CLAIMS:
            turns = [turn for turn in turns if self._take_turn(turn)]
        return self._claims

    def _claimants(self, usage: LeafUsage) -> list[Ask]:
        """Last in line first, so that the list shortens from its end."""
        left = usage.capacity.minus(self._supposed.of_queue(usage))
        if not self._within_leaves and not usage.calculator.has_any(left):
            return []
        asks: list[Ask] = []
        for app in cast(LeafQueue, usage.queue).active.in_order():
            own = [ask for ask in app.asks if ask.partition is usage.partition]
            if app.missing_members > 0 and not app.awaits_am:
                own = own[:1] if all(ask.may_preempt for ask in own) else []
            asks += [ask for ask in own if ask.may_preempt]
        return asks[::-1]

    def _take_turn(self, asks: list[Ask]) -> bool:
        """Make one claim for this leaf. Returns whether it may have more."""
        while asks:
            members = self._members(asks[-1])
            if members and self._claim(asks[-1].app, members):
                return True
            asks.pop()
        return False

    def _members(self, ask: Ask) -> Members:
        """What the request would claim now, if anything."""
        app, granted = ask.app, self._supposed.granted
        if app.missing_members <= 0 or app.awaits_am:
            return [(ask, 1)] if ask.count > granted.get(ask, 0) else []
        gang = app.next_tasks()
        is_open = all(a.partition is ask.partition and not granted.get(a, 0) for a, _ in gang)
        return gang if is_open else []

    def _tasks_could_follow(self, search: Search, placement: Placement) -> bool:
        """Nobody is evicted for an AM alone whose first tasks would then be stuck."""
        app, supposed = search.app, self._supposed
        if search.members != [(app.am, 1)]:
            return True
        tasks, usage = prospects.first_tasks(app), search.user.leaf_usage
        wanted = supposed.of_queue(usage).plus(total_size(app.with_am(tasks)))
        is_deserved = usage.calculator.covers(usage.capacity, wanted.only(usage.capacity))
        if app.missing_members > 0 and not (is_deserved or self._within_leaves):
            return False
        return not prospects.strands_its_tasks(self._ledger.reservations, placement)

    def _search(self, app: App, members: Members) -> Search:
        usage = leaf_of(app).usage(members[0][0].partition)
        rights = Rights(app, usage, total_size(members), self._supposed, self._settings)
        search = Search(app, members, rights, self._supposed)
        search.domain = self._domains.get(app) if members[-1][0].needs_a_domain() else None
        return search

    def _domain_of(self, placement: Placement) -> list[Node] | None:
        """The one that a claim has chosen for its application."""
        ask, node = next((each for each in placement if each[0].needs_a_domain()), placement[0])
        topology = ask.app.topology
        if topology is None or not ask.needs_a_domain() or topology.label not in node.labels:
            return None
        return ask.partition.matching(within(ANY_NODE, topology.label, node.labels[topology.label]))

    def _renew(self, claim: Claim) -> None:
        """Keep a claim that is still owed, with only those of its victims that it still needs."""
        app, ask, supposed = claim.app, claim.members[0][0], self._supposed
        if app.stage != ACTIVE or claim.members not in (self._members(ask), _with_its_tasks(app)):
            return
        search = self._search(app, claim.members)
        search.domain = search.domain or self._domain_of(claim.placement)
        by_app: dict[App, list[Allocation]] = {}
        for container in claim.victims:
            by_app.setdefault(container.app, []).append(container)
        parts = {
            owner: victims_of(
                owner, leaf_of(owner).usage(ask.partition), supposed, self._protection, own
            )
            for owner, own in by_app.items()
            if owner.stage <= ACTIVE
        }
        for victim in sorted([v for own in parts.values() for v in own], key=cheapest_first):
            search.try_to_add(victim)
        nodes = self._finder.nodes_to_repack(search, claim.placement)
        placement = claim.placement if search.fits(claim.placement) else search.repack(nodes)
        if placement is None or not self._tasks_could_follow(search, placement):
            search.undo(0)
            return
        renewed = self._enter(search, search.trim(nodes, placement, parts))
        renewed.needs_others, renewed.reservation = True, claim.reservation

    def _claim(self, app: App, members: Members) -> bool:
        ask = members[0][0]
        usage, size = leaf_of(app).usage(ask.partition), total_size(members)
        if not self._within_leaves and not deserves(usage, size, self._supposed.of_queue(usage)):
            return False
        sizes = tuple(
            [(each.shape, count, each.selector, each.node_filter) for each, count in members]
        )
        kind = (usage, app.user, app.priority, app.missing_members > 0, app.awaits_am, sizes)
        is_plain = not any(each.is_pinned() for each, _ in members)
        if (is_plain and kind in self._in_vain) or prospects.never_fits(app) is not None:
            return False
        search = self._search(app, members)
        placement = self._finder.make_room(search)
        is_worthwhile = placement is not None and self._is_worth_claiming(search)
        if placement is not None and is_worthwhile and self._tasks_could_follow(search, placement):
            self._enter(search, placement)
            return True
        search.undo(0)
        if placement is not None and (len(placement) > 1 or is_worthwhile):
            self._finder.reconsider_nodes()
        if not is_worthwhile:
            self._in_vain.update([kind] if is_plain else [])
            return False
        # A right to evict for its tasks later could lapse, and leave AMs waiting for each other.
        together = _with_its_tasks(app)
        return bool(together) and self._claim(app, together)

    def _is_worth_claiming(self, search: Search) -> bool:
        """One without victims must be deserved, and have its turn in its leaf."""
        app = search.app
        if not search.victims:
            if app.awaits_am and len(search.members) > 1:
                return False  # no AM is in its way, only the place of one who waits for them
            lines = [TASKS, SHARE, AMS, BEGUN] if app.awaits_am else [TASKS, SHARE]
            firsts = [in_leaf(search.user.leaf_usage, n) for n in lines]
            is_behind = any(first is not None and first.app.precedes(app) for first in firsts)
            return search.rights.is_deserved and not is_behind
        if (
            self._settings.policy == "proportional"
            and app.missing_members <= 0
            and not app.is_choosy
        ):
            return any(victim.whole and victim.app.min_member > 0 for victim in search.victims)
        return True

    def _enter(self, search: Search, placement: Placement) -> Claim:
        victims = {c: search.rights.why(v) for v in search.victims for c in v.containers}
        claim = Claim(search.app, search.members, placement, victims)
        for ask, node in placement:
            self._supposed.grant(ask, node, 1)
        claim.needs_others = bool(self._supposed.gone)
        self._claims.append(claim)
        self._supposed.claimants.add(claim.app)
        self._domains[claim.app] = self._domain_of(placement)
        return claim


def _with_its_tasks(app: App) -> Members:
    """An AM that has yet to start and its first tasks, if those may all claim."""
    tasks = prospects.first_tasks(app) if app.awaits_am else []
    members = app.with_am(tasks)
    may_claim = all(ask.may_preempt for ask, _ in members) and len(by_partition(members)) == 1
    return members if tasks and may_claim else []


def _wanting(usage: QueueUsage) -> list[LeafUsage]:
    """The leaves that want something, least served first."""
    if isinstance(usage, LeafUsage):
        return [usage] if usage.accessible else []
    return [leaf for child in usage.ready.items for leaf in _wanting(child)]
