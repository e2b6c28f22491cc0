"""Volcano's Queues and PodGroups, with its real CRDs. It was reported to stall in the first two."""

from __future__ import annotations

import json
import signal
import subprocess
import sys

import pytest
import yaml

from tests.kubernetes.kubelets import amounts
from tests.kubernetes.server import CONF, environment, wait_until
from tests.runtime.kubernetes.manifests import (
    GPU,
    VOLCANO,
    node,
    pod_group,
    volcano_job,
    volcano_queue,
)

pytestmark = pytest.mark.usefixtures("volcano")


def queue(name, capability, deserved=None, **spec):
    shares = {"capability": {GPU: capability}, "deserved": {GPU: deserved} if deserved else {}}
    return volcano_queue(name, **shares, **spec)


def test_a_full_cluster_of_320_gpus_does_not_block_reclaim(cluster):
    """root (320 GPUs, all in use)
    +-- a        deserves 160
    |   +-- a1   deserves  80, uses  64, and asks for 8 more
    |   +-- a2   deserves  80, uses  88 in one gang
    +-- b        deserves 160, uses 168 in one gang
    """
    cluster.add(
        *(node(f"gpu-{index}", gpus=8) for index in range(40)),
        queue("root", 320),
        queue("a", 320, 160),
        queue("a1", 160, 80, parent="a"),
        queue("a2", 160, 80, parent="a"),
        queue("b", 320, 160),
        *volcano_job("alice/a1", 8, "a1", gpus=8),
        *volcano_job("bob/a2", 11, "a2", gpus=8),
        *volcano_job("carol/b", 21, "b", gpus=8),
    )
    cluster.kubelets.replaces = lambda pod: True
    scheduler = cluster.start("--volcano-queues")
    cluster.wait_until_running(40)

    cluster.add(*volcano_job("alice/late", 1, "a1", gpus=8))
    cluster.wait_until_bound("alice/late-0")
    # Both borrowers are at their minimum, so the smaller gang goes, whole, and waits as a whole.
    wait_until(lambda: len(cluster.kubelets.evicted) == 11, "the gang is evicted")
    waiting = wait_until(
        lambda: [key for key in cluster.kubelets.snapshot() if "." in key], "it is made anew"
    )
    cluster.wait_until_told(waiting[0], "11 members at once")
    assert cluster.by_namespace() == {"alice": 9, "carol": 21}
    assert sorted(cluster.kubelets.evicted) == sorted(f"bob/a2-{index}" for index in range(11))
    assert scheduler.metric(f'capsched_queue_used{{queue="root.a.a1",resource="{GPU}"}}') == 72

    cluster.kubelets.remove("alice/late-0")
    wait_until(lambda: cluster.by_namespace()["bob"] == 11, "the gang is back")


def test_losing_a_gpu_stops_nobody(cluster):
    """root (32 GPUs, then 31)
    +-- a          at most 32
    +-- b          at most 10
        +-- team   at most  5
    """
    cluster.add(
        *(node(f"gpu-{index}", gpus=8) for index in range(4)),
        *(queue("root", 32), queue("a", 32), queue("b", 10), queue("team", 5, parent="b")),
        *volcano_job("alice/running", 1, "a", gpus=8),
    )
    scheduler = cluster.start("--volcano-queues")
    cluster.wait_until_bound("alice/running-0")

    faulty = cluster.bound()["alice/running-0"]
    status = node(faulty, gpus=7)["status"]
    cluster.server.call("PATCH", f"/api/v1/nodes/{faulty}/status", {"status": status})
    cluster.wait_until_running(1)
    cluster.kubelets.allocatable[faulty] = amounts(status["allocatable"])
    total = f'capsched_queue_maximum{{queue="root",resource="{GPU}"}}'
    wait_until(lambda: scheduler.metric(total) == 31, "the loss is seen")

    cluster.add(
        *volcano_job("bob/team", 5, "team", gpus=1), *volcano_job("alice/a", 2, "a", gpus=8)
    )
    cluster.wait_until_running(8)
    assert scheduler.metric("capsched_queues_valid") == 1
    assert not cluster.kubelets.evicted


def test_queue_objects_are_followed_and_a_bad_one_stops_only_itself(cluster):
    cluster.add(node("n", gpus=8), *volcano_job("alice/p", 2, "ml", gpus=2))
    scheduler = cluster.start("--volcano-queues")
    scheduler.wait_for_log("there is no Volcano Queue")
    assert scheduler.state.startswith("waiting")

    cluster.add(queue("ml", 2))
    cluster.wait_until_told("alice/p-0", "more than the maximum of root.ml")
    cluster.add(queue("orphan", 1, parent="nobody"), *volcano_job("carol/p", 1, "orphan"))
    scheduler.wait_for_log("the parent of orphan, nobody, is not defined")

    scheduler.stop(signal.SIGTERM)
    cluster.add(*volcano_job("bob/p", 1, "ml", gpus=1))
    cluster.start("--volcano-queues")
    cluster.wait_until_bound("bob/p-0")
    cluster.wait_until_told("carol/p-0", "its Queue is refused: the parent of orphan")
    cluster.server.call("PATCH", f"/apis/{VOLCANO}/queues/ml", queue("ml", 8))
    cluster.wait_until_bound("alice/p-0", "alice/p-1")


