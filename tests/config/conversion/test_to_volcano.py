"""Volcano's Queue manifests as a target."""

import pytest
import yaml
from attrs import fields

from capsched.config.conversion import differences
from capsched.config.conversion.to_volcano import Size
from capsched.config.schema import QueueConfig, SchedulerConfig
from tests.config.conversion.support import converted


@pytest.fixture
def to_volcano(tmp_path):
    def convert(queues, sizes=None, **settings):
        _, conversion = converted({"queues": queues, **settings}, "volcano", tmp_path, sizes)
        manifests = yaml.safe_load_all(conversion.text)
        specs = {each["metadata"]["name"]: each["spec"] for each in manifests}
        return specs, "\n".join(loss.message for loss in conversion.losses)

    return convert


def test_percentages_become_whole_weights(to_volcano):
    specs, losses = to_volcano(
        {"a": {"capacity": 87.5, "maximum-capacity": 90}, "b": {"capacity": 12.5}, "c": {}}
    )
    assert [spec.get("weight") for spec in specs.values()] == [175, 25, 1]
    assert "the weight of root.c is rounded" in losses
    assert "the maximum-capacity of root.a only as an amount; give --nodes" in losses


def test_with_real_sizes_they_become_amounts(to_volcano):
    half, most = {"memory": 1536, "vcores": 2500}, {"memory": 2048, "vcores": 4000}
    specs, losses = to_volcano(
        {"a": {"capacity": 50, "maximum-capacity": 80}, "b": {"capacity": 50}},
        {"root": Size(most, most), "root.a": Size(half, most), "root.b": Size(half, most)},
    )
    assert specs["a"]["deserved"] == {"cpu": "2500m", "memory": "1536Mi"}
    assert (specs["a"]["capability"], specs["b"].get("capability")) == (
        {"cpu": 4, "memory": "2Gi"},
        None,
    )
    assert "--nodes" not in losses


def test_a_maximum_of_nothing_is_not_lost_in_silence(to_volcano):
    nothing = Size({"memory": 0}, {"memory": 0})
    _, losses = to_volcano({"a": {"capacity": 100, "maximum-capacity": 0}}, {"root.a": nothing})
    assert "the maximum of root.a has no cores or no memory" in losses


def test_gpus_get_the_name_that_nodes_offer_or_are_named_as_lost(to_volcano):
    in_partition = {"accessible-node-labels": {"fast": {"capacity": {"yarn.io/gpu": 8}}}}
    specs, losses = to_volcano({"a": {"deserved": {"yarn.io/gpu": 2, "fpga": 1}, **in_partition}})
    assert specs["a"]["deserved"] == {"nvidia.com/gpu": 2, "fpga": 1}
    assert "no Kubernetes node offers the fpga of root.a" in losses
    assert "the yarn.io/gpu of root.a in the partition fast is left out" in losses


def test_a_maximum_that_rounds_down_to_no_gpu_warns(to_volcano):
    tenth = {"memory": 1024, "nvidia.com/gpu": 0}
    queues = {"a": {"capacity": "1w", "maximum-capacity": 10}}
    _, losses = to_volcano(queues, {"root.a": Size(tenth, tenth)})
    assert "the maximum of root.a rounds down to no nvidia.com/gpu" in losses


def test_negative_priorities_keep_their_order(to_volcano):
    queues = {
        name: {"capacity": "1w", "priority": p} for name, p in [("a", -3), ("b", 0), ("c", 1)]
    }
    specs, _ = to_volcano(queues, root={"ordering-policy": "priority-utilization"})
    assert [spec.get("priority") for spec in specs.values()] == [None, 3, 4]


def test_amounts_are_changed_to_what_admission_takes(to_volcano):
    children = {
        "b": {"guarantee": {"cpu": 2}, "capability": {"cpu": 20}},
        "c": {"deserved": {"cpu": 3}},
    }
    specs, losses = to_volcano({"a": {"capability": {"cpu": 8}, "queues": children}})
    assert [spec["deserved"]["cpu"] for spec in specs.values()] == [5, 2, 3]
    assert specs["a"]["guarantee"] == {"resource": {"cpu": 2}}
    assert specs["b"]["capability"] == {"cpu": 8}
    assert "the deserved amount of root.a is raised to what its children deserve" in losses
    assert "Volcano refuses" not in losses


def test_what_admission_still_refuses_is_named(to_volcano):
    queues = {"f": {"deserved": {"cpu": 2}}}
    for name in "edcb":
        queues = {name: {"queues": queues}}
    _, losses = to_volcano({"a": {"capability": {"cpu": 1}, "queues": queues}})
    assert "Volcano refuses root.a.b.c.d.e.f, more than 5 levels below root" in losses
    assert "Volcano refuses root.a: deserved is above the capability" in losses


def test_names_become_unique_and_fit_for_kubernetes(to_volcano):
    team = {"capacity": "1w", "queues": {"etl": {"capacity": "1w"}}}
    specs, losses = to_volcano({"Data_Eng": team, "ml": team, "ml-etl": {"capacity": "1w"}})
    assert {name: spec.get("parent") for name, spec in specs.items()} == {
        "data-eng": None,
        "data-eng-etl": "data-eng",
        "ml": None,
        "ml-etl-2": "ml",
        "ml-etl": None,
    }
    assert "root.Data_Eng is named data-eng" in losses


def test_protection_from_preemption_is_inherited(to_volcano):
    parent = {"capacity": 100, "disable-preemption": True, "queues": {"b": {"capacity": 100}}}
    specs, _ = to_volcano({"a": parent})
    assert specs["b"]["reclaimable"] is False


@pytest.mark.parametrize(
    ("setting", "feature"),
    [
        ({}, "user limits of root.a"),  # Hadoop's default factor of 1
        ({"ordering-policy": "fair"}, "ordering policies of root.a"),
        ({"minimum-run-time": "10m"}, "the minimum run time of root.a"),
        ({"acl-submit-applications": ["ann"]}, "ACLs of root.a"),
        ({"accessible-node-labels": {"gpu": {"capacity": 100}}}, "partitions of root, root.a"),
        ({"auto-queue-creation-v2.enabled": True}, "queues created on demand of root.a"),
    ],
)
def test_each_feature_that_is_lost_is_named(to_volcano, setting, feature):
    _, losses = to_volcano({"a": {"capacity": 100, **setting}})
    assert f"a Volcano Queue cannot express {feature}" in losses


def test_the_features_name_fields_of_the_schema():
    schema = {each.name for kind in (QueueConfig, SchedulerConfig) for each in fields(kind)}
    assert {*differences._FEATURE_OF, *differences._RESTATED} <= schema
