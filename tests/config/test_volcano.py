"""Volcano's Queue manifests."""

import json

import pytest

from capsched.config import from_manifests, load_config
from capsched.config.schema import PartitionShare, Weight
from capsched.model.errors import InputError
from tests.config.support import errors, only_error, queue, warning_codes

GPU = "nvidia.com/gpu"


def manifest(name, **spec):
    head = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
    return {**head, "metadata": {"name": name}, "spec": spec}


def share(config, path):
    return queue(config, path).shares[""]


def test_manifests_get_volcanos_defaults():
    config = from_manifests([manifest("a")])
    assert (config.capacity_mode, config.calculator) == ("deserved", "dominant")
    assert (config.minimum_allocation, config.maximum_allocation) == ({}, {})
    assert (config.backfill, config.preemption.policy) == (True, "reclaim")
    assert (config.maximum_applications, config.max_application_priority) == (None, 2**31 - 1)
    assert config.root.child_ordering == "priority-utilization"
    leaf = queue(config, "root.a")
    assert (leaf.user_limit_factor, leaf.maximum_am_resource_percent) == (-1, None)
    assert not config.warnings


def test_weights_count_beside_a_sibling_that_states_a_deserved_amount():
    config = from_manifests(
        [
            manifest("a", deserved={"cpu": 4}),
            manifest("b", weight=9),
            manifest("b1", parent="b", weight=3),
            manifest("b2", parent="b"),
        ]
    )
    capacities = [queue.shares[""].capacity for _, queue in config.root.walk()][1:]
    assert capacities == [{"vcores": 4000}, Weight(9), Weight(3), Weight(1)]


@pytest.mark.parametrize(
    ("written", "amounts"),
    [
        ({"memory": 2**30}, {"memory": 1024}),
        ({"memory": "1G"}, {"memory": 954}),
        ({"memory": "1e9"}, {"memory": 954}),
        ({"cpu": "1500m", "hugepages-2Mi": "4Mi"}, {"vcores": 1500, "hugepages-2Mi": 4 * 2**20}),
        ({"cpu": 0, "memory": "0", GPU: 0}, {GPU: 0}),
        ({"cpu": 0}, None),
    ],
)
def test_quantities_are_kubernetes_and_zero_bans_only_other_resources(written, amounts):
    assert share(from_manifests([manifest("a", capability=written)]), "root.a").maximum == amounts


def test_a_queue_named_root_is_the_root():
    config = from_manifests([manifest("root", capability={GPU: 8}), manifest("a", parent="root")])
    assert share(config, "root").maximum == {GPU: 8}
    assert [child.name for child in config.root.children] == ["a"]


def test_a_closed_parent_stops_the_open_queues_below_it():
    closed = manifest("a") | {"status": {"state": "Closing"}}
    still_open = manifest("x", parent="a") | {"status": {"state": "Open"}}
    config = from_manifests([closed, still_open])
    assert [each.state for _, each in config.root.walk()] == [None, "stopped", None]


def test_older_queues_come_first():
    def created(name, day):
        metadata = {"name": name, "creationTimestamp": f"2025-01-0{day}T00:00:00Z"}
        return manifest(name) | {"metadata": metadata}

    config = from_manifests([created("a", 2), created("b", 1)])
    assert [child.name for child in config.root.children] == ["b", "a"]


