"""Whether a ResourceManager that runs one configuration would take another without a restart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from attrs import evolve, frozen

from capsched.config.schema import SchedulerConfig
from capsched.diagnosis.edits import syntax_of, where
from capsched.diagnosis.replica import Replica
from capsched.diagnosis.snapshot import ApplicationState, NodeState, Snapshot
from capsched.model.errors import InputError, Problem


@frozen
class Refresh:
    refusals: tuple[Problem, ...]  # even if no queue has an application
    unless_empty: tuple[Problem, ...]  # only while the queue that is named has applications
    ignored: tuple[Problem, ...]  # changes that wait for a restart

    @property
    def verdict(self) -> Literal["accepted", "accepted-if-empty", "refused"]:
        if self.refusals:
            return "refused"
        return "accepted-if-empty" if self.unless_empty else "accepted"


def try_refresh(
    old: SchedulerConfig, new: SchedulerConfig, nodes: tuple[NodeState, ...]
) -> Refresh:
    """Tried twice: with every leaf empty, and with an application in each."""
    one_each = tuple(
        ApplicationState(name=path, user="anyone", queue=path)
        for path, queue in old.root.walk()
        if queue.is_leaf
    )
    refusals, warnings = _outcome(Snapshot(old, nodes), new)
    when_busy, _ = _outcome(Snapshot(old, nodes, one_each), new)
    return Refresh(
        (*refusals, *_own_policies(new)),
        tuple(evolve(each, code="must-be-empty") for each in when_busy if each not in refusals),
        tuple(problem for problem in warnings if problem not in new.warnings),
    )


def _own_policies(config: SchedulerConfig) -> Iterator[Problem]:
    """Hadoop would take such a name in its XML for a class."""
    for path, queue in config.root.walk() if syntax_of(config) == "xml" else ():
        name = queue.child_ordering or queue.ordering_policy
        if name in ("fair-share", "smallest-first"):
            message = f"{path}: Hadoop has no ordering-policy {name}"
            yield Problem("unknown-policy", message, where(config, path, "ordering-policy"))


def _outcome(
    snapshot: Snapshot, new: SchedulerConfig
) -> tuple[tuple[Problem, ...], tuple[Problem, ...]]:
    engine = Replica(snapshot).engine
    try:
        engine.reinitialize(new)
    except InputError as error:
        return error.problems, ()
    return (), engine.tree.config.warnings
