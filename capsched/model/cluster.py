"""What all parts of one scheduler share: the nodes, the clock and the record of what happened."""

from __future__ import annotations

import logging
from typing import Final, final

from mypy_extensions import mypyc_attr

from capsched.model.application import Allocation, App
from capsched.model.calculators import Calculator, DominantCalculator, PerResourceCalculator
from capsched.model.catalog import Catalog
from capsched.model.history import History
from capsched.model.node import WHOLE, Node, Partition
from capsched.model.resource import Resource
from capsched.model.shape import Shape
from capsched.model.state import State
from capsched.model.timers import Timers
from capsched.model.vector import UNLIMITED, Vector

logger = logging.getLogger("capsched")

_MOST_SHAPES_REMEMBERED: Final = 4096


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Happening:
    """One entry of the journal, from which the public events are made."""

    def __init__(
        self,
        time: float,
        kind: str,
        queue: str,
        app: App | None,
        allocation: Allocation | None,
        detail: object,
    ) -> None:
        self.time = time
        self.kind = kind
        self.queue = queue
        self.app = app
        self.allocation = allocation
        self.detail = detail


@final
class Cluster(State):
    """The nodes, the clock, and the counters by which the parts see that something changed."""

    def __init__(self, catalog: Catalog, minimum: Vector, dominant: bool) -> None:
        self.catalog = catalog
        self.minimum = minimum
        core = 1000 // catalog.millicores_per_unit
        self.calculator = (DominantCalculator if dominant else Calculator)(minimum, core)
        self.per_resource = PerResourceCalculator(minimum, core) if dominant else self.calculator
        self.smallest = Shape(minimum, minimum, catalog.resource(minimum))
        self.total = Vector()
        self.nodes: dict[str, Node] = {}
        self.hopeful: dict[Partition, None] = {}  # all but those where nothing asked for fits
        self.lending: list[Partition] = []  # those that are not exclusive
        self.default_partition = Partition("", 0, self.calculator, self.hopeful)
        self.partitions = {"": self.default_partition}

        self.now = 0.0
        self.looked_at = 0.0  # when room was last offered after a change; orders are as of then
        self.timers = Timers()
        self.history = History()
        self.journal: list[Happening] | None = None  # kept only while someone listens
        self.version = 0  # rises with every change that could let something start
        self.layout = 0  # rises when the queues must be sized again
        self.changes = 0  # rises when any node or the configuration changes
        self.by_heartbeats = True  # whether room was last handed out by Hadoop's rules
        self.packs = False  # whether any queue has had `placement: pack`
        self.remembers_use = False  # whether any queue has had the fair-share policy
        self._serial = 0
        self._maximum: dict[str, int] = {}
        self._shapes: dict[Resource, Shape] = {}
        self._dominant = dominant
        self._uncounted = {"memory", "vcores"}  # ignoring cores is Hadoop's well-known default

    def serial(self) -> int:
        self._serial += 1
        return self._serial

    def record(
        self,
        kind: str,
        app: App,
        allocation: Allocation | None = None,
        detail: object = None,
    ) -> None:
        if self.journal is not None:
            self.journal.append(Happening(self.now, kind, app.queue.path, app, allocation, detail))

    def record_queue(self, kind: str, path: str) -> None:
        if self.journal is not None:
            self.journal.append(Happening(self.now, kind, path, None, None, None))

    def limit_containers(self, maximum: dict[str, int]) -> None:
        if maximum != self._maximum:
            self._maximum = maximum
            self._shapes.clear()

    def maximum(self, amounts: dict[str, int]) -> Vector:
        """`amounts`, with no limit on the resources that it leaves out."""
        self.catalog.learn(amounts)
        return self.catalog.vector(amounts, self.catalog.filled(UNLIMITED))

    def largest_container(self) -> Vector:
        return self.maximum(self._maximum)

    def known_shape(self, resource: Resource) -> Shape | None:
        return self._shapes.get(resource)

    def shape(self, resource: Resource) -> Shape:
        """The container that a request for `resource` gets."""
        shape = self._shapes.get(resource)
        if shape is None:
            if len(self._shapes) >= _MOST_SHAPES_REMEMBERED:
                self._shapes.clear()
            shape = self._shapes[resource] = self.shape_within(resource, self._maximum)
            self._warn_of_uncounted(resource)
        return shape

    def _warn_of_uncounted(self, resource: Resource) -> None:
        for name, amount in resource.items():
            if amount and not self._dominant and name not in self._uncounted:
                self._uncounted.add(name)
                logger.warning("%s is not counted: set resource-calculator to dominant", name)

    def shape_within(self, resource: Resource, maximum: dict[str, int]) -> Shape:
        asked = self.catalog.demand(resource)
        size = self.calculator.normalize(asked, self.maximum(maximum))
        return Shape(asked, size, self.catalog.resource(size))

    def add_node(self, node: Node) -> None:
        self.nodes[node.name] = node
        self.changes += 1
        node.partition.add(node)
        self.total = self.total.plus(node.total)

    def remove_node(self, node: Node) -> None:
        del self.nodes[node.name]
        self.changes += 1
        node.partition.remove(node)
        self.total = self.total.minus(node.total)

    def resize_node(self, node: Node, total: Vector) -> None:
        growth = total.minus(node.total)
        node.total = total
        node.most = node.most.greatest(total)
        self.changes += 1
        node.free.add(growth)
        node.partition.total = node.partition.total.plus(growth)
        self.total = self.total.plus(growth)
        node.changed(WHOLE)
