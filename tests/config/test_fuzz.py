"""A damaged queue file is read, or refused with its name, and never gives a traceback."""

import json
import random

import pytest

from capsched import InputError, load_config
from tests.config.support import full_names
from tests.damage import SEEDS, damaged

PROPERTIES = full_names(
    {
        "root.queues": "a,b",
        "root.a.capacity": "3w",
        "root.b.capacity": "${yarn.w}",
        "yarn.w": "1w",
        "root.a.maximum-allocation": "memory-mb=2048,vcores=2",
        "root.a.acl_application_max_priority": "[user=u max_priority=2]",
        "root.b.auto-queue-creation-v2.enabled": "true",
        "queue-mappings": "u:%user:b.%user",
    }
)
LINES = "".join(f"{name}={value}\n" for name, value in PROPERTIES.items())
XML = """<?xml version="1.0"?><configuration>
<property><name>yarn.scheduler.capacity.root.queues</name><value>a</value></property>
<property name="yarn.resource-types" value="gpu" final="true"/>
<property><name>yarn.scheduler.capacity.root.a.capacity</name>
<value>[memory=1024,vcores=1,gpu=2]</value></property>
<include href="absent.xml"><fallback/></include></configuration>"""
YAML = """preemption: {policy: reclaim, max-wait-before-kill: 30s}
mapping-rules: [{type: user, matches: u, policy: custom, custom-placement: b}]
queues:
  a: &a {deserved: {cpu: 500m, memory: 1Gi}, guarantee: {memory: 1}, user-settings.u.weight: 0.5}
  b:
    <<: *a
    acl-submit-applications: {users: [u]}
    accessible-node-labels: {p: {capacity: 50}}
hadoop-properties: {yarn.acl.enable: true}
"""
VOLCANO = """kind: Queue
metadata: {name: a, annotations: {}, creationTimestamp: 1}
spec: {deserved: {cpu: 2, memory: 4Gi}, capability: {gpu: 1}, guarantee: {resource: {cpu: 1}}}
---
kind: List
items:
- apiVersion: scheduling.volcano.sh/v1beta1
  metadata: {name: b}
  spec: {parent: a, weight: 2, priority: 1, reclaimable: false}
  status: {state: Open}
"""
EMBEDDED = f"""kind: ConfigMap
data:
  capacity-scheduler.xml: |
    {XML.replace(chr(10), " ")}
env: [YARN_CONF_yarn_acl_enable=true, {{key: yarn.admin.acl, value: u, isFinal: true}}]
properties: {json.dumps({"yarn:yarn.scheduler.maximum-allocation-mb": 4096})}
"""
FILES = {"q.xml": XML, "q.env": LINES, "q.yaml": YAML, "v.yaml": VOLCANO, "e.yaml": EMBEDDED}
VALUES = [
    *("root", "*", "a", "100", "0w", "50%", "${yarn.w}", "${env.}", "[memory=]", "1e30Ei", "%x"),
    *("queues", "property", "Queue", "<property/>", "&#0;", "!!set", "{{ x }}", "yarn.", "q.xml"),
]


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    path, read = tmp_path / name, 0
    for seed in SEEDS:
        path.write_bytes(damaged(FILES[name], random.Random(seed), VALUES))
        try:
            load_config(path)
            read += 1
        except InputError as error:
            assert all(each.source for each in error.problems), (seed, error)  # noqa: PT017
        except Exception as error:
            error.add_note(f"seed {seed}: {path.read_bytes()!r:.2000}")
            raise
    assert 0 < read < len(SEEDS)  # or the damage is too little or too much to tell anything
