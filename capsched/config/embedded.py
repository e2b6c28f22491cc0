"""Hadoop's properties inside the JSON or YAML of another tool, wherever it keeps them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Final

from attrs import frozen

from capsched.config.hadoop_names import SCHEDULER_CLASS, is_misprefixed, is_ours, without_prefix
from capsched.config.hadoop_properties import is_key_value_text
from capsched.config.located import Excerpt, LocatedDict, locate
from capsched.config.queue_yaml import VERBATIM
from capsched.model.errors import Source

_DEEPEST: Final = 12
_SCHEDULING: Final = re.compile(
    r"yarn[._](?:scheduler[._]|resource-+types|resourcemanager[._](?:scheduler|monitor)[._])"
)


@frozen
class Property:
    name: str
    value: object
    source: Source | None
    is_final: bool = False


def embedded(documents: list[object]) -> list[Property | Excerpt]:
    """In the order in which they apply. Nothing, unless some of it is about scheduling."""
    if any(isinstance(each, Mapping) and "queues" in each for each in documents):  # the queue YAML
        return []
    found = list(_Search().below(documents, 0))
    return found if any(map(_is_about_scheduling, found)) else []


def _is_about_scheduling(found: Property | Excerpt) -> bool:
    if isinstance(found, Excerpt):
        return _SCHEDULING.search(found.text) is not None
    name = without_prefix(found.name)
    return is_ours(name) or name == SCHEDULER_CLASS


class _Search:
    def __init__(self) -> None:
        self._texts: set[str] = set()  # YAML's aliases can repeat one a million times

    def below(self, value: object, depth: int) -> Iterator[Property | Excerpt]:
        if depth > _DEEPEST:
            return
        if isinstance(value, list):
            for index, item in enumerate(value):
                if depth or not isinstance(item, str):  # a whole file of text is not embedded
                    yield from self._in(item, locate(value, index), depth)
        elif isinstance(value, Mapping):
            yield from self._in_mapping(value, depth)

    def _in_mapping(
        self, mapping: Mapping[object, object], depth: int
    ) -> Iterator[Property | Excerpt]:
        label = "key" if "key" in mapping else "name"
        name, value = mapping.get(label), mapping.get("value")
        if isinstance(name, str) and isinstance(value, str | float | int) and not _is_file(value):
            is_final = str(mapping.get("isFinal")).lower() == "true"
            yield Property(name, value, locate(mapping, label), is_final)
            return
        holds_properties = any(_is_hadoops(str(key)) for key in mapping)
        for key in sorted(mapping, key=_overrides_other_files):
            item, source = mapping[key], locate(mapping, str(key))
            is_plain = not (isinstance(item, Mapping | list) or _is_file(item))
            if holds_properties and (is_plain or is_ours(without_prefix(str(key)))):
                yield Property(str(key), item, source)
            elif not str(key).replace("_", "-").endswith(("-attributes", VERBATIM)):
                is_block = isinstance(mapping, LocatedDict) and key in mapping.blocks
                yield from self._in(item, source, depth, is_block=is_block)

    def _in(
        self, item: object, source: Source | None, depth: int, *, is_block: bool = False
    ) -> Iterator[Property | Excerpt]:
        if not isinstance(item, str):
            yield from self.below(item, depth + 1)
        elif item not in self._texts:
            self._texts.add(item)
            if _is_file(item):
                yield Excerpt(item, source, is_block)


def _is_hadoops(name: str) -> bool:
    return without_prefix(name).startswith("yarn.") or is_misprefixed(name.removesuffix(".xml"))


def _overrides_other_files(key: object) -> bool:
    return key in ("capacity-scheduler", "capacity-scheduler.xml")


def _is_file(value: object) -> bool:
    """Whether it is the text of one of YARN's files, or a line of it."""
    if not isinstance(value, str) or "yarn" not in value:
        return False
    if value.lstrip().startswith("<"):
        return "<property" in value
    lines = filter(str.strip, value.splitlines())
    return is_key_value_text(value.encode(errors="replace")) and all(
        re.match(r"\s*(?:#|[^\s=]+ ?=)", line) for line in lines
    )
