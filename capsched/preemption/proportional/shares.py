"""The ideal share of each queue: its capacity first, then the rest in proportion to capacity."""

from __future__ import annotations

import math
from typing import Final, final

from capsched.model.calculators import Calculator, DominantCalculator
from capsched.model.java import INT_MAX, float32, ratio32
from capsched.model.vector import ZERO, Vector, from_values
from capsched.preemption.proportional.selection import Selection
from capsched.queues.leaf import LeafQueue
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import QueueUsage

_NO_GUARANTEE: Final = float(INT_MAX)


@final
class Share:
    """One queue in one partition, as one round of the policy sees it."""

    def __init__(self, usage: QueueUsage, priority: int, selection: Selection) -> None:
        queue, total = usage.queue, usage.partition.total
        self.usage = usage
        self.priority = priority
        self.used = usage.used.copy()
        self.guaranteed = usage.capacity
        self.maximum = usage.maximum
        if self.maximum.is_zero() and not usage.partition.exclusive:
            self.maximum = total
        self.disabled = queue.inherited.disable_preemption or not queue.config.reclaimable
        self.pending = Vector()
        self.unreserved_pending = Vector()
        self.ideal = ZERO
        self.need = 0.0  # ideal / guaranteed, while it is in the heap
        self.untouchable = ZERO
        self.preemptable = ZERO
        self.excess = ZERO  # over its ideal, scaled to the round's budget
        self.to_obtain = ZERO  # from it, in this round
        self.children: list[Share] = []
        if isinstance(queue, LeafQueue):
            self._count_pending(queue, selection)
        elif isinstance(queue, ParentQueue):
            for child in queue.children:
                rank = child.config.priority if queue.inherited.respects_priority else 0
                share = Share(child.usage(usage.partition), rank, selection)
                self.children.append(share)
                self.pending.add(share.pending)
                self.unreserved_pending.add(share.unreserved_pending)

    def _count_pending(self, leaf: LeafQueue, selection: Selection) -> None:
        """Demand counts only as far as each user's limit would let it be met."""
        partition = self.usage.partition
        usage = leaf.usage(partition)
        if not leaf.active.count():
            return
        leaf.users.limit(usage, False)
        if usage.wanted == 0:
            return
        wanted: dict[str, Vector] = {}
        unreserved: dict[str, Vector] = {}
        for app in leaf.active.in_order():
            app_usage = app.usage(partition)
            if app_usage.wanted and selection.serves(app):
                wanted[app.user] = wanted.get(app.user, ZERO).plus(app_usage.pending)
                rest = app_usage.pending.minus(app_usage.reserved).greatest(ZERO)
                unreserved[app.user] = unreserved.get(app.user, ZERO).plus(rest)
        for name, demand in wanted.items():
            user = leaf.users.by_name[name]
            limit = leaf.compute_user_limit(user, partition)
            headroom = limit.minus(user.usages[partition.index].used).greatest(ZERO)
            self.pending.add(demand.least(headroom))
            self.unreserved_pending.add(unreserved[name].least(headroom))

    def walk(self) -> list[Share]:
        shares = [self]
        for child in self.children:
            shares += child.walk()
        return shares

    def is_needier_than(self, other: Share) -> bool:
        if self.priority != other.priority and (self.need < 1.0) == (other.need < 1.0):
            return self.priority > other.priority
        return self.need < other.need


@final
class _Neediest:
    """A binary heap that breaks ties as java.util.PriorityQueue does."""

    def __init__(self) -> None:
        self.items: list[Share] = []

    def push(self, share: Share) -> None:
        items, index = self.items, len(self.items)
        items.append(share)
        while index > 0 and share.is_needier_than(items[(index - 1) >> 1]):
            items[index] = items[(index - 1) >> 1]
            index = (index - 1) >> 1
        items[index] = share

    def pop(self) -> Share:
        items = self.items
        first, last = items[0], items.pop()
        index, size = 0, len(items)
        while 2 * index + 1 < size:
            child = 2 * index + 1
            if child + 1 < size and items[child + 1].is_needier_than(items[child]):
                child += 1
            if not items[child].is_needier_than(last):
                break
            items[index] = items[child]
            index = child
        if size:
            items[index] = last
        return first


