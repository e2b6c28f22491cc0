"""Whether a queue takes an application or a request. Each check raises with its reason."""

from __future__ import annotations

from difflib import get_close_matches

from capsched.config.schema import PriorityAcl, SchedulerConfig
from capsched.model import reasons
from capsched.model.errors import SubmissionRejected
from capsched.model.reasons import Reason
from capsched.model.shape import Shape
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import LeafQueue
from capsched.queues.queue import RUNNING, Queue
from capsched.queues.tree import QueueTree


def rejection(code: str, message: str) -> SubmissionRejected:
    return SubmissionRejected(Reason(code, message))


def as_leaf(tree: QueueTree, name: str, queue: Queue | None) -> LeafQueue:
    if isinstance(queue, LeafQueue):
        return queue
    if queue is not None:
        message = f"{queue.path} is a parent queue; applications run in leaves"
    elif tree.is_ambiguous(name):
        message = f"{name} could be {' or '.join(tree.namesakes(name))}; give the full path"
    else:
        names = [leaf.path if "." in name else leaf.name for leaf in tree.leaves()]
        nearest = get_close_matches(name, names, 1)
        message = f"there is no queue {name}" + (f"; did you mean {nearest[0]}?" if nearest else "")
    raise rejection(reasons.UNKNOWN_QUEUE, message)


def check_running(leaf: LeafQueue) -> None:
    queue: Queue | None = leaf
    while queue is not None:
        if queue.state != RUNNING:
            message = f"{queue.path} is {queue.state} and takes no applications"
            raise rejection(reasons.QUEUE_STOPPED, message)
        queue = queue.parent


def check_access(
    config: SchedulerConfig, leaf: LeafQueue, user: str, groups: tuple[str, ...]
) -> None:
    """A grant by any ancestor counts."""
    if config.acls_enabled and not any(
        queue.config.submit_acl.allows(user, groups)
        or queue.config.administer_acl.allows(user, groups)
        for queue in leaf.lineage()
    ):
        raise rejection(reasons.ACL, f"user {user} may not submit applications to {leaf.path}")


def granted_priority(
    config: SchedulerConfig, leaf: LeafQueue, user: str, groups: tuple[str, ...], asked: int | None
) -> int:
    """The priority asked for, cut to the cluster's maximum.

    The default is that of the user's most modest priority ACL, or else the queue's.
    """
    acls = leaf.config.priority_acls if config.acls_enabled else ()
    own: list[PriorityAcl] = []
    if acls:
        own = sorted([acl for acl in acls if acl.acl.allows(user, groups)], key=_highest_first)
    if asked is None:
        asked = own[-1].default if own else leaf.config.default_application_priority
    priority = min(asked, config.max_application_priority)
    if acls and (not own or priority > own[0].maximum):
        raise rejection(reasons.ACL, f"user {user} may not use priority {priority} in {leaf.path}")
    return priority


def _highest_first(acl: PriorityAcl) -> int:
    return -acl.maximum


def check_cluster_has_place(tree: QueueTree) -> None:
    most = tree.config.maximum_applications
    if most is not None and tree.root.applications >= most:
        message = f"the cluster has its maximum-applications of {most}"
        raise rejection(reasons.MAX_APPLICATIONS, message)


def check_queue_has_place(leaf: LeafQueue, user: str) -> None:
    if leaf.managed:  # Hadoop exempts the leaves of a managed parent
        return
    if 0 <= leaf.max_applications <= leaf.applications:
        message = f"{leaf.path} has its maximum-applications of {leaf.max_applications}"
        raise rejection(reasons.MAX_APPLICATIONS, message)
    known = leaf.users.by_name.get(user)
    own = 0 if known is None else known.pending_applications + known.active_applications
    if 0 <= leaf.max_applications_per_user <= own:
        raise rejection(
            reasons.USER_MAX_APPLICATIONS,
            f"user {user} has {own} applications in {leaf.path}, the most that one user may: "
            f"maximum-applications {leaf.max_applications} × minimum-user-limit-percent "
            f"{leaf.users.percent:g}% × user-limit-factor {leaf.users.factor:g}",
        )


def check_size(leaf: LeafQueue, shape: Shape, largest: Vector) -> None:
    if not shape.asked.fits_in(largest):
        catalog = leaf.cluster.catalog
        too_much = shape.asked.minus(largest).greatest(ZERO)
        allowed = catalog.resource(largest.only(too_much))
        raise rejection(
            reasons.MAXIMUM_ALLOCATION,
            f"a container of {catalog.resource(shape.asked)} is over the maximum allocation "
            f"of {allowed} in {leaf.path}",
        )


def check_partition(leaf: LeafQueue, partition: str) -> None:
    if partition and not leaf.inherited.can_use(partition):
        message = f"partition {partition} is not among the accessible-node-labels of {leaf.path}"
        raise rejection(reasons.ACL, message)


def granted_lifetime(leaf: LeafQueue, asked: float | None) -> float | None:
    most, default = leaf.inherited.maximum_lifetime, leaf.inherited.default_lifetime
    if asked is None:
        return float(default) if default > 0 else None
    return min(asked, float(most)) if most > 0 else asked
