import math
import random
from contextlib import suppress

import pytest
from attrs import evolve

from capsched import InputError, InvalidCall, load_config
from capsched.simulation import Simulation, Workload
from capsched.simulation.goals import located, parse_goal
from capsched.simulation.summaries import summaries
from capsched.simulation.workload import KillApplication
from tests.damage import SEEDS, damaged
from tests.simulation.scenario import ONE_QUEUE, SLOT, TWO_QUEUES, job, nodes, tasks

TREE = {
    "queues": {
        "prod": {"capacity": 50, "queues": {"a": {"capacity": 50}, "x": {"capacity": 50}}},
        "production": {"capacity": 50, "queues": {"b": {"capacity": 50}, "x": {"capacity": 50}}},
    }
}


def read(goal, cluster, *timeline, queues=ONE_QUEUE, until=None):
    config, workload = load_config(queues), evolve(Workload(cluster, timeline), until=until)
    simulation = Simulation(config, workload)
    simulation.run(until)
    return located([parse_goal(goal)], [config], workload)[0].read(summaries(simulation))


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        *[("mean-wait", 95), ("p95-wait", 180), ("longest-wait", 190)],
        *[("mean-turnaround", 105), ("p95-turnaround", 190), ("longest-turnaround", 200)],
    ],
)
def test_twenty_jobs_in_a_row(measure, value):
    row = [job(f"job{n}", tasks(1, 10)) for n in range(20)]
    at_limit, below = (
        read(f"all:{measure}<={most}", nodes(1), *row) for most in (value, value - 1)
    )
    assert (at_limit.value, at_limit.met, below.met) == (value, True, False)


def test_a_wait_runs_to_the_first_task_and_not_to_the_am():
    timeline = job("first", tasks(2, 600)), job("late", tasks(1, 5), at=100, am=SLOT, user="bob")
    assert read("user=bob:longest-wait<=1m", nodes(3), *timeline).value == 500


def test_a_queue_covers_those_below_it_and_not_its_namesakes():
    timeline = job("one", tasks(1, 10)), job("other", tasks(1, 99), queue="b")
    for scope in ("root.prod", "prod", "a"):
        assert read(f"{scope}:mean-turnaround<=1h", nodes(8), *timeline, queues=TREE).value == 10


def test_evictions_are_counted():
    queues = {**TWO_QUEUES, "preemption": {"policy": "reclaim"}}
    timeline = job("borrower", tasks(4, 1000)), job("owner", tasks(2, 10), queue="b", at=60)
    assert read("a:evictions<=1", nodes(4), *timeline, queues=queues).value == 2


@pytest.mark.parametrize(
    ("timeline", "until", "fault"),
    [
        ([job("huge", tasks(1, 5, SLOT * 99))], None, "rejected"),
        ([job("hog", tasks(2)), job("late", tasks(1, 5), at=1)], None, "never started"),
        ([job("hog", tasks(2, 99)), job("late", tasks(1, 5), at=1)], 10, "never started"),
    ],
)
def test_what_is_rejected_or_never_starts_misses_any_limit(timeline, until, fault):
    for measure in ("p95-wait", "mean-turnaround", "evictions"):
        reading = read(f"all:{measure}<=99999", nodes(2), *timeline, until=until)
        assert (reading.met, reading.faults) == (False, {fault: 1})


def test_a_queue_without_applications_meets_its_goal_unless_some_found_no_queue():
    goal, elsewhere = "b:p95-wait<=1m", job("one", tasks(1, 5))
    assert read(goal, nodes(1), elsewhere, queues=TWO_QUEUES).met
    assert not read(goal, nodes(1), job("lost", tasks(), queue=None), queues=TWO_QUEUES).met


def test_a_queue_that_kills_its_work_does_not_finish_it_sooner():
    hasty = {"queues": {"a": {"capacity": 100, "maximum-application-lifetime": 10}}}
    slow = job("slow", tasks(1, 100))
    assert read("a:mean-turnaround<=1m", nodes(1), slow, queues=hasty).faults == {"killed": 1}
    assert read("a:mean-turnaround<=1m", nodes(1), slow, KillApplication(10, "slow")).met


def test_a_service_has_no_turnaround_and_a_stopped_job_has_one_so_far():
    timeline = job("service", tasks(1)), job("long", tasks(1, 900))
    assert read("all:mean-turnaround<=1m", nodes(2), *timeline, until=100).value == 100


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ("root.prdo", "did you mean root.prod?"),
        ("prdo", "did you mean prod?"),
        ("x", "may be root.prod.x or root.production.x"),
        ("user=anne", "did you mean ann?"),
        ("ann", "did you mean user=ann?"),
    ],
)
def test_a_scope_that_names_nothing_is_an_error(scope, message):
    with pytest.raises(InputError) as caught:
        read(f"{scope}:p95-wait<=1m", nodes(1), job("one", tasks(), user="ann"), queues=TREE)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["", "all", "all:p95-wait<5m", "all:p99-wait<=5m", "all:p95-wait<=soon", "all:evictions<=5m"],
)
def test_a_malformed_goal_is_refused(text):
    with pytest.raises(InvalidCall):
        parse_goal(text)


def test_a_damaged_goal_is_read_or_refused():
    goals = ["root.prod:p95-wait<=1h30m", "user=ann:evictions<=3", "x:mean-turnaround<=1-02:00:00"]
    configs, work = [load_config(TREE)], Workload(nodes(1), [job("one", tasks(), user="ann")])
    limits = []
    for seed in SEEDS:
        text = damaged(goals[seed % 3], random.Random(seed), ["all", "root", "user", "1e9w"])
        with suppress(InvalidCall, InputError):
            goal = parse_goal(text.decode(errors="surrogateescape"))
            limits += [each.limit for each in located([goal], configs, work)]
    assert 0 < len(limits) < len(SEEDS)
    assert all(0 <= limit < math.inf for limit in limits)
