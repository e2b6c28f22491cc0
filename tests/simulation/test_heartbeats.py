from itertools import product
from random import Random

import pytest

from capsched import InvalidCall, Resource, load_config
from capsched.config import from_properties
from capsched.simulation import Node, Simulation, Submission, TaskGroup, Workload, result
from capsched.simulation.heartbeats import Heartbeats
from capsched.simulation.workload import AddNode, RemoveNode, ResizeNode
from tests.generated import configurations
from tests.generated.player import described
from tests.simulation.days import size
from tests.simulation.scenario import ONE_QUEUE, SLOT, facts, job, nodes, tasks

HORIZON = 240


def with_heartbeats(cluster, *timeline, queues=ONE_QUEUE, heartbeat=1):
    simulation = Simulation(load_config(queues), Workload(cluster, timeline), heartbeat=heartbeat)
    steps = 0
    while simulation.step():
        steps += 1
    return result(simulation), steps


def test_nodes_report_evenly_staggered_and_each_gets_one_container():
    outcome, _ = with_heartbeats(nodes(4, 4, 4, 4), job("x", tasks(6, 10), at=0.3), heartbeat=2)
    assert facts(outcome, "x", "started", "finished") == (0.5, 13)


def test_room_that_is_freed_waits_for_its_node_to_report():
    outcome, _ = with_heartbeats(nodes(1), job("x", tasks(2, 2.5)))
    assert facts(outcome, "x", "finished") == (5.5,)


def test_a_year_behind_a_reserved_container_takes_a_few_steps():
    year = 365 * 86_400
    queues = {"queues": {name: {"capacity": 50, "user-limit-factor": 2} for name in "ab"}}
    outcome, steps = with_heartbeats(
        nodes(3, 3, 3),
        job("services", tasks(3, year, SLOT * 2)),
        job("large", tasks(1, 60, SLOT * 3), at=10, queue="b"),
        queues=queues,
    )
    assert facts(outcome, "large", "started") == (year,)
    assert steps < 50


def test_a_run_ends_though_something_waits_for_ever():
    outcome, _ = with_heartbeats(
        nodes(3, 3), job("services", tasks(2, None, SLOT * 2)), job("x", tasks(1, 5, SLOT * 2))
    )
    assert facts(outcome, "x", "state") == ("waiting",)
    assert outcome["time"] < 60


@pytest.mark.parametrize(("at", "started"), [(10.25, 10.3), (10.95, None)])
def test_as_in_hadoop_the_am_limit_goes_by_the_partition_that_reported_last(at, started):
    shares = {"a.capacity": 25, "b.capacity": 75, "a.accessible-node-labels.x.capacity": 100}
    root = {"queues": "a,b", "accessible-node-labels.x.capacity": 100, **shares}
    config = from_properties({f"yarn.scheduler.capacity.root.{k}": v for k, v in root.items()})
    cluster = (*nodes(*[4] * 9), Node("last", size(4), partition="x"))
    too_large = [tasks(1, 1, size(8), partition=partition) for partition in ("", "x")]
    jobs = [job("first", *too_large, am=SLOT), job("second", tasks(), at=at, user="bob", am=SLOT)]
    simulation = Simulation(config, Workload(cluster, jobs), heartbeat=1)
    simulation.run(20)
    assert facts(result(simulation), "second", "started") == (started,)


def test_a_heartbeat_of_no_time_is_refused():
    with pytest.raises(InvalidCall, match="heartbeat"):
        with_heartbeats(nodes(1), heartbeat=0)


@pytest.mark.parametrize(
    ("settings", "group", "cause"),
    [
        ({}, tasks(64, 3600), None),
        ({}, tasks(64, 60), "Hadoop would need 16s of heartbeats for x's tasks"),
        ({}, tasks(2, 60, nodes=("n1",)), "wait for closer nodes"),
        ({"per-node-heartbeat.maximum-offswitch-assignments": 5}, tasks(), "per-node-heartbeat"),
    ],
)
def test_an_instant_run_of_a_yarn_file_says_when_heartbeats_matter(settings, group, cause):
    properties = {"root.queues": "a", "root.a.capacity": 100, **settings}
    config = from_properties({f"yarn.scheduler.capacity.{k}": v for k, v in properties.items()})
    workload = Workload(nodes(16, 16, 16, 16), [job("x", group)])
    messages = [problem.message for problem in Simulation(config, workload).warnings]
    assert [cause in message for message in messages] == ([True] if cause else [])
    assert Simulation(config, workload, heartbeat=1).warnings == []


