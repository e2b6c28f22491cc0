"""The broker's totals, worked out again from scratch and compared with the scheduler's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from capsched.runtime.executor.admission import POOL
from capsched.runtime.executor.broker import Broker
from capsched.runtime.executor.lines import Line, User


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
    owned: defaultdict[User, list[Line]] = defaultdict(list)
    for application, line in lines.by_application.items():
        owned[line.user].append(line)
        if line.request.pending != len(line.waiting):
            yield f"{line.request!r} stands for {len(line.waiting)} tickets"
        if (line in lines.asking) != bool(line.waiting):
            yield f"{application!r} is wrongly listed as asking or not"
        if not (line.waiting or application.running):
            yield f"{application!r} has no work"
    for name, user in lines.users.items():
        yield from (f"{name}: {fault}" for fault in _faults_of_user(user, owned[user]))


def _faults_of_user(user: User, lines: list[Line]) -> Iterator[str]:
    if (user.lines, user.backlog) != (len(lines), sum(len(line.waiting) for line in lines)):
        yield f"there are not {user.lines} lines with a backlog of {user.backlog}"
    asking = sorted((line for line in lines if line.waiting), key=lambda line: line.place)
    for group in user.asking.values():
        if group != [line for line in asking if line.group is group]:
            yield "the lines that ask are not in order"
    for queue, held in user.held.items():
        own = (line for line in lines if line.terms.queue == queue)
        if abs(held - sum(line.application.running * line.terms.share for line in own)) > 1e-6:
            yield f"the share of {queue} is not {held}"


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
