"""The state of a simulation as plain data, ready for `json.dump`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from attrs import asdict

from capsched import Problem, QueueStatus, Resource
from capsched.simulation import statistics
from capsched.simulation.fragmentation import even_times
from capsched.simulation.gaps import causes
from capsched.simulation.loop import Simulation
from capsched.simulation.recorded import Agreement, fidelity
from capsched.simulation.records import Record
from capsched.simulation.statistics import Statistics
from capsched.simulation.workload import Rows

Document = dict[str, object]

STRANDED_INTERVALS: Final = 100


def result(simulation: Simulation) -> Document:
    scheduler = simulation.scheduler
    names = simulation.ledger.resource_names

    def queues(partition: str) -> Document:
        return {queue.path: queue_result(queue, names) for queue in scheduler.queues(partition)}

    workload = simulation.workload
    return {
        "time": rounded(simulation.now),
        "epoch": workload.epoch and workload.epoch.isoformat(),
        "queues": queues(""),
        "partitions": {name: {"queues": queues(name)} for name in scheduler.partitions if name},
        "applications": {
            record.submission.name: _application(simulation, record)
            for record in simulation.records()
        },
        "statistics": _all_statistics(simulation),
        "recorded": recorded_result(simulation),
        "stranded": stranded_result(simulation),
        "rows": rows_result(workload.rows) if workload.rows else None,
        "warnings": problems_result(all_warnings(simulation)),
    }


def all_warnings(*simulations: Simulation) -> list[Problem]:
    """Of the queues, the workload and the run; once each, if several runs share them."""
    return list(
        dict.fromkeys(
            problem
            for each in simulations
            for problem in (
                *each.scheduler.config.warnings,
                *each.workload.warnings,
                *each.warnings,
            )
        )
    )


def amounts(resource: Resource | None, names: Sequence[str]) -> dict[str, float] | None:
    """`resource` with a zero for each of the cluster's `names` that it lacks."""
    return None if resource is None else {name: resource[name] for name in (*names, *resource)}


def queue_result(queue: QueueStatus, names: Sequence[str]) -> Document:
    return {
        "used": amounts(queue.used, names),
        "capacity": amounts(queue.capacity, names),
        "maximum": amounts(queue.maximum, names),
        "pending": amounts(queue.pending, names),
        "reserved": amounts(queue.reserved, names),
        "am_used": amounts(queue.am_used, names),
        "am_limit": amounts(queue.am_limit, names),
        "users": {
            name: {"used": amounts(user.used, names), "limit": amounts(user.limit, names)}
            for name, user in queue.users.items()
        },
    }


def problems_result(problems: Iterable[Problem]) -> list[Document]:
    return [
        {
            "code": problem.code,
            "message": problem.message,
            "file": problem.source.file if problem.source else None,
            "line": problem.source.line if problem.source else None,
        }
        for problem in problems
    ]


def _application(simulation: Simulation, record: Record) -> Document:
    names = simulation.ledger.resource_names
    live = simulation.application(record.submission.name)
    reason = live.reason if live else record.refusal
    lost = record.lost or simulation.ledger.zero()
    return {
        "state": record.state,
        "queue": record.queue,
        "user": record.submission.user,
        "running": live.running if live else 0,
        "pending": live.pending if live else 0,
        "preempted": record.preempted,
        "submitted": rounded(record.submission.at),
        "started": rounded(record.started),
        "finished": rounded(record.finished),
        "headroom": amounts(live.headroom if live else Resource(), names),
        "reason": {"code": reason.code, "message": reason.message} if reason else None,
        "wait": rounded(record.wait(simulation.now)),
        "task_wait": rounded(record.task_wait(simulation.now)),
        "turnaround": rounded(record.turnaround),
        "recorded": asdict(recorded) if (recorded := record.submission.recorded) else None,
        "expected_start": rounded(live.expected_start) if live else None,
        "nodes": dict(Counter(c.node for c in live.containers if not c.is_am)) if live else {},
        "use": dict(zip(names, map(rounded, statistics.use_of(simulation, record)), strict=True)),
        "lost": dict(zip(names, map(rounded, lost), strict=True)),
    }


def _all_statistics(simulation: Simulation) -> Document:
    users: dict[str | None, Document] = {}
    for (queue, user), each in statistics.by_queue_and_user(simulation).items():
        users.setdefault(queue, {})[user] = statistics_result(each)
    return {
        "total": statistics_result(statistics.summarize(simulation, simulation.records())),
        "queues": {
            queue: {**statistics_result(each), "users": users[queue]}
            for queue, each in statistics.by_queue(simulation).items()
            if queue is not None
        },
        "users": {
            user: statistics_result(each) for user, each in statistics.by_user(simulation).items()
        },
    }


def statistics_result(summary: Statistics) -> Document:
    return {
        "applications": dict(summary.states),
        "wait": _numbers(asdict(summary.waits)) if summary.waits else None,
        "task_wait": _numbers(asdict(summary.task_waits)) if summary.task_waits else None,
        "turnaround": _numbers(asdict(summary.turnarounds)) if summary.turnarounds else None,
        "active": rounded(summary.active),
        "use": _numbers(summary.use),
        "lost": _numbers(summary.lost),
        "lost_to_preemption": _numbers(summary.lost_to_preemption),
        "preempted": summary.preempted,
        "preempted_for_nobody": summary.preempted_for_nobody,
    }


def recorded_result(simulation: Simulation) -> Document | None:
    if (found := fidelity(simulation)) is None:
        return None
    return {
        "total": _agreement(found.total),
        "queues": {queue: _agreement(each) for queue, each in found.queues.items()},
        "causes": [{"code": x.code, "message": x.message} for x in causes(simulation, found)],
    }


def _agreement(agreement: Agreement) -> Document:
    document: Document = {"agrees": not agreement.gap}
    for measure, pair in agreement.pairs.items():
        document[measure] = {
            "applications": pair.applications,
            "recorded": _numbers(asdict(pair.recorded)),
            "simulated": _numbers(asdict(pair.simulated)),
        }
    if agreement.evictions:
        document["preempted"] = dict(
            zip(("recorded", "simulated"), agreement.evictions, strict=True)
        )
    return document


def stranded_result(simulation: Simulation) -> Document:
    meter, names = simulation.fragmentation, simulation.ledger.resource_names
    times = even_times(simulation.now, STRANDED_INTERVALS)
    return {
        "now": amounts(meter.at_present(), names),
        "mean": _numbers({name: meter.mean(name) for name in names}),
        "peak": _numbers({name: meter.peak(name) for name in names}),
        "times": list(map(rounded, times)),
        "over_time": {name: list(map(rounded, meter.means(name, times))) for name in names},
        "sampled": meter.is_sampled,
    }


def rows_result(rows: Rows) -> Document:
    skipped = {each.reason: each.count for each in rows.skipped}
    return {
        "total": rows.total,
        "used": rows.used,
        "skipped": skipped,
        "assumed": list(rows.assumed),
    }


def _numbers(values: Mapping[str, float]) -> Document:
    return {name: rounded(value) for name, value in values.items()}


def rounded(value: float | None) -> float | None:
    """600 rather than 600.0, and without the noise of floating-point sums."""
    if value is None:
        return None
    value = round(float(value), 6)
    return int(value) if value.is_integer() else value
