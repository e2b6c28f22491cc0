"""The problems found while a configuration is read, so that all are shown at once."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from typing import Final

from attrs import evolve

from capsched.model.errors import InputError, Problem, Source

_MOST_SUGGESTIONS: Final = 200  # each takes milliseconds
_PASSED_OVER: Final = ("unknown-key", "unknown-queue", "misread-value")
_UNRECOGNISED: Final = ("syntax", "encoding", "wrong-format", "no-queues")
# By an error's code: what a warning that may explain it mentions.
_CLUES: Final = {
    "capacity-sum": re.compile(r"(?<!scheduler\.)(?<!maximum-)\bcapacity\b"),
    "no-queues": re.compile(r"\bqueues\b|its kind is"),
    "unknown-queue": re.compile("its kind is"),
}


class Report:
    def __init__(self) -> None:
        self.sources: dict[tuple[str, str], tuple[str, Source]] = {}
        # Settings whose values could not be read. Checks skip them, so as not to add false causes.
        self.unreadable: set[tuple[str, str]] = set()
        self.advice = ""  # what the file looks like, should it turn out to have no queues
        self._errors: dict[Problem, None] = {}
        self._warnings: dict[Problem, None] = {}
        self._deferred_until: str | None = None

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return _in_file_order(self._warnings)

    def error(self, code: str, message: str, source: Source | None) -> None:
        if self._deferred_until is None:
            self._errors[Problem(code, message, source)] = None
        else:
            note = f"Hadoop starts, and fails when {self._deferred_until}"
            self.warn(code, f"{message} ({note})", source)

    def warn(self, code: str, message: str, source: Source | None) -> None:
        self._warnings[Problem(code, message, source)] = None

    @contextmanager
    def deferring(self, until: str) -> Iterator[None]:
        """Turn errors into warnings, for settings that Hadoop does not look at when it starts."""
        before, self._deferred_until = self._deferred_until, until
        try:
            yield
        finally:
            self._deferred_until = before

    def where(self, path: str, *keys: str) -> Source | None:
        """Where the first of `keys` that a queue has was written, or else the queue was named."""
        places = [*((path, key) for key in keys), (path.rpartition(".")[0], "queues")]
        return next((self.sources[place][1] for place in places if place in self.sources), None)

    def suggestion(self, word: str, known: Iterable[str]) -> str:
        """A clause that offers the nearest known word, if any is near."""
        if len(self._warnings) + len(self._errors) > _MOST_SUGGESTIONS:
            return ""
        nearest = get_close_matches(word[:200], known, n=1)
        return f"; did you mean {nearest[0]}?" if nearest else ""

    def raise_errors(self) -> None:
        if self._errors:
            errors = _in_file_order(map(self._with_clue, self._errors))
            raise InputError(advised(errors, self.advice))

    def _with_clue(self, error: Problem) -> Problem:
        """A refusal shows no warnings, yet a misspelt key is often the cause of the error."""
        if about := _CLUES.get(error.code):
            for warning in islice(self._warnings, _MOST_SUGGESTIONS):
                if warning.code in _PASSED_OVER and about.search(warning.message):
                    return evolve(error, message=f"{error.message} (see {warning})")
        return error


def advised(errors: Sequence[Problem], advice: str) -> Sequence[Problem]:
    """Once it is known what the file is instead, its other errors only distract."""
    first = next((error for error in errors if error.code in _UNRECOGNISED), None)
    return [evolve(first, message=first.message + advice)] if first and advice else errors


def _in_file_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    def position(problem: Problem) -> tuple[str, int]:
        return (problem.source.file, problem.source.line or 0) if problem.source else ("", 0)

    return tuple(sorted(problems, key=position))
