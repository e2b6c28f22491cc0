"""The same workload on another day: all comes a little sooner or later, and nodes change places.

Nothing overtakes anything, and what happened at one instant still does, so a workload that was
written to show something still shows it.
"""

from __future__ import annotations

import math
import random
import statistics
from typing import Final

from attrs import evolve

from capsched.simulation.times import instant
from capsched.simulation.workload import Workload

OF_A_TASK: Final = 0.05  # the largest shift, as part of the median task's duration
OF_A_GAP: Final = 0.45  # and of the time to the nearest instant, which may come towards it


def shifted(workload: Workload, seed: int) -> Workload:
    dice = random.Random(seed)
    most, until = OF_A_TASK * _median_duration(workload), workload.until
    end = math.inf if until is None else until
    times = sorted({each.at for each in workload.timeline if 0 < each.at < end})
    moved = {}
    for before, time, after in zip([0, *times], times, [*times[1:], end], strict=False):
        room = min(most, OF_A_GAP * (time - before), OF_A_GAP * (after - time))
        moved[time] = instant(time + dice.uniform(-room, room))
    return evolve(
        workload,
        nodes=tuple(dice.sample(workload.nodes, len(workload.nodes))),
        timeline=[evolve(each, at=moved.get(each.at, each.at)) for each in workload.timeline],
    )


def _median_duration(workload: Workload) -> float:
    durations = [
        group.duration[0] if isinstance(group.duration, tuple) else group.duration
        for submission in workload.submissions
        for group in submission.tasks
        if group.duration
    ]
    return statistics.median(durations) if durations else 0.0