# The judge of skipping: the same run with every heartbeat played


def play_every_heartbeat(simulation):
    workload, scheduler, instants = simulation.workload, simulation.scheduler, simulation._instants
    added = [each.node for each in workload.timeline if isinstance(each, AddNode)]
    names = [node.name for node in (*workload.nodes, *added)]
    instants.heartbeats = Heartbeats(scheduler._engine, [], 1.0)  # none of its own
    for turn, place in product(range(int(HORIZON / simulation.heartbeat) + 1), range(len(names))):
        at = round((turn + place / len(names)) * simulation.heartbeat, 6)
        if at <= HORIZON:
            simulation.run(at)
            scheduler._engine.monitor.close_round()
            if names[place] in scheduler._engine.cluster.nodes:
                scheduler.node_update(names[place])
                simulation._masters.react()


def drawn(seed):
    rng = Random(seed)
    family = configurations.family(rng.randrange(configurations.FAMILIES))
    settings = configurations.configuration(family, 0).settings
    if "fewest-pending" in repr(settings):  # a policy that only a program can supply
        return drawn(rng.random())
    partitions = ["", "", "x"] if family.has_partition else [""]
    room = {"gpu": 2} if family.has_gpus else {}
    cluster = [
        Node(
            f"n{i}",
            Resource(memory=1024 * rng.choice([4, 6, 8]), vcores=rng.choice([4, 8]), **room),
            f"/r{i % 2}",
            rng.choice(partitions) if i else "",
            {"zone": "ab"[i % 3 == 0]},
        )
        for i in range(rng.randint(2, 6))
    ]
    gangs, places = rng.choice([0, 0, 0.4]), rng.choice([0, 0, 0.5])

    def group():
        where = {}
        if rng.random() < places:
            wishes = [{"nodes": ("n1",)}, {"racks": ("/r0",)}, {"selector": {"zone": "a"}}]
            where = rng.choice([*wishes, {"nodes": ("n0",), "relax_locality": False}])
        duration = rng.choice([0, 1, 2.5, 7, 30, 90, None])
        return TaskGroup(
            size(rng.choice([1, 1, 2, 3, 4, 6]), rng.choice([1, 1, 3])),
            rng.choice([1, 1, 2, 4, 8]),
            duration,
            partition=rng.choice(partitions) or None,
            estimate=rng.choice([None, duration, 5]),
            **where,
        )

    timeline = []
    for number in range(rng.randint(3, 8)):
        groups = tuple(group() for _ in range(rng.choice([1, 1, 2])))
        submission = Submission(
            f"app{number}",
            groups,
            rng.choice([0, rng.randrange(60), round(rng.uniform(0, 60), 2)]),
            rng.choice(["ann", "bob", "cy"]),
            queue=rng.choice(family.leaves),
            priority=rng.choice([0, 0, 2]),
            am=rng.choice([None, size(1)]),
            min_member=groups[0].count if rng.random() < gangs else 0,
        )
        timeline.append(submission)
    at, late = rng.randrange(120), Node("late", size(8, 8))
    changes = [AddNode(at, late), RemoveNode(at, "n1"), ResizeNode(at, "n0", size(3, 3))]
    timeline += rng.sample(changes, rng.choice([0, 0, 1, 2]))
    return load_config(settings), Workload(tuple(cluster), timeline), rng.choice([1, 1, 0.7, 3])


def events(seed, *, skipping):
    config, workload, period = drawn(seed)
    simulation, seen = Simulation(config, workload, heartbeat=period), []
    simulation.scheduler.subscribe(lambda event: seen.append(described(event)))
    if not skipping:
        play_every_heartbeat(simulation)
    simulation.run(HORIZON)
    simulation.scheduler.validate()
    return seen


@pytest.mark.parametrize("seed", range(60))
def test_skipping_heartbeats_changes_no_event(seed):
    assert events(seed, skipping=True) == events(seed, skipping=False)
