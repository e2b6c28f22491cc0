"""The objects that both schedulers get. Each scenario ends with a request, and times its start."""

from __future__ import annotations

import heapq
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

from tests.kubernetes.kubelets import amounts
from tests.kubernetes.server import PATIENCE, wait_until
from tests.runtime.kubernetes.manifests import GPU, key_of, node, volcano_job, volcano_queue

# Seconds
LIMIT = 15  # after which a request counts as not started
_STREAM_LIMIT = 30  # the same behind a stream
_CALM = 1.5  # before a request, and after its start: more than one of Volcano's cycles


class Outcome(NamedTuple):
    first: float  # seconds from the request to its first binding
    last: float
    evictions: int
    gpus: float


def share(gpus):
    """Each GPU comes with a core, so that no queue leaves out a resource that its pods use."""
    return {GPU: gpus, "cpu": gpus}


def queue(name, deserved=None, capability=None, parent="root"):
    stated = {"deserved": deserved, "capability": capability}
    return volcano_queue(name, parent=parent, **{k: share(n) for k, n in stated.items() if n})


def job(key, members, queue, gpus=1):
    """With `minResources`, as Volcano's controllers make a PodGroup."""
    group, *pods = volcano_job(key, members, queue, cpu=gpus or 1, gpus=gpus)
    group["spec"]["minResources"] = share(members * gpus) if gpus else {"cpu": members}
    return [group, *pods]


def singles(key, jobs, queue, gpus=1):
    return [each for index in range(jobs) for each in job(f"{key}{index}", 1, queue, gpus)]


def nodes(number, gpus=8, **spec):
    return [node(f"n{index}", cpu=32, gpus=gpus, **spec) for index in range(number)]


def always_there():
    return [volcano_queue("root"), queue("default")]


def begin(arena, chance, cluster, running, waiting=()):
    """The scheduler itself starts what is `running`. Then comes a random point of its cycle."""
    arena.add(*always_there(), *cluster, *running)
    arena.kubelets.start()
    arena.start_scheduler()
    keys = [key_of(each) for each in running if each["kind"] == "Pod"]

    def all_run():
        pods = arena.kubelets.snapshot()
        return all(key in pods and pods[key]["status"]["phase"] == "Running" for key in keys)

    wait_until(all_run, "the first pods run")
    arena.add(*waiting)
    time.sleep(_CALM + chance.random())


def outcome(arena, manifests, since):
    """The GPUs are those in use at the end."""
    times = arena.wait_for(manifests, since, LIMIT)
    time.sleep(_CALM)
    now, watch = time.perf_counter(), arena.stopwatch
    return Outcome(*times, len(watch.evicted), watch.mean_gpus(now - 0.001, now))


def request(arena, manifests):
    since = time.perf_counter()
    arena.add(*manifests)
    return outcome(arena, manifests, since)


# Four faults that Volcano's users reported


def full_cluster(arena, chance):
    """All 320 GPUs are in gangs at their minimum. A queue below its share asks for 8."""
    tree = [queue("a", 160, 320), queue("b", 160, 320)]
    tree += [queue("a1", 80, 160, "a"), queue("a2", 80, 160, "a")]
    gangs = {"alice/a1": 8, "bob/a2": 11, "carol/b": 21}
    running = [m for key, n in gangs.items() for m in job(key, n, key.split("/")[1], 8)]
    begin(arena, chance, [*nodes(40), *tree], running)
    return request(arena, job("alice/late", 1, "a1", 8))


def lost_gpu(arena, chance):
    """One of 32 GPUs fails while a queue's capability is 32. Another queue asks for 5."""
    tree = [queue("a", None, 32), queue("b", None, 10), queue("team", None, 5, "b")]
    begin(arena, chance, [*nodes(4), *tree], job("alice/running", 1, "a"))
    status = nodes(1, 7)[0]["status"]
    arena.server.call("PATCH", "/api/v1/nodes/n0/status", {"status": status})
    arena.kubelets.allocatable["n0"] = amounts(status["allocatable"])
    time.sleep(_CALM)
    return request(arena, job("bob/team", 5, "team"))


def over_quota(arena, chance):
    """Five gangs of 100 wait in a queue of 99 GPUs, on 100 nodes. A gang of 8 comes after them."""
    hopeless = [each for index in range(5) for each in job(f"alice/big{index}", 100, "a")]
    cluster = [*nodes(100), queue("a", 99, 99)]
    begin(arena, chance, cluster, job("carol/running", 1, "a"), hopeless)
    return request(arena, job("bob/small", 8, "a"))


