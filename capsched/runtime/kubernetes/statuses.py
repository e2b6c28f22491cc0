"""The status of Volcano's PodGroups and Queues, as its scheduler would write it.

A status is written when what capsched has to say changes, and not when another has overwritten it.
So capsched and a Volcano that still runs do not take turns for ever.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final

import msgspec

from capsched.config.volcano import DOT
from capsched.model.resource import Resource
from capsched.runtime.kubernetes.decisions.terms import POD_GROUP
from capsched.runtime.kubernetes.objects import Condition, Object, Pod, condition
from capsched.runtime.kubernetes.objects.groups import PodGroup, PodGroupStatus, Queue
from capsched.status import QueueStatus

Patch = dict[str, Any]

_NOT_LET_IN: Final = ("", "Pending")
_SCHEDULED: Final = Condition(
    type="Scheduled", status="True", reason="tasks in gang are ready to be scheduled"
)


class Statuses:
    """Follows the watches of pods and PodGroups."""

    def __init__(self, scheduler_name: str, *, lets_all_in: bool) -> None:
        self._scheduler_name = scheduler_name
        self._lets_all_in = lets_all_in
        self._groups: dict[str, PodGroup] = {}
        self._pods: defaultdict[str, dict[str, Pod]] = defaultdict(dict)  # by group, then by UID
        self._group_of: dict[str, str] = {}
        self._written: dict[str, object] = {}  # by the UID of a PodGroup or a Queue
        self._stale: dict[str, None] = {}
        self._new: dict[str, None] = {}  # whose controllers may be waiting to make pods

    def put(self, item: Object) -> None:
        if isinstance(item, PodGroup):
            self._groups[item.key] = item
            is_new = self._lets_all_in and item.status.phase in _NOT_LET_IN
            (self._new if is_new else self._stale)[item.key] = None
        elif isinstance(item, Pod) and item.spec.scheduler_name == self._scheduler_name:
            self.remove(item)
            if name := item.metadata.annotations.get(POD_GROUP):
                key = self._group_of[item.metadata.uid] = f"{item.metadata.namespace}/{name}"
                self._pods[key][item.metadata.uid] = item
                self._stale[key] = None

    def remove(self, item: Object) -> None:
        if isinstance(item, PodGroup):
            self._groups.pop(item.key, None)
            self._written.pop(item.metadata.uid, None)
        elif key := self._group_of.pop(item.metadata.uid, None):
            del self._pods[key][item.metadata.uid]
            if not self._pods[key]:
                del self._pods[key]
            self._stale[key] = None

    def of_groups(self, is_rush: Callable[[], bool]) -> Iterator[tuple[PodGroup, PodGroupStatus]]:
        """Those that are out of date now. New ones go first, also those that come meanwhile.

        In a rush, only the new ones that have no pods yet.
        """
        stale, tried = list(self._stale), set()
        while True:
            new = (k for k in self._new if k not in tried and not (k in self._pods and is_rush()))
            if (key := next(new, None)) is None and (is_rush() or not stale):
                return
            key = key or stale.pop()
            tried.add(key)
            self._stale.pop(key, None)
            group, is_new = self._groups.get(key), key in self._new
            self._new.pop(key, None)
            if group is None:
                continue
            uid, pods = group.metadata.uid, self._pods.get(group.key, {})
            if pods or is_new or uid in self._written:
                status = _status(group, list(pods.values()))
                if status != group.status and (is_new or status != self._written.get(uid)):
                    yield group, status

    def of_queues(
        self, objects: Iterable[Queue], queues: Iterable[QueueStatus]
    ) -> Iterator[tuple[Queue, dict[str, str]]]:
        used = {queue.name: queue.used for queue in queues}
        for queue in list(objects):
            allocated = _quantities(used.get(queue.key.replace(".", DOT), Resource()))
            if allocated != self._written.get(queue.metadata.uid):
                yield queue, allocated

    def written(self, item: Object, status: object) -> None:
        """A PodGroup that was only let in is not capsched's yet."""
        uid = item.metadata.uid
        if not isinstance(item, PodGroup) or item.key in self._pods or uid in self._written:
            self._written[uid] = status

    def failed(self, item: Object) -> None:
        if isinstance(item, PodGroup) and item.key in self._groups:
            self.put(self._groups[item.key])


def _status(group: PodGroup, pods: list[Pod]) -> PodGroupStatus:
    pods = [pod for pod in pods if not pod.is_terminating]
    phases = Counter(pod.status.phase for pod in pods)
    ended = phases["Succeeded"] + phases["Failed"]
    waiting = [pod for pod in pods if not (pod.spec.node_name or pod.has_ended)]
    scheduled, minimum = len(pods) - len(waiting), group.spec.min_member
    told = (condition(pod.status.conditions, "PodScheduled") for pod in waiting)
    why = min((each.message for each in told if each.message), default=None)
    conditions = group.status.conditions
    if scheduled >= max(minimum, 1):
        phase, conditions = "Completed" if scheduled == ended else "Running", (_SCHEDULED,)
    elif why is not None:
        phase = "Unknown" if phases["Running"] else "Inqueue"
        message = f"{max(minimum - scheduled, 1)}/{len(pods)} tasks in gang unschedulable: {why}"
        conditions = (
            Condition(
                type="Unschedulable", status="True", reason="NotEnoughResources", message=message
            ),
        )
    else:
        phase = "Completed" if group.status.phase == "Completed" and not pods else "Inqueue"
    return PodGroupStatus(
        phase=phase,
        running=phases["Running"],
        succeeded=phases["Succeeded"],
        failed=phases["Failed"],
        conditions=conditions,
    )


def as_patch(item: Object, status: PodGroupStatus | Mapping[str, str]) -> Patch:
    """A merge patch, in which what is to go must be named."""
    if isinstance(status, Mapping):
        earlier = (item.status or {}).get("allocated") if isinstance(item, Queue) else None
        return {"allocated": dict.fromkeys(earlier or ()) | dict(status)}
    assert isinstance(item, PodGroup)
    # Also what seems unchanged, since the watch may not have brought the last write yet.
    patch: Patch = {
        name: getattr(status, name) for name in ("phase", "running", "succeeded", "failed")
    }
    if status.conditions != item.status.conditions:
        now = {"lastTransitionTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        patch["conditions"] = [msgspec.to_builtins(each) | now for each in status.conditions]
    return patch


def _quantities(used: Resource) -> dict[str, str]:
    others = {name: f"{int(n)}" for name, n in used.items() if name not in ("memory", "vcores")}
    return {"cpu": f"{round(used.vcores * 1000)}m", "memory": f"{used.memory}Mi", **others}
