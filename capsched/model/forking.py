"""Copying a graph of `State`. It needs no code in any class, so no field can be forgotten.

`copy.deepcopy` will not do: it recurses as deep as the graph is long, and it would copy the
configuration and the caller's functions.
"""

from __future__ import annotations

from functools import cache
from typing import Any, Final, TypeVar, cast

from sortedcontainers import SortedList

from capsched.model.state import State
from capsched.model.vector import ZERO, Vector

T = TypeVar("T", bound=State)

_ATOMS: Final = frozenset({int, float, bool, str, type(None)})
_COLLECTIONS: Final = frozenset({list, dict, set, SortedList})


def fork(root: T, copies: dict[int, Any] | None = None) -> T:
    """`copies` gets each copy under the id of its original, as the memo of `deepcopy` does."""
    return cast(T, _Copier({} if copies is None else copies).run(root))


class _Copier:
    def __init__(self, copies: dict[int, Any]) -> None:
        self._copies = copies
        self._empty: list[tuple[Any, Any]] = []  # originals, and the copies yet to be filled

    def run(self, root: State) -> object:
        twin, copy = self._copy(root), self._copy
        tables: list[tuple[Any, list[Any]]] = []
        while self._empty:
            original, empty = self._empty.pop()
            if isinstance(original, State):
                kind: Any = type(original)
                for name in (*_slots(kind), *getattr(original, "__dict__", ())):
                    setattr(empty, name, copy(getattr(original, name)))
            elif isinstance(original, list):
                empty.extend(map(copy, original))
            else:
                entries = original.items() if isinstance(original, dict) else original
                tables.append((empty, list(map(copy, entries))))
        for table, entries in tables:  # last, since a key may hash by its fields
            table.update(entries)
        return twin

    def _copy(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind in _ATOMS or value is ZERO:
            return value
        if kind is tuple:
            return tuple(map(self._copy, value))
        twin = self._copies.get(id(value))
        if twin is None:
            if kind is Vector:
                twin = value.copy()
            elif kind in _COLLECTIONS or isinstance(value, State):
                twin = kind() if kind in _COLLECTIONS else kind.__new__(kind)
                self._empty.append((value, twin))
            else:
                return value
            self._copies[id(value)] = twin
        return twin


@cache
def _slots(kind: type) -> list[str]:
    """The fields that are not in `__dict__`, whether or not the class is compiled."""
    bases = [vars(base) for base in kind.__mro__]
    names = [
        name for base in bases for name in base.get("__mypyc_attrs__", base.get("__slots__", ()))
    ]
    return [name for name in dict.fromkeys(names) if name not in ("__dict__", "__weakref__")]
