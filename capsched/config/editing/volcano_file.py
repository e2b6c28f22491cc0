"""Changes to Volcano's Queue manifests, which have fields for only a few settings."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capsched.config import settings
from capsched.config.conversion.notation import quantity
from capsched.config.editing.changes import Change, Revision, as_read, unwritable
from capsched.config.editing.yaml_layout import documents_of, rewritten
from capsched.config.manifests import queue_manifests
from capsched.config.report import Report
from capsched.config.schema import DEFAULT_PARTITION, Weight
from capsched.config.volcano import DOT, parse_quantity
from capsched.model.quantity import VCORES

_Spec = dict[str, Any]


def edit_manifests(revision: Revision) -> dict[Path, bytes]:
    documents = {path: documents_of(content, path) for path, content in revision.files.items()}
    manifests: list[Any] = [
        each for listed in documents.values() for each in queue_manifests(listed, Report())
    ]
    by_name = {each["metadata"]["name"].replace(".", DOT): each for each in manifests}

    def spec_of(path: str) -> _Spec:
        manifest = by_name[path.rpartition(".")[2]]
        spec: _Spec = manifest.get("spec") or {}
        manifest["spec"] = spec
        return spec

    for change in revision.changes:
        is_there = change.path.rpartition(".")[2] in by_name
        if not (is_there and _apply(spec_of(change.path), change)):
            what = f"this {change.key}" + (f" of {change.path}" if change.path else "")
            raise unwritable(f"no field of a Volcano Queue here can say {what}", revision.origin)
    for path, parent in revision.config.root.walk():
        shares = {each.name: each.shares[DEFAULT_PARTITION].capacity for each in parent.children}
        if any(isinstance(share, Mapping) for share in shares.values()):
            for name, share in shares.items():  # beside amounts, a weight of 1 must be stated
                if share == Weight(1.0):
                    spec_of(f"{path}.{name}")["weight"] = "1"
    return {path: rewritten(revision.files[path], documents[path], path) for path in documents}


def _apply(spec: _Spec, change: Change) -> bool:
    value = change.value(change.new)
    if change.setting is settings.CAPACITY and isinstance(value, Weight):
        spec.pop("deserved", None)
        spec["weight"] = f"{value.value:g}"
        return value.value.is_integer()
    if change.key in ("priority", "reclaimable"):
        _put(spec, change.key, as_read(value))
        return True
    amounts = value or {}
    if not (isinstance(amounts, Mapping) and all(isinstance(x, int) for x in amounts.values())):
        return False
    if change.key == "guarantee":
        resource = _quantities(amounts, (spec.get("guarantee") or {}).get("resource"))
        _put(spec, "guarantee", resource and {"resource": resource})
    elif field := {"capacity": "deserved", "maximum-capacity": "capability"}.get(change.key):
        _put(spec, field, _quantities(amounts, spec.get(field)))
        if field == "deserved" and not amounts:
            spec.pop("weight", None)
    else:
        return False
    return True


def _put(spec: _Spec, field: str, value: object) -> None:
    if value:
        spec[field] = value
    else:
        spec.pop(field, None)


def _quantities(amounts: Mapping[str, int], old: _Spec | None) -> _Spec:
    """An amount that stays the same keeps its spelling, and `pods` stays."""
    old = old or {}
    new = {name: text for name, text in old.items() if name == "pods"}
    for name, amount in amounts.items():
        key, text = "cpu" if name == VCORES else name, str(quantity(name, amount))
        is_same = key in old and parse_quantity(old[key]) == parse_quantity(text)
        new[key] = old[key] if is_same else text
    return new
