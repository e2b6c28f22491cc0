import pytest

from capsched import load_config
from capsched.simulation import Node, Workload
from capsched.simulation.experiments.kinds import kinds, with_counts
from capsched.simulation.experiments.workers import here
from capsched.simulation.goals import parse_goal
from capsched.simulation.tuning.budget import Effort
from capsched.simulation.tuning.sizing import size
from capsched.simulation.workload import AddNode, RemoveNode
from tests.simulation.scenario import ONE_QUEUE, SLOT, TWO_QUEUES, job, tasks
from tests.tuning import sweep


def cluster(count, name="n", resource=SLOT * 2):
    return tuple(Node(f"{name}-{n + 1}", resource) for n in range(count))


def sized(nodes, timeline, goal, queues=ONE_QUEUE, **effort):
    pool = here(Workload(nodes, timeline))
    return size(load_config(queues), [parse_goal(goal)], pool, None, Effort(**effort))


@pytest.mark.parametrize("seed", range(4))
def test_it_equals_a_sweep(seed):
    config, workload, goal = sweep.small_case(seed)
    answer = size(config, [parse_goal(goal)], here(workload), None, Effort())
    assert sum(answer.nodes.values()) == sweep.fewest_nodes(config, workload, goal)
    assert answer.is_exhaustive


@pytest.mark.parametrize("today", [1, 7, 200])
def test_the_answer_does_not_depend_on_todays_size(today):
    answer = sized(cluster(today), [job("sweep", tasks(25, 60))], "all:longest-turnaround<=2m")
    assert (answer.met, answer.nodes, answer.today) == (True, {"n": 7}, {"n": today})
    assert [point.met for point in answer.curve] == [point.total >= 7 for point in answer.curve]


def test_a_large_cluster_takes_few_runs():
    answer = sized(cluster(20), [job("sweep", tasks(300, 60))], "all:p95-turnaround<=1m", runs=45)
    assert (answer.nodes, answer.is_exhaustive, answer.stopped) == ({"n": 150}, False, None)


def test_a_gang_is_not_given_up_because_the_first_doublings_change_nothing():
    gang = job("gang", tasks(100, 60), min_member=100)
    assert sized(cluster(1), [gang], "all:longest-wait<=1m", runs=30).nodes == {"n": 50}


def test_it_says_which_limit_makes_more_nodes_useless():
    queues = {"queues": {"a": {"capacity": 100, "max-parallel-apps": 1}}}
    timeline = [job(name, tasks(1, 3600), am=SLOT) for name in "xyz"]
    answer = sized(cluster(2), timeline, "all:longest-wait<=10m", queues)
    assert (answer.met, answer.stopped) == (False, None)
    assert [bind.code for bind in answer.binds] == ["max-parallel-apps"]


def test_nodes_are_not_saved_by_starving_work_that_has_no_goal():
    timeline = job("small", tasks(1, 60)), job("gang", tasks(6, 60), queue="b", min_member=6, at=99)
    assert sized(cluster(8), timeline, "root.a:p95-wait<=1m", TWO_QUEUES).nodes == {"n": 3}


def test_kinds_go_by_the_workloads_names_or_else_by_size():
    hosts = [Node(f"ip-10-0-{n}", SLOT * (1 + n % 2), labels={"host": str(n)}) for n in (4, 7, 8)]
    found = kinds(Workload((*cluster(2, "a"), *cluster(1, "b"), *hosts), []))
    counts = {kind: len(nodes) for kind, nodes in found.items()}
    assert counts == {"a": 2, "b": 1, "ip-10-0-4": 2, "ip-10-0-7": 1}


def test_events_go_with_their_node_and_new_nodes_take_no_name_that_is_in_use():
    workload = Workload(cluster(2), [RemoveNode(5, "n-2"), AddNode(9, Node("n-3", SLOT))])
    assert len(with_counts(workload, {"n": 1}).timeline) == 1
    assert [node.name for node in with_counts(workload, {"n": 3}).nodes] == ["n-1", "n-2", "n-4"]
