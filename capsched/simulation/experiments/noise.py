"""Which differences between two sets of shifted runs are more than chance.

A difference counts if it exceeds its band: what the shifts alone would make of it once in a hundred
comparisons, over all the queues, users and measures together (Student's t, with Bonferroni's
correction). Runs are taken as independent, which errs towards a wider band.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, pvariance
from typing import Final, Literal

from attrs import evolve, frozen

from capsched.simulation.goals import EVICTIONS, figures_of, summed_up
from capsched.simulation.results import Document, rounded
from capsched.simulation.standings import Party, parties_of
from capsched.simulation.summaries import Summaries, Summary

DROPPED: Final = "dropped"
PENDING: Final = "pending"
TIMES: Final = ("mean-wait", "p95-wait", "mean-turnaround")
MEASURES: Final = (DROPPED, *TIMES, EVICTIONS, PENDING)

FALSE_ALARMS: Final = 0.01
# No band is narrower than these, since shifts may happen to change nothing.
LEAST_PART: Final = 0.02
LEAST_SECONDS: Final = 1.0
LEAST_COUNT: Final = 0.5

Verdict = Literal["gains", "loses", "same", "unearned"]  # the last: a gain from dropping work
_Samples = Mapping[tuple[Party, str], Sequence[tuple[float, float]]]


@frozen
class Effect:
    """One measure of one party. `old` and `new` are means over the runs."""

    party: Party
    measure: str
    old: float
    new: float
    band: float
    verdict: Verdict

    @property
    def change(self) -> float:
        return self.new - self.old

    @property
    def importance(self) -> tuple[bool, float]:
        return self.measure == DROPPED, abs(self.change) / self.band

    def result(self) -> Document:
        figures = {"old": self.old, "new": self.new, "change": self.change, "band": self.band}
        return {
            "queue": self.party.queue,
            "user": self.party.user,
            "measure": self.measure,
            **{name: rounded(value) for name, value in figures.items()},
            "verdict": self.verdict,
        }


def effects(
    olds: Sequence[Summaries], news: Sequence[Summaries], heartbeat: float = 0.0
) -> list[Effect]:
    """Of runs in pairs with the same shift, of which there are two or more."""
    samples = {key: pairs for key, pairs in _samples(olds, news).items() if len(pairs) > 1}
    varying = sum(len(set(pairs)) > 1 for pairs in samples.values())
    chance = FALSE_ALARMS / max(varying, 1)
    critical = {n: student(chance, 2 * n - 2) for n in set(map(len, samples.values()))}
    found = []
    for (party, measure), pairs in samples.items():
        old, new = zip(*pairs, strict=True)
        before, after, count = fmean(old), fmean(new), len(pairs)
        error = math.sqrt((pvariance(old) + pvariance(new)) / (count - 1))
        least = max(LEAST_SECONDS, heartbeat) if measure in TIMES else LEAST_COUNT
        band = max(critical[count] * error, LEAST_PART * before, least)
        verdict: Verdict = "gains" if after < before else "loses"
        verdict = verdict if abs(after - before) > band else "same"
        found.append(Effect(party, measure, before, after, band, verdict))
    return found


def newly_dropped(old: Summaries, new: Summaries) -> frozenset[str]:
    return frozenset(
        name for name, summary in new.items() if summary.dropped and not old[name].dropped
    )


def drops_work(found: Sequence[Effect]) -> bool:
    return any(each.measure == DROPPED and each.verdict == "loses" for each in found)


def earned(found: Sequence[Effect], on_equal_work: Sequence[Effect]) -> list[Effect]:
    """A gain stands only if it is also one against old runs that were spared the dropped work."""
    gains = {(each.party, each.measure) for each in on_equal_work if each.verdict == "gains"}
    losers = {each.party for each in found if drops_work([each])}

    def stands(each: Effect) -> bool:
        return (each.party, each.measure) in gains and each.party not in losers

    return [
        evolve(each, verdict="unearned") if each.verdict == "gains" and not stands(each) else each
        for each in found
    ]


def _samples(olds: Sequence[Summaries], news: Sequence[Summaries]) -> _Samples:
    samples = defaultdict(list)
    for old, new in zip(olds, news, strict=True):
        members: defaultdict[Party, list[tuple[Summary, Summary]]] = defaultdict(list)
        for name, before in old.items():
            after = new[name]
            queue = (before if after.fault == "rejected" else after).queue
            for party in parties_of(queue, after.user):
                members[party].append((before, after))
        for party, pairs in members.items():
            for measure, figures in _measured(pairs):
                samples[party, measure].append(figures)
    return samples


def _measured(
    pairs: Sequence[tuple[Summary, Summary]],
) -> Iterator[tuple[str, tuple[float, float]]]:
    """All but the first are of the applications that neither side dropped."""
    yield DROPPED, (sum(old.dropped for old, _ in pairs), sum(new.dropped for _, new in pairs))
    kept = [(old, new) for old, new in pairs if not (old.dropped or new.dropped)]
    olds, news = [old for old, _ in kept], [new for _, new in kept]
    for measure in (*TIMES, EVICTIONS):
        before, after = (summed_up(measure, figures_of(measure, side)) for side in (olds, news))
        if before is not None and after is not None:
            yield measure, (before, after)
    yield (
        PENDING,
        (sum(summary.pending for summary in olds), sum(summary.pending for summary in news)),
    )


def student(chance: float, freedom: int) -> float:
    """What |t| exceeds with this chance. For even degrees of freedom, with t = √freedom · tan θ:

    P(|T| ≤ t) = sin θ · (1 + 1/2 cos² θ + 1·3/(2·4) cos⁴ θ + ...), to freedom/2 terms
    """
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle, term, total = (low + high) / 2, 1.0, 0.0
        for index in range(1, freedom // 2 + 1):
            total += term
            term *= math.cos(angle) ** 2 * (2 * index - 1) / (2 * index)
        low, high = (angle, high) if math.sin(angle) * total < 1 - chance else (low, angle)
    return math.sqrt(freedom) * math.tan(high)
