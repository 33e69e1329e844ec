"""Run the accuracy studies in full, and check that each shows what it should.

    python -m benchmarks.checks.accuracy_studies [CHECK ...] [key=value ...]

Each key=value, such as n_jobs=1, goes to every run; out=DIR keeps the runs. Seeds are the
defaults, and a rate may be 3.5 Monte Carlo SEs from its nominal value.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from simstudy import load_study, simulate_cohort
from simstudy.experiments.accuracy.experiment import window_shares

ALLOWED = 3.5
Run = Callable[..., pd.DataFrame]
Findings = Iterator[tuple[str, bool | None]]
"""What was seen, and whether it is as it should be; None where it is only reported."""


def rate(label: str, rows: pd.DataFrame, nominal: float) -> tuple[str, bool]:
    limit = ALLOWED * np.sqrt(nominal * (1 - nominal) / rows["replicates"])
    return f"{label}: {span(rows)}", bool(
        len(rows) and ((rows.value - nominal).abs() <= limit).all()
    )


def span(rows: pd.DataFrame) -> str:
    return f"{100 * rows.value.min():.1f} to {100 * rows.value.max():.1f}%"


def bands(rows: pd.DataFrame) -> Findings:
    rows = rows[~(rows.note.astype(str).str.contains("degenerate") & (rows.value == 1))]
    for method, own in rows.query("measure == 'band_coverage'").groupby("method", sort=False):
        text, met = rate(f"{method} band coverage", own, 0.95)
        yield text, met if method == "adjusted" else None


def bias(rows: pd.DataFrame) -> tuple[str, float]:
    """The largest bias, and the largest in Monte Carlo SEs."""
    rows = rows.query("measure == 'bias' and mcse > 0")
    worst = float((rows.value / rows.mcse).abs().max())
    return f"largest bias {rows.value.abs().max():.4f}, up to {worst:.1f} Monte Carlo SEs", worst


def overview(rows: pd.DataFrame) -> Findings:
    for metric, own in rows.query("method == 'adjusted'").groupby("metric", sort=False):
        coverage = own.query("measure == 'coverage' and note.isna()")
        covers = f"; pointwise coverage {span(coverage)}" if len(coverage) else ""
        yield f"adjusted {metric}: {bias(own)[0]}{covers}", None
    yield from bands(rows)


def r2_curve(run: Run) -> Findings:
    rows = run("study=r2_curve")
    yield from overview(rows)
    truth, biases = (rows[rows.measure == name].mcse.to_numpy() for name in ("truth", "bias"))
    share = (truth[biases > 0] / np.sqrt(biases**2 - truth**2)[biases > 0]).max()
    yield f"largest SE of a true value: {truth.max():.1e}", truth.max() <= 1e-4
    yield f"as a share of the bias's Monte Carlo SE: {share:.2f}", share < 1 / 3


def n_300(run: Run) -> Findings:
    rows = run("study=r2_curve", "n=300", "replicates=4000").query("measure == 'band_coverage'")
    for row in rows.itertuples():
        met = 0.935 <= row.value <= 0.975 if row.method == "adjusted" else None
        yield f"{row.method} {row.metric} {row.model}: {100 * row.value:.1f}%", met


def model_comparison(run: Run) -> Findings:
    rows = run("study=model_comparison")
    yield from bands(rows)
    for (method, measure), own in rows[rows.measure.str.contains("rejection")].groupby(
        ["method", "measure"]
    ):
        null = own.model == "noisy_b - noisy_a"
        text, met = rate(f"{method} size ({measure})", own[null], 0.05)
        yield text, met if method == "adjusted" else None
        yield f"{method} power ({measure}): {span(own[~null])}", None


def miscalibration(run: Run) -> Findings:
    rows = run("study=miscalibration")
    yield from overview(rows)
    truth = rows.query("measure == 'truth' and model == 'shifted - true_risk'")
    change = truth.groupby("metric").value.agg(["min", "max"])
    yield "a shift leaves AUC alone", change.loc["auc"].abs().max() < 1e-9
    yield f"and lowers R2 by at least {-change.loc['r2', 'max']:.3f}", change.loc["r2", "max"] < 0


def at_risk_population(run: Run) -> Findings:
    rows = run("study=at_risk_population")
    yield from overview(rows)
    for metric in ("pe", "r2"):
        means = rows[(rows.measure == "mean") & (rows.metric == metric)].value.to_numpy()
        yield f"mean {metric} goes from {means[0]:.3f} to {means[-1]:.3f}", means[-1] < means[0]


def censoring(run: Run) -> Findings:
    right = {
        "covariate_dropout": {"cox", "cox_marker", "true_weights"}
        | {"dr_both_right", "dr_censoring_right", "dr_outcome_right"},
        "marker_dropout": {"true_weights"},
    }
    for (scenario, method), own in run("study=censoring").groupby(["scenario", "method"]):
        yield from weights_work(f"{scenario}, {method}", own, method in right[scenario])


def landmark_marker(run: Run) -> Findings:
    """Dropout follows the marker up to the landmark only, so a Cox model in it is right."""
    frozen = ("scenario=marker_dropout", "scenario.censoring.marker_until=2", "landmarks=[2]")
    rows = run("study=censoring", *frozen, "methods=[km,cox_marker]")
    for method, own in rows.groupby("method"):
        yield from weights_work(str(method), own, method == "cox_marker")


def stratified(run: Run) -> Findings:
    """Dropout follows cv alone, so weights within its levels are right."""
    by_cv = ("scenario.censoring.effects.age=0", "scenario.censoring.rate=0.07")
    rows = run("study=censoring", "scenario=covariate_dropout", *by_cv, "methods=[km,stratified]")
    for method, own in rows.groupby("method"):
        yield from weights_work(str(method), own, method == "stratified")


def weights_work(label: str, rows: pd.DataFrame, expected: bool) -> Findings:
    # R2 is left out of the test of bias, since it has one of order 1 / n under any weights.
    text, worst = bias(rows.query("metric != 'r2'"))
    yield f"{label}: {text}", worst < ALLOWED if expected else worst > ALLOWED
    text, met = rate(f"{label}: coverage", rows.query("measure == 'coverage'"), 0.95)
    yield text, met if expected else None


def calibration(run: Run) -> Findings:
    rows = run("study=calibration")
    yield from overview(rows)
    tests = rows.query("measure == 'curve_rejection_rate'")
    yield rate("size of the whole-curve tests", tests.query("model == 'true_risk'"), 0.05)


def multiple_models(run: Run) -> Findings:
    rows = run("study=multiple_models").query("measure == 'curve_rejection_rate'")
    yield rate("family-wise error", rows.query("method == 'familywise'"), 0.05)
    yield rate("error of each pair alone", rows.query("method == 'pairwise'"), 0.05)


def summaries(run: Run) -> Findings:
    rows = run("study=summaries")
    rows = rows[rows.metric.str.match("mean_|ibs")]
    yield from overview(rows)
    yield rate("coverage", rows.query("measure == 'coverage' and note.isna()"), 0.95)


def small_sample(run: Run) -> Findings:
    yield from coverage_map(run("study=small_sample", "methods=[wald,adjusted]"))


def multipliers(run: Run) -> Findings:
    """The multipliers' cost grows with n, and they can only matter where n is small."""
    chosen = ("sweep.n=[200,500]", "methods=[wald,poisson,rademacher]")
    yield from coverage_map(run("study=small_sample", *chosen))


