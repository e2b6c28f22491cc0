"""Workloads for the tests of the report."""

import json
import random
from datetime import UTC, datetime, timedelta

RECLAIM = "--set", "preemption.policy=reclaim"
DAY = 86400


def contest(write, users=("ann", "bob"), queues=("a", "b")):
    """The arguments of `compare`: the second user claims what the first has borrowed."""
    settings = {name: {"capacity": 50, "user-limit-factor": 2} for name in queues}
    write("two.json", json.dumps({"resource-calculator": "dominant", "queues": settings}))
    task = {"count": 4, "resources": {"memory": "2Gi", "vcores": 1}, "duration": "1h"}
    applications = [
        {"name": user, "user": user, "queue": queue, "submit": at, "tasks": [task]}
        for user, queue, at in zip(users, queues, (0, 600), strict=True)
    ]
    nodes = [{"resources": {"memory": "8Gi", "vcores": 4}}]
    write("contest.json", json.dumps({"nodes": nodes, "applications": applications}))
    return "two.json", "two.json", "contest.json", *RECLAIM


def five_weeks(write):
    """The arguments of `simulate` for a dated history, from Wednesday 6 March 2024.

    On the 19th, cy floods the queue `dev`, and then dee's one job in `etl` wants its room back.
    """
    dice, start = random.Random(1), datetime(2024, 3, 6, 9, 30, tzinfo=UTC)
    jobs = [
        (f"job{n}", dice.choice(["ann", "bob"]), dice.choice(["etl", "dev"]), n * 6 * 3600, 7200, 8)
        for n in range(140)
    ]
    jobs += [(f"sweep{n}", "cy", "dev", 13 * DAY + n, 5 * 3600 + n, 8) for n in range(40)]
    jobs.append(("urgent", "dee", "etl", 13 * DAY + 3600, 600, 24))
    lines = (
        f"{name},{user},{queue},{start + timedelta(seconds=at):%F %T},{seconds}s,{size}G"
        for name, user, queue, at, seconds, size in jobs
    )
    write("weeks.csv", "\n".join(["name,user,queue,submit,duration,memory", *lines]))
    write("nodes.csv", "name,memory,vcores\nn1,32G,32\nn2,32G,32\n")
    write(
        "halves.yaml",
        """
        maximum-allocation: {memory: 32Gi}
        user-limit-factor: 2
        queues: {etl: {capacity: 50}, dev: {capacity: 50}}
        """,
    )
    return "halves.yaml", "weeks.csv", "--nodes", "nodes.csv"
