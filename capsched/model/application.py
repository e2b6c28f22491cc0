"""An application, what it asks for and what it holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from capsched.model.ranking import Ranked
from capsched.model.resource import Resource
from capsched.model.vector import Vector

if TYPE_CHECKING:
    from capsched.model.node import Node, Partition

# An application passes through these in order, and starts over when it is retried or moved.
NOT_RUNNABLE: Final = 0  # behind max-parallel-apps
PENDING: Final = 1  # behind an AM limit
ACTIVE: Final = 2
FINISHED: Final = 3
KILLED: Final = 4

AM_PRIORITY: Final = -(2**40)
NO_PLACES: Final[frozenset[str]] = frozenset()
NEVER: Final = 2**60  # later than any refresh of a leaf


class Home:
    """A queue, as far as the model knows it."""

    def __init__(self, path: str) -> None:
        self.path = path


@final
class Shape:
    """A container size after rounding. Requests for the same size share one."""

    __slots__ = ("asked", "resource", "size")

    def __init__(self, asked: Vector, size: Vector, resource: Resource) -> None:
        self.asked = asked
        self.size = size
        self.resource = resource


@final
class AppUsage:
    """One application's totals in one partition."""

    __slots__ = ("kind", "pending", "requested", "reserved", "used", "wanted")

    def __init__(self) -> None:
        self.used = Vector()  # without reservations
        self.pending = Vector()
        self.wanted = 0  # containers
        self.reserved = Vector()
        self.kind: object = None  # under which it stands in line
        self.requested = False  # ever, by this attempt; headroom is summed over these


@final
class App(Ranked):
    """Its rank is its place among its queue's waiting or active applications."""

    def __init__(
        self,
        number: int,
        name: str,
        user: str,
        groups: tuple[str, ...],
        queue: Home,
        submitted: float,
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
        self.started: float | None = None
        self.awaits_am = False
        self.offered = False  # whether it has had a turn

        self.number = number
        self.name = name
        self.user = user
        self.groups = groups
        self.priority = 0
        self.attempt = number  # rises with each start of any attempt in the cluster
        self.recovering = False
        self.active_since = NEVER  # by its leaf's count of refreshes
        self.submitted = submitted
        self.ended: float | None = None
        self.lifetime: float | None = None
        self.deadline: Ranked | None = None  # the timer of its lifetime
        self.handle: object = None

        self.am: Ask | None = None
        self.unmanaged_am = False  # it counts towards the AM limits, but runs elsewhere
        self.early_asks: list[Ask] = []  # made before the AM ran
        self.reserved_containers: dict[Allocation, None] = {}
        self.preempted = 0
        self.hopeless_at = -1  # the state of the nodes on which the gang is known not to fit

        # Memory as of the last re-ranking, which is what Hadoop's fair order goes by.
        self.ranked_use = 0
        self.ranked_demand = 0
        self.needs_ranking = False

    def usage(self, partition: Partition) -> AppUsage:
        while len(self.usages) <= partition.index:
            self.usages += (AppUsage(),)
        return self.usages[partition.index]

    @property
    def missing_members(self) -> int:
        """How many containers must start together before any may."""
        return self.min_member - self.running - self.members_done

    def kind(self) -> object:
        """Equal for two waiting gangs if neither would start sooner; None for other work."""
        if self.missing_members <= 0:
            return None
        if self.am is not None or len(self.asks) != 1:
            return self.number
        ask = self.asks[0]
        if ask.count < self.missing_members or ask.is_pinned():
            return self.number
        return ask.shape, self.missing_members, ask.node_filter

    def task_asks(self) -> list[Ask]:
        return self.early_asks if self.awaits_am else self.asks

    def total_used(self) -> Vector:
        total = Vector()
        for app_usage in self.usages:
            total.add(app_usage.used)
        return total


@final
class Places:
    """Where a request would like its containers: how many on each node and rack."""

    __slots__ = ("nodes", "rackless", "racks", "relaxed")

    def __init__(self, nodes: dict[str, int], racks: dict[str, int], relaxed: bool) -> None:
        self.nodes = nodes
        self.racks = racks
        self.relaxed = relaxed
        self.rackless = NO_PLACES  # the nodes that had not joined yet, so no rack leads to them


@final
class Ask:
    """A request for some containers of one size: Hadoop's scheduler key with its asks."""

    def __init__(
        self, app: App, number: int, shape: Shape, partition: Partition, priority: int
    ) -> None:
        self.app = app
        self.size = shape.size
        self.partition = partition
        self.priority = priority
        self.count = 0
        self.places: Places | None = None
        self.node_filter: Callable[[str], bool] | None = None
        self.opportunities = 0  # heartbeats passed up for locality
        self.missed_default_partition = 0
        self.reserved_containers: tuple[Allocation, ...] = ()
        self.most_reservations = 0
        self.re_reservations = 0

        self.attempt = app.attempt
        self.number = number
        self.shape = shape
        self.charge = shape  # of an AM: what the AM limits count, which Hadoop rounds differently
        self.strict_racks = False  # the racks only lead to named nodes
        self.may_preempt = True
        self.handle: object = None

    def precedes(self, other: Ask) -> bool:
        if self.priority != other.priority:
            return self.priority < other.priority
        return self.number < other.number

    def is_pinned(self) -> bool:
        """Whether something besides the node filter rules out nodes."""
        return (self.places is not None and not self.places.relaxed) or bool(self.app.blacklist)

    def tolerates(self, node: Node) -> bool:
        """Whether the blacklist and the caller's filter leave this node."""
        barred = self.app.blacklist
        if barred and not self.app.awaits_am and (node.name in barred or node.rack in barred):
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
class Allocation:
    """A container on a node, or a reservation for one."""

    __slots__ = ("app", "ask", "is_am", "node", "number", "protected", "running", "size", "started")

    def __init__(self, number: int, ask: Ask, node: Node, started: float) -> None:
        self.number = number
        self.ask = ask
        self.app = ask.app
        self.size = ask.size
        self.node = node
        self.started = started
        self.is_am = ask.priority == AM_PRIORITY
        self.running = False
        self.protected = False  # from preemption
