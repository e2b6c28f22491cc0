"""Claims that wait for their first consumer, with Kubernetes' real volume controllers."""

from __future__ import annotations

import pytest

from tests.kubernetes.server import wait_until
from tests.runtime.kubernetes.manifests import (
    attach_limit,
    claim,
    in_gang,
    mounting,
    node,
    pod,
    storage_class,
    volume,
)

pytestmark = pytest.mark.usefixtures("controllers")

CLAIMS = "/api/v1/namespaces/alice/persistentvolumeclaims"
SELECTED = "volume.kubernetes.io/selected-node"


def test_a_gang_gets_local_volumes_all_at_once_or_none(cluster):
    cluster.add(*map(node, "abc"), storage_class("local"))
    cluster.add(volume("tiny", "local", "1Mi", on="a"), volume("on-b", "local", on="b"))
    for name in ("x", "y"):
        member = pod(f"alice/{name}", notes=in_gang("g", 2), volumes=mounting(name))
        cluster.add(claim(f"alice/{name}", "local"), member)
    cluster.start()
    cluster.wait_until_told("alice/x", "no free nodes suit all of the gang's pods")
    assert not any(each["spec"].get("volumeName") for each in cluster.server.list(CLAIMS))

    cluster.add(volume("on-c", "local", on="c"))
    cluster.wait_until_running(2)
    for each in cluster.server.list(CLAIMS):
        assert each["status"]["phase"] == "Bound"
        host = cluster.bound()[f"alice/{each['metadata']['name']}"]
        assert each["spec"]["volumeName"] == f"on-{host}"


def test_a_volume_with_a_beta_zone_label_draws_its_pod_to_that_zone(cluster):
    zones = {"a": "east", "b": "west", "c": "north"}
    cluster.add(*(node(n, labels={"topology.kubernetes.io/zone": zones[n]}) for n in zones))
    cluster.add(volume("old", "", labels={"failure-domain.beta.kubernetes.io/zone": "west"}))
    cluster.add(claim("alice/old", "", volumeName="old"), pod("alice/p", volumes=mounting("old")))
    cluster.start()
    assert wait_until(cluster.bound, "it is bound") == {"alice/p": "b"}


def provision(cluster, name):
    """As a CSI driver's provisioner would. Returns the node that was selected."""

    def selected():
        found = cluster.server.call("GET", f"{CLAIMS}/{name}", tolerating=[404])
        return found if found and SELECTED in found["metadata"].get("annotations", {}) else None

    metadata = wait_until(selected, f"{name} has a node")["metadata"]
    reference = {key: metadata[key] for key in ("namespace", "name", "uid")}
    host = metadata["annotations"][SELECTED]
    assert f"alice/{name.split('-')[0]}" not in cluster.bound()
    cluster.add(volume(name, "disks", on=host, claimRef=reference))
    return host


def test_volumes_are_provisioned_in_the_allowed_zone_and_within_attach_limits(cluster):
    east = [{"matchLabelExpressions": [{"key": "zone", "values": ["east"]}]}]
    template = {"volumeClaimTemplate": {"spec": claim("alice/_", "disks")["spec"]}}
    cluster.add(
        node("far", labels={"zone": "west"}),
        *(node(name, labels={"zone": "east"}) for name in "ab"),
        *(attach_limit(name, 1) for name in "ab"),
        storage_class("disks", "disks.test", allowedTopologies=east),
        claim("alice/db", "disks"),
        pod("alice/db", volumes=mounting("db")),
        pod("alice/etl", volumes=[{"name": "scratch", "ephemeral": template}]),
    )
    cluster.start()
    hosts = {"alice/db": provision(cluster, "db"), "alice/etl": provision(cluster, "etl-scratch")}
    cluster.wait_until_running(2)
    assert cluster.bound() == hosts
    assert sorted(hosts.values()) == ["a", "b"]

    cluster.add(claim("alice/late", "disks"), pod("alice/late", volumes=mounting("late")))
    cluster.wait_until_told("alice/late", "2 at the limit of attached volumes for disks.test")
    cluster.kubelets.remove("alice/db")

    # A provisioner that fails takes the annotation off, and the pod is placed anew.
    def annotations():
        return cluster.server.call("GET", f"{CLAIMS}/late")["metadata"].get("annotations", {})

    wait_until(lambda: SELECTED in annotations(), "it has a node")
    cluster.server.call("PATCH", f"{CLAIMS}/late", {"metadata": {"annotations": {SELECTED: None}}})
    cluster.schedulers[0].wait_for_log("the provisioner has given")
    assert provision(cluster, "late") == hosts["alice/db"]
    cluster.wait_until_bound("alice/late")
