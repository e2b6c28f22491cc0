"""What a run's end does not show: who waited for what, and who held how much meanwhile.

Only the applications and queues that an instant's events name are looked at. The exception is an
application's reason for waiting, which can change because of others. Waiting applications take
turns at being asked again, within an allowance that grows with the number of instants.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Final, NamedTuple

from capsched import Application, Container, Event, InvalidCall, Resource
from capsched.model.quantity import MEMORY
from capsched.model.resource import to_units
from capsched.simulation.loop import Simulation
from capsched.simulation.meters import Level, Stopwatch
from capsched.simulation.workload import AddNode, RemoveNode, ResizeNode

QUESTIONS_AT_FIRST: Final = 20_000
QUESTIONS_PER_INSTANT: Final = 4


class Account:
    """One leaf queue in one partition."""

    def __init__(self, queue: str, partition: str) -> None:
        self.queue = queue
        self.partition = partition
        self.used: defaultdict[str, Level] = defaultdict(Level)  # in the units of `to_units`
        self.waiting: defaultdict[str, Level] = defaultdict(Level)  # applications, by reason
        self.below_capacity = Level()  # 1 while something waits and it uses less than its capacity
        # Their clock is the area of `below_capacity`, so they need no care when that changes.
        self.users: defaultdict[str, Stopwatch] = defaultdict(Stopwatch)

    @property
    def has_waiters(self) -> bool:
        return any(level.value for level in self.waiting.values())


class _Wait(NamedTuple):
    account: Account
    reason: str


class Observer:
    """Follows a simulation from its start, and changes none of its decisions."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.accounts: dict[tuple[str, str], Account] = {}
        self.last_changed: set[Account] = set()  # at the present instant
        self.limits_version = 0  # rises when capacities may have changed
        self.on_wait: list[Callable[[Application, str | None], None]] = []  # its new reason
        self._scheduler = simulation.scheduler
        self._events: list[Event] = []
        self._holders: dict[Container, Account] = {}
        self._waits: OrderedDict[Application, _Wait] = OrderedDict()  # next to be asked first
        self._by_user: defaultdict[tuple[str, str, str], Level] = defaultdict(Level)
        self._changed: set[Account] = set()
        self._allowance = QUESTIONS_AT_FIRST
        self._node_changes = deque(
            happening.at
            for happening in simulation.workload.timeline
            if isinstance(happening, AddNode | ResizeNode | RemoveNode)
        )
        self._capacities: dict[Account, dict[str, int]] = {}
        # A managed parent moves capacity between its leaves, and no event tells.
        self._capacities_drift = any(
            queue.auto_creation and queue.auto_creation.version == 1
            for _, queue in self._scheduler.config.root.walk()
        )
        self._partition = cache(lambda node: self._scheduler.node(node).partition)
        self._scheduler.subscribe(self._events.append)
        simulation.watch(self._catch_up)

    def below_capacity(self) -> Iterator[tuple[str, str | None, float]]:
        """Seconds of waiting below capacity, by queue and user (None: any), for each partition."""
        for account in self.accounts.values():
            clock = account.below_capacity.area(self.simulation.now)
            yield account.queue, None, clock
            for user, stopwatch in account.users.items():
                yield account.queue, user, stopwatch.read(clock)

    def waiting_time(self) -> dict[tuple[str, str, str], float]:
        """Seconds that applications wanted something, added up by queue, user and reason."""
        return {key: level.area(self.simulation.now) for key, level in self._by_user.items()}

    def _catch_up(self, _later: float) -> None:
        now = self.simulation.now
        while self._node_changes and self._node_changes[0] <= now:
            self._node_changes.popleft()
            self._partition.cache_clear()
            self._forget_capacities()
        if self._capacities_drift:
            self._forget_capacities()
        named = dict.fromkeys(self._note(event, now) for event in self._events)
        self._events.clear()
        self._allowance += QUESTIONS_PER_INSTANT
        in_turn = dict.fromkeys(islice(self._waits, self._allowance))
        self._allowance -= len(in_turn)
        for application in in_turn | named:
            if application is not None:
                self._ask(application, now)
        for account in self._changed:
            account.below_capacity.set(account.has_waiters and self._is_below(account), now)
        self.last_changed, self._changed = self._changed, set()

    def _note(self, event: Event, now: float) -> Application | None:
        if event.kind in ("queue-added", "queue-removed"):
            self._forget_capacities()
        elif event.container is not None:
            self._recount(event.container, now)
        elif event.kind == "moved" and event.application is not None:
            for container in event.application.containers:
                self._recount(container, now)
        return event.application

    def _account(self, queue: str, partition: str) -> Account:
        if (queue, partition) not in self.accounts:
            self.accounts[queue, partition] = Account(queue, partition)
        return self.accounts[queue, partition]

    def _recount(self, container: Container, now: float) -> None:
        if account := self._holders.pop(container, None):
            self._charge(account, container.resource, -1, now)
        if container.running:
            account = self._account(container.application.queue, self._partition(container.node))
            self._holders[container] = account
            self._charge(account, container.resource, +1, now)

    def _charge(self, account: Account, resource: Resource, sign: int, now: float) -> None:
        for name, amount in to_units(resource).items():
            account.used[name].add(sign * amount, now)
        self._changed.add(account)

    def _ask(self, application: Application, now: float) -> None:
        before, wait = self._waits.pop(application, None), None
        if reason := application.reason_code:
            requests = application.requests
            account = self._account(application.queue, requests[0].partition if requests else "")
            wait = self._waits[application] = _Wait(account, reason)
        if wait != before:
            if before:
                self._count(before, application.user, -1, now)
            if wait:
                self._count(wait, application.user, +1, now)
            for callback in self.on_wait:
                callback(application, reason)

    def _count(self, wait: _Wait, user: str, change: int, now: float) -> None:
        account, reason = wait
        account.waiting[reason].add(change, now)
        account.users[user].hold(change, account.below_capacity.area(now))
        self._by_user[account.queue, user, reason].add(change, now)
        self._changed.add(account)

    def _forget_capacities(self) -> None:
        self.limits_version += 1
        self._changed.update(self._capacities)
        self._capacities.clear()

    def _find_capacity(self, account: Account) -> dict[str, int]:
        """Of the resources that the calculator counts."""
        try:
            capacity = self._scheduler.queue(account.queue, account.partition).capacity
        except InvalidCall:  # a partition that has no nodes yet
            return {}
        counts_all = self._scheduler.config.calculator != "default"
        units = to_units(capacity)
        return {
            name: units[name] for name in units if units[name] and (counts_all or name == MEMORY)
        }

    def _is_below(self, account: Account) -> bool:
        if account not in self._capacities:
            self._capacities[account] = self._find_capacity(account)
        capacity = self._capacities[account]
        return bool(capacity) and all(
            account.used[name].value < capacity[name] for name in capacity
        )
