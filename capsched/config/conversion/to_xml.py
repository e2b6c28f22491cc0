"""Statements as a capacity-scheduler.xml."""

from __future__ import annotations

from collections import defaultdict
from html import escape
from typing import Final

from capsched.config.conversion.notation import as_xml
from capsched.config.conversion.statements import Statements
from capsched.config.report import Report
from capsched.config.settings import PREFIX
from capsched.config.values import quoted

_OWN: Final = "Only capsched reads these."
_SITE: Final = "Hadoop reads these from yarn-site.xml. capsched reads them from here too."
_VERBATIM: Final = "Kept as they were written."


def write_xml(statements: Statements, losses: Report) -> str:
    sections: defaultdict[str, list[str]] = defaultdict(list)
    for statement in statements:
        name, text = statement.property_name, as_xml(statement.setting, statement.value)
        if not statements.survives_xml(statement):
            message = f"Hadoop has no exact way to write {statement}; it is {quoted(text)}"
            losses.warn("approximated", message, statement.source)
        title = statement.path or "The scheduler"
        if statement.setting.extension or not name.startswith(PREFIX):
            title = _OWN if statement.setting.extension else _SITE
        sections[title].append(_property(name, text))
    for name, text in statements.verbatim.items():
        sections[_VERBATIM if name.startswith(PREFIX) else _SITE].append(_property(name, text))
    last = [title for title in (_VERBATIM, _OWN, _SITE) if title in sections]
    body = "\n".join(
        f"  <!-- {escaped(title).replace('--', '-&#45;')} -->\n{''.join(sections[title])}"
        for title in [*(title for title in sections if title not in last), *last]
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<configuration>\n\n{body}\n</configuration>\n'


def site_names(statements: Statements) -> list[str]:
    """The properties that Hadoop expects in yarn-site.xml."""
    names = [each.property_name for each in statements if not each.setting.extension]
    return [name for name in (*names, *statements.verbatim) if not name.startswith(PREFIX)]


def _property(name: str, text: str) -> str:
    if not text:  # Hadoop skips an empty element, but not an empty attribute
        return f'  <property value="">\n    <name>{escaped(name)}</name>\n  </property>\n'
    return (
        f"  <property>\n    <name>{escaped(name)}</name>\n"
        f"    <value>{escaped(text)}</value>\n  </property>\n"
    )


def escaped(text: str) -> str:
    return "".join(
        character if character.isprintable() or character == "\n" else f"&#{ord(character)};"
        for character in escape(text, quote=False)
    )
