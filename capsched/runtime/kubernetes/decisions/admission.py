"""Making the engine agree with one job: its application, its containers and its requests.

It goes by the job's state and not by what changed, so a start is no different from any other time.
"""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Final

from attrs import frozen

from capsched.handles import Application
from capsched.model import reasons
from capsched.model.errors import SubmissionRejected
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.accounting import Accounting
from capsched.runtime.kubernetes.decisions.constraints import Constraints, constraints_of
from capsched.runtime.kubernetes.decisions.directory import Directory, MustWait
from capsched.runtime.kubernetes.decisions.jobs import Job, Member
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.decisions.terms import Terms, TermsReader, task_of
from capsched.scheduler import CapacityScheduler

# A gang that runs already may replace members in a queue that is stopped or full, as a YARN
# application may, but it gets no new pods into a queue that is closed to its user.
_BARRING: Final = (reasons.ACL, reasons.UNKNOWN_QUEUE)


@frozen
class Admission:
    _scheduler: CapacityScheduler
    _accounting: Accounting
    _nodes: Nodes
    _directory: Directory
    _reader: TermsReader

    def settle(self, job: Job, now: float) -> None:
        placed, waiting = job.placed(), job.waiting()
        if not (placed or waiting):
            self._close(job)
            return
        terms, obstacle = self._terms(job, [*placed, *waiting])
        if placed or obstacle is None:
            self._open(job, terms, is_running=bool(placed), wants_more=bool(waiting))
        else:
            self._close(job)
        for member in placed:
            if member.container is None:
                with suppress(MustWait):
                    member.estimate = self._reader.estimate(member.pod)
            self._accounting.charge(member, now)

        if obstacle is None and job.refusal is not None:
            is_barred = job.application is None or job.refusal.code in _BARRING
            obstacle = job.refusal if is_barred else None
        if obstacle is None and any(member.is_being_evicted for member in placed):
            obstacle = Reason("gang-incomplete", f"pods of the gang {job.name} are being evicted")
        if obstacle is not None:
            self._hold_back(waiting, obstacle)
        elif waiting and job.application is not None:
            self._ask(job, job.application, terms, waiting, now)

    def _terms(self, job: Job, members: list[Member]) -> tuple[Terms, Reason | None]:
        """Pods that run are counted even when their gang makes no sense."""
        if not job.is_gang:
            return job.inherited or self._reader.of_pod(members[0].pod), None
        pods = [member.pod for member in members]
        pods.sort(key=lambda pod: (pod.metadata.creation_timestamp or "", pod.metadata.name))
        try:
            return self._reader.of_gang(job.name, pods), None
        except MustWait as wait:
            return job.terms or self._reader.of_pod(pods[0]), wait.reason

    # The application

    def _open(self, job: Job, terms: Terms, *, is_running: bool, wants_more: bool) -> None:
        """An application's terms are fixed, so a change of terms takes a new application."""
        old, minimum = job.application, _gang_size(job.needed(terms))
        is_sized = old is not None and _gang_size(old.min_member - job.succeeded) == minimum
        if is_sized and job.terms == terms and not (job.refusal and wants_more):
            return
        if not is_running:
            self._close(job)
        new, refusal = None, None
        try:
            new = self._scheduler.submit_application(
                name=job.name,
                user=terms.user,
                queue=terms.queue,
                priority=terms.priority,
                min_member=minimum,
                together=terms.together,
                prefer_together=terms.prefer_together,
            )
        except SubmissionRejected as rejected:
            refusal = rejected.reason
        if refusal and is_running:
            new = old if is_sized else self._take_over(job, terms, minimum)
        if new is not job.application:
            self._close(job)
        job.application, job.terms, job.refusal = new, terms, refusal

    def _take_over(self, job: Job, terms: Terms, minimum: int) -> Application | None:
        """What runs is counted whatever admission says, in the queue where it has been so far."""
        old = job.application
        with suppress(SubmissionRejected):
            return self._scheduler.recover_application(
                name=job.name,
                user=old.user if old else terms.user,
                queue=old.queue if old else terms.queue,
                priority=old.priority if old else terms.priority,
                min_member=minimum,
                together=terms.together,
                prefer_together=terms.prefer_together,
            )
        return None

    def _close(self, job: Job) -> None:
        if job.application is not None:
            for member in job.members.values():
                self._accounting.discharge(member)
            self._scheduler.finish_application(job.application)
        job.application, job.terms, job.refusal, job.succeeded = None, None, None, 0

    # Its requests

    def _ask(
        self, job: Job, application: Application, terms: Terms, waiting: list[Member], now: float
    ) -> None:
        due = [member for member in waiting if now >= member.retry_at]
        missing = job.needed(terms) - application.running
        if len(waiting) < missing:  # as it is each time that one more of its pods arrives
            self._hold_back(due, None)
            self._hold_back(due, _too_few(job, terms, missing - len(due), Counter()))
            return
        ready: dict[Member, Constraints] = {}
        for member in due:
            try:
                ready[member] = self._constraints(member)
            except MustWait as wait:
                self._hold_back([member], wait.reason)

        # The engine makes up a gang's minimum from the lowest priority numbers.
        lacking = _lacking(job, terms)
        for member, constraints in list(ready.items()):
            task = task_of(member.pod)
            priority, is_alone = 0 if task in lacking else 1, len(ready) == 1
            try:
                self._accounting.ask(member, application, constraints, priority, is_alone=is_alone)
            except SubmissionRejected as rejected:
                self._hold_back([member], rejected.reason)
                del ready[member]
            else:
                member.obstacle = None
                if task in lacking:
                    lacking -= Counter([task])

        if missing > 0 and (len(ready) < missing or lacking):
            self._hold_back(list(ready), _too_few(job, terms, missing - len(ready), lacking))

    def _constraints(self, member: Member) -> Constraints:
        self._reader.require_owner(member.pod)
        member.estimate = self._reader.estimate(member.pod)
        constraints = constraints_of(member.pod, self._directory)
        # Besides, the engine would keep a place in every total for each name that anyone made up.
        if unknown := member.takes.keys() - self._nodes.resources:
            message = f"no node offers {min(unknown)}" if self._nodes.resources else None
            raise MustWait(reasons.NO_ROOM, message or "there are no nodes")
        return constraints

    def _hold_back(self, members: list[Member], obstacle: Reason | None) -> None:
        for member in members:
            self._accounting.withdraw(member)
            member.obstacle = obstacle


def _gang_size(needed: int) -> int:
    """One pod is no gang."""
    return needed if needed > 1 else 0


def _lacking(job: Job, terms: Terms) -> Counter[str]:
    """By how many pods each task is short of its minimum."""
    if not terms.min_task_member:
        return Counter()
    counted = [*job.done(terms), *(m for m in job.members.values() if m.container is not None)]
    return Counter(terms.min_task_member) - Counter(task_of(member.pod) for member in counted)


def _too_few(job: Job, terms: Terms, short: int, lacking: Counter[str]) -> Reason:
    if short > 0:
        has = f"{terms.min_member - short} of the {terms.min_member} pods that it needs"
    else:
        has = f"too few pods of the task {min(lacking)}"
    message = f"the gang {job.name} has {has}"
    for member in job.waiting():
        if member.request is None and member.obstacle is not None:
            message += f"; {member.pod.metadata.name} is left out: {member.obstacle}"
            break
    return Reason("gang-incomplete", message)
