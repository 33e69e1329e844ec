"""Compare two methods on the replicates that they share, which cancels the noise they share."""

from itertools import combinations

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from simstudy.performance.moments import Measure, Tally, average

_DIFFERENCES = {
    "bias_difference": "error",
    "mse_difference": "squared_error",
    "coverage_difference": "covers",
    "width_difference": "width",
    "rejection_rate_difference": "rejects",
}
_MOST_METHODS_FOR_ALL_PAIRS = 8


class Pairs:
    """Tallies each later method against each earlier one, estimand by estimand.

    Where many methods share an estimand, each is compared with the first alone.
    """

    def __init__(self, series: pd.DataFrame, methods: list[str]) -> None:
        keys = [name for name in series if name != "method"]
        ranked = series.iloc[np.argsort(series["method"].map(methods.index), kind="stable")]
        groups = ranked.groupby(keys or np.zeros(len(ranked)), sort=False, dropna=False).ngroup()
        members: dict[int, list[int]] = {}
        for position, group in groups.items():
            members.setdefault(group, []).append(position)
        pairs = [
            (earlier, later)
            for same in members.values()
            for earlier, later in combinations(same, 2)
            if len(same) <= _MOST_METHODS_FOR_ALL_PAIRS or earlier == same[0]
        ]
        self._earlier, self._later = np.array(pairs, np.int64).reshape(-1, 2).T
        self._tally = Tally()
        self.labels = series.iloc[self._later].copy()
        self.labels.insert(1, "reference", series["method"].to_numpy()[self._earlier])

    def add(self, quantities: dict[str, Floats]) -> None:
        """Take in one chunk's pointwise quantities."""
        sides = {
            name: (quantities[name][:, self._later], quantities[name][:, self._earlier])
            for name in (*_DIFFERENCES.values(), "spread")
        }
        self._tally.add({name: later - earlier for name, (later, earlier) in sides.items()})
        later, earlier = sides["spread"]
        self._tally.add({"later": later + 0 * earlier, "earlier": earlier + 0 * later})

    def measures(self, pointwise: Tally) -> dict[str, Measure]:
        """Differences, method minus reference, and the gain in precision in per cent."""
        tally, spread = self._tally, pointwise["spread"]
        first, second = tally["later"].variance, tally["earlier"].variance
        squared_correlation = (first + second - tally["spread"].variance) ** 2 / (
            4 * first * second
        )
        variance = np.where(spread.variance > 0, spread.variance, np.nan)
        ratio, n = variance[self._earlier] / variance[self._later], spread.n[self._later]
        mcse = 200 * ratio * np.sqrt(np.maximum(1 - squared_correlation, 0) / (n - 1))
        return {
            **{measure: average(tally[name]) for measure, name in _DIFFERENCES.items()},
            "relative_precision": (100 * (ratio - 1), mcse, np.where(tally["spread"].n > 0, n, 0)),
        }
