"""Small seeded clusters for the reclaim promises, with their own record of what runs."""

from __future__ import annotations

import operator
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce

from capsched import CapacityScheduler, Resource, load_config
from tests.amounts import Amount, part, plus
from tests.placement import choices
from tests.placement.whereabouts import Selector, Whereabouts

RESOURCES = ("cpu", "gpu", "fpga")
TREES = 2000
MOST_CONTAINERS = 9
AM: Amount = (1, 0, 0)
CHANCES = {
    "ams": 0.35,
    "priorities": 0.45,
    "minimum-run-time": 0.25,
    "by-priority": 0.25,
    "between-users": 0.25,
}


@cache
def as_resource(amount: Amount) -> Resource:
    return Resource(dict(zip(RESOURCES, amount, strict=True)))


def as_amount(named: dict[str, int], left_out: int = 0) -> Amount:
    return tuple(named.get(name, left_out) for name in RESOURCES)


@dataclass(eq=False)
class Queue:
    name: str
    parent: Queue | None
    deserved: dict[str, int] = field(default_factory=dict)
    capability: dict[str, int] = field(default_factory=dict)
    guarantee: dict[str, int] = field(default_factory=dict)
    reclaimable: bool = True
    priority: int = 0
    minimum_run_time: int = 0
    children: list[Queue] = field(default_factory=list)

    @cached_property
    def lineage(self) -> list[Queue]:
        return [self, *(self.parent.lineage if self.parent else [])]

    @property
    def path(self) -> str:
        return ".".join(queue.name for queue in reversed(self.lineage))

    def walk(self) -> list[Queue]:
        return [self, *(below for child in self.children for below in child.walk())]

    def manifest(self) -> dict:
        spec = {
            "parent": self.parent.name,
            "deserved": self.deserved,
            "capability": self.capability,
            "guarantee": {"resource": self.guarantee},
            "reclaimable": self.reclaimable,
            "priority": self.priority,
        }
        head = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
        return head | {"metadata": {"name": self.name}, "spec": spec}


class Tree:
    """Queues and up to three nodes. A `plain` one has none of the features."""

    def __init__(self, number: int, plain: bool) -> None:
        dice = self.dice = random.Random(number)
        nodes = [
            +Counter(cpu=dice.randint(3, 8), gpu=dice.randint(0, 4), fpga=dice.randint(0, 1))
            for _ in range(dice.randint(1, 3))
        ]
        total = sum(nodes, Counter())
        self.nodes = {f"n{n}": as_amount(size) for n, size in enumerate(nodes)}
        self.total = as_amount(total)
        self.root = Queue("root", None, deserved=dict(total))
        self._grow(self.root, total, dice.randint(1, 3))
        self.queues = self.root.walk()[1:]
        self.leaves = {queue.name: queue for queue in self.queues if not queue.children}
        self.owner: Queue | None = None
        self.features: set[str] = set()
        self.settings: dict[str, str] = {}
        if not plain:
            self._add_features(random.Random(f"features {number}"))
            if places := choices.stream(f"tree {number}"):
                self.settings |= places.placements([queue.path for queue in self.queues])
        self.claims_in_a_leaf = bool(self.features & {"by-priority", "between-users"})

    def _add_features(self, dice: random.Random) -> None:
        self.features = {name for name, chance in CHANCES.items() if dice.random() < chance}
        for name in sorted(self.features & {"by-priority", "between-users"}):
            self.settings[f"preemption.{name}"] = "true"
        if dice.random() < 0.7:
            self._favour(dice.choice(list(self.leaves.values())))
        for leaf in self.leaves.values():
            if "priorities" in self.features:
                leaf.priority = dice.choice([0, 1, 5])
            if "minimum-run-time" in self.features and dice.random() < 0.7:
                leaf.minimum_run_time = dice.choice([40, 100, 400])
                self.settings[f"{leaf.path}.minimum-run-time"] = f"{leaf.minimum_run_time}s"

    def _favour(self, owner: Queue) -> None:
        """One leaf deserves all that it may have and the rest little, so that claims succeed."""
        self.owner = owner
        for queue in self.queues:
            if queue in owner.lineage:
                most = [Counter({**self.root.deserved, **q.capability}) for q in queue.lineage]
                least = reduce(operator.and_, most)
                queue.deserved = dict(least | Counter(queue.guarantee))
            else:
                queue.deserved = {n: queue.guarantee.get(n, 1) for n in queue.deserved}

    def _grow(self, parent: Queue, most: Counter, depth: int) -> None:
        dice = self.dice
        for number in range(dice.randint(2, 3)):
            queue = Queue(f"{parent.name}-{number}", parent, reclaimable=dice.random() > 0.1)
            parent.children.append(queue)
            for name in RESOURCES:
                # The first child states an amount, so that weights do not come into it.
                if most[name] and (dice.random() < 0.55 or (number, name) == (0, "cpu")):
                    queue.deserved[name] = dice.randint(1, most[name])
                if most[name] and dice.random() < 0.15:
                    queue.capability[name] = dice.randint(queue.deserved.get(name, 1), most[name])
                if name in queue.deserved and dice.random() < 0.08:
                    queue.guarantee[name] = 1
            if depth > 1 and dice.random() < 0.4:
                self._grow(queue, Counter({**most, **queue.capability}), depth - 1)
        if parent.parent is not None:
            below = sum((Counter(child.guarantee) for child in parent.children), Counter())
            for name, amount in below.items():
                parent.guarantee[name] = max(amount, parent.guarantee.get(name, 0))
                parent.deserved[name] = max(amount, parent.deserved.get(name, 0))
                if name in parent.capability:
                    parent.capability[name] = max(parent.capability[name], parent.deserved[name])

    @cached_property
    def file(self) -> dict:
        items = [queue.manifest() for queue in self.queues]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    @cached_property
    def config(self):
        return load_config(self.file, overrides=self.settings)

    @cached_property
    def user_limits(self) -> dict[str, str]:
        return {f"{leaf.path}.user-limit-factor": "1" for leaf in self.leaves.values()}

    @cached_property
    def config_with_user_limits(self):
        return load_config(self.file, overrides=self.settings | self.user_limits)


