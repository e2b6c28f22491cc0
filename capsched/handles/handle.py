"""What all handles share."""

from __future__ import annotations

from typing import NoReturn, Self

from mypy_extensions import mypyc_attr

from capsched.model.state import State


@mypyc_attr(allow_interpreted_subclasses=True)
class Handle(State):
    """It stands for something in a live scheduler, so it is copied only along with that."""

    __slots__ = ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} belongs to a live scheduler and cannot be pickled")
