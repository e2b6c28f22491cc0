"""Queues that a parent creates on demand, in both of Hadoop's versions, and their removal."""

from __future__ import annotations

from typing import Final, cast, final

from attrs import evolve

from capsched.config.schema import QueueConfig, Weight
from capsched.model import reasons
from capsched.model.errors import SubmissionRejected
from capsched.model.reasons import Reason
from capsched.model.state import State
from capsched.model.timers import Timer
from capsched.queues.leaf import LeafQueue
from capsched.queues.managed import ManagedParent
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import Queue
from capsched.queues.tree import QueueTree

_DEEPEST: Final = 100


def template(parent: ParentQueue, name: str, is_leaf: bool) -> QueueConfig | None:
    creation = parent.config.auto_creation
    if creation is None:
        return None
    if is_leaf:
        return evolve(creation.named_leaves.get(name, creation.leaf), name=name)
    config = creation.named_parents.get(name, creation.parent)
    return None if config is None else evolve(config, name=name)


@final
class DynamicQueues(State):
    """Creates a queue for a submission, and removes it or takes its capacity once it is idle."""

    def __init__(self, tree: QueueTree) -> None:
        self._tree = tree
        self._cluster = tree.cluster
        self._next_management = False

    def draft(self, path: str) -> tuple[Queue, LeafQueue]:
        """Add the leaf and its missing parents on trial; returns the topmost and the leaf.

        `confirm` or `discard` must follow.
        """
        creator = self._creator(path)
        assert creator is not None
        parent, names = creator
        self._tree.refresh()
        self._check_room(parent, path, len(names))
        made: list[Queue] = []
        for name in names:
            is_leaf = len(made) == len(names) - 1
            config = template(parent, name, is_leaf)
            if config is None:
                if made:
                    self.discard(made[0])
                raise _refusal(path, f"{parent.path} creates no queues that deep")
            child = self._tree.build(parent, config, not is_leaf)
            child.managed, child.dynamic = parent.is_managed, not parent.is_managed
            parent.children.append(child)
            made.append(child)
            if isinstance(child, ParentQueue):
                parent = child
        top, leaf = made[0], made[-1]
        assert isinstance(leaf, LeafQueue)
        if not leaf.managed:  # which no limit on applications binds
            self._tree.resize(_parent_of(top))
            leaf.limit_applications()
        return top, leaf

    def discard(self, top: Queue) -> None:
        _parent_of(top).children.remove(top)
        self._tree.forget(top)
        if not top.managed:
            self._tree.resize(_parent_of(top))

    def confirm(self, top: Queue) -> None:
        if top.managed:
            self.managed(_parent_of(top)).welcome(top)
            self._tree.resize(_parent_of(top))
        for queue in top.walk():
            self._tree.refresh_below(_parent_of(queue))
            self._cluster.record_queue("queue-added", queue.path)

    def could_create(self, path: str) -> bool:
        return self._creator(path) is not None

    def _creator(self, path: str) -> tuple[ParentQueue, list[str]] | None:
        """The nearest existing ancestor if it creates queues, and the names below it."""
        parts = path.split(".", _DEEPEST)
        for length in range(len(parts) - 1, 0, -1):
            queue = self._tree.find(".".join(parts[:length]))
            if queue is not None:
                creates = isinstance(queue, ParentQueue) and queue.config.auto_creation is not None
                return (
                    (cast(ParentQueue, queue), parts[length:]) if creates and all(parts) else None
                )
        return None

    def _check_room(self, parent: ParentQueue, path: str, levels: int) -> None:
        creation = parent.config.auto_creation
        assert creation is not None
        lineage = parent.lineage()
        dynamic = sum(queue.dynamic for queue in lineage)
        static = lineage[dynamic].config.auto_creation or creation
        depth = 1 if creation.version == 1 else static.max_depth
        if dynamic + levels > depth:
            raise _refusal(path, f"it is more than {depth} below {lineage[dynamic].path}")
        if len(parent.children) >= creation.max_queues:
            raise _refusal(path, f"{parent.path} has its max-queues of {creation.max_queues}")
        if creation.version == 1:
            if creation.fail_on_exceeding_parent_capacity and self.managed(parent).would_overdraw():
                raise _refusal(path, f"all the capacity of {parent.path} is given out")
        elif self._tree.config.capacity_mode == "legacy" and not _all_weighted(parent):
            raise _refusal(path, f"the children of {parent.path} do not use weights")

    def managed(self, parent: ParentQueue) -> ManagedParent:
        return ManagedParent(parent, self._tree.config.capacity_mode)

    def manage_all(self) -> None:
        self._next_management = False
        for queue in self._tree.queues():
            creation = queue.config.auto_creation
            manages = isinstance(queue, ParentQueue) and queue.is_managed
            if manages and creation and not creation.fail_on_exceeding_parent_capacity:
                self.managed(cast(ParentQueue, queue)).rebalance()
                self._cluster.version += 1

    def applications_changed(self, queue: Queue) -> None:
        """Start or stop the timers that depend on whether the queue is empty."""
        config = self._tree.config
        if queue.managed:
            if config.queue_management_interval is not None and not self._next_management:
                self._next_management = True
                due = self._cluster.now + config.queue_management_interval
                self._cluster.timers.start(_Management(due, self))
        elif queue.dynamic:
            self._cluster.timers.stop(queue.expiry)
            queue.expiry = None
            if config.queue_expiry is not None and self.is_removable(queue):
                due = self._cluster.now + config.queue_expiry
                queue.expiry = self._cluster.timers.start(_Expiry(due, self, queue))

    def is_removable(self, queue: Queue) -> bool:
        idle = queue.applications == 0 and not queue.children
        return queue.dynamic and queue.config.auto_removal and idle

    def remove_if_idle(self, queue: Queue) -> None:
        if self.is_removable(queue):
            parent = _parent_of(queue)
            self._tree.refresh()
            parent.children.remove(queue)
            self._tree.forget(queue)
            self._tree.refresh_below(parent)
            self._cluster.record_queue("queue-removed", queue.path)
            self.applications_changed(parent)


@final
class _Management(Timer):
    """Hadoop's QueueManagementDynamicEditPolicy."""

    def __init__(self, due: float, queues: DynamicQueues) -> None:
        super().__init__(due)
        self._queues = queues

    def ring(self) -> None:
        self._queues.manage_all()


@final
class _Expiry(Timer):
    """Hadoop's AutoCreatedQueueDeletionPolicy, for one queue."""

    def __init__(self, due: float, queues: DynamicQueues, queue: Queue) -> None:
        super().__init__(due)
        self._queues = queues
        self._queue = queue

    def ring(self) -> None:
        self._queues.remove_if_idle(self._queue)


def _parent_of(queue: Queue) -> ParentQueue:
    return cast(ParentQueue, queue.parent)


def _all_weighted(parent: ParentQueue) -> bool:
    return not parent.children or any(
        child.dynamic or isinstance(share.capacity, Weight)
        for child in parent.children
        for share in child.config.shares.values()
    )


def _refusal(path: str, cause: str) -> SubmissionRejected:
    message = f"there is no queue {path}, and it cannot be created: {cause}"
    return SubmissionRejected(Reason(reasons.UNKNOWN_QUEUE, message))
