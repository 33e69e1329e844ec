"""Summaries of curves: means over landmarks, integrals over horizons, families of comparisons."""

from collections import defaultdict

import numpy as np

from estimators.accuracy.estimates import Estimates, Key
from estimators.accuracy.scores import Axis, Columns, score_columns
from estimators.errors import InputError
from estimators.inference.curves import NO_ROW, Curves
from estimators.inference.intervals import Options, infer, infer_family


def average_columns(
    estimates: Estimates, keys: dict[Key, int], options: Options, rng: np.random.Generator
) -> Columns:
    """The plain mean of each curve over the landmarks."""
    points = estimates.cohort.landmarks.size
    curves = estimates.curves.combine(np.full(points, 1 / points))
    notes = np.where(np.isnan(curves.estimate), "missing at some landmarks", "").astype(object)
    uncounted = np.array([np.nan])
    axis = Axis(uncounted, uncounted, {key.horizon: [np.nan] for key in keys})
    means = {key._replace(metric=f"mean_{key.metric}"): curve for key, curve in keys.items()}
    return score_columns(means, curves, infer(curves, options, rng), notes, axis)


def integrated_columns(
    estimates: Estimates, axis: Axis, options: Options, rng: np.random.Generator
) -> Columns:
    """The integrated Brier score: PE averaged over horizons by the trapezoid rule.

    The integral starts at horizon 0, where nobody has had the event and PE is 0.
    """
    horizons = np.sort(estimates.cohort.horizons)
    if horizons.size < 2 or "pe" not in estimates.metrics:
        raise InputError("The integrated Brier score needs the metric pe at two or more horizons.")
    last = float(horizons[-1])
    widths = np.diff(horizons, prepend=0, append=last)
    weights = (widths[:-1] + widths[1:]) / (2 * last)

    source = estimates.curves
    ends = [key for key in estimates.keys if key.metric in ("pe0", "pe") and key.horizon == last]
    parts = np.array([[estimates.keys[key._replace(horizon=t)] for t in horizons] for key in ends])
    plain = parts[source.rows[parts[:, -1], 1] == NO_ROW]
    influence = np.zeros((len(plain), *source.influence.shape[1:]))
    new_rows = np.full(len(source.influence) + 1, NO_ROW)
    for row, part in enumerate(plain):
        new_rows[source.rows[part[-1], 0]] = row
        for weight, curve in zip(weights, part, strict=True):
            influence[row] += weight * source.influence_of(curve)
    curves = Curves(
        estimate=(source.estimate[parts] * weights[:, None]).sum(axis=1),
        influence=influence,
        rows=new_rows[source.rows[parts[:, -1]]],
        first=source.first,
        bounds=source.bounds[parts[:, -1]],
        null=source.null[parts[:, -1]],
    )
    keys = {key._replace(metric="ibs"): curve for curve, key in enumerate(ends)}
    notes = np.where(np.isnan(curves.estimate), "missing at some horizons", "").astype(object)
    return score_columns(keys, curves, infer(curves, options, rng), notes, axis)


def family_columns(
    estimates: Estimates, keys: dict[Key, int], options: Options, rng: np.random.Generator
) -> Columns:
    """Limits and p-values of the differences in `keys`, joint within a metric and horizon."""
    families = defaultdict(list)
    for key, curve in keys.items():
        families[key.metric, key.horizon].append(curve)
    results = np.full((3, *estimates.curves.estimate.shape), np.nan)
    for members in families.values():
        results[:, members] = infer_family(estimates.curves, members, options, rng)
    lower, upper, p_value = results[:, list(keys.values())].reshape(3, -1)
    return {"family_lower": lower, "family_upper": upper, "family_p_value": p_value}
