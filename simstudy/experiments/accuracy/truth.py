"""True curves of any predictor, from scrambled Sobol points, with their own error."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from estimators.accuracy.metrics import ACCURACY
from estimators.errors import InputError, suggestion
from simstudy.experiments.accuracy.estimands import EVERYONE, Estimands, group_label
from simstudy.experiments.accuracy.predictors import (
    Predictor,
    PredictorData,
    Predictors,
    check_no_look_ahead,
    information_of,
    named_predictors,
    predict,
)
from simstudy.experiments.accuracy.window import Window, split, true_values
from simstudy.runner.streams import substream
from simstudy.scenarios.cohort import Scenario, Subjects
from simstudy.scenarios.draws import Draws, SobolDraws

SCRAMBLES = 8
FEWEST_POINTS = 2**12
MOST_POINTS = 2**18
"""In each scramble."""
MAX_GROUPS = 20
KEYS = ["group", "metric", "model", "landmark", "horizon"]

Table = dict[tuple[Any, ...], float]


@dataclass(frozen=True, eq=False, repr=False)
class TrueAccuracy:
    """True values, and the standard error that their numerical integration leaves.

    Attributes
    ----------
    curves
        The key columns, ``truth`` and ``truth_se``. When censoring depends on the subject, these
        describe those still observed at the landmark, which is what the estimators target.
    split
        PE as inseparability plus calibration, given each predictor's ``information``, and R2
        beside its three readings. Among all with T > s.
    target_gap
        When censoring depends on the subject: the values among all with T > s and among those
        still observed.
    points
        How many subjects were integrated over.
    """

    curves: pd.DataFrame
    split: pd.DataFrame
    target_gap: pd.DataFrame | None
    points: int

    def __repr__(self) -> str:
        return f"{self._title}\n{self._overview.to_string(float_format='{:.4f}'.format)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title}</p>{self._overview.to_html(float_format='{:.4f}'.format)}"

    @property
    def _title(self) -> str:
        largest = self.curves["truth_se"].max()
        return f"True values from {self.points:,} points; the largest error (SE) is {largest:.1e}"

    @property
    def _overview(self) -> pd.DataFrame:
        keys = [key for key in KEYS if key in self.curves]
        return self.curves.set_index(keys)["truth"].unstack("landmark")


def true_accuracy(
    scenario: Scenario,
    predictors: Predictors,
    estimands: Estimands,
    *,
    rng: np.random.Generator | int = 1,
    tolerance: float = 1e-4,
    wanted_se: Callable[[pd.DataFrame], pd.Series] | None = None,
) -> TrueAccuracy:
    """Integrate over a scenario's subjects, adding points until the error is small enough.

    Parameters
    ----------
    tolerance
        The largest standard error of a true PE, PE0, R2 or AUC. A miss gives a warning.
    wanted_se
        From the curves to a further target for each row's error, such as a share of its Monte
        Carlo SE. Missing values ask for nothing.
    """
    if not tolerance > 0:
        raise InputError(f"The tolerance of the true values must be positive, not {tolerance}.")
    named, rng = named_predictors(predictors), np.random.default_rng(rng)
    few = Draws(64, substream(rng, "look-ahead check"))
    subjects = scenario.subjects(few, estimands.times[-1] + estimands.horizons[-1])
    check_no_look_ahead(
        named, PredictorData(scenario, subjects, estimands.times, estimands.horizons[0], few)
    )
    points = FEWEST_POINTS
    while True:
        result = integrate(scenario, named, estimands, points, rng)
        curves = result.curves
        error = curves["truth_se"].where(curves["metric"].isin(ACCURACY))
        excess = error / tolerance
        if wanted_se is not None:
            excess = np.fmax(excess, curves["truth_se"] / wanted_se(curves).clip(lower=1e-7))
        if not excess.max() > 1 or points == MOST_POINTS:
            break
        # The error falls about as 1 / points at best, so fewer than this cannot be enough.
        points = min(points * 2 ** int(np.ceil(np.log2(excess.max()))), MOST_POINTS)
    if error.max() > tolerance:
        warnings.warn(
            f"With {result.points:,} points the true values still have an error of up to "
            f"{error.max():.1e}, above the tolerance {tolerance:g}. It is reported as truth_se.",
            stacklevel=2,
        )
    return result


def integrate(
    scenario: Scenario,
    predictors: Mapping[str, Predictor],
    estimands: Estimands,
    points: int,
    rng: np.random.Generator,
    scrambles: int = SCRAMBLES,
) -> TrueAccuracy:
    """The true values from a fixed number of points, a power of two, in each scramble."""
    draws = (SobolDraws(points, substream(rng, f"scramble {i}")) for i in range(scrambles))
    targets, everyone, splits = zip(
        *(_one_scramble(scenario, predictors, estimands, each) for each in draws), strict=True
    )
    curves = _pooled([table | _summaries(table, estimands) for table in targets], KEYS)
    gap = None
    if everyone[0]:
        gap = _pooled(list(everyone), KEYS).merge(curves, on=KEYS, suffixes=("_all", ""))
        gap = gap.rename(columns={"truth_all": "all_event_free", "truth": "still_observed"})
        gap = gap[[*KEYS[1:], "all_event_free", "still_observed"]]
        gap = gap.assign(gap=gap["still_observed"] - gap["all_event_free"])

    index = ["model", "information", "landmark", "horizon"]
    parts = _pooled(list(splits), [*index, "part"]).set_index([*index, "part"])
    # Not unstack(sort=False), which puts values under the wrong labels in pandas 2.2.
    order = {"index": parts.index.droplevel("part").unique(), "columns": parts.index.unique("part")}
    wide = parts["truth"].unstack().reindex(**order).rename_axis(columns=None)
    wide["largest_se"] = parts["truth_se"].groupby(index).max()
    curves = curves[[*estimands.keys, "truth", "truth_se"]]
    return TrueAccuracy(curves, wide.reset_index(), gap, points * scrambles)


def _pooled(tables: list[Table], keys: list[str]) -> pd.DataFrame:
    """The mean over independent scrambles, and its standard error, curve by curve."""
    rows = list(dict.fromkeys(key for table in tables for key in table))
    values = np.array([[table.get(row, np.nan) for row in rows] for table in tables])
    frame = pd.DataFrame(rows, columns=keys).assign(
        truth=values.mean(axis=0), truth_se=values.std(axis=0, ddof=1) / np.sqrt(len(tables))
    )
    curve = frame.groupby([key for key in keys if key != "landmark"], sort=False).ngroup()
    return frame.iloc[np.argsort(curve.to_numpy(), kind="stable")].reset_index(drop=True)


def _one_scramble(
    scenario: Scenario, predictors: Mapping[str, Predictor], estimands: Estimands, draws: Draws
) -> tuple[Table, Table, Table]:
    """The target values; those among all with T > s, if they differ; and the split of PE."""
    landmarks, asked = estimands.times, (estimands.metrics, estimands.thresholds)
    subjects = scenario.subjects(draws, landmarks[-1])
    alive = scenario.survival(subjects, landmarks).T.copy()
    observed = None
    if getattr(scenario, "informative_censoring", False):
        observed = scenario.uncensored(subjects, landmarks).T  # type: ignore[attr-defined]
    groups = _groups(subjects, estimands.subgroup)
    target: Table = {}
    everyone: Table = {}
    parts: Table = {}
    for horizon in estimands.horizons:
        data = PredictorData(scenario, subjects, landmarks, horizon, draws)
        predictions = {name: risk.T.copy() for name, risk in predict(predictors, data).items()}
        informations = {name: information_of(predictor) for name, predictor in predictors.items()}
        own = {kind: data.true_risk(kind).T.copy() for kind in {*informations.values(), "oracle"}}
        for k, landmark in enumerate(landmarks.tolist()):
            at_landmark = {name: risk[k] for name, risk in predictions.items()}
            window = Window(alive[k], own["oracle"][k], at_landmark).reweighted(np.ones(1))
            for name, kind in informations.items():
                for part, value in split(window, at_landmark[name], own[kind][k]).items():
                    parts[name, kind, landmark, horizon, part] = value
            if observed is not None:
                for key, value in true_values(window, *asked).items():
                    everyone[EVERYONE, *key, landmark, horizon] = value
                window = window.reweighted(observed[k])
            within = {label: window.reweighted(members) for label, members in groups.items()}
            for group, population in {EVERYONE: window, **within}.items():
                for key, value in true_values(population, *asked).items():
                    target[group, *key, landmark, horizon] = value
    return target, everyone, parts


def _groups(subjects: Subjects, name: str | None) -> dict[str, Any]:
    if name is None:
        return {}
    if name not in subjects.covariates:
        raise InputError(
            f"subgroup={name} is not a covariate. {suggestion(name, subjects.covariates)}"
        )
    levels = np.unique(subjects.covariates[name]).tolist()
    if len(levels) > MAX_GROUPS:
        raise InputError(f"subgroup={name} needs a covariate with at most {MAX_GROUPS} values.")
    return {group_label(level): subjects.covariates[name] == level for level in levels}


def _summaries(table: Table, estimands: Estimands) -> Table:
    """Means over the landmarks and integrals over the horizons, for the whole cohort."""
    over_landmarks, over_horizons = defaultdict(list), defaultdict(list)
    horizons = estimands.horizons
    for (group, metric, model, landmark, horizon), value in table.items():
        if group == EVERYONE and estimands.averages:
            over_landmarks[group, f"mean_{metric}", model, np.nan, horizon].append(value)
        if group == EVERYONE and estimands.integrated and metric in ("pe", "pe0"):
            over_horizons[group, "ibs", model, landmark, horizons[-1]].append(value)
    means = {key: float(np.mean(values)) for key, values in over_landmarks.items()}
    return means | {
        key: float(np.trapezoid([0, *values], [0, *horizons])) / horizons[-1]
        for key, values in over_horizons.items()
    }
