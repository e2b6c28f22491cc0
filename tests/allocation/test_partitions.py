"""Node labels, exclusive or not."""

from tests.builders import cluster, gib, job, refusal, running, settle


def labelled(exclusive=True, **settings):
    """Only queue a may use the partition `fast`, which has the node f1."""
    fast = {"fast": {"capacity": 100}}
    queues = {
        "a": {"capacity": 50, "accessible-node-labels": fast, **settings},
        "b": {"capacity": 50, "accessible-node-labels": [], "user-limit-factor": 2},
    }
    labels = {"fast": {"exclusive": exclusive}}
    scheduler = cluster(queues, 4, root={"accessible-node-labels": fast}, node_labels=labels)
    scheduler.add_node("f1", gib(8), partition="fast")
    return scheduler


def nodes_of(app):
    return [container.node for container in app.containers]


def test_each_partition_has_its_own_capacities_and_use():
    scheduler = labelled()
    job(scheduler).request(gib(1), 10, partition="fast")
    assert {container.node for container in settle(scheduler)} == {"f1"}
    fast, plain = scheduler.queue("a", "fast"), scheduler.queue("a")
    assert (fast.capacity.memory, fast.used.memory, fast.pending.memory) == (8192, 8192, 2048)
    assert (plain.capacity.memory, plain.used.memory) == (2048, 0)


def test_a_queue_without_access_cannot_ask_for_a_partition():
    app = job(labelled(), queue="b")
    assert refusal(app.request, gib(1), partition="fast").code == "acl"


def test_a_queues_default_partition_applies_unless_another_is_named():
    scheduler = labelled(default_node_label_expression="fast")
    app = running(scheduler, 1, am=gib(1))
    app.request(gib(1), partition="")
    settle(scheduler)
    assert nodes_of(app) == ["f1", "f1", "n1"]


def test_an_exclusive_partition_stays_idle():
    assert nodes_of(running(labelled(), 6, queue="b")) == ["n1"] * 4


def test_a_shared_partition_takes_what_the_default_one_cannot():
    assert nodes_of(running(labelled(exclusive=False), 6, queue="b")) == ["n1"] * 4 + ["f1"] * 2


def test_those_who_ask_for_a_shared_partition_come_before_borrowers():
    scheduler = labelled(exclusive=False)
    borrower, owner = job(scheduler, 12, queue="b"), job(scheduler)
    owner.request(gib(1), 7, partition="fast")
    settle(scheduler)
    assert (owner.running, nodes_of(borrower).count("f1")) == (7, 1)


def test_an_am_never_borrows_a_shared_partition():
    scheduler = labelled(exclusive=False)
    running(scheduler, 4, queue="b")
    assert running(scheduler, 0, am=gib(1)).state == "waiting"


def test_a_mistyped_partition_is_listed_only_while_it_is_asked_for():
    scheduler = cluster({"a": {"capacity": 100, "accessible-node-labels": "*"}}, 4)
    request = job(scheduler).request(gib(1), partition="fsat")
    astray = job(scheduler, am=gib(1), am_partition="fats")
    assert sorted(scheduler.partitions) == ["", "fats", "fsat"]
    request.update(0)
    scheduler.kill_application(astray)
    assert scheduler.partitions == [""]
