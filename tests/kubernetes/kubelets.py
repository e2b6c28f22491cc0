"""Stands in for the kubelets and a workload controller, and audits each binding as it happens.

The API server accepts any binding, so only this says whether a node was overcommitted. It shares no
code with the scheduler.
"""

from __future__ import annotations

import http.client
import json
import threading
import time
from collections import Counter
from fractions import Fraction
from itertools import count

from tests.kubernetes.server import pod_path
from tests.runtime.kubernetes.manifests import key_of

_SUFFIXES = {"m": Fraction(1, 1000), "k": 1000, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "": 1}


def amounts(quantities):
    numbers = {name: text.rstrip("mkMGTi") for name, text in quantities.items()}
    return Counter(
        {n: int(numbers[n]) * _SUFFIXES[quantities[n][len(numbers[n]) :]] for n in numbers}
    )


def requests(pod):
    (container,) = pod["spec"]["containers"]
    return amounts({**container["resources"].get("requests", {}), "pods": "1"})


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


class Kubelets(threading.Thread):
    def __init__(self, server):
        super().__init__(daemon=True)
        self._server = server
        self._serials = count(1)
        self._pods = {}
        self._stopping = False
        self.allocatable = {}  # by node; the test keeps it up to date
        self.faults = []
        self.evicted = []  # keys, in order
        self.bindings = 0
        self.replaces = lambda pod: False  # whether an evicted pod is made anew
        self.is_ready = lambda pod: True
        self.lingering = False  # whether terminating pods take for ever to stop

    def snapshot(self):
        """The pods by key, as of one moment in the API server's history."""
        assert self.is_alive(), self.faults
        return self._pods.copy()

    def stop(self):
        self._stopping = True
        self.join()

    def run(self):
        version = None
        try:
            while not self._stopping:
                version = self._watch(version or self._list())
        except BaseException as error:
            self.faults.append(f"the kubelets failed: {error!r}")
            raise

    def _list(self):
        listed = self._server.call("GET", "/api/v1/pods")
        pods = {key_of(pod): pod for pod in listed["items"]}
        for key in self._pods.keys() - pods.keys():
            del self._pods[key]
        for pod in pods.values():
            self._see(pod)
        return listed["metadata"]["resourceVersion"]

    def _watch(self, version):
        """For a second. Returns the version to go on from, or None."""
        connection = self._server.connect()
        try:
            path = f"/api/v1/pods?watch=1&timeoutSeconds=1&resourceVersion={version}"
            connection.request(
                "GET", path, headers={"Authorization": f"Bearer {self._server.token}"}
            )
            for line in connection.getresponse():
                event = json.loads(line)
                if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                    return None
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] == "DELETED":
                    self._pods.pop(key_of(event["object"]), None)
                else:
                    self._see(event["object"])
        except (OSError, ValueError, http.client.HTTPException):
            time.sleep(0.1)
            return None
        finally:
            connection.close()
        return version

    def _see(self, pod):
        key = key_of(pod)
        earlier, self._pods[key] = self._pods.get(key), pod
        if node_of(pod) and not (earlier and node_of(earlier)):
            self.bindings += 1
            self._audit(pod)
            self._start(pod)
        conditions = [each["type"] for each in pod["status"].get("conditions", [])]
        if is_terminating(pod) and "DisruptionTarget" in conditions and key not in self.evicted:
            if self.replaces(pod):
                self._replace(pod)
            self.evicted.append(key)
        if is_terminating(pod) and not self.lingering:
            if pod["metadata"].get("finalizers") and pod["status"]["phase"] == "Running":
                self.end(key, "Failed")  # which its Job's controller must get to see
            if pod["metadata"]["deletionGracePeriodSeconds"]:
                self.remove(key)

    def _start(self, pod):
        """Only if it has not changed since, lest this undo the record of an eviction."""
        path, uid = pod_path(key_of(pod)), pod["metadata"]["uid"]
        while pod and pod["metadata"]["uid"] == uid and pod["status"]["phase"] == "Pending":
            ready = {"type": "Ready", "status": str(self.is_ready(pod))}
            conditions = [*pod["status"].get("conditions", []), ready]
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            patch = {
                "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
                "status": {"phase": "Running", "conditions": conditions, "startTime": now},
            }
            if self._server.call("PATCH", f"{path}/status", patch, tolerating=[404, 409]):
                return
            pod = self._server.call("GET", path, tolerating=[404])

    def _audit(self, pod):
        node, used = node_of(pod), Counter()
        for other in self._pods.values():
            if node_of(other) == node and other["status"]["phase"] in ("Pending", "Running"):
                used += requests(other)
        for resource in requests(pod):
            if used[resource] > self.allocatable[node][resource]:
                self.faults.append(f"{key_of(pod)} overcommitted {resource} on {node}")

    def _replace(self, pod):
        metadata = {key: pod["metadata"].get(key) for key in ("namespace", "labels", "annotations")}
        metadata["name"] = f"{pod['metadata']['name'].split('.')[0]}.{next(self._serials)}"
        spec = {**pod["spec"], "nodeName": ""}
        self._server.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def end(self, key, phase="Succeeded"):
        patch = {"status": {"phase": phase}}
        self._server.call("PATCH", f"{pod_path(key)}/status", patch, tolerating=[404])

    def remove(self, key):
        self._server.call("DELETE", f"{pod_path(key)}?gracePeriodSeconds=0", tolerating=[404])
