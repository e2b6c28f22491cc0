"""How well each way of choosing nodes packs Alibaba's GPU trace.

`python -P tests/benchmarks/run.py placement NODES.csv PODS.csv ...` draws pods from each list until
they ask for all the GPUs, and gives the share of GPUs in use. With `--waits` pods end, and it gives
the mean wait of those with 8 GPUs. It fails if `pack` falls behind.
"""

from __future__ import annotations

import argparse
import heapq
import math
import random
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from capsched import Application, CapacityScheduler, Resource
from tests.benchmarks import openb
from tests.benchmarks.openb import Node, Pod
from tests.benchmarks.packers import FirstFit, FragmentationGradient

SETTINGS = {
    "spread": {"placement": "spread"},
    "pack": {"placement": "pack"},
    "unset": {},  # round robin
    "in-order": {},  # capsched's own first fit: each request prefers all the nodes, in order
}
PLAIN = ["first-fit", "gradient"]
POINTS_BEHIND = 0.2
LARGE = 8
Arrival = tuple[float, Pod, float]  # when, what, and for how long


def resource(of: Node | Pod) -> Resource:
    return Resource(memory=of.memory, vcores=f"{of.cpu}m", gpu=of.gpus)


class Capsched:
    """One queue without limits, and one application for each pod."""

    def __init__(self, nodes: list[Node], row: str, **settings) -> None:
        self.scheduler = CapacityScheduler(
            {
                "resource-calculator": "dominant",
                "minimum-allocation": {"memory": 0, "vcores": 0},
                "maximum-allocation": {"memory": "16Ti", "vcores": 1024},
                "maximum-applications": 10**7,
                "queues": {"default": {"capacity": 100, "user-limit-factor": -1}},
                **SETTINGS[row],
                **settings,
            }
        )
        names = [f"n{number:05}" for number in range(len(nodes))]
        self._preferred = {"nodes": names} if row == "in-order" else {}
        for name, node in zip(names, nodes, strict=True):
            labels = {"labels": {"model": node.model}} if node.model else {}
            self.scheduler.add_node(name, resource(node), **labels)

    def submit(self, pod: Pod) -> Application:
        app = self.scheduler.submit_application(user="u", queue="default")
        selector = {"selector": {"model": list(pod.models)}} if pod.models else {}
        app.request(resource(pod), **selector, **self._preferred)
        return app

    def place(self, pod: Pod) -> bool:
        app = self.submit(pod)
        if not self.scheduler.schedule():
            self.scheduler.kill_application(app)
        return app.running == 1


def share_in_use(row: str, nodes: list[Node], pods: list[Pod], seed: int) -> float:
    if row == "first-fit":
        packer = FirstFit(nodes)
    elif row == "gradient":
        packer = FragmentationGradient(nodes, pods)
    else:
        packer = Capsched(nodes, row)
    dice, total, asked, used = random.Random(seed), sum(node.gpus for node in nodes), 0, 0
    while asked < total:
        pod = dice.choice(pods)
        asked += pod.gpus
        used += pod.gpus * packer.place(pod)
    return 100 * used / total


def arrivals(nodes: list[Node], pods: list[Pod], seed: int, options) -> list[Arrival]:
    """At random, at the rate that asks for `--load` of the scarcest resource.

    The trace's own arrivals would leave its cluster nearly empty. Its few services run for months,
    so run times are cut to let a short run settle. Pods that fit under a tenth of the nodes are
    left out, since the line for those few nodes would grow without end.
    """
    dice, times = random.Random(seed), openb.read_run_times(options.pods)
    if not times:
        sys.exit("--waits needs one list of pods with scheduled_time and deletion_time")
    possible = {p for p in set(pods) if sum(openb.fits(p, n) for n in nodes) >= len(nodes) / 10}
    pods = [pod for pod in pods if pod in possible and pod._replace(models=()) in times]
    drawn = [
        (pod, min(dice.choice(times[pod._replace(models=())]), options.longest))
        for pod in dice.choices(pods, k=options.arrivals)
    ]
    work = max(
        sum(pod[kind] * seconds for pod, seconds in drawn) / sum(node[kind] for node in nodes)
        for kind in range(3)
    )
    span = work / options.load
    instants = sorted(dice.uniform(0, span) for _ in drawn)
    return [(at, pod, seconds) for at, (pod, seconds) in zip(instants, drawn, strict=True)]


