"""What a pod demands and prefers. A demand is either evaluated in full or keeps the pod waiting."""

from __future__ import annotations

from collections.abc import Iterator, Set
from functools import cached_property
from typing import Final

from attrs import evolve, frozen

from capsched.runtime.kubernetes.decisions.directory import Directory, unsupported
from capsched.runtime.kubernetes.decisions.matching import node_selector
from capsched.runtime.kubernetes.decisions.peers import (
    Eligibility,
    Peers,
    Pods,
    Spread,
    as_selector,
    each_alone,
    pods_of,
)
from capsched.runtime.kubernetes.decisions.storage import usable_claims
from capsched.runtime.kubernetes.objects import (
    Affinity,
    Namespace,
    NodeSelector,
    Pod,
    PodSpec,
    Port,
    Toleration,
)

_SPREAD_WEIGHT: Final = 100  # the most that a preference can have

Selectors = tuple[tuple[str, NodeSelector], ...]  # all must hold; each with what it is called


@frozen
class Preferences:
    """With their weights: for a node that matches, and for each pod in its domain."""

    nodes: tuple[tuple[int, NodeSelector], ...]
    peers: tuple[tuple[int, Peers], ...]

    def __bool__(self) -> bool:
        return bool(self.nodes or self.peers)


_NO_PREFERENCES: Final = Preferences((), ())
_NO_AFFINITY: Final = Affinity()


@frozen(cache_hash=True)
class Constraints:
    selectors: Selectors
    tolerations: tuple[Toleration, ...]
    preferences: Preferences
    # What depends on other pods
    ports: tuple[Port, ...]
    affinity: tuple[Peers, ...]
    anti_affinity: tuple[Peers, ...]
    spread: tuple[Spread, ...]
    claims: tuple[str, ...]
    # What their rules go by
    namespace: str
    labels: frozenset[tuple[str, str]]

    @cached_property
    def is_plain(self) -> bool:
        """Whether any node that the engine picks is right, whatever it places at the same time."""
        others = (self.ports, self.affinity, self.anti_affinity, self.spread, self.claims)
        return not (self.preferences or any(others))

    def among_fellows(self) -> Constraints:
        """Without the rules that pods which start with it may yet fulfil."""
        return evolve(self, affinity=(), spread=()) if self.affinity or self.spread else self

    def known_by(self, shunned: Set[str]) -> Constraints:
        """Without the labels that no rule goes by, such as its index in its Job."""
        if self.affinity or self.spread or not self.labels:
            return self
        return evolve(self, labels=frozenset(each for each in self.labels if each[0] in shunned))


def constraints_of(pod: Pod, directory: Directory) -> Constraints:
    """Raises `MustWait`."""
    spec, namespace = pod.spec, pod.metadata.namespace
    if constraint := next(_not_evaluated(spec), None):
        raise unsupported(constraint)
    directory.require(Namespace, namespace)
    labels = frozenset(pod.metadata.labels.items())
    selectors, tolerations = node_rules(pod)
    ports, claims = host_ports(spec), usable_claims(pod, directory)
    if spec.affinity == _NO_AFFINITY and not spec.topology_spread_constraints:  # as for most pods
        return Constraints(
            selectors, tolerations, _NO_PREFERENCES, ports, (), (), (), claims, namespace, labels
        )
    own_nodes = tuple(selector for _, selector in selectors)
    return Constraints(
        selectors,
        tolerations,
        _preferences(pod, own_nodes),
        ports,
        required_affinity(pod),
        each_alone(spec.affinity.pod_anti_affinity.required, namespace),
        tuple(_spreads(pod, own_nodes, "DoNotSchedule")),
        claims,
        namespace,
        labels,
    )


def node_rules(pod: Pod) -> tuple[Selectors, tuple[Toleration, ...]]:
    """Those that concern nothing but the node."""
    spec, selectors = pod.spec, []
    if spec.node_selector:
        wanted = {key: [value] for key, value in spec.node_selector.items()}
        selectors.append(("its nodeSelector", node_selector(wanted)))
    if spec.affinity.node_affinity.required is not None:
        selectors.append(("its node affinity", spec.affinity.node_affinity.required))
    return tuple(selectors), spec.tolerations


def host_ports(spec: PodSpec) -> tuple[Port, ...]:
    lasting = (*spec.containers, *(each for each in spec.init_containers if each.is_sidecar))
    return tuple(port for container in lasting for port in container.ports if port.host_port)


def shunned_labels(pod: Pod) -> set[str]:
    """The keys of those by which it keeps other pods away."""
    selectors = (
        as_selector(t.label_selector) for t in pod.spec.affinity.pod_anti_affinity.required
    )
    return {each.key for selector in selectors for each in selector or ()}


def required_affinity(pod: Pod) -> tuple[Peers, ...]:
    """As in kube-scheduler, only a pod that matches all the terms counts for any of them."""
    terms = pod.spec.affinity.pod_affinity.required
    all_of = tuple(pods_of(term, pod.metadata.namespace) for term in terms)
    return tuple(Peers(term.topology_key, all_of) for term in terms)


def _not_evaluated(spec: PodSpec) -> Iterator[str]:
    if spec.resource_claims:
        yield "resource claims"
    if spec.scheduling_group is not None:
        yield "spec.schedulingGroup"
    for volume in spec.volumes:
        if volume.disk is not None:
            yield f"where the volume {volume.name}, a disk without a claim, can be attached"


def _spreads(pod: Pod, own_nodes: tuple[NodeSelector, ...], kind: str) -> Iterator[Spread]:
    labels = pod.metadata.labels
    rules = [
        rule for rule in pod.spec.topology_spread_constraints if rule.when_unsatisfiable == kind
    ]
    for rule in rules:
        alike = [(key, labels[key]) for key in rule.match_label_keys if key in labels]
        # Here an empty selector counts no pod.
        pods = Pods(as_selector(rule.label_selector, alike) or None, (pod.metadata.namespace,))
        over = Eligibility(
            tuple(each.topology_key for each in rules),
            own_nodes if rule.node_affinity_policy == "Honor" else (),
            pod.spec.tolerations if rule.node_taints_policy == "Honor" else None,
        )
        yield Spread(Peers(rule.topology_key, (pods,), over), rule.max_skew, rule.min_domains)


def _preferences(pod: Pod, own_nodes: tuple[NodeSelector, ...]) -> Preferences:
    affinity, namespace = pod.spec.affinity, pod.metadata.namespace
    nodes = [
        (each.weight, NodeSelector(node_selector_terms=(each.preference,)))
        for each in affinity.node_affinity.preferred
    ]
    peers = [
        (sign * each.weight, each_alone([each.pod_affinity_term], namespace)[0])
        for sign, side in ((1, affinity.pod_affinity), (-1, affinity.pod_anti_affinity))
        for each in side.preferred
    ]
    peers += [(-_SPREAD_WEIGHT, each.peers) for each in _spreads(pod, own_nodes, "ScheduleAnyway")]
    return Preferences(tuple(nodes), tuple(peers))
