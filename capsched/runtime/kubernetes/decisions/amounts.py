"""What a pod takes of its node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from capsched.model.kubernetes_amounts import Amounts, amounts
from capsched.runtime.kubernetes.objects import Container, Pod, condition


def effective_requests(pod: Pod) -> Amounts:
    """max(containers + sidecars, each init container + the sidecars before it) + overhead.

    Requests of the pod as a whole replace those of its containers. It also takes one of `pods`.
    """
    spec, requests = pod.spec, _container_requests(pod)
    running: Amounts = Counter()
    starting: Amounts = Counter()
    for container in spec.init_containers:
        starting |= running + requests[container.name]
        if container.is_sidecar:
            running += requests[container.name]
    for container in spec.containers:
        running += requests[container.name]
    total = Counter({**(running | starting), **amounts(spec.resources.requests)})
    total["pods"] = 1
    return total + amounts(spec.overhead)


def _container_requests(pod: Pod) -> Mapping[str, Amounts]:
    """During a resize the larger size counts, unless the kubelet has found it infeasible."""
    containers: tuple[Container, ...] = (*pod.spec.init_containers, *pod.spec.containers)
    requests = {each.name: amounts(each.resources.requests) for each in containers}
    infeasible = condition(pod.status.conditions, "PodResizePending").reason == "Infeasible"
    for status in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        granted = amounts(status.allocated_resources) | amounts(status.resources.requests)
        if granted and status.name in requests:
            requests[status.name] = granted if infeasible else granted | requests[status.name]
    return requests
