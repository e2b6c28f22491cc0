"""Short ways to set up a scenario through the public API."""

import pytest

from capsched import CapacityScheduler, Resource, SubmissionRejected
from capsched.config import from_manifests

GPU = "nvidia.com/gpu"
HALVES = {name: {"capacity": 50, "user-limit-factor": 2} for name in "ab"}


def gib(count):
    return Resource(memory=count * 1024, vcores=1)


def gpus(count):
    return Resource({GPU: count})


def only(**settings):
    """One queue, `a`, that has the whole cluster."""
    return {"a": {"capacity": 100, **settings}}


def cluster(queues, *nodes, **settings):
    """Queue YAML, and nodes n1, n2 and so on. A bare number is a node of that many GiB."""
    return with_nodes(CapacityScheduler({"queues": queues, **settings}), *nodes)


def volcano(specs, *nodes):
    """Volcano Queues by name, and nodes n1, n2 and so on with this many GPUs."""
    head = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
    manifests = [{**head, "metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]
    return with_nodes(CapacityScheduler(from_manifests(manifests)), *map(gpus, nodes))


def with_nodes(scheduler, *nodes):
    for number, node in enumerate(nodes, 1):
        size = node if isinstance(node, Resource) else Resource(memory=node * 1024, vcores=node)
        scheduler.add_node(f"n{number}", size)
    return scheduler


def job(scheduler, count=0, size=None, *, queue="a", user="alice", estimate=None, **submission):
    """An application that asks for `count` containers, of 1 GiB unless `size` says otherwise."""
    app = scheduler.submit_application(user=user, queue=queue, **submission)
    if count:
        app.request(gib(1) if size is None else size, count, estimate=estimate)
    return app


def running(scheduler, count, size=None, **submission):
    """A `job` that has been given its turn."""
    app = job(scheduler, count, size, **submission)
    settle(scheduler)
    return app


def settle(scheduler):
    started = scheduler.schedule()
    scheduler.validate()
    return started


def run_until(scheduler, end):
    """Meet each deadline up to `end`, and return the containers that this ended."""
    ended = []
    settle(scheduler)
    while scheduler.now < end:
        deadline = scheduler.next_deadline
        ended += scheduler.advance(end if deadline is None else min(deadline, end))
        settle(scheduler)
    return ended


def finish(scheduler, app, at):
    """Its tasks are done at that time. Returns the containers that then start."""
    run_until(scheduler, at)
    for container in app.containers:
        if not container.is_am:
            scheduler.release(container)
    scheduler.finish_application(app)
    return settle(scheduler)


def record(scheduler):
    """A list that grows by each event from now on."""
    events = []
    scheduler.subscribe(events.append)
    return events


def kinds(events):
    return [event.kind for event in events]


def refusal(call, *arguments, **named):
    """The reason for which the call is rejected."""
    with pytest.raises(SubmissionRejected) as caught:
        call(*arguments, **named)
    return caught.value.reason
