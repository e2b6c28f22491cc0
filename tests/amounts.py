"""The judges' own arithmetic, on triples of whole numbers."""

from collections.abc import Iterable

Amount = tuple[int, int, int]
NOTHING: Amount = (0, 0, 0)
UNLIMITED = 10**6


def plus(a: Amount, b: Amount, times: int = 1) -> Amount:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


def total(amounts: Iterable[Amount]) -> Amount:
    result = NOTHING
    for amount in amounts:
        result = plus(result, amount)
    return result


def part(amount: Amount, fraction: float) -> Amount:
    """Rounded down, but not for an error in the last bit."""
    return tuple(int(each * fraction + 1e-9) for each in amount)


def least(a: Amount, b: Amount) -> Amount:
    return tuple(map(min, a, b))


def fits(size: Amount, room: Amount) -> bool:
    """A resource that `size` does not use may be overdrawn."""
    return (
        (size[0] <= room[0] or not size[0])
        and (size[1] <= room[1] or not size[1])
        and (size[2] <= room[2] or not size[2])
    )


def how_many(size: Amount, room: Amount) -> int:
    return max(0, min(has // needs for needs, has in zip(size, room, strict=True) if needs))


def dominant(amount: Amount, whole: Amount) -> float:
    return max(each / all_of for each, all_of in zip(amount, whole, strict=True) if all_of)
