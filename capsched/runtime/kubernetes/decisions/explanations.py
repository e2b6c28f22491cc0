"""Why a pod waits, and which pod to tell next."""

from __future__ import annotations

from collections import OrderedDict
from typing import Final

from attrs import define, frozen

from capsched.model import reasons
from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.decisions.jobs import NO_ARRANGEMENT, Member
from capsched.runtime.kubernetes.decisions.nodes import Nodes
from capsched.runtime.kubernetes.objects import Pod

# Seconds
_FIRST_LOOK: Final = 0.5  # after a pod's arrival; most are bound by then
_NEXT_LOOK: Final = 5.0
_REWORDED_EVENT: Final = 60.0  # a message's figures may change all the time
_REPEATED_EVENT: Final = 600.0  # the API server drops an Event after an hour

_MOST_OBJECTIONS: Final = 3


@frozen
class Explanation:
    pod: Pod
    reason: Reason
    merits_event: bool


@define
class _Record:
    member: Member
    due: float
    announced: Reason | None = None
    announced_at: float = 0.0


def why_waiting(member: Member, nodes: Nodes) -> Reason | None:
    application = member.job.application
    if member.request is None or member.filtered is None or application is None:
        return member.obstacle
    reason = application.reason
    if reason is None or reason.code != reasons.NO_ROOM:
        return reason
    if member.node_set is not None:
        return Reason(reason.code, f"{NO_ARRANGEMENT}; on those chosen for them, {reason.message}")
    objections = nodes.objections(member.filtered)
    total = objections.total()
    del objections[None]
    if not objections:
        return reason
    counted = ", ".join(f"{n} {text}" for text, n in objections.most_common(_MOST_OBJECTIONS))
    return Reason(reason.code, f"{reason.message} (of {total} nodes: {counted})")


class Explainer:
    """Goes round the waiting pods. Those that have been told nothing yet come first."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._new: OrderedDict[str, _Record] = OrderedDict()
        self._seen: OrderedDict[str, _Record] = OrderedDict()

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
                if reason := why_waiting(member, self._nodes):
                    return Explanation(member.pod, reason, _announce(record, reason, now))
        return None


def _announce(record: _Record, reason: Reason, now: float) -> bool:
    earlier = record.announced
    if earlier is not None and earlier.code == reason.code:
        pause = _REPEATED_EVENT if earlier == reason else _REWORDED_EVENT
        if now < record.announced_at + pause:
            return False
    record.announced, record.announced_at = reason, now
    return True
