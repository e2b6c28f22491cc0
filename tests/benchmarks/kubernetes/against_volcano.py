"""capsched and Volcano's scheduler in turn, on the same API server with the same objects.

    python -P tests/benchmarks/run.py kubernetes.against_volcano FOLDER [--rounds N] [SCENARIO ...]

Volcano is built in FOLDER unless it is there. Each run is printed, and then a table of medians.
"""

from __future__ import annotations

import argparse
import math
import random
import statistics
from collections import defaultdict
from pathlib import Path

from tests.benchmarks.kubernetes import scenarios, volcano
from tests.benchmarks.kubernetes.arena import Arena, api_server, capsched
from tests.kubernetes.server import VOLCANO_VERSION

CONTENDERS = ("capsched", "volcano", "volcano-tuned")


def run(server, program, contender, scenario, seed):
    if contender == "capsched":
        command = capsched(server, "--volcano-queues", "--enqueue-pod-groups")
    else:
        is_tuned, is_tree = contender == "volcano-tuned", scenario in scenarios.TREES
        command = volcano.scheduler(server, program, is_tuned=is_tuned, is_tree=is_tree)
    with Arena(server, command) as arena:
        outcome = scenario(arena, random.Random(seed))
        arena.audit()
    return outcome


def in_words(outcome):
    first, last = ("never" if math.isinf(n) else f"{n:.2f} s" for n in outcome[:2])
    return f"first {first}, all {last}, {outcome.evictions:g} evicted, {outcome.gpus:.1f} GPUs"


def main():
    known = {each.__name__: each for each in scenarios.ALL}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=CONTENDERS, action="append")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - known.keys():
        parser.error(f"there is no scenario {min(unknown)}")
    contenders, names = options.only or list(CONTENDERS), options.names or list(known)
    program = volcano.build(options.folder, "scheduler") if contenders != ["capsched"] else None

    outcomes = defaultdict(list)
    with api_server() as server:
        volcano.install_definitions(server)
        for turn in range(options.rounds):
            shift = turn % len(contenders)
            for name in names:
                for contender in contenders[shift:] + contenders[:shift]:
                    outcome = run(server, program, contender, known[name], options.seed + turn)
                    outcomes[name, contender].append(outcome)
                    print(f"{name:19} {contender:14} {in_words(outcome)}", flush=True)

    print(f"\n| Volcano {VOLCANO_VERSION}, medians of {options.rounds} |", " | ".join(contenders))
    for name in names:
        columns = (zip(*outcomes[name, each], strict=True) for each in contenders)
        medians = (scenarios.Outcome(*map(statistics.median, each)) for each in columns)
        print(f"| {name} |", " | ".join(map(in_words, medians)))


if __name__ == "__main__":
    main()
