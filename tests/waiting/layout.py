"""A case's racks and labels, one change of labels, and what its jobs ask of them."""

from __future__ import annotations

import math
from dataclasses import replace

from tests.placement.choices import Choices
from tests.waiting.jobs import Job, can_ever_start, whereabouts
from tests.waiting.sites import Site


class Layout:
    """Without `choices`, nodes have no labels. They change by `latest`, so forecasts stay exact."""

    def __init__(self, site: Site, choices: Choices | None = None, latest: int = 0) -> None:
        self._site, self._choices = site, choices
        self.places: dict[str, dict] = {}
        self.changes: dict[str, dict] = {}
        self.changes_at = math.inf
        if choices is None:
            return
        names = [node.name for node in site.nodes]
        self.places = {name: {"rack": choices.rack(), "labels": choices.labels()} for name in names}
        if latest and choices.chance(0.4):
            self.changes = {name: choices.labels() for name in choices.dice.sample(names, 2)}
            self.changes_at = choices.dice.randint(1, latest)
        self._before, self._after = (whereabouts(site, self.places) for _ in range(2))
        self._after.labels |= self.changes

    def constrain(self, job: Job, may_be_hopeless: bool) -> None:
        """So that it still clearly can start, or clearly cannot, and never loses its prospect."""
        choices = self._choices
        # Only a gang is promised to hold no AM for tasks that can never start.
        may_be_hopeless = may_be_hopeless and (job.min_member or not job.am)
        allowed = [(True, True), *([(False, False), (False, True)] if may_be_hopeless else [])]
        for _ in range(3):
            wishes = {"selector": choices.selector(), **choices.topology()}
            tried = replace(job, **wishes)
            can = tuple(can_ever_start(tried, self._site, w) for w in (self._before, self._after))
            if can in allowed:
                vars(job).update(wishes, hopeless_at_first=not can[0], hopeless=not can[1])
                return
