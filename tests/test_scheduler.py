"""The public API: life cycle, recovery, events and calls that are refused."""

import copy
import math
import pickle
from pathlib import Path

import pytest

import capsched
from capsched import CapacityScheduler, InputError, InvalidCall, Resource
from tests.builders import (
    HALVES,
    cluster,
    gib,
    job,
    kinds,
    only,
    record,
    refusal,
    running,
    settle,
)

CONF = Path(__file__).parents[1] / "conf"


def test_the_first_example():
    scheduler = CapacityScheduler.from_file(CONF / "capacity-scheduler.xml")
    scheduler.add_node("n1", Resource(memory="64Gi", vcores=16))
    app = scheduler.submit_application(user="alice", queue="default", am=gib(2))
    app.request(gib(4), count=10)

    am, *tasks = scheduler.schedule()
    assert (am.is_am, am.resource) == (True, gib(2))
    assert (tasks[-1].node, tasks[-1].resource) == ("n1", gib(4))
    # Above capacity, the limit is the dominant share in use (11 of 16 cores, so 44 GiB) + 1 GiB.
    assert (app.running, app.headroom.memory) == (10, (45 - 42) * 1024)
    scheduler.release(tasks[-1])
    scheduler.finish_application(app)
    scheduler.validate()
    assert scheduler.node("n1").used == Resource()


def test_every_public_name_exists_and_only_one_is_camel_case():
    assert all(getattr(capsched, name) for name in capsched.__all__)
    assert [name for name in dir(CapacityScheduler) if name != name.lower()] == [
        "submitApplication"
    ]
    assert CapacityScheduler.submitApplication is CapacityScheduler.submit_application


# Life cycle


def test_an_application_from_submission_to_its_end():
    scheduler = cluster(only(), 8)
    scheduler.advance(10)
    app = job(scheduler, 2, am=gib(2), name="etl")
    assert (app.state, app.queue, app.demand.memory) == ("waiting", "root.a", 4096)
    assert scheduler.application("etl") is app

    scheduler.advance(20)
    settle(scheduler)
    assert (app.state, app.running, app.pending, app.reason) == ("running", 2, 0, None)

    scheduler.advance(30)
    scheduler.finish_application(app)
    assert (app.state, app.submitted, app.started, app.finished) == ("finished", 10, 20, 30)
    assert (app.containers, app.used, scheduler.applications) == ([], Resource(), [])


def test_handles_of_one_container_are_equal_and_so_is_a_copy():
    scheduler = cluster(only(), 1)
    app = job(scheduler, 1)
    (container,) = scheduler.schedule()
    assert {container, copy.copy(container), *app.containers} == {container}
    assert copy.deepcopy([app, container.request, scheduler.node("n1")]) == [
        app,
        container.request,
        scheduler.node("n1"),
    ]


def test_live_state_is_not_pickled():
    scheduler = cluster(only(), 1)
    app = job(scheduler, 2)
    for live in [scheduler, app, *app.requests, *scheduler.schedule()]:
        with pytest.raises(TypeError, match=r"cannot be (copied or )?pickled"):
            pickle.dumps(live)


def test_a_request_is_rounded_up_to_the_minimum_allocation():
    app = running(cluster(only(), 8), 1, Resource(memory=1500, vcores=1))
    assert app.containers[0].resource == gib(2)


def test_a_request_can_be_cut_cancelled_and_raised_again():
    scheduler = cluster(only(), 8)
    request = job(scheduler).request(gib(1), 5)
    request.update(2)
    assert [container.request for container in settle(scheduler)] == [request, request]
    request.update(3)
    request.update(0)
    assert settle(scheduler) == []
    request.update(1)
    assert len(settle(scheduler)) == 1


def test_the_lower_priority_number_is_served_first():
    scheduler = cluster(only(), 2)
    app = job(scheduler)
    reduces, maps = app.request(gib(1), 2, priority=20), app.request(gib(1), 2, priority=10)
    settle(scheduler)
    assert (maps.pending, reduces.pending) == (0, 2)


def test_killing_an_application_makes_room_for_the_next():
    scheduler = cluster(only(), 4)
    first, second = running(scheduler, 4), job(scheduler, 4)
    scheduler.kill_application(first)
    settle(scheduler)
    assert (first.state, second.running) == ("killed", 4)


@pytest.mark.parametrize(("keep", "left"), [(False, 0), (True, 2)])
def test_a_retry_asks_for_the_am_again_and_drops_the_requests(keep, left):
    scheduler = cluster(only(), 3)
    app = running(scheduler, 5, am=gib(1))
    (request,) = app.requests
    scheduler.retry_application(app, keep_containers=keep)
    assert [container.is_am for container in settle(scheduler)] == [True]
    assert (app.running, app.pending) == (left, 0)
    with pytest.raises(InvalidCall, match="retried"):
        request.update(1)


