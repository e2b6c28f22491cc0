"""The past use of `fair-share` queues, kept in a ConfigMap from one leader to the next."""

from __future__ import annotations

import logging
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Final

import msgspec

from capsched.config.schema import QueueConfig
from capsched.model.errors import InvalidCall
from capsched.runtime.kubernetes.client.api import Api, ApiError, persist
from capsched.runtime.kubernetes.client.writes import Writer
from capsched.scheduler import CapacityScheduler

logger = logging.getLogger(__name__)

_ATTEMPTS: Final = 4
_FADED: Final = 1e-6

_Use = dict[str, dict[str, float]]  # resource-seconds, by user or child


class _Saved(msgspec.Struct):
    time: float
    use: _Use


class _ConfigMap(msgspec.Struct):
    data: dict[str, str] = {}


class PastUse:
    def __init__(self, api: Api, scheduler: CapacityScheduler, namespace: str, name: str) -> None:
        self._api = api
        self._scheduler = scheduler
        self._path = f"/api/v1/namespaces/{namespace}/configmaps/capsched-past-use"
        self._name = name
        self._unclaimed: dict[str, _Saved] | None = None  # by queue; None until it has been read

    async def restore(self) -> None:
        """Each queue gets its own once. One that is created on demand may come later."""
        counted = self._counted()
        if counted and self._unclaimed is None:
            self._unclaimed = await self._read()
        for path in counted.keys() & (self._unclaimed or {}).keys():
            saved, present = (self._unclaimed or {}).pop(path), self._scheduler.past_use(path)
            left, use = self._left_of(path, saved), {}
            for who, amounts in saved.use.items():
                use[who] = total = Counter({name: n * left for name, n in amounts.items()})
                total.update(present.get(who, {}))
            try:
                self._scheduler.set_past_use(path, use)
            except InvalidCall as error:
                logger.warning("the saved past use of %s is left out: %s", path, error)

    async def save(self, writer: Writer) -> None:
        """Never over what could not be read."""
        await self.restore()
        if self._unclaimed is None:
            return
        queues = {p: s for p, s in self._unclaimed.items() if self._left_of(p, s) > _FADED}
        queues |= {path: _Saved(time.time(), use) for path, use in self._counted().items()}
        try:
            await writer.store(self._path, self._name, msgspec.json.encode(queues).decode())
        except ApiError as error:
            logger.warning("cannot save the past use: %s", error)

    async def _read(self) -> dict[str, _Saved] | None:
        try:
            stored = await persist(partial(self._api.get, self._path, _ConfigMap), _ATTEMPTS)
            return msgspec.json.decode(stored.data.get(self._name, "{}"), type=dict[str, _Saved])
        except ApiError as error:
            logger.warning("cannot read the past use, for which access.yaml provides: %s", error)
            return None
        except msgspec.DecodeError as error:
            logger.warning("the saved past use makes no sense, and starts anew: %s", error)
            return {}

    def _counted(self) -> dict[str, _Use]:
        counted = {}
        for queue in self._scheduler.queues():
            with suppress(InvalidCall):  # it is not a fair-share queue
                counted[queue.path] = self._scheduler.past_use(queue.path)
        return counted

    def _left_of(self, path: str, saved: _Saved) -> float:
        queue = dict(self._scheduler.config.root.walk()).get(path) or QueueConfig("")
        return float(0.5 ** (max(time.time() - saved.time, 0.0) / queue.usage_half_life))
