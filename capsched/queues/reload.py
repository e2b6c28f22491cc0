"""Taking on a new configuration while applications run. Every check comes before any change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from attrs import evolve

from capsched.config.inheritance import Inherited, above_root, inherit
from capsched.config.schema import Percent, QueueConfig, SchedulerConfig
from capsched.model.errors import InputError, Problem
from capsched.model.java import in_hash_order
from capsched.queues.dynamic import DynamicQueues, template
from capsched.queues.leaf import LeafQueue
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import RUNNING, STOPPED, Queue
from capsched.queues.tree import QueueTree

_FIXED_AT_START = {
    "calculator": "resource-calculator",
    "minimum_allocation": "minimum-allocation",
}


def checked(tree: QueueTree, config: SchedulerConfig) -> SchedulerConfig:
    """The configuration as it will apply, or an `InputError` with all that stands in its way."""
    tree.refresh()
    config = _keep_what_is_fixed(tree.config, config)
    problems = list(_obstacles(config, tree.root, config.root, above_root(config), True))
    if problems:
        raise InputError(problems)
    return config


def reinitialize(tree: QueueTree, dynamic: DynamicQueues, config: SchedulerConfig) -> None:
    tree.config = config
    _apply(tree, tree.root, config.root)
    for name in sorted({*config.root.shares, *config.partitions}):
        tree.partition(name)
    for queue in tree.root.walk():
        if isinstance(queue, ParentQueue) and queue.is_managed:
            dynamic.managed(queue).start_over()
    tree.resize(tree.root)
    tree.reconfigured()
    for queue in tree.queues():
        dynamic.applications_changed(queue)


def _keep_what_is_fixed(old: SchedulerConfig, new: SchedulerConfig) -> SchedulerConfig:
    """Hadoop reads these once. It says nothing of a change, where capsched warns."""
    ignored = tuple(
        Problem("needs-restart", f"{setting} changes only in a new scheduler; the old one stays")
        for field, setting in _FIXED_AT_START.items()
        if getattr(old, field) != getattr(new, field)
    )
    if not ignored:
        return new
    return evolve(
        new,
        calculator=old.calculator,
        minimum_allocation=old.minimum_allocation,
        warnings=new.warnings + ignored,
    )


def _is_parent(queue: Queue | None, config: QueueConfig) -> bool:
    return not config.is_leaf or (isinstance(queue, ParentQueue) and queue.dynamic)


def _wanted_state(scheduler: SchedulerConfig, config: QueueConfig) -> str | None:
    """In Hadoop a stopped queue stays stopped until it is told to run."""
    return config.state or (None if scheduler.conventions.stays_stopped else RUNNING)


def _parent_obstacles(
    scheduler: SchedulerConfig, queue: ParentQueue, config: QueueConfig
) -> Iterator[tuple[str, str]]:
    creation = config.auto_creation
    if queue.is_managed != (creation is not None and creation.version == 1):
        yield "auto-create-child-queue", "cannot change auto-create-child-queue.enabled"
    elif creation is not None and creation.fail_on_exceeding_parent_capacity:
        # Hadoop compares the leaves' shares of the parent with the parent's share of its own.
        own, above_share = queue.usages[0].share, queue.lineage()[1:2] or [queue]
        given = sum([child.usages[0].share for child in queue.children], 0.0)
        if given * above_share[0].usages[0].share > own * own * (1 + 1e-6):
            yield "capacity", "has given its leaves more than its own percentage"
    if scheduler.capacity_mode == "legacy" and _ends_mixed(queue.path, config):
        yield "queues", "cannot have both absolute and percentage children after a reload"


def _obstacles(
    scheduler: SchedulerConfig,
    queue: Queue,
    config: QueueConfig,
    above: Inherited,
    parent_runs: bool,
) -> Iterator[Problem]:
    def problem(setting: str, message: str) -> Problem:
        where = scheduler.sources.get((queue.path, setting))
        return Problem("reload-refused", f"{queue.path} {message}", where[1] if where else None)

    inherited = inherit(config, above)
    if config.state == RUNNING and queue.state != RUNNING and not parent_runs:
        yield problem("state", "cannot run while its parent is stopped")
    wanted = _wanted_state(scheduler, config)
    runs = parent_runs and (wanted or queue.state) == RUNNING
    if isinstance(queue, LeafQueue):
        if _is_parent(queue, config):
            if queue.applications or not (wanted == STOPPED or _may_go(scheduler, queue)):
                yield problem("queues", "can become a parent only once it is stopped and empty")
        elif not queue.largest_container().fits_in(
            queue.cluster.maximum(dict(inherited.maximum_allocation))
        ):
            yield problem("maximum-allocation", "cannot have its maximum allocation lowered")
        return
    assert isinstance(queue, ParentQueue)
    for setting, message in _parent_obstacles(scheduler, queue, config):
        yield problem(setting, message)
    children = {child.name: child for child in config.children}
    for child in queue.children:
        if child.name in children:
            yield from _obstacles(scheduler, child, children[child.name], inherited, runs)
        elif not (_is_created(child) and _is_parent(queue, config)):
            stuck = [gone for gone in child.walk() if not _may_go(scheduler, gone)]
            if stuck:
                yield problem(
                    "queues", f"cannot lose {stuck[0].path} until that is stopped and empty"
                )


def _ends_mixed(path: str, config: QueueConfig) -> bool:
    """Hadoop notices a percentage only after the last absolute sibling, in its new order."""
    capacities = {f"{path}.{c.name}": c.shares[""].capacity for c in config.children}
    seen_absolute = mixed = False
    for child in in_hash_order(list(capacities)):
        capacity = capacities[child]
        if isinstance(capacity, Mapping):
            seen_absolute, mixed = True, False
        elif isinstance(capacity, Percent) and capacity.value > 0:
            mixed = seen_absolute
    return mixed


def _is_created(queue: Queue) -> bool:
    return queue.dynamic or queue.managed


def _may_go(scheduler: SchedulerConfig, queue: Queue) -> bool:
    return queue.applications == 0 and (
        queue.state == STOPPED
        or _is_created(queue)
        or queue.path in scheduler.retired_queues
        or not scheduler.conventions.stops_before_removal
    )


def _apply(tree: QueueTree, queue: Queue, config: QueueConfig) -> None:
    tree.configure(queue, config)
    wanted = _wanted_state(tree.config, config)
    if wanted == STOPPED and queue.state == RUNNING:
        queue.stop()
    elif wanted == RUNNING and (queue.parent is None or queue.parent.state == RUNNING):
        queue.state = RUNNING
    if isinstance(queue, ParentQueue):
        _apply_to_children(tree, queue)


def _apply_to_children(tree: QueueTree, parent: ParentQueue) -> None:
    configs = {f"{parent.path}.{child.name}": child for child in parent.config.children}
    children = {child.path: child for child in parent.children}
    order = in_hash_order(list(dict.fromkeys([*children, *in_hash_order(list(configs))])))
    for path in order:
        child, config = children.get(path), configs.get(path)
        if child is not None and config is None and _is_created(child):
            _apply(tree, child, template(parent, child.name, child.is_leaf) or child.config)
        elif (
            child is not None and config is not None and child.is_leaf != _is_parent(child, config)
        ):
            child.dynamic = False
            _apply(tree, child, config)
        else:
            if child is not None:
                tree.forget(children.pop(path))
                tree.cluster.record_queue("queue-removed", path)
            if config is not None:
                children[path] = tree.build(parent, config, not config.is_leaf)
                tree.cluster.record_queue("queue-added", path)
    if parent.is_managed:
        return
    # Ties between siblings go by this order, which in Hadoop is a hash table's after a reload.
    if not tree.config.conventions.reload_orders_by_hash:
        order = list(dict.fromkeys([*configs, *children]))
    parent.children = [children[path] for path in order if path in children]
