"""The nodes and who is on them. The engine sees each node less what other schedulers' pods take."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Final

from attrs import define, field

from capsched.model.kubernetes_amounts import Amounts, amounts, as_demand, as_supply
from capsched.model.resource import Resource
from capsched.runtime.kubernetes.decisions import matching
from capsched.runtime.kubernetes.decisions.constraints import Constraints, Selectors, host_ports
from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.decisions.hypernodes import tier_labels
from capsched.runtime.kubernetes.decisions.peers import Census, Tenant, Traits, each_alone, includes
from capsched.runtime.kubernetes.decisions.storage import Promise, Storage, claims_of
from capsched.runtime.kubernetes.objects import Node, Pod, Taint, Toleration, condition
from capsched.runtime.kubernetes.objects.groups import HyperNode
from capsched.scheduler import CapacityScheduler

# A controller adds these too, but only some time after the fact.
_CORDONED: Final = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_NOT_READY: Final = Taint(key="node.kubernetes.io/not-ready", effect="NoSchedule")


@define
class _Site:
    """A node's name, which pods may be bound to before the Node appears and after it is gone."""

    allocatable: Amounts = field(factory=Counter)
    supply: Resource = field(factory=Resource)  # as the engine has it
    tenants: dict[str, Tenant] = field(factory=dict)
    taken: Amounts = field(factory=Counter)  # by all of them


