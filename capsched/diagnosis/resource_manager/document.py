"""Typed access to one JSON object of a reply. Hadoop writes some numbers as text."""

from __future__ import annotations

import math
from collections.abc import Mapping

from attrs import frozen

from capsched.config.files import refusal
from capsched.model.errors import InputError, Source
from capsched.model.quantity import LARGEST_AMOUNT, MEMORY, VCORES, resource_name
from capsched.model.resource import Resource, from_units


@frozen
class Document:
    """A field that is missing or null reads as empty, or as the default."""

    fields: Mapping[str, object]
    source: Source
    path: str = ""

    @classmethod
    def of(cls, reply: object, source: Source) -> Document:
        if not isinstance(reply, dict):
            raise refusal("bad-value", f"expected a reply, not {reply!r:.60}", source)
        return cls(reply, source)

    def __bool__(self) -> bool:
        return bool(self.fields)

    def has(self, key: str) -> bool:
        return self.fields.get(key) is not None

    def wrong(self, key: str, expected: str) -> InputError:
        message = f"{self.path}{key}: expected {expected}, not {self.fields.get(key)!r:.60}"
        return refusal("bad-value", message, self.source)

    def child(self, key: str) -> Document:
        value = self.fields.get(key) or {}
        if not isinstance(value, dict):
            raise self.wrong(key, "an object")
        return Document(value, self.source, f"{self.path}{key}.")

    def children(self, key: str) -> list[Document]:
        items = self._list(key)
        objects = [item for item in items if isinstance(item, dict)]
        if len(objects) < len(items):
            raise self.wrong(key, "a list of objects")
        return [
            Document(item, self.source, f"{self.path}{key}[{index}].")
            for index, item in enumerate(objects)
        ]

    def texts(self, key: str) -> list[str]:
        return [str(item) for item in self._list(key)]

    def _list(self, key: str) -> list[object]:
        """Hadoop writes a list of one without its brackets in places."""
        value = self.fields.get(key) or []
        return value if isinstance(value, list) else [value]

    def text(self, key: str, default: str = "") -> str:
        value = self.fields.get(key)
        if isinstance(value, dict | list):
            raise self.wrong(key, "text")
        return default if value is None else str(value)

    def name(self, key: str) -> str:
        if not self.text(key):
            raise self.wrong(key, "a name")
        return self.text(key)

    def flag(self, key: str, *, default: bool = False) -> bool:
        return self.text(key, str(default)).lower() == "true"

    def number(self, key: str, default: float = 0.0) -> float:
        try:
            value = float(self.text(key, str(default)))
        except ValueError:
            raise self.wrong(key, "a number") from None
        if abs(value) > LARGEST_AMOUNT:
            raise self.wrong(key, "a smaller number")
        return default if math.isnan(value) else value  # shares of an empty cluster are NaN

    def whole(self, key: str, default: int = 0) -> int:
        return int(self.number(key, default))

    def amounts(self, memory: str, vcores: str) -> Resource:
        return _resource({MEMORY: self.whole(memory), VCORES: self.whole(vcores)})

    def resource(self, key: str) -> Resource:
        amount = self.child(key)
        listed = amount.child("resourceInformations").children("resourceInformation")
        others = {resource_name(each.name("name")): each for each in listed}
        vcores = "vCores" if amount.has("vCores") else "virtualCores"  # in requests, before 2.9
        return _resource(
            {name: each.whole("value") for name, each in others.items() if not each._is_unbounded()}
            | {MEMORY: amount.whole("memory"), VCORES: amount.whole(vcores)}
        )

    def _is_unbounded(self) -> bool:
        value = self.fields.get("value")
        return isinstance(value, int) and value > LARGEST_AMOUNT


def _resource(amounts: Mapping[str, int]) -> Resource:
    """Hadoop writes -1 for what does not apply."""
    return from_units({n: max(a, 0) * (1000 if n == VCORES else 1) for n, a in amounts.items()})
