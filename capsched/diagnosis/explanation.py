"""What `CapacityScheduler.explain` returns, and how it reads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, Literal

from attrs import frozen

from capsched.model.errors import Source
from capsched.model.reasons import Reason

Effect = Literal["starts", "starts-by-preemption", "starts-sooner", "still-waits"]

_PURPOSES: Final[dict[Effect, str]] = {
    "starts": "To start it",
    "starts-by-preemption": "To start it by preemption",
    "starts-sooner": "To give it an earlier turn",
    "still-waits": "To lift this limit",
}


@frozen(kw_only=True)
class SettingChange:
    """`setting` and `value` as the file spells them; `override` is the same for `--set`."""

    setting: str
    value: str
    bound: str  # "or more", "or less" or nothing
    source: Source | None
    is_new: bool  # `source` is then where to add it
    override: str
    second_limit: str | None = None  # what binds once the changes before this one are made

    def __str__(self) -> str:
        text = f"set {self.setting} to {self.value} {self.bound}".rstrip()
        if self.source is None:
            return text
        how = "" if not self.is_new else "add it near " if self.source.line else "add it to "
        return f"{text} ({how}{self.source})"


@frozen
class Suggestion:
    """Changes that were tried together on a copy of the cluster, and what came of them."""

    changes: tuple[SettingChange, ...]
    effect: Effect
    then: Reason | None = None  # why it still waits

    def _lines(self, opening: str) -> Iterator[str]:
        first, *others = self.changes
        yield f"{opening}: {first}."
        for change in others:
            if change.second_limit is None:
                yield f"  Also {change}."
            else:
                yield f"  Then {change.second_limit}, so also {change}."
        if self.then is not None:
            yield f"  That is not enough, since then {self.then}."

    def __str__(self) -> str:
        return "\n".join(self._lines(_PURPOSES[self.effect]))


@frozen
class Explanation:
    """Why an application waits, and the ways out. `str()` gives it all as text."""

    summary: str
    reason: Reason | None = None  # None: it wants nothing
    details: tuple[str, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()  # any one will do
    outlook: str | None = None  # what happens if nothing is changed
    expected_start: float | None = None  # of its next container, if nothing is changed

    def _lines(self) -> list[str]:
        lines = [self.summary, *(f"  {line}" for line in self.details)]
        if self.outlook is not None:
            lines.append(self.outlook)
        previous = None
        for each in self.suggestions:
            lines += each._lines("Or" if each.effect == previous else _PURPOSES[each.effect])
            previous = each.effect
        return lines

    def __str__(self) -> str:
        return "\n".join(self._lines())
