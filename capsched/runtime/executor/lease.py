"""A grant for code that runs its own work."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any, cast

from capsched.model.errors import SubmissionRejected
from capsched.runtime.executor.grants import Grant, OnYield
from capsched.runtime.executor.tickets import Claim, Client


class Lease:
    """`with` and `async with` wait for a `Grant`, and give it back. Each lease is used once."""

    def __init__(
        self,
        client: Client,
        line_up: Callable[[Claim], None],
        timeout: float | None,
        on_yield: OnYield | None,
    ) -> None:
        self._client = client
        self._line_up = line_up
        self._timeout = timeout
        self._on_yield = on_yield
        self._claim: Claim | None = None

    def __enter__(self) -> Grant:
        claim = self._new_claim(self._on_yield)
        try:
            self._ask(claim)
            if self._timeout is not None:
                wait([claim], self._timeout)
                self._give_up_if_waiting(claim)
            return cast(Grant, claim.result())
        except BaseException:
            self._give_back()
            raise

    def __exit__(self, *exception: object) -> None:
        self._give_back()

    async def __aenter__(self) -> Grant:
        loop = asyncio.get_running_loop()
        claim = self._new_claim(self._on_yield and partial(_call_on, loop, self._on_yield))
        try:
            self._ask(claim)
            decided = asyncio.Event()
            claim.add_done_callback(partial(_call_on, loop, lambda _: decided.set()))
            with suppress(TimeoutError):
                async with asyncio.timeout(self._timeout):
                    await decided.wait()
            self._give_up_if_waiting(claim)
            await decided.wait()
            return cast(Grant, claim.result())
        except BaseException:
            self._give_back()
            raise

    async def __aexit__(self, *exception: object) -> None:
        self._give_back()  # without awaiting, so that no cancellation can come between

    def _new_claim(self, on_yield: OnYield | None) -> Claim:
        if self._claim is not None:
            raise RuntimeError("this lease has been used; ask the tenant for another")
        return Claim(self._client, on_yield)

    def _ask(self, claim: Claim) -> None:
        """The claim is kept first, so that an interrupt finds it. A refusal uses up no lease."""
        self._claim = claim
        try:
            self._line_up(claim)
        except SubmissionRejected:
            self._claim = None
            raise

    def _give_up_if_waiting(self, claim: Claim) -> None:
        """One that cannot be cancelled has been decided, and its result is a moment away."""
        if not claim.done() and claim.cancel():
            raise TimeoutError(f"no grant within {self._timeout:g} seconds")

    def _give_back(self) -> None:
        claim = self._claim
        if claim is not None:
            claim.on_yield = None
            claim.cancel()
            claim.client.end(claim)


def _call_on(loop: asyncio.AbstractEventLoop, callback: Callable[[Any], object], arg: Any) -> None:
    with suppress(RuntimeError):  # the loop is closed, so there is nobody to tell
        loop.call_soon_threadsafe(callback, arg)
