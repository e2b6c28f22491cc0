"""What `check` says a queue or a user can count on, against runs in which all others are busy."""

import pytest

from capsched.diagnosis.portions import Portion
from tests.diagnosis import busy
from tests.diagnosis.busy import SLOT, as_tasks_end, if_none_ends, slots, told

ALL = 10**6
ROUNDING = 2  # slots: each queue may pass a limit by a container


def two(small=(), large=(), **more):
    free = {"user-limit-factor": -1}
    queues = {"small": {"capacity": 20, **free, **dict(small)}}
    return {"queues": queues | {"large": {"capacity": 80, **free, **dict(large)}}, **more}


def threats(settings, queue="root.small"):
    return {each.code: each for each in told(settings).threats() if queue in each.queues}


def judge(seed):
    for path, share, settled, floor, least in busy.comparisons(seed):
        assert abs(settled - share) <= ROUNDING, path
        assert least >= floor - ROUNDING, path
        if "preemption" not in busy.generated(seed):
            assert least <= floor + ROUNDING, path


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 6])
def test_generated_trees(seed):
    judge(seed)


def test_the_judge_sees_a_forgotten_dead_zone(monkeypatch):
    monkeypatch.setattr(Portion, "_kept", lambda self: (None, self.capacity))
    with pytest.raises(AssertionError):
        judge(17)


RECLAIM, PROPORTIONAL = ({"preemption": {"policy": name}} for name in ("reclaim", "proportional"))


@pytest.mark.parametrize(
    ("settings", "floor", "cause"),
    [
        (two(), 0, "no-preemption"),
        (two(large={"maximum-capacity": 90}), 10, "no-preemption"),
        (two(large={"maximum-capacity": 80}), 20, None),
        (two(small={"guarantee": {"memory": "5Gi"}}), 5, "no-preemption"),
        (two(**RECLAIM), 20, None),
        (two(large={"reclaimable": False}, **RECLAIM), 0, "not-preemptable"),
        (two(**PROPORTIONAL), 12, "dead-zone"),
        (two(preemption={"observe-only": True}), 0, "no-preemption"),
    ],
)
def test_what_a_small_queue_gets_after_a_large_one_came_first(settings, floor, cause):
    assert slots(told(settings).assurances["root.small"].if_none_ends) == pytest.approx(
        floor, abs=0.01
    )
    assert if_none_ends(settings, "root.small", [("root.large", ALL)]) in (floor, floor + 1)
    from_others = {code: each.by for code, each in threats(settings).items() if each.by}
    assert list(from_others) == ([cause] if cause else [])
    assert all("root.large" in by for by in from_others.values())


def test_capacities_that_add_up_to_too_much_shrink_alike():
    queues = {
        name: {"deserved": {"memory": size}} for name, size in [("small", "40Gi"), ("b", "85Gi")]
    }
    settings = {"queues": queues, "user-limit-factor": -1}
    assert "over-promised" in threats(settings)
    assert slots(told(settings).assurances["root.small"].as_tasks_end) == pytest.approx(
        40 / 125 * 100
    )


def test_hadoops_preemption_is_as_slow_as_it_is_said_to_be():
    settings = two(**PROPORTIONAL)
    assert (
        "2% of the cluster every 18s" in threats(settings, "root.large")["slow-preemption"].message
    )
    assert if_none_ends(settings, "root.large", [("root.small", ALL)], until=10 * 18) == 10 * 2


def test_a_resource_that_a_deserved_amount_leaves_out_cannot_be_reclaimed():
    queues = {"small": {"deserved": {"memory": "20Gi"}}, "large": {"deserved": {"gpu": 1}}}
    settings = {"queues": queues, "user-limit-factor": -1, **RECLAIM}
    assert "root.large" in threats(settings)["not-deserved"].by
    assert slots(told(settings).assurances["root.small"].if_none_ends) == 0
    assert if_none_ends(settings, "root.small", [("root.large", ALL)]) == 0


@pytest.mark.parametrize("rule", ["hadoop-3", "hadoop-2"])
@pytest.mark.parametrize(
    ("percent", "factor", "users"), [(100, 1, 1), (50, 1, 2), (25, 3, 4), (100, 0.5, 2)]
)
def test_so_many_users_get_their_part_and_one_more_does_not(percent, factor, users, rule):
    limits = {"minimum-user-limit-percent": percent, "user-limit-factor": factor}
    settings = two(large=limits) | {"user-limit-rule": rule}
    assured = told(settings).assurances["root.large"]
    assert (assured.users, slots(assured.each_user)) == (users, 80 / users)

    comers = [("root.large", f"u{n}") for n in range(users + 1)]
    held = as_tasks_end(settings, [("root.small", "u"), *comers[:-1]])
    assert min(held[each] for each in comers[:-1]) >= 80 / users - users * ROUNDING
    assert as_tasks_end(settings, [("root.small", "u"), *comers])[comers[-1]] == 0
    assert ("first-user" if users == 1 else "more-users") in threats(settings, "root.large")


def test_a_user_with_a_weight_has_a_figure_of_their_own():
    limits = {"minimum-user-limit-percent": 25, "user-settings": {"ann": {"weight": 2}}}
    settings = two(large=limits)
    assert slots(told(settings).assurances["root.large"].weighted_users["ann"]) == 40
    comers = [("root.small", "u"), *(("root.large", user) for user in ("bob", "cy", "ann"))]
    assert as_tasks_end(settings, comers)["root.large", "ann"] >= 40 - 3 * ROUNDING


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        ({"user-limit-factor": 1}, None),
        ({"user-limit-factor": 2}, "am-limit"),
        ({"user-limit-factor": 1, "max-parallel-apps": 3}, "parallel-apps"),
    ],
)
def test_one_users_backlog_can_keep_anothers_application_from_starting(limits, code):
    settings = two(large={"minimum-user-limit-percent": 25, **limits})
    scheduler = busy.idle(settings)
    busy.want(scheduler, "small", 20)
    am = SLOT
    backlog = [scheduler.submit_application(user="ann", queue="large", am=am) for _ in range(40)]
    late = scheduler.submit_application(user="bob", queue="large", am=am)
    started = scheduler.schedule()
    for app in backlog[:20]:
        scheduler.finish_application(app)
        started += scheduler.schedule()

    assert any(container.application == late for container in started) == (code is None)
    found = threats(settings, "root.large").keys() & {"am-limit", "parallel-apps"}
    assert found == {code} - {None}
