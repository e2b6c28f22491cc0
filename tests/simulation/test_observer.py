import random
from collections import Counter

import pytest

from capsched.simulation import Node, observer, result
from capsched.simulation.observer import Observer
from capsched.simulation.standings import EVERYONE, Party, standings
from capsched.simulation.trends import MAX_INTERVALS, Trends
from capsched.simulation.workload import AddNode, MoveApplication
from tests.simulation.scenario import SLOT, TWO_QUEUES, job, nodes, start, tasks


def observe(cluster, *timeline, queues=TWO_QUEUES, until=None):
    watching = Observer(start(cluster, *timeline, queues=queues))
    trends = Trends(watching)
    watching.simulation.run(until)
    return watching, trends


def busy_day(applications):
    dice = random.Random(1)
    return [
        job(
            f"job{number}",
            tasks(dice.randint(1, 4), dice.randint(10, 100)),
            at=dice.randint(0, applications * 8),
            queue=dice.choice("ab"),
            user=dice.choice(["ann", "bob", "cy"]),
            am=dice.choice([None, SLOT]),
        )
        for number in range(applications)
    ]


BUSY_QUEUES = {
    "queues": {
        "a": {"capacity": 50, "maximum-capacity": 60, "minimum-user-limit-percent": 50},
        "b": {"capacity": 50, "user-limit-factor": 2, "maximum-am-resource-percent": 0.3},
    },
    "preemption": {"policy": "reclaim"},
}


def test_a_wait_is_divided_among_its_reasons():
    queues = {"queues": {"a": {"capacity": 50, "user-limit-factor": 2}, "b": {"capacity": 50}}}
    watching, _ = observe(
        nodes(4),
        job("borrower", tasks(4, 30)),
        job("owner", tasks(4, 100), queue="b", user="ann", at=10),
        queues=queues,
    )
    ann = standings(watching)[Party("root.b", "ann")]
    assert ann.waiting == {"no-room": 20, "user-limit": 100}
    assert ann.below_capacity == 20


def test_a_queue_counts_overlapping_waits_below_capacity_once():
    watching, _ = observe(
        nodes(4),
        job("borrower", tasks(4, 100)),
        job("first", tasks(1, 1), queue="b", user="ann", at=10),
        job("second", tasks(1, 1), queue="b", user="bob", at=40),
    )
    below = {party: each.below_capacity for party, each in standings(watching).items()}
    assert [below[Party("root.b", user)] for user in (None, "ann", "bob")] == [90, 90, 60]


def test_a_new_node_can_put_a_waiting_queue_below_its_capacity():
    watching, trends = observe(
        nodes(4),
        job("wide", tasks(3, resource=SLOT * 2)),
        AddNode(60, Node("small1", SLOT)),
        *(AddNode(70, Node(f"small{number}", SLOT)) for number in range(2, 9)),
        until=100,
    )
    assert standings(watching)[Party("root.a")].below_capacity == 30
    capacities = [limits["root.a", ""].capacity.vcores for limits in trends.limits()]
    assert (capacities[0], capacities[-1]) == (2, 6)


def test_use_follows_an_application_that_moves():
    watching, _ = observe(nodes(4), job("etl", tasks(1, 100)), MoveApplication(30, "etl", "b"))
    used = {path: each.used["memory"].area(100) for (path, _), each in watching.accounts.items()}
    assert used == {"root.a": 30 * 1024, "root.b": 70 * 1024}


def test_watching_changes_no_decision_and_agrees_with_the_ledger():
    watching, trends = observe(nodes(8, 8), *busy_day(150), queues=BUSY_QUEUES)
    unwatched = start(nodes(8, 8), *busy_day(150), queues=BUSY_QUEUES)
    unwatched.run()

    assert result(watching.simulation) == result(unwatched)
    means = trends.means([trends.used["root", ""]["memory"]])
    times = trends.times
    charted = sum(mean * (times[at + 1] - times[at]) for at, mean in enumerate(means))
    assert charted == pytest.approx(result(unwatched)["statistics"]["total"]["use"]["memory"])


@pytest.mark.parametrize(("allowance", "error"), [(10**9, 1e-9), (0, 0.05)])
def test_reasons_are_near_what_asking_everyone_at_every_instant_gives(
    monkeypatch, allowance, error
):
    monkeypatch.setattr(observer, "QUESTIONS_AT_FIRST", allowance)
    simulation = start(nodes(8, 8), *busy_day(200), queues=BUSY_QUEUES)
    watching, exact = Observer(simulation), Counter()

    def ask_everyone(later):
        for application in simulation.scheduler.applications:
            if code := application.reason_code:
                exact[code] += later - simulation.now

    simulation.watch(ask_everyone)
    simulation.run()

    waiting = standings(watching)[EVERYONE].waiting
    assert len(exact) > 2
    assert sum(waiting.values()) == pytest.approx(exact.total())
    assert all(abs(waiting[code] - exact[code]) <= error * exact.total() for code in exact)


@pytest.mark.parametrize("seconds", [0.05, 59, 3600, 10**9])
def test_any_run_has_few_intervals_that_reach_its_end(seconds):
    _, trends = observe(nodes(2), job("etl", tasks(1, seconds)))

    assert len(trends.times) <= MAX_INTERVALS + 1
    assert (trends.times[0], trends.times[-1]) == (0, seconds)
    means = trends.means([trends.used["root.a", ""]["memory"]])
    assert means == pytest.approx([1024] * len(trends.limits()))
