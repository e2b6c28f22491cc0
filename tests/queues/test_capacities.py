"""What each queue is owed and may borrow, in each way of writing it."""

from capsched import Resource
from tests.builders import GPU, HALVES, cluster, gib, gpus, job, running, settle, volcano

UNLIMITED_USERS = {"user-limit-factor": -1}


def memory(scheduler, field, *queues):
    return [getattr(scheduler.queue(queue), field).memory for queue in queues]


def test_percentages_are_32_bit_floats_as_in_hadoop():
    scheduler = cluster({"a": {"capacity": 70}, "b": {"capacity": 30}}, 100)
    assert memory(scheduler, "capacity", "a", "b") == [71679, 30720]


def test_capacities_and_maximums_multiply_down_the_tree():
    leaves = {"x": {"capacity": 25, "maximum-capacity": 50}, "y": {"capacity": 75}}
    parent = {"capacity": 50, "maximum-capacity": 75, "queues": leaves}
    scheduler = cluster({"a": parent, "b": {"capacity": 50}}, 64)
    assert memory(scheduler, "capacity", "x", "y") == [8 * 1024, 24 * 1024]
    assert memory(scheduler, "maximum", "x", "y") == [24 * 1024, 48 * 1024]


def test_weights_divide_the_parent_and_follow_the_cluster():
    scheduler = cluster({"a": {"capacity": "3w"}, "b": {"capacity": "1w"}}, 8)
    assert memory(scheduler, "capacity", "a", "b") == [6144, 2048]
    scheduler.add_node("n2", gib(8))
    assert memory(scheduler, "capacity", "a", "b") == [12288, 4096]


def test_absolute_amounts_are_scaled_down_when_the_cluster_shrinks():
    queues = {"a": {"capacity": gib(12)}, "b": {"capacity": gib(4)}}
    scheduler = cluster(queues, 8, 24)
    assert memory(scheduler, "capacity", "a", "b") == [12288, 4096]
    scheduler.remove_node("n2")
    assert memory(scheduler, "capacity", "a", "b") == [6144, 2048]


def test_a_mix_is_resolved_as_amounts_then_percentages_of_the_rest_then_weights():
    written = {"a": gib(16), "b": 25, "c": "1w", "d": "2w"}
    queues = {name: {"capacity": capacity} for name, capacity in written.items()}
    scheduler = cluster(queues, 64, legacy_queue_mode={"enabled": False})
    assert memory(scheduler, "capacity", *"abcd") == [size * 1024 for size in (16, 12, 12, 24)]


def test_volcano_weights_share_what_the_deserved_amounts_of_siblings_leave():
    weighted = volcano({"a": {"weight": 3}, "b": {"weight": 1}}, 8)
    assert [weighted.queue(name).capacity[GPU] for name in "ab"] == [6, 2]
    stated = volcano({"a": {"deserved": {GPU: 2}}, "b": {"weight": 5}}, 8)
    assert [stated.queue(name).capacity[GPU] for name in "ab"] == [2, 6]


def test_a_queue_borrows_idle_room_up_to_its_maximum():
    queues = {**HALVES, "a": {"capacity": 50, "maximum-capacity": 75, **UNLIMITED_USERS}}
    app = running(cluster(queues, 16), 16)
    assert (app.running, app.reason.code) == (12, "queue-maximum")
    assert "root.a is at its maximum" in app.reason.message


def test_a_parents_maximum_binds_its_leaves_together():
    leaves = {name: {"capacity": 50, **UNLIMITED_USERS} for name in "xy"}
    parent = {"capacity": 50, "maximum-capacity": 50, "queues": leaves}
    scheduler = cluster({"a": parent, "b": {"capacity": 50}}, 16)
    first, second = running(scheduler, 6, queue="x"), running(scheduler, 6, queue="y")
    assert (first.running, second.running, second.reason.code) == (6, 2, "queue-maximum")
    assert second.reason.message.startswith("root.a is")


def test_a_full_cluster_is_no_room_and_not_roots_maximum():
    assert running(cluster(HALVES, 4), 5).reason.code == "no-room"


def test_a_guarantee_is_not_lent_even_when_idle():
    guaranteed = {"deserved": {GPU: 4}, "guarantee": {"resource": {GPU: 3}}}
    scheduler = volcano({"a": {"deserved": {GPU: 4}}, "b": guaranteed}, 8)
    app = running(scheduler, 8, gpus(1))
    assert (app.running, app.reason.code) == (5, "queue-maximum")
    assert running(scheduler, 8, gpus(1), queue="b").running == 3


def test_busy_queues_end_up_with_their_capacities():
    queues = {"a": {"capacity": 75, **UNLIMITED_USERS}, "b": {"capacity": 25, **UNLIMITED_USERS}}
    scheduler = cluster(queues, 8, 8)
    apps = [job(scheduler, 16, queue=name) for name in "ba"]
    settle(scheduler)
    assert [app.running for app in apps] == [4, 12]


def test_only_the_dominant_calculator_counts_cores():
    task = Resource(memory="1Gi", vcores=4)
    assert running(cluster(HALVES, 8), 8, task).running == 8
    assert running(cluster(HALVES, 8, resource_calculator="dominant"), 8, task).running == 2


def test_a_weight_that_comes_to_just_under_half_a_megabyte_rounds_down():
    # 49 GiB × (1 MiB / 49 GiB) / 2 is 0.49999999999999994
    queues = {name: {"capacity": "1w"} for name in "ab"}
    queues["c"] = {"capacity": "[memory=50175,vcores=1]"}
    scheduler = cluster(queues, 49, legacy_queue_mode={"enabled": False})
    assert memory(scheduler, "capacity", "a", "b", "c") == [0, 0, 50175]
