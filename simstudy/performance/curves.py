"""The measures of a whole curve: its band and its test."""

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats
from simstudy.performance.grid import Grid
from simstudy.performance.moments import Measure, Tally, average, proportion
from simstudy.performance.pointwise import DEGENERATE, rejects


class Curves:
    """Tallies each curve: the series that differ only along the axis."""

    def __init__(self, series: pd.DataFrame, axis: str, level: float) -> None:
        points = series[series[axis].notna()]
        others = [name for name in series if name != axis]
        curve = points.groupby(others, sort=False, dropna=False).ngroup().to_numpy()
        order = np.argsort(curve, kind="stable")
        self._points = points.index.to_numpy()[order]
        self._starts = np.flatnonzero(np.diff(curve[order], prepend=-1))
        self._lengths = np.bincount(curve)
        self._level = level
        self._tally = Tally()
        self.labels = series.iloc[self._points[self._starts]].assign(**{axis: np.nan})

    def _total(self, values: Floats | Bools) -> Floats:
        return np.add.reduceat(values[:, self._points].astype(np.float64), self._starts, axis=1)

    def add(self, grid: Grid) -> None:
        """Take in one chunk. A band that lacks a point does not cover its curve."""
        lower, upper, truth = grid["band_lower"], grid["band_upper"], grid["truth"]
        ran = self._total(grid.present) > 0
        given = self._total(~np.isnan(upper - lower))
        complete = given == self._lengths
        missed = self._total((truth < lower) | (truth > upper)) > 0
        judged = ran & ((self._total(~np.isnan(truth)) > 0) | ~complete)
        p_value = np.fmin.reduceat(grid["curve_p_value"][:, self._points], self._starts, axis=1)
        self._tally.add(
            {
                "given": given,
                "true": self._total(~np.isnan(truth)),
                "covers": np.where(judged, complete & ~missed, np.nan),
                "incomplete": np.where(ran, ~complete, np.nan),
                "width": self._total(upper - lower) / self._lengths,
                "rejects": rejects(p_value, self._level),
            }
        )

    def measures(self) -> dict[str, Measure]:
        """Each curve's measures. One that never has a band gets none for bands."""
        tally = self._tally
        banded = tally["given"].mean > 0

        def only(where: Bools, measure: Measure) -> Measure:
            return measure[0], measure[1], np.where(where, measure[2], 0)

        return {
            "band_coverage": only(banded & (tally["true"].mean > 0), proportion(tally["covers"])),
            "band_width": average(tally["width"]),
            "band_incomplete": only(banded, proportion(tally["incomplete"])),
            "curve_rejection_rate": proportion(tally["rejects"]),
        }

    def notes(self) -> dict[str, list[tuple[Bools, str]]]:
        """The curves whose band coverage needs a word of caution."""
        incomplete = self._tally["incomplete"].mean > 0
        return {
            "band_coverage": [
                (self._tally["width"].mean == 0, DEGENERATE),
                (incomplete, "incomplete bands count as misses: see band_incomplete"),
            ]
        }
