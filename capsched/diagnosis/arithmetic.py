"""A limit in words and figures. The figures are the engine's; this says what they are made of."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Final

from capsched.config import settings
from capsched.diagnosis.adjustments import idle_guarantees
from capsched.diagnosis.borrowing import borrowers
from capsched.diagnosis.edits import where
from capsched.diagnosis.limits import Limit, Wait, first_in_line
from capsched.model import reasons
from capsched.model.application import ACTIVE
from capsched.model.quantity import format_memory, format_time
from capsched.model.resource import Resource
from capsched.model.vector import ZERO, Vector
from capsched.queues import formulas
from capsched.queues.queue import QueueUsage
from capsched.queues.users import user_of

_MOST_QUEUES_NAMED: Final = 3
_SHOWN_IN_GIB: Final = 10 * 1024
_NOTABLE_AM_SHARE: Final = 0.25
_BY_NUMBERS: Final = ("am", "maximum", "behind", "share")


def headline(limit: Limit) -> str:
    """The reason's message without the figures, where `details` gives those."""
    message = limit.reason.message
    if isinstance(limit, Wait) and limit.obstacle.kind in _BY_NUMBERS:
        return message.rpartition(": ")[0] or message
    return message


def in_words(amount: Resource) -> str:
    """`25.6 GiB` for 26214 MB: large amounts are compared more easily in one unit."""
    exact = format_memory(amount.memory)
    if amount.memory < _SHOWN_IN_GIB:
        return str(amount)
    return str(amount).replace(exact, f"{round(amount.memory / 1024, 2):.12g} GiB", 1)


def details(wait: Wait) -> list[str]:
    return list(_Details(wait).lines())


def expectation(wait: Wait, start: float | None) -> str:
    if start is None:
        return "It has no expected start: the end of the work that runs would not start it."
    return f"It is expected to start {_when(wait, start)}, if nothing else arrives."


def _when(wait: Wait, time: float) -> str:
    seconds = math.ceil(time - wait.engine.cluster.now)
    return f"in {format_time(seconds)}" if seconds > 0 else "at once"


