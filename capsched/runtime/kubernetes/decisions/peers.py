"""Rules about other pods: affinity, anti-affinity and spread. Each is a count of pods by domain."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from attrs import field, frozen

from capsched.model.kubernetes_amounts import Amounts
from capsched.runtime.kubernetes.decisions import matching
from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.objects import (
    LabelSelector,
    Namespace,
    NodeSelector,
    Pod,
    PodAffinityTerm,
    Port,
    Requirement,
    Taint,
    Toleration,
)

Selector = tuple[Requirement, ...] | None  # None selects nothing


@frozen(cache_hash=True)
class Pods:
    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector = None


@frozen
class Traits:
    """Of a node."""

    labels: dict[str, str]
    taints: tuple[Taint, ...]


@frozen(cache_hash=True)
class Eligibility:
    """The nodes over which pods are spread."""

    keys: tuple[str, ...]
    selectors: tuple[NodeSelector, ...]
    tolerations: tuple[Toleration, ...] | None  # None: taints do not matter

    def admits(self, name: str, traits: Traits) -> bool:
        tolerations = self.tolerations
        return (
            all(key in traits.labels for key in self.keys)
            and all(matching.selects_node(each, name, traits.labels) for each in self.selectors)
            and (
                tolerations is None
                or all(matching.tolerates(tolerations, taint) for taint in traits.taints)
            )
        )


@frozen(cache_hash=True)
class Peers:
    """The pods that are in `all_of` these sets, by their nodes' values of the label `key`."""

    key: str
    all_of: tuple[Pods, ...]
    spread_over: Eligibility | None = None


@frozen
class Spread:
    peers: Peers
    max_skew: int
    min_domains: int


@frozen
class Tenant:
    """A pod on a node, whichever scheduler put it there."""

    pod: Pod = field(eq=False)  # that the rest was read from
    node: str
    namespace: str
    labels: dict[str, str]
    takes: Amounts
    is_foreign: bool  # not a container of the engine's
    is_terminating: bool
    ports: tuple[Port, ...]
    repels: tuple[Peers, ...]
    claims: tuple[str, ...]


def as_selector(selector: LabelSelector | None, also: Iterable[tuple[str, str]] = ()) -> Selector:
    if selector is None:
        return None
    equal = [*sorted(selector.match_labels.items()), *also]
    listed = (Requirement(key=key, operator="In", values=(value,)) for key, value in equal)
    return (*listed, *selector.match_expressions)


def pods_of(term: PodAffinityTerm, own_namespace: str) -> Pods:
    names = term.namespaces or ((own_namespace,) if term.namespace_selector is None else ())
    return Pods(as_selector(term.label_selector), names, as_selector(term.namespace_selector))


def each_alone(terms: Iterable[PodAffinityTerm], own_namespace: str) -> tuple[Peers, ...]:
    return tuple(Peers(term.topology_key, (pods_of(term, own_namespace),)) for term in terms)


def _selects(selector: Selector, labels: matching.Labels) -> bool:
    return selector is not None and all(matching.meets(labels, each) for each in selector)


def includes(peers: Peers, namespace: str, labels: matching.Labels, directory: Directory) -> bool:
    for pods in peers.all_of:
        if namespace not in pods.namespaces:
            home = directory.find(Namespace, namespace)
            if home is None or not _selects(pods.namespace_selector, home.metadata.labels):
                return False
        if not _selects(pods.selector, labels):
            return False
    return True


class Census:
    """A count is taken when it is first asked for, and kept up from then on."""

    def __init__(
        self, directory: Directory, traits: Mapping[str, Traits], tenants: Mapping[str, Tenant]
    ) -> None:
        self._directory = directory
        self._traits = traits
        self._tenants = tenants
        self._counts: dict[Peers, Counter[str]] = {}
        self._least: dict[Peers, int] = {}
        # Whom the tenants keep away, by a topology key and its value on their nodes
        self._repelled: dict[str, defaultdict[str, Counter[Peers]]] | None = None

    def reset(self) -> bool:
        """For when nodes or namespaces have changed. Returns whether anything had been counted."""
        had_counts = bool(self._counts or self._repelled)
        self._counts, self._least, self._repelled = {}, {}, None
        return had_counts

    def note(self, tenant: Tenant, change: int) -> bool:
        """It comes (1) or goes (-1). Returns whether that matters to any rule."""
        matters = bool(tenant.repels)
        if matters and self._repelled is not None:
            self._note_repelled(self._repelled, tenant, change)
        for peers, counts in self._counts.items():
            if (domain := self._domain_of(peers, tenant)) is not None:
                counts[domain] += change
                self._least.pop(peers, None)
                matters = True
        return matters

    def count(self, peers: Peers) -> Counter[str]:
        """For a spread, every eligible domain is in it."""
        counts = self._counts.get(peers)
        if counts is None:
            counts = self._counts[peers] = Counter()
            if peers.spread_over is not None:
                for name, traits in self._traits.items():
                    if peers.spread_over.admits(name, traits):
                        counts[traits.labels[peers.key]] = 0
            domains = (self._domain_of(peers, tenant) for tenant in self._tenants.values())
            counts.update(domain for domain in domains if domain is not None)
        return counts

    def near(self, peers: Peers, labels: matching.Labels) -> int:
        """How many are in the domain of a node."""
        return self.count(peers)[labels[peers.key]] if peers.key in labels else 0

    def skew(self, spread: Spread, labels: matching.Labels) -> int:
        """By how many a node's domain is ahead of the emptiest."""
        peers, counts = spread.peers, self.count(spread.peers)
        if peers not in self._least:
            self._least[peers] = min(counts.values(), default=0)
        least = self._least[peers] if len(counts) >= spread.min_domains else 0
        return self.near(peers, labels) - least

    def repelled(self) -> dict[str, defaultdict[str, Counter[Peers]]]:
        if self._repelled is None:
            self._repelled = {}
            for tenant in self._tenants.values():
                self._note_repelled(self._repelled, tenant, 1)
        return self._repelled

    def repels(self, namespace: str, labels: matching.Labels, node: matching.Labels) -> bool:
        """Whether a tenant's anti-affinity closes the node to such a pod."""
        return any(
            includes(peers, namespace, labels, self._directory)
            for key, domains in self.repelled().items()
            if key in node
            for peers in domains.get(node[key], ())
        )

    def _note_repelled(
        self, repelled: dict[str, defaultdict[str, Counter[Peers]]], tenant: Tenant, change: int
    ) -> None:
        traits = self._traits.get(tenant.node)
        for peers in tenant.repels:
            if traits is not None and peers.key in traits.labels:
                domains = repelled.setdefault(peers.key, defaultdict(Counter))
                domains[traits.labels[peers.key]] += Counter({peers: change})

    def _domain_of(self, peers: Peers, tenant: Tenant) -> str | None:
        """None if it does not count."""
        traits, over = self._traits.get(tenant.node), peers.spread_over
        if traits is None or not includes(peers, tenant.namespace, tenant.labels, self._directory):
            return None
        if over and (tenant.is_terminating or not over.admits(tenant.node, traits)):
            return None
        return traits.labels.get(peers.key)
