"""What a worker does: draw replicates and apply methods to them."""

import errno
import faulthandler
import inspect
import os
import random
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from estimators.errors import InputError
from simstudy.runner.estimands import Estimands, Rows
from simstudy.runner.experiment import Experiment, Method, Prepared
from simstudy.runner.streams import stream
from simstudy.runner.study import DRAW
from simstudy.storage.blocks import Block, Incident

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EFBIG, errno.EROFS)
_FAILED = object()
_AHEAD = 64  # replicates whose streams are made together

_Stream = tuple[np.random.Generator, int]
"""A part's generator, and its seed for the global ones."""


@dataclass(frozen=True)
class Task:
    """Some methods on the replicates ``first`` to ``last``, both included."""

    first: int
    last: int
    methods: tuple[str, ...]

    @property
    def replicates(self) -> range:
        """The replicates' numbers."""
        return range(self.first, self.last + 1)


@dataclass(frozen=True, eq=False)
class Job:
    """What every task of a run needs."""

    experiment: Experiment
    methods: Mapping[str, Method]
    prepared: Prepared
    seed: int
    time_limit: float | None = None

    @cached_property
    def estimands(self) -> Estimands:
        """The numbering of this job's estimands."""
        return Estimands(self.experiment.keys, self.prepared.truth)

    @cached_property
    def _draw_takes_state(self) -> bool:
        return len(inspect.signature(self.experiment.draw).parameters) > 1

    @cached_property
    def _ready(self) -> dict[tuple[int, str], _Stream]:
        return {}

    def make_streams(self, replicates: range, methods: Sequence[str]) -> None:
        """Make these streams ahead of use: in one loop they take a quarter of the time."""
        parts = (DRAW, *map(_part_of, methods))
        self._ready.clear()
        self._ready.update({key: _stream(self.seed, *key) for key in product(replicates, parts)})

    def _rng(self, replicate: int, part: str) -> np.random.Generator:
        made = self._ready.pop((replicate, part), None)
        return _begin(*made) if made else seeded(self.seed, replicate, part)

    def draw(self, replicate: int) -> Any:
        """The data of one replicate."""
        state = (self.prepared.state,) if self._draw_takes_state else ()
        return self.experiment.draw(self._rng(replicate, DRAW), *state)

    def apply(self, method: str, replicate: int, data: Any) -> Any:
        """A method's table for one replicate."""
        return self.methods[method](data, self._rng(replicate, _part_of(method)))


def seeded(seed: int, replicate: int, part: str) -> np.random.Generator:
    """A part's own generator. The global ones are reset too, for code that draws from those."""
    return _begin(*_stream(seed, replicate, part))


def _part_of(method: str) -> str:
    return f"method {method}"


def _stream(seed: int, replicate: int, part: str) -> _Stream:
    rng = stream(seed, replicate, part)
    return rng, int(rng.integers(2**32))


def _begin(rng: np.random.Generator, legacy: int) -> np.random.Generator:
    np.random.seed(legacy)
    random.seed(legacy)
    return rng


def compute(job: Job, task: Task) -> tuple[list[Block], float]:
    """One block per method, and the seconds that they took."""
    start = time.perf_counter()
    rows = {method: Rows(method, job.estimands) for method in task.methods}
    incidents: dict[str, list[Incident]] = {method: [] for method in task.methods}
    for done, replicate in enumerate(task.replicates):
        if done % _AHEAD == 0:
            job.make_streams(task.replicates[done : done + _AHEAD], task.methods)
        data, of_draw = _attempt(partial(job.draw, replicate), replicate, DRAW)
        for method in task.methods:
            incidents[method] += of_draw
            if data is _FAILED:
                continue
            call = partial(job.apply, method, replicate, _data_for(job.methods[method], data))
            with _time_limit(job.time_limit):
                table, of_method = _attempt(call, replicate, method)
            incidents[method] += of_method
            if table is not _FAILED and not rows[method].add(replicate, table):
                incidents[method].append(Incident(replicate, method, "error", "Returned no rows."))
    blocks = [
        Block(name, task.first, task.last, kept.table(), tuple(incidents[name]), kept.most)
        for name, kept in rows.items()
    ]
    return blocks, time.perf_counter() - start


def _data_for(method: Method, data: Any) -> Any:
    """A copy, unless the method's own class, and not merely a parent, says that it only reads."""
    if vars(type(method)).get("_reads_only"):
        return data
    try:
        return deepcopy(data)
    except TypeError as error:
        raise InputError(f"Each method gets a copy of the drawn data, but: {error}.") from error


def _attempt(call: Callable[[], Any], replicate: int, part: str) -> tuple[Any, list[Incident]]:
    """The call's result, or the mark of failure, with what went wrong on the way."""
    incidents = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for category in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        try:
            result = call()
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise
            result, message = _FAILED, f"{type(error).__name__}: {error}"[:2000]
            trace = "".join(traceback.format_exception(error, limit=-20))[-10_000:]
            incidents.append(Incident(replicate, part, "error", message, trace))
    messages = dict.fromkeys(f"{w.category.__name__}: {w.message}"[:500] for w in caught)
    incidents += [Incident(replicate, part, "warning", text) for text in list(messages)[:5]]
    return result, incidents


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """End this process if the body takes too long, even inside compiled code."""
    if seconds is None:
        yield
        return
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
