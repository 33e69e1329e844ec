"""The entry point: score dynamic predictions at every landmark."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from estimators.accuracy.censoring import Censoring, KaplanMeierCensoring
from estimators.accuracy.cohort import RowNames, build_cohort
from estimators.accuracy.estimates import Estimates, Key, estimate_curves
from estimators.accuracy.metrics import ACCURACY, choose_metrics
from estimators.accuracy.result import Accuracy
from estimators.errors import InputError
from estimators.inference.intervals import Interval, Options
from estimators.inference.maxima import Multiplier


def dynamic_accuracy(
    time: ArrayLike,
    event: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    *,
    landmarks: ArrayLike,
    horizon: ArrayLike,
    cause: int | None = None,
    censoring: Censoring | None = None,
    metrics: Iterable[str] = ACCURACY,
    thresholds: Iterable[float] = (),
    interval: Interval = "adjusted",
    level: float = 0.95,
    multiplier: Multiplier = "normal",
    draws: int = 4000,
    rng: np.random.Generator | int | None = 1,
    row_names: RowNames | None = None,
) -> Accuracy:
    """Estimate PE, PE0, R² and AUC at each landmark, with intervals, bands and tests.

    Among subjects with time > s, let D = 1 for an event in (s, s + t] and F = E D. Then
    PE = E (D - risk)², PE0 = F (1 - F), R² = 1 - PE / PE0, and AUC is the chance that a case has
    a higher risk than a control. Means are weighted by the inverse probability of staying
    uncensored. The prediction models are treated as fixed.

    Parameters
    ----------
    time, event : one value per subject
        Follow-up time, and 0 for censoring or else the cause 1, 2, ...
    predictions
        For each model, the risk of the event in the window: subjects x landmarks, or subjects x
        landmarks x horizons. Values where time <= s are ignored.
    landmarks, horizon
        The times s, and one or more window lengths t.
    cause
        The event of interest. Needed when there are competing events.
    censoring
        `KaplanMeierCensoring` (the default, which assumes independent censoring), `CoxCensoring`,
        `DoublyRobust` or `GivenWeights`.
    metrics
        Names from `estimators.accuracy.metrics.METRICS`, which has calibration too.
    thresholds
        Risks at which to add the net benefit, as the metric ``net_benefit_<threshold>``.
    interval
        ``wald`` is estimate +/- q se. ``adjusted`` keeps its coverage with few events.
    multiplier, draws, rng
        The law, number and source of the random draws behind the bands.
    row_names
        What to call the subjects' rows in a message. The default counts from 1.
    """
    options = Options(interval, level, multiplier, draws)
    chosen = choose_metrics(metrics, thresholds)
    if censoring is not None and not hasattr(censoring, "weigher"):
        raise InputError(
            "censoring must be KaplanMeierCensoring(strata), CoxCensoring(covariates), "
            "DoublyRobust(covariates, outcome_covariates) or GivenWeights(weights)."
        )
    cohort = build_cohort(time, event, predictions, landmarks, horizon, cause, row_names)
    estimates = estimate_curves(cohort, censoring or KaplanMeierCensoring(), chosen)
    largest = max(estimates.windows, key=lambda window: window.subjects.size)
    if largest.failed_fit:  # at a later landmark, with fewer subjects, it is only a note
        raise InputError(largest.note)
    for message in reversal_warnings(estimates):
        warnings.warn(message, stacklevel=2)
    return Accuracy(estimates, options, int(np.random.default_rng(rng).integers(2**63)))


def reversal_warnings(estimates: Estimates) -> list[str]:
    """Name the models that rank subjects backwards, and clearly so or with a large error."""
    curves, horizon = estimates.curves, float(estimates.cohort.horizons[0])
    messages = []
    for model in estimates.cohort.risks if "auc" in estimates.metrics else ():
        auc = estimates.keys[Key("auc", model, horizon)]
        given = np.isfinite(curves.estimate[auc])
        if not given.any() or (area := curves.estimate[auc, given].mean()) >= 0.5 - 1e-9:
            continue
        r2 = estimates.keys.get(Key("r2", model, horizon))
        large_error = r2 is not None and curves.estimate[r2, given].mean() < -0.5
        if large_error or area + 3 * curves.se[auc, given].mean() < 0.5:
            messages.append(
                f"The risks of '{model}' look reversed: its mean AUC is {area:.2f}. If they are "
                "survival probabilities, give 1 minus them. They were scored as given."
            )
    return messages
