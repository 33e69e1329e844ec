"""The scores table: named curves with their intervals, bands, tests and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.accuracy.cohort import MARGINAL
from estimators.accuracy.estimates import FROM_EVENT_RISK, Estimates, Key
from estimators.arrays import Floats
from estimators.inference.curves import NO_ROW, Curves
from estimators.inference.intervals import Inference, Options, infer

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Axis:
    """The points of the curves, with the counts at each: horizon to one value per landmark."""

    landmarks: Floats
    n_at_risk: np.ndarray
    n_events: Mapping[float, Sequence[float]]


def infer_scores(estimates: Estimates, options: Options, rng: np.random.Generator) -> Inference:
    """As `infer`, but mending the adjusted limits of scores that are quadratic in F.

    Their first-order variance vanishes at the parabola's top, so the limits of F are mapped
    through the parabola instead.
    """
    inference = infer(estimates.curves, options, rng)
    values = estimates.curves.estimate
    for key, curve in estimates.keys.items():
        if key.metric not in FROM_EVENT_RISK or options.interval != "adjusted":
            continue
        risk = estimates.keys[Key("event_risk", MARGINAL, key.horizon)]
        flat = _flat_predictions(estimates, key, risk)
        for lower, upper in [
            (inference.lower, inference.upper),
            (inference.band_lower, inference.band_upper),
        ]:
            if key.metric == "pe0":
                limits = _null_error_limits(values[curve], values[risk], lower[risk], upper[risk])
                lower[curve], upper[curve] = limits
                inference.critical_value[curve] = inference.critical_value[risk]
            for k, constant in flat.items():
                risks = np.array([values[risk, k], lower[risk, k], upper[risk, k]])
                risks = np.clip(risks, 1e-12, 1 - 1e-12)
                losses = (risks - constant) ** 2 / (risks * (1 - risks))  # -R2 of that constant
                lower[curve, k] = min(lower[curve, k], values[curve, k] + losses[0] - losses.max())
    return inference


def _null_error_limits(
    error: Floats, risk: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """The range of F (1 - F), widened to hold the estimate's factor of the mean weight."""
    factor = error / np.where(error > 0, risk * (1 - risk), np.nan)
    nearest_half = np.clip(0.5, low, high)
    return (
        np.minimum(low * (1 - low), high * (1 - high)) * np.minimum(factor, 1),
        nearest_half * (1 - nearest_half) * np.maximum(factor, 1),
    )


def _flat_predictions(estimates: Estimates, key: Key, risk: int) -> dict[int, float]:
    """For a model's R2 curve: its mean risk at the landmarks where it is all but constant."""
    cohort, curves = estimates.cohort, estimates.curves
    if key.metric != "r2" or key.model not in cohort.risks:
        return {}
    risks = cohort.risks[key.model][:, cohort.horizons.tolist().index(key.horizon)]
    useless = curves.estimate[estimates.keys[key]] < curves.se[risk]  # spares most models the rest
    candidates = {k: risks[k, cohort.first[k] :] for k in np.flatnonzero(useless).tolist()}
    return {k: own.mean() for k, own in candidates.items() if own.std() < curves.se[risk, k] / 3}


def score_columns(
    keys: Mapping[Key, int], curves: Curves, inference: Inference, notes: np.ndarray, axis: Axis
) -> Columns:
    """One row for each point of each curve in `keys`."""
    shown = list(keys.values())
    points = axis.landmarks.size
    metrics, models, horizons = zip(*keys, strict=True)
    notes = notes.copy()
    notes[(curves.se == 0) & (curves.rows[:, 1:] != NO_ROW)] = "the models agree here; not tested"
    notes[curves.on_bound] = "no interval: the estimate is at the end of its range"
    notes[(notes == "") & (axis.n_at_risk == 1)] = "no interval: one subject is at risk"
    by_point = {
        "estimate": curves.estimate,
        "se": curves.se,
        "lower": inference.lower,
        "upper": inference.upper,
        "band_lower": inference.band_lower,
        "band_upper": inference.band_upper,
        "p_value": inference.p_value,
    }
    return {
        "metric": np.array(metrics, dtype=object).repeat(points),
        "model": np.array(models, dtype=object).repeat(points),
        "landmark": np.tile(axis.landmarks, len(shown)),
        "horizon": np.array(horizons).repeat(points),
        **{name: values.take(shown, axis=0).ravel() for name, values in by_point.items()},
        "curve_p_value": inference.curve_p_value.take(shown).repeat(points),
        "n_at_risk": np.tile(axis.n_at_risk, len(shown)),
        "n_events": np.array([axis.n_events[horizon] for horizon in horizons]).ravel(),
        "note": notes.take(shown, axis=0).ravel(),
    }
