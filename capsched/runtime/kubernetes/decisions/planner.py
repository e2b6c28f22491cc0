"""Kubernetes' objects in, orders out.

Room is taken from the moment a pod is placed until the pod is seen to be gone or its binding is
known to have failed. Whatever is in doubt keeps its room.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

import msgspec
from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.accounting import Accounting
from capsched.runtime.kubernetes.decisions.admission import Admission
from capsched.runtime.kubernetes.decisions.amounts import effective_requests
from capsched.runtime.kubernetes.decisions.constraints import shunned_labels
from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.decisions.explanations import Explainer
from capsched.runtime.kubernetes.decisions.job_cache import JobCache
from capsched.runtime.kubernetes.decisions.jobs import Job, Member
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.decisions.orders import Evict, Order
from capsched.runtime.kubernetes.decisions.placing import RETRY, Placing
from capsched.runtime.kubernetes.decisions.reclaim import Reclaim, Victims
from capsched.runtime.kubernetes.decisions.storage import claims_of
from capsched.runtime.kubernetes.decisions.terms import TermsReader, is_preemptable
from capsched.runtime.kubernetes.objects import Namespace, Node, Object, Pod
from capsched.runtime.kubernetes.objects.groups import (
    BatchJob,
    CoschedulingPodGroup,
    HyperNode,
    PodGroup,
    PodGroupStatus,
    ReplicaSet,
    StatefulSet,
)
from capsched.scheduler import CapacityScheduler

# Seconds
SPARED: Final = 30.0  # for which reclaim plans around a pod whose eviction was refused
_RECOUNT: Final = 60.0  # for which a count of pods is kept that nobody may need

_MOST_JOBS_AT_ONCE: Final = 2000  # so that watches and probes are served during a large start


@frozen(kw_only=True)
class Policy:
    scheduler_name: str = "capsched"
    user_label: str | None = None
    gang_timeout: float = 60.0  # seconds for which a gang may stay partly bound
    also_named: tuple[str, ...] = ()  # other schedulers whose pods count as its own

    @property
    def scheduler_names(self) -> tuple[str, ...]:
        return self.scheduler_name, *self.also_named


def _essence(item: Object) -> Object:
    """Without what changes and matters to no decision."""
    metadata = msgspec.structs.replace(item.metadata, resource_version="")
    if isinstance(item, PodGroup):
        return msgspec.structs.replace(item, metadata=metadata, status=PodGroupStatus())
    return msgspec.structs.replace(item, metadata=metadata)


class Planner:
    def __init__(self, config: SchedulerConfig, policy: Policy, epoch: float) -> None:
        """`epoch` is the Unix time that `decide` calls 0."""
        self.scheduler = scheduler = CapacityScheduler(config)
        self._policy = policy
        self._now = self._recounted_at = 0.0
        self._are_tiers_stale = self._is_storage_stale = False
        self.directory = Directory()
        self.nodes = Nodes(scheduler, self.directory)
        self._accounting = Accounting(scheduler, self.nodes, epoch)
        self.reader = reader = TermsReader(self.directory, policy.user_label)
        self._job_cache = JobCache(self._accounting, reader)
        self._placing = Placing(scheduler, self._accounting, self.nodes, self._settle)
        self._admission = Admission(scheduler, self._accounting, self.nodes, self.directory, reader)
        self._reclaim = Reclaim(scheduler, self._accounting)
        self.explainer = Explainer(scheduler, self.nodes, epoch)

    # What happens in the cluster

    def reconfigure(self, config: SchedulerConfig) -> None:
        """Raises `InputError`, and then nothing has changed."""
        self.scheduler.reinitialize(config)
        self._job_cache.wake()

    def put(self, item: Object) -> None:
        if isinstance(item, Pod):
            self._put_pod(item)
            return
        earlier = self.directory.find(type(item), item.key)
        self.directory.put(item)
        if isinstance(item, Node):
            self._put_node(item)
        elif earlier is None or _essence(earlier) != _essence(item):
            self._touch_dependents(item)

    def remove(self, item: Object) -> None:
        if isinstance(item, Pod):
            self._job_cache.remove(item)
            if item.spec.scheduler_name not in self._policy.scheduler_names:
                self.nodes.vacate(item.metadata.uid)
            self.explainer.forget(item.metadata.uid)
            return
        self.directory.remove(item)
        if isinstance(item, Node):
            # Else the engine would end whole gangs, whose other pods still run.
            places = [p for job in self._job_cache.gangs.values() for p in job.vacancies]
            for member in (*self._members_on(item.key), *places):
                self._accounting.discharge(member)
                self._job_cache.touch(member.job)
            self.nodes.remove(item.key)
        else:
            self._touch_dependents(item)

    def _put_pod(self, pod: Pod) -> None:
        if new := shunned_labels(pod) - self.nodes.shunned_labels:
            self.nodes.shunned_labels |= new
            for member in self.waiting():
                self._job_cache.touch(member.job)
        if pod.spec.scheduler_name in self._policy.scheduler_names:
            self._job_cache.put(pod)
            if pod.spec.node_name or pod.metadata.uid not in self._job_cache.members:
                self.explainer.forget(pod.metadata.uid)
        elif pod.has_ended:
            self.nodes.vacate(pod.metadata.uid)
        elif pod.spec.node_name:
            self.nodes.occupy(pod, pod.spec.node_name, effective_requests(pod), is_foreign=True)

    def _put_node(self, node: Node) -> None:
        if node.key not in self.nodes:
            for member in self._members_on(node.key):
                self._job_cache.touch(member.job)
        resources = len(self.nodes.resources)
        self.nodes.put(node)
        if len(self.nodes.resources) > resources:
            self._job_cache.wake()

    def _members_on(self, node: str) -> list[Member]:
        members = self._job_cache.members
        return [members[uid] for uid in self.nodes.tenants(node) if uid in members]

    def _touch_dependents(self, item: Object) -> None:
        jobs = self._job_cache
        if isinstance(item, PodGroup | CoschedulingPodGroup):
            jobs.touch_runs_of(item.key)
        elif isinstance(item, BatchJob | ReplicaSet | StatefulSet):
            jobs.regroup_pods_of(item.metadata.uid)
        elif isinstance(item, HyperNode):
            self._are_tiers_stale = True
        elif isinstance(item, Namespace):
            self.nodes.recount()
            for member in jobs.members.values():
                if member.pod.metadata.namespace == item.key:
                    jobs.touch(member.job)
        else:
            self.nodes.storage.changed(item)
            self._is_storage_stale = True

    def _catch_up(self) -> None:
        """Once for any number of changes."""
        if self._are_tiers_stale:
            for node in self.directory.every(Node):
                self.nodes.put(node)
            for gang in self._job_cache.gangs.values():
                self._job_cache.touch(gang)
        if self._is_storage_stale:
            for member in self.waiting():
                if claims_of(member.pod):
                    self.nodes.stir()
                    self._job_cache.touch(member.job)
        self._are_tiers_stale = self._is_storage_stale = False
        if self._now >= self._recounted_at + _RECOUNT:
            self._recounted_at = self._now
            self.nodes.recount()
        self.nodes.resize()  # admission, too, depends on the cluster's size

    # What came of the orders

    def is_placed(self, pod: Pod, node: str) -> bool:
        member = self._job_cache.members.get(pod.metadata.uid)
        return member is not None and member.node == node

    def fragile_job(self, pod: Pod) -> BatchJob | None:
        """Its Job, if that could fail because capsched evicts the pod."""
        owner = self.reader.owner(pod)
        if not isinstance(owner, BatchJob) or owner.outlives_evictions:
            return None
        may_be_reclaimed = self.scheduler.config.preemption is not None and is_preemptable(pod)
        return owner if may_be_reclaimed or self.reader.gang_of(pod) else None

    def doubt(self, pod: Pod, node: str) -> str | None:
        """What has come to speak against a placement since it was made."""
        if not self.is_placed(pod, node):
            return "the pod is gone"
        member = self._job_cache.members[pod.metadata.uid]
        if objection := self.nodes.objection_to_tenant(member.rules, member.uid):
            return f"the node is now {objection}"
        return "the node is now full" if self.nodes.is_overdrawn(node, member.takes) else None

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

    def jobs(self) -> Iterable[Job]:
        return dict.fromkeys(member.job for member in self._job_cache.members.values())

    def take_stock(self) -> None:
        """Tell the engine of everything, and let it decide nothing."""
        self._catch_up()
        for jobs in self._job_cache.take_stale(len(self._job_cache.stale)):
            self._settle(jobs)

    def decide(self, now: float, *, may_reclaim: bool = True) -> list[Order]:
        self._now = now
        self._catch_up()
        self._job_cache.wake(now)
        running, waiting = self._job_cache.take_stale(_MOST_JOBS_AT_ONCE)
        orders = self._settle(running)
        # Once all that runs is counted, a gang that is partly bound comes before newcomers.
        if waiting and any(job.partial_since is not None for job in running):
            orders += self._placing.run(now)
        orders += self._settle(waiting)
        if self.is_behind:
            return orders
        orders += self._placing.run(now)
        deadline = self.scheduler.next_deadline
        is_due = deadline is not None and deadline <= now
        if may_reclaim or not is_due:
            self.scheduler.advance(now)
        if may_reclaim and is_due:
            for claimant, victims in self._reclaim.claims().items():
                gang = self._job_cache.gangs.get(claimant)
                instead = None if gang is None else self._placing.vet_claim(gang, now)
                orders += [self._evict(victims)] if instead is None else instead
            orders += self._placing.run(now)
        return orders

    def _settle(self, jobs: Iterable[Job]) -> list[Order]:
        orders: list[Order] = []
        for job in jobs:
            for member in job.waiting():
                self.explainer.follow(member, self._now)
                if member.node_set is not None and self._now > member.node_set.until:
                    self._accounting.confine(member, None)
            orders += self._admit(job)
            if job.is_gang and (stranded := job.stranded(self._now, self._policy.gang_timeout)):
                why = f"because its gang {job.name} could not be made whole"
                orders.append(self._evict(dict.fromkeys(stranded, why)))
            self._job_cache.remind(job, min(self._deadlines(job), default=None))
        return orders

    def _admit(self, job: Job) -> list[Order]:
        for place in job.vacancies:
            self._accounting.discharge(place)
            self.nodes.vacate(place.uid)
        self._admission.settle(job, self._now)
        if not job.vacancies:
            return []
        return self._placing.fill_vacancies(job, self._now, self._policy.gang_timeout)

    def _deadlines(self, job: Job) -> Iterable[float]:
        now = self._now
        if job.partial_since is not None:
            timeout = job.partial_since + self._policy.gang_timeout
            yield timeout if timeout > now else now + RETRY
        yield from filter(None, (place.vacant_until for place in job.vacancies))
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
            self._admit(job)  # which binds nothing, as its waiting pods are now held back
        return Evict(tuple((member.pod, why) for member, why in victims.items()))
