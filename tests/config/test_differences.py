from pathlib import Path

import pytest

from capsched import load_config
from capsched.config.differences import differences

CONF = Path(__file__).parents[2] / "conf"


def test_the_same_queues_in_two_formats_do_not_differ():
    configs = map(load_config, (CONF / "capacity-scheduler.xml", CONF / "queues.yaml"))
    assert differences(*configs) == []


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("root.dev.user-limit-factor", "1", "2.5"),
        ("root.dev.maximum-capacity", "50", "60"),
        ("root.dev.maximum-am-resource-percent", "0.2", "0.3"),
        ("root.dev.state", None, "stopped"),
        ("root.dev.user-settings.ann.weight", None, "0.5"),
        ("root.prod.etl.ordering-policy", "fair", "fifo"),
        ("per-node-heartbeat.maximum-offswitch-assignments", "1", "20"),
        ("resource-calculator", "dominant", "default"),
    ],
)
def test_a_difference_reads_as_the_setting_that_made_it(key, old, new):
    before, after = (load_config(CONF / "queues.yaml", overrides=o) for o in ({}, {key: new}))
    assert differences(before, after) == [(key, old, new)]


def test_a_new_queue_and_preemption_are_one_line_each():
    old = load_config({"queues": {"a": {"capacity": "1w"}}})
    queues = {name: {"capacity": "1w"} for name in "ab"}
    new = load_config({"queues": queues, "preemption": {"policy": "reclaim"}})
    assert differences(old, new) == [
        ("root.queues", "a", "a,b"),
        ("preemption", None, "reclaim"),
        ("root.b", None, "capacity 1w"),
    ]
