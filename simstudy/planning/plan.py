"""Find a sample size from the influence-function variance, then correct it by simulation."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from estimators.accuracy.cohort import MARGINAL
from estimators.accuracy.metrics import choose_metrics
from estimators.errors import InputError, listing, suggestion
from estimators.inference.maxima import symmetric_root
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.experiment import AccuracyExperiment, window_shares
from simstudy.experiments.accuracy.methods import Scores
from simstudy.experiments.accuracy.predictors import Predictor, Predictors, named_predictors
from simstudy.experiments.accuracy.truth import true_accuracy
from simstudy.planning.result import Plan
from simstudy.planning.search import MAX_SIZE, Curve, Search
from simstudy.planning.targets import Power, Theory, Width
from simstudy.report.terminal import print_note
from simstudy.runner.streams import stream
from simstudy.scenarios.cohort import Scenario

PILOT_SUBJECTS = 200_000
FEWEST_EVENTS = 20
"""Expected in the poorest window. Below this the limits themselves are not to be trusted."""


def plan(
    scenario: Scenario,
    *,
    landmarks: Sequence[float],
    horizon: float,
    width: float | None = None,
    power: float | None = None,
    predictors: Predictors = ("baseline", "true_risk"),
    metric: str = "r2",
    curve: str | None = None,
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
    metric, curve
        ``curve`` names a predictor, or a difference ``"later - earlier"``. The default is
        the last predictor for a width, and the last minus the first for power.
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
    model, used = _model(metric, curve, named_predictors(predictors), target)
    estimands = _estimands(tuple(landmarks), horizon, metric)
    experiment = AccuracyExperiment(scenario, PILOT_SUBJECTS, used, estimands)
    theory, table = _theory(experiment, method, metric, model, seed)

    formula, binding = target.size(theory)
    floor = math.ceil(FEWEST_EVENTS / table["n_events"].min())
    n = max(math.ceil(formula), floor)
    if n > MAX_SIZE:
        raise InputError(
            f"The target needs more than {MAX_SIZE:,} subjects, because of landmark "
            f"{table['landmark'][binding]:g}. Relax it; for power, check that the models differ."
        )
    if progress:
        print_note(f"The influence-function variance gives n = {math.ceil(formula):,}.")
    scorer = Curve(method, metric, model, target.columns, tuple(table["landmark"]))
    search = Search(experiment, scorer, target, theory, replicates, seed, n_jobs, progress)
    n, passed, rounds = search.run(n, floor)

    table = table.assign(
        n_at_risk=n * table["n_at_risk"],
        n_events=n * table["n_events"],
        se=theory.sd / math.sqrt(n),
        n_needed=np.ceil(target.sizes(theory)),
    )
    if passed is not None:
        simulated = passed.by_landmark
        table["width" if isinstance(target, Width) else "pointwise_power"] = simulated
        if isinstance(target, Width):
            binding = int(simulated.argmax())
    return Plan(
        n=n,
        formula_n=math.ceil(formula),
        binding_landmark=float(table["landmark"].iloc[binding]),
        confirmed=passed is not None,
        metric=metric,
        model=model,
        horizon=horizon,
        target=target,
        theory=theory,
        landmarks=table,
        rounds=rounds,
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


def _model(
    metric: str, curve: str | None, predictors: dict[str, Predictor], target: Width | Power
) -> tuple[str, dict[str, Predictor]]:
    """The curve's model as the scores table names it, and the predictors that it needs."""
    estimands = _estimands((0,), 1, metric)
    chosen = choose_metrics(estimands.metrics, estimands.thresholds)
    if metric not in chosen:
        raise InputError(f"Unknown metric '{metric}'. {suggestion(metric, chosen)}")
    kind, names = chosen[metric], list(predictors)
    if not kind.has_se:
        raise InputError(f"{metric} has no interval, so no size can be planned for it.")
    if curve is not None and not (kind.marginal and curve == MARGINAL):
        parts = [part.strip() for part in curve.split(" - ")]
    else:
        parts = [names[-1], names[0]] if isinstance(target, Power) else names[-1:]
    for part in parts:
        if part not in predictors:
            raise InputError(f"curve: '{part}' is not a predictor. {suggestion(part, names)}")
    if len(parts) > 1 or isinstance(target, Power):
        if len(parts) != 2 or parts[0] == parts[1]:
            raise InputError('A difference needs two predictors: "curve=true_risk - baseline".')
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
