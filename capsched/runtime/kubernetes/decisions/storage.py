"""Where a pod's volumes can be had. A claim that waits for its first consumer is promised one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Final

from attrs import frozen

from capsched.model.kubernetes_amounts import amounts
from capsched.runtime.kubernetes.decisions import matching
from capsched.runtime.kubernetes.decisions.directory import Directory, MustWait
from capsched.runtime.kubernetes.decisions.matching import Labels
from capsched.runtime.kubernetes.objects import Object, Pod, Quantities
from capsched.runtime.kubernetes.objects.storage import (
    CsiNode,
    CsiStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)

SELECTED_NODE: Final = "volume.kubernetes.io/selected-node"

_NO_PROVISIONER: Final = ("", "kubernetes.io/no-provisioner")
_SHARED_MODES: Final = frozenset({"ReadWriteMany", "ReadOnlyMany"})
# Each with the label that replaces it
_ZONE_LABELS: Final = {
    f"{prefix}.kubernetes.io/{level}": f"topology.kubernetes.io/{level}"
    for prefix in ("topology", "failure-domain.beta")
    for level in ("zone", "region")
}
# The built-in kinds of disk and their provisioners, with the CSI drivers that now serve them
_MIGRATED: Final = {
    name: driver
    for driver, *names in (
        ("ebs.csi.aws.com", "aws_elastic_block_store", "kubernetes.io/aws-ebs"),
        ("disk.csi.azure.com", "azure_disk", "kubernetes.io/azure-disk"),
        ("cinder.csi.openstack.org", "cinder", "kubernetes.io/cinder"),
        ("pd.csi.storage.gke.io", "gce_persistent_disk", "kubernetes.io/gce-pd"),
        ("pxd.portworx.com", "portworx_volume", "kubernetes.io/portworx-volume"),
        ("csi.vsphere.vmware.com", "vsphere_volume", "kubernetes.io/vsphere-volume"),
    )
    for name in names
}


@frozen
class Promise:
    """The claim is to get this volume or, with none, a new one on that node."""

    claim: PersistentVolumeClaim
    node: str
    volume: PersistentVolume | None


def claims_of(pod: Pod) -> dict[str, bool]:
    """Their keys, each with whether it is an ephemeral volume's."""
    metadata, keys = pod.metadata, {}
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim is not None:
            keys[f"{metadata.namespace}/{volume.persistent_volume_claim.claim_name}"] = False
        elif volume.ephemeral is not None:
            keys[f"{pod.key}-{volume.name}"] = True
    return keys


def usable_claims(pod: Pod, directory: Directory) -> tuple[str, ...]:
    """Raises `MustWait` for what no choice of node would mend."""
    keys = claims_of(pod)
    for key, is_ephemeral in keys.items():
        claim = directory.require(PersistentVolumeClaim, key)
        name, owner = f"the PersistentVolumeClaim {claim.metadata.name}", claim.controller
        if claim.metadata.deletion_timestamp is not None:
            raise MustWait("missing-object", f"{name} is being deleted")
        if is_ephemeral and (owner is None or owner.uid != pod.metadata.uid):
            raise MustWait("missing-object", f"{name} belongs to another pod")
        if claim.is_bound:
            directory.require(PersistentVolume, claim.spec.volume_name)
        elif claim.spec.volume_name or not claim.spec.storage_class_name:
            raise MustWait("unbound-volume", f"{name} is not bound")
        elif not directory.require(StorageClass, claim.spec.storage_class_name).waits_for_a_pod:
            raise MustWait("unbound-volume", f"{name} is not bound, and its class binds at once")
    return tuple(keys)


