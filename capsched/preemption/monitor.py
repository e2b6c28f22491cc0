"""The monitor: plan, warn, wait out the grace period, then take what was not given back."""

from __future__ import annotations

import math
from typing import final

from capsched.allocation.ledger import Ledger
from capsched.allocation.reservation import CLAIM, VICTIMS, Plan, Reservation, Reserve
from capsched.config.schema import Preemption
from capsched.model.application import Allocation, Ask, containers_on
from capsched.model.forking import fork
from capsched.model.java import float32
from capsched.model.state import State
from capsched.preemption.proportional.policy import ProportionalRound
from capsched.preemption.proportional.selection import Selection
from capsched.preemption.protection import Protection
from capsched.preemption.reclaim.planner import Claim, ReclaimRound
from capsched.preemption.verdict import Verdict
from capsched.queues.tree import QueueTree

Verdicts = dict[Allocation, Verdict]


@final
class Monitor(State):
    """Rounds fall on multiples of the interval. One that could find nothing new is skipped."""

    def __init__(self, tree: QueueTree, ledger: Ledger) -> None:
        self._tree = tree
        self._cluster = tree.cluster
        self._ledger = ledger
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

    def close_round(self) -> None:
        """What changes from here on is for a later round, even if one falls on this instant."""
        self._last_round = self._cluster.now

    def _may_have_work(self, settings: Preemption) -> bool:
        if self.warnings or self._claims:
            return True
        roots = self._tree.root.usages
        if settings.policy == "proportional":  # it also takes back what is over a maximum
            return any(not root.used.is_zero() for root in roots)
        return any(root.ready.items for root in roots)

    def preview(self, supposing: Preemption | None = None) -> list[tuple[Allocation, Verdict]]:
        """Hadoop's round refreshes cached user limits, so that one is run on a fork."""
        settings, nodes = supposing or self._settings, self._cluster.nodes
        if settings is None or settings.policy != "proportional":
            return [] if settings is None else self._wanted_back(settings)
        wanted = fork(self)._wanted_back(settings)
        names = {container.node.name for container, _ in wanted}
        own = {each.number: each for name in names for each in containers_on(nodes[name])}
        return [(own[container.number], verdict) for container, verdict in wanted]

    def _wanted_back(self, settings: Preemption) -> list[tuple[Allocation, Verdict]]:
        protection = Protection(self._cluster.now)
        claims = self._plan_claims(settings, protection)
        verdicts = self._select(settings, protection, claims).chosen
        verdicts.update(self._verdicts_of(claims, settings))
        return [(c, self._as_warned(c, verdicts[c])) for c in verdicts if c.running]

    def run(self) -> list[Allocation]:
        """One round. Returns the containers that it took."""
        settings, cluster = self._settings, self._cluster
        if settings is None:
            return []
        self._last_round, self._wake_at = cluster.now, math.inf
        if settings.observe_only:
            self._observe(settings)
            self._planned_at = cluster.version
            return []
        for container in list(self.warnings):
            if not container.running and container.node.reserved_container is not container:
                del self.warnings[container]
        protection = Protection(cluster.now)
        self._set_claims(self._plan_claims(settings, protection))
        claimed = self._verdicts_of(self._claims, settings)
        selection = self._select(settings, protection, self._claims)
        verdicts = selection.chosen | claimed
        self._planned_at, self._wake_at = cluster.version, min(self._wake_at, protection.ends_at)

        # Hadoop takes only what it warned of in an earlier round.
        due = [c for c in verdicts if c in self.warnings and c not in claimed]
        self._warn(verdicts)
        due = [c for c in due if self.warnings[c].deadline <= cluster.now] + self._due_for_claims()
        for reserved in selection.reservations:
            if reserved.node.reserved_container is reserved:
                self._ledger.unreserve(reserved)
        taken = self._take(due)
        self._let_lapse(verdicts, claimed, settings)
        return taken

    def _select(
        self, settings: Preemption, protection: Protection, claims: list[Claim]
    ) -> Selection:
        """What Hadoop's policy wants back, for the demand that no claim serves."""
        budget = self._cluster.total.scaled(float32(settings.total_preemption_per_round))
        selection = Selection(self._cluster, budget, protection)
        if settings.policy == "proportional":
            selection.claimants = {claim.app for claim in claims if claim.victims}
            ProportionalRound(self._tree, settings, selection).select()
        return selection

    def _plan_claims(self, settings: Preemption, protection: Protection) -> list[Claim]:
        """Under the proportional policy too, gangs and choosy applications are served by claims."""
        if settings.policy == "proportional" and not self._ledger.constrained:
            return []
        if not any(root.ready.items for root in self._tree.root.usages):
            return []
        standing = [c for c in self._claims if c.reservation in self._ledger.reservations.all]
        return ReclaimRound(self._ledger, settings, protection).plan(self._tree.roots(), standing)

    def _set_claims(self, claims: list[Claim]) -> None:
        """Reserve for each, except those that ordinary scheduling is about to start anyway."""
        renewed = {claim.reservation for claim in claims}
        for claim in self._claims:
            if claim.reservation is not None and claim.reservation not in renewed:
                self._ledger.reservations.drop(claim.reservation)
        unplaced, self._unplaced = self._unplaced, set()
        self._claims = []
        for claim in claims:
            ask = claim.members[0][0]
            if claim.needs_others or ask in unplaced:
                self._reserve(claim)
            else:
                self._unplaced.add(ask)
                self._wake_at = self._cluster.now

    def _reserve(self, claim: Claim) -> None:
        plan = Plan(claim.placement, [], math.inf)
        self._claims.append(claim)
        if claim.reservation is None:
            claim.reservation = Reservation(claim.members, VICTIMS, CLAIM, False)
            self._ledger.commit(Reserve(claim.reservation, plan))
        elif claim.reservation.placement != claim.placement:
            self._ledger.keep(claim.reservation, plan)
            self._cluster.version += 1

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

    def _let_lapse(self, verdicts: Verdicts, claimed: Verdicts, settings: Preemption) -> None:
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

    def _observe(self, settings: Preemption) -> None:
        verdicts = dict(self._wanted_back(settings))
        for container, verdict in verdicts.items():
            if container not in self._observed:
                self._cluster.record("observed", container.app, container, verdict)
        self._observed = verdicts
