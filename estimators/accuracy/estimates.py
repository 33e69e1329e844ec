"""Every metric's estimate and influence function in every window. No intervals yet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from estimators.accuracy.censoring import Censoring
from estimators.accuracy.cohort import MARGINAL, Cohort, window_end
from estimators.accuracy.metrics import METRICS, Metric, Prediction
from estimators.accuracy.window import FailedFit, RiskSet, Unestimable, Weights, Window
from estimators.errors import InputError
from estimators.inference.curves import NO_ROW, Curves
from estimators.inference.estimate import Estimate

MAX_INFLUENCE_VALUES = 1_000_000_000
FROM_EVENT_RISK = frozenset({"pe0", "r2"})  # their adjusted limits draw on those of event_risk

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands a
# small cohort's arrays back to the system after each call, and faulting them in again costs as
# much as a third of the call. The block is never touched, so it takes no memory.
np.empty(2**24, dtype=np.uint8)


class Key(NamedTuple):
    """What names a curve over landmarks."""

    metric: str
    model: str
    horizon: float


@dataclass(frozen=True, eq=False)
class Weighted:
    """A risk set with its weights, or with the reason why it has none."""

    subjects: RiskSet
    weights: Weights | None
    note: str = ""
    failed_fit: bool = False


@dataclass(frozen=True, eq=False)
class Estimates:
    """Curves over landmarks, with their names and a note for each point.

    `keys` gives each curve's position. It may hold ``event_risk`` although `metrics` does not.
    """

    cohort: Cohort
    censoring: Censoring
    metrics: Mapping[str, Metric]
    windows: list[Weighted]
    keys: dict[Key, int]
    curves: Curves
    notes: np.ndarray

    def predictions(self) -> Iterator[tuple[dict[str, object], Prediction]]:
        """Each model's risks in each window that has cases and controls, with its key columns."""
        for weighted in self.windows:
            k, h = weighted.subjects.index
            where = {"landmark": self.cohort.landmarks[k], "horizon": self.cohort.horizons[h]}
            for model, prediction in _predictions(self.cohort, weighted).items():
                if not prediction.window.one_sided:
                    yield {"model": model, **where}, prediction


def estimate_curves(
    cohort: Cohort, censoring: Censoring, metrics: Mapping[str, Metric]
) -> Estimates:
    """Weight each window, and compute each metric for each model in it."""
    computed = dict(metrics)
    if not FROM_EVENT_RISK.isdisjoint(metrics):
        computed["event_risk"] = METRICS["event_risk"]
    keys, differences, curves = _lay_out(cohort, computed)
    notes = np.full(curves.estimate.shape, "", dtype=object)
    windows = list(_weigh(cohort, censoring))
    plain = [(key, curve) for key, curve in keys.items() if curve not in differences]
    rows = curves.rows[:, 0].tolist()
    for weighted in windows:
        k, h = weighted.subjects.index
        horizon = float(cohort.horizons[h])
        predictions = _predictions(cohort, weighted)
        for key, curve in plain:
            if key.horizon != horizon:
                continue
            if not predictions:
                notes[curve, k] = weighted.note
                continue
            metric = computed[key.metric]
            model = next(iter(predictions)) if metric.marginal else key.model
            try:
                result = metric.compute(predictions[model])
            except Unestimable as reason:
                notes[curve, k] = str(reason)
                continue
            if isinstance(result, Estimate):
                curves.influence[rows[curve], k, weighted.subjects.first :] = result.influence
                result = result.value
            curves.estimate[curve, k] = result
    for curve, (later, earlier) in differences.items():
        curves.estimate[curve] = curves.estimate[later] - curves.estimate[earlier]
        notes[curve] = np.where(notes[later] != "", notes[later], notes[earlier])
    return Estimates(cohort, censoring, metrics, windows, keys, curves, notes)


def _predictions(cohort: Cohort, weighted: Weighted) -> dict[str, Prediction]:
    if weighted.weights is None:
        return {}
    subjects = weighted.subjects
    window = Window(subjects, weighted.weights)
    return {
        model: Prediction(window, risk[subjects.index][subjects.first :])
        for model, risk in cohort.risks.items()
    }


def _weigh(cohort: Cohort, censoring: Censoring) -> Iterator[Weighted]:
    weigh = censoring.weigher(cohort)
    for k, landmark in enumerate(cohort.landmarks.tolist()):
        first = int(cohort.first[k])
        outcomes = cohort.time[first:], cohort.censored[first:], cohort.of_cause[first:]
        for h, horizon in enumerate(cohort.horizons.tolist()):
            inside = int(outcomes[0].searchsorted(window_end(landmark, horizon), side="right"))
            subjects = RiskSet((k, h), first, inside, *outcomes)
            try:
                subjects.check_follow_up()
                yield Weighted(subjects, weigh(subjects))
            except Unestimable as reason:
                yield Weighted(subjects, None, str(reason), isinstance(reason, FailedFit))


def _lay_out(
    cohort: Cohort, metrics: Mapping[str, Metric]
) -> tuple[dict[Key, int], dict[int, tuple[int, int]], Curves]:
    """Name the curves, say which are differences of which two, and make room for them."""
    keys: dict[Key, int] = {}
    differences = {}
    rows: list[tuple[int, int]] = []
    bounds, nulls = [], []
    stored = 0
    horizons = cohort.horizons.tolist()
    for name, metric in metrics.items():
        for model in [MARGINAL] if metric.marginal else cohort.risks:
            for horizon in horizons:
                keys[Key(name, model, horizon)] = len(rows)
                rows.append((stored if metric.has_se else NO_ROW, NO_ROW))
                bounds.append(metric.bounds)
                nulls.append(metric.null)
                stored += metric.has_se
        for earlier, later in combinations(cohort.risks, 2) if metric.compared else ():
            for horizon in horizons:
                pair = keys[Key(name, later, horizon)], keys[Key(name, earlier, horizon)]
                differences[len(rows)] = pair
                keys[Key(name, f"{later} - {earlier}", horizon)] = len(rows)
                rows.append((rows[pair[0]][0], rows[pair[1]][0]))
                bounds.append((-np.inf, np.inf))
                nulls.append(0.0)
    if len(keys) < len(rows):
        raise InputError("A model is named like the difference of two others. Rename it.")
    points, subjects = cohort.landmarks.size, cohort.time.size
    if (values := stored * points * subjects + len(rows) * points**2) > MAX_INFLUENCE_VALUES:
        raise InputError(
            f"{stored:,} curves at {points:,} landmarks for {subjects:,} subjects need "
            f"{values * 8e-9:.0f} GB; the limit is {MAX_INFLUENCE_VALUES * 8e-9:.0f} GB. "
            "Score fewer models, metrics or windows at a time."
        )
    curves = Curves(
        estimate=np.full((len(rows), points), np.nan),
        influence=np.zeros((stored, points, subjects)),
        rows=np.array(rows),
        first=cohort.first,
        bounds=np.array(bounds, dtype=float),
        null=np.array(nulls, dtype=float),
        # Splitting mends the coverage of differences in AUC. The others cover well as they are.
        parts={
            c: differences[c] for key, c in keys.items() if key.metric == "auc" and c in differences
        },
    )
    return keys, differences, curves
