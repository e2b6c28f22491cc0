"""Whose turn is next in a leaf. Those who would fare no better than one skipped get none."""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import mypyc_attr

from capsched.model.application import App
from capsched.model.assignment import Offer
from capsched.model.calculators import Calculator
from capsched.model.expected import expected_run_time
from capsched.model.ranking import Group, Ranking
from capsched.model.vector import Vector
from capsched.queues.queue import LeafUsage

_PATIENCE: Final = 8  # turns in vain behind a reservation, after which sizes are looked up
_SLACK: Final = 1e-6  # seconds, for the rounding of `now + run time`


@final
@mypyc_attr(acyclic=True, free_list_len=1)  # one is made for each leaf that is offered room
class Turns:
    """The first of each group of equal applications, merged in order with those who follow."""

    __slots__ = (
        "_by_run_time",
        "_first",
        "_followers",
        "_found",
        "_in_vain",
        "_index",
        "_offer",
        "_shortest_first",
        "_usage",
    )

    def __init__(self, usage: LeafUsage, offer: Offer, shortest_first: bool) -> None:
        self._usage = usage
        self._offer = offer
        self._shortest_first = shortest_first
        self._index = 0
        self._followers: Ranking[App] | None = None
        self._found: list[App] | None = None  # by size, and not yet among the followers
        self._first: App | None = None  # who has the reservation, once it has had its turn
        self._in_vain = 0
        self._by_run_time: list[App] | None = None  # all that are left, the next one last

    def next(self) -> App | None:
        if self._by_run_time is not None:
            return self._by_run_time.pop() if self._by_run_time else None
        if self._found:
            if self._followers is None:  # the earliest mostly starts, and then no more are ranked
                self._followers = Ranking()
                return _pop_earliest(self._found)
            for app in self._found:
                self._followers.add(app)
            self._found = None
        heads, followers = self._usage.asking.items, self._followers
        has_head = self._index < len(heads) and self._in_vain < _PATIENCE
        head = heads[self._index] if has_head else None
        first = followers.items[0] if followers is not None and followers.items else None
        if followers is not None and first is not None and (head is None or first.precedes(head)):
            return followers.items.pop(0)
        self._index += 1
        return head

    def skip(self, app: App, lent_for: float) -> None:
        """Of those in its group, the next that is expected to end within `lent_for` follows it."""
        if self._by_run_time is not None:
            return
        if self._first is None and self._offer.is_kept_for(app):
            self._first = app
        if self._first is not None:
            self._in_vain += 1
            if self._shortest_first:
                self._by_run_time = self._shortest_last(self._backfill(self._first, app))
                return
            if self._in_vain == _PATIENCE:
                self._followers, self._found = None, self._backfill(self._first, app)
                return
        is_alone = app.usages[self._usage.partition.index].kind is None
        follower = self._next_in(self._group_of(app), app, math.inf if is_alone else lent_for)
        if follower is not None and not (is_alone and self._in_vain > _PATIENCE):
            if self._followers is None:
                self._followers = Ranking()
            self._followers.add(follower)

    def resume_after(self, app: App) -> None:
        """Find the place again once its user's groups have been parked."""
        self._index = self._usage.asking.position(app)

    def _next_in(self, group: Ranking[App], after: App, within: float) -> App | None:
        if within > 0.0:
            apps = group.items
            for index in range(group.position(after) if len(apps) > 1 else 0, len(apps)):
                app = apps[index]
                is_short = within == math.inf or self._run_time(app) <= within + _SLACK
                if is_short and after.precedes(app):
                    return app
        return None

    def _backfill(self, first: App, after: App) -> list[App]:
        """From each group whose size has room, the one that has the best right to it."""
        found: list[App] = []
        by_size, partition = self._usage.by_size, self._usage.partition
        assert by_size is not None
        offer, (beside, lent_for) = self._offer, self._offer.lending(first)
        is_known = offer.era != 0 and by_size.hopeful_in == offer.era
        shapes = by_size.hopeful if is_known else by_size.within(partition.most_free())
        by_size.hopeful, by_size.hopeful_in = [], offer.era
        history = self._usage.queue.cluster.history
        goes_by_estimates = lent_for >= 0.0 and not history.overrides_estimates
        if None in by_size.groups:
            self._choose_among(by_size.groups[None], after, math.inf, found)
        calculator = partition.calculator
        homeless: list[Vector] = []  # no node has room for these, and so none for a larger size
        for shape in shapes:
            if not _covers_any(calculator, shape.size, homeless) and shape in by_size.groups:
                shortest = by_size.shortest_estimate(shape) - _SLACK if goes_by_estimates else 0.0
                if shortest <= lent_for or calculator.covers(beside, shape.size):
                    within = offer.lends_for(shape.size)
                    if within == -math.inf:
                        homeless.append(shape.size)
                    elif shortest <= within:
                        by_size.hopeful.append(shape)
                        self._choose_among(by_size.groups[shape], after, within, found)
        return found

    def _choose_among(
        self, groups: dict[Group[App], None], after: App, within: float, found: list[App]
    ) -> None:
        if within > 0.0:
            for group in groups:
                app = None if group.parked else self._next_in(group.members, after, within)
                if app is not None:
                    self._choose(app, group, found)

    def _choose(self, app: App, group: Group[App], found: list[App]) -> None:
        """From `app` on: all if they are not alike, or else one."""
        members = group.members
        if group.label is None and app.usages[self._usage.partition.index].kind is None:
            found += members.items[members.position(app) :]
        elif self._shortest_first:
            found.append(min(members.items[members.position(app) :], key=self._run_time))
        else:
            found.append(app)

    def _shortest_last(self, apps: list[App]) -> list[App]:
        ranking: Ranking[App] = Ranking()
        for app in apps:
            ranking.add(app)
        return sorted(ranking.items, key=self._run_time)[::-1]

    def _group_of(self, app: App) -> Ranking[App]:
        group = app.usages[self._usage.partition.index].group
        assert group is not None
        return group.members

    def _run_time(self, app: App) -> float:
        asks = app.task_asks()
        return expected_run_time(asks[0], self._usage.queue.cluster.history) if asks else math.inf


def _covers_any(calculator: Calculator, size: Vector, others: list[Vector]) -> bool:
    for other in others:  # noqa: SIM110 - compiled, a loop is the quicker
        if calculator.covers(size, other):
            return True
    return False


def _pop_earliest(apps: list[App]) -> App:
    earliest = apps.pop()
    for index, app in enumerate(apps):
        if app.precedes(earliest):
            apps[index], earliest = earliest, app
    return earliest
