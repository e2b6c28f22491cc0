"""The nodes and who is on them. The engine sees each node less what other schedulers' pods take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from attrs import define, field, frozen

from capsched.model.kubernetes_amounts import Amounts, amounts, as_supply
from capsched.model.resource import Resource
from capsched.runtime.kubernetes.decisions import matching
from capsched.runtime.kubernetes.decisions.constraints import Constraints, host_ports
from capsched.runtime.kubernetes.objects import Node, Pod, PodAffinityTerm, Port, Taint, condition
from capsched.scheduler import CapacityScheduler

# A controller adds these too, but only some time after the fact.
_CORDONED: Final = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_NOT_READY: Final = Taint(key="node.kubernetes.io/not-ready", effect="NoSchedule")


@frozen
class _Tenant:
    node: str
    namespace: str
    takes: Amounts
    is_foreign: bool  # not a container of the engine's
    ports: tuple[Port, ...]
    repels: tuple[PodAffinityTerm, ...]


@frozen
class _Traits:
    labels: dict[str, str]
    taints: tuple[Taint, ...]


@define
class _Site:
    """A node's name, which pods may be bound to before the Node appears and after it is gone."""

    traits: _Traits | None = None
    allocatable: Amounts = field(factory=Counter)
    supply: Resource = field(factory=Resource)  # as the engine has it
    tenants: dict[str, _Tenant] = field(factory=dict)
    taken: Amounts = field(factory=Counter)  # by all of them


