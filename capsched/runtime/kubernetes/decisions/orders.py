"""What the planner wants done."""

from __future__ import annotations

from attrs import frozen

from capsched.runtime.kubernetes.decisions.storage import Promise
from capsched.runtime.kubernetes.objects import Pod


@frozen
class Bind:
    """Bind all of these, or if it can be foreseen that one will fail, none."""

    placements: tuple[tuple[Pod, str], ...]
    queue: str
    volumes: tuple[Promise, ...] = ()  # to be bound first


@frozen
class Evict:
    """Evict all of these, each with why, or if it can be foreseen that one will stay, none."""

    victims: tuple[tuple[Pod, str], ...]


Order = Bind | Evict
