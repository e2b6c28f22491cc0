"""Our pods, grouped as the engine's applications: a gang is one, and so is each pod outside any."""

from __future__ import annotations

from typing import Final

from attrs import define, field, frozen

from capsched.handles import Application, Container, Request
from capsched.model.kubernetes_amounts import Amounts
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.constraints import Constraints
from capsched.runtime.kubernetes.decisions.terms import Terms
from capsched.runtime.kubernetes.objects import Pod

NO_ARRANGEMENT: Final = (
    "no free nodes suit all of the gang's pods, given their rules about one another"
)


@frozen
class NodeSet:
    """The only nodes that a gang's member may use for now, so that it keeps its rules."""

    nodes: frozenset[str]
    until: float


@define(eq=False)
class Member:
    """One pod. It waits, is placed, is bound, leaves and is gone, or goes back to waiting."""

    pod: Pod
    takes: Amounts
    job: Job
    estimate: float | None = None  # of its run time

    # While it waits
    constraints: Constraints | None = None
    filtered: Constraints | None = None  # those of them that its request has
    request: Request | None = None
    obstacle: Reason | None = None  # why the engine has no request for it
    retry_at: float = 0.0  # after a failed binding
    node_set: NodeSet | None = None

    # From its placement on
    node: str = ""
    container: Container | None = None
    is_protected: bool = False
    spared_until: float = 0.0  # after a refused eviction
    is_being_evicted: bool = False
    was_evicted: bool = False
    former_gang: Job | None = None  # that it left when it began to terminate
    vacant_until: float | None = None  # it is gone, and this is its place

    @property
    def uid(self) -> str:
        return self.pod.metadata.uid

    @property
    def rules(self) -> Constraints:
        """Of one that has been asked for."""
        assert self.constraints is not None
        return self.constraints

    @property
    def is_waiting(self) -> bool:
        return not (self.node or self.pod.has_ended or self.pod.spec.scheduling_gates)

    @property
    def is_being_bound(self) -> bool:
        """Placed, but not yet seen on its node."""
        return bool(self.node) and not self.pod.spec.node_name

    @property
    def is_leaving(self) -> bool:
        return self.vacant_until is None and (self.was_evicted or self.pod.is_terminating)


@define(eq=False)
class Job:
    name: str
    is_gang: bool
    age: tuple[str, int]  # the older sorts first
    members: dict[str, Member] = field(factory=dict)

    application: Application | None = None
    terms: Terms | None = None  # that the application was opened with
    refusal: Reason | None = None  # why those were not granted
    inherited: Terms | None = None  # of a pod that is leaving its gang
    succeeded: int = 0  # members whose success the application has been told of

    # Of a gang
    is_interrupted: bool = False  # its binding or eviction stopped midway
    partial_since: float | None = None
    vacancies: list[Member] = field(factory=list)  # kept for the replacements of lost members
    deals: int = 0  # how often it has been dealt node sets

    def placed(self) -> list[Member]:
        return [member for member in self.members.values() if member.node]

    def waiting(self) -> list[Member]:
        return [member for member in self.members.values() if member.is_waiting]

    def asking(self) -> list[Member]:
        return [member for member in self.members.values() if member.request is not None]

    def done(self, terms: Terms) -> list[Member]:
        """The members that have succeeded, without those of earlier runs under the same name.

        One is of this run if it ran beside a live member, or has the same controller as one. Pods
        without a controller are too, unless there are enough of them to have been a whole run.
        """
        ended = [member for member in self.members.values() if member.pod.has_ended]
        if len(ended) in (0, len(self.members)):
            return ended
        live = [member.pod for member in self.members.values() if not member.pod.has_ended]
        began = min(pod.metadata.creation_timestamp or "" for pod in live)
        controllers = {pod.controller for pod in live}
        beside = [member for member in ended if member.pod.finished_at > began]
        before = [
            m for m in ended if m.pod.finished_at <= began and m.pod.controller in controllers
        ]
        if sum(member.pod.controller is None for member in before) >= terms.min_member:
            before = [member for member in before if member.pod.controller is not None]
        return beside + before

    def needed(self, terms: Terms) -> int:
        """How many must run together. As in Volcano, those that have succeeded still count."""
        return terms.min_member - len(self.done(terms))

    def missing(self) -> int:
        """How many more must be placed to make up the minimum."""
        return 0 if self.terms is None else self.needed(self.terms) - len(self.placed())

    def stranded(self, now: float, timeout: float) -> list[Member]:
        """Keep watch on a gang that is short of its minimum. Past `timeout`, returns its pods."""
        placed = [member for member in self.members.values() if member.container is not None]
        bound = [member for member in placed if not member.is_being_bound]
        is_busy = any(member.is_being_bound or member.is_being_evicted for member in placed)
        is_short = self.terms is not None and 0 < len(bound) < self.needed(self.terms)
        self.is_interrupted &= is_short or is_busy
        # One that asks for no more pods, and that capsched did not cut short, may be finishing.
        if not (is_short and (is_busy or self.is_interrupted or self.waiting())):
            self.partial_since = None
            return []
        if self.partial_since is None:
            self.partial_since = now
        may_go_at = max(self.partial_since + timeout, *(member.spared_until for member in bound))
        return [] if is_busy or now < may_go_at else bound
