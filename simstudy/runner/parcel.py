"""Send a job to workers, which may be on other machines and lack the user's files."""

import os
import pickle
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from estimators.errors import InputError
from simstudy.config.build import describe_error
from simstudy.runner.fingerprint import shipped_code
from simstudy.runner.replicate import Job, Task, compute
from simstudy.storage.blocks import Block

# Global generators and time limits belong to a process, so its threads take turns.
_TURN = threading.Lock()
_WRITTEN: set[str] = set()


@dataclass(frozen=True)
class Parcel:
    """A pickled job. It goes from a process to its own workers, and is never stored.

    ``files`` are the files that the job's settings and code name.
    """

    job: bytes
    folder: str
    shipped_code: str
    files: frozenset[str]


@dataclass(frozen=True, eq=False)
class Outcome:
    """A task's blocks, its seconds, and which of the job's files turned out to be outputs."""

    blocks: list[Block]
    seconds: float
    written: frozenset[str]


def pack(job: Job, modules: Iterable[str], files: Iterable[str]) -> Parcel:
    """Pickle a job with the user's code inside, or else with its modules' names."""
    loaded = [sys.modules[name] for name in modules if name in sys.modules]
    own = [m for m in loaded if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        content = cloudpickle.dumps(job)
    except Exception:  # a global that cannot be pickled: workers import the module themselves
        content = None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        content = content or cloudpickle.dumps(job)
    except Exception as error:
        raise InputError(
            f"The study cannot be sent to workers: {error}. "
            "Open files and connections inside the call, not in the constructor."
        ) from error
    return Parcel(content, str(Path.cwd()), shipped_code(), frozenset(files))


def perform(parcel: Parcel, task: Task) -> Outcome:
    """Run a task. One BLAS thread makes its sums the same, bit for bit, on every backend."""
    with _TURN:
        job, libraries = _unpack(parcel)
        _WRITTEN.clear()
        with libraries.limit(limits=1):
            blocks, seconds = compute(job, task)
        written = frozenset(f for f in parcel.files if str(Path(f).absolute()) in _WRITTEN)
    return Outcome(blocks, seconds, written)


@lru_cache(maxsize=1)
def _unpack(parcel: Parcel) -> tuple[Job, ThreadpoolController]:
    if parcel.shipped_code != shipped_code():
        raise InputError("A worker has another version of simstudy. Install the same one on all.")
    if parcel.folder not in sys.path:
        sys.path.append(parcel.folder)
    if parcel.files:
        _watch_writes()
    try:
        return pickle.loads(parcel.job), ThreadpoolController()
    except Exception as error:
        raise InputError(f"A worker cannot load the study: {describe_error(error)}") from error


@lru_cache(maxsize=1)
def _watch_writes() -> None:
    """Note the files that this process writes: a method's log is not one of its inputs."""

    def note(event: str, details: tuple[Any, ...]) -> None:
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if writes and isinstance(details[0], str | Path):
            _WRITTEN.add(str(Path(details[0]).absolute()))

    sys.addaudithook(note)
