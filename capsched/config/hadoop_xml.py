"""Hadoop's XML files, read in turn into one set of properties. Only local files are opened."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Final
from urllib.parse import unquote

from attrs import frozen
from lxml import etree

from capsched.config.files import read_bytes, refusal
from capsched.config.hadoop_names import is_ours
from capsched.config.hadoop_properties import PropertyList
from capsched.config.located import Excerpt
from capsched.config.report import Report
from capsched.config.settings import PREFIX
from capsched.config.values import quoted, trim
from capsched.model.errors import Source

MAX_INCLUDE_DEPTH: Final = 10
MAX_INCLUDES: Final = 100

_NOTHING_EXTERNAL: Final[dict[str, Any]] = {"resolve_entities": "internal", "no_network": True}
_LOCAL_URL: Final = re.compile(r"file:(?://)?(/(?!/).*)")
_DECLARATION: Final = re.compile(r"<\?xml [^<>]*>")
_URL: Final = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:|//|\\\\")


@frozen
class _Place:
    """`files` is the file being read, after those that include it."""

    files: tuple[Path, ...]
    source_of: Callable[[int | None], Source | None]

    def of(self, element: etree._Element) -> Source | None:
        line: Any = element.sourceline
        return self.source_of(line)


class XmlReader:
    def __init__(self, listed: PropertyList, report: Report) -> None:
        self._list = listed
        self._report = report
        self._includes = 0

    def read(self, path: Path, content: bytes, outer: tuple[Path, ...] = ()) -> None:
        place = _Place((*outer, path), partial(Source, str(path)))
        root = _parse(content, place)
        if _tag(root) == "allocations" and not outer:
            message = "is a Fair Scheduler allocation file; Hadoop's fs2cs tool converts those"
            raise refusal("wrong-format", message, place.of(root))
        self._visit(root, place)

    def read_excerpt(self, excerpt: Excerpt) -> None:
        """It is decoded already, and may be properties with nothing around them."""
        place = _Place((Path(excerpt.source.file if excerpt.source else "-"),), excerpt.source_of)
        text = f"<excerpt>{_DECLARATION.sub('', excerpt.text, 1)}</excerpt>"
        self._visit(_parse(text.encode(errors="replace"), place), place)

    def _visit(self, element: etree._Element, place: _Place) -> None:
        source = place.of(element)
        if _tag(element) == "include":
            if self._include(element, place):
                return
        elif _tag(element) == "property":
            if not any(_tag(inner) == "property" for inner in element.iterdescendants()):
                self._property(element, place)
                return
            message = "this property is ignored, because another is inside it"
            self._report.warn("no-effect", message, source)
        elif _tag(element) == "name" and (element.text or "").strip().startswith(PREFIX):
            message = f"{(element.text or '').strip()} is ignored: it is in no <property>"
            self._report.warn("no-effect", message, source)
        for child in element.iterchildren(etree.Element):
            self._visit(child, place)

    def _property(self, element: etree._Element, place: _Place) -> None:
        name, value, source = element.get("name"), element.get("value"), place.of(element)
        is_final = element.get("final") == "true"
        for part in element.iterdescendants(etree.Element):
            text = "".join(map(str, part.itertext()))
            if _tag(part) == "name" and text:
                if name is not None and is_ours(name):
                    message = f"{name} is ignored: its <property> has a second <name>"
                    self._report.warn("no-effect", message, source)
                name, source = trim(text), place.of(part)
            elif _tag(part) == "value" and text:
                value = text
            elif _tag(part) == "final":
                is_final = text == "true"
        if name is not None:
            self._list.add(name, value, source, is_final=is_final)

    def _include(self, element: etree._Element, place: _Place) -> bool:
        """False if its fallback is to be read instead."""
        href, files, source = element.get("href"), place.files, place.of(element)
        if href is None:
            return True
        if local := _LOCAL_URL.fullmatch(href):
            href = unquote(local[1])
        elif _URL.match(href):
            message = f"{quoted(href)} is a URL, and only local files are included"
            raise refusal("include", message, source)
        path = files[0].parent / href
        if not _is_file(path):
            if any(_tag(child) == "fallback" for child in element):
                return False
            raise refusal("include", f"there is no file {path} to include, and no fallback", source)
        self._includes += 1
        if any(_is_file(file) and path.samefile(file) for file in files):
            raise refusal("include", f"{path} includes itself", source)
        if len(files) > MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            limits = f"{MAX_INCLUDES} files, {MAX_INCLUDE_DEPTH} deep"
            raise refusal("too-deep", f"includes go beyond the limit of {limits}", source)
        self.read(path, read_bytes(path), files)
        return True


def _parse(content: bytes, place: _Place) -> etree._Element:
    if not content.strip():
        raise refusal("empty-file", "is empty", place.source_of(None))
    parser = etree.XMLParser(remove_comments=True, remove_pis=True, **_NOTHING_EXTERNAL)
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? (line \d+, column \d+|use XML_PARSE_HUGE.*|see xml.*)$", "", error.msg)
        if "Entity" in cause and "not defined" in cause:
            cause += " (external entities are never read)"
        elif cause.startswith(("EntityRef", "xmlParseEntityRef")):
            cause += "; write & as &amp;"
        elif cause.startswith("Extra content"):
            cause += "; every <property> belongs inside one <configuration>"
        source = place.source_of(error.lineno)
        raise refusal("syntax", f"not valid XML: {cause.strip()}", source) from None


def _tag(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False
