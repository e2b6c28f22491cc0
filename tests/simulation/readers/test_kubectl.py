import json
from pathlib import Path

import pytest
import yaml

from capsched import InputError, Resource
from capsched.simulation import Node, load_nodes
from capsched.simulation.readers import kubectl
from tests.runtime.kubernetes.manifests import GPU, node, pod


@pytest.fixture(params=["json", "yaml"])
def read(request, write):
    """As kubectl prints it, and under a name that does not tell the format."""

    def read(*items, whole=None):
        document = whole or {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {}}
        text = json.dumps(document, indent=4)
        if request.param == "yaml":
            text = yaml.safe_dump(json.loads(text))
        return load_nodes(write("nodes", text))

    return read


def taint(key, effect="NoSchedule"):
    return {"taints": [{"key": key, "effect": effect}]}


def line_of(problem):
    return Path("nodes").read_text().splitlines()[problem.source.line - 1]


def test_a_node_offers_what_is_allocatable_and_keeps_its_labels(read):
    labels = {"model": "h100", "node-role.kubernetes.io/worker": "", "rack": "r7", "spot": "true"}
    item = node("a", cpu="63750m", memory="1048575Ki", gpus=8, labels=labels)
    item["status"]["capacity"] = {"cpu": "64"}
    cluster = read(item)
    size = Resource({GPU: 8}, cpu=63.75, memory=1023)
    assert cluster.nodes == (Node("a", size, "/r7", labels=item["metadata"]["labels"]),)
    assert not cluster.warnings


@pytest.mark.parametrize("memory", ["2Gi", "2147483648", "2147483648500m", "2148e6"])
def test_bare_memory_is_bytes(read, memory):
    assert read(node("a", memory=memory)).nodes[0].resource.memory == 2048


def test_one_node_needs_no_list(read):
    assert [each.name for each in read(whole=node("a")).nodes] == ["a"]


def test_nodes_that_take_no_pods_are_left_out_and_other_taints_are_disregarded(read):
    cluster = read(
        node("head", **taint("node-role.kubernetes.io/control-plane")),
        node("drained", unschedulable=True),
        node("down", ready="Unknown"),
        node("shy", **taint("spot", "PreferNoSchedule")),
        *(node(f"g{number}", **taint(GPU)) for number in range(5)),
    )
    assert [each.name for each in cluster.nodes] == ["shy", "g0", "g1", "g2", "g3", "g4"]
    assert [each.message for each in cluster.warnings] == [
        "head is left out, as kept for the control plane",
        "drained is left out, as cordoned",
        "down is left out, as not ready",
        f"g0, g1, g2 and 2 more are open to every task here, in spite of the taint {GPU}",
    ]
    assert "drained" in line_of(cluster.warnings[1])


def test_a_bad_quantity_is_refused_at_its_node(read):
    with pytest.raises(InputError, match="memory: '64GB' is not a Kubernetes quantity") as refused:
        read(node("a"), node("b", memory="64GB"))
    (problem,) = refused.value.problems
    assert line_of(problem).strip() in ('"name": "b",', "memory: 64GB")


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([], "lists no node that takes pods"),
        ([node("a", unschedulable=True)], "takes pods; a is left out, as cordoned"),
        ([pod("alice/p")], "this is a Pod, not a Node"),
        ([node("a"), node("a")], "there is already a node named a"),
        ([node("a") | {"status": {}}], "status needs allocatable"),
        ([node("a") | {"metadata": {}}], "metadata needs name"),
    ],
)
def test_what_is_no_cluster_is_refused(read, items, cause):
    with pytest.raises(InputError, match=cause):
        read(*items)


def test_a_large_yaml_file_is_refused_with_the_way_out(write, monkeypatch):
    monkeypatch.setattr(kubectl, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="use kubectl -o json"):
        load_nodes(write("nodes.yaml", yaml.safe_dump(node("a"))))
