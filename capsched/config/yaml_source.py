"""YAML as plain data that remembers its lines.

A scalar stays the text that was written, and only a null becomes `None`. Whoever knows what a key
means converts its value, so `no`, `010` and `1:30` never turn into False, 8 and 90.
"""

from __future__ import annotations

import json
import re
from os import PathLike
from typing import Final

import yaml
from attrs import define

from capsched.config.files import MAX_FILE_BYTES, read_bytes, refusal
from capsched.config.located import LocatedDict, LocatedList
from capsched.model.errors import InputError, Problem, Source

MAX_DEPTH: Final = 100
MAX_ALIASED_VALUES: Final = 1_000_000

_NULLS: Final = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN_TAGS: Final = frozenset(
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq")
)
MERGE_KEY: Final = "<<"
# JSON escapes an emoji as two halves, which YAML refuses.
_JSON_ESCAPE: Final = re.compile(
    rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE
)
Parser: Final = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


def read_documents(path: str | PathLike[str], max_bytes: int = MAX_FILE_BYTES) -> LocatedList:
    """The documents of a file, without the empty ones."""
    return parse_documents(read_bytes(path, max_bytes), str(path))


def read_document(path: str | PathLike[str], max_bytes: int = MAX_FILE_BYTES) -> object:
    """The only document of a file: a `LocatedDict`, a `LocatedList` or a string."""
    documents = read_documents(path, max_bytes)
    if not documents:
        raise refusal("empty-file", "is empty", Source(str(path)))
    if len(documents) > 1:
        message = "a second YAML document starts here; the file must hold only one"
        raise refusal("syntax", message, documents.source_of(1))
    return documents[0]


def parse_documents(content: bytes | str, file: str) -> LocatedList:
    builder = _Builder(file)
    if isinstance(content, bytes) and file.lower().endswith(".json"):
        content = _JSON_ESCAPE.sub(_whole_character, content)
    try:
        for event in yaml.parse(content, Loader=Parser):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        raise InputError([_syntax_problem(error, file)]) from None
    except yaml.reader.ReaderError as error:
        message = f"is not UTF-8 or UTF-16 text: {error.reason} at byte {error.position}"
        line = content.count(b"\n", 0, error.position) + 1 if isinstance(content, bytes) else None
        raise refusal("encoding", message, Source(file, line)) from None
    if builder.duplicates:
        raise InputError(builder.duplicates)
    return builder.documents


def _whole_character(escape: re.Match[bytes]) -> bytes:
    return str(json.loads(b'"%s"' % escape[1].lower())).encode() if escape[1] else escape[0]


def _syntax_problem(error: yaml.MarkedYAMLError, file: str) -> Problem:
    message = f"not valid {'JSON' if file.endswith('.json') else 'YAML'}: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context}, line {error.context_mark.line + 1})"
    if "cannot start any token" in message or "tab character" in message:
        message += "; indent with spaces, not tabs, and quote values that start with % or @"
    elif "mapping values are not allowed" in message:
        message += "; check the indentation, and that a comment above starts with #, not //"
    line = error.problem_mark.line + 1 if error.problem_mark else None
    return Problem("syntax", message, Source(file, line))


@define
class _Value:
    data: object
    line: int
    size: int = 1  # values in it, with aliases expanded
    depth: int = 0
    is_block: bool = False


@define
class _Unfinished:
    value: _Value
    anchor: str | None
    key: _Value | None = None
    merged: _Value | None = None


class _Builder:
    """Builds from parser events, without recursion, so a limit stops the parser at once."""

    def __init__(self, file: str) -> None:
        self.documents = LocatedList(Source(file))
        self.duplicates: list[Problem] = []
        self._file = file
        self._open: list[_Unfinished] = []
        self._anchors: dict[str, _Value] = {}
        self._aliased = 0

    def take(self, event: yaml.Event) -> None:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            self._check_tag(event.tag, line)
            is_null = event.implicit[0] and event.value in _NULLS
            value = _Value(None if is_null else event.value, line, is_block=event.style == "|")
            self._finish(value, event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._check_tag(event.tag, line)
            self._check_depth(1, line)
            kind = LocatedDict if isinstance(event, yaml.MappingStartEvent) else LocatedList
            value = _Value(kind(Source(self._file, line)), line, depth=1)
            self._open.append(_Unfinished(value, event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = self._open.pop()
            self._merge(collection)
            self._finish(collection.value, collection.anchor)
        elif isinstance(event, yaml.AliasEvent):
            self._finish(self._expand(event.anchor, line), None)

    def _expand(self, anchor: str | None, line: int) -> _Value:
        if anchor not in self._anchors:
            raise self._error("syntax", f"*{anchor} refers to no earlier, complete &{anchor}", line)
        value = self._anchors[anchor]
        self._aliased += value.size
        if self._aliased > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise self._error("too-large", message, line)
        self._check_depth(value.depth, line)
        return _Value(value.data, line, value.size, value.depth)

    def _finish(self, value: _Value, anchor: str | None) -> None:
        if anchor is not None:
            self._anchors[anchor] = value
        if not self._open:
            if value.data is not None:
                self.documents.add(value.data, value.line)
            return
        parent = self._open[-1]
        parent.value.size += value.size
        parent.value.depth = max(parent.value.depth, value.depth + 1)
        collection = parent.value.data
        if isinstance(collection, LocatedList):
            collection.add(value.data, value.line)
        elif parent.key is None:
            parent.key = value
        else:
            key, parent.key = parent.key, None
            self._put(parent, key, value)

    def _put(self, parent: _Unfinished, key: _Value, value: _Value) -> None:
        mapping = parent.value.data
        assert isinstance(mapping, LocatedDict)
        if not isinstance(key.data, str):
            what = "an empty or null value" if key.data is None else "a list or {...}"
            message = f"a key must be a name, not {what}; quote it, or fill in the template"
            raise self._error("syntax", message, key.line)
        if key.data == MERGE_KEY and parent.merged is None:
            parent.merged = value
        elif key.data in mapping or key.data == MERGE_KEY:
            first = mapping.source_of(key.data).line
            message = f"{key.data} is given twice, first on line {first}; keep one"
            self.duplicates.append(Problem("duplicate-key", message, Source(self._file, key.line)))
        else:
            mapping.put(key.data, value.data, key.line)
            if value.is_block:
                mapping.blocks.add(key.data)

    def _merge(self, collection: _Unfinished) -> None:
        mapping, merged = collection.value.data, collection.merged
        if merged is None or not isinstance(mapping, LocatedDict):
            return
        for other in merged.data if isinstance(merged.data, LocatedList) else [merged.data]:
            if not isinstance(other, LocatedDict):
                raise self._error("syntax", "<< takes a mapping or a list of them", merged.line)
            for key, value in other.items():
                if key not in mapping:
                    mapping.put(key, value, other.source_of(key).line)

    def _check_tag(self, tag: str | None, line: int) -> None:
        if tag is not None and tag not in _PLAIN_TAGS:
            raise self._error("syntax", f"the YAML tag {tag} is not supported", line)

    def _check_depth(self, more: int, line: int) -> None:
        if len(self._open) + more > MAX_DEPTH:
            raise self._error("too-deep", f"nested deeper than the limit of {MAX_DEPTH}", line)

    def _error(self, code: str, message: str, line: int) -> InputError:
        return refusal(code, message, Source(self._file, line))
