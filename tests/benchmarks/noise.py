"""How often `compare` reports a change that means nothing, and whether it sees ones that matter.

    python -P tests/benchmarks/run.py noise [--first SEED] [--count N]

A change that means nothing moves 0.1% of capacity between two queues, or lists the queues in
another order. Half of the days have heartbeats. Exits with 1 if over 5% are reported.
"""

from __future__ import annotations

import argparse
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from capsched.simulation.experiments.repeats import Repeats
from capsched.simulation.experiments.trials import Trial
from capsched.simulation.experiments.workers import here
from tests.tuning import cases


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=9000)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    rates = {}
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
    return int(rates[meaningless] > 0.05)


if __name__ == "__main__":
    sys.exit(main())
