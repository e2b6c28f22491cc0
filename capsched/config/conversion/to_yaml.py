"""Statements as the queue YAML."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Final

from capsched.config import settings
from capsched.config.conversion.notation import as_yaml
from capsched.config.conversion.statements import Statement, Statements
from capsched.config.conversion.yaml_text import Block, yaml_text
from capsched.config.queue_yaml import CREATED, VERBATIM, VOLCANO_NAMES, implied_by, unimplied
from capsched.config.schema import ROOT
from capsched.config.settings import NAME, without_template
from capsched.config.templates import ANY_QUEUE

_DESERVED_KEYS: Final = {hadoops: volcanos for volcanos, hadoops in VOLCANO_NAMES.items()}
_ABOUT_VERBATIM: Final = "# Kept as Hadoop had them: no key above can say just the same.\n"


def write_yaml(statements: Statements) -> str:
    _forestall_implications(statements)
    writer = _Writer(statements)
    root = writer.queue(ROOT)
    children = Block({key: root.pop(key) for key in ("queues", CREATED) if key in root})
    sections = [writer.settings(""), Block({ROOT: root} if root else {}), children]
    texts = [yaml_text(section) for section in sections if section]
    if verbatim := Block(sorted(statements.verbatim.items())):
        texts.append(_ABOUT_VERBATIM + yaml_text(Block({VERBATIM: verbatim})))
    return "\n".join(texts)


def _forestall_implications(statements: Statements) -> None:
    """In YAML a preemption setting turns the monitor on, say, unless the file says otherwise."""
    for each in statements:
        for implied, _ in implied_by(each.setting, each.key, each.value):
            statements.set_default("", implied, unimplied(statements.mode)[implied])


class _Writer:
    def __init__(self, statements: Statements) -> None:
        self._statements = statements
        self._by_path: defaultdict[str, list[Statement]] = defaultdict(list)
        self._below: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for statement in statements:
            self._by_path[statement.path].append(statement)
            parent, _, name = without_template(statement.path).rpartition(".")
            while parent:
                self._below[parent][name] = None
                parent, _, name = parent.rpartition(".")

    def queue(self, path: str) -> Block:
        block = self.settings(path)
        for template in settings.TEMPLATES:
            if inner := self.settings(f"{path}.{template}"):
                block[template] = inner
        listing = self._statements.get(path, settings.QUEUES)
        children: dict[str, None] = dict.fromkeys(listing.value if listing else ())
        if children and ANY_QUEUE in self._below[path]:
            children[ANY_QUEUE] = None
        unlisted = [name for name in self._below[path] if name not in children]
        for key, names in (("queues", children), (CREATED, unlisted)):
            if names:
                block[key] = Block({name: self.queue(f"{path}.{name}") for name in names})
        return block

    def settings(self, path: str) -> Block:
        """Keys that start alike are nested; one that is alone stays dotted."""
        groups: defaultdict[str, dict[str, object]] = defaultdict(dict)
        for statement in self._by_path[path]:
            if statement.setting is not settings.QUEUES:
                head, rest = self._divided_key(statement)
                groups[head][rest] = as_yaml(statement.setting, statement.value)
        block = Block()
        for head, values in groups.items():
            if len(values) > 1 and "" not in values:
                block[head] = Block(values)
            else:
                block |= {f"{head}.{rest}" if rest else head: values[rest] for rest in values}
        return block

    def _divided_key(self, statement: Statement) -> tuple[str, str]:
        key = statement.setting.key
        if self._statements.mode == "deserved" and isinstance(statement.value, Mapping):
            key = _DESERVED_KEYS.get(key, key)
        before, has_name, after = key.partition(f"{NAME}.")
        if has_name:
            return before + statement.name, after
        head, _, rest = key.partition(".")
        return head, rest
