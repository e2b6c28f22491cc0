"""A live cluster, read once and never written: why its pods wait, and itself as a workload."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any, Final

from attrs import evolve

from capsched.config.files import refusal
from capsched.config.schema import SchedulerConfig
from capsched.diagnosis.explanation import Explanation
from capsched.model import reasons
from capsched.model.errors import Problem, Source
from capsched.model.expected import DEFAULT_RUN_TIME
from capsched.model.kubernetes_amounts import as_demand
from capsched.model.resource import Resource
from capsched.runtime.kubernetes.client import kinds
from capsched.runtime.kubernetes.client.api import Api, ApiError, connect, persist
from capsched.runtime.kubernetes.client.credentials import Credentials
from capsched.runtime.kubernetes.client.watch import list_all
from capsched.runtime.kubernetes.decisions.constraints import node_rules
from capsched.runtime.kubernetes.decisions.jobs import Member
from capsched.runtime.kubernetes.decisions.planner import Planner, Policy
from capsched.runtime.kubernetes.decisions.terms import POD_GROUP
from capsched.runtime.kubernetes.objects import Object, Pod
from capsched.runtime.kubernetes.objects.groups import PodGroup, Queue
from capsched.runtime.kubernetes.queues import VolcanoQueues, for_pods
from capsched.scheduler import CapacityScheduler

_ATTEMPTS: Final = 3
_GRACE_PERIOD: Final = 30.0  # a pod's default, so that a trial can play reclaim to its end

_Objects = dict[type[Object], list[Object] | None]  # None: they may not be read


class Inspection:
    def __init__(
        self,
        credentials: Credentials,
        policy: Policy,
        config: SchedulerConfig | None,
        overrides: Mapping[str, str],
    ) -> None:
        """Without a `config`, the queues are its Queue objects. Raises `InputError`."""
        try:
            listed = asyncio.run(_list(credentials, with_queues=config is None))
        except ApiError as error:
            message = f"cannot be read: {error}"
            raise refusal("unreachable", message, Source(credentials.server)) from None
        self._scheduler_names = policy.scheduler_names
        self.warnings: list[Problem] = []
        refused: dict[str, str] = {}
        if config is None:
            config, refused = self._from_queues(listed.pop(Queue) or [], overrides)
        else:
            config = for_pods(config)
        self.warnings += config.warnings
        preemption = config.preemption and evolve(config.preemption, grace_period=_GRACE_PERIOD)
        self._planner = planner = Planner(
            evolve(config, preemption=preemption), policy, time.time()
        )
        planner.explainer.refused_queues = refused
        for kind, items in listed.items():
            if items is None:
                planner.directory.forbidden.add(kind)
                self.warnings.append(Problem("unread", f"no {kind.__name__} may be read"))
            for item in items or ():
                planner.put(item)
        planner.take_stock()
        self._pods = [pod for pod in listed[Pod] or () if isinstance(pod, Pod)]
        self._jobs = {job.name: job for job in sorted(planner.jobs(), key=lambda job: job.age)}

    def _from_queues(
        self, queues: list[Object], overrides: Mapping[str, str]
    ) -> tuple[SchedulerConfig, dict[str, str]]:
        source = VolcanoQueues(overrides)
        for queue in queues:
            source.put(queue)
        error = source.refresh(CapacityScheduler)
        if error is not None and source.good is None:
            raise error
        assert source.good is not None
        self.warnings += error.problems if error else ()
        return source.good, source.refused

    # Why pods wait

    def waiting(self) -> dict[str, Hashable]:
        """The names of the gangs and pods that wait. One explanation serves those of one key."""
        keys: dict[str, Hashable] = {}
        for name, job in self._jobs.items():
            if waiting := job.waiting():
                app = job.application if job.asking() else None
                keys[name] = (app.reason_code, app.queue, app.user) if app else waiting[0].obstacle
        return keys | dict.fromkeys(self._not_let_in(), "not let in")

    def named(self, name: str) -> dict[str, Hashable]:
        """By the name of a pod or a gang, with or without its namespace."""
        names = {
            own: [own, own.partition("@")[0], *(m.pod.key for m in job.members.values())]
            for own, job in self._jobs.items()
        } | {key: [key] for key in self._not_let_in()}
        found: dict[str, Hashable] = {
            own: own
            for own, keys in names.items()
            if any(name in (key, key.partition("/")[2]) for key in keys)
        }
        if not found:
            schedulers = " or ".join(self._scheduler_names)
            raise refusal("unknown-application", f"{schedulers} has no pod or gang {name}", None)
        return found

    def explain(self, name: str, *, whole: bool) -> Explanation:
        job, planner = self._jobs.get(name), self._planner
        if job is None:
            outlook = "Its controller may be waiting for a scheduler to mark it Inqueue."
            return Explanation(f"{name} is a Pending PodGroup with no pods.", outlook=outlook)
        asking, waiting = job.asking(), job.waiting()
        if not waiting:
            return Explanation(f"{name} is not waiting.")
        reason = planner.explainer.why((asking or waiting)[0])
        if job.application is None or not asking:
            return Explanation(f"{name} is waiting: {reason}.", reason)
        explanation = planner.scheduler.explain(job.application, whole=whole)
        if reason and reason.code == reasons.NO_ROOM and reason != job.application.reason:
            return evolve(explanation, details=(f"In full: {reason}.", *explanation.details))
        return explanation

    def _not_let_in(self) -> list[str]:
        with_pods = {
            f"{pod.metadata.namespace}/{pod.metadata.annotations.get(POD_GROUP)}"
            for pod in self._pods
        }
        groups = self._planner.directory.every(PodGroup)
        return [g.key for g in groups if g.status.phase == "Pending" and g.key not in with_pods]

    def unknowns(self) -> Iterator[str]:
        if any(m.pod.spec.scheduler_name == "volcano" for m in self._planner.waiting()):
            yield "what Volcano's own plugins make of these pods: all this is by capsched's rules"

    # As a workload

    def workload(self) -> dict[str, Any]:
        """What runs is submitted first. Labels say which nodes each kind of pod may run on."""
        nodes = self._planner.scheduler.nodes()
        labels: dict[str, dict[str, str]] = {node.name: {} for node in nodes}
        classes = _NodeClasses(self._planner, labels)
        applications = []
        for name, job in sorted(self._jobs.items(), key=lambda each: not each[1].placed()):
            members = [m for m in job.members.values() if m.container or m.request]
            members = [member for member in members if not member.is_leaving]
            if job.application is None or job.terms is None or not members:
                continue
            entry: dict[str, Any] = {"name": name, "user": job.application.user}
            entry |= {"queue": job.application.queue, "submit": 0 if job.placed() else 1}
            stated = {
                "priority": job.application.priority,
                "min-member": min(job.application.min_member, len(members)),
                "together": job.terms.together,
                "prefer-together": job.terms.prefer_together,
            }
            entry |= {key: value for key, value in stated.items() if value}
            applications.append(entry | {"tasks": _tasks(members, classes)})
            for node in nodes if job.terms.together or job.terms.prefer_together else ():
                key = job.terms.together or job.terms.prefer_together or ""
                labels[node.name] |= {key: node.labels[key]} if key in node.labels else {}
        return {
            "nodes": [
                {"name": node.name, "resources": _amounts(node.resource)}
                | ({"labels": labels[node.name]} if labels[node.name] else {})
                for node in nodes
            ],
            "applications": applications,
        }


class _NodeClasses:
    """A workload has no taints or affinity, so each set of nodes that pods keep to gets a label."""

    def __init__(self, planner: Planner, labels: dict[str, dict[str, str]]) -> None:
        self._nodes = planner.nodes
        self._labels = labels
        self._allowed: dict[object, frozenset[str]] = {}
        self._names: dict[frozenset[str], str] = {}

    def label(self, member: Member) -> str | None:
        rules = node_rules(member.pod)
        if rules not in self._allowed:
            suits = (node for node in self._nodes if not self._nodes.refusal(*rules, node))
            self._allowed[rules] = frozenset(suits)
        allowed = self._allowed[rules]
        if member.node and member.node not in allowed:  # such as one that is cordoned by now
            allowed |= {member.node}
        if len(allowed) == len(self._labels):
            return None
        if allowed not in self._names:
            self._names[allowed] = name = f"suits-{len(self._names) + 1}"
            for node in allowed:
                self._labels[node][name] = "yes"
        return self._names[allowed]


def _tasks(members: list[Member], classes: _NodeClasses) -> list[dict[str, Any]]:
    """Each runs for what is left of its estimate or of an hour, or else as long again."""
    alike: Counter[tuple[Resource, int, str | None]] = Counter()
    for member in members:
        age = -member.container.started if member.container else 0.0
        left = (member.estimate or DEFAULT_RUN_TIME) - age
        seconds = max(round(left if left > 0 else age), 1)
        alike[as_demand(member.takes), seconds, classes.label(member)] += 1
    return [
        {"count": count, "resources": _amounts(size), "duration": seconds, "estimate": seconds}
        | ({"selector": {label: "yes"}} if label else {})
        for (size, seconds, label), count in alike.items()
    ]


def _amounts(resource: Resource) -> dict[str, float]:
    return {
        name: int(amount) if amount == int(amount) else amount for name, amount in resource.items()
    }


async def _list(credentials: Credentials, *, with_queues: bool) -> _Objects:
    paths = kinds.NEEDED | kinds.OPTIONAL | ({kinds.QUEUES: Queue} if with_queues else {})
    async with connect(credentials) as api:
        return {kind: await _list_one(api, path, kind) for path, kind in paths.items()}


async def _list_one(api: Api, path: str, kind: type[Object]) -> list[Object] | None:
    try:
        return (await persist(partial(list_all, api, path, kind), _ATTEMPTS))[0]
    except ApiError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return []
        if error.code == HTTPStatus.FORBIDDEN and path in kinds.OPTIONAL:
            return None
        raise
