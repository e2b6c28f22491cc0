"""Whose a pod is, which queue it asks for and which gang it is in, by what is written on it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Final

from attrs import field, frozen

from capsched.config.values import BadValue, Context, duration
from capsched.runtime.kubernetes.decisions.constraints import required_affinity
from capsched.runtime.kubernetes.decisions.directory import Directory, MustWait, unsupported
from capsched.runtime.kubernetes.decisions.hypernodes import as_topology
from capsched.runtime.kubernetes.decisions.peers import includes
from capsched.runtime.kubernetes.objects import Namespace, Object, Pod
from capsched.runtime.kubernetes.objects.groups import (
    BatchJob,
    CoschedulingPodGroup,
    HyperNode,
    NetworkTopology,
    PodGroup,
    ReplicaSet,
    StatefulSet,
)

QUEUE: Final = "capsched/queue"
GANG: Final = "capsched/gang"
MIN_MEMBER: Final = "capsched/min-member"
TOGETHER: Final = "capsched/together"
ESTIMATE: Final = "capsched/estimate"
PREFER_TOGETHER: Final = "capsched/prefer-together"

POD_GROUP: Final = "scheduling.k8s.io/group-name"

_COSCHEDULING: Final = "scheduling.x-k8s.io/pod-group"
_VOLCANO_MIN_MEMBER: Final = "scheduling.volcano.sh/group-min-member"
_VOLCANO_MODE: Final = "volcano.sh/network-topology-mode"
_VOLCANO_TIER: Final = "volcano.sh/network-topology-highest-tier"
_VOLCANO_QUEUE: Final = "scheduling.volcano.sh/queue-name"
_VOLCANO_TASK: Final = "volcano.sh/task-spec"
_VOLCANO_PREEMPTABLE: Final = "volcano.sh/preemptable"
_GO_TRUE: Final = ("1", "t", "T", "true", "True", "TRUE")
_CRITICAL: Final = ("system-cluster-critical", "system-node-critical")
_OWNERS: Final[dict[tuple[str, str], type[Object]]] = {
    ("batch/v1", "Job"): BatchJob,
    ("apps/v1", "ReplicaSet"): ReplicaSet,
    ("apps/v1", "StatefulSet"): StatefulSet,
}
_LONGEST: Final = 1e9  # seconds
_Topology = tuple[str | None, str | None]  # `together` and `prefer_together`


@frozen
class Terms:
    """What an application is submitted with."""

    user: str
    queue: str | None
    priority: int | None = None
    min_member: int = 0
    min_task_member: Mapping[str, int] = field(factory=dict)
    together: str | None = None  # a label of nodes
    prefer_together: str | None = None


def task_of(pod: Pod) -> str:
    return pod.metadata.annotations.get(_VOLCANO_TASK) or pod.metadata.labels.get(_VOLCANO_TASK, "")


def is_preemptable(pod: Pod) -> bool:
    """As in Volcano."""
    metadata = pod.metadata
    if metadata.namespace == "kube-system" or pod.spec.priority_class_name in _CRITICAL:
        return False
    default = metadata.labels.get(_VOLCANO_PREEMPTABLE, "true")
    return metadata.annotations.get(_VOLCANO_PREEMPTABLE, default) in _GO_TRUE


@frozen
class TermsReader:
    directory: Directory
    user_label: str | None

    def owner(self, pod: Pod) -> Object | None:
        """Its controller, if that is of a kind that capsched follows and has been seen."""
        reference = pod.controller
        kind = _OWNERS.get((reference.api_version, reference.kind)) if reference else None
        if reference is None or kind is None:
            return None
        found = self.directory.find(kind, f"{pod.metadata.namespace}/{reference.name}")
        return found if found is not None and found.metadata.uid == reference.uid else None

    def require_owner(self, pod: Pod) -> None:
        """Only its controller may say that it is in a gang. Raises `MustWait`."""
        reference = pod.controller
        kind = _OWNERS.get((reference.api_version, reference.kind)) if reference else None
        if reference and kind and kind not in self.directory.forbidden and not self.owner(pod):
            message = f"there is no {reference.kind} {pod.metadata.namespace}/{reference.name}"
            raise MustWait("missing-object", message)

    def estimate(self, pod: Pod) -> float | None:
        """Its annotation, or else its own or its Job's deadline, in seconds. Raises `MustWait`."""
        if (text := pod.metadata.annotations.get(ESTIMATE)) is None:
            owner = self.owner(pod)
            its_jobs = owner.spec.active_deadline_seconds if isinstance(owner, BatchJob) else None
            stated = filter(None, (pod.spec.active_deadline_seconds, its_jobs))
            return min((min(seconds, _LONGEST) for seconds in stated), default=None)
        try:
            seconds = duration("s").from_yaml(text, Context("deserved", {}, lambda _: None))
        except BadValue as error:
            raise MustWait("bad-annotation", f"{ESTIMATE}: {error}") from None
        return min(seconds or 0.0, _LONGEST)

    def gang_of(self, pod: Pod) -> str | None:
        """`namespace/name`, and then `@job` for each run of a CronJob."""
        name = self._declared(pod)[1]
        if not name:
            return None
        gang, owner = f"{pod.metadata.namespace}/{name}", self.owner(pod)
        if owner and owner.controller and owner.controller.kind == "CronJob":
            return f"{gang}@{owner.metadata.name}"
        return gang

    def _declared(self, pod: Pod) -> tuple[str, str | None]:
        """The key that puts it in a gang, and the gang's name.

        Volcano's controller makes a PodGroup for each pod that names none, a little after the pod.
        That one yields to any other gang, and is foreseen where it would have a minimum.
        """
        metadata, owner = pod.metadata, self.owner(pod)
        generated = f"podgroup-{(pod.controller or metadata).uid}"
        named = metadata.annotations.get(POD_GROUP)
        if named and named != generated:
            return POD_GROUP, named
        if name := metadata.annotations.get(GANG):
            return GANG, name
        if name := metadata.labels.get(_COSCHEDULING):
            return _COSCHEDULING, name
        if owner and _VOLCANO_MIN_MEMBER in owner.metadata.annotations:
            return _VOLCANO_MIN_MEMBER, generated
        return POD_GROUP, named

    def of_pod(self, pod: Pod) -> Terms:
        """Leaving aside any gang that it is in."""
        metadata, name = pod.metadata, pod.metadata.annotations.get(POD_GROUP)
        group = self.directory.find(PodGroup, f"{metadata.namespace}/{name}") if name else None
        namespace = self.directory.find(Namespace, metadata.namespace)
        its_groups = _from_volcano(group.spec.queue if group else None)
        queue = (
            (its_groups if its_groups != "default" else None)  # which the CRD fills in
            or _queue_in(metadata.annotations)
            or _queue_in(namespace.metadata.annotations if namespace else {})
            or its_groups
        )
        user = metadata.labels.get(self.user_label or "") or metadata.namespace
        return Terms(user, queue or None, pod.spec.priority or None)

    def of_gang(self, gang: str, pods: Sequence[Pod]) -> Terms:
        """The first pod speaks for the user and the queue. Raises `MustWait`."""
        first, (source, name) = pods[0], self._declared(pods[0])
        own, priority = self.of_pod(first), max(pod.spec.priority for pod in pods) or None
        key, network = f"{first.metadata.namespace}/{name}", _stated_network(first)
        groups: list[Object] = []
        of_tasks: Mapping[str, int] = {}
        if source == GANG:
            minimum = _stated_minimum(gang, pods, MIN_MEMBER)
        elif source == _VOLCANO_MIN_MEMBER:
            minimum = _stated_minimum(gang, [self.owner(first) or first], source)
        elif source == _COSCHEDULING:
            groups.append(theirs := self.directory.require(CoschedulingPodGroup, key))
            minimum = theirs.spec.min_member
        else:
            groups.append(group := self.directory.require(PodGroup, key))
            minimum, network = group.spec.min_member, group.spec.network_topology
            if group.spec.sub_group_policy:
                raise unsupported("a PodGroup's subGroupPolicy")
            # Volcano, too, ignores the tasks' minimums where they add up to more than the gang's.
            if sum(group.spec.min_task_member.values()) <= minimum:
                of_tasks = group.spec.min_task_member
        topology = self._topology(gang, groups, pods, network)
        return Terms(own.user, own.queue, priority, minimum, of_tasks, *topology)

    def _topology(
        self, gang: str, groups: list[Object], pods: Sequence[Pod], network: NetworkTopology | None
    ) -> _Topology:
        stated = _stated_topology(gang, groups)
        stated = stated if any(stated) else _stated_topology(gang, pods)
        if network is not None:
            wished = as_topology(network, self.directory.every(HyperNode))
            if wished[0] and stated[0]:
                message = f"the gang {gang} has both {TOGETHER} and a hard networkTopology"
                raise MustWait("bad-annotation", message)
            stated = wished if wished[0] or not any(stated) else stated
        return stated if any(stated) else (self._shared_domain(pods), None)

    def _shared_domain(self, pods: Sequence[Pod]) -> str | None:
        """The topology key of an affinity that draws all of these pods to one another."""
        for peers in required_affinity(pods[0]):
            if all(
                peers in required_affinity(pod)
                and includes(peers, pod.metadata.namespace, pod.metadata.labels, self.directory)
                for pod in pods
            ):
                return peers.key
        return None


