"""Small clusters of one or two kinds of node, and the fewest that meet a goal, by trying all."""

import random
from itertools import product

from capsched import Resource, load_config
from capsched.simulation import Node, Submission, TaskGroup, Workload
from tests.tuning.cases import meets, played, value_of

SIZES = {"small": Resource(memory="6Gi", vcores=4), "gpu": Resource(memory="9Gi", vcores=4, gpu=2)}
MOST = 14  # nodes in all


def cluster(counts):
    return tuple(
        Node(f"{kind}-{n + 1}", SIZES[kind]) for kind in counts for n in range(counts[kind])
    )


def small_case(seed):
    """The goal is just what some other cluster achieves."""
    dice = random.Random(seed)
    kinds = list(SIZES)[: 1 + seed % 2]
    queues = {name: {"capacity": 50, "user-limit-factor": dice.choice([1, 2])} for name in "ab"}
    config = load_config({"resource-calculator": "dominant", "queues": queues})

    def tasks():
        gpus = int("gpu" in kinds and dice.random() < 0.3)
        size = Resource(memory=1024 * dice.randint(1, 5), vcores=1, gpu=gpus)
        return (TaskGroup(size, dice.randint(1, 4), dice.randint(60, 900)),)

    timeline = [
        Submission(f"app{n}", tasks(), dice.randint(0, 1200), f"u{n % 3}", queue=dice.choice("ab"))
        for n in range(10)
    ]
    today, other = ({kind: dice.randint(1, 10 // len(kinds)) for kind in kinds} for _ in range(2))
    measure = dice.choice(["mean-turnaround", "longest-turnaround", "longest-wait", "mean-wait"])
    value = value_of("all", measure, played(config, Workload(cluster(other), timeline), None))
    return config, Workload(cluster(today), timeline), f"all:{measure}<={min(value, 1e6) + 1:.0f}"


def fewest_nodes(config, workload, goal):
    kinds = list(dict.fromkeys(node.name.partition("-")[0] for node in workload.nodes))
    for counts in sorted(product(range(MOST + 1), repeat=len(kinds)), key=sum):
        nodes = cluster(dict(zip(kinds, counts, strict=True)))
        if nodes and meets([goal], played(config, Workload(nodes, workload.timeline), None)):
            return len(nodes)
    return None
