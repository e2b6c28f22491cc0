"""How the cost of a call and the memory held grow with the cluster: `tox -e bench`."""

from __future__ import annotations

import gc
import itertools
import statistics
import sys
import time
import timeit
from array import array
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from capsched import CapacityScheduler, Resource
from capsched.config import from_properties
from tests.benchmarks.replay import peak_bytes, resident_bytes
from tests.benchmarks.workloads import tree

SLOT = Resource(memory=1024, vcores=1)
NODE = Resource(memory=102400, vcores=100)
CALLS = 2000
ALLOCATIONS = 20_000  # enough to visit each of 1,000 leaves many times, as a running cluster does
LONE_NODES = 500
ROUNDS = 15


@dataclass(frozen=True)
class Size:
    nodes: int = 1000
    queues: tuple[int, ...] = (4, 5, 5)
    applications: int = 1000
    users: int = 100


TEN_TIMES = {
    "nodes": (Size(), Size(nodes=10_000)),
    "queues": (Size(), Size(queues=(10, 10, 10))),
    "queues, all siblings": (Size(queues=(100,)), Size(queues=(1000,))),
    "applications": (Size(), Size(applications=10_000)),
    "users": (Size(applications=10_000, users=1000), Size(applications=10_000, users=10_000)),
}


class Cluster:
    """Every application is running and wants more. Each measurement puts back what it changed."""

    def __init__(self, size: Size, am_percent: float = 1) -> None:
        properties, leaves = tree(
            *size.queues, user_limit_factor=50, maximum_am_resource_percent=am_percent
        )
        self.scheduler = CapacityScheduler(from_properties(properties))
        users = [f"u{number}" for number in range(size.users)]
        # Each user keeps to one leaf, unless there are more leaves than users.
        self._owners = zip(itertools.cycle(leaves), itertools.cycle(users))
        for number in range(size.nodes):
            self.scheduler.add_node(f"n{number}", NODE)
        self._nodes = itertools.cycle([f"n{number}" for number in range(size.nodes)])
        apps = [self.submit() for _ in range(size.applications)]
        self.scheduler.schedule()
        for app in apps:
            app.request(SLOT, 10**9)

    def submit(self):
        queue, user = next(self._owners)
        return self.scheduler.submit_application(user=user, queue=queue, am=SLOT)

    def allocation(self) -> float:
        granted, node_update = [], self.scheduler.node_update
        seconds = timed(lambda: granted.extend(node_update(next(self._nodes))), ALLOCATIONS)
        assert len(granted) == ALLOCATIONS
        for container in granted:
            self.scheduler.release(container)
        return seconds

    def submission(self) -> float:
        apps = []
        seconds = timed(lambda: apps.append(self.submit()))
        for app in apps:
            self.scheduler.finish_application(app)
        return seconds

    def added_node(self, count: int = CALLS) -> float:
        names = (f"extra{number}" for number in range(count))
        seconds = timed(lambda: self.scheduler.add_node(next(names), NODE), count)
        self._remove_extra_nodes(count)
        return seconds

    def node_then_heartbeat(self) -> float:
        """Each node comes alone, so each pays for the limits that its first decision needs."""
        names, granted = (f"extra{number}" for number in range(LONE_NODES)), []

        def arrive() -> None:
            name = next(names)
            self.scheduler.add_node(name, NODE)
            granted.extend(self.scheduler.node_update(name))

        seconds = timed(arrive, LONE_NODES)
        assert len(granted) == LONE_NODES
        self._remove_extra_nodes(LONE_NODES)
        return seconds

    def _remove_extra_nodes(self, count: int) -> None:
        for number in range(count):
            self.scheduler.remove_node(f"extra{number}")
        self.scheduler.queues()


def timed(call: Callable[[], object], times: int = CALLS) -> float:
    """Without garbage collection, which would charge one cluster for the objects of both."""
    return timeit.timeit(call, timer=time.process_time, number=times) / times


def compared(measure: Callable[[Cluster], float], clusters: list[Cluster]) -> str:
    """The two take turns, and each pair gives a ratio, so that a busy machine slows both."""
    rounds = [[measure(cluster) for cluster in clusters] for _ in range(ROUNDS)]
    small, large = (statistics.median(side) * 1e6 for side in zip(*rounds, strict=True))
    low, ratio, high = statistics.quantiles(large / small for small, large in rounds)
    return f"{ratio:.2f}× (quartiles {low:.2f}, {high:.2f}; {small:.1f} → {large:.1f} µs)"


