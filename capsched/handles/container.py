"""A container's handle. One is made for each allocation, so this module is compiled."""

from __future__ import annotations

from typing import Any

from capsched.handles.handle import Handle
from capsched.model.application import Allocation
from capsched.model.resource import Resource


class Container(Handle):
    """Resources granted on one node. Two handles of one container are equal."""

    __slots__ = ("_allocation",)

    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation

    @property
    def id(self) -> int:
        """Unique within its scheduler."""
        return self._allocation.number

    @property
    def application(self) -> Any:
        """Its `Application`."""
        return self._allocation.app.handle

    @property
    def request(self) -> Any:
        """The `Request` that it answers; None for an AM, or one recovered without a request."""
        return self._allocation.ask.handle

    @property
    def node(self) -> str:
        return self._allocation.node.name

    @property
    def resource(self) -> Resource:
        """What was asked for, rounded up to the minimum allocation."""
        return self._allocation.ask.shape.resource

    @property
    def is_am(self) -> bool:
        return self._allocation.is_am

    @property
    def started(self) -> float:
        return self._allocation.started

    @property
    def running(self) -> bool:
        return self._allocation.running

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Container) and self._allocation is other._allocation

    def __hash__(self) -> int:
        return self._allocation.number

    def __repr__(self) -> str:
        owner = f"{'AM of ' if self.is_am else ''}{self._allocation.app.name}"
        return f"<Container {self.id}: {owner}, {self.resource} on {self.node}>"
