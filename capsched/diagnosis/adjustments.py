"""The settings that bear on each limit, with the values worth trying. Trials decide the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Final, cast

from attrs import evolve

from capsched.config import settings
from capsched.config.schema import (
    Amounts,
    Capacity,
    PartitionShare,
    Percent,
    QueueConfig,
    SchedulerConfig,
)
from capsched.config.settings import Setting
from capsched.diagnosis import edits
from capsched.diagnosis.borrowing import preemption_adjustments, priority_uncut
from capsched.diagnosis.edits import MOST_RIVALS, Adjustment, Edit, Value, of_field, over, switch
from capsched.diagnosis.limits import Limit, Refusal, Wait
from capsched.model import reasons
from capsched.model.calculators import round_up
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import from_units, to_units
from capsched.model.vector import Vector
from capsched.queues.capacities import is_absolute
from capsched.queues.formulas import NO_FACTOR
from capsched.queues.leaf import LeafQueue
from capsched.queues.queue import Queue, QueueUsage
from capsched.queues.users import user_of

# Numbers that people would write: to a hundredth below 2, and two digits from there on.
_FACTORS: Final = (
    *(number / 100 for number in range(1, 200)),
    *(number / 10 for number in range(20, 100)),
    *(number * scale for scale in (1, 10, 100) for number in range(10, 100)),
)
_FRACTIONS: Final = _FACTORS[:100]
_PERCENTAGES: Final = range(1, 101)
_USER_PERCENT: Final = settings.LEAF["minimum_user_limit_percent"]


def adjustments(limit: Limit) -> list[Adjustment]:
    found = _for_refusal(limit) if isinstance(limit, Refusal) else _for_wait(limit)
    return [adjustment for adjustment in found if adjustment.steps]


def turn_changers(wait: Wait) -> Iterator[Edit]:
    """Edits that start nothing, but change who gets what is freed next."""
    leaf = wait.leaf
    yield from priority_uncut(wait)
    if leaf.config.ordering_policy == "fifo":
        yield of_field(leaf, settings.ORDERING_POLICY, "ordering_policy", "fair", bound="")
    share = 100 // max(len(leaf.users.asking), 1)
    if 0 < share < leaf.config.minimum_user_limit_percent:
        yield of_field(leaf, _USER_PERCENT, "minimum_user_limit_percent", share, bound="or less")


def _for_wait(wait: Wait) -> Iterator[Adjustment]:
    found = wait.obstacle
    yield _share_of_partition(wait)
    if found.kept_for is not None and not wait.engine.tree.config.backfill:
        edit = edits.of_scheduler(settings.GENERAL["backfill"], True, backfill=True)
        yield switch(evolve(edit, bound=""))
    match found.code, found.kind:
        case reasons.QUEUE_AM_LIMIT, "am" | "am-kept":
            yield _am_percent(wait)
        case reasons.USER_AM_LIMIT, _:
            yield _am_percent(wait)
            yield _factor(wait.leaf, 0.0)
            yield _user_percent(wait.leaf)
        case reasons.MAX_PARALLEL_APPS, _:
            yield _parallel_apps(wait)
        case reasons.USER_LIMIT, _ if wait.is_at_user_cap:
            yield _factor(wait.leaf, _factor_in_use(wait))
        case reasons.USER_LIMIT, _:
            yield _user_percent(wait.leaf)
            yield _user_weight(wait)
        case reasons.QUEUE_MAXIMUM, "guarantee":
            yield from _guarantees(wait)
        case reasons.QUEUE_MAXIMUM, _:
            yield from (_maximum(wait, level) for level in wait.level.path())
            yield from preemption_adjustments(wait)
        case reasons.NO_ROOM, _:
            yield from preemption_adjustments(wait)


def _for_refusal(refusal: Refusal) -> Iterator[Adjustment]:
    leaf, code = refusal.leaf, refusal.reason.code
    if code == reasons.MAXIMUM_ALLOCATION:
        yield switch(*_largest_containers(refusal))
    if code == reasons.MAX_APPLICATIONS:
        most = refusal.engine.tree.config.maximum_applications or 0
        yield over(_counts_above(most), _cluster_applications)
    if leaf is None:
        return
    if code in (reasons.MAX_APPLICATIONS, reasons.USER_MAX_APPLICATIONS):
        edit = partial(of_field, leaf, settings.QUEUE_APPLICATIONS, "maximum_applications")
        yield over(_counts_above(leaf.max_applications), edit)
    elif code == reasons.QUEUE_STOPPED:
        yield switch(*(_running(q) for q in leaf.lineage() if q.config.state == "stopped"))
    elif code == reasons.ACL:
        acl = leaf.config.submit_acl
        acl = evolve(acl, users=acl.users | {refusal.state.user})
        yield switch(of_field(leaf, settings.ACLS["submit_acl"], "submit_acl", acl, bound=""))


def _with_share(partition: str, **fields: Any) -> Callable[[QueueConfig], QueueConfig]:
    def change(queue: QueueConfig) -> QueueConfig:
        share = evolve(queue.shares.get(partition, PartitionShare()), **fields)
        return evolve(queue, shares={**queue.shares, partition: share})

    return change


# Users


def _factor(leaf: LeafQueue, at_least: float) -> Adjustment:
    now = leaf.config.user_limit_factor
    values = [] if now == NO_FACTOR else [f for f in _FACTORS if f > now and f >= at_least]
    return over(values, partial(of_field, leaf, settings.USER_LIMIT_FACTOR, "user_limit_factor"))


def _factor_in_use(wait: Wait) -> float:
    """What the user has ÷ capacity. A factor below it would work only because limits round up."""
    found, usage = wait.obstacle, wait.usage
    calculator, total = usage.calculator, usage.partition.total
    wanted = found.used.plus(found.needed) if found.kind == "cap" else found.used
    capacity = calculator.greater(total, usage.capacity, calculator.step)
    weight = user_of(wait.app).weight or 1.0
    return round(calculator.divide(total, wanted, capacity) / weight, 5)


def _user_percent(leaf: LeafQueue) -> Adjustment:
    values = [each for each in _PERCENTAGES if each > leaf.config.minimum_user_limit_percent]
    return over(values, partial(of_field, leaf, _USER_PERCENT, "minimum_user_limit_percent"))


def _user_weight(wait: Wait) -> Adjustment:
    leaf, user = wait.leaf, wait.app.user

    def edit(weight: float) -> Edit:
        change = partial(evolve, user_weights={**leaf.config.user_weights, user: weight})
        return edits.of_queue(leaf, settings.USER_WEIGHT, weight, change, name=user)

    now = leaf.inherited.user_weights.get(user, 1.0)
    is_created = leaf.dynamic or leaf.managed  # templates have no weights
    return over([] if is_created else [each for each in _FACTORS if each > now], edit)


# Numbers of applications


def _am_percent(wait: Wait) -> Adjustment:
    leaf, partition = wait.leaf, wait.usage.partition

    def edit(fraction: float) -> Edit:
        if not partition.name:
            return of_field(leaf, settings.AM_PERCENT, "maximum_am_resource_percent", fraction)
        change = _with_share(partition.name, maximum_am_resource_percent=fraction)
        setting = settings.PARTITION_AM_PERCENT
        return edits.of_queue(leaf, setting, fraction, change, name=partition.name)

    now = round(leaf.am_limits.percents[partition.index], 5)
    return over([fraction for fraction in _FRACTIONS if fraction > now], edit)


def _parallel_apps(wait: Wait) -> Adjustment:
    engine, queue, user = wait.engine, wait.level.queue, wait.app.user
    everyone = len(engine.lifecycle.apps)
    if wait.obstacle.kind == "queue-parallel":
        edit = partial(of_field, queue, settings.PARALLEL_APPS, "max_parallel_apps")
        return over(range(queue.max_parallel_apps + 1, everyone + 1), edit)

    def of_user(most: int) -> Edit:
        named = {**engine.tree.config.named_user_max_parallel_apps, user: most}
        setting = settings.NAMED_USER_PARALLEL_APPS
        return edits.of_scheduler(setting, most, name=user, named_user_max_parallel_apps=named)

    return over(range(engine.lifecycle.parallel.user_limit(user) + 1, everyone + 1), of_user)


def _counts_above(count: int) -> range:
    return range(count + 1, 100 * (count + 1000))


def _cluster_applications(most: int) -> Edit:
    return edits.of_scheduler(settings.CLUSTER_APPLICATIONS, most, maximum_applications=most)


def _running(queue: Queue) -> Edit:
    change = partial(evolve, state="running")
    return edits.of_queue(queue, settings.ANY_QUEUE["state"], "RUNNING", change, bound="")


# Amounts


def _written_maximum(level: QueueUsage) -> Capacity | None:
    return level.queue.config.shares.get(level.partition.name, PartitionShare()).maximum


def _absolute(written: Capacity | None) -> dict[str, int]:
    return dict(cast(Amounts, written)) if is_absolute(written) else {}


def _set_maximum(level: QueueUsage, value: int | Amounts) -> Edit:
    name = level.partition.name
    change = _with_share(name, maximum=Percent(value) if isinstance(value, int) else value)
    setting = settings.PARTITION_MAXIMUM if name else settings.MAXIMUM
    return edits.of_queue(level.queue, setting, value, change, name=name)


def _maximum(wait: Wait, level: QueueUsage) -> Adjustment:
    found, written = wait.obstacle, _written_maximum(level)
    if isinstance(written, Percent):
        values = [each for each in _PERCENTAGES if each > written.value]
        return over(values, partial(_set_maximum, level))
    if level is not wait.level or not _absolute(written):
        return switch()

    def make_room(step: int) -> list[Edit]:
        """Hadoop refuses a maximum above the parent's, so those above rise with it."""
        least = found.used.greatest(level.used).plus(found.needed)
        wanted = _units(wait, least.plus(_one_more(wait).times(step)))
        changes = []
        for each in level.path():
            now = _absolute(_written_maximum(each))
            raised = {name: max(amount, wanted.get(name, 0)) for name, amount in now.items()}
            changes += [_set_maximum(each, raised)] if raised != now else []
        return changes

    return Adjustment(_times_within(wait, level.partition.total), make_room)


