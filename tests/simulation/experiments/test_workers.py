"""A pool of processes, and a real Dask cluster on loopback."""

import os
import signal

import pytest
from distributed import LocalCluster

from capsched import InputError, load_config
from capsched.simulation import Workload
from capsched.simulation.experiments import workers
from capsched.simulation.experiments.trials import Trial
from capsched.simulation.goals import parse_goal
from capsched.simulation.tuning.budget import Effort
from capsched.simulation.tuning.space import Space
from capsched.simulation.tuning.tuner import tune
from tests.simulation.scenario import ONE_QUEUE, job, nodes, tasks

QUEUES = {"queues": {"a": {"capacity": 50}, "b": {"capacity": 50}}}
WORKLOAD = Workload(
    nodes(4, 4), [job("sweep", tasks(8, 600)), job("report", tasks(2, 60), queue="b", at=100)]
)


def tuned(pool, note_run=lambda *_: None):
    goals = [parse_goal("root.a:longest-turnaround<=11m")]
    return tune(Space(QUEUES, {}, WORKLOAD.nodes), goals, pool, 1, Effort(30, note_run=note_run))


@pytest.fixture(scope="module")
def expected():
    answer = tuned(workers.here(WORKLOAD))
    assert answer.met
    assert answer.changes
    return answer


def test_processes_give_the_same_answer(expected):
    with workers.processes(WORKLOAD, 3) as pool:
        assert tuned(pool) == expected


def test_dask_gives_the_same_answer_although_the_worker_with_the_workload_is_killed(expected):
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        (nanny,) = cluster.workers.values()
        first = nanny.pid

        def kill_in_a_batch(done, *_):
            if done == 2:
                os.kill(first, signal.SIGKILL)

        with workers.dask(WORKLOAD, cluster.scheduler_address) as pool:
            assert tuned(pool, kill_in_a_batch) == expected
        assert nanny.pid != first


def test_a_run_that_would_take_hours_ends_with_the_pool():
    endless = Workload(nodes(1), [job("many", tasks(10**9, 1))])
    with workers.processes(endless, 1) as pool:
        runs = pool.run([Trial(load_config(ONE_QUEUE))] * 5, time_left=lambda: 0.1)
        with pytest.raises(TimeoutError):
            next(runs)


def test_a_killed_process_is_an_error_without_a_traceback():
    class Fatal:
        def __reduce__(self):
            return os._exit, (1,)

    with pytest.raises(InputError, match="--jobs"), workers.processes(WORKLOAD, 1) as pool:
        list(pool.run([Trial(Fatal())]))
