"""Settings given as KEY=VALUE, laid over those of a file. A mistake in one is never a warning."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Final

from attrs import evolve, frozen

from capsched.config import settings
from capsched.config.amounts import written_amounts
from capsched.config.properties import Entry, Properties
from capsched.config.queue_yaml import implied_by, with_hadoop_words
from capsched.config.report import Report
from capsched.config.schema import ROOT
from capsched.config.scope import Scope, property_name
from capsched.config.settings import NAME, PREFIX, Setting, without_template
from capsched.config.templates import ANY_QUEUE
from capsched.config.tree import MAX_DEPTH, divisions
from capsched.model.errors import InputError, InvalidCall, Source
from capsched.model.quantity import resource_name

SOURCE: Final = Source("--set")

_NESTED_QUEUE: Final = re.compile(r"(?<=\.)(?:auto-created-)?queues\.(?=[^.]+\.)")


@frozen
class _Target:
    path: str  # empty for the scheduler
    setting: Setting[Any]
    name: str  # what stands for NAME
    yaml_key: str | None  # None: only Hadoop spells it so


def apply_overrides(overrides: Mapping[str, str], properties: Properties, report: Report) -> None:
    if not isinstance(overrides, Mapping) or not all(
        isinstance(text, str) for pair in overrides.items() for text in pair
    ):
        raise InvalidCall('overrides map text to text, as in {"root.dev.capacity": "40"}')
    targets = {key: _target(key) for key in overrides}
    for key, target in targets.items():
        if target is not None:
            _put(target, key, overrides[key], properties, report)
    # Only now, since one override may add the queue that another is for.
    queues = _Queues(properties)
    for key, target in targets.items():
        if target is None:
            message = f"{key} is not a setting; did you mean {queues.nearest_key(key)}?"
            report.error("unknown-key", message, SOURCE)
        elif target.path and not queues.can_have(path := without_template(target.path)):
            message = f"{key}: there is no queue {path}; did you mean {queues.nearest_path(path)}?"
            report.error("unknown-queue", message, SOURCE)


def from_root(key: str) -> str:
    """`root.a.b.capacity` for `queues.a.queues.b.capacity`, or for Hadoop's full name."""
    if key.startswith(("queues.", "auto-created-queues.")):
        return _NESTED_QUEUE.sub("", f"{ROOT}.{key}")
    return key.removeprefix(PREFIX)


def _target(key: str) -> _Target | None:
    if found := settings.SCHEDULER.by_key(key):
        return _Target("", *found, key)
    for name in (key, PREFIX + key):
        if found := settings.SCHEDULER.by_hadoop_name(name):
            return _Target("", *found, None)
    if not from_root(key).startswith(
        f"{ROOT}."
    ):  # the top of a YAML file holds root's settings too
        found = settings.QUEUE.by_key(key)
        return _Target(ROOT, *found, key) if found else None
    for path, rest in divisions(from_root(key)):
        if found := settings.QUEUE.by_key(with_hadoop_words(rest)):
            return _Target(path, *found, None if key.startswith(PREFIX) else rest)
    return None


def _put(target: _Target, key: str, text: str, properties: Properties, report: Report) -> None:
    name = property_name(target.path, target.setting, target.name)
    if not text:
        properties.remove(name)
        return
    if target.yaml_key is None or "=" in text:
        entry = Entry(text, key, SOURCE, "xml")
    else:
        try:
            entry = Entry(_yaml_value(text), key, SOURCE, "yaml")
        except InputError as error:
            report.error("bad-value", f"{key}: {error.problems[0].message}", SOURCE)
            return
        for setting, value in implied_by(target.setting, target.yaml_key, entry.value):
            if properties.peek(setting.hadoop) is None:
                properties.put(setting.hadoop, evolve(entry, value=value))
    for part, (whole, _) in settings.ALLOCATION_PARTS.items():
        if whole is target.setting:
            properties.remove(property_name(target.path, part))
    if not _put_in_whole(target, entry, properties):
        properties.put(name, entry)


def _yaml_value(text: str) -> object:
    """Only a list or a mapping is parsed, so that `*` and `50%` need no quotes."""
    if not text.startswith(("{", "[")):
        return text
    from capsched.config.yaml_source import parse_documents  # noqa: PLC0415

    return parse_documents(text.encode(errors="surrogatepass"), SOURCE.file)[0]


def _put_in_whole(target: _Target, entry: Entry, properties: Properties) -> bool:
    """Change the memory of a `maximum-allocation`, say, where the file has one."""
    if target.setting not in settings.ALLOCATION_PARTS:
        return False
    whole, resource = settings.ALLOCATION_PARTS[target.setting]
    name = property_name(target.path, whole)
    written = properties.peek(name)
    amounts = written_amounts(written.value) if written and written.syntax == "yaml" else None
    if amounts is None:
        return False
    others = {key: value for key, value in amounts.items() if resource_name(str(key)) != resource}
    properties.put(name, evolve(entry, value={**others, resource: entry.value}, syntax="yaml"))
    return True


class _Queues:
    """The paths that the properties list, before anything else about them is known to be right."""

    def __init__(self, properties: Properties) -> None:
        self._scope = Scope(properties.copy(), Report())

    def can_have(self, path: str) -> bool:
        """Whether a queue is there, or may be created there."""
        parent, *names = path.split(".")
        for name in names:
            scope = self._scope.at(parent)
            if name not in scope.get_or(settings.QUEUES, []):
                creates = scope.get(settings.V1_ENABLED) or scope.get(settings.V2_ENABLED)
                return bool(creates) or name == ANY_QUEUE
            parent += f".{name}"
        return True

    def nearest_path(self, path: str) -> str:
        paths = list(self._paths())
        namesakes = [each for each in paths if each.endswith(path[path.rindex(".") :])]
        return _nearest(path, namesakes or paths)

    def nearest_key(self, key: str) -> str:
        short = from_root(key)
        if target := _target(f"{ROOT}.{short}"):  # the path does not start at root
            path = without_template(target.path)
            rest = f"{ROOT}.{short}".removeprefix(path)
            return (path if self.can_have(path) else self.nearest_path(path)) + rest
        if not short.startswith(f"{ROOT}."):
            known = [each.key for each in settings.SCHEDULER.settings]
            return _nearest(key, [*known, *(each.hadoop for each in settings.SCHEDULER.settings)])
        path = max((each for each in self._paths() if short.startswith(f"{each}.")), key=len)
        rest = short.removeprefix(f"{path}.")
        name = rest.split(".")[1] if rest.count(".") > 1 else NAME
        known = [each.hadoop.replace(NAME, name) for each in settings.QUEUE.settings]
        known += [f"{template}.{each}" for template in settings.TEMPLATES for each in known]
        return f"{PREFIX if key.startswith(PREFIX) else ''}{path}.{_nearest(rest, known)}"

    def _paths(self, path: str = ROOT) -> Iterator[str]:
        yield path
        if path.count(".") < MAX_DEPTH:
            for name in dict.fromkeys(self._scope.at(path).get_or(settings.QUEUES, [])):
                yield from self._paths(f"{path}.{name}")


def _nearest(word: str, known: list[str]) -> str:
    return get_close_matches(word[:200], known, n=1, cutoff=0)[0]
