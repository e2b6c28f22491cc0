"""Two configurations, each run again and again with the same shifts."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final

from attrs import evolve

from capsched.simulation.experiments import noise
from capsched.simulation.experiments.noise import Effect
from capsched.simulation.experiments.trials import Run, Trial
from capsched.simulation.experiments.workers import Workers
from capsched.simulation.summaries import Summaries

REPEATS: Final = 8


def shift_seeds(seed: int, count: int) -> list[int]:
    dice = random.Random(seed)
    return [dice.getrandbits(48) for _ in range(count)]


class Repeats:
    """The runs start when this is made, so that the caller can do its own work meanwhile."""

    def __init__(
        self, workers: Workers, old: Trial, new: Trial, count: int = REPEATS, seed: int = 0
    ) -> None:
        self._workers = workers
        self._heartbeat = new.heartbeat or 0.0
        self._trials = [
            evolve(side, shift=shift) for shift in shift_seeds(seed, count) for side in (old, new)
        ]
        self._runs = workers.run(self._trials)

    def effects(
        self, note_run: Callable[[int, int], None] = lambda _done, _of: None
    ) -> list[Effect]:
        def collected(runs: Iterable[Run], count: int) -> Iterator[Summaries]:
            for done, run in enumerate(runs, 1):
                note_run(done, count)
                yield run.summaries

        both = list(collected(self._runs, len(self._trials)))
        olds, news = both[0::2], both[1::2]
        found = noise.effects(olds, news, self._heartbeat)
        if not noise.drops_work(found):
            return found
        spared = list(collected(self._workers.run(self._spared(olds, news)), len(olds)))
        return noise.earned(found, noise.effects(spared, news, self._heartbeat))

    def _spared(self, olds: Sequence[Summaries], news: Sequence[Summaries]) -> Iterator[Trial]:
        for trial, old, new in zip(self._trials[0::2], olds, news, strict=True):
            yield evolve(trial, without=noise.newly_dropped(old, new))
