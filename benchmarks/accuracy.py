"""Scoring predictions, reading files and ``simstudy evaluate``: 2 models at 11 landmarks.

The Python peers need an older pandas, so they live in an environment of their own. Name its
interpreter in PEER_PYTHON: ``pip install scikit-survival SurvivalEVAL`` sets it up.
"""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import estimators
import simstudy
from benchmarks.harness import PEERS, Row, command_time, median_time, peak_memory, run_r
from estimators.accuracy.metrics import CALIBRATION

SIZES = (1373, 10_000, 100_000)
LARGEST = 1_000_000
COVARIATES = ("age", "cv")
R = "riskRegression, with multiplier bands"


class Job:
    """A simulated cohort, as arrays and as a file."""

    def __init__(self, n: int, folder: Path, scenario: str = "divat") -> None:
        study = simstudy.load_study("r2_curve", f"n={n}", f"scenario={scenario}")
        self.data = study.experiment.draw(np.random.default_rng(n))
        self.size = f"n = {n:,}"
        self.covariates = {name: self.data.covariates[name] for name in COVARIATES}
        self.arguments = self.data.time, self.data.event, self.data.predictions
        self.design = {"landmarks": self.data.landmarks, "horizon": self.data.horizon, "cause": 1}
        self.table = self.data.tables()["predictions"]
        self.file = folder / f"{scenario}_{n}.csv"
        self.table.to_csv(self.file, index=False, float_format="%.8g")

    def score(self, **options: Any) -> estimators.Accuracy:
        return estimators.dynamic_accuracy(*self.arguments, **self.design, **options)

    def seconds(self, **options: Any) -> float:
        return median_time(lambda: self.score(**options).scores)

    def r_seconds(self, *covariates: str) -> float | None:
        repeats = 3 if len(self.table) < 5000 else 1
        times = run_r("score.R", self.file, self.data.horizon, repeats, *covariates)
        return None if times is None else times["score_seconds"] + times["band_seconds"]

    def python_seconds(self, package: str) -> float | None:
        if not (python := os.environ.get("PEER_PYTHON")):
            return None
        command = [python, str(PEERS / "score.py"), package, str(self.file), str(self.data.horizon)]
        return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = [Job(n, folder) for n in SIZES]
        for job in jobs:
            yield from beside_peers(job)
        yield from other_weights(SIZES[1], folder)
        for job in (jobs[0], jobs[-1]):
            yield from functions(job)
            yield from files(job, folder)
        yield from growth(jobs[-1], Job(LARGEST, folder), folder)


def beside_peers(job: Job) -> Iterator[Row]:
    seconds = job.seconds()
    yield Row("dynamic_accuracy", job.size, seconds, R, job.r_seconds(), 200)
    for package in ("scikit-survival", "SurvivalEVAL"):
        peer_seconds = job.python_seconds(package)
        yield Row(
            "dynamic_accuracy", job.size, seconds, package, peer_seconds, 2, "peer has no SEs"
        )


def other_weights(n: int, folder: Path) -> Iterator[Row]:
    job = Job(n, folder, "competing")
    yield Row("dynamic_accuracy, competing risks", job.size, job.seconds(), R, job.r_seconds(), 100)
    job = Job(n, folder, "covariate_dropout")
    seconds = job.seconds(censoring=estimators.CoxCensoring(job.covariates))
    yield Row(
        "dynamic_accuracy, CoxCensoring", job.size, seconds, R, job.r_seconds(*COVARIATES), 20
    )


