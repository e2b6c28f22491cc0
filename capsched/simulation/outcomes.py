"""What became of one application, and which of two outcomes is the better."""

from __future__ import annotations

from attrs import frozen

from capsched.simulation.loop import Simulation
from capsched.simulation.records import Record


@frozen
class Outcome:
    record: Record
    wait: float | None
    pending: int
    reason: str | None

    @classmethod
    def of(cls, simulation: Simulation, record: Record) -> Outcome:
        wait = record.wait(simulation.now)
        if live := simulation.application(record.submission.name):
            return cls(record, wait, live.pending, live.reason_code)
        return cls(record, wait, 0, record.refusal.code if record.refusal else None)

    @property
    def rank(self) -> tuple[int, float, float]:
        """Lower is better: how far it came, then how soon."""
        match self.record.state:
            case "finished":
                return 0, 0, self.record.turnaround or 0
            case "running" | "waiting":
                return 1 if self.record.state == "running" else 2, self.pending, self.wait or 0
            case "killed":
                return 3, 0, 0
            case "rejected":
                return 4, 0, 0
