"""Binding, explaining and running the service, on a real API server."""

from __future__ import annotations

import signal

import pytest
import yaml

from tests.kubernetes.cluster import LEASES, USERS
from tests.kubernetes.server import CONF, path_of, pod_path, wait_until
from tests.runtime.kubernetes.manifests import container, key_of, node, one_queue, pod, pods


def test_three_namespaces_share_a_queue_by_its_user_limits(cluster):
    cluster.add(*(node(f"n{index}", cpu=10) for index in range(3)))
    for user in USERS:
        cluster.add(*pods(f"{user}/p", 30))
    scheduler = cluster.start(queues=one_queue(**{"minimum-user-limit-percent": 25}))
    cluster.wait_until_running(30)
    assert cluster.by_namespace() == {"alice": 10, "bob": 10, "carol": 10}
    sample = 'capsched_user_used{queue="root.default",resource="cpu",user="bob"}'
    assert scheduler.metric(sample) == 10

    # What carol gives up goes to the other two alike, though all of alice's pods are older.
    cluster.server.delete_all("/api/v1/namespaces/carol/pods")
    wait_until(lambda: cluster.by_namespace() == {"alice": 15, "bob": 15}, "they have half each")


def test_a_pod_at_its_user_limit_says_so_in_its_condition_and_in_an_event(cluster):
    cluster.add(node("n", cpu=20), *pods("alice/p", 7))
    scheduler = cluster.start(queues=one_queue(**{"user-limit-factor": 0.25}))
    cluster.wait_until_running(6)  # as in YARN, a user may go over the limit by one container
    (waiting,) = {f"alice/p-{index}" for index in range(7)} - cluster.bound().keys()
    condition = cluster.wait_until_told(waiting, "user alice is at the user limit in root.default")
    assert (condition["status"], condition["reason"]) == ("False", "UserLimit")
    assert "at the user limit" in cluster.wait_for_event(waiting, "FailedScheduling")
    assert cluster.wait_for_event("alice/p-0", "Scheduled") == "bound to n in root.default"
    assert scheduler.metric('capsched_pods_waiting{queue="root.default",user="alice"}') == 1
    bindings = 'capsched_bindings_total{queue="root.default"}'
    wait_until(lambda: scheduler.metric(bindings) == 6, "all bindings are counted")

    cluster.write_queues(one_queue(capacity="all of it"))
    assert "queues.yaml:1:" in cluster.wait_for_event("capsched/capsched", "BadQueues")
    assert scheduler.metric("capsched_queues_valid") == 0
    cluster.add(pod("bob/p"))
    cluster.wait_until_bound("bob/p")
    assert waiting not in cluster.bound()

    cluster.write_queues(one_queue())
    cluster.wait_until_bound(waiting)
    assert scheduler.metric("capsched_queues_valid") == 1


def test_fit_with_the_fields_that_the_server_fills_in(cluster):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    on_host = {"hostNetwork": True, "containers": [container(ports=[{"containerPort": 29500}])]}
    devices = [{"name": "gpu", "resourceClaimName": "gpu"}]
    cluster.add(
        node("cordoned", unschedulable=True),
        node("gpu", gpus=1, taints=[taint]),
        node("plain"),
        pod("bob/other", cpu=7, nodeName="plain", schedulerName="default-scheduler"),
        pod("alice/big", cpu=2),
        pod("alice/train", gpus=1, tolerations=[{"key": "gpu", "operator": "Exists"}]),
        pod("alice/gated", schedulingGates=[{"name": "wait"}]),
        pod("alice/devices", resourceClaims=devices),
        *pods("alice/host", 2, **on_host),
    )
    cluster.start()
    assert cluster.wait_until_told("alice/big", "1 cordoned")["reason"] == "Unschedulable"
    cluster.wait_until_told("alice/devices", "capsched does not evaluate resource claims")
    cluster.wait_until_told("alice/host-1", "host port 29500 in use")
    cluster.wait_until_running(3)
    assert cluster.bound() == {"bob/other": "plain", "alice/train": "gpu", "alice/host-0": "plain"}
    assert cluster.condition("alice/gated")["reason"] == "SchedulingGated"

    cluster.server.call("PATCH", pod_path("alice/gated"), {"spec": {"schedulingGates": None}})
    cluster.server.call("PATCH", "/api/v1/nodes/cordoned", {"spec": {"unschedulable": False}})
    cluster.wait_until_bound("alice/gated", "alice/big", "alice/host-1")


def test_the_server_accepts_an_overcommitted_node_and_the_audit_does_not(cluster):
    cluster.add(node("n", gpus=8), *pods("alice/p", 2, gpus=5, nodeName="n"))
    cluster.wait_until_running(2)
    assert cluster.kubelets.faults.pop().endswith("overcommitted nvidia.com/gpu on n")


def test_a_dry_run_needs_only_to_read_and_changes_nothing(cluster):
    cluster.add_account("reader", lambda rule: "watch" in rule["verbs"], leads=False)
    cluster.add(node("n"), *pods("alice/p", 2, cpu=8))
    before = cluster.server.list("/api/v1/pods")
    scheduler = cluster.start("--dry-run", account="reader")
    scheduler.wait_for_log("would bind alice/p-0 to n in root.default")
    scheduler.wait_for_log("alice/p-1 would wait: ")
    assert scheduler.stop(signal.SIGTERM) == 0
    assert cluster.server.list("/api/v1/pods") == before
    assert not cluster.server.list(LEASES)


def test_without_the_rights_for_newer_kinds_it_schedules_all_that_needs_none(cluster):
    groups = {"", "storage.k8s.io", "scheduling.volcano.sh", "policy", "events.k8s.io"}
    cluster.add_account("frugal", lambda rule: groups.issuperset(rule["apiGroups"]))
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "1", "controller": True}
    owned = pod("alice/owned")
    owned["metadata"]["ownerReferences"] = [owner]
    cluster.add(node("n"), owned, pod("alice/co", labels={"scheduling.x-k8s.io/pod-group": "g"}))
    scheduler = cluster.start(account="frugal")
    cluster.wait_until_bound("alice/owned")
    cluster.wait_until_told("alice/co", "apply its access.yaml")
    assert scheduler.log.count("going on without /apis/batch/v1/jobs") == 1


def test_the_deployment_is_valid_and_its_pods_pass_the_restricted_standard(server):
    for manifest in yaml.safe_load_all((CONF / "deployment.yaml").read_text()):
        server.call("POST", f"{path_of(manifest)}?dryRun=All&fieldValidation=Strict", manifest)
    template = {"metadata": {"name": "capsched"}, "spec": manifest["spec"]["template"]["spec"]}
    assert key_of(server.call("POST", "/api/v1/namespaces/capsched/pods?dryRun=All", template))


@pytest.mark.parametrize(
    ("verb", "resource"),
    [("delete", "pods"), ("create", "pods"), ("patch", "pods"), ("list", "secrets")],
)
def test_the_service_account_may_not(server, verb, resource):
    attributes = {"verb": verb, "resource": resource, "namespace": "alice"}
    spec = {"user": "system:serviceaccount:capsched:capsched", "resourceAttributes": attributes}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    assert not server.call("POST", path, {"spec": spec})["status"]["allowed"]
