"""What people get wrong in their first file, and whether the message names the cause."""

import pytest

from capsched.config import load_config
from tests.config.support import HALVES, full_names, only_error

ALL = {"queues": {"a": {"capacity": 100}}}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"queues": {"a": {"capcity": 100}}}, "did you mean capacity?"),
        ({"queues": {"a": {"weight": 2}}}, "capacity: 2w"),
        ({"Queues": ALL["queues"]}, "did you mean queues?"),
        (ALL["queues"], "it belongs under queues"),
        (full_names({"root.queues": "dev", "root.deb.capacity": "100"}), "did you mean dev?"),
    ],
)
def test_an_error_points_to_the_ignored_key_behind_it(source, cause):
    assert cause in only_error(load_config, source).message


def test_an_unrelated_key_is_no_clue():
    source = full_names(HALVES | {"root.a.capacity": "40", "root.a.acl_submit_jobs": "*"})
    assert "(see" not in only_error(load_config, source).message


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"queues": {"a": {"deserved": {"mem": "8Gi"}}}}, "did you mean memory?"),
        ({"queues": {"a": {"deserved": {"CPU": 2}}}}, "did you mean vcores?"),
        ({"queues": {"a": {"capacity": 100, "b": {"capacity": 100}}}}, "belongs under queues"),
        (
            {"maximum-allocation": {}, "maximum-allocation-mb": 4096, **ALL},
            "maximum-allocation takes its place",
        ),
    ],
)
def test_a_setting_that_cannot_do_what_was_meant_warns(source, cause):
    (warning,) = load_config(source).warnings
    assert cause in warning.message


def test_an_invented_switch_does_not_turn_preemption_on():
    config = load_config({"preemption": {"enabled": False}, **ALL})
    assert config.preemption is None
    assert "monitor.enable" in config.warnings[0].message
    assert load_config({"preemption": {}, **ALL}).preemption is not None


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("q.yaml", b"queues: {}\n# gr\xf6\xdfe\n", "q.yaml:2: is not UTF-8"),
        ("q.yaml", b"<configuration/>", "a file named .xml"),
        ("q.json", b'{"queues": {', "not valid JSON"),
        ("q.xml", b"<!DOCTYPE html><html><p>Sign in</html>", "like a web page"),
        ("q.xml", b"<html><body/></html>", "like a web page"),
        ("q.xml", b"<allocations/>", "fs2cs"),
        ("q.gz", b"\x1f\x8b\x08\x00\xff", "unpack it"),
        ("q.yaml", b"kind: Queue\nmetadata: {name: {{ .Values.name }}}", "render it"),
        ("q.yaml", b"nodes: []\napplications: []", "like a workload"),
        ("q.yaml", b"apiVersion: kueue.x-k8s.io/v1beta1\nkind: ClusterQueue", "Kueue"),
        ("q.json", b'{"scheduler": {"schedulerInfo": {}}}', "explain --rm"),
        ("q.json", b'{"properties": [{"key": "a", "isFinal": false}]}', "scheduler-conf"),
        ("q.json", b'[{"Classification": "spark"}]', "has capacity-scheduler"),
        ("q.json", b'"<configuration/>"', "jq -r"),
        ("q.xml", b"This is standby RM. The redirect url is: /conf", "ask the active one"),
        ("q.yaml", b"yarn:\n  scheduler:\n    capacity: {}", "write each name whole"),
        ("q.yaml", "backfill:\xa0true\nqueues: {}".encode(), "no-break spaces"),
        ("q.txt", b"mapred.capacity-scheduler.queue.a.capacity=100", "Hadoop 1"),
        ("q.csv", b"name,submit,duration\na,0,5\n", "like a table of jobs"),
        ("q.xml", b"<configuration>R&D</configuration>", "write & as &amp;"),
    ],
)
def test_an_oddly_saved_file(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert expected in str(only_error(load_config, tmp_path / name))
