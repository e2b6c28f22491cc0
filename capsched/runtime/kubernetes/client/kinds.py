"""The kinds of object that scheduling goes by, and where the API server has them."""

from __future__ import annotations

from typing import Final

from capsched.runtime.kubernetes.objects import (
    Namespace,
    Node,
    Object,
    Pod,
    admission,
    groups,
    storage,
)

VOLCANO: Final = "/apis/scheduling.volcano.sh/v1beta1"
QUEUES: Final = f"{VOLCANO}/queues"
_ADMISSION: Final = "/apis/admissionregistration.k8s.io/v1"

# The longest lists come first.
NEEDED: Final[dict[str, type[Object]]] = {
    "/api/v1/pods": Pod,
    f"{VOLCANO}/podgroups": groups.PodGroup,
    "/api/v1/namespaces": Namespace,
    "/api/v1/nodes": Node,
    "/api/v1/persistentvolumeclaims": storage.PersistentVolumeClaim,
    "/api/v1/persistentvolumes": storage.PersistentVolume,
    "/apis/storage.k8s.io/v1/csinodes": storage.CsiNode,
}
# Without the right to read one of these, only the pods that depend on it are the worse for it.
OPTIONAL: Final[dict[str, type[Object]]] = {
    "/apis/storage.k8s.io/v1/storageclasses": storage.StorageClass,
    "/apis/storage.k8s.io/v1/csistoragecapacities": storage.CsiStorageCapacity,
    "/apis/batch/v1/jobs": groups.BatchJob,
    "/apis/apps/v1/replicasets": groups.ReplicaSet,
    "/apis/apps/v1/statefulsets": groups.StatefulSet,
    "/apis/scheduling.x-k8s.io/v1alpha1/podgroups": groups.CoschedulingPodGroup,
    "/apis/topology.volcano.sh/v1alpha1/hypernodes": groups.HyperNode,
}
# Without the right to read these, every pod of a gang or a plan has its dry run.
ADMISSION: Final[dict[str, type[Object]]] = {
    f"{_ADMISSION}/validatingwebhookconfigurations": admission.ValidatingWebhooks,
    f"{_ADMISSION}/mutatingwebhookconfigurations": admission.MutatingWebhooks,
    f"{_ADMISSION}/validatingadmissionpolicies": admission.AdmissionPolicy,
}
