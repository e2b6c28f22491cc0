"""The process: it answers probes, stands by, leads, and after losing its Lease stands by again."""

from __future__ import annotations

import asyncio
import logging
import signal
import socket
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from capsched.runtime.kubernetes.client.api import Api, connect
from capsched.runtime.kubernetes.client.credentials import Credentials
from capsched.runtime.kubernetes.client.lease import Lease, LeaseLost
from capsched.runtime.kubernetes.metrics import Metrics
from capsched.runtime.kubernetes.queues import QueueFile, QueueSource, VolcanoQueues
from capsched.runtime.kubernetes.term import Settings, Term
from capsched.scheduler import CapacityScheduler

logger = logging.getLogger(__name__)


class Service:
    def __init__(
        self, credentials: Credentials, queue_file: Path | None, settings: Settings
    ) -> None:
        """Without a file, the queues are Volcano's Queue objects. Raises `InputError`."""
        self._credentials = credentials
        self._settings = settings
        self._queues: QueueSource
        if queue_file is None:
            self._queues = VolcanoQueues(settings.overrides)
        else:
            self._queues = QueueFile(queue_file, settings.overrides)
            if error := self._queues.refresh(CapacityScheduler):
                raise error
        self._stop = asyncio.Event()
        self._lease: Lease | None = None
        self._term: Term | None = None
        self._metrics = Metrics()
        self._metrics.leader.set_function(lambda: bool(self._term and self._lease))
        self._metrics.queues_valid.set_function(lambda: self._queues.error is None)

    async def run(self, listener: socket.socket) -> None:
        """Until SIGTERM or SIGINT."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        application = web.Application()
        application.router.add_get("/healthz", self._health)
        application.router.add_get("/readyz", self._readiness)
        application.router.add_get("/metrics", self._scrape)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            logger.info("metrics and health are at %s port %d", *listener.getsockname()[:2])
            async with connect(self._credentials) as api:
                while not self._stop.is_set():
                    await self._take_turn(api)
        finally:
            await runner.cleanup()

    async def _take_turn(self, api: Api) -> None:
        settings, lease = self._settings, None
        if settings.dry_run:
            logger.info("this is a dry run: nothing is written to %s", self._credentials.server)
        else:
            name = settings.policy.scheduler_name
            lease = self._lease = Lease(
                api, settings.lease_namespace, name, settings.lease_duration
            )
            if not await self._campaign(lease):
                return
            logger.info("leading as %s", lease.identity)
        self._term = Term(api, lease, self._queues, settings, self._metrics)
        try:
            if await self._term.serve(self._stop) and lease is not None:
                await lease.release()
        except* LeaseLost:
            logger.warning("lost the Lease")
        finally:
            self._term = self._metrics.planner = None

    async def _campaign(self, lease: Lease) -> bool:
        """Returns False if told to stop first."""
        async with asyncio.TaskGroup() as group:
            acquired = group.create_task(lease.acquire())
            stopped = group.create_task(self._stop.wait())
            await asyncio.wait([acquired, stopped], return_when=asyncio.FIRST_COMPLETED)
            acquired.cancel()
            stopped.cancel()
        return not acquired.cancelled()

    async def _health(self, _request: web.Request) -> web.Response:
        """Decisions are made on the same thread, so any answer shows that they are not stuck."""
        return web.Response(text="ok\n")

    async def _readiness(self, _request: web.Request) -> web.Response:
        if self._term is not None and self._term.is_ready:
            return web.Response(text="scheduling\n")
        if self._term is None and self._lease is not None and self._lease.is_reachable:
            return web.Response(text="standing by\n")
        return web.Response(status=503, text="waiting for the API server or for valid queues\n")

    async def _scrape(self, _request: web.Request) -> web.Response:
        body = generate_latest(self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
