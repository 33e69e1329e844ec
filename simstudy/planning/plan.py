"""Find a sample size from the influence-function variance, then correct it by simulation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from estimators.accuracy.cohort import MARGINAL
from estimators.accuracy.metrics import choose_metrics
from estimators.arrays import Floats
from estimators.errors import InputError, listing, suggestion
from estimators.inference.maxima import symmetric_root
from simstudy.experiments.accuracy.data import AccuracyData
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.experiment import AccuracyExperiment, window_shares
from simstudy.experiments.accuracy.methods import Scores
from simstudy.experiments.accuracy.predictors import Predictor, Predictors, named_predictors
from simstudy.experiments.accuracy.truth import true_accuracy
from simstudy.planning.result import Plan
from simstudy.planning.targets import Check, Power, Theory, Width
from simstudy.report.terminal import print_note
from simstudy.run import run_study
from simstudy.runner.streams import stream
from simstudy.scenarios.cohort import Scenario

PILOT_SUBJECTS = 200_000
MAX_SIZE = 1_000_000
MAX_SIMULATED = 100_000_000
"""Subjects times replicates in one round."""
FEWEST_EVENTS = 15
"""Expected in the poorest window. Below this the limits themselves are not to be trusted."""
MOST_INCOMPLETE = 0.01
"""The share of cohorts that may lack a result at some landmark."""
MOST_ROUNDS = 7
CLOSE_ENOUGH = 0.88
"""A size that meets the target is accepted unless one this much smaller should meet it too."""


def plan(
    scenario: Scenario,
    *,
    landmarks: Sequence[float],
    horizon: float,
    width: float | None = None,
    power: float | None = None,
    predictors: Predictors = ("baseline", "true_risk"),
    metric: str = "r2",
    model: str | None = None,
    simultaneous: bool = True,
    assurance: float | None = None,
    method: Scores = Scores(),  # noqa: B008  (frozen)
    replicates: int | None = None,
    seed: int = 1,
    n_jobs: int = 1,
    progress: bool = True,
) -> Plan:
    """The number of subjects at which a validation is precise, or powerful, enough.

    Parameters
    ----------
    width, power
        The target, one of the two: the largest width of the band, or the power to find a
        difference between two models.
    metric, model
        The curve. ``model`` is a predictor, or a difference ``"later - earlier"``. The default
        is the last predictor for a width, and the last minus the first for power.
    simultaneous
        True for the band and the whole-curve test; False for each landmark's interval and test.
    assurance
        The probability with which the width is to be met. By default it is met on average.
    method
        How the validation will be analysed: its interval, level and censoring weights.
    replicates
        Cohorts in each confirming simulation; by default 300 for a mean width, else 1,000.
        0 gives the formula's size, unconfirmed.
    progress
        Show each step, and the progress of its simulation.
    """
    target = _target(width, power, simultaneous, assurance)
    replicates = target.replicates if replicates is None else replicates
    if replicates != 0 and replicates < 50:
        raise InputError("replicates must be 50 or more, or 0 to skip the simulation.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    model, used = _curve(metric, model, named_predictors(predictors), target)
    estimands = _estimands(tuple(landmarks), horizon, metric)
    experiment = AccuracyExperiment(scenario, PILOT_SUBJECTS, used, estimands)
    theory, table = _theory(experiment, method, metric, model, seed)

    tell = print_note if progress else lambda text: None
    formula, binding = target.size(theory)
    floor = math.ceil(FEWEST_EVENTS / table["n_events"].min())
    n = max(math.ceil(formula), floor)
    _check_size(n, replicates, table["landmark"].iloc[binding])
    tell(f"The influence-function variance gives n = {math.ceil(formula):,}.")

    rounds: list[dict[str, Any]] = []
    passed: dict[int, Check] = {}
    curve = _Curve(method, metric, model, target.columns, tuple(table["landmark"]))
    for number in range(MOST_ROUNDS if replicates else 0):
        cohorts = _Cohorts(replace(experiment, n=n), table[["landmark", "truth"]])
        results = _simulate(cohorts, curve, replicates, seed * 1000 + number + 1, n_jobs, progress)
        check, incomplete = _judge(target, theory, results)
        met = check.factor <= 1
        rounds.append(
            {
                "n": n,
                "achieved": check.achieved,
                "mcse": check.mcse,
                "replicates": replicates,
                "incomplete": incomplete,
                "met": met,
            }
        )
        tell(f"Simulated n = {n:,}: {target.measure} {check.achieved:.4g}.")
        if met:
            passed[n] = check
            if check.factor >= CLOSE_ENOUGH or n == floor:
                break
        n = max(math.ceil(n * np.clip(check.factor * target.headroom, 0.4, 4)), floor)
        if n >= min(passed, default=math.inf):
            break
        _check_size(n, replicates, table["landmark"].iloc[binding])

    n = min(passed, default=n)
    table = table.assign(
        n_at_risk=n * table["n_at_risk"],
        n_events=n * table["n_events"],
        se=theory.sd / math.sqrt(n),
        n_needed=np.ceil(target.sizes(theory)),
    )
    if passed:
        simulated = passed[n].by_landmark
        table["width" if isinstance(target, Width) else "pointwise_power"] = simulated
        if isinstance(target, Width):
            binding = int(simulated.argmax())
    return Plan(
        n=n,
        formula_n=math.ceil(formula),
        binding_landmark=float(table["landmark"].iloc[binding]),
        confirmed=bool(passed),
        metric=metric,
        model=model,
        horizon=horizon,
        target=target,
        theory=theory,
        landmarks=table,
        rounds=pd.DataFrame(rounds),
        note=f"Raised to give {FEWEST_EVENTS} expected events in every window." * (n == floor),
    )


def _target(
    width: float | None, power: float | None, simultaneous: bool, assurance: float | None
) -> Width | Power:
    if width is not None and power is None:
        return Width(width, simultaneous, assurance)
    if power is None or width is not None:
        raise InputError("Give one target: a width, as in width=0.15, or a power, as in power=0.8.")
    if assurance is not None:
        raise InputError("assurance goes with a width, not with power.")
    return Power(power, simultaneous)


def _estimands(landmarks: tuple[float, ...], horizon: float, metric: str) -> Estimands:
    if metric.startswith("net_benefit_"):
        try:
            threshold = float(metric.removeprefix("net_benefit_"))
        except ValueError:
            raise InputError("Name a net benefit by its threshold: net_benefit_0.2.") from None
        return Estimands(landmarks, horizon, metrics=(), thresholds=(threshold,))
    return Estimands(landmarks, horizon, metrics=(metric,))


def _curve(
    metric: str, model: str | None, predictors: dict[str, Predictor], target: Width | Power
) -> tuple[str, dict[str, Predictor]]:
    """The curve's model as the scores table names it, and the predictors that it needs."""
    estimands = _estimands((0,), 1, metric)
    chosen = choose_metrics(estimands.metrics, estimands.thresholds)
    if metric not in chosen:
        raise InputError(f"Unknown metric '{metric}'. {suggestion(metric, chosen)}")
    kind, names = chosen[metric], list(predictors)
    if not kind.has_se:
        raise InputError(f"{metric} has no interval, so no size can be planned for it.")
    if model is not None and not (kind.marginal and model == MARGINAL):
        parts = [part.strip() for part in model.split(" - ")]
    else:
        parts = [names[-1], names[0]] if isinstance(target, Power) else names[-1:]
    for part in parts:
        if part not in predictors:
            raise InputError(f"model: '{part}' is not a predictor. {suggestion(part, names)}")
    if len(parts) > 1 or isinstance(target, Power):
        if len(parts) != 2 or parts[0] == parts[1]:
            raise InputError('A difference needs two predictors: "model=true_risk - baseline".')
        if not kind.compared:
            raise InputError(f"Models are compared in pe, r2, auc or net benefit, not {metric}.")
    label = MARGINAL if kind.marginal else " - ".join(parts)
    return label, {name: predictors[name] for name in reversed(parts)}


