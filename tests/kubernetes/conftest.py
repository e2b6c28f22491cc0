"""One server for all tests, emptied after each. Every test fails if a node was overcommitted."""

from __future__ import annotations

import pytest

from tests.kubernetes.cluster import USERS, Cluster
from tests.kubernetes.server import VOLCANO_VERSION, Server, go_module
from tests.runtime.kubernetes.manifests import namespace


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        server.create(*map(namespace, USERS))
        yield server


@pytest.fixture
def cluster(server, tmp_path):
    cluster = Cluster(server, tmp_path)
    yield cluster
    cluster.close()
    for scheduler in cluster.schedulers:
        print(scheduler.log)
        assert "Traceback" not in scheduler.log
    assert not cluster.kubelets.faults


@pytest.fixture(scope="module")
def controllers(server):
    """For a module only, so that they take no part in restarts of the server."""
    with server.controllers():
        yield


@pytest.fixture(scope="session")
def volcano(server):
    """Its real CRDs. The tests that run before the first to ask show that none is needed."""
    folder = go_module(f"volcano.sh/volcano@{VOLCANO_VERSION}") / "config/crd/volcano/bases"
    kinds = ("scheduling.volcano.sh_podgroups", "scheduling.volcano.sh_queues")
    server.define(*(folder / f"{kind}.yaml" for kind in (*kinds, "topology.volcano.sh_hypernodes")))


@pytest.fixture(scope="session")
def coscheduling(server):
    folder = go_module("sigs.k8s.io/scheduler-plugins@v0.33.5") / "config/crd/bases"
    server.define(folder / "scheduling.x-k8s.io_podgroups.yaml")
