"""How often `tune` mends a spoilt file, whether `size` finds the fewest nodes, and what they cost.

    python -P tests/benchmarks/run.py tuning [mend] [size] [cost] [--first SEED] [--count N]

Answers are judged by a run of their own, with the code of tests/tuning/cases.py. Exits with 1 if a
target is missed.
"""

from __future__ import annotations

import argparse
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from capsched import load_config
from capsched.simulation import Simulation
from capsched.simulation.experiments.workers import here
from capsched.simulation.goals import parse_goal
from capsched.simulation.tuning.budget import Effort
from capsched.simulation.tuning.sizing import size
from capsched.simulation.tuning.space import Space
from capsched.simulation.tuning.tuner import tune
from tests.tuning import cases, sweep


def tuned(file, workload, goals, runs):
    space = Space(file, {}, workload.nodes)
    return tune(space, [*map(parse_goal, goals)], here(workload), cases.HEARTBEAT, Effort(runs))


def random_search(seed, case, folder, runs):
    """The fewest settings with which it met the goals, or None. Only valid files cost a run."""
    dice, fewest, done = random.Random(f"random {seed}"), None, 0
    while done < runs and fewest != 1:
        most = dice.randint(1, (fewest or 4) - 1)
        config = cases.loaded(folder, cases.altered(dice, case.spoilt, most))
        if config and not config.warnings:
            done += 1
            fewest = (
                most if cases.meets(case.goals, cases.played(config, case.workload)) else fewest
            )
    return fewest


def mend(folder, options):
    seeds, tally = range(options.first, options.first + options.count), Counter()
    for seed in seeds:
        case = cases.spoilt_case(seed, folder)
        file = cases.write_xml(folder / "spoilt.xml", case.spoilt)
        tuning = tuned(file, case.workload, case.goals, options.runs)
        config = load_config(file, overrides=tuning.overrides)
        met = cases.meets(case.goals, cases.played(config, case.workload))
        assert met == tuning.met, seed
        spoilt = cases.differing(case.good, case.spoilt)
        found = {"tune": len(tuning.changes) if met else None}
        if not options.alone:
            found["random search"] = random_search(seed, case, folder, tuning.runs)
        for name, changed in found.items():
            tally[name, "met"] += changed is not None
            tally[name, "small"] += changed is not None and changed <= spoilt
        tally.update(runs=tuning.runs, steady=tuning.steady)
        print(f"seed {seed}: {spoilt} spoilt, {tuning.runs} runs, changed: {found}", flush=True)
    for name in found:
        print(
            f"{name}: met {tally[name, 'met']} of {len(seeds)}, "
            f"{tally[name, 'small']} with no more settings than were spoilt"
        )
    print(f"mean runs {tally['runs'] / len(seeds):.0f}; {tally['steady']} hold with shifts")
    return tally["tune", "met"] >= 0.96 * len(seeds) and tally["tune", "small"] >= 0.8 * len(seeds)


def fewest(_folder, options):
    equal = 0
    for seed in range(options.first, options.first + options.count):
        config, workload, goal = sweep.small_case(seed)
        answer = size(config, [parse_goal(goal)], here(workload), None, Effort())
        found = sum(answer.nodes.values()) if answer.met else None
        expected = sweep.fewest_nodes(config, workload, goal)
        equal += found == expected
        if found != expected:
            print(f"seed {seed}: size gives {found}, the sweep {expected}")
    print(f"size equals the sweep in {equal} of {options.count}")
    return equal == options.count


def cost(folder, options):
    """A queue's user limit and AM limit are cut; the goals are the good file's, plus 20%."""
    dice = random.Random(options.first)
    good = cases.good_file(dice)
    workload = cases.day(dice, good, 100, 2000, 86400, 0.7, (1, 2, 4, 8, 16, 48))
    records, leaves = cases.played(cases.loaded(folder, good), workload), cases.leaves(good)
    goals = [
        f"{leaf}:p95-turnaround<={cases.value_of(leaf, 'p95-turnaround', records) * 1.2:.0f}"
        for leaf in leaves
    ]
    cuts = {
        f"{leaves[0]}.user-limit-factor": 0.25,
        f"{leaves[-1]}.maximum-am-resource-percent": 0.01,
    }
    file = cases.write_xml(folder / "spoilt.xml", good | cuts)

    def two_plain_runs():
        start = process_time()
        for _ in range(2):
            Simulation(load_config(file), workload, heartbeat=cases.HEARTBEAT).run()
        return process_time() - start

    before, start = two_plain_runs(), process_time()
    tuning = tuned(file, workload, goals, options.runs)
    seconds = process_time() - start
    one = (before + two_plain_runs()) / 4
    ratio = seconds / one
    print(f"{tuning.overrides}: met {tuning.met}, with shifts {tuning.steady}")
    print(f"{tuning.runs} runs, in the CPU time of {ratio:.1f} plain ones of {one:.2f} s")
    return tuning.met and max(ratio, tuning.runs) <= 60


PARTS = {"mend": mend, "size": fewest, "cost": cost}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="|".join(PARTS))
    parser.add_argument("--first", type=int, default=9000)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--runs", type=int, help="in place of tune's default")
    parser.add_argument("--alone", action="store_true", help="without the random search")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        passed = [PARTS[part](Path(folder), options) for part in options.parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