class Storage:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._users: Counter[str] = Counter()  # the pods on nodes, by claim
        self._promises: dict[str, Promise] = {}  # each holds for as long as its claim has users
        self._offers: _Offers | None = None

    def note(self, claims: Iterable[str], change: int) -> None:
        """A pod with these comes to a node (1) or goes (-1)."""
        for key in claims:
            self._users[key] += change
            if not self._users[key]:
                del self._users[key]

    def changed(self, item: Object) -> None:
        if isinstance(item, PersistentVolume | CsiStorageCapacity):
            self._offers = None
        elif isinstance(item, PersistentVolumeClaim) and (
            item.is_bound or item.key not in self._users
        ):
            self._promises.pop(item.key, None)

    def promise(self, claims: Iterable[str], node: str, labels: Labels) -> list[Promise]:
        """For a node to which there is no objection."""
        promises = self._choose(claims, node, labels)
        assert not isinstance(promises, str)
        self._promises.update({each.claim.key: each for each in promises})
        return promises

    def objection(
        self, claims: Collection[str], node: str, labels: Labels, attached: Iterable[str]
    ) -> str | None:
        """`attached` are the claims of the pods on that node."""
        promises = self._choose(claims, node, labels)
        if isinstance(promises, str):
            return promises
        csi_node = self._directory.find(CsiNode, node)
        if csi_node is None or not (limits := csi_node.limits):
            return None
        present = set(attached)
        wanted = Counter(self._driver(key) for key in claims if key not in present)
        in_use = Counter(map(self._driver, present))
        for driver, most in limits.items():
            if wanted[driver] and wanted[driver] + in_use[driver] > most:
                return f"at the limit of attached volumes for {driver}"
        return None

    def is_kept(self, promise: Promise) -> bool:
        """Once it has been written: whether its claim is bound. Raises `MustWait` if it failed."""
        claim = self._directory.require(PersistentVolumeClaim, promise.claim.key)
        if claim.is_bound:
            return self._directory.find(PersistentVolume, claim.spec.volume_name) is not None
        name = f"the PersistentVolumeClaim {claim.metadata.name}"
        if promise.volume is not None:
            volume = self._directory.require(PersistentVolume, promise.volume.key)
            if volume != promise.volume and volume.claimed_by != claim.key:
                raise MustWait("unbound-volume", f"{name} did not get the volume {volume.key}")
        elif claim != promise.claim and SELECTED_NODE not in claim.metadata.annotations:
            raise MustWait("unbound-volume", f"the provisioner has given {name} back")
        return False

    def _choose(self, claims: Iterable[str], node: str, labels: Labels) -> list[Promise] | str:
        """A promise for each unbound claim, or the objection."""
        unbound = []
        for key in claims:
            claim = self._directory.find(PersistentVolumeClaim, key)
            if claim is None:
                return f"without the volume of {key}"
            if "ReadWriteOncePod" in claim.spec.access_modes and key in self._users:
                return f"while another pod uses {key}, which is ReadWriteOncePod"
            volume = self._directory.find(PersistentVolume, claim.spec.volume_name)
            if not claim.is_bound:
                unbound.append(claim)
            elif volume is None or not _reaches(volume, node, labels):
                return f"out of reach of the volume of {key}"
        promises: list[Promise] = []
        for claim in sorted(unbound, key=lambda each: _size(each.spec.resources.requests)):
            if (promise := self._offer(claim, node, labels, promises)) is None:
                return f"with no volume for {claim.key}"
            promises.append(promise)
        return promises

    def _offer(
        self, claim: PersistentVolumeClaim, node: str, labels: Labels, others: list[Promise]
    ) -> Promise | None:
        offers = self._offers = self._offers or _Offers(self._directory)
        earlier = self._promises.get(claim.key) if claim.key in self._users else None
        if earlier is None and claim.key in offers.reserved:
            earlier = Promise(claim, node, offers.reserved[claim.key])
        if earlier is None and SELECTED_NODE in claim.metadata.annotations:
            earlier = Promise(claim, claim.metadata.annotations[SELECTED_NODE], None)
        if earlier is not None and earlier.volume is not None:
            return earlier if _reaches(earlier.volume, node, labels) else None
        if earlier is not None and earlier.node == node:
            return earlier
        if earlier is not None:  # how far a shared volume reaches is checked once it exists
            is_shared = not _SHARED_MODES.isdisjoint(claim.spec.access_modes)
            return earlier if is_shared else None

        promised = (*others, *(p for key, p in self._promises.items() if key in self._users))
        taken = {each.volume.key for each in promised if each.volume is not None}
        if volume := offers.smallest(claim, node, labels, taken):
            return Promise(claim, node, volume)
        kind = self._directory.find(StorageClass, claim.spec.storage_class_name)
        may_make = kind is not None and offers.can_make(kind, claim, labels)
        return Promise(claim, node, None) if may_make else None

    def _driver(self, key: str) -> str | None:
        claim = self._directory.find(PersistentVolumeClaim, key)
        if claim is None:
            return None
        if volume := self._directory.find(PersistentVolume, claim.spec.volume_name):
            csi = volume.spec.csi
            return csi.driver if csi else _MIGRATED.get(volume.spec.disk or "")
        kind = self._directory.find(StorageClass, claim.spec.storage_class_name)
        return None if kind is None else _MIGRATED.get(kind.provisioner, kind.provisioner)


