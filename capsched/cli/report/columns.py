"""Applications, spells of waiting and evictions as columns, which pack far better than rows.

Times are whole milliseconds: a submission's since the one before, and an application's others
since its submission. A text is its index in one list.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise

from capsched.cli.measures import outcome_in_words, unit_of
from capsched.cli.output import visible
from capsched.cli.report.charts import short
from capsched.cli.report.runs import Run
from capsched.simulation.comparison import Change
from capsched.simulation.outcomes import Outcome
from capsched.simulation.results import Document
from capsched.simulation.statistics import use_of


class Columns:
    """Use is of one resource. Every run has the same applications."""

    def __init__(self, run: Run, resource: str) -> None:
        self._submissions = [record.submission for record in run.simulation.records()]
        self._rows = {each.name: row for row, each in enumerate(self._submissions)}
        self._resource, self._unit = resource, unit_of(resource)[1]
        self._texts: dict[str, int] = {"": 0}

    @property
    def texts(self) -> list[str]:
        return list(map(visible, self._texts))

    def text(self, text: str | None) -> int:
        return self._texts.setdefault(text or "", len(self._texts))

    def applications(self, changes: Sequence[Change]) -> Document:
        return {
            "name": [visible(each.name) for each in self._submissions],
            "user": [self.text(each.user) for each in self._submissions],
            "submit": _steps(_ms(each.at) for each in self._submissions),
            "verdict": list(map(_verdict, changes)),
        }

    def of_run(self, run: Run) -> Document:
        return {
            "jobs": self._outcomes(run),
            "spells": self._spells(run),
            "evictions": self._evictions(run),
        }

    def _outcomes(self, run: Run) -> Document:
        simulation = run.simulation
        records, now = simulation.records(), simulation.now
        index = simulation.ledger.resource_names.index(self._resource)
        spans = [
            (now if x.started is None else x.started, now if x.finished is None else x.finished)
            for x in records
        ]
        waits = (record.task_wait(now) for record in records)
        return {
            "queue": [self.text(record.queue) for record in records],
            # None for those that finished
            "outcome": [
                0
                if x.state == "finished"
                else self.text(outcome_in_words(Outcome.of(simulation, x)))
                for x in records
            ],
            "wait": [None if wait is None else _ms(wait) for wait in waits],
            "start": [
                _ms(min(span)) - _ms(x.submission.at)
                for x, span in zip(records, spans, strict=True)
            ],
            "length": [_ms(span[1]) - _ms(min(span)) for span in spans],
            "held": [  # on average, between those
                short(use_of(simulation, x)[index] / self._unit / (end - start))
                if end > start
                else 0
                for x, (start, end) in zip(records, spans, strict=True)
            ],
        }

    def _spells(self, run: Run) -> Document:
        spells = sorted(run.spells(), key=lambda each: (self._rows[each.application], each.start))
        rows = [self._rows[each.application] for each in spells]
        return {
            "job": _steps(rows),
            "reason": [self.text(each.reason) for each in spells],
            "start": [
                _ms(each.start) - _ms(self._submissions[row].at)
                for each, row in zip(spells, rows, strict=True)
            ],
            "length": [_ms(each.end) - _ms(each.start) for each in spells],
        }

    def _evictions(self, run: Run) -> Document:
        lost = (
            sum(size[self._resource] * age * count for (size, age), count in taken.items())
            for taken in run.takings.values()
        )
        return {
            "time": _steps(_ms(each.time) for each in run.takings),
            "job": [self._rows[each.victim] for each in run.takings],
            "claimant": [self.text(each.claimant) for each in run.takings],
            "why": [self.text(each.why) for each in run.takings],
            "count": [taken.total() for taken in run.takings.values()],
            "lost": [short(each / self._unit) for each in lost],
        }


def packed(document: Document) -> str:
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _verdict(change: Change) -> int:
    """Above 0 for a gain. Twice as much if more has changed than a time."""
    sign = {"gains": 1, "same": 0, "loses": -1}[change.verdict]
    return sign * (2 if any(change.size[:2]) else 1)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _steps(values: Iterable[int]) -> list[int]:
    return [after - before for before, after in pairwise([0, *values])]
