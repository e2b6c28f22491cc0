"""Carrying out the planner's orders, and telling it what came of them."""

from __future__ import annotations

import asyncio
import heapq
import logging
from collections import deque
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from itertools import count
from typing import Final, TypeVar

from capsched.runtime.kubernetes.client.api import ApiError, persist
from capsched.runtime.kubernetes.client.writes import Notice, Writer
from capsched.runtime.kubernetes.decisions.budgets import covers, objections
from capsched.runtime.kubernetes.decisions.directory import Directory, MustWait
from capsched.runtime.kubernetes.decisions.orders import Bind, Evict, Order
from capsched.runtime.kubernetes.decisions.planner import Planner
from capsched.runtime.kubernetes.decisions.rehearsals import to_rehearse
from capsched.runtime.kubernetes.decisions.storage import Promise
from capsched.runtime.kubernetes.metrics import Metrics
from capsched.runtime.kubernetes.objects import Pod, PodDisruptionBudget
from capsched.runtime.kubernetes.reporter import Reporter

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_AT_ONCE: Final = 16
_ATTEMPTS: Final = 6
# Seconds
_VOLUME_TIMEOUT: Final = 600  # as in kube-scheduler
_VOLUME_LOOK: Final = 0.1

_FRAGILE: Final = (
    "capsched may evict this Job's pods, and each would count towards its backoffLimit. Give it a "
    "podFailurePolicy with the rule {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}"
)


class _Turns:
    """A semaphore that serves the oldest order first.

    In order of arrival, the first gang's bindings would wait for every other gang's rehearsal.
    """

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: list[tuple[int, int, asyncio.Event]] = []
        self._tickets = count()

    @asynccontextmanager
    async def of(self, order: int) -> AsyncIterator[None]:
        """Only the end of a term cancels a wait, so a place that is lost then is not missed."""
        if self._free:
            self._free -= 1
        else:
            turn = asyncio.Event()
            heapq.heappush(self._waiting, (order, next(self._tickets), turn))
            await turn.wait()
        try:
            yield
        finally:
            if self._waiting:
                heapq.heappop(self._waiting)[2].set()
            else:
                self._free += 1


async def _together(calls: Iterable[Coroutine[None, None, _T]]) -> list[_T]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(call) for call in calls]
    return [task.result() for task in tasks]


