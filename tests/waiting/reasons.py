"""Whether a reason for waiting is true, by the replay's record and the site's limits.

A reason holds outright, or once the needs of other waiting jobs are counted. In the second case its
message must name one of them that may go first.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from tests.amounts import NOTHING, Amount, dominant, fits, least, part, plus, total
from tests.waiting.replay import Progress, Replay
from tests.waiting.sites import as_amount

JOB_NAME = re.compile(r"\bjob\d+\b")


class Hearing:
    """Of one waiting job, at one instant."""

    def __init__(self, replay: Replay, progress: Progress, reservations: Sequence) -> None:
        self.replay, self.progress, self.job = replay, progress, progress.job
        self.reservations = reservations

    def is_true(self, code: str, message: str) -> bool:
        test = {
            "no-room": self._no_room,
            "queue-maximum": self._at_maximum,
            "user-limit": self._at_user_limit,
            "queue-am-limit": self._at_am_limit,
            "user-am-limit": self._at_user_am_limit,
        }.get(code)
        if test is None:
            return False
        if test([], [], self._may_wait_for_its_tasks()):
            return True
        others = [p for p in self.replay.waiting() if p is not self.progress and not p.hopeless]
        names = JOB_NAME.findall(message)
        named = [other for other in others if other.job.name in names and self._yields_to(other)]
        if not named:
            return False
        if self.progress.awaits_am and code == "no-room" and any(p.job.am for p in named):
            # AMs can also block one another under a limit, for which there is no code.
            tests = (self._no_room, self._at_maximum, self._at_user_limit)
            return any(test(named, others, True) for test in tests)
        return test(named, others, True)

    def _may_wait_for_its_tasks(self) -> bool:
        """An AM may be held back while its tasks could not follow, lest AMs block one another."""
        return self.progress.hopeless or any(other.am_runs for other in self.replay.live.values())

    def _yields_to(self, other: Progress) -> bool:
        ours, theirs = self.job, other.job
        if theirs.leaf is not ours.leaf or ours.leaf.ordering != "fifo" or other.am_runs:
            return True
        precedes = (-theirs.priority, theirs.number) < (-ours.priority, ours.number)
        return precedes or bool(self._reserved_for(other))

    def _reserved_for(self, other: Progress) -> list:
        return [each for each in self.reservations if each.application.name == other.job.name]

    def _kept(self, others: list[Progress]) -> Amount:
        """For each, what it has reserved or else what it needs next."""
        kept = NOTHING
        for other in others:
            reserved = total(as_amount(each.resource) for each in self._reserved_for(other))
            kept = plus(kept, tuple(map(max, reserved, other.wants(other.next_tasks))))
        return kept

    def _need(self, with_tasks: bool) -> Amount:
        progress = self.progress
        return progress.wants(progress.next_tasks if with_tasks or not progress.awaits_am else 0)

    def _no_room(self, named: list[Progress], others: list[Progress], with_tasks: bool) -> bool:
        progress, room, where = self.progress, dict(self.replay.free), self.replay.where
        if named and (progress.awaits_am or not all(map(self._reserved_for, named))):
            kept = self._kept(others)  # it could be on any node
            room = {node: plus(free, kept, -1) for node, free in room.items()}
        elif named:
            reservations = [each for other in others for each in self._reserved_for(other)]
            # What a reservation keeps beyond its nodes is kept of all that is free.
            anywhere = total(as_amount(each.resource) for each in reservations)
            for kept in (kept for each in reservations for kept in each.nodes.values()):
                anywhere = plus(anywhere, as_amount(kept), -1)
            if not fits(self._need(False), plus(total(room.values()), anywhere, -1)):
                return True
            for reservation in reservations:
                for node in room:
                    if node.name in reservation.nodes:
                        room[node] = plus(room[node], as_amount(reservation.nodes[node.name]), -1)
        if not progress.awaits_am:
            return not self.job.tasks_fit(progress.next_tasks, room, where)
        return not (self.job.begins_in(room, where) if with_tasks else self.job.am_fits(room))

    def _at_maximum(self, named: list[Progress], others: list[Progress], with_tasks: bool) -> bool:
        for queue in self.job.leaf.lineage:
            taken = self.replay.used[queue]
            if any(queue in other.job.leaf.lineage for other in named):
                taken = plus(taken, self._kept([p for p in others if queue in p.job.leaf.lineage]))
            if not fits(self._need(with_tasks), plus(queue.maximum, taken, -1)):
                return True
        return False

    def _at_user_limit(
        self, named: list[Progress], others: list[Progress], with_tasks: bool
    ) -> bool:
        """Against a lower bound: the cap, or minimum-user-limit-percent of what the leaf has."""
        replay, leaf, whole = self.replay, self.job.leaf, self.replay.site.total
        if leaf.user_factor is None:
            return False
        used = replay.used[leaf, self.job.user]
        after_own_work = any(map(self._is_the_users, named))
        if after_own_work:
            used = plus(used, self._kept(list(filter(self._is_the_users, others))))
        is_capped = after_own_work or self.progress.missing
        if is_capped and not fits(plus(used, self._need(with_tasks)), leaf.user_cap):
            return True
        if after_own_work or (self.progress.awaits_am and with_tasks):
            used = plus(used, self._need(False))
        limit = leaf.user_cap
        shared = any(p.job.leaf is leaf and not self._is_the_users(p) for p in replay.live.values())
        shared |= self.progress.awaits_am  # Hadoop may not count its user among those who share
        if shared and leaf.user_percent < 100:
            current = max(leaf.share, dominant(replay.used[leaf], whole))
            limit = least(limit, part(whole, current * leaf.user_percent / 100))
        return not fits(used, limit)

    def _is_the_users(self, other: Progress) -> bool:
        return other.job.leaf is self.job.leaf and other.job.user == self.job.user

    def _at_am_limit(self, named: list[Progress], others: list[Progress], _: bool) -> bool:
        """An AM that is over its user's limit starts only as the leaf's first, so needs it all."""
        leaf = self.job.leaf
        if leaf.am_percent is not None and self.progress.awaits_am:
            of_a_user = part(leaf.deserved, leaf.am_percent * self._users_am_fraction())
            held = [p.job for p in named if p.job.leaf is leaf and not p.app.activated]
            if any(job.am and not fits(job.am, of_a_user) for job in held):
                return True
        return self._ams_exceed(1, lambda other: True, others)

    def _at_user_am_limit(self, named: list[Progress], others: list[Progress], _: bool) -> bool:
        return self._ams_exceed(self._users_am_fraction(), self._is_the_users, others)

    def _users_am_fraction(self) -> float:
        """At least."""
        factor, percent = self.job.leaf.user_factor, self.job.leaf.user_percent
        return 1 if factor in {None, -1} else min(factor * percent / 100, 1)

    def _ams_exceed(self, fraction: float, counts, others: list[Progress]) -> bool:
        """A leaf's first AM always starts, and a hopeless gang's counts for nothing."""
        leaf = self.job.leaf
        if leaf.am_percent is None or not self.progress.awaits_am:
            return False
        ahead = [
            other
            for other in self.replay.live.values()
            if other.job.leaf is leaf and other.job.am and other is not self.progress
            if not other.hopeless and (other.am_runs or other in others or other.app.activated)
        ]
        ams = total([self.job.am, *(other.job.am for other in ahead if counts(other))])
        return bool(ahead) and not fits(ams, part(leaf.deserved, leaf.am_percent * fraction))
