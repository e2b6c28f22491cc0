"""Runs cases in child processes, capped in time and memory: compiled code ignores Ctrl-C."""

from __future__ import annotations

import logging
import multiprocessing
import resource
import signal
import sys
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.generated.case import Case
from tests.generated.generator import drawn_steps

CPU_SECONDS = 5  # for one case, which needs a few hundredths of a second
MEMORY = 2 << 30  # beyond what the process starts with


class Verdict(NamedTuple):
    failure: str | None  # its first line says what kind it is
    seen: Counter
    most_passes_per_item: float


def verdicts(seeds):
    """Each seed with its verdict. A child that a case ends is replaced."""
    while seeds:
        with closing(_from_child(_play_seeds, seeds)) as sent:
            for verdict in sent:
                yield seeds[0], verdict
                seeds = seeds[1:]


def recorded(seed, show=None):
    """A seed's steps up to its failure, and that failure."""
    *steps, verdict = _from_child(_record, seed, show)
    return steps, verdict.failure


def failure_of(steps, seconds=CPU_SECONDS, show=None):
    (verdict,) = _from_child(_replay, steps, seconds, show)
    return verdict.failure


def _play_seeds(send, seeds):
    for seed in seeds:
        case = Case()
        send(_judged(case, drawn_steps(seed, case), CPU_SECONDS))


def _record(send, seed, show):
    def steps():
        for step in drawn_steps(seed, case):
            send(step)  # beforehand, since the step may end the process
            yield step

    case = Case(show)
    send(_judged(case, steps(), CPU_SECONDS))


def _replay(send, steps, seconds, show):
    send(_judged(Case(show), steps, seconds, is_cut_down=True))


def _judged(case, steps, seconds, is_cut_down=False):
    failure = None
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        case.run(steps, is_cut_down)
    except Exception as error:  # noqa: BLE001 - any error is the case's verdict
        failure = f"{type(error).__name__}: {error}\n{traceback.format_exc()}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    return Verdict(failure, +case.seen, case.most_passes_per_item)


def _from_child(work, *args):
    """What `work` sends, and then a failure if the child did not end by itself."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_confined, args=(work, theirs.send, *args), daemon=True)
    child.start()
    theirs.close()
    try:
        while True:
            yield ours.recv()
    except EOFError:
        child.join()
    finally:
        child.kill()
        child.join()
        ours.close()
    if child.exitcode == -signal.SIGPROF:
        yield Verdict("a call does not end", Counter(), 0.0)
    elif child.exitcode:
        yield Verdict(f"the process ends with status {child.exitcode}", Counter(), 0.0)


class _RaiseLoggedErrors(logging.Handler):
    """The scheduler logs and survives a callback that fails, and none of these should."""

    def emit(self, record):
        raise AssertionError(f"an error was logged\n{self.format(record)}")


def _confined(work, *args):
    logging.getLogger("capsched").addHandler(_RaiseLoggedErrors(logging.ERROR))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # a handler would not run in compiled code
    if sys.platform == "linux":
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or size + MEMORY < soft:
            resource.setrlimit(resource.RLIMIT_AS, (size + MEMORY, hard))
    work(*args)
