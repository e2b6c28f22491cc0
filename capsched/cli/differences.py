"""The readable result of a comparison. Its length is bounded; `--json` has everything."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from capsched.cli import measures
from capsched.cli.effects import effect_sentences, print_effects, print_settings
from capsched.cli.figures import counted
from capsched.cli.measures import Measure, outcome_in_words
from capsched.cli.page import Page
from capsched.cli.stranded import print_stranded
from capsched.cli.summary import MAX_QUEUES, MAX_USERS, print_clock, print_rows, states_in_words
from capsched.model.quantity import format_time
from capsched.simulation.comparison import Comparison, Contrast, Verdict
from capsched.simulation.standings import EVERYONE, Party

MAX_EXAMPLES: Final = 3  # of gains, and of losses
MAX_SETTINGS: Final = 15

_Row = tuple[str, Contrast | None]


def print_differences(comparison: Comparison) -> None:
    page = Page()
    if comparison.effects is not None:
        for sentence in effect_sentences(comparison.effects):
            page.line(sentence)
        print_effects(page, comparison.effects)
    if comparison.settings:
        page.heading("What differs")
        print_settings(page, comparison.settings, MAX_SETTINGS)
    else:
        page.heading("No setting differs.")
    page.heading("The run without shifts" if comparison.repeats else "The run")
    for sentence in _counts(comparison):
        page.line(sentence)
    sides = comparison.old, comparison.new
    print_rows(page, comparison.new.workload.rows)
    print_clock(page, sides)

    total = comparison.parties[EVERYONE]
    assert total.old is not None
    assert total.new is not None
    resource = measures.resources_by_load(sides, total.new.statistics.use)[0]
    times = [measures.MEDIAN_WAIT, measures.P95_WAIT, measures.TURNAROUND]
    task_waits = [measures.MEDIAN_TASK_WAIT, measures.P95_TASK_WAIT]
    if not any(job.am for job in comparison.new.workload.submissions):
        task_waits = []  # the first container is the first task
    amounts = [measures.mean_use(resource), measures.BELOW_CAPACITY]
    if total.old.statistics.preempted or total.new.statistics.preempted:
        amounts.append(measures.lost_to_preemption(resource))

    if rows := list(_rows(comparison.parties, times + task_waits + amounts)):
        page.table(
            ["Queue and user", "Gain", "Lose", *(each.title.splitlines() for each in times)],
            ([label, *_verdicts(row), *_cells(row, times)] for label, row in rows),
        )
        for shown in filter(None, (task_waits, amounts)):
            page.table(
                ["Queue and user", *(each.title.splitlines() for each in shown)],
                ([label, *_cells(row, shown)] for label, row in rows),
            )
    print_stranded(page, sides)
    _print_examples(page, comparison, "gains", "Largest gains")
    _print_examples(page, comparison, "loses", "Largest losses")


def outcome(comparison: Comparison) -> list[str]:
    """The sentences that a comparison starts with."""
    effects = comparison.effects
    return [*([] if effects is None else effect_sentences(effects)), *_counts(comparison)]


def _counts(comparison: Comparison) -> list[str]:
    total = comparison.parties[EVERYONE]
    same = len(comparison.changes) - total.gains - total.loses
    verdicts = (
        f"{total.gains:,} gain{'s' * (total.gains == 1)}, "
        f"{total.loses:,} lose{'s' * (total.loses == 1)}, {same:,} unchanged"
    )
    sentences = [f"Of {counted(len(comparison.changes), 'application')}: {verdicts}."]
    dropped = []
    for label, end, side in zip(
        ("Old", "New"), comparison.ends, (total.old, total.new), strict=True
    ):
        assert side is not None
        counts, evictions = states_in_words(side.statistics), side.statistics.preempted
        counts += [counted(evictions, "eviction")] if evictions else []
        sentences.append(f"{label}, at {format_time(end)}: {', '.join(counts) or 'none'}.")
        dropped.append(sum(side.statistics.states.get(each, 0) for each in ("rejected", "killed")))
    if total.gains and (more := dropped[1] - dropped[0]) > 0:
        sentences.append(f"New rejects or kills {more:,} more, so a gain may only be their room.")
    return sentences


def _rows(parties: Mapping[Party, Contrast], shown: Sequence[Measure]) -> Iterator[_Row]:
    """The queues in which something differs, each with its most affected users."""

    def most_affected(entries: Mapping[str, Contrast]) -> list[str]:
        return sorted(entries, key=lambda name: -(entries[name].gains + entries[name].loses))

    def differs(row: Contrast) -> bool:
        changed = any(each.text(row.old) != each.text(row.new) for each in shown)
        return bool(row.gains or row.loses or changed)

    users: defaultdict[str, dict[str, Contrast]] = defaultdict(dict)
    for (queue, user), row in parties.items():
        if queue is not None and user is not None and differs(row):
            users[queue][user] = row
    paths = most_affected({path: parties[Party(path)] for path in users})
    for path in sorted(paths[:MAX_QUEUES]):
        yield path, parties[Party(path)]
        ranked = most_affected(users[path])
        yield from ((f"  {user}", users[path][user]) for user in sorted(ranked[:MAX_USERS]))
        if len(ranked) > MAX_USERS:
            yield f"  ({len(ranked) - MAX_USERS:,} more)", None
    if len(paths) > MAX_QUEUES:
        yield f"({len(paths) - MAX_QUEUES:,} more)", None


def _verdicts(row: Contrast | None) -> list[str]:
    return [f"{row.gains:,}", f"{row.loses:,}"] if row else []


def _cells(row: Contrast | None, shown: Sequence[Measure]) -> list[str]:
    return [each.change(row.old, row.new) for each in shown] if row else []


def _print_examples(page: Page, comparison: Comparison, verdict: Verdict, title: str) -> None:
    if changes := comparison.largest(verdict, MAX_EXAMPLES):
        page.heading(title)
    for change in changes:
        submission = change.new.record.submission
        outcomes = f"{outcome_in_words(change.old)} → {outcome_in_words(change.new)}"
        page.line(f"{submission.name} ({submission.user}): {outcomes}", indent=2)
