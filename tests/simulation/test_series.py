"""`TimeSeries` and `Usage`, against a reading of the scheduler after every instant."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from capsched import InvalidCall, load_config
from capsched.simulation import Simulation, TimeSeries, Usage, Workload
from capsched.simulation.workload import MoveApplication
from tests.simulation.scenario import TWO_QUEUES, job, nodes, start, tasks
from tests.simulation.test_observer import BUSY_QUEUES, busy_day

HOUR, DAY = 3600, 86400
LATE_ON_THE_31ST = datetime(2024, 1, 31, 23, 47, 13, tzinfo=UTC)  # a Wednesday


def dated(cluster, *timeline, queues=TWO_QUEUES):
    return Simulation(load_config(queues), Workload(cluster, timeline, epoch=LATE_ON_THE_31ST))


def states(simulation):
    """Run it, and give each span of time with the memory that each queue and user held in it."""
    spans = []
    while simulation.step():
        held = Counter()
        for application in simulation.scheduler.applications:
            for container in application.containers:
                held[application.queue, application.user] += container.resource.memory
        spans.append((simulation.now, held))
    return [(start, end, held) for (start, held), (end, _) in pairwise(spans) if end > start]


@pytest.mark.parametrize("make", [start, dated])
def test_means_and_peaks_are_those_of_every_instant(make):
    simulation = make(nodes(8, 8), *busy_day(100), queues=BUSY_QUEUES)
    series = TimeSeries(simulation)
    spans = states(simulation)

    for queue in ("root", "root.a"):
        means, peaks = [], []
        for low, high in pairwise(series.times):
            inside = [
                (min(end, high) - max(begin, low), sum(v for k, v in held.items() if queue in k[0]))
                for begin, end, held in spans
                if begin < high and end > low
            ]
            means.append(sum(seconds * amount for seconds, amount in inside) / (high - low))
            peaks.append(max((amount for _, amount in inside), default=0))
        assert series.use(queue) == pytest.approx(means, abs=1e-6)
        assert series.peak(queue) == peaks


def test_a_short_burst_in_a_long_run_keeps_its_peak():
    simulation = dated(
        nodes(256), job("burst", tasks(256, 60)), job("late", tasks(1, 1), at=400 * DAY)
    )
    series = TimeSeries(simulation)
    simulation.run()

    assert (series.peak("a", "cpu")[:2], series.capacity("a", "vcores")[0]) == ([256, 0], 128)
    assert series.dates[1] == datetime(2024, 2, 1, tzinfo=UTC)


def test_the_widest_intervals_begin_on_mondays():
    simulation = dated(nodes(1), job("long", tasks(1, 700 * DAY)))
    series = TimeSeries(simulation)
    simulation.run()
    assert {(each.weekday(), each.hour) for each in series.dates[1:-1]} == {(0, 0)}


def test_waiting_is_counted_by_queue_and_by_reason():
    simulation = start(nodes(1), *(job(name, tasks(1, 60)) for name in "xyz"), queues=TWO_QUEUES)
    series = TimeSeries(simulation)
    simulation.run()

    assert (series.waiting()[0], series.waiting("a")[-1], max(series.waiting("b"))) == (2, 0, 0)
    for wrong in (lambda: series.waiting(reason="x"), lambda: series.use("c")):
        with pytest.raises(InvalidCall):
            wrong()
    with pytest.raises(InvalidCall, match="before its simulation starts"):
        TimeSeries(simulation)


@pytest.mark.parametrize("by", ["day", "month"])
def test_each_second_is_charged_to_its_own_period(by):
    simulation = dated(nodes(8, 8), *busy_day(150), queues=BUSY_QUEUES)
    usage, expected = Usage(simulation, by), Counter()
    for begin, end, held in states(simulation):
        for second in range(int(begin), int(end)):
            day = (LATE_ON_THE_31ST + timedelta(seconds=second)).date()
            period = day if by == "day" else day.replace(day=1)
            expected.update({(period, *payer): amount for payer, amount in held.items()})

    assert {(x.period, x.queue, x.user): x.use["memory"] for x in usage.rows()} == +expected
    assert date(2024, 2, 1) in {row.period for row in usage.rows()}


def test_what_moves_or_still_runs_is_charged_too():
    simulation = start(
        nodes(4),
        job("service", tasks(1)),
        MoveApplication(DAY + HOUR, "service", "b"),
        queues=TWO_QUEUES,
    )
    usage = Usage(simulation)
    simulation.run(2 * DAY)

    assert usage.rows() == usage.rows()
    assert [(row.period, row.queue, row.use["vcores"] / HOUR) for row in usage.rows()] == [
        *((1, "root.a", 24), (2, "root.a", 1), (2, "root.b", 23))
    ]


def test_evicted_work_is_told_apart():
    queues = TWO_QUEUES | {"preemption": {"policy": "reclaim", "max-wait-before-kill": "0s"}}
    timeline = job("hog", tasks(2, HOUR)), job("owner", tasks(1, 60), queue="b", at=600)
    simulation = start(nodes(2), *timeline, queues=queues)
    usage = Usage(simulation)
    simulation.run()

    hog, owner = usage.rows()
    assert hog.evicted["vcores"] == hog.use["vcores"] - 2 * HOUR >= 600
    assert owner.evicted["vcores"] == 0
