"""How far each application whose AM has not started has come: past which of the limits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Final

from capsched.diagnosis.resource_manager import applications, queues
from capsched.diagnosis.resource_manager.document import Document
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING

_COUNTS: Final = {ACTIVE: "numActiveApplications", PENDING: "numPendingApplications"}

_Group = tuple[str, str]  # a leaf's path, and a user or "" for all


def stages(live: list[Document], leaves: Mapping[str, Document]) -> dict[str, int]:
    """By id. Before Hadoop 2.8 only the counts tell, and the oldest are activated first."""
    paths = {path.rpartition(".")[2]: path for path in leaves}
    unclaimed = Counter(dict(_counts(leaves)))
    found = {}
    for app in sorted(live, key=lambda app: _told(app) is None):
        path = paths.get(app.text("queue"), app.text("queue"))
        groups = [g for g in ((path, ""), (path, app.text("user"))) if (g, ACTIVE) in unclaimed]
        counted = (s for s in _COUNTS if groups and all(unclaimed[g, s] > 0 for g in groups))
        stage = _told(app)
        found[app.name("id")] = stage = next(counted, NOT_RUNNABLE) if stage is None else stage
        unclaimed.subtract((group, stage) for group in groups)
    return found


def _told(app: Document) -> int | None:
    diagnostics = app.text("diagnostics")
    if not applications.awaits_am(app) or "is Activated" in diagnostics:
        return ACTIVE
    return PENDING if "not yet activated" in diagnostics else None


def _counts(leaves: Mapping[str, Document]) -> Iterator[tuple[tuple[_Group, int], int]]:
    for path, leaf in leaves.items():
        for user, shown in {
            "": leaf,
            **{u.name("username"): u for u in queues.users(leaf)},
        }.items():
            if shown.has(_COUNTS[ACTIVE]):
                yield from ((((path, user), s), shown.whole(key)) for s, key in _COUNTS.items())
