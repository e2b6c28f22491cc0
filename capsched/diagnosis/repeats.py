"""Warnings that say the same of several queues, told once."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from attrs import evolve

from capsched.config.schema import SchedulerConfig
from capsched.config.values import listed
from capsched.model.errors import Problem

_WORD: Final = re.compile(r"[\w-]+")
_FILLERS: Final = ("queues", "MB", "GiB", "TiB", "vcore", "vcores")


def once_each(warnings: Iterable[Problem], config: SchedulerConfig) -> list[Problem]:
    """Two are the same if they differ only in their queues and their figures."""
    varying = {*_FILLERS, *(queue.name for _, queue in config.root.walk())}
    alike: dict[object, list[Problem]] = {}
    for warning in warnings:
        words = (w for w in _WORD.findall(warning.message) if not (w in varying or w.isdigit()))
        file = warning.source and warning.source.file
        alike.setdefault((warning.code, file, *words), []).append(warning)
    return [_with_others(*group) for group in alike.values()]


def _with_others(first: Problem, *others: Problem) -> Problem:
    if not others:
        return first
    lines = sorted({each.source.line for each in others if each.source and each.source.line})
    places = (
        f", at line{'s' * (len(lines) > 1)} {listed(list(map(str, lines)), 8)}" if lines else ""
    )
    return evolve(first, message=f"{first.message} (and {len(others):,} more like it{places})")
