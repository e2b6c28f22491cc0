"""Each application's result as a row of CSV. Times are seconds, and use is resource-seconds."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Final

from attrs import astuple, fields_dict

from capsched.simulation import Simulation
from capsched.simulation.comparison import Comparison
from capsched.simulation.outcomes import Outcome
from capsched.simulation.results import rounded
from capsched.simulation.statistics import use_of
from capsched.simulation.workload import Recorded, Submission

_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r", "\n")
_SUBMISSION: Final = ("name", "user", "submitted")
_OUTCOME: Final = (
    *("queue", "state", "reason", "started", "finished"),
    *("wait", "turnaround", "pending", "preempted"),
)

_Cell = str | float | None


def simulation_csv(simulation: Simulation) -> str:
    recorded = _recorded_headers(simulation)
    rows = (
        [
            *_submission(record.submission),
            *_outcome(simulation, Outcome.of(simulation, record)),
            record.task_wait(simulation.now),
            *(astuple(record.submission.recorded or Recorded()) if recorded else ()),
        ]
        for record in simulation.records()
    )
    return csv_table([*_SUBMISSION, *_outcome_headers(simulation), "task_wait", *recorded], rows)


def comparison_csv(comparison: Comparison) -> str:
    outcome = _outcome_headers(comparison.new)
    sides = [f"{side}_{header}" for side in ("old", "new") for header in outcome]
    rows = (
        [
            *_submission(change.new.record.submission),
            change.verdict,
            *_outcome(comparison.old, change.old),
            *_outcome(comparison.new, change.new),
            change.old.record.task_wait(comparison.old.now),
            change.new.record.task_wait(comparison.new.now),
        ]
        for change in comparison.changes
    )
    return csv_table([*_SUBMISSION, "verdict", *sides, "old_task_wait", "new_task_wait"], rows)


def _recorded_headers(simulation: Simulation) -> list[str]:
    has_any = any(record.submission.recorded for record in simulation.records())
    return [f"recorded_{name}" for name in fields_dict(Recorded)] if has_any else []


def _submission(submission: Submission) -> list[_Cell]:
    return [submission.name, submission.user, submission.at]


def _outcome_headers(simulation: Simulation) -> list[str]:
    names = simulation.ledger.resource_names
    return [*_OUTCOME, *(f"{kind}_{name}" for kind in ("use", "lost") for name in names)]


def _outcome(simulation: Simulation, outcome: Outcome) -> list[_Cell]:
    record = outcome.record
    return [
        *(record.queue, record.state, outcome.reason, record.started, record.finished),
        *(outcome.wait, record.turnaround, outcome.pending, record.preempted),
        *use_of(simulation, record),
        *(record.lost or simulation.ledger.zero()),
    ]


def csv_table(headers: Sequence[str], rows: Iterable[Sequence[_Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(headers)
    writer.writerows(map(_written, row) for row in rows)
    return text.getvalue()


def _written(cell: _Cell) -> _Cell:
    """A spreadsheet would run a name that looks like a formula; an apostrophe keeps it text."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
    return rounded(cell)
