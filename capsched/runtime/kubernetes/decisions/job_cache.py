"""Which pod belongs to which job, and which jobs have changed since the engine last heard."""

from __future__ import annotations

import heapq
import math
from itertools import count

from capsched.runtime.kubernetes.decisions.accounting import Accounting
from capsched.runtime.kubernetes.decisions.amounts import effective_requests
from capsched.runtime.kubernetes.decisions.jobs import Job, Member
from capsched.runtime.kubernetes.decisions.terms import Terms, TermsReader
from capsched.runtime.kubernetes.objects import Pod


def _has_succeeded(pod: Pod) -> bool:
    return pod.status.phase == "Succeeded" and not pod.is_terminating


class JobCache:
    def __init__(self, accounting: Accounting, reader: TermsReader) -> None:
        self._accounting = accounting
        self._reader = reader
        self._owned: dict[str, dict[Member, None]] = {}  # by their controller's UID
        self._serials = count()
        self.members: dict[str, Member] = {}  # by UID
        self.gangs: dict[str, Job] = {}
        self._runs: dict[str, dict[Job, None]] = {}  # the gangs, by their name without `@job`
        self.stale: dict[Job, None] = {}
        self._reminders: dict[Job, float] = {}
        self._next_reminder = math.inf

    def put(self, pod: Pod) -> None:
        """Succeeded members of a gang stay, as they count towards its minimum."""
        has_succeeded = _has_succeeded(pod) and (pod.controller or self._reader.gang_of(pod))
        is_unwanted = pod.is_terminating and not pod.spec.node_name
        if is_unwanted or (pod.has_ended and not has_succeeded):
            self.remove(pod)
            return
        member, takes = self.members.get(pod.metadata.uid), effective_requests(pod)
        if member is None:
            member = Member(pod, takes, self._job_for(pod, is_leaving=pod.is_terminating))
            self.members[member.uid] = member.job.members[member.uid] = member
        elif pod.has_ended:
            self._accounting.forget(member, succeeded=True)
        elif takes != member.takes or pod.spec.node_name not in ("", member.node):
            self._accounting.discharge(member)
        self._disown(member)
        member.pod, member.takes = pod, takes
        if pod.controller is not None:
            self._owned.setdefault(pod.controller.uid, {})[member] = None
        if pod.spec.node_name and not pod.has_ended:
            member.node, member.obstacle = pod.spec.node_name, None
        self.regroup(member)

    def remove(self, pod: Pod) -> None:
        member = self.members.pop(pod.metadata.uid, None)
        if member is not None:
            member.job.is_interrupted |= member.is_being_bound
            gang = member.job if member.job.is_gang else member.former_gang
            is_lost = member.pod.spec.node_name and member.container and not member.was_evicted
            if gang is not None and is_lost and not _has_succeeded(pod):
                place = Member(member.pod, member.takes, gang, node=member.node)
                place.vacant_until = math.inf  # until the planner next looks at the clock
                gang.vacancies.append(place)
                self.touch(gang)
            self._accounting.forget(member, succeeded=_has_succeeded(pod))
            self._disown(member)
            self._leave(member)

    def _disown(self, member: Member) -> None:
        owner = member.pod.controller
        if owner is not None and member in self._owned.get(owner.uid, ()):
            del self._owned[owner.uid][member]
            if not self._owned[owner.uid]:
                del self._owned[owner.uid]

    def regroup_pods_of(self, owner: str) -> None:
        for member in self._owned.get(owner, ()):
            self.regroup(member)

    def regroup(self, member: Member) -> None:
        """A pod on its way out keeps its room, but no longer makes its gang whole."""
        old = member.job
        gang = None if member.is_leaving else self._reader.gang_of(member.pod)
        if gang != (old.name if old.is_gang else None):
            self._accounting.discharge(member)
            self._leave(member)
            member.job = self._job_for(member.pod, is_leaving=member.is_leaving)
            member.job.members[member.uid] = member
            member.former_gang = old if old.is_gang and member.is_leaving else None
            if member.is_leaving and old.application is not None:
                member.job.inherited = Terms(old.application.user, old.application.queue)
        self.touch(member.job)

    def _job_for(self, pod: Pod, *, is_leaving: bool) -> Job:
        age = (pod.metadata.creation_timestamp or "", next(self._serials))
        gang = None if is_leaving else self._reader.gang_of(pod)
        if gang is None:
            return Job(pod.key, False, age)
        if gang not in self.gangs:
            self.gangs[gang] = job = Job(gang, True, age)
            self._runs.setdefault(gang.partition("@")[0], {})[job] = None
        return self.gangs[gang]

    def _leave(self, member: Member) -> None:
        job = member.job
        del job.members[member.uid]
        if job.is_gang and not job.members:
            declared = job.name.partition("@")[0]
            del self.gangs[job.name], self._runs[declared][job]
            if not self._runs[declared]:
                del self._runs[declared]
        self.touch(job)

    def touch(self, job: Job) -> None:
        self.stale[job] = None

    def touch_runs_of(self, gang: str) -> None:
        self.stale.update(self._runs.get(gang, {}))

    def take_stale(self, most: int) -> tuple[list[Job], list[Job]]:
        """Those with pods on nodes or none at all, then the others; the oldest first."""
        turns = {job: (bool(job.members) and not job.placed(), job.age) for job in self.stale}
        jobs = heapq.nsmallest(most, turns, key=turns.__getitem__)
        for job in jobs:
            del self.stale[job]
        return [job for job in jobs if not turns[job][0]], [job for job in jobs if turns[job][0]]

    # Jobs that wait for a time to come, or for something that they cannot name

    def remind(self, job: Job, at: float | None) -> None:
        if at is None:
            self._reminders.pop(job, None)
        else:
            self._reminders[job] = at
            # Whole seconds, so that the reminders are gone through at most once in each.
            self._next_reminder = min(self._next_reminder, math.ceil(at))

    def wake(self, now: float = math.inf) -> None:
        """Touch the jobs whose reminders are due."""
        if now >= self._next_reminder:
            reminders, self._reminders, self._next_reminder = self._reminders, {}, math.inf
            for job, at in reminders.items():
                if at <= now:
                    self.touch(job)
                else:
                    self.remind(job, at)