pooled_tree = cache(Tree)


@dataclass(eq=False)
class Job:
    name: str
    leaf: Queue
    user: str
    priority: int
    min_member: int
    am: Amount | None
    tasks: list[Amount]
    selectors: list[Selector | None]  # one for each task
    topology: dict[str, str]
    app: object = field(default=None, repr=False)
    requests: list = field(default_factory=list, repr=False)

    @property
    def together(self) -> str | None:
        return self.topology.get("together")

    def __str__(self) -> str:
        return (
            f"{self.name} of {self.user} in {self.leaf.name}: priority {self.priority}, "
            f"min-member {self.min_member}, AM {self.am}, tasks {self.tasks}"
            + (f", selectors {self.selectors}" if any(self.selectors) else "")
            + (f", {self.topology}" if self.topology else "")
        )


@dataclass(eq=False)
class Held:
    """A running container."""

    job: Job
    node: str
    size: Amount
    is_am: bool
    started: float

    def __str__(self) -> str:
        return f"{self.job.name}'s {'AM' if self.is_am else 'task'} {self.size} on {self.node}"


class Record:
    """A scheduler, with what it has started and not evicted. `places` draws labels and wishes."""

    def __init__(self, scheduler, nodes: dict[str, Amount], as_resource: Callable, places) -> None:
        self.scheduler, self._as_resource, self._places = scheduler, as_resource, places
        self.nodes, self.where = nodes, Whereabouts()
        self.is_occupied = False  # from then on, jobs come to claim
        self.objections: list[tuple[str, str]] = []  # to where tasks started
        self._selectors: dict[object, Selector | None] = {}  # by request
        self.jobs: dict[str, Job] = {}
        self.running: dict[object, Held] = {}
        self.log: list[tuple[float, str, object]] = [(0, "nodes", nodes)]
        self._amounts: dict[Resource, Amount] = {}
        for name, size in nodes.items():
            place = {"rack": places.rack(), "labels": places.labels()} if places else {}
            scheduler.add_node(name, as_resource(size), **place)
            self.where.add_node(name, **place)
            self.log += [(0, name, place)] if place else []

    def perhaps_relabel(self) -> None:
        if self._places and self._places.chance(0.3):
            node = self._places.dice.choice(list(self.where.labels))
            labels = self.where.labels[node] = self._places.labels()
            self.scheduler.set_node_labels(node, labels)
            self.log.append((self.scheduler.now, f"relabelled {node}", labels))

    def _wishes(self, tasks: int, claims: bool) -> tuple[list[Selector | None], dict[str, str]]:
        places = self._places
        if places is None:
            return [None] * tasks, {}
        if claims and places.chance(0.7):
            labels = places.dice.choice(list(self.where.labels.values()))
            selector, topology = places.confinement(labels)
            return [selector] * tasks, topology
        if not claims and places.chance(0.5):  # else little would run, and little be claimed
            return [None] * tasks, {}
        usual = places.selector()
        selectors = [usual if places.chance(0.8) else places.selector() for _ in range(tasks)]
        return selectors, places.topology()

    def submit(self, leaf, tasks, *, min_member=0, am=None, user="u", priority=0) -> Job:
        wishes = self._wishes(len(tasks), self.is_occupied)
        job = Job(f"job{len(self.jobs)}", leaf, user, priority, min_member, am, tasks, *wishes)
        self.jobs[job.name] = job
        job.app = self.scheduler.submit_application(
            name=job.name,
            user=user,
            queue=leaf.name,
            priority=priority,
            min_member=min_member,
            am=am and self._as_resource(am),
            **job.topology,
        )
        self._amounts |= {self._as_resource(size): size for size in [*tasks, am] if size}
        self._ask(job)
        self.log.append((self.scheduler.now, "submitted", job))
        return job

    def _ask(self, job: Job) -> None:
        job.requests = [
            job.app.request(self._as_resource(size), selector=selector)
            for size, selector in zip(job.tasks, job.selectors, strict=True)
        ]
        self._selectors.update(zip(job.requests, job.selectors, strict=True))

    def held_by(self, job: Job) -> list[Held]:
        return [held for held in self.running.values() if held.job is job]

    def schedule(self) -> None:
        now = self.scheduler.now
        for container in self.scheduler.schedule():
            job, size = self.jobs[container.application.name], self._amounts[container.resource]
            held = self.running[container.id] = Held(
                job, container.node, size, container.is_am, now
            )
            self.log.append((now, "started", held))
            if not held.is_am:
                where, selector = self.where, self._selectors[container.request]
                self.objections += where.objections(job.name, held.node, selector, job.together)
                where.started(job.name, container.id, held.node, job.together)

    def advance(self, now: float) -> list[Held]:
        """Returns the victims, which at once ask again, as their owners would."""
        containers = self.scheduler.advance(now)
        victims = [self.running.pop(container.id) for container in containers]
        self.log += [(now, "evicted", held) for held in victims]
        leaderless = [held.job for held in victims if held.is_am]
        for container, held in zip(containers, victims, strict=True):
            self.where.ended(held.job.name, container.id)
            if held.job not in leaderless:
                container.request.update(container.request.pending + 1)
        for job in leaderless:
            self.scheduler.retry_application(job.app)
            self._ask(job)
        return victims

    def story(self):
        for now, what, subject in self.log:
            yield f"at {now:g} {what}: {subject}"


