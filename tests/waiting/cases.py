"""Seeded workloads. The seed's last digit gives the kind of case, and so its judges."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tests.amounts import Amount, fits, part, total
from tests.placement import choices
from tests.waiting.jobs import Job, can_ever_start, has_no_better_right, whereabouts
from tests.waiting.layout import Layout
from tests.waiting.sites import PROMOTE_AFTER, site

KINDS = (*["mixed"] * 3, *["foretold"] * 2, "lending", "easy", *["stream"] * 3)
FLAVOURS = {"lending": ("fifo", 100), "easy": ("one-core", 30)}
ANY_SITE = ("any", 1500)
USERS = ("ann", "bob", "cat")
STREAM_PERIOD = 4
FIRST_IN_STREAM = 100


class Case:
    """`jobs` are in order of submission. A stream case also has a `target` among them."""

    def __init__(self, seed: int) -> None:
        dice = self._dice = random.Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        flavour, sites = FLAVOURS.get(self.kind, ANY_SITE)
        self.site = site(flavour, dice.randrange(sites))
        self._unlabelled = whereabouts(self.site, {})
        self.estimates = "true"
        if self.kind in {"mixed", "stream"}:
            self.estimates = dice.choice(["true", "wrong", "absent", "any"])
        self._am_chance = dice.choice([0, 0, 0.4, 0.9])
        self._priorities = dice.choice([(0,), (0,), (0, 0, 1, 2)])
        self.target: Job | None = None
        draw = {"easy": self._rigid_jobs, "stream": self._jobs_before_a_stream}
        self.jobs = sorted(draw.get(self.kind, self._mixed_jobs)(), key=lambda job: job.submit)
        for number, job in enumerate(self.jobs):
            job.number = number
        places = choices.stream(f"waiting {seed}")
        self.layout = Layout(self.site, places, self.jobs[-1].submit if self.jobs else 0)
        if places:
            self._constrain(places)

    def _constrain(self, places: choices.Choices) -> None:
        for job in [*self.jobs, self._later] if self.target else self.jobs:
            if self.kind != "easy":  # EASY's processors are interchangeable
                self.layout.constrain(job, not self.target and places.chance(0.5))

    def stream(self, times: int) -> Iterator[Job]:
        """Once is twice as long as it takes to run all else in turn, and to wait for promotion."""
        in_turn = sum(job.count * job.duration for job in self.jobs)
        seconds = 2 * (in_turn + len(self.jobs) * self._later.duration + PROMOTE_AFTER)
        for n, user in zip(range(times * seconds // STREAM_PERIOD), itertools.cycle(self._users)):
            submit = self.target.submit + 1 + n * STREAM_PERIOD
            yield replace(self._later, number=FIRST_IN_STREAM + n, submit=submit, user=user)

    def _mixed_jobs(self) -> list[Job]:
        dice, jobs = self._dice, []
        for _ in range(dice.randint(5, 8)):
            shape = dice.choice(["small", "small", "large", "gang", "gang"])
            if job := self._job(shape, may_be_hopeless=dice.random() < 0.3):
                job.submit = dice.choice([0, 0, 5, 10, dice.randint(1, 30)])
                jobs.append(job)
        return jobs

    def _rigid_jobs(self) -> list[Job]:
        dice, jobs, nodes = self._dice, [], len(self.site.nodes)
        for _ in range(dice.randint(6, 10)):
            width, run = dice.randint(1, dice.choice([2, nodes])), 5 * dice.randint(1, 8)
            job = Job(self.site.leaves[0], dice.choice(USERS), (1, 1, 0), width, run, estimate=run)
            job.min_member = width if width > 1 else dice.randint(0, 1)
            job.submit = 5 * dice.randint(0, 6)
            jobs.append(job)
        return jobs

    def _jobs_before_a_stream(self) -> list[Job]:
        dice, may_follow = self._dice, partial(has_no_better_right, may_claim=self.site.preempts)
        shapes = ["small"] * dice.randint(3, 5) + dice.choice([[], [], ["large"], ["gang"]])
        earlier = [self._job(shape) for shape in shapes]
        target, later = self._job(dice.choice(["large", "gang"])), None
        if target is None or not self._ams_are_within_any_share(target, []):
            target = self._job("gang", am_chance=0) or self._job("small", am_chance=0)
        for leaf in (dice.choice(self.site.leaves), target.leaf):
            later = self._job("small", leaf=leaf, am_chance=self._am_chance / 2) or later
            if later and may_follow(replace(later, priority=0), target):
                break
        else:
            later = replace(target, min_member=0, am=None)
        later.priority, later.duration = 0, dice.randint(9, 22)
        later.estimate = self._estimate(later.duration)
        if not later.min_member:  # enough to keep the cluster about full
            slots = self.site.total[0] / later.size[0]
            later.count = max(1, round(slots * STREAM_PERIOD / later.duration))
        target.submit = dice.randint(1, 4)
        self.target, self._later = target, later
        self._users = dice.choice([USERS, [target.user], ["dan"]])
        # Whoever may rightly be kept waiting could keep the target waiting in turn.
        jobs = [target]
        for job in filter(None, earlier):
            if may_follow(later, job) and self._ams_are_within_any_share(job, jobs):
                jobs.insert(-1, job)
        return jobs

    def _ams_are_within_any_share(self, job: Job, others: list[Job]) -> bool:
        """Else a crowd of users could rightly hold its user at the limit."""
        leaf = job.leaf
        if job.am is None or leaf.user_percent == 100:
            return True
        own = [each for each in [job, *others] if (each.leaf, each.user) == (leaf, job.user)]
        ams = total(each.am for each in own if each.am)
        return fits(ams, part(leaf.deserved, leaf.user_percent / 100))

    def _job(self, shape, *, may_be_hopeless=False, leaf=None, am_chance=None) -> Job | None:
        """One that clearly can start, or clearly cannot. After a few misses it tries the least."""
        dice = self._dice
        am_chance = self._am_chance if am_chance is None else am_chance
        for attempt in range(8):
            size, count, min_member = self._tasks(shape) if attempt < 7 else ((1, 1, 0), 1, 0)
            duration = dice.choice([10, 20, dice.randint(5, 40)])
            queue = leaf or dice.choice(self.site.leaves)
            job = Job(queue, dice.choice(USERS), size, count, duration, min_member)
            job.am = dice.choice([(1, 1, 0), (1, 1, 0), (2, 2, 0)])
            job.am = job.am if dice.random() < am_chance else None
            job.priority, job.estimate = dice.choice(self._priorities), self._estimate(duration)
            can_start = can_ever_start(job, self.site, self._unlabelled)
            job.hopeless = can_start is False
            # Only a gang is promised to hold no AM for tasks that can never start.
            if can_start or (job.hopeless and may_be_hopeless and (min_member or not job.am)):
                return job
        return None

    def _tasks(self, shape: str) -> tuple[Amount, int, int]:
        dice = self._dice
        node = dice.choice(self.site.nodes).size
        gpu = min(node[2], dice.choice([0, 1, 1, 2]))
        if shape == "small":
            count = dice.randint(1, 3)
            return (dice.randint(1, 2), dice.randint(1, 3), gpu), count, dice.choice([0, 0, 0, 1])
        if shape == "large":
            cpu, memory = node[0] + dice.choice([-1, -1, 0, 0, 0, 1]), dice.randint(1, node[1])
            size = dice.choice([(cpu, memory, gpu), (1, node[1], 0), (2, 2, node[2])])
            return size, dice.choice([1, 1, 1, 2]), 0
        members = dice.randint(2, 4)
        size = (dice.randint(1, 3), dice.randint(1, 4), gpu)
        return size, members + dice.choice([0, 0, 0, 1]), members

    def _estimate(self, duration: int) -> int | None:
        dice, estimates = self._dice, self.estimates
        if estimates == "any":
            estimates = dice.choice(["true", "wrong", "absent"])
        if estimates == "wrong":
            return max(1, int(duration * dice.choice([0.2, 0.7, 2, 10])))
        return duration if estimates == "true" else None
