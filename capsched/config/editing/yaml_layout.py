"""YAML or JSON text, changed only where its data differs from what is wanted.

One difference is mended at a time, and the text is read again. So a change under an anchor shows
up as a difference wherever that anchor is used, and is undone there.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Final

import yaml
from attrs import define, field

from capsched.config.editing.changes import as_read, unwritable
from capsched.config.editing.text import Text
from capsched.config.yaml_source import MERGE_KEY, Parser, parse_documents
from capsched.model.errors import Source

_LINE_BREAK: Final = re.compile("\r\n?|[\n\x85\u2028\u2029]")  # as the parser counts lines
_HALF_A_CHARACTER: Final = re.compile(r"(?<=\\u)[dD](?=[89a-fA-F])")  # in JSON
_NUMBER_OR_TRUTH: Final = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false")
_PLAIN: Final = re.compile(r"(?!null$)(?:-\d|\w)[\w./%-]*", re.ASCII | re.IGNORECASE)


@define
class _Node:
    event: Any
    start: int
    end: int
    parts: list[_Node] = field(factory=list)  # of a mapping: key, value, key, value

    @property
    def pairs(self) -> dict[str, tuple[_Node, _Node]]:
        pairs = zip(self.parts[::2], self.parts[1::2], strict=True)
        return {getattr(key.event, "value", ""): (key, value) for key, value in pairs}

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent) and not self.event.flow_style

    def walk(self) -> Iterator[_Node]:
        yield self
        for part in self.parts:
            yield from part.walk()


def documents_of(content: bytes, path: Path) -> list[Any]:
    """As data that can be changed and handed to `rewritten`."""
    return [as_read(each) for each in parse_documents(content, str(path))]


def rewritten(content: bytes, wanted: Sequence[object], path: Path) -> bytes:
    text, seen = Text(content), set()
    while (documents := documents_of(text.encoded(), path)) != wanted:
        if text.chars in seen:
            raise unwritable("is laid out in a way that cannot be edited", Source(str(path)))
        seen.add(text.chars)
        is_json = path.suffix.lower() == ".json" or re.match(r'[\s\[]*\{\s*"', text.chars)
        nodes = _parse(text.chars)
        for node, data, goal in zip(nodes, documents, wanted, strict=True):
            if data != goal:
                _Editor(text, node, data, bool(is_json)).mend(node, data, goal, None)
                break
    return text.encoded()


def _parse(chars: str) -> list[_Node]:
    starts = [0, *(found.end() for found in _LINE_BREAK.finditer(chars)), len(chars)]
    open_ones = [_Node(None, 0, 0)]
    for event in yaml.parse(_HALF_A_CHARACTER.sub("0", chars), Loader=Parser):
        marks: Any = event.start_mark, event.end_mark
        start, end = (starts[mark.line] + mark.column for mark in marks)
        if isinstance(event, yaml.NodeEvent):
            node = _Node(event, start, start + len(chars[start:end].rstrip()))
            open_ones[-1].parts.append(node)
            if isinstance(event, yaml.CollectionStartEvent):
                open_ones.append(node)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = open_ones.pop()
            node.end = node.parts[-1].end if node.is_block else end
    return [each for each in open_ones[0].parts if parse_documents(_span(chars, each), "")]


def _span(chars: str, document: _Node) -> str:
    """Enough of a document to tell whether it is empty."""
    is_scalar = isinstance(document.event, yaml.ScalarEvent)
    return chars[document.start : document.end] if is_scalar else "{}"


class _Editor:
    """Makes one step towards the goal. Every position is stale after it."""

    def __init__(self, text: Text, document: _Node, data: object, is_json: bool) -> None:
        self._text, self._document, self._data, self._is_json = text, document, data, is_json
        mappings = [n for n in document.walk() if isinstance(n.event, yaml.MappingStartEvent)]
        self._likes_blocks = all(each.is_block or not each.parts for each in mappings)

    def mend(self, node: _Node, data: Any, goal: Any, key: _Node | None) -> None:
        if node.is_alias or type(data) is not type(goal) or not goal or isinstance(goal, str):
            self._replace(node, goal, key)
        elif isinstance(goal, dict):
            self._mend_mapping(node, data, goal)
        elif len(goal) == len(data):
            index = next(i for i, item in enumerate(data) if item != goal[i])
            self.mend(node.parts[index], data[index], goal[index], None)
        else:
            self._replace(node, goal, key)

    def _mend_mapping(self, node: _Node, data: dict[str, Any], goal: dict[str, Any]) -> None:
        own = node.pairs
        drops_merged = any(name not in own and name not in goal for name in data)
        for name, value in goal.items():
            is_right = name in data and data[name] == value
            if name in own and not is_right:
                return self.mend(own[name][1], data[name], value, own[name][0])
            if name not in own and (drops_merged or not is_right):
                return self._add(node, name, value)
        gone = MERGE_KEY if drops_merged else next(name for name in data if name not in goal)
        return self._remove(node, *own[gone])

    def _replace(self, node: _Node, goal: object, key: _Node | None) -> None:
        if self._spell_out_an_alias_into(node):
            return
        new = self._inline(goal, getattr(node.event, "style", None))
        if key and (node.is_block or node.start == node.end):
            self._text.splice(key.end, node.end, f": {new}")
        else:
            self._text.splice(node.start, node.end, new)

    def _add(self, mapping: _Node, name: str, value: object) -> None:
        text, pairs = self._text, list(mapping.pairs.values())
        new = f"{self._inline(name, is_key=True)}: {self._inline(value)}"
        if not pairs:
            text.splice(mapping.end - 1, mapping.end - 1, new)
        elif not mapping.is_block:
            lead = text.before(pairs[-1][0].start)
            text.splice(pairs[-1][1].end, pairs[-1][1].end, f",{_gap(lead)}{new}")
        else:
            if isinstance(value, str):  # a setting goes above nested queues
                pairs = [pair for pair in pairs if not pair[1].is_block] or pairs
            lines = self._block(name, value) if self._likes_blocks else [new]
            indent = " " * len(text.before(pairs[0][0].start))
            end = text.line_end(pairs[-1][1].end)
            text.splice(end, end, "".join(f"\n{indent}{line}" for line in lines))

    def _remove(self, mapping: _Node, key: _Node, value: _Node) -> None:
        text, index = self._text, mapping.parts.index(key)
        if self._spell_out_an_alias_into(value):
            return
        if mapping.is_block and not text.before(key.start).strip():
            text.cut_lines(key.start, value.end)
        elif following := mapping.parts[index + 2 :]:
            text.splice(key.start, following[0].start, "")
        else:
            text.splice(mapping.parts[index - 1].end, value.end, "")

    def _spell_out_an_alias_into(self, doomed: _Node) -> bool:
        """An anchor can go only once nothing refers to it."""
        anchored = {n.event.anchor: n for n in doomed.walk() if n.event.anchor and not n.is_alias}
        for node in self._document.walk():
            if node.is_alias and node.event.anchor in anchored and node.start >= doomed.end:
                data = dict(self._anchored(self._document, self._data))[node.event.anchor]
                self._text.splice(node.start, node.end, self._inline(data))
                return True
        return False

    def _anchored(self, node: _Node, data: Any) -> Iterator[tuple[str, object]]:
        if node.is_alias:
            return
        yield node.event.anchor, data
        if isinstance(data, dict):
            for name, (_, value) in node.pairs.items():
                yield from self._anchored(value, data.get(name))
        elif isinstance(data, list):
            for part, item in zip(node.parts, data, strict=True):
                yield from self._anchored(part, item)

    def _block(self, name: str, value: object) -> list[str]:
        key = self._inline(name, is_key=True)
        if not (value and isinstance(value, dict)):
            return [f"{key}: {self._inline(value)}"]
        return [f"{key}:", *(f"  {line}" for pair in value.items() for line in self._block(*pair))]

    def _inline(self, value: object, style: str | None = None, *, is_key: bool = False) -> str:
        if isinstance(value, dict):
            pairs = (f"{self._inline(k, is_key=True)}: {self._inline(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._inline, value))}]"
        if value is None:
            return "null"
        text = str(value)
        if style == "'" and text.isprintable():
            return "'" + text.replace("'", "''") + "'"
        is_bare = _NUMBER_OR_TRUTH.fullmatch(text) and not is_key
        if style != '"' and (is_bare or (not self._is_json and _PLAIN.fullmatch(text))):
            return text
        return json.dumps(text, ensure_ascii=False)


def _gap(lead: str) -> str:
    """Before a pair in braces: a line of its own, if the one before it has one."""
    return " " if lead.strip() else f"\n{lead}"