def growth() -> None:
    costs = [
        Cluster.allocation,
        Cluster.submission,
        Cluster.added_node,
        Cluster.node_then_heartbeat,
    ]
    print("| Ten times the |", " | ".join(c.__name__ for c in costs), "|\n" + "|---" * 5 + "|")
    for what, sizes in TEN_TIMES.items():
        clusters = [Cluster(size) for size in sizes]
        print(f"| {what} |", " | ".join(compared(c, clusters) for c in costs), "|", flush=True)


def held_back() -> None:
    """Hadoop reviews the AM limit of every leaf with each node, so each such leaf has a cost."""
    clusters = [Cluster(size, am_percent=0) for size in TEN_TIMES["queues"]]
    for cluster in clusters:
        for _ in range(1000):
            assert not cluster.submit().activated
    cost = compared(lambda cluster: cluster.added_node(20), clusters)
    print(f"one added node with pending applications in 100 and 1,000 leaves: {cost}")


def idle() -> None:
    sizes = [Size(nodes=100, applications=100), Size()]
    schedulers = [Cluster(size).scheduler for size in sizes]
    for scheduler in schedulers:
        scheduler.schedule()
    rounds = [[timed(scheduler.schedule) for scheduler in schedulers] for _ in range(ROUNDS)]
    for size, times in zip(sizes, zip(*rounds, strict=True), strict=True):
        seconds = statistics.median(times)
        print(f"schedule() with nothing to do, {size.nodes} nodes: {seconds * 1e6:.2f} µs")


def a_million_containers() -> None:
    cluster = Cluster(Size(nodes=10_000))
    scheduler, containers = cluster.scheduler, []
    names = [f"n{number}" for number in range(10_000)]
    calls = array("d", [0.0]) * 1_000_000
    before = resident_bytes()
    for number in range(len(calls)):
        start = time.process_time()
        containers += scheduler.node_update(names[number % len(names)])
        calls[number] = time.process_time() - start
    peak = peak_bytes()
    each, calls = (peak - before) / len(containers), sorted(calls)
    print(
        f"{len(containers) + 1000} containers: {each:.0f} bytes each with its handle, "
        f"{peak >> 20} MiB in all; heartbeat median {calls[len(calls) // 2] * 1e6:.0f} µs, "
        f"p99 {calls[len(calls) * 99 // 100] * 1e6:.0f} µs, longest {calls[-1] * 1e3:.0f} ms"
    )


def a_million_applications() -> None:
    scheduler = CapacityScheduler(from_properties(tree(4, 5, 5)[0]))
    scheduler.add_node("n", NODE * 100)
    running, marks = deque(), []
    for number in range(1_000_000):
        queue = f"root.q{number % 4}.q{number % 5}.q0"
        running.append(scheduler.submit_application(user=f"u{number}", queue=queue, lifetime=9))
        running[-1].request(SLOT)
        scheduler.schedule()
        if len(running) > 100:
            scheduler.finish_application(running.popleft())
        if number in (99_999, 999_999):
            gc.collect()
            marks.append(len(gc.get_objects()))
            marks.append(resident_bytes() >> 20)
    report = "after 100,000 and 1,000,000 applications: {0} and {2} objects, {1} and {3} MiB"
    print(report.format(*marks))


def claim(nodes: int) -> float:
    """One GPU container is wanted back on a cluster that a borrower fills."""
    queues = {"a": {"deserved": {"gpu": 8}}, "b": {"deserved": {"gpu": 8}}}
    config = {"minimum-allocation": {"memory": 0, "vcores": 0}, "preemption": {"policy": "reclaim"}}
    queues["a"]["user-limit-factor"] = -1
    scheduler = CapacityScheduler(config | {"queues": queues})
    for number in range(nodes):
        scheduler.add_node(f"n{number}", Resource(gpu=8))
    scheduler.submit_application(user="ann", queue="a").request(Resource(gpu=1), nodes * 8)
    scheduler.schedule()
    scheduler.submit_application(user="bob", queue="b").request(Resource(gpu=4))
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        victims = scheduler.plan_preemption()
        times.append(time.process_time() - start)
    assert len(victims) == 4
    return statistics.median(times)


def claims() -> None:
    small, large = claim(500), claim(5000)
    times = f"{small * 1e3:.1f} and {large * 1e3:.1f} ms"
    print(f"one claim on 500 and 5,000 full nodes: {times}, {large / small:.1f}×")


if __name__ == "__main__":
    parts = [a_million_applications, a_million_containers, growth, held_back, idle, claims]
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
