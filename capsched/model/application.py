"""An application, what it asks for and what it holds."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, cast, final

from capsched.model.history import RecentRuns
from capsched.model.labels import ANY_NODE, matches, within
from capsched.model.node import Node, NodeSet, Occupant, Partition
from capsched.model.ranking import Group, Ranked
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.timers import Timer
from capsched.model.vector import Vector

# An application passes through these in order, and starts over when it is retried or moved.
NOT_RUNNABLE: Final = 0  # behind max-parallel-apps, or a gang that can never fit
PENDING: Final = 1  # behind an AM limit
ACTIVE: Final = 2
FINISHED: Final = 3
KILLED: Final = 4

AM_PRIORITY: Final = -(2**40)
NO_PLACES: Final[frozenset[str]] = frozenset()
NEVER: Final = 2**60  # beyond any count


class Home(State):
    """A queue, as far as the model knows it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.runs = RecentRuns()


@final
class AppUsage(State):
    """One application's totals in one partition."""

    __slots__ = (
        "group",
        "is_blank",
        "kind",
        "lent_for",
        "pending",
        "requested",
        "reserved",
        "skipped_in",
        "used",
        "wanted",
    )

    def __init__(self, is_blank: bool = False) -> None:
        self.is_blank = is_blank  # it stands in for all partitions that were never named
        self.used = Vector()  # without reserved containers
        self.pending = Vector()
        self.wanted = 0  # containers
        self.reserved = Vector()
        self.kind: object = None
        self.group: Group[App] | None = None  # of that kind, in which it stands in line
        self.requested = False  # ever, by this attempt; headroom is summed over these
        self.skipped_in = 0  # the epoch of the last offer that had nothing for it
        self.lent_for = 0.0  # and what that offer said


@final
class Topology(State):
    """An application's wish to keep its tasks in one domain: nodes with one value of a label."""

    def __init__(self, label: str, insists: bool) -> None:
        self.label = label
        self.insists = insists
        self.domain: str | None = None  # of its latest task, while any runs
        self.tasks: dict[str, dict[Allocation, None]] = {}  # by the domain where they started


