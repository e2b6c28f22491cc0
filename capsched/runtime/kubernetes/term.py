"""One term as leader. It starts from nothing but the API server's objects."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Final

from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.runtime.kubernetes.client import kinds
from capsched.runtime.kubernetes.client.api import Api, ApiError, persist
from capsched.runtime.kubernetes.client.lease import Lease
from capsched.runtime.kubernetes.client.watch import Follower, Watch
from capsched.runtime.kubernetes.client.writes import Notice, Writer
from capsched.runtime.kubernetes.decisions.planner import Planner, Policy
from capsched.runtime.kubernetes.executor import Executor, only_log
from capsched.runtime.kubernetes.metrics import Metrics
from capsched.runtime.kubernetes.objects import Object
from capsched.runtime.kubernetes.objects.groups import Queue
from capsched.runtime.kubernetes.queues import QueueSource, VolcanoQueues
from capsched.runtime.kubernetes.reporter import Reporter
from capsched.scheduler import CapacityScheduler

logger = logging.getLogger(__name__)

# Seconds
_TICK: Final = 0.25  # between decisions when nothing happens
_CHORES: Final = 1.0  # between looks at the queues and at new PodGroups
_LAST_ORDERS: Final = 15.0  # for orders under way to finish at a shutdown


@frozen(kw_only=True)
class Settings:
    policy: Policy
    lease_namespace: str
    lease_duration: int
    enqueue_pod_groups: bool
    dry_run: bool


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
        self._orders: set[asyncio.Task[None]] = set()
        self._planner: Planner | None = None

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
                await asyncio.wait(self._orders, timeout=_LAST_ORDERS)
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
        planner = Planner(await self._first_queues(), self._settings.policy)
        for path, kind in kinds.NEEDED.items():
            self._watch(path, kind, planner)
        for path, kind in kinds.OPTIONAL.items():
            self._watch(path, kind, planner, planner.directory.forbidden)
        self._planner = self._metrics.planner = planner
        self._begin(self._follow_queues(planner))
        self._begin(self._reporter.explain(planner.explainer, partial(self._settled_at, planner)))
        carry_out = only_log
        if self._writer is not None:
            carry_out = Executor(planner, self._writer, self._reporter, self._metrics).carry_out
            if self._settings.enqueue_pod_groups:
                self._begin(self._enqueue_pod_groups(planner, self._writer))
        while True:
            self._changed.clear()
            if self.is_ready:
                for order in planner.decide(time.monotonic() - self._started):
                    task = self._group.create_task(carry_out(order))
                    self._orders.add(task)
                    task.add_done_callback(self._orders.discard)
            with suppress(TimeoutError):
                async with asyncio.timeout(0.01 if self.is_ready and planner.is_behind else _TICK):
                    await self._changed.wait()

    def _settled_at(self, planner: Planner) -> float | None:
        return time.monotonic() - self._started if self.is_ready and not planner.is_behind else None

    # Queues

    async def _first_queues(self) -> SchedulerConfig:
        if isinstance(self._queues, VolcanoQueues):
            self._queues.clear()
            self._watch(kinds.QUEUES, Queue, self._queues)
        while True:
            if all(watch.is_current for watch in self._watches):
                self._refresh_queues(None)
                if self._queues.good is not None:
                    return self._queues.good
            await asyncio.sleep(_TICK)

    async def _follow_queues(self, planner: Planner) -> None:
        while True:
            await asyncio.sleep(_CHORES)
            if self._settled_at(planner) is not None:
                self._refresh_queues(planner)

    def _refresh_queues(self, planner: Planner | None) -> None:
        error = self._queues.refresh(planner.reconfigure if planner else CapacityScheduler)
        if error is not None:
            for problem in error.problems:
                logger.error("the queues stay as they were: %s", problem)
            if self._lease is not None:
                self._reporter.post(Notice(self._lease.record, "Warning", "BadQueues", str(error)))

    async def _enqueue_pod_groups(self, planner: Planner, writer: Writer) -> None:
        """Job controllers make no pods for a PodGroup until a scheduler has let it in."""
        while True:
            await asyncio.sleep(_CHORES)
            for group in planner.pod_groups():
                if group.status.phase in ("", "Pending"):
                    try:
                        await persist(partial(writer.enqueue, group))
                    except ApiError as error:
                        if not error.is_outdated:
                            logger.warning("cannot enqueue the PodGroup %s: %s", group.key, error)
