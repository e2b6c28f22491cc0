"""The call sequences that the benchmark gives to both schedulers, in the oracle's format.

A script is recorded while capsched plays it, so that it only releases containers that exist.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

from tests.oracle.player import Player

Json = dict[str, Any]

PREFIX = "yarn.scheduler.capacity."
DOMINANT = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
SLOT = {"memory": 1024, "vcores": 1}


def tree(*fan_out: int, **leaf_settings: object) -> tuple[dict[str, str], list[str]]:
    """Properties for a tree of equal queues, and its leaves."""
    properties = {f"{PREFIX}maximum-applications": "10000000"}
    level = ["root"]
    for width in fan_out:
        names = [f"q{n}" for n in range(width)]
        properties |= {f"{PREFIX}{path}.queues": ",".join(names) for path in level}
        level = [f"{path}.{name}" for path in level for name in names]
        properties |= {f"{PREFIX}{path}.capacity": f"{100 / width}" for path in level}
    for leaf, (key, value) in itertools.product(level, leaf_settings.items()):
        properties[f"{PREFIX}{leaf}.{key.replace('_', '-')}"] = str(value)
    return properties, level


class Recording:
    def __init__(self, properties: dict[str, str]) -> None:
        self.scenario: Json = {"properties": properties, "calls": []}
        self.dice = random.Random(1)
        self.nodes: list[str] = []
        self.live: list[str] = []
        self.tasks: dict[str, list[tuple[int, str]]] = {}  # (grant, node), oldest first
        self.wishes: dict[str, tuple[Json, int]] = {}  # to ask for once the AM runs
        self.granted = 0
        self._player = Player(self.scenario)
        self._turn: Iterator[str] = iter(())

    def call(self, name: str, **fields: object) -> Json:
        call = {"call": name, **fields}
        self.scenario["calls"].append(call)
        return {} if name == "start_clock" else self._player.perform(call)

    def add_nodes(self, count: int, resources: Json) -> None:
        self.nodes = [f"n{n}" for n in range(count)]
        self._turn = itertools.cycle(self.nodes)
        for node in self.nodes:
            self.call("add_node", node=node, resources=resources)

    def submit(self, queue: str, user: str, size: Json, count: int) -> None:
        app = f"a{len(self.tasks)}"
        self.call("submit", app=app, user=user, queue=queue, am=SLOT)
        self.live.append(app)
        self.tasks[app] = []
        self.wishes[app] = size, count

    def heartbeat(self, node: str | None = None) -> bool:
        node = node or next(self._turn)
        grants = self.call("heartbeat", node=node).get("allocated", [])
        for container, _, request in grants:
            app = container.partition("/")[0]
            if request == "am":
                size, count = self.wishes.pop(app)
                self.call("request", app=app, request=0, priority=1, resources=size, count=count)
            else:
                self.tasks[app].append((self.granted, node))
            self.granted += 1
        return bool(grants)

    def fill(self) -> None:
        """Heartbeats in turn until a whole round of them places nothing."""
        idle = 0
        while idle < len(self.nodes):
            idle = 0 if self.heartbeat() else idle + 1

    def release(self) -> str | None:
        """End the oldest task of some application. Returns its node."""
        app = self.dice.choice(self.live)
        if not self.tasks[app]:
            return None
        grant, node = self.tasks[app].pop(0)
        self.call("release", app=app, nth=0, grant=grant)
        return node

    def churn(self, steps: int, arrive: Callable[[], None]) -> None:
        """Each step is a heartbeat, after a release only if the application drawn has a task.

        Every 200 steps an application ends, each of its tasks' nodes reports, and another arrives.
        """
        for step in range(steps):
            self.heartbeat(self.release())
            if step % 200 == 0:
                app = self.live.pop(self.dice.randrange(len(self.live)))
                self.call("finish", app=app)
                arrive()
                for _, node in self.tasks[app]:
                    self.heartbeat(node)


def _cluster_of_1000(sizes: list[Json], node: Json, count: int, extra: Json, **settings: object):
    properties, leaves = tree(4, 5, 5, user_limit_factor=4, **settings)
    script = Recording(properties | extra)
    script.add_nodes(1000, node)
    queues = itertools.cycle(leaves)

    def arrive() -> None:
        user = f"u{script.dice.randrange(200)}"
        script.submit(next(queues), user, script.dice.choice(sizes), count)

    return script, arrive


def fill() -> Json:
    script, arrive = _cluster_of_1000([SLOT], {"memory": 102400, "vcores": 100}, 99, {})
    script.call("start_clock")
    for _ in range(1000):
        arrive()
    script.fill()
    return script.scenario


def _churn(script: Recording, arrive: Callable[[], None], applications: int, steps: int) -> Json:
    for _ in range(applications):
        arrive()
    script.fill()
    script.call("start_clock")
    script.churn(steps, arrive)
    return script.scenario


def churn(policy: str) -> Json:
    node = {"memory": 102400, "vcores": 100}
    script, arrive = _cluster_of_1000([SLOT], node, 200, {}, ordering_policy=policy)
    return _churn(script, arrive, 1000, 50_000)


def dominant() -> Json:
    sizes = [
        SLOT,
        {"memory": 2048, "vcores": 1, "disk": 10},
        {"memory": 1024, "vcores": 2, "disk": 5},
        {"memory": 4096, "vcores": 2, "gpu": 1, "disk": 20},
    ]
    node = {"memory": 204800, "vcores": 150, "gpu": 32, "disk": 1000}
    extra = {f"{PREFIX}resource-calculator": DOMINANT, "yarn.resource-types": "gpu,disk"}
    return _churn(*_cluster_of_1000(sizes, node, 200, extra), 1000, 50_000)


def blocked() -> Json:
    """Fifty users a leaf, each held to 1% of it and to five AMs. Half of the cluster stays idle.

    Few applications have a task to release, so most steps are heartbeats that can start nothing.
    """
    properties, leaves = tree(10, user_limit_factor=0.01, maximum_am_resource_percent=0.049)
    script = Recording(properties)
    script.add_nodes(1000, {"memory": 102400, "vcores": 100})
    users = itertools.cycle(range(500))

    def arrive() -> None:
        user = next(users)
        script.submit(leaves[user % 10], f"u{user}", SLOT, 200)

    return _churn(script, arrive, 5000, 10_000)


def wide() -> Json:
    """The nodes register before the queues exist, or Hadoop would take minutes to set up."""
    properties, leaves = tree(10, 10, 20, user_limit_factor=4)
    script = Recording(tree(1, 1, 1)[0])
    script.add_nodes(10_000, {"memory": 10240, "vcores": 10})
    script.call("reload", properties=properties)
    script.call("start_clock")
    for number, leaf in enumerate(leaves * 2):
        script.submit(leaf, f"u{number % 1000}", SLOT, 24)
    script.fill()
    return script.scenario


def preempt() -> Json:
    """Half the queues fill the cluster, the others arrive, and the monitor runs 60 rounds."""
    properties, leaves = tree(4, 5, 5, user_limit_factor=4)
    script = Recording(properties | {"yarn.resourcemanager.scheduler.monitor.enable": "true"})
    script.add_nodes(1000, {"memory": 102400, "vcores": 100})
    for number, leaf in enumerate(leaves[::2] * 10):
        script.submit(leaf, f"u{number % 200}", SLOT, 199)
    script.fill()
    for number, leaf in enumerate(leaves[1::2] * 10):
        script.submit(leaf, f"u{number % 200}", SLOT, 199)
        script.heartbeat(script.release())
    script.call("start_clock")
    for round_ in range(1, 61):
        for victim in script.call("monitor", now=round_ * 3000).get("ended", []):
            script.tasks[victim.partition("/")[0]].clear()  # no longer known; none is released
        script.heartbeat(script.release())  # or capsched would skip the next round as pointless
    return script.scenario


# name: (the script, how many times faster than Hadoop capsched is meant to be)
WORKLOADS: dict[str, tuple[Callable[[], Json], int]] = {
    "fill": (fill, 3),
    "churn-fifo": (lambda: churn("fifo"), 3),
    "churn-fair": (lambda: churn("fair"), 3),
    "dominant": (dominant, 3),
    "blocked": (blocked, 10),
    "wide": (wide, 10),
    "preempt": (preempt, 3),
}
