"""Writes calls blind: it knows what it asked for, and never what the scheduler answered.

It steers clear of the calls that are known to break Hadoop's bookkeeping, as far as it can tell.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tests.oracle.generator.configuration import Configuration
from tests.oracle.generator.tree import Queue
from tests.oracle.generator.world import APPLICATION_NAMES, GROUPS, Node, World

CALLS_BETWEEN_CHECKPOINTS = 20


@dataclass(eq=False)
class Application:
    name: str
    queue: Queue  # Where it was sent. A mapping or a refusal may have decided otherwise.
    been_in: list[Queue]  # A move to the queue that it is in would break Hadoop.
    submission: dict[str, object]
    requests: int = 0
    movable: bool = False  # Its leaf is known, and it asks for nothing that needs a reservation.
    reprioritised: bool = False


class Script:
    """Each public method is one thing that can happen in a cluster, and appends its calls."""

    def __init__(self, world: World, configuration: Configuration) -> None:
        self.calls: list[dict[str, Any]] = []
        self.length = 0.0  # in calls, where a node's count for less in a larger cluster
        self.live: list[Application] = []
        self._world = world
        self._dice = world.dice
        self._configuration = configuration
        self._submitted = 0
        self._now = 0
        self._checked_at = 0.0
        # Work goes to a few queues, so that their users and applications compete.
        leaves = sorted(configuration.root.leaves(), key=self._appeal, reverse=True)
        self.busy = leaves[: self._dice.randint(2, 4)]
        self.busy += [queue for queue in configuration.root.walk() if queue.auto]
        self._managed_share = self._dice.pick(0.2, 0.5, 0.8, 1)

    def emit(self, call: str, **fields: object) -> None:
        present = {name: value for name, value in fields.items() if value is not None}
        self.calls.append({"call": call, **present})
        self.length += 1 / self._world.scale if call in ("add_node", "heartbeat") else 1
        if self.length - self._checked_at >= CALLS_BETWEEN_CHECKPOINTS:
            self._checked_at = self.length
            self.calls.append({"call": "checkpoint"})

    # Nodes

    def register(self, node: Node) -> None:
        partition = node.partition or None
        self.emit(
            "add_node", node=node.name, resources=node.size, rack=node.rack, partition=partition
        )

    def heartbeats(self) -> None:
        for node in self._dice.some(self._world.nodes, 1, 6 * self._world.scale):
            self.emit("heartbeat", node=node.name)

    def sweep(self) -> None:
        for node in self._world.nodes:
            self.emit("heartbeat", node=node.name)

    def change_nodes(self) -> None:
        world = self._world
        node = self._dice.choice(world.nodes)
        change = self._dice.pick("add", "resize", "remove")
        if change == "resize":
            node.size = world.node_size()
            self.emit("resize_node", node=node.name, resources=node.size)
        elif change == "remove" and len(world.nodes) > 1:
            world.nodes.remove(node)
            self.emit("remove_node", node=node.name)
        else:
            self.register(world.add_node(self._dice.pick("", *world.partitions)))

    # Arrivals

    def submit(self, queue: Queue | None = None, *, greedy: bool = False) -> None:
        """Submit an application, give its AM a chance to start, and ask for its first tasks."""
        world, dice = self._world, self._dice
        app = self._new_application(queue or dice.choice(self.busy))
        managed = dice.chance(self._managed_share / 2 if greedy else self._managed_share)
        if self._configuration.weighs_by_size():
            managed = True  # Tasks that it has or wants would let it slip past the AM limits.
        elif world.uses("moves", 0.6) and app.queue.is_leaf and not self._is_mapped():
            app.movable, app.submission["queue"] = True, app.queue.path
        if world.has("mappings"):
            app.submission["name"] = dice.choice(APPLICATION_NAMES)
        self.emit(
            "submit",
            **app.submission,
            am=(world.minimum if app.movable else world.am_size()) if managed else None,
            am_partition=self._partition(app, 0.25) if managed else None,
            lifetime=dice.pick(30, 1000, 10000) if world.uses("lifetimes", 0.6) else None,
        )
        if managed:
            self.heartbeats()
        for _ in range(2 if greedy else 1):
            self.request(app, greedy=greedy)

    def recover(self) -> None:
        """A node registers late, with the containers that an application had on it."""
        world, dice = self._world, self._dice
        app = self._new_application(dice.choice(self.busy))
        node = world.add_node(self._partition(app, 0.3) or "")
        self.register(node)
        am = dict(world.minimum) if dice.chance(0.8) else None
        containers = [{"node": node.name, "resources": am, "am": True}] if am else []
        room = min(node.size[name] // least for name, least in world.minimum.items())
        task = {"node": node.name, "resources": world.minimum, "am": False}
        containers += [task] * dice.randint(0, min(room - 1, 4))
        self.emit(
            "recover",
            **app.submission,
            am=am,
            am_partition=node.partition if am and node.partition else None,
            containers=containers,
        )

    # Running applications

    def request(self, app: Application | None = None, *, greedy: bool = False) -> None:
        dice = self._dice
        app = app or dice.choice(self.live)
        count = dice.randint(15, 60) if greedy else dice.pick(1, 2, 3, 4, 6, 10, 25)
        count *= self._world.scale if greedy else dice.randint(1, self._world.scale)
        self.emit(
            "request",
            app=app.name,
            request=app.requests,
            priority=dice.pick(1, 1, 2, 5),
            resources=self._world.minimum if app.movable else self._world.container_size(),
            count=count,
            partition=self._partition(app, 0.45),
            **(self._locality(count) if self._world.uses("locality", 0.65) else {}),
        )
        app.requests += 1

    def change_request(self) -> None:
        app = self._dice.choice(self.live)
        request = self._dice.randrange(max(app.requests, 1))
        count = self._dice.pick(0, 0, 1, 3, 12)
        self.emit("change_request", app=app.name, request=request, count=count)

    def release(self) -> None:
        # The oldest applications are the likeliest to hold containers.
        app = self._dice.choice(self.live[: self._dice.randint(1, len(self.live))])
        for _ in range(self._dice.pick(1, 1, 2, 3)):
            self.emit("release", app=app.name, nth=self._dice.randrange(12))

    def finish(self, app: Application | None = None) -> None:
        runnable = self._runnable()
        app = app or self._dice.choice(runnable[: self._dice.randint(1, len(runnable))])
        self.live.remove(app)
        self.emit("finish", app=app.name)

    def retry(self) -> None:
        app = self._dice.choice(self._runnable())
        if app.reprioritised:  # Hadoop would go back to the first priority.
            return
        counted = self._world.has("max-parallel-apps") or self._world.has("max-applications")
        keep = not counted and self._dice.chance(0.5)
        if keep:  # Hadoop would forget what a user holds, if this were their only application.
            company = self._new_application(app.queue)
            company.submission = app.submission | {"app": company.name}
            self.emit("submit", **company.submission, am=self._world.minimum)
        self.emit("retry", app=app.name, keep_containers=keep)
        self.live.remove(app)
        self.live.append(app)
        self.heartbeats()
        self.request(app)

    def move(self) -> None:
        app = self._dice.choice([app for app in self.live if app.movable] or self.live)
        leaves = self.busy + self._configuration.root.leaves()
        targets = [queue for queue in leaves if queue.is_leaf and queue not in app.been_in]
        if app.movable and targets:
            app.queue = self._dice.choice(targets)
            app.been_in.append(app.queue)
            app.submission["queue"] = app.queue.path
            mistaken = self._world.uses("mistakes", 0.1)
            self.emit("move", app=app.name, queue="nowhere" if mistaken else app.queue.path)

    def set_priority(self) -> None:
        app = self._dice.choice(self._runnable())
        if not app.reprioritised:  # Hadoop would compare the new priority with the first.
            app.reprioritised = True
            self.emit("set_priority", app=app.name, priority=self._dice.randint(0, 6))

    def blacklist(self) -> None:
        nodes = self._world.nodes
        places = [node.name for node in nodes] + [self._dice.choice(nodes).rack]
        self.emit(
            "blacklist",
            app=self._dice.choice(self.live).name,
            add=self._dice.some(places, 0, 2),
            remove=self._dice.some(places, 0, 2),
        )

    # The operator and the monitors

    def reload(self) -> None:
        configuration, dice = self._configuration, self._dice
        if dice.chance(0.15):
            # Hadoop undoes a bad reload by reloading the old file, which reorders tied queues.
            # capsched changes nothing. So the operator puts the good file back, for both.
            self.calls.append({"call": "reload", "properties": configuration.spoiled()})
        elif (removable := configuration.removable_leaves()) and dice.chance(0.7):
            self._drain_and_remove(dice.choice(removable))
        elif dice.chance(0.2):
            self.busy.append(configuration.add_leaf())
        else:
            dice.pick(
                configuration.reshare, configuration.change_limits, configuration.stop_or_start
            )()
        self.emit("reload", properties=configuration.properties())

    def expire_queues(self) -> None:
        self.emit("expire_queues")

    def manage_queues(self) -> None:
        self.emit("manage_queues")

    def monitor(self) -> None:
        for _ in range(self._dice.pick(1, 1, 2)):
            self._now += self._dice.pick(500, 3000, 3000, 3000, 6000, 15000)
            self.emit("monitor", now=self._now)

    def _appeal(self, leaf: Queue) -> float:
        """Larger queues are likelier to be busy, and one with no guarantee still may be."""
        guarantee = leaf.guarantees.get("", {}).get("memory", 0)
        return (guarantee / self._world.total("")["memory"] + 0.1) * self._dice.random()

    def _drain_and_remove(self, leaf: Queue) -> None:
        for app in [app for app in self.live if app.queue is leaf]:
            self.finish(app)
        self._configuration.remove(leaf)
        self.busy = [q for q in self.busy if q is not leaf] or self._configuration.root.leaves()

    def _runnable(self) -> list[Application]:
        """Hadoop miscounts if one that max-parallel-apps holds back ends. The oldest seldom is."""
        return self.live[:1] if self._world.has("max-parallel-apps") else self.live

    def _is_mapped(self) -> bool:
        return self._world.has("mappings") or self._world.has("auto-v1")

    def _new_application(self, queue: Queue) -> Application:
        self._submitted += 1
        name = f"a{self._submitted}"
        self.live.append(Application(name, queue, [queue], self._submission(name, queue)))
        return self.live[-1]

    def _submission(self, name: str, queue: Queue) -> dict[str, object]:
        world = self._world
        user = self._dice.pick(*world.users)
        return {
            "app": name,
            "user": user,
            "groups": world.users[user],
            "queue": self._queue_name(queue, user),
            "priority": self._dice.randint(0, 6) if world.uses("priorities", 0.7) else None,
        }

    def _queue_name(self, queue: Queue, user: str) -> str | None:
        """What a user would type to reach a queue. None leaves the choice to the mappings."""
        world, dice = self._world, self._dice
        if world.uses("mistakes", 0.06):
            return dice.pick("nowhere", "root", "root.nowhere", None)
        if world.uses("mappings", 0.4):
            return None
        if queue.auto == "v1":
            return None if world.preemption else dice.pick(None, None, None, user)
        if queue.auto == "v2":
            below = dice.pick(user, user, "auto", f"{dice.choice(GROUPS)}.{user}", "a.b.c")
            return f"{queue.path}.{below}"
        return queue.name if dice.chance(0.35) else queue.path

    def _partition(self, app: Application, probability: float) -> str | None:
        world, dice = self._world, self._dice
        labels = list(world.partitions) if world.uses("mistakes", 0.2) else app.queue.labels
        return dice.pick(*labels, *labels, "") if labels and dice.chance(probability) else None

    def _locality(self, count: int) -> dict[str, object]:
        dice = self._dice
        nodes: dict[str, int] = {}
        racks: Counter[str] = Counter()
        for node in dice.some(self._world.nodes, 0, 3):
            nodes[node.name] = dice.randint(1, count)
            racks[node.rack] += nodes[node.name]
        if not nodes or dice.chance(0.15):
            racks[dice.choice(self._world.nodes).rack] += dice.randint(1, count)
        return {
            "nodes": nodes,
            "racks": {rack: min(wanted, count) for rack, wanted in racks.items()},
            "relax_locality": dice.chance(0.8),
        }
