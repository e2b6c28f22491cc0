"""Explanations for a real cluster, and what its replies leave open."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Final

from attrs import evolve

from capsched.config import settings
from capsched.config.files import refusal
from capsched.config.schema import SchedulerConfig
from capsched.config.values import listed
from capsched.diagnosis.explain import explain
from capsched.diagnosis.explanation import Explanation
from capsched.diagnosis.limits import wait_of
from capsched.diagnosis.replica import Replica
from capsched.diagnosis.resource_manager import applications, queues
from capsched.diagnosis.resource_manager.document import Document
from capsched.diagnosis.resource_manager.nodes import Layout
from capsched.diagnosis.resource_manager.replies import Replies
from capsched.diagnosis.resource_manager.stages import stages
from capsched.diagnosis.snapshot import Snapshot
from capsched.model.application import ACTIVE
from capsched.model.errors import Problem, SubmissionRejected
from capsched.model.quantity import format_memory
from capsched.queues.leaf import LeafQueue

_TOLERANCE: Final = 0.001  # the replies round their percentages


class ObservedCluster:
    """Without `config`, the queues are those that the scheduler's reply shows."""

    def __init__(self, replies: Replies, config: SchedulerConfig | None = None) -> None:
        self._replies, self._has_file = replies, config is not None
        self._leaves = queues.leaves(replies.scheduler)
        live = applications.live(replies.applications or [])
        self._documents = list(filter(applications.is_told, live))
        self._hidden = len(live) - len(self._documents)
        layout = Layout(replies)
        self.snapshot = Snapshot(
            queues.with_site_settings(config, replies) if config else queues.shown_config(replies),
            tuple(layout.nodes.values()),
            applications.states(self._documents, stages(live, self._leaves), layout),
            tuple(path for path, leaf in self._leaves.items() if queues.is_created(leaf)),
        )
        try:
            self._replica = Replica(self.snapshot)
        except SubmissionRejected as rejection:
            message = f"these are not the queues that its applications are in: {rejection}"
            raise refusal("unknown-queue", message, replies.scheduler.source) from None

    def find(self, name: str) -> list[int]:
        """The positions of the applications with that id or name."""
        known = enumerate(self._documents)
        return [position for position, app in known if name in (app.text("id"), app.text("name"))]

    def waiting(self) -> dict[int, tuple[str, ...]]:
        """By position, with a key that is equal for those that wait for the same reason."""
        replica = self._replica
        waits = {at: wait_of(replica.engine, app) for at, app in sorted(replica.apps.items())}
        return {
            position: (wait.reason.code, wait.leaf.path, wait.app.user)
            for position, wait in waits.items()
            if wait is not None
        }

    def explain(self, position: int, *, whole: bool) -> Explanation:
        shown, rebuilt = self.snapshot.applications[position], self._replica.apps[position]
        explanation = explain(self._replica.engine, rebuilt, whole=whole, knows_run_times=False)
        if constraints := applications.constraints(self._documents[position]):
            note = f"Its placement constraint, {listed(constraints)}, is not checked here."
            explanation = evolve(explanation, details=(*explanation.details, note))
        wait = wait_of(self._replica.engine, rebuilt)
        could_start = rebuilt.stage == ACTIVE or (wait and wait.obstacle.kind == "am-review")
        if shown.stage == ACTIVE or not could_start:
            return explanation
        words = self._documents[position].text("diagnostics").strip()
        return evolve(
            explanation,
            summary=f"{shown.name} is not activated, although no limit in sight holds it back.",
            details=(f"YARN says: {words}",) if words else (),
            outlook="Hadoop looks again when the queues are refreshed. If it still waits then, "
            "see the user's max-parallel-apps, which no reply shows.",
        )

    def backlog(self) -> Iterator[str]:
        """What the scheduler's reply alone says of each leaf in which something waits."""
        for path, leaf in self._leaves.items():
            if count := leaf.whole("numPendingApplications"):
                used, limit = (leaf.resource(key) for key in ("usedAMResource", "AMResourceLimit"))
                yield f"{path}: applications not activated: {count}" + (
                    f"; AMs use {format_memory(used.memory)} of {format_memory(limit.memory)}"
                    if limit
                    else ""
                )
            if count := leaf.whole("pendingContainers"):
                share, most = (leaf.number(f"absolute{key}Capacity") for key in ("Used", "Max"))
                yield (
                    f"{path}: containers pending: {count}; it uses {share:.4g}% of the cluster, "
                    f"and its maximum is {most:.4g}%"
                )
                yield from _users_at_their_limit(path, leaf)

    def unknowns(self) -> Iterator[str]:
        """What the replies cannot tell, and what was assumed in its place."""
        replies, config = self._replies, self.snapshot.config
        if replies.applications is None:
            yield "Which applications wait, and for what: the apps reply is missing."
            return
        if self._hidden:
            yield (
                f"What {self._hidden} of the applications hold and want; they are left out. "
                "Ask as a user who may view them."
            )
        if replies.nodes is None:
            yield "How room is spread over nodes: without the nodes reply, they count as one."
        yield (
            "Where containers run, blacklists, locality, and the tasks of an AM that has not "
            "started. Containers are taken as equal and placed to match each node's total."
        )
        if replies.overview is None and not any(
            key.startswith(settings.MINIMUM_ALLOCATION.key) for _, key in config.sources
        ):
            yield "The minimum allocation: 1024 MB and 1 vcore are assumed."
        if not self._has_file:
            yield (
                "Files and lines, limits on a user's parallel applications, templates of queues "
                f"and the tuning of preemption. The calculator looks like the {config.calculator} "
                "one. Give the queue file to settle these."
            )

    def disagreements(self) -> list[Problem]:
        """Where the ResourceManager's figures are not those of the copy that is explained."""
        source = self._replies.scheduler.source
        return [Problem("cluster-differs", message, source) for message in self._differences()]

    def _differences(self) -> Iterator[str]:
        for path, shown in self._leaves.items():
            leaf = self._replica.engine.tree.by_path.get(path)
            if not isinstance(leaf, LeafQueue):
                yield f"the ResourceManager has a leaf {path}, and the queue file has not"
                continue
            for what, theirs, ours in self._figures(shown, leaf):
                if not math.isclose(theirs, ours, rel_tol=_TOLERANCE):
                    yield f"{path}: {what} is {theirs:.7g} in the ResourceManager, {ours:.7g} here"

    def _figures(self, shown: Document, leaf: LeafQueue) -> Iterator[tuple[str, float, float]]:
        usage, share = leaf.leaf_usages[0], queues.by_partition(shown)[""]
        for key, setting, ours in [
            ("userLimitFactor", settings.USER_LIMIT_FACTOR, leaf.users.factor),
            ("configuredMaxAMResourceLimit", settings.AM_PERCENT, leaf.am_limits.percents[0]),
            ("maxParallelApps", settings.PARALLEL_APPS, leaf.max_parallel_apps % 2**31),
        ]:
            yield setting.key, shown.number(key, ours), ours
        percent = math.floor(leaf.users.percent)  # some releases cut it so
        yield "minimum-user-limit-percent", math.floor(shown.number("userLimit", percent)), percent
        if not self.snapshot.nodes:
            return
        if share.has("effectiveMinResource"):
            capacity, maximum = (share.resource(f"effective{k}Resource") for k in ("Min", "Max"))
            yield "the capacity in MB", capacity.memory, usage.capacity.memory
            yield "the maximum in MB", maximum.memory, usage.maximum.memory
        if self._replies.applications is not None:
            yield "the memory in use", shown.resource("resourcesUsed").memory, usage.used.memory


def _users_at_their_limit(path: str, leaf: Document) -> Iterator[str]:
    for user in queues.users(leaf):
        used, limit = (user.resource(key).memory for key in ("resourcesUsed", "userResourceLimit"))
        if 0 < limit < used:
            yield (
                f"{path}: user {user.name('username')} has {format_memory(used)}, over the user "
                f"limit of {format_memory(limit)} (user-limit-factor "
                f"{leaf.number('userLimitFactor', 1):g})"
            )
