"""A new engine in the state that a snapshot describes. Nothing done to it touches the original."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from capsched.core.engine import Engine
from capsched.core.lifecycle import Submission
from capsched.diagnosis.snapshot import ApplicationState, RequestState, Snapshot
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING, App, Ask
from capsched.queues.leaf import leaf_of
from capsched.queues.users import user_of


class Replica:
    """`apps` has the engine's application for each position in the snapshot's list."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._states = snapshot.applications
        self.apps: dict[int, App] = {}
        engine = self.engine = Engine(snapshot.config, snapshot.sort_keys)
        for node in snapshot.nodes:
            engine.add_node(node.name, node.resource, node.rack, node.partition)
            engine.set_schedulable(engine.cluster.nodes[node.name], node.schedulable)
        engine.tree.settle()
        for path in snapshot.created_leaves:
            if path not in engine.tree.by_path and engine.dynamic.could_create(path):
                engine.dynamic.confirm(engine.dynamic.draft(path)[0])
        if not self._states:
            return
        self._open_partitions()

        # Each application keeps its stage, whatever the limits would make of it today.
        self._open_gates()
        self._recover(ACTIVE)
        engine.reinitialize(snapshot.config)
        with self._am_gates_shut():
            self._recover(PENDING)
            self._recover(NOT_RUNNABLE)
        for leaf in engine.tree.leaves():
            users = leaf.users
            users._only_waiting_counted = snapshot.waiting_users.get(leaf.path, users.only_waiting)

    def submit(self, position: int) -> App:
        """Put a newcomer through admission. Raises `SubmissionRejected`."""
        lifecycle, app = self.engine.lifecycle, self._enter(position, recovering=False)
        for state in self._states[position].requests:
            ask = lifecycle.request(app, state.resource, state.priority, state.partition)
            self._ask(ask, state)
        return app

    def _open_partitions(self) -> None:
        """Those without nodes, which the gates must know before they are set."""
        for state in self._states:
            for request in filter(None, [state.am, *state.requests]):
                self.engine.tree.partition(request.partition or "")

    def _open_gates(self) -> None:
        """Until the next `reinitialize`."""
        tree = self.engine.tree
        for queue in tree.root.walk():
            queue.max_parallel_apps = -1
        for leaf in tree.leaves():
            leaf.am_limits.unlimited = True
        self.engine.lifecycle.parallel.configure(
            evolve(tree.config, user_max_parallel_apps=None, named_user_max_parallel_apps={})
        )

    @contextmanager
    def _am_gates_shut(self) -> Iterator[None]:
        percents = {leaf: leaf.am_limits.percents for leaf in self.engine.tree.leaves()}
        for leaf in percents:
            leaf.am_limits.percents = [0.0] * len(leaf.leaf_usages)
        yield
        for leaf, own in percents.items():
            leaf.am_limits.percents = own
            leaf.am_limits.update_limits(leaf.available)

    def _recover(self, stage: int) -> None:
        for position, state in enumerate(self._states):
            if state.stage == stage:
                self._restore(self._enter(position, recovering=True), state)

    def _enter(self, position: int, *, recovering: bool) -> App:
        state = self._states[position]

        def keep_its_place(app: App) -> object:
            app.number = position - len(self._states)  # below any that the engine gives out
            return state.handle

        wish = Submission(
            user=state.user,
            groups=state.groups,
            name=state.name,
            queue=state.queue,
            priority=state.priority,
            am=None if state.am is None else state.am.resource,
            am_partition=None if state.am is None else state.am.partition,
            unmanaged_am=state.unmanaged_am,
            lifetime=None,
            min_member=state.min_member,
            recovering=recovering,
        )
        app = self.apps[position] = self.engine.lifecycle.submit(wish, keep_its_place)
        self.engine.cluster.stop_timer(app.deadline)
        return app

    def _restore(self, app: App, state: ApplicationState) -> None:
        engine, cluster = self.engine, self.engine.cluster
        app.blacklist = state.blacklist
        for held in state.containers:
            node = cluster.nodes[held.node]
            container = engine.lifecycle.recover(app, node, held.resource, held.is_am, None)
            container.protected = held.protected
        if app.am is not None and state.am is not None and app.awaits_am:
            self._ask(app.am, state.am)
            if state.am.count == 0:  # it ran, and has ended
                engine.ledger.am_started(app)
        for wanted in state.requests:
            partition = engine.tree.partition(wanted.partition or "")
            shape = cluster.shape(wanted.resource)
            self._ask(Ask(app, cluster.serial(), shape, partition, wanted.priority), wanted)
        leaf = leaf_of(app)
        leaf.active.use_changed(app)
        leaf.active.rank_outdated()
        user = user_of(app)
        if state.is_asking:  # only a user with an active application can begin to
            leaf.users.count_applications(user, 0, 1)
            leaf.users.starts_asking(user, app)
            leaf.users.count_applications(user, 0, -1)
        elif state.is_asking is not None:
            leaf.users.stops_asking(user, app)

    def _ask(self, ask: Ask, state: RequestState) -> None:
        engine = self.engine
        if state.nodes or state.racks:
            engine.lifecycle.locate(ask, dict(state.nodes), dict(state.racks), state.relax_locality)
        ask.node_filter, ask.may_preempt = state.node_filter, state.may_preempt
        engine.lifecycle.update(ask, state.count)
        for name in state.reserved_on:
            engine.ledger.reserve(ask, engine.cluster.nodes[name])
