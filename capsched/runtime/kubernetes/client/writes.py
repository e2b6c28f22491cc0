"""Every change that capsched makes to a cluster, apart from its Lease."""

from __future__ import annotations

import time
import uuid
from http import HTTPStatus
from typing import Final, Literal

from attrs import frozen

from capsched.runtime.kubernetes.client.api import Api, ApiError, micro_time
from capsched.runtime.kubernetes.client.kinds import QUEUES, VOLCANO
from capsched.runtime.kubernetes.client.lease import Lease
from capsched.runtime.kubernetes.client.watch import list_all
from capsched.runtime.kubernetes.decisions.storage import SELECTED_NODE, Promise
from capsched.runtime.kubernetes.objects import Object, Pod, PodDisruptionBudget, condition
from capsched.runtime.kubernetes.objects.groups import BatchJob, PodGroup

_KINDS: Final[dict[type, tuple[str, str]]] = {Pod: ("v1", "Pod"), BatchJob: ("batch/v1", "Job")}
_LONGEST_NOTE: Final = 1024  # bytes


@frozen
class Notice:
    """An Event about a pod or a Job, or about the Lease for what concerns the scheduler itself."""

    regarding: Object
    type: Literal["Normal", "Warning"]
    reason: str
    note: str


class Writer:
    """A `rehearsal` goes through admission and all checks, and changes nothing."""

    def __init__(self, api: Api, lease: Lease, scheduler_name: str) -> None:
        self._api = api
        self._lease = lease
        self._scheduler_name = scheduler_name

    async def bind(self, pod: Pod, node: str, *, rehearsal: bool) -> None:
        binding = {
            "metadata": {"name": pod.metadata.name, "uid": pod.metadata.uid},
            "target": {"kind": "Node", "name": node},
        }
        await self._write("POST", f"{_path(pod)}/binding", binding, rehearsal)

    async def bind_volume(self, promise: Promise) -> None:
        """Kubernetes' volume controller, or a provisioner, does the rest."""
        claim, volume = promise.claim.metadata, promise.volume
        if volume is None:
            path = f"/api/v1/namespaces/{claim.namespace}/persistentvolumeclaims/{claim.name}"
            version, notes, spec = claim.resource_version, {SELECTED_NODE: promise.node}, {}
        elif volume.claimed_by is None:
            path = f"/api/v1/persistentvolumes/{volume.key}"
            version = volume.metadata.resource_version
            notes = {"pv.kubernetes.io/bound-by-controller": "yes"}
            reference = {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid}
            spec = {"claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **reference}}
        else:
            return
        metadata = {"resourceVersion": version, "annotations": notes}
        await self._write("PATCH", path, {"metadata": metadata, "spec": spec})

    async def evict(self, pod: Pod, *, rehearsal: bool) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.metadata.name},
            "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
        }
        await self._write("POST", f"{_path(pod)}/eviction", eviction, rehearsal)

    async def mark_unscheduled(self, pod: Pod, reason: str, message: str) -> None:
        """The resourceVersion keeps this from overwriting the condition of a pod bound since."""
        new = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        if condition(pod.status.conditions, "PodScheduled").status != "False":
            new["lastTransitionTime"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        patch = {
            "metadata": {"resourceVersion": pod.metadata.resource_version},
            "status": {"conditions": [new]},
        }
        await self._write("PATCH", f"{_path(pod)}/status", patch)

    async def set_status(self, item: Object, status: object) -> None:
        """Of a Queue, or of a PodGroup, which has no status subresource."""
        metadata = item.metadata
        patch = {"metadata": {"resourceVersion": metadata.resource_version}, "status": status}
        path = f"{QUEUES}/{metadata.name}/status"
        if isinstance(item, PodGroup):
            path = f"{VOLCANO}/namespaces/{metadata.namespace}/podgroups/{metadata.name}"
        await self._write("PATCH", path, patch)

    async def store(self, config_map: str, key: str, text: str) -> None:
        await self._write("PATCH", config_map, {"data": {key: text}})

    async def announce(self, notice: Notice) -> None:
        metadata = notice.regarding.metadata
        version, kind = _KINDS.get(type(notice.regarding), ("coordination.k8s.io/v1", "Lease"))
        event = {
            "metadata": {"name": f"capsched-{uuid.uuid4().hex}"},
            "regarding": {
                "apiVersion": version,
                "kind": kind,
                "namespace": metadata.namespace,
                "name": metadata.name,
                "uid": metadata.uid,
            },
            "eventTime": micro_time(),
            "reportingController": self._scheduler_name,
            "reportingInstance": self._lease.identity,
            "action": "Scheduling",
            "type": notice.type,
            "reason": notice.reason,
            "note": notice.note.encode()[:_LONGEST_NOTE].decode(errors="ignore"),
        }
        path = f"/apis/events.k8s.io/v1/namespaces/{metadata.namespace}/events"
        await self._write("POST", path, event)

    async def _write(self, method: str, path: str, body: object, rehearsal: bool = False) -> None:
        self._lease.check()
        await self._api.send(method, path, body, {"dryRun": "All"} if rehearsal else None)

    # What the writes depend on, and no watch would tell in time

    async def is_bindable(self, pod: Pod) -> bool:
        try:
            now = await self._api.get(_path(pod), Pod)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return False
            raise
        return now.metadata.uid == pod.metadata.uid and not (
            now.spec.node_name or now.is_terminating
        )

    async def budgets(self, namespace: str) -> list[PodDisruptionBudget]:
        path = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
        return (await list_all(self._api, path, PodDisruptionBudget))[0]


def _path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.metadata.namespace}/pods/{pod.metadata.name}"
