"""One term as leader. It starts from nothing but the API server's objects."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Final

from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.runtime.kubernetes.client import kinds
from capsched.runtime.kubernetes.client.api import Api
from capsched.runtime.kubernetes.client.lease import Lease
from capsched.runtime.kubernetes.client.watch import Follower, Watch
from capsched.runtime.kubernetes.client.writes import Notice, Writer
from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.decisions.orders import Evict, Order
from capsched.runtime.kubernetes.decisions.planner import Planner, Policy
from capsched.runtime.kubernetes.executor import Executor, only_log
from capsched.runtime.kubernetes.metrics import Metrics
from capsched.runtime.kubernetes.objects import Object
from capsched.runtime.kubernetes.objects.groups import Queue
from capsched.runtime.kubernetes.past_use import PastUse
from capsched.runtime.kubernetes.queues import QueueSource, VolcanoQueues
from capsched.runtime.kubernetes.reporter import Reporter
from capsched.runtime.kubernetes.statuses import Statuses
from capsched.scheduler import CapacityScheduler

logger = logging.getLogger(__name__)

# Seconds
_TICK: Final = 0.25  # between decisions when nothing happens
_GATHERING: Final = 0.02  # at least between decisions, so that one serves many changes
_CHORES: Final = 1.0  # between looks at the queues, and at the waiting pods' places in line
_SAVE: Final = 60.0  # between saves of the past use
_LONGEST_REST: Final = 3.0
_LAST_SAVE: Final = 10.0
_LAST_ORDERS: Final = 15.0  # for orders under way to finish at a shutdown

# Times the time that it took
_RECLAIM_REST: Final = 3
_SURVEY_REST: Final = 20

_ORDERS_AT_ONCE: Final = 50  # are begun, so that the first is sent before the last has begun

_CarryOut = Callable[[Order], Coroutine[None, None, None]]


@frozen(kw_only=True)
class Settings:
    policy: Policy
    lease_namespace: str
    lease_duration: int
    enqueue_pod_groups: bool
    dry_run: bool
    overrides: Mapping[str, str]


class Term:
    """A dry run has no lease, and so nothing to write with."""

    def __init__(
        self,
        api: Api,
        lease: Lease | None,
        queues: QueueSource,
        settings: Settings,
        metrics: Metrics,
    ) -> None:
        self._api = api
        self._lease = lease
        self._queues = queues
        self._settings = settings
        self._metrics = metrics
        self._writer = Writer(api, lease, settings.policy.scheduler_name) if lease else None
        self._reporter = Reporter(self._writer)
        self._started = time.monotonic()
        self._changed = asyncio.Event()
        self._group = asyncio.TaskGroup()
        self._watches: list[Watch[Any]] = []
        self._chores: list[asyncio.Task[None]] = []
        self._orders: dict[asyncio.Task[None], Order] = {}  # those under way
        self._planner: Planner | None = None
        self._past_use: PastUse | None = None

    @property
    def is_ready(self) -> bool:
        """Whether all that a decision depends on is known."""
        return self._planner is not None and all(watch.is_current for watch in self._watches)

    async def serve(self, stop: asyncio.Event) -> bool:
        """Until `stop`. Returns whether every order was finished. Raises `LeaseLost` in a group."""
        async with self._group:
            if self._lease is not None:
                self._begin(self._lease.keep())
            self._begin(self._reporter.announce())
            deciding = self._begin(self._lead())
            await stop.wait()
            deciding.cancel()
            if self._orders:
                await asyncio.wait(list(self._orders), timeout=_LAST_ORDERS)
            if self._past_use is not None and self._writer is not None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._past_use.save(self._writer), _LAST_SAVE)
            unfinished = [order for order in self._orders if not order.done()]
            for task in (*self._chores, *unfinished):
                task.cancel()
        return not unfinished

    def _begin(self, chore: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._chores.append(self._group.create_task(chore))
        return self._chores[-1]

    def _watch(
        self,
        path: str,
        kind: type[Object],
        follower: Follower,
        forbidden: set[type[Object]] | None = None,
    ) -> None:
        self._watches.append(Watch(self._api, path, kind, follower, self._changed, forbidden))
        self._begin(self._watches[-1].run())

    async def _lead(self) -> None:
        settings, epoch = self._settings, time.time() - (time.monotonic() - self._started)
        name = settings.policy.scheduler_name
        planner = Planner(await self._first_queues(), settings.policy, epoch)
        statuses = Statuses(name, lets_all_in=settings.enqueue_pod_groups)
        for path, kind in kinds.NEEDED.items():
            self._watch(path, kind, _Both(planner, statuses) if self._writer else planner)
        for path, kind in kinds.OPTIONAL.items():
            self._watch(path, kind, planner, planner.directory.forbidden)
        admission = Directory()
        for path, kind in kinds.ADMISSION.items() if self._writer else ():
            self._watch(path, kind, admission, admission.forbidden)
        past_use = PastUse(self._api, planner.scheduler, settings.lease_namespace, name)
        await past_use.restore()
        self._past_use = past_use
        self._planner = self._metrics.planner = planner
        self._refresh_queues(planner)
        self._begin(self._follow_queues(planner))
        self._begin(self._survey(planner))
        self._begin(self._reporter.explain(planner.explainer, partial(self._settled_at, planner)))
        carry_out = only_log
        if self._writer is not None:
            executor = Executor(planner, self._writer, self._reporter, self._metrics, admission)
            carry_out = executor.carry_out
            due = partial(self._due_statuses, planner, statuses)
            self._begin(self._reporter.keep_statuses(statuses, due))
            self._begin(self._keep_past_use(past_use, self._writer))
        await self._decide(planner, carry_out)

    async def _decide(self, planner: Planner, carry_out: _CarryOut) -> None:
        """Reclaim rests after a round that took long, and while its evictions are being sent."""
        rests_until = reclaimed_at = 0.0
        while True:
            self._changed.clear()
            pause = _TICK
            if self.is_ready:
                now = time.monotonic() - self._started
                if any(isinstance(order, Evict) for order in self._orders.values()):
                    rests_until = max(rests_until, min(now + _TICK, reclaimed_at + _LONGEST_REST))
                orders = planner.decide(now, may_reclaim=now >= rests_until)
                took = time.monotonic() - self._started - now
                await self._hand_out(orders, carry_out)
                if now >= rests_until:
                    reclaimed_at = now
                    rests_until = now + took + min(_RECLAIM_REST * took, _LONGEST_REST)
                due = 0.0 if planner.is_behind else planner.scheduler.next_deadline
                if due is not None:
                    due = due if planner.is_behind else max(due, rests_until)
                    pause = min(due - now - took, _TICK)
            await asyncio.sleep(_GATHERING)
            await self._until_changed(pause - _GATHERING)

    async def _hand_out(self, orders: list[Order], carry_out: _CarryOut) -> None:
        if orders or self._orders:
            self._reporter.rush.prolong()
        for index, order in enumerate(orders):
            task = self._group.create_task(carry_out(order))
            self._orders[task] = order
            task.add_done_callback(self._orders.pop)
            if index % _ORDERS_AT_ONCE == 0:
                await asyncio.sleep(0)

    async def _until_changed(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def _settled_at(self, planner: Planner) -> float | None:
        return time.monotonic() - self._started if self.is_ready and not planner.is_behind else None

    # Queues

    async def _first_queues(self) -> SchedulerConfig:
        if isinstance(self._queues, VolcanoQueues):
            self._queues.objects.clear()
            self._watch(kinds.QUEUES, Queue, self._queues)
        while True:
            self._changed.clear()
            if all(watch.is_current for watch in self._watches):
                self._refresh_queues(None)
                if self._queues.good is not None:
                    return self._queues.good
            await self._until_changed(_TICK)

    async def _follow_queues(self, planner: Planner) -> None:
        while True:
            await asyncio.sleep(_CHORES)
            if self._settled_at(planner) is not None:
                self._refresh_queues(planner)

    def _refresh_queues(self, planner: Planner | None) -> None:
        error = self._queues.refresh(planner.reconfigure if planner else CapacityScheduler)
        if planner is not None and isinstance(self._queues, VolcanoQueues):
            planner.explainer.refused_queues = self._queues.refused
        if error is not None:
            for problem in error.problems:
                logger.error("a change to the queues is refused: %s", problem)
            if self._lease is not None:
                self._reporter.post(Notice(self._lease.record, "Warning", "BadQueues", str(error)))

    # What is written now and then

    def _due_statuses(self, planner: Planner, statuses: Statuses) -> Iterator[Any]:
        if self._settled_at(planner) is not None:
            is_rush = self._reporter.rush.is_on
            yield from statuses.of_groups(is_rush)
            if isinstance(self._queues, VolcanoQueues) and not is_rush():
                queues = planner.scheduler.queues()
                yield from statuses.of_queues(self._queues.objects.values(), queues)

    async def _survey(self, planner: Planner) -> None:
        while True:
            began = time.monotonic()
            if (now := self._settled_at(planner)) is not None:
                planner.explainer.survey(now)
            await asyncio.sleep(max(_CHORES, _SURVEY_REST * (time.monotonic() - began)))

    async def _keep_past_use(self, past_use: PastUse, writer: Writer) -> None:
        while True:
            await asyncio.sleep(_SAVE)
            await past_use.save(writer)


class _Both:
    def __init__(self, *followers: Follower) -> None:
        self._followers = followers

    def put(self, item: Object) -> None:
        for follower in self._followers:
            follower.put(item)

    def remove(self, item: Object) -> None:
        for follower in self._followers:
            follower.remove(item)
