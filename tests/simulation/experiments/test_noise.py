import random
from itertools import pairwise

import pytest

from capsched import load_config
from capsched.simulation import Workload
from capsched.simulation.experiments.noise import effects, student
from capsched.simulation.experiments.repeats import Repeats
from capsched.simulation.experiments.shifts import shifted
from capsched.simulation.experiments.trials import Trial
from capsched.simulation.experiments.workers import here
from capsched.simulation.standings import EVERYONE, Party
from capsched.simulation.summaries import Summary
from tests.simulation.scenario import SLOT, TWO_QUEUES, job, nodes, tasks

OFF_SWITCH = "per-node-heartbeat.maximum-offswitch-assignments"


def verdicts(workload, overrides, heartbeat=None):
    configs = load_config(TWO_QUEUES), load_config(TWO_QUEUES, overrides=overrides)
    found = Repeats(here(workload), *(Trial(each, heartbeat) for each in configs), 4).effects()
    return {(each.party, each.measure): each.verdict for each in found}


@pytest.mark.parametrize(
    ("chance", "freedom", "value"),
    [(0.05, 2, 4.303), (0.05, 14, 2.145), (0.01, 8, 3.355), (0.001, 14, 4.140)],
)
def test_students_t_is_as_in_the_tables(chance, freedom, value):
    assert student(chance, freedom) == pytest.approx(value, abs=0.001)


def test_random_figures_of_many_users_raise_few_alarms_and_a_real_step_does():
    dice = random.Random(0)

    def runs(mean):
        return [
            {
                f"job{n}": Summary("root.a", f"u{n}", 0, dice.gauss(mean, 100), None)
                for n in range(10)
            }
            for _ in range(8)
        ]

    def is_reported(step):
        return any(each.verdict != "same" for each in effects(runs(1000), runs(1000 + step)))

    assert sum(is_reported(0) for _ in range(100)) <= 3
    assert all(is_reported(150) for _ in range(10))


def test_shifts_are_small_and_seeded_and_keep_order_and_bursts():
    times = [0, 5, 5, 6, 1000, 1000, 9000]
    timeline = [job(f"job{n}", tasks(1, 600), at=at) for n, at in enumerate(times)]
    workload = Workload(nodes(*range(1, 9)), timeline)
    for seed in range(20):
        other = shifted(workload, seed)
        moved = [each.at for each in other.timeline]
        assert [each.name for each in other.timeline] == [each.name for each in timeline]
        assert [a == b for a, b in pairwise(moved)] == [a == b for a, b in pairwise(times)]
        assert 0 < max(abs(a - b) for a, b in zip(moved, times, strict=True)) <= 30
        assert set(other.nodes) == set(workload.nodes)
        assert other.nodes != workload.nodes
        assert other == shifted(workload, seed)


def test_a_batch_job_that_fills_the_cluster_at_once_costs_the_report_an_hour():
    timeline = job("batch", tasks(79, 3600), am=SLOT), job("report", tasks(2, 60), queue="b", at=5)
    found = verdicts(Workload(nodes(*[20] * 4), timeline), {OFF_SWITCH: "20"}, heartbeat=1)
    assert found[Party("root.b"), "mean-wait"] == "loses"


def test_more_assignments_in_a_heartbeat_speed_up_short_tasks():
    workload = Workload(nodes(40, 40), [job("short", tasks(200, 10), am=SLOT)])
    found = verdicts(workload, {OFF_SWITCH: "20"}, heartbeat=1)
    assert found[Party("root.a"), "mean-turnaround"] == "gains"


def test_what_others_gain_from_rejected_work_is_no_gain():
    timeline = job("hog", tasks(2, 1000)), job("small", tasks(1, 10), queue="b", at=60)
    found = verdicts(Workload(nodes(2), timeline), {"root.a.state": "STOPPED"})
    assert found[EVERYONE, "dropped"] == found[Party("root.a"), "dropped"] == "loses"
    assert found[Party("root.b"), "mean-wait"] == "unearned"
    assert "gains" not in found.values()


def test_a_gain_that_owes_nothing_to_the_rejected_work_stands():
    timeline = job("late", tasks(1, 10), at=9000), job("wide", tasks(4, 100), queue="b")
    overrides = {"root.a.state": "STOPPED", "root.b.user-limit-factor": "2"}
    configs = (
        load_config(TWO_QUEUES, overrides=each)
        for each in ({"root.b.user-limit-factor": "0.5"}, overrides)
    )
    found = Repeats(here(Workload(nodes(4), timeline)), *map(Trial, configs), 2).effects()
    assert {each.party.queue for each in found if each.verdict == "gains"} >= {"root.b"}
    assert not [each for each in found if each.party == EVERYONE and each.verdict == "gains"]