class Nodes:
    def __init__(self, scheduler: CapacityScheduler) -> None:
        self._scheduler = scheduler
        self._sites: dict[str, _Site] = {}
        self._tenants: dict[str, _Tenant] = {}  # by the pod's UID
        self._to_resize: dict[str, _Site] = {}
        # The tenants with anti-affinity, by a topology key and its value on their node
        self._repellers: dict[str, dict[str, list[tuple[PodAffinityTerm, str]]]] | None = None
        self._repelling: dict[str, _Tenant] = {}
        self.resources: set[str] = set()  # that any node has offered

    def __contains__(self, name: str) -> bool:
        return name in self._sites and self._sites[name].traits is not None

    def __iter__(self) -> Iterator[str]:
        return (name for name, site in self._sites.items() if site.traits is not None)

    def tenants(self, name: str) -> list[str]:
        """The UIDs of the pods on a node."""
        return list(self._sites[name].tenants) if name in self._sites else []

    def put(self, node: Node) -> None:
        name, traits = node.metadata.name, _traits(node)
        site = self._sites.setdefault(name, _Site())
        if site.traits is None:
            site.supply = Resource()
            self._scheduler.add_node(name, site.supply, labels=traits.labels)
        elif traits.labels != site.traits.labels:
            self._scheduler.set_node_labels(name, traits.labels)
        if traits != site.traits:
            site.traits, self._repellers = traits, None
            self._reconsider(name)
        site.allocatable = +amounts(node.status.allocatable)
        self.resources.update(site.allocatable)
        self._to_resize[name] = site

    def remove(self, name: str) -> None:
        self._scheduler.remove_node(name)
        self._sites[name].traits = self._repellers = None
        self._to_resize.pop(name, None)
        self._forget_if_unused(name)

    def occupy(self, pod: Pod, node: str, takes: Amounts, *, is_foreign: bool) -> None:
        uid, repels = pod.metadata.uid, pod.spec.affinity.pod_anti_affinity.required
        ports = host_ports(pod.spec)
        tenant = _Tenant(node, pod.metadata.namespace, takes, is_foreign, ports, repels)
        if self._tenants.get(uid) == tenant:
            return
        self.vacate(uid)
        site = self._sites.setdefault(node, _Site())
        self._tenants[uid] = site.tenants[uid] = tenant
        site.taken.update(takes)
        if repels:
            self._repelling[uid], self._repellers = tenant, None
        if is_foreign and site.traits is not None:
            self._to_resize[node] = site

    def vacate(self, uid: str) -> None:
        tenant = self._tenants.pop(uid, None)
        if tenant is None:
            return
        site = self._sites[tenant.node]
        del site.tenants[uid]
        site.taken.subtract(tenant.takes)
        if self._repelling.pop(uid, None):
            self._repellers = None
        if tenant.is_foreign and site.traits is not None:
            self._to_resize[tenant.node] = site
        if tenant.ports or tenant.repels:
            self._reconsider(tenant.node)
        self._forget_if_unused(tenant.node)

    def _forget_if_unused(self, name: str) -> None:
        if name not in self and not self._sites[name].tenants:
            del self._sites[name]

    def _reconsider(self, name: str) -> None:
        """The engine remembers what did not fit until it is told of a change to some node."""
        if name in self:
            self._scheduler.set_node_schedulable(name, True)

    def resize(self) -> None:
        """Tell the engine what the nodes now offer it."""
        for name, site in self._to_resize.items():
            left = site.allocatable.copy()
            for tenant in site.tenants.values():
                if tenant.is_foreign:
                    left.subtract(tenant.takes)
            supply = as_supply(+left)
            if supply != site.supply:
                site.supply = supply
                self._scheduler.resize_node(name, supply)
        self._to_resize.clear()

    def has_room(self, name: str, takes: Amounts) -> bool:
        site = self._sites[name]
        return all(site.taken[each] + takes[each] <= site.allocatable[each] for each in takes)

    def is_overdrawn(self, name: str, resources: Iterable[str]) -> bool:
        site = self._sites[name]
        return any(site.taken[each] > site.allocatable[each] for each in resources)

    def objection(self, constraints: Constraints, name: str, uid: str = "") -> str | None:
        """Why a pod may not run there, whatever the room. It is no obstacle to its own `uid`."""
        site = self._sites.get(name)
        if site is None or site.traits is None:
            return "deleted"
        for taint in site.traits.taints:
            if not matching.tolerates(constraints.tolerations, taint):
                return _in_words(taint)
        for called, selector in constraints.selectors:
            if not matching.selects_node(selector, name, site.traits.labels):
                return f"not matching {called}"
        for port in constraints.ports:
            for other, tenant in site.tenants.items():
                if other != uid and any(matching.collide(port, taken) for taken in tenant.ports):
                    return f"with host port {port.host_port} in use"
        if self._repelling and self._is_repelled(constraints, site.traits.labels):
            return "closed to it by another pod's anti-affinity"
        return None

    def objections(self, constraints: Constraints) -> Counter[str | None]:
        """How many nodes have each objection, or none."""
        return Counter(self.objection(constraints, name) for name in self)

    def _is_repelled(self, constraints: Constraints, labels: dict[str, str]) -> bool:
        if self._repellers is None:
            self._repellers = {}
            for tenant in self._repelling.values():
                traits = self._sites[tenant.node].traits
                for term in tenant.repels:
                    if traits is not None and term.topology_key in traits.labels:
                        domains = self._repellers.setdefault(term.topology_key, {})
                        domain = domains.setdefault(traits.labels[term.topology_key], [])
                        domain.append((term, tenant.namespace))
        return any(
            _repels(term, namespace, constraints)
            for key, domains in self._repellers.items()
            if key in labels
            for term, namespace in domains.get(labels[key], ())
        )


def _repels(term: PodAffinityTerm, own_namespace: str, other: Constraints) -> bool:
    names = term.namespaces or ((own_namespace,) if term.namespace_selector is None else ())
    return (
        other.namespace in names
        or matching.selects(term.namespace_selector, dict(other.namespace_labels))
    ) and matching.selects(term.label_selector, dict(other.labels))


def _traits(node: Node) -> _Traits:
    taints = [_CORDONED] if node.spec.unschedulable else []
    if condition(node.status.conditions, "Ready").status != "True":
        taints.append(_NOT_READY)
    taints += [taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"]
    return _Traits(node.metadata.labels, tuple(taints))


def _in_words(taint: Taint) -> str:
    if taint.key == _CORDONED.key:
        return "cordoned"
    return "not ready" if taint.key == _NOT_READY.key else f"with the taint {taint.key}"
