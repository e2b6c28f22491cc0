"""The immutable amount of resources that callers pass in and get back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Integral

from capsched.model.errors import InvalidCall
from capsched.model.quantity import MEMORY, VCORES, format_memory, parse_amount, resource_name


class Resource(Mapping[str, float]):
    """`Resource(memory="4Gi", vcores=1)`, or `Resource({"nvidia.com/gpu": 1}, cpu="500m")`.

    It reads as a mapping: `memory` in MB, `vcores` in cores, other resources by name.
    A resource that is left out is zero.
    """

    __slots__ = ("_hash", "_units")
    __array_ufunc__ = None  # or NumPy would take it for a sequence in `count * resource`

    _units: dict[str, int]  # vcores in millicores; zeros left out
    _hash: int

    def __init__(
        self, amounts: Mapping[str, float | str] | None = None, /, **named: float | str
    ) -> None:
        if not isinstance(amounts, Mapping | None):
            raise InvalidCall(f'write Resource(memory="2Gi", vcores=1), not Resource({amounts!r})')
        units: dict[str, int] = {}
        for written, value in [*(amounts or {}).items(), *named.items()]:
            if not isinstance(written, str) or not written:
                raise InvalidCall(f"{written!r} is not the name of a resource")
            name = resource_name(written)
            if name in units:
                raise InvalidCall(f"{name} is given twice, once as {written}")
            units[name] = parse_amount(name, value)
        self._keep(units)

    def _keep(self, units: Mapping[str, int]) -> None:
        self._units = {name: amount for name, amount in sorted(units.items()) if amount}
        self._hash = hash(tuple(self._units.items()))

    @property
    def memory(self) -> int:
        """Memory in MB."""
        return self._units.get(MEMORY, 0)

    @property
    def vcores(self) -> float:
        """Cores; an `int` where whole."""
        cores, millicores = divmod(self._units.get(VCORES, 0), 1000)
        return self._units[VCORES] / 1000 if millicores else cores

    def __getitem__(self, name: str) -> float:
        name = resource_name(name)
        return self.vcores if name == VCORES else self._units.get(name, 0)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and resource_name(name) in {MEMORY, VCORES, *self._units}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([MEMORY, VCORES, *self._units]))

    def __len__(self) -> int:
        return len({MEMORY, VCORES, *self._units})

    def __bool__(self) -> bool:
        return bool(self._units)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self._units == other._units if isinstance(other, Resource) else NotImplemented

    def __reduce__(self) -> tuple[object, ...]:
        return from_units, (self._units,)  # string hashes differ between processes

    def __add__(self, other: Resource) -> Resource:
        if not isinstance(other, Resource):
            return NotImplemented
        names = self._units | other._units
        return from_units({n: self._units.get(n, 0) + other._units.get(n, 0) for n in names})

    def __mul__(self, count: int) -> Resource:
        if not isinstance(count, int | Integral) or count < 0:
            return NotImplemented
        return from_units({name: amount * int(count) for name, amount in self._units.items()})

    __rmul__ = __mul__

    def fits_in(self, other: Resource) -> bool:
        """Whether `other` has at least as much of every resource."""
        return all(amount <= other._units.get(name, 0) for name, amount in self._units.items())

    def __repr__(self) -> str:
        others = {name: self[name] for name in self._units if name not in (MEMORY, VCORES)}
        head = f"{others}, " if others else ""
        return f"Resource({head}memory={self.memory}, vcores={self.vcores})"

    def __str__(self) -> str:
        parts = [format_memory(self.memory)] if self.memory else []
        if self.vcores:
            parts.append(f"{self.vcores} vcore{'' if self.vcores == 1 else 's'}")
        parts += [f"{self[name]} {name}" for name in self._units if name not in (MEMORY, VCORES)]
        return ", ".join(parts) or "nothing"


def from_units(units: Mapping[str, int]) -> Resource:
    """A `Resource` from MB, millicores and whole units, unchecked."""
    resource = Resource.__new__(Resource)
    resource._keep(units)
    return resource


def to_units(resource: Resource) -> Mapping[str, int]:
    """The amounts that are not zero, with `vcores` in millicores."""
    return resource._units
