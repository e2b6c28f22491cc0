"""Where to look for a claim's victims. Within the bounds here, the search is exhaustive."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Final, final

from capsched.allocation.fitting import hardest_first, is_allowed
from capsched.allocation.topology import viable_domains
from capsched.model.application import App, Ask, Placement, total_size
from capsched.model.assignment import Obstacle
from capsched.model.labels import ANY_NODE, within
from capsched.model.node import Node
from capsched.model.vector import Vector
from capsched.preemption.protection import Protection
from capsched.preemption.reclaim.search import Change, Cost, Option, Search
from capsched.preemption.reclaim.supposed import ReclaimedUse
from capsched.preemption.reclaim.victims import Stock, Victim, cheapest_first
from capsched.queues.queue import LeafUsage, QueueUsage

NODES_COMPARED: Final = 16  # workable ones, for each member
MOST_NODES_COMPARED: Final = 48  # while the best takes an AM, or leaves a queue below deserved
DOMAINS_COMPARED: Final = 16  # workable ones
STEPS_ON_A_NODE: Final = 500
STEPS_FOR_A_GANG: Final = 20000
MOST_VICTIMS_COMBINED: Final = 16  # when a gang does not fit member by member
MOST_VICTIMS_ELSEWHERE: Final = 256  # weighed for relief of a maximum or a user limit
SMALL_PARTITION: Final = 64  # nodes, all of which are tried again when victims are reprieved


@final
class Finder:
    """For one round."""

    def __init__(self, supposed: ReclaimedUse, protection: Protection, within_leaves: bool) -> None:
        self._supposed = supposed
        self._protection = protection
        self._within_leaves = within_leaves
        self._stocks: dict[QueueUsage, Stock] = {}  # of a leaf, or under root of all borrowers

    def make_room(self, search: Search) -> Placement | None:
        """On success the victims stay in the supposed use, and none of them is spare."""
        topology = search.app.topology
        if (
            topology is None
            or search.domain is not None
            or not search.members[-1][0].needs_a_domain()
        ):
            return self._make_room(search)
        best: tuple[tuple[bool, Cost], list[Change], Placement] | None = None
        workable = 0
        for domain in self._domains(search, topology.label):
            search.domain = domain
            placement = self._make_room(search)
            if placement is not None:
                workable += 1
                is_small = bool(search.victims) and not _could_hold(domain, search.app)
                cost = is_small, search.cost_since(0)
                if best is None or cost < best[0]:
                    best = cost, search.changes.copy(), placement
            is_free = placement is not None and not search.victims
            search.undo(0)
            if is_free or workable == DOMAINS_COMPARED:
                break
        for victim, sign in best[1] if best is not None else []:
            search.change(victim, sign)
        return None if best is None else best[2]

    def _domains(self, search: Search, label: str) -> Iterator[list[Node]]:
        """Those that could be cleared: one with room as it is, then by their cheapest victim."""
        partition, stocks = search.members[0][0].partition, self._stocks_for(search)
        roomy = [
            n
            for ask, _ in search.members
            for n in self._supposed.nodes_with_room(ask, partition.slots)
        ]
        free = [node for _, node in search.repack(roomy) or []]
        viable = viable_domains(search.app, label)
        crowded = [node for stock in stocks for node in stock.by_node]
        for name in dict.fromkeys([node.labels.get(label) for node in (*free, *crowded, *roomy)]):
            if viable is not None and name not in viable:
                continue
            nodes = [] if name is None else partition.matching(within(ANY_NODE, label, name))
            victims = [v for stock in stocks for node in nodes for v in stock.by_node.get(node, ())]
            if nodes and search.could_fit_without(victims, nodes):
                yield nodes

    def _make_room(self, search: Search) -> Placement | None:
        is_single = len(search.members) == 1 and search.members[0][1] == 1
        placement = self._member_by_member(search)
        if placement is None and not is_single:
            placement = self._all_at_once(search, True)
        elif placement is not None and not is_single and any(v.ams for v in search.victims):
            placement = self._without_ams(search) or placement
        taken = len(search.changes)
        if placement is not None and search.victims:
            whole = [victim for victim in search.victims if victim.whole]
            parts = {v.app: self._victims_in(search, v.app) for v in whole}
            placement = search.trim(self.nodes_to_repack(search, placement), placement, parts)
        if not is_single and (placement is None or len(search.changes) != taken):
            self.reconsider_nodes()
        return placement

    def reconsider_nodes(self) -> None:
        """Room that a claim had taken is to be had again."""
        for stock in self._stocks.values():
            stock.reconsider_nodes()

    def _victims_in(self, search: Search, app: App) -> list[Victim]:
        found = [stock.by_app[app] for stock in self._stocks_for(search) if app in stock.by_app]
        return sorted(found[0], key=cheapest_first)

    def _stocks_for(self, search: Search) -> list[Stock]:
        leaf, rights = search.user.leaf_usage, search.rights
        wanted = [leaf.root()] if rights.is_deserved else []
        wanted += [leaf] if rights.within_leaf else []
        for usage in wanted:
            if usage not in self._stocks:
                leaves = [leaf] if usage is leaf else self._borrowers(usage)
                self._stocks[usage] = Stock(leaves, self._supposed, self._protection)
        return [self._stocks[usage] for usage in wanted]

    def _borrowers(self, usage: QueueUsage) -> list[LeafUsage]:
        if isinstance(usage, LeafUsage):
            return [] if self._supposed.excess(usage).is_zero() else [usage]
        return [leaf for child in usage.children() for leaf in self._borrowers(child)]

    def _member_by_member(self, search: Search) -> Placement | None:
        placement: Placement = []
        asks = [ask for ask, count in hardest_first(search.members) for _ in range(count)]
        for ask in asks:
            option = self._best_for(search, ask)
            if option is None:
                break
            for victim, sign in option.changes:
                search.change(victim, sign)
            placement.append((ask, option.node))
            self._supposed.grant(ask, option.node, 1)
            self._supposed.under_way.add(ask.size)
        for ask, node in placement:
            self._supposed.grant(ask, node, -1)
        self._supposed.under_way = Vector()
        if len(placement) == len(asks) and search.fits(placement):
            return placement
        search.undo(0)
        return None

    def _best_for(self, search: Search, ask: Ask) -> Option | None:
        obstacles = search.obstacles(ask.size)
        elsewhere: list[Victim] = []
        for stock in self._stocks_for(search) if obstacles else []:
            elsewhere += islice(self._lawful(search, stock, obstacles), MOST_VICTIMS_ELSEWHERE)
        if obstacles and not elsewhere:
            return None
        elsewhere.sort(key=cheapest_first)
        best: Option | None = None
        for node in self._roomy(search, ask):
            search.steps = STEPS_ON_A_NODE
            best = search.best_on(ask, node, elsewhere, None)
            if best is None or not obstacles:
                return best  # no other node could do better under the same limits
        return self._best_by_evicting(search, ask, elsewhere, best)

    def _roomy(self, search: Search, ask: Ask) -> list[Node]:
        """One node that has room, if any has."""
        if search.domain is None:
            return self._supposed.nodes_with_room(ask, 1)
        for node in search.domain:
            has_room = node.partition.calculator.covers(self._supposed.room(node), ask.size)
            if has_room and node.schedulable and is_allowed(ask, node):
                return [node]
        return []

    def _lawful(
        self, search: Search, stock: Stock, obstacles: list[Obstacle] | None
    ) -> Iterator[Victim]:
        """Those left for this claim to take; if `obstacles` are given, that would relieve one."""
        gone = self._supposed.gone
        for victim in stock.victims:
            is_left = not all(container in gone for container in victim.containers)
            is_open = is_left and search.rights.may_take_from(victim.usage)
            if is_open and (obstacles is None or search.relieves(victim, obstacles)):
                yield victim

    def _best_by_evicting(
        self, search: Search, ask: Ask, elsewhere: list[Victim], best: Option | None
    ) -> Option | None:
        stocks = self._stocks_for(search)
        for stock in stocks:
            promising, compared = stock.promising(ask, search.domain), 0
            hopeless: list[Node] = []
            for node in promising:
                if best is not None and compared >= _enough(best):
                    break
                if self._is_spent(search, node, ask, stock):
                    hopeless.append(node)
                    continue
                on_node = [victim for each in stocks for victim in each.by_node.get(node, ())]
                victims = [v for v in on_node if search.rights.may_take_from(v.usage)]
                if is_allowed(ask, node) and self._could_clear(node, ask, victims):
                    compared += 1
                    victims.sort(key=cheapest_first)
                    victims += [v for v in elsewhere if v.frees_on(node).is_zero()]
                    search.steps = STEPS_ON_A_NODE
                    best = search.best_on(ask, node, victims, best)
            for node in hopeless:
                del promising[node]
        return best

    def _is_spent(self, search: Search, node: Node, ask: Ask, stock: Stock) -> bool:
        """Whether no claim of that size has anything more to gain from the stock there."""
        supposed, victims = self._supposed, stock.by_node[node]
        if stock is not self._stocks.get(search.user.leaf_usage):
            losing = search.rights.may_take_from
            victims = [v for v in victims if losing(v.usage) or supposed.excess(v.usage).has_any()]
        if self._within_leaves:  # another stock may add to what this one frees
            return all(c in supposed.gone for victim in victims for c in victim.on(node))
        return not self._could_clear(node, ask, victims)

    def _could_clear(self, node: Node, ask: Ask, victims: list[Victim]) -> bool:
        """Whether the request would fit there without them all."""
        gone, room = self._supposed.gone, self._supposed.room(node).copy()
        evictable = {c for victim in victims for c in victim.on(node) if c not in gone}
        for container in evictable:
            room.add(container.size)
        fits = node.partition.calculator.covers(room, ask.size)
        return len(evictable) > 0 and fits and node.schedulable

    def _without_ams(self, search: Search) -> Placement | None:
        """What was best for each member in turn need not be best for all."""
        changes = search.changes.copy()
        search.undo(0)
        self.reconsider_nodes()
        placement = self._all_at_once(search, False)
        for victim, sign in changes if placement is None else []:
            search.change(victim, sign)
        return placement

    def _all_at_once(self, search: Search, takes_ams: bool) -> Placement | None:
        victims: list[Victim] = []
        obstacles, domain = search.obstacles(total_size(search.members)), set(search.domain or ())
        for stock in self._stocks_for(search):
            for victim in self._lawful(search, stock, None):
                is_near = not domain or any(c.node in domain for c in victim.containers)
                if len(victims) > MOST_VICTIMS_COMBINED:
                    break
                if (takes_ams or not victim.ams) and (
                    is_near or search.relieves(victim, obstacles)
                ):
                    victims.append(victim)
        if len(victims) > MOST_VICTIMS_COMBINED:
            return None
        nodes = self.nodes_to_repack(search, [])
        nodes += [] if domain else [c.node for victim in victims for c in victim.containers]
        if not search.could_fit_without(victims, nodes):
            return None
        search.steps = STEPS_FOR_A_GANG
        return search.exhaustive(sorted(victims, key=cheapest_first), nodes, 0)

    def nodes_to_repack(self, search: Search, placement: Placement) -> list[Node]:
        partition = search.members[0][0].partition
        if search.domain is not None:
            return list(search.domain)
        if partition.slots <= SMALL_PARTITION:
            return partition.nodes()
        nodes = [node for _, node in placement]
        nodes += [c.node for victim in search.victims for c in victim.containers]
        for ask, _ in search.members:
            nodes += self._supposed.nodes_with_room(ask, SMALL_PARTITION)
        return nodes


def _could_hold(domain: list[Node], app: App) -> bool:
    """Whether it is large enough for all of each request, and not only for the claim."""
    return all(
        sum([ask.partition.calculator.how_many(n.total, ask.size, ask.count) for n in domain])
        >= ask.count
        for ask in app.task_asks()
    )


def _enough(best: Option) -> int:
    return MOST_NODES_COMPARED if best.cost[0] > 0 or best.cost[1] > 0 else NODES_COMPARED
