"""A pod's entries in the engine and on the nodes, made and removed together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Set
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import Final

from attrs import field, frozen

from capsched.handles import Application, Container, Request
from capsched.model.errors import SubmissionRejected
from capsched.model.kubernetes_amounts import as_demand
from capsched.model.resource import Resource
from capsched.runtime.kubernetes.decisions.constraints import Constraints
from capsched.runtime.kubernetes.decisions.jobs import Member, NodeSet
from capsched.runtime.kubernetes.decisions.label_selectors import split_off_selector
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.decisions.terms import is_preemptable
from capsched.scheduler import CapacityScheduler

_KINDS_REMEMBERED: Final = 256


@frozen(cache_hash=True)
class _NodeFilter:
    """Equal for pods that are alike, so that the engine may judge them as one."""

    nodes: Nodes = field(eq=False)
    constraints: Constraints
    node_set: NodeSet | None

    def __call__(self, node: str) -> bool:
        is_in_set = self.node_set is None or node in self.node_set.nodes
        return is_in_set and self.nodes.objection(self.constraints, node) is None


def _translate(
    nodes: Nodes, takes: Set[tuple[str, int]], constraints: Constraints, node_set: NodeSet | None
) -> tuple[Resource, dict[str, list[str]], _NodeFilter]:
    """Into the engine's terms."""
    selector, rest = split_off_selector(constraints)
    return as_demand(Counter(dict(takes))), selector, _NodeFilter(nodes, rest, node_set)


class Accounting:
    def __init__(self, scheduler: CapacityScheduler, nodes: Nodes, epoch: float) -> None:
        """`epoch` is the Unix time at which the scheduler's clock is 0."""
        self._epoch = epoch
        self._scheduler = scheduler
        self._nodes = nodes
        self._owners: dict[Container, Member] = {}
        self._shared: dict[Hashable, Request] = {}  # by what is asked for
        self._askers: dict[Request, tuple[Hashable, dict[Member, None]]] = {}
        self._translate = lru_cache(_KINDS_REMEMBERED)(partial(_translate, nodes))

    def owner(self, container: Container) -> Member:
        return self._owners[container]

    def answered(self, containers: Iterable[Container]) -> Iterator[tuple[Member, Container]]:
        """Whom each new container is for. Every one must then be granted or withdrawn."""
        turns: dict[Request, Iterator[Member]] = {}
        for container in containers:
            request = container.request
            assert request is not None
            yield next(turns.setdefault(request, iter(self._askers[request][1]))), container

    def ask(
        self,
        member: Member,
        application: Application,
        constraints: Constraints,
        priority: int,
        *,
        is_alone: bool,
    ) -> None:
        """Have a request for it in the engine. Raises `SubmissionRejected`.

        Members that are alike share one, or the engine would search through their permutations.
        """
        request = member.request
        filtered = constraints if is_alone else constraints.among_fellows()
        filtered = filtered.known_by(self._nodes.shunned_labels)
        member.constraints = constraints
        wanted = priority, member.estimate, filtered
        if request and (request.priority, request.estimate, member.filtered) == wanted:
            return
        self.withdraw(member)
        member.filtered = filtered
        may_preempt = member.pod.spec.preemption_policy != "Never"
        takes = frozenset(member.takes.items())
        kind = application, takes, member.node_set, may_preempt, wanted
        if request := self._shared.get(kind):
            request.update(request.pending + 1)
        else:
            size, selector, node_filter = self._translate(takes, filtered, member.node_set)
            request = self._shared[kind] = application.request(
                size,
                priority=priority,
                partition="",
                selector=selector,
                node_filter=node_filter,
                may_preempt=may_preempt,
                estimate=member.estimate,
            )
            self._askers[request] = kind, {}
        member.request = request
        self._askers[request][1][member] = None

    def confine(self, member: Member, node_set: NodeSet | None) -> None:
        """It takes effect with its next request."""
        self.withdraw(member)
        member.node_set = node_set

    def withdraw(self, member: Member) -> None:
        request, member.request = member.request, None
        if request is not None:
            kind, askers = self._askers[request]
            del askers[member]
            if request.pending > len(askers):
                request.update(len(askers))
            if not askers:
                del self._askers[request], self._shared[kind]

    def grant(self, member: Member, container: Container) -> None:
        """The engine has answered its request."""
        self.withdraw(member)
        member.node = container.node
        self._enter(member, container)
        self._nodes.occupy(member.pod, member.node, member.takes, is_foreign=False)
        self._protect(member, container, True)

    def place(self, member: Member, node: str, now: float) -> None:
        """Put it on a node of our own choice, in room that the engine gave to its gang."""
        self.withdraw(member)
        member.node = node
        self.charge(member, now)

    def charge(self, member: Member, now: float) -> None:
        """Count a pod that is on a node: to its queue if it has one, else as another's."""
        application = member.job.application
        if member.container is None and application is not None and member.node in self._nodes:
            self._enter(member, self._recover(member, application))
        container = member.container
        self._nodes.occupy(member.pod, member.node, member.takes, is_foreign=container is None)
        if container is not None:
            # To evict a pod that is not bound yet would be to delete it.
            spared = member.is_being_bound or now < member.spared_until
            spared |= member.vacant_until is not None
            self._protect(member, container, spared or not is_preemptable(member.pod))
            if member.is_leaving:
                self._scheduler.expect_release(container)

    def _recover(self, member: Member, application: Application) -> Container:
        size, request, age = as_demand(member.takes), None, 0.0
        if member.estimate is not None:
            with suppress(SubmissionRejected):  # it runs, whatever the limits on requests
                request = application.request(size, 0, partition="", estimate=member.estimate)
        if started := member.pod.status.start_time:
            now = self._epoch + self._scheduler.now
            age = max(now - datetime.fromisoformat(started).timestamp(), 0.0)
        return self._scheduler.recover_container(
            application, member.node, size, request=request, age=age
        )

    def discharge(self, member: Member, *, succeeded: bool = False) -> None:
        """Take it out of the engine. It stays on its node, to be charged again."""
        self.withdraw(member)
        if member.container is not None:
            self._scheduler.release(member.container, done=succeeded)
            member.job.succeeded += succeeded
            del self._owners[member.container]
            member.container, member.is_protected = None, False

    def forget(self, member: Member, *, succeeded: bool = False) -> None:
        """It is on no node, and asks for none."""
        self.discharge(member, succeeded=succeeded)
        self._nodes.vacate(member.uid)
        member.node = ""

    def _enter(self, member: Member, container: Container) -> None:
        member.container = container
        self._owners[container] = member

    def _protect(self, member: Member, container: Container, protected: bool) -> None:
        if protected != member.is_protected:
            member.is_protected = protected
            self._scheduler.protect(container, protected)