@final
class Division:
    """Works out `ideal` and `excess` for every queue of one partition."""

    def __init__(self, root: Share, calculator: Calculator, width: int) -> None:
        self.root = root
        self.underserved: dict[Share, None] = {}  # in the order in which they were served
        self._calculator = calculator
        self._width = width
        self._total = root.usage.partition.total
        self._balancing = False

    def run(self, budget: Vector, balancing: bool) -> None:
        """With `balancing`, a leaf that has its capacity may still be given more."""
        self._balancing = balancing
        self._find_untouchable(self.root)
        self.root.ideal = self.root.guaranteed
        for share in self.root.walk():
            if share.children:
                self._divide(share, budget)

    def _find_untouchable(self, share: Share) -> None:
        """What a queue borrows and cannot be made to give back."""
        calculator, total = self._calculator, self._total
        extra = share.used.minus(share.guaranteed)
        if calculator.compare(total, extra, ZERO) < 0:
            extra = ZERO
        if not share.children:
            share.untouchable = extra if share.disabled else ZERO
            share.preemptable = ZERO if share.disabled else extra
            return
        below = Vector()
        for child in share.children:
            self._find_untouchable(child)
            below.add(child.preemptable)
        covered = calculator.compare(total, below, extra) >= 0
        share.untouchable = ZERO if covered else extra.minus(below)
        share.preemptable = calculator.lesser(total, below, extra)

    def _divide(self, parent: Share, budget: Vector) -> None:
        calculator, whole = self._calculator, parent.ideal
        entitled = [c for c in parent.children if calculator.compare(whole, c.guaranteed, ZERO) > 0]
        left = self._fill(entitled, whole, whole, False)
        if len(entitled) < len(parent.children) and calculator.compare(whole, left, ZERO) > 0:
            self._fill([c for c in parent.children if c not in entitled], whole, left, True)

        over = Vector()
        for child in parent.children:
            if calculator.compare(whole, child.used, child.ideal) > 0:
                over.add(child.used.minus(child.ideal))
        scale = 1.0
        if calculator.compare(whole, over, budget) > 0:
            scale = calculator.divide(whole, budget, over)
        for child in parent.children:
            needed = calculator.lesser(whole, child.used.plus(child.pending), child.guaranteed)
            floor = calculator.greater(whole, needed, child.ideal)
            child.excess = ZERO
            if calculator.compare(whole, child.used, floor) > 0 and math.isfinite(scale):
                child.excess = child.used.minus(floor).scaled(scale)

    def _fill(self, shares: list[Share], whole: Vector, left: Vector, evenly: bool) -> Vector:
        """Offer what is left to the neediest, again and again.

        Returns what was left after the first offer, which is all that Hadoop passes on to the
        queues without capacity.
        """
        calculator, heap = self._calculator, _Neediest()
        for share in shares:
            share.ideal = share.used
            if calculator.compare(whole, share.used, share.guaranteed) > 0:
                share.ideal = share.guaranteed.least(share.used).plus(share.untouchable)
            left = left.minus(share.ideal)
            if calculator.compare(whole, share.ideal, share.used.plus(share.pending)) < 0:
                self._push(heap, share, whole)
        passed_on, offered = left, False
        while heap.items and calculator.compare(whole, left, ZERO) > 0:
            weigh = _Weights(heap.items, self._width, evenly)
            pot = left
            for share in self._pop_neediest(heap):
                if not calculator.has_any(left):
                    break
                taken = self._accept(share, self._portion(pot, weigh, share).least(left), whole)
                if calculator.compare(whole, taken, ZERO) > 0:
                    self._push(heap, share, whole)
                if not offered:
                    passed_on, offered = left.minus(taken), True
                left = left.minus(taken).greatest(ZERO)
        while heap.items:
            self.underserved[heap.pop()] = None
        return passed_on

    def _push(self, heap: _Neediest, share: Share, whole: Vector) -> None:
        share.need = _NO_GUARANTEE
        if self._calculator.compare(whole, share.guaranteed, ZERO) > 0:
            need = self._calculator.divide(whole, share.ideal, share.guaranteed)
            share.need = math.inf if math.isnan(need) else need
        heap.push(share)

    def _pop_neediest(self, heap: _Neediest) -> list[Share]:
        neediest = [heap.pop()]
        while heap.items and not neediest[-1].is_needier_than(heap.items[0]):
            neediest.append(heap.pop())
        for share in neediest + heap.items[:1]:
            self.underserved[share] = None
        return neediest

    def _portion(self, pot: Vector, weights: _Weights, share: Share) -> Vector:
        if not isinstance(self._calculator, DominantCalculator):
            memory = int(pot.memory * weights.of(share, 0) + 0.5)
            return Vector(memory, int(memory > 0))
        amounts = pot.values(self._width)
        return from_values(
            [math.ceil(amounts[i] * weights.of(share, i)) for i in range(self._width)]
        )

    def _accept(self, share: Share, offer: Vector, whole: Vector) -> Vector:
        calculator = self._calculator
        wanted = share.used.plus(share.unreserved_pending).minus(share.ideal)
        taken = calculator.lesser(whole, offer, wanted)
        taken = taken.least(share.maximum.minus(share.ideal).greatest(ZERO))
        if not self._balancing and not share.children:
            own = calculator.greater(whole, share.used, share.guaranteed).minus(share.ideal)
            taken = calculator.lesser(whole, taken, calculator.greater(whole, own, ZERO))
        taken = taken.greatest(ZERO).least(offer)
        share.ideal = share.ideal.plus(taken)
        return taken


@final
class _Weights:
    """Each queue's part of an offer, by resource: by capacity where that is known, else even."""

    def __init__(self, shares: list[Share], width: int, evenly: bool) -> None:
        self._width = width
        self._count = len(shares)
        self._share_sum = 0.0
        total = Vector()
        lacking = [False] * width  # some queue has capacity, but none of this resource
        for share in shares:
            total.add(share.guaranteed)
            self._share_sum = float32(self._share_sum + share.usage.share)
            if share.usage.share != 0.0:
                for index in range(width):
                    lacking[index] = lacking[index] or share.guaranteed.at(index) == 0
        self._total = ZERO if evenly else total
        self._lacking = lacking

    def of(self, share: Share, index: int) -> float:
        total = self._total.at(index)
        if total != 0 and self._lacking[index]:
            weight = float32(share.usage.share / self._share_sum)
            return 0.0 if math.isnan(weight) else weight
        if total == 0 or self._share_sum == 0.0:
            return float32(1.0 / self._count)
        if index > 1 and share.usage.is_absolute:
            total = share.usage.queue.cluster.catalog.without_unit(index, total)
        return ratio32(share.guaranteed.at(index), total)
