"""Our pods, grouped as the engine's applications: a gang is one, and so is each pod outside any."""

from __future__ import annotations

from attrs import define, field, frozen

from capsched.handles import Application, Container, Request
from capsched.model.kubernetes_amounts import Amounts
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.constraints import Constraints
from capsched.runtime.kubernetes.decisions.terms import Terms
from capsched.runtime.kubernetes.objects import Pod


@frozen
class NodeSet:
    """Of the nodes that were `dealt` among rivals for a host port, a pod may use only its `own`."""

    own: frozenset[str]
    dealt: frozenset[str]
    until: float

    def allows(self, node: str) -> bool:
        return node in self.own or node not in self.dealt


@define(eq=False)
class Member:
    """One pod. It waits, is placed, is bound, leaves and is gone, or goes back to waiting."""

    pod: Pod
    takes: Amounts
    job: Job

    # While it waits
    constraints: Constraints | None = None
    request: Request | None = None
    obstacle: Reason | None = None  # why the engine has no request for it
    retry_at: float = 0.0  # after a failed binding
    node_set: NodeSet | None = None  # after a clash of host ports

    # From its placement on
    node: str = ""
    container: Container | None = None
    is_protected: bool = False
    spared_until: float = 0.0  # after a refused eviction
    is_being_evicted: bool = False
    was_evicted: bool = False

    @property
    def uid(self) -> str:
        return self.pod.metadata.uid

    @property
    def is_waiting(self) -> bool:
        return not (self.node or self.pod.has_ended or self.pod.spec.scheduling_gates)

    @property
    def is_being_bound(self) -> bool:
        """Placed, but not yet seen on its node."""
        return bool(self.node) and not self.pod.spec.node_name

    @property
    def is_leaving(self) -> bool:
        return self.was_evicted or self.pod.is_terminating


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

    def placed(self) -> list[Member]:
        return [member for member in self.members.values() if member.node]

    def waiting(self) -> list[Member]:
        return [member for member in self.members.values() if member.is_waiting]

    def needed(self, terms: Terms) -> int:
        """How many must run together. As in Volcano, those that have succeeded still count."""
        return terms.min_member - sum(member.pod.has_ended for member in self.members.values())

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
