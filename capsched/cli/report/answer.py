"""What a report opens with: a few sentences, and the tables of the command that made it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Final, NamedTuple

from attrs import frozen

from capsched.cli.figures import counted
from capsched.cli.report.runs import Run
from capsched.model import reasons
from capsched.model.quantity import format_time
from capsched.simulation.standings import Standing

MEANINGS: Final = {
    reasons.NO_ROOM: "no node had room",
    reasons.USER_LIMIT: "the user had their share of the queue (user-limit-factor)",
    reasons.QUEUE_MAXIMUM: "the queue or a parent was full (maximum-capacity)",
    reasons.QUEUE_AM_LIMIT: "the queue ran all the AMs it may (maximum-am-resource-percent)",
    reasons.USER_AM_LIMIT: "the user ran their share of the queue's AMs",
    reasons.MAX_PARALLEL_APPS: "the queue or user ran all the applications they may",
}
_CALENDAR: Final = {604800: "week", 86400: "day", 3600: "hour", 900: "quarter-hour", 60: "minute"}


@frozen
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    moods: Sequence[str] = ()  # of each row's last cell: better, worse or nothing
    bars: Sequence[float] = ()  # for each row, from 0 to 1
    left_out: int = 0
    has_words: bool = False  # rather than figures


@frozen
class Lead:
    title: str
    sentences: Sequence[str] = ()
    tables: Sequence[Table] = ()


class Worst(NamedTuple):
    start: float
    end: float
    title: str
    rest: str  # of the sentence that the title begins


def periods(width: float) -> list[tuple[float, str]]:
    """The lengths and names of those that are made of whole intervals, the longest first."""
    whole = [(size, name) for size, name in _CALENDAR.items() if size >= width]
    return [*whole] or [(width, "period")]


def about_waits(run: Run, total: Standing) -> Iterator[str]:
    now, waits = run.simulation.now, total.statistics.task_waits
    if waits is not None and waits.longest:
        record = max(run.simulation.records(), key=lambda each: each.task_wait(now) or 0)
        submission = record.submission
        yield (
            f"The median wait for the first task was {format_time(waits.median)}, and the 95th "
            f"percentile {format_time(waits.p95)}. The longest was {format_time(waits.longest)}: "
            f"application {submission.name}, of user {submission.user} in {record.queue}."
        )
    if waited := sum(total.waiting.values()):
        reason = max(total.waiting, key=total.waiting.__getitem__)
        yield f"For {total.waiting[reason] / waited:.0%} of all waiting, {MEANINGS[reason]}."
    victims: Counter[str] = Counter()
    for taking, taken in run.takings.items():
        victims[taking.victim] += taken.total()
    if victims:
        containers = counted(victims.total(), "container")
        yield f"Preemption took {containers} from {counted(len(victims), 'application')}."


def worst_period(run: Run) -> Worst | None:
    """The week, or else the day, and so on, with the most waiting, and whose that was."""
    end, offset = run.simulation.now, run.trends.offset
    size, name = next((x for x in periods(run.trends.width) if end > 2 * x[0]), (0, ""))
    if not size:
        return None

    def waits() -> Iterator[tuple[int, str, float]]:
        for spell in run.spells():
            start, stop = spell.start + offset, spell.end + offset
            for index in range(int(start // size), int(stop // size) + 1):
                inside = min(stop, (index + 1) * size) - max(start, index * size)
                yield index, spell.application, inside

    totals: dict[int, float] = {}
    for index, _, seconds in waits():
        totals[index] = totals.get(index, 0) + seconds
    if not any(totals.values()):
        return None
    worst = max(sorted(totals), key=lambda index: round(totals[index], 3))
    records = {record.submission.name: record for record in run.simulation.records()}
    parties: dict[tuple[str, str | None], float] = {}
    for _, application, seconds in (each for each in waits() if each[0] == worst):
        party = records[application].submission.user, records[application].queue
        parties[party] = parties.get(party, 0) + seconds
    user, queue = max(parties, key=parties.__getitem__)
    start = max(worst * size - offset, 0)
    rest = (
        f"began {_when(run, start, size)}. It had {totals[worst] / sum(totals.values()):.0%} of "
        f"all waiting, and {parties[user, queue] / totals[worst]:.0%} of that was by user {user} "
        f"in {queue}."
    )
    return Worst(start, min((worst + 1) * size - offset, end), f"The worst {name}", rest)


def _when(run: Run, time: float, size: float) -> str:
    epoch = run.simulation.workload.epoch
    if epoch is None:
        return f"at {format_time(time)}"
    date = epoch + timedelta(seconds=time + 0.05)  # an interval's bound is a tenth of a second
    return f"on {date:%a} {date.day} {date:%b %Y}" + (f" at {date:%H:%M}" if size < 86400 else "")
