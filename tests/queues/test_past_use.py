"""Reading and seeding what fair-share remembers."""

import math

import pytest

from capsched import InvalidCall, Resource
from tests.builders import GPU, HALVES, cluster, finish, job, only, running, settle

HOUR = 3600
FAIR_SHARE = only(ordering_policy="fair-share", usage_half_life="1h")


def test_use_adds_up_while_it_runs_and_halves_with_each_half_life():
    scheduler = cluster(FAIR_SHARE, 4)
    finish(scheduler, running(scheduler, 2), at=HOUR)
    seconds = HOUR / (2 * math.log(2))
    expected = {"memory": 2048 * seconds, "vcores": 2 * seconds}
    assert scheduler.past_use("a") == {"alice": pytest.approx(expected)}
    scheduler.advance(3 * HOUR)
    assert scheduler.past_use("a")["alice"]["vcores"] == pytest.approx(2 * seconds / 4)


def test_a_parent_counts_by_child():
    scheduler = cluster(HALVES, 4, root={"ordering-policy": "fair-share"})
    running(scheduler, 3), running(scheduler, 1, queue="b")
    scheduler.advance(100)
    use = scheduler.past_use("root")
    assert use["a"]["memory"] == pytest.approx(3 * use["b"]["memory"])


def test_a_reload_keeps_it():
    scheduler = cluster(FAIR_SHARE, 4)
    finish(scheduler, running(scheduler, 2), at=HOUR)
    before = scheduler.past_use("a")
    scheduler.reinitialize({"queues": only(ordering_policy="fair-share", usage_half_life="1d")})
    assert scheduler.past_use("a") == before


def test_seeded_use_orders_those_who_already_wait():
    scheduler = cluster(FAIR_SHARE, 1)
    alice, bob = job(scheduler, 1), job(scheduler, 1, user="bob")
    scheduler.set_past_use("a", {"alice": {"memory": 1000}})
    settle(scheduler)
    assert (alice.running, bob.running) == (0, 1)


def test_it_survives_a_restart_in_every_resource():
    size = Resource({GPU: 2}, memory="2Gi", vcores=3)
    old, new = (cluster(FAIR_SHARE, size, resource_calculator="dominant") for _ in range(2))
    finish(old, running(old, 1, size), at=100)
    new.set_past_use("a", old.past_use("a"))
    assert new.past_use("a") == {"alice": pytest.approx(old.past_use("a")["alice"])}


def test_a_child_is_seeded_by_its_name_and_not_by_its_path():
    scheduler = cluster(HALVES, root={"ordering-policy": "fair-share"})
    with pytest.raises(InvalidCall, match="without its path"):
        scheduler.set_past_use("root", {"root.a": {"memory": 5}})


@pytest.mark.parametrize("bad", [3, {"memory": -1}, {"memory": "much"}, {"memory": math.nan}])
def test_one_bad_entry_changes_nothing(bad):
    scheduler = cluster(FAIR_SHARE, 4)
    with pytest.raises(InvalidCall):
        scheduler.set_past_use("a", {"alice": {"memory": 1}, "bob": bad})
    assert scheduler.past_use("a") == {}


def test_a_queue_with_another_policy_says_that_it_counts_none():
    with pytest.raises(InvalidCall, match="its ordering-policy is not fair-share"):
        cluster(only()).past_use("a")