class Nodes:
    def __init__(self, scheduler: CapacityScheduler, directory: Directory) -> None:
        self._scheduler = scheduler
        self._directory = directory
        self._sites: dict[str, _Site] = {}
        self._traits: dict[str, Traits] = {}  # of the nodes that exist
        self._tenants: dict[str, Tenant] = {}  # by the pod's UID
        self._to_resize: dict[str, _Site] = {}
        self._census = Census(directory, self._traits, self._tenants)
        self._is_stirred = False  # whether an objection may have lapsed
        self.storage = Storage(directory)
        self.resources: set[str] = set()  # that any node has offered
        self.shunned_labels: set[str] = set()  # the keys that any anti-affinity has named
        self.version = 0  # grows when room or an objection may have changed

    def __contains__(self, name: str) -> bool:
        return name in self._traits

    def __iter__(self) -> Iterator[str]:
        return iter(self._traits)

    def labels(self, name: str) -> dict[str, str]:
        return self._traits[name].labels

    def tenants(self, name: str) -> list[str]:
        """The UIDs of the pods on a node."""
        return list(self._sites[name].tenants) if name in self._sites else []

    # Changes

    def put(self, node: Node) -> None:
        name, traits = node.metadata.name, _traits(node, self._directory)
        site, earlier = self._sites.setdefault(name, _Site()), self._traits.get(name)
        if earlier is None:
            site.supply = Resource()
            self._scheduler.add_node(name, site.supply, labels=traits.labels)
        elif traits.labels != earlier.labels:
            self._scheduler.set_node_labels(name, traits.labels)
        if traits != earlier:
            self._traits[name] = traits
            self._census.reset()
            self.stir()
        site.allocatable = +amounts(node.status.allocatable)
        self.resources.update(site.allocatable)
        self._to_resize[name] = site

    def remove(self, name: str) -> None:
        self._scheduler.remove_node(name)
        del self._traits[name]
        self.recount()
        self._to_resize.pop(name, None)
        self._forget_if_unused(name)

    def recount(self) -> None:
        """It also drops the counts that no waiting pod asks for any more."""
        if self._census.reset():
            self.stir()

    def stir(self) -> None:
        self._is_stirred = True
        self.version += 1

    def occupy(self, pod: Pod, node: str, takes: Amounts, *, is_foreign: bool) -> None:
        metadata, earlier = pod.metadata, self._tenants.get(pod.metadata.uid)
        is_same = earlier is not None and earlier.pod is pod and earlier.takes is takes
        if earlier and is_same and (earlier.node, earlier.is_foreign) == (node, is_foreign):
            return  # as for most of a gang whenever one of its pods changes
        tenant = Tenant(
            pod,
            node,
            metadata.namespace,
            metadata.labels,
            takes,
            is_foreign,
            pod.is_terminating,
            host_ports(pod.spec),
            each_alone(pod.spec.affinity.pod_anti_affinity.required, metadata.namespace),
            tuple(claims_of(pod)),
        )
        if earlier == tenant:
            self._tenants[metadata.uid] = self._sites[node].tenants[metadata.uid] = tenant
        else:
            self.vacate(metadata.uid)
            self._enter(metadata.uid, tenant)

    def _enter(self, uid: str, tenant: Tenant) -> None:
        site = self._sites.get(tenant.node) or self._sites.setdefault(tenant.node, _Site())
        self._tenants[uid] = site.tenants[uid] = tenant
        site.taken.update(tenant.takes)
        self._note(site, tenant, 1)

    def vacate(self, uid: str) -> None:
        tenant = self._tenants.pop(uid, None)
        if tenant is not None:
            site = self._sites[tenant.node]
            del site.tenants[uid]
            site.taken.subtract(tenant.takes)
            self._note(site, tenant, -1)
            self._forget_if_unused(tenant.node)

    def _note(self, site: _Site, tenant: Tenant, change: int) -> None:
        self.version += 1
        self.storage.note(tenant.claims, change)
        if self._census.note(tenant, change) or tenant.ports or tenant.claims:
            self.stir()
        if tenant.is_foreign and tenant.node in self:
            self._to_resize[tenant.node] = site

    def _forget_if_unused(self, name: str) -> None:
        if name not in self and not self._sites[name].tenants:
            del self._sites[name]

    def hold(self, name: str, takes: Amounts, change: int) -> None:
        """Count the room (1) of a pod that the engine proposes for a node, or stop (-1)."""
        self._sites[name].taken.update({each: change * n for each, n in takes.items()})

    def promise_volumes(self, constraints: Constraints, name: str) -> list[Promise]:
        return self.storage.promise(constraints.claims, name, self.labels(name))

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """For changes that are undone before it ends."""
        before = self._is_stirred, self.version
        yield
        self._is_stirred, self.version = before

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
                self.version += 1
                self._scheduler.resize_node(name, supply)
        self._to_resize.clear()
        if self._is_stirred and self._traits:
            # The engine remembers what did not fit until it is told of a change to some node.
            self._scheduler.set_node_schedulable(next(iter(self)), True)
        self._is_stirred = False

    # Room

    def has_room(self, name: str, takes: Amounts) -> bool:
        site = self._sites[name]
        return all(site.taken[each] + takes[each] <= site.allocatable[each] for each in takes)

    def will_have_room(self, name: str, takes: Amounts) -> bool:
        """Once the terminating pods are gone."""
        leaving = (t.takes for t in self._sites[name].tenants.values() if t.is_terminating)
        return self.has_room(name, takes - sum(leaving, Counter()))

    def is_large_enough(self, name: str, takes: Amounts) -> bool:
        return as_demand(takes).fits_in(self._sites[name].supply)

    def is_overdrawn(self, name: str, resources: Iterable[str]) -> bool:
        site = self._sites[name]
        return any(site.taken[each] > site.allocatable[each] for each in resources)

    def fullness(self, name: str) -> float:
        site = self._sites[name]
        return max((site.taken[each] / n for each, n in site.allocatable.items()), default=1.0)

    # Rules

    def refusal(
        self, selectors: Selectors, tolerations: Iterable[Toleration], name: str
    ) -> str | None:
        """Why a pod may not run there, whoever else does."""
        traits = self._traits.get(name)
        if traits is None:
            return "deleted"
        for taint in traits.taints:
            if not matching.tolerates(tolerations, taint):
                return _in_words(taint)
        for called, selector in selectors:
            if not matching.selects_node(selector, name, traits.labels):
                return f"not matching {called}"
        return None

    def objection(self, constraints: Constraints, name: str) -> str | None:
        """Why a pod may not run there, whatever the room."""
        if refusal := self.refusal(constraints.selectors, constraints.tolerations, name):
            return refusal
        if constraints.is_plain and not self._census.repelled():
            return None
        traits = self._traits[name]
        tenants = self._sites[name].tenants.values()
        for port in constraints.ports:
            if any(matching.collide(port, taken) for each in tenants for taken in each.ports):
                return f"with host port {port.host_port} in use"
        objection = self._of_peers(constraints, traits.labels)
        if objection is None and constraints.claims:
            attached = (claim for each in tenants for claim in each.claims)
            return self.storage.objection(constraints.claims, name, traits.labels, attached)
        return objection

    def _of_peers(self, constraints: Constraints, node: dict[str, str]) -> str | None:
        census, namespace, labels = self._census, constraints.namespace, dict(constraints.labels)
        if any(census.near(peers, node) for peers in constraints.anti_affinity):
            return "not matching its pod anti-affinity"
        if census.repels(namespace, labels, node):
            return "closed to it by another pod's anti-affinity"
        affinity = constraints.affinity
        if not all(census.near(peers, node) for peers in affinity):
            # The first of pods that want to be with their like may go anywhere.
            is_first = all(
                peers.key in node
                and not census.count(peers).total()
                and includes(peers, namespace, labels, self._directory)
                for peers in affinity
            )
            if not is_first:
                return "not matching its pod affinity"
        for spread in constraints.spread:
            itself = includes(spread.peers, namespace, labels, self._directory)
            if spread.peers.key not in node or census.skew(spread, node) + itself > spread.max_skew:
                return f"not matching its spread over {spread.peers.key}"
        return None

    def objection_to_tenant(self, constraints: Constraints, uid: str) -> str | None:
        """To one that has its place there already, and is no obstacle to itself."""
        tenant = self._tenants[uid]
        if constraints.is_plain:
            return self.objection(constraints, tenant.node)
        with self.supposing():
            self.vacate(uid)
            objection = self.objection(constraints.among_fellows(), tenant.node)
            self._enter(uid, tenant)
        return objection

    def objections(self, constraints: Constraints) -> Counter[str | None]:
        """How many nodes have each objection, or none."""
        return Counter(self.objection(constraints, name) for name in self)

    def score(self, constraints: Constraints, name: str) -> float:
        """The sum of the weights of its preferences. A node outside all domains spreads nothing."""
        labels, preferences = self.labels(name), constraints.preferences
        if any(p.spread_over and p.key not in labels for _, p in preferences.peers):
            return -math.inf
        return sum(
            weight
            for weight, selector in preferences.nodes
            if matching.selects_node(selector, name, labels)
        ) + sum(weight * self._census.near(peers, labels) for weight, peers in preferences.peers)


def _traits(node: Node, directory: Directory) -> Traits:
    taints = [_CORDONED] if node.spec.unschedulable else []
    if condition(node.status.conditions, "Ready").status != "True":
        taints.append(_NOT_READY)
    taints += [taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"]
    labels = node.metadata.labels | tier_labels(node, directory.every(HyperNode))
    return Traits(labels, tuple(taints))


def _in_words(taint: Taint) -> str:
    if taint.key == _CORDONED.key:
        return "cordoned"
    return "not ready" if taint.key == _NOT_READY.key else f"with the taint {taint.key}"
