"""Which of a file's Kubernetes objects are Volcano's Queues. None is dropped in silence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from capsched.config.located import locate
from capsched.config.report import Report
from capsched.config.values import quoted

_API_GROUPS: Final = ("scheduling.volcano.sh/", "scheduling.sigs.dev/")  # of Queues and PodGroups
_PARTS: Final = ("apiVersion", "kind", "metadata", "spec", "status")
_OF_A_QUEUE: Final = frozenset(
    {"parent", "weight", "reclaimable", "deserved", "capability", "guarantee"}
)
_OF_A_POD_GROUP: Final = frozenset({"minMember", "minResources", "minTaskMember", "queue"})

Manifest = Mapping[str, object]


def is_manifest(document: object) -> bool:
    if isinstance(document, list):
        return any(isinstance(item, Mapping) and is_manifest(item) for item in document)
    return isinstance(document, Mapping) and (
        "kind" in document or "apiVersion" in document or {"metadata", "spec"} <= document.keys()
    )


def queue_manifests(documents: Iterable[object], report: Report) -> Iterator[Manifest]:
    for manifest, kind in _objects(documents):
        version = str(manifest.get("apiVersion") or "")
        is_volcanos, source = version.startswith(_API_GROUPS), locate(manifest, "kind")
        if not _is_queue(manifest, kind, is_volcanos):
            if _may_be_meant_as_queue(manifest, kind, is_volcanos):
                found = quoted(kind) if kind else "missing"
                message = f"this object is ignored: its kind is {found}, not Queue"
                report.warn("misread-value", message, source)
        elif version and not is_volcanos:
            message = f"this Queue is ignored: {version} is not Volcano's"
            report.warn("no-effect", message, locate(manifest, "apiVersion"))
        else:
            if kind != "Queue":
                message = "this is read as a Queue, but Kubernetes takes it only with kind: Queue"
                report.warn("misread-value", message, source)
            _warn_of_strays(manifest, report)
            yield manifest


def _objects(documents: Iterable[object]) -> Iterator[tuple[Manifest, object]]:
    """Each with its kind, which an item of a `QueueList` need not repeat."""
    for document in documents:
        outer = document if isinstance(document, Mapping) else {"items": document}
        listed, kind = outer.get("items"), str(outer.get("kind") or "").removesuffix("List")
        for item in listed if isinstance(listed, list) else [document]:
            if isinstance(item, Mapping):
                yield item, item.get("kind") or kind


def _is_queue(manifest: Manifest, kind: object, is_volcanos: bool) -> bool:
    if kind:
        return str(kind).lower() == "queue"
    fields = _keys(manifest.get("spec"))
    return bool(fields & _OF_A_QUEUE) or (is_volcanos and not fields & _OF_A_POD_GROUP)


def _may_be_meant_as_queue(manifest: Manifest, kind: object, is_volcanos: bool) -> bool:
    fields = _keys(manifest.get("spec"))
    if not kind:
        return "metadata" in manifest and not fields & _OF_A_POD_GROUP
    if is_volcanos:
        return kind != "PodGroup"
    return not manifest.get("apiVersion") and bool(fields & _OF_A_QUEUE)


def _warn_of_strays(manifest: Manifest, report: Report) -> None:
    """Fields that are indented too little or too much."""
    metadata = manifest.get("metadata")
    strays = [(manifest, key) for key in manifest if key not in _PARTS]
    if isinstance(metadata, Mapping):
        strays += [(metadata, key) for key in metadata if key in (*_OF_A_QUEUE, "priority", "spec")]
    for holder, key in strays:
        message = f"{key} is ignored here: a Queue's settings go under spec, beside metadata"
        report.warn("unknown-key", message, locate(holder, key))


def _keys(value: object) -> set[object]:
    return set(value) if isinstance(value, Mapping) else set()
