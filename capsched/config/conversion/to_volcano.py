"""A tree of queues as Volcano's Queue manifests."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from typing import Final

from attrs import frozen

from capsched.config.conversion.notation import quantity
from capsched.config.conversion.volcano_admission import QueueSpec, make_admissible
from capsched.config.conversion.yaml_text import Block, yaml_text
from capsched.config.inheritance import Inherited, above_root, inherit
from capsched.config.report import Report
from capsched.config.schema import (
    DEFAULT_PARTITION,
    ROOT,
    Amounts,
    Capacity,
    Percent,
    QueueConfig,
    SchedulerConfig,
    Weight,
)
from capsched.config.values import listed
from capsched.config.volcano import DOT, MAX_WEIGHT
from capsched.model.quantity import MEMORY, VCORES

_API_VERSION: Final = "scheduling.volcano.sh/v1beta1"
_LONGEST_NAME: Final = 240  # of Kubernetes' 253, leaving room for a number
_GIVE_NODES: Final = "give --nodes to turn shares into amounts"
_KUBERNETES_NAMES: Final = {
    VCORES: "cpu",
    "yarn.io/gpu": "nvidia.com/gpu",
}  # YARN knows no other GPU
# What a node can offer: Kubernetes' own resources, and those of a vendor's device plugin.
_OFFERED: Final = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.+|(?!yarn\.io/).+/.+")


@frozen
class Size:
    capacity: Amounts
    maximum: Amounts


Sizes = Mapping[str, Size]  # by path


class VolcanoWriter:
    def __init__(self, config: SchedulerConfig, sizes: Sizes | None, losses: Report) -> None:
        self._config = config
        self._sizes = sizes
        self._losses = losses
        self._names = _kubernetes_names(config.root)
        self._lost: dict[tuple[str, str, str], dict[str, None]] = {}
        self._specs: dict[str, QueueSpec] = {}
        self._weights_by_path: dict[str, int] = {}

    @property
    def paths(self) -> dict[str, str]:
        """What each queue's path is when the manifests are read."""
        paths = {ROOT: ROOT}
        for path, queue in self._config.root.walk():
            for child in queue.children:
                name = self._names[f"{path}.{child.name}"].replace(".", DOT)
                paths[f"{path}.{child.name}"] = f"{paths[path]}.{name}"
        return paths

    def write(self) -> str:
        root = self._config.root
        for planned in self._plan(root, ROOT):
            for loss in make_admissible(planned, {}):
                self._lose(*loss)
        manifests = [*self._below(root, ROOT, inherit(root, above_root(self._config)))]
        if capability := self._quantities(self._capability(root, ROOT), ROOT):
            manifests.insert(0, _manifest(ROOT, Block(capability=capability)))
            message = "Volcano takes a capability for {} only with its webhook's "
            message += "--enable-root-queue-protection=false"
            self._lose("refused", "maximum-capacity", message, ROOT)
        for (code, key, message), (first, *others) in self._lost.items():
            written = self._config.sources.get((first, key))
            text = message.replace("{}", listed([first, *others]))
            self._losses.warn(code, text, written[1] if written else None)
        return "---\n".join(map(yaml_text, manifests))

    def _plan(self, parent: QueueConfig, parent_path: str) -> list[QueueSpec]:
        specs = []
        shares = self._shares(parent.children, parent_path)
        for queue, share in zip(parent.children, shares, strict=True):
            path = f"{parent_path}.{queue.name}"
            if isinstance(share, int):
                self._weights_by_path[path] = share
            self._specs[path] = QueueSpec(
                path,
                {} if isinstance(share, int) else share,
                self._capability(queue, path),
                {name: amount for name, amount in queue.guarantee.items() if amount},
                self._plan(queue, path),
            )
            specs.append(self._specs[path])
            self._name_what_partitions_have(queue, path)
        return specs

    def _name_what_partitions_have(self, queue: QueueConfig, path: str) -> None:
        for partition, share in queue.shares.items():
            if partition != DEFAULT_PARTITION and isinstance(share.capacity, Mapping):
                names = ", ".join(name for name, amount in share.capacity.items() if amount)
                message = f"the {names or 'share'} of {{}} in the partition {partition} is left out"
                self._lose(
                    "left-out", f"accessible-node-labels.{partition}.capacity", message, path
                )

    def _below(self, parent: QueueConfig, parent_path: str, above: Inherited) -> Iterator[Block]:
        # Volcano takes no negative priority, and only the order among siblings counts.
        lowest = min([0, *(queue.priority for queue in parent.children)])
        for queue in parent.children:
            path, own = f"{parent_path}.{queue.name}", inherit(queue, above)
            planned = self._specs[path]
            spec = Block({} if parent_path == ROOT else {"parent": self._names[parent_path]})
            if path in self._weights_by_path:
                spec["weight"] = self._weights_by_path[path]
            if planned.deserved:
                spec["deserved"] = self._quantities(planned.deserved, path)
            if planned.capability:
                spec["capability"] = self._quantities(planned.capability, path)
            if planned.guarantee:
                spec["guarantee"] = Block(resource=self._quantities(planned.guarantee, path))
            if queue.priority != lowest and above.respects_priority:
                spec["priority"] = queue.priority - lowest
            spec["reclaimable"] = queue.reclaimable and not own.disable_preemption
            yield self._queue(queue, path, spec)
            yield from self._below(queue, path, own)

    def _queue(self, queue: QueueConfig, path: str, spec: Block) -> Block:
        name = self._names[path]
        if name != queue.name.replace(DOT, "."):
            message = f"{path} is named {name}: Queues need unique names that suit Kubernetes"
            written = self._config.sources.get((path.removesuffix(f".{queue.name}"), "queues"))
            self._losses.warn("renamed", message, written[1] if written else None)
        manifest = _manifest(name, spec)
        if queue.state == "stopped":
            manifest["status"] = Block(state="Closed")
            message = "applying a manifest closes no queue; use vcctl queue operate for {}"
            self._lose("ignored", "state", message, path)
        return manifest

    def _shares(
        self, siblings: Sequence[QueueConfig], parent: str
    ) -> Sequence[int | dict[str, int]]:
        """Siblings have either deserved amounts or weights."""
        paths = [f"{parent}.{queue.name}" for queue in siblings]
        capacities = [queue.shares[DEFAULT_PARTITION].capacity for queue in siblings]
        kinds = {type(each) for each in capacities if each is not None}
        is_volcanos = self._config.capacity_mode == "deserved" and kinds == {Weight}
        if kinds in ({Percent}, {Weight}) and (self._sizes is None or is_volcanos):
            shares = [
                each.value if isinstance(each, Percent | Weight) else 0 for each in capacities
            ]
            return self._weights(shares, paths, parent)
        return [self._amounts(*each, "capacity") for each in zip(capacities, paths, strict=True)]

    def _weights(self, shares: Sequence[float], paths: Sequence[str], parent: str) -> list[int]:
        exact = [Fraction(str(share)) for share in shares]
        scale = Fraction(math.lcm(*(share.denominator for share in exact)))
        scale = min(scale, Fraction(MAX_WEIGHT, max(exact) or 1))
        weights = [max(1, round(share * scale)) for share in exact]
        for path, share, weight in zip(paths, exact, weights, strict=True):
            if weight != share * scale:
                message = f"the weight of {{}} is rounded, to a whole number from 1 to {MAX_WEIGHT}"
                self._lose("approximated", "capacity", message, path)
        if parent != ROOT and self._config.capacity_mode != "deserved":
            message = "only capsched divides {} by weight; Volcano nests deserved amounts alone: "
            self._lose("approximated", "queues", message + _GIVE_NODES, parent)
        return weights

    def _capability(self, queue: QueueConfig, path: str) -> dict[str, int]:
        maximum = queue.shares[DEFAULT_PARTITION].maximum
        if maximum is None or maximum == Percent(100.0):
            return {}
        capability = self._amounts(maximum, path, "maximum-capacity")
        if self._sizes and not all(self._sizes[path].maximum.get(n, 1) for n in (MEMORY, VCORES)):
            message = "the maximum of {} has no cores or no memory, which to Volcano is no limit"
            self._lose("left-out", "maximum-capacity", message, path)
        for name, most in capability.items():
            if not most and not (isinstance(maximum, Mapping) and maximum.get(name) == 0):
                message = f"the maximum of {{}} rounds down to no {name}, so it can never use any"
                self._lose("approximated", "maximum-capacity", message, path)
        return capability

    def _amounts(self, written: Capacity | None, path: str, key: str) -> dict[str, int]:
        if written is None:
            return {}
        parts = written if isinstance(written, Mapping) else {}
        amounts = {name: part for name, part in parts.items() if isinstance(part, int)}
        if not parts or len(amounts) < len(parts):
            if self._sizes is None:
                which = f" (for {', '.join(n for n in parts if n not in amounts)})" if parts else ""
                message = f"Volcano takes the {key} of {{}} only as an amount{which}; {_GIVE_NODES}"
                self._lose("left-out", key, message, path)
            else:
                size = self._sizes[path]
                real = size.capacity if key == "capacity" else size.maximum
                amounts = {n: real[n] for n in real if n in parts or not parts} | amounts
        if key == "maximum-capacity" and self._config.capacity_mode == "vector":
            amounts = {name: each for name, each in amounts.items() if each}  # 0 is no maximum
        return _stated(amounts)

    def _quantities(self, amounts: Amounts, path: str) -> Block:
        block = Block()
        for name in sorted(amounts, key=lambda name: (name != VCORES, name != MEMORY)):
            theirs = _KUBERNETES_NAMES.get(name, name)
            theirs = name if theirs in amounts else theirs
            block[theirs] = quantity(name, amounts[name])
            if not _OFFERED.fullmatch(theirs):
                message = f"no Kubernetes node offers the {name} of {{}}; rename it to what the "
                self._lose("unknown-resource", "capacity", message + "device plugin calls it", path)
            elif name not in (theirs, VCORES):
                self._lose("renamed", "capacity", f"the {name} of {{}} is named {theirs}", path)
        return block

    def _lose(self, code: str, key: str, message: str, path: str) -> None:
        """All the queues that lose the same thing share a message, where `{}` stands."""
        self._lost.setdefault((code, key, message), {})[path] = None


def _manifest(name: str, spec: Block) -> Block:
    return Block(apiVersion=_API_VERSION, kind="Queue", metadata=Block(name=name), spec=spec)


def _stated(amounts: Amounts) -> dict[str, int]:
    """To Volcano, no cores or no memory means "not stated"."""
    return {name: each for name, each in amounts.items() if each or name not in (MEMORY, VCORES)}


def _kubernetes_names(root: QueueConfig) -> dict[str, str]:
    """By path. A name that several queues have gets its ancestors' in front."""
    own = {path: _subdomain(queue.name) for path, queue in root.walk()}
    uses = Counter(own.values())
    names = {path: name for path, name in own.items() if uses[name] == 1 or path == ROOT}
    taken = set(names.values())
    for path in own:
        if path not in names:
            name = _subdomain(path.removeprefix(f"{ROOT}.").replace(".", "-"))
            candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
            names[path] = next(each for each in candidates if each not in taken)
            taken.add(names[path])
    return names


def _subdomain(name: str) -> str:
    labels = name.replace(DOT, ".").lower()[:_LONGEST_NAME].split(".")
    cleaned = (re.sub(r"[^a-z0-9-]", "-", label).strip("-") for label in labels)
    return ".".join(filter(None, cleaned)) or "queue"
