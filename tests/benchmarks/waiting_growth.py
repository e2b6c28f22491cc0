"""CPU time of waiting and preemption at ten times the size.

`python -P tests/benchmarks/run.py waiting_growth [CASE ...]` fails if a case costs over 15 times as
much. A case is given its size, sets the scene, and returns the work that is timed.
"""

from __future__ import annotations

import argparse
import gc
import heapq
import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable

from capsched import CapacityScheduler, Resource
from tests.verdicts import OutOfTime, cpu_limit

Work = Callable[[], None]
MOST_GROWTH = 15
SLOT = Resource(memory=1024, vcores=1)
OPEN = {"user-limit-factor": -1, "maximum-applications": 1_000_000}
ONE_QUEUE = {"default": {"capacity": 100, **OPEN}}
OWNER_AND_BORROWER = {"owner": {"capacity": 75, **OPEN}, "borrower": {"capacity": 25, **OPEN}}
RECLAIM = {"policy": "reclaim"}
# All of the excess at once, so that both sizes take the same number of rounds.
PROPORTIONAL = {
    "policy": "proportional",
    "total-preemption-per-round": 1,
    "natural-termination-factor": 1,
}


def cluster(queues: dict, nodes: int, slots: int = 8, **settings) -> CapacityScheduler:
    sizes = {"resource-calculator": "dominant", "maximum-allocation": dict(SLOT * 64)}
    scheduler = CapacityScheduler(
        {"queues": queues, "maximum-applications": 1_000_000, **sizes, **settings}
    )
    for number in range(nodes):
        scheduler.add_node(f"n{number}", SLOT * slots)
    return scheduler


def job(scheduler, count, size=SLOT, *, user="u", queue="default", asked=None, **submission):
    app = scheduler.submit_application(user=user, queue=queue, **submission)
    app.request(size, count, **asked or {})
    return app


def run_to_the_end(scheduler: CapacityScheduler, durations: dict[object, int]) -> None:
    """An application's tasks start together, and it finishes when they have run."""
    ends, order, finished = [], itertools.count(), 0
    while True:
        for app in dict.fromkeys(c.application for c in scheduler.schedule() if not c.is_am):
            heapq.heappush(ends, (scheduler.now + durations[app], next(order), app))
        if not ends:
            break
        scheduler.advance(ends[0][0])
        while ends and ends[0][0] <= scheduler.now:
            scheduler.finish_application(heapq.heappop(ends)[2])
            finished += 1
    assert finished == len(durations)


def evict_for(
    scheduler: CapacityScheduler, claimants: list, *, victims_return: bool = True
) -> Work:
    """Until all of them run."""

    def work() -> None:
        assert not scheduler.schedule()
        while any(app.pending for app in claimants):
            assert scheduler.next_deadline is not None, "some claimants wait for ever"
            for victim in scheduler.advance(scheduler.next_deadline):
                if victims_return:
                    victim.request.update(victim.request.pending + 1)
            scheduler.schedule()

    return work


def node_filter(nodes: int) -> Work:
    """One node in ten will do, and those that will not are the emptiest."""
    scheduler = cluster(ONE_QUEUE, nodes)
    allowed = frozenset(f"n{number}" for number in range(9, nodes, 10))
    for _ in allowed:
        job(scheduler, 10, asked={"node_filter": allowed.__contains__})

    def work() -> None:
        assert len(scheduler.schedule()) == 8 * len(allowed)

    return work


def backlog(applications: int) -> Work:
    """Of mixed sizes and run times, backfilled on ten nodes."""
    scheduler, dice, durations = cluster(ONE_QUEUE, 10, 16, backfill=True), random.Random(0), {}
    for number in range(applications):
        size = Resource(memory=1024 * dice.randint(1, 16), vcores=dice.randint(1, 16))
        duration = dice.randint(10, 1000)
        app = job(scheduler, 1, size, user=f"u{number % 10}", asked={"estimate": duration})
        durations[app] = duration
    return lambda: run_to_the_end(scheduler, durations)


