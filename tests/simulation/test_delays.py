"""Tasks that are asked for late, and an AM that outlives them."""

from capsched.simulation.workload import KillApplication, RemoveNode
from tests.simulation.scenario import SLOT, facts, job, nodes, simulate, tasks

GROWS = job("grows", tasks(3, (100, 50, 10), delays=(0, 20, 200)), am=SLOT, linger=5)


def test_delays_count_from_the_start_of_the_am():
    def running(until):
        blocker = job("blocker", tasks(4, 1000))
        return facts(
            simulate(nodes(4), blocker, GROWS, until=until), "grows", "running", "finished"
        )

    assert [running(1000 + at)[0] for at in (0, 19, 20, 70, 100, 200, 210)] == [1, 1, 2, 1, 0, 1, 0]
    assert running(None) == (0, 1215)


def test_a_retried_application_does_not_ask_twice():
    outcome = simulate(nodes(1, 4), GROWS, RemoveNode(30, "n1"))
    assert facts(outcome, "grows", "state", "finished") == ("finished", 215)


def test_an_am_that_stays_for_no_time_is_gone_before_its_room_is_handed_out():
    outcome = simulate(
        nodes(2),
        job("first", tasks(1, 10), am=SLOT, linger=0),
        job("gang", tasks(2, 100), min_member=2, at=1),
        job("small", tasks(1, 100), at=2),
    )
    assert facts(outcome, "gang", "wait", "finished") == (9, 110)


def test_a_killed_application_asks_for_no_more():
    assert simulate(nodes(4), GROWS, KillApplication(30, "grows"))["time"] == 30


def test_an_am_without_tasks_stays_for_its_time_and_waits_for_no_task():
    outcome = simulate(nodes(1), job("first", tasks(1, 10)), job("alone", am=SLOT, linger=60))
    assert facts(outcome, "alone", "wait", "task_wait", "finished") == (10, 10, 70)
