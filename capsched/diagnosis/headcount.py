"""How many applications with AMs of one size a leaf runs at once."""

from __future__ import annotations

from attrs import frozen

from capsched.model.node import Partition
from capsched.model.resource import Resource
from capsched.model.vector import Vector
from capsched.queues import formulas
from capsched.queues.leaf import LeafQueue


@frozen
class Headcount:
    """None is no limit. The AM limit shrinks to a share of the capacity as the cluster fills."""

    idle: int | None
    busy: int | None
    one_user: int | None  # alone in the queue, on the idle cluster


def headcount(
    leaf: LeafQueue, partition: Partition, am: Resource, user_limit: int | None
) -> Headcount:
    """`user_limit` is the max-parallel-apps of each user."""
    cluster, usage = leaf.cluster, leaf.usage(partition)
    size = cluster.calculator.counted(cluster.shape(am).size)

    def fitting(room: Vector) -> int:
        pairs = zip(*(each.values(cluster.catalog.width) for each in (room, size)), strict=True)
        return min((have // need for have, need in pairs if need), default=0)

    for_one_user = leaf.am_limits.user_limit(partition, 1.0)

    def under(am_limit: Vector, *counts: int) -> int | None:
        limits = [leaf.max_applications, *(q.max_parallel_apps for q in leaf.lineage()), *counts]
        if not leaf.am_limits.unlimited:  # the first AM is exempt from it
            limits.append(max(fitting(am_limit), 1) if fitting(for_one_user) else 1)
            limits.append(fitting(usage.maximum))
        return min((limit for limit in limits if limit >= 0), default=None)

    percent = leaf.am_limits.percents[partition.index]
    of_capacity = formulas.am_limit(cluster.calculator, usage.capacity, usage.capacity, percent)
    of_user = (leaf.max_applications_per_user, -1 if user_limit is None else user_limit)
    return Headcount(
        idle=under(usage.am_limit),
        busy=under(of_capacity),
        one_user=under(for_one_user, *of_user),
    )
