"""Typed reading of parsed YAML and JSON that goes on after an error, so that all are reported."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Final, TypeVar

from capsched.config.files import refusal
from capsched.config.located import locate
from capsched.model.errors import InputError, InvalidCall, Problem, Source
from capsched.model.quantity import parse_amount, resource_name
from capsched.model.resource import Resource, from_units

MAX_ERRORS: Final = 1000
MAX_NAME_LENGTH: Final = 1000

_T = TypeVar("_T")
_Default = TypeVar("_Default")


class Findings:
    """The errors and warnings of one file. An alias repeats a value but not its problem."""

    def __init__(self) -> None:
        self._errors: dict[Problem, None] = {}
        self._warnings: dict[Problem, None] = {}

    def error(self, code: str, message: str, source: Source) -> None:
        self._errors[Problem(code, message, source)] = None
        if len(self._errors) >= MAX_ERRORS:
            message = f"stopped reading after {MAX_ERRORS:,} errors"
            raise InputError([*self._errors, Problem("too-many-errors", message, source)])

    def warn(self, code: str, message: str, source: Source) -> None:
        self._warnings[Problem(code, message, source)] = None

    def conclude(self) -> tuple[Problem, ...]:
        """The warnings, unless there were errors: those are raised."""
        if self._errors:
            # A misspelt key is often the cause of a missing one.
            misspelt = [problem for problem in self._warnings if problem.code == "unknown-key"]
            raise InputError(sorted([*self._errors, *misspelt], key=_line))
        return tuple(sorted(self._warnings, key=_line))


def _line(problem: Problem) -> int:
    return (problem.source.line or 0) if problem.source else 0


def suggestion(name: str, known: Iterable[str]) -> str:
    """`; did you mean X?`, or nothing if no known name is near."""
    spellings = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), spellings, n=1)
    return f"; did you mean {spellings[nearest[0]]}?" if nearest else ""


class Fields:
    """One mapping of a file. A value that cannot be read is reported, and its default used."""

    def __init__(self, data: object, what: str, source: Source, findings: Findings) -> None:
        self.source = source
        self.findings = findings
        self._what = what
        self._is_mapping = isinstance(data, dict)
        self._data: Mapping[str, object] = data if isinstance(data, dict) else {}
        if not self._is_mapping:
            message = f"{what} must be a mapping of keys to values, not {_describe(data)}"
            findings.error("bad-value", message, source)

    def __contains__(self, key: str) -> bool:
        return self._data.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def source_of(self, key: str) -> Source:
        return locate(self._data, key) or self.source

    def error(self, key: str, message: str, code: str = "bad-value") -> None:
        if self._is_mapping:  # otherwise it has one error already, which is the cause of all
            self.findings.error(code, message, self.source_of(key))

    def warn_of_unknown(self, known: Collection[str]) -> None:
        for key in self._data:
            if key not in known:
                message = f"{self._what} has no key {key!r:.70}{suggestion(key, known)}"
                self.findings.warn("unknown-key", message, self.source_of(key))

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self:
                self.error(key, f"{self._what} needs {key}", "missing-key")

    def get(self, key: str, parse: Callable[[object], _T], default: _Default) -> _T | _Default:
        if (value := self._data.get(key)) is None:
            return default
        try:
            return parse(value)
        except InvalidCall as error:
            self.error(key, f"{key}: {str(error).removeprefix(f'{key}: ')}")
            return default

    def entries(self, key: str, what: str) -> Iterator[Fields]:
        """The mappings in the list at `key`."""
        items: list[object] = self.get(key, _as_list, [])
        for index, item in enumerate(items):
            yield Fields(item, what, locate(items, index) or self.source, self.findings)

    def part(self, key: str) -> Fields:
        """The mapping at `key`, or an empty one."""
        if not self._is_mapping:
            return self
        return Fields(
            self._data[key] if key in self else {}, key, self.source_of(key), self.findings
        )

    def labels(self, key: str) -> dict[str, str]:
        labels = self.part(key)
        return {name: labels.get(name, as_text, "") for name in labels._label_names()}

    def selector(self, key: str) -> dict[str, tuple[str, ...]]:
        if key not in self:
            return {}
        labels = self.part(key)
        return {name: labels.get(name, _as_choices, ()) for name in labels._label_names()}

    def _label_names(self) -> Iterator[str]:
        for name in self._data:
            if not name:
                self.error(name, f"{self._what}: a label needs a name")
            elif name not in self:
                self.error(name, f"{self._what}: {name:.70} needs a value; '' is an empty one")
            yield name

    def resource(self, key: str) -> Resource | None:
        if key not in self:
            return None
        amounts = self.part(key)
        units: dict[str, int] = {}
        for written in amounts:
            name = resource_name(written)
            if name in units:
                amounts.error(written, f"{name} is given twice, once as {written}")
            amounts.require(written)
            units[name] = amounts.get(written, partial(_as_amount, name), 0)
        return _shared(tuple(units.items()))


# A large file repeats a few sizes.
_parse_amount: Final = lru_cache(maxsize=1024)(parse_amount)


def _as_amount(name: str, value: object) -> int:
    return (_parse_amount if isinstance(value, str) else parse_amount)(name, value)


@lru_cache(maxsize=1024)
def _shared(units: tuple[tuple[str, int], ...]) -> Resource:
    return from_units(dict(units))


def numbered(entry: Fields, default: str, taken: int, limit: int) -> list[str]:
    """The entry's name alone or, if it has a count, `name-1` to `name-N`."""
    name = entry.get("name", as_name, default)
    count = entry.get("count", whole_number(0, limit), None)
    if taken + (count or 1) > limit:
        raise refusal("too-large", f"this makes more than the limit of {limit:,}", entry.source)
    return [name] if count is None else [f"{name}-{number + 1}" for number in range(count)]