def test_a_move_takes_containers_and_requests_along():
    scheduler = cluster(HALVES, 4)
    app = running(scheduler, 6)
    scheduler.move_application(app, "b")
    scheduler.validate()
    source, target = scheduler.queue("a"), scheduler.queue("b")
    assert (source.used, source.pending, source.applications) == (Resource(), Resource(), 0)
    assert (app.queue, target.used.memory, target.pending.memory) == ("root.b", 4096, 2048)


def test_a_refused_move_leaves_the_application_where_it_was():
    scheduler = cluster({**HALVES, "b": {"capacity": 50, "state": "stopped"}}, 4)
    app = running(scheduler, 1)
    before = scheduler.queues()
    assert refusal(scheduler.move_application, app, "b").code == "queue-stopped"
    assert (app.queue, scheduler.queues()) == ("root.a", before)


def test_a_lost_node_takes_its_containers_and_they_are_not_asked_for_again():
    scheduler = cluster(only(), 2, 2)
    app = running(scheduler, 4)
    there = scheduler.node("n2").containers
    assert tuple(scheduler.remove_node("n2")) == there
    assert (app.running, app.pending, there[0].running) == (2, 0, False)
    assert scheduler.queue("a").capacity.memory == 2048


def test_a_node_that_shrinks_keeps_its_containers_and_takes_more_once_they_fit():
    scheduler = cluster(only(), 4)
    app = running(scheduler, 5)
    scheduler.resize_node("n1", gib(2))
    for container in app.containers[:2]:
        scheduler.release(container)
        assert settle(scheduler) == []
    scheduler.release(app.containers[0])
    assert len(settle(scheduler)) == 1


def test_a_closed_node_counts_towards_capacity_but_takes_nothing():
    scheduler = cluster(only(), 2, 2)
    scheduler.set_node_schedulable("n1", False)
    app = running(scheduler, 4)
    assert {container.node for container in app.containers} == {"n2"}
    assert (scheduler.node_update("n1"), scheduler.queue("a").capacity.memory) == ([], 4096)
    scheduler.set_node_schedulable("n1", True)
    assert len(settle(scheduler)) == 2


# Recovery


def test_a_new_scheduler_takes_over_where_the_old_one_stopped():
    old, new = cluster(HALVES, 4, 4), cluster(HALVES, 4, 4)
    app = running(old, 10, am=gib(2))
    again = new.recover_application(user=app.user, queue=app.queue, am=app.am, name=app.name)
    request = again.request(gib(1), app.running + app.pending)
    for was in app.containers:
        answers = None if was.is_am else request
        new.recover_container(again, was.node, was.resource, is_am=was.is_am, request=answers)
    assert settle(new) == []
    assert (again.running, again.pending) == (6, 4)
    assert new.queues() == old.queues()


def test_recovery_passes_limits_that_a_submission_would_not():
    scheduler = cluster(only(state="stopped", maximum_applications=0), 16)
    app = scheduler.recover_application(user="alice", queue="a")
    assert scheduler.recover_container(app, "n1", gib(12)).resource == gib(12)
    assert scheduler.queue("a").state == "draining"
    scheduler.validate()


def test_a_recovered_container_is_expected_to_end_by_its_age():
    scheduler = cluster(only(), 4)
    old = scheduler.recover_application(user="alice", queue="a")
    request = old.request(gib(4), estimate=600)
    assert scheduler.recover_container(old, "n1", gib(4), request=request, age=500).started == -500
    first, second = (scheduler.submit_application(user="bob", queue="a") for _ in range(2))
    for app in (second, first):
        app.request(gib(4))
    assert scheduler.line("a") == [first, second]
    assert first.expected_start == 100


def test_recovery_needs_the_queue():
    recover = cluster(only(), 4).recover_application
    assert refusal(recover, user="alice", queue="gone").code == "unknown-queue"


# Events


def test_events_tell_an_applications_story_in_order():
    scheduler = cluster(HALVES, 1, 1)
    events = record(scheduler)
    app = running(scheduler, 2)
    scheduler.advance(5)
    scheduler.move_application(app, "b")
    scheduler.remove_node("n2")
    scheduler.finish_application(app)
    assert [(e.time, e.kind, e.queue, e.node) for e in events if e.kind != "activated"] == [
        (0, "submitted", "root.a", None),
        (0, "allocated", "root.a", "n1"),
        (0, "allocated", "root.a", "n2"),
        (5, "moved", "root.b", None),
        (5, "lost", "root.b", "n2"),
        (5, "released", "root.b", "n1"),
        (5, "finished", "root.b", None),
    ]
    assert all(event.application is app for event in events)


def test_a_subscriber_sees_the_finished_call_and_may_call_back():
    scheduler = cluster(only(), 2)
    app, seen = job(scheduler, 2), []

    def give_back(event):
        if event.kind == "allocated":
            seen.append(app.running)
            scheduler.release(event.container)

    scheduler.subscribe(give_back)
    events = record(scheduler)
    settle(scheduler)
    assert seen == [2, 1]
    assert kinds(events) == ["allocated", "allocated", "released", "released"]


