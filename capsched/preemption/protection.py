"""Which containers no policy may take."""

from __future__ import annotations

import math
from typing import cast, final

from capsched.model.application import Allocation
from capsched.queues.queue import Queue


@final
class Protection:
    """For one round: those that the caller protects, and those under `minimum-run-time`."""

    def __init__(self, now: float) -> None:
        self.now = now
        self.ends_at = math.inf  # when the first that was too young is old enough

    def covers(self, container: Allocation) -> bool:
        if container.protected or not container.running:
            return container.protected
        until = container.started + cast(Queue, container.app.queue).inherited.minimum_run_time
        if until > self.now:
            self.ends_at = min(self.ends_at, until)
        return until > self.now