class Executor:
    def __init__(
        self,
        planner: Planner,
        writer: Writer,
        reporter: Reporter,
        metrics: Metrics,
        admission: Directory | None = None,
    ) -> None:
        """`admission` has the cluster's webhooks and policies, if they are followed."""
        self._admission = admission
        self._planner = planner
        self._writer = writer
        self._reporter = reporter
        self._metrics = metrics
        self._bindings = _Turns(_AT_ONCE)
        self._other_writes = asyncio.Semaphore(_AT_ONCE)
        self._serials = count()
        self._warned: deque[str] = deque(maxlen=1000)  # the latest Jobs, by UID
        self._evicting = asyncio.Lock()  # two plans must not count on one budget

    async def carry_out(self, order: Order) -> None:
        await (self._bind(order) if isinstance(order, Bind) else self._evict(order))

    # Binding

    async def _bind(self, order: Bind) -> None:
        pods, serial = [pod for pod, _ in order.placements], next(self._serials)
        failures: dict[str, str] = {}
        if order.volumes and (failure := await self._bind_volumes(order)):
            failures = {pod.key: failure for pod in pods}
        elif len(pods) > 1:
            tried = to_rehearse(pods, "binding", self._admission)
            failures = await self._for_each(tried, order, serial, rehearsal=True)
        if failures := failures or await self._for_each(pods, order, serial, rehearsal=False):
            for pod in pods:
                self._not_bound(pod, failures.get(pod.key))

    async def _bind_volumes(self, order: Bind) -> str | None:
        """Returns the failure, if there is one."""
        storage = self._planner.nodes.storage
        try:
            async with asyncio.timeout(_VOLUME_TIMEOUT):
                for promise in order.volumes:
                    await self._promise(promise)
                while sum(map(storage.is_kept, order.volumes)) < len(order.volumes):
                    if not all(self._planner.is_placed(*each) for each in order.placements):
                        return "a pod is gone"
                    await asyncio.sleep(_VOLUME_LOOK)
        except (ApiError, MustWait) as error:
            return str(error)
        except TimeoutError:
            return f"its volumes were not bound within {_VOLUME_TIMEOUT} seconds"
        return None

    async def _promise(self, promise: Promise) -> None:
        try:
            async with self._other_writes:
                await persist(partial(self._writer.bind_volume, promise), _ATTEMPTS)
        except ApiError as error:
            if not error.is_outdated:  # otherwise a watch will tell who got there first
                raise

    async def _for_each(
        self, pods: Sequence[Pod], order: Bind, serial: int, *, rehearsal: bool
    ) -> dict[str, str]:
        """Returns the failures that keep the whole order from being bound, by the pod's key."""
        nodes = {pod.key: node for pod, node in order.placements}
        failures: dict[str, str] = {}
        turns = count()

        async def bind(pod: Pod) -> None:
            async with self._bindings.of(serial):
                # Once a gang's first pod is bound, a cordon is no ground to leave the gang partial.
                if next(turns) == 0:
                    doubts = ((p, self._planner.doubt(p, node)) for p, node in order.placements)
                    failures.update({each.key: doubt for each, doubt in doubts if doubt})
                if failures:
                    return
                failure = await self._post(pod, nodes[pod.key], order.queue, rehearsal)
            if failure and rehearsal:
                failures[pod.key] = failure
            elif failure:
                self._not_bound(pod, failure)

        await (bind(pods[0]) if len(pods) == 1 else _together(map(bind, pods)))
        return failures

    async def _post(self, pod: Pod, node: str, queue: str, rehearsal: bool) -> str | None:
        """Returns a failure only when it is certain that the pod is not bound by this request."""
        for attempt in count(1):
            try:
                await self._writer.bind(pod, node, rehearsal=rehearsal)
                break
            except ApiError as error:
                # A 409 may also be a failure of the storage, which leaves the pod to be bound.
                if not (error.may_pass or error.is_outdated):
                    return str(error)
                await asyncio.sleep(error.pause(attempt))
                if not await self._is_bindable(pod):
                    return "the pod is gone" if rehearsal else None  # its watch will tell the rest
                if attempt == _ATTEMPTS:
                    return str(error)
        if not rehearsal:
            logger.debug("bound %s to %s in %s", pod.key, node, queue)
            self._metrics.bindings.labels(queue).inc()
            self._reporter.post(Notice(pod, "Normal", "Scheduled", f"bound to {node} in {queue}"))
            self._warn_if_fragile(pod)
        return None

    def _warn_if_fragile(self, pod: Pod) -> None:
        job = self._planner.fragile_job(pod)
        if job is not None and job.metadata.uid not in self._warned:
            self._warned.append(job.metadata.uid)
            self._reporter.post(Notice(job, "Warning", "EvictionCountsAsFailure", _FRAGILE))

    async def _is_bindable(self, pod: Pod) -> bool:
        """There is no giving up: until this is known, the pod's room cannot be freed."""
        attempt = 0
        while True:
            try:
                return await self._writer.is_bindable(pod)
            except ApiError as error:
                attempt += 1
                await asyncio.sleep(error.pause(attempt))

    def _not_bound(self, pod: Pod, failure: str | None) -> None:
        if failure:
            logger.warning("cannot bind %s: %s", pod.key, failure)
            self._metrics.failures.labels("binding").inc()
        self._planner.not_bound(pod, failure)

    # Evicting

    async def _evict(self, order: Evict) -> None:
        pods = [pod for pod, _ in order.victims]
        async with self._evicting:
            budgets = await self._budgets(pods)
            if budgets is not None and await self._is_allowed(pods, budgets):
                # Evictions under one budget would conflict on its status, so those go in turn.
                guarded = [v for v in order.victims if any(covers(b, v[0]) for b in budgets)]
                for victim in guarded:
                    if not await self._remove(*victim):
                        break
                else:
                    done = {pod.metadata.uid for pod, _ in guarded}
                    rest = [v for v in order.victims if v[0].metadata.uid not in done]
                    await _together(self._remove(*victim) for victim in rest)
        self._planner.eviction_over(pods)

    async def _budgets(self, pods: Sequence[Pod]) -> list[PodDisruptionBudget] | None:
        budgets = []
        try:
            for namespace in {pod.metadata.namespace for pod in pods}:
                budgets += await persist(partial(self._writer.budgets, namespace), _ATTEMPTS)
        except ApiError as error:
            logger.warning("cannot read the disruption budgets: %s", error)
            self._spare(pods)
            return None
        return budgets

    async def _is_allowed(self, pods: Sequence[Pod], budgets: list[PodDisruptionBudget]) -> bool:
        """Part of a plan would free too little, so no pod goes unless all of them may."""
        found = list(objections(pods, budgets))
        for objection in found:
            logger.info("planning around %s", objection)
            self._metrics.failures.labels("eviction").inc()
            self._planner.spare(objection.spares)
        guarded = [pod for pod in pods if any(covers(budget, pod) for budget in budgets)]
        tried = {p.key: p for p in (*guarded, *to_rehearse(pods, "eviction", self._admission))}
        rehearsals = (self._evict_one(pod, rehearsal=True) for pod in tried.values())
        return not found and all(await _together(rehearsals))

    async def _remove(self, pod: Pod, why: str) -> bool:
        if not await self._evict_one(pod, rehearsal=False):
            return False
        logger.info("evicted %s %s", pod.key, why)
        self._metrics.evictions.labels(pod.metadata.namespace).inc()
        self._reporter.post(Notice(pod, "Warning", "Preempted", f"evicted {why}"))
        self._planner.evicted(pod)
        return True

    async def _evict_one(self, pod: Pod, *, rehearsal: bool) -> bool:
        try:
            async with self._other_writes:
                await persist(partial(self._writer.evict, pod, rehearsal=rehearsal), _ATTEMPTS)
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                logger.warning("cannot evict %s: %s", pod.key, error)
                self._metrics.failures.labels("eviction").inc()
                self._spare([pod])
                return False
        return True

    def _spare(self, pods: Sequence[Pod]) -> None:
        uids = {pod.metadata.uid for pod in pods}
        self._planner.spare(lambda pod: pod.metadata.uid in uids)


async def only_log(order: Order) -> None:
    """A dry run's executor. The planner goes on as if each order were still under way."""
    if isinstance(order, Bind):
        for pod, node in order.placements:
            logger.info("would bind %s to %s in %s", pod.key, node, order.queue)
    else:
        for pod, why in order.victims:
            logger.info("would evict %s %s", pod.key, why)
