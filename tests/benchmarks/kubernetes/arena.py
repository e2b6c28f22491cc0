"""One run of one scheduler on a real API server, timed by a watch that does nothing else."""

from __future__ import annotations

import json
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

from tests.kubernetes.cluster import LEASES, USERS
from tests.kubernetes.kubelets import Kubelets, amounts, is_terminating, node_of, requests
from tests.kubernetes.server import Server, start
from tests.runtime.kubernetes.manifests import GPU, VOLCANO, key_of, namespace


@contextmanager
def api_server():
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.create(*map(namespace, USERS))
        yield server


def capsched(server, *arguments):
    """As the administrator, like its rivals, whom the server spares RBAC and flow control."""
    access = [f"--kubeconfig={server.kubeconfig('admin')}", "--listen=127.0.0.1:0"]
    return [sys.executable, "-P", "-m", "capsched", "kubernetes", *access, *arguments]


class Stopwatch(threading.Thread):
    """When each pod was bound, and when it gave up its room."""

    def __init__(self, server):
        super().__init__(daemon=True)
        self._server = server
        self._version = server.call("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        self.is_running = True
        self.pods, self.bound, self.freed, self.evicted = {}, {}, {}, set()

    def run(self):
        path = "/api/v1/pods?watch=1&timeoutSeconds=2&fieldSelector=spec.nodeName!%3D"
        headers = {"Authorization": f"Bearer {self._server.token}"}
        while self.is_running:
            with closing(self._server.connect()) as watch:
                watch.request("GET", f"{path}&resourceVersion={self._version}", headers=headers)
                for line in watch.getresponse():
                    if not self.is_running:
                        return
                    self._note(json.loads(line), time.perf_counter())

    def _note(self, event, now):
        assert event["type"] != "ERROR", event
        pod = event["object"]
        key, self._version = key_of(pod), pod["metadata"]["resourceVersion"]
        self.pods[key] = pod
        self.bound.setdefault(key, now)
        if is_terminating(pod):
            self.evicted.add(key)
        if event["type"] == "DELETED" or pod["status"]["phase"] == "Succeeded":
            self.freed.setdefault(key, now)

    def mean_gpus(self, since, until):
        total = 0.0
        for key, bound in self.bound.copy().items():
            seconds = min(self.freed.get(key, until), until) - max(bound, since)
            total += max(seconds, 0) * requests(self.pods[key])[GPU]
        return total / (until - since)


class Arena:
    """It leaves the server as it found it, apart from Events."""

    def __init__(self, server, command):
        self.server = server
        self.stopwatch = Stopwatch(server)
        self.kubelets = Kubelets(server)
        self.kubelets.replaces = lambda pod: True
        self._command = command
        self._process = None

    def __enter__(self):
        self.stopwatch.start()
        return self

    def __exit__(self, *_):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        self.stopwatch.is_running = False
        if self.kubelets.is_alive():
            self.kubelets.stop()
        for user in USERS:
            self.server.delete_all(f"/api/v1/namespaces/{user}/pods")
            self.server.delete_all(f"/apis/{VOLCANO}/namespaces/{user}/podgroups")
        for collection in ("/api/v1/nodes", f"/apis/{VOLCANO}/queues", LEASES):
            self.server.delete_all(collection)

    def add(self, *manifests):
        """Nodes, then Queues, then PodGroups, then pods."""
        for kind in ("Node", "Queue", "PodGroup", "Pod"):
            self.server.create_many([each for each in manifests if each["kind"] == kind])
        for each in manifests:
            if each["kind"] == "Node":
                self.kubelets.allocatable[key_of(each)] = amounts(each["status"]["allocatable"])
            if each["kind"] == "Queue":  # as Volcano's controller would
                path = f"/apis/{VOLCANO}/queues/{key_of(each)}/status"
                self.server.call("PATCH", path, {"status": {"state": "Open"}})

    def start_scheduler(self):
        """Returns the time."""
        now = time.perf_counter()
        self._process = start(self._command, self.server.folder / "scheduler.log")
        return now

    def wait_for(self, manifests, since, limit):
        """The seconds until the first of these pods was bound and until the last, or infinity."""
        keys = {key_of(each) for each in manifests if each["kind"] == "Pod"}
        bound = self.stopwatch.bound
        while not keys <= bound.keys() and time.perf_counter() < since + limit:
            log = self.server.folder / "scheduler.log"
            assert self._process.poll() is None, log.read_text()[-3000:]
            time.sleep(0.1)
        times = [bound.get(key, float("inf")) - since for key in keys]
        return min(times), max(times)

    def audit(self):
        used = {name: Counter() for name in self.kubelets.allocatable}
        for key, pod in self.stopwatch.pods.copy().items():
            if key not in self.stopwatch.freed:
                used[node_of(pod)] += requests(pod)
        assert all(used[name] <= self.kubelets.allocatable[name] for name in used), "overcommitted"
        assert not self.kubelets.faults, self.kubelets.faults
