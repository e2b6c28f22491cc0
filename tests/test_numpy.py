"""Numbers that come out of an array or a data frame count as Python's own."""

import numpy as np
import pytest

from capsched import CapacityScheduler, InvalidCall, Resource, load_config


@pytest.mark.parametrize("number", [np.int64, np.int32, np.uint16])
def test_numpy_integers_are_amounts_counts_and_times(number):
    size = Resource(memory=number(1024), vcores=number(1))
    assert size == Resource(memory="1Gi", vcores=1)
    assert size * number(100) == number(100) * size == Resource(memory="100Gi", vcores=100)
    queues = {"max-application-priority": number(5), "queues": {"a": {"capacity": number(100)}}}
    scheduler = CapacityScheduler(load_config(queues))
    scheduler.add_node("n1", size * 8)
    app = scheduler.submit_application(user="alice", queue="a", priority=number(2))
    request = app.request(size, count=number(3))
    assert [(type(n), n) for n in (app.priority, request.pending)] == [(int, 2), (int, 3)]
    scheduler.advance(number(5))
    assert (type(scheduler.now), len(scheduler.schedule())) == (float, 3)


def test_a_numpy_float_is_an_amount_but_no_count_and_a_truth_value_is_neither():
    assert Resource(vcores=np.float32(0.1)) == Resource(vcores="100m")
    scheduler = CapacityScheduler(load_config({"queues": {"default": {"capacity": 100}}}))
    for wrong in (np.float64(2), np.True_):
        with pytest.raises(InvalidCall, match="whole number"):
            scheduler.submit_application(user="alice", priority=wrong)
    with pytest.raises(InvalidCall, match="not an amount"):
        Resource(vcores=np.True_)
