"""Selectors and topology, with labels that change on a real API server."""

from __future__ import annotations

from tests.runtime.kubernetes.manifests import in_gang, node, pods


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
