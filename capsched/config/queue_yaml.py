"""The queue YAML, or a Python mapping of its shape, flattened into properties."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, Final

from attrs import evolve, frozen

from capsched.config import settings
from capsched.config.amounts import written_amounts
from capsched.config.files import refusal
from capsched.config.located import locate
from capsched.config.properties import Entry, Properties, Syntax
from capsched.config.report import Report
from capsched.config.schema import ROOT
from capsched.config.scope import property_name
from capsched.config.settings import NAME, Setting, Table
from capsched.config.templates import ANY_QUEUE
from capsched.config.tree import MAX_DEPTH
from capsched.config.values import CapacityMode, quoted
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY, resource_name

VOLCANO_NAMES: Final = {"deserved": "capacity", "capability": "maximum-capacity"}
CREATED: Final = "auto-created-queues"  # settings for children that are created on demand
VERBATIM: Final = "hadoop-properties"  # by their full names, and read as in XML
# As a mapping, these list names and give each its own settings.
_LISTS: Final = (settings.PARTITIONS, settings.RESOURCE_TYPES)
_QUEUE_KEYS: Final = (
    *(setting.key for setting in settings.QUEUE.settings),
    *(*VOLCANO_NAMES, *settings.TEMPLATES, CREATED),
)
_TOP_KEYS: Final = (
    *(setting.key for setting in settings.SCHEDULER.settings),
    *(ROOT, VERBATIM, *_QUEUE_KEYS),
)
_MAX_KEY_PARTS: Final = 12


@frozen
class _Item:
    key: str  # dotted, from the queue or the top of the file
    value: object
    name: str  # dotted, from the top of the file
    source: Source | None

    @property
    def spelling(self) -> str:
        return self.key.replace("_", "-")

    def inner(self, key_prefix: str = "") -> Iterator[_Item]:
        assert isinstance(self.value, Mapping)
        for key, value in self.value.items():
            name = f"{self.name}.{key}" if self.name else str(key)
            yield _Item(f"{key_prefix}{key}", value, name, locate(self.value, key))


def read_queue_yaml(document: object, properties: Properties, report: Report) -> None:
    if not isinstance(document, Mapping):
        message = f"expected a mapping with queues in it, not {quoted(document)}"
        if isinstance(document, str):
            message += "; Hadoop's formats are read from a file named .xml or .properties"
        raise refusal("wrong-format", message, properties.origin)
    _Reader(properties, report).read(_Item("", document, "", properties.origin))


def with_hadoop_words(key: str) -> str:
    """A queue's key with `capacity` for `deserved`, and `maximum-capacity` for `capability`."""
    head, dot, last = key.rpartition(".")
    if head.count(".") != (1 if dot else 0):  # only on the queue, or on one of its partitions
        return key
    return head + dot + VOLCANO_NAMES.get(last, last)


def implied_by(
    setting: Setting[Any], key: str, value: object
) -> Iterator[tuple[Setting[Any], object]]:
    """What writing `setting` as `key` means for others, unless the file says otherwise."""
    if setting in settings.PREEMPTION.values():
        yield settings.MONITORS_ENABLED, True
    if setting in settings.SHARES and (with_hadoop_words(key) != key or _lacks_memory(value)):
        yield settings.CAPACITY_MODE, "deserved"
    if setting in (settings.JSON_RULES, settings.JSON_RULES_FILE):
        yield settings.RULE_FORMAT, "json"


def unimplied(mode: CapacityMode) -> dict[Setting[Any], object]:
    """Each setting that others may imply, and the value that it has if none does."""
    return {
        settings.MONITORS_ENABLED: False,
        settings.RULE_FORMAT: "legacy",
        settings.CAPACITY_MODE: mode,
    }


