"""Hadoop's properties as other tools keep them."""

import json
from textwrap import indent

import pytest

from capsched.config import load_config
from tests.config.support import HALVES, PREFIX, full_names, hadoop, only_error, queue

SITE = {"yarn.scheduler.maximum-allocation-mb": "4096", "yarn.nodemanager.log-dirs": "/logs"}
QUEUES = full_names(HALVES | {"root.acl_submit_applications": " ", "root.a.state": ""})
EXPECTED = hadoop(SITE | {"root.acl_submit_applications": " "})
EMR = [
    {"Classification": "spark-defaults", "Properties": {"spark.yarn.queue": "a"}},
    {"Classification": "yarn-site", "Properties": SITE},
    {"Classification": "capacity-scheduler", "Properties": QUEUES, "Configurations": []},
]


def prefixed(prefix, properties):
    return {prefix + name: value for name, value in properties.items()}


def lines(properties):
    return "".join(f"{name}={value}\n" for name, value in properties.items())


def xml(properties):
    each = "<property><name>{}</name><value>{}</value></property>\n"
    listed = "".join(each.format(*pair) for pair in properties.items())
    return f'<?xml version="1.0" encoding="UTF-16"?>\n<configuration>\n{listed}</configuration>'


@pytest.mark.parametrize("name", ["ambari.txt", "queues.properties", "pasted"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_ambaris_text(tmp_path, name, encoding, newline):
    text = lines(QUEUES | SITE).replace("\n", "\n\n# note\n")
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    assert load_config(tmp_path / name) == EXPECTED


def test_spaces_around_the_sign_are_no_part_of_the_value(write):
    text = f"{PREFIX}root.queues = a\n{PREFIX}root.a.capacity = [memory=1024,vcores=1]\n"
    assert queue(load_config(write("q.txt", text)), "root.a").shares[""].capacity["memory"] == 1024


def test_a_line_without_a_value_is_an_error(write):
    path = write("q.txt", f"{PREFIX}root.queues=a\n{PREFIX}root.a.capacity=100\nb,c\n")
    assert str(only_error(load_config, path)) == f"{path}:3: expected NAME=VALUE, not 'b,c'"


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_text_in_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "q.properties").write_text(f"# größe\n{PREFIX}root.queues=a", encoding=encoding)
    assert only_error(load_config, tmp_path / "q.properties").code == "encoding"


@pytest.mark.parametrize(
    "document",
    [
        EMR,
        {"Cluster": {"Name": "from describe-cluster", "Configurations": EMR}},
        {"configurations": [{"yarn-site": SITE}, {"capacity-scheduler": {"properties": QUEUES}}]},
        {
            "properties": QUEUES | SITE,
            "properties_attributes": {"final": {f"{PREFIX}root.queues": "true"}},
        },
        QUEUES | SITE,
        {"properties": [{"key": k, "value": v} for k, v in (QUEUES | SITE).items()]},
        {"property": [{"name": k, "value": v} for k, v in (QUEUES | SITE).items()]},
        {"conf": {"yarnSite": SITE, "capacityScheduler": QUEUES}},
        {"properties": prefixed("capacity-scheduler:", QUEUES) | prefixed("yarn:", SITE)},
        {"Env": ["PATH=/bin", *lines(prefixed("YARN-SITE.XML_", QUEUES | SITE)).splitlines()]},
        {"items": [{"name": "safety_valve", "value": xml(QUEUES | SITE)}]},
        {"kind": "ConfigMap", "data": {"a.xml": xml(SITE), "queues.txt": lines(QUEUES)}},
    ],
    ids=[
        *("emr", "emr-cluster", "blueprint", "ambari", "flat", "conf", "scheduler-conf", "helm"),
        *("dataproc", "docker", "cloudera", "config-map"),
    ],
)
def test_json(write, document):
    config = load_config(write("c.json", json.dumps(document, indent="\t")))
    assert config == EXPECTED
    assert config.sources["root.a", "capacity"][1].line > 1


@pytest.mark.parametrize(
    "prefix", ["CAPACITY-SCHEDULER.XML_", "capacity-scheduler.", "hadoop.conf.capacityScheduler."]
)
def test_a_prefix_that_names_hadoops_file_is_taken_off(write, prefix):
    text = lines(prefixed(prefix, QUEUES)) + "CORE-SITE.XML_fs.defaultFS=file:///\n"
    text += "YARN_CONF_yarn_scheduler_maximum___allocation___mb=4096\n"
    assert load_config(write("config", text)) == EXPECTED
    assert load_config(write("config", text.replace("= \n", '=" "\r'))) == EXPECTED


def test_a_shells_exports_are_read(write):
    text = "export YARN_CONF_yarn_scheduler_capacity_root_queues='a'\n"
    text += "export YARN_CONF_yarn_scheduler_capacity_root_a_capacity=100\n"
    assert [queue.name for queue in load_config(write("env.sh", text)).root.children] == ["a"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('"*"', "quotes are part of its value"),
        ("ann # on call", "comment is part of its value"),
        ("ann\N{NO-BREAK SPACE}ops", "is one name"),
        ("ann\tops", "is one name"),
    ],
)
def test_a_value_that_holds_more_than_it_seems_to_warns(write, value, words):
    text = lines(full_names(HALVES) | {"yarn.admin.acl": value})
    assert words in load_config(write("q.txt", text)).warnings[0].message


