"""What a search for nodes that failed shows of the next, for as long as room only shrinks."""

from __future__ import annotations

from typing import final

from mypy_extensions import mypyc_attr

from capsched.allocation.candidate import Candidate


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Shortage:
    """No more than `fitting` containers of a size have room, beside what `keeper` keeps."""

    def __init__(self, failed: Candidate) -> None:
        self._shape = failed.ask.shape
        self._partition = failed.ask.partition
        self._fitting = failed.fitting
        self._keeper = failed.keeper

    def stops(self, candidate: Candidate) -> bool:
        ask, count = candidate.members[0]
        if ask.shape is not self._shape or ask.partition is not self._partition:
            return False
        if count <= self._fitting or not _takes_any_node(candidate):
            return False
        return self._keeper is None or candidate.gives_way_to(self._keeper)


def shortage_shown_by(failed: Candidate) -> Shortage | None:
    return Shortage(failed) if _takes_any_node(failed) and not failed.has_other_keepers else None


def _takes_any_node(candidate: Candidate) -> bool:
    return len(candidate.members) == 1 and not candidate.ask.is_particular()
