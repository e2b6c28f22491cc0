"""Settings that Hadoop accepts, and that will not do what they seem to. The codes are stable."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Final

from capsched.config import settings
from capsched.config.schema import ROOT, PartitionShare, Percent, SchedulerConfig
from capsched.config.validation.capacities import in_partition, share_key
from capsched.diagnosis import access
from capsched.diagnosis.arithmetic import in_words
from capsched.diagnosis.edits import where
from capsched.diagnosis.headcount import Headcount, headcount
from capsched.diagnosis.replica import Replica
from capsched.diagnosis.snapshot import NodeState, Snapshot
from capsched.diagnosis.starvation import Starvation
from capsched.model.errors import Problem, Source
from capsched.model.node import Partition
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import Resource, from_units
from capsched.model.vector import ZERO, Vector
from capsched.queues.leaf import LeafQueue
from capsched.queues.parent import ParentQueue
from capsched.queues.queue import RUNNING, LeafUsage, QueueUsage
from capsched.queues.tree import QueueTree

# Stands in for nodes that are not given: so large that shares of it do not suffer from rounding.
_VAST: Final = 10**9
_NEGLIGIBLE: Final = 0.001


class Review:
    """A configuration on an idle cluster. `am` is the size of a typical AM."""

    def __init__(self, config: SchedulerConfig, nodes: tuple[NodeState, ...], am: Resource) -> None:
        self._config, self._nodes, self._am = config, nodes, am
        engine = Replica(Snapshot(config, nodes or _vast_nodes(config))).engine
        self._tree, self._cluster = engine.tree, engine.cluster
        self._calculator = engine.cluster.calculator

    def headcount(self, path: str, partition: str) -> Headcount:
        leaf = self._tree.by_path[path]
        assert isinstance(leaf, LeafQueue)
        nodes = self._tree.partition(partition)
        return headcount(leaf, nodes, self._am, self._config.user_max_parallel_apps)

    def starvation(self, partition: str) -> Starvation | None:
        """None if the answer depends on the size of a cluster that was not given."""
        nodes = self._tree.partition(partition)
        if not self._nodes and any(_states_amounts(q.usage(nodes)) for q in self._tree.root.walk()):
            return None
        return Starvation(self._tree, nodes)

    def why_unusable(self, path: str, partition: str) -> str | None:
        """Of a named partition, whatever nodes it has."""
        if not partition:
            return None
        tree = self._vast_tree
        usage = tree.by_path[path].usage(tree.partition(partition))
        if not usage.accessible:
            return "no access"
        return None if usage.maximum.has_any() else "no share"

    @cached_property
    def _vast_tree(self) -> QueueTree:
        named = {node.partition for node in self._nodes}
        return Replica(Snapshot(self._config, _vast_nodes(self._config, named))).engine.tree

    def surprises(self) -> list[Problem]:
        found = [
            *self._cores_ignored(),
            *self._containers_above_nodes(),
            *self._balancing_in_vain(),
            *access.open_acls(self._tree),
            *access.mappings_to_nowhere(self._tree),
        ]
        for partition in self._cluster.partitions.values():
            found += self._of_partition(partition)
        for leaf in self._tree.leaves():
            found += self._no_applications(leaf)
        told = {(problem.code, problem.source) for problem in self._config.warnings}
        return [problem for problem in found if (problem.code, problem.source) not in told]

    def _of_partition(self, partition: Partition) -> Iterator[Problem]:
        if not partition.total.has_any():
            yield from self._without_nodes(partition)
            return
        for queue in self._tree.root.walk():
            usage = queue.usage(partition)
            if isinstance(queue, ParentQueue):
                yield from self._over_promised(queue, usage)
            elif isinstance(queue, LeafQueue) and usage.accessible:
                yield from self._unreachable_maximum(queue, queue.usage(partition))
                yield from self._rounds_to_nothing(usage)
                yield from self._one_application(queue, queue.usage(partition))

    def _where(self, usage: QueueUsage, *keys: str) -> Source | None:
        queue, capacity = usage.queue, share_key(usage.partition.name, "capacity")
        return where(self._config, queue.path, *keys, capacity, "queues") or where(
            self._config, queue.path.rpartition(".")[0], "queues"
        )

    def _amount(self, amount: Vector) -> str:
        return in_words(self._cluster.catalog.resource(self._calculator.counted(amount)))

    def _unreachable_maximum(self, leaf: LeafQueue, usage: LeafUsage) -> Iterator[Problem]:
        written, calculator = _written(usage), self._calculator
        is_absolute = isinstance(written.capacity, Mapping)
        if written.maximum is None or leaf.users.unlimited:
            return
        if not self._nodes and is_absolute != isinstance(written.maximum, Mapping):
            return
        cap, total = calculator.round_up(usage.user_cap), usage.partition.total
        reach = calculator.divide(total, cap.plus(calculator.step), usage.maximum)
        if not usage.maximum.has_any() or not reach < 1 - _NEGLIGIBLE:
            return
        if self._nodes or is_absolute:
            most, maximum = self._amount(cap), self._amount(usage.maximum)
        else:
            most = f"{calculator.ratio(cap, total) * 100:.4g}% of the cluster"
            maximum = f"{usage.maximum_share * 100:.4g}%"
        needed = calculator.divide(total, usage.maximum, usage.capacity)
        message = (
            f"one user of {_named(usage)} stops at {most} (capacity × user-limit-factor "
            f"{leaf.users.factor:g}), short of its maximum of {maximum}; a factor of "
            f"{math.ceil(round(needed * 100, 1)) / 100:g} would reach that"
        )
        keys = (settings.USER_LIMIT_FACTOR.key, share_key(usage.partition.name, "maximum-capacity"))
        yield Problem("unreachable-maximum", message, self._where(usage, *keys))

    def _one_application(self, leaf: LeafQueue, usage: LeafUsage) -> Iterator[Problem]:
        partition, gate = usage.partition, leaf.am_limits
        percent = gate.percents[partition.index]
        if gate.unlimited or usage.share == 0 or (percent > 0 and not self._nodes):
            return
        size, limit = self._cluster.shape(self._am).size, gate.user_limit(partition, 1.0)
        if self._calculator.fits(size.times(2), limit):
            return
        who = "each user of " if self._calculator.fits(size.times(2), usage.am_limit) else ""
        message = (
            f"{who}{_named(usage)} runs one application at a time: maximum-am-resource-percent "
            f"{percent:g} leaves {self._amount(limit if who else usage.am_limit)} for AMs of "
            f"{self._amount(size)}"
        )
        key = settings.AM_PERCENT.key
        own = where(self._config, leaf.path, share_key(partition.name, key), key)
        source = own or where(self._config, "", key) or self._where(usage)
        yield Problem("one-application", message, source)

    def _rounds_to_nothing(self, usage: QueueUsage) -> Iterator[Problem]:
        if not self._nodes or not usage.share > 0 or usage.stated is not None:
            return
        catalog, counted = self._cluster.catalog, self._calculator.counted
        vectors = (counted(usage.partition.total), usage.capacity, self._cluster.minimum)
        columns = zip(catalog.names, *(each.values(catalog.width) for each in vectors), strict=True)
        is_absolute = isinstance(_written(usage).capacity, Mapping)
        for name, total, own, least in columns:
            if total and own < max(least, 1) and (least or not is_absolute):
                mask = catalog.vector({name: 1000})
                message = (
                    f"the capacity of {_named(usage)}, {usage.share * 100:.4g}% of "
                    f"{self._amount(usage.partition.total.only(mask))}, is "
                    f"{self._amount(usage.capacity.only(mask))}: less than one container, so "
                    "whatever it runs counts as borrowed"
                )
                yield Problem("rounds-to-nothing", message, self._where(usage))

    def _over_promised(self, parent: ParentQueue, usage: QueueUsage) -> Iterator[Problem]:
        children = [child.usage(usage.partition) for child in parent.children]
        promised, capacities = Vector(), [_written(child).capacity for child in children]
        for child in children:
            promised.add(child.configured_capacity)
        percent = sum(each.value for each in capacities if isinstance(each, Percent))
        has = usage.capacity if self._nodes else usage.configured_capacity
        excess = promised.minus(has).greatest(ZERO).only(usage.stated or promised)
        if percent > 100 * (1 + _NEGLIGIBLE):
            figures = f"{percent:g}% of it"
        elif (self._nodes or has.has_any()) and self._calculator.has_any(excess):
            figures = f"{self._amount(promised.only(excess))} of {self._amount(has.only(excess))}"
        else:
            return
        message = f"the children of {_named(usage)} are promised more than it has: {figures}"
        yield Problem("over-promised", message, self._where(usage))

    def _without_nodes(self, partition: Partition) -> Iterator[Problem]:
        usages = [leaf.usage(partition) for leaf in self._tree.leaves()]
        sharers = [usage for usage in usages if _written(usage).capacity not in (None, Percent(0))]
        if sharers:
            name = f"partition {partition.name}" if partition.name else "the default partition"
            message = (
                f"{name} has no nodes, so every limit of {sharers[0].queue.path} there is 0, "
                "the AM limit too"
            )
            yield Problem("no-nodes", message, self._where(sharers[0]))

    def _no_applications(self, leaf: LeafQueue) -> Iterator[Problem]:
        is_known = self._nodes or not isinstance(_written(leaf.leaf_usages[0]).capacity, Mapping)
        is_meant = leaf.config.maximum_applications == 0 or leaf.state != RUNNING
        if leaf.max_applications_per_user == 0 and is_known and not is_meant:
            origin = (
                f"{leaf.max_applications} × minimum-user-limit-percent × user-limit-factor"
                if leaf.max_applications
                else f"{leaf.leaf_usages[0].share * 100:.4g}% of the cluster's maximum-applications"
            )
            message = (
                f"{leaf.path} rejects every application: {origin} rounds to none; "
                "set maximum-applications on the queue"
            )
            yield Problem("no-applications", message, self._where(leaf.leaf_usages[0]))

    def _cores_ignored(self) -> Iterator[Problem]:
        if self._config.calculator != "default":
            return
        minimum = from_units(self._config.minimum_allocation)
        source = where(self._config, "", settings.CALCULATOR.key)
        cause = "the default resource-calculator counts memory only"
        cure = "DominantResourceCalculator (dominant) counts cores too"
        for node in self._nodes:
            count = node.resource.memory // max(minimum.memory, 1)
            if count > node.resource.vcores:
                message = (
                    f"{cause}, so {node.name} can be given {count} containers for its "
                    f"{node.resource.vcores} vcores, and each shows as 1 vcore; {cure}"
                )
                yield Problem("cores-ignored", message, source or self._top())
                return
        for place in self._mentions_of_cores():
            message = f"{cause}, so every container gets 1 vcore whatever is set here; {cure}"
            yield Problem("cores-ignored", message, place)
            return

    def _top(self) -> Source | None:
        named = where(self._config, ROOT, "queues")
        return named and Source(named.file)

    def _mentions_of_cores(self) -> Iterator[Source | None]:
        config = self._config
        for queue in self._tree.root.walk():
            for usage in queue.usages:
                # With deserved amounts, the reader has warned already.
                if usage.configured_capacity.vcores and config.capacity_mode != "deserved":
                    yield self._where(usage)
        yield from (place[1] for (_, key), place in config.sources.items() if key.endswith(VCORES))

    def _balancing_in_vain(self) -> Iterator[Problem]:
        monitor = self._config.preemption
        if monitor is None or monitor.policy != "proportional":
            return
        lapse = 2 * monitor.grace_period
        if (
            monitor.balance_after_satisfied
            and monitor.balance_grace_period > lapse + monitor.interval
        ):
            message = (
                f"preemption to balance queues warns but never takes: it waits "
                f"{monitor.balance_grace_period:g}s, and a warning lapses after {lapse:g}s, twice "
                "max_wait_before_kill; lower its own max-wait-before-kill to that"
            )
            fields = ("balance_grace_period", "balance_after_satisfied")
            keys = (settings.PREEMPTION[field].key for field in fields)
            yield Problem("balancing-never-takes", message, where(self._config, "", *keys))

    def _containers_above_nodes(self) -> Iterator[Problem]:
        keys = (settings.MAXIMUM_ALLOCATION.key, settings.MAXIMUM_MB.key)
        largest = max((node.resource.memory for node in self._nodes), default=0)
        allowed = self._config.maximum_allocation.get(MEMORY, 0)
        if 0 < largest < allowed:
            message = (
                f"the maximum allocation is {Resource(memory=allowed)}, but no container can be "
                f"larger than the largest node, {Resource(memory=largest)}"
            )
            source = where(self._config, "", *keys) or self._top()
            yield Problem("allocation-above-nodes", message, source)


def _written(usage: QueueUsage) -> PartitionShare:
    return usage.queue.config.shares.get(usage.partition.name, PartitionShare())


def _named(usage: QueueUsage) -> str:
    return f"{usage.queue.path}{in_partition(usage.partition.name)}"


def _states_amounts(usage: QueueUsage) -> bool:
    written = _written(usage)
    by_resource = [
        each for each in (written.capacity, written.maximum) if isinstance(each, Mapping)
    ]
    return usage.guarantee.has_any() or any(
        isinstance(part, int) and part > 0 for each in by_resource for part in each.values()
    )


def _vast_nodes(config: SchedulerConfig, partitions: Iterable[str] = ()) -> tuple[NodeState, ...]:
    size = Resource(dict.fromkeys([MEMORY, VCORES, *config.resource_units], _VAST))
    names = dict.fromkeys([*config.root.shares, *sorted(partitions)])
    return tuple(NodeState(f"all of {name}", size, partition=name) for name in names)