def test_documents_lists_and_folders_give_the_same_queues(write, tmp_path):
    a, b, job = manifest("a", weight=2), manifest("b"), {"apiVersion": "batch/v1", "kind": "Job"}
    expected = from_manifests([a, b])
    assert share(expected, "root.a") == PartitionShare(Weight(2))
    write("1.yaml", json.dumps(a))
    write("2.yml", f"{json.dumps(job)}\n---\n{json.dumps(b)}\n---\n")
    write("notes.txt", "not: [yaml")
    assert load_config(tmp_path) == expected
    dump = {"apiVersion": "v1", "kind": "List", "items": [a, job, b]}
    assert load_config(write("dump.json", json.dumps(dump, indent=2))) == expected


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ({"capability": {"pods": 10}}, "not-supported"),
        ({"affinity": {"nodeGroupAffinity": {}}}, "not-supported"),
        ({"deserve": {"cpu": 1}}, "unknown-key"),
        ({"guarantee": {"cpu": 1}}, "unknown-key"),
        ({"deserved": {"memory": 4096}}, "misread-value"),
    ],
)
def test_what_has_no_effect_or_looks_mistaken_warns(spec, code):
    assert warning_codes(from_manifests([manifest("a", **spec)])) == [code]


@pytest.mark.parametrize(
    ("manifests", "words"),
    [
        ([manifest("a", deserved={"cpu": "2c"})], "'2c' is not a Kubernetes quantity"),
        ([manifest("a", deserved={"memory": "4GB"})], "'4GB' is not a Kubernetes quantity"),
        ([manifest("a", weight=-1)], "from 1 to 65535"),
        ([manifest("a", deserved={"cpu": 2}, capability={"cpu": 1})], "more than its maximum"),
        ([manifest("a", deserved={"cpu": 1}, guarantee={"resource": {"cpu": 2}})], "guarantee"),
        ([manifest("a"), manifest("a")], "defined twice"),
        ([manifest("a", parent="gone"), manifest("x", parent="a")], "gone, is not defined"),
        ([manifest("a") | {"kind": "Queu"}, manifest("x", parent="a")], "its kind is 'Queu'"),
        ([manifest("a", parent="a")], "in a circle"),
        ([manifest("a") | {"kind": "Queu"}], "its kind is 'Queu'"),
        ([{"kind": "PodGroup"}], "no Volcano Queue"),
    ],
)
def test_refused_for_its_true_cause(manifests, words):
    assert words in only_error(from_manifests, manifests).message


@pytest.mark.parametrize(
    "head", [{"kind": "queue"}, {"kind": None}, {"kind": None, "apiVersion": None}]
)
def test_a_queue_with_a_mistaken_kind_is_read_and_warns(head):
    config = from_manifests([manifest("a"), manifest("b", weight=3) | head])
    assert (share(config, "root.b").capacity, warning_codes(config)) == (
        Weight(3),
        ["misread-value"],
    )


@pytest.mark.parametrize(
    ("other", "codes"),
    [
        (manifest("b") | {"kind": "Queues"}, ["misread-value"]),
        ({"kind": "Qeueu", "metadata": {"name": "b"}, "spec": {"weight": 2}}, ["misread-value"]),
        ({"metadata": {"name": "b"}, "spec": {"priority": 2}}, ["misread-value"]),
        (manifest("b") | {"weight": 2}, ["unknown-key"]),
        (manifest("b") | {"metadata": {"name": "b", "spec": {}}}, ["unknown-key"]),
        (manifest("b", minMember=2) | {"kind": None}, []),
        ({"kind": "QueueList", "items": [{"metadata": {"name": "b"}}]}, []),
    ],
)
def test_only_what_is_dropped_or_misplaced_warns(other, codes):
    assert warning_codes(from_manifests([manifest("a"), other])) == codes


def test_an_error_has_the_line_of_its_quantity(write):
    text = "kind: Queue\nmetadata: {name: a}\nspec:\n  deserved:\n    cpu: two\n    memory: lots"
    assert [each.source.line for each in errors(load_config, write("q.yaml", text))] == [5, 6]


def test_real_manifests_load_or_name_their_fault(shared_data):
    refused = {}
    for path in (shared_data / "volcano").glob("queue--*"):
        try:
            load_config(path)
        except InputError as error:
            refused[path.name] = str(error)
    assert list(refused) == ["queue--docs--guarantee.yaml"]
    assert "not //" in refused["queue--docs--guarantee.yaml"]
