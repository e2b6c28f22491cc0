"""Warnings about a workload that is valid, but will not do on these queues what it seems to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from capsched import Problem, Resource, SchedulerConfig
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY, VCORES
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.workload import Submission, Workload

MAX_UNKNOWN_LABELS: Final = 10  # each costs a search for what may have been meant


def advise(config: SchedulerConfig, workload: Workload) -> list[Problem]:
    return [*_of_resources(config, workload), *_of_labels(workload)]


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
