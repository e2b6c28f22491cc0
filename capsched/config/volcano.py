"""Volcano's Queue manifests, turned into properties with Volcano's defaults."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, Final

from attrs import frozen

from capsched.config import settings
from capsched.config.files import refusal
from capsched.config.located import locate
from capsched.config.manifests import queue_manifests
from capsched.config.properties import Entry, Properties
from capsched.config.report import Report
from capsched.config.schema import ROOT
from capsched.config.scope import property_name
from capsched.config.settings import Setting
from capsched.config.tree import MAX_DEPTH
from capsched.config.values import BadValue, quoted, scalar, whole_number
from capsched.model.errors import Source
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY, UNITS

MAX_WEIGHT: Final = 65535
DOT: Final = "_dot_"  # stands for a dot in a name

_QUANTITY: Final = re.compile(
    r"\+?(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)
_FIELDS: Final = (
    *("parent", "weight", "priority", "reclaimable"),
    *("deserved", "capability", "guarantee"),
)
# Each with the value that asks for nothing.
_FIELDS_LEFT_OUT: Final = {
    "affinity": None,
    "extendClusters": None,
    "type": "kube",
    "dequeueStrategy": "traverse",
}
_DEFAULTS: Final[dict[Setting[Any], object]] = {
    settings.CAPACITY_MODE: "deserved",
    settings.CALCULATOR: "dominant",
    settings.MINIMUM_ALLOCATION: {},
    settings.MAXIMUM_ALLOCATION: {},
    settings.GENERAL["backfill"]: True,
    settings.GENERAL["placement"]: "pack",
    settings.DEFAULT_USER_LIMITS["user_limit_factor"]: -1,
    settings.AM_LIMITS: False,
    settings.APPLICATION_LIMITS: False,
    settings.MAX_PRIORITY: INT_MAX,
    settings.MONITORS_ENABLED: True,
    settings.PREEMPTION_POLICY: "reclaim",
}

_Fields = Mapping[str, object]


@frozen
class _Queue:
    name: str
    source: Source | None
    metadata: _Fields
    spec: _Fields
    status: _Fields

    @property
    def parent(self) -> str:
        return str(self.spec.get("parent") or ROOT)

    @property
    def age(self) -> tuple[bool, str]:
        """Volcano breaks a tie between queues in favour of the older."""
        created = self.metadata.get("creationTimestamp")
        return created is None, str(created)


def read_manifests(documents: Iterable[object], properties: Properties, report: Report) -> None:
    _Reader(properties, report).read(documents)


class _Reader:
    def __init__(self, properties: Properties, report: Report) -> None:
        self._properties = properties
        self._report = report
        self._queues: dict[str, _Queue] = {}
        self._children: defaultdict[str, list[_Queue]] = defaultdict(list)

    def read(self, documents: Iterable[object]) -> None:
        for manifest in queue_manifests(documents, self._report):
            self._collect(manifest)
        if not self._queues.keys() - {ROOT}:
            self._report.raise_errors()
            message = "there is no Volcano Queue here" + (" but root" if self._queues else "")
            self._report.error("no-queues", message, self._properties.origin)
            self._report.raise_errors()
        for setting, value in _DEFAULTS.items():
            self._properties.put(setting.hadoop, Entry(value, setting.key, None, "yaml"))
        for queue in sorted(self._queues.values(), key=lambda queue: queue.age):
            if queue.name != ROOT:
                self._children[queue.parent].append(queue)
        root = self._queues.get(ROOT) or _Queue(ROOT, self._properties.origin, {}, {}, {})
        self._put(ROOT, settings.ORDERING_POLICY, "priority-utilization", root, "priority")
        self._put(ROOT, settings.MAXIMUM, self._amounts(root, "capability"), root, "capability")
        reached = {ROOT, *self._put_children(root, ROOT)}
        for queue in self._queues.values():
            if queue.name not in reached:
                self._report_stray(queue)
        if reached == {ROOT}:
            self._report.raise_errors()  # there is no tree to check

    def _collect(self, manifest: _Fields) -> None:
        metadata, spec, status = (
            self._part(manifest, key) for key in ("metadata", "spec", "status")
        )
        name, source = metadata.get("name"), locate(metadata, "name") or locate(manifest, "kind")
        if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
            message = (
                f"a Queue needs a metadata.name of letters, digits and dashes, not {quoted(name)}"
            )
            self._report.error("queue-name", message, source)
        elif name in self._queues:
            first = self._queues[name].source
            message = f"the Queue {name} is defined twice" + (
                f", first at {first}" if first else ""
            )
            self._report.error("queue-name", message, source)
        else:
            self._queues[name] = _Queue(name, source, metadata, spec, status)
            self._warn_of_unused_fields(self._queues[name])

    def _part(self, fields: _Fields, key: str) -> _Fields:
        part = fields.get(key)
        if isinstance(part, Mapping):
            return part
        if part is not None:
            message = f"{key}: expected a mapping, not {quoted(part)}"
            self._report.error("bad-value", message, locate(fields, key))
        return {}

    def _warn_of_unused_fields(self, queue: _Queue) -> None:
        for key, value in queue.spec.items():
            name, source = f"spec.{key} of {queue.name}", locate(queue.spec, key)
            if key in _FIELDS_LEFT_OUT:
                if value and value != _FIELDS_LEFT_OUT[key]:
                    self._report.warn("not-supported", f"{name} is left out of capsched", source)
            elif key not in _FIELDS:
                hint = self._report.suggestion(str(key), _FIELDS)
                self._report.warn("unknown-key", f"{name} is not a field{hint}", source)
        annotations = self._part(queue.metadata, "annotations")
        if "volcano.sh/hierarchy" in annotations and queue.name not in (ROOT, "default"):
            message = f"the hierarchy annotations of {queue.name} are left out; use spec.parent"
            self._report.warn("not-supported", message, locate(annotations, "volcano.sh/hierarchy"))

    def _put_children(self, parent: _Queue, path: str) -> Iterator[str]:
        """Yields the name of every queue that it reaches."""
        children = self._children[parent.name]
        if not children:
            return
        if path.count(".") >= MAX_DEPTH:
            message = f"queues are nested deeper than the limit of {MAX_DEPTH}"
            raise refusal("too-deep", message, parent.source)
        names = [self._path_name(child) for child in children]
        self._put(path, settings.QUEUES, names, parent, "parent")
        deserved = [self._amounts(child, "deserved") for child in children]
        none_deserves = not any(deserved)
        for child, name, amounts in zip(children, names, deserved, strict=True):
            child_path = f"{path}.{name}"
            weight = self._weight(child)
            if none_deserves or (not amounts and child.spec.get("weight")):
                self._put(child_path, settings.CAPACITY, f"{weight}w", child, "weight")
            else:
                self._put(child_path, settings.CAPACITY, amounts, child, "deserved")
            self._put_fields(child, child_path)
            yield child.name
            yield from self._put_children(child, child_path)

    def _path_name(self, queue: _Queue) -> str:
        name = queue.name.replace(".", DOT)
        if name != queue.name:
            message = f"the Queue {queue.name} is named {name} here, since dots divide a path"
            self._report.warn("queue-name", message, queue.source)
        return name

    def _put_fields(self, queue: _Queue, path: str) -> None:
        fields = settings.ANY_QUEUE
        self._put(path, settings.MAXIMUM, self._amounts(queue, "capability"), queue, "capability")
        self._put(path, fields["guarantee"], self._guarantee(queue), queue, "guarantee")
        for key in ("priority", "reclaimable"):
            self._put(path, fields[key], queue.spec.get(key), queue, key)
        if queue.status.get("state") in ("Closed", "Closing"):
            source = locate(queue.status, "state")
            entry = Entry("stopped", f"status.state of {queue.name}", source, "yaml")
            self._properties.put(property_name(path, fields["state"]), entry)

    def _put(
        self, path: str, setting: Setting[Any], value: object, queue: _Queue, key: str
    ) -> None:
        if value is not None:
            source = locate(queue.spec, key) if key in queue.spec else queue.source
            entry = Entry(value, f"spec.{key} of {queue.name}", source, "yaml")
            self._properties.put(property_name(path, setting), entry)

    def _weight(self, queue: _Queue) -> int:
        try:
            weight = whole_number(scalar(queue.spec.get("weight") or 1)) or 1  # 0 is "not set"
            if not 1 <= weight <= MAX_WEIGHT:
                raise BadValue(f"{weight} is not from 1 to {MAX_WEIGHT}")
        except BadValue as error:
            message = f"spec.weight of {queue.name}: {error}"
            self._report.error("bad-value", message, locate(queue.spec, "weight"))
            return 1
        return weight

    def _guarantee(self, queue: _Queue) -> dict[str, object] | None:
        guarantee = self._part(queue.spec, "guarantee")
        if guarantee.keys() - {"resource"}:
            message = f"spec.guarantee of {queue.name}: only the amounts under resource count"
            self._report.warn("unknown-key", message, locate(queue.spec, "guarantee"))
        return self._quantities(
            self._part(guarantee, "resource"), f"spec.guarantee of {queue.name}"
        )

    def _amounts(self, queue: _Queue, key: str) -> dict[str, object] | None:
        return self._quantities(self._part(queue.spec, key), f"spec.{key} of {queue.name}")

    def _quantities(self, written: _Fields, field: str) -> dict[str, object] | None:
        """In the queue YAML's units. No cores or no memory means "not stated"; no GPUs does not."""
        amounts: dict[str, object] = {}
        for name, value in written.items():
            source = locate(written, name)
            if name == "pods":
                self._report.warn("not-supported", f"{field}: pods is left out of capsched", source)
                continue
            try:
                amount = parse_quantity(value)
            except BadValue as error:
                self._report.error("bad-value", f"{field}: {name}: {error}", source)
                continue
            if name == MEMORY and 0 < amount < UNITS["Mi"]:
                message = f"{field}: memory {value} is in bytes; write a unit such as Mi or Gi"
                self._report.warn("misread-value", message, source)
            if name == MEMORY and amount:
                amounts[name] = math.ceil(amount / UNITS["Mi"])
            elif name == "cpu" and amount:
                amounts[name] = f"{math.ceil(amount * 1000)}m"
            elif name not in (MEMORY, "cpu"):
                amounts[name] = int(amount) if amount.denominator == 1 else float(amount)
        return amounts or None

    def _report_stray(self, queue: _Queue) -> None:
        """A queue that does not hang from root. One below a missing parent is not to blame."""
        source = locate(queue.spec, "parent")
        if queue.parent not in self._queues:
            hint = self._report.suggestion(queue.parent, self._queues.keys() - {queue.name})
            message = f"the parent of {queue.name}, {queue.parent:.80}, is not defined{hint}"
            self._report.error("unknown-queue", message, source)
            return
        ancestor = queue
        for _ in range(MAX_DEPTH):
            if ancestor.parent not in self._queues:
                return
            ancestor = self._queues[ancestor.parent]
        self._report.error("queue-cycle", f"the parents of {queue.name} go in a circle", source)


def parse_quantity(value: object) -> Fraction:
    match = _QUANTITY.fullmatch(scalar(value))
    if match is None:
        raise BadValue(f"{quoted(value)} is not a Kubernetes quantity such as 2, 500m or 8Gi")
    return Fraction(match[1] + (match[2] or "")) * UNITS[match[3] or ""]
