"""A Volcano Job from start to end under Volcano's own controllers, with capsched as its scheduler.

    python -P tests/benchmarks/run.py kubernetes.volcano_job FOLDER

The controllers are built in FOLDER unless they are there, which takes too long for the tests.
"""

from __future__ import annotations

import argparse
from contextlib import closing
from pathlib import Path

from tests.benchmarks.kubernetes import volcano
from tests.benchmarks.kubernetes.arena import api_server
from tests.kubernetes.cluster import Cluster
from tests.kubernetes.server import start, wait_until
from tests.runtime.kubernetes.manifests import GPU, VOLCANO, node, pod, volcano_queue

BATCH = "batch.volcano.sh/v1alpha1"


def job(name, size):
    template = {
        "spec": pod("alice/_", gpus=1, schedulerName="volcano", restartPolicy="Never")["spec"]
    }
    task = {"name": "worker", "replicas": size, "minAvailable": size, "template": template}
    spec = {"schedulerName": "volcano", "queue": "ml", "minAvailable": size, "tasks": [task]}
    metadata = {"namespace": "alice", "name": name}
    return {"apiVersion": BATCH, "kind": "Job", "metadata": metadata, "spec": spec}


def play(cluster):
    def status(path):
        return cluster.server.call("GET", f"/apis/{path}").get("status", {})

    def wait_for(name, phase):
        path = f"{BATCH}/namespaces/alice/jobs/{name}"
        wait_until(
            lambda: status(path).get("state", {}).get("phase") == phase, f"{name} is {phase}"
        )
        print(f"{name} is {phase}", flush=True)

    def wait_for_queue(gpus, **counts):
        def shows():
            shown = status(f"{VOLCANO}/queues/ml")
            return shown.get("allocated", {}).get(GPU) == gpus and counts.items() <= shown.items()

        wait_until(shows, f"the Queue shows {gpus} GPUs and {counts}")

    cluster.add(node("n", gpus=4), volcano_queue("root"), volcano_queue("ml"), job("first", 3))
    cluster.start("--scheduler-name=volcano", "--volcano-queues", "--enqueue-pod-groups")
    wait_for("first", "Running")
    cluster.add(job("second", 2))
    wait_until(lambda: len(cluster.kubelets.snapshot()) == 5, "the second has its pods")
    cluster.wait_until_told("alice/second-worker-0", "in line")
    wait_for_queue("3", state="Open")
    assert len(cluster.bound()) == 3
    for key in cluster.bound():
        cluster.kubelets.end(key)
    wait_for("first", "Completed")
    wait_for("second", "Running")
    wait_for_queue("2", state="Open")
    assert not cluster.kubelets.faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    program = volcano.build(parser.parse_args().folder, "controller-manager")
    with api_server() as server, closing(Cluster(server, server.folder)) as cluster:
        server.define(*sorted(volcano.source().glob("config/crd/*/bases/*.yaml")))
        command = [program, f"--kubeconfig={server.kubeconfig('admin')}", "--leader-elect=false"]
        controllers = start(command, server.folder / "controllers.log")
        try:
            play(cluster)
        finally:
            controllers.kill()
            controllers.wait()


if __name__ == "__main__":
    main()
