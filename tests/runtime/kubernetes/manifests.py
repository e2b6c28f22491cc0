"""Kubernetes objects as plain data, for the tests with a server and those without."""

from __future__ import annotations

GPU = "nvidia.com/gpu"
HOST = "kubernetes.io/hostname"
STORAGE = "storage.k8s.io/v1"
VOLCANO = "scheduling.volcano.sh/v1beta1"


def node(name, *, cpu=8, memory="64Gi", gpus=0, pods=110, labels=None, ready=True, **spec):
    allocatable = {"cpu": str(cpu), "memory": memory, "pods": str(pods), GPU: str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": spec,
        "status": {
            "allocatable": allocatable,
            "capacity": allocatable,
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def container(name="main", *, cpu=None, memory=None, gpus=0, port=None, **fields):
    limits = {GPU: str(gpus)} if gpus else {}
    requests = {name: str(n) for name, n in {"cpu": cpu, "memory": memory}.items() if n}
    return {
        "name": name,
        "image": "none.invalid/none",
        "resources": {"requests": requests | limits, "limits": limits},
        "ports": [{"containerPort": port, "hostPort": port}] if port else [],
        **fields,
    }


def pod(key, *, cpu=1, memory=None, gpus=0, port=None, queue=None, labels=None, notes=None, **spec):
    """`key` is namespace/name, and `notes` are annotations."""
    namespace, name = key.split("/")
    annotations = {**({"capsched/queue": queue} if queue else {}), **(notes or {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": namespace,
            "name": name,
            "labels": labels or {},
            "annotations": annotations,
        },
        "spec": {
            "schedulerName": "capsched",
            "containers": [container(cpu=cpu, memory=memory, gpus=gpus, port=port)],
            **spec,
        },
    }


def pods(key, count, **fields):
    return [pod(f"{key}-{index}", **fields) for index in range(count)]


def in_gang(name, minimum):
    return {"capsched/gang": name, "capsched/min-member": str(minimum)}


def gang(key, count, *, minimum=None, **fields):
    return pods(key, count, notes=in_gang(key.split("/")[1], minimum or count), **fields)


def pod_group(key, minimum, **spec):
    namespace, name = key.split("/")
    return {
        "apiVersion": VOLCANO,
        "kind": "PodGroup",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"minMember": minimum, **spec},
    }


def volcano_job(key, count, queue, **fields):
    notes = {"scheduling.k8s.io/group-name": key.split("/")[1]}
    return [pod_group(key, count, queue=queue), *pods(key, count, notes=notes, **fields)]


def volcano_queue(name, **spec):
    return {"apiVersion": VOLCANO, "kind": "Queue", "metadata": {"name": name}, "spec": spec}


def namespace(name, **metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}}


def budget(key, labels, **spec):
    namespace, name = key.split("/")
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {**spec, "selector": {"matchLabels": labels}},
    }


def key_of(manifest):
    metadata = manifest["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


def one_queue(**settings):
    return {"backfill": True, "queues": {"default": {"capacity": 100, **settings}}}


def two_queues():
    """a and b, each of which deserves half of the cluster and may borrow the rest."""
    return {
        "resource-calculator": "dominant",
        "backfill": True,
        "preemption": {"policy": "reclaim", "monitoring-interval": 200},
        "queues": {name: {"capacity": 50, "user-limit-factor": 2} for name in "ab"},
    }


def job(key, count, *, notes=None, template=None, **spec):
    """`template` is a pod, and `notes` are the Job's own annotations."""
    namespace, name = key.split("/")
    template = template or pod(key)
    metadata = {part: template["metadata"][part] for part in ("labels", "annotations")}
    template = {"metadata": metadata, "spec": {**template["spec"], "restartPolicy": "Never"}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": namespace, "name": name, "annotations": notes or {}},
        "spec": {"parallelism": count, "completions": count, "template": template, **spec},
    }


def term(key, app):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def near(key, app, side="podAffinity"):
    return {side: {"requiredDuringSchedulingIgnoredDuringExecution": [term(key, app)]}}


def away(key, app):
    return near(key, app, "podAntiAffinity")


def rather(side, key, app):
    wish = {"weight": 10, "podAffinityTerm": term(key, app)}
    return {side: {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}


def spread(key, app, **fields):
    return [{**term(key, app), "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **fields}]


def hypernode(name, tier, kind, *selectors):
    members = [{"type": kind, "selector": selector} for selector in selectors]
    return {
        "apiVersion": "topology.volcano.sh/v1alpha1",
        "kind": "HyperNode",
        "metadata": {"name": name},
        "spec": {"tier": tier, "tierName": f"level-{tier}", "members": members},
    }


def storage_class(name, provisioner="kubernetes.io/no-provisioner", **fields):
    head = {"apiVersion": STORAGE, "kind": "StorageClass", "metadata": {"name": name}}
    return head | {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"} | fields


def claim(key, kind, size="1Gi", mode="ReadWriteOnce", **spec):
    namespace, name = key.split("/")
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"storageClassName": kind, **spec},
    }


def volume(name, kind, size="1Gi", mode="ReadWriteOnce", *, on=None, labels=None, **spec):
    spec |= {"storageClassName": kind, "accessModes": [mode], "capacity": {"storage": size}}
    spec["csi"] = {"driver": "disks.test", "volumeHandle": name}
    if on is not None:
        host = {"key": HOST, "operator": "In", "values": [on]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [host]}]}}
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


def attach_limit(name, count):
    drivers = [{"name": "disks.test", "nodeID": name, "allocatable": {"count": count}}]
    head = {"apiVersion": STORAGE, "kind": "CSINode", "metadata": {"name": name}}
    return head | {"spec": {"drivers": drivers}}


def mounting(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