class _Offers:
    """The volumes that no claim has, by a label that their nodes must have, and room for more."""

    def __init__(self, directory: Directory) -> None:
        self.reserved: dict[str, PersistentVolume] = {}  # by claim
        self._free: defaultdict[tuple[str, str] | None, list[PersistentVolume]] = defaultdict(list)
        self._capacities: defaultdict[str, list[CsiStorageCapacity]] = defaultdict(list)
        for volume in directory.every(PersistentVolume):
            if volume.status.phase != "Available" or volume.metadata.deletion_timestamp:
                continue
            if volume.claimed_by is not None:
                self.reserved[volume.claimed_by] = volume
            else:
                for place in _places(volume):
                    self._free[place].append(volume)
        for capacity in directory.every(CsiStorageCapacity):
            self._capacities[capacity.storage_class_name].append(capacity)

    def smallest(
        self, claim: PersistentVolumeClaim, node: str, labels: Labels, taken: set[str]
    ) -> PersistentVolume | None:
        near = (each for place in (None, *labels.items()) for each in self._free.get(place, ()))
        fitting = [
            volume
            for volume in near
            if volume.key not in taken and _suits(volume, claim) and _reaches(volume, node, labels)
        ]
        return min(fitting, key=lambda each: (_size(each.spec.capacity), each.key), default=None)

    def can_make(self, kind: StorageClass, claim: PersistentVolumeClaim, labels: Labels) -> bool:
        """Room is checked where the class's driver reports any."""
        is_allowed = not kind.allowed_topologies or any(
            all(labels.get(each.key) in each.values for each in term.match_label_expressions)
            for term in kind.allowed_topologies
        )
        has_room = kind.key not in self._capacities or any(
            matching.selects(each.node_topology, labels)
            and _size({"storage": each.maximum_volume_size or each.capacity})
            >= _size(claim.spec.resources.requests)
            for each in self._capacities[kind.key]
        )
        return kind.provisioner not in _NO_PROVISIONER and is_allowed and has_room


def _places(volume: PersistentVolume) -> Iterator[tuple[str, str] | None]:
    required = volume.spec.node_affinity.required
    values = None if required is None else matching.as_values(required)
    if values:
        label = min(values)
        yield from ((label, value) for value in values[label])
    else:
        yield None


def _size(quantities: Quantities) -> int:
    return amounts(quantities)["storage"]


def _suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    has, wants = volume.spec, claim.spec
    return (
        (has.storage_class_name, has.volume_mode) == (wants.storage_class_name, wants.volume_mode)
        and has.volume_attributes_class_name == wants.volume_attributes_class_name
        and set(has.access_modes).issuperset(wants.access_modes)
        and _size(has.capacity) >= _size(wants.resources.requests)
        and (wants.selector is None or matching.selects(wants.selector, volume.metadata.labels))
    )


def _reaches(volume: PersistentVolume, node: str, labels: Labels) -> bool:
    """Old volumes name their zones in labels, with `__` between. A node without any is in all."""
    required, own = volume.spec.node_affinity.required, volume.metadata.labels
    if required is not None and not matching.selects_node(required, node, labels):
        return False
    return labels.keys().isdisjoint(_ZONE_LABELS) or all(
        labels.get(key, labels.get(newer)) in own[key].split("__")
        for key, newer in _ZONE_LABELS.items()
        if key in own
    )