def _share_of_partition(wait: Wait) -> Adjustment:
    """All of it, at each level where no sibling has any."""
    name, changes = wait.usage.partition.name, []
    for level in reversed(wait.usage.path()):
        written = level.queue.config.shares.get(name, PartitionShare()).capacity
        if name and written in (None, Percent(0)):
            change = _with_share(name, capacity=Percent(100))
            setting = settings.PARTITION_CAPACITY
            changes.append(edits.of_queue(level.queue, setting, 100, change, name=name, bound=""))
    return switch(*changes)


def _guarantees(wait: Wait) -> Iterator[Adjustment]:
    needed = _units(wait, wait.obstacle.needed)

    def lend(queue: Queue, count: int) -> Edit:
        now = queue.config.guarantee
        left = {name: max(now[name] - needed.get(name, 0) * count, 0) for name in now}
        return of_field(queue, settings.ANY_QUEUE["guarantee"], "guarantee", left, bound="or less")

    for queue in idle_guarantees(wait)[:MOST_RIVALS]:
        counts = range(1, _times_within(wait, wait.usage.partition.total) + 1)
        yield over(counts, partial(lend, queue))


def idle_guarantees(wait: Wait) -> list[Queue]:
    """The other queues that keep unused some of what it needs."""
    own, needed = wait.leaf.lineage(), wait.obstacle.needed
    return [
        queue
        for queue in wait.level.queue.walk()
        if queue not in own and queue.config.guarantee
        if queue.usages[0].unlent.only(needed).has_any()
    ]


