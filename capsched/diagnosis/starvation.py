"""What each queue and user can count on when everyone else is busy, and what can take it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from attrs import frozen

from capsched.config.schema import SchedulerConfig
from capsched.config.values import listed
from capsched.diagnosis.portions import Portion, Shelter
from capsched.model.node import Partition
from capsched.model.quantity import format_time
from capsched.queues.leaf import LeafQueue
from capsched.queues.tree import QueueTree

Amounts = Mapping[str, float]  # by resource, in its own unit

_NEGLIGIBLE: Final = 1e-4  # relative; capacities are rounded down, each on its own
_SHELTERS: Final[dict[Shelter, str]] = {
    "no-preemption": "there is no preemption",
    "not-preemptable": "disable_preemption or reclaimable: false protects that",
    "not-deserved": "a resource that a deserved amount leaves out never counts as borrowed",
    "dead-zone": "preemption ignores what is within max_ignored_over_capacity",
}


@frozen
class Assurance:
    as_tasks_end: Amounts
    if_none_ends: Amounts  # at once, or by preemption
    each_user: Amounts | None  # as tasks end; None where the queues are yet to be created
    users: int | None  # how many can each have that together
    weighted_users: Mapping[str, Amounts]


@frozen
class Threat:
    code: str
    message: str
    queues: tuple[str, ...]  # that it is a threat to
    by: tuple[str, ...] = ()


class Starvation:
    """In one partition. Of each queue, only the resources that its capacity speaks of are told."""

    def __init__(self, tree: QueueTree, partition: Partition) -> None:
        cluster = tree.cluster
        self._config: SchedulerConfig = tree.config
        self._portions: defaultdict[str, dict[str, Portion]] = defaultdict(dict)
        self.total: dict[str, int] = {}
        self.millicores_per_unit = cluster.catalog.millicores_per_unit
        counted = cluster.calculator.counted(partition.total)
        for index, name in enumerate(cluster.catalog.names):
            if counted.at(index):
                self.total[name] = counted.at(index)
                root = Portion(tree.root.usage(partition), index, tree.config).divided()
                for each in root.walk():
                    self._portions[each.usage.queue.path][name] = each
        self._served = {
            path: stated
            for path, portions in self._portions.items()
            if (
                stated := {name: p for name, p in portions.items() if p.is_stated and _is_served(p)}
            )
        }
        self.assurances = {path: _assurance(each) for path, each in self._served.items()}

    def threats(self) -> list[Threat]:
        return [*self._from_borrowers(), *self._from_a_slow_monitor(), *self._from_settings()]

    def _from_borrowers(self) -> Iterator[Threat]:
        short = [
            path
            for path, portions in self._served.items()
            if any(_is_less(p.floor, min(p.reach, p.capacity), p) for p in portions.values())
        ]
        holders: defaultdict[Shelter, dict[str, None]] = defaultdict(dict)
        slow: dict[str, float] = {}
        for path, portions in self._portions.items():
            for each in portions.values():
                due = each.share if each.is_stated else 0
                if each.shelter and _is_less(due, each.keep, each):
                    holders[each.shelter][path] = None
                wait = each.usage.queue.inherited.minimum_run_time
                if wait and each.takes_work and _is_less(each.keep, each.hold, each):
                    slow[path] = wait
        for shelter, by in holders.items():
            if queues := _outside(short, list(by)):
                who = "other queues" if len(by) > 1 and by.keys() >= {*queues} else listed([*by])
                message = f"{who} can borrow it and keep it until tasks end: {_SHELTERS[shelter]}"
                yield Threat(shelter, message, queues, tuple(by))
        if queues := _outside(list(self._served), list(slow)):
            message = (
                f"{listed(list(slow))} can borrow it and keep it for up to "
                f"{format_time(max(slow.values()))}: minimum-run-time"
            )
            yield Threat("minimum-run-time", message, queues, tuple(slow))

    def _from_a_slow_monitor(self) -> Iterator[Threat]:
        """The rounds in a grace period choose the same containers again."""
        monitor = self._config.preemption
        everyone = [each for portions in self._served.values() for each in portions.values()]
        lent = [p.usage.queue.path for p in everyone if _is_less(p.keep, p.hold, p)]
        queues = _outside(list(self._served), list(dict.fromkeys(lent)))
        if monitor and monitor.policy == "proportional" and queues:
            part = monitor.total_preemption_per_round * monitor.natural_termination_factor
            period = (math.ceil(monitor.grace_period / monitor.interval) + 1) * monitor.interval
            message = (
                f"what others borrow comes back slowly: preemption takes about {part * 100:.3g}% "
                f"of the cluster every {format_time(period)} at most"
            )
            if part < 1:
                yield Threat("slow-preemption", message, queues)

    def _from_settings(self) -> Iterator[Threat]:
        found: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for path, portions in self._served.items():
            queue = next(iter(portions.values())).usage.queue
            threats = list(_to_a_queue(list(portions.values())))
            if isinstance(queue, LeafQueue):
                threats += _to_a_user(queue, self.assurances[path], self._config)
            for threat in threats:
                found[threat].append(path)
        return (Threat(*threat, tuple(paths)) for threat, paths in found.items())


def _is_served(portion: Portion) -> bool:
    return portion.takes_work and portion.reach > 0 and portion.is_open


def _is_less(amount: float, than: float, portion: Portion) -> bool:
    return amount < than - max(portion.total * _NEGLIGIBLE, 0.01)


def _outside(paths: Sequence[str], holders: Sequence[str]) -> tuple[str, ...]:
    """Those for which some holder is neither the queue itself nor above it."""
    return tuple(p for p in paths if any(not f"{p}.".startswith(f"{h}.") for h in holders))


def _assurance(portions: Mapping[str, Portion]) -> Assurance:
    shares = {name: each.share for name, each in portions.items()}
    floors = {name: each.floor for name, each in portions.items()}
    leaf = next(iter(portions.values())).usage.queue
    if not isinstance(leaf, LeafQueue):
        return Assurance(shares, floors, None, None, {})
    percent, factor = leaf.config.minimum_user_limit_percent, leaf.config.user_limit_factor

    def limit(portion: Portion) -> float:
        """The least that the user limit falls to, however many users there are."""
        cap = portion.capacity * factor if factor >= 0 and portion.capacity else portion.reach
        return min(max(portion.share, portion.capacity) * percent / 100, cap)

    def of_weight(weight: float) -> Amounts:
        return {name: min(limit(each) * weight, each.share) for name, each in portions.items()}

    fitting = [each.share / limit(each) for each in portions.values() if limit(each)]
    users = max(int(min(fitting) + _NEGLIGIBLE), 1) if fitting else None
    weighted = {user: of_weight(weight) for user, weight in leaf.users.weights.items()}
    return Assurance(shares, floors, of_weight(1), users, weighted)


def _to_a_queue(portions: Sequence[Portion]) -> Iterator[tuple[str, str]]:
    if not any(_is_less(0, each.share, each) or each.capacity for each in portions):
        yield "no-capacity", "it has no capacity, and gets only what all the others leave"
    elif any(p.is_over_promised and _is_less(p.share, p.capacity, p) for p in portions):
        yield "over-promised", "it and its siblings are promised more than there is"
    if any(queue.config.auto_creation for queue in portions[0].usage.queue.lineage()[1:]):
        yield "created-siblings", "each queue that is created beside it takes a part of its share"


def _to_a_user(
    leaf: LeafQueue, assurance: Assurance, config: SchedulerConfig
) -> Iterator[tuple[str, str]]:
    """Whatever the ordering policy, applications are activated by arrival."""
    settings = leaf.config
    if assurance.users is not None and settings.ordering_policy.startswith("fifo"):
        if assurance.users == 1:
            yield "first-user", "the user who is first in line can take all or most of the queue"
            return
        yield "more-users", "with more busy users than it serves, the last in line can get nothing"
    has_user_limit = config.user_max_parallel_apps is not None
    if not has_user_limit and any(queue.max_parallel_apps >= 0 for queue in leaf.lineage()):
        yield "parallel-apps", "one user's applications can take all of max-parallel-apps"
    part = max(settings.minimum_user_limit_percent / 100, 1 / 2)  # with a second user
    if not (leaf.am_limits.unlimited or 0 <= settings.user_limit_factor * part < 1):
        yield "am-limit", "one user's applications can fill the AM limit, so that no other's start"
