"""A new engine in the state that a snapshot describes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from capsched.core.engine import Engine
from capsched.core.lifecycle import Submission
from capsched.diagnosis.snapshot import ApplicationState, RequestState, Snapshot
from capsched.model.application import ACTIVE, NOT_RUNNABLE, PENDING, App, Ask, Topology
from capsched.queues.leaf import leaf_of


class Replica:
    """`apps` has the engine's application for each position in the snapshot's list."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._states = snapshot.applications
        self.apps: dict[int, App] = {}
        engine = self.engine = Engine(snapshot.config, {})
        for node in snapshot.nodes:
            engine.add_node(node.name, node.resource, node.rack, node.partition, {})
            engine.set_schedulable(engine.cluster.nodes[node.name], node.schedulable)
        engine.tree.refresh()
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
            leaf.users.count_those_who_only_wait()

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
                number = position - len(self._states)  # below any that the engine gives out
                app = _enter(self.engine, state, recovering=True, number=number)
                self.apps[position] = app
                self._restore(app, state)

    def _restore(self, app: App, state: ApplicationState) -> None:
        engine, cluster = self.engine, self.engine.cluster
        for held in state.containers:
            node = cluster.nodes[held.node]
            engine.lifecycle.recover(app, node, held.resource, held.is_am, None)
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

    def _ask(self, ask: Ask, state: RequestState) -> None:
        self.engine.lifecycle.update(ask, state.count)
        for name in state.reserved_on:
            self.engine.ledger.reserve(ask, self.engine.cluster.nodes[name])


def submit(engine: Engine, newcomer: ApplicationState) -> App:
    """Put it through admission. Raises `SubmissionRejected`."""
    lifecycle, app = engine.lifecycle, _enter(engine, newcomer, recovering=False)
    for state in newcomer.requests:
        ask = lifecycle.request(app, state.resource, state.priority, state.partition)
        ask.selector = state.selector
        lifecycle.update(ask, state.count)
    return app


def _enter(engine: Engine, state: ApplicationState, *, recovering: bool, number: int = 0) -> App:
    def keep_its_place(app: App) -> None:
        app.number = number or app.number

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
        topology=None if state.together is None else Topology(state.together, True),
    )
    app = engine.lifecycle.submit(wish, keep_its_place)
    engine.cluster.timers.stop(app.deadline)
    return app
