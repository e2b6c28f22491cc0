"""A real ResourceManager takes the request of `--scheduler-conf`, and then has the edited file."""

from urllib.request import ProxyHandler, Request, build_opener

from lxml import etree

from capsched.config.editing import edited, scheduler_conf
from tests.diagnosis.scenario import hadoop_xml, split
from tests.oracle.resource_manager import resource_manager

SITE = """<configuration>
  <property><name>yarn.scheduler.configuration.store.class</name><value>memory</value></property>
</configuration>"""
QUEUES = split(eng=60, ops=40, old=0) | {
    "root.ops.maximum-capacity": 50,
    "root.old.state": "STOPPED",
}
CHANGES = {
    "root.queues": "eng,ops,new",
    "root.eng.capacity": "45",
    "root.eng.user-limit-factor": "2.5",
    "root.new.capacity": "15",
    "root.ops.maximum-capacity": "",
    "maximum-am-resource-percent": "0.3",
}


def properties(xml):
    return {x.findtext("name"): x.findtext("value") for x in etree.fromstring(xml).iter("property")}


def test_the_request_leaves_hadoop_with_what_the_edited_file_has(tmp_path):
    file = hadoop_xml(QUEUES, tmp_path / "capacity-scheduler.xml")
    (tmp_path / "yarn-site.xml").write_text(SITE)
    body, _ = scheduler_conf(file, CHANGES)
    (written,) = edited(file, CHANGES).files.values()
    # A file keeps the settings of a removed queue, since a refresh looks for its state.
    expected = {key: value for key, value in properties(written).items() if ".root.old." not in key}
    headers = {"Content-Type": "application/xml", "Accept": "application/xml"}

    with resource_manager(tmp_path) as yarn:
        url, direct = f"{yarn.url}/ws/v1/cluster/scheduler-conf", build_opener(ProxyHandler({}))
        direct.open(Request(url, body.encode(), headers, method="PUT")).close()
        with direct.open(Request(url, headers=headers)) as reply:
            assert properties(reply.read()) == expected
