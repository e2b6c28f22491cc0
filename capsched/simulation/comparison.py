"""One workload on two configurations: who gains and who loses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from capsched.config.differences import differences
from capsched.simulation.experiments.noise import Effect
from capsched.simulation.observer import Observer
from capsched.simulation.outcomes import Outcome
from capsched.simulation.results import (
    Document,
    all_warnings,
    problems_result,
    rounded,
    rows_result,
    statistics_result,
    stranded_result,
)
from capsched.simulation.standings import EVERYONE, Party, Standing, parties_of, standings

Verdict = Literal["gains", "loses", "same"]


@frozen
class Change:
    old: Outcome
    new: Outcome

    @property
    def verdict(self) -> Verdict:
        old, new = self.old.rank, self.new.rank
        return "same" if new == old else "gains" if new < old else "loses"

    @property
    def size(self) -> tuple[float, ...]:
        """Larger for a change that matters more."""
        return tuple(abs(new - old) for old, new in zip(self.old.rank, self.new.rank, strict=True))


@frozen
class Contrast:
    """One party in both runs. A side is None if the party had no application there."""

    old: Standing | None
    new: Standing | None
    gains: int  # applications
    loses: int


class Comparison:
    """Of two observed runs of one workload that have ended, and perhaps of their repeats."""

    def __init__(
        self,
        old: Observer,
        new: Observer,
        effects: Sequence[Effect] | None = None,
        repeats: int = 0,
    ) -> None:
        self.old, self.new = old.simulation, new.simulation
        self.effects, self.repeats = effects, repeats
        self.settings = differences(self.old.scheduler.config, self.new.scheduler.config)
        self.ends = self.old.now, self.new.now
        # Waits and use so far are comparable only at the same time.
        for simulation in (self.old, self.new):
            if not simulation.goes_in_circles:
                simulation.run(max(self.ends))
        self.changes = [
            Change(Outcome.of(self.old, before), Outcome.of(self.new, after))
            for before, after in zip(self.old.records(), self.new.records(), strict=True)
        ]
        verdicts = self._count_verdicts()
        before, after = self.standings = [standings(old), standings(new)]
        self.parties = {
            party: Contrast(
                before.get(party),
                after.get(party),
                verdicts[party]["gains"],
                verdicts[party]["loses"],
            )
            for party in before | after
        }

    def _count_verdicts(self) -> defaultdict[Party, Counter[Verdict]]:
        """An application counts in its new queue or, if that refused it, in its old one."""
        verdicts: defaultdict[Party, Counter[Verdict]] = defaultdict(Counter)
        for change in self.changes:
            record = (change.old if change.new.record.refusal else change.new).record
            verdict = change.verdict
            for party in parties_of(record.queue, record.submission.user):
                verdicts[party][verdict] += 1
        return verdicts

    def largest(self, verdict: Verdict, count: int) -> list[Change]:
        changes = [change for change in self.changes if change.verdict == verdict]
        return sorted(changes, key=lambda change: change.size, reverse=True)[:count]

    def result(self) -> Document:
        """As plain data, ready for `json.dump`."""
        queues: dict[str, Document] = {}
        users: defaultdict[str | None, Document] = defaultdict(dict)
        for (queue, user), contrast in self.parties.items():
            if user is not None:
                users[queue][user] = _contrast(contrast)
            elif queue is not None:
                queues[queue] = {**_contrast(contrast), "users": users[queue]}
        rows = self.new.workload.rows
        return {
            "time": {"old": rounded(self.ends[0]), "new": rounded(self.ends[1])},
            "settings": [each._asdict() for each in self.settings],
            "repeats": self.repeats,
            "effects": None if self.effects is None else [each.result() for each in self.effects],
            "total": _contrast(self.parties[EVERYONE]),
            "queues": queues,
            "users": users[None],
            "applications": {
                change.new.record.submission.name: {
                    "verdict": change.verdict,
                    "old": _outcome(change.old),
                    "new": _outcome(change.new),
                }
                for change in self.changes
            },
            "stranded": {"old": stranded_result(self.old), "new": stranded_result(self.new)},
            "rows": rows_result(rows) if rows else None,
            "warnings": problems_result(all_warnings(self.old, self.new)),
        }


def _contrast(contrast: Contrast) -> Document:
    return {
        "gains": contrast.gains,
        "loses": contrast.loses,
        "old": _standing(contrast.old) if contrast.old else None,
        "new": _standing(contrast.new) if contrast.new else None,
    }


def _standing(standing: Standing) -> Document:
    return {
        **statistics_result(standing.statistics),
        "below_capacity": rounded(standing.below_capacity),
        "waiting": {reason: rounded(seconds) for reason, seconds in standing.waiting.items()},
    }


def _outcome(outcome: Outcome) -> Document:
    record = outcome.record
    return {
        "state": record.state,
        "queue": record.queue,
        "wait": rounded(outcome.wait),
        "turnaround": rounded(record.turnaround),
        "pending": outcome.pending,
        "preempted": record.preempted,
        "reason": outcome.reason,
    }
