"""Further views of scored predictions: ROC, decision and calibration curves, and subgroups.

Each takes the result of `dynamic_accuracy` and reuses its censoring weights. Windows without both
cases and controls have no rows here; the scores table says why.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri

from estimators.accuracy.calibration import log_odds
from estimators.accuracy.censoring import KaplanMeierCensoring, label_codes, product_limit_weights
from estimators.accuracy.discrimination import net_benefit
from estimators.accuracy.estimates import estimate_curves
from estimators.accuracy.metrics import Prediction, choose_metrics
from estimators.accuracy.result import Accuracy
from estimators.accuracy.window import Unestimable, Window
from estimators.arrays import Floats, Ints
from estimators.errors import InputError
from estimators.inference.estimate import Estimate

TREAT_ALL = "treat all"
MAX_GROUPS = 500

Table = Mapping[str, Any]


def roc_curves(result: Accuracy, *, points: int = 200) -> pd.DataFrame:
    """Sensitivity and specificity of the rule risk >= threshold.

    The thresholds are all the distinct risks, thinned evenly to at most `points`, and infinity.
    """

    def curve(prediction: Prediction) -> Table:
        window = prediction.window
        thresholds, level = np.unique(-prediction.risk, return_inverse=True)
        kept = np.unique(np.linspace(0, thresholds.size - 1, points).round().astype(int))

        def share_above(weights: Floats) -> Floats:
            above = np.cumsum(np.bincount(level, weights))
            return np.concatenate([[0], above[kept] / above[-1]])

        return {
            "threshold": np.concatenate([[np.inf], -thresholds[kept]]),
            "sensitivity": share_above(window.weights.values * window.subjects.case),
            "specificity": 1 - share_above(window.weights.values * ~window.subjects.case),
        }

    return _tabulate(result, curve, ["threshold", "sensitivity", "specificity"])


def decision_curves(result: Accuracy, thresholds: Iterable[float] | None = None) -> pd.DataFrame:
    """Net benefit by threshold, with pointwise Wald limits, for each model and for "treat all".

    Treating nobody has net benefit 0. The default thresholds are 0.02, 0.04, ..., 0.8.
    """
    cuts = np.arange(1, 41) / 50 if thresholds is None else np.array(list(thresholds))
    choose_metrics((), cuts)
    quantile = _normal_quantile(result)

    def curve(prediction: Prediction) -> Table:
        benefits = (net_benefit(prediction.window, prediction.risk, cut) for cut in cuts)
        estimate, se = np.array([(benefit.value, benefit.se) for benefit in benefits]).T
        limits = {"lower": estimate - quantile * se, "upper": estimate + quantile * se}
        return {"threshold": cuts, "net_benefit": estimate, "se": se, **limits}

    columns = ["threshold", "net_benefit", "se", "lower", "upper"]
    tables = [_tabulate(result, curve, columns)]
    first_model = next(iter(result.estimates.cohort.risks))
    for keys, prediction in result.estimates.predictions():
        if keys["model"] == first_model:
            everyone = replace(prediction, risk=np.ones_like(prediction.risk))
            tables.append(pd.DataFrame({**keys, "model": TREAT_ALL, **curve(everyone)}))
    return pd.concat(tables, ignore_index=True)


def calibration_curves(result: Accuracy, *, points: int = 50) -> pd.DataFrame:
    """The smooth curve of observed against predicted risk, with pointwise limits.

    It runs from the 1st to the 99th percentile of the risks.
    """
    quantile = _normal_quantile(result)

    def curve(prediction: Prediction) -> Table:
        fits = prediction.fits
        low, high = np.quantile(fits.risk, [0.01, 0.99])
        predicted = np.unique(np.linspace(low, high, points))
        design = fits.spline.design(log_odds(predicted))
        influence = np.array(
            [fits.curve.influence(prediction.window, e) for e in np.eye(len(design))]
        )
        se = np.sqrt(np.abs((design * (influence @ influence.T @ design)).sum(axis=0)))
        centre = fits.curve.coefficients @ design
        return {
            "predicted": predicted,
            "observed": expit(centre),
            "lower": expit(centre - quantile * se),
            "upper": expit(centre + quantile * se),
        }

    return _tabulate(result, curve, ["predicted", "observed", "lower", "upper"])


def calibration_groups(result: Accuracy, *, groups: int = 10) -> pd.DataFrame:
    """Observed against mean predicted risk in groups of about equal size, with logit limits.

    Equal risks share a group. Under plain Kaplan-Meier weights the observed risk is the group's
    own Kaplan-Meier or Aalen-Johansen estimate. Under other weights it is the group's weighted
    share of cases.
    """
    if not 1 <= groups <= MAX_GROUPS:
        raise InputError(f"groups must lie between 1 and {MAX_GROUPS}, not {groups}.")
    censoring = result.estimates.censoring
    refit = isinstance(censoring, KaplanMeierCensoring) and censoring.strata is None
    observe = _own_estimate if refit else _weighted_share
    quantile = _normal_quantile(result)

    def row(prediction: Prediction, members: Ints) -> tuple[object, ...]:
        cases = np.count_nonzero(prediction.window.subjects.case[members])
        counts = members.size, cases, prediction.risk[members].mean()
        try:
            observed = observe(prediction.window, members)
        except Unestimable as reason:
            return *counts, np.nan, np.nan, np.nan, np.nan, str(reason)
        share, se = observed.value, observed.se
        if not 1e-12 < share < 1 - 1e-12:
            return *counts, share, 0.0, np.nan, np.nan, "no interval: all outcomes are the same"
        limits = expit(logit(share) + np.array([-quantile, quantile]) * se / (share * (1 - share)))
        return *counts, share, se, *limits, ""

    columns = ["n_at_risk", "n_events", "predicted", "observed", "se", "lower", "upper", "note"]

    def table(prediction: Prediction) -> Table:
        cuts = np.quantile(prediction.risk, np.arange(1, groups) / groups)
        group = np.searchsorted(cuts, prediction.risk)
        used = np.flatnonzero(np.bincount(group))
        rows = [row(prediction, np.flatnonzero(group == index)) for index in used]
        values = dict(zip(columns, zip(*rows, strict=True), strict=True))
        return {"group": np.arange(1, used.size + 1), **values}

    return _tabulate(result, table, ["group", *columns])


def subgroup_accuracy(result: Accuracy, groups: ArrayLike) -> pd.DataFrame:
    """The scores table within each subgroup or centre, named in the column ``group``.

    `groups` has one label per subject. Censoring is estimated anew within each group.
    """
    whole = result.estimates
    codes, labels = label_codes(whole.cohort, groups, "The grouping column")
    if len(labels) > MAX_GROUPS:
        raise InputError(f"There are {len(labels):,} groups; the limit is {MAX_GROUPS}.")
    tables = []
    for code, label in enumerate(labels):
        part = estimate_curves(whole.cohort.subset(codes == code), whole.censoring, whole.metrics)
        tables.append(pd.DataFrame({"group": label, **replace(result, estimates=part).columns}))
    return pd.concat(tables, ignore_index=True)


def _own_estimate(window: Window, members: Ints) -> Estimate:
    subjects = window.subjects.subset(members)
    subjects.check_follow_up(" in this group")
    return Window(subjects, product_limit_weights(subjects)).event_risk


def _weighted_share(window: Window, members: Ints) -> Estimate:
    weights = np.zeros(window.subjects.size)
    weights[members] = window.weights.values[members]
    if not weights.any():
        raise Unestimable("everyone in this group is censored in the window")
    return window.total(weights * window.subjects.case) / window.total(weights)


def _normal_quantile(result: Accuracy) -> float:
    return float(ndtri((1 + result.options.level) / 2))


def _tabulate(
    result: Accuracy, compute: Callable[[Prediction], Table], columns: list[str]
) -> pd.DataFrame:
    tables = []
    for keys, prediction in result.estimates.predictions():
        with suppress(Unestimable):
            tables.append(pd.DataFrame({**keys, **compute(prediction)}))
    if not tables:
        return pd.DataFrame(columns=["model", "landmark", "horizon", *columns])
    return pd.concat(tables, ignore_index=True)
