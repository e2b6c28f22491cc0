"""A file's text, to be cut and spliced and then encoded as it was."""

from __future__ import annotations

import re
from typing import Final

_BOM: Final = "\ufeff"
_LINE_BREAK: Final = re.compile(r"\r\n?|\n")


class Text:
    def __init__(self, content: bytes, declared: str = "utf-8") -> None:
        marked = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
        self._encoding = next((e for e in marked if content.startswith(_BOM.encode(e))), declared)
        text = content.decode(self._encoding)
        self._mark = _BOM if text.startswith(_BOM) else ""
        self.chars = text.removeprefix(_BOM)
        self._newline = found[0] if (found := _LINE_BREAK.search(text)) else "\n"

    def encoded(self) -> bytes:
        return (self._mark + self.chars).encode(self._encoding, "xmlcharrefreplace")

    def splice(self, start: int, end: int, new: str) -> None:
        """`new` gets the file's own line ends."""
        self.chars = self.chars[:start] + _LINE_BREAK.sub(self._newline, new) + self.chars[end:]

    def line_start(self, index: int) -> int:
        return max(self.chars.rfind("\n", 0, index), self.chars.rfind("\r", 0, index)) + 1

    def line_end(self, index: int) -> int:
        found = _LINE_BREAK.search(self.chars, index)
        return found.start() if found else len(self.chars)

    def before(self, index: int) -> str:
        """What stands on the line in front of `index`."""
        return self.chars[self.line_start(index) : index]

    def cut_lines(self, start: int, end: int) -> None:
        """Take out the lines that the span touches."""
        start, end = self.line_start(start), self.line_end(end)
        found = _LINE_BREAK.match(self.chars, end)
        self.splice(start, found.end() if found else end, "")
