"""Lists and dicts that know on which line of a file each of their parts stood."""

from __future__ import annotations

from attrs import frozen

from capsched.model.errors import Source


class LocatedDict(dict[str, object]):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.blocks: set[str] = set()  # keys whose text follows them line for line, after a |
        self._lines: dict[str, int | None] = {}

    def put(self, key: str, value: object, line: int | None) -> None:
        self[key] = value
        self._lines[key] = line

    def source_of(self, key: str) -> Source:
        """Where `key` stands, or where the mapping starts if it has no such key."""
        return Source(self.source.file, self._lines.get(key, self.source.line))


class LocatedList(list[object]):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self._lines: list[int] = []

    def add(self, item: object, line: int) -> None:
        self.append(item)
        self._lines.append(line)

    def source_of(self, index: int) -> Source:
        return Source(self.source.file, self._lines[index])


@frozen
class Excerpt:
    """The text of one file, as a value in another."""

    text: str
    source: Source | None
    is_block: bool

    @property
    def is_xml(self) -> bool:
        return self.text.lstrip().startswith("<")

    def source_of(self, line: int | None) -> Source | None:
        if self.is_block and self.source and self.source.line and line:
            return Source(self.source.file, self.source.line + line)
        return self.source


def locate(container: object, key: str | int) -> Source | None:
    """Where `container[key]` stands; None for data that came from no file."""
    if isinstance(container, LocatedDict) and isinstance(key, str):
        return container.source_of(key)
    if isinstance(container, LocatedList) and isinstance(key, int):
        return container.source_of(key)
    return None