def queue_order(arena, _chance):
    """Of 10 GPUs, q1 has 2. At the start both jobs of 4 are due, and not q2's next of 2."""
    group, running = job("alice/running", 1, "q1", 2)
    running["spec"]["nodeName"] = "n0"
    due = [*job("alice/large", 1, "q1", 4), *job("bob/large", 1, "q2", 4)]
    arena.add(*always_there(), *nodes(1, 10), queue("q1", 5), queue("q2", 5), group, running, *due)
    arena.add(*job("bob/small", 1, "q2", 2))
    arena.kubelets.start()
    return outcome(arena, due, arena.start_scheduler())


def order_after_cordon(arena, chance):
    """The same when 8 of the GPUs open only after all three jobs have waited."""
    cluster = [node("first", gpus=2), node("rest", gpus=8, unschedulable=True)]
    cluster += [queue("q1", 5), queue("q2", 5)]
    due = [*job("alice/large", 1, "q1", 4), *job("bob/large", 1, "q2", 4)]
    begin(arena, chance, cluster, job("alice/running", 1, "q1", 2), due)
    arena.add(*job("bob/small", 1, "q2", 2))
    time.sleep(_CALM)
    since = time.perf_counter()
    arena.server.call("PATCH", "/api/v1/nodes/rest", {"spec": {"unschedulable": False}})
    return outcome(arena, due, since)


# Waiting and reclaim


def large_behind_small(arena, chance):
    """A pod of 8 GPUs, on 4 nodes that pods of one keep full. Each of those runs 2 to 6 seconds.

    The GPUs are the mean of the 30 seconds from the request.
    """
    begin(arena, chance, [*nodes(4), queue("a", 32)], singles("alice/first", 32, "a"))
    large = job("bob/large", 1, "a", 8)
    large[0]["metadata"]["annotations"] = {"sla-waiting-time": "1s"}
    lead_in = 3
    with ThreadPoolExecutor(1) as pool:
        streaming = pool.submit(_stream, arena, chance, lead_in + _STREAM_LIMIT + 0.5)
        time.sleep(lead_in)
        since = time.perf_counter()
        arena.add(*large)
        times = arena.wait_for(large, since, _STREAM_LIMIT)
        streaming.result()
    watch = arena.stopwatch
    return Outcome(*times, len(watch.evicted), watch.mean_gpus(since, since + _STREAM_LIMIT))


def _stream(arena, chance, seconds):
    """Sixteen small pods wait at all times."""
    began, serials, ends = time.perf_counter(), count(), []
    waiting = {key for key in arena.stopwatch.bound if key.startswith("alice/")}
    while (now := time.perf_counter()) < began + seconds:
        for key in sorted(key for key in waiting if key in arena.stopwatch.bound):
            waiting.remove(key)
            heapq.heappush(ends, (now + chance.uniform(2, 6), key))
        while ends and ends[0][0] <= now:
            arena.kubelets.end(heapq.heappop(ends)[1])
        while len(waiting) < 16:
            group, member = job(f"alice/small{next(serials)}", 1, "a")
            arena.server.create(group, member)
            waiting.add(key_of(member))
        time.sleep(0.02)


def _reclaim(arena, chance, size):
    borrowers = singles("alice/borrower", 128 // size, "a", size)
    begin(arena, chance, [*nodes(16), queue("a", 64), queue("b", 64)], borrowers)
    return request(arena, job("bob/gang", 8, "b", 8))


def reclaim_from_large(arena, chance):
    """A gang of 8 pods of 8 GPUs claims its half of 16 nodes, from pods of 8 GPUs."""
    return _reclaim(arena, chance, 8)


def reclaim_from_small(arena, chance):
    """The same from pods of one GPU."""
    return _reclaim(arena, chance, 1)


# 2,000 pods of one core on 100 nodes, without kubelets


def _gangs():
    return [each for index in range(20) for each in job(f"alice/g{index}", 100, "default", 0)]


def _at_start(arena, manifests):
    arena.add(*always_there(), *nodes(100), *manifests)
    return Outcome(*arena.wait_for(manifests, arena.start_scheduler(), PATIENCE), 0, 0)


def start_with_gangs(arena, _chance):
    """Twenty gangs of 100 wait. The request is the scheduler's start."""
    return _at_start(arena, _gangs())


def start_with_singles(arena, _chance):
    """The same with 2,000 groups of one."""
    return _at_start(arena, singles("alice/p", 2000, "default", 0))


def burst_of_gangs(arena, chance):
    """Twenty gangs of 100 come to a scheduler that runs. The time includes making them."""
    _at_start(arena, job("bob/running", 1, "default", 0))
    time.sleep(_CALM + chance.random())
    gangs, since = _gangs(), time.perf_counter()
    arena.add(*gangs)
    return Outcome(*arena.wait_for(gangs, since, PATIENCE), 0, 0)


TREES = (full_cluster, lost_gpu)
ALL = (
    *(full_cluster, lost_gpu, over_quota, queue_order, order_after_cordon),
    *(large_behind_small, reclaim_from_large, reclaim_from_small),
    *(start_with_gangs, start_with_singles, burst_of_gangs),
)
