"""A cluster in memory, which hands its objects to a planner and carries out its orders."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from itertools import count

import msgspec

from capsched import load_config
from capsched.runtime.kubernetes import objects
from capsched.runtime.kubernetes.decisions.orders import Bind
from capsched.runtime.kubernetes.decisions.planner import Planner, Policy
from capsched.runtime.kubernetes.objects import groups, storage
from capsched.runtime.kubernetes.queues import for_pods
from tests.runtime.kubernetes.manifests import key_of, namespace, one_queue

_KINDS = vars(objects) | vars(groups) | vars(storage)
_KINDS |= {"CSINode": storage.CsiNode, "CSIStorageCapacity": storage.CsiStorageCapacity}
_KINDS |= {"Job": groups.BatchJob}

EPOCH = datetime(2030, 1, 1, tzinfo=UTC).timestamp()


def decoded(manifest):
    if manifest.get("apiVersion", "").startswith("scheduling.x-k8s.io"):
        return msgspec.convert(manifest, groups.CoschedulingPodGroup)
    return msgspec.convert(manifest, _KINDS[manifest["kind"]])


class World:
    def __init__(self, *manifests, queues=None, **policy):
        self.config = for_pods(load_config(queues or one_queue()))
        self.policy = Policy(**policy)
        self.objects = {}
        self.now = self._looked = 0.0
        self.evictions = []
        self.promises = []
        self.refusing = set()  # the pods whose binding or eviction fails
        self._serials = count()
        self.restart()
        self.add(*map(namespace, ["alice", "bob", "carol"]), *manifests)

    def restart(self):
        self.planner, self._started = Planner(self.config, self.policy, EPOCH + self.now), self.now
        for manifest in self.objects.values():
            self.planner.put(decoded(manifest))

    def add(self, *manifests):
        """Or replace."""
        for manifest in manifests:
            place = manifest["kind"], key_of(manifest)
            uid = self.objects.get(place, {}).get("metadata", {}).get("uid")
            manifest["metadata"]["uid"] = uid or f"uid-{next(self._serials)}"
            self.objects[place] = manifest
            self.planner.put(decoded(manifest))

    def delete(self, *keys, kind="Pod"):
        for key in keys:
            self.planner.remove(decoded(self.objects.pop((kind, key))))

    def change(self, key, **parts):
        manifest = self.objects["Pod", key]
        self.add({**manifest, **{part: manifest.get(part, {}) | parts[part] for part in parts}})

    def end(self, key, phase="Succeeded"):
        self.change(key, status={"phase": phase})

    def terminate(self, key):
        self.change(key, metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"})

    def decide(self, seconds=0.0):
        self.now += seconds + 0.0001  # a real clock never lands on a round of the monitor
        orders = self.planner.decide(self.now - self._started)
        self.planner.scheduler.validate()
        return orders

    def run(self, seconds=1):
        for _ in range(seconds):
            for order in self.decide(1.0):
                self.carry_out(order)
        return self

    def carry_out(self, order):
        if isinstance(order, Bind):
            self.promises += order.volumes
            for pod, node in order.placements:
                if pod.key in self.refusing:
                    self.planner.not_bound(pod, "refused")
                else:
                    now = datetime.fromtimestamp(EPOCH + self.now, UTC).isoformat()
                    self.change(pod.key, spec={"nodeName": node}, status={"startTime": now})
            return
        victims = [pod for pod, _ in order.victims]
        if any(pod.key in self.refusing for pod in victims):
            self.planner.spare(lambda pod: pod.key in self.refusing)
        else:
            for pod in victims:
                self.evictions.append(pod.key)
                self.planner.evicted(pod)
                self.terminate(pod.key)
        self.planner.eviction_over(victims)

    @property
    def pods(self):
        return {key: decoded(each) for (kind, key), each in self.objects.items() if kind == "Pod"}

    @property
    def bound(self):
        """The node of each pod that is on one and has not ended."""
        running = [pod for pod in self.pods.values() if not pod.has_ended]
        return {pod.key: pod.spec.node_name for pod in running if pod.spec.node_name}

    @property
    def by_namespace(self):
        return Counter(key.split("/")[0] for key in self.bound)

    def why(self, key):
        """What the pod is told within the next minute."""
        self.decide()
        told, time = {}, self.now - self._started
        self._looked = max(self._looked, time) + 60
        while explanation := self.planner.explainer.next(self._looked):
            told[explanation.pod.key] = explanation.reason
        return told[key]
