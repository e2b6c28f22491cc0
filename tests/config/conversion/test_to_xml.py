"""Hadoop's XML as a target, for what only capsched or Volcano can say."""

import pytest

from capsched.config import load_config
from tests.config.conversion.support import converted, loss_codes, properties_of
from tests.config.support import PREFIX
from tests.oracle.hadoop import Hadoop

ALL = {"capacity": 100}
DOMINANT = {"resource-calculator": "dominant"}
GPU = "nvidia.com/gpu"

# By name: the YAML, properties that must come of it, and the codes of its losses.
CASES = {
    "the allocation range": (
        {
            **DOMINANT,
            "minimum-allocation": {"memory": "512Mi", "vcores": 1},
            "maximum-allocation": {"memory": "64Gi", GPU: 8},
            "queues": {"a": ALL},
        },
        {
            "yarn.scheduler.minimum-allocation-mb": "512",
            "yarn.scheduler.maximum-allocation-vcores": "2147483647",
            "yarn.resource-types": GPU,
            f"yarn.resource-types.{GPU}.maximum-allocation": "8",
        },
        [],
    ),
    "a queue's allocation of one resource": (
        {"queues": {"a": {**ALL, "maximum-allocation": {"memory": "2Gi"}}}},
        {"root.a.maximum-allocation-mb": "2048", "root.a.maximum-allocation": None},
        [],
    ),
    "a queue's allocation of GPUs": (
        {**DOMINANT, "queues": {"a": {**ALL, "maximum-allocation": {GPU: 1}}}},
        {"root.a.maximum-allocation": f"memory-mb=8192,vcores=4,{GPU}=1"},
        [],
    ),
    "priority ACLs": (
        {
            "max-application-priority": 9,
            "queues": {
                "a": {**ALL, "acl-application-max-priority": [{"group": "ops", "max-priority": 5}]}
            },
        },
        {
            "root.a.acl_application_max_priority": (
                "[user=, group=ops max_priority=5 default_priority=0]"
            )
        },
        [],
    ),
    "retired queues": (
        {"retired-queues": ["root.old"], "queues": {"a": {**ALL, "queues": {}}}},
        {"root.old.state": "STOPPED", "retired-queues": None, "root.a.queues": None},
        [],
    ),
    "part of a core": (
        {"queues": {"a": {"capacity": {"memory": "8Gi", "cpu": "2500m"}}}},
        {"root.a.capacity": "[memory=8192,vcores=3]"},
        ["approximated"],
    ),
    "a maximum without cores": (
        {
            **DOMINANT,
            "queues": {"a": {"capacity": {"memory": 1024}, "maximum-capacity": {"memory": 2048}}},
        },
        {"root.a.maximum-capacity": "[memory=2048,vcores=0]"},
        ["approximated"],
    ),
    "a name with a space": (
        {"queues": {"a": {**ALL, "acl-submit-applications": {"users": ["ann lee"]}}}},
        {},
        ["approximated"],
    ),
    "deserved amounts": (
        {
            "backfill": False,
            "queues": {"a": {"deserved": {GPU: 4}, "capability": {GPU: 8}}, "b": {}},
        },
        {
            "legacy-queue-mode.enabled": "false",
            "root.a.capacity": f"[memory=1w,vcores=1w,{GPU}=4]",
            "root.a.maximum-capacity": f"[memory=100%,vcores=100%,{GPU}=8]",
            "root.b.capacity": "0",
        },
        ["approximated"],
    ),
    "large weights": (
        {"capacity-mode": "deserved", "queues": {"a": {"capacity": "65535w"}}},
        {"root.a.capacity": "6553.5w"},
        ["approximated", "ignored"],
    ),
    "capsched's own settings": (
        {"queues": {"a": {**ALL, "guarantee": {"memory": "1Gi"}, "reclaimable": False}}},
        {"root.a.guarantee": "[memory=1024]", "root.a.disable_preemption": "true"},
        ["ignored", "ignored"],
    ),
}


@pytest.mark.parametrize(("source", "expected", "codes"), CASES.values(), ids=CASES)
def test_it_is_restated_in_hadoops_terms(source, expected, codes, tmp_path):
    xml, conversion = converted(source, "xml", tmp_path)
    written = {name.removeprefix(PREFIX): value for name, value in properties_of(xml).items()}
    assert {name: written.get(name) for name in expected} == expected
    assert loss_codes(conversion) == codes


@pytest.mark.oracle
def test_hadoop_starts_with_each(tmp_path):
    with Hadoop() as oracle:
        for name, (source, _, _) in CASES.items():
            properties = properties_of(converted(source, "xml", tmp_path)[0])
            assert oracle.run({"properties": properties, "calls": []}) == {"results": []}, name


def test_what_hadoop_would_refuse_is_written_and_pointed_out(tmp_path):
    child = {"capability": {"memory": "9Gi", "cpu": 9}}
    parent = {"capability": {"memory": "1Gi", "cpu": 1}, "queues": {"b": child}}
    _, conversion = converted({"queues": {"a": parent}}, "xml", tmp_path)
    (refusal,) = (loss for loss in conversion.losses if loss.code == "refused")
    assert "the maximum of root.a.b" in refusal.message


def test_names_stay_text(tmp_path):
    source = {"queues": {"a--<b>&\x9b-": ALL}}
    xml, conversion = converted(source, "xml", tmp_path)
    assert load_config(xml) == load_config(source)
    assert "\x9b" not in conversion.text


def test_an_ordering_policy_that_hadoop_lacks_is_kept_and_pointed_out(tmp_path):
    source = {
        "root": {"ordering-policy": "fair-share"},
        "queues": {
            "a": {"capacity": 50, "ordering-policy": "fair-share"},
            "b": {"capacity": 25, "ordering-policy": "smallest-first"},
            "c": {"capacity": 25, "ordering-policy": "fair"},
        },
    }
    xml, conversion = converted(source, "xml", tmp_path)
    fair_share, smallest_first = (loss.message for loss in conversion.losses)
    assert loss_codes(conversion) == ["refused"] * 2
    assert "no ordering-policy fair-share" in fair_share
    assert "of root, root.a is" in fair_share
    assert "no ordering-policy smallest-first" in smallest_first
    assert load_config(xml) == load_config(source)


def test_the_settings_for_waiting_are_kept_though_hadoop_ignores_them(tmp_path):
    times = {"usage-half-life": "2d", "promote-after": "3h", "minimum-run-time": "10m"}
    source = {
        "backfill": True,
        "backfill-order": "shortest-first",
        "expected-run-time": "history",
        "queues": {"a": {**ALL, "ordering-policy": "fair-share", **times}},
    }
    xml, conversion = converted(source, "xml", tmp_path)
    assert loss_codes(conversion).count("ignored") == 6
    assert load_config(xml) == load_config(source)
