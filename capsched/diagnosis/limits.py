"""The limit that stops an application, told apart finely enough to know which setting lifts it."""

from __future__ import annotations

from attrs import frozen

from capsched.core import waiting, wording
from capsched.core.engine import Engine
from capsched.diagnosis.snapshot import ApplicationState
from capsched.model import reasons
from capsched.model.application import App
from capsched.model.assignment import Obstacle
from capsched.model.errors import SubmissionRejected
from capsched.model.forking import fork
from capsched.model.reasons import Reason
from capsched.queues.leaf import LeafQueue, leaf_of
from capsched.queues.placement import place
from capsched.queues.queue import LeafUsage, QueueUsage
from capsched.queues.users import user_usage_of

Identity = tuple[str, ...]  # equal for the same limit in two copies of a cluster


@frozen
class Wait:
    engine: Engine
    app: App
    obstacle: Obstacle
    reason: Reason

    @property
    def leaf(self) -> LeafQueue:
        return leaf_of(self.app)

    @property
    def usage(self) -> LeafUsage:
        """Its own leaf's, in the partition where it is stopped."""
        return self.leaf.usage(self.obstacle.partition)

    @property
    def level(self) -> QueueUsage:
        """That of the queue whose limit it is."""
        return waiting.level_of(self.obstacle)

    @property
    def is_at_user_cap(self) -> bool:
        """At capacity × user-limit-factor, rather than at a share among users."""
        found = self.obstacle
        return found.code == reasons.USER_LIMIT and found.limit.equals(
            user_usage_of(self.app, found.partition).cap()
        )

    @property
    def identity(self) -> Identity:
        found = self.obstacle
        if found.code == reasons.NO_ROOM:
            return (found.code,)
        return found.code, "cap" if self.is_at_user_cap else found.kind, found.queue.path


@frozen
class Refusal:
    engine: Engine
    state: ApplicationState
    reason: Reason

    @property
    def leaf(self) -> LeafQueue | None:
        """The one that refused it, if that exists."""
        tree, state = self.engine.tree, self.state
        try:
            placement = place(
                tree.config,
                tree,
                user=state.user,
                groups=state.groups,
                application=state.name,
                queue=state.queue,
            )
        except SubmissionRejected:
            return None
        queue = tree.find(placement.path if placement else state.queue or "default")
        return queue if isinstance(queue, LeafQueue) else None

    @property
    def identity(self) -> Identity:
        return (self.reason.code,)


Limit = Wait | Refusal


def wait_of(engine: Engine, app: App) -> Wait | None:
    obstacle, reason = waiting.obstacle(engine, app), wording.reason(engine, app)
    return None if obstacle is None or reason is None else Wait(engine, app, obstacle, reason)


def first_in_line(wait: Wait) -> App | None:
    """Another application of its leaf that is served before it, and wants more."""
    if wait.obstacle.kind == "nodes":  # no turn would help it
        return None
    leaf = fork(wait.leaf) if wait.leaf.active.policy.follows_use else wait.leaf
    if leaf is not wait.leaf:  # its order catches up only when room is handed out
        leaf.rank_applications()
    for other in leaf.active.in_order():
        if other.number == wait.app.number:
            break
        if other.asks:
            return other
    return None
