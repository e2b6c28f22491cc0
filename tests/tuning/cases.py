"""Generated queue files and days, and a judge of goals that shares no code with `tune`."""

from __future__ import annotations

import math
import random
from typing import NamedTuple

from capsched import InputError, Resource, load_config
from capsched.simulation import Node, Simulation, Submission, TaskGroup, Workload

PREFIX = "yarn.scheduler.capacity."
MONITOR = "yarn.resourcemanager.scheduler.monitor.enable"
HEARTBEAT = 1.0
AM = Resource(memory="2Gi", vcores=1)
NODE = Resource(memory="32Gi", vcores=16)
MEASURES = ("mean-wait", "p95-wait", "mean-turnaround", "p95-turnaround")
VALUES = {
    "maximum-capacity": (10, 20, 30, 40, 50, 60, 70, 80, 90, 100),
    "user-limit-factor": (0.25, 0.5, 1, 2, 3, 4, 10),
    "minimum-user-limit-percent": (10, 25, 50, 100),
    "maximum-am-resource-percent": (0.01, 0.05, 0.1, 0.2, 0.5, 1),
    "ordering-policy": ("fifo", "fair"),
}


class Case(NamedTuple):
    good: dict
    spoilt: dict
    workload: Workload
    goals: list[str]


def write_xml(path, settings):
    rows = (
        f"<property><name>{'' if key == MONITOR else PREFIX}{key}</name><value>{value}</value>"
        "</property>\n"
        for key, value in settings.items()
    )
    path.write_text(f"<configuration>\n{''.join(rows)}</configuration>\n")
    return path


def children(settings, parent):
    return [f"{parent}.{name}" for name in settings.get(f"{parent}.queues", "").split(",") if name]


def leaves(settings, parent="root"):
    below = children(settings, parent)
    return [leaf for child in below for leaf in leaves(settings, child)] if below else [parent]


def share(settings, path):
    if path == "root":
        return 1
    return float(settings[f"{path}.capacity"]) / 100 * share(settings, path.rpartition(".")[0])


