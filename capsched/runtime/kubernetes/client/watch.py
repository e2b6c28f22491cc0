"""Following every object of one kind: list, watch, and list again when the watch has expired.

The library follows the stream. Its own recovery would not tell what was deleted in the meantime.
"""

from __future__ import annotations

import asyncio
import logging
from http import HTTPStatus
from typing import Any, Final, Generic, Protocol, TypeVar

import msgspec
from kubernetes.aio import watch

from capsched.runtime.kubernetes.client.api import (
    Api,
    ApiError,
    Status,
    as_api_errors,
    convert,
    decode,
)
from capsched.runtime.kubernetes.objects import Object, Pod

logger = logging.getLogger(__name__)

_T = TypeVar("_T", bound=Object)

_PAGE: Final = "500"
_WATCH_SECONDS: Final = 60  # also bounds how long a dead connection goes unnoticed
_ABSENT_SECONDS: Final = 5.0  # between looks for a CRD that is not installed
# The version is too old, the version is too new, or the right to watch has been lost
_START_ANEW: Final = (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT, HTTPStatus.FORBIDDEN)


class Follower(Protocol):
    def put(self, item: Object) -> None: ...

    def remove(self, item: Object) -> None: ...


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    next_page: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw]


async def list_all(
    api: Api, path: str, kind: type[_T], *, may_lag: bool = False
) -> tuple[list[_T], str]:
    """Returns its version too. One that `may_lag` comes from the server's cache, like a watch."""
    items: list[_T] = []
    query = {"limit": _PAGE} | ({"resourceVersion": "0"} if may_lag else {})
    while True:
        page = await api.get(path, _Page, **query)
        items += [decode(item, kind) for item in page.items]
        if not page.metadata.next_page:
            return items, page.metadata.resource_version
        query = {"limit": _PAGE, "continue": page.metadata.next_page}


class Watch(Generic[_T]):
    def __init__(
        self,
        api: Api,
        path: str,
        kind: type[_T],
        follower: Follower,
        changed: asyncio.Event,
        forbidden: set[type[Object]] | None = None,
    ) -> None:
        """With `forbidden`, a kind that may not be read is noted there, and counts as empty."""
        self._forbidden = forbidden
        self._api = api
        self._path = path
        self._kind = kind
        self._follower = follower
        self._changed = changed
        self._known: dict[str, _T] = {}  # by UID
        self._version: str | None = None
        self._stream: Any = watch.Watch()
        self._failures = 0
        self._is_first = True
        self.is_current = False  # whether the follower has all objects, and hears of changes

    async def run(self) -> None:
        while True:
            try:
                if self._version is None:
                    await self._list()
                await self._watch()
                self._failures = 0
            except ApiError as error:
                await self._recover(error)

    async def _recover(self, error: ApiError) -> None:
        is_forbidden = error.code == HTTPStatus.FORBIDDEN and self._version is None
        if is_forbidden and self._forbidden is not None and self._kind not in self._forbidden:
            logger.warning("going on without %s; access.yaml has the rights: %s", self._path, error)
            self._forbidden.add(self._kind)
        if error.code == HTTPStatus.NOT_FOUND or (is_forbidden and self._forbidden is not None):
            self._replace([], None)
            self.is_current = True
            await asyncio.sleep(_ABSENT_SECONDS)
            return
        self.is_current = False
        logger.warning("cannot follow %s: %s", self._path, error)
        if error.code in _START_ANEW:
            self._version = None
        self._failures += 1
        await asyncio.sleep(error.pause(self._failures))

    async def _list(self) -> None:
        """Only a first list may lag, as in client-go. One of pods could miss a recent binding."""
        may_lag = self._is_first and self._kind is not Pod
        self._is_first = False
        async with self._api.listing:
            listed = await list_all(self._api, self._path, self._kind, may_lag=may_lag)
        self._replace(*listed)
        if self._forbidden is not None:
            self._forbidden.discard(self._kind)

    def _replace(self, items: list[_T], version: str | None) -> None:
        """Deletions first, as a new object may have taken the name of one that is gone."""
        earlier, self._known = self._known, {item.metadata.uid: item for item in items}
        for uid, item in earlier.items():
            if uid not in self._known:
                self._follower.remove(item)
        for uid, item in self._known.items():
            if item != earlier.get(uid):
                self._follower.put(item)
        self._version = version
        self._changed.set()

    async def _watch(self) -> None:
        with as_api_errors():
            async with self._stream.stream(self._open, timeout_seconds=_WATCH_SECONDS) as changes:
                async for change in changes:
                    self._apply(change)
                    self._changed.set()
        await asyncio.sleep(0.1)  # a server that is shutting down ends each watch at once

    async def _open(self, timeout_seconds: int, **_: object) -> object:
        query = {
            "watch": "1",
            "allowWatchBookmarks": "1",
            "resourceVersion": self._version or "",
            "timeoutSeconds": str(timeout_seconds),
        }
        response = await self._api.open("GET", self._path, None, query, timeout_seconds + 15)
        self.is_current = True
        self._changed.set()
        return response

    def _apply(self, change: dict[str, Any] | str) -> None:
        if isinstance(change, str):
            raise ApiError(Status(message="the watch broke off in the middle of a change"))
        if change["type"] != "BOOKMARK":
            item = convert(change["object"], self._kind)
            if change["type"] != "DELETED":
                self._known[item.metadata.uid] = item
                self._follower.put(item)
            elif self._known.pop(item.metadata.uid, None) is not None:
                self._follower.remove(item)
        self._version = self._stream.resource_version
