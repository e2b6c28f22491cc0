"""YAML as plain data that remembers its lines.

A scalar stays the text that was written, and only a null becomes `None`. Whoever knows what a key
means converts its value, so `no`, `010` and `1:30` never turn into False, 8 and 90.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Final

import yaml
from attrs import define

from capsched.config.files import MAX_FILE_BYTES, read_bytes, refusal
from capsched.config.located import LocatedDict, LocatedList
from capsched.model.errors import InputError, Problem, Source

Consumer = Callable[[object, Source], None]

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


def parse_documents(
    content: bytes | str, file: str, consumers: Mapping[str, Consumer] | None = None
) -> LocatedList:
    """A long list need not be held: the consumer for its key, at the top of the first document,
    gets each item as it is read, and the list stays empty. One that has an anchor is kept.
    """
    builder = _Builder(file, consumers or {})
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
class _Anchored:
    data: object
    size: int = 1  # values in it, with aliases expanded
    depth: int = 0


@define
class _Unfinished:
    data: LocatedDict | LocatedList
    line: int
    anchor: str | None
    values_before: int
    consume: Consumer | None
    depth: int = 1
    key: str | None = None
    key_line: int = 0
    merged: tuple[object, int] | None = None  # with its line


class _Builder:
    """Builds from parser events, without recursion, so a limit stops the parser at once."""

    def __init__(self, file: str, consumers: Mapping[str, Consumer]) -> None:
        self.documents = LocatedList(Source(file))
        self.duplicates: list[Problem] = []
        self._file = file
        self._consumers = consumers
        self._open: list[_Unfinished] = []
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._aliased = 0

    def take(self, event: yaml.Event) -> None:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            if event.tag is not None:
                self._check_tag(event.tag, line)
            text = None if event.value in _NULLS and event.implicit[0] else event.value
            if event.anchor is not None:
                self._anchors[event.anchor] = _Anchored(text)
            self._values += 1
            self._add(text, line, event.style == "|")
        elif isinstance(event, yaml.CollectionStartEvent):
            self._start(event, line)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            if done.merged is not None and isinstance(done.data, LocatedDict):
                self._merge(done.data, *done.merged)
            if done.anchor is not None:
                size = self._values - done.values_before
                self._anchors[done.anchor] = _Anchored(done.data, size, done.depth)
            self._add_nested(done.data, done.line, done.depth)
        elif isinstance(event, yaml.AliasEvent):
            self._expand(event.anchor, line)

    def _start(self, event: yaml.CollectionStartEvent, line: int) -> None:
        self._check_tag(event.tag, line)
        self._check_depth(1, line)
        consume = None
        if len(self._open) == 1 and not self.documents and event.anchor is None:
            consume = self._consumers.get(self._open[0].key or "")
        kind = LocatedDict if isinstance(event, yaml.MappingStartEvent) else LocatedList
        data = kind(Source(self._file, line))
        self._open.append(_Unfinished(data, line, event.anchor, self._values, consume))
        self._values += 1

    def _expand(self, anchor: str | None, line: int) -> None:
        if anchor not in self._anchors:
            raise self._error("syntax", f"*{anchor} refers to no earlier, complete &{anchor}", line)
        value = self._anchors[anchor]
        self._values += value.size
        self._aliased += value.size
        if self._aliased > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise self._error("too-large", message, line)
        self._check_depth(value.depth, line)
        self._add_nested(value.data, line, value.depth)

    def _add_nested(self, data: object, line: int, depth: int) -> None:
        if self._open and self._open[-1].depth <= depth:
            self._open[-1].depth = depth + 1
        self._add(data, line, False)

    def _add(self, data: object, line: int, is_block: bool) -> None:
        if not self._open:
            if data is not None:
                self.documents.add(data, line)
            return
        parent = self._open[-1]
        if not isinstance(collection := parent.data, LocatedDict):
            if parent.consume is None:
                collection.add(data, line)
            else:
                parent.consume(data, Source(self._file, line))
        elif (key := parent.key) is None:
            if not isinstance(data, str):
                what = "an empty or null value" if data is None else "a list or {...}"
                message = f"a key must be a name, not {what}; quote it, or fill in the template"
                raise self._error("syntax", message, line)
            parent.key, parent.key_line = data, line
        else:
            parent.key = None
            if key not in collection and key != MERGE_KEY:
                collection.put(key, data, parent.key_line)
                if is_block:
                    collection.blocks.add(key)
            elif key == MERGE_KEY and parent.merged is None:
                parent.merged = data, line
            else:
                first = collection.source_of(key).line
                message = f"{key} is given twice, first on line {first}; keep one"
                source = Source(self._file, parent.key_line)
                self.duplicates.append(Problem("duplicate-key", message, source))

    def _merge(self, mapping: LocatedDict, merged: object, line: int) -> None:
        for other in merged if isinstance(merged, LocatedList) else [merged]:
            if not isinstance(other, LocatedDict):
                raise self._error("syntax", "<< takes a mapping or a list of them", line)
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
