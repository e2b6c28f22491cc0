"""Changes to one of Hadoop's XML files. A new property is laid out like its neighbour."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html import unescape
from pathlib import Path
from typing import Final

from attrs import define, field

from capsched.config.conversion.to_xml import escaped
from capsched.config.editing.changes import Change, unwritable
from capsched.config.editing.text import Text
from capsched.config.values import trim
from capsched.model.errors import Source

_DECLARED: Final = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
# No parser tells where in the text an element ends. The file is known to be well-formed.
_MARKUP: Final = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[(?P<data>.*?)]]>|<\?.*?\?>|<!(?:[^>\["']|"[^"]*"|'[^']*')*[>\[]"""
    r"""|<(?P<closes>/?)(?P<tag>[^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*>|(?P<text>[^<]+)""",
    re.DOTALL,
)
_ATTRIBUTE: Final = re.compile(r"""([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_COMMENT_ON_THE_LINE: Final = re.compile(r"(?:[ \t]*<!--(?:(?!-->)[^\r\n])*-->)*[ \t]*(?=[\r\n])|")


@define
class _Element:
    tag: str
    start: int
    inner_start: int
    attributes: dict[str, re.Match[str]]
    inner_end: int = 0
    end: int = 0
    text: str = ""
    children: list[_Element] = field(factory=list)

    def walk(self) -> Iterator[_Element]:
        yield self
        for child in self.children:
            yield from child.walk()

    def part(self, tag: str) -> _Element | None:
        """The one that counts: the last that has text."""
        parts = [each for each in self.walk() if each.tag == tag]
        return next((each for each in reversed(parts) if each.text), parts[0] if parts else None)

    def says(self, tag: str) -> str:
        part, attribute = self.part(tag), self.attributes.get(tag)
        return (part.text if part else "") or (unescape(attribute[3]) if attribute else "")

    @property
    def name(self) -> str:
        return trim(self.says("name")) if self.tag == "property" else ""


def edit_xml(content: bytes, changes: Sequence[Change], path: Path) -> bytes:
    declared = _DECLARED.match(content)
    try:
        text = Text(content, declared[1].decode() if declared else "utf-8")
    except (LookupError, UnicodeError) as error:
        raise unwritable(f"cannot be edited in its encoding: {error}", Source(str(path))) from None
    for change in changes:
        root = _parse(text.chars)
        own = [each for each in root.walk() if each.name == change.property]
        is_elsewhere = change.old and change.old.source and change.old.source.file != str(path)
        if change.new is None:
            for element in reversed(own):
                _remove(text, element)
        elif is_elsewhere:  # it must follow whatever includes that file
            _add(text, root, change, root.children[-1:])
        elif own:
            final = [each for each in own if each.says("final") == "true"]
            valued = [each for each in own if each.says("value")]
            _set(text, final[0] if final else (valued or own)[-1], escaped(change.as_xml()))
        else:
            _add(text, root, change, root.children)
    return text.encoded()


def nearest(name: str, names: Sequence[str]) -> int:
    """The index of the last of `names` that belongs to the same queue, or else the closest."""
    parts = name.split(".")

    def closeness(index: int) -> tuple[int, int, int]:
        other = names[index].split(".")
        shared = sum(parts[:n] == other[:n] for n in range(1, len(parts) + 1))
        return shared, -abs(len(other) - len(parts)), index

    return max(range(len(names)), key=closeness)


def _parse(chars: str) -> _Element:
    open_ones = [_Element("", 0, 0, {})]
    for found in _MARKUP.finditer(chars):
        if not found["tag"]:
            open_ones[-1].text += found["data"] or unescape(found["text"] or "")
            continue
        if not found["closes"]:
            listed = _ATTRIBUTE.finditer(chars, found.end("tag"), found.end())
            tag = found["tag"].rpartition(":")[2]
            element = _Element(tag, *found.span(), {each[1]: each for each in listed})
            open_ones[-1].children.append(element)
            open_ones.append(element)
        if found["closes"] or found[0].endswith("/>"):
            element = open_ones.pop()
            element.inner_end, element.end = max(found.start(), element.inner_start), found.end()
    return open_ones[0].children[0]


def _set(text: Text, element: _Element, value: str) -> None:
    part, attribute = element.part("value"), element.attributes.get("value")
    if attribute and not (part and part.text):
        text.splice(*attribute.span(3), value.replace('"', "&quot;").replace("'", "&apos;"))
    elif part is None:
        _append(text, element, f"<value>{value}</value>")
    elif part.inner_start == part.end:
        text.splice(part.start, part.end, f"<value>{value}</value>")
    else:
        text.splice(part.inner_start, part.inner_end, value)


def _append(text: Text, parent: _Element, new: str) -> None:
    if parent.inner_start == parent.end:
        text.splice(parent.end - 2, parent.end, f">{new}</{parent.tag}>")
    elif parent.children:
        _insert_after(text, parent.children[-1], new)
    else:
        text.splice(parent.inner_start, parent.inner_start, new)


def _add(text: Text, root: _Element, change: Change, places: Sequence[_Element]) -> None:
    """After the nearest of `places`."""
    name, value = f"<name>{escaped(change.property)}</name>", escaped(change.as_xml())
    place = places[nearest(change.property, [each.name for each in places])] if places else None
    models = [each for each in (place, *root.children) if each and each.name and each.children]
    if place and models:
        inside = _space_before(text, models[0].children[0].start)
        between = _space_before(text, models[0].children[:2][-1].start)
        closing = _space_before(text, models[0].inner_end)
    else:
        inside, between, closing = "\n    ", "\n    ", "\n  "
    new = f"<property>{inside}{name}{between}<value>{value}</value>{closing}</property>"
    if place is None:
        _append(text, root, f"\n  {new}\n")
    else:
        _insert_after(text, place, new)


def _insert_after(text: Text, element: _Element, new: str) -> None:
    comment = _COMMENT_ON_THE_LINE.match(text.chars, element.end)
    assert comment is not None
    text.splice(comment.end(), comment.end(), _space_before(text, element.start) + new)


def _space_before(text: Text, index: int) -> str:
    return text.chars[len(text.chars[:index].rstrip()) : index]


def _remove(text: Text, element: _Element) -> None:
    after = text.chars[element.end : text.line_end(element.end)]
    if (text.before(element.start) + after).strip():
        text.splice(element.start, element.end, "")
    else:
        text.cut_lines(element.start, element.end)
