"""The mark of what a fork must copy."""

from __future__ import annotations

from mypy_extensions import mypyc_attr


@mypyc_attr(serializable=True, allow_interpreted_subclasses=True)
class State:
    """A changeable part of one scheduler. What is not `State` is a value, and forks share it.

    So a `State` keeps no closure or bound method of another: that would lead back to the original.
    """

    __slots__ = ()
