"""The amounts that Volcano's admission webhook takes.

In each queue, guarantee <= deserved <= capability. Below any parent but root, the children's
guarantees and deserved amounts add up to at most the parent's, and no capability exceeds an
ancestor's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from attrs import define

MAX_DEPTH: Final = 5  # the default of the webhook's --max-queue-depth

Loss = tuple[str, str, str, str]  # a code, the setting, a message with {} for queues, and a path


@define
class QueueSpec:
    path: str
    deserved: dict[str, int]
    capability: dict[str, int]
    guarantee: dict[str, int]
    children: Sequence[QueueSpec]


def make_admissible(queue: QueueSpec, ceiling: Mapping[str, int]) -> Iterator[Loss]:
    """Change as little as will do. It yields where that alters a meaning, or is not enough."""
    for name in queue.capability.keys() & ceiling.keys():
        queue.capability[name] = min(queue.capability[name], ceiling[name])
    limits = {name: most for name, most in queue.capability.items() if most}  # as Volcano has it
    for child in queue.children:
        yield from make_admissible(child, {**ceiling, **limits})
    guaranteed, deserved = Counter[str](), Counter[str]()
    for child in queue.children:
        guaranteed.update(child.guarantee)
        deserved.update(child.deserved)
    for key, amounts, least, what in (
        ("guarantee", queue.guarantee, +guaranteed, "its children's guarantees"),
        ("capacity", queue.deserved, queue.guarantee, "its guarantee"),
        ("capacity", queue.deserved, +deserved, "what its children deserve"),
    ):
        if short := {name: each for name, each in least.items() if amounts.get(name, -1) < each}:
            amounts.update(short)
            if amounts is queue.deserved:  # a parent keeps its children's guarantees in any case
                message = f"the deserved amount of {{}} is raised to {what}, as Volcano demands"
                yield "approximated", key, message, queue.path
    if any(queue.deserved.get(name, 0) > most for name, most in queue.capability.items()):
        message = "Volcano refuses {}: deserved is above the capability, or above an ancestor's"
        yield "refused", "capacity", message, queue.path
    if queue.path.count(".") > MAX_DEPTH:
        message = f"Volcano refuses {{}}, more than {MAX_DEPTH} levels below root, unless its "
        yield "refused", "capacity", message + "webhook has a higher --max-queue-depth", queue.path
