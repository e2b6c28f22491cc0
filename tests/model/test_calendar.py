import math
import random
from itertools import islice

import pytest

from capsched.model.calendar import Calendar
from tests.builders import cluster, only, running


def tasks(count):
    return [each._allocation for each in running(cluster(only(), count), count).containers]


def first(calendar, count):
    return [(time, task) for time, _, task in islice(calendar.in_order(), count)]


@pytest.mark.parametrize("span", [1, 40, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_it_gives_what_sorting_all_that_run_would(seed, span):
    dice, waiting = random.Random(seed), tasks(1500)
    calendar, ends = Calendar(), {}
    for now in range(0, 300, 3):
        for _ in range(min(dice.choice([1, 2, 40]), len(waiting))):
            task = waiting.pop(dice.randrange(len(waiting)))
            ends[task] = float(now + dice.randint(0, span))
            calendar.add(task, ends[task])
        for task in dice.sample(list(ends), dice.randint(0, len(ends) // 4)):
            end = ends.pop(task)
            if dice.random() < 0.5:
                calendar.discard(task, end)
            task.running = False
        in_order = sorted(ends, key=lambda task: (ends[task], task.number))
        depth = dice.choice([0, 1, 5, 1000])
        assert first(calendar, depth) == [(ends[task], task) for task in in_order[:depth]]
        assert calendar.first_time() == min(ends.values(), default=math.inf)
        due = [task for task in in_order if ends[task] <= now - 30]
        assert list(iter(lambda now=now: calendar.take_due(now - 30.0), None)) == due
        ends = {task: end for task, end in ends.items() if task not in due}


def test_times_before_the_start_and_beyond_all_pages_keep_their_order():
    calendar, times = Calendar(), [-20.0, -0.5, 0.0, 1e15, 1e300]
    ends = list(zip(times, tasks(5), strict=True))
    for time, task in reversed(ends):
        calendar.add(task, time)
    assert first(calendar, 6) == ends


def test_the_order_outlasts_many_pages_that_were_emptied():
    calendar, times, others = Calendar(), [9000.0, 9100.0, 9200.0, 9300.0, 50.0], tasks(200)
    ends = [(time, others.pop()) for time in times]
    for time, task in ends:
        calendar.add(task, time)
    for number, task in enumerate(others):
        calendar.add(task, 10_000.0 + 100 * number)
        calendar.discard(task, 10_000.0 + 100 * number)
    assert first(calendar, 6) == [ends[-1], *ends[:-1]]
