"""What `tune` and `size` found, as values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final, Literal

from attrs import frozen

from capsched.config.differences import Difference
from capsched.simulation.experiments.noise import Effect
from capsched.simulation.goals import Reading
from capsched.simulation.results import Document, rounded

# Why it stopped before it was done
Stop = Literal["runs", "time", "interrupted"]

_NUMBER: Final = re.compile(r"-?[0-9]+(\.[0-9]+)?")


@frozen
class Checked:
    """One goal, before and after."""

    before: Reading
    after: Reading
    shifted: tuple[Reading, ...] = ()  # after, in the runs with shifts

    @property
    def band(self) -> tuple[float, float] | None:
        """The least and the most that `after` came to."""
        values = [each.value for each in (self.after, *self.shifted) if each.value is not None]
        return (min(values), max(values)) if self.shifted and values else None

    @property
    def steady(self) -> bool:
        return bool(self.shifted) and all(each.met for each in (self.after, *self.shifted))

    def result(self) -> Document:
        return {
            **self.after.result(),
            "before": self.before.value,
            "band": self.band and list(self.band),
            "steady": self.steady,
        }


@frozen
class Bind:
    """Something that keeps a goal from being met."""

    goal: str
    code: str  # a reason's, or `run-time`, `evictions` or `heartbeats`
    queue: str | None
    message: str

    def result(self) -> Document:
        return {"goal": self.goal, "code": self.code, "queue": self.queue, "message": self.message}


@frozen
class Unseen:
    """The last part of a long history, under the change that was found without it."""

    start: float
    applications: int
    goals: tuple[Checked, ...]  # none if the file needs no change but for that part
    is_of_answer: bool  # else that change failed on the whole, and the search went on with all

    def result(self) -> Document:
        return {
            "from": rounded(self.start),
            "applications": self.applications,
            "goals": [{**each.after.result(), "before": each.before.value} for each in self.goals],
            "is_of_answer": self.is_of_answer,
        }


@frozen(kw_only=True)
class Answer:
    goals: tuple[Checked, ...]  # under the answer or, if there is none, the nearest result
    binds: tuple[Bind, ...]  # only if a goal is not met
    runs: int
    stopped: Stop | None

    @property
    def met(self) -> bool:
        return all(each.after.met for each in self.goals)

    @property
    def steady(self) -> bool:
        """Whether every run with shifts met them too."""
        return all(each.steady for each in self.goals)

    def result(self) -> Document:
        return {
            "met": self.met,
            "steady": self.steady,
            "goals": [each.result() for each in self.goals],
            "binds": [each.result() for each in self.binds],
            "runs": self.runs,
            "stopped": self.stopped,
        }


@frozen(kw_only=True)
class Tuning(Answer):
    changes: tuple[Difference, ...]
    effects: tuple[Effect, ...] | None  # None if it stopped before they were measured
    unseen: Unseen | None
    judged_until: float | None = (
        None  # if it stopped early, the goals are of a history's first part
    )

    @property
    def overrides(self) -> dict[str, str]:
        return {each.key: each.new or "" for each in self.changes}

    def result(self) -> Document:
        return {
            **super().result(),
            "changes": {each.key: _typed(each.new) for each in self.changes},
            "previous": {each.key: _typed(each.old) for each in self.changes},
            "effects": None if self.effects is None else [each.result() for each in self.effects],
            "unseen": self.unseen and self.unseen.result(),
            "judged_until": rounded(self.judged_until),
        }


@frozen
class Point:
    """One run on the curve of wait against nodes. Waits are of all applications."""

    nodes: Mapping[str, int]
    goals: tuple[Reading, ...]
    mean_wait: float | None
    p95_wait: float | None
    met: bool  # also false if it drops work that today's nodes do

    @property
    def total(self) -> int:
        return sum(self.nodes.values())

    def result(self) -> Document:
        return {
            "nodes": dict(self.nodes),
            "met": self.met,
            "values": [each.value for each in self.goals],
            "mean_wait": rounded(self.mean_wait),
            "p95_wait": rounded(self.p95_wait),
        }


@frozen(kw_only=True)
class Sizing(Answer):
    today: Mapping[str, int]
    nodes: Mapping[str, int]
    steady_nodes: Mapping[str, int] | None  # the fewest found that meet the goals with shifts too
    curve: tuple[Point, ...]  # the best run for each total, the fewest nodes first
    is_exhaustive: bool  # every smaller cluster was tried

    def result(self) -> Document:
        return {
            **super().result(),
            "nodes": dict(self.nodes),
            "today": dict(self.today),
            "steady_nodes": self.steady_nodes and dict(self.steady_nodes),
            "curve": [each.result() for each in self.curve],
            "exhaustive": self.is_exhaustive,
        }


def _typed(text: str | None) -> object:
    if text is None:
        return None
    if _NUMBER.fullmatch(text):
        return rounded(float(text))
    return {"true": True, "false": False}.get(text, text)
