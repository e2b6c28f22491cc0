"""The monitor: plan, warn, wait out the grace period, then take what was not given back."""

from __future__ import annotations

import math
from typing import final

from capsched.allocation.gangs import Gangs
from capsched.allocation.holds import Hold
from capsched.allocation.ledger import Ledger
from capsched.config.schema import Preemption
from capsched.model.application import Allocation, Ask
from capsched.preemption.proportional.policy import ProportionalRound
from capsched.preemption.reclaim.planner import Claim, ReclaimRound
from capsched.preemption.verdict import Verdict
from capsched.queues.tree import QueueTree

Verdicts = dict[Allocation, Verdict]


@final
class Monitor:
    """Rounds fall on multiples of the interval. One that could find nothing new is skipped."""

    def __init__(self, tree: QueueTree, ledger: Ledger, gangs: Gangs) -> None:
        self._tree = tree
        self._cluster = tree.cluster
        self._ledger = ledger
        self._gangs = gangs
        self._settings = tree.config.preemption
        self.warnings: Verdicts = {}
        self._claims: list[Claim] = []
        self._unplaced: set[Ask] = set()  # had room in the last round, and still did not start
        self._observed: Verdicts = {}
        self._last_round = -math.inf
        self._planned_at = -1  # the cluster's version
        self._wake_at = math.inf

    def reconfigured(self) -> None:
        settings = self._settings = self._tree.config.preemption
        if settings is None or settings.observe_only:
            self._set_claims([])
            self._withdraw(list(self.warnings))

    def protect(self, container: Allocation, protected: bool) -> None:
        container.protected = protected
        self._cluster.version += 1

    def expect_release(self, container: Allocation) -> None:
        self._ledger.leaving[container] = None
        self.warnings.pop(container, None)
        self._cluster.version += 1

    def next_round(self) -> float | None:
        settings, cluster = self._settings, self._cluster
        if settings is None:
            return None
        due = self._wake_at
        if self._planned_at != cluster.version and self._may_have_work(settings):
            due = cluster.now
        if math.isinf(due):
            return None
        interval = max(settings.interval, 0.001)
        tick = math.ceil(max(due, cluster.now) / interval - 1e-9)
        if tick * interval <= self._last_round + 1e-9:
            tick = math.floor(self._last_round / interval + 1e-9) + 1
        return max(tick * interval, due, cluster.now)

    def _may_have_work(self, settings: Preemption) -> bool:
        if self.warnings or self._claims:
            return True
        roots = self._tree.root.usages
        if settings.policy == "proportional":  # it also takes back what is over a maximum
            return any(not root.used.is_zero() for root in roots)
        return any(root.ready.items for root in roots)

    def preview(self) -> list[tuple[Allocation, Verdict]]:
        settings = self._settings
        if settings is None:
            return []
        verdicts = self._verdicts_of(self._plan_claims(settings), settings)
        if settings.policy == "proportional":
            verdicts = ProportionalRound(self._tree, settings, False).select().chosen | verdicts
        return [(c, self._as_warned(c, verdicts[c])) for c in verdicts if c.running]

    def run(self) -> list[Allocation]:
        """One round. Returns the containers that it took."""
        settings, cluster = self._settings, self._cluster
        if settings is None:
            return []
        self._last_round, self._wake_at = cluster.now, math.inf
        if settings.observe_only:
            self._observe()
            self._planned_at = cluster.version
            return []
        for container in list(self.warnings):
            if not container.running and container.node.reserved_container is not container:
                del self.warnings[container]
        self._set_claims(self._plan_claims(settings))
        verdicts = self._verdicts_of(self._claims, settings)
        claimed = set(verdicts)
        reservations: list[Allocation] = []
        if settings.policy == "proportional":
            selection = ProportionalRound(self._tree, settings, True).select()
            verdicts, reservations = selection.chosen | verdicts, selection.reservations
        self._planned_at = cluster.version

        # Hadoop takes only what it warned of in an earlier round.
        due = [c for c in verdicts if c in self.warnings and c not in claimed]
        self._warn(verdicts)
        due = [c for c in due if self.warnings[c].deadline <= cluster.now] + self._due_for_claims()
        for reservation in reservations:
            if reservation.node.reserved_container is reservation:
                self._ledger.unreserve(reservation)
        taken = self._take(due)
        self._let_lapse(verdicts, claimed, settings)
        return taken

    def _plan_claims(self, settings: Preemption) -> list[Claim]:
        """Under the proportional policy too, a gang's minimum is a claim."""
        roots, gangs_only = self._tree.root.usages, settings.policy == "proportional"
        if not any(root.ready.items for root in roots) or (gangs_only and not self._gangs.seen):
            return []
        standing = [c for c in self._claims if c.hold is not None and not c.hold.started]
        return ReclaimRound(roots, self._ledger, self._gangs, settings, gangs_only).plan(standing)

    def _set_claims(self, claims: list[Claim]) -> None:
        """Hold room for each, except those that ordinary scheduling is about to start anyway."""
        for claim in self._claims:
            if claim.hold is not None:
                self._gangs.holds.remove(claim.hold)
        if self._claims:
            self._cluster.version += 1
        unplaced, self._unplaced = self._unplaced, set()
        self._claims = []
        for claim in claims:
            ask = claim.members[0][0]
            if claim.needs_others or ask in unplaced:
                claim.hold = Hold(claim.app, claim.members, claim.placement, True)
                self._gangs.holds.add(claim.hold)
                self._claims.append(claim)
                self._cluster.version += 1
            else:
                self._unplaced.add(ask)
                self._wake_at = self._cluster.now

    def _verdicts_of(self, claims: list[Claim], settings: Preemption) -> Verdicts:
        return {
            container: Verdict(claim.app.name, why, self._cluster.now, settings.grace_period)
            for claim in claims
            for container, why in claim.victims.items()
        }

    def _as_warned(self, container: Allocation, verdict: Verdict) -> Verdict:
        earlier = self.warnings.get(container)
        return verdict if earlier is None else verdict.since(earlier.issued)

    def _warn(self, verdicts: Verdicts) -> None:
        for container, verdict in verdicts.items():
            if container.running and container not in self.warnings:
                self._cluster.record("warned", container.app, container, verdict)
            self.warnings[container] = self._as_warned(container, verdict)

    def _due_for_claims(self) -> list[Allocation]:
        """A claim's victims go together, and not before those of a claim that it may count on."""
        due: list[Allocation] = []
        for claim in self._claims:
            if any(self.warnings[c].deadline > self._cluster.now for c in claim.victims):
                break
            due += claim.victims
        return due

    def _take(self, containers: list[Allocation]) -> list[Allocation]:
        taken: list[Allocation] = []
        for container in containers:
            verdict = self.warnings.pop(container)
            if container.running:
                taken += self._ledger.take_away(container, "preempted", verdict)
            elif container.node.reserved_container is container:
                self._ledger.unreserve(container)
        return taken

    def _let_lapse(
        self, verdicts: Verdicts, claimed: set[Allocation], settings: Preemption
    ) -> None:
        """Reclaim withdraws a warning at once. Hadoop keeps one for twice the grace period."""
        now, lapsed = self._cluster.now, []
        for container, verdict in self.warnings.items():
            lapses_at = math.inf if container in claimed else -math.inf
            if settings.policy == "proportional" and container not in claimed:
                lapses_at = verdict.issued + 2 * settings.grace_period
            if lapses_at < now:
                lapsed.append(container)
            elif container not in verdicts:
                self._wake_at = min(self._wake_at, lapses_at)
            elif container in claimed and verdict.deadline <= now:
                continue  # it goes with a later one
            elif verdict.deadline <= lapses_at + settings.interval:
                self._wake_at = min(self._wake_at, verdict.deadline)
        self._withdraw(lapsed)

    def _withdraw(self, containers: list[Allocation]) -> None:
        for container in containers:
            verdict = self.warnings.pop(container)
            if container.running:
                self._cluster.record("reprieved", container.app, container, verdict)

    def _observe(self) -> None:
        verdicts = dict(self.preview())
        for container, verdict in verdicts.items():
            if container not in self._observed:
                self._cluster.record("observed", container.app, container, verdict)
        self._observed = verdicts
