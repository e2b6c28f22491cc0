"""Kubernetes' objects in, orders out.

Room is taken from the moment a pod is placed until the pod is seen to be gone or its binding is
known to have failed. Whatever is in doubt keeps its room.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.handles import Container
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.accounting import Accounting
from capsched.runtime.kubernetes.decisions.admission import Admission
from capsched.runtime.kubernetes.decisions.amounts import effective_requests
from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.decisions.explanations import Explainer
from capsched.runtime.kubernetes.decisions.job_cache import JobCache
from capsched.runtime.kubernetes.decisions.jobs import Job, Member
from capsched.runtime.kubernetes.decisions.node_sets import divide_nodes
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.decisions.orders import Bind, Evict, Order
from capsched.runtime.kubernetes.decisions.reclaim import Reclaim, Victims
from capsched.runtime.kubernetes.decisions.terms import TermsReader
from capsched.runtime.kubernetes.objects import Namespace, Node, Object, Pod, PodGroup
from capsched.scheduler import CapacityScheduler

# Seconds
RETRY: Final = 5.0  # until a pod that was held back, or whose binding failed, is tried again
SPARED: Final = 30.0  # for which reclaim plans around a pod whose eviction was refused
KEPT_APART: Final = 30.0  # for which a gang keeps the node sets that its members were dealt

_MOST_JOBS_AT_ONCE: Final = 2000  # so that watches and probes are served during a large start


@frozen(kw_only=True)
class Policy:
    scheduler_name: str = "capsched"
    user_label: str | None = None
    gang_timeout: float = 60.0  # seconds for which a gang may stay partly bound


class Planner:
    def __init__(self, config: SchedulerConfig, policy: Policy) -> None:
        self.scheduler = scheduler = CapacityScheduler(config)
        self._policy = policy
        self._now = 0.0
        self._directory = Directory()
        self._nodes = Nodes(scheduler)
        self._accounting = Accounting(scheduler, self._nodes)
        self._job_cache = JobCache(self._accounting)
        reader = TermsReader(self._directory, policy.user_label)
        self._admission = Admission(
            scheduler, self._accounting, self._nodes, self._directory, reader
        )
        self._reclaim = Reclaim(scheduler, self._accounting)
        self.explainer = Explainer(self._nodes)

    # What happens in the cluster

    def reconfigure(self, config: SchedulerConfig) -> None:
        """Raises `InputError`, and then nothing has changed."""
        self.scheduler.reinitialize(config)
        self._job_cache.wake()

    def put(self, item: Object) -> None:
        if isinstance(item, Pod):
            self._put_pod(item)
        elif isinstance(item, Node):
            self._put_node(item)
        else:
            self._directory.put(item)
            self._touch_dependents(item)

    def remove(self, item: Object) -> None:
        if isinstance(item, Pod):
            self._job_cache.remove(item)
            self._nodes.vacate(item.metadata.uid)
            self.explainer.forget(item.metadata.uid)
        elif isinstance(item, Node):
            # Else the engine would end whole gangs, whose other pods still run.
            for member in self._members_on(item.key):
                self._accounting.discharge(member)
                self._job_cache.touch(member.job)
            self._nodes.remove(item.key)
        else:
            self._directory.remove(item)
            self._touch_dependents(item)

    def _put_pod(self, pod: Pod) -> None:
        if pod.spec.scheduler_name == self._policy.scheduler_name:
            self._job_cache.put(pod)
            if pod.spec.node_name or pod.metadata.uid not in self._job_cache.members:
                self.explainer.forget(pod.metadata.uid)
        elif pod.has_ended:
            self._nodes.vacate(pod.metadata.uid)
        elif pod.spec.node_name:
            self._nodes.occupy(pod, pod.spec.node_name, effective_requests(pod), is_foreign=True)

    def _put_node(self, node: Node) -> None:
        if node.key not in self._nodes:
            for member in self._members_on(node.key):
                self._job_cache.touch(member.job)
        resources = len(self._nodes.resources)
        self._nodes.put(node)
        if len(self._nodes.resources) > resources:
            self._job_cache.wake()

    def _members_on(self, node: str) -> list[Member]:
        members = self._job_cache.members
        return [members[uid] for uid in self._nodes.tenants(node) if uid in members]

    def _touch_dependents(self, item: Object) -> None:
        if isinstance(item, PodGroup) and item.key in self._job_cache.gangs:
            self._job_cache.touch(self._job_cache.gangs[item.key])
        elif isinstance(item, Namespace):
            for member in self._job_cache.members.values():
                if member.pod.metadata.namespace == item.key:
                    self._job_cache.touch(member.job)

    # What came of the orders

    def doubt(self, pod: Pod, node: str) -> str | None:
        """What has come to speak against a placement since it was made."""
        member = self._job_cache.members.get(pod.metadata.uid)
        if member is None or member.constraints is None or member.node != node:
            return "the pod is gone"
        if objection := self._nodes.objection(member.constraints, node, member.uid):
            return f"the node is now {objection}"
        return "the node is now full" if self._nodes.is_overdrawn(node, member.takes) else None

    def not_bound(self, pod: Pod, failure: str | None = None) -> None:
        """It is certain that the pod is not bound. With a `failure` of its own, it pauses."""
        member = self._job_cache.members.get(pod.metadata.uid)
        if member is not None and member.is_being_bound:
            if failure is not None:
                message = f"binding to {member.node} failed: {failure}"
                member.obstacle = Reason("binding-failed", message)
                member.retry_at = self._now + RETRY
            member.job.is_interrupted = True
            self._accounting.forget(member)
            self._job_cache.touch(member.job)

    def evicted(self, pod: Pod) -> None:
        member = self._job_cache.members.get(pod.metadata.uid)
        if member is not None:
            member.was_evicted = True
            self._job_cache.regroup(member)

    def eviction_over(self, pods: Iterable[Pod]) -> None:
        """Those that have not been `evicted` stay."""
        for pod in pods:
            member = self._job_cache.members.get(pod.metadata.uid)
            if member is not None and not member.was_evicted:
                member.is_being_evicted = False
                self._job_cache.touch(member.job)

    def spare(self, is_spared: Callable[[Pod], bool]) -> None:
        """Plan around these pods for a while."""
        for member in self._job_cache.members.values():
            if member.node and is_spared(member.pod):
                member.spared_until = self._now + SPARED
                self._job_cache.touch(member.job)

    # Deciding

    @property
    def is_behind(self) -> bool:
        """Whether `decide` has more to do at once."""
        return bool(self._job_cache.stale)

    def waiting(self) -> Iterable[Member]:
        return (member for member in self._job_cache.members.values() if member.is_waiting)

    def pod_groups(self) -> list[PodGroup]:
        return list(self._directory.every(PodGroup))

    def decide(self, now: float) -> list[Order]:
        self._now = now
        self._nodes.resize()  # admission, too, depends on the cluster's size
        self._job_cache.wake(now)
        running, waiting = self._job_cache.take_stale(_MOST_JOBS_AT_ONCE)
        orders = self._settle(running)
        # Once all that runs is counted, a gang that is partly bound comes before newcomers.
        if waiting and any(job.partial_since is not None for job in running):
            orders += self._place()
        orders += self._settle(waiting)
        if self.is_behind:
            return orders
        orders += self._place()
        deadline = self.scheduler.next_deadline
        self.scheduler.advance(now)
        if deadline is not None and deadline <= now:
            orders += [self._evict(victims) for victims in self._reclaim.claims()]
            orders += self._place()
        return orders

    def _settle(self, jobs: Iterable[Job]) -> list[Order]:
        orders: list[Order] = []
        for job in jobs:
            for member in job.waiting():
                self.explainer.follow(member, self._now)
                if member.node_set is not None and self._now > member.node_set.until:
                    self._accounting.confine(member, None)
            self._admission.settle(job, self._now)
            if job.is_gang and (stranded := job.stranded(self._now, self._policy.gang_timeout)):
                why = f"because its gang {job.name} could not be made whole"
                orders.append(self._evict(dict.fromkeys(stranded, why)))
            self._job_cache.remind(job, min(self._deadlines(job), default=None))
        return orders

    def _deadlines(self, job: Job) -> Iterable[float]:
        now = self._now
        if job.partial_since is not None:
            timeout = job.partial_since + self._policy.gang_timeout
            yield timeout if timeout > now else now + RETRY
        for member in job.members.values():
            if member.is_waiting and member.request is None:
                yield member.retry_at if member.retry_at > now else now + RETRY
            elif member.is_waiting and member.node_set is not None:
                yield member.node_set.until
            elif member.node and member.container is None:
                yield now + RETRY
            elif member.spared_until > now:
                yield member.spared_until

    def _evict(self, victims: Victims) -> Evict:
        for member in victims:
            member.is_being_evicted = member.job.is_interrupted = True
        for job in dict.fromkeys(member.job for member in victims):
            self._admission.settle(job, self._now)
        return Evict(tuple((member.pod, why) for member, why in victims.items()))

    def _place(self) -> list[Order]:
        self._nodes.resize()
        orders: list[Order] = []
        while containers := self.scheduler.schedule():
            by_job: dict[Job, dict[Member, Container]] = {}
            for container in containers:
                member = self._accounting.owner(container.request)
                by_job.setdefault(member.job, {})[member] = container
            clashing = []
            for job, granted in by_job.items():
                if self._accept(granted):
                    placements = tuple((member.pod, member.node) for member in granted)
                    orders.append(Bind(placements, next(iter(granted.values())).application.queue))
                else:
                    clashing.append(job)
            if clashing:
                self._keep_apart(clashing)
                orders += self._settle(clashing)
        return orders

    def _accept(self, granted: dict[Member, Container]) -> bool:
        """All or none. A node filter cannot see the host ports of pods placed in the same pass."""
        clashes = False
        for member, container in granted.items():
            assert member.constraints is not None
            clashes |= self._nodes.objection(member.constraints, container.node) is not None
            self._accounting.grant(member, container)
        if clashes:
            for member in granted:
                self._accounting.forget(member)
        return not clashes

    def _keep_apart(self, jobs: list[Job]) -> None:
        """Single pods need node sets for one more pass; a gang also to wait or reclaim by."""
        singles = [member for job in jobs if not job.is_gang for member in job.waiting()]
        gangs = [(job.waiting(), KEPT_APART) for job in jobs if job.is_gang]
        for members, seconds in [(singles, 0.0), *gangs]:
            for member, node_set in divide_nodes(members, self._nodes, self._now + seconds).items():
                self._accounting.confine(member, node_set)
