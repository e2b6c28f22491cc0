"""What a source says, setting by setting, apart from how its format spells it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, Final

from attrs import evolve, frozen

from capsched.config import settings
from capsched.config.conversion.notation import as_xml, as_yaml, plain_value
from capsched.config.files import read_bytes
from capsched.config.properties import VARIABLE, Entry, Properties
from capsched.config.report import Report
from capsched.config.schema import ROOT, SchedulerConfig
from capsched.config.scope import property_name
from capsched.config.settings import NAME, PREFIX, Setting, without_template
from capsched.config.templates import ANY_QUEUE
from capsched.config.tree import divisions
from capsched.config.validation.unused import concerns_scheduling
from capsched.config.values import BadValue, CapacityMode, Context, listed
from capsched.model.errors import Source

_FOREMOST: Final = (
    *(settings.QUEUES, settings.CAPACITY, settings.MAXIMUM),
    *(settings.USER_LIMIT_FACTOR, settings.LEAF["minimum_user_limit_percent"]),
)
_IN_ORDER: Final = dict.fromkeys(
    [*settings.SCHEDULER.settings, *_FOREMOST, *settings.QUEUE.settings]
)
_RANKS: Final = {setting: rank for rank, setting in enumerate(_IN_ORDER)}


@frozen
class Statement:
    path: str  # of a queue or a template; empty for the scheduler
    setting: Setting[Any]
    name: str  # what stands for NAME
    value: Any  # as `plain_value` gives it
    source: Source | None = None

    @property
    def key(self) -> str:
        return self.setting.key.replace(NAME, self.name)

    @property
    def property_name(self) -> str:
        return property_name(self.path, self.setting, self.name)

    def __str__(self) -> str:
        return f"{self.key} of {self.path}" if self.path else self.key


class Statements:
    """Each scheduler property of a loaded source is either a statement or `verbatim`.

    Verbatim are those that only Hadoop can make sense of: its features that capsched leaves out,
    unknown names, settings of absent queues, and values that it misreads.
    """

    def __init__(self, properties: Properties, config: SchedulerConfig, notes: Report) -> None:
        self.config = config
        self.mode: CapacityMode = config.capacity_mode
        self.resource_units = dict(config.resource_units)
        self.verbatim: dict[str, str] = {}
        self._statements: dict[str, Statement] = {}
        self._read(properties, notes)
        self._inline_rules(properties, notes)
        if self.mode == "deserved":  # the one case in which XML and YAML differ in their defaults
            self.set_default("", settings.CALCULATOR, config.calculator)
            self.set_default("", settings.GENERAL["backfill"], config.backfill)

    def __iter__(self) -> Iterator[Statement]:
        """The scheduler's first, then each queue's in the order of the tree."""
        ranks = {path: rank for rank, (path, _) in enumerate(self.config.root.walk())}

        def position(statement: Statement) -> tuple[int, str, str, int]:
            queue = statement.path
            while queue and queue not in ranks:
                queue = queue.rpartition(".")[0]
            return ranks.get(queue, -1), statement.path, statement.name, _RANKS[statement.setting]

        return iter(sorted(self._statements.values(), key=position))

    def get(self, path: str, setting: Setting[Any], name: str = "") -> Statement | None:
        return self._statements.get(property_name(path, setting, name))

    def pop(self, path: str, setting: Setting[Any], name: str = "") -> Statement | None:
        return self._statements.pop(property_name(path, setting, name), None)

    def put(self, statement: Statement) -> None:
        self.verbatim.pop(statement.property_name, None)
        self._statements[statement.property_name] = statement

    def set_default(self, path: str, setting: Setting[Any], value: object) -> None:
        name = property_name(path, setting)
        if name not in self._statements and name not in self.verbatim:
            self.put(Statement(path, setting, "", value))

    def survives_xml(self, statement: Statement) -> bool:
        """Whether Hadoop reads from its text just what is meant."""
        text = as_xml(statement.setting, statement.value)
        return not VARIABLE.search(text) and self._means(statement, Entry(text, "", None, "xml"))

    def _survives_yaml(self, statement: Statement) -> bool:
        data = as_yaml(statement.setting, statement.value)
        return self._means(statement, Entry(data, "", None, "yaml"))

    def _means(self, statement: Statement, entry: Entry) -> bool:
        try:
            return bool(self._value(statement.setting, entry) == statement.value)
        except BadValue:
            return False

    def _value(self, setting: Setting[Any], entry: Entry) -> object:
        def misread(message: str) -> None:
            if entry.syntax == "xml":
                raise BadValue(message)

        return plain_value(setting, entry, Context(self.mode, self.resource_units, misread))

    def _read(self, properties: Properties, notes: Report) -> None:
        unread = dict(properties.unread())
        queues = {path for path, _ in self.config.root.walk()}
        others = []
        for name, written in properties.items():
            if not concerns_scheduling(name):
                others += [name] if name in unread else []  # the rest are variables
                continue
            entry = _filled_in(written, properties, notes)
            statement = self._statement(name, entry)
            if statement and _has_place(statement, entry, queues, is_read=name not in unread):
                self.put(statement)
            elif entry.syntax == "xml":
                self.verbatim[name] = str(entry.value)
        if others:
            message = f"properties that are not the scheduler's are left out: {listed(others)}"
            notes.warn("not-scheduling", message, None)

    def _statement(self, name: str, entry: Entry) -> Statement | None:
        for path, (setting, what) in readings(name):
            try:
                statement = Statement(
                    path, setting, what, self._value(setting, entry), entry.source
                )
            except BadValue:
                return None
            is_portable = entry.syntax == "yaml" or (
                self._survives_yaml(statement) and self.survives_xml(statement)
            )
            return statement if is_portable else None
        return None

    def _inline_rules(self, properties: Properties, notes: Report) -> None:
        """A relative name would not find the file from wherever the output is saved."""
        file = self.get("", settings.JSON_RULES_FILE)
        entry = properties.peek(settings.JSON_RULES_FILE.hadoop)
        form = self.get("", settings.RULE_FORMAT)
        is_used = form and form.value == "json" and not properties.peek(settings.JSON_RULES.hadoop)
        if file and entry and is_used and self.config.mapping_rules:
            text = json.dumps(json.loads(read_bytes(entry.beside(file.value))))
            self.pop("", settings.JSON_RULES_FILE)
            inline = evolve(entry, value=text, syntax="xml")
            if statement := self._statement(settings.JSON_RULES.hadoop, inline):
                self.put(statement)
            else:
                self.verbatim[settings.JSON_RULES.hadoop] = text
            notes.warn("filled-in", f"the rules in {file.value} are copied in", entry.source)


def readings(name: str) -> Iterator[tuple[str, tuple[Setting[Any], str]]]:
    """The path and the setting that a property's name may stand for, the likeliest first."""
    if found := settings.SCHEDULER.by_hadoop_name(name):
        yield "", found
    elif name.startswith(f"{PREFIX}{ROOT}."):
        for path, key in divisions(name.removeprefix(PREFIX)):
            if found := settings.QUEUE.by_hadoop_name(key):
                yield path, found


def _filled_in(entry: Entry, properties: Properties, notes: Report) -> Entry:
    if entry.syntax == "yaml":
        return entry
    try:
        text = properties.expand(str(entry.value))
    except BadValue:  # nothing reads it, or loading would have failed
        return entry
    if text != str(entry.value):
        notes.warn("filled-in", f"the variables in {entry.name} are filled in", entry.source)
    return evolve(entry, value=text)


def _are_keys(names: list[str]) -> bool:
    """Whether YAML can list these queues."""
    is_plain = all(name and "." not in name and name not in (ANY_QUEUE, "<<") for name in names)
    return is_plain and len(set(names)) == len(names)


def _has_place(statement: Statement, entry: Entry, queues: set[str], *, is_read: bool) -> bool:
    """Whether it belongs to the scheduler, a queue, or a queue that may be created."""
    if statement.setting is settings.QUEUES:
        return statement.path in queues and _are_keys(statement.value)
    if not statement.path or without_template(statement.path) in queues:
        return True
    is_retired = entry.value == "STOPPED" and entry.syntax == "xml"
    return is_read and not is_retired and "" not in statement.path.split(".")
