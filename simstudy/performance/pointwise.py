"""The measures of one method for one estimand (Morris, White and Crowther, 2019)."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats
from simstudy.performance.grid import Grid, Layout
from simstudy.performance.moments import Measure, Tally, average, proportion

DEGENERATE = "degenerate: every interval has zero width"


def indicator(condition: Bools, *inputs: Floats) -> Floats:
    """1 or 0, and missing where any of the inputs is."""
    unknown = np.logical_or.reduce([np.isnan(values) for values in inputs])
    return np.where(unknown, np.nan, condition)


def rejects(p_value: Floats, level: float) -> Floats:
    """Whether a test rejects at ``1 - level``."""
    return indicator(p_value <= round(1 - level, 12), p_value)


def interval(grid: Grid | pd.DataFrame, level: float) -> tuple[Floats, Floats]:
    """The method's own limits, or else estimate +/- z se."""
    estimate, se = grid["estimate"], grid["se"]
    margin = NormalDist().inv_cdf((1 + level) / 2) * se
    own = ~(np.isnan(grid["lower"]) | np.isnan(grid["upper"]))
    lower = np.where(own, grid["lower"], estimate - margin)
    upper = np.where(own, grid["upper"], estimate + margin)
    return lower, upper


def quantities(grid: Grid, layout: Layout, level: float) -> dict[str, Floats]:
    """What each replicate contributes to each measure."""
    truth, estimate, se = grid["truth"], grid["estimate"], grid["se"]
    error = estimate - truth
    lower, upper = interval(grid, level)
    centre = truth + layout.bias
    # Where the truth is unknown, the spread is that of the estimates themselves.
    spread = np.where(np.isnan(truth), estimate, error)
    paired = np.isfinite(spread) & np.isfinite(se)
    excludes_zero = indicator((lower > 0) | (upper < 0), lower, upper)
    return {
        "truth": truth,
        "truth_se": grid["truth_se"],
        "estimate": estimate,
        "infinite": indicator(np.isinf(estimate), estimate),
        "error": error,
        "spread": spread,
        "squared_error": error**2,
        "variance": se**2,
        "paired_spread": np.where(paired, spread, np.nan),
        "paired_variance": np.where(paired, se**2, np.nan),
        "covers": indicator((lower <= truth) & (truth <= upper), lower, upper, truth),
        "covers_centre": indicator((lower <= centre) & (centre <= upper), lower, upper, truth),
        "width": upper - lower,
        "rejects": np.where(layout.tested, rejects(grid["p_value"], level), excludes_zero),
        **{f"extra {name}": grid[name] for name in layout.extras},
    }


def measures(tally: Tally) -> dict[str, Measure]:
    """Each measure from the tallied quantities."""
    truth, error, spread = tally["truth"], tally["error"], tally["spread"]
    # A fixed truth's numerical error never averages out; a changing one's is in the spread.
    changing = truth.variance > 0
    truth_se = np.where(changing, 0.0, np.nan_to_num(tally["truth_se"].mean))
    bias_mcse = np.hypot(error.mcse, truth_se)
    scale = np.where(np.abs(truth.mean) > 3 * truth_se, truth.mean, np.nan)
    empirical = np.sqrt(spread.variance)
    found = {
        "truth": (truth.mean, np.where(changing, truth.mcse, truth_se), truth.n),
        "mean": average(tally["estimate"]),
        "bias": (error.mean, bias_mcse, error.n),
        "relative_bias": (error.mean / scale, bias_mcse / np.abs(scale), error.n),
        "empirical_se": (empirical, empirical / np.sqrt(2 * (spread.n - 1)), spread.n),
        "model_se": _root(average(tally["variance"])),
        "relative_error": _relative_error(tally),
        "mse": average(tally["squared_error"]),
        "rmse": _root(average(tally["squared_error"])),
        "coverage": proportion(tally["covers"]),
        "bias_eliminated_coverage": proportion(tally["covers_centre"]),
        "width": average(tally["width"]),
        "rejection_rate": proportion(tally["rejects"]),
    }
    for quantity, moments in tally.items():
        if (name := quantity.removeprefix("extra ")) != quantity:
            found[f"mean_{name}" if name in found else name] = average(moments)
    return found


def _root(measure: Measure) -> Measure:
    value, mcse, n = measure
    root = np.sqrt(value)
    return root, np.where(root > 0, mcse / (2 * root), mcse), n


def _relative_error(tally: Tally) -> Measure:
    """100 (model SE / empirical SE - 1), over the replicates that have both."""
    model, model_mcse, n = _root(average(tally["paired_variance"]))
    variance = tally["paired_spread"].variance
    ratio = model / np.sqrt(np.where(variance > 0, variance, np.nan))
    return 100 * (ratio - 1), 100 * ratio * np.sqrt((model_mcse / model) ** 2 + 0.5 / (n - 1)), n


def notes(tally: Tally) -> dict[str, list[tuple[Bools, str]]]:
    """For some measures, the series that need a word of caution."""
    degenerate = (tally["width"].mean == 0) & (np.nan_to_num(tally["width"].variance) == 0)
    infinite = (tally["infinite"].mean > 0, "infinite estimates are left out")
    fixed = ~(tally["truth"].variance > 0)
    rough = fixed & (tally["truth_se"].mean > tally["error"].mcse / 3)
    return {
        "bias": [(rough, "the truth's own error adds to the Monte Carlo SE"), infinite],
        **{name: [infinite] for name in ("mean", "empirical_se", "mse", "rmse")},
        **{name: [(degenerate, DEGENERATE)] for name in ("coverage", "bias_eliminated_coverage")},
    }
