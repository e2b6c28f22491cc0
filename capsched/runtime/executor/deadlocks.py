"""Calls that wait for their own executor's tickets, and the waits among them that cannot end.

A call keeps its slot while it waits, and so do the leases that it has taken. Any other holder is
taken to finish some day.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping

from capsched.runtime.executor.admission import Admission
from capsched.runtime.executor.lines import Line, Slot
from capsched.runtime.executor.tickets import Claim, Ticket


class Waits:
    def __init__(self) -> None:
        self.of: dict[Ticket, Ticket] = {}  # what each call waits for, the latest wait last

    def add(self, call: Ticket, awaited: Ticket) -> bool:
        """False if `call` would wait for itself, directly or through other calls."""
        link: Ticket | None = awaited
        while link is not None and not link.done():
            if link is call:
                return False
            link = self.of.get(link)
        self.of.pop(call, None)
        self.of[call] = awaited
        return True

    def hopeless(
        self, waiting: Mapping[Ticket, Line], holders: Mapping[Ticket, Slot], admission: Admission
    ) -> Ticket | None:
        """A ticket that a call waits for, and that cannot be granted while the calls wait."""
        stuck = self.of = {call: awaited for call, awaited in self.of.items() if not awaited.done()}
        while stuck:
            kept = _kept_by(stuck, holders)
            held = frozenset(Counter(slot.line.admitted for slot in kept).items())
            may_change = len(kept) < len(holders)  # else the last decision is the last for good
            still = {
                call: awaited
                for call, awaited in stuck.items()
                if awaited in stuck
                or (
                    awaited in waiting
                    and not (may_change and admission.fits_beside(held, waiting[awaited].admitted))
                )
            }
            if len(still) == len(stuck):
                return next(awaited for awaited in reversed(stuck.values()) if awaited in waiting)
            stuck = still
        return None


def _kept_by(calls: Collection[Ticket], holders: Mapping[Ticket, Slot]) -> list[Slot]:
    return [
        slot
        for holder, slot in holders.items()
        if (holder.taken_by if isinstance(holder, Claim) else holder) in calls
    ]
