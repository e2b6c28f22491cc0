"""Disruption budgets, weighed for several evictions together. The API server asks one by one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from attrs import frozen

from capsched.runtime.kubernetes.decisions.matching import selects
from capsched.runtime.kubernetes.objects import Pod, PodDisruptionBudget, condition


@frozen
class Overdraft:
    """A budget that allows only the `affordable` ones of a plan's evictions, by UID."""

    budget: PodDisruptionBudget
    affordable: frozenset[str]

    def spares(self, pod: Pod) -> bool:
        return _draws_on(self.budget, pod) and pod.metadata.uid not in self.affordable

    def __str__(self) -> str:
        return f"the disruption budget {self.budget.key}"


@frozen
class Overlap:
    """The API server evicts no pod that two budgets cover, and calls that a failure of its own."""

    one: PodDisruptionBudget
    other: PodDisruptionBudget

    def spares(self, pod: Pod) -> bool:
        return covers(self.one, pod) and covers(self.other, pod)

    def __str__(self) -> str:
        return f"the disruption budgets {self.one.key} and {self.other.key}, which overlap"


def objections(
    victims: Sequence[Pod], budgets: Sequence[PodDisruptionBudget]
) -> Iterator[Overdraft | Overlap]:
    involved = [each for each in budgets if any(covers(each, pod) for pod in victims)]
    for overlap in (Overlap(*pair) for pair in combinations(involved, 2)):
        if any(map(overlap.spares, victims)):
            yield overlap
    for budget in involved:
        drawing = [pod.metadata.uid for pod in victims if _draws_on(budget, pod)]
        allowed = max(budget.status.disruptions_allowed, 0)
        if len(drawing) > allowed:
            yield Overdraft(budget, frozenset(drawing[:allowed]))


def covers(budget: PodDisruptionBudget, pod: Pod) -> bool:
    return (
        pod.metadata.namespace == budget.metadata.namespace
        and pod.status.phase != "Pending"
        and selects(budget.spec.selector, pod.metadata.labels)
    )


def _draws_on(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """A pod that is not ready goes for free only from a budget that is met and desires some."""
    is_met = 0 < budget.status.desired_healthy <= budget.status.current_healthy
    is_lenient = is_met or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    is_ready = condition(pod.status.conditions, "Ready").status == "True"
    return covers(budget, pod) and (is_ready or not is_lenient)