def gangs_with_ams(gangs: int) -> Work:
    """About a fifth of them fit at a time, and the AM limit lets more than that in."""
    queues = {"default": ONE_QUEUE["default"] | {"maximum-am-resource-percent": 0.5}}
    scheduler, dice, durations = cluster(queues, gangs // 5), random.Random(0), {}
    for number in range(gangs):
        app = job(scheduler, 4, SLOT * 2, user=f"u{number % 10}", am=SLOT, min_member=4)
        durations[app] = dice.randint(1000, 100_000)
    return lambda: run_to_the_end(scheduler, durations)


def intra_queue(users: int) -> Work:
    """These fill one queue, and as many again come for a part of their share."""
    inside = {"enabled": True, "max-allowable-limit": 1}
    queues = {"default": {"capacity": 100, "minimum-user-limit-percent": 0.01}}
    scheduler = cluster(queues, users, preemption=PROPORTIONAL | {"intra-queue-preemption": inside})
    for number in range(users):
        job(scheduler, 8, user=f"early{number}")
    scheduler.schedule()
    late = [job(scheduler, 2, user=f"late{number}") for number in range(users)]
    # Hadoop holds nothing for a claimant, so in a fifo queue the victims would get the room back.
    return evict_for(scheduler, late, victims_return=False)


def large_gang(members: int) -> Work:
    """It reclaims half of a cluster that single containers fill."""
    scheduler = cluster(OWNER_AND_BORROWER, members // 2, preemption=RECLAIM)
    job(scheduler, 4 * members, queue="borrower")
    scheduler.schedule()
    gang = job(scheduler, members, SLOT * 2, queue="owner", min_member=members)
    return evict_for(scheduler, [gang])


def many_gangs(gangs: int) -> Work:
    """These fill the cluster, each over four nodes, and a quarter as many reclaim whole nodes."""
    scheduler = cluster(OWNER_AND_BORROWER, gangs, preemption=RECLAIM)
    for number in range(gangs):
        gang = scheduler.submit_application(user="u", queue="borrower", min_member=4)
        for member in range(4):
            node = f"n{number - number % 4 + member}"
            scheduler.recover_container(gang, node, SLOT * 2, request=gang.request(SLOT * 2))
    claims = [job(scheduler, 2, SLOT * 8, queue="owner", min_member=2) for _ in range(gangs // 4)]
    return evict_for(scheduler, claims)


def many_queues(count: int, preemption: dict) -> Work:
    """Half of the siblings use twice their share, and then the others want theirs."""
    queues = {f"q{number}": {"capacity": "1w", **OPEN} for number in range(count)}
    scheduler, names = cluster(queues, count // 2, preemption=preemption), list(queues)
    for name in names[::2]:
        job(scheduler, 8, queue=name)
    scheduler.schedule()
    return evict_for(scheduler, [job(scheduler, 2, queue=name) for name in names[1::2]])


def partitions(count: int) -> Work:
    """Each has two nodes, and an application that wants more than they hold."""
    labels = {f"p{number}": {"capacity": 100} for number in range(count)}
    queues = {"default": ONE_QUEUE["default"] | {"accessible-node-labels": labels}}
    scheduler = cluster(queues, 0, root={"accessible-node-labels": labels})

    def work() -> None:
        for label in labels:
            scheduler.add_node(f"{label}-a", SLOT * 8, partition=label)
            scheduler.add_node(f"{label}-b", SLOT * 8, partition=label)
        for label in labels:
            job(scheduler, 20, asked={"partition": label})
        containers = scheduler.schedule()
        assert len(containers) == 16 * count
        for container in containers[::16]:
            scheduler.release(container)
            assert len(scheduler.schedule()) <= 1

    return work


CASES: dict[str, tuple[Callable[[int], Work], int]] = {
    "node-filter": (node_filter, 300),
    "backlog": (backlog, 200),
    "gangs-with-ams": (gangs_with_ams, 100),
    "intra-queue": (intra_queue, 100),
    "large-gang": (large_gang, 100),
    "many-gangs": (many_gangs, 100),
    "queues-proportional": (lambda count: many_queues(count, PROPORTIONAL), 200),
    "queues-reclaim": (lambda count: many_queues(count, RECLAIM), 200),
    "partitions": (partitions, 20),
}


def seconds(work: Work, limit: float) -> float:
    """Without garbage collection, whose full passes fall on the large size alone.

    The process's clock would move only in ticks while the limit's timer runs.
    """
    gc.collect()
    gc.disable()
    start = time.thread_time()
    try:
        with cpu_limit(limit):
            work()
    except OutOfTime:
        return limit
    finally:
        gc.enable()
    return time.thread_time() - start


def compare(name: str, rounds: int, limit: float) -> bool:
    """Ten small runs take turns with one large, so that both are as long exposed to noise.

    The round with the median ratio counts.
    """
    (case, size), pairs = CASES[name], []
    for _ in range(rounds):
        small = statistics.mean(seconds(case(size), limit) for _ in range(10))
        pairs.append((small, seconds(case(10 * size), limit)))
        if pairs[-1][1] == limit:
            break
    small, large = sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]
    over = "over " if large == limit else ""
    cells = f"{size:,}", f"{small:.3f} s", f"{over}{large:.3f} s", f"{over}{large / small:.1f}×"
    print("|", " | ".join([name, *cells]), "|", flush=True)
    return not over and large <= MOST_GROWTH * small


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--limit", type=float, default=30, help="CPU seconds for one measurement")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}; there are {', '.join(CASES)}")
    print("| Case | Size | CPU time | At ten times the size | Growth |\n" + "|---" * 5 + "|")
    within = [compare(name, options.rounds, options.limit) for name in options.cases or CASES]
    sys.exit(not all(within))


if __name__ == "__main__":
    main()
