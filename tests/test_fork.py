"""A fork decides as its original would, and shares no state with it."""

import copy
import pickle

import pytest

from capsched import CapacityScheduler, InvalidCall
from tests.builders import (
    HALVES,
    cluster,
    finish,
    gib,
    job,
    only,
    record,
    run_until,
    running,
    settle,
    with_nodes,
)


def course(scheduler, until):
    events = record(scheduler)
    run_until(scheduler, until)
    return [(e.time, e.kind, e.application.name, e.container and e.container.id) for e in events]


@pytest.mark.parametrize("fork", [CapacityScheduler.fork, copy.deepcopy])
def test_a_fork_in_the_middle_of_a_grace_period_goes_on_as_the_original(fork):
    scheduler = cluster(HALVES, 4, 4, preemption={"policy": "reclaim"})
    running(scheduler, 8, queue="b", name="borrower", lifetime=40)
    running(scheduler, 3, min_member=3, name="claimant")
    running(scheduler, 4, min_member=4, name="behind")
    run_until(scheduler, 5)
    played = course(fork(scheduler), 60)
    assert {"preempted", "killed", "allocated"} <= {kind for _, kind, _, _ in played}
    assert played == course(scheduler, 60)


def test_what_is_tried_on_a_fork_leaves_the_original_and_its_subscribers_alone():
    scheduler = cluster(only(), 2)
    app, events = running(scheduler, 4, name="etl"), record(scheduler)
    fork = scheduler.fork()
    fork.add_node("n2", gib(2))
    settle(fork)
    assert (fork.application("etl").running, app.running) == (4, 2)
    assert (events, len(scheduler.nodes()), settle(scheduler)) == ([], 1, [])


def test_a_fork_has_the_reservations_run_times_and_past_use():
    scheduler = cluster(only(ordering_policy="fair-share"), 4, backfill=True)
    finish(scheduler, running(scheduler, 1), at=70)
    running(scheduler, 2)
    running(scheduler, 4, min_member=4, name="wide")
    fork = scheduler.fork()
    (reservation,) = fork.reservations()
    assert (reservation.application, reservation.expected_start) == (fork.application("wide"), 140)
    assert fork.past_use("a") == scheduler.past_use("a") != {}


def test_a_fork_refuses_the_originals_handles():
    scheduler = cluster(only(), 2)
    app, fork = running(scheduler, 1), scheduler.fork()
    with pytest.raises(InvalidCall, match="not an application of this scheduler"):
        fork.kill_application(app)
    with pytest.raises(InvalidCall, match="not running under this scheduler"):
        fork.release(app.containers[0])


def test_a_fork_refuses_the_originals_request():
    scheduler = cluster(only(), 2)
    app, fork = job(scheduler, 2), scheduler.fork()
    with pytest.raises(InvalidCall):
        fork.recover_container(fork.applications[0], "n1", gib(1), request=app.requests[0])
    assert app.pending == 2


def test_handles_that_are_copied_after_their_scheduler_are_the_forks():
    scheduler = cluster(only(), 2)
    fork, app = copy.deepcopy((scheduler, running(scheduler, 1)))
    assert fork.applications == [app] != scheduler.applications


def test_a_callers_policy_and_filter_serve_the_fork_too():
    queues = {"queues": only(ordering_policy="mine")}
    scheduler = CapacityScheduler(queues, ordering_policies={"mine": lambda app: app.pending})
    job(with_nodes(scheduler, 1, 1), 3)
    job(scheduler, name="small").request(gib(1), node_filter=lambda node: node == "n2")
    first = settle(scheduler.fork())[0]
    assert (first.application.name, first.node) == ("small", "n2")


@pytest.mark.parametrize("attempt", [copy.copy, pickle.dumps])
def test_other_copies_are_refused(attempt):
    with pytest.raises(TypeError, match="use fork"):
        attempt(cluster(only()))
