"""The scores table: named curves with their intervals, bands, tests and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.accuracy.estimates import Key
from estimators.arrays import Floats
from estimators.inference.curves import NO_ROW, Curves
from estimators.inference.intervals import Inference, Options, infer, on_bound

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Axis:
    """The points of the curves, with the counts at each: horizon to one value per landmark."""

    landmarks: Floats
    n_at_risk: np.ndarray
    n_events: Mapping[float, Sequence[float]]


def infer_scores(
    keys: Mapping[Key, int], curves: Curves, options: Options, rng: np.random.Generator
) -> Inference:
    """As `infer`, but adjusted limits for PE0 are those of F, mapped through F (1 - F).

    The first-order variance of F (1 - F) itself vanishes at F = 1/2. Where the weights do not
    average exactly 1, the limits are widened to hold that factor of the estimate too.
    """
    inference = infer(curves, options, rng)
    for key, curve in keys.items():
        if key.metric != "pe0" or options.interval != "adjusted":
            continue
        risk = keys[key._replace(metric="event_risk")]
        inference.critical_value[curve] = inference.critical_value[risk]
        plain = curves.estimate[risk] * (1 - curves.estimate[risk])
        factor = curves.estimate[curve] / np.where(plain > 0, plain, np.nan)
        for lower, upper in [
            (inference.lower, inference.upper),
            (inference.band_lower, inference.band_upper),
        ]:
            low, high = lower[risk], upper[risk]
            nearest_half = np.clip(0.5, low, high)
            lower[curve] = np.minimum(low * (1 - low), high * (1 - high)) * np.minimum(factor, 1)
            upper[curve] = nearest_half * (1 - nearest_half) * np.maximum(factor, 1)
    return inference


def score_columns(
    keys: Mapping[Key, int], curves: Curves, inference: Inference, notes: np.ndarray, axis: Axis
) -> Columns:
    """One row for each point of each curve in `keys`."""
    shown = list(keys.values())
    points = axis.landmarks.size
    metrics, models, horizons = zip(*keys, strict=True)
    notes = notes.copy()
    notes[(curves.se == 0) & (curves.rows[:, 1:] != NO_ROW)] = "the models agree here; not tested"
    notes[on_bound(curves)] = "no interval: the estimate is at the end of its range"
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
