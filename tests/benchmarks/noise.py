"""How often `compare` reports a change that means nothing, and whether it sees ones that matter.

    python -P tests/benchmarks/run.py noise [--first SEED] [--count N]

A change that means nothing moves 0.1% of capacity between two queues, or lists the queues in
another order. Half of the days have heartbeats. Exits with 1 if over 5% are reported, or if one of
two effects that only heartbeats show is not.
"""

from __future__ import annotations

import argparse
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from capsched import Resource, load_config
from capsched.simulation import Node, Submission, TaskGroup, Workload
from capsched.simulation.experiments.repeats import Repeats
from capsched.simulation.experiments.trials import Trial
from capsched.simulation.experiments.workers import here
from capsched.simulation.standings import Party
from tests.tuning import cases

OFF_SWITCH = "per-node-heartbeat.maximum-offswitch-assignments"


def meaningless(dice, settings):
    queues = cases.children(settings, "root")
    if dice.random() < 0.2:
        return settings | {"root.queues": ",".join(reversed(settings["root.queues"].split(",")))}
    giver, taker = (f"{path}.capacity" for path in dice.sample(queues, 2))
    return settings | {giver: f"{settings[giver] - 0.1:.1f}", taker: f"{settings[taker] + 0.1:.1f}"}


def meaningful(dice, settings):
    """The users of one leaf are held to half of its capacity."""
    return settings | {f"{dice.choice(cases.leaves(settings))}.user-limit-factor": 0.5}


def reported(seed, folder, change):
    """Days are drawn until one run of each file has gains or losses: the others are too easy."""
    dice, heartbeat = random.Random(seed), cases.HEARTBEAT if seed % 2 else None
    while True:
        settings, load = cases.good_file(dice), dice.uniform(0.7, 0.95)
        workload = cases.day(dice, settings, dice.randint(12, 24), 120, 3600, load)
        configs = [cases.loaded(folder, each) for each in (settings, change(dice, settings))]
        old, new = (cases.played(config, workload, heartbeat) for config in configs)
        if any(one.finished != other.finished for one, other in zip(old, new, strict=True)):
            effects = Repeats(here(workload), *(Trial(c, heartbeat) for c in configs)).effects()
            return [each for each in effects if each.verdict != "same"]


def heartbeat_effects():
    """At 20 containers a heartbeat, a batch job shuts out a report, and short tasks end sooner."""

    def job(queue, count, seconds, at=0):
        return Submission(
            queue, (TaskGroup(cases.AM, count, seconds),), at, queue=queue, am=cases.AM
        )

    halves = {"queues": {name: {"capacity": 50, "user-limit-factor": 2} for name in "ab"}}
    trials = [
        Trial(load_config(halves, overrides={OFF_SWITCH: most}), cases.HEARTBEAT)
        for most in ("1", "20")
    ]
    for memory, jobs, measure, verdict in (
        ("64Gi", [job("a", 639, 3600), job("b", 20, 60, at=5)], "mean-wait", "loses"),
        ("128Gi", [job("b", 5000, 10)], "mean-turnaround", "gains"),
    ):
        nodes = tuple(Node(f"n-{n + 1}", Resource(memory=memory, vcores=64)) for n in range(20))
        effects = Repeats(here(Workload(nodes, jobs)), *trials).effects()
        found = next(e for e in effects if (e.party, e.measure) == (Party("root.b"), measure))
        print(
            f"{measure}: {found.old:.0f} s to {found.new:.0f} s ± {found.band:.1f}, {found.verdict}"
        )
        yield found.verdict == verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=9000)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    rates, found = {}, [*heartbeat_effects()]
    with TemporaryDirectory() as folder:
        for change, count in ((meaningless, options.count), (meaningful, options.count // 5)):
            alarms = 0
            for seed in range(options.first, options.first + count):
                effects = reported(seed, Path(folder), change)
                alarms += bool(effects)
                if effects and change is meaningless:
                    print(f"seed {seed}: {len(effects)} effects, such as {effects[0]}", flush=True)
            print(f"{change.__name__}: {alarms} of {count} are reported", flush=True)
            rates[change] = alarms / max(count, 1)
    return int(rates[meaningless] > 0.05 or not all(found))


if __name__ == "__main__":
    sys.exit(main())