def _theory(
    experiment: AccuracyExperiment, method: Scores, metric: str, model: str, seed: int
) -> tuple[Theory, pd.DataFrame]:
    """The variance from one very large cohort, at the landmarks where the curve can vary."""
    curves = true_accuracy(
        experiment.scenario,
        experiment.predictors,
        experiment.estimands,
        rng=stream(seed, 0, "truth"),
    ).curves
    pilot = experiment.draw(stream(seed, 0, "pilot"))
    table = window_shares(pilot.cohort, experiment.estimands)
    if len(lost := table[table["note"] != ""]):
        raise InputError(
            f"No size is enough at landmark {listing(f'{s:g}' for s in lost['landmark'])}: "
            f"{lost['note'].iloc[0]}. Use earlier landmarks or another horizon."
        )
    table = table[["landmark", "n_at_risk", "n_events"]].assign(
        truth=curves.loc[curves["model"] == model, "truth"].to_numpy()
    )
    result = method.score(pilot, stream(seed, 0, "pilot scores"))
    influence = result.influence(metric, model)
    covariance = influence.T @ influence / len(influence)
    sd = np.sqrt(np.diag(covariance))
    if np.isnan(sd).any():
        raise InputError(
            f"{metric} of {model} cannot be estimated even from {len(influence):,} subjects: "
            f"{next(filter(None, result.columns['note']), 'it is undefined')}."
        )
    varies = sd > 1e-9
    if not varies.any():
        raise InputError(f"{metric} of {model} is the same in every cohort, so any size will do.")
    correlation = covariance[np.ix_(varies, varies)] / np.outer(sd[varies], sd[varies])
    normals = stream(seed, 0, "errors").standard_normal((20_000, len(correlation)))
    table = table[varies].reset_index(drop=True)
    errors = normals @ symmetric_root(correlation)
    return Theory(table["truth"].to_numpy(), sd[varies], errors, method.level), table


