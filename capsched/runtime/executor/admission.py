"""Whether work could ever run, found by trying it on an empty copy of the scheduler."""

from __future__ import annotations

from functools import lru_cache
from typing import Final

from attrs import field, frozen

from capsched.config.schema import SchedulerConfig
from capsched.handles import Application
from capsched.model.errors import CapschedError, InvalidCall, SubmissionRejected
from capsched.model.reasons import Reason
from capsched.model.resource import Resource
from capsched.runtime.executor.configuration import EVEN
from capsched.runtime.executor.grants import gpu_count
from capsched.scheduler import CapacityScheduler

POOL: Final = "the pool"  # the name of the only node, as messages show it

_MOST_REMEMBERED: Final = 4096


@frozen(cache_hash=True)
class Profile:
    """Who asks, where and for how much. Work with equal profiles waits in one line."""

    user: str
    queue: str | None
    groups: tuple[str, ...]
    priority: int | None
    resource: Resource
    is_lease: bool = False
    name: str = field(init=False, eq=False)  # of its application

    @name.default
    def _name(self) -> str:
        return f"{self.user}'s work"

    def submit_to(self, scheduler: CapacityScheduler) -> Application:
        return scheduler.submit_application(
            user=self.user,
            queue=self.queue,
            groups=self.groups,
            priority=self.priority,
            name=self.name,
        )

    def recover_in(self, scheduler: CapacityScheduler) -> Application:
        """For work that `queue` has taken in already."""
        return scheduler.recover_application(
            user=self.user,
            queue=self.queue,
            groups=self.groups,
            priority=self.priority,
            name=self.name,
        )


@frozen
class Terms:
    """What the queues make of a profile."""

    queue: str
    resource: Resource
    gpus: int
    share: float  # the largest part that it takes of any resource, over the user's weight


class Admission:
    """The copy must be told of every reload and resize. Each refusal is `SubmissionRejected`."""

    def __init__(self, config: SchedulerConfig, capacity: Resource) -> None:
        self._capacity = capacity
        self._empty = CapacityScheduler(config, ordering_policies={EVEN: lambda _: 0})
        self._empty.add_node(POOL, capacity)
        self.terms = lru_cache(_MOST_REMEMBERED)(self._terms)
        self.fits_beside = lru_cache(_MOST_REMEMBERED)(self._fits_beside)

    def reload(self, config: SchedulerConfig) -> None:
        self._empty.reinitialize(config)
        self._forget()

    def resize(self, capacity: Resource) -> None:
        self._capacity = capacity
        self._empty.resize_node(POOL, capacity)
        self._forget()

    def _forget(self) -> None:
        self.terms.cache_clear()
        self.fits_beside.cache_clear()

    def advance(self, now: float) -> None:
        """Let the queues that trials created expire."""
        self._empty.advance(now)

    def _terms(self, profile: Profile) -> Terms:
        return self._trial(profile.submit_to(self._empty), profile.resource)

    def terms_of_admitted(self, profile: Profile) -> Terms:
        """For work that a queue took in earlier, of which only the size is now in question."""
        return self._trial(profile.recover_in(self._empty), profile.resource)

    def _fits_beside(self, held: frozenset[tuple[Profile, int]], asked: Profile) -> bool:
        """Whether `asked` is granted in a pool that runs only so many of each of `held`."""
        empty, counts = self._empty, dict(held)
        applications = {each: each.recover_in(empty) for each in dict.fromkeys([*counts, asked])}
        for profile, count in counts.items():
            size = applications[profile].request(profile.resource, 0).resource
            for _ in range(count):
                empty.recover_container(applications[profile], POOL, size)
        applications[asked].request(asked.resource)
        fits = bool(empty.schedule())
        for application in applications.values():
            empty.finish_application(application)
        return fits

    def _trial(self, application: Application, asked: Resource) -> Terms:
        try:
            terms = self._granted(application, asked)
        except CapschedError:  # after any other, the copy is half changed and will be replaced
            self._empty.finish_application(application)
            raise
        self._empty.finish_application(application)
        return terms

    def _granted(self, application: Application, asked: Resource) -> Terms:
        size = application.request(asked).resource
        if not size:
            raise InvalidCall("resource is nothing, so no limit would hold it back")
        if not self._empty.schedule():
            raise SubmissionRejected(self._never(application, asked, size))
        weight = self._empty.queue(application.queue).users[application.user].weight
        share = max(size[name] / self._capacity[name] for name in size if size[name])
        return Terms(application.queue, size, gpu_count(size), share / (weight or 1.0))

    def _never(self, application: Application, asked: Resource, size: Resource) -> Reason:
        reason = application.reason
        assert reason is not None
        what = str(size) if size == asked else f"{asked}, which minimum-allocation makes {size},"
        why = reason.message if size.fits_in(self._capacity) else f"the pool has {self._capacity}"
        return Reason(reason.code, f"{what} can never be granted: {why}")
