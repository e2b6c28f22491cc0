"""Seeded workloads for heartbeats: small and varied ones, and a busy day on 400 nodes."""

import math
from random import Random

from capsched import Resource
from capsched.config import from_properties
from capsched.simulation import Node, Submission, TaskGroup, Workload

DAY = 86_400


def size(gigabytes, vcores=1):
    return Resource(memory=1024 * gigabytes, vcores=vcores)


BUSY_QUEUES = {
    "root.queues": "etl,adhoc,ml,reports",
    **{
        f"root.{name}.{key}": value
        for name, share in {"etl": 40, "adhoc": 25, "ml": 20, "reports": 15}.items()
        for key, value in {
            "capacity": share,
            "maximum-capacity": 80,
            "user-limit-factor": 2,
            "minimum-user-limit-percent": 25,
        }.items()
    },
}


def busy_queues():
    return from_properties({f"yarn.scheduler.capacity.{k}": v for k, v in BUSY_QUEUES.items()})


def busy_day(seed=0, nodes=400, seconds=DAY):
    """About 15 applications a node, of three container sizes. The afternoon asks for 130%."""
    rng, timeline, now = Random(seed), [], 0.0
    while (now := now + rng.expovariate(nodes * 22 / DAY)) < seconds:
        if rng.random() < 0.68 - 0.32 * math.cos(2 * math.pi * (now / DAY - 0.1)):
            user, count = rng.randrange(40), min(1 + int(rng.lognormvariate(3.4, 1.2)), 2000)
            typical = rng.choice([60, 300, 900, 1800, 2100])
            durations = tuple(round(typical * rng.uniform(0.5, 1.5), 3) for _ in range(count))
            tasks = TaskGroup(size(rng.choice([2, 4, 4, 8])), count, durations)
            queue = ["etl", "adhoc", "etl", "ml", "reports"][user % 5]
            name = f"job-{len(timeline)}"
            timeline.append(
                Submission(name, (tasks,), round(now, 3), f"u{user}", queue=queue, am=size(2))
            )
    cluster = tuple(Node(f"n{i}", size(64, 32), f"/r{i // 20}") for i in range(nodes))
    return Workload(cluster, timeline)