def _describe(value: object) -> str:
    if isinstance(value, Mapping | list):
        return "a list" if isinstance(value, list) else "a mapping"
    return "nothing" if value is None else f"{value!r:.70}"


def _as_list(value: object) -> list[object]:
    if not isinstance(value, list):
        raise InvalidCall(f"must be a list, not {_describe(value)}")
    return value


def as_text(value: object) -> str:
    if not isinstance(value, str | int):
        raise InvalidCall(f"must be text, not {_describe(value)}")
    if len(str(value)) > MAX_NAME_LENGTH:
        raise InvalidCall(f"is longer than the limit of {MAX_NAME_LENGTH:,} characters")
    return str(value).strip()


def as_name(value: object) -> str:
    if name := as_text(value):
        return name
    raise InvalidCall("must not be empty")


def as_names(value: object) -> tuple[str, ...]:
    """A list of names, or names with commas between them."""
    return tuple(map(as_name, value if isinstance(value, list) else as_text(value).split(",")))


def _as_choices(value: object) -> tuple[str, ...]:
    if value == []:
        raise InvalidCall("an empty list matches no node")
    return tuple(map(as_text, value if isinstance(value, list) else [value]))


def as_rack(value: object) -> str:
    return "/" + as_name(value).removeprefix("/")


def as_flag(value: object) -> bool:
    text = str(value).lower()
    if text not in ("true", "yes", "on", "false", "no", "off"):
        raise InvalidCall(f"must be true or false, not {_describe(value)}")
    return text in ("true", "yes", "on")


def whole_number(lowest: int, highest: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        try:
            number = float(str(value))
        except ValueError:
            raise InvalidCall(f"must be a whole number, not {_describe(value)}") from None
        if not (number.is_integer() and lowest <= number <= highest):
            raise InvalidCall(
                f"must be a whole number from {lowest:,} to {highest:,}, not {_describe(value)}"
            )
        return int(number)

    return parse
