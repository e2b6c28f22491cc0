"""Pods bound each second, as a ratio to kube-scheduler on the same API server.

    python -P tests/benchmarks/run.py kubernetes.against_kube_scheduler [--pods N] [--pairs N]

The pods are there before a scheduler starts. kube-scheduler's client rate limit is raised from 50
to 5,000 requests a second. Exits with 1 if the median ratio, first binding to last, is below 1.5.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys

from tests.benchmarks.kubernetes.arena import Arena, api_server, capsched
from tests.kubernetes.cluster import USERS
from tests.kubernetes.server import PATIENCE, program
from tests.runtime.kubernetes.manifests import node, one_queue, pod

TARGET = 1.5


def commands(server):
    queues = server.folder / "queues.yaml"
    queues.write_text(json.dumps(one_queue(**{"minimum-user-limit-percent": 25})))
    kube_scheduler = [
        program("kube-scheduler"),
        f"--kubeconfig={server.kubeconfig('admin')}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=5000",
        "--kube-api-burst=5000",
    ]
    return {"capsched": capsched(server, queues), "default-scheduler": kube_scheduler}


def measure(server, name, command, count):
    """Returns the seconds from the scheduler's start to its first binding, and to its last."""
    keys = (f"{USERS[index % len(USERS)]}/p{index}" for index in range(count))
    pods = [pod(key, memory="1Gi", schedulerName=name) for key in keys]
    with Arena(server, command) as arena:
        arena.add(*(node(f"n{index}", cpu=32) for index in range(count // 20 or 1)), *pods)
        times = arena.wait_for(pods, arena.start_scheduler(), PATIENCE)
        arena.audit()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pods", type=int, default=2000, help="with a node for every 20")
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    ratios, from_start = [], []
    with api_server() as server:
        for turn in range(options.pairs):
            rate, end = {}, {}
            for name, command in sorted(commands(server).items(), reverse=turn % 2 == 1):
                first, end[name] = measure(server, name, command, options.pods)
                rate[name] = options.pods / (end[name] - first)
                print(f"{name:18} {rate[name]:5.0f} pods/s, from {first:.2f} to {end[name]:.2f} s")
            ratios.append(rate["capsched"] / rate["default-scheduler"])
            from_start.append(end["default-scheduler"] / end["capsched"])
    for title, values in (("first binding", ratios), ("start", from_start)):
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"From the {title}: {statistics.median(values):.2f} times as fast ({spread})")
    return int(statistics.median(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
