"""Whose a pod is, which queue it asks for and which gang it is in, by what is written on it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Final

from attrs import field, frozen

from capsched.runtime.kubernetes.decisions.directory import Directory, MustWait, unsupported
from capsched.runtime.kubernetes.objects import Namespace, Object, Pod, PodGroup

QUEUE: Final = "capsched/queue"
GANG: Final = "capsched/gang"
MIN_MEMBER: Final = "capsched/min-member"
TOGETHER: Final = "capsched/together"
PREFER_TOGETHER: Final = "capsched/prefer-together"

_POD_GROUP: Final = "scheduling.k8s.io/group-name"
_VOLCANO_QUEUE: Final = "scheduling.volcano.sh/queue-name"
_VOLCANO_TASK: Final = "volcano.sh/task-spec"
_VOLCANO_PREEMPTABLE: Final = "volcano.sh/preemptable"
_GO_TRUE: Final = ("1", "t", "T", "true", "True", "TRUE")
_CRITICAL: Final = ("system-cluster-critical", "system-node-critical")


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


def gang_of(pod: Pod) -> str | None:
    """`namespace/name`, so a gang never reaches into another namespace."""
    annotations = pod.metadata.annotations
    name = annotations.get(_POD_GROUP) or annotations.get(GANG)
    return f"{pod.metadata.namespace}/{name}" if name else None


def task_of(pod: Pod) -> str:
    return pod.metadata.annotations.get(_VOLCANO_TASK, "")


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

    def of_pod(self, pod: Pod) -> Terms:
        """Leaving aside any gang that it is in."""
        metadata = pod.metadata
        group = self._pod_group(pod)
        namespace = self.directory.find(Namespace, metadata.namespace)
        queue = (
            _from_volcano(group.spec.queue if group else None)
            or _queue_in(metadata.annotations)
            or _queue_in(namespace.metadata.annotations if namespace else {})
        )
        user = metadata.labels.get(self.user_label or "") or metadata.namespace
        return Terms(user, queue, pod.spec.priority or None)

    def of_gang(self, gang: str, pods: Sequence[Pod]) -> Terms:
        """The first pod speaks for the user and the queue. Raises `MustWait`."""
        own = self.of_pod(pods[0])
        priority = max(pod.spec.priority for pod in pods) or None
        if not pods[0].metadata.annotations.get(_POD_GROUP):
            minimum = _stated_minimum(gang, pods)
            return Terms(own.user, own.queue, priority, minimum, {}, *_topology(gang, pods))
        group = self.directory.require(PodGroup, gang)
        spec = group.spec
        if spec.network_topology is not None and spec.network_topology.mode != "soft":
            raise unsupported("a PodGroup's hard networkTopology")
        if spec.sub_group_policy:
            raise unsupported("a PodGroup's subGroupPolicy")
        # Volcano, too, ignores the tasks' minimums where they add up to more than the gang's.
        by_task = spec.min_task_member
        by_task = by_task if sum(by_task.values()) <= spec.min_member else {}
        topology = _topology(gang, [group])
        topology = topology if any(topology) else _topology(gang, pods)
        return Terms(own.user, own.queue, priority, spec.min_member, by_task, *topology)

    def _pod_group(self, pod: Pod) -> PodGroup | None:
        name = pod.metadata.annotations.get(_POD_GROUP)
        return self.directory.find(PodGroup, f"{pod.metadata.namespace}/{name}") if name else None


def _queue_in(annotations: Mapping[str, str]) -> str | None:
    return annotations.get(QUEUE) or _from_volcano(annotations.get(_VOLCANO_QUEUE))


def _from_volcano(name: str | None) -> str | None:
    """A dot in a Queue's name is not a step in a path."""
    return name.replace(".", "_dot_") if name and not name.startswith("root.") else name


def _topology(gang: str, objects: Sequence[Object]) -> tuple[str | None, str | None]:
    """`together` and `prefer_together`. One object may speak for all, but none may contradict."""
    stated = {
        (key, label)
        for each in objects
        for key in (TOGETHER, PREFER_TOGETHER)
        if (label := each.metadata.annotations.get(key, "").strip())
    }
    if len(stated) > 1:
        one, other, *_ = (f"{key}: {label:.70}" for key, label in sorted(stated))
        raise MustWait("bad-annotation", f"the gang {gang} has both {one} and {other}")
    return dict(stated).get(TOGETHER), dict(stated).get(PREFER_TOGETHER)


def _stated_minimum(gang: str, pods: Sequence[Pod]) -> int:
    stated = {pod.metadata.annotations.get(MIN_MEMBER) for pod in pods}
    numbers = sorted(text for text in stated if text is not None)
    if not numbers:
        raise MustWait("bad-annotation", f"no pod of the gang {gang} has a {MIN_MEMBER} annotation")
    for text in numbers:
        if not re.fullmatch(r"[0-9]{1,9}", text):
            raise MustWait("bad-annotation", f"{MIN_MEMBER} is {text!r:.40}, not a number of pods")
    return max(map(int, numbers))
