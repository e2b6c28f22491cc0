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
from capsched.queues.queue import Queue
from capsched.queues.usage import QueueUsage


def borrowers(wait: Wait) -> list[QueueUsage]:
    """The other leaves that use more than their capacity, by the most first."""
    index, calculator = wait.usage.partition.index, wait.usage.calculator
    total = wait.usage.partition.total
    others = [leaf.usages[index] for leaf in wait.engine.tree.leaves() if leaf is not wait.leaf]
    over = [each for each in others if calculator.compare(total, each.used, each.capacity) > 0]
    return sorted(over, key=lambda q: -calculator.dominant_share(total, q.used.minus(q.capacity)))


def preemption_adjustments(wait: Wait) -> Iterator[Adjustment]:
    rivals = borrowers(wait)[:MOST_RIVALS]
    if not rivals:
        return
    config = wait.engine.tree.config
    policy: Any = "reclaim" if config.capacity_mode == "deserved" else "proportional"
    now = config.preemption or Preemption(policy)

    def of_monitor(setting: Setting[Any], value: Value, **fields: Any) -> Edit:
        def apply(config: SchedulerConfig) -> SchedulerConfig:
            return evolve(config, preemption=evolve(config.preemption or now, **fields))

        return Edit(("",), setting, value, apply, bound="")

    enable = []
    if config.preemption is None and edits.syntax_of(config) == "xml":
        enable = [of_monitor(settings.MONITORS_ENABLED, True)]
    elif config.preemption is None:
        enable = [of_monitor(settings.PREEMPTION_POLICY, policy)]
    elif now.observe_only:
        enable = [of_monitor(settings.PREEMPTION["observe_only"], False, observe_only=False)]
    stages = [enable] if enable else []
    if now.policy == "proportional":
        balance, group = list(enable), settings.PREEMPTION
        if not now.balance_after_satisfied:
            on = of_monitor(group["balance_after_satisfied"], True, balance_after_satisfied=True)
            balance.append(on)
            stages.append(balance)
        if now.balance_grace_period > now.grace_period:  # a warning lapses before so long a wait
            wait_ms = round(now.grace_period * 1000)
            setting = group["balance_grace_period"]
            sooner = of_monitor(setting, wait_ms, balance_grace_period=now.grace_period)
            stages.append([*balance, sooner])
    yield Adjustment(len(stages), stages.__getitem__)
    for rival in rivals:
        if exposed := list(_exposed(rival.queue)):
            yield switch(*enable, *exposed)


def _exposed(leaf: Queue) -> Iterator[Edit]:
    fields = settings.ANY_QUEUE
    if leaf.inherited.disable_preemption:
        yield of_field(leaf, fields["disable_preemption"], "disable_preemption", False, bound="")
    for queue in leaf.lineage():
        if not queue.config.reclaimable:
            yield of_field(queue, fields["reclaimable"], "reclaimable", True, bound="")
