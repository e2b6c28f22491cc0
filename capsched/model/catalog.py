"""The resource types that one scheduler knows, and the way between names and positions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from capsched.model.quantity import MEMORY, UNITS, VCORES
from capsched.model.resource import Resource, from_units, to_units
from capsched.model.state import State
from capsched.model.vector import Vector, from_values


class Catalog(State):
    """A type is known from its first mention, and keeps its position."""

    def __init__(self, minimum_millicores: int, units: Mapping[str, str]) -> None:
        # Hadoop truncates to whole cores, so count in cores wherever containers are whole cores.
        whole = minimum_millicores > 0 and minimum_millicores % 1000 == 0
        self.millicores_per_unit = 1000 if whole else 1
        self.names = [MEMORY, VCORES]
        self.units = dict(units)  # of the types that were declared
        self.learn(units)

    @property
    def width(self) -> int:
        return len(self.names)

    def knows(self, resource: Resource) -> bool:
        return not to_units(resource).keys() - self.names

    def learn(self, names: Iterable[str]) -> None:
        self.names += [name for name in names if name not in self.names]

    def vector(self, amounts: Mapping[str, int], rest: Vector | None = None) -> Vector:
        """`amounts` with cores rounded down. A resource left out is taken from `rest`."""
        self.learn(amounts)
        values = (rest or Vector()).values(self.width)
        for name, amount in amounts.items():
            unit = self.millicores_per_unit if name == VCORES else 1
            values[self.names.index(name)] = amount // unit
        while len(values) > 2 and values[-1] == 0:
            values.pop()
        return from_values(values)

    def supply(self, resource: Resource) -> Vector:
        """What a node offers: a part of a core that cannot be handed out is dropped."""
        return self.vector(to_units(resource))

    def demand(self, resource: Resource) -> Vector:
        """What a container needs: a part of a core is rounded up."""
        amounts = dict(to_units(resource))
        amounts[VCORES] = amounts.get(VCORES, 0) + self.millicores_per_unit - 1
        return self.vector(amounts)

    def without_unit(self, index: int, amount: int) -> int:
        """Hadoop reads an absolute capacity as having no unit, and converts sums to match it."""
        return int(amount * UNITS[self.units.get(self.names[index], "")])

    def filled(self, amount: int) -> Vector:
        return from_values([amount] * self.width)

    def resource(self, vector: Vector) -> Resource:
        """The public form, in which nothing is below zero."""
        values = vector.values(self.width)
        values[1] *= self.millicores_per_unit
        return from_units({self.names[i]: max(values[i], 0) for i in range(self.width)})
