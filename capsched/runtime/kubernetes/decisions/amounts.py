"""What a pod takes of its node."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache, reduce
from operator import or_

from capsched.model.kubernetes_amounts import Amounts, amounts
from capsched.runtime.kubernetes.objects import Pod, condition

_Quantities = tuple[tuple[str, str], ...]
_Sizes = tuple[_Quantities, ...]  # of one container; the largest counts


def effective_requests(pod: Pod) -> Amounts:
    """Pods that are alike share the result, so it must not be changed."""
    spec, sizes = pod.spec, _container_sizes(pod)
    return _total(
        tuple([(sizes[each.name], each.is_sidecar) for each in spec.init_containers]),
        tuple([sizes[each.name] for each in spec.containers]),
        tuple(spec.resources.requests.items()),
        tuple(spec.overhead.items()),
    )


@lru_cache(maxsize=4096)
def _total(
    init_containers: tuple[tuple[_Sizes, bool], ...],
    containers: tuple[_Sizes, ...],
    as_a_whole: _Quantities,
    overhead: _Quantities,
) -> Amounts:
    """max(containers + sidecars, each init container + the sidecars before it) + overhead.

    Requests of the pod as a whole replace those of its containers. It also takes one of `pods`.
    """
    running: Amounts = Counter()
    starting: Amounts = Counter()
    for sizes, is_sidecar in init_containers:
        starting |= running + _largest(sizes)
        if is_sidecar:
            running += _largest(sizes)
    for sizes in containers:
        running += _largest(sizes)
    total = Counter({**(running | starting), **amounts(dict(as_a_whole))})
    total["pods"] = 1
    return total + amounts(dict(overhead))


def _largest(sizes: _Sizes) -> Amounts:
    return reduce(or_, (amounts(dict(size)) for size in sizes))


def _container_sizes(pod: Pod) -> dict[str, _Sizes]:
    """During a resize the larger size counts, unless the kubelet has found it infeasible."""
    sizes: dict[str, _Sizes] = {
        each.name: (tuple(each.resources.requests.items()),)
        for each in (*pod.spec.init_containers, *pod.spec.containers)
    }
    for status in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        granted = (
            tuple(status.allocated_resources.items()),
            tuple(status.resources.requests.items()),
        )
        if status.name in sizes and _largest(granted):
            infeasible = condition(pod.status.conditions, "PodResizePending").reason == "Infeasible"
            sizes[status.name] = granted if infeasible else granted + sizes[status.name]
    return sizes
