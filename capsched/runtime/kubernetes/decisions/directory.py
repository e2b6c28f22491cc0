"""The objects that pods refer to by name."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeVar, cast

from capsched.model.reasons import Reason
from capsched.runtime.kubernetes.objects import Object

_T = TypeVar("_T", bound=Object)


class MustWait(Exception):
    """A pod cannot be put to the engine, for a cause that only Kubernetes knows of."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.reason = Reason(code, message)


def unsupported(constraint: str) -> MustWait:
    message = f"capsched does not evaluate {constraint}, so it will not place this pod"
    return MustWait("unsupported-constraint", message)


class Directory:
    def __init__(self) -> None:
        self._objects: dict[type[Object], dict[str, Any]] = {}
        self.forbidden: set[type[Object]] = set()  # the kinds that capsched may not read

    def put(self, item: Object) -> None:
        self._objects.setdefault(type(item), {})[item.key] = item

    def remove(self, item: Object) -> None:
        self._objects.get(type(item), {}).pop(item.key, None)

    def find(self, kind: type[_T], key: str) -> _T | None:
        return cast("_T | None", self._objects.get(kind, {}).get(key))

    def require(self, kind: type[_T], key: str) -> _T:
        found = self.find(kind, key)
        if found is None and kind in self.forbidden:
            message = f"capsched may not read the {kind.__name__} {key}: apply its access.yaml"
            raise MustWait("missing-object", message)
        if found is None:
            raise MustWait("missing-object", f"there is no {kind.__name__} {key}")
        return found

    def every(self, kind: type[_T]) -> Collection[_T]:
        return self._objects.get(kind, {}).values()
