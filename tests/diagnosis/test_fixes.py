"""What explain says of gangs, priorities, partitions and kept room."""

import pytest

from capsched import load_config
from tests.builders import (
    GPU,
    HALVES,
    cluster,
    gib,
    gpus,
    job,
    only,
    run_until,
    running,
    settle,
    volcano,
)


def only_fix(scheduler, app, **options):
    (suggestion,) = scheduler.explain(app, **options).suggestions
    return suggestion


@pytest.mark.parametrize(
    ("in_use", "whole", "capability"), [(0, False, 6), (0, True, 10), (3, False, 9), (3, True, 13)]
)
def test_a_gang_gets_the_least_capability_that_fits_it(in_use, whole, capability):
    scheduler = volcano({"a": {"capability": {GPU: 4}}}, 8, 8, 8)
    running(scheduler, in_use, gpus(1))
    gang = running(scheduler, 10, gpus(1), min_member=6)
    (change,) = only_fix(scheduler, gang, whole=whole).changes
    assert change.value == f"[{GPU}={capability}]"


@pytest.mark.parametrize(
    ("by_priority", "most", "settings"),
    [
        (False, 9, ["by-priority"]),
        (True, 0, ["max-application-priority"]),
        (False, 0, ["by-priority", "max-application-priority"]),
    ],
)
def test_a_higher_priority_is_told_what_keeps_it_from_displacing(by_priority, most, settings):
    preemption = {"policy": "reclaim", "by-priority": by_priority}
    config = {"queues": only(), "preemption": preemption, "max-application-priority": most}
    scheduler = cluster(only(), 4, preemption=preemption, max_application_priority=most)
    running(scheduler, 4)
    urgent = running(scheduler, 1, priority=5)
    assert ("cut by max-application-priority 0" in str(scheduler.explain(urgent))) == (most == 0)
    fix = only_fix(scheduler, urgent)
    assert [change.setting.rpartition(".")[2] for change in fix.changes] == settings

    overrides = dict(change.override.split("=", 1) for change in fix.changes)
    scheduler.reinitialize(load_config(config, overrides=overrides))
    scheduler.set_priority(urgent, 5)
    run_until(scheduler, 60)
    assert urgent.running == 1


def test_a_queue_without_a_share_of_its_partition_is_given_one_at_each_level():
    scheduler = cluster(only(accessible_node_labels=["gpu"]), 4)
    scheduler.add_node("g1", gib(8), partition="gpu")
    app = job(scheduler)
    app.request(gib(1), partition="gpu")
    settle(scheduler)
    fix = only_fix(scheduler, app)
    assert fix.effect == "starts"
    assert [change.override for change in fix.changes] == [
        f"yarn.scheduler.capacity.{path}.accessible-node-labels.gpu.capacity=100"
        for path in ("root", "root.a")
    ]


def test_kept_room_is_named_with_its_owner_and_both_expected_starts():
    scheduler = cluster(only(), 4, backfill=True)
    running(scheduler, 2, estimate=600)
    running(scheduler, 4, min_member=4, estimate=300, name="wide")
    explanation = scheduler.explain(running(scheduler, 1, estimate=3600))
    assert "Room is kept for wide in root.a until it starts, expected in 10m." in str(explanation)
    assert "It is expected to start in 15m" in str(explanation)
    assert explanation.expected_start == 900


def test_it_says_when_there_is_no_expected_start():
    scheduler = cluster(only(), 4)
    explanation = scheduler.explain(running(scheduler, 5, min_member=5))
    assert explanation.expected_start is None
    assert "It has no expected start" in str(explanation)


def test_backfill_is_offered_to_what_would_end_before_a_reservation_starts():
    scheduler = cluster(only(), 4)
    running(scheduler, 2, estimate=600)
    running(scheduler, 4, min_member=4)
    fix = only_fix(scheduler, running(scheduler, 1, estimate=60))
    assert [change.override for change in fix.changes] == ["yarn.scheduler.capacity.backfill=true"]


def test_a_priority_that_is_not_cut_gives_an_earlier_turn():
    scheduler = cluster(only(), 4)
    running(scheduler, 8)
    fixes = scheduler.explain(running(scheduler, 1, priority=5)).suggestions
    found = [(fix.changes[0].override, fix.effect) for fix in fixes]
    assert ("yarn.cluster.max-application-priority=5", "starts-sooner") in found


@pytest.mark.parametrize("policy", ["fair-share", "smallest-first"])
def test_a_later_arrival_that_goes_first_is_named(policy):
    scheduler = cluster(only(ordering_policy=policy), 1)
    running(scheduler, 1)
    scheduler.advance(10)
    passed = running(scheduler, 1, estimate=1000)
    running(scheduler, 1, estimate=10, user="bob", name="later")
    assert f"later is ahead of it (ordering-policy {policy})" in str(scheduler.explain(passed))


def test_a_borrowers_minimum_run_time_is_named():
    settings = {"preemption": {"policy": "reclaim"}, "root": {"minimum-run-time": "10m"}}
    scheduler = cluster(HALVES, 8, **settings)
    running(scheduler, 8, queue="b")
    text = str(scheduler.explain(running(scheduler, 2)))
    assert "minimum-run-time of 10m" in text
    assert "preemption makes room for it within about 10m15s" in text
