"""Requests to the API server. Every way in which one can fail is an `ApiError`."""

from __future__ import annotations

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from http import HTTPStatus
from importlib import metadata
from itertools import count
from typing import Final, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from kubernetes.aio.client.exceptions import ApiException
from kubernetes.aio.client.rest import RESTClientObject

from capsched.runtime.kubernetes.client.credentials import Credentials

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_LISTS_AT_ONCE: Final = 4  # or the longest would begin only after all the others' TLS handshakes

# Seconds
REQUEST_TIMEOUT: Final = 20
_SHORTEST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 10.0
_LONGEST_RETRY_AFTER: Final = 60.0


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: tuple[_Cause, ...] = ()


class Status(msgspec.Struct):
    """What the API server says of a failure."""

    code: int = 0  # 0: there was no answer, so a write may or may not have happened
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class ApiError(Exception):
    def __init__(self, status: Status, retry_after: float = 0.0) -> None:
        causes = [cause.message for cause in status.details.causes]
        super().__init__(
            " ".join([status.message, *(c for c in causes if c not in status.message)])
        )
        self.code = status.code
        self.retry_after = retry_after
        self._causes = {cause.reason for cause in status.details.causes}

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed shortly. A spent budget is a 429 that will not."""
        passing = (0, HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS)
        return (self.code in passing or self.code >= 500) and "DisruptionBudget" not in self._causes

    @property
    def is_outdated(self) -> bool:
        """Whether the object seems to have changed or gone since it was last seen."""
        return self.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)

    def pause(self, attempt: int) -> float:
        """Seconds to wait: doubling, with jitter, and at least what the server asked for."""
        longest = min(_SHORTEST_PAUSE * 2.0 ** min(attempt, 16), _LONGEST_PAUSE)
        return max(random.uniform(longest / 2, longest), self.retry_after)


async def persist(call: Callable[[], Awaitable[_T]], attempts: int | None = None) -> _T:
    """Repeat a request that is safe to repeat, for as long as its failure may pass."""
    for attempt in count(1):
        try:
            return await call()
        except ApiError as error:
            if not error.may_pass or attempt == attempts:
                raise
            logger.debug("trying again: %s", error)
            await asyncio.sleep(error.pause(attempt))
    raise AssertionError("unreachable")


def micro_time() -> str:
    """Now, with the six fractional digits that a Lease and an Event insist on."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def decode(content: bytes | msgspec.Raw, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise ApiError(Status(message=f"the answer makes no sense: {error}")) from None


def convert(content: object, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise ApiError(Status(message=f"the answer makes no sense: {error}")) from None


@asynccontextmanager
async def connect(credentials: Credentials) -> AsyncIterator[Api]:
    transport = credentials.transport()
    try:
        yield Api(transport, credentials)
    finally:
        await transport.close()


@contextmanager
def as_api_errors() -> Iterator[None]:
    try:
        yield
    except ApiException as error:  # from inside a watch
        raise ApiError(Status(int(error.status or 0), str(error.reason))) from None
    except (aiohttp.ClientError, OSError) as error:
        raise ApiError(Status(message=str(error) or "there was no answer in time")) from None


class Api:
    def __init__(self, transport: RESTClientObject, credentials: Credentials) -> None:
        self._transport = transport
        self._credentials = credentials
        self._settings = credentials.settings
        self.listing = asyncio.Semaphore(_LISTS_AT_ONCE)
        self._agent = f"capsched/{metadata.version('capsched')}"

    def twin(self) -> AbstractAsyncContextManager[Api]:
        """The same access with connections of its own, for another thread."""
        return connect(self._credentials)

    async def get(self, path: str, kind: type[_T], **query: str) -> _T:
        return decode(await self.send("GET", path, None, query), kind)

    async def send(
        self, method: str, path: str, body: object, query: Mapping[str, str] | None = None
    ) -> bytes:
        """The server is told to give up before we do, so that no write lands long afterwards."""
        query = {**(query or {}), "timeout": f"{REQUEST_TIMEOUT}s"}
        with as_api_errors():
            async with await self.open(method, path, body, query, REQUEST_TIMEOUT + 5) as response:
                return await response.read()

    async def open(
        self, method: str, path: str, body: object, query: Mapping[str, str], seconds: float
    ) -> aiohttp.ClientResponse:
        """Call it within `as_api_errors`."""
        self._follow_certificate()
        answer = await self._transport.request(
            method,
            f"{self._credentials.server}{path}?{urlencode(query)}",
            headers=self._headers(method, path),
            body=msgspec.to_builtins(body),
            _request_timeout=aiohttp.ClientTimeout(total=seconds),
        )
        response: aiohttp.ClientResponse = answer.response
        if response.status == HTTPStatus.UNAUTHORIZED:
            self._credentials.refused()
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            async with response:
                raise await _failure(response)
        return response

    def _follow_certificate(self) -> None:
        settings = self._credentials.settings
        if settings is not self._settings and settings.cert_file:
            self._transport.ssl_context.load_cert_chain(settings.cert_file, settings.key_file)
        self._settings = settings

    def _headers(self, method: str, path: str) -> dict[str, str]:
        media = "json"
        if method == "PATCH":  # only built-in kinds can merge their lists
            media = "strategic-merge-patch+json" if path.startswith("/api/") else "merge-patch+json"
        headers = {
            "Content-Type": f"application/{media}",
            "Accept": "application/json",
            "User-Agent": self._agent,
        }
        authorization = self._credentials.authorization()
        return headers | {"Authorization": authorization} if authorization else headers


async def _failure(response: aiohttp.ClientResponse) -> ApiError:
    try:
        status = msgspec.json.decode(await response.read(), type=Status)
    except msgspec.DecodeError:  # from a proxy, or from the server's own rate limiter
        status = Status()
    status.code = response.status
    status.message = status.message or f"{response.status} {response.reason}"
    seconds = response.headers.get("Retry-After", "")
    return ApiError(status, min(float(seconds), _LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0)
