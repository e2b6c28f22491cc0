"""Logs in the Standard Workload Format, and the measures by which papers compare schedules."""

from __future__ import annotations

import gzip
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from tests.waiting.easy import Job

SHORTEST_RUN = 10


def read_log(path: Path, processors: int | None = None) -> tuple[list[Job], int]:
    """The jobs that ran and fit the machine, by submission, and the machine's size."""
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="replace")
    if processors is None:
        stated = re.search(r"^; *MaxProcs: *(\d+)", text, re.MULTILINE)
        if stated is None:
            raise ValueError(f"{path} has no MaxProcs; say how many processors there are")
        processors = int(stated[1])
    jobs = []
    for fields in map(str.split, text.splitlines()):
        if fields and not fields[0].startswith(";"):
            submit, run, given, wanted, estimate = (int(fields[n]) for n in (1, 3, 4, 7, 8))
            width = given if given > 0 else wanted
            if run >= 0 and 0 < width <= processors:
                estimate = estimate if estimate > 0 else max(run, 1)
                jobs.append(Job(submit, run, width, estimate, fields[11]))
    return sorted(jobs, key=lambda job: job.submit), processors


def measure(jobs: Sequence[Job], starts: Sequence[float]) -> tuple[float, float, float]:
    """Mean wait, mean of max(1, (wait + run) / max(run, 10 s)), and longest wait."""
    waits = [start - job.submit for job, start in zip(jobs, starts, strict=True)]
    slowdowns = [
        max(1, (wait + job.run) / max(job.run, SHORTEST_RUN))
        for job, wait in zip(jobs, waits, strict=True)
    ]
    return statistics.fmean(waits), statistics.fmean(slowdowns), max(waits)
