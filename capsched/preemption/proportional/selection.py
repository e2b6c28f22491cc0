"""The containers that one round has chosen, within the round's budget."""

from __future__ import annotations

from typing import final

from capsched.model.application import Allocation, App
from capsched.model.calculators import DominantCalculator
from capsched.model.cluster import Cluster
from capsched.model.java import bucket
from capsched.model.node import Partition
from capsched.model.vector import ZERO, Vector, from_values
from capsched.preemption.protection import Protection
from capsched.preemption.verdict import Verdict

Wanted = dict[Partition, Vector]  # what is still to be obtained from one leaf


def least_important_first(app: App) -> list[Allocation]:
    """Later requests first, and within one the newest container."""
    containers = list(app.containers)
    containers.reverse()
    for index in range(1, len(containers)):
        if _importance_differs(containers[index - 1], containers[index]):
            return sorted(containers, key=_age, reverse=True)
    return containers


def _importance_differs(earlier: Allocation, later: Allocation) -> bool:
    if earlier.ask is later.ask:
        return earlier.number < later.number
    return not later.ask.precedes(earlier.ask)


def _age(container: Allocation) -> tuple[int, int, int]:
    return container.ask.priority, container.ask.number, container.number


def reservations_in_hash_order(app: App) -> list[Allocation]:
    return sorted(
        app.reserved_containers,
        key=lambda r: (
            r.ask.priority,
            r.ask.number,
            bucket(r.node.java_hash, r.ask.most_reserved),
        ),
    )


@final
class Selection:
    def __init__(self, cluster: Cluster, budget: Vector, protection: Protection) -> None:
        self._cluster = cluster
        self._calculator = cluster.calculator
        self._protection = protection
        self.budget = budget
        self.claimants: set[App] = set()  # for whom reclaim makes room already
        self.chosen: dict[Allocation, Verdict] = {}
        self.reservations: list[Allocation] = []  # dropped at once, without a warning
        self._members_chosen: dict[App, int] = {}

    def serves(self, app: App) -> bool:
        """Whether its demand counts. A gang's minimum or a choosy request is a claim instead."""
        return app.missing_members <= 0 and not app.is_choosy and app not in self.claimants

    def is_surplus(self, container: Allocation) -> bool:
        """Whether its gang, if it has one, stays whole without it."""
        app = container.app
        if app.min_member == 0 or not container.running:
            return True
        left = app.running - self._members_chosen.get(app, 0)
        return left == 0 if container.is_am else left + app.members_done > app.min_member

    def take(
        self, container: Allocation, wanted: Wanted, verdict: Verdict, conservative: bool
    ) -> bool:
        """Choose it if that brings the leaf closer to what is wanted of it."""
        partition, calculator = container.node.partition, self._calculator
        amount = wanted.get(partition)
        if (
            amount is None
            or self._protection.covers(container)
            or not calculator.fits(container.size, self.budget)
        ):
            return False
        if container in self.chosen:
            return False
        amount = wanted[partition] = self._zeros_as_satisfied(amount)
        after = amount.minus(container.size)
        if conservative:
            helps = self.has_all(amount)
        else:
            total = self._cluster.total
            helps = calculator.compare(total, after.greatest(ZERO), amount.greatest(ZERO)) < 0
        if helps:
            self._add(container, wanted, verdict)
        return helps

    def _add(self, container: Allocation, wanted: Wanted, verdict: Verdict) -> None:
        self.chosen[container] = verdict
        self.budget = self.budget.minus(container.size)
        app, partition = container.app, container.node.partition
        if app.min_member and container.running and not container.is_am:
            self._members_chosen[app] = self._members_chosen.get(app, 0) + 1
        if partition in wanted:
            wanted[partition] = wanted[partition].minus(container.size)
            if self._calculator.compare(self._cluster.total, wanted[partition], ZERO) <= 0:
                del wanted[partition]

    def has_all(self, amount: Vector) -> bool:
        """Whether every resource that counts is above zero."""
        if not isinstance(self._calculator, DominantCalculator):
            return amount.memory > 0
        return min(amount.values(self._cluster.catalog.width)) > 0

    def _zeros_as_satisfied(self, amount: Vector) -> Vector:
        width = self._cluster.catalog.width
        if width == 2 and amount.memory != 0 and amount.vcores != 0:
            return amount
        return from_values([value or -1 for value in amount.values(width)])
