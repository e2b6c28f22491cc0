"""Lines of waiting tickets, and the order in which a leaf serves them.

To the scheduler a line is one application with one request, however many tickets it holds. It
exists only while it has work, so an idle tenant counts towards no limit.
"""

from __future__ import annotations

from collections import OrderedDict
from itertools import count

from capsched.handles import Application, Container, Request
from capsched.runtime.executor.admission import Profile, Terms
from capsched.runtime.executor.grants import Grant
from capsched.runtime.executor.tickets import Ticket


class User:
    def __init__(self, turn: int) -> None:
        self.lines: dict[Line, None] = {}
        self.backlog = 0
        self.turn = turn  # when they arrived, or last gave back a slot


class Line:
    def __init__(self, profile: Profile, terms: Terms, request: Request, user: User) -> None:
        self.profile = profile
        self.terms = terms
        self.application = request.application
        self.request = request
        self.user = user
        self.turn = 0  # like the user's, among the user's lines
        self.waiting: OrderedDict[Ticket, None] = OrderedDict()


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
        self.open: dict[Profile, Line] = {}  # those that take new tickets
        self.users: dict[str, User] = {}
        self.with_gpus: dict[Line, None] = {}
        self.asking: dict[Line, None] = {}  # those in which a ticket waits
        self.by_ticket: dict[Ticket, Line] = {}  # of the tickets that wait
        self._turns = count(1)

    def add(self, profile: Profile, terms: Terms, request: Request) -> Line:
        user = self.users.setdefault(profile.user, User(next(self._turns)))
        line = Line(profile, terms, request, user)
        self.by_application[line.application] = self.open[profile] = line
        user.lines[line] = None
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
        del self.by_application[line.application], line.user.lines[line]
        if not line.user.lines:
            del self.users[line.profile.user]

    def join(self, line: Line, ticket: Ticket) -> None:
        self.by_ticket[ticket] = line
        line.waiting[ticket] = self.asking[line] = None
        line.user.backlog += 1

    def leave(self, line: Line, ticket: Ticket) -> bool:
        """Returns whether the ticket is still wanted. From now on it cannot be cancelled."""
        del self.by_ticket[ticket], line.waiting[ticket]
        line.user.backlog -= 1
        if not line.waiting:
            del self.asking[line]
        return ticket.set_running_or_notify_cancel()

    def take_first(self, line: Line) -> Ticket | None:
        while line.waiting:
            ticket = next(iter(line.waiting))
            if self.leave(line, ticket):
                return ticket
        return None

    def end_turn(self, line: Line) -> None:
        line.turn = line.user.turn = next(self._turns)

    def even_order(self, application: Application) -> tuple[float, ...]:
        """Higher priority, then the user who holds least of the leaf, then who waited longest."""
        line = self.by_application.get(application)
        if line is None:  # it is being submitted, and is ranked again once it asks
            return ()
        held = sum(
            own.application.running * own.terms.share
            for own in line.user.lines
            if own.terms.queue == line.terms.queue
        )
        return -application.priority, round(held, 9), line.user.turn, line.turn
