"""Waits on a real log, beside EASY: `python -P tests/benchmarks/run.py waiting LOG.swf[.gz]`.

Each job is a gang of one-core tasks, in one queue, on one-core nodes. Its estimate is the time that
its user asked for, and nothing is killed for outrunning that.
"""

from __future__ import annotations

import argparse
import heapq
import math
import random
import statistics
import sys
import time
from collections import deque
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from capsched import CapacityScheduler, Resource, load_config
from tests.waiting.easy import Easy, EasyPlusPlus, Job
from tests.waiting.logs import measure, read_log

CORE = Resource(memory=1024, vcores=1)
QUEUES = {
    "backfill": True,
    "maximum-applications": 1_000_000,
    "queues": {"default": {"capacity": 100, "user-limit-factor": -1}},
}
BY_HISTORY = {"backfill-order": "shortest-first", "expected-run-time": "history"}
SMALLEST_FIRST = {"root.default.ordering-policy": "smallest-first"}


class Row(NamedTuple):
    title: str
    settings: dict[str, str]
    reference: tuple[str, type[Easy]] | None = None


ROWS = {
    "backfill": Row("`backfill`", {}, ("EASY", Easy)),
    "history": Row("and `shortest-first`, `history`", BY_HISTORY, ("EASY++", EasyPlusPlus)),
    "smallest-first": Row("and `smallest-first`", BY_HISTORY | SMALLEST_FIRST),
}


class Run:
    """Those `sampled` that have to wait are asked for their expected start as they arrive."""

    def __init__(
        self, jobs: Sequence[Job], processors: int, settings: dict, sampled: Collection[int]
    ) -> None:
        self.jobs, self.sampled = jobs, sampled
        self.scheduler = CapacityScheduler(load_config(QUEUES, overrides=settings))
        for number in range(processors):
            self.scheduler.add_node(f"n{number}", CORE)
        self.started: dict[int, float] = {}
        self.foretold: dict[int, float | None] = {}
        self.seconds_asking = 0.0
        self._ends: list[tuple[float, int]] = []
        self._apps = {}

    def starts(self) -> list[float]:
        scheduler, ends, arrivals = self.scheduler, self._ends, deque(enumerate(self.jobs))
        while arrivals or ends:
            deadline = scheduler.next_deadline
            now = min(
                arrivals[0][1].submit if arrivals else math.inf,
                ends[0][0] if ends else math.inf,
                math.inf if deadline is None else deadline,
            )
            scheduler.advance(now)
            while ends and ends[0][0] <= now:
                self._finish(heapq.heappop(ends)[1])
            new = []
            while arrivals and arrivals[0][1].submit <= now:
                new.append(arrivals.popleft()[0])
                self._submit(new[-1])
            for number in {int(each.application.name) for each in scheduler.schedule()}:
                self.started[number] = now
                heapq.heappush(ends, (now + self.jobs[number].run, number))
            for number in new:
                if number in self.sampled and number not in self.started:
                    self._ask(number)
        assert len(self.started) == len(self.jobs), "some jobs never started"
        return [self.started[number] for number in range(len(self.jobs))]

    def _submit(self, number: int) -> None:
        job = self.jobs[number]
        app = self.scheduler.submit_application(
            name=str(number), user=job.user, min_member=job.width
        )
        app.request(CORE, job.width, estimate=job.estimate)
        self._apps[number] = app

    def _finish(self, number: int) -> None:
        app = self._apps.pop(number)
        for container in app.containers:
            self.scheduler.release(container)
        self.scheduler.finish_application(app)

    def _ask(self, number: int) -> None:
        start = time.process_time()
        self.foretold[number] = self._apps[number].expected_start
        self.seconds_asking += time.process_time() - start


def forecast_cells(run: Run) -> list[str]:
    told = {number: when for number, when in run.foretold.items() if when is not None}
    answered = f"{len(told)} of {len(run.foretold)}"
    if len(told) < 2:
        return [answered, *["–"] * 6]
    late = [run.started[number] - when for number, when in told.items()]
    errors = list(map(abs, late))
    waits = [run.started[number] - run.jobs[number].submit for number in told]
    return [
        answered,
        f"{statistics.median(waits):,.0f} s",
        f"{statistics.median(errors):,.0f} s",
        f"{statistics.fmean(errors):,.0f} s",
        f"{statistics.quantiles(errors, n=10)[-1]:,.0f} s",
        f"{sum(each <= 0 for each in late) / len(late):.0%}",
        f"{run.seconds_asking / len(run.foretold) * 1e3:.0f} ms",
    ]


def line(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells: str) -> None:
    line(*cells)
    print("|---" * len(cells) + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--row", action="append", choices=ROWS, help="by default, all")
    parser.add_argument("--processors", type=int, help="by default, the log's MaxProcs")
    parser.add_argument("--jobs", type=int, help="only the first so many")
    parser.add_argument("--sample", type=int, default=2000, help="how many jobs ask for a forecast")
    options = parser.parse_args()
    try:
        jobs, processors = read_log(options.log, options.processors)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    jobs = jobs[: options.jobs]
    sampled = set(random.Random(0).sample(range(len(jobs)), min(options.sample, len(jobs))))
    print(f"{options.log.name}: {len(jobs):,} jobs on {processors} one-core nodes\n")
    heading("Settings", "Mean wait", "Slowdown", "Longest wait", "CPU", "For comparison")
    forecasts = []
    for title, settings, reference in (ROWS[name] for name in options.row or ROWS):
        run, start = Run(jobs, processors, settings, sampled), time.process_time()
        mean, slowdown, longest = measure(jobs, run.starts())
        seconds, beside = time.process_time() - start - run.seconds_asking, ""
        if reference:
            figures = measure(jobs, reference[1](jobs, processors).starts())
            beside = "{}: {:,.0f}, {:.1f}, {:,.0f}".format(reference[0], *figures)
        cells = f"{mean:,.0f} s", f"{slowdown:.1f}", f"{longest:,.0f} s", f"{seconds:.0f} s"
        line(title, *cells, beside)
        forecasts.append([title, *forecast_cells(run)])
    print(f"\nExpected start on arrival, of those that wait among {len(sampled):,} random jobs\n")
    errors = "Median error", "Mean error", "90th percentile"
    heading("Settings", "Answered", "Median wait", *errors, "Started by then", "CPU each")
    for cells in forecasts:
        line(*cells)


if __name__ == "__main__":
    main()
