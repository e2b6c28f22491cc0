"""Which properties a set of overrides changes, and their new values in each notation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from capsched.config.builder import build_config
from capsched.config.conversion.notation import as_xml, as_yaml, plain_value
from capsched.config.conversion.statements import readings
from capsched.config.files import read_bytes, refusal
from capsched.config.loading import read_properties
from capsched.config.overrides import apply_overrides
from capsched.config.properties import Entry, Properties
from capsched.config.settings import NAME, Setting
from capsched.config.values import BadValue, Context, scalar
from capsched.model.errors import InputError, Source


def unwritable(message: str, source: Source | None) -> InputError:
    return refusal("unwritable-change", message, source)


@frozen
class Change:
    property: str
    path: str  # of a queue or a template; empty for the scheduler
    setting: Setting[Any]
    key: str  # in the queue YAML
    old: Entry | None
    new: Entry | None
    context: Context

    def value(self, entry: Entry | None) -> Any:
        """What an entry means; its text, if nothing reads it and it means nothing."""
        try:
            return entry and plain_value(self.setting, entry, self.context)
        except BadValue:
            return entry and entry.value

    def as_xml(self) -> str:
        assert self.new is not None
        if self.new.syntax == "xml":
            return str(self.new.value)
        return as_xml(self.setting, self.value(self.new))

    def as_yaml(self) -> object:
        assert self.new is not None
        if self.new.syntax == "yaml":
            return as_read(self.new.value)
        return as_read(as_yaml(self.setting, self.value(self.new)))


def as_read(value: object) -> object:
    """A copy as the YAML reader would give it: every scalar is text, and no part is shared."""
    if isinstance(value, Mapping):
        return {str(key): as_read(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_read(item) for item in value]
    return value if value is None or isinstance(value, str) else scalar(value)


class Revision:
    """A source's files, and its properties before and after the overrides."""

    def __init__(self, path: Path, overrides: Mapping[str, str]) -> None:
        self.path, self.origin, self.overrides = path, Source(str(path)), overrides
        self.files: dict[Path, bytes] = {}
        self.before, report = read_properties(path, self._read)
        self.after = self.before.copy()
        apply_overrides(overrides, self.after, report)
        self.config = build_config(self.after, report)
        self.changes = list(self.changes_from(self.before))

    def _read(self, path: Path) -> bytes:
        self.files[path] = read_bytes(path)
        return self.files[path]

    def changes_from(self, before: Properties) -> Iterator[Change]:
        """A value that is only spelt in another way is no change."""
        context = Context(self.config.capacity_mode, self.config.resource_units, lambda _: None)
        for name in dict(before.items()) | dict(self.after.items()):
            old, new = before.peek(name), self.after.peek(name)
            if old is new or (reading := next(readings(name), None)) is None:
                continue
            path, (setting, what) = reading
            change = Change(name, path, setting, setting.key.replace(NAME, what), old, new, context)
            if not (old and new) or change.value(old) != change.value(new):
                yield change
