"""What groups pods and nodes: their controllers, and Volcano's and coscheduling's objects."""

from __future__ import annotations

from typing import Any

from msgspec import field

from capsched.runtime.kubernetes.objects import Condition, LabelSelector, Object, Part

# Controllers


class PodConditionPattern(Part, frozen=True, kw_only=True):
    type: str
    status: str = "True"


class FailureRule(Part, frozen=True, kw_only=True):
    action: str
    on_pod_conditions: tuple[PodConditionPattern, ...] | None = None


class FailurePolicy(Part, frozen=True, kw_only=True):
    rules: tuple[FailureRule, ...] | None = None


class JobSpec(Part, frozen=True, kw_only=True):
    active_deadline_seconds: int | None = None
    pod_failure_policy: FailurePolicy = FailurePolicy()


class BatchJob(Object, frozen=True, kw_only=True):
    spec: JobSpec = JobSpec()

    @property
    def outlives_evictions(self) -> bool:
        """Whether an evicted pod is left out of the count towards its backoffLimit."""
        return any(
            rule.action == "Ignore"
            and PodConditionPattern(type="DisruptionTarget") in (rule.on_pod_conditions or ())
            for rule in self.spec.pod_failure_policy.rules or ()
        )


class ReplicaSet(Object, frozen=True, kw_only=True):
    pass


class StatefulSet(Object, frozen=True, kw_only=True):
    pass


# scheduling.x-k8s.io


class CoschedulingSpec(Part, frozen=True, kw_only=True):
    min_member: int = 0


class CoschedulingPodGroup(Object, frozen=True, kw_only=True):
    spec: CoschedulingSpec = CoschedulingSpec()


# Volcano


class NetworkTopology(Part, frozen=True, kw_only=True):
    mode: str = "hard"
    highest_tier_allowed: int | None = None
    highest_tier_name: str = ""


class PodGroupSpec(Part, frozen=True, kw_only=True):
    min_member: int = 0
    min_task_member: dict[str, int] = field(default_factory=dict)
    queue: str = ""
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[Part, ...] = ()


class PodGroupStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[Condition, ...] = ()


class PodGroup(Object, frozen=True, kw_only=True):
    spec: PodGroupSpec = PodGroupSpec()
    status: PodGroupStatus = PodGroupStatus()


class Queue(Object, frozen=True, kw_only=True):
    """Left as plain data, for the reader of Volcano manifests."""

    kind: str = "Queue"
    spec: Any = None
    status: Any = None


class ExactMatch(Part, frozen=True, kw_only=True):
    name: str


class RegexMatch(Part, frozen=True, kw_only=True):
    pattern: str


class MemberSelector(Part, frozen=True, kw_only=True):
    exact_match: ExactMatch | None = None
    regex_match: RegexMatch | None = None
    label_match: LabelSelector | None = None


class HyperNodeMember(Part, frozen=True, kw_only=True):
    type: str
    selector: MemberSelector = MemberSelector()


class HyperNodeSpec(Part, frozen=True, kw_only=True):
    tier: int = 0
    tier_name: str = ""
    members: tuple[HyperNodeMember, ...] = ()


class HyperNode(Object, frozen=True, kw_only=True):
    spec: HyperNodeSpec = HyperNodeSpec()
