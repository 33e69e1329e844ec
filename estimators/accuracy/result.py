"""What `dynamic_accuracy` returns."""

from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from estimators.accuracy.estimates import Estimates, Key
from estimators.accuracy.scores import Axis, Columns, infer_scores, score_columns
from estimators.accuracy.summaries import average_columns, family_columns, integrated_columns
from estimators.arrays import Floats
from estimators.errors import InputError, listing
from estimators.inference.curves import NO_ROW
from estimators.inference.intervals import Inference, Options


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy:
    """Scores of predicted risks at each landmark, and what can be derived from them.

    Every table is computed when first asked for, from the random stream that `seed` starts, so
    none depends on which were asked for before.
    """

    estimates: Estimates
    options: Options
    seed: int

    @cached_property
    def columns(self) -> Columns:
        """The scores table as a dictionary of arrays, which is cheaper than a data frame."""
        return self._columns(self._keys)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per metric, model or difference of models, horizon and landmark."""
        return pd.DataFrame(self.columns)

    @cached_property
    def windows(self) -> pd.DataFrame:
        """The counts in each window, and how hard the censoring weights work there."""
        cohort = self.estimates.cohort
        return pd.DataFrame(
            {
                "landmark": cohort.landmarks[window.subjects.index[0]],
                "horizon": cohort.horizons[window.subjects.index[1]],
                "n_at_risk": window.subjects.size,
                "n_events": window.subjects.case.sum(),
                "n_censored": window.subjects.lost.sum(),
                "min_censoring_survival": (
                    window.weights.smallest_survival if window.weights else np.nan
                ),
                "max_weight": window.weights.values.max() if window.weights else np.nan,
                "note": window.note,
            }
            for window in self.estimates.windows
        )

    def influence(self, metric: str, model: str, horizon: float | None = None) -> Floats:
        """A curve's influence function, subjects x landmarks, in the input's row order.

        It is zero outside the risk set, and scaled by n over the number at risk, so that the
        estimate's error is about its mean. It is NaN at a landmark that has no estimate.
        """
        cohort, curves = self.estimates.cohort, self.estimates.curves
        curve = self._curve(metric, model, horizon)
        if curves.rows[curve, 0] == NO_ROW:
            raise InputError(f"{metric} is given without an influence function.")
        influence = np.zeros((cohort.input_rows, cohort.landmarks.size))
        influence[cohort.order] = cohort.input_rows * curves.influence_of(curve).T
        influence[:, np.isnan(curves.estimate[curve])] = np.nan
        return influence

    def critical_value(self, metric: str, model: str, horizon: float | None = None) -> float:
        """The q of a curve's band, on the normal scale."""
        return float(self._inference.critical_value[self._curve(metric, model, horizon)])

    def averages(self) -> pd.DataFrame:
        """Each curve's mean over the landmarks, as the metric ``mean_<metric>``."""
        return pd.DataFrame(average_columns(self.estimates, self._keys, self.options, self._rng()))

    def integrated(self) -> pd.DataFrame:
        """The integrated Brier score ``ibs`` at each landmark, up to the last horizon."""
        columns = integrated_columns(self.estimates, self._axis, self.options, self._rng())
        return pd.DataFrame(columns)

    def comparisons(self) -> pd.DataFrame:
        """The differences between models, with family-wise limits and p-values.

        A family is all pairs of models at all landmarks, for one metric and horizon.
        """
        rows = self.estimates.curves.rows
        keys = {key: curve for key, curve in self._keys.items() if rows[curve, 1] != NO_ROW}
        if not keys:
            raise InputError("Comparisons need two or more models, and a metric that is compared.")
        own = self._columns(keys)
        family = family_columns(self.estimates, keys, self.options, self._rng())
        # The family holds each curve, so the noise of its own draws must not make it less strict.
        return pd.DataFrame(own).assign(
            family_lower=np.minimum(family["family_lower"], own["band_lower"]),
            family_upper=np.maximum(family["family_upper"], own["band_upper"]),
            family_p_value=np.maximum(family["family_p_value"], own["curve_p_value"]),
        )

    def __repr__(self) -> str:
        return f"{self._title}\n{self._overview.to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        table = self._overview.to_html(float_format="{:.3f}".format)
        return f"<p>{escape(self._title)}</p>{table}"

    @property
    def _title(self) -> str:
        return (
            f"Estimates by landmark for {self.estimates.cohort.time.size:,} subjects, with "
            f"{self.estimates.censoring.description}. Intervals, bands and tests are in .scores"
        )

    @property
    def _overview(self) -> pd.DataFrame:
        return pd.DataFrame(
            self.estimates.curves.estimate[list(self._keys.values())],
            index=pd.MultiIndex.from_tuples(self._keys, names=Key._fields),
            columns=pd.Index(self.estimates.cohort.landmarks, name="landmark"),
        )

    @cached_property
    def _keys(self) -> dict[Key, int]:
        asked = self.estimates.metrics
        return {key: curve for key, curve in self.estimates.keys.items() if key.metric in asked}

    @cached_property
    def _inference(self) -> Inference:
        return infer_scores(self.estimates, self.options, self._rng())

    @cached_property
    def _axis(self) -> Axis:
        cohort = self.estimates.cohort
        cases = [int(window.subjects.case.sum()) for window in self.estimates.windows]
        step = cohort.horizons.size
        n_events = {t: cases[h::step] for h, t in enumerate(cohort.horizons.tolist())}
        return Axis(cohort.landmarks, cohort.time.size - cohort.first, n_events)

    def _columns(self, keys: dict[Key, int]) -> Columns:
        estimates = self.estimates
        return score_columns(keys, estimates.curves, self._inference, estimates.notes, self._axis)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def _curve(self, metric: str, model: str, horizon: float | None) -> int:
        horizons = self.estimates.cohort.horizons
        if horizon is None and horizons.size > 1:
            raise InputError(f"Name one of the horizons: {listing(horizons, 20)}.")
        key = Key(metric, model, horizons[0] if horizon is None else horizon)
        if key not in self.estimates.keys:
            known = listing((tuple(key) for key in self._keys), 12)
            raise InputError(f"There is no curve {(metric, model, horizon)}. Known: {known}.")
        return self.estimates.keys[key]
