"""Queues that are created on demand, and removed when idle."""

from capsched import CapacityScheduler
from capsched.config import from_properties
from tests.builders import cluster, gib, job, record, refusal, run_until, with_nodes

REMOVAL = {"enable": True, "policies": ["queue-removal"]}


def creating(creation=(), **settings):
    parent = {"capacity": "1w", "auto-queue-creation-v2": {"enabled": True, **dict(creation)}}
    return cluster({"users": parent}, 16, **settings)


def paths(scheduler):
    return [queue.path for queue in scheduler.queues()][2:]


def test_created_leaves_share_their_parent_by_weight():
    scheduler = creating()
    job(scheduler, queue="root.users.alice")
    assert scheduler.queue("alice").capacity.memory == 16384
    job(scheduler, queue="root.users.bob")
    assert scheduler.queue("alice").capacity.memory == 8192


def test_a_created_leaf_follows_the_template():
    scheduler = creating({"leaf-template": {"max-parallel-apps": 1}})
    apps = [job(scheduler, 1, queue="root.users.alice") for _ in range(2)]
    assert [app.activated for app in apps] == [True, False]


def test_depth_and_number_are_limited():
    scheduler = creating({"max-queues": 1})
    assert refusal(job, scheduler, queue="root.users.x.y.z").code == "unknown-queue"
    job(scheduler, queue="root.users.x.y")
    assert "max-queues of 1" in refusal(job, scheduler, queue="root.users.w").message
    assert paths(scheduler) == ["root.users.x", "root.users.x.y"]


def test_a_refused_submission_leaves_no_queue_behind():
    scheduler = creating()
    job(scheduler, queue="root.users.alice")
    before, events = scheduler.queues(), record(scheduler)
    assert refusal(job, scheduler, queue="root.users.x.y", am=gib(9)).code == "maximum-allocation"
    assert (scheduler.queues(), events) == (before, [])


def test_an_idle_leaf_expires_and_then_its_parent():
    scheduler = creating(monitor=REMOVAL)
    events = record(scheduler)
    app = job(scheduler, queue="root.users.x.y")
    run_until(scheduler, 1000)
    scheduler.finish_application(app)
    run_until(scheduler, 2000)
    assert [(e.time, e.kind, e.queue) for e in events if e.application is None] == [
        (0, "queue-added", "root.users.x"),
        (0, "queue-added", "root.users.x.y"),
        (1300, "queue-removed", "root.users.x.y"),
        (1600, "queue-removed", "root.users.x"),
    ]


def test_a_new_application_starts_the_wait_for_expiry_again():
    scheduler = creating(monitor=REMOVAL)
    for now in (0, 299):
        scheduler.advance(now)
        scheduler.finish_application(job(scheduler, queue="root.users.alice"))
    scheduler.advance(598)
    assert paths(scheduler) == ["root.users.alice"]
    scheduler.advance(599)
    assert paths(scheduler) == []


def test_without_the_removal_policy_a_created_queue_stays():
    scheduler = creating()
    scheduler.finish_application(job(scheduler, queue="root.users.alice"))
    scheduler.advance(10_000)
    assert paths(scheduler) == ["root.users.alice"]


def test_version_1_gives_the_templates_capacity_while_it_lasts():
    parent = {
        "capacity": 100,
        "auto-create-child-queue": {"enabled": True},
        "leaf-queue-template": {"capacity": 50},
    }
    scheduler = cluster({"users": parent}, 16, queue_mappings="u:%user:users.%user")
    apps = [job(scheduler, queue=None, user=user) for user in ("alice", "bob", "carol")]
    assert [scheduler.queue(app.queue).capacity.memory for app in apps] == [8192, 8192, 0]


def managed_by_vectors(parent, template):
    """Outside legacy queue mode. Each user gets a leaf of `root.org.users`."""
    properties = {
        "legacy-queue-mode.enabled": "false",
        "queue-mappings": "u:%user:users.%user",
        "root.queues": "org",
        "root.org.queues": "users",
        "root.org.users.auto-create-child-queue.enabled": "true",
        **parent,
        **{f"root.org.users.leaf-queue-template.{key}": value for key, value in template.items()},
    }
    return from_properties({f"yarn.scheduler.capacity.{k}": v for k, v in properties.items()})


def test_a_leaf_that_is_switched_on_inherits_an_absolute_maximum():
    half = "[memory=8192,vcores=8]"
    shares = {f"root.org.{key}": half for key in ("capacity", "maximum-capacity", "users.capacity")}
    config = managed_by_vectors(shares, {"capacity": "[memory=2048,vcores=2]"})
    scheduler = with_nodes(CapacityScheduler(config), 16)
    app = job(scheduler, queue=None)
    scheduler.reinitialize(config)
    scheduler._engine.tree.refresh()
    scheduler._engine.dynamic.manage_all()
    leaf = scheduler.queue(app.queue)
    assert (leaf.capacity.memory, leaf.maximum.memory) == (2048, 8192)


def test_a_leaf_that_is_switched_on_in_one_partition_follows_its_template_in_all():
    in_x = "accessible-node-labels.x.capacity"
    queues = ("root.org", "root.org.users")
    shares = {f"{queue}.{key}": "100" for queue in queues for key in ("capacity", in_x)}
    config = managed_by_vectors(shares, {"capacity": "20", in_x: "100"})
    scheduler = CapacityScheduler(config)
    scheduler.add_node("n1", gib(4), partition="x")
    first = job(scheduler, queue=None, user="alice")
    job(scheduler, queue=None, user="bob")
    scheduler.finish_application(first)
    job(scheduler, queue=None, user="alice")
    scheduler.reinitialize(config)  # bob has waited longer, but alice's leaf is sized first
    capacities = {queue.path: queue.capacity.memory for queue in scheduler.queues("x")}
    assert [capacities[f"root.org.users.{user}"] for user in ("alice", "bob")] == [4096, 0]
