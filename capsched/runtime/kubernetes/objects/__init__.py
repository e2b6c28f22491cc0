"""The fields of Kubernetes' objects that scheduling reads. Decoding skips all others."""

from __future__ import annotations

from msgspec import Struct, field

Quantities = dict[str, str]


class Part(Struct, frozen=True, kw_only=True, rename="camel"):
    """As a field's type: something of which only the presence matters."""


class OwnerReference(Part, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Part, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()


class Object(Part, frozen=True, kw_only=True):
    metadata: Metadata

    @property
    def key(self) -> str:
        """`namespace/name`, or the bare name of what has no namespace."""
        namespace, name = self.metadata.namespace, self.metadata.name
        return f"{namespace}/{name}" if namespace else name

    @property
    def controller(self) -> OwnerReference | None:
        for each in self.metadata.owner_references:
            if each.controller:
                return each
        return None


class Condition(Part, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


def condition(conditions: tuple[Condition, ...], kind: str) -> Condition:
    """A blank one if there is none of that type."""
    return next((each for each in conditions if each.type == kind), Condition(type=kind))


# Selectors


class Requirement(Part, frozen=True, kw_only=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Part, frozen=True, kw_only=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelectorTerm(Part, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part, frozen=True, kw_only=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


# Nodes and namespaces


class Taint(Part, frozen=True, kw_only=True):
    key: str
    value: str = ""
    effect: str


class NodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Part, frozen=True, kw_only=True):
    allocatable: Quantities = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class Node(Object, frozen=True, kw_only=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class Namespace(Object, frozen=True, kw_only=True):
    pass


# Volumes


class Disks(Part, frozen=True, kw_only=True):
    """The built-in kinds of volume that are attached to a node."""

    aws_elastic_block_store: Part | None = None
    azure_disk: Part | None = None
    cinder: Part | None = None
    fc: Part | None = None
    gce_persistent_disk: Part | None = None
    iscsi: Part | None = None
    portworx_volume: Part | None = None
    rbd: Part | None = None
    vsphere_volume: Part | None = None

    @property
    def disk(self) -> str | None:
        """Which kind it is, if any."""
        return next((k for k in Disks.__struct_fields__ if getattr(self, k) is not None), None)


class ClaimSource(Part, frozen=True, kw_only=True):
    claim_name: str


class Volume(Disks, frozen=True, kw_only=True):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Part | None = None


# Pods


class Resources(Part, frozen=True, kw_only=True):
    requests: Quantities = field(default_factory=dict)


class Port(Part, frozen=True, kw_only=True):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Part, frozen=True, kw_only=True):
    name: str
    resources: Resources = Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """Of an init container: whether it goes on running beside the others."""
        return self.restart_policy == "Always"


class Toleration(Part, frozen=True, kw_only=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class PreferredNodes(Part, frozen=True, kw_only=True):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Part, frozen=True, kw_only=True):
    preferred: tuple[PreferredNodes, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )
    required: NodeSelector | None = field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )


class PodAffinityTerm(Part, frozen=True, kw_only=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class PreferredPods(Part, frozen=True, kw_only=True):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Part, frozen=True, kw_only=True):
    preferred: tuple[PreferredPods, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )
    required: tuple[PodAffinityTerm, ...] = field(
        default=(), name="requiredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Part, frozen=True, kw_only=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Part, frozen=True, kw_only=True):
    when_unsatisfiable: str
    topology_key: str
    max_skew: int = 1
    min_domains: int = 1
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class PodSpec(Part, frozen=True, kw_only=True):
    scheduler_name: str = ""
    node_name: str = ""
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    active_deadline_seconds: int | None = None
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Quantities = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Part, ...] = ()
    scheduling_gates: tuple[Part, ...] = ()
    scheduling_group: Part | None = None


class Termination(Part, frozen=True, kw_only=True):
    finished_at: str | None = None


class ContainerState(Part, frozen=True, kw_only=True):
    terminated: Termination = Termination()


class ContainerStatus(Part, frozen=True, kw_only=True):
    name: str
    state: ContainerState = ContainerState()
    resources: Resources = Resources()
    allocated_resources: Quantities = field(default_factory=dict)


class PodStatus(Part, frozen=True, kw_only=True):
    phase: str = "Pending"
    start_time: str | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def has_ended(self) -> bool:
        """Its containers have stopped for good, so it takes no room."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def finished_at(self) -> str:
        """A time stamp, or nothing."""
        ends = (each.state.terminated.finished_at or "" for each in self.status.container_statuses)
        return max(ends, default="")

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None


class BudgetSpec(Part, frozen=True, kw_only=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Part, frozen=True, kw_only=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class PodDisruptionBudget(Object, frozen=True, kw_only=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
