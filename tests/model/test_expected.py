import random
from itertools import islice

import pytest

from capsched.model.expected import ExpectedEnds
from tests.builders import cluster, job, only


def running_tasks(estimates):
    scheduler = cluster(only(), len(estimates))
    for estimate in estimates:
        job(scheduler, 1, estimate=estimate)
    return [container._allocation for container in scheduler.schedule()]


@pytest.mark.parametrize("seed", range(10))
def test_each_look_gives_the_running_tasks_in_the_order_of_their_ends(seed):
    dice = random.Random(seed)
    waiting = running_tasks([dice.randint(1, 60) for _ in range(300)])
    ends, running = ExpectedEnds([]), []
    for now in range(60):
        for _ in range(dice.randrange(min(10, len(waiting) + 1))):
            running.append(waiting.pop())
            ends.add(running[-1])
        for task in dice.sample(running, dice.randint(0, len(running) // 3)):
            running.remove(task)
            ends.remove(task)
            task.running = False
        depth = dice.choice([1, 3, 1000])
        seen = [task for _, _, task in islice(ends.soonest_first(float(now)), depth)]
        assert seen == sorted(running, key=lambda task: (task.expected_end, task.number))[:depth]
        assert all(task.expected_end > now for task in running)
        assert all(task.is_late == (task.ask.estimate <= now) for task in running)
