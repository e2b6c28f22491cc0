"""Past use in the caller's units: MB-seconds, core-seconds, and unit-seconds of the rest."""

from __future__ import annotations

from collections.abc import Mapping

from capsched import arguments
from capsched.model.errors import InvalidCall
from capsched.model.quantity import VCORES
from capsched.model.resource import Resource
from capsched.queues.past_use import PastUse
from capsched.queues.queue import Queue
from capsched.queues.tree import QueueTree


def read(queue: Queue) -> dict[str, dict[str, float]]:
    counted, names = _counted(queue), queue.cluster.catalog.names
    return {
        who: {
            name: seconds * _unit(queue, name)
            for name, seconds in zip(names, counted.seconds(who), strict=True)
            if seconds > 0.0
        }
        for who in sorted(counted.names())
    }


def write(tree: QueueTree, queue: Queue, use: object) -> None:
    counted = _counted(queue)
    if not isinstance(use, Mapping) or not all(isinstance(each, Mapping) for each in use.values()):
        raise InvalidCall(f'use must be like {{"ann": {{"vcores": 3600}}}}, not {use!r}')
    for who in use if not queue.is_leaf else ():
        if isinstance(who, str) and "." in who:
            raise InvalidCall(f"name a child of {queue.path} without its path, not as {who}")
    checked = {
        arguments.text("a user or child", who): {
            _resource_name(name): arguments.seconds(f"the past use of {who}", seconds, 0.0)
            for name, seconds in amounts.items()
        }
        for who, amounts in use.items()
    }
    for who, amounts in checked.items():
        tree.learn_types(Resource(dict.fromkeys(amounts, 1)))
        names = queue.cluster.catalog.names
        counted.set_seconds(who, [amounts.get(name, 0.0) / _unit(queue, name) for name in names])
    queue.cluster.version += 1


def _resource_name(name: object) -> str:
    return next(
        key for key, amount in Resource({arguments.text("a resource", name): 1}).items() if amount
    )


def _counted(queue: Queue) -> PastUse:
    if queue.past_use is None:
        raise InvalidCall(f"{queue.path} counts no past use: its ordering-policy is not fair-share")
    return queue.past_use


def _unit(queue: Queue, name: str) -> float:
    return queue.cluster.catalog.millicores_per_unit / 1000 if name == VCORES else 1.0
