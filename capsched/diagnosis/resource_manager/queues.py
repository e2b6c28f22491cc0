"""The configuration that the scheduler's reply shows, for when its file is not at hand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Final

from attrs import evolve

from capsched.config import settings
from capsched.config.files import refusal
from capsched.config.schema import (
    ROOT,
    Capacity,
    PartitionShare,
    Percent,
    Preemption,
    QueueConfig,
    SchedulerConfig,
    Weight,
)
from capsched.config.tree import MAX_DEPTH
from capsched.diagnosis.resource_manager.document import Document
from capsched.diagnosis.resource_manager.replies import Replies
from capsched.model.java import INT_MAX
from capsched.model.resource import to_units

_LEAF: Final = "capacitySchedulerLeafQueueInfo"


def walk(queue: Document, path: str = ROOT) -> Iterator[tuple[str, Document]]:
    if path.count(".") > MAX_DEPTH:
        message = f"queues are nested deeper than the limit of {MAX_DEPTH}"
        raise refusal("too-deep", message, queue.source)
    yield path, queue
    for child in _children(queue):
        yield from walk(child, f"{path}.{_name(child)}")


def leaves(root: Document) -> dict[str, Document]:
    return {path: queue for path, queue in walk(root) if queue.text("type") == _LEAF}


def by_partition(queue: Document) -> dict[str, Document]:
    """Its capacities. Before Hadoop 2.8 they are only on the queue itself."""
    listed = queue.child("capacities").children("queueCapacitiesByPartition")
    return {"": queue} | {each.text("partitionName"): each for each in listed}


def users(leaf: Document) -> list[Document]:
    return leaf.child("users").children("user")


def is_created(queue: Document) -> bool:
    is_static = queue.text("creationMethod", "static") == "static"
    return queue.flag("isAutoCreatedLeafQueue") or not is_static


def shown_config(replies: Replies) -> SchedulerConfig:
    root = replies.scheduler
    if not leaves(root):
        raise refusal("no-queues", "the scheduler's reply has no leaf queue", root.source)
    everything = {name: PartitionShare(Percent(100.0)) for name in by_partition(root)}
    config = SchedulerConfig(
        QueueConfig(ROOT, _queues(root, _preempts(root)), shares=everything, **_of_any(root)),
        calculator="dominant" if _counts_cores(root) else "default",
    )
    return with_site_settings(config, replies)


def with_site_settings(config: SchedulerConfig, replies: Replies) -> SchedulerConfig:
    """What yarn-site.xml decides, where `config` was read without it."""

    def is_written(*keys: str) -> bool:
        return any(key.startswith(keys) for path, key in config.sources if not path)

    fields: dict[str, Any] = {}
    largest = replies.scheduler.resource("maximumAllocation")
    if replies.overview is not None:
        largest = replies.overview.resource("maximumAllocation")
        smallest = replies.overview.resource("minimumAllocation")
        if smallest.memory and not is_written(settings.MINIMUM_ALLOCATION.key):
            fields["minimum_allocation"] = to_units(smallest)
    if not is_written(settings.MAXIMUM_ALLOCATION.key):
        fields["maximum_allocation"] = to_units(largest)
    if _preempts(replies.scheduler) and not is_written(settings.MONITORS_ENABLED.key):
        fields["preemption"] = Preemption("proportional")
    return evolve(config, **fields)


def _children(queue: Document) -> list[Document]:
    return queue.child("queues").children("queue")


def _name(queue: Document) -> str:
    return queue.name("queueName").rpartition(".")[2]  # some releases give the whole path


def _counts_cores(root: Document) -> bool:
    """Every limit that the default calculator works out has one vcore at most."""
    return any(
        limit.vcores > 1
        for leaf in leaves(root).values()
        for limit in (
            leaf.resource("AMResourceLimit"),
            *(user.resource("userResourceLimit") for user in users(leaf)),
        )
    )


def _preempts(root: Document) -> bool:
    """Without the monitor, every leaf says that preemption is disabled."""
    return not all(leaf.flag("preemptionDisabled", default=True) for leaf in leaves(root).values())


def _queues(parent: Document, preempts: bool) -> tuple[QueueConfig, ...]:
    children = _children(parent)
    if len({_name(child) for child in children}) < len(children):
        raise parent.wrong("queues", "queues of different names")
    shares = [by_partition(child)[""] for child in children]
    absolute = all(share.resource("configuredMinResource") for share in shares)
    weighted = all(share.number("weight", -1) >= 0 for share in shares)
    return tuple(
        QueueConfig(
            _name(child),
            _queues(child, preempts),
            shares={
                name: _share(share, name, absolute=absolute, weighted=weighted)
                for name, share in by_partition(child).items()
            },
            accessible_partitions=frozenset(child.texts("nodeLabels")),
            **_of_any(child),
            **(_of_leaf(child, preempts) if child.text("type") == _LEAF else {}),
        )
        for child in children
    )


def _of_any(queue: Document) -> dict[str, Any]:
    parallel, order = queue.whole("maxParallelApps", INT_MAX), queue.text("orderingPolicyInfo")
    return {
        "max_parallel_apps": None if parallel == INT_MAX else parallel,
        "priority": queue.whole("queuePriority"),
        "child_ordering": order if order == "priority-utilization" else None,
    }


def _of_leaf(leaf: Document, preempts: bool) -> dict[str, Any]:
    am_percent = by_partition(leaf)[""].number("maxAMLimitPercentage", 10) / 100
    weights = {user.name("username"): user.number("userWeight", 1) for user in users(leaf)}
    return {
        "minimum_user_limit_percent": leaf.number("userLimit", 100),
        "user_limit_factor": leaf.number("userLimitFactor", 1),
        "user_weights": {name: weight for name, weight in weights.items() if weight != 1},
        "maximum_am_resource_percent": leaf.number("configuredMaxAMResourceLimit", am_percent),
        "ordering_policy": "fair" if leaf.text("orderingPolicyInfo") == "fair" else "fifo",
        "disable_preemption": preempts and leaf.flag("preemptionDisabled"),
    }


def _share(shown: Document, partition: str, *, absolute: bool, weighted: bool) -> PartitionShare:
    """Of the kind that all siblings have. The reply gives percentages whatever was written."""
    if not (shown.has("capacity") or absolute or weighted):
        raise shown.wrong("capacity", "a number")
    capacity: Capacity = Percent(shown.number("capacity"))
    maximum: Capacity | None = Percent(shown.number("maxCapacity", 100))
    if absolute:
        capacity = to_units(shown.resource("configuredMinResource"))
        maximum = to_units(shown.resource("configuredMaxResource")) or None
    elif weighted:
        capacity = Weight(max(shown.number("weight"), 0))
    am_percent = shown.number("maxAMLimitPercentage") / 100 if partition else None
    return PartitionShare(capacity, maximum, am_percent or None)
