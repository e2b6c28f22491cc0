"""An obstacle in words. No text is made until somebody asks."""

from __future__ import annotations

from capsched.allocation.fitting import is_allowed
from capsched.allocation.reservation import VICTIMS
from capsched.core.engine import Engine
from capsched.core.waiting import level_of, obstacle
from capsched.model import reasons
from capsched.model.application import App, Ask, reserved_on
from capsched.model.assignment import Obstacle
from capsched.model.labels import in_words
from capsched.model.node import Node
from capsched.model.reasons import Reason
from capsched.model.vector import ZERO, Vector


def reason(engine: Engine, app: App) -> Reason | None:
    found = obstacle(engine, app)
    return None if found is None else Reason(found.code, _Wording(engine, app, found).message())


def _counted(nodes: int) -> str:
    return "the node" if nodes == 1 else f"the {nodes} nodes"


class _Wording:
    def __init__(self, engine: Engine, app: App, found: Obstacle) -> None:
        self._engine, self._app, self._found = engine, app, found
        self._calculator, partition = engine.cluster.calculator, found.partition
        self._where = found.queue.path + (
            f" (partition {partition.name})" if partition.name else ""
        )
        self._needed, self._used, self._limit = map(
            self._amount, (found.needed, found.used, found.limit)
        )
        self._keeper = None if found.kept_for is None else found.kept_for.name

    def _amount(self, amount: Vector) -> str:
        """Only the resources that are short, where that can be told."""
        found, counted = self._found, self._calculator.counted
        short = counted(found.used.plus(found.needed).minus(found.limit).greatest(ZERO))
        mask = short.only(found.needed) if found.kind != "share" else short
        shown = counted(amount) if mask.is_zero() else amount.only(mask)
        return str(self._engine.cluster.catalog.resource(shown))

    def message(self) -> str:
        code, kind = self._found.code, self._found.kind
        if kind == "ams":
            return self._beside_ams()
        if code == reasons.QUEUE_MAXIMUM:
            return self._maximum()
        if code == reasons.USER_LIMIT:
            return self._user_limit()
        return self._no_room() if code == reasons.NO_ROOM else self._not_activated()

    def _not_activated(self) -> str:
        where, user = self._where, self._app.user
        figures = f"AMs use {self._used} of {self._limit}, and this one needs {self._needed}"
        if self._found.code == reasons.USER_AM_LIMIT and self._found.kind == "am":
            return f"user {user} is at the user AM limit in {where}: {figures}"
        whose = f"user {user}'s" if self._found.code == reasons.USER_AM_LIMIT else "its"
        return {
            "am": f"{where} is at its AM limit: {figures}",
            "am-kept": f"{where} keeps what is left under {whose} AM limit for {self._keeper}",
            "no-nodes": "the cluster has no nodes, so the AM limit is nothing",
            "am-review": f"user {user} was at the user AM limit when {where} last looked; as in "
            "Hadoop, it looks again when an application comes or goes, or the nodes change",
            "queue-parallel": f"{where} runs its max-parallel-apps of "
            f"{level_of(self._found).queue.max_parallel_apps}",
            "user-parallel": f"user {user} runs their max-parallel-apps of "
            f"{self._engine.lifecycle.parallel.user_limit(user)}",
        }[self._found.kind]

    def _beside_ams(self) -> str:
        app, code = self._app, self._found.code
        under = {reasons.QUEUE_MAXIMUM: "the maximum of", reasons.USER_LIMIT: "the user limit in"}
        place = f"under {under[code]} {self._where}" if code in under else "on the nodes"
        what = "its AM and its first task" if app.next_tasks() else "its AM"
        what = "its AM and its gang" if app.missing_members > 0 else what
        kept = f", and the room that is kept for {self._keeper}" if self._keeper else ""
        return f"{what} would not fit {place} beside the AMs that run{kept}"

    def _maximum(self) -> str:
        found, where, needed, limit = self._found, self._where, self._needed, self._limit
        kept = f" or keeps for {self._keeper}" if self._keeper else ""
        if found.kind == "behind":
            return (
                f"{where} is saving up under its maximum for {self._keeper}, which is first in "
                f"line: it uses {self._used} of {limit}, and that needs {needed}"
            )
        if found.kind == "guarantee":
            kept = f"is kept for {self._keeper} or " if self._keeper else ""
            return f"what is free in {where} {kept}is guaranteed to other queues and is never lent"
        who = "the gang" if self._app.missing_members > 0 else "it"
        if not self._calculator.covers(found.partition.total, found.needed):
            total = self._amount(found.partition.total)
            return f"{who} needs {needed}, and all the nodes together have {total}"
        if found.limit.is_zero():
            return f"{where} has no capacity configured"
        if not self._calculator.covers(found.limit, found.needed):
            return f"{who} needs {needed}, more than the maximum of {where}, {limit}"
        head = f"{where} is at its maximum" + (
            f", with what it keeps for {self._keeper}" if kept else ""
        )
        return f"{head}: it uses {self._used} of {limit}, and this needs {needed}"

    def _user_limit(self) -> str:
        user, where, limit = f"user {self._app.user}", self._where, self._limit
        if self._found.kind == "share":
            return f"{user} is at the user limit in {where}: {self._used} in use, limit {limit}"
        who = "the gang" if self._app.missing_members > 0 else "it"
        used = "" if self._found.used.is_zero() else f", with {self._used} in use"
        kept = f" or kept for {self._keeper}" if self._keeper else ""
        return (
            f"{who} needs {self._needed}, and {user} may have at most {limit} in {where} "
            f"(capacity × user-limit-factor){used}{kept}"
        )

    def _no_room(self) -> str:
        app, kind, partition = self._app, self._found.kind, self._found.partition
        lasting = {
            "partition": f"the gang needs {self._needed}, and all the nodes together have "
            f"{self._limit}",
            "nodes": f"the gang's members would not fit {self._on_the_nodes()} even if those "
            "were empty",
            "members": f"the gang starts once {app.missing_members} members are asked for",
        }
        asks = app.task_asks() if app.missing_members > 0 or kind == "nodes" else app.asks[:1]
        for ask in asks:
            if ask.selector and not ask.partition.matching(ask.selector):
                return f"no node has {in_words(ask.selector)}"
        label = None if app.topology is None or not app.topology.insists else app.topology.label
        if label is not None and not any(label in node.labels for node in partition.nodes()):
            return f"no node has the label {label}"
        if kind in lasting:
            return lasting[kind]
        nodes = [node for node in partition.nodes() if node.schedulable]
        if not nodes and partition.nodes():
            return "every node is closed to new containers"
        if not nodes:
            return (
                f"partition {partition.name} has no nodes"
                if partition.name
                else "there are no nodes"
            )
        if any(each.waits_for == VICTIMS for each in self._engine.ledger.reservations.of(app)):
            kept = f", and what is free is kept for {self._keeper}" if self._keeper else ""
            return f"room is being reclaimed for it{kept}"
        if app.awaits_am or app.missing_members <= 0:
            return self._no_node(app.asks[0], nodes)
        if kind == "turn":
            return "the nodes have room for the gang, and it has yet to be given its turn"
        kept = f", beside what is kept for {self._keeper}" if self._keeper else ""
        members = f"the gang's {app.missing_members} members"
        if self._on_the_nodes() != "on the nodes":
            return f"there is no room for {members} {self._on_the_nodes()}{kept}"
        return f"the nodes have no room for {members} at once{kept}"

    def _on_the_nodes(self) -> str:
        asks, topology = self._app.task_asks(), self._app.topology
        selectors = list(dict.fromkeys([ask.nodes.selector for ask in asks]))
        nodes = "the nodes that they select" if len(selectors) > 1 else "the nodes"
        if len(selectors) == 1 and selectors[0]:
            nodes = f"{_counted(len(asks[0].nodes.positions))} with {in_words(selectors[0])}"
        if topology is not None and asks and asks[0].needs_a_domain():
            return f"on {nodes} of any one {topology.label}"
        return f"on {nodes}"

    def _no_node(self, ask: Ask, everywhere: list[Node]) -> str:
        covers = self._calculator.covers
        size = self._engine.cluster.catalog.resource(self._calculator.counted(ask.size))
        nodes = [node for node in everywhere if is_allowed(ask, node)]
        no_node = "no node" if len(nodes) == len(everywhere) else "no node that it may run on"
        if ask.nodes.selector and len(nodes) == len(ask.nodes.positions):
            no_node = "no node" if len(nodes) == 1 else f"none of {_counted(len(nodes))}"
            no_node += f" with {in_words(ask.nodes.selector)}"
        if not nodes:
            return "none of the nodes is one that it may run on"
        if not any(covers(node.total, ask.size) for node in nodes):
            return f"{no_node} is large enough for {size}"
        roomy = [node for node in nodes if covers(node.free, ask.size)]
        if not roomy:
            return f"{no_node} has {size} free{self._reserved(ask)}"
        usable = [node for node in roomy if node.is_open()]
        if self._found.kind == "turn" and usable:
            return (
                f"{usable[0].name} has room for {size}, and it has yet to be given its turn there"
            )
        reserved = None if usable else reserved_on(roomy[0])
        keeper = self._keeper if reserved is None else reserved.app.name
        if keeper is not None:
            return f"the nodes with {size} free are kept for {keeper} or others ahead of it"
        return "what is free counts as used: others have reserved as much, or a node has shrunk"

    def _reserved(self, ask: Ask) -> str:
        own = self._engine.ledger.reservations.for_ask(ask)
        nodes = [each.node for each in ask.reserved_containers] or list(own.nodes if own else ())
        return f"; it has reserved {nodes[0].name}" if nodes else ""
