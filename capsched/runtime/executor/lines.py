"""Lines of waiting tickets, and the order in which a leaf serves them.

To the scheduler a line is one application with one request, however many tickets it holds. It
exists only while it has work, so an idle tenant counts towards no limit.
"""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict
from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import Final

from attrs import evolve

from capsched.handles import Application, Container, Request
from capsched.runtime.executor.admission import Profile, Terms
from capsched.runtime.executor.grants import Grant
from capsched.runtime.executor.tickets import Ticket

# Each grant changes a user's rank. Only so many of their lines carry it, and the others follow
# everyone's, so that a grant costs the same however many sizes a user has waiting.
FRONT_LINES: Final = 4

_PLACE: Final = attrgetter("place")


class User:
    def __init__(self, turn: int) -> None:
        self.lines = 0
        self.backlog = 0
        self.turn = turn  # when they arrived, or last gave back a slot
        self.held: defaultdict[str, float] = defaultdict(float)  # their slots' shares, by queue
        self.asking: defaultdict[tuple[str, bool], list[Line]] = defaultdict(list)  # by `group`
        self.front: dict[Line, None] = {}


class Line:
    def __init__(
        self, profile: Profile, terms: Terms, request: Request, user: User, number: int
    ) -> None:
        self.profile = profile
        self.terms = terms
        self.application = request.application
        self.request = request
        self.user = user
        self.number = number
        self.priority = self.application.priority
        self.turn = 0  # like the user's, among the user's lines
        self.slots = 0
        self.waiting: OrderedDict[Ticket, None] = OrderedDict()

    @cached_property
    def admitted(self) -> Profile:
        """Its profile, with the queue that the mapping rules chose."""
        return evolve(self.profile, queue=self.terms.queue)

    @property
    def group(self) -> list[Line]:
        """Its user's lines that ask for like things, in order. One for GPUs hides no other."""
        return self.user.asking[self.terms.queue, bool(self.terms.gpus)]

    @property
    def place(self) -> tuple[int, int, int]:
        return -self.priority, self.turn, self.number


class Slot:
    """A container, which serves one lease, or calls from one line in a row."""

    def __init__(
        self, line: Line, container: Container, grant: Grant, epoch: int, granted_at: float
    ) -> None:
        self.line = line
        self.container = container
        self.grant = grant
        self.epoch = epoch
        self.granted_at = granted_at
        self.served = 0
        self.holder: Ticket | None = None


class Lines:
    def __init__(self) -> None:
        self.by_application: dict[Application, Line] = {}
        self.by_ticket: dict[Ticket, Line] = {}  # of the tickets that wait, oldest first
        self.open: dict[Profile, Line] = {}  # those that take new tickets
        self.users: dict[str, User] = {}
        self.with_gpus: dict[Line, None] = {}
        self.asking: dict[Line, None] = {}  # those in which a ticket waits
        self._turns = count(1)

    def add(self, profile: Profile, terms: Terms, request: Request) -> Line:
        turn = next(self._turns)
        user = self.users.get(profile.user) or self.users.setdefault(profile.user, User(turn))
        line = Line(profile, terms, request, user, turn)
        self.by_application[line.application] = self.open[profile] = line
        user.lines += 1
        if terms.gpus:
            self.with_gpus[line] = None
        return line

    def close(self, line: Line) -> None:
        """Keep it for the tickets that it has, and send no more to it."""
        if self.open.get(line.profile) is line:
            del self.open[line.profile]

    def remove(self, line: Line) -> None:
        self.close(line)
        self.with_gpus.pop(line, None)
        del self.by_application[line.application]
        line.user.lines -= 1
        if not line.user.lines:
            del self.users[line.profile.user]

    # Tickets

    def join(self, line: Line, ticket: Ticket) -> None:
        self.by_ticket[ticket] = line
        if not line.waiting:
            self.asking[line] = None
            insort(line.group, line, key=_PLACE)
        line.waiting[ticket] = None
        line.user.backlog += 1

    def leave(self, line: Line, ticket: Ticket) -> None:
        del self.by_ticket[ticket], line.waiting[ticket]
        line.user.backlog -= 1
        if not line.waiting:
            del self.asking[line]
            _leave_group(line)

    def start_first(self, line: Line) -> Ticket | None:
        """The first ticket that is still wanted. It has yet to `leave`."""
        while line.waiting:
            ticket = next(iter(line.waiting))
            if ticket.start():
                return ticket
            self.leave(line, ticket)
        return None

    # Order

    def begin_turn(self, line: Line) -> None:
        line.slots += 1
        line.user.held[line.terms.queue] += line.terms.share

    def end_turn(self, line: Line) -> None:
        line.slots -= 1
        line.user.held[line.terms.queue] -= line.terms.share
        if line.waiting:
            _leave_group(line)
        line.turn = line.user.turn = next(self._turns)
        if line.waiting:
            insort(line.group, line, key=_PLACE)

    def set_terms(self, line: Line, terms: Terms) -> None:
        line.user.held[terms.queue] += line.slots * (terms.share - line.terms.share)
        line.terms = terms

    def move_up(self, user: User) -> dict[Line, None]:
        """Choose the user's front lines anew. Returns the lines whose rank may have changed."""
        before = user.front
        user.front = {line: None for group in user.asking.values() for line in group[:FRONT_LINES]}
        return before | user.front

    def even_order(self, application: Application) -> tuple[float, ...]:
        """Higher priority, then the user who holds least of the leaf, then who waited longest."""
        line = self.by_application.get(application)
        if line is None:  # it is being submitted, and is ranked again once it asks
            return ()
        user, queue = line.user, line.terms.queue
        if line not in user.front:
            return -application.priority, math.inf, 0, line.turn
        just_granted = sum(  # in the decision that is being made
            (own.application.running - own.slots) * own.terms.share
            for own in user.front
            if own.terms.queue == queue
        )
        held = round(user.held[queue] + just_granted, 9)
        return -application.priority, held, user.turn, line.turn


def _leave_group(line: Line) -> None:
    group = line.group
    del group[bisect_left(group, line.place, key=_PLACE)]
