"""Whole workloads through Hadoop and capsched's simulator: `python -m tests.oracle.runs`."""

from __future__ import annotations

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from attrs import evolve

from capsched import InputError, Resource
from capsched.config import from_properties
from capsched.simulation import Simulation
from capsched.simulation import workload as described
from tests.oracle.generator.workload import Case, generate
from tests.oracle.hadoop import Hadoop

Json = dict[str, Any]
MICROSECONDS = 1_000_000
FOR_EVER = -1


class Times(NamedTuple):
    """What became of an application. A time is None if the run ended first."""

    rejected: bool
    started: float | None
    first_task: float | None
    finished: float | None
    preempted: int

    def is_near(self, other: Times, seconds: float) -> bool:
        return self.rejected == other.rejected and all(
            a == b if None in (a, b) else abs(a - b) <= seconds
            for a, b in zip(self[1:4], other[1:4], strict=True)
        )


Outcome = dict[str, Times]  # empty if the configuration is refused


def in_capsched(case: Case) -> Outcome:
    try:
        config = evolve(from_properties(case.properties), partitions=case.partitions)
    except InputError:
        return {}
    simulation = Simulation(config, case.workload, heartbeat=case.heartbeat)
    simulation.run(case.until)
    return outcome_of(simulation)


def outcome_of(simulation: Simulation) -> Outcome:
    return {
        r.submission.name: Times(
            r.state == "rejected", r.started, r.first_task, r.finished, r.preempted
        )
        for r in simulation.records()
    }


def in_hadoop(hadoop: Hadoop, case: Case) -> Outcome:
    return outcome_in(hadoop.run(scenario(case)))


def outcome_in(result: Json) -> Outcome:
    return {
        name: Times(
            "rejected" in app,
            *(app[key] / MICROSECONDS if key in app else None for key in Times._fields[1:4]),
            app["preempted"],
        )
        for name, app in result.get("applications", {}).items()
    }


def scenario(case: Case) -> Json:
    """The case in the oracle's format."""
    timeline = [*(described.AddNode(0, n) for n in case.workload.nodes), *case.workload.timeline]
    run = {
        "heartbeat": _micro(case.heartbeat),
        "until": _micro(case.until),
        "timeline": [_call(happening) | {"at": _micro(happening.at)} for happening in timeline],
    }
    return {"properties": case.properties, "partitions": case.partitions, "run": run}


def _micro(seconds: float | None) -> int:
    return FOR_EVER if seconds is None else round(seconds * MICROSECONDS)


def _amount(resource: Resource | None) -> Json | None:
    return resource and dict(resource)


def _call(happening: described.Happening) -> Json:
    match happening:
        case described.AddNode(node=node):
            where = {"node": node.name, "rack": node.rack, "partition": node.partition}
            return {"call": "add_node", "resources": _amount(node.resource), **where}
        case described.ResizeNode(node=name, resource=resource):
            return {"call": "resize_node", "node": name, "resources": _amount(resource)}
        case described.RemoveNode(node=name):
            return {"call": "remove_node", "node": name}
        case described.Submission(min_member=0, lifetime=None, together=None, linger=None):
            names = ("user", "groups", "queue", "priority", "am_partition")
            return {name: getattr(happening, name) for name in names} | {
                "call": "submit",
                "app": happening.name,
                "am": _amount(happening.am),
                "tasks": [_tasks(group) for group in happening.tasks],
            }
    raise ValueError(f"the oracle cannot play {happening!r:.200}")


def _tasks(group: described.TaskGroup) -> Json:
    if group.delays or group.selector or not group.relax_locality:
        raise ValueError(f"the oracle cannot play {group!r:.200}")
    each = group.duration if isinstance(group.duration, tuple) else [group.duration] * group.count
    places = {"nodes": group.nodes, "racks": group.racks}
    return {
        "resources": _amount(group.resource),
        "durations": [_micro(duration) for duration in each],
        **{name: getattr(group, name) for name in ("stage", "priority", "partition")},
        **{name: dict(counts) for name, counts in places.items() if counts},
    }


@dataclass
class Tally:
    applications: int = 0
    near: int = 0  # within one heartbeat
    same: int = 0  # to the microsecond, and in evictions
    in_hadoop: Counter = field(default_factory=Counter)
    differences: dict[int, str] = field(default_factory=dict)  # the first of each seed

    def add(self, seed: int, heartbeat: float, theirs: Outcome, ours: Outcome) -> None:
        for name in theirs | ours:
            hadoops, own = theirs.get(name), ours.get(name)
            self.applications += 1
            self.near += bool(hadoops and own and hadoops.is_near(own, heartbeat))
            self.same += hadoops == own
            if hadoops != own:
                self.differences.setdefault(seed, f"{name}: Hadoop {hadoops}, capsched {own}")
        self.in_hadoop["workloads"] += bool(theirs)
        for times in theirs.values():
            self.in_hadoop["finished"] += times.finished is not None
            self.in_hadoop["never started"] += times.started is None and not times.rejected
            self.in_hadoop["rejected"] += times.rejected
            self.in_hadoop["evictions"] += times.preempted

    @property
    def meets_target(self) -> bool:
        return self.near * 100 >= self.applications * 99

    def __str__(self) -> str:
        lines = [
            f"{self.near} of {self.applications} applications are within one heartbeat of Hadoop",
            f"{self.same} are the same to the microsecond, and in evictions",
            "In Hadoop: " + ", ".join(f"{n} {what}" for what, n in self.in_hadoop.items()),
            *(f"  seed {seed}, {first}" for seed, first in self.differences.items()),
        ]
        return "\n".join(lines)


def hadoops_outcomes(hadoop: Hadoop, seeds: Iterable[int]) -> dict[int, Outcome]:
    return {seed: in_hadoop(hadoop, generate(seed)) for seed in seeds}


def compare(hadoops: Mapping[int, Outcome]) -> Tally:
    tally = Tally()
    for seed, theirs in hadoops.items():
        case = generate(seed)
        tally.add(seed, case.heartbeat, theirs, in_capsched(case))
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    args = parser.parse_args()
    logging.getLogger("capsched").setLevel(logging.ERROR)
    with Hadoop() as hadoop:
        tally = compare(hadoops_outcomes(hadoop, range(args.first, args.first + args.count)))
    print(tally)
    return 0 if tally.meets_target else 1


if __name__ == "__main__":
    sys.exit(main())
