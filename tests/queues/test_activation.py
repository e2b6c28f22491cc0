"""The AM limits and max-parallel-apps: which admitted applications may start."""

from tests.builders import HALVES, cluster, gib, job, only, settle


def codes(apps):
    return [None if app.activated else app.reason.code for app in apps]


def test_ams_get_a_tenth_of_the_queue_and_the_next_starts_when_one_ends():
    scheduler = cluster(only(), 64)  # up(6.4 GiB) = 7 GiB
    apps = [job(scheduler, am=gib(3), user=user) for user in ("alice", "bob", "carol")]
    assert codes(apps) == [None, None, "queue-am-limit"]
    assert apps[2].reason.message == (
        "root.a is at its AM limit: AMs use 6 GiB of 7 GiB, and this one needs 3 GiB"
    )
    scheduler.finish_application(apps[0])
    assert apps[2].activated


def test_the_first_application_is_exempt():
    scheduler = cluster(only(), 10)
    assert codes([job(scheduler, am=gib(4)) for _ in range(2)]) == [None, "queue-am-limit"]


def test_a_smaller_am_passes_one_that_is_blocked():
    scheduler = cluster(only(maximum_am_resource_percent=0.25), 16)
    apps = [job(scheduler, am=gib(size)) for size in (2, 3, 2)]
    assert codes(apps) == [None, "queue-am-limit", None]


def test_a_user_has_a_part_of_the_am_limit():
    # 32 GiB × 0.25 = 8 GiB for the queue, and × 0.5 = 4 GiB for a user
    scheduler = cluster(only(maximum_am_resource_percent=0.25, user_limit_factor=0.5), 32)
    apps = [job(scheduler, am=gib(2), user=user) for user in ("alice", "alice", "alice", "bob")]
    assert codes(apps) == [None, None, "user-am-limit", None]


def test_a_higher_priority_is_activated_first_even_in_a_fair_queue():
    scheduler = cluster(only(ordering_policy="fair"), 10, max_application_priority=5)
    first, low, high = (job(scheduler, am=gib(1), priority=priority) for priority in (0, 0, 5))
    scheduler.finish_application(first)
    assert codes([low, high]) == ["queue-am-limit", None]


def test_an_unmanaged_am_counts_but_no_am_does_not():
    scheduler = cluster(only(), 10)
    apps = [job(scheduler, unmanaged_am=unmanaged) for unmanaged in (True, True, False)]
    assert codes(apps) == [None, "queue-am-limit", None]
    assert settle(scheduler) == []


def test_an_application_waits_for_the_first_node():
    scheduler = cluster(only())
    app = job(scheduler, am=gib(1))
    assert "no nodes" in app.reason.message
    scheduler.add_node("n1", gib(4))
    assert [container.is_am for container in settle(scheduler)] == [True]


def test_applications_over_max_parallel_apps_resume_in_order():
    scheduler = cluster(only(max_parallel_apps=1), 10)
    first, *others = (job(scheduler, 1) for _ in range(3))
    assert len(settle(scheduler)) == 1
    assert codes(others) == ["max-parallel-apps"] * 2
    scheduler.finish_application(first)
    assert codes(others) == [None, "max-parallel-apps"]


def test_an_ancestors_max_parallel_apps_spans_its_leaves():
    scheduler = cluster({"p": {"capacity": 100, "max-parallel-apps": 1, "queues": HALVES}}, 10)
    first, second = job(scheduler, 1), job(scheduler, 1, queue="b")
    assert second.reason.code == "max-parallel-apps"
    assert second.reason.message.startswith("root.p ")
    scheduler.kill_application(first)
    assert second.activated


def test_a_users_max_parallel_apps_spans_queues_and_killing_a_waiter_frees_no_place():
    scheduler = cluster(HALVES, 10, user={"max-parallel-apps": 1})
    job(scheduler)
    scheduler.kill_application(job(scheduler))
    apps = [job(scheduler, 1, queue="b", user=user) for user in ("alice", "bob")]
    assert codes(apps) == ["max-parallel-apps", None]


def test_a_request_after_a_move_does_not_make_the_new_leaf_count_its_waiting_users():
    target = {"capacity": 50, "minimum-user-limit-percent": 25}
    queues = {"a": {"capacity": 50}, "b": target}
    scheduler = cluster(queues, 16, maximum_am_resource_percent=0.5)
    moved = job(scheduler, am=gib(5))
    scheduler.node_update("n1")
    job(scheduler, am=gib(1), queue="b", user="bob")
    scheduler.move_application(moved, "b")
    moved.request(gib(1))
    assert codes([moved]) == ["user-am-limit"]
    assert scheduler.queue("b").users["bob"].am_limit.memory == 4096  # half that if alice counted
