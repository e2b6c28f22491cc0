"""One round of reclaim: check the standing claims again, then make new ones. It changes nothing."""

from __future__ import annotations

from typing import Final, cast, final

from capsched.allocation import gates
from capsched.allocation.gangs import Gangs
from capsched.allocation.holds import Hold
from capsched.allocation.ledger import Ledger
from capsched.allocation.packing import Members, Placement, is_allowed, largest_first, total_size
from capsched.config.schema import Preemption
from capsched.model.application import ACTIVE, Allocation, App, Ask, Shape
from capsched.model.node import Node, Partition
from capsched.model.vector import Vector
from capsched.preemption.reclaim.rights import Rights, deserves
from capsched.preemption.reclaim.search import Plan, Search
from capsched.preemption.reclaim.supposed import SupposedUse
from capsched.preemption.reclaim.victims import Stock, Victim, cheapest_first, victims_of
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.usage import LeafUsage, QueueUsage

# The bounds of the search. Within them it is exhaustive.
MOST_CLAIMS: Final = 1000  # at one time
NODES_COMPARED: Final = 16  # workable ones, for each member and each borrowing leaf
MOST_NODES_COMPARED: Final = 48
STEPS_ON_A_NODE: Final = 500
STEPS_FOR_A_GANG: Final = 20000
MOST_VICTIMS_COMBINED: Final = 16  # when a gang does not fit member by member
MOST_VICTIMS_ELSEWHERE: Final = 256  # weighed for relief of a maximum or a user limit
SMALL_PARTITION: Final = 64  # nodes, all of which are tried again when victims are reprieved


@final
class Claim:
    """Containers that are owed to an application, and who makes way for them."""

    def __init__(
        self, app: App, members: Members, placement: Placement, victims: dict[Allocation, str]
    ) -> None:
        self.app = app
        self.members = members
        self.placement = placement
        self.victims = victims  # with why
        self.needs_others = False  # whether it counts on room that is not free yet
        self.hold: Hold | None = None