def functions(job: Job) -> Iterator[Row]:
    """Every other public function of scoring. None has a peer that works over landmarks."""
    result, sex = job.score(), job.data.covariates["sex"]
    time, event, risks = job.arguments
    two_horizons = estimators.dynamic_accuracy(
        time,
        event,
        {model: np.dstack([risk / 2, risk]) for model, risk in risks.items()},
        **job.design | {"horizon": [2.5, 5]},
    )
    given = np.full((time.size, job.data.landmarks.size), 1.5)
    options: dict[str, dict[str, Any]] = {
        "calibration metrics": {"metrics": CALIBRATION},
        "Rademacher multipliers": {"multiplier": "rademacher"},
        "KaplanMeierCensoring by strata": {"censoring": estimators.KaplanMeierCensoring(sex)},
        "GivenWeights": {"censoring": estimators.GivenWeights(given)},
        "CoxCensoring": {"censoring": estimators.CoxCensoring(job.covariates)},
        "DoublyRobust": {"censoring": estimators.DoublyRobust(job.covariates, job.covariates)},
    }
    for name, option in options.items():
        yield Row(f"dynamic_accuracy, {name}", job.size, job.seconds(**option))
    calls: dict[str, Callable[[], object]] = {
        "Accuracy.influence": partial(result.influence, "r2", "true_risk"),
        "Accuracy.averages": result.averages,
        "Accuracy.integrated": two_horizons.integrated,
        "Accuracy.comparisons": result.comparisons,
        "roc_curves": partial(estimators.roc_curves, result),
        "decision_curves": partial(estimators.decision_curves, result),
        "calibration_curves": partial(estimators.calibration_curves, result),
        "calibration_groups": partial(estimators.calibration_groups, result),
        "subgroup_accuracy": partial(estimators.subgroup_accuracy, result, sex),
        "evaluate, from Python": partial(simstudy.evaluate, *job.arguments, **job.design),
    }
    for name, call in calls.items():
        yield Row(name, job.size, median_time(call, budget=0.3))


def files(job: Job, folder: Path) -> Iterator[Row]:
    european, parquet, long = folder / "european.csv", folder / "wide.parquet", folder / "long.csv"
    job.table.to_csv(european, sep=";", decimal=",", index=False, float_format="%.8g")
    job.table.to_parquet(parquet)
    stacked = job.table.filter(regex="^(id|time|event)$|@").melt(["id", "time", "event"])
    stacked[["model", "landmark"]] = stacked.pop("variable").str.split("@", expand=True)
    stacked.dropna().rename(columns={"value": "risk"}).to_csv(long, index=False)

    read = partial(simstudy.read_table, labels=["id"], numbers=["time"], events=["event"])
    for kind, file, peer in [
        ("CSV", job.file, pd.read_csv),
        ("CSV with decimal commas", european, partial(pd.read_csv, sep=";", decimal=",")),
        ("Parquet", parquet, pd.read_parquet),
    ]:
        ours, theirs = median_time(partial(read, file)), median_time(partial(peer, file))
        yield Row(f"read_table, {kind}", job.size, ours, "pandas, told the dialect", theirs)
    for kind, file in [("wide", job.file), ("long", long)]:
        seconds = median_time(partial(simstudy.read_predictions, file, horizon=5))
        yield Row(f"read_predictions, {kind}", job.size, seconds)
    yield Row(
        "simstudy evaluate", job.size, command_time("evaluate", f"data={job.file}", "horizon=5")
    )


def growth(small: Job, large: Job, folder: Path) -> Iterator[Row]:
    seconds = large.seconds()
    ratio = seconds / small.seconds()
    note = f"{ratio:.1f}x the time at {small.size}; at most 20x"
    yield Row("dynamic_accuracy", large.size, seconds, note=note, met=ratio <= 20)
    for job, limit in [(small, 1), (large, 3)]:
        file = folder / "arrays.npz"
        np.savez(file, time=job.data.time, event=job.data.event, **job.data.predictions)
        gigabytes = peak_memory(
            f"import numpy, estimators; arrays = dict(numpy.load({str(file)!r})); "
            "estimators.dynamic_accuracy(arrays.pop('time'), arrays.pop('event'), arrays, "
            f"landmarks={job.data.landmarks.tolist()}, horizon=5).scores"
        )
        note = f"{gigabytes:.2f} GB for the whole process; under {limit} GB"
        yield Row("dynamic_accuracy, memory", job.size, None, note=note, met=gigabytes < limit)
