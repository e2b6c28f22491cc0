"""What a policy says about one container."""

from __future__ import annotations

from typing import final


@final
class Verdict:
    """For whom and why it is wanted back, since when, and when it may be taken."""

    def __init__(
        self, claimant: str, why: str, issued: float, grace: float, helps_nobody: bool = False
    ) -> None:
        self.claimant = claimant
        self.why = why
        self.helps_nobody = helps_nobody  # no other queue that waits is below its ideal share
        self.issued = issued
        self.deadline = issued + grace

    def since(self, issued: float) -> Verdict:
        """The same verdict on a container that was warned before."""
        return Verdict(
            self.claimant, self.why, issued, self.deadline - self.issued, self.helps_nobody
        )
