"""The engine's warnings, gathered into one order for each claim. It never takes a pod itself."""

from __future__ import annotations

import logging

from capsched.handles import Container, Event, Eviction
from capsched.runtime.kubernetes.decisions.accounting import Accounting
from capsched.runtime.kubernetes.decisions.jobs import Member
from capsched.scheduler import CapacityScheduler

logger = logging.getLogger(__name__)

Victims = dict[Member, str]  # with why


class Reclaim:
    def __init__(self, scheduler: CapacityScheduler, accounting: Accounting) -> None:
        self._scheduler = scheduler
        self._accounting = accounting
        self._warned: set[Container] = set()
        self._news: list[Eviction] = []  # the warnings since the last look
        scheduler.subscribe(self._note)

    def _note(self, event: Event) -> None:
        if event.container is None:
            return
        if event.kind == "warned" and event.eviction is not None:
            self._warned.add(event.container)
            self._news.append(event.eviction)
        elif event.kind in ("reprieved", "released"):
            self._warned.discard(event.container)
        elif event.kind == "observed" and event.eviction is not None:
            pod, eviction = self._accounting.owner(event.container).pod, event.eviction
            logger.info("would evict %s for %s: %s", pod.key, eviction.claimant, eviction.why)

    def claims(self) -> dict[str, Victims]:
        """The victims that are yet to be evicted, by claimant."""
        evictions, self._news = self._news, []
        idle = {each for each in self._warned if not self._accounting.owner(each).is_being_evicted}
        if idle != {eviction.container for eviction in evictions}:
            # An older warning may have outlived its plan, as after a refusal.
            evictions = self._scheduler.plan_preemption()
        plans: dict[str, dict[Container, str]] = {}
        for eviction in evictions:
            why = f"to make room for {eviction.claimant}: {eviction.why}"
            plans.setdefault(eviction.claimant, {})[eviction.container] = why
        return {
            claimant: {self._accounting.owner(container): why for container, why in plan.items()}
            for claimant, plan in plans.items()
            if idle.issuperset(plan)
        }
