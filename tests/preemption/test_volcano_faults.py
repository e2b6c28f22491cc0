"""Four faults that Volcano's users reported, each with the cluster of its report."""

from capsched import Resource
from tests.builders import GPU, gpus, job, run_until, running, settle, volcano, with_nodes


def quota(deserved, capability, parent="root"):
    return {"deserved": {GPU: deserved}, "capability": {GPU: capability}, "parent": parent}


def test_a_full_cluster_blocks_neither_admission_nor_reclaim():
    """All 320 GPUs are in use, by gangs that are each at their minimum.

    root
    ├── a       152 of 160 deserved
    │   ├── a1   64 of 80    wants 8 more
    │   └── a2   88 of 80
    └── b       168 of 160
    """
    queues = {
        "a": quota(160, 320),
        "a1": quota(80, 160, "a"),
        "a2": quota(80, 160, "a"),
        "b": quota(160, 320),
    }
    scheduler = volcano(queues, *[8] * 40)
    a1, a2, b = (
        running(scheduler, members, gpus(8), queue=queue, min_member=members)
        for queue, members in [("a1", 8), ("a2", 11), ("b", 21)]
    )
    newcomer = running(scheduler, 1, gpus(8), queue="a1", min_member=1)
    assert (newcomer.activated, newcomer.reason.code) == (True, "no-room")

    run_until(scheduler, 60)
    assert newcomer.running == 1
    assert (a1.running, a2.running, b.running) == (8, 0, 21)  # the smaller borrower, whole


def test_a_lost_gpu_stops_nobody():
    queues = {
        "a": {"capability": {GPU: 32}},
        "b": {"capability": {GPU: 10}},
        "b1": {"capability": {GPU: 5}, "parent": "b"},
    }
    scheduler = volcano(queues, 8, 8, 8, 8)
    scheduler.resize_node("n1", gpus(7))
    scheduler.reinitialize(scheduler.config)  # the quotas are still valid
    assert running(scheduler, 5, gpus(1), queue="b1").running == 5
    assert running(scheduler, 32, gpus(1)).running == 31 - 5


def test_a_job_that_can_never_fit_its_quota_is_skipped_before_any_node_is_examined():
    scheduler = volcano({"a": quota(8, 16), "b": quota(8, 32)}, 8, 8, 8, 8)
    examined = []

    def any_node(name):
        examined.append(name)
        return True

    first = running(scheduler, 1, gpus(8))
    never, not_yet = job(scheduler, min_member=3), job(scheduler, min_member=2)
    never.request(gpus(8), 3, node_filter=any_node)
    not_yet.request(gpus(8), 2)
    scheduler.node_update("n2")
    run_until(scheduler, 60)
    assert (never.reason.code, not_yet.reason.code) == ("queue-maximum", "queue-maximum")
    assert examined == []

    scheduler.finish_application(first)
    assert len(settle(scheduler)) == not_yet.running == 2


def test_queue_order_is_never_stale():
    """After its large job, q2 is better served than q1, so its small one has to wait."""
    small, large = Resource(cpu=1, memory="1G"), Resource(cpu=2, memory="1G")
    scheduler = with_nodes(volcano({"q1": {}, "q2": {}}), Resource(cpu=5, memory="5G"))
    running(scheduler, 1, small, queue="q1")
    large_1, large_2, _ = (
        job(scheduler, 1, size, queue=queue)
        for queue, size in [("q1", large), ("q2", large), ("q2", small)]
    )
    assert [container.application for container in settle(scheduler)] == [large_2, large_1]


def test_queue_order_is_never_stale_among_parents_either():
    leaves = {"a1": "a", "a2": "a", "b1": "b", "b2": "b"}
    queues = {"a": {}, "b": {}} | {leaf: {"parent": parent} for leaf, parent in leaves.items()}
    scheduler = volcano(queues, 8)
    for leaf in leaves:
        job(scheduler, 8, gpus(1), queue=leaf)
    turns = [container.application.queue[-2:] for container in settle(scheduler)]
    assert turns == ["a1", "b1", "a2", "b2"] * 2
