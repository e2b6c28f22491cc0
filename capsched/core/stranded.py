"""Room that is idle, on nodes where nothing that waits for it would fit."""

from __future__ import annotations

from capsched.core.engine import Engine
from capsched.model.node import WHOLE, Partition
from capsched.model.resource import Resource
from capsched.model.vector import ZERO, Vector


def stranded(engine: Engine, partition: Partition) -> Resource:
    waiting = {
        (ask.shape, ask.nodes): ask
        for app in (engine.lifecycle.apps if partition.shapes else ())
        for ask in app.asks
        if ask.partition is partition
    }
    for key, ask in list(waiting.items()):  # no packing would help one that fits no empty node
        if ask.nodes.next_with_room(WHOLE, ask.size, 0) is None:
            del waiting[key]
    calculator, needed, total = partition.calculator, Vector(), Vector()
    asks = list(waiting.values())
    for ask in asks:
        needed = needed.greatest(calculator.counted(ask.size))
    for node in partition.nodes() if asks else []:
        if not (node.schedulable and node.free.has_any()):
            continue
        idle = node.free.greatest(ZERO).only(needed)
        for ask in asks:
            if not idle.has_any():
                break
            if calculator.covers(node.free, ask.size) and node in ask.nodes.positions:
                idle = idle.minus(idle.only(ask.size))
        total.add(idle)
    return engine.cluster.catalog.resource(total)
