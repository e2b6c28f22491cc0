"""What the real Binding API refuses, and what capsched does about it."""

from __future__ import annotations

import socket

import pytest

from tests.kubernetes.server import pod_path, wait_until
from tests.runtime.kubernetes.manifests import gang, node, pods

MEMBERS = [f"alice/g-{index}" for index in range(4)]


def test_a_gang_is_bound_whole_or_not_at_all(cluster):
    cluster.add(node("a", gpus=3), *gang("alice/g", 4, gpus=1))
    cluster.start()
    cluster.wait_until_told("alice/g-3", "the gang needs")
    assert not cluster.bound()

    cluster.refuse_binding("alice/g-2", even_in_rehearsal=True)
    cluster.add(node("b", gpus=1))
    cluster.wait_until_told("alice/g-2", "not this one")
    assert not cluster.bound()

    cluster.allow_bindings()
    cluster.wait_until_bound(*MEMBERS)


@pytest.mark.parametrize("kind", ["Validating", "Mutating"])
def test_no_member_is_bound_while_a_webhook_stops_one(cluster, kind):
    cluster.add(node("n"), *gang("alice/g", 4))
    server, path = cluster.server, pod_path("alice/g-1")
    metadata = server.call("GET", path)["metadata"]
    probe = {"metadata": {"name": "g-1", "uid": metadata["uid"]}, "target": {"name": "n"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    is_it = f"object.metadata.uid == '{metadata['uid']}'"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        webhook = {
            "name": "deaf.capsched.example",
            "clientConfig": {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}"},
            "rules": [rule | {"resources": ["pods/binding"]}],
            # A condition that cannot be evaluated refuses the request.
            "matchConditions": [{"name": "one", "expression": f"{is_it} && object.nonsense"}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "deaf"}}
        cluster.add({**head, "kind": f"{kind}WebhookConfiguration", "webhooks": [webhook]})
        path += "/binding?dryRun=All"
        wait_until(lambda: not server.call("POST", path, probe, tolerating=[403]), "it applies")
        cluster.start()
        cluster.wait_until_told("alice/g-1", "nonsense")
        assert not cluster.bound()


def test_a_gang_whose_binding_fails_midway_is_completed(cluster):
    cluster.add(node("n"), *gang("alice/g", 4))
    cluster.refuse_binding("alice/g-2", even_in_rehearsal=False)
    cluster.start("--gang-timeout=3600")
    cluster.wait_until_told("alice/g-2", "not this one")
    cluster.wait_until_running(3)
    cluster.allow_bindings()
    cluster.wait_until_bound(*MEMBERS)
    assert not cluster.kubelets.evicted


def test_a_gang_whose_binding_cannot_be_completed_is_undone(cluster):
    cluster.add(node("n"), *gang("alice/g", 4))
    cluster.refuse_binding("alice/g-2", even_in_rehearsal=False)
    cluster.start("--gang-timeout=1")
    wait_until(lambda: len(cluster.kubelets.evicted) == 3, "the three bound pods are evicted")
    assert "could not be made whole" in cluster.wait_for_event("alice/g-0", "Preempted")
    assert not cluster.bound()


def test_a_gang_left_partial_by_a_dead_leader_is_completed_first(cluster):
    cluster.add(node("n", cpu=4), *pods("bob/older", 4), *gang("alice/g", 4))
    binding = {"metadata": {"name": "g-0"}, "target": {"name": "n"}}
    cluster.server.call("POST", f"{pod_path('alice/g-0')}/binding", binding)
    cluster.start()
    cluster.wait_until_bound(*MEMBERS)
