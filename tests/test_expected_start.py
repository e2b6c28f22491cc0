"""When a waiting application is expected to start."""

import pytest

from tests.builders import HALVES, cluster, finish, gib, job, only, record, running


def test_those_in_line_start_one_after_the_other():
    scheduler = cluster(only(), 1)
    apps = [running(scheduler, 1, estimate=seconds) for seconds in (100, 50, 20)]
    assert [app.expected_start for app in apps] == [None, 100, 150]


def test_what_fits_is_expected_now():
    scheduler = cluster(only(), 1)
    scheduler.advance(7)
    assert job(scheduler, 1).expected_start == 7


def test_asking_changes_nothing_and_tells_no_subscriber():
    scheduler = cluster(only(), 1)
    running(scheduler, 1, estimate=100)
    waiting, events = running(scheduler, 1), record(scheduler)
    assert waiting.expected_start == 100
    assert (events, scheduler.now, waiting.running) == ([], 0, 0)


def test_it_follows_an_arrival_that_goes_first_and_a_new_node():
    scheduler = cluster(only(), 1, max_application_priority=1)
    running(scheduler, 1, estimate=100)
    waiting = running(scheduler, 1)
    assert waiting.expected_start == 100
    job(scheduler, 1, priority=1, estimate=30)
    assert waiting.expected_start == 130
    scheduler.add_node("n2", gib(1))
    assert waiting.expected_start == 30


@pytest.mark.parametrize(("now", "expected"), [(99, 100), (150, 300)])
def test_a_task_past_its_estimate_is_expected_to_run_as_long_again(now, expected):
    scheduler = cluster(only(), 1)
    running(scheduler, 1, estimate=100)
    waiting = running(scheduler, 1)
    scheduler.advance(now)
    assert waiting.expected_start == expected


@pytest.mark.parametrize(("user", "run_time"), [("ann", 20), ("stranger", 45)])
def test_without_an_estimate_the_last_two_of_its_user_or_else_its_queue_count(user, run_time):
    scheduler = cluster(only(), 1)
    for who, seconds in [("ann", 500), ("ann", 10), ("ann", 30), ("bob", 60)]:
        finish(scheduler, running(scheduler, 1, user=who), at=scheduler.now + seconds)
    running(scheduler, 1, user=user)
    assert running(scheduler, 1).expected_start == scheduler.now + run_time


def test_with_nothing_to_go_by_a_task_is_expected_to_run_for_an_hour():
    scheduler = cluster(only(), 1)
    running(scheduler, 1)
    assert running(scheduler, 1).expected_start == 3600


def test_an_am_is_expected_to_end_with_its_last_task():
    scheduler = cluster(only(), 10)
    running(scheduler, 1, am=gib(1), estimate=100)
    waiting = running(scheduler, 1, am=gib(1))
    assert (waiting.reason.code, waiting.expected_start) == ("queue-am-limit", 100)


def test_it_counts_on_preemption():
    scheduler = cluster(HALVES, 4, preemption={"policy": "reclaim"})
    running(scheduler, 4, queue="b")
    assert running(scheduler, 1).expected_start == 15


def test_there_is_none_where_no_ending_would_help():
    scheduler = cluster(only(), 4)
    too_large = running(scheduler, 5, min_member=5)
    running(scheduler, 0, am=gib(4))
    behind_an_idle_am = running(scheduler, 1)
    assert (too_large.expected_start, behind_an_idle_am.expected_start) == (None, None)
