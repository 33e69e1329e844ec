"""The Cox model beside R's survival, glmnet and timereg, and the Rust package `survival`."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import estimators as est
from benchmarks.harness import Row, command_time, measure_process, median_time, run_r
from estimators.arrays import Floats
from simstudy import load_study
from simstudy.scenarios.censoring import Censoring
from simstudy.scenarios.counting.intensity import Intensity
from simstudy.scenarios.counting.process import CountingProcess, Features
from simstudy.scenarios.counting.steps import Redrawn
from simstudy.scenarios.covariates import Normal

FORMULA = " + ".join(f"x{j}" for j in range(1, 11))
ALPHA = 0.5


def rows() -> Iterator[Row]:
    for size in (1_000, 100_000, 1_000_000):
        yield from fits(size)
    # Nearer to saturation than this, glmnet takes minutes on the wide data and then gives up.
    for n, p, ratio in ((5_000, 200, 0.001), (300, 5_000, 0.05)):
        yield from paths(n, p, ratio)
    for size in (2_000, 100_000):
        yield from tools(size)
    yield from simulators()
    yield from commands()


def start_stop(size: int) -> pd.DataFrame:
    """Rows with untied times, about three per subject, and 10 covariates of which one steps."""
    process = CountingProcess(
        Intensity({"intercept": -1.8, "x10": 0.4}),
        features=Features(9, active=5, effect=0.3, correlation=0.3),
        steps={"x10": Redrawn(Normal(), 0.6)},
        censoring=Censoring(closing=13),
    )
    table = process.tables(size // 2, np.random.default_rng(1))["start_stop"]
    # R refuses rows so short that its merging of near-equal times would empty them.
    table = table[table["stop"] - table["start"] > 1e-4].drop(columns="cumulative_intensity")
    return table.head(size).reset_index(drop=True)


def in_r(script: str, data: pd.DataFrame, *arguments: object) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder) / "data.csv", index=False)
        return run_r(script, file, *arguments)


def fits(size: int) -> Iterator[Row]:
    data, label = start_stop(size), f"{size:,} rows x 10"
    seconds = median_time(lambda: est.fit_cox(FORMULA, data).coefficients)
    beta = est.fit_cox(FORMULA, data).coefficients["estimate"]
    whole = median_time(lambda: _all_of_coxph(data))
    note = f"{whole * 1e3:.3g} ms with the residuals and concordance that coxph always computes"
    if (timed := in_r("cox.R", data)) is None:
        yield Row("fit_cox", label, seconds, note=note)
    else:
        peer = timed["peers"]["coxph"]
        np.testing.assert_allclose(beta[list(peer["coef"])], list(peer["coef"].values()), atol=1e-4)
        target = 10 if size >= 100_000 else 2
        yield Row("fit_cox", label, seconds, "R coxph", peer["median_seconds"], target, note)
    try:
        rust = import_module("survival")
    except ImportError:
        return
    peer_seconds = median_time(lambda: rust.coxph(f"Surv(start, stop, event) ~ {FORMULA}", data))
    yield Row("fit_cox", label, seconds, "survival (Rust)", peer_seconds, 2)


def _all_of_coxph(data: pd.DataFrame) -> object:
    fit = est.fit_cox(FORMULA, data)
    return fit.coefficients, fit.residuals("martingale"), fit.concordance


def wide(n: int, p: int) -> tuple[str, pd.DataFrame]:
    """Right-censored data with p standardised, correlated covariates, of which 10 matter."""
    features = Features(p, active=10, effect=0.4, correlation=0.5)
    process = CountingProcess(Intensity({"intercept": -2}), features=features)
    table = process.tables(n, np.random.default_rng(1))["start_stop"]
    x = table[list(features.coefficients)]
    data = pd.concat([table[["stop", "event"]], (x - x.mean()) / x.std(ddof=0)], axis=1)
    return " + ".join(x), data.copy()


def violation(data: pd.DataFrame, lambdas: Floats, path: Floats) -> float:
    """The largest departure from the optimality conditions along a path."""
    x, worst = data.filter(regex="^x").to_numpy(), 0.0
    for strength, beta in zip(lambdas, path, strict=True):
        null = est.fit_cox("1", data[["stop", "event"]].assign(known=x @ beta), offset="known")
        slope = null.residuals().to_numpy() @ x / len(x) - strength * (1 - ALPHA) * beta
        gaps = np.abs(slope - strength * ALPHA * np.sign(beta)) - strength * ALPHA * (beta == 0)
        worst = max(worst, gaps.max())
    return worst


def paths(n: int, p: int, ratio: float) -> Iterator[Row]:
    formula, data = wide(n, p)
    fit = partial(est.elastic_net_cox, formula, data, alpha=ALPHA, lambda_ratio=ratio)
    lambdas, label = fit().summary.index.to_numpy(), f"{n:,} x {p:,}, 100 penalties"
    yield Row("elastic_net_cox", label, median_time(fit), note="default tolerance, 1e-8")
    yield Row("elastic_net_cox, 10 folds", label, median_time(lambda: fit(folds=10)))
    for threshold in (1e-7, 1e-10):  # glmnet's default, and a tight one
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(file := Path(folder) / "lambdas.txt", lambdas)
            peer = in_r("glmnet.R", data, file, ALPHA, threshold)
        if peer is None:
            return
        solved = lambdas[: len(peer["beta"])]
        label = f"{n:,} x {p:,}, {solved.size} penalties"
        theirs = violation(data, solved, np.array(peer["beta"]))
        matched = partial(fit, lambdas=solved, tolerance=min(theirs, 1e-2))
        ours = violation(data, solved, matched().coefficients.to_numpy())
        note = f"optimality violated by {ours:.1e}, and by {theirs:.1e} in glmnet"
        name = f"glmnet, thresh {threshold:g}"
        yield Row("elastic_net_cox", label, median_time(matched), name, peer["seconds"], 2, note)


def tools(size: int) -> Iterator[Row]:
    data = start_stop(size)
    fit = est.fit_cox(FORMULA, data)
    visits = data[["id", "start", "x1"]].rename(columns={"start": "time"})
    last = data.drop_duplicates("id", keep="last")
    subjects = last[["id", "stop", "event"]].rename(columns={"stop": "time"})
    switched = subjects.assign(wait=last["start"])
    path = data[data["id"] == data["id"].mode()[0]]
    jobs: dict[str, tuple[str, Callable[[], object]]] = {
        "fit_cox, cluster": (
            "robust",
            lambda: est.fit_cox(FORMULA, data, cluster="id").coefficients,
        ),
        "fit_cox, pspline": ("pspline", lambda: est.fit_cox("pspline(x1) + x2 + x3", data).df),
        "concordance": ("concordance", lambda: replace(fit).concordance),
        "residuals, score": ("score", lambda: fit.residuals("score")),
        "residuals, scaled Schoenfeld": ("schoenfeld", lambda: fit.residuals("scaled_schoenfeld")),
        "test_proportional_hazards": ("zph", fit.test_proportional_hazards),
        "functional_form": ("lowess", lambda: fit.functional_form("x1")),
        "term_curve": ("", lambda: fit.term_curve("x1")),
        "predict_survival, 10 profiles": (
            "predict",
            lambda: replace(fit).model.predict_survival(data[:10]),
        ),
        "predict_path": ("", lambda: fit.model.predict_path(path)),
        "predict_risk": ("", lambda: fit.model.predict_risk(data, 5)),
        "kaplan_meier": ("km", lambda: est.kaplan_meier(data)),
        "nelson_aalen": ("km", lambda: est.nelson_aalen(data)),
        "mean_event_count": ("mean_count", lambda: est.mean_event_count(data)),
        "fit_piecewise_cox": ("", lambda: est.fit_piecewise_cox(FORMULA, data)),
        "stepwise_cox": ("stepwise", lambda: est.stepwise_cox(FORMULA, data)),
        "check_start_stop": ("", lambda: est.check_start_stop(data)),
        "split_follow_up": ("split", lambda: est.split_follow_up(data, [1, 2, 4, 6])),
        "start_stop_from_visits": ("tmerge", lambda: est.start_stop_from_visits(subjects, visits)),
        "start_stop_from_wide": ("", lambda: est.start_stop_from_wide(switched, {"on": "wait"})),
    }
    if size <= 10_000:
        jobs["fit_time_varying_cox"] = (
            "timecox",
            lambda: est.fit_time_varying_cox("x1 + x2", last, start=None),
        )
    peers = in_r("cox_tools.R", data, *{key for key, _ in jobs.values() if key}) or {}
    for name, (key, job) in jobs.items():
        peer = ("R timereg" if key == "timecox" else "R", peers[key], 2) if key in peers else ()
        yield Row(name, f"{size:,} rows", median_time(job, budget=0.3), *peer)


def million_players(n: int = 1_000_000) -> None:
    """Simulate the monetization scenario with 10 covariates, and fit it with robust errors."""
    scenario = load_study("recurrent_events").experiment.scenario  # type: ignore[attr-defined]
    scenario = replace(scenario, features=Features(6, active=3, effect=0.2))
    tables = scenario.tables(n, np.random.default_rng(1))
    fit = est.fit_cox(" + ".join(scenario.coefficients), tables["start_stop"], cluster="id")
    errors = fit.coefficients["estimate"] - pd.Series(scenario.coefficients)
    assert (errors.abs() < 4 * fit.coefficients["se"]).all()


def simulators() -> Iterator[Row]:
    for study, name in (("immortal_time", "transplant"), ("recurrent_events", "monetization")):
        scenario = load_study(study).experiment.scenario  # type: ignore[attr-defined]
        for n in (1_000, 100_000):
            job = partial(scenario.tables, n, np.random.default_rng(1))
            yield Row(f"simulate {name}", f"n = {n:,}", median_time(job))
    code = "from benchmarks.cox import million_players; million_players()"
    seconds, peak = measure_process(sys.executable, "-c", code)
    note = f"peak {peak:.2f} GB, against a limit of 4"
    yield Row(
        "simulate and fit, robust", "1,000,000 players x 10", seconds, note=note, met=peak < 4
    )


def commands() -> Iterator[Row]:
    heart = ("data=example:heart", "formula=age + surgery + transplant")
    yield Row("simstudy fit model=cox", "170 rows", command_time("fit", "model=cox", *heart))
    with tempfile.TemporaryDirectory() as folder:
        start_stop(100_000).to_csv(file := Path(folder) / "data.csv", index=False)
        seconds = command_time("fit", "model=cox", f"data={file}", f"formula={FORMULA}")
    yield Row("simstudy fit model=cox", "100,000 rows x 10", seconds)