class _Details:
    def __init__(self, wait: Wait) -> None:
        self._wait, self._found = wait, wait.obstacle
        self._leaf, self._usage = wait.leaf, wait.usage
        self._calculator, self._config = wait.usage.calculator, wait.engine.tree.config
        self._user = user_of(wait.app)
        self._root = wait.usage.path()[-1]

        # Only the resources that are short are shown, where that can be told.
        found, counted = self._found, self._calculator.counted
        wanted = found.used if found.kind == "share" else found.used.plus(found.needed)
        short = counted(wanted.minus(found.limit).greatest(ZERO))
        self._shown = short if short.has_any() else counted(wait.engine.cluster.catalog.filled(1))

    def lines(self) -> Iterator[str]:
        code, kind = self._found.code, self._found.kind
        if not self._usage.partition.total.has_any():
            yield "Every limit is a share of the nodes, so add a node or see why none registers."
            return
        if kind == "am":
            yield from self._am_limit()
        elif code == reasons.USER_LIMIT:
            yield from self._user_limit()
        elif kind == "guarantee":
            yield from self._guarantees()
        elif code == reasons.QUEUE_MAXIMUM:
            yield from self._maximum()
        elif code == reasons.NO_ROOM:
            yield from self._no_room()
        yield from self._kept()
        app, most = self._wait.app, self._config.max_application_priority
        if app.asked_priority > app.priority:
            by = f"max-application-priority {most}" if app.priority == most else "its queue's ACL"
            yield f"It asked for priority {app.asked_priority}, which was cut by {by}."
        if self._wait.app.stage == ACTIVE and (ahead := first_in_line(self._wait)):
            policy = self._leaf.config.ordering_policy
            yield f"{ahead.name} is ahead of it (ordering-policy {policy}) and wants more too."
        if code != reasons.NO_ROOM:
            yield from self._idle()

    def _kept(self) -> Iterator[str]:
        found = self._found
        if found.kept_for is not None and found.kind != "behind":
            until = "it starts"
            if found.kept_until != math.inf:
                until += f", expected {_when(self._wait, found.kept_until)}"
            keeper = found.kept_for
            yield f"Room is kept for {keeper.name} in {keeper.queue.path} until {until}."

    def _amount(self, amount: Vector) -> str:
        return in_words(self._wait.engine.cluster.catalog.resource(amount.only(self._shown)))

    def _product(self, base: Vector, what: str, factors: dict[str, float]) -> str:
        """`limit = base × factors`, which says so where rounding makes it untrue."""
        if not base.only(self._shown).has_any():
            return "nothing: the queue has no share of what is needed"
        limit, exact = self._found.limit.only(self._shown), 1.0
        text = f"{self._amount(limit)} = {self._amount(base)} {what}"
        for name, factor in factors.items():
            text += f" × {name} {factor:g}"
            exact *= round(factor, 6)
        is_exact = self._amount(base.scaled(exact + 1e-12)) == self._amount(limit)
        return text if is_exact else f"{text}, rounded"

    def _am_limit(self) -> Iterator[str]:
        found, usage, users = self._found, self._usage, self._leaf.users
        percent = self._leaf.am_limits.percents[usage.partition.index]
        factors = {settings.AM_PERCENT.key: percent}
        base, what = usage.capacity, "capacity"
        count = self._leaf.active.count()
        if found.code == reasons.USER_AM_LIMIT:
            count = self._user.active_applications
            if users.factor != formulas.NO_FACTOR:
                factors[settings.USER_LIMIT_FACTOR.key] = users.factor
        elif not formulas.am_limit(self._calculator, base, base, percent).equals(found.limit):
            base, what = self._leaf.available, "within its reach"
        limit = self._product(base, what, factors)
        if found.code == reasons.USER_AM_LIMIT and (users.percent < 100 or users.weights):
            limit = f"{limit.removesuffix(', rounded')} × this user's share among users"
        held = self._amount(found.used)
        if count:
            held += f" in {count} application{'' if count == 1 else 's'}"
        needed = self._amount(found.needed)
        yield from _table([("AMs use", held), ("its AM", needed), ("limit", limit)])
        key = settings.AM_PERCENT.key
        if not where(self._config, self._leaf.path, key) and (
            general := where(self._config, "", key)
        ):
            yield f"The queue has the scheduler's {key} ({general})."
        if self._config.calculator == "default":
            yield "Only memory counts; the vCores in YARN's own message decide nothing."

    def _user_limit(self) -> Iterator[str]:
        found = self._found
        rows = [("in use", self._amount(found.used))]
        if found.kind == "cap":
            rows.append(("gang", self._amount(found.needed)))
        yield from _table([*rows, ("limit", self._user_limit_made_of())])
        user_usage = self._user.usages[self._usage.partition.index]
        yield from self._held_by_ams(user_usage.ams, found.used)

    def _user_limit_made_of(self) -> str:
        usage, users, user = self._usage, self._leaf.users, self._user
        weight = {} if user.weight == 1.0 else {"weight": user.weight}
        if self._wait.is_at_user_cap:
            if users.factor == formulas.NO_FACTOR or usage.capacity.is_zero():
                return self._product(usage.maximum, "maximum", weight)
            factor = {settings.USER_LIMIT_FACTOR.key: users.factor}
            return self._product(usage.capacity, "capacity", factor | weight)
        current = users.current_capacity(usage)
        share = users.weighted(self._calculator.round_up(users.share(usage, current)), user)
        if share.equals(self._found.limit):
            return f"{self._amount(share)} = a share among {len(users.asking)} users who want more"
        text = (
            f"{self._amount(self._found.limit)} = minimum-user-limit-percent {users.percent:g}% "
            f"of the {self._amount(current)} that the queue has"
        )
        return f"{text} × weight {user.weight:g}" if weight else text

    def _maximum(self) -> Iterator[str]:
        found, level = self._found, self._wait.level
        limit = self._amount(found.limit)
        if level.configured_maximum.is_zero() and self._config.capacity_mode == "legacy":
            limit += f" = {level.maximum_share * 100:.4g}% of {self._amount(level.partition.total)}"
        who = "that needs" if found.kind == "behind" else "needs"
        rows = [("in use", self._amount(found.used)), (who, self._amount(found.needed))]
        yield from _table([*rows, ("maximum", limit)])
        if level is not self._usage:
            yield from self._borrowed(level)

    def _guarantees(self) -> Iterator[str]:
        for queue in idle_guarantees(self._wait)[:_MOST_QUEUES_NAMED]:
            yield f"{queue.path} keeps {self._amount(queue.usages[0].unlent)} unused."

    def _no_room(self) -> Iterator[str]:
        usage, total = self._usage, self._usage.partition.total
        rows = [
            ("needs", self._amount(self._found.needed)),
            ("in use", f"{self._amount(self._root.used)} of {self._amount(total)}"),
            (
                "its queue",
                f"{self._amount(usage.used)}; its capacity is {self._amount(usage.capacity)}",
            ),
        ]
        nodes = [node for node in usage.partition.nodes() if node.schedulable]
        size = self._wait.app.asks[0].size
        if nodes and not any(self._calculator.covers(node.total, size) for node in nodes):
            largest = ZERO
            for node in nodes:
                largest = largest.greatest(node.total)
            yield from _table([("needs", self._amount(size)), ("largest", self._amount(largest))])
            return
        yield from _table(rows)
        yield from self._held_by_ams(self._root.ams, self._root.used)
        yield from self._borrowed(self._root)

    def _held_by_ams(self, ams: Vector, used: Vector) -> Iterator[str]:
        if self._calculator.ratio(ams.only(self._shown), used) >= _NOTABLE_AM_SHARE:
            yield f"AMs take {self._amount(ams.least(used))} of the {self._amount(used)} in use."

    def _borrowed(self, level: QueueUsage) -> Iterator[str]:
        rivals = [usage for usage in borrowers(self._wait) if level in usage.path()]
        for usage in rivals[:_MOST_QUEUES_NAMED]:
            over = self._amount(usage.used.minus(usage.capacity))
            yield f"{usage.queue.path} uses {over} more than its capacity."
            if (safe := usage.queue.inherited.minimum_run_time) and self._config.preemption:
                yield f"Its containers are safe for their minimum-run-time of {format_time(safe)}."
        if rivals and self._config.preemption is None:
            yield "Preemption is off, so what is borrowed comes back only as containers end."

    def _idle(self) -> Iterator[str]:
        partition = self._usage.partition
        idle = partition.total.minus(self._root.used).only(self._shown)
        if idle.has_any():
            place = f"partition {partition.name}" if partition.name else "the cluster"
            yield f"{self._amount(idle)} of {place} is idle."


def _table(rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    width = max(len(label) for label, _ in rows)
    return (f"{label:{width}}  {value}" for label, value in rows)
