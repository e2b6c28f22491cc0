"""What one claim may and must evict, found by trying every set of victims in every order."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from tests.amounts import NOTHING, UNLIMITED, Amount, dominant, fits, least, plus, total
from tests.preemption.cases import Case, Held, Job, Queue, as_amount

Victims = frozenset[Held]
Area = list[list[str]]  # for each member of a claim, the nodes where it may run
NOBODY: Victims = frozenset()


@cache
def _limits(queue: Queue, cluster: Amount) -> tuple[Amount, Amount, Amount]:
    """Guarantee, deserved and maximum. Deserved is cut and raised to lie between the others."""
    guarantee, maximum = as_amount(queue.guarantee), cluster
    for level in queue.lineage:
        maximum = least(maximum, as_amount(level.capability, UNLIMITED))
    stated = zip(as_amount(queue.deserved, UNLIMITED), guarantee, maximum, strict=True)
    deserved = tuple(n if n == UNLIMITED else max(min(n, most), low) for n, low, most in stated)
    return guarantee, deserved, maximum


class BruteForce:
    """For `claimant`, which has just been submitted and is all that waits."""

    def __init__(self, case: Case, claimant: Job) -> None:
        self.tree, self.claimant, self.leaf = case.tree, claimant, claimant.leaf
        self.members = claimant.tasks or [claimant.am]
        self.claim = total(self.members)
        self.nodes, self.areas = case.nodes, _areas(case, claimant)
        self.running = frozenset(case.running.values())
        self.by_job = [held for job in case.jobs.values() if (held := frozenset(case.held_by(job)))]
        self.used = cache(self._used)
        self.fits_without = cache(self._fits_without)
        self._stays_within = {queue: self._is_owed(queue) for queue in self.leaf.lineage}

    def _used(self, queue: Queue, gone: Victims) -> Amount:
        return total(held.size for held in self.running - gone if queue in held.job.leaf.lineage)

    def _is_owed(self, queue: Queue) -> bool:
        deserved = _limits(queue, self.tree.total)[1]
        after = plus(self.used(queue, NOBODY), self.claim)
        owed = any(n and 0 < most < UNLIMITED for n, most in zip(self.claim, deserved, strict=True))
        return owed and fits(after, deserved)

    def _excess(self, queue: Queue, gone: Victims) -> Amount:
        """A queue that states nothing borrows all that it uses."""
        deserved = _limits(queue, self.tree.total)[1] if queue.deserved else NOTHING
        return plus(self.used(queue, gone), deserved, -1)

    def _their_levels(self, leaf: Queue) -> list[Queue]:
        return [queue for queue in leaf.lineage if queue not in self.leaf.lineage]

    def _may_take(self, step: Victims, gone: Victims) -> bool:
        """From queues that borrow some of what the step uses, and keep their guarantees."""
        job = next(iter(step)).job
        if job.leaf is self.leaf:
            return self._may_displace(job, gone)
        if not all(self._stays_within[q] for q in self.leaf.lineage if q not in job.leaf.lineage):
            return False
        size = total(held.size for held in step)
        for queue in self._their_levels(job.leaf):
            excess = zip(size, self._excess(queue, gone), strict=True)
            above_guarantee = plus(self.used(queue, gone), _limits(queue, self.tree.total)[0], -1)
            borrows = any(n and over > 0 for n, over in excess)
            if not (queue.reclaimable and borrows and fits(size, above_guarantee)):
                return False
        return True

    def _may_displace(self, job: Job, gone: Victims) -> bool:
        """Inside the leaf: a lower priority, or else a user who has more than the claimant will."""
        claimant, features = self.claimant, self.tree.features
        if not self.leaf.reclaimable:
            return False
        if "by-priority" in features and job.priority != claimant.priority:
            return job.priority < claimant.priority
        if "between-users" not in features or job.user == claimant.user:
            return False
        ours = plus(self._of_user(claimant.user, NOBODY), self.claim)
        theirs = self._of_user(job.user, gone)
        return dominant(theirs, self.tree.total) > dominant(ours, self.tree.total)

    def _of_user(self, user: str, gone: Victims) -> Amount:
        left = self.running - gone
        return total(h.size for h in left if h.job.leaf is self.leaf and h.job.user == user)

    def _steps(self, gone: Victims, ams_at_once: bool) -> Iterator[Victims]:
        """A task above the minimum, then the rest of a gang together, then the AM."""
        for held in self.by_job:
            left = held - gone
            tasks = frozenset(each for each in left if not each.is_am)
            if tasks and len(tasks) > next(iter(tasks)).job.min_member:
                yield from (frozenset([task]) for task in tasks)
            elif tasks:
                yield tasks
            if left != tasks and (ams_at_once or not tasks):
                yield left

    def allowed_sets(self, among: Victims, ams_at_once: bool = False) -> set[Victims]:
        found, frontier = {NOBODY}, [NOBODY]
        while frontier:
            gone = frontier.pop()
            for step in self._steps(gone, ams_at_once):
                if step <= among and gone | step not in found and self._may_take(step, gone):
                    found.add(gone | step)
                    frontier.append(gone | step)
        return found

    def plans(self, among: Victims) -> Iterator[Victims]:
        """The allowed sets that make room."""
        if self.fits_without(among):
            yield from filter(self.fits_without, self.allowed_sets(among))

    def leaves_short(self, gone: Victims) -> bool:
        """Whether a victim's queue ends below deserved in anything that it was borrowing."""
        return any(
            before > 0 > after
            for leaf in {held.job.leaf for held in gone}
            for queue in self._their_levels(leaf)
            for before, after in zip(
                self._excess(queue, NOBODY), self._excess(queue, gone), strict=True
            )
        )

    def _committed(self, queue: Queue, gone: Victims, claim: Amount) -> Amount:
        """Use, with idle guarantees counted as taken."""
        if queue.children:
            below = total(self._committed(child, gone, claim) for child in queue.children)
        else:
            below = plus(self.used(queue, gone), claim if queue is self.leaf else NOTHING)
        return tuple(map(max, below, _limits(queue, self.tree.total)[0]))

    def _fits_without(self, gone: Victims) -> bool:
        free = dict(self.nodes)
        for held in self.running - gone:
            free[held.node] = plus(free[held.node], held.size, -1)
        has_room = any(_packs(self.members, area, free) for area in self.areas)
        return has_room and self.is_within_limits(gone)

    def is_within_limits(self, gone: Victims) -> bool:
        return all(self._is_under_maximum(queue, gone) for queue in self.leaf.lineage)

    def _is_under_maximum(self, queue: Queue, gone: Victims) -> bool:
        maximum = _limits(queue, self.tree.total)[2]
        if not fits(self.claim, plus(maximum, self.used(queue, gone), -1)):
            return False
        if not any(below.guarantee for below in queue.walk()):
            return True
        before, after = (self._committed(queue, gone, claim) for claim in (NOTHING, self.claim))
        return not any(b < a > most for b, a, most in zip(before, after, maximum, strict=True))


def _areas(case: Case, claimant: Job) -> list[Area]:
    """One for each domain. An AM may go anywhere."""
    where = case.where
    if not claimant.tasks:
        return [[list(where.labels)]]
    return [
        [[node for node in nodes if where.matches(node, each)] for each in claimant.selectors]
        for nodes in where.areas(claimant.name, claimant.together)
    ]


def _packs(members: list[Amount], area: Area, free: dict[str, Amount]) -> bool:
    return not members or any(
        _packs(members[1:], area[1:], free | {node: plus(free[node], members[0], -1)})
        for node in area[0]
        if fits(members[0], free[node])
    )
