"""Say what a study would do and how long it would take, without storing anything."""

import time
from dataclasses import dataclass

import pandas as pd

from simstudy.run import Run
from simstudy.runner.parcel import pack
from simstudy.runner.prepare import prepare_job
from simstudy.runner.replicate import Task
from simstudy.runner.workers import Pool, WorkerLost

_PILOT_SECONDS = 0.3


@dataclass(frozen=True, eq=False)
class Forecast:
    """The expected seconds of a run, its expected numbers per window, and a pilot's failures."""

    seconds: float
    windows: pd.DataFrame | None
    problems: list[str]


def forecast(run: Run, pool: Pool) -> Forecast:
    """Prepare the experiment and time a few replicates on one worker."""
    pool.start(1)
    start = time.perf_counter()
    job = prepare_job(run.study, None)
    preparing = time.perf_counter() - start
    parcel = pack(job, run.identity.modules, run.identity.files)
    methods, windows = tuple(job.methods), job.prepared.tables.get("windows")
    try:
        pool.call(0, parcel, Task(1, 1, methods))  # loads and compiles, so it is not timed
        outcome, count = pool.call(0, parcel, Task(1, 1, methods)), 1
        if outcome.seconds < _PILOT_SECONDS:
            count = min(100, run.study.replicates, int(_PILOT_SECONDS / outcome.seconds) + 1)
            outcome = pool.call(0, parcel, Task(1, count, methods))
    except WorkerLost:
        return Forecast(float("nan"), windows, ["A pilot replicate crashed or ran out of time."])
    incidents = [i for block in outcome.blocks for i in block.incidents if i.kind != "warning"]
    problems = list({i.method: f"{i.method} failed: {i.error}" for i in incidents}.values())
    workers = min(pool.size, run.study.replicates)
    seconds = preparing + outcome.seconds / count * run.study.replicates / workers
    return Forecast(seconds, windows, problems)