def test_a_failing_subscriber_is_logged_and_disturbs_nobody(caplog):
    scheduler = cluster(only(), 2)
    scheduler.subscribe(lambda event: 1 / 0)
    events = record(scheduler)
    assert running(scheduler, 1).running == 1
    assert kinds(events) == ["submitted", "activated", "allocated"]
    assert "ZeroDivisionError" in caplog.text


def test_nothing_arrives_after_unsubscribing():
    scheduler, events = cluster(only(), 2), []
    scheduler.subscribe(events.append)()
    running(scheduler, 1)
    assert events == []


# Refused calls

BAD_CALLS = {
    "there is a node n1 already": lambda s, app: s.add_node("n1", gib(1)),
    "resource must be like": lambda s, app: s.add_node("n2", "4Gi"),
    "there is no node n9": lambda s, app: s.node_update("n9"),
    "there is no partition gpu": lambda s, app: s.queues("gpu"),
    "there is no application other": lambda s, app: s.application("other"),
    "not the path or the unique name": lambda s, app: s.queue("b"),
    "user must be a name": lambda s, app: job(s, user=""),
    "groups must be a list": lambda s, app: job(s, groups="staff"),
    "min_member must be a whole number": lambda s, app: job(s, min_member=-1),
    "lifetime must be a number": lambda s, app: job(s, lifetime=math.nan),
    "takes no am": lambda s, app: job(s, am=gib(1), unmanaged_am=True),
    "count must be a whole number": lambda s, app: app.request(gib(1), 1.5),
    "nodes must be a list": lambda s, app: app.request(gib(1), nodes="n1"),
    "needs nodes or racks": lambda s, app: app.request(gib(1), relax_locality=False),
    "must be a function": lambda s, app: app.request(gib(1), node_filter=["n1"]),
    "not waiting for an AM": lambda s, app: s.recover_container(app, "n1", gib(1), is_am=True),
    "is not a container": lambda s, app: s.release(app),
    "now must be at least 0": lambda s, app: s.advance(-1),
    "not running under this": lambda s, app: cluster(only(), 4).release(app.containers[0]),
    "of this scheduler": lambda s, app: cluster(only(), 4).kill_application(app),
}


@pytest.mark.parametrize("words", BAD_CALLS)
def test_a_bad_call_says_why_and_changes_nothing(words):
    scheduler = cluster(only(), 4)
    app = running(scheduler, 6)
    before, events = (scheduler.queues(), scheduler.nodes()), record(scheduler)
    with pytest.raises(InvalidCall, match=words):
        BAD_CALLS[words](scheduler, app)
    assert (scheduler.queues(), scheduler.nodes()) == before
    assert (settle(scheduler), events) == ([], [])


def test_what_has_ended_cannot_be_used_again():
    scheduler = cluster(only(), 4)
    app = running(scheduler, 1)
    (container,) = app.containers
    scheduler.finish_application(app)
    with pytest.raises(InvalidCall, match="not running"):
        scheduler.release(container)
    with pytest.raises(InvalidCall, match="has ended"):
        scheduler.finish_application(app)
    with pytest.raises(InvalidCall, match="has ended"):
        app.request(gib(1))


@pytest.mark.parametrize(
    "queues",
    [
        {"a": {"capacity": 10}, "b": {"capacity": 80}},
        {"a": {"capacity": 10}, "c": {"capacity": 90}},
        {"a": {"capacity": 10}, "b": {"capacity": 90, "ordering-policy": "mine"}},
    ],
    ids=["bad sum", "drops a busy queue", "unknown policy"],
)
def test_a_refused_reload_keeps_all_of_the_old_configuration(queues):
    scheduler = cluster(HALVES, 10)
    running(scheduler, 2, queue="b")
    config, before, events = scheduler.config, scheduler.queues(), record(scheduler)
    with pytest.raises(InputError):
        scheduler.reinitialize({"queues": queues})
    assert scheduler.config is config
    assert (scheduler.queues(), settle(scheduler), events) == (before, [], [])


def test_killing_an_application_that_only_waits_lets_those_behind_it_start():
    scheduler = cluster(only(), 4)
    running(scheduler, 1, gib(3))
    large, small = running(scheduler, 1, gib(2)), running(scheduler, 1)
    scheduler.kill_application(large)
    assert settle(scheduler) == small.containers != []


def test_a_resource_that_the_calculator_ignores_is_warned_of_once(caplog):
    scheduler = cluster(only(), 4)
    for memory in ("1Gi", "2Gi"):
        running(scheduler, 1, Resource({"nvidia.com/gpu": 1}, memory=memory))
    assert caplog.messages == ["nvidia.com/gpu is not counted: set resource-calculator to dominant"]
