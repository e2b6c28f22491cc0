"""Labels, selectors, topology and `placement`, drawn for the generated cases of every kind.

They come from a stream of their own, so a seed's other choices are the same without them.
"""

from __future__ import annotations

from random import Random

from tests.placement.whereabouts import RACK, Labels, Selector

enabled = True  # `--no-placement` clears it, to show whether a failure needs these choices
VALUES = {"model": ("a100", "h100", "t4"), "zone": ("east", "west")}
UNKNOWN_MODEL = "h1000"


def stream(name: object, chance: float = 0.5) -> Choices | None:
    """None for the cases that go without."""
    dice = Random(f"placement {name}")
    return Choices(dice) if enabled and dice.random() < chance else None


class Choices:
    """Each case favours some features, because faults need several of one kind to meet."""

    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self._selector_chance = dice.choice([0, 0.3, 0.7])
        self._topology_chance = dice.choice([0, 0.4, 0.9] if self._selector_chance else [0.4, 0.9])

    def chance(self, chance: float) -> bool:
        return self.dice.random() < chance

    def labels(self) -> Labels:
        return {key: self.dice.choice(VALUES[key][:2]) for key in VALUES if self.chance(0.88)}

    def rack(self) -> str:
        return self.dice.choice(["/r0", "/r1"])

    def selector(self) -> Selector | None:
        if not self.chance(self._selector_chance):
            return None
        if self.chance(0.05):
            return {"model": UNKNOWN_MODEL}
        dice = self.dice
        keys = dice.choice([["model"], ["model"], ["zone"], ["model", "zone"]])
        return {
            key: dice.sample(VALUES[key], 2) if self.chance(0.3) else dice.choice(VALUES[key][:2])
            for key in keys
        }

    def topology(self) -> dict[str, str]:
        """Options of a submission."""
        if not self.chance(self._topology_chance):
            return {}
        how = self.dice.choice(["together", "together", "prefer_together"])
        return {how: self.dice.choice([RACK, "zone"])}

    def confinement(self, labels: Labels) -> tuple[Selector | None, dict[str, str]]:
        """A selector, a topology or both, which a node with these labels can satisfy."""
        keys = self.dice.choice([[], [], ["model"], ["zone"]])
        selector = {key: labels[key] for key in keys if key in labels} or None
        together = {"together": self.dice.choice([RACK, "zone"] if "zone" in labels else [RACK])}
        return selector, {} if selector and self.chance(0.7) else together

    def placements(self, queues: list[str]) -> dict[str, str]:
        """Settings, for the cluster and for some of the queues with these paths."""
        keys = ["placement"] * self.chance(0.8)
        keys += [f"{path}.placement" for path in queues if self.chance(0.2)]
        return {key: self.dice.choice(["pack", "spread"]) for key in keys}