def test_json_may_escape_an_emoji(write):
    acl = {"root.a.acl_submit_applications": "\U0001f680\\ud83d\\ude80"}
    assert load_config(write("c.json", json.dumps(full_names(HALVES | acl)))) == hadoop(acl)


@pytest.mark.parametrize(
    "name",
    [
        "mapred.capacity-scheduler.queue.a.maximum-capacity",
        "mapred.queue.names",
        "yarn.capacity.scheduler.node-locality-delay",
        "yarn.schedular.capacity.maximum-applications",
        "yarn.scheduler.maximum-am-resource-percent",
        "spark.hadoop.yarn.scheduler.minimum-allocation-mb",
        "root.a.maximum-capacity",
    ],
)
@pytest.mark.parametrize("as_text", [lines, xml, json.dumps])
def test_a_setting_under_any_other_prefix_warns(write, name, as_text):
    text = as_text(full_names(HALVES) | {name: "60"}).replace("UTF-16", "UTF-8")
    (warning,) = load_config(write("config", text)).warnings
    assert warning.message.startswith(f"{name} is not a setting")


def test_another_scheduler_is_named(write):
    fair = {"yarn.resourcemanager.scheduler.class": "org.apache.hadoop.fair.FairScheduler"}
    site = {"Classification": "yarn-site", "Properties": fair}
    config = load_config(write("emr.json", json.dumps([site, *EMR])))
    assert "selects FairScheduler" in str(config.warnings)
    alone = write("emr.json", json.dumps([site]))
    assert "selects FairScheduler" in only_error(load_config, alone).message


@pytest.mark.parametrize("value", ["ten", "<ten>"])
def test_an_error_in_a_block_of_xml_has_its_line_in_the_outer_file(write, value):
    block = xml(full_names(HALVES | {"maximum-applications": value}))
    path = write("map.yaml", f"kind: ConfigMap\ndata:\n  a.xml: |\n{indent(block, '    ')}")
    assert only_error(load_config, path).source.line == 9


def test_an_amount_that_yaml_took_for_a_list_needs_quotes(write):
    path = write("c.yaml", f"{PREFIX}root.queues: a\n{PREFIX}root.a.capacity: [memory=1,vcores=1]")
    with pytest.raises(ValueError, match=r"c.yaml:2: .*put it in quotes"):
        load_config(path)


def test_a_real_cloudformation_excerpt(shared_data):
    config = load_config(
        shared_data / "yarn-other" / "aws-samples--emr-classification-excerpt.yaml"
    )
    assert queue(config, "root.analytics.data_science").disable_preemption
    assert config.named_user_max_parallel_apps == {"svc_analytics": 20}


def test_properties_without_a_configuration_around_them(shared_data):
    excerpt = shared_data / "yarn-other" / "hadoop-docs--auto-queue-v2-excerpt.txt"
    assert "inside one <configuration>" in only_error(load_config, excerpt).message
