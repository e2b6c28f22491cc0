"""Containers that use given resource-seconds, in sizes that the scheduler does not round up.

Amounts are in the configuration's units: MB, millicores and counts.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

from attrs import frozen

from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import Resource, from_units


@frozen
class Sizes:
    """A container has whole `steps` of each resource, and no more than `largest`."""

    steps: Mapping[str, int]
    largest: Mapping[str, int]

    def step(self, name: str) -> int:
        return self.steps.get(name) or (1000 if name == VCORES else 1)

    def most_steps(self, name: str) -> int:
        return max(1, self.largest.get(name, 0) // self.step(name))

    def nearest(self, amounts: Mapping[str, float]) -> dict[str, int]:
        return {
            name: self.step(name)
            * min(
                max(round(amount / self.step(name)), name in (MEMORY, VCORES)),
                self.most_steps(name),
            )
            for name, amount in amounts.items()
        }

    def most_seconds(self, work: Mapping[str, float]) -> float:
        """Container-seconds, if containers are as small as they can be with some of everything."""
        return min(seconds / self.step(name) for name, seconds in work.items())

    def divide(
        self, work: Mapping[str, float], memory: float | None = None
    ) -> Iterator[tuple[Resource, float]]:
        """Sizes, with the container-seconds of each. They have about `memory`, or else are small.

        A mean of 2.25 steps is 3 steps for a quarter of the time and 2 for the rest. Each resource
        has its larger amount first, so n resources make at most n + 1 sizes.
        """
        steps = {name: seconds / self.step(name) for name, seconds in work.items()}
        total = self.most_seconds(work)
        if memory:
            total = min(total, work[MEMORY] / memory)
        total = max(total, *(each / self.most_steps(name) for name, each in steps.items()))
        means = {name: round(each / total, 3) for name, each in steps.items()}
        for begin, end in pairwise(
            sorted({0, 1, *(round(mean % 1, 3) for mean in means.values())})
        ):
            middle = (begin + end) / 2
            size = {
                name: math.ceil(mean - middle) * self.step(name) for name, mean in means.items()
            }
            yield from_units(size), (end - begin) * total
