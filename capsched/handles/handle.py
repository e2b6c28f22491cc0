"""What all handles share. A compiled engine cannot be copied, so neither build copies one."""

from __future__ import annotations

from typing import NoReturn, Self

from mypy_extensions import mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True)
class Handle:
    """It stands for something in a live scheduler, so a copy of it is itself."""

    __slots__ = ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} belongs to a live scheduler and cannot be pickled")