def _units(wait: Wait, amount: Vector) -> Amounts:
    return to_units(wait.engine.cluster.catalog.resource(amount))


def _one_more(wait: Wait) -> Vector:
    """The container that it would want after those that it needs now."""
    asks = wait.app.task_asks()
    return asks[-1].size if asks else wait.obstacle.needed


def _times_within(wait: Wait, total: Vector) -> int:
    """Enough times that container to use up `total`."""
    needed, whole = _units(wait, _one_more(wait)), _units(wait, total)
    return max((whole.get(name, 0) // amount + 1 for name, amount in needed.items()), default=0)


def _largest_containers(refusal: Refusal) -> Iterator[Edit]:
    """Every maximum allocation in the way: the cluster's, and those from the leaf upwards."""
    config, state, leaf = refusal.engine.tree.config, refusal.state, refusal.leaf
    needed: dict[str, int] = {}
    for request in (*state.requests, *filter(None, [state.am])):
        for name, amount in to_units(request.resource).items():
            rounded = round_up(amount, config.minimum_allocation.get(name, 1))
            needed[name] = max(needed.get(name, 0), rounded)
    owners: list[Queue | None] = [None, *(leaf.lineage() if leaf else [])]
    for queue in owners:
        yield from _largest_container(config, queue, needed)


def _largest_container(
    config: SchedulerConfig, queue: Queue | None, needed: Amounts
) -> Iterator[Edit]:
    now = (queue.config if queue else config).maximum_allocation
    raised = {name: max(amount, needed.get(name, 0)) for name, amount in now.items()}

    def edit(setting: Setting[Any], value: Value, name: str = "") -> Edit:
        if queue is None:
            return edits.of_scheduler(setting, value, name=name, maximum_allocation=raised)
        return edits.of_queue(queue, setting, value, partial(evolve, maximum_allocation=raised))

    whole, memory, vcores = (
        (settings.QUEUE_ALLOCATION, settings.QUEUE_ALLOCATION_MB, settings.QUEUE_ALLOCATION_VCORES)
        if queue
        else (settings.MAXIMUM_ALLOCATION, settings.MAXIMUM_MB, settings.MAXIMUM_VCORES)
    )
    short = [name for name in now if raised[name] > now[name]]
    if short and edits.where(config, queue.path if queue else "", whole.key):
        yield edit(whole, raised)
        return
    for name in short:
        setting = {MEMORY: memory, VCORES: vcores}.get(name, settings.RESOURCE_MAXIMUM)
        yield edit(setting, from_units(raised)[name], name)