@final
class ReclaimRound:
    """With `gangs_only`, single containers evict nobody; they only get past waiting gangs."""

    def __init__(
        self,
        root: list[QueueUsage],
        ledger: Ledger,
        gangs: Gangs,
        settings: Preemption,
        gangs_only: bool,
    ) -> None:
        self._roots = root
        self._cluster = ledger.cluster
        self._gangs = gangs
        self._settings = settings
        self._gangs_only = gangs_only
        self._supposed = SupposedUse(ledger)
        self._stocks: dict[LeafUsage, Stock] = {}
        self._roomy: dict[tuple[Partition, Shape], list[Node]] = {}
        self._in_vain: set[tuple[QueueUsage, str, int, Shape, object]] = set()
        self.claims: list[Claim] = []

    def plan(self, standing: list[Claim]) -> list[Claim]:
        for claim in standing:
            self._renew(claim)
        turns = [self._claimants(usage) for root in self._roots for usage in _wanting(root)]
        while turns and len(self.claims) < MOST_CLAIMS:
            turns = [turn for turn in turns if self._take_turn(turn)]
        return self.claims

    def _claimants(self, usage: LeafUsage) -> list[Ask]:
        """Last in line first, so that the list shortens from its end."""
        settings, leaf = self._settings, cast(LeafQueue, usage.queue)
        if not (settings.between_users or settings.by_priority):
            left = usage.capacity.minus(self._supposed.used(usage))
            if not usage.calculator.has_any(left):
                return []
        asks: list[Ask] = []
        for app in leaf.active.everyone.items:
            is_gang = app.missing_members > 0 and not app.awaits_am
            if self._gangs_only and not is_gang and not self._gangs.holds.of_gangs:
                continue
            own = [ask for ask in app.asks if ask.partition is usage.partition]
            if is_gang:
                own = own[:1] if all(ask.may_preempt for ask in own) else []
            asks += [ask for ask in own if ask.may_preempt]
        return asks[::-1]

    def _take_turn(self, asks: list[Ask]) -> bool:
        """Make one claim for this leaf. Returns whether it may have more."""
        while asks:
            ask = asks[-1]
            members = self._members(ask)
            if members is not None and self._claim(ask.app, members):
                return True
            asks.pop()
        return False

    def _may_follow(self, am: Ask, gang: Members) -> bool:
        """Nobody is evicted for the AM of a gang whose members could claim nothing."""
        if self._settings.between_users or self._settings.by_priority:
            return True
        usage = cast(LeafQueue, am.app.queue).usage(am.partition)
        wanted = self._supposed.used(usage).plus(total_size([*gang, (am, 1)]))
        return usage.calculator.covers(usage.capacity, wanted.only(usage.capacity))

    def _members(self, ask: Ask) -> Members | None:
        app, granted = ask.app, self._supposed.granted
        gang = gates.gang_members(app) if app.missing_members > 0 else None
        if gang is not None and self._gangs.is_hopeless(app, gang):
            return None
        if gang is not None and app.awaits_am and not self._may_follow(ask, gang):
            return None
        if app.missing_members <= 0 or app.awaits_am:
            return [(ask, 1)] if ask.count > granted.get(ask, 0) else None
        if gang is None or any(
            granted.get(a, 0) or a.partition is not ask.partition for a, _ in gang
        ):
            return None
        return gang

    def _search(self, app: App, members: Members) -> Search:
        usage = leaf_of(app).usage(members[0][0].partition)
        rights = Rights(app, usage, total_size(members), self._supposed, self._settings)
        if self._gangs_only and (app.missing_members <= 0 or app.awaits_am):
            rights.borrowers.clear()
        return Search(app, members, rights, self._supposed)

    def _renew(self, claim: Claim) -> None:
        """Keep a claim that is still owed, with only those of its victims that it still needs."""
        app = claim.app
        if app.stage != ACTIVE or claim.members != self._members(claim.members[0][0]):
            return
        search = self._search(app, claim.members)
        partition = claim.members[0][0].partition
        options: list[Victim] = []
        for owner in dict.fromkeys([c.app for c in claim.victims if c.running]):
            usage = leaf_of(owner).usage(partition)
            options += victims_of(owner, usage, self._supposed, self._cluster.now, claim.victims)
        options.sort(key=cheapest_first)
        for victim in options:
            search.try_to_add(victim)
        known = [(a, n) for a, n in claim.placement if self._cluster.nodes.get(n.name) is n]
        nodes = self._nodes_to_repack(search, known)
        placement = search.placement(nodes, known if len(known) == len(claim.placement) else [])
        if placement is None:
            search.become([])
        else:
            self._settle(search, search.trim(nodes, placement, options), True)

    def _claim(self, app: App, members: Members) -> bool:
        ask = members[0][0]
        usage, size = leaf_of(app).usage(ask.partition), total_size(members)
        settings = self._settings
        within = settings.between_users or settings.by_priority
        if not within and not deserves(usage, size, self._supposed):
            return False
        plain = members == [(ask, 1)] and app.missing_members <= 0 and not ask.is_pinned()
        key = (cast(QueueUsage, usage), app.user, app.priority, ask.shape, ask.node_filter)
        if plain and key in self._in_vain:
            return False
        search = self._search(app, members)
        placement = None
        if within or not search.user_is_blocked(size):
            placement = self._member_by_member(search)
            if placement is None and members != [(ask, 1)]:
                placement = self._all_at_once(search)
        if placement is not None:
            singles = [v for w in search.victims if w.whole for v in self._stock(w.usage).of(w.app)]
            nodes = self._nodes_to_repack(search, placement)
            if self._settle(search, search.trim(nodes, placement, singles), False):
                return True
        if plain:
            self._in_vain.add(key)
        return False

    def _settle(self, search: Search, placement: Placement, standing: bool) -> bool:
        """Enter a claim in the supposed use. One without victims must at least be deserved."""
        app = search.app
        if not search.victims and not standing:
            hold = self._gangs.holds.of_gangs.get(app.queue.path)
            behind_gang = hold is not None and hold.app is not app and not app.precedes(hold.app)
            if behind_gang or not search.rights.is_deserved:
                return False
        victims = {c: search.rights.why(v) for v in search.victims for c in v.containers}
        claim = Claim(app, search.members, placement, victims)
        for ask, node in placement:
            self._supposed.grant(ask, node, 1)
        claim.needs_others = standing or bool(self._supposed.gone)
        self.claims.append(claim)
        return True

    def _member_by_member(self, search: Search) -> Placement | None:
        placement: Placement = []
        asks = [ask for ask, count in largest_first(search.members) for _ in range(count)]
        for ask in asks:
            plan = self._best_for(search, ask)
            if plan is None:
                break
            search.become(plan.victims)
            placement += plan.placement
            self._supposed.grant(ask, placement[-1][1], 1)
            search.granted.add(ask.size)
        for ask, node in placement:
            self._supposed.grant(ask, node, -1)
        search.granted = Vector()
        if len(placement) == len(asks):
            return placement
        search.become([])
        return None

    def _best_for(self, search: Search, ask: Ask) -> Plan | None:
        limited = not search.limits_allow(ask.size)
        stocks: list[Stock] = []
        elsewhere: list[Victim] = []
        if limited:
            stocks = [self._stock(usage) for usage in search.rights.borrowers]
            elsewhere = [v for stock in stocks for v in stock.victims]
            elsewhere = [v for v in elsewhere if search.relieves_limits(v, ask.size)]
            elsewhere = sorted(elsewhere, key=cheapest_first)[:MOST_VICTIMS_ELSEWHERE]
            if not elsewhere:
                return None
        for node in self._nodes_with_room(ask):
            search.steps = STEPS_ON_A_NODE
            best = search.best_on(ask, node, elsewhere, None)
            if best is None or not limited:
                return best  # no other node could do better under the same limits
            break
        else:
            best = None
        stocks = stocks or [self._stock(usage) for usage in search.rights.borrowers]
        return self._best_by_evicting(search, ask, stocks, elsewhere, best)

    def _best_by_evicting(
        self,
        search: Search,
        ask: Ask,
        stocks: list[Stock],
        elsewhere: list[Victim],
        best: Plan | None,
    ) -> Plan | None:
        seen: set[Node] = set()
        compared = 0
        for stock in stocks:
            enough = min(compared + NODES_COMPARED, MOST_NODES_COMPARED)
            for node in stock.by_node:
                if best is not None and compared >= enough:
                    break
                if node in seen or not (node.schedulable and is_allowed(ask, node)):
                    continue
                seen.add(node)
                options = self._options_on(node, ask, stocks)
                if options:
                    compared += 1
                    options += [v for v in elsewhere if v.frees_on(node).is_zero()]
                    search.steps = STEPS_ON_A_NODE
                    best = search.best_on(ask, node, options, best)
        return best

    def _options_on(self, node: Node, ask: Ask, stocks: list[Stock]) -> list[Victim]:
        """Its possible victims; none if the request would not fit even without them all."""
        gone, room = self._supposed.gone, self._supposed.room(node).copy()
        options = [victim for stock in stocks for victim in stock.by_node.get(node, ())]
        evictable = {c for victim in options for c in victim.on(node) if c not in gone}
        for container in evictable:
            room.add(container.size)
        if not evictable or not node.partition.calculator.covers(room, ask.size):
            return []
        return sorted(options, key=cheapest_first) if len(stocks) > 1 else options

    def _all_at_once(self, search: Search) -> Placement | None:
        options = [v for usage in search.rights.borrowers for v in self._stock(usage).victims]
        if len(options) > MOST_VICTIMS_COMBINED:
            return None
        nodes = self._nodes_to_repack(search, [])
        nodes += [c.node for victim in options for c in victim.containers]
        if not search.could_fit_without(options, nodes):
            return None
        search.steps = STEPS_FOR_A_GANG
        return search.exhaustive(sorted(options, key=cheapest_first), nodes, 0)

    def _stock(self, usage: LeafUsage) -> Stock:
        if usage not in self._stocks:
            apps = list(cast(LeafQueue, usage.queue).members)
            self._stocks[usage] = Stock(usage, apps, self._supposed, self._cluster.now)
        return self._stocks[usage]

    def _nodes_with_room(self, ask: Ask) -> list[Node]:
        """At most one for each container that a gang could repack."""
        calculator, key = ask.partition.calculator, (ask.partition, ask.shape)
        if key not in self._roomy:
            nodes = ask.partition.nodes()
            self._roomy[key] = [node for node in nodes if calculator.covers(node.free, ask.size)]
        found: dict[Node, None] = {}
        for nodes in (list(self._supposed.touched), self._roomy[key]):
            for node in nodes:
                if len(found) >= SMALL_PARTITION:
                    break
                fits = calculator.covers(self._supposed.room(node), ask.size)
                if fits and node.schedulable and is_allowed(ask, node):
                    found[node] = None
        return list(found)

    def _nodes_to_repack(self, search: Search, placement: Placement) -> list[Node]:
        partition = search.members[0][0].partition
        if len(partition.slots) <= SMALL_PARTITION:
            return partition.nodes()
        nodes = [node for _, node in placement]
        nodes += [c.node for victim in search.victims for c in victim.containers]
        return nodes + [node for ask, _ in search.members for node in self._nodes_with_room(ask)]


def _wanting(usage: QueueUsage) -> list[LeafUsage]:
    """The leaves that want something, least served first."""
    if isinstance(usage, LeafUsage):
        return [usage] if usage.accessible else []
    return [leaf for child in usage.ready.items for leaf in _wanting(child)]
