"""Selectors, topology and rules about other pods, on a real API server."""

from __future__ import annotations

from collections import Counter

import pytest

from tests.runtime.kubernetes.manifests import (
    HOST,
    away,
    gang,
    hypernode,
    in_gang,
    near,
    node,
    pod,
    pods,
    rather,
    spread,
    volcano_job,
)


def test_a_gang_starts_once_one_zone_has_enough_nodes_of_its_model(cluster):
    def machine(name, zone, model):
        return node(name, gpus=8, labels={"zone": zone, "model": model})

    notes = in_gang("g", 2) | {"capsched/together": "zone"}
    cluster.add(
        machine("a", "east", "h100"),
        machine("b", "west", "h100"),
        machine("c", "west", "t4"),
        *pods("alice/g", 2, gpus=8, notes=notes, nodeSelector={"model": "h100"}),
    )
    cluster.start()
    cluster.wait_until_told("alice/g-0", "zone")
    assert not cluster.bound()

    cluster.server.call("PATCH", "/api/v1/nodes/c", {"metadata": {"labels": {"model": "h100"}}})
    cluster.wait_until_bound("alice/g-0", "alice/g-1")
    assert sorted(cluster.bound().values()) == ["b", "c"]


def zones(*names):
    return [node(f"{zone}-{n}", labels={"zone": zone}) for zone in names for n in range(2)]


def where(cluster, prefix):
    return [name for key, name in cluster.bound().items() if key.startswith(prefix)]


def zones_of(cluster, prefix):
    return Counter(name.split("-")[0] for name in where(cluster, prefix))


def test_affinity_anti_affinity_and_spread_hold_although_the_queue_packs(cluster):
    def app(name):
        return {"app": name}

    cluster.add(
        *zones("east", "north", "west"),
        pod("alice/db", labels=app("db"), nodeName="west-1", schedulerName="default-scheduler"),
        *pods("alice/cache", 3, labels=app("c"), affinity=near("zone", "db") | away(HOST, "c")),
        *pods("alice/web", 6, labels=app("w"), topologySpreadConstraints=spread("zone", "w")),
        *gang("alice/mpi", 2, labels=app("m"), affinity=near("zone", "m") | away(HOST, "m")),
        *pods("alice/shy", 3, labels=app("s"), affinity=rather("podAntiAffinity", "zone", "s")),
        pod("alice/fond", affinity=rather("podAffinity", HOST, "db")),
    )
    cluster.start(queues={"placement": "pack", "queues": {"default": {"capacity": 100}}})
    cluster.wait_until_running(15)
    cluster.wait_until_told("alice/cache-2", "2 not matching its pod anti-affinity")
    assert sorted(where(cluster, "alice/cache")) == ["west-0", "west-1"]
    assert zones_of(cluster, "alice/web") == {"east": 2, "north": 2, "west": 2}
    assert (len(set(where(cluster, "alice/mpi"))), len(zones_of(cluster, "alice/mpi"))) == (2, 1)
    assert len(zones_of(cluster, "alice/shy")) == 3
    assert where(cluster, "alice/fond") == ["west-1"]


@pytest.mark.usefixtures("volcano")
def test_a_gang_keeps_within_the_tier_that_its_network_topology_allows(cluster):
    group, *members = volcano_job("alice/g", 4, "default", cpu=8)
    group["spec"]["networkTopology"] = {"highestTierAllowed": 2}
    names = ("east", "north", "west")
    leaves = [hypernode(n, 1, "Node", {"regexMatch": {"pattern": f"^{n}"}}) for n in names]
    spine = hypernode("spine", 2, "HyperNode", {"exactMatch": {"name": "east"}})
    cluster.add(*zones(*names), *leaves, spine, group, *members)
    cluster.start()
    cluster.wait_until_told("alice/g-0", "hypernode-tier-2")
    assert not cluster.bound()

    spine["spec"]["members"] += [
        {"type": "HyperNode", "selector": {"exactMatch": {"name": "west"}}}
    ]
    cluster.server.call("PATCH", "/apis/topology.volcano.sh/v1alpha1/hypernodes/spine", spine)
    cluster.wait_until_running(4)
    assert zones_of(cluster, "alice/g") == {"east": 2, "west": 2}
