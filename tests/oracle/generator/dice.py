"""The generator's only source of randomness."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class Dice(random.Random):
    """A seeded random source, with the draws that the generator keeps making."""

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def between(self, spans: Mapping[tuple[int, int], float]) -> int:
        """A whole number from one of several weighted spans."""
        return self.randint(*self.weighted(spans))

    def some(self, options: Iterable[T], fewest: int, most: int) -> list[T]:
        """Distinct options, or all of them where there are too few."""
        pool = list(options)
        return self.sample(pool, min(len(pool), self.randint(fewest, most)))

    def split(self, total: int, parts: int) -> list[int]:
        """Positive whole numbers that add up to `total`."""
        cuts = [0, *sorted(self.sample(range(1, total), parts - 1)), total]
        return [high - low for low, high in itertools.pairwise(cuts)]
