"""What `kubectl get nodes` prints with `-o json` or `-o yaml`.

A workload has no tolerations. So a node that takes no ordinary pods is left out, and any other
taint is disregarded. A warning says which.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from capsched.config.files import MAX_FILE_BYTES, refusal
from capsched.config.located import locate
from capsched.config.yaml_source import parse_documents
from capsched.model.errors import InvalidCall, Problem, Source
from capsched.model.kubernetes_amounts import amounts, as_supply
from capsched.model.resource import Resource
from capsched.simulation.readers.fields import Fields, Findings, as_flag, as_rack, as_text
from capsched.simulation.readers.node_list import NodeList
from capsched.simulation.workload import DEFAULT_RACK, Node

Nodes = tuple[tuple[Node, ...], tuple[Problem, ...]]

_MOST_NAMED: Final = 3
_CLOSING_TAINTS: Final = {
    "node.kubernetes.io/unschedulable": "cordoned",
    "node.kubernetes.io/not-ready": "not ready",
    "node.kubernetes.io/unreachable": "not ready",
    "node-role.kubernetes.io/control-plane": "kept for the control plane",
    "node-role.kubernetes.io/master": "kept for the control plane",
}
_QUANTITY: Final = re.compile(
    r"\d{1,30}(?:\.\d{1,30})?(?:[eE][+-]?\d{1,2}|[KMGTPE]i|[numkMGTPE])?", re.ASCII
)
_NAME_IN_JSON: Final = re.compile(r'"name"\s*:\s*"([^"]*)"')


def read_json(values: Iterable[tuple[object, Source]], text: str, file: str) -> Nodes:
    """The JSON parser tells no lines, so a node's problems are at the line of its name."""
    lines: dict[str, int] = {}
    line, counted = 1, 0
    for found in _NAME_IN_JSON.finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        lines.setdefault(found[1], line)

    def located(item: object, source: Source) -> tuple[object, Source]:
        metadata = item.get("metadata") if isinstance(item, Mapping) else None
        name = metadata.get("name") if isinstance(metadata, Mapping) else None
        return item, Source(file, lines.get(str(name), source.line))

    return _read((located(*item) for item in _items(values)), file)


def read_yaml(content: bytes, file: str) -> Nodes:
    if len(content) > MAX_FILE_BYTES:
        message = f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB; use kubectl -o json"
        raise refusal("too-large", message, Source(file))
    documents = parse_documents(content, file)
    return _read(_items((each, documents.source_of(at)) for at, each in enumerate(documents)), file)


def _items(documents: Iterable[tuple[object, Source]]) -> Iterator[tuple[object, Source]]:
    for document, source in documents:
        items = document.get("items") if isinstance(document, Mapping) else None
        if isinstance(items, list):
            yield from ((item, locate(items, at) or source) for at, item in enumerate(items))
        else:
            yield document, source


def _read(items: Iterable[tuple[object, Source]], file: str) -> Nodes:
    findings, listed = Findings(), NodeList()
    remarks: defaultdict[tuple[str, str], list[Fields]] = defaultdict(list)
    for item, source in items:
        entry = Fields(item, "a node", source, findings)
        if (kind := entry.get("kind", as_text, "Node")) != "Node":
            message = f"this is a {kind:.70}, not a Node; give the output of kubectl get nodes"
            raise refusal("unknown-format", message, entry.source_of("kind"))
        metadata = entry.part("metadata")
        metadata.require("name")
        taints = _taints(entry.part("spec"))
        if why := _why_closed(entry, taints):
            remarks["node-left-out", f"left out, as {why}"].append(metadata)
            continue
        for key in taints:
            remark = f"open to every task here, in spite of the taint {key:.70}"
            remarks["taint-ignored", remark].append(metadata)
        labels = metadata.labels("labels")
        rack = metadata.part("labels").get("rack", as_rack, DEFAULT_RACK)
        name = {"name": metadata.get("name", as_text, None)}  # without any `count` beside it
        listed.add(
            Fields(name, "a node", metadata.source_of("name"), findings),
            Node("", _allocatable(entry.part("status")), rack, labels=labels),
        )
    for (code, remark), nodes in remarks.items():
        findings.warn(code, f"{_in_words(nodes)} {remark}", nodes[0].source_of("name"))
    warnings = findings.conclude()
    if not listed.nodes:
        message = "; ".join(["lists no node that takes pods", *(each.message for each in warnings)])
        raise refusal("no-nodes", message, Source(file))
    return listed.nodes, warnings


def _taints(spec: Fields) -> list[str]:
    """The keys of those that keep pods off."""
    keys = (
        taint.get("key", as_text, "")
        for taint in spec.entries("taints", "a taint")
        if taint.get("effect", as_text, "") != "PreferNoSchedule"
    )
    return list(dict.fromkeys(keys))


def _why_closed(node: Fields, taints: list[str]) -> str | None:
    if node.part("spec").get("unschedulable", as_flag, False):
        return "cordoned"
    for condition in node.part("status").entries("conditions", "a condition"):
        is_true = condition.get("status", str, "").lower() == "true"
        if condition.get("type", as_text, "") == "Ready" and not is_true:
            return "not ready"
    return next((_CLOSING_TAINTS[key] for key in taints if key in _CLOSING_TAINTS), None)


def _allocatable(status: Fields) -> Resource:
    status.require("allocatable")
    written = status.part("allocatable")
    written.require(*written)
    names = [name for name in written if name != "pods"]  # a task is no pod
    return as_supply(amounts({name: written.get(name, _as_quantity, "0") for name in names}))


def _as_quantity(value: object) -> str:
    if not _QUANTITY.fullmatch(text := str(value).strip()):
        raise InvalidCall(f"{value!r:.70} is not a Kubernetes quantity such as 2, 500m or 8Gi")
    return text


def _in_words(nodes: list[Fields]) -> str:
    names = ", ".join(each.get("name", as_text, "") for each in nodes[:_MOST_NAMED])
    if len(nodes) > _MOST_NAMED:
        return f"{names} and {len(nodes) - _MOST_NAMED:,} more are"
    return f"{names} {'is' if len(nodes) == 1 else 'are'}"