@final
class App(Ranked):
    """One submission. Its rank is its place among its queue's waiting or active applications."""

    def __init__(
        self,
        number: int,
        name: str,
        user: str,
        groups: tuple[str, ...],
        queue: Home,
        submitted: float,
        user_runs: RecentRuns,
    ) -> None:
        super().__init__(number)
        # What every decision reads comes first, so that it shares a few cache lines.
        self.queue = queue
        self.owner: object = None  # its user's record in that queue
        self.stage = NOT_RUNNABLE
        self.asks: list[Ask] = []  # with containers outstanding, in the order they are served
        self.usages: tuple[AppUsage, ...] = (AppUsage(),)
        self.containers: dict[Allocation, None] = {}
        self.running = 0  # containers other than the AM
        self.min_member = 0
        self.members_done = 0
        self.blacklist = NO_PLACES
        self.topology: Topology | None = None
        self.started: float | None = None
        self.am: Ask | None = None
        self.deadline: Timer | None = None  # of its lifetime
        self.waiting_since = submitted  # since it began to ask, or last got a task
        self.is_choosy = False  # it has used a selector, or must keep together
        self.awaits_am = False
        self.offered = False  # whether it has had a turn
        self.has_reservation = False
        self.needs_ranking = False
        self.is_listed = False  # in the order of all its leaf's active applications
        self.user_runs = user_runs

        self.number = number
        self.name = name
        self.user = user
        self.groups = groups
        self.priority = 0
        self.asked_priority = 0  # before it was cut to the maximum
        self.attempt = number  # rises with each start of any attempt in the cluster
        self.recovering = False
        self.active_since = NEVER  # by its leaf's count of refreshes
        self.submitted = submitted
        self.ended: float | None = None
        self.lifetime: float | None = None
        self.promotion: Timer | None = None
        self.handle: object = None

        self.am_container: Allocation | None = None
        self.unmanaged_am = False  # it counts towards the AM limits, but runs elsewhere
        self.early_asks: list[Ask] = []  # made before the AM ran
        self.reserved_containers: dict[Allocation, None] = {}
        self.preempted = 0
        self.is_left_short = False  # whether the caller left its gang running below the minimum

        # Memory as of the last re-ranking, which is what Hadoop's fair order goes by.
        self.ranked_use = 0
        self.ranked_demand = 0

    def usage(self, partition: Partition) -> AppUsage:
        index, usages = partition.index, self.usages
        if index >= len(usages):
            usages = self.usages = (
                usages + (AppUsage(True),) * (index - len(usages)) + (AppUsage(),)
            )
        elif usages[index].is_blank:
            usages = self.usages = (*usages[:index], AppUsage(), *usages[index + 1 :])
        return usages[index]

    @property
    def missing_members(self) -> int:
        """How many containers must start together before any may."""
        return self.min_member - self.running - self.members_done

    def task_asks(self) -> list[Ask]:
        return self.early_asks if self.awaits_am else self.asks

    def next_tasks(self) -> Members:
        """The members that a gang is missing, or one task. None while too few are asked for."""
        members: Members = []
        missing = max(self.missing_members, 1)
        for ask in self.task_asks():
            if missing > 0:
                members.append((ask, min(ask.count, missing)))
                missing -= ask.count
        return members if missing <= 0 else []

    def with_am(self, tasks: Members) -> Members:
        """The AM first, if it has yet to start."""
        return [(self.am, 1), *tasks] if self.am is not None and self.awaits_am else tasks

    def kind(self) -> object:
        """Equal for two applications that differ only in run time. None is like no other."""
        asks, running_am = self.task_asks(), self.am_container
        if len(asks) > 1 or self.has_reservation or len(self.blacklist) > 0:
            return None
        if self.topology is not None and self.topology.domain is not None:
            return None
        if running_am is not None and not running_am.is_lasting:
            return None
        am = self.am.shape if self.am is not None and self.awaits_am else None
        if not asks:
            return am
        ask, missing = asks[0], max(self.missing_members, 0)
        if ask.places is not None or ask.count < missing:
            return None
        where: object = ask.node_filter
        if ask.selector or self.topology is not None:
            where = (
                where,
                ask.selector,
                self.topology and (self.topology.label, self.topology.insists),
            )
        if am is None:
            return ask.shape, missing, where
        return ask.shape, missing, where, am, ask.partition, ask.count

    def total_used(self) -> Vector:
        total = Vector()
        for app_usage in self.usages:
            total.add(app_usage.used)
        return total


@final
class Places(State):
    """Where a request would like its containers: how many on each node and rack."""

    __slots__ = ("nodes", "rackless", "racks", "relaxed")

    def __init__(self, nodes: dict[str, int], racks: dict[str, int], relaxed: bool) -> None:
        self.nodes = nodes
        self.racks = racks
        self.relaxed = relaxed
        self.rackless = NO_PLACES  # the nodes that had not joined yet, so no rack leads to them


