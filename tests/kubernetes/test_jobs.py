"""Gangs that Kubernetes' real Job and CronJob controllers make, and what eviction does to them."""

from __future__ import annotations

import re
import time
from datetime import datetime

import pytest
import yaml

from tests.kubernetes.server import CONF, pod_path, wait_until
from tests.runtime.kubernetes.manifests import in_gang, job, node, pod, pod_group, two_queues

pytestmark = pytest.mark.usefixtures("controllers")

JOBS = "/apis/batch/v1/namespaces/alice/jobs"


def gang_job(name, count, **spec):
    template = pod("alice/_", queue="a", notes=in_gang("g", count))
    return job(f"alice/{name}", count, template=template, **spec)


def has(cluster, name, condition):
    conditions = cluster.server.call("GET", f"{JOBS}/{name}")["status"].get("conditions", [])
    return any(each["type"] == condition for each in conditions)


def test_each_run_of_a_cron_job_is_a_gang_of_its_own(cluster):
    template = {"spec": gang_job("_", 3)["spec"]}
    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}}
    cron["spec"] = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": template}
    made = cluster.server.call("POST", "/apis/batch/v1/namespaces/alice/cronjobs", cron)
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "controller": True}

    def run(name):
        """As `kubectl create job --from` does."""
        manifest = gang_job(name, 3)
        manifest["metadata"]["ownerReferences"] = [owner | {"uid": made["metadata"]["uid"]}]
        cluster.add(manifest)
        return cluster.wait_for_pods_of(name, 3)

    cluster.add(node("n", cpu=4))
    cluster.start(queues=two_queues())
    first = run("first")
    cluster.wait_until_running(3)
    # Neither the first run's running pods nor its succeeded ones make up the second's minimum.
    second = run("second")
    cluster.wait_until_told(second[0], "gang")
    assert cluster.bound().keys() == set(first)
    cluster.kubelets.end(first[0])
    cluster.add(pod("bob/probe", cpu=None, queue="b"))  # it is seen after that end
    cluster.wait_until_bound("bob/probe")
    assert cluster.bound().keys() == {*first[1:], "bob/probe"}
    cluster.kubelets.end(first[1])
    cluster.wait_until_bound(*second)


@pytest.mark.usefixtures("volcano")
def test_a_jobs_pods_are_a_gang_before_volcanos_controller_says_so(cluster):
    notes = {"scheduling.volcano.sh/group-min-member": "3"}
    cluster.add(node("a", cpu=2))
    cluster.start().wait_until_it_is("scheduling")
    cluster.add(job("alice/j", 3, notes=notes))
    members = cluster.wait_for_pods_of("j", 3)
    cluster.wait_until_told(members[0], "the gang needs")

    # What that controller does, caught in the middle
    name = f"podgroup-{cluster.server.call('GET', f'{JOBS}/j')['metadata']['uid']}"
    cluster.add(pod_group(f"alice/{name}", 3))
    patch = {"metadata": {"annotations": {"scheduling.k8s.io/group-name": name}}}
    cluster.server.call("PATCH", pod_path(members[0]), patch)
    assert not cluster.bound()
    cluster.add(node("b", cpu=1))
    cluster.wait_until_bound(*members)


@pytest.mark.usefixtures("coscheduling")
def test_a_coscheduling_pod_group_is_a_gang(cluster):
    template = pod("alice/_", labels={"scheduling.x-k8s.io/pod-group": "g"})
    group = pod_group("alice/g", 3) | {"apiVersion": "scheduling.x-k8s.io/v1alpha1"}
    cluster.add(node("a", cpu=2), group, job("alice/j", 3, template=template))
    cluster.start()
    members = cluster.wait_for_pods_of("j", 3)
    cluster.wait_until_told(members[0], "the gang needs")
    assert not cluster.bound()
    cluster.add(node("b", cpu=1))
    cluster.wait_until_bound(*members)


