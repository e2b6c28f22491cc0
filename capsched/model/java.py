"""The habits of Java that show in Hadoop's decisions: 32-bit floats and hash-table order."""

from __future__ import annotations

import math
from typing import Final

LONG_MAX: Final = 2**63 - 1
INT_MAX: Final = 2**31 - 1
_SPLITTER: Final = 536870913.0  # 2**29 + 1: a double has 29 bits more than a float


def float32(value: float) -> float:
    """Round to the nearest 32-bit float, ties to even, by Veltkamp's splitting."""
    scaled = value * _SPLITTER
    rounded = scaled - (scaled - value)
    return value if math.isnan(rounded) else rounded  # infinity stays infinite


def divide(numerator: float, denominator: float) -> float:
    """IEEE division: by zero it gives infinity, or NaN for 0 / 0."""
    if denominator != 0.0:
        return numerator / denominator
    if numerator == 0.0 or math.isnan(numerator):
        return math.nan
    return math.copysign(math.inf, numerator)


def ratio32(numerator: int, denominator: int) -> float:
    """numerator / denominator in 32-bit floats; 0 / 0 is 0."""
    if numerator == 0:
        return 0.0
    return float32(divide(float32(float(numerator)), float32(float(denominator))))


def to_long(value: float) -> int:
    """Java's cast: towards zero, NaN to 0, infinity to the largest long."""
    if math.isnan(value):
        return 0
    if abs(value) >= 9.223372036854775807e18:
        return LONG_MAX if value > 0.0 else -LONG_MAX
    return int(value)


def round_half_up(value: float) -> int:
    """Java's Math.round. Adding a half first would carry 0.49999999999999994 up to 1."""
    if not math.isfinite(value):
        return to_long(value)
    whole = math.floor(value)
    return whole + 1 if value - whole >= 0.5 else whole


def string_hash(text: str) -> int:
    code = 0
    for character in text:
        code = (31 * code + ord(character)) & 0xFFFFFFFF
    return code


def node_hash(name: str) -> int:
    """The hash of YARN's NodeId for `host` or `host:port`."""
    host, _, port = name.rpartition(":")
    if not (host and port.isdecimal()):
        host, port = name, "0"
    return (493217 * (493217 * 8501 + string_hash(host)) + int(port)) & 0xFFFFFFFF


def bucket(code: int, entries: int) -> int:
    """Where a hash table that has held `entries` keeps this hash. Java iterates by bucket."""
    size = 16
    while entries * 4 > size * 3:
        size *= 2
    return (code ^ (code >> 16)) & (size - 1)


def in_hash_order(names: list[str]) -> list[str]:
    """The order in which a Java HashMap gives back `names`."""
    return sorted(names, key=lambda name: bucket(string_hash(name), len(names)))
