"""The kinds of plain value: each read from XML as Java would, and from YAML as people mean it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Final, Generic, Literal, TypeVar

from attrs import frozen

T_co = TypeVar("T_co", covariant=True)
Word = TypeVar("Word", bound=str)
CapacityMode = Literal["legacy", "vector", "deserved"]

_DECIMAL: Final = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_JAVA_FLOAT: Final = re.compile(rf"({_DECIMAL})[fFdD]?", re.ASCII)
_DURATION: Final = re.compile(rf"({_DECIMAL}) ?(ms|s|m|h|d|)", re.ASCII)
_SECONDS: Final = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_JAVA_BLANKS: Final = "".join(map(chr, range(33)))
_TRUTH: Final = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class BadValue(ValueError):
    """A value that cannot be used. The message says why, without naming the setting."""


@frozen
class Context:
    """What a conversion may need to know, and how it tells of a value that Hadoop misreads."""

    mode: CapacityMode
    resource_units: Mapping[str, str]
    warn: Callable[[str], None]


@frozen
class Kind(Generic[T_co]):
    """Either conversion raises `BadValue`, or gives None for a value that counts as not set."""

    from_xml: Callable[[str, Context], T_co | None]
    from_yaml: Callable[[object, Context], T_co | None]
    time_unit: Literal["ms", "s"] | None = None  # Hadoop's, if the value is a time


def quoted(value: object) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    return "a list" if isinstance(value, list | tuple) else f"{value!r:.80}"


def listed(words: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 4 more`."""
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def trim(text: str) -> str:
    """Java's trim, which leaves a no-break space where it is."""
    return text.strip(_JAVA_BLANKS)


def scalar(value: object) -> str:
    """A YAML or Python scalar as text."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | Real):
        raise BadValue(f"expected a single value, not {quoted(value)}")
    return str(value).strip()


def number(text: str) -> float:
    match = _JAVA_FLOAT.fullmatch(trim(text))
    if match is None or not math.isfinite(float(match[1])):
        raise BadValue(f"{quoted(text)} is not a number")
    return float(match[1])


def whole_number(text: str, bits: int = 32) -> int:
    """Decimal digits, with no space around them."""
    if not re.fullmatch(r"[+-]?\d{1,40}", text, re.ASCII):
        spaces = "; Hadoop allows no space around this one" if text != trim(text) else ""
        raise BadValue(f"{quoted(text)} is not a whole number{spaces}")
    if not -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1):
        raise BadValue(f"{text} is beyond the limit of {2 ** (bits - 1) - 1}")
    return int(text)


def _integer(text: str, bits: int) -> int:
    text = trim(text)
    is_hexadecimal = re.fullmatch(r"-?0[xX][0-9a-fA-F]{1,20}", text)
    return whole_number(str(int(text, 16)) if is_hexadecimal else text, bits)


def _xml_boolean(text: str, context: Context) -> bool | None:
    word = trim(text).lower()
    if word in ("true", "false"):
        return word == "true"
    if word:
        context.warn(f"{quoted(text)} is neither true nor false, so the default applies")
    return None


def _xml_exact_boolean(text: str, context: Context) -> bool:
    if text.lower() not in ("true", "false"):
        context.warn(f"{quoted(text)} is not exactly true, so it counts as false")
    return text.lower() == "true"


def truth(value: object) -> bool:
    word = scalar(value).lower()
    if word not in _TRUTH:
        raise BadValue(f"{quoted(value)} is neither true nor false")
    return _TRUTH[word]


def split_names(text: str) -> list[str]:
    """Names between commas or line breaks."""
    return [name for name in map(trim, re.split(r"[,\n]", text)) if name]


def _names_with_gaps(text: str, context: Context) -> list[str]:
    """As `split_names`, but only at the end is an empty name dropped."""
    listed = re.split(r"\s*[,\n]\s*", trim(text), flags=re.ASCII)
    while listed and not listed[-1]:
        listed.pop()
    return listed


def names(value: object) -> list[str]:
    if isinstance(value, Sequence | set | frozenset) and not isinstance(value, str):
        return [scalar(item) for item in value]
    return split_names(scalar(value))


def duration(unit: Literal["ms", "s"]) -> Kind[float]:
    """Seconds, from a whole number of `unit`s, or in YAML from such as `15s` and `2h`."""

    def in_seconds(amount: float, written_unit: str) -> float:
        return amount / 1000 if written_unit == "ms" else amount * _SECONDS[written_unit]

    def from_yaml(value: object, context: Context) -> float:
        match = _DURATION.fullmatch(scalar(value))
        if match is None:
            raise BadValue(f"{quoted(value)} is not a time; write it as in 500ms, 15s, 5m or 2h")
        amount = number(match[1])
        if not match[2] and unit == "ms" and 0 < amount < 100:
            context.warn(f"a bare number here is milliseconds; write {match[1]}s for seconds")
        return in_seconds(amount, match[2] or unit)

    return Kind(lambda text, _: in_seconds(_integer(text, 64), unit), from_yaml, unit)


def time_from(least: float) -> Kind[float]:
    """Seconds, for a key of capsched's own, so XML too takes such as `2h`."""

    def read(value: object, context: Context) -> float:
        seconds = duration("s").from_yaml(value, context) or 0.0
        if seconds < least:
            raise BadValue(f"{quoted(value)} is less than {least:g}s")
        return seconds

    return Kind(read, read, "s")


def one_of(*words: Word, trimmed: bool = True) -> Kind[Word]:
    def choose(text: str) -> Word:
        for word in words:
            if word == text.lower():
                return word
        raise BadValue(f"{quoted(text)} is not {' or '.join(words)}")

    return Kind(
        lambda text, _: choose(trim(text) if trimmed else text),
        lambda value, _: choose(scalar(value)),
    )


BOOLEAN: Final = Kind(_xml_boolean, lambda value, _: truth(value))
EXACT_BOOLEAN: Final = Kind(_xml_exact_boolean, BOOLEAN.from_yaml)
INTEGER: Final = Kind(lambda text, _: _integer(text, 32), lambda v, _: whole_number(scalar(v)))
EXACT_INTEGER: Final = Kind(lambda text, _: whole_number(text), INTEGER.from_yaml)
LONG: Final = Kind(lambda text, _: _integer(text, 64), lambda v, _: whole_number(scalar(v), 64))
NUMBER: Final = Kind(lambda text, _: number(text), lambda value, _: number(scalar(value)))
TEXT: Final = Kind(lambda text, _: trim(text), lambda value, _: scalar(value))
EXACT_TEXT: Final = Kind(lambda text, _: text, TEXT.from_yaml)
NAMES: Final = Kind(lambda text, _: split_names(text), lambda value, _: names(value))
NAMES_WITH_GAPS: Final = Kind(_names_with_gaps, NAMES.from_yaml)
# Only commas divide these, and a blank between two of them is a name.
COMMA_NAMES: Final = Kind(
    lambda text, _: [trim(name) for name in text.split(",") if name], NAMES.from_yaml
)
