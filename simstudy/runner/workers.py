"""Where tasks run: in this process, or in joblib's worker processes."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import BrokenProcessPool, ShutdownExecutorError

from estimators.errors import InputError
from simstudy.runner.parcel import Outcome, Parcel, perform
from simstudy.runner.replicate import Task

MOST_WORKERS = 1024
_ONE_THREAD = dict.fromkeys(
    (f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")), "1"
)


class WorkerLost(Exception):
    """The process that ran a task died."""


class Pool(Protocol):
    """Workers, reached through slots that each run one task at a time."""

    size: int
    isolated: bool
    """Whether a crash in one slot leaves the tasks in the others alone."""

    def start(self, slots: int) -> None:
        """Begin to start this many workers, without waiting for them."""

    def call(self, slot: int, parcel: Parcel, task: Task) -> Outcome:
        """Run a task and wait for it. Raises `WorkerLost`."""

    def close(self) -> None:
        """End all work at once."""


@runtime_checkable
class Backend(Protocol):
    """A source of workers."""

    def open(self, n_jobs: int) -> Pool:
        """A pool of ``n_jobs`` workers; -1 means all that there are."""


def worker_count(n_jobs: int) -> int:
    """The number of local workers, with joblib's meaning of negative numbers."""
    if n_jobs == 0 or n_jobs > MOST_WORKERS:
        raise InputError(f"n_jobs must be from 1 to {MOST_WORKERS}, or -1 for every core.")
    return n_jobs if n_jobs > 0 else max(1, int(joblib.cpu_count()) + 1 + n_jobs)


class Serial:
    """This process, for a debugger or a profiler. A crash ends the run."""

    size = 1
    isolated = False

    def open(self, n_jobs: int) -> Pool:
        return self

    def start(self, slots: int) -> None:
        """There is nothing to start."""

    def call(self, slot: int, parcel: Parcel, task: Task) -> Outcome:
        return perform(parcel, task)

    def close(self) -> None:
        """There is nothing to end."""


@dataclass(frozen=True)
class Local:
    """Worker processes on this machine."""

    def open(self, n_jobs: int) -> Pool:
        return _LocalPool(worker_count(n_jobs))


class _LocalPool:
    """One joblib executor per worker, so that a crash names its task and spares the others."""

    isolated = True

    def __init__(self, size: int) -> None:
        self.size = size
        self._executors: dict[int, ProcessPoolExecutor] = {}
        self._lock = threading.Lock()
        self._closed = False

    def _executor(self, slot: int) -> ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise WorkerLost
            if slot not in self._executors:
                executor = ProcessPoolExecutor(
                    1, initializer=_begin, initargs=(os.getpid(),), env=_ONE_THREAD
                )
                executor.submit(int)  # the process starts with its first task
                self._executors[slot] = executor
            return self._executors[slot]

    def start(self, slots: int) -> None:
        for slot in range(min(slots, self.size)):
            self._executor(slot)

    def call(self, slot: int, parcel: Parcel, task: Task) -> Outcome:
        try:
            outcome: Outcome = self._executor(slot).submit(perform, parcel, task).result()
        except (BrokenProcessPool, ShutdownExecutorError) as error:
            with self._lock:
                self._executors.pop(slot, None)
            raise WorkerLost from error
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
            executors = list(self._executors.values())
        for executor in executors:
            executor.shutdown(wait=True, kill_workers=True)


def _begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    finally:
        os._exit(1)
