"""What a heartbeat that got nothing shows of the heartbeats to come."""

from __future__ import annotations

from typing import final

from capsched.model.application import Ask
from capsched.model.node import Partition
from capsched.model.state import State


@final
class Refusals(State):
    """Unless the walk minded which node it was, any other of the partition is refused as well.

    The exceptions are a node with room for one of `too_large`, and any node once one of `reserving`
    wants another reserved container.
    """

    def __init__(self) -> None:
        self.version = -1  # the cluster's, for as long as this holds
        self.partition: Partition | None = None
        self.minds_the_node = False
        self.too_large: list[Ask] = []
        self.reserving: list[Ask] = []

    def clear(self, partition: Partition) -> None:
        self.version, self.minds_the_node, self.partition = -1, False, partition
        if self.too_large or self.reserving:
            self.too_large, self.reserving = [], []