def coverage_map(rows: pd.DataFrame) -> Findings:
    keys = ["scenario.hazard.coefficients.intercept", "scenario.censoring.rate", "n"]
    for values, own in rows.query("measure == 'band_coverage'").groupby(keys):
        cell = [f"{key}={value:g}" for key, value in zip(keys, values, strict=True)]
        experiment = load_study("small_sample", *cell).experiment
        cohort = simulate_cohort(experiment.scenario, 100_000, 1, visits_until=0)
        events = experiment.n * window_shares(cohort, experiment.estimands)["n_events"].min()
        label = "intercept {:g}, dropout {:g}, n = {:g}".format(*values)
        spans = (f"{name} {span(part)}" for name, part in own.groupby("method", sort=False))
        yield f"{label}, fewest events {events:.0f}: {'; '.join(spans)}", None


def plain(name: str) -> Callable[[Run], Findings]:
    return lambda run: overview(run(f"study={name}"))


CHECKS = {
    check.__name__: check
    for check in [
        *[r2_curve, n_300, model_comparison, miscalibration, at_risk_population, censoring],
        *[landmark_marker, stratified, calibration, multiple_models, summaries],
        *[small_sample, multipliers],
    ]
} | {name: plain(name) for name in ("competing_risks", "net_benefit", "subgroups")}


def runner(out: Path, settings: list[str]) -> Run:
    def run(*overrides: str) -> pd.DataFrame:
        command = ["run", *overrides, *settings, "report=false", f"out={out}"]
        subprocess.run(
            [sys.executable, "-m", "simstudy", *command], check=True, stdout=subprocess.DEVNULL
        )
        return pd.read_csv(out / "summary.csv")

    return run


def main(arguments: list[str], checks: dict[str, Callable[[Run], Findings]]) -> int:
    names = [name for name in arguments if "=" not in name] or list(checks)
    if unknown := set(names) - set(checks):
        sys.exit(f"Unknown: {', '.join(unknown)}. The checks are {', '.join(checks)}.")
    settings = dict(text.split("=", 1) for text in arguments if "=" in text)
    misses = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(settings.pop("out", scratch))
        for name in names:
            print(name, flush=True)
            run = runner(folder / name, [f"{key}={value}" for key, value in settings.items()])
            for text, met in checks[name](run):
                misses += met is not None and not met
                print(f"  {'' if met is None else 'ok' if met else 'MISS':4} {text}", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], CHECKS))