def _with_some_halved(nodes: dict[str, Amount], places) -> dict[str, Amount]:
    """Domains need more nodes, and the queues were drawn for this total."""
    halved = dict(nodes)
    for name, size in nodes.items():
        if size[0] >= 5 and places.chance(0.6):
            halved[f"{name}b"] = part(size, 0.5)
            halved[name] = plus(size, halved[f"{name}b"], -1)
    return halved


class Case(Record):
    """A tree from the pool, and up to nine containers that were there first."""

    def __init__(self, seed: int, make=CapacityScheduler, *, plain=False, user_limits=False):
        if plain:
            self.tree = Tree(seed, plain)
            self.dice = self.tree.dice
        else:
            self.dice = random.Random(f"work {seed}")
            self.tree = pooled_tree(self.dice.randrange(TREES), plain)
        tree = self.tree
        self.settings = tree.settings | (tree.user_limits if user_limits else {})
        config = tree.config_with_user_limits if user_limits else tree.config
        places = None if plain else choices.stream(f"claims {seed}")
        nodes = _with_some_halved(tree.nodes, places) if places else tree.nodes
        super().__init__(make(config), nodes, as_resource, places)
        self._occupy()
        self.is_occupied = True
        self.perhaps_relabel()

    def size(self) -> Amount:
        dice = self.dice
        return dice.randint(1, 3), dice.choice([0, 0, 1, 1, 2]), int(dice.random() < 0.1)

    def sizes(self, count: int) -> list[Amount]:
        size = self.size()
        return [size if self.dice.random() < 0.6 else self.size() for _ in range(count)]

    def owner(self) -> dict:
        features, owner = self.tree.features, {}
        if self.tree.claims_in_a_leaf:
            owner["user"] = self.dice.choice("uvw")
        if features & {"priorities", "by-priority"}:
            owner["priority"] = self.dice.choice([0, 1, 2, 3])
        return owner

    def am(self) -> Amount | None:
        return AM if "ams" in self.tree.features and self.dice.random() < 0.6 else None

    def _occupy(self) -> None:
        """Start what fits and withdraw the rest, so that only what comes later waits."""
        dice, leaves = self.dice, self.tree.leaves
        self.busy = dice.sample(sorted(leaves), dice.randint(1, len(leaves) - 1))
        self.idle = sorted(set(leaves) - set(self.busy))
        if owner := self.tree.owner:
            self.busy, self.idle = sorted(set(leaves) - {owner.name}), [owner.name]
        for _ in range(8):
            tasks, am = dice.randint(1, 4), self.am()
            if len(self.running) + tasks + bool(am) <= MOST_CONTAINERS:
                leaf = leaves[dice.choice(self.busy)]
                least = dice.choice([0, 0, 1, min(2, tasks), tasks])
                job = self.submit(leaf, self.sizes(tasks), min_member=least, am=am, **self.owner())
                self.schedule()
                for request in job.requests:
                    request.update(0)
                if not self.held_by(job):
                    self.scheduler.finish_application(job.app)
                self.advance(self.scheduler.now + dice.randint(1, 50))