def test_a_crashed_members_place_is_kept_while_its_job_backs_off(cluster):
    cluster.add(node("n", cpu=3), gang_job("j", 3))
    queues = {"queues": two_queues()["queues"]}
    cluster.start("--gang-timeout=3600", queues=queues)
    cluster.wait_until_running(3)
    cluster.add(pod("bob/rival", queue="b"))
    cluster.wait_until_told("bob/rival", "no node has")
    crashed = cluster.pods_of("j")[0]
    cluster.kubelets.end(crashed, "Failed")
    wait_until(lambda: crashed not in cluster.pods_of("j"), "the crash is seen")
    cluster.wait_until_running(3)
    assert cluster.by_namespace() == {"alice": 3}


def test_a_jobs_deadline_is_its_pods_estimate(cluster):
    cluster.add(node("n", cpu=1), job("alice/j", 1, activeDeadlineSeconds=7200))
    cluster.start()
    cluster.wait_until_running(1)
    cluster.add(pod("bob/next"))
    message = cluster.wait_until_told("bob/next", "expected to start at ")["message"]
    expected = datetime.fromisoformat(message.rpartition(" at ")[2].replace(" UTC", "Z"))
    assert 6600 < expected.timestamp() - time.time() < 7300


def documented_policy():
    page = (CONF.parents[1] / "docs" / "kubernetes.md").read_text(encoding="utf-8")
    manifest = re.search(r"```yaml\n(apiVersion: batch/v1\n.*?)```", page, re.DOTALL)[1]
    return yaml.safe_load(manifest)["spec"]["podFailurePolicy"]


def test_eviction_fails_a_job_unless_it_has_the_documented_policy(cluster):
    def single(name, **spec):
        return job(f"alice/{name}", 1, template=pod("alice/_", queue="a"), backoffLimit=0, **spec)

    cluster.add(node("n", cpu=2), single("frail"))
    cluster.add(single("hardy", podFailurePolicy=documented_policy()))
    queues = two_queues()
    borrower = {"capacity": 0, "user-limit-factor": -1, "maximum-applications": 10}
    queues["queues"] = {"a": borrower, "b": {"capacity": 100}}
    cluster.start(queues=queues)
    cluster.wait_until_running(2)
    assert "podFailurePolicy" in cluster.wait_for_event("alice/frail", "EvictionCountsAsFailure")

    cluster.add(pod("bob/claimant", cpu=2, queue="b"))
    cluster.wait_until_bound("bob/claimant")
    wait_until(lambda: has(cluster, "frail", "Failed"), "the Job without the policy has failed")
    cluster.kubelets.remove("bob/claimant")
    (again,) = cluster.wait_for_pods_of("hardy", 1)
    cluster.wait_until_running(1)
    cluster.kubelets.end(again)
    wait_until(lambda: has(cluster, "hardy", "Complete"), "the Job with the policy is complete")
    assert not cluster.events("alice/hardy", "EvictionCountsAsFailure")


@pytest.mark.usefixtures("volcano")
def test_a_tasks_minimum_goes_by_its_label_where_the_annotation_is_missing(cluster):
    def member(name, task):
        notes, labels = {"scheduling.k8s.io/group-name": "g"}, {"volcano.sh/task-spec": task}
        return pod(f"alice/{name}", notes=notes, labels=labels)

    group = pod_group("alice/g", 2, minTaskMember={"chief": 1, "worker": 1})
    cluster.add(node("n", cpu=2), group, member("w1", "worker"), member("w2", "worker"))
    cluster.start()
    cluster.wait_until_told("alice/w1", "too few pods of the task chief")
    cluster.add(member("chief", "chief"))
    cluster.wait_until_running(2)
    assert "alice/chief" in cluster.bound()


@pytest.mark.usefixtures("volcano")
def test_the_queue_that_the_crd_fills_in_yields_to_the_pods_annotation(cluster):
    member = pod("alice/p", queue="b", notes={"scheduling.k8s.io/group-name": "g"})
    cluster.add(node("n"), pod_group("alice/g", 1), member)
    cluster.start(queues=two_queues())
    assert cluster.wait_for_event("alice/p", "Scheduled") == "bound to n in root.b"