def _queue_in(annotations: Mapping[str, str]) -> str | None:
    return annotations.get(QUEUE) or _from_volcano(annotations.get(_VOLCANO_QUEUE))


def _from_volcano(name: str | None) -> str | None:
    """A dot in a Queue's name is not a step in a path."""
    return name.replace(".", "_dot_") if name and not name.startswith("root.") else name


def _stated_topology(gang: str, objects: Sequence[Object]) -> _Topology:
    """One object may speak for all, but none may contradict."""
    stated = {
        (key, label)
        for each in objects
        for key in (TOGETHER, PREFER_TOGETHER)
        if (label := each.metadata.annotations.get(key, "").strip())
    }
    if not stated:
        return None, None
    if len(stated) > 1:
        one, other, *_ = (f"{key}: {label:.70}" for key, label in sorted(stated))
        raise MustWait("bad-annotation", f"the gang {gang} has both {one} and {other}")
    return dict(stated).get(TOGETHER), dict(stated).get(PREFER_TOGETHER)


def _stated_network(pod: Pod) -> NetworkTopology | None:
    """As Volcano's controller would copy it to a PodGroup."""
    notes = pod.metadata.annotations
    if _VOLCANO_MODE not in notes and _VOLCANO_TIER not in notes:
        return None
    tier = _whole(_VOLCANO_TIER, notes[_VOLCANO_TIER], "a tier") if _VOLCANO_TIER in notes else None
    return NetworkTopology(mode=notes.get(_VOLCANO_MODE, "hard").lower(), highest_tier_allowed=tier)


def _stated_minimum(gang: str, objects: Sequence[Object], key: str) -> int:
    stated = {
        each.metadata.annotations[key] for each in objects if key in each.metadata.annotations
    }
    if not stated:
        raise MustWait("bad-annotation", f"no pod of the gang {gang} has a {key} annotation")
    return max(_whole(key, text, "a number of pods") for text in sorted(stated))


def _whole(key: str, text: str, meaning: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise MustWait("bad-annotation", f"{key} is {text!r:.40}, not {meaning}")
    return int(text)
