"""Queues that a parent creates on demand, in both of Hadoop's versions, and their removal."""

from __future__ import annotations

from functools import partial
from typing import Final, cast, final

from attrs import evolve

from capsched.config.schema import QueueConfig, Weight
from capsched.model import reasons
from capsched.model.errors import SubmissionRejected
from capsched.model.reasons import Reason
from capsched.queues.leaf import LeafQueue
from capsched.queues.managed import ManagedParent, Undo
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
class DynamicQueues:
    def __init__(self, tree: QueueTree) -> None:
        self._tree = tree
        self._cluster = tree.cluster
        self._next_management = False
        self._undo: Undo | None = None

    def draft(self, path: str) -> tuple[Queue, LeafQueue]:
        """Add the leaf and its missing parents on trial; returns the topmost and the leaf.

        `confirm` or `discard` must follow.
        """
        creator = self._creator(path)
        assert creator is not None
        parent, names = creator
        self._tree.settle()
        self._check_room(parent, path, len(names))
        self._undo = Undo(parent) if parent.is_managed else None
        made: list[Queue] = []
        for name in names:
            is_leaf = len(made) == len(names) - 1
            config = template(parent, name, is_leaf)
            if config is None:
                if made:
                    self.discard(made[0])
                raise _refusal(path, f"{parent.path} creates no queues that deep")
            child = self._tree.build(parent, config, not is_leaf)
            if parent.is_managed:
                child.managed = True
                self.managed(parent).welcome(child)
            else:
                child.dynamic = True
            parent.children.append(child)
            made.append(child)
            if isinstance(child, ParentQueue):
                parent = child
        top, leaf = made[0], made[-1]
        assert top.parent is not None
        assert isinstance(leaf, LeafQueue)
        self._tree.resize(top.parent)
        leaf.limit_applications()
        return top, leaf

    def discard(self, top: Queue) -> None:
        assert top.parent is not None
        top.parent.children.remove(top)
        self._tree.forget(top)
        self._tree.resize(top.parent)
        if self._undo is not None:
            self._undo.restore()
            self.managed(top.parent).resized()

    def confirm(self, top: Queue) -> None:
        for queue in top.walk():
            assert queue.parent is not None
            self._tree.refresh_below(queue.parent)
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
        for queue in self._tree.root.walk():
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
                self._cluster.start_timer(config.queue_management_interval, self.manage_all)
        elif queue.dynamic:
            self._cluster.stop_timer(queue.expiry)
            queue.expiry = None
            if config.queue_expiry is not None and self.is_removable(queue):
                action = partial(self.remove_if_idle, queue)
                queue.expiry = self._cluster.start_timer(config.queue_expiry, action)

    def is_removable(self, queue: Queue) -> bool:
        has_children = isinstance(queue, ParentQueue) and bool(queue.children)
        idle = queue.applications == 0 and not has_children
        return queue.dynamic and queue.config.auto_removal and idle

    def remove_if_idle(self, queue: Queue) -> None:
        parent = queue.parent
        if parent is not None and self.is_removable(queue):
            parent.children.remove(queue)
            self._tree.forget(queue)
            self._tree.refresh_below(parent)
            self._cluster.record_queue("queue-removed", queue.path)
            self.applications_changed(parent)


def _all_weighted(parent: ParentQueue) -> bool:
    return not parent.children or any(
        child.dynamic or isinstance(share.capacity, Weight)
        for child in parent.children
        for share in child.config.shares.values()
    )


def _refusal(path: str, cause: str) -> SubmissionRejected:
    message = f"there is no queue {path}, and it cannot be created: {cause}"
    return SubmissionRejected(Reason(reasons.UNKNOWN_QUEUE, message))
