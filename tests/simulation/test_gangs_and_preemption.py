import pytest

from capsched import Resource
from capsched.simulation import Node
from capsched.simulation.workload import AddNode, RemoveNode
from tests.simulation.scenario import SLOT, TWO_QUEUES, facts, job, nodes, simulate, start, tasks


def test_a_gang_waits_for_room_for_all_of_it():
    outcome = simulate(nodes(2, 2), job("a", tasks(1, 30)), job("gang", tasks(4, 5), min_member=4))
    assert facts(outcome, "gang", "started", "finished") == (30, 35)


def test_a_gang_that_loses_a_node_starts_over_as_a_whole():
    outcome = simulate(
        nodes(2, 2),
        job("gang", tasks(4, 100), min_member=4),
        RemoveNode(10, "n1"),
        AddNode(50, Node("n3", SLOT * 2)),
    )
    assert facts(outcome, "gang", "finished") == (150,)
    assert outcome["applications"]["gang"]["lost"]["vcores"] == 40


def test_a_retried_gang_does_not_wait_for_members_that_have_finished():
    outcome = simulate(
        nodes(1),  # the AM's
        job("gang", tasks(2, (10, 100)), am=SLOT, min_member=2),
        AddNode(1, Node("workers", SLOT * 2)),
        RemoveNode(50, "n1"),
    )
    assert facts(outcome, "gang", "finished") == (150,)


def test_a_preempted_task_restarts_and_the_run_still_ends():
    outcome = simulate(
        nodes(2),
        job("borrower", tasks(2, 1000)),
        job("owner", tasks(1, 100), queue="b", at=60),
        queues={**TWO_QUEUES, "preemption": {"policy": "reclaim"}},
    )
    (evicted_at,) = facts(outcome, "owner", "started")
    assert facts(outcome, "borrower", "preempted", "finished") == (1, evicted_at + 100 + 1000)
    assert outcome["applications"]["borrower"]["lost"]["vcores"] == evicted_at


@pytest.mark.parametrize(("duration", "warnings"), [(None, ["never-settles"]), (1000, [])])
def test_endless_preemption_ends_the_run_once_no_task_can_finish(duration, warnings):
    simulation = start(
        nodes(2),
        job("borrower", tasks(2, duration)),
        job("owner", tasks(1, duration), queue="b", at=60),
        queues={**TWO_QUEUES, "preemption": {"policy": "reclaim"}},
    )
    simulation._instants.patience = 0  # so that one eviction counts as endless
    simulation.run()
    assert [warning.code for warning in simulation.warnings] == warnings


def test_a_task_is_not_preempted_at_the_moment_it_finishes():
    def contest(duration):
        return simulate(
            nodes(2),
            job("borrower", tasks(2, duration)),
            job("owner", tasks(1, 100), queue="b", at=60),
            queues={**TWO_QUEUES, "preemption": {"policy": "reclaim"}},
        )

    (evicted_at,) = facts(contest(1000), "owner", "started")
    outcome = contest(evicted_at)
    assert facts(outcome, "borrower", "preempted", "finished") == (0, evicted_at)
    assert facts(outcome, "owner", "started") == (evicted_at,)


def test_an_application_may_use_all_of_its_lifetime():
    outcome = simulate(nodes(1), job("etl", tasks(1, 60), lifetime=60))
    assert facts(outcome, "etl", "state", "finished") == ("finished", 60)


def test_evictions_that_help_nobody_are_counted_apart_with_a_setting_that_ends_them():
    def run(**preemption):
        free = {"user-limit-factor": -1}
        a = {"aa": {"capacity": 25}, "ab": {"capacity": 75, **free}}
        b = {name: {"capacity": 50, **free} for name in ("ba", "bb")}
        queues = {
            "a": {"capacity": 20, "queues": a},
            "b": {"capacity": 30, "queues": b},
            "c": {"capacity": 50, **free},
        }
        return simulate(
            nodes(8, 6, 8),
            job("x", tasks(2, resource=Resource(memory="1Gi", vcores=2)), queue="ba"),
            job("y", tasks(2, resource=Resource(memory="3Gi", vcores=1)), queue="bb"),
            job("z", tasks(1), queue="aa"),
            queues={
                "resource-calculator": "dominant",
                "preemption": {"policy": "proportional", **preemption},
                "queues": queues,
            },
            until=600,
        )

    outcome = run()
    total, (warning,) = outcome["statistics"]["total"], outcome["warnings"]
    assert (total["preempted"], total["preempted_for_nobody"]) == (33, 33)
    assert warning["message"].startswith("evictions from root.b.ba help nobody")
    assert warning["message"].endswith("preemption.conservative-drf to true")
    assert run(**{"conservative-drf": True})["statistics"]["total"]["preempted"] == 0


def test_an_eviction_for_a_queue_that_waits_helps_it():
    outcome = simulate(
        nodes(10),
        job("borrower", tasks(10, 1000)),
        job("owner", tasks(5, 100), queue="b", at=60),
        queues={**TWO_QUEUES, "preemption": {"policy": "proportional"}},
    )
    total = outcome["statistics"]["total"]
    assert (total["preempted"] > 0, total["preempted_for_nobody"]) == (True, 0)
    assert outcome["warnings"] == []
