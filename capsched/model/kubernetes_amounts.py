"""Kubernetes' quantities as resources. Sums are exact, and rounding never invents room."""

from __future__ import annotations

import math
import string
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Final

from capsched.model.quantity import LARGEST_AMOUNT, UNITS, resource_name
from capsched.model.resource import Resource, from_units

Amounts = Counter[str]
"""Millicores of `cpu`, and bytes or whole units of all else, by Kubernetes' names."""

_MB: Final = 2**20


@lru_cache(maxsize=4096)
def _amount(name: str, quantity: str) -> int:
    """The syntax has been checked, but the API server lets any exponent through."""
    number = quantity.rstrip(string.ascii_letters)
    bounded = min(Decimal(number), Decimal(LARGEST_AMOUNT))
    scale = UNITS[quantity[len(number) :]] * (1000 if name == "cpu" else 1)
    return min(math.ceil(Fraction(bounded) * scale), LARGEST_AMOUNT)


def amounts(quantities: Mapping[str, str]) -> Amounts:
    return Counter({name: _amount(name, quantity) for name, quantity in quantities.items()})


def as_demand(taken: Amounts) -> Resource:
    return _resource(taken, memory=-(-taken["memory"] // _MB))


def as_supply(offered: Amounts) -> Resource:
    return _resource(offered, memory=offered["memory"] // _MB)


def _resource(units: Amounts, memory: int) -> Resource:
    return from_units({resource_name(name): units[name] for name in units} | {"memory": memory})
