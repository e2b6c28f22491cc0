"""How many runs and how much time a search may take, and who is told how it goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Final

from attrs import frozen

from capsched.config.files import refusal
from capsched.simulation.experiments.trials import Run, Trial
from capsched.simulation.experiments.workers import Workers
from capsched.simulation.tuning.answers import Stop

# The default is between these: as many runs as hold so many applications together.
FEWEST_RUNS: Final = 45
MOST_RUNS: Final = 150
APPLICATIONS: Final = 20_000

SHIFTS: Final = 4  # with which an answer is checked


@frozen
class Effort:
    runs: int | None = None
    seconds: float | None = None
    seed: int = 0
    note_run: Callable[[int, int, str], None] = lambda _done, _most, _note: None
    clock: Callable[[], float] = monotonic


class Spent(Exception):
    """What is left is kept for later."""


class Budget:
    def __init__(self, workers: Workers, effort: Effort) -> None:
        usual = APPLICATIONS // max(len(workers.workload.submissions), 1)
        self.most = effort.runs or min(max(usual, FEWEST_RUNS), MOST_RUNS)
        self.runs = 0
        self.note = ""  # how it goes
        self.stopped: Stop | None = None
        self._workers = workers
        self._effort = effort
        self._start = effort.clock()
        self._kept = 0

    @property
    def left(self) -> int:
        return self.most - self._kept - self.runs

    def play(self, trials: Sequence[Trial]) -> Iterator[Run]:
        if not trials:
            return
        if len(trials) > self.left:
            raise Spent
        if (left := self._time_left()) is not None:
            pace = (self._effort.clock() - self._start) / max(self.runs, 1)
            if left <= 0:
                raise TimeoutError
            if self._kept and left < pace * (len(trials) + min(self._kept, 2 * SHIFTS)):
                self.stopped = "time"
                raise Spent
        for run in self._workers.run(trials, self._time_left):
            self.runs += 1
            self._effort.note_run(self.runs, self.most, self.note)
            yield run

    @contextmanager
    def keeping(self, runs: int) -> Iterator[None]:
        """End the block when only so many more runs are left than the blocks around it keep."""
        self._kept += runs
        try:
            yield
        except Spent:
            pass
        finally:
            self._kept -= runs

    @contextmanager
    def borrowing(self, runs: int) -> Iterator[None]:
        """Let the block have so many of the runs that are kept."""
        runs = min(runs, self._kept)
        self._kept -= runs
        try:
            yield
        finally:
            self._kept += runs

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """End the block on Ctrl-C or when all is spent, once there is a run to answer with."""
        try:
            yield
        except KeyboardInterrupt:
            if not self.runs:
                raise
            self.stopped = "interrupted"
        except TimeoutError:
            if not self.runs:
                raise refusal("no-time", "not one run ended within --time", None) from None
            self.stopped = "time"
        except Spent:
            self.stopped = "runs"

    def _time_left(self) -> float | None:
        seconds = self._effort.seconds
        return None if seconds is None else max(0, self._start + seconds - self._effort.clock())
