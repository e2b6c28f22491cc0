"""Kills of the leader and restarts of the API server, many more than the tests have.

    python -P tests/benchmarks/run.py kubernetes.kills [--faults N] [--seed N] [--turnover SHARE]

It fails on an overcommitted node, a lost pod or a gang that stays partial.
"""

from __future__ import annotations

import argparse
import random
from contextlib import closing

from tests.benchmarks.kubernetes.arena import api_server
from tests.kubernetes.chaos import wreak
from tests.kubernetes.cluster import Cluster


def show(tally):
    print(", ".join(f"{count} {what}" for what, count in tally.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200, help="a tenth of them restarts")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--turnover", type=float, default=0.2, help="at 0.5, reclaim is rare")
    options = parser.parse_args()
    with api_server() as server, closing(Cluster(server, server.folder)) as cluster:
        chance = random.Random(options.seed)
        show(wreak(cluster, chance, options.faults, options.faults // 10, options.turnover, show))
        for scheduler in cluster.schedulers:
            assert "Traceback" not in scheduler.log, scheduler.log


if __name__ == "__main__":
    main()
