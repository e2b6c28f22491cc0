"""Where the queues come from, and the few ways in which they mean something else for pods."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Final

from attrs import evolve

from capsched.config import load_config, settings
from capsched.config.overrides import SOURCE
from capsched.config.schema import AutoCreation, Preemption, QueueConfig, SchedulerConfig
from capsched.config.volcano import DOT
from capsched.model.errors import InputError, Problem
from capsched.model.java import INT_MAX
from capsched.runtime.kubernetes.objects import Object
from capsched.runtime.kubernetes.objects.groups import Queue

logger = logging.getLogger(__name__)

RECLAIM_INTERVAL: Final = 0.1  # seconds

_INTERVAL: Final = settings.PREEMPTION["interval"].key
_Apply = Callable[[SchedulerConfig], object]
_Manifest = dict[str, Any]


def for_pods(config: SchedulerConfig) -> SchedulerConfig:
    """Pods are fitted in every resource at their own size, and only the Eviction API ends one.

    Hadoop's defaults for the largest container and the highest priority do not apply, nor does
    its pause between rounds of preemption.
    """
    written = {setting for path, setting in config.sources if not path}
    hadoops = SchedulerConfig(config.root)
    has_maximum = config.maximum_allocation != hadoops.maximum_allocation or any(
        setting.startswith("maximum-allocation") for setting in written
    )
    has_top_priority = config.max_application_priority or "max-application-priority" in written
    preemption = config.preemption
    if (
        preemption
        and preemption.interval == Preemption("reclaim").interval
        and _INTERVAL not in written
    ):
        preemption = evolve(preemption, interval=RECLAIM_INTERVAL)
    return evolve(
        config,
        root=_without_lifetimes(config.root),
        calculator="dominant",
        minimum_allocation={},
        maximum_allocation=config.maximum_allocation if has_maximum else {},
        max_application_priority=config.max_application_priority if has_top_priority else INT_MAX,
        preemption=preemption and evolve(preemption, policy="reclaim", grace_period=math.inf),
        warnings=(*config.warnings, *_not_applied(config)),
    )


def _not_applied(config: SchedulerConfig) -> Iterator[Problem]:
    if config.preemption is not None and config.preemption.policy != "reclaim":
        message = "pods are preempted by the reclaim policy, which knows where a pod may run"
        yield Problem("not-supported", message)
    instead = {
        "minimum-allocation": "a pod's requests are not rounded",
        "max-wait-before-kill": "a pod has its terminationGracePeriodSeconds",
        "application-lifetime": "a pod has its activeDeadlineSeconds",
        "node-label": "pods choose nodes by selectors and affinity",
    }
    if config.calculator != "dominant":
        instead["resource-calculator"] = "every resource counts"
    for (_, setting), (name, source) in config.sources.items():
        if why := next((instead[part] for part in instead if part in setting), None):
            yield Problem("not-supported", f"{name} does not apply to pods: {why}", source)


def _without_lifetimes(queue: QueueConfig) -> QueueConfig:
    """The engine would free the room of a pod that goes on running."""
    return evolve(
        queue,
        maximum_application_lifetime=None,
        default_application_lifetime=None,
        children=tuple(map(_without_lifetimes, queue.children)),
        auto_creation=queue.auto_creation and _templates_without_lifetimes(queue.auto_creation),
    )


def _templates_without_lifetimes(creation: AutoCreation) -> AutoCreation:
    return evolve(
        creation,
        leaf=_without_lifetimes(creation.leaf),
        parent=creation.parent and _without_lifetimes(creation.parent),
        named_leaves={k: _without_lifetimes(v) for k, v in creation.named_leaves.items()},
        named_parents={k: _without_lifetimes(v) for k, v in creation.named_parents.items()},
    )


class QueueSource:
    """Knows the last good configuration, which outlasts both a bad update and a term as leader."""

    def __init__(self, overrides: Mapping[str, str] = MappingProxyType({})) -> None:
        self._overrides = overrides
        self.good: SchedulerConfig | None = None
        self.error: str | None = None  # why the newest is not the good one

    def refresh(self, apply: _Apply) -> InputError | None:
        """Returns an error once. What `apply` refuses is tried again, as a queue may drain."""
        before, earlier_error, error = self.good, self.error, None
        try:
            self._update(apply)
        except InputError as raised:
            error = raised
        if self.good is not None and self.good is not before:
            logger.info("loaded %d queues", sum(1 for _ in self.good.root.walk()))
            for warning in self.good.warnings:
                logger.warning("%s", warning)
        self.error = None if error is None else str(error)
        return error if self.error != earlier_error else None

    def _update(self, apply: _Apply) -> None:
        raise NotImplementedError

    def _adopt(self, config: SchedulerConfig, apply: _Apply) -> None:
        if config != self.good:
            apply(config)
            self.good = config


class QueueFile(QueueSource):
    def __init__(self, path: Path, overrides: Mapping[str, str] = MappingProxyType({})) -> None:
        super().__init__(overrides)
        self._path = path
        self._loaded: tuple[object, SchedulerConfig | InputError] | None = None  # by stamp

    def _update(self, apply: _Apply) -> None:
        stamp = self._stamp()
        if self._loaded is None or self._loaded[0] != stamp:
            try:
                self._loaded = stamp, for_pods(load_config(self._path, overrides=self._overrides))
            except InputError as error:
                self._loaded = stamp, error
        if isinstance(self._loaded[1], InputError):
            raise InputError(self._loaded[1].problems)
        self._adopt(self._loaded[1], apply)

    def _stamp(self) -> object:
        """It follows links, which is how the kubelet updates a mounted ConfigMap."""
        try:
            files = sorted(self._path.iterdir()) if self._path.is_dir() else [self._path]
            stats = [file.stat() for file in files if file.exists()]
        except OSError as error:
            return error.errno
        return [(stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in stats]


class VolcanoQueues(QueueSource):
    """Follows a watch of Queue objects. A bad one stays as it last was, or else is left out."""

    def __init__(self, overrides: Mapping[str, str] = MappingProxyType({})) -> None:
        """Raises `InputError` for an override that is wrong whatever the queues."""
        super().__init__(overrides)
        self._load({"default": {"kind": "Queue", "metadata": {"name": "default"}}})
        self.objects: dict[str, Queue] = {}
        self.refused: dict[str, str] = {}  # by the name in a path, with why
        self._in_force: dict[str, _Manifest] = {}

    def put(self, item: Object) -> None:
        assert isinstance(item, Queue)
        self.objects[item.key] = item

    def remove(self, item: Object) -> None:
        del self.objects[item.key]

    def _update(self, apply: _Apply) -> None:
        wanted = {name: _manifest(queue) for name, queue in self.objects.items()}
        names = sorted(wanted.keys() | self._in_force.keys(), key=self._seniority)
        changes = [name for name in names if wanted.get(name) != self._in_force.get(name)]
        errors: dict[str, InputError] = {}
        if not changes and self.good is None:
            self._load({})
        while changes:  # again after any success, which may have been another's parent
            errors = self._try(changes, wanted, apply)
            changes = list(errors) if len(errors) < len(changes) else []
        self.refused = {n.replace(".", DOT): e.problems[0].message for n, e in errors.items()}
        if errors:
            raise InputError([problem for error in errors.values() for problem in error.problems])

    def _seniority(self, name: str) -> tuple[str, str]:
        """Of two that cannot both hold, the newer is the bad one."""
        queue = self.objects.get(name)
        return (queue.metadata.creation_timestamp or "") if queue else "", name

    def _try(
        self, names: list[str], wanted: dict[str, _Manifest], apply: _Apply
    ) -> dict[str, InputError]:
        """Take on these changes, by halves if need be. Returns those that are refused."""
        manifests = {name: each for name, each in self._in_force.items() if name not in names}
        manifests |= {name: wanted[name] for name in names if name in wanted}
        try:
            self._adopt(self._load(manifests), apply)
        except InputError as error:
            if len(names) == 1:
                return {names[0]: error}
            half = len(names) // 2
            return self._try(names[:half], wanted, apply) | self._try(names[half:], wanted, apply)
        self._in_force = manifests
        return {}

    def _load(self, manifests: dict[str, _Manifest]) -> SchedulerConfig:
        """A setting for a queue that is not there waits for it, with a warning."""
        listed = {"kind": "List", "items": [manifests[name] for name in sorted(manifests)]}
        try:
            return for_pods(load_config(listed, overrides=self._overrides))
        except InputError as error:
            absent = [p for p in error.problems if (p.code, p.source) == ("unknown-queue", SOURCE)]
            if not absent:
                raise
        idle = {problem.message.partition(": ")[0] for problem in absent}
        rest = {key: value for key, value in self._overrides.items() if key not in idle}
        config = for_pods(load_config(listed, overrides=rest))
        return evolve(config, warnings=(*config.warnings, *absent))


def _manifest(queue: Queue) -> _Manifest:
    """Without what changes all the time, such as the rest of its status."""
    metadata = {"name": queue.key, "annotations": queue.metadata.annotations}
    created = queue.metadata.creation_timestamp
    return {
        "kind": "Queue",
        "metadata": metadata | ({"creationTimestamp": created} if created else {}),
        "spec": queue.spec,
        "status": {"state": (queue.status or {}).get("state")},
    }