class _Reader:
    def __init__(self, properties: Properties, report: Report) -> None:
        self._properties = properties
        self._report = report
        self._implied: dict[str, Entry] = {}

    def read(self, document: _Item) -> None:
        for item in document.inner():
            self._top(item)
        for name, entry in self._implied.items():
            if self._properties.peek(name) is None:
                self._properties.put(name, entry)

    def _top(self, item: _Item) -> None:
        """The top of the file holds the scheduler's settings, and root's where the two differ."""
        if item.key == ROOT:
            self._queue(ROOT, item)
            return
        if item.spelling == VERBATIM:
            self._verbatim(item)
            return
        if item.key == "preemption" and item.value == {}:
            self._imply(settings.MONITORS_ENABLED, True, item)
        if self._setting(settings.SCHEDULER, "", item):
            return
        if _is_group(item, (setting.key for setting in settings.SCHEDULER.settings)):
            self._group(item, self._top)
        else:
            self._queue_item(ROOT, item, _TOP_KEYS)

    def _verbatim(self, listed: _Item) -> None:
        if not self._is_mapping(listed, "a mapping of Hadoop's full names to text"):
            return
        for item in listed.inner():
            if isinstance(item.value, Mapping | list):
                message = f"{item.key}: expected text, not {quoted(item.value)}; put it in quotes"
                self._report.error("bad-value", message, item.source)
            else:
                self._put(item.key, evolve(item, name=item.key), "xml")

    def _queue(self, path: str, queue: _Item) -> None:
        if path.count(".") > MAX_DEPTH + 2:  # a template adds two parts
            message = f"queues are nested deeper than the limit of {MAX_DEPTH}"
            raise refusal("too-deep", message, queue.source)
        if self._is_mapping(queue, "settings such as {capacity: 50}"):
            for item in queue.inner():
                self._queue_item(path, item, _QUEUE_KEYS)

    def _queue_item(self, path: str, item: _Item, known: tuple[str, ...]) -> None:
        if item.spelling in ("queues", CREATED):
            self._children(path, item)
            return
        for template in settings.TEMPLATES:
            if item.spelling == template:
                self._queue(f"{path}.{template}", item)
                return
            if item.spelling.startswith(f"{template}."):
                inner = evolve(item, key=item.key[len(template) + 1 :])
                self._queue_item(f"{path}.{template}", inner, _QUEUE_KEYS)
                return
        if self._setting(settings.QUEUE, path, item):
            return
        if _is_group(item, _QUEUE_KEYS):
            self._group(item, lambda inner: self._queue_item(path, inner, known))
        else:
            hint = _hint(item) or self._report.suggestion(item.spelling, known)
            self._report.warn("unknown-key", f"{item.name} is not a setting{hint}", item.source)

    def _children(self, path: str, item: _Item) -> None:
        if not self._is_mapping(item, "a mapping from each queue's name to its settings"):
            self._report.unreadable.add((path, "queues"))
            return
        names = []
        for child in item.inner():
            if not child.key.strip() or "." in child.key or "," in child.key:
                message = (
                    f"{child.key!r} cannot name a queue; to nest queues, give one its own queues"
                )
                self._report.error("queue-name", message, child.source)
                continue
            names.append(child.key.strip())
            self._queue(f"{path}.{names[-1]}", child)
        if item.spelling == "queues":
            listed = [name for name in names if name != ANY_QUEUE]
            self._put(property_name(path, settings.QUEUES), evolve(item, value=listed))

    def _setting(self, table: Table, path: str, item: _Item) -> bool:
        found = table.by_key(with_hadoop_words(item.key))
        if found is None:
            return False
        setting, name = found
        if setting in _LISTS and isinstance(item.value, Mapping):
            self._put(property_name(path, setting), evolve(item, value=list(item.value)))
            return False
        for other, value in implied_by(setting, item.key, item.value):
            self._imply(other, value, item)
        if (
            setting.key == "guarantee"
            and isinstance(item.value, Mapping)
            and "resource" in item.value
        ):
            item = evolve(item, value=item.value["resource"])  # as in a manifest
        self._put(property_name(path, setting, name), item)
        return True

    def _group(self, item: _Item, read: Callable[[_Item], None]) -> None:
        if item.key.count(".") > _MAX_KEY_PARTS:
            raise refusal("too-deep", f"{item.name} is deeper than any setting", item.source)
        if self._is_mapping(item, "a mapping of settings"):
            for inner in item.inner(f"{item.key}."):
                read(inner)

    def _is_mapping(self, item: _Item, expected: str) -> bool:
        if item.value is not None and not isinstance(item.value, Mapping):
            message = f"{item.name}: expected {expected}, not {quoted(item.value)}"
            self._report.error("bad-value", message, item.source)
        return isinstance(item.value, Mapping)

    def _put(self, name: str, item: _Item, syntax: Syntax = "yaml") -> None:
        if item.value is None:
            self._report.warn("no-effect", f"{item.name} is ignored: it has no value", item.source)
        elif earlier := self._properties.peek(name):
            message = f"{item.name} sets the same as {earlier.name}; keep one"
            self._report.error("duplicate-key", message, item.source)
        else:
            self._properties.put(name, Entry(item.value, item.name, item.source, syntax))

    def _imply(self, setting: Setting[Any], value: object, cause: _Item) -> None:
        entry = Entry(value, cause.name, cause.source, "yaml")
        self._implied.setdefault(setting.hadoop, entry)


def _hint(item: _Item) -> str:
    """For mistakes that are no misspelling."""
    if item.key == "weight":
        return "; a weight is written as in capacity: 2w"
    if item.key in ("preemption.enabled", "preemption.enable"):
        return "; preemption is on if it has any setting, unless monitor.enable is false"
    is_queue = isinstance(item.value, Mapping) and item.value.keys() & {"capacity", "deserved"}
    return "; if it is a queue, it belongs under queues" if is_queue else ""


def _is_group(item: _Item, keys: Iterable[str]) -> bool:
    """Whether some setting's key starts with the item's."""
    for key in keys:
        before, has_name, _ = key.partition(NAME)
        if before.startswith(f"{item.spelling}."):
            return True
        if has_name and item.spelling.startswith(before) and not isinstance(item.value, str | Real):
            return True
    return False


def _lacks_memory(value: object) -> bool:
    amounts = written_amounts(value)
    return amounts is not None and MEMORY not in {resource_name(str(name)) for name in amounts}
