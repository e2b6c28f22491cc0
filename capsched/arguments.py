"""Checks of what callers pass in, made before anything changes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Final

from capsched.model.errors import InvalidCall
from capsched.model.java import INT_MAX
from capsched.model.labels import Selector
from capsched.model.resource import Resource

_ALWAYS: Final = 2**40  # containers on a place that is named without a count


def text(name: str, value: object, *, may_be_empty: bool = False) -> str:
    if not isinstance(value, str) or not (value or may_be_empty):
        raise InvalidCall(f"{name} must be a name, not {value!r}")
    return value


def optional_text(name: str, value: object) -> str | None:
    return None if value is None else text(name, value, may_be_empty=True)


def texts(name: str, values: object) -> tuple[str, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InvalidCall(f"{name} must be a list of names, not {values!r}")
    return tuple([text(name, value) for value in values])


def whole(name: str, value: object, lowest: int = -INT_MAX - 1) -> int:
    if type(value) is not int and isinstance(value, Integral) and not isinstance(value, bool):
        value = int(value)
    if type(value) is not int or not lowest <= value <= INT_MAX:
        raise InvalidCall(
            f"{name} must be a whole number from {lowest} to {INT_MAX}, not {value!r}"
        )
    return value


def seconds(name: str, value: object, lowest: float) -> float:
    if isinstance(value, bool) or not isinstance(value, float | Real) or not math.isfinite(value):
        raise InvalidCall(f"{name} must be a number of seconds, not {value!r}")
    if float(value) < lowest:
        raise InvalidCall(f"{name} must be at least {lowest:g}, not {value!r}")
    return float(value)


def resource(name: str, value: object) -> Resource:
    if type(value) is Resource:
        return value
    if not isinstance(value, Mapping):
        raise InvalidCall(f'{name} must be like Resource(memory="2Gi", vcores=1), not {value!r}')
    return Resource(value)


def function(name: str, value: object) -> Callable[..., Any]:
    if not callable(value):
        raise InvalidCall(f"{name} must be a function, not {value!r}")
    return value


def places(name: str, value: object) -> dict[str, int]:
    if isinstance(value, Mapping):
        counts = {text(name, place): whole(name, count, 0) for place, count in value.items()}
        return {place: count for place, count in counts.items() if count}
    return dict.fromkeys(texts(name, value), _ALWAYS)


def labels(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise InvalidCall(f'labels must be like {{"model": "h100"}}, not {value!r}')
    return {
        text("a label", key): text(f"label {key}", each, may_be_empty=True)
        for key, each in value.items()
    }


def selector(value: object) -> Selector:
    if not isinstance(value, Mapping):
        raise InvalidCall(f'selector must be like {{"model": ["a100", "h100"]}}, not {value!r}')
    terms: list[tuple[str, tuple[str, ...]]] = []
    for key, given in value.items():
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        values = {
            text(f"the selector's {key}", each, may_be_empty=True)
            for each in ([given] if is_one else given)
        }
        if not values:
            raise InvalidCall(f"the selector's {key} needs at least one value")
        terms.append((text("a label", key), tuple(sorted(values))))
    return tuple(sorted(terms))
