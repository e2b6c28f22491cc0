"""The size of a container."""

from __future__ import annotations

from typing import final

from capsched.model.resource import Resource
from capsched.model.vector import Vector


@final
class Shape:
    """A container size after rounding. Requests for the same size share one."""

    __slots__ = ("asked", "resource", "size")

    def __init__(self, asked: Vector, size: Vector, resource: Resource) -> None:
        self.asked = asked
        self.size = size
        self.resource = resource
