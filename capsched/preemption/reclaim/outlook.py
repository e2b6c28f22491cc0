"""The cluster as it will be once the planned victims are gone and the planned claims have started.

Planning works on this overlay, so it changes no state.
"""

from __future__ import annotations

from typing import final

from capsched.allocation.ledger import Ledger
from capsched.model.application import Allocation, App, Ask
from capsched.model.node import Node
from capsched.model.vector import ZERO, Vector
from capsched.queues.quota import Quota
from capsched.queues.users import Account, user_of


def account_of(app: App, node_partition_index: int) -> Account:
    return user_of(app).accounts[node_partition_index]


@final
class Outlook:
    """Reservations count as nothing here: they give way to a claim."""

    def __init__(self, ledger: Ledger) -> None:
        self.touched: dict[Node, Vector] = {}  # change in use
        self._change: dict[Quota | Account, Vector] = {}
        self.gone: dict[Allocation, None] = {}
        self.members_gone: dict[App, int] = {}
        self.granted: dict[Ask, int] = {}
        for reservation in ledger.reservations:
            account = account_of(reservation.app, reservation.node.partition.index)
            self._change[account] = self._change.get(account, ZERO).minus(reservation.size)
        for container in ledger.leaving:
            self.evict(container, 1)

    def room(self, node: Node) -> Vector:
        change = self.touched.get(node)
        return node.free if change is None else node.free.minus(change)

    def used(self, quota: Quota) -> Vector:
        return quota.used.minus(quota.reserved).plus(self._change.get(quota, ZERO))

    def user_used(self, account: Account) -> Vector:
        return account.used.plus(self._change.get(account, ZERO))

    def excess(self, quota: Quota) -> Vector:
        """What the queue borrows, of the resources that its deserved amount speaks of."""
        return over_deserved(quota, self.used(quota))

    def evict(self, container: Allocation, sign: int) -> None:
        """Take a container out, or with a `sign` of -1 put it back."""
        app = container.app
        if sign > 0:
            self.gone[container] = None
        else:
            del self.gone[container]
        if not container.is_am:
            self.members_gone[app] = self.members_gone.get(app, 0) + sign
        self._charge(app, container.node, container.size.times(-sign))

    def grant(self, ask: Ask, node: Node, sign: int) -> None:
        self.granted[ask] = self.granted.get(ask, 0) + sign
        self._charge(ask.app, node, ask.size.times(sign))

    def _charge(self, app: App, node: Node, size: Vector) -> None:
        account = account_of(app, node.partition.index)
        self.touched[node] = self.touched.get(node, ZERO).plus(size)
        self._change[account] = self._change.get(account, ZERO).plus(size)
        quota: Quota | None = account.quota
        while quota is not None:
            self._change[quota] = self._change.get(quota, ZERO).plus(size)
            quota = quota.parent


def over_deserved(quota: Quota, used: Vector) -> Vector:
    excess = quota.calculator.counted(used.minus(quota.capacity).greatest(ZERO))
    return excess if quota.stated is None else excess.only(quota.stated)
