"""Why a pod waits, and which pod to tell next."""

from __future__ import annotations

import time
from collections import OrderedDict
from typing import Final

from attrs import define, frozen

from capsched.handles import Application
from capsched.model import reasons
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.jobs import NO_ARRANGEMENT, Member
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.objects import Pod
from capsched.scheduler import CapacityScheduler

# Seconds
_FIRST_LOOK: Final = 0.5  # after a pod's arrival; most are bound by then
_NEXT_LOOK: Final = 5.0
_NEW_FORECAST: Final = 60.0  # or each start would have every waiting pod written to
_REWORDED_EVENT: Final = 60.0  # a message's figures may change all the time
_REPEATED_EVENT: Final = 600.0  # the API server drops an Event after an hour

_MOST_OBJECTIONS: Final = 3
MOST_FORECAST: Final = 3000  # pods, running and waiting; nothing is decided during a forecast


@frozen
class Explanation:
    pod: Pod
    reason: Reason
    forecast: str  # its place in line and its expected start, if they are known
    merits_event: bool

    @property
    def message(self) -> str:
        return f"{self.reason.message}. {self.forecast}" if self.forecast else self.reason.message


@define
class _Record:
    member: Member
    due: float
    announced: Reason | None = None
    announced_at: float = 0.0
    forecast: str = ""
    forecast_at: float = 0.0


class Explainer:
    """Goes round the waiting pods. Those that have been told nothing yet come first."""

    def __init__(self, scheduler: CapacityScheduler, nodes: Nodes, epoch: float) -> None:
        self._scheduler = scheduler
        self._nodes = nodes
        self._epoch = epoch
        self._new: OrderedDict[str, _Record] = OrderedDict()
        self._seen: OrderedDict[str, _Record] = OrderedDict()
        self._forecasts: dict[Application, str] = {}
        self._surveyed_at = -_NEW_FORECAST
        self.refused_queues: dict[str, str] = {}  # with why

    def follow(self, member: Member, now: float) -> None:
        if member.uid not in self._new and member.uid not in self._seen:
            self._new[member.uid] = _Record(member, now + _FIRST_LOOK)

    def forget(self, uid: str) -> None:
        self._new.pop(uid, None)
        self._seen.pop(uid, None)

    def next(self, now: float) -> Explanation | None:
        """None if no pod is due."""
        for records in (self._new, self._seen):
            while records and next(iter(records.values())).due <= now:
                uid, record = records.popitem(last=False)
                member = record.member
                if not member.is_waiting:
                    continue
                record.due = now + _NEXT_LOOK
                self._seen[uid] = record
                if reason := self.why(member):
                    forecast = self._forecast(record, reason, now)
                    return Explanation(member.pod, reason, forecast, _announce(record, reason, now))
        return None

    def why(self, member: Member) -> Reason | None:
        application, terms = member.job.application, member.job.terms
        if member.request is None or member.filtered is None or application is None:
            reason, queue = member.obstacle, (terms.queue or "default") if terms else ""
            if reason and reason.code == reasons.UNKNOWN_QUEUE and queue in self.refused_queues:
                return Reason(reason.code, f"its Queue is refused: {self.refused_queues[queue]}")
            return reason
        reason = application.reason
        if reason is None or reason.code != reasons.NO_ROOM:
            return reason
        if member.node_set is not None:
            return Reason(reason.code, f"{NO_ARRANGEMENT}; on those chosen for them, {reason}")
        objections = self._nodes.objections(member.filtered)
        total = objections.total()
        del objections[None]
        if not objections:
            return reason
        counted = ", ".join(f"{n} {text}" for text, n in objections.most_common(_MOST_OBJECTIONS))
        return Reason(reason.code, f"{reason.message} (of {total} nodes: {counted})")

    def _forecast(self, record: _Record, reason: Reason, now: float) -> str:
        application = record.member.job.application
        if application is None or record.member.request is None:
            return ""
        has_changed = record.announced is None or record.announced.code != reason.code
        if has_changed or not record.forecast or now >= record.forecast_at + _NEW_FORECAST:
            record.forecast, record.forecast_at = self._forecasts.get(application, ""), now
        return record.forecast

    def survey(self, now: float) -> None:
        """Find the places in line and the expected starts, if any that are wanted are old."""
        asking = (r.member for r in self._seen.values() if r.member.request is not None)
        wanted = {member.job.application for member in asking}
        is_old = now >= self._surveyed_at + _NEW_FORECAST / 2
        if not wanted or not (is_old or wanted - self._forecasts.keys()):
            return
        scheduler = self._scheduler
        self._surveyed_at, self._forecasts = now, dict.fromkeys(filter(None, wanted), "")
        is_small = sum(app.running + app.pending for app in scheduler.applications) <= MOST_FORECAST
        # When evicted pods will be gone is more than the engine knows.
        claimants = {r.application for r in scheduler.reservations() if r.expected_start is None}
        for queue in {application.queue for application in self._forecasts}:
            line = scheduler.line(queue)
            for place, app in enumerate(line, 1):
                text = f"It is number {place} of {len(line)} in line in {queue}"
                start = app.expected_start if is_small and app not in claimants else None
                if start is not None:
                    moment = time.strftime("%Y-%m-%d %H:%M", time.gmtime(self._epoch + start))
                    text += f", and is expected to start at {moment} UTC"
                self._forecasts[app] = text


def _announce(record: _Record, reason: Reason, now: float) -> bool:
    earlier = record.announced
    if earlier is not None and earlier.code == reason.code:
        pause = _REPEATED_EVENT if earlier == reason else _REWORDED_EVENT
        if now < record.announced_at + pause:
            return False
    record.announced, record.announced_at = reason, now
    return True