@final
class Ask(State):
    """A request for some containers of one size: Hadoop's scheduler key with its asks."""

    def __init__(
        self, app: App, number: int, shape: Shape, partition: Partition, priority: int
    ) -> None:
        self.app = app
        self.size = shape.size
        self.partition = partition
        self.priority = priority
        self.count = 0
        self.nodes = partition.all  # that it selects, in its application's domain
        self.selector = ANY_NODE
        self.beside: NodeSet | None = None  # those of them that prefer-together tries first
        self.places: Places | None = None
        self.node_filter: Callable[[str], bool] | None = None
        self.estimate = math.inf  # seconds for each container, if the caller said
        self.opportunities = 0  # heartbeats passed up for locality
        self.missed_default_partition = 0
        self.reserved_containers: tuple[Allocation, ...] = ()
        self.most_reserved = 0
        self.re_reservations = 0

        self.attempt = app.attempt
        self.number = number
        self.shape = shape
        self.charge = shape  # of an AM: what the AM limits count, which Hadoop rounds differently
        self.strict_racks = False  # the racks only lead to named nodes
        self.may_preempt = True
        self.fitted_beside_ams = -1  # when that was last found, by a count of changes
        self.seniority = 0  # the number of its first reservation since it was last served
        self.handle: object = None

    def precedes(self, other: Ask) -> bool:
        if self.priority != other.priority:
            return self.priority < other.priority
        return self.number < other.number

    def refresh_node_sets(self) -> None:
        """Follow its count, and the domain of its application."""
        partition, topology, selector = self.partition, self.app.topology, self.selector
        before, preferred = self.nodes, self.beside
        self.nodes, self.beside = partition.all, None
        if self.count > 0:
            if topology is not None and topology.domain is not None and self is not self.app.am:
                near = within(selector, topology.label, topology.domain)
                selector = near if topology.insists else selector
                self.beside = None if topology.insists else partition.select(near)
            self.nodes = partition.select(selector)
        partition.give_back(before)
        partition.give_back(preferred or partition.all)

    def goes_by(self, labels: set[str]) -> bool:
        topology = self.app.topology
        has_topology = topology is not None and topology.label in labels
        return has_topology or any(label in labels for label, _ in self.selector)

    def needs_a_domain(self) -> bool:
        """Whether it is a task that must stay with the others, and none of them runs yet."""
        topology = self.app.topology
        return (
            topology is not None
            and topology.insists
            and topology.domain is None
            and self is not self.app.am
        )

    def has_estimate(self) -> bool:
        return self.estimate != math.inf

    def is_pinned(self) -> bool:
        """Whether something besides the selector and the node filter rules out nodes."""
        return (
            self.app.topology is not None
            or (self.places is not None and not self.places.relaxed)
            or bool(self.app.blacklist)
        )

    def is_particular(self) -> bool:
        """Whether two nodes with the same room may differ for it."""
        is_filtered = self.node_filter is not None or len(self.selector) > 0
        return is_filtered or self.places is not None or self.is_pinned()

    def tolerates(self, node: Node) -> bool:
        """Whether the selector, the blacklist and the caller's filter leave this node."""
        if self.nodes.selector and not matches(self.nodes.selector, node.labels):
            return False
        barred = self.app.blacklist
        if barred and self is not self.app.am and (node.name in barred or node.rack in barred):
            return False
        if (
            self.app.topology is not None
            and self.needs_a_domain()
            and self.app.topology.label not in node.labels
        ):
            return False
        return self.node_filter is None or self.node_filter(node.name)

    def may_run_on(self, node: Node) -> bool:
        """`tolerates`, and locality too where it cannot be relaxed."""
        places = self.places
        if places is not None and not places.relaxed:
            by_rack = node.rack in places.racks and not self.strict_racks
            if not by_rack and node.name not in places.nodes:
                return False
        return self.tolerates(node)


@final
class Allocation(Occupant):
    """A container on a node: a running one, or one that a heartbeat has reserved."""

    __slots__ = (
        "app",
        "ask",
        "expected_end",
        "is_am",
        "is_lasting",
        "is_late",
        "node",
        "number",
        "protected",
        "running",
        "size",
        "started",
        "was_awaited",
    )

    def __init__(self, number: int, ask: Ask, node: Node, started: float) -> None:
        super().__init__()
        self.number = number
        self.ask = ask
        self.app = ask.app
        self.size = ask.size
        self.node = node
        self.started = started
        self.expected_end = math.inf
        self.is_late = False  # whether it has outlived an expected end
        self.is_am = ask.priority == AM_PRIORITY
        self.is_lasting = False  # an AM that stays until its application has had all it wants
        self.running = False
        self.was_awaited = False  # ever, by a reservation
        self.protected = False  # from preemption


Members = list[tuple[Ask, int]]  # how many containers of each request start together
Placement = list[tuple[Ask, Node]]


def total_size(members: Members) -> Vector:
    total = Vector()
    for ask, count in members:
        total.add_times(ask.size, count)
    return total


def by_partition(members: Members) -> dict[Partition, Vector]:
    totals: dict[Partition, Vector] = {}
    for ask, count in members:
        totals.setdefault(ask.partition, Vector()).add_times(ask.size, count)
    return totals


def containers_on(node: Node) -> list[Allocation]:
    """Oldest first."""
    return sorted([cast(Allocation, occupant) for occupant in node.containers], key=_age)


def _age(container: Allocation) -> tuple[float, int]:
    return container.started, container.number


def reserved_on(node: Node) -> Allocation | None:
    return cast("Allocation | None", node.reserved_container)
