"""Warnings about a workload that is valid, but will not do on these queues what it seems to."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Final

from capsched import Problem, Resource, SchedulerConfig
from capsched.diagnosis.edits import syntax_of
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY, VCORES, format_time
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.workload import Submission, Workload

MAX_UNKNOWN_LABELS: Final = 10  # each costs a search for what may have been meant
NOTICEABLE: Final = 10  # seconds, at one container a second from each node; or a tenth of a task


def advise(config: SchedulerConfig, workload: Workload, heartbeat: float | None) -> list[Problem]:
    problems = [*_of_resources(config, workload), *_of_labels(workload)]
    if heartbeat is None and is_yarns(config):
        problems += islice(_of_heartbeats(config, workload), 1)
    return problems


def is_yarns(config: SchedulerConfig) -> bool:
    """Whether it is a file for Hadoop, which schedules by heartbeats."""
    return syntax_of(config) == "xml" and not config.backfill


def _of_heartbeats(config: SchedulerConfig, workload: Workload) -> Iterator[Problem]:
    """Why Hadoop, which waits for its nodes to report, would do otherwise."""

    def problem(cause: str, source: Source | None) -> Problem:
        message = f"{cause}, but this run schedules in no time; try --heartbeat 1s"
        return Problem("heartbeats-matter", message, source)

    beat, usual = config.heartbeat, SchedulerConfig(config.root)
    if beat != usual.heartbeat:
        yield problem("the per-node-heartbeat settings act on heartbeats", None)
    if config.reservations_continue_looking != usual.reservations_continue_looking:
        yield problem("reservations-continue-look-all-nodes acts on heartbeats", None)
    sizes, nodes = Counter(node.resource for node in workload.nodes), len(workload.nodes)
    times = sorted({submission.at for submission in workload.submissions})
    alone_for = {at: later - at for at, later in pairwise(times)}
    for submission in workload.submissions:
        for group in submission.tasks:
            if group.relax_locality and (group.nodes or group.racks):
                cause = f"{submission.name} would let heartbeats pass to wait for closer nodes"
                yield problem(cause, submission.source)
            elif group.count >= NOTICEABLE * nodes > 0 and not submission.min_member:
                memory = max(group.resource.memory, config.minimum_allocation.get(MEMORY, 0), 1)
                slots = sum(size.memory // memory * count for size, count in sizes.items())
                filling, run = min(slots, group.count) / nodes, _mean(group.duration)
                if filling >= min(alone_for.get(submission.at, math.inf), run / NOTICEABLE):
                    took = format_time(round(group.count / nodes))
                    cause = f"Hadoop would need {took} of heartbeats for {submission.name}'s tasks"
                    yield problem(cause, submission.source)


def _mean(duration: float | tuple[float, ...] | None) -> float:
    if isinstance(duration, tuple):
        return sum(duration) / len(duration)
    return math.inf if duration is None else duration


def _of_resources(config: SchedulerConfig, workload: Workload) -> list[Problem]:
    first_use: dict[Resource, Source | None] = {}
    for submission in workload.submissions:
        for group in submission.tasks:
            first_use.setdefault(group.resource, submission.source)
        if submission.am is not None:
            first_use.setdefault(submission.am, submission.source)

    nodes = workload.node_sizes
    known = workload.resource_names
    problems: dict[str, Problem] = {}
    for size, source in first_use.items():
        for name in size:
            if name in problems or not size[name]:
                continue
            if name not in known:
                message = f"no node has any {name}{suggestion(name, known)}"
                problems[name] = Problem("unknown-resource", message, source)
            elif config.calculator == "default" and _is_overlooked(name, size, nodes, config):
                message = (
                    f"the default resource calculator counts memory only, so a node can be given "
                    f"more {name} than it has; the dominant calculator counts every resource"
                )
                problems[name] = Problem("ignored-resource", message, source)
    return list(problems.values())


def _of_labels(workload: Workload) -> list[Problem]:
    """Nothing else would tell of a slip in `prefer-together`, or in one value of a list."""
    known: dict[str, set[str]] = {}
    for label, value in workload.node_labels:
        known.setdefault(label, set()).add(value)
    first_use: dict[tuple[str, str | None], Source | None] = {}
    for submission in workload.submissions:
        for label, wanted in _labels_named(submission):
            first_use.setdefault((label, wanted if label in known else None), submission.source)

    problems: list[Problem] = []
    for (label, wanted), source in first_use.items():
        if label not in known:
            message = f"no node has the label {label}{suggestion(label, sorted(known))}"
        elif wanted is not None and wanted not in known[label]:
            message = f"no node has {label}={wanted}{suggestion(wanted, sorted(known[label]))}"
        else:
            continue
        problems.append(Problem("unknown-label", message, source))
        if len(problems) == MAX_UNKNOWN_LABELS:
            break
    return problems


def _labels_named(submission: Submission) -> Iterator[tuple[str, str | None]]:
    """Each with a value, or None where any will do."""
    for domain in (submission.together, submission.prefer_together):
        if domain and domain != "rack":
            yield domain, None
    for group in submission.tasks:
        for label, values in group.selector.items():
            yield from ((label, each) for each in ([values] if isinstance(values, str) else values))


def _is_overlooked(
    name: str, size: Resource, nodes: set[Resource], config: SchedulerConfig
) -> bool:
    if name != VCORES:
        return name != MEMORY
    # Every container has cores. They matter only if a node runs out of them before memory.
    memory = max(size.memory, config.minimum_allocation.get(MEMORY, 0), 1)
    return any(node.memory // memory * size.vcores > node.vcores for node in nodes)