def good_file(dice):
    settings = {MONITOR: str(dice.random() < 0.3).lower()}

    def divide(parent, names):
        settings[f"{parent}.queues"] = ",".join(names)
        parts = [15] * len(names)
        for _ in range((100 - sum(parts)) // 5):
            parts[dice.randrange(len(names))] += 5
        settings.update({f"{parent}.{n}.capacity": p for n, p in zip(names, parts, strict=True)})

    divide("root", "abcd"[: dice.randint(2, 4)])
    if dice.random() < 0.4:
        divide("root.a", "xy")
    for leaf in leaves(settings):
        settings[f"{leaf}.maximum-capacity"] = dice.choice([80, 90, 100, 100])
        settings[f"{leaf}.user-limit-factor"] = dice.choice([2, 3, 4])
        settings[f"{leaf}.minimum-user-limit-percent"] = dice.choice([25, 50, 100])
        settings[f"{leaf}.maximum-am-resource-percent"] = dice.choice([0.2, 0.3, 0.5])
        settings[f"{leaf}.ordering-policy"] = dice.choice(["fifo", "fair"])
    return settings


def day(dice, settings, nodes=8, applications=60, seconds=3600, load=0.65, tasks=(1, 2, 3, 4, 12)):
    """Each leaf gets work in about the measure of its capacity, from three users."""
    paths = leaves(settings)
    weights = [share(settings, path) * dice.uniform(0.7, 1.3) for path in paths]
    drafts = [
        (
            paths[number] if number < len(paths) else dice.choices(paths, weights)[0],
            dice.choice(tasks),
            dice.choice([2, 4, 8]),
            dice.lognormvariate(0, 0.6),
        )
        for number in range(applications)
    ]
    work = sum((width * gib + 2) * length for _, width, gib, length in drafts)
    unit = load * nodes * 32 * seconds / work
    timeline = [
        Submission(
            f"app{number}",
            (TaskGroup(Resource(memory=gib * 1024, vcores=1), width, round(length * unit, 1)),),
            at=round(dice.uniform(0, seconds), 1),
            user=f"{path.rpartition('.')[2]}{dice.randrange(3)}",
            queue=path,
            am=AM,
        )
        for number, (path, width, gib, length) in enumerate(drafts)
    ]
    return Workload(tuple(Node(f"n-{n + 1}", NODE) for n in range(nodes)), timeline)


def one_step(dice, settings, changed, most):
    """A setting that is not yet `changed`, at random. Moving capacity changes two."""
    while True:
        leaf, kind = dice.choice(leaves(settings)), dice.choice([*VALUES, "capacity", MONITOR])
        if kind == MONITOR:
            step = {MONITOR: "false" if settings[MONITOR] == "true" else "true"}
        elif kind == "capacity":
            other = dice.choice(sorted(set(children(settings, leaf.rpartition(".")[0])) - {leaf}))
            own, theirs = (settings[f"{path}.capacity"] for path in (leaf, other))
            moved = dice.randint(1, own - 1) if own > 1 else 0
            step = {f"{leaf}.capacity": own - moved, f"{other}.capacity": theirs + moved}
        else:
            step = {f"{leaf}.{kind}": dice.choice(VALUES[kind])}
        is_new = all(key not in changed and settings[key] != step[key] for key in step)
        if is_new and len(changed) + len(step) <= most:
            return step


def altered(dice, settings, most):
    changed = {}
    while len(changed) < most:
        changed |= one_step(dice, settings, changed, most)
    return settings | changed


def differing(one, other):
    return sum(str(one[key]) != str(other[key]) for key in one)


def played(config, workload, heartbeat=HEARTBEAT):
    simulation = Simulation(config, workload, heartbeat=heartbeat)
    simulation.fragmentation.is_wanted = False
    simulation.run()
    return simulation.records()


def value_of(scope, measure, records):
    """Infinite if an application of the scope did not finish."""
    mine = [each for each in records if scope in ("all", each.queue)]
    if any(each.state != "finished" for each in mine):
        return math.inf
    how, what = measure.split("-")
    ends = (each.first_task if what == "wait" else each.finished for each in mine)
    spans = sorted(end - each.submission.at for end, each in zip(ends, mine, strict=True))
    if how == "mean":
        return sum(spans) / len(spans)
    return spans[-1] if how == "longest" else spans[math.ceil(0.95 * len(spans)) - 1]


def meets(goals, records):
    parts = (goal.replace("<=", ":").split(":") for goal in goals)
    return all(value_of(scope, what, records) <= float(most) + 1e-6 for scope, what, most in parts)


def loaded(folder, settings):
    try:
        return load_config(write_xml(folder / "queues.xml", settings))
    except InputError:
        return None


def spoilt_case(seed, folder):
    """Each leaf has a goal, 10% and 10 s above the good file's worst in three orders of the nodes.

    One to three settings are changed at random, each so that it alone would miss a goal.
    """
    dice = random.Random(seed)
    most = 1 + seed % 3
    while True:
        good = good_file(dice)
        workload = day(dice, good)
        config, nodes = loaded(folder, good), workload.nodes
        orders = (Workload(nodes[at:] + nodes[:at], workload.timeline) for at in (0, 3, 5))
        runs = [played(config, each) for each in orders]
        measures = {leaf: dice.choice(MEASURES) for leaf in leaves(good)}
        worst = {
            leaf: max(value_of(leaf, measures[leaf], run) for run in runs) for leaf in measures
        }
        if math.inf in worst.values():
            continue
        goals = [f"{leaf}:{measures[leaf]}<={worst[leaf] * 1.1 + 10:.0f}" for leaf in measures]
        if spoilt := _spoilt(dice, Case(good, good, workload, goals), most, folder):
            return Case(good, spoilt, workload, goals)


def _spoilt(dice, case, most, folder):
    def misses(settings):
        config = loaded(folder, settings)
        is_sound = config is not None and not config.warnings
        return is_sound and not meets(case.goals, played(config, case.workload))

    changed = {}
    for _ in range(15 * most):
        step = one_step(dice, case.good, changed, most)
        if misses(case.good | step):
            changed |= step
        if len(changed) == most:
            return case.good | changed if misses(case.good | changed) else None
    return None
