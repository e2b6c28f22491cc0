"""A seeded pool of small clusters with their queues. Amounts are cores, GiB and GPUs."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from functools import cache, cached_property

from capsched import Resource, load_config
from tests.amounts import UNLIMITED, Amount, least, part, total
from tests.placement import choices

NAMES = ("cpu", "memory", "gpu")
NO_LIMIT = (UNLIMITED,) * 3
ORDERINGS = ("fifo", "fifo", "fair", "fair-share", "smallest-first")
PROMOTE_AFTER = 30
LAYOUTS = (
    {"a": {}},
    {"a": {}, "b": {}},
    {"a": {}, "b": {}, "c": {}},
    {"team": {"a": {}, "b": {}}},
    {"team": {"a": {}, "b": {}}, "c": {}},
)
SPLITS = {1: [(100,)], 2: [(50, 50), (75, 25), (25, 75)], 3: [(50, 25, 25), (25, 25, 50)]}


def written(amount: Amount) -> dict:
    named = {name: n for name, n in zip(NAMES, amount, strict=True) if n != UNLIMITED}
    return named | ({"memory": f"{amount[1]}Gi"} if "memory" in named else {})


@cache
def as_resource(amount: Amount) -> Resource:
    return Resource(written(amount))


@cache
def as_amount(resource: Resource) -> Amount:
    return resource.vcores, resource.memory / 1024, resource["gpu"]


@dataclass(frozen=True)
class Node:
    name: str
    size: Amount


@dataclass(eq=False)
class Queue:
    """What the judges know of a queue. UNLIMITED stands for a resource that is left out."""

    name: str
    parent: Queue | None
    deserved: Amount
    maximum: Amount = NO_LIMIT
    deserved_is_fixed: bool = False  # else it is the least that the queue deserves
    share: float = 1.0
    ordering: str = "fifo"
    user_factor: float | None = None  # None: no user limit; -1: no cap
    user_percent: int = 100
    am_percent: float | None = None
    children: list[Queue] = field(default_factory=list)

    @cached_property
    def lineage(self) -> list[Queue]:
        """From here up, without the root."""
        return [self, *self.parent.lineage] if self.parent else []

    @property
    def path(self) -> str:
        return ".".join(["root", *(queue.name for queue in reversed(self.lineage))])

    @cached_property
    def user_cap(self) -> Amount:
        """No more than the true cap, which is rounded up."""
        return NO_LIMIT if self.user_factor in {None, -1} else part(self.deserved, self.user_factor)


class Site:
    """`flavour` is `any`; `fifo`, for one queue that backfills by estimate; or `one-core`."""

    def __init__(self, flavour: str, number: int) -> None:
        dice = self._dice = random.Random(f"{flavour} {number}")
        self.flavour = flavour
        self.nodes = self._draw_nodes()
        self.total = total(node.size for node in self.nodes)
        self.queues: list[Queue] = []
        self.settings: dict[str, str] = {}
        root = Queue("root", None, self.total)
        layout = dice.choice(LAYOUTS) if flavour == "any" else LAYOUTS[0]
        is_volcano = dice.random() < 0.5
        self.file = (
            self._volcano_file(root, layout) if is_volcano else self._yarn_file(root, layout)
        )
        self.leaves = [queue for queue in self.queues if not queue.children]
        self.backfill = flavour != "any" or dice.random() < 0.6
        self.history = flavour == "any" and dice.random() < 0.25
        self.preempts = flavour == "any" and dice.random() < 0.12
        self._draw_settings(is_volcano)
        if places := choices.stream(f"site {flavour} {number}", 0.6):
            self.settings |= places.placements([queue.path for queue in self.queues])
        self.config = load_config(self.file, overrides=self.settings)

    def _draw_nodes(self) -> list[Node]:
        dice = self._dice
        if self.flavour == "one-core":
            return [Node(f"n-{n}", (1, 1, 0)) for n in range(dice.randint(3, 8))]
        gpus = dice.choice([(0,), (0, 2, 4), (2, 4)])
        sizes = [
            (dice.choice([3, 4, 6]), dice.choice([4, 6, 8]), dice.choice(gpus))
            for _ in range(dice.randint(2, 4))
        ]
        alike = dice.random() < 0.4
        return [Node(f"n-{n}", sizes[0] if alike else size) for n, size in enumerate(sizes)]

    def _add(self, name: str, parent: Queue, deserved: Amount, **rest) -> Queue:
        queue = Queue(name, parent, deserved, **rest)
        parent.children.append(queue)
        self.queues.append(queue)
        return queue

    def _yarn_file(self, root: Queue, layout: dict) -> dict:
        step = self._dice.choice([0, 1])
        return {
            "resource-calculator": "dominant",
            "minimum-allocation": {"memory": 1024 * step, "vcores": step},
            "maximum-allocation": {"memory": "64Gi", "vcores": 64},
            "max-application-priority": 10,
            "queues": self._yarn_queues(root, layout, 1.0),
        }

    def _yarn_queues(self, parent: Queue, layout: dict, most: float) -> dict:
        dice, specs = self._dice, {}
        for name, percent in zip(layout, dice.choice(SPLITS[len(layout)]), strict=True):
            share = parent.share * percent / 100
            queue = self._add(name, parent, part(self.total, share), share=share)
            spec = specs[name] = {"capacity": percent}
            maximum = max(percent, dice.choice([50, 75, 100, 100]))
            if maximum < 100:
                spec["maximum-capacity"] = maximum
                queue.maximum = part(self.total, most * maximum / 100)
            if layout[name]:
                spec["queues"] = self._yarn_queues(queue, layout[name], most * maximum / 100)
            elif self.flavour == "one-core":
                spec["user-limit-factor"] = queue.user_factor = -1
            else:
                spec["user-limit-factor"] = queue.user_factor = dice.choice([1, 1, 2, 4, -1])
                queue.user_percent = dice.choice([100, 100, 50, 25])
                spec["minimum-user-limit-percent"] = queue.user_percent
                spec["maximum-am-resource-percent"] = queue.am_percent = dice.choice([0.1, 0.5, 1])
        return specs

    def _volcano_file(self, root: Queue, layout: dict) -> dict:
        by_weight = self.flavour != "any" or self._dice.random() < 0.5
        items = self._volcano_queues(root, layout, self.total, by_weight)
        return {"apiVersion": "v1", "kind": "List", "items": items}

    def _volcano_queues(self, parent: Queue, layout: dict, most: Amount, by_weight: bool) -> list:
        dice, items = self._dice, []
        for name, percent in zip(layout, dice.choice(SPLITS[len(layout)]), strict=True):
            maximum = self._some_of(most, 0 if self.flavour == "one-core" else 0.25, 0.4)
            own_most = least(most, maximum)
            if by_weight:
                deserved = least(part(parent.deserved, percent / 100), own_most)
                spec = {"weight": percent // 25}
            else:
                deserved = self._some_of(least(own_most, parent.deserved), 0.6, 0)
                deserved = (1, *deserved[1:]) if deserved == NO_LIMIT else deserved
                spec = {"deserved": written(deserved)}
            queue = self._add(
                name, parent, deserved, maximum=maximum, deserved_is_fixed=not by_weight
            )
            spec |= {"parent": parent.name, "capability": written(maximum)}
            head = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
            items.append(head | {"metadata": {"name": name}, "spec": spec})
            if layout[name]:
                items += self._volcano_queues(queue, layout[name], own_most, by_weight)
        return items

    def _some_of(self, most: Amount, chance: float, at_least: float) -> Amount:
        dice = self._dice
        return tuple(
            dice.randint(max(1, int(n * at_least)), n)
            if n and dice.random() < chance
            else UNLIMITED
            for n in most
        )

    def _draw_settings(self, is_volcano: bool) -> None:
        dice, settings = self._dice, self.settings
        settings["backfill"] = str(self.backfill).lower()
        if self.history:
            settings["expected-run-time"] = "history"
        if self.preempts:
            settings["preemption.policy"] = "reclaim"
        elif is_volcano:
            settings["monitor.enable"] = "false"
        if self.flavour != "one-core" and self.backfill and dice.random() < 0.3:
            settings["backfill-order"] = "shortest-first"
        for queue in self.queues if self.flavour == "any" else []:
            if queue.children and dice.random() < 0.8:
                continue
            queue.ordering = "fair-share" if queue.children else dice.choice(ORDERINGS)
            settings[f"{queue.path}.ordering-policy"] = queue.ordering
            if queue.ordering in {"fair-share", "smallest-first"}:
                settings[f"{queue.path}.promote-after"] = f"{PROMOTE_AFTER}s"
            if queue.ordering == "fair-share":
                settings[f"{queue.path}.usage-half-life"] = dice.choice(["20s", "1h"])


@cache
def site(flavour: str, number: int) -> Site:
    return Site(flavour, number)
