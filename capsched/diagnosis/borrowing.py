"""Who has borrowed the room that an application waits for, and what would bring it back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from attrs import evolve

from capsched.config import settings
from capsched.config.schema import Preemption, SchedulerConfig
from capsched.config.settings import Setting
from capsched.diagnosis import edits
from capsched.diagnosis.edits import MOST_RIVALS, Adjustment, Edit, Value, of_field, switch
from capsched.diagnosis.limits import Wait
from capsched.queues.queue import Queue, QueueUsage


def borrowers(wait: Wait) -> list[QueueUsage]:
    """The other leaves that use more than their capacity, by the most first."""
    index, calculator = wait.usage.partition.index, wait.usage.calculator
    total = wait.usage.partition.total
    others = [leaf.usages[index] for leaf in wait.engine.tree.leaves() if leaf is not wait.leaf]
    over = [each for each in others if calculator.compare(total, each.used, each.capacity) > 0]
    return sorted(over, key=lambda q: -calculator.dominant_share(total, q.used.minus(q.capacity)))


def preemption_adjustments(wait: Wait) -> Iterator[Adjustment]:
    monitor = _Monitor(wait.engine.tree.config)
    enable = monitor.enabled()
    if _has_lower_priorities(wait):
        field = "by_priority" if monitor.now.policy == "reclaim" else "intra_queue"
        yield switch(*enable, *monitor.switched(field, True), *priority_uncut(wait))
    rivals = borrowers(wait)[:MOST_RIVALS]
    if rivals:
        stages = [stage for stage in (enable, *monitor.balanced()) if stage]
        yield Adjustment(len(stages), stages.__getitem__)
    for rival in rivals:
        if exposed := list(_exposed(rival.queue)):
            yield switch(*enable, *exposed)


class _Monitor:
    """Edits of the preemption settings."""

    def __init__(self, config: SchedulerConfig) -> None:
        self._config = config
        self.now = config.preemption or Preemption(config.conventions.preemption_policy)

    def _edit(self, setting: Setting[Any], value: Value, **fields: Any) -> Edit:
        def apply(config: SchedulerConfig) -> SchedulerConfig:
            return evolve(config, preemption=evolve(config.preemption or self.now, **fields))

        return Edit(("",), setting, value, apply, bound="")

    def switched(self, field: str, value: bool) -> list[Edit]:
        if getattr(self.now, field) == value:
            return []
        return [self._edit(settings.PREEMPTION[field], value, **{field: value})]

    def enabled(self) -> list[Edit]:
        if self._config.preemption is not None:
            return self.switched("observe_only", False)
        if edits.syntax_of(self._config) == "xml":
            return [self._edit(settings.MONITORS_ENABLED, True)]
        return [self._edit(settings.PREEMPTION_POLICY, self.now.policy)]

    def balanced(self) -> Iterator[list[Edit]]:
        """Further and further steps to have Hadoop's policy even out what queues borrow."""
        now, balance = self.now, self.switched("balance_after_satisfied", True)
        if now.policy != "proportional":
            return
        if balance:
            yield [*self.enabled(), *balance]
        if now.balance_grace_period > now.grace_period:  # a warning lapses before so long a wait
            setting, wait_ms = settings.PREEMPTION["balance_grace_period"], now.grace_period * 1000
            sooner = self._edit(setting, round(wait_ms), balance_grace_period=now.grace_period)
            yield [*self.enabled(), *balance, sooner]


def _has_lower_priorities(wait: Wait) -> bool:
    own = max(wait.app.priority, wait.app.asked_priority)
    return any(other.running and other.priority < own for other in wait.leaf.members)


def priority_uncut(wait: Wait) -> Iterator[Edit]:
    asked = wait.app.asked_priority
    if asked > wait.engine.tree.config.max_application_priority:
        yield edits.of_scheduler(settings.MAX_PRIORITY, asked, max_application_priority=asked)


def _exposed(leaf: Queue) -> Iterator[Edit]:
    fields = settings.ANY_QUEUE
    if leaf.inherited.disable_preemption:
        yield of_field(leaf, fields["disable_preemption"], "disable_preemption", False, bound="")
    for queue in leaf.lineage():
        if not queue.config.reclaimable:
            yield of_field(queue, fields["reclaimable"], "reclaimable", True, bound="")
