"""The broker's totals, worked out again from scratch and compared with the scheduler's."""

from __future__ import annotations

from collections.abc import Iterator

from capsched.runtime.executor.admission import POOL
from capsched.runtime.executor.broker import Broker


def validate(broker: Broker) -> None:
    broker.show_all_demand()
    broker.scheduler.validate()
    faults = [*_faults_of_lines(broker), *_faults_of_slots(broker)]
    if faults:
        raise AssertionError("\n".join(faults))


def _faults_of_lines(broker: Broker) -> Iterator[str]:
    lines = broker.lines
    if set(lines.by_application) != set(broker.scheduler.applications):
        yield "the lines are not the scheduler's applications"
    for application, line in lines.by_application.items():
        if line.request.pending != len(line.waiting):
            yield f"{line.request!r} stands for {len(line.waiting)} tickets"
        if (line in lines.asking) != bool(line.waiting):
            yield f"{application!r} is wrongly listed as asking or not"
        if not (line.waiting or application.running):
            yield f"{application!r} has no work"
    for name, user in lines.users.items():
        if user.backlog != sum(len(line.waiting) for line in user.lines):
            yield f"the backlog of {name} is not {user.backlog}"


def _faults_of_slots(broker: Broker) -> Iterator[str]:
    if set(broker.slots) != set(broker.scheduler.node(POOL).containers):
        yield "the slots are not the scheduler's containers"
    gpus: list[int] = []
    for container, slot in broker.slots.items():
        gpus += slot.grant.gpus
        if slot.holder is None or broker.holders.get(slot.holder) is not slot:
            yield f"nobody holds {container!r}"
        if len(slot.grant.gpus) != slot.line.terms.gpus:
            yield f"{container!r} has GPUs {slot.grant.gpus}"
    if sorted(gpus) != sorted(broker.gpus.held):
        yield f"the slots have GPUs {sorted(gpus)}, but {sorted(broker.gpus.held)} are taken"
