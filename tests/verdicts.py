"""What the judges of generated cases share: a verdict, and a limit on a case that hangs."""

import signal
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

CPU_SECONDS = 5


class OutOfTime(BaseException):
    """Not an Exception, which the scheduler would log and carry on from."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raises OutOfTime, but only in interpreted code."""

    def give_up(*_: object) -> None:
        raise OutOfTime

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@dataclass
class Verdict:
    """The first breach of each promise, and which situations the case reached."""

    broken: dict[str, str] = field(default_factory=dict)
    reached: set[str] = field(default_factory=set)

    def breach(self, promise: str, how: str) -> None:
        self.broken.setdefault(promise, how)

    @contextmanager
    def unless_it_ends(self, promise: str) -> Iterator[None]:
        """A hang or an error breaks `promise`."""
        try:
            with cpu_limit(CPU_SECONDS):
                yield
        except OutOfTime:
            self.breach(promise, f"still running after {CPU_SECONDS} CPU seconds")
        except Exception:  # noqa: BLE001
            self.breach(promise, traceback.format_exc(limit=-2))


def breaches(verdicts: dict[int, Verdict], promise: str) -> dict[int, str]:
    return {seed: v.broken[promise] for seed, v in verdicts.items() if promise in v.broken}


def caught(
    judge: Callable[..., Verdict], fault: Callable, promise: str, seeds: Iterable[int]
) -> bool:
    """Whether some case keeps the promise without the fault, and breaks it with the fault."""
    return any(
        promise in judge(seed, fault).broken and promise not in judge(seed).broken for seed in seeds
    )
