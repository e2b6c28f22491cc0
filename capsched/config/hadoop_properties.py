"""Hadoop's properties outside XML: key=value text, and values from JSON or YAML."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from capsched.config.files import refusal
from capsched.config.hadoop_names import is_ours, without_prefix
from capsched.config.properties import Entry, Properties
from capsched.config.report import Report
from capsched.config.values import BadValue, quoted, scalar, trim
from capsched.model.errors import Source

_KEY_VALUE_LINE: Final = re.compile(
    rb"(?<![^\r\n])(?:export )?"
    rb"(?:\W{0,20}yarn\.|[^\s=]{1,200}[._:/]yarn[._]|mapred\.)[^\s=:]{1,999} ?="
)
_QUOTED: Final = re.compile(r"""(["'])(.*)\1""")


class PropertyList:
    """Properties in the order of their files. A later value replaces one that is not final."""

    def __init__(self, properties: Properties, report: Report) -> None:
        self._properties = properties
        self._report = report
        self._final: dict[str, Source | None] = {}

    def add(
        self, name: str, value: str | None, source: Source | None, *, is_final: bool = False
    ) -> None:
        if is_ours(name):
            self._warn_if_lost(name, value, source)
        if value is not None and name not in self._final:
            self._properties.put(name, Entry(value, name, source, "xml"))
        if is_final:
            self._final.setdefault(name, source)

    def add_value(self, name: str, value: object, source: Source | None, *, is_final: bool) -> None:
        name = without_prefix(trim(name))
        try:
            text = value if value is None or isinstance(value, str) else scalar(value)
        except BadValue as error:
            if is_ours(name):
                self._report.error("bad-value", f"{name}: {error}; put it in quotes", source)
        else:
            self.add(name, text or None, source, is_final=is_final)

    def add_file(self, content: bytes, file: str) -> None:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            source = Source(file, content.count(b"\n", 0, error.start) + 1)
            raise refusal("encoding", f"is not UTF-8 text: {error.reason}", source) from None
        self.add_lines(text, lambda line: Source(file, line))

    def add_lines(self, text: str, source_of: Callable[[int], Source | None]) -> None:
        """Spaces in a value count, as in XML: one space is the ACL for nobody."""
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            name, equals, value = line.partition("=")
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            if not (equals and name.strip()):
                message = f"expected NAME=VALUE, not {quoted(line)}"
                self._report.error("syntax", message, source_of(number))
            else:
                is_spaced = name.endswith(" ")  # `name = value`
                value = value.removeprefix(" ") if is_spaced else value
                self._add_line(name.removeprefix("export ").strip(), value, source_of(number))

    def _add_line(self, written: str, value: str, source: Source | None) -> None:
        name, in_quotes = without_prefix(written), _QUOTED.fullmatch(value)
        if in_quotes and name != written:  # as Docker Compose and a shell read it
            value = in_quotes[2]
        elif in_quotes and is_ours(name):
            self._report.warn("misread-value", f"{name}: the quotes are part of its value", source)
        elif " #" in value and is_ours(name):
            message = f"{name}: the comment is part of its value; give it a line of its own"
            self._report.warn("misread-value", message, source)
        self.add(name, value or None, source)

    def _warn_if_lost(self, name: str, value: str | None, source: Source | None) -> None:
        earlier = self._properties.peek(name)
        if value is None:
            if ".acl_" in name or earlier is not None:
                hint = "; for nobody, write one space" if ".acl_" in name else ""
                message = f"{name} is ignored: its value is empty{hint}"
                self._report.warn("no-effect", message, source)
        elif earlier is not None and earlier.value == value:
            return
        elif name in self._final:
            message = f"{name} is ignored: it is final at {self._final[name]}"
            self._report.warn("duplicate-key", message, source)
        elif earlier is not None:
            place = f", set at {earlier.source}" if earlier.source else ""
            message = f"{name} replaces {quoted(earlier.value)}{place}"
            self._report.warn("duplicate-key", message, source)


def is_key_value_text(content: bytes) -> bool:
    return _KEY_VALUE_LINE.search(content) is not None
