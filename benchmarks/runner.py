"""The default study through the runner: a whole replicate, overhead, scaling, memory, start-up."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import numpy as np

import simstudy
from benchmarks.harness import Row, command_time, measure_process, median_time, run_r
from simstudy.runner.prepare import prepare_job

SIMSTUDY = (sys.executable, "-m", "simstudy")


def in_process(study, replicates):
    """Seconds of a run on one thread, with its tables on disk; and those in draws and methods.

    Both come from one run, since two runs differ by more than the runner's share.
    """
    inside = 0.0

    def timed(owner, name):
        function = getattr(owner, name)

        @wraps(function)
        def call(*arguments):
            nonlocal inside
            start = time.perf_counter()
            result = function(*arguments)
            inside += time.perf_counter() - start
            return result

        return patch.object(owner, name, call)

    with (
        tempfile.TemporaryDirectory() as folder,
        timed(simstudy.AccuracyExperiment, "draw"),
        timed(simstudy.Scores, "__call__"),
    ):
        start = time.perf_counter()
        simstudy.run_study(
            study, replicates=replicates, n_jobs=1, out=folder, report=False, progress=False
        )
        return np.array([time.perf_counter() - start, inside])


def replicate_rows(folder):
    study = simstudy.load_study("r2_curve")
    in_process(study, 20)
    # The true values are computed once, so that their time adds no noise.
    with patch("simstudy.runner.execute.prepare_job", return_value=prepare_job(study, None)):
        whole, alone = (in_process(study, 3020) - in_process(study, 20)) / 3000
    subprocess.run([*SIMSTUDY, "simulate", f"out={folder}/cohort"], check=True, capture_output=True)
    peer = run_r("score.R", folder / "cohort" / "predictions.csv", 5)
    seconds = peer and peer["score_seconds"] + peer["band_seconds"]
    note = "simulation, true risks, both methods, storage and summary"
    yield Row("One default replicate", "n = 1,373", whole, "riskRegression", seconds, 50, note)
    share = 1 - alone / whole
    note = f"{share:.1%} of a replicate; target under 5%"
    yield Row("Runner overhead", "per replicate", whole - alone, note=note, met=share < 0.05)


def stored_rows(folder):
    run = folder / "run"
    subprocess.run([*SIMSTUDY, "run", f"out={run}"], check=True, capture_output=True)
    size = "1,000 replicates"
    result = simstudy.open_results(run)
    yield Row("`open_results`", size, median_time(lambda: simstudy.open_results(run)))
    table = result.replicates
    yield Row("`summarise`", "220,000 rows", median_time(lambda: simstudy.summarise(table)))
    seconds = median_time(lambda: simstudy.write_report(result, folder / "report"))
    yield Row("`write_report`", size, seconds)
    yield Row("`replay`", "n = 1,373", median_time(lambda: simstudy.replay(run, 7)))
    yield Row("`load_study`", "", median_time(simstudy.load_study))
    study = simstudy.load_study()

    def sweep():
        factors = {"seed": [1, 2, 3, 4]}
        simstudy.run_sweep(
            lambda seed: replace(study, seed=seed, replicates=100), factors, progress=False
        )

    yield Row("`run_sweep`", "4 cells of 100", median_time(sweep))
    yield Row("`simstudy report`", size, command_time("report", f"source={run}"))
    yield Row(
        "`simstudy replay`", "n = 1,373", command_time("replay", f"source={run}", "replicate=7")
    )


def start_up_rows():
    def seconds(*command):
        return median_time(lambda: subprocess.run(command, capture_output=True, check=False))

    hydra = seconds(sys.executable, "-c", "import hydra")
    for job, arguments in {
        "`simstudy run --help`": ["--help"],
        "A misspelt key": ["replicats=5"],
        "A wrong value": ["n=abc"],
    }.items():
        yield Row(job, "", seconds(*SIMSTUDY, "run", *arguments), "`import hydra`", hydra)


def scaling_row():
    command = (*SIMSTUDY, "run", "replicates=20000", "report=false")
    one, two = (measure_process(*command, f"n_jobs={n}", gauge=False)[0] for n in (1, 2))
    return Row("Two workers", "20,000 replicates", two, "one worker", one, 1.8, f"{one / two:.2f}x")


def long_rows(folder):
    cold = measure_process(*SIMSTUDY, "run", env={"NUMBA_CACHE_DIR": str(folder / "cache")})[0]
    yield Row("`simstudy run`, first ever", "1,000 replicates", cold, note="compiles; all cores")
    yield Row("`simstudy run`", "1,000 replicates", command_time("run"), note="all cores")
    yield scaling_row()
    seconds, memory = measure_process(*SIMSTUDY, "run", "replicates=100000", "n_jobs=2")
    note = f"{memory:.2f} GB with both workers; target under 2"
    yield Row("`simstudy run`", "100,000 replicates", seconds, note=note, met=memory < 2)


def rows():
    with tempfile.TemporaryDirectory() as name:
        yield from replicate_rows(Path(name))
        yield from start_up_rows()
        yield from stored_rows(Path(name))
        yield from long_rows(Path(name))
