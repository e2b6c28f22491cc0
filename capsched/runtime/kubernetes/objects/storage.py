"""Volumes, claims, and what says where they can be had."""

from __future__ import annotations

from msgspec import field

from capsched.runtime.kubernetes.objects import (
    Disks,
    LabelSelector,
    NodeSelector,
    Object,
    Part,
    Quantities,
    Resources,
)


class Phase(Part, frozen=True, kw_only=True):
    phase: str = ""


class ClaimSpec(Part, frozen=True, kw_only=True):
    access_modes: tuple[str, ...] = ()
    resources: Resources = Resources()
    selector: LabelSelector | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class PersistentVolumeClaim(Object, frozen=True, kw_only=True):
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def is_bound(self) -> bool:
        return self.status.phase == "Bound"


class CsiSource(Part, frozen=True, kw_only=True):
    driver: str


class VolumeAffinity(Part, frozen=True, kw_only=True):
    required: NodeSelector | None = None


class ClaimReference(Part, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""


class PersistentVolumeSpec(Disks, frozen=True, kw_only=True):
    access_modes: tuple[str, ...] = ()
    capacity: Quantities = field(default_factory=dict)
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(Object, frozen=True, kw_only=True):
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: Phase = Phase()

    @property
    def claimed_by(self) -> str | None:
        claim = self.spec.claim_ref
        return None if claim is None else f"{claim.namespace}/{claim.name}"


class LabelValues(Part, frozen=True, kw_only=True):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Part, frozen=True, kw_only=True):
    match_label_expressions: tuple[LabelValues, ...] = ()


class StorageClass(Object, frozen=True, kw_only=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_a_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"


class CsiStorageCapacity(Object, frozen=True, kw_only=True):
    storage_class_name: str
    node_topology: LabelSelector | None = None
    capacity: str = "0"
    maximum_volume_size: str = ""


class CsiDriver(Part, frozen=True, kw_only=True):
    name: str
    allocatable: dict[str, int] | None = None


class CsiNodeSpec(Part, frozen=True, kw_only=True):
    drivers: tuple[CsiDriver, ...] | None = None


class CsiNode(Object, frozen=True, kw_only=True):
    spec: CsiNodeSpec = CsiNodeSpec()

    @property
    def limits(self) -> dict[str, int]:
        """How many volumes each driver can attach, if it says."""
        stated = ((each.name, each.allocatable or {}) for each in self.spec.drivers or ())
        return {name: most["count"] for name, most in stated if "count" in most}
