"""The readable result of a simulation. Its length is bounded; `--json` has everything."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple, get_args

from capsched.cli.figures import amount_lines, counted
from capsched.cli.measures import resources_used
from capsched.cli.page import Cell, Page
from capsched.cli.recorded import HEADERS, median_and_p95, print_recorded
from capsched.cli.stranded import print_stranded
from capsched.model.quantity import format_time
from capsched.model.reasons import UNKNOWN_QUEUE
from capsched.simulation import Simulation, statistics
from capsched.simulation.outcomes import Outcome
from capsched.simulation.periods import format_moment
from capsched.simulation.records import Record, State
from capsched.simulation.statistics import Statistics
from capsched.simulation.workload import Rows

MAX_QUEUES: Final = 15
MAX_USERS: Final = 5  # in each queue
MAX_EXAMPLES: Final = 2  # of each reason


def print_summary(simulation: Simulation) -> None:
    page = Page()
    total = statistics.summarize(simulation, simulation.records())
    names = resources_used([simulation], total.use)
    page.line(headline(simulation, total))
    print_rows(page, simulation.workload.rows)
    print_clock(page, [simulation])
    if total.preempted or any(total.lost.values()):
        lost = ", ".join(amount_lines(_mean(total.lost, simulation.now), names))
        evictions, needless = counted(total.preempted, "eviction"), total.preempted_for_nobody
        evictions += f", of which {needless:,} helped nobody" if needless else ""
        page.line(f"{evictions}. Mean use that was lost: {lost}.")
    if total.waits:
        parties = list(_parties(simulation))
        _print_times(page, parties, with_ams=any(x.submission.am for x in simulation.records()))
        _print_use(page, simulation, parties, names)
    print_recorded(page, simulation, MAX_QUEUES)
    print_stranded(page, [simulation])
    for title, examples in obstacles(simulation):
        page.heading(title)
        for example in examples:
            page.line(example, indent=2)


def headline(simulation: Simulation, total: Statistics) -> str:
    counts = states_in_words(total)
    if later := len(simulation.workload.submissions) - simulation.submitted:
        counts.append(f"{later:,} not submitted yet")
    applications = counted(simulation.submitted + later, "application")
    return f"At {format_time(simulation.now)}, of {applications}: {', '.join(counts) or 'none'}."


def states_in_words(total: Statistics) -> list[str]:
    return [f"{total.states[each]:,} {each}" for each in get_args(State) if each in total.states]


def print_rows(page: Page, rows: Rows | None) -> None:
    if rows:
        became = "an application" if rows.used == 1 else "applications"
        page.line(f"Of {counted(rows.total, 'row')}, {rows.used:,} became {became}.")
        for skipped in rows.skipped:
            page.line(f"{skipped.count:,} skipped: {skipped.reason}", indent=2)
        for assumption in rows.assumed:
            page.line(f"Assumed: {assumption}.", indent=2)


def print_clock(page: Page, simulations: Sequence[Simulation]) -> None:
    """What the command line need not have said: the date, and heartbeats that are the default."""
    workload = simulations[0].workload
    facts = [f"Time 0 is {format_moment(workload, 0)}."] if workload.epoch else []
    beats = dict.fromkeys(format_time(x.heartbeat) if x.heartbeat else "none" for x in simulations)
    if any(each.heartbeat for each in simulations):
        facts.append(f"Heartbeat: {' → '.join(beats)}.")
    page.line(" ".join(facts))


def _mean(resource_seconds: Mapping[str, float], seconds: float) -> dict[str, float]:
    return {name: amount / (seconds or 1) for name, amount in resource_seconds.items()}


def _longest_waits_first(entries: Mapping[str, Statistics]) -> list[str]:
    waits = {name: each.task_waits.longest for name, each in entries.items() if each.task_waits}
    return sorted(waits, key=lambda name: -waits[name])


class _Party(NamedTuple):
    label: str
    key: tuple[str, str | None] = ("", None)  # the queue and the user
    statistics: Statistics | None = None  # None: it stands for those that are not shown


def _parties(simulation: Simulation) -> Iterator[_Party]:
    queues = {path: each for path, each in statistics.by_queue(simulation).items() if path}
    users: dict[str | None, dict[str, Statistics]] = {}
    for (queue, user), each in statistics.by_queue_and_user(simulation).items():
        users.setdefault(queue, {})[user] = each
    paths = _longest_waits_first(queues)
    for path in sorted(paths[:MAX_QUEUES]):
        yield _Party(path, (path, None), queues[path])
        ranked = _longest_waits_first(users[path])
        for user in sorted(ranked[:MAX_USERS]):
            yield _Party(f"  {user}", (path, user), users[path][user])
        if len(ranked) > MAX_USERS:
            yield _Party(f"  ({len(ranked) - MAX_USERS:,} more)")
    if len(paths) > MAX_QUEUES:
        yield _Party(f"({len(paths) - MAX_QUEUES:,} more)")


def _print_times(page: Page, parties: Sequence[_Party], *, with_ams: bool) -> None:
    """Without AMs, the first container is the first task."""

    def cells(each: Statistics) -> list[str]:
        assert each.waits is not None
        return [
            f"{sum(each.states.values()):,}",
            *median_and_p95(each.waits),
            format_time(each.waits.longest),
            *(median_and_p95(each.task_waits) if with_ams else ()),
            *median_and_p95(each.turnarounds),
        ]

    headers = [
        *("Queue and user", "Apps", *HEADERS["wait"], "Longest"),
        *(HEADERS["task_wait"] if with_ams else ()),
        *HEADERS["turnaround"],
    ]
    page.table(headers, ([label, *(cells(each) if each else ())] for label, _, each in parties))


def _print_use(
    page: Page, simulation: Simulation, parties: Sequence[_Party], names: Sequence[str]
) -> None:
    in_use = _in_use(simulation)
    headers = ["Queue and user", "Mean use", "In use"][: 3 if in_use else 2]
    rows: list[list[Cell]] = []
    for label, key, each in parties:
        amounts = [_mean(each.use, simulation.now), in_use.get(key, {})] if each else []
        rows.append([label, *(amount_lines(amount, names) for amount in amounts)])
    page.table(headers, (cells[: len(headers)] for cells in rows))


def _in_use(simulation: Simulation) -> dict[tuple[str, str | None], Counter[str]]:
    """What each queue, and each user in it, holds now in all partitions."""
    held: dict[tuple[str, str | None], Counter[str]] = {}
    for application in simulation.scheduler.applications:
        for user in (None, application.user):
            held.setdefault((application.queue, user), Counter()).update(application.used)
    return held


class Obstacle(NamedTuple):
    title: str
    examples: list[str]


def obstacles(simulation: Simulation) -> Iterator[Obstacle]:
    """Each reason code, most common first, with the full message of its oldest applications."""
    stuck: defaultdict[str, list[Record]] = defaultdict(list)
    rejected: defaultdict[str, list[Record]] = defaultdict(list)
    for record in simulation.records():
        if code := Outcome.of(simulation, record).reason:
            (rejected if record.refusal else stuck)[code].append(record)
    for title, by_code in (("Still waiting", stuck), ("Rejected", rejected)):
        for code, records in sorted(by_code.items(), key=lambda item: -len(item[1])):
            examples = [_example(simulation, record) for record in records[:MAX_EXAMPLES]]
            if len(records) > MAX_EXAMPLES:
                examples.append(f"({len(records) - MAX_EXAMPLES:,} more)")
            if code == UNKNOWN_QUEUE:
                examples.append("--queue FROM=TO submits a queue's applications to another.")
            yield Obstacle(f"{title}, {code}: {counted(len(records), 'application')}", examples)


def _example(simulation: Simulation, record: Record) -> str:
    live = simulation.application(record.submission.name)
    return f"{record.submission.name}: {live.reason if live else record.refusal}"
