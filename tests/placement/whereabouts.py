"""The judges' own record of labels and of where tasks run, and the two rules that always hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

Labels = dict[str, str]
Selector = dict[str, str | list[str]]
RACK = "rack"
SELECTED, ONE_DOMAIN = "where-selected", "where-one-domain"


class Whereabouts:
    def __init__(self) -> None:
        self.labels: dict[str, Labels] = {}
        self.racks: dict[str, str] = {}
        self._tasks: dict[str, dict[object, str | None]] = defaultdict(dict)  # domains, by job

    def add_node(self, node: str, rack: str = "/default-rack", labels: Labels | None = None):
        self.racks[node], self.labels[node] = rack, labels or {}

    def matches(self, node: str, selector: Selector | None) -> bool:
        return all(
            self.labels[node].get(key) in ([wanted] if isinstance(wanted, str) else wanted)
            for key, wanted in (selector or {}).items()
        )

    def domain(self, node: str, key: str | None) -> str | None:
        return self.racks[node] if key == RACK else self.labels[node].get(key)

    def domains(self, key: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for node in self.labels:
            if (value := self.domain(node, key)) is not None:
                found[value].append(node)
        return found

    def bound_to(self, job: str) -> set[str]:
        """Where its running tasks started. Only recovered tasks can be in several domains."""
        return set(self._tasks[job].values()) - {None}

    def areas(self, job: str, together: str | None) -> list[list[str]]:
        """The sets of nodes in one of which the job's next tasks must all go."""
        if together is None:
            return [list(self.labels)]
        bound = self.bound_to(job)
        return [nodes for at, nodes in self.domains(together).items() if at in bound or not bound]

    def objections(
        self, job: str, node: str, selector: Selector | None, together: str | None
    ) -> Iterator[tuple[str, str]]:
        """To a task's start there: the rule, and how it is broken."""
        starts = f"{job} starts on {node} ({self.racks[node]}, {self.labels[node]})"
        if not self.matches(node, selector):
            yield SELECTED, f"{starts}, and selects {selector}"
        if not any(node in area for area in self.areas(job, together)):
            yield ONE_DOMAIN, f"{starts}, and keeps to one {together}: {self.bound_to(job) or ''}"

    def started(self, job: str, task: object, node: str, key: str | None) -> None:
        self._tasks[job][task] = self.domain(node, key)

    def ended(self, job: str, task: object) -> None:
        self._tasks[job].pop(task, None)
