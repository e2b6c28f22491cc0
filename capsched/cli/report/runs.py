"""A simulation with all that a report notes while it runs."""

from __future__ import annotations

from collections import defaultdict

from capsched.model.resource import from_units
from capsched.simulation.evictions import Evictions
from capsched.simulation.meters import Level
from capsched.simulation.observer import Account, Observer
from capsched.simulation.trends import Trends

Place = tuple[str, str]  # a queue's path, and a partition


class Run:
    """Make it before the simulation starts. Its queues are from `file` and `overrides`."""

    def __init__(self, observer: Observer, file: str, overrides: dict[str, str]) -> None:
        self.observer = observer
        self.simulation = observer.simulation
        self.trends = Trends(observer)
        self.evictions = Evictions(self.simulation)
        self.origin = " ".join(
            [file, *(f"--set {key}={value}" for key, value in overrides.items())]
        )

    def accounts_below(self) -> dict[Place, list[Account]]:
        """For each queue in which anything ran or waited, its own account or its leaves'."""
        below = defaultdict(list)
        for account in self.observer.accounts.values():
            path = account.queue
            while path:
                below[path, account.partition].append(account)
                path = path.rpartition(".")[0]
        return dict(below)


def levels_of(accounts: list[Account], resource: str) -> list[Level]:
    return [account.used[resource] for account in accounts if resource in account.used]


def per_unit(resource: str) -> float:
    """A level's unit as part of a `Resource`'s: levels count millicores."""
    return from_units({resource: 1})[resource]