def mean_wait(row: str, nodes: list[Node], coming: list[Arrival]) -> float:
    """Of the large pods. All rows backfill, so that only the choice of node differs."""
    cluster = Capsched(nodes, row, backfill=True)
    scheduler, waiting, waits = cluster.scheduler, {}, []
    events = [(at, number, None) for number, (at, _, _) in enumerate(coming)]
    while events:
        now, number, ending = heapq.heappop(events)
        scheduler.advance(now)
        if ending is None:
            waiting[cluster.submit(coming[number][1])] = number
        else:
            scheduler.finish_application(ending)
        for container in scheduler.schedule():
            number = waiting.pop(container.application)
            at, pod, seconds = coming[number]
            heapq.heappush(events, (now + seconds, number, container.application))
            if pod.gpus == LARGE:
                waits.append(now - at)
    assert not waiting, "some pods never started"
    return statistics.fmean(waits) if waits else math.nan


def lists(options) -> Iterator[tuple[str, list[Pod]]]:
    """Those given, and then those derived from the first."""
    given = [(path.stem, openb.read_pods(path, options.gpu_spec)) for path in options.pods]
    if not options.only_derived:
        yield from given
    pods = given[0][1]
    for text in options.mix:
        shares = tuple(map(float, text.split(":")))
        yield f"mix {text}", openb.mixed(pods, shares, random.Random(options.seed))
    for number in range(options.seed, options.seed + options.random_lists):
        dice = random.Random(f"list {number}")
        none, several = dice.randint(0, 40), dice.choice([1, 2, 5, 10, 20, 30])
        shares = none, 100 - none - several, several
        name = f"random {number} ({':'.join(map(str, shares))})"
        yield name, openb.mixed(openb.reweighted(pods, dice), shares, dice)


def measure(row: str, nodes: list[Node], pods: list[Pod], seed: int, options) -> float:
    if not options.waits:
        return share_in_use(row, nodes, pods, seed)
    nodes = nodes[:: options.every]
    return mean_wait(row, nodes, arrivals(nodes, pods, seed, options))


def pack_is_behind(means: dict[str, float], waits: bool) -> bool:
    """Only rows that were run count."""
    if waits:
        return means.get("pack", math.nan) >= means.get("in-order", math.nan)
    return any(means.get("pack", 100) < means.get(row, 0) - POINTS_BEHIND for row in PLAIN)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("nodes", type=Path)
    add("pods", type=Path, nargs="+")
    add("--rows", nargs="+", choices=[*SETTINGS, *PLAIN])
    add("--seed", type=int, default=0, help="the first")
    add("--seeds", type=int, default=3, help="how many are averaged")
    add("--gpu-spec", action="store_true", help="keep pods to the GPU models that they name")
    add("--mix", nargs="+", default=[], metavar="0:1:MORE", help="also lists of these GPU counts")
    add("--random-lists", type=int, default=0, help="also so many with other mixes and sizes")
    add("--only-derived", action="store_true", help="leave out the lists as they are given")
    add("--waits", action="store_true")
    add("--arrivals", type=int, default=10_000, help="with --waits")
    add("--load", type=float, default=0.8, help="with --waits")
    add("--longest", type=float, default=2 * 3600, help="with --waits: seconds that a pod may run")
    add("--every", type=int, default=20, help="with --waits: use every so many-th node")
    options = parser.parse_args()
    usual = ["pack", "in-order"] if options.waits else ["spread", "pack", *PLAIN]
    options.rows = options.rows or usual
    if options.waits and set(options.rows) & set(PLAIN):
        parser.error(f"with --waits the rows are {', '.join(SETTINGS)}")
    return options


def main() -> None:
    options = parse()
    nodes, behind = openb.read_nodes(options.nodes, options.gpu_spec), []
    seeds = range(options.seed, options.seed + options.seeds)
    title = f"Mean wait with {LARGE} GPUs, s" if options.waits else "GPUs in use, %"
    print(f"| {title} |", " | ".join(options.rows), "|\n" + "|---" * (len(options.rows) + 1) + "|")
    for name, pods in lists(options):
        runs = {row: [measure(row, nodes, pods, s, options) for s in seeds] for row in options.rows}
        means = {row: statistics.fmean(each) for row, each in runs.items()}
        cells = [f"{means[row]:.2f} ({min(r):.1f} to {max(r):.1f})" for row, r in runs.items()]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
        if pack_is_behind(means, options.waits):
            behind.append(name)
    sys.exit(f"pack is behind on {', '.join(behind)}" if behind else 0)


if __name__ == "__main__":
    main()
