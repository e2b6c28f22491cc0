"""Where trials run. Results come in the order of their trials, so the place changes no answer."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import pickle
import signal
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Final

from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.simulation.experiments.trials import Run, Trial, play
from capsched.simulation.workload import Workload

MOST_PROCESSES: Final = 8  # by default; each holds a whole run in memory

_DASK: Final = Source("--dask")

# In a process of a pool
_workloads: list[Workload] = []
_unwanted: Final = threading.Event()


class Workers:
    """Play trials of one workload. Make them with `here`, `processes` or `dask`."""

    def __init__(self, workload: Workload, submit: Callable[[Trial], Future[Run]]) -> None:
        self.workload = workload
        self._submit = submit

    def run(
        self, trials: Iterable[Trial], time_left: Callable[[], float | None] = lambda: None
    ) -> Iterator[Run]:
        """They start at once. Raises `TimeoutError` if one is waited for with no time left."""
        futures = [self._submit(trial) for trial in trials]
        return (future.result(time_left()) for future in futures)


def here(workload: Workload) -> Workers:
    """In this process, one after the other."""

    def submit(trial: Trial) -> Future[Run]:
        future: Future[Run] = Future()
        future.set_result(play(workload, trial))
        return future

    return Workers(workload, submit)


@contextmanager
def processes(workload: Workload, count: int | None = None) -> Iterator[Workers]:
    """A pool of processes. They end with the block, also in the middle of a run."""
    count = count or min(os.cpu_count() or 1, MOST_PROCESSES)
    stop, stopper = multiprocessing.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, initializer=_start_worker, initargs=(workload, stop))
    with stop, stopper:
        try:
            yield Workers(workload, lambda trial: pool.submit(_play_in_worker, trial))
        except BrokenExecutor:
            message = "a process that played a run was killed; if memory ran out, lower --jobs"
            raise refusal("worker-lost", message, None) from None
        finally:
            stopper.send(None)
            pool.shutdown(cancel_futures=True)


def _start_worker(workload: Workload, stop: Connection) -> None:
    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        wait([stop, parent.sentinel])
        _unwanted.set()
        parent.join()
        os._exit(1)  # the parent was killed, and the pool would wait for it for ever

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    _workloads.append(workload)
    threading.Thread(target=follow_parent, daemon=True).start()


def _play_in_worker(trial: Trial) -> Run:
    return play(_workloads[-1], trial, _unwanted.is_set)


@contextmanager
def dask(workload: Workload, address: str) -> Iterator[Workers]:
    """The Dask cluster whose scheduler is at `address`."""
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        message = "needs Dask: install capsched with its dask extra, as in pip install '.[dask]'"
        raise refusal("missing-extra", message, _DASK) from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise refusal("no-cluster", f"cannot connect to {address}: {error}", _DASK) from None
    with client:
        try:
            # As a task, unlike scattered data, it is made again when its worker is lost.
            shared = client.submit(_unpacked, zlib.compress(pickle.dumps(workload)))
            yield Workers(workload, partial(client.get_executor(pure=False).submit, play, shared))
        except (distributed.KilledWorker, CancelledError, ImportError) as error:
            message = f"a run failed on the cluster, whose machines all need this capsched: {error}"
            raise refusal("worker-lost", message, _DASK) from None


def _unpacked(packed: bytes) -> object:
    return pickle.loads(zlib.decompress(packed))
