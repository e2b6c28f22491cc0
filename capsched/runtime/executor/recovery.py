"""A new broker in place of one that an exception, such as KeyboardInterrupt, left half changed.

Only two records are trusted, since each changes in one step: a ticket in `lines.by_ticket` waits,
whatever else says so, and any other in `holders` has its grant. The old broker is only read, so
this may be interrupted too.
"""

from __future__ import annotations

from collections import deque
from concurrent.futures import wait
from operator import attrgetter

from capsched.runtime.executor.admission import POOL
from capsched.runtime.executor.broker import Broker, Outbox
from capsched.runtime.executor.lines import Line


def recovered(old: Broker) -> Broker:
    new = Broker(old.scheduler.config, old.capacity, old.gpus.numbers, old.max_backlog)
    now = old.scheduler.now
    new.scheduler.advance(now)
    waiting = old.lines.by_ticket
    slots = {ticket: slot for ticket, slot in old.holders.items() if ticket not in waiting}
    lines = {*waiting.values(), *(slot.line for slot in slots.values())}
    twins = {line: _twin(line, new) for line in sorted(lines, key=attrgetter("number"))}
    for ticket, slot in slots.items():
        line, grant = twins[slot.line], slot.grant
        container = new.scheduler.recover_container(line.application, POOL, grant.resource)
        new.gpus.held.update(grant.gpus)
        grant.should_yield = False  # the new monitor asks again
        new.hold(ticket, new.add_slot(line, container, grant, now))
    withdrawn = wait(waiting, 0).done
    for ticket, line in waiting.items():
        if ticket not in withdrawn:
            new.lines.join(twins[line], ticket)
    new.waits.of = dict(old.waits.of)
    new.outbox = Outbox(
        deque(each for each in old.outbox.calls if each[0] not in waiting),
        [each for each in old.outbox.leases if each[0] not in waiting],
        [each for each in old.outbox.refused if each[0] not in waiting],
    )
    new.review_lines()
    return new


def _twin(line: Line, broker: Broker) -> Line:
    application = line.admitted.recover_in(broker.scheduler)
    return broker.lines.add(line.profile, line.terms, application.request(line.profile.resource, 0))
