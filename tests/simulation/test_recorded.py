"""A history is made by one simulation and replayed by another, which differs in one known way."""

import random

import pytest
from attrs import evolve

from capsched.simulation.workload import Recorded
from tests.simulation.scenario import SLOT, job, nodes, simulate, tasks

ALL = nodes(20)


def queues(factor=2, **settings):
    leaf = {"capacity": 50, "user-limit-factor": factor}
    return {"maximum-allocation": {"memory": "20Gi"}, "queues": {"a": leaf, "b": leaf}, **settings}


def jobs():
    dice = random.Random(0)
    return [
        job(f"j{n}", tasks(1, dice.randint(100, 900), SLOT * dice.randint(1, 3)), at=48 * n)
        for n in range(120)
    ]


def history(cluster=ALL, work=None, **settings):
    work = work or jobs()
    outcome = simulate(cluster, *work, queues=queues(**settings))["applications"]
    times = (outcome[each.name] for each in work)
    return [
        evolve(each, recorded=Recorded(x["wait"], x["task_wait"], x["turnaround"], x["preempted"]))
        for each, x in zip(work, times, strict=True)
    ]


def replay(work, cluster=ALL, until=None, **settings):
    return simulate(cluster, *work, queues=queues(**settings), until=until)["recorded"]


def likeliest(recorded):
    assert not recorded["queues"]["root.a"]["agrees"]
    return recorded["causes"][0]["code"]


@pytest.mark.parametrize("until", [None, 3000])
def test_the_same_cluster_agrees_in_every_figure(until):
    recorded = replay(history(), until=until)

    queue = recorded["queues"]["root.a"]
    assert queue["wait"]["recorded"]["longest"] > 60
    for measure in ("wait", "task_wait", "turnaround"):
        assert queue[measure]["recorded"] == queue[measure]["simulated"]
    assert (queue["agrees"], recorded["causes"]) == (True, [])


def test_a_workload_without_records_has_nothing_to_compare():
    assert replay(jobs()[:3]) is None


def test_too_few_nodes():
    assert likeliest(replay(history(), nodes(14))) == "too-few-nodes"


def test_what_still_waits_at_the_end_had_no_room_for_that():
    recorded = replay(history(), nodes(8), until=3000)
    assert likeliest(recorded) == "too-few-nodes"
    assert "stricter-limits" not in [each["code"] for each in recorded["causes"]]


def test_the_evidence_is_of_the_period_that_was_run():
    rush = job("rush", tasks(100, 60), at=9000, recorded=Recorded(0, 0, 60))
    assert likeliest(replay([*history(), rush], nodes(30), until=5000)) == "too-many-nodes"


def test_too_many_nodes():
    assert likeliest(replay(history(), nodes(30))) == "too-many-nodes"


def test_a_stricter_user_limit():
    assert likeliest(replay(history(), factor=1)) == "stricter-limits"


def test_holds_that_the_history_does_not_show():
    late = history(work=[evolve(each, at=each.at + 2000) for each in jobs()])
    held = [
        evolve(x, at=x.at - 2000 * (n > 0), recorded=Recorded(*(t + 2000 * (n > 0) for t in times)))
        for n, x in enumerate(late)
        for times in [(x.recorded.wait, x.recorded.task_wait, x.recorded.turnaround)]
    ]
    assert likeliest(replay(held)) == "unseen-holds"


def test_work_that_is_rejected():
    work = [evolve(each, queue="gone") if n % 2 else each for n, each in enumerate(history())]
    assert likeliest(replay(work)) == "rejected"


def test_a_history_that_begins_in_a_busy_hour():
    burst = [job(f"b{n}", tasks(1, 1500, SLOT * 2)) for n in range(10)]
    work = history(work=[*burst, *jobs()])[10:]
    assert "empty-start" in [each["code"] for each in replay(work)["causes"]]


def test_another_order():
    busy = [evolve(each, at=each.at * 0.7, priority=n % 2) for n, each in enumerate(jobs())]
    work = [
        evolve(each, priority=None)
        for each in history(work=busy, **{"max-application-priority": 1})
    ]
    assert likeliest(replay(work)) == "another-order"
