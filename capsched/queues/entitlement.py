"""What version 1 of auto-creation remembers about a parent or a leaf, in one partition."""

from __future__ import annotations

from typing import final

from capsched.model.state import State


@final
class Entitlement(State):
    """Hadoop keeps these between refreshes, so they cannot be worked out from the settings."""

    def __init__(self) -> None:
        # Of a managed leaf
        self.entitled = False  # whether it has been given capacity
        self.follows_template = False  # and whether a refresh sizes it as if it had
        self.idle_maximum: float | None = None  # in percent, if not the template's

        # Of a managed parent
        self.template_parts = (0.0, 0.0)  # a leaf's capacity and maximum
        self.template_share = 0.0  # a leaf's share, when last worked out
        self.given_out = 0.0  # the shares that its leaves were entitled at

        # Of any queue above one
        self.weight_part = 0.0  # of its parent, when it last had a weight
