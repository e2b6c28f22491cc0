"""Changes to Hadoop's properties as lines of NAME=VALUE."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from capsched.config.editing.changes import Change
from capsched.config.editing.text import Text
from capsched.config.editing.xml_file import nearest
from capsched.config.hadoop_names import without_prefix

_LINE: Final = re.compile(
    r"(?<![^\r\n])(?P<lead>[ \t]*(?:export )?)(?P<name>[^#=\s][^=\s]*)"
    r"(?P<equals>[ \t]+= ?|=)(?P<value>[^\r\n]*)"
)


def edit_key_values(content: bytes, changes: Sequence[Change], _path: Path) -> bytes:
    text = Text(content)
    for change in changes:
        lines = [(without_prefix(line["name"]), line) for line in _LINE.finditer(text.chars)]
        own = [line for name, line in lines if name == change.property]
        if change.new is None:
            for line in reversed(own):
                text.cut_lines(*line.span())
        elif own:
            text.splice(*own[-1].span("value"), _value(change, own[-1]))
        else:
            name, line = lines[nearest(change.property, [name for name, _ in lines])]
            new = _name_like(line["name"], name, change.property) + line["equals"]
            text.splice(line.end(), line.end(), f"\n{line['lead']}{new}{_value(change, line)}")
    return text.encoded()


def _name_like(written: str, meant: str, name: str) -> str:
    """With the prefix that a deployment tool asks for."""
    if written.endswith(meant):
        return written.removesuffix(meant) + name
    variable = name.replace("_", "__").replace("-", "___").replace(".", "_")
    return written[: written.index("_CONF_")] + "_CONF_" + variable


def _value(change: Change, like: re.Match[str]) -> str:
    is_for_a_shell = like["name"] != without_prefix(like["name"])
    quote = like["value"][:1] if is_for_a_shell and like["value"].startswith(("'", '"')) else ""
    return quote + change.as_xml().replace("\n", " ") + quote
