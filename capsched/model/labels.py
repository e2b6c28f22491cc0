"""Selecting nodes by label. A node's rack counts as its label `rack`, unless it has one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

RACK: Final = "rack"

Selector = tuple[tuple[str, tuple[str, ...]], ...]  # sorted: each label, and the values that do
ANY_NODE: Final[Selector] = ()


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(labels.get(label) in values for label, values in selector)


def within(selector: Selector, label: str, value: str) -> Selector:
    """The same, in one domain."""
    return tuple(sorted({*selector, (label, (value,))}))


def in_words(selector: Selector) -> str:
    return ", ".join([f"{label}={'|'.join(values)}" for label, values in selector])
