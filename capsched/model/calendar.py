"""Tasks by the time of their end, for the expected ends and for the simulator's true ones."""

from __future__ import annotations

import math
from bisect import insort
from collections.abc import Iterator
from heapq import heappop, heappush
from typing import Final, final

from capsched.model.application import Allocation
from capsched.model.state import State

_PAGE: Final = 16.0  # seconds
_LAST_PAGE: Final = 1e15  # from this time on
_FEW: Final = 16  # a page's tasks are inserted singly among this many times as many
_SLACK: Final = 64  # steps, before a sweep pays

Ending = tuple[float, int, Allocation]


@final
class Calendar(State):
    """A page is sorted only once it is reached: one heap of all would outgrow the cache.

    Equal times go by the tasks' numbers. A task that no longer runs is passed over.
    """

    def __init__(self) -> None:
        self._pages: dict[int, dict[Allocation, float]] = {}
        self._numbers: list[int] = []  # a heap of the pages, some of which may be gone
        self._reached: list[Ending] = []  # sorted
        self._head = 0  # those before it are done with
        self._until_sweep = _SLACK  # steps that may have left something useless behind

    def add(self, task: Allocation, end: float) -> None:
        number = _page_of(end)
        page = self._pages.get(number)
        if page is not None:
            page[task] = end
            return
        self._pages[number] = {task: end}
        heappush(self._numbers, number)
        if len(self._numbers) > 2 * len(self._pages) + _SLACK:
            self._numbers = sorted(self._pages)

    def discard(self, task: Allocation, end: float) -> None:
        """It is about to stop running, and need not be kept until its page is reached."""
        number = _page_of(end)
        page = self._pages.get(number)
        if page is not None and task in page:
            del page[task]
            if not page:
                del self._pages[number]

    def first_time(self) -> float:
        """Infinite if none runs."""
        if self._until_sweep < 0:
            self._reached = [each for each in self._reached[self._head :] if each[2].running]
            self._head, self._until_sweep = 0, len(self._reached) + _SLACK
        while self._reaches(self._head):
            time, _, task = self._reached[self._head]
            if task.running:
                return time
            self._head += 1
        return math.inf

    def take_due(self, now: float) -> Allocation | None:
        if self.first_time() > now:
            return None
        self._head += 1
        return self._reached[self._head - 1][2]

    def in_order(self) -> Iterator[Ending]:
        """Nothing else may be asked of it meanwhile."""
        self.first_time()
        place = self._head
        while self._reaches(place):
            ending = self._reached[place]
            if ending[2].running:
                yield ending
            else:
                self._until_sweep -= 1
            place += 1

    def _reaches(self, place: int) -> bool:
        """Turn each page that could have a task for that place. Returns whether there is one."""
        reached = self._reached
        while self._numbers and (
            place == len(reached) or self._numbers[0] * _PAGE <= reached[place][0]
        ):
            number = heappop(self._numbers)
            if number in self._pages:
                self._turn(self._pages.pop(number))
        return place < len(reached)

    def _turn(self, page: dict[Allocation, float]) -> None:
        reached, head = self._reached, self._head
        entries = [(end, task.number, task) for task, end in page.items()]
        self._until_sweep -= len(entries)
        if len(reached) - head > _FEW * len(entries):
            for entry in sorted(entries):
                insort(reached, entry, head)
        else:
            reached[head:] = sorted(reached[head:] + entries)


def _page_of(end: float) -> int:
    return math.floor(min(end, _LAST_PAGE) / _PAGE)
