"""What a queue takes from its parent where it says nothing itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from attrs import frozen

from capsched.config.schema import (
    ANY_PARTITION,
    DEFAULT_PARTITION,
    Amounts,
    QueueConfig,
    SchedulerConfig,
)

T = TypeVar("T")


@frozen
class Inherited:
    """A queue's inheritable settings, filled in. A lifetime of 0 or less is no limit."""

    accessible_partitions: frozenset[str]
    default_partition: str | None
    maximum_allocation: Amounts
    user_weights: Mapping[str, float]
    maximum_lifetime: int
    default_lifetime: int
    default_lifetime_is_set: bool
    respects_priority: bool
    disable_preemption: bool
    disable_intra_queue_preemption: bool
    minimum_run_time: float
    placement: str | None

    def can_use(self, partition: str) -> bool:
        return (
            partition == DEFAULT_PARTITION
            or partition in self.accessible_partitions
            or ANY_PARTITION in self.accessible_partitions
        )


def above_root(config: SchedulerConfig) -> Inherited:
    """What root inherits."""
    return Inherited(
        accessible_partitions=frozenset({ANY_PARTITION}),
        default_partition=None,
        maximum_allocation=config.maximum_allocation,
        user_weights={},
        maximum_lifetime=-1,
        default_lifetime=-1,
        default_lifetime_is_set=False,
        respects_priority=False,
        disable_preemption=False,
        disable_intra_queue_preemption=False,
        minimum_run_time=0.0,
        placement=config.placement,
    )


def inherit(queue: QueueConfig, parent: Inherited) -> Inherited:
    accessible = queue.accessible_partitions
    if accessible is None:
        accessible = parent.accessible_partitions
    default_partition = queue.default_partition
    if default_partition is None and accessible >= parent.accessible_partitions:
        default_partition = parent.default_partition
    maximum_lifetime = queue.maximum_application_lifetime
    if maximum_lifetime is None:
        maximum_lifetime = parent.maximum_lifetime
    default_lifetime = queue.default_application_lifetime
    if default_lifetime is None and parent.default_lifetime_is_set:
        default_lifetime = min(parent.default_lifetime, maximum_lifetime)
    return Inherited(
        accessible_partitions=accessible,
        default_partition=default_partition,
        maximum_allocation={**parent.maximum_allocation, **queue.maximum_allocation},
        user_weights={**parent.user_weights, **queue.user_weights},
        maximum_lifetime=maximum_lifetime,
        default_lifetime=(
            default_lifetime if default_lifetime and default_lifetime > 0 else maximum_lifetime
        ),
        default_lifetime_is_set=default_lifetime is not None,
        respects_priority=(
            parent.respects_priority
            if queue.child_ordering is None
            else queue.child_ordering == "priority-utilization"
        ),
        disable_preemption=_own_or(queue.disable_preemption, parent.disable_preemption),
        disable_intra_queue_preemption=_own_or(
            queue.disable_intra_queue_preemption, parent.disable_intra_queue_preemption
        ),
        minimum_run_time=_own_or(queue.minimum_run_time, parent.minimum_run_time),
        placement=queue.placement or parent.placement,
    )


def _own_or(own: T | None, inherited: T) -> T:
    return inherited if own is None else own