def _check_size(n: int, replicates: int, landmark: float) -> None:
    if n > MAX_SIZE:
        raise InputError(
            f"The target needs more than {MAX_SIZE:,} subjects, because of landmark {landmark:g}. "
            "Relax it; for power, check that the two models differ."
        )
    if n * replicates > MAX_SIMULATED:
        raise InputError(
            f"The target needs about {n:,} subjects, too many to simulate {replicates:,} times. "
            f"Give replicates={MAX_SIMULATED // (2 * n)}, or replicates=0 for the formula alone."
        )


@dataclass(frozen=True, eq=False)
class _Cohorts:
    """The experiment's cohorts, for one curve whose truth is already known."""

    experiment: AccuracyExperiment
    truth: pd.DataFrame
    keys: list[str] = field(default_factory=lambda: ["landmark"])
    axis: str = "landmark"

    def prepare(self, rng: np.random.Generator) -> pd.DataFrame:
        return self.truth

    def draw(self, rng: np.random.Generator) -> AccuracyData:
        return self.experiment.draw(rng)


@dataclass(frozen=True)
class _Curve:
    """A method's results for one curve."""

    method: Scores
    metric: str
    model: str
    columns: tuple[str, ...]
    landmarks: tuple[float, ...]

    def __call__(self, data: AccuracyData, rng: np.random.Generator) -> dict[str, Any]:
        scores = self.method.score(data, rng).columns
        rows = (scores["metric"] == self.metric) & (scores["model"] == self.model)
        rows &= np.isin(scores["landmark"], self.landmarks)
        return {name: scores[name][rows] for name in ("landmark", "estimate", *self.columns)}


def _simulate(
    cohorts: _Cohorts, curve: _Curve, replicates: int, seed: int, n_jobs: int, progress: bool
) -> list[Floats]:
    """Replicates x landmarks for each of the curve's columns; NaN where a replicate failed."""
    run = run_study(
        cohorts,
        {"planned": curve},
        replicates=replicates,
        seed=seed,
        n_jobs=n_jobs,
        progress=progress,
    )
    table = run.replicates.reindex(columns=["replicate", "landmark", *curve.columns])
    every = pd.MultiIndex.from_product([range(1, replicates + 1), curve.landmarks])
    table = table.set_index(["replicate", "landmark"]).reindex(every)
    return [table[name].to_numpy(float).reshape(replicates, -1) for name in curve.columns]


def _judge(target: Width | Power, theory: Theory, results: list[Floats]) -> tuple[Check, float]:
    """The check, and the share of cohorts with a missing result, which must be small too."""
    complete = ~np.isnan(results[0]).any(axis=1)
    incomplete = float(1 - complete.mean())
    if isinstance(target, Power):  # a missing test counts as finding nothing
        check = target.check(theory, results)
    elif complete.sum() > 1:
        check = target.check(theory, [result[complete] for result in results])
    else:
        check = Check(math.nan, math.nan, 2.0, np.full(len(theory.sd), np.nan))
    if incomplete > MOST_INCOMPLETE:
        check = replace(check, factor=max(check.factor, 1.25))
    return check, incomplete
