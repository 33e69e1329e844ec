"""Fitting the joint model and predicting from it, beside R's nlme::lme on the marker alone."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, command_time, median_time, run_r
from estimators import fit_joint_model, fit_mixed_model
from simstudy import load_study, simulate_cohort

MARKER, HAZARD = "log_creatinine ~ age + sex + time + time:age", "age + cv"
SMALL, MEDIUM, LARGE = 2_746, 10_000, 100_000
LANDMARKS = np.arange(10) / 2
PEER = "nlme::lme, the marker alone"
VARIANTS = {
    "spline baseline": {"marker": MARKER, "baseline": "spline"},
    "curved, 3 random effects": {
        "marker": "log_creatinine ~ age + sex + ns(time, df=2)",
        "random": "ns(time, df=2)",
    },
}


def rows() -> Iterator[Row]:
    scenario = load_study("joint_recovery").experiment.scenario
    cohorts = {n: simulate_cohort(scenario, n, 2) for n in (SMALL, MEDIUM, LARGE)}
    tables = {n: (c.subjects_table(), c.visits_table()) for n, c in cohorts.items()}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {n: (folder / f"subjects{n}.csv", folder / f"visits{n}.csv") for n in tables}
        for n in tables:
            for table, file in zip(tables[n], files[n], strict=True):
                table.to_csv(file, index=False)
        lme = {n: _lme(*files[n]) for n in (SMALL, MEDIUM)}

        seconds = {}
        for n in tables:
            job = partial(fit_joint_model, *tables[n], MARKER, HAZARD)
            seconds[n], size = median_time(job), f"n = {n:,}"
            if n in lme:
                yield Row("`fit_joint_model`", size, seconds[n], PEER, lme[n], 2, "with SEs")
            else:
                growth = seconds[n] / seconds[SMALL] / (n / SMALL)
                note = f"{growth:.2f} times the time per subject at n = {SMALL:,}"
                yield Row("`fit_joint_model`", size, seconds[n], note=note, met=growth < 1.5)
        for variant, options in VARIANTS.items():
            job = partial(fit_joint_model, *tables[SMALL], hazard=HAZARD, **options)
            size = f"n = {SMALL:,}, {variant}"
            yield Row("`fit_joint_model`", size, median_time(job), note=f"status: {job().status}")
        for n in lme:
            job = partial(fit_mixed_model, *tables[n], MARKER)
            yield Row("`fit_mixed_model`", f"n = {n:,}", median_time(job), "nlme::lme", lme[n], 2)

        model = fit_joint_model(*tables[SMALL], MARKER, HAZARD).model
        five_fits = lme[SMALL] and 5 * lme[SMALL]
        for n in (SMALL, LARGE):
            size = f"{n * LANDMARKS.size:,} subject-landmarks"
            peer = (f"five lme fits at n = {SMALL:,}", five_fits, 1) if n == LARGE else ()
            job = partial(model.predict_risk, *tables[n], LANDMARKS, 5)
            yield Row("`predict_risk`", size, median_time(job), *peer)
            job = partial(model.predict_intervals, *tables[n], LANDMARKS, 5)
            yield Row("`predict_intervals`", size, median_time(job, most=3))

        model.save(folder / "model.json")
        for n in (SMALL, LARGE):
            data = f"subjects={files[n][0]}", f"visits={files[n][1]}"
            fit = command_time("fit", "model=joint", *data, f"marker={MARKER}", f"hazard={HAZARD}")
            yield Row("`simstudy fit model=joint`", f"n = {n:,}", fit, note="with its report")
            window = "landmarks=[0,1,2,3,4,5]", "horizon=5"
            predict = command_time("predict", f"source={folder}", *data, *window)
            yield Row("`simstudy predict`", f"n = {n:,}, 6 landmarks", predict)


def _lme(subjects: Path, visits: Path) -> float | None:
    result = run_r("lme.R", subjects, visits, MARKER)
    return result and result["median_cpu_seconds"]
