"""Run tasks on a Dask cluster."""

import logging
import time
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec

from estimators.errors import InputError
from simstudy.runner.parcel import Outcome, Parcel, perform
from simstudy.runner.replicate import Task
from simstudy.runner.workers import Pool, WorkerLost, worker_count


@dataclass(frozen=True)
class Dask:
    """A Dask cluster: the scheduler at ``address``, or else a new one on this machine.

    ``wait`` is the number of seconds to wait while the cluster has no worker.
    """

    address: str | None = None
    wait: float = 600

    def __post_init__(self) -> None:
        if find_spec("distributed") is None:
            raise InputError('Dask is not installed. In the project: pip install ".[dask]"')

    def open(self, n_jobs: int) -> Pool:
        return _DaskPool(self, n_jobs)


class _DaskPool:
    isolated = False  # the scheduler moves a crashing task to other workers

    def __init__(self, backend: Dask, n_jobs: int) -> None:
        from distributed import Client, LocalCluster

        self._wait = backend.wait
        self.size = worker_count(n_jobs)
        with ExitStack() as stack:
            cluster = backend.address or stack.enter_context(
                LocalCluster(
                    n_workers=self.size,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
            )
            try:
                self._client = stack.enter_context(
                    Client(cluster, timeout=10, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at backend.address={backend.address} ({error})."
                ) from error
            if backend.address and n_jobs < 0:
                self.size = self._wait_for_workers()
            self._stack = stack.pop_all()

    def _wait_for_workers(self) -> int:
        deadline = time.monotonic() + self._wait
        while not (workers := len(self._client.nthreads())):
            if time.monotonic() > deadline:
                raise ConnectionError(f"The Dask cluster has had no worker for {self._wait:g} s")
            time.sleep(0.2)
        return workers

    def start(self, slots: int) -> None:
        """The cluster starts its own workers."""

    def call(self, slot: int, parcel: Parcel, task: Task) -> Outcome:
        from distributed import KilledWorker

        try:
            future = self._client.submit(_perform, parcel, task, pure=False)
            while True:
                try:
                    outcome: Outcome | Exception = future.result(timeout=2)
                    break
                except TimeoutError:
                    self._wait_for_workers()
        except KilledWorker as error:
            raise WorkerLost from error
        except (CancelledError, RuntimeError) as error:
            raise ConnectionError("The connection to the Dask scheduler was lost") from error
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._stack.close()


def _perform(parcel: Parcel, task: Task) -> Outcome | Exception:
    """Hand errors back as values, which keeps Dask from logging them with a traceback."""
    try:
        return perform(parcel, task)
    except (InputError, OSError) as error:
        return error