def wait_for_status(cluster, path, **wanted):
    def found():
        status = cluster.server.call("GET", f"/apis/{VOLCANO}/{path}").get("status", {})
        return status if all(status.get(key) == wanted[key] for key in wanted) else None

    return wait_until(found, f"{path} has {wanted}")


def test_the_documented_switch_from_volcano(cluster):
    """Its manifests, with the shipped rights and arguments, up to the status that kubectl shows."""
    server, path = cluster.server, "/apis/apps/v1/namespaces/capsched/deployments/capsched"
    server.install(CONF / "deployment.yaml")
    patch = json.loads((CONF / "optional" / "replace-volcano.json").read_text())
    (container,) = server.call("PATCH", path, patch)["spec"]["template"]["spec"]["containers"]
    server.call("DELETE", path)
    arguments = [each for each in container["args"] if not each.startswith("--listen")]

    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 10}
    theirs = {"schedulerName": "volcano", "gpus": 1}
    cluster.add(node("n", gpus=2), queue("ml", 2), priority | {"metadata": {"name": "urgent"}})
    cluster.add(*volcano_job("alice/old", 2, "ml", nodeName="n", **theirs))
    group, *members = volcano_job("bob/new", 2, "ml", **theirs)
    cluster.add(group)
    cluster.start(*arguments)
    old, new = "namespaces/alice/podgroups/old", "namespaces/bob/podgroups/new"
    wait_for_status(cluster, old, phase="Running", running=2)
    wait_for_status(
        cluster, "queues/ml", allocated={"cpu": "2000m", "memory": "0Mi", GPU: "2", "pods": "2"}
    )

    # A job's controller makes its pods only once its PodGroup is let in.
    assert "conditions" not in wait_for_status(cluster, new, phase="Inqueue", running=0)
    cluster.add(*members)
    (shown,) = wait_until(lambda: wait_for_status(cluster, new).get("conditions"), "it says why")
    assert shown["type"] == "Unschedulable"
    assert shown["message"].startswith("2/2 tasks in gang unschedulable: ")

    cluster.add(*volcano_job("carol/hot", 2, "ml", priorityClassName="urgent", **theirs))
    cluster.wait_until_bound("carol/hot-0", "carol/hot-1")
    assert sorted(cluster.kubelets.evicted) == ["alice/old-0", "alice/old-1"]
    wait_for_status(cluster, old, phase="Inqueue", running=0)
    cluster.wait_until_running(2)
    cluster.kubelets.end("carol/hot-0")
    cluster.kubelets.end("carol/hot-1", "Failed")
    hot = "namespaces/carol/podgroups/hot"
    wait_for_status(cluster, hot, phase="Completed", running=0, succeeded=1, failed=1)
    assert wait_for_status(cluster, new, phase="Running")["conditions"][0]["type"] == "Scheduled"


def capsched(*arguments):
    command = [sys.executable, "-P", "-m", "capsched", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_cluster_that_volcano_schedules_is_explained_and_replayed(cluster, tmp_path):
    theirs = {"schedulerName": "volcano", "gpus": 2}
    idle = pod_group("carol/idle", 1) | {"status": {"phase": "Pending"}}
    cluster.add(
        node("n", gpus=8),
        node("closed", gpus=8, unschedulable=True),
        queue("ml", 4),
        idle,
        *volcano_job("alice/train", 2, "ml", nodeName="n", activeDeadlineSeconds=7200, **theirs),
        *volcano_job("bob/tune", 2, "ml", **theirs),
        *volcano_job("bob/half", 2, "ml", **theirs)[:2],
    )
    cluster.add_account("lister", lambda rule: "watch" in rule["verbs"], leads=False)
    cluster.wait_until_running(2)
    workload, queues = tmp_path / "now.yaml", tmp_path / "queues.json"
    access = f"--kubeconfig={cluster.server.kubeconfig('lister')}"
    result = json.loads(capsched("explain", access, "--json", "--save-workload", workload))
    told = result["applications"]
    assert told.keys() == {"bob/tune", "bob/half", "carol/idle"}
    assert told["bob/tune"]["reason"]["code"] == "queue-maximum"
    assert "To start it: set " in told["bob/tune"]["text"]
    assert "has 1 of the 2 pods that it needs" in told["bob/half"]["text"]

    queues.write_text(json.dumps(cluster.server.call("GET", f"/apis/{VOLCANO}/queues")))
    replayed = json.loads(capsched("simulate", queues, workload, "--json"))["applications"]
    assert replayed.keys() == {"alice/train", "bob/tune"}
    assert 3600 < replayed["bob/tune"]["started"] == replayed["alice/train"]["finished"] <= 7200
    assert yaml.safe_load(workload.read_text())["applications"][1]["tasks"][0]["selector"]

    compared = capsched("compare", queues, queues, workload, "--set=root.ml.maximum-capacity=100")
    assert "better for root.ml" in compared
    tuned = capsched("tune", queues, workload, "--goal=ml:p95-wait<=1m", "--vary=maximum-capacity")
    assert "meets the goal" in tuned
