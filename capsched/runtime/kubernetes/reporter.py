"""Conditions and Events. They are paced, give way to orders, and never hold one up by failing."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Final

from capsched.model import reasons
from capsched.runtime.kubernetes.client.api import ApiError
from capsched.runtime.kubernetes.client.writes import Notice, Writer
from capsched.runtime.kubernetes.decisions.explanations import Explainer, Explanation
from capsched.runtime.kubernetes.objects import Object, condition
from capsched.runtime.kubernetes.objects.groups import PodGroupStatus
from capsched.runtime.kubernetes.statuses import Statuses, as_patch

logger = logging.getLogger(__name__)

# Each second, at most
_EVENTS: Final = 25
_CONDITIONS: Final = 50
_LOOKS: Final = 500  # at pods, to see whether their explanation has changed

_MOST_NOTICES_KEPT: Final = 5000  # of each type
_IDLE_SECONDS: Final = 0.2
_STATUS_SECONDS: Final = 0.5
_LULL_SECONDS: Final = 0.5  # without an order, which end a rush
_LONGEST_RUSH: Final = 10.0  # seconds

_Due = tuple[Object, PodGroupStatus | dict[str, str]]


class Rush:
    """A spell of bindings and evictions, which reports would slow. At most half of the time."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._began = self._ends = clock()

    def prolong(self) -> None:
        """An order is under way."""
        now = self._clock()
        if now >= self._ends + (self._ends - self._began):
            self._began, self._ends = now, now + _LULL_SECONDS
        elif now < self._ends:
            self._ends = min(now + _LULL_SECONDS, self._began + _LONGEST_RUSH)

    def is_on(self) -> bool:
        return self._clock() < self._ends


class Reporter:
    """Without a writer, as in a dry run, it logs what it would tell the waiting pods."""

    def __init__(self, writer: Writer | None) -> None:
        self._writer = writer
        self.rush = Rush()
        self._notices: dict[str, deque[Notice]] = {
            kind: deque(maxlen=_MOST_NOTICES_KEPT) for kind in ("Warning", "Normal")
        }

    def post(self, notice: Notice) -> None:
        self._notices[notice.type].append(notice)

    async def announce(self) -> None:
        """Write Events for ever, warnings first."""
        while self._writer is not None:
            notices = self._notices["Warning"] or self._notices["Normal"]
            if notices and not self.rush.is_on():
                await _paced(self._writer.announce(notices.popleft()), _EVENTS)
            else:
                await asyncio.sleep(_IDLE_SECONDS)

    async def explain(self, explainer: Explainer, clock: Callable[[], float | None]) -> None:
        """Keep the waiting pods' conditions true for ever. No time means that it is too early."""
        while True:
            now = None if self.rush.is_on() else clock()
            explanation = None if now is None else explainer.next(now)
            if explanation is not None:
                await self._tell(explanation)
            await asyncio.sleep(_IDLE_SECONDS if explanation is None else 1 / _LOOKS)

    async def _tell(self, explanation: Explanation) -> None:
        pod, reason, message = explanation.pod, explanation.reason, explanation.message
        if self._writer is None:
            if explanation.merits_event:
                logger.info("%s would wait: %s", pod.key, message)
            return
        if explanation.merits_event:
            self.post(Notice(pod, "Warning", "FailedScheduling", message))
        shown, word = condition(pod.status.conditions, "PodScheduled"), _in_one_word(reason.code)
        if (shown.reason, shown.message) != (word, message):
            await _paced(self._writer.mark_unscheduled(pod, word, message), _CONDITIONS)

    async def keep_statuses(self, statuses: Statuses, due: Callable[[], Iterable[_Due]]) -> None:
        """For ever, of Volcano's objects."""
        is_warned = False
        while self._writer is not None:
            await asyncio.sleep(_STATUS_SECONDS)
            for item, status in due():
                try:
                    await self._writer.set_status(item, as_patch(item, status))
                except ApiError as error:
                    statuses.failed(item)
                    level = logging.DEBUG if error.is_outdated or is_warned else logging.WARNING
                    logger.log(level, "cannot write the status of %s: %s", item.key, error)
                    is_warned |= not error.is_outdated
                    await asyncio.sleep(0 if error.is_outdated else error.pause(4))
                else:
                    statuses.written(item, status)
                    is_warned = False
                await asyncio.sleep(1 / _CONDITIONS)


def _in_one_word(code: str) -> str:
    """Autoscalers add nodes for `Unschedulable` pods, which would not help those at a limit."""
    return "Unschedulable" if code == reasons.NO_ROOM else code.title().replace("-", "")


async def _paced(write: Awaitable[None], each_second: int) -> None:
    pause = 1 / each_second
    try:
        await write
    except ApiError as error:
        # A pod that has changed or gone in the meantime is no news.
        logger.log(logging.DEBUG if error.is_outdated else logging.WARNING, "%s", error)
        pause = error.pause(4) if error.may_pass else pause
    await asyncio.sleep(pause)
