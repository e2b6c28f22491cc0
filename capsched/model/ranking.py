"""Things kept in order as they change, so that finding the first one costs nothing."""

from __future__ import annotations

from typing import Any, Generic, TypeVar, final

from capsched.model.state import State


class Ranked(State):
    """Sorts by tier, then load, then `custom` where there is one, then a unique serial.

    The key may change only while the item is in no ranking.
    """

    __slots__ = ("custom", "load", "serial", "tier")

    def __init__(self, serial: int) -> None:
        self.tier = 0
        self.load = 0.0
        self.custom: tuple[Any, ...] | None = None
        self.serial = serial

    def precedes(self, other: Ranked) -> bool:
        if self.tier != other.tier:
            return self.tier < other.tier
        if self.load != other.load:
            return self.load < other.load
        if self.custom is not None and other.custom is not None and self.custom != other.custom:
            return self.custom < other.custom
        return self.serial < other.serial


T = TypeVar("T", bound=Ranked)


@final
class Ranking(State, Generic[T]):
    """A sorted list for the orders that each allocation changes. See docs/internals.md for why."""

    __slots__ = ("items",)

    def __init__(self) -> None:
        self.items: list[T] = []

    def position(self, item: T) -> int:
        """How many come before `item`."""
        items = self.items
        low, high = 0, len(items)
        if high == 0 or items[0] is item:
            return 0
        if items[high - 1].precedes(item):  # a newcomer, or the queue that was just served
            return high
        while low < high:
            middle = (low + high) >> 1
            if items[middle].precedes(item):
                low = middle + 1
            else:
                high = middle
        return low

    def add(self, item: T) -> None:
        self.items.insert(self.position(item), item)

    def remove(self, item: T) -> None:
        self.items.pop(self.position(item))

    def is_sorted(self) -> bool:
        items = self.items
        return all(items[index - 1].precedes(items[index]) for index in range(1, len(items)))


@final
class Group(State, Generic[T]):
    """Items that one limit stops together, such as the applications of one user.

    Only its first item stands in `heads`, so parking it hides all of them at the cost of one.
    """

    __slots__ = ("_heads", "label", "members", "parked")

    def __init__(self, heads: Ranking[T], parked: bool = False) -> None:
        self._heads = heads
        self.members: Ranking[T] = Ranking()
        self.parked = parked
        self.label: object = None

    def add(self, item: T) -> None:
        members = self.members.items
        index = self.members.position(item)
        members.insert(index, item)
        if index == 0 and not self.parked:
            if len(members) > 1:
                self._heads.remove(members[1])
            self._heads.add(item)

    def remove(self, item: T) -> None:
        members = self.members.items
        index = self.members.position(item)
        members.pop(index)
        if index == 0 and not self.parked:
            self._heads.remove(item)
            if members:
                self._heads.add(members[0])

    def park(self) -> None:
        if not self.parked and self.members.items:
            self._heads.remove(self.members.items[0])
        self.parked = True

    def unpark(self) -> None:
        if self.parked and self.members.items:
            self._heads.add(self.members.items[0])
        self.parked = False
