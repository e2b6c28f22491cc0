"""The scheduler sees estimates and never durations."""

from tests.simulation.scenario import ONE_QUEUE, facts, job, nodes, simulate, tasks

BACKFILL = {**ONE_QUEUE, "backfill": True}


def gang(name, count, duration, estimate, at=0):
    return job(name, tasks(count, duration, estimate=estimate), min_member=count, at=at)


def test_with_true_estimates_the_expected_start_is_the_start():
    work = [
        gang("first", 6, 1000, 1000),
        gang("wide", 9, 500, 500, at=10),
        gang("long", 2, 2000, 2000, at=20),
        gang("short", 3, 900, 900, at=30),
    ]
    early = simulate(nodes(10), *work, queues=BACKFILL, until=100)["applications"]
    late = simulate(nodes(10), *work, queues=BACKFILL)["applications"]
    assert [each["expected_start"] for each in early.values()] == [None, 1000, 1500, None]
    assert [each["started"] for each in late.values()] == [0, 1000, 1500, 30]


def test_a_cautious_estimate_keeps_a_brief_job_from_passing():
    work = gang("first", 1, 100, 100), gang("wide", 2, 50, 50), gang("brief", 1, 1, 500)
    assert facts(simulate(nodes(2), *work, queues=BACKFILL), "brief", "started") == (150,)


def test_outrunning_an_estimate_ends_nothing():
    outcome = simulate(nodes(1), gang("slow", 1, 100, 10), gang("next", 1, 1, 1), queues=BACKFILL)
    assert facts(outcome, "slow", "state", "finished") == ("finished", 100)


def test_the_result_says_where_tasks_run_and_how_long_the_first_waited():
    am = tasks().resource
    work = job("first", tasks(3, 60)), job("second", tasks(3), am=am)
    outcome = simulate(nodes(4), *work, until=100)
    assert facts(outcome, "second", "wait", "task_wait", "nodes") == (0, 60, {"n1": 3})
