"""Amounts as people write them (`64Gi`, `500m`), read into whole units and written back."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from numbers import Real
from typing import Final

from capsched.model.errors import InvalidCall

MEMORY: Final = "memory"
VCORES: Final = "vcores"
LARGEST_AMOUNT: Final = 2**53

_OTHER_NAMES: Final = {"cpu": VCORES, "memory-mb": MEMORY}
_QUANTITY: Final = re.compile(
    r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?) ?([a-zA-Z]*)", re.ASCII
)
UNITS: Final[dict[str, Fraction]] = {
    "": Fraction(1),
    **{unit: Fraction(1, 1000**power) for power, unit in enumerate("munp", 1)},
    **{unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}
# YARN's "MB" is 2**20 bytes, so its users' "GB" is 2**30, as is Spark's and the JVM's "g".
# Where Kubernetes has the same spelling ("G", "m"), its meaning holds.
_MEMORY_UNITS: Final = {
    f"{letter}{suffix}": UNITS[f"{unit}i"]
    for unit in "KMGTP"
    for letter in (unit, unit.lower())
    for suffix in ("", "b", "B", "i", "ib", "iB")
} | UNITS


def resource_name(name: str) -> str:
    """The one name that capsched uses for a resource: `cpu` is `vcores`."""
    return _OTHER_NAMES.get(name, name)


def parse_amount(name: str, value: object, unit: str = "") -> int:
    """Read `value` as whole MB of memory, millicores of `vcores`, or `unit`s of anything else.

    A bare number is in MB, cores or `unit`. Memory and cores are rounded up.
    """
    is_text_or_number = isinstance(value, str | Real) and not isinstance(value, bool)
    match = _QUANTITY.fullmatch(str(value).strip()[:64]) if is_text_or_number else None
    units = _MEMORY_UNITS if name == MEMORY else UNITS
    if match is None or match[2] not in units:
        example = {MEMORY: "2048 (MB) or 2Gi", VCORES: "2 or 500m"}.get(name, "2")
        raise InvalidCall(f"{name}: {value!r:.70} is not an amount; write it as in {example}")
    amount = Fraction(match[1])
    if name == MEMORY and match[2] in ("m", "u", "n", "p"):
        raise InvalidCall(
            f"memory: {value!r} is less than a byte a unit; write {match[1]}Mi for MB"
        )
    if match[2]:
        amount *= units[match[2]] / UNITS["Mi" if name == MEMORY else unit]
    if name == VCORES:
        amount *= 1000
    if amount < 0:
        raise InvalidCall(f"{name}: {value!r} is negative")
    if amount > LARGEST_AMOUNT:
        raise InvalidCall(f"{name}: {value!r:.70} is too large")
    if amount.denominator != 1 and name not in (MEMORY, VCORES):
        raise InvalidCall(f"{name}: {value!r} is not a whole number")
    return math.ceil(amount)


def format_memory(megabytes: int) -> str:
    """`51 GiB` where that is exact to a quarter, else `71679 MB`."""
    if abs(megabytes) >= 1024 and megabytes % 256 == 0:
        return f"{megabytes / 1024:.12g} GiB"
    return f"{megabytes} MB"


def format_time(seconds: float) -> str:
    """The two largest units: `45s`, `2m30s`, `3d4h`."""
    if seconds < 60:
        return f"{round(seconds, 3):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days >= 1000:
        return f"{days:,}d"
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return "".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)
