"""Changes to the queue YAML: each setting where the file has it, or beside those of its queue."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from capsched.config import settings
from capsched.config.editing.changes import Change, Revision, as_read, unwritable
from capsched.config.editing.yaml_layout import documents_of, rewritten
from capsched.config.embedded import embedded
from capsched.config.loading import read_properties
from capsched.config.queue_yaml import CREATED, VERBATIM, VOLCANO_NAMES, unimplied
from capsched.config.schema import ROOT
from capsched.config.templates import ANY_QUEUE

_Mapping = dict[str, Any]


def edit_queue_file(revision: Revision, path: Path) -> bytes:
    documents = documents_of(revision.files[path], path)
    if embedded(documents):
        message = "holds Hadoop's settings in another tool's format, which cannot be edited"
        raise unwritable(f"{message}; use capsched convert first", revision.origin)
    (top,), defaults = documents, unimplied(revision.config.capacity_mode)
    stated = [each for each in revision.changes if each.setting not in defaults]
    for change in sorted(stated, key=lambda c: (c.setting is not settings.QUEUES, len(c.path))):
        _apply(top, change)
    # What other settings imply is stated only where they now imply the wrong thing.
    for change in revision.changes_from(read_properties(top)[0]):
        if change.setting in defaults:
            value = as_read(change.value(change.new) if change.new else defaults[change.setting])
            if found := _find(top, change.key) or _verbatim(top, change):
                found[0][found[1]] = value
            else:
                _add(top, change.key, value)
    return rewritten(revision.files[path], documents, path)


def _apply(top: _Mapping, change: Change) -> None:
    found = _verbatim(top, change) or (change.old and _find(top, change.old.name))
    if not found:
        if change.new is not None:
            _add_setting(top, change)
        return
    holder, key = found
    if change.new is None:
        del holder[key]
    elif change.old and change.old.syntax == "xml":
        holder[key] = change.as_xml()
    elif isinstance(holder[key], dict) and isinstance(names := change.value(change.new), list):
        kept = {name.strip(): value for name, value in holder[key].items()}
        holder[key] = {name: kept.get(name, {}) for name in [*names, *kept.keys() & {ANY_QUEUE}]}
    else:
        holder[key] = change.as_yaml()


def _spelling(key: str) -> str:
    return key.replace("_", "-")


def _find(mapping: _Mapping, name: str) -> tuple[_Mapping, str] | None:
    """The mapping that holds a dotted name, and its key there. Keys may have dots too."""
    for key, value in mapping.items():
        if key == name:
            return mapping, key
        is_above = isinstance(value, dict) and name.startswith(f"{key}.")
        if is_above and (found := _find(value, name[len(key) + 1 :])):
            return found
    return None


def _verbatim(top: _Mapping, change: Change) -> tuple[_Mapping, str] | None:
    listed = next((top[key] for key in top if _spelling(key) == VERBATIM), None) or {}
    return (listed, change.property) if change.property in listed else None


def _add_setting(top: _Mapping, change: Change) -> None:
    assert change.new is not None
    path = settings.without_template(change.path)
    holder, key = _queue(top, path) if path else top, change.key
    word = change.new.name.rpartition(".")[2]
    if word in VOLCANO_NAMES and change.setting in settings.SHARES:
        key = key.removesuffix(VOLCANO_NAMES[word]) + word
    if path == ROOT and (ROOT in top or settings.SCHEDULER.by_key(key)):
        holder = _inner(top, ROOT)
    is_listing = change.setting is settings.QUEUES
    value = {name: {} for name in change.value(change.new)} if is_listing else change.as_yaml()
    _add(holder, f"{change.path[len(path) + 1 :]}.{key}".removeprefix("."), value)


def _inner(mapping: _Mapping, key: str) -> _Mapping:
    inner: _Mapping = mapping.get(key) or {}
    mapping[key] = inner
    return inner


def _queue(top: _Mapping, path: str) -> _Mapping:
    if path == ROOT:
        return top
    above, _, name = path.rpartition(".")
    parent = _queue(top, above)
    for holder in (parent, (top.get(ROOT) if above == ROOT else None) or {}):
        for key, children in holder.items():
            if _spelling(key) in ("queues", CREATED) and name in (children or {}):
                return _inner(children, name)
    return _inner(_inner(parent, CREATED), name)


def _add(holder: _Mapping, key: str, value: object) -> None:
    """Inside the group that the key starts with, if the file has one."""
    for group, inner in holder.items():
        if isinstance(inner, dict) and _spelling(key).startswith(f"{_spelling(group)}."):
            return _add(inner, key[len(group) + 1 :], value)
    holder[key] = value
    return None
